"""Rows in batches, in blocks and in samples."""

import copy
import dataclasses
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Protocol

import numpy as np

from jaxmi import checks

FEWEST_ROWS_IN_A_MEAN = 2.5
"""A design keeps no mean of fewer rows, so that it gives no training row away."""
_BATCH_ENTRIES = 2**21
_BUCKETS = (64, 4096, 65536)


def slices(n_rows: int, width: int) -> Iterator[slice]:
    """Consecutive batches of rows that each hold a bounded number of entries."""
    step = max(_BATCH_ENTRIES // width, 16)
    return (slice(start, min(start + step, n_rows)) for start in range(0, n_rows, step))


def padded(array: np.ndarray, length: int | None = None) -> np.ndarray:
    """The rows followed by zeros, by default up to a power of two, so that few shapes are ever compiled."""
    result = np.zeros((length or 1 << (len(array) - 1).bit_length(), *array.shape[1:]), array.dtype)
    result[: len(array)] = array
    return result


def in_buckets(function: Callable[[np.ndarray], Any], rows: np.ndarray, width: int) -> np.ndarray:
    """Apply a compiled function that gives `width` numbers for each row, calling it with one of three lengths."""
    fitting = [size for size in _BUCKETS if size <= 8 * len(rows) and size * width <= 8 * _BATCH_ENTRIES]
    size = max(fitting[: 2 + (len(rows) >= 4 * _BUCKETS[2])], default=_BUCKETS[0])
    result = np.empty((len(rows), width))
    for start in range(0, len(rows), size):
        part = rows[start : start + size]
        result[start : start + size] = np.asarray(function(padded(part, size)))[: len(part)]
    return result


def blocks_by_class(codes: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Row numbers in blocks of one class each, which of them are real rather than padding, and each block's class."""
    counts = np.bincount(codes)
    n_blocks = -(-counts // size)
    block_class = np.repeat(np.arange(len(counts), dtype=np.int32), n_blocks)
    first = (n_blocks.cumsum() - n_blocks)[block_class]
    within = (np.arange(len(block_class)) - first)[:, None] * size + np.arange(size)
    last = counts[block_class, None] - 1
    rows = np.argsort(codes, kind="stable")[(counts.cumsum() - counts)[block_class, None] + np.minimum(within, last)]
    return rows, within <= last, block_class


def members_by_class(codes: np.ndarray, n_classes: int = 0) -> list[np.ndarray]:
    """The numbers of each class's rows, in order."""
    return np.split(np.argsort(codes, kind="stable"), np.bincount(codes, minlength=n_classes).cumsum()[:-1])


def ranks_within_class(codes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each row's place in a random order of its own class."""
    counts, order = np.bincount(codes), np.lexsort((rng.random(len(codes)), codes))
    ranks = np.empty(len(codes), int)
    ranks[order] = np.arange(len(codes)) - np.repeat(counts.cumsum() - counts, counts)
    return ranks


class Rows:
    """An array, a DataFrame or anything with a shape and row slices, read as checked batches of float64.

    Args:
        columns: the names that are expected. A table that names its columns is realigned to them.
        width: the number of columns that is expected.
    """

    def __init__(self, data: Any, name: str = "x", columns: Sequence[str] | None = None, width: int | None = None):
        if hasattr(data, "toarray"):
            raise ValueError(f"{name} is a sparse matrix. Pass {name}.toarray().")
        if not hasattr(data, "shape") or not hasattr(data, "__getitem__"):
            data = checks.numeric(name, data)
        if len(data.shape) != 2 or not data.shape[1]:
            raise ValueError(f"{name} must be a table of rows and columns, but has shape {tuple(data.shape)}.")
        own = getattr(data, "columns", None)
        self.columns = None if own is None else tuple(map(str, own))
        self._data, self.name, self._order = data, name, None
        self._kept: np.ndarray | None = None
        if self.columns and len(set(self.columns)) < len(self.columns):
            raise ValueError(
                f"{name} has two columns named {Counter(self.columns).most_common(1)[0][0]!r}. Rename one."
            )
        if columns and self.columns and self.columns != tuple(columns):
            position = {column: i for i, column in enumerate(self.columns)}
            if missing := [column for column in columns if column not in position]:
                raise ValueError(f"{name} lacks {len(missing)} of the design's columns, first {missing[0]!r}.")
            self._order, self.columns = [position[column] for column in columns], tuple(columns)
        self.width: int = len(self._order) if self._order else data.shape[1]
        if width not in (None, self.width):
            raise ValueError(f"{name} must have {width} columns, but has {self.width}.")

    def __len__(self) -> int:
        return self._data.shape[0] if self._kept is None else len(self._kept)

    def where(self, mask: np.ndarray) -> "Rows":
        """A view of the chosen rows alone."""
        view = copy.copy(self)
        view._kept = None if mask.all() else np.flatnonzero(mask)
        return view

    def __getitem__(self, part: slice) -> np.ndarray:
        if self._kept is None:
            return self._read(part)
        kept = self._kept[part]
        return self._read(slice(kept[0], kept[-1] + 1))[kept - kept[0]]

    def _read(self, part: slice) -> np.ndarray:
        columns = self._order or slice(None)
        if hasattr(self._data, "iloc"):
            batch = self._from_frame(self._data.iloc[part, columns])
        else:
            batch = np.asanyarray(self._data[part])[:, columns]
        batch = self._real(batch, self.name)
        checks.finite(self.name, batch, self.columns, part.start or 0)
        return batch

    def _from_frame(self, frame: Any) -> np.ndarray:
        for i, dtype in enumerate(frame.dtypes):
            if dtype.kind not in "biuf":
                self._real(frame.iloc[:, i].dropna().to_numpy(), f"{self.name}'s column {frame.columns[i]!r}")
        return frame.to_numpy(float, na_value=np.nan)

    @staticmethod
    def _real(values: np.ndarray, name: str) -> np.ndarray:
        if values.dtype.kind == "c":
            raise ValueError(f"{name} is complex. Give its real and imaginary parts as separate columns.")
        if values.dtype.kind in "mM":
            raise ValueError(f"{name} holds dates or durations. Drop it, or convert it to numbers.")
        try:
            return np.asarray(np.ma.filled(values.astype(float, copy=False), np.nan))
        except (TypeError, ValueError) as error:
            raise ValueError(f"{name} must hold only numbers ({error}). Drop it, or convert it.") from None

    def batches(self, width: int = 1) -> Iterator[tuple[slice, np.ndarray]]:
        """Each batch and its place, sized for work on `width` numbers a row."""
        return ((part, self[part]) for part in slices(len(self), max(width, self.width)))

    def map(self, function: Callable[[np.ndarray], np.ndarray], width: int, working_width: int = 1) -> np.ndarray:
        """Apply a function that gives `width` numbers for each row."""
        result = np.empty((len(self), width))
        for part, batch in self.batches(max(width, working_width)):
            result[part] = function(batch)
        return result

    def select(self, mask: np.ndarray) -> np.ndarray:
        """The chosen rows. Every row is checked on the way."""
        result, filled = np.empty((mask.sum(), self.width)), 0
        for part, batch in self.batches():
            chosen = batch[mask[part]]
            result[filled : filled + len(chosen)] = chosen
            filled += len(chosen)
        return result


class Stream(Protocol):
    """The rows that a sample has no room for."""

    @property
    def n_rows(self) -> int:
        """In the whole table."""

    def window(self, number: int) -> "Sample":
        """The sample with other rows in the places of its own. Each keeps its class, and its side of the split."""

    def rest(self, held_too: bool) -> Iterator["Sample"]:
        """Each of the other rows once, in batches, with or without those in the validation rows' groups."""


@dataclasses.dataclass(frozen=True)
class Sample:
    """The weighted rows that a design is fitted to. Those that are held out for validation come last."""

    x: np.ndarray
    codes: np.ndarray
    """Each row's class, or zeros without labels."""
    targets: np.ndarray
    """What is reconstructed: the same object as x, unless the user gave targets."""
    n_train: int
    groups: np.ndarray | None = None
    class_factors: np.ndarray | None = None
    """What a row of each class counts for, where the sample holds more than its share of a rare class."""
    stream: Stream | None = None

    @property
    def n_classes(self) -> int:
        return int(self.codes.max()) + 1

    @property
    def weights(self) -> np.ndarray:
        return np.ones(len(self.codes)) if self.class_factors is None else self.class_factors[self.codes]

    @property
    def class_weights(self) -> np.ndarray:
        totals = np.bincount(self.codes, self.weights)
        return totals / totals.sum()

    @property
    def held_out(self) -> slice:
        """The validation rows, or every row if there are too few to spare any."""
        return slice(self.n_train % len(self.x), None)

    def take(self, rows: np.ndarray | slice, n_train: int) -> "Sample":
        x, groups = self.x[rows], None if self.groups is None else self.groups[rows]
        targets = x if self.targets is self.x else self.targets[rows]
        return Sample(x, self.codes[rows], targets, n_train, groups, self.class_factors)

    def validation(self, most: int | None = None) -> "Sample":
        return self.take(np.arange(len(self.x))[self.held_out][:most], 0)

    def training(self) -> "Sample":
        return self.take(slice(self.n_train), self.n_train)

    def few(self, most: int) -> "Sample":
        """The first training rows, which are a random part, with one of each class and the validation rows."""
        some = np.union1d(np.arange(min(self.n_train, most)), np.unique(self.codes, return_index=True)[1])
        return self.take(np.append(some, np.arange(self.n_train, len(self.x))), len(some))

    def rest(self, held_too: bool) -> Iterator["Sample"]:
        return iter(()) if self.stream is None else self.stream.rest(held_too)


def standardiser(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean and standard deviation. The latter is zero for a column that varies only by rounding."""
    centre = x.mean(0)
    scale = np.sqrt(sum(np.square(x[part] - centre).sum(0) for part in slices(*x.shape)) / len(x))
    return centre, np.where(np.ptp(x, axis=0) > 1e-14 * np.abs(centre), scale, 0)


def reciprocal(scale: np.ndarray) -> np.ndarray:
    """1 / scale, and zero where the scale is zero, which removes a constant column."""
    return np.divide(1, scale, out=np.zeros(np.shape(scale)), where=scale > 0)
