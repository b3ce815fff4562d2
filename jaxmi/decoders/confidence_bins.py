"""The prior and the decoder for a ψ that is a classifier's probabilities.

The classifier has seen the rows' labels, so those would flatter it. Instead each row belongs to every class in
proportion to its calibrated probabilities. Rows are binned by their top class, and by how sure of it they are.
A table that is too large for the sample also shows well enough which class comes second.
"""

from collections.abc import Callable

import jax
import numpy as np
import scipy

from jaxmi.batches import FEWEST_ROWS_IN_A_MEAN, Sample, slices
from jaxmi.decoders.base import Training
from jaxmi.decoders.mixture import MixtureDecoder, kernel_whitening
from jaxmi.effects.simulation import normals_from
from jaxmi.features.class_probabilities import ClassProbabilities
from jaxmi.kernels.components import Components
from jaxmi.priors.base import DerivedPrior, Model
from jaxmi.priors.moments import moments

_LEVELS = (0.7, 0.97)
_TYPICAL = (0.5, 0.85, 1.0)  # The top probability within each level.
_STRAY_ROWS = 100  # A bin of this many rows has shown half of the errors that it can make.
_MOST_HELD_OUT_WEIGHT = 10
_IMAGINED_SHARE = 0.02
_BINS_PER_CLASS = 16
_ROWS_PER_PAIR, _MOST_PAIRS = 30, 256
_SIMULATED_ROWS = 2**15
_MOST_ENTRIES = 2**24


def _sums(values: np.ndarray, groups: np.ndarray, weights: np.ndarray, n_groups: int) -> np.ndarray:
    return scipy.sparse.csr_array((weights, (groups, np.arange(len(groups)))), (n_groups, len(groups))) @ values


def _by_runner_up(bins: np.ndarray, psi: np.ndarray, n_bins: int) -> np.ndarray:
    """The commonest pairs of a bin and a second likeliest class get new bins, which are numbered after the others."""
    pairs = bins * psi.shape[1] + np.argpartition(psi, -2, axis=1)[:, -2]
    _, numbers, counts = np.unique(pairs, return_inverse=True, return_counts=True)
    ranks = np.argsort(np.argsort(-counts, kind="stable"))
    return np.where(((counts >= _ROWS_PER_PAIR) & (ranks < _MOST_PAIRS))[numbers], n_bins + ranks[numbers], bins)


class ConfidenceBins:
    """Three kinds of rows are pooled.

    Training rows show which bins are common. `held_out` shows the doubt that new rows meet, and counts as much.
    One imagined row for each bin keeps a rare one from being impossible.
    """

    def __init__(self, features: ClassProbabilities, sample: Sample, held_out: np.ndarray | None = None):
        n_classes, n_levels = sample.n_classes, len(_TYPICAL)
        x = sample.x[: _MOST_ENTRIES // n_classes]
        seen = np.concatenate([features(x[part]) for part in slices(len(x), max(x.shape[1], 1024))])
        unseen = seen[:0] if held_out is None else held_out
        imagined = np.concatenate([top * np.eye(n_classes) + (1 - top) / n_classes for top in _TYPICAL])
        self._psi = np.concatenate([seen, unseen, imagined])
        unseen_weight = min(len(seen) / max(len(unseen), 1), _MOST_HELD_OUT_WEIGHT)
        weights = np.concatenate(
            [
                sample.weights[: len(seen)],
                sample.weights[sample.held_out][: len(unseen)] * unseen_weight,
                np.full(len(imagined), min(_IMAGINED_SHARE * len(seen) / len(imagined), 1)),
            ]
        )

        levels = np.searchsorted(_LEVELS, self._psi.max(1))
        levels[-len(imagined) :] = np.repeat(np.arange(n_levels), n_classes)
        self._bins, self._weights = self._psi.argmax(1) * n_levels + levels, weights
        if sample.stream is not None:
            unsure = np.flatnonzero(levels[: -len(imagined)] < n_levels - 1)
            self._bins[unsure] = _by_runner_up(self._bins[unsure], self._psi[unsure], n_classes * n_levels)
        bins = self._bins, weights, self._bins.max() + 1
        self._joint = _sums(features.calibrated(self._psi), *bins)
        self._sizes = self._joint.sum(1, keepdims=True)
        self._means = _sums(self._psi, *bins) / self._sizes
        by_class = _sums(sample.targets, sample.codes, np.ones(len(sample.codes)), n_classes)
        members = np.bincount(sample.codes)[:, None]
        self._class_targets = np.where(members >= FEWEST_ROWS_IN_A_MEAN, by_class / members, sample.targets.mean(0))

    def prior(self, centred: bool) -> DerivedPrior:
        """For each class, the bins that it most often falls in."""
        likeliest = np.argsort(-self._joint.T)[:, :_BINS_PER_CLASS]
        weights = np.take_along_axis(self._joint.T, likeliest, 1)
        weights /= weights.sum()
        mean, n_classes = np.tensordot(weights, self._means[likeliest], 2), len(weights)
        components = Components(weights, self._means[likeliest] - mean, None, np.arange(n_classes), n_classes)
        centre = np.zeros(n_classes) if centred else mean
        return DerivedPrior(jax.device_put(Model(components)), centre, centre, tuple(range(n_classes)))

    def fit(self, training: Training) -> list[Callable[[int], MixtureDecoder]]:
        """A Gaussian for each bin, in place of `MixtureDecoder.fit`. It reconstructs through the class means."""
        device = training.device
        copies = -(-_SIMULATED_ROWS // len(self._psi)) if device.effects else 1
        y = (
            device.read(self._psi, normals_from(training.rng(2)), copies)
            if device.effects
            else (self._psi - device.centre) @ device.A.T
        )
        whitening = kernel_whitening(device, self._psi[:: -(-len(self._psi) // 512)], y.mean(0))
        weights, one_each = np.tile(self._weights, copies)[:, None], np.ones(len(self._sizes), int)
        found = moments(whitening(y), np.tile(self._bins, copies), weights, one_each)
        classes, centre = self._joint / self._sizes, self._class_targets.mean(0)
        # Add (1 − p_top)² Cov(columns of A), so that errors towards classes that these rows did not show stay possible.
        doubt = np.square(1 - self._means.max(1)) * _STRAY_ROWS / (_STRAY_ROWS + self._sizes[:, 0])
        stray = doubt[:, None, None] * np.atleast_2d(np.cov(whitening.matrix.T @ device.A, bias=True))
        parts = found._replace(covariances=found.covariances + stray).components()
        assert parts.roots is not None
        mixture = parts.weights[:, 0], parts.means[:, 0], parts.roots
        decoder = MixtureDecoder(whitening, *mixture, centre, classes @ (self._class_targets - centre), None, classes)
        return [lambda n_rows: decoder]
