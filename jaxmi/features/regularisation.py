"""Which columns a classifier sees and how much noise it is trained under, chosen without training one.

A network that is trained under input noise tends to a vote among noisy copies of its rows. That vote is quick to
score on the validation rows.
"""

import numpy as np

from jaxmi.batches import Sample
from jaxmi.features.relevance import p_values, rows_to_test
from jaxmi.features.scaling import squared_distances

_NOISE_PER_BANDWIDTH = 0.4
_PAIRS = 2**22
_WORTH_DROPPING = 0.95  # Columns go only if the log loss falls to this share, as some matter only in combination.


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


def regularisation(x: np.ndarray, sample: Sample) -> tuple[np.ndarray, float]:
    """A mask of the columns to keep, and the standard deviation of the input noise."""
    keep = np.ptp(x, axis=0) > 0
    loss, bandwidth = _vote(x, sample)
    some = rows_to_test(sample.n_train, x.shape[1])
    chances, bar, last = p_values(x[some], sample.codes[some]), _WORTH_DROPPING * loss, keep.sum()
    for level in (0.05, min(0.5 / keep.sum(), 0.005)):
        related = chances < level
        if 0 < related.sum() < 0.9 * last:
            (loss, own), last = _vote(x[:, related], sample), related.sum()
            if loss < bar:
                bar, keep, bandwidth = loss, related, own
    return keep, _NOISE_PER_BANDWIDTH * bandwidth
