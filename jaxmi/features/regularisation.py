"""What a classifier sees and how much noise it is trained under, chosen without training one.

A network that is trained under input noise tends to a vote among noisy copies of its rows. That vote is quick to
score on the validation rows.
"""

from typing import NamedTuple

import numpy as np

from jaxmi.batches import Sample, reciprocal
from jaxmi.features.relevance import p_values, rows_to_test
from jaxmi.features.scaling import squared_distances
from jaxmi.subspace import subspace

_NOISE_PER_BANDWIDTH = 0.4
_PAIRS = 2**22
_WORTH_DROPPING = 0.95  # Columns go only if the log loss falls to this share, as some matter only in combination.
_WORTH_WHITENING = 0.85  # The vote gains from any good metric, which the network would mostly have found itself.


def _vote(x: np.ndarray, sample: Sample) -> tuple[float, float]:
    """The least log loss of a Gaussian-weighted vote, and the bandwidth that gives it."""
    rows = np.arange(len(x))[sample.held_out][: max(_PAIRS // sample.n_train, 200)]
    distances = squared_distances(x[rows], x[: sample.n_train])
    same = sample.codes[rows, None] == sample.codes[: sample.n_train]
    typical = float(np.sqrt(distances.mean())) or 1.0
    distances -= distances.min(1, keepdims=True)

    def log_loss(bandwidth: float) -> float:
        votes = np.exp(np.maximum(distances * (-0.5 / bandwidth**2), -60))
        return -np.log(1e-3 + np.einsum("ij,ij->i", votes, same) / votes.sum(1)).mean()

    return min((log_loss(bandwidth := typical * 2 ** (-i / 2)), bandwidth) for i in range(2, 12))


class View(NamedTuple):
    """The network's inputs: some columns of x, followed by some directions in x."""

    columns: np.ndarray
    directions: np.ndarray

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return np.hstack([x[:, self.columns], x @ self.directions])

    def folded(self, weights: np.ndarray) -> np.ndarray:
        """Weights on the inputs, as weights on x."""
        first = self.directions @ weights[self.columns.sum() :]
        first[self.columns] += weights[: self.columns.sum()]
        return first


def _discriminants(x: np.ndarray, sample: Sample) -> np.ndarray:
    """The whitened directions that predict the class. A faint signal under strong variation shows only in these."""
    some = rows_to_test(sample.n_train, x.shape[1])
    wanted = np.eye(sample.n_classes)[sample.codes[some]]
    space = subspace(np.asarray, x[some].astype(float), wanted, np.inf, np.ones(x.shape[1]), np.random.default_rng(0))
    directions = (space.predictors(wanted)[0] @ space.projection).T
    return (directions * reciprocal((x[some] @ directions).std(0))).astype(np.float32)


def regularisation(x: np.ndarray, sample: Sample) -> tuple[View, float]:
    """The network's inputs, and the standard deviation of the noise on them."""
    varying, none = np.ptp(x, axis=0) > 0, np.zeros((x.shape[1], 0), np.float32)
    view = View(varying, none)
    loss, bandwidth = _vote(x, sample)
    some = rows_to_test(sample.n_train, x.shape[1])
    chances, bar, last = p_values(x[some], sample.codes[some]), _WORTH_DROPPING * loss, varying.sum()
    for level in (0.05, min(0.5 / varying.sum(), 0.005)):
        related = chances < level
        if 0 < related.sum() < 0.9 * last:
            (loss, own), last = _vote(x[:, related], sample), related.sum()
            if loss < bar:
                bar, view, bandwidth = loss, View(related, none), own
    if (directions := _discriminants(x, sample)).size:
        # Beside the columns, the directions get as much variance as those have in all.
        balanced = directions * np.float32(view.columns.sum() / directions.shape[1]) ** 0.5
        bar *= _WORTH_WHITENING
        for other in (View(view.columns, balanced), View(np.zeros_like(varying), directions)):
            loss, own = _vote(other(x), sample)
            if loss < bar:
                bar, view, bandwidth = loss, other, own
    return view, _NOISE_PER_BANDWIDTH * bandwidth
