"""Gaussian bumps on cluster centres."""

from collections.abc import Sequence
from typing import ClassVar, Self

import equinox as eqx
import numpy as np
import scipy

from jaxmi import checks
from jaxmi.archive import replaced
from jaxmi.batches import FEWEST_ROWS_IN_A_MEAN, Sample
from jaxmi.features.base import AbstractFeatures, Recipe
from jaxmi.features.scaling import Scaling, squared_distances
from jaxmi.optimization.monitor import Monitor
from jaxmi.priors.em import k_means

_MOST_CENTRES = 8192
_ROWS_FOR_BANDWIDTH = 4096


class Kernel(AbstractFeatures):
    """x, and exp(−‖v − centre‖² / 2 bandwidth²) for the scaled row v and each k-means centre.

    The design whitens these, which makes them Nyström features of the Gaussian kernel.

    Args:
        n_centres: the most centres to use. There is at most one for every six rows.
        bandwidth: in the scaled units, where columns have unit variance on average. By default, validation chooses.
    """

    name: ClassVar[str] = "kernel"
    n_centres: int = eqx.field(static=True)
    bandwidth: float | None
    scaling: Scaling | None = eqx.field(repr=False)
    centres: np.ndarray | None = eqx.field(repr=False)

    def __init__(self, n_centres: int = 1024, *, bandwidth: float | None = None):
        self.n_centres = checks.count("n_centres", n_centres, most=_MOST_CENTRES)
        self.bandwidth = None if bandwidth is None else checks.positive("bandwidth", bandwidth)
        self.scaling = self.centres = None

    def fit(self, sample: Sample, rng: np.random.Generator, monitor: Monitor) -> Self:
        scaling, k = Scaling(sample.x), int(np.clip(len(sample.x) // 6, 1, self.n_centres))
        centres, clusters = k_means(scaling(sample.x[rng.permutation(len(sample.x))[: 8 * k]]), k, rng)
        sizes = np.bincount(clusters, minlength=k)
        centres = centres[sizes >= min(FEWEST_ROWS_IN_A_MEAN, int(sizes.max()))]
        bandwidth = self.bandwidth or _validated_bandwidth(scaling, centres, sample, rng)
        return replaced(self, scaling=scaling, centres=centres, bandwidth=bandwidth)

    def __call__(self, x: np.ndarray) -> np.ndarray:
        assert self.scaling is not None
        assert self.centres is not None
        return np.hstack([x, _bumps(squared_distances(self.scaling(x), self.centres), self.bandwidth or 1)])

    @property
    def n_linear(self) -> int:
        return 0 if self.centres is None else self.centres.shape[1]

    def recipe(self, columns: Sequence[str]) -> Recipe:
        assert self.scaling is not None
        assert self.centres is not None
        arrays = self.scaling.arrays() | {"centres": self.centres, "bandwidth": np.array([self.bandwidth])}
        return Recipe([*columns, *(f"bump_{i + 1}" for i in range(len(self.centres)))], arrays)


def _bumps(distances: np.ndarray, bandwidth: float) -> np.ndarray:
    return np.exp(np.maximum(distances * (-0.5 / bandwidth**2), -40))


def _validated_bandwidth(scaling: Scaling, centres: np.ndarray, sample: Sample, rng: np.random.Generator) -> float:
    """The bandwidth at which ridge regression on the bumps best predicts the validation rows."""
    training = rng.permutation(sample.n_train)[:_ROWS_FOR_BANDWIDTH]
    rows = np.append(training, np.arange(len(sample.x))[sample.held_out][:_ROWS_FOR_BANDWIDTH])
    distances, n = squared_distances(scaling(sample.x[rows]), centres), len(training)
    wanted = np.eye(sample.n_classes)[sample.codes[rows]] if sample.n_classes > 1 else sample.targets[rows]
    wanted = wanted - wanted[:n].mean(0)

    def error(bandwidth: float) -> float:
        bumps = _bumps(distances, bandwidth).astype(float)
        bumps -= bumps[:n].mean(0)
        gram = bumps[:n].T @ bumps[:n]
        gram += (1e-4 * gram.diagonal().mean() + 1e-30) * np.eye(len(gram))
        return np.square(
            bumps[n:] @ scipy.linalg.solve(gram, bumps[:n].T @ wanted[:n], assume_a="pos") - wanted[n:]
        ).sum()

    return min((float(np.sqrt(distances.mean()) or 1) * share for share in (0.125, 0.2, 0.32, 0.5, 0.8)), key=error)
