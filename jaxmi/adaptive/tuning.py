"""The mixture's settings, which validation rows choose."""

from functools import cache
from typing import NamedTuple

import numpy as np

from jaxmi import checks
from jaxmi.adaptive.menu import Instrument
from jaxmi.adaptive.mixture import Mixture, Scenes, fit_mixture
from jaxmi.adaptive.warp import Warp
from jaxmi.batches import Sample
from jaxmi.effects.base import Stage
from jaxmi.priors.em import cluster
from jaxmi.subspace import principal

_FEWEST_SCENES = 4096  # Where an effect varies between scenes, a small table is simulated several times.
_MOST_COPIES = 8
_ROWS_PER_COMPONENT = 40
_CLUSTERED_AXES = 12
_MOST_RUNS = 8
_MOST_ENTRIES = 2**23  # In the loadings.
_LONG_TAIL = 5.0  # The kurtosis of a typical reading. A Gaussian's is 3.


class Settings(NamedTuple):
    ridge: float = 0.03
    pseudo_rows: float = 3.0
    is_warped: bool = False
    is_clustered: bool = True


class Size(NamedTuple):
    """What a step can afford. Its time grows as components × rank²."""

    components: int
    rank: int


_FOR_CLASSES, _FOR_TARGETS = Size(384, 12), Size(96, 20)


class Mixtures:
    """Fits mixtures to one simulation of the whole pool. Any effect then shows in their moments."""

    def __init__(self, sample: Sample, instrument: Instrument, seed: int):
        varies = any(one.stage <= Stage.LIGHT and one.normals_per_value for one in instrument.effects)
        self._copies = int(np.clip(_FEWEST_SCENES // len(sample.x), 1, _MOST_COPIES)) if varies else 1
        self._sample = sample.take(np.arange(len(sample.x)).repeat(self._copies), sample.n_train * self._copies)
        self._y = instrument.readings(self._sample.x, checks.seeded(seed, 22), 2, mirrored=True)
        self._seed, self._is_proportional = seed, any(one.is_proportional for one in instrument.effects)
        self._reads_targets = instrument.pool is None and sample.targets is sample.x
        self.target_centre, self.target_scale = sample.targets.mean(0), float(sample.targets.var(0).mean() ** 0.5)
        self._targets = ((self._sample.targets - self.target_centre) / self.target_scale).astype(np.float32)
        size = _FOR_CLASSES if sample.n_classes > 1 else _FOR_TARGETS
        self._rank = min(size.rank, self._y.shape[2] + 1)
        self._most = min(size.components, _MOST_ENTRIES // (self._rank * (self._y.shape[2] + self._targets.shape[1])))
        self._scenes, self._shares = cache(self._make_scenes), cache(self._make_shares)

    @property
    def has_long_tails(self) -> bool:
        some = self._y[0, :_FEWEST_SCENES]
        return self._is_proportional or bool(np.median((Warp.of(some)(some) ** 4).mean(0)) > _LONG_TAIL)

    def _make_scenes(self, is_warped: bool) -> tuple[Warp, Scenes]:
        """Opposite noise cancels in the mean of two readings, and is all that their difference holds."""
        some = self._y[0, :_FEWEST_SCENES]
        warp = Warp.of(self._y[0], np.median(some, 0) * (not self._is_proportional) if is_warped else None)
        first, second = (warp(one).astype(np.float32) for one in self._y)
        codes, weights = self._sample.codes, np.full(len(first), 1 / self._copies)
        signal, noise = (first + second) / 2, np.square(first - second) / 4
        return warp, Scenes(signal, noise, self._targets, codes, weights, self._reads_targets)

    def _make_shares(self, is_warped: bool) -> tuple[np.ndarray, int]:
        """Several clusterings together, which evens out their accidents."""
        sample, rng = self._sample, checks.seeded(self._seed, 23)
        scores = principal(self._scenes(is_warped)[1].signal, rng)[0][:, :_CLUSTERED_AXES]
        sizes, each = (
            np.bincount(sample.codes[: sample.n_train]) // self._copies,
            max(self._most // sample.n_classes, 1),
        )
        counts = np.clip(sizes // _ROWS_PER_COMPONENT, 1, max(each // 3, min(each, 3)))
        runs = min(each // counts.max(), _MOST_RUNS) if counts.max() > 1 else 1
        return cluster(scores / (scores.std(0).max() or 1), sample.codes, counts, sample.n_train, rng, runs), runs

    def fit(self, settings: Settings, *, all_rows: bool = False) -> tuple[Warp, Mixture]:
        warp, scenes = self._scenes(settings.is_warped)
        shares, runs = (
            self._shares(settings.is_warped) if settings.is_clustered else (np.ones((len(scenes.codes), 1)), 1)
        )
        n = len(shares) if all_rows else self._sample.n_train
        some = scenes.first(n)
        class_weights = self._sample.class_weights
        return warp, fit_mixture(
            some, shares[:n], runs, class_weights, self._rank, settings.pseudo_rows, settings.ridge
        )
