"""Rows that stay on disk until they are asked for."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

BLOCK_VALUES = 2**20


@dataclass(frozen=True, eq=False)
class RowSource:
    """A matrix that `fetch(start, stop)` reads in contiguous slices of rows, fastest in increasing order."""

    fetch: Callable[[int, int], np.ndarray]
    shape: tuple[int, int]
    columns: list[str] | None

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: slice) -> np.ndarray:
        if not isinstance(rows, slice) or rows.step not in (None, 1):
            raise TypeError("rows on disk are read by contiguous slices, such as x[100:200]")
        start, stop, _ = rows.indices(len(self))
        return self.fetch(start, stop) if start < stop else np.empty((0, self.shape[1]))


def block_rows(width: int) -> int:
    """How many rows of `width` columns to hold at a time."""
    return max(1, BLOCK_VALUES // width)


def subset(source: RowSource, indices: np.ndarray) -> RowSource:
    """The rows `indices` of `source`, gathered one bounded block at a time however far apart they lie."""

    def fetch(start: int, stop: int) -> np.ndarray:
        wanted, order = np.unique(indices[start:stop], return_inverse=True)
        blocks = wanted // block_rows(source.shape[1])
        runs = np.split(wanted, np.flatnonzero(np.diff(blocks)) + 1)
        return np.concatenate([source[run[0] : run[-1] + 1][run - run[0]] for run in runs])[order]

    return RowSource(fetch, (len(indices), source.shape[1]), source.columns)
