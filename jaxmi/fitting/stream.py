"""The rows that the sample has no room for, read from the user's table a bounded number at a time."""

import dataclasses
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from jaxmi import checks
from jaxmi.batches import Rows, Sample, members_by_class
from jaxmi.effects.simulation import Effects, apply, normals_from
from jaxmi.outliers import find_spikes

SAMPLED = -1
_FEWEST_RUNS, _RUNS_PER_CLASS = 256, 4  # In a window. With so many, it is a fair sample even of a sorted table.
_BATCHES_PER_SAMPLE = 4


def strata_of(codes: np.ndarray, held: np.ndarray | bool) -> np.ndarray:
    """Twice each row's class, plus one on the validation side."""
    return 2 * codes.astype(np.int16) + held


def _places(strata: np.ndarray, room: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """For each row, a random place in `room` that has its stratum, or −1 once those are all taken."""
    places, sides = np.full(len(strata), -1), (members_by_class(one + 1, room.max() + 2)[1:] for one in (strata, room))
    for rows, free in zip(*sides, strict=False):
        places[rng.permutation(rows)[: len(free)]] = rng.permutation(free)[: len(rows)]
    return places


@dataclasses.dataclass(frozen=True, eq=False)
class TableStream:
    """A `batches.Stream`. What it gives depends only on the arguments and the seed."""

    x: Rows
    targets: Rows | None
    strata: np.ndarray
    """Of each row in the table, or `SAMPLED`."""
    sample: Sample
    seed: int
    source: Effects = ()
    """What happens to x once it is read."""

    @property
    def n_rows(self) -> int:
        return len(self.x)

    @cached_property
    def _n_windows(self) -> int:
        """How many it takes to hold the training rows."""
        return max(-(-int(np.count_nonzero(self.strata % 2 == 0)) // self.sample.n_train), 1)

    def _runs(self, n_passes: int, turn: int) -> list[slice]:
        """The table is cut into stretches, and each window of a pass takes another part of every stretch."""
        k, n_runs = self._n_windows, max(_FEWEST_RUNS, _RUNS_PER_CLASS * self.sample.n_classes)
        parts = k * np.arange(n_runs) + (turn + checks.seeded(self.seed, 30, n_passes).integers(k, size=n_runs)) % k
        ends = (parts[:, None] + [0, 1]) * self.n_rows // (k * n_runs)
        return [slice(start, stop) for start, stop in ends.tolist() if start < stop]

    def window(self, number: int) -> Sample:
        """Each pass ends with the sample itself, whose rows also fill any place that no new row can."""
        sample, rng = self.sample, checks.seeded(self.seed, 31, number)
        n_passes, turn = divmod(number, self._n_windows + 1)
        if turn == self._n_windows:
            return self._disturbed(sample, rng)
        runs, room = self._runs(n_passes, turn), strata_of(sample.codes, np.arange(len(sample.x)) >= sample.n_train)
        places = _places(np.concatenate([self.strata[run] for run in runs]), room, rng)
        places_by_run = np.split(places, np.cumsum([run.stop - run.start for run in runs[:-1]]))

        def refilled(own: np.ndarray, table: Rows) -> np.ndarray:
            result = own.copy()
            for run, to in zip(runs, places_by_run, strict=True):
                result[to[to >= 0]] = table[run][to >= 0]
            return result

        x = refilled(sample.x, self.x)
        targets = x if self.targets is None else refilled(sample.targets, self.targets)
        spiked = find_spikes(x, sample.codes)[0]
        x[spiked], targets[spiked] = sample.x[spiked], sample.targets[spiked]
        return self._disturbed(dataclasses.replace(sample, x=x, targets=targets, groups=None), rng)

    def rest(self, held_too: bool) -> Iterator[Sample]:
        size, rng = -(-len(self.sample.x) // _BATCHES_PER_SAMPLE), checks.seeded(self.seed, 32)
        for part in (slice(start, start + size) for start in range(0, self.n_rows, size)):
            strata = self.strata[part]
            if (wanted := strata != SAMPLED if held_too else strata % 2 == 0).any():
                x, codes = self.x[part][wanted], (strata[wanted] // 2).astype(np.int32)
                rows = Sample(x, codes, x if self.targets is None else self.targets[part][wanted], 0)
                yield self._disturbed(rows.take(~find_spikes(x, codes)[0], 0), rng)

    def _disturbed(self, rows: Sample, rng: np.random.Generator) -> Sample:
        return dataclasses.replace(rows, x=apply(self.source, rows.x, normals_from(rng))) if self.source else rows
