"""Mixtures of one simulation of the pool, under the settings that validation rows choose among."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from jaxmi import checks
from jaxmi.adaptive.menu import Instrument
from jaxmi.adaptive.mixture import Mixture, Scenes, fit_mixture, leading_axes
from jaxmi.adaptive.warp import Warp
from jaxmi.archive import replaced
from jaxmi.batches import Sample, members_by_class, ranks_within_class
from jaxmi.effects.base import Stage
from jaxmi.priors.em import k_means

_FEWEST_SCENES = 4096  # Where an effect varies between scenes, a small table is simulated several times.
_MOST_COPIES = 8
_MOST_READINGS, _LEAST_WIDTH = 2**24, 512  # Of all scenes and rows, and so at most 32,768 scenes.
_ROWS_PER_CLUSTER = 40
_AXES = 48  # The principal axes that rows are clustered on.
_K_MEANS_STEPS = 10
_FEWEST_RUNS, _MOST_RUNS = 4, 16
_FEWEST_COMPONENTS, _MOST_COMPONENTS = 768, 1536
_LEAST_RANK, _MOST_RANK = 4, 24
_STEP_ENTRIES = 3 * 2**14  # Components × rank², to which the time for a step is proportional.
_FOR_ESTIMATES = 2  # Times as many, since unread targets are inferred through the factors alone.
_MOST_ENTRIES = 12 * 2**20  # In the loadings.


class Settings(NamedTuple):
    evenness: float
    shared: bool = False
    """`evenness` and `shared` are those of `Warp.of`."""
    coarseness: float = 1.0
    """Divides the number of clusters, which leaves room for a higher rank."""
    pseudo_rows: float = 3.0
    ridge: float = 0.03
    """Added to the variance of e."""
    power: float = 0.7
    thrift: float = 0.0


def _some_rows(sample: Sample, width: int, seed: int) -> np.ndarray:
    """As many rows as there is room for, with each class on both sides of the split as before."""
    strata = 2 * sample.codes + (np.arange(len(sample.x)) >= sample.n_train)
    quota = np.bincount(strata) * _MOST_READINGS / (len(strata) * max(width, _LEAST_WIDTH))
    return np.flatnonzero(ranks_within_class(strata, checks.seeded(seed, 25)) < quota.clip(_ROWS_PER_CLUSTER)[strata])


def _clusters(scores: np.ndarray, k: int, runs: int, rng: np.random.Generator) -> list[np.ndarray]:
    """The rows in each cluster of several runs of k-means. Each stretches the axes at random, so that they differ."""
    if k == 1:
        return [np.arange(len(scores))]
    stretches = rng.exponential(size=(runs, scores.shape[1])) ** 0.5
    found = (k_means(scores * stretch, k, rng, _K_MEANS_STEPS)[1] for stretch in stretches)
    return [rows for numbers in found for rows in members_by_class(numbers, k)]


class Mixtures:
    """Fits mixtures to one simulation of the whole pool. Any effect then shows in their moments."""

    def __init__(self, sample: Sample, instrument: Instrument, seed: int):
        varies = any(one.stage <= Stage.LIGHT and one.normals_per_value for one in instrument.effects)
        self._copies = int(np.clip(_FEWEST_SCENES // len(sample.x), 1, _MOST_COPIES)) if varies else 1
        rows = _some_rows(sample, instrument.clean(sample.x[:1]).shape[1] * self._copies, seed).repeat(self._copies)
        self._sample, self._class_weights = sample.take(rows, int((rows < sample.n_train).sum())), sample.class_weights
        self._y = instrument.readings(self._sample.x, checks.seeded(seed, 22), 2, mirrored=True)
        self._seed, self._reads_targets = seed, instrument.pool is None and sample.targets is sample.x
        self.target_centre, self.target_scale = sample.targets.mean(0), float(sample.targets.var(0).mean() ** 0.5)
        self._targets = ((self._sample.targets - self.target_centre) / self.target_scale).astype(np.float32)
        self._scenes, self._moments = lru_cache(2)(self._make_scenes), lru_cache(3)(self._make_moments)

    def _make_scenes(self, evenness: float, shared: bool) -> tuple[Warp, Scenes, np.ndarray]:
        """Opposite noise cancels in the mean of two readings, and is all that their difference holds."""
        warp = Warp.of(self._y[0, :_FEWEST_SCENES], evenness, shared=shared)
        first, second = (warp(one).astype(np.float32) for one in self._y)
        signal, noise = (first + second) / 2, np.square(first - second) / 4
        scenes = Scenes(signal, noise, self._targets, self._sample.codes, self._copies, self._reads_targets)
        # Without labels, a cluster should be alike in its targets too. Within it they are then nearer to linear.
        views = [signal] if len(self._class_weights) > 1 or self._reads_targets else [signal, self._targets]
        scores = np.hstack([one @ leading_axes(one.T, _AXES) / one.shape[1] ** 0.5 for one in views])
        return warp, scenes, scores

    def _sizes(self, coarseness: float) -> tuple[np.ndarray, int, int]:
        """The number of clusters in each class, the number of runs, and the rank."""
        pool, sizes = self._y.shape[2], np.bincount(self._sample.codes[: self._sample.n_train]) // self._copies
        most_factors = _MOST_ENTRIES // (pool + self._targets.shape[1])
        most_clusters = min(_MOST_COMPONENTS, most_factors // _LEAST_RANK) // _FEWEST_RUNS
        counts = (sizes / max(_ROWS_PER_CLUSTER, sizes.sum() / most_clusters) / coarseness).astype(int).clip(1)
        runs = int(
            np.clip(min(_FEWEST_COMPONENTS, _FEWEST_RUNS * most_clusters) // counts.sum(), _FEWEST_RUNS, _MOST_RUNS)
        )
        k = np.where(counts > 1, runs * counts, 1).sum()
        entries = _STEP_ENTRIES * (1 if len(sizes) > 1 else _FOR_ESTIMATES)
        rank = np.clip(min((entries / k) ** 0.5, most_factors / k), _LEAST_RANK, _MOST_RANK)
        return counts, runs, min(int(rank), pool + 1)

    def _make_moments(self, evenness: float, shared: bool, coarseness: float, pseudo_rows: float, n: int) -> tuple:
        (warp, scenes, scores), (counts, runs, rank) = self._scenes(evenness, shared), self._sizes(coarseness)
        rng, classes = checks.seeded(self._seed, 23), members_by_class(scenes.codes[:n], len(counts))
        clusters = [
            [rows[some] for some in _clusters(scores[rows], k, runs, rng)]
            for rows, k in zip(classes, counts, strict=True)
        ]
        return warp, fit_mixture(scenes.first(n), clusters, self._class_weights, rank, pseudo_rows)

    def fit(self, settings: Settings, *, all_rows: bool = False) -> tuple[Warp, Mixture]:
        warp, mixture = self._moments(*settings[:4], len(self._sample.x) if all_rows else self._sample.n_train)
        return warp, replaced(mixture, lasting=mixture.lasting + np.float32(settings.ridge), power=settings.power)
