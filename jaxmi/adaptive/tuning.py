"""Mixtures of one simulation of the pool, under the settings that validation rows choose among."""

from functools import cache
from typing import Literal, NamedTuple

import numpy as np

from jaxmi import checks
from jaxmi.adaptive.menu import Instrument
from jaxmi.adaptive.mixture import Mixture, Scenes, fit_mixture, leading_factors
from jaxmi.adaptive.warp import Warp
from jaxmi.archive import replaced
from jaxmi.batches import Sample, ranks_within_class
from jaxmi.effects.base import Stage
from jaxmi.priors.em import cluster

_FEWEST_SCENES = 4096  # Where an effect varies between scenes, a small table is simulated several times.
_MOST_COPIES = 8
_MOST_READINGS, _LEAST_WIDTH = 2**24, 512  # Of all scenes and rows, and so at most 32,768 scenes.
_ROWS_PER_COMPONENT = 40
NARROW = 64  # A wider pool is clustered on its principal axes.
_MOST_RUNS = 8
_MOST_ENTRIES = 12 * 2**20  # In the loadings.
_LONG_TAIL = 5.0  # The kurtosis of a typical reading. A Gaussian's is 3.


Scale = Literal["shared", "own", "arcsinh"]


class Settings(NamedTuple):
    scale: Scale = "shared"
    ridge: float = 0.03
    power: float = 0.7
    pseudo_rows: float = 3.0
    is_clustered: bool = True
    thrift: float = 0.0


class Size(NamedTuple):
    """What a step can afford. Its time grows as components × rank²."""

    components: int
    rank: int
    axes: int
    """To cluster on."""


_FOR_CLASSES, _FOR_TARGETS = Size(384, 16, 12), Size(96, 24, 24)


def _some_rows(sample: Sample, width: int, seed: int) -> np.ndarray:
    """As many rows as there is room for, with each class on both sides of the split as before."""
    strata = 2 * sample.codes + (np.arange(len(sample.x)) >= sample.n_train)
    quota = np.bincount(strata) * _MOST_READINGS / (len(strata) * max(width, _LEAST_WIDTH))
    return np.flatnonzero(ranks_within_class(strata, checks.seeded(seed, 25)) < quota.clip(_ROWS_PER_COMPONENT)[strata])


class Mixtures:
    """Fits mixtures to one simulation of the whole pool. Any effect then shows in their moments."""

    def __init__(self, sample: Sample, instrument: Instrument, seed: int):
        varies = any(one.stage <= Stage.LIGHT and one.normals_per_value for one in instrument.effects)
        self._copies = int(np.clip(_FEWEST_SCENES // len(sample.x), 1, _MOST_COPIES)) if varies else 1
        rows = _some_rows(sample, instrument.clean(sample.x[:1]).shape[1] * self._copies, seed).repeat(self._copies)
        self._sample, self._class_weights = sample.take(rows, int((rows < sample.n_train).sum())), sample.class_weights
        self._y = instrument.readings(self._sample.x, checks.seeded(seed, 22), 2, mirrored=True)
        self._seed, self._is_proportional = seed, any(one.is_proportional for one in instrument.effects)
        self._reads_targets = instrument.pool is None and sample.targets is sample.x
        self.target_centre, self.target_scale = sample.targets.mean(0), float(sample.targets.var(0).mean() ** 0.5)
        self._targets = ((self._sample.targets - self.target_centre) / self.target_scale).astype(np.float32)
        size = _FOR_CLASSES if sample.n_classes > 1 else _FOR_TARGETS
        self._rank, self._axes = min(size.rank, self._y.shape[2] + 1), size.axes
        self._most = min(size.components, _MOST_ENTRIES // (self._rank * (self._y.shape[2] + self._targets.shape[1])))
        self._scenes, self._shares = cache(self._make_scenes), cache(self._make_shares)

    @property
    def has_long_tails(self) -> bool:
        some = self._y[0, :_FEWEST_SCENES]
        return self._is_proportional or bool(np.median((Warp.of(some)(some) ** 4).mean(0)) > _LONG_TAIL)

    def _make_scenes(self, scale: Scale) -> tuple[Warp, Scenes]:
        """Opposite noise cancels in the mean of two readings, and is all that their difference holds."""
        some = self._y[0, :_FEWEST_SCENES]
        origin = np.median(some, 0) * (not self._is_proportional) if scale == "arcsinh" else None
        warp = Warp.of(self._y[0], origin, shared=scale == "shared")
        first, second = (warp(one).astype(np.float32) for one in self._y)
        codes, weights = self._sample.codes, np.full(len(first), 1 / self._copies)
        signal, noise = (first + second) / 2, np.square(first - second) / 4
        return warp, Scenes(signal, noise, self._targets, codes, weights, self._reads_targets)

    def _make_shares(self, scale: Scale) -> tuple[np.ndarray, int]:
        """Several clusterings together, which evens out their accidents."""
        sample, rng = self._sample, checks.seeded(self._seed, 23)
        scores = self._scenes(scale)[1].signal
        if scores.shape[1] > NARROW:
            scores = leading_factors(scores.T, scores.T, self._axes).T
        sizes, each = (
            np.bincount(sample.codes[: sample.n_train]) // self._copies,
            max(self._most // sample.n_classes, 1),
        )
        counts = np.clip(sizes // _ROWS_PER_COMPONENT, 1, max(each // 3, min(each, 3)))
        runs = min(each // counts.max(), _MOST_RUNS) if counts.max() > 1 else 1
        return cluster(scores / (scores.std(0).max() or 1), sample.codes, counts, sample.n_train, rng, runs), runs

    def fit(self, settings: Settings, *, all_rows: bool = False) -> tuple[Warp, Mixture]:
        warp, scenes = self._scenes(settings.scale)
        shares, runs = self._shares(settings.scale) if settings.is_clustered else (np.ones((len(scenes.codes), 1)), 1)
        n = len(shares) if all_rows else self._sample.n_train
        regularisation = self._rank, settings.pseudo_rows, settings.ridge
        mixture = fit_mixture(scenes.first(n), shares[:n], runs, self._class_weights, *regularisation)
        return warp, replaced(mixture, power=settings.power)
