"""The user's rows, labels and targets: checked once, and reduced to a weighted sample of bounded size."""

import dataclasses
import hashlib
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from jaxmi import checks
from jaxmi.batches import Rows, Sample, ranks_within_class, standardiser
from jaxmi.design.inputs import line_up
from jaxmi.design.schema import Schema, numbered
from jaxmi.errors import InputError
from jaxmi.holdout import find_groups, hold_out
from jaxmi.labels import classes_of
from jaxmi.outliers import find_spikes

MOST_COLUMNS = 2**17
_MOST_ROWS = 2**17
_MOST_ENTRIES = 2**25
_FEWEST_ROWS = 1024
_RARE_ROWS = 0.01  # Rare classes keep more than their share of the sample, up to this much of it in all.


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Data:
    """What `prepare` gives. It also keeps what is worked out from the sample, for the next call that needs it."""

    rows: Rows
    sample: Sample
    schema: Schema
    spikes: tuple[np.ndarray, np.ndarray]
    """The rows that were set aside, with and without their spikes."""
    frame_columns: tuple | None
    notes: tuple[str, ...]
    _kept: dict[Hashable, Any] = dataclasses.field(default_factory=dict)

    def fingerprint(self) -> str:
        digest = hashlib.sha256(str(len(self.rows)).encode())
        for array in (self.sample.x, self.sample.codes, self.sample.targets):
            digest.update(array.data)
        return digest.hexdigest()

    def once[Value](self, key: Hashable, compute: Callable[[], Value]) -> Value:
        if key not in self._kept:
            self._kept[key] = compute()
        return self._kept[key]


def _chosen(codes: np.ndarray, width: int, rng: np.random.Generator) -> np.ndarray:
    """A stratified mask of as many rows as the sample has room for."""
    counts, size = np.bincount(codes), np.clip(_MOST_ENTRIES // width, _FEWEST_ROWS, _MOST_ROWS)
    quota = np.maximum(np.ceil(counts * size / len(codes)), int(_RARE_ROWS * size / len(counts)))
    return ranks_within_class(codes, rng) < quota[codes]


def _validation(
    x: np.ndarray, codes: np.ndarray, groups: Any, rng: np.random.Generator
) -> tuple[np.ndarray, Any, tuple]:
    """A mask of the validation rows, the groups that it keeps whole, and notes on those."""
    groups, notes = find_groups(Rows(x), codes) if groups is None else (groups, ())
    held = hold_out(codes, rng, groups)
    if groups is not None and not held.any():
        return hold_out(codes, rng), None, ("There are too few groups to hold one out, so validation shares them.",)
    return held, groups, notes


def read(x: Any, labels: Any, targets: Any, groups: Any, no_data: Any, seed: int, schema: Schema | None = None) -> Data:
    """`prepare`, unless x is prepared already. `schema` is that of a design whose columns x must follow."""
    if isinstance(x, Data):
        if any(one is not None for one in (labels, targets, groups, no_data)):
            raise ValueError(
                "Prepared rows hold their labels, targets and groups already. Give those to prepare alone."
            )
        return x
    rows, rng = Rows(x) if schema is None else schema.rows(x), checks.seeded(seed, 0)
    if len(rows) < 2:
        raise InputError(f"`x` needs at least 2 rows, but has {len(rows)} (n_samples={len(rows)}).")
    checks.count("The number of columns", rows.width, most=MOST_COLUMNS)
    rows, labels, wanted, groups, n_left_out = line_up(rows, labels, targets, groups, no_data)
    classes, codes = (None, np.zeros(len(rows), np.int32)) if labels is None else classes_of(labels, len(rows))
    shares = np.bincount(codes) / len(rows)

    chosen = _chosen(codes, rows.width + (wanted.width if wanted else 0) + len(shares), rng)
    some = rows.select(chosen)
    spiked, repaired = find_spikes(some, codes[chosen])
    held, groups, notes = _validation(some, codes[chosen], None if groups is None else groups[chosen], rng)
    order = np.lexsort((rng.random(len(held)), held))
    order = order[~spiked[order]]
    whole = Sample(some, codes[chosen], some if wanted is None else wanted.select(chosen), 0, groups)
    sample = whole.take(order, int(np.count_nonzero(~held[order])))
    if len(order) < len(rows):
        sample = dataclasses.replace(sample, class_factors=shares * len(order) / np.bincount(sample.codes))
    for name, array in (("x", sample.x), ("targets", sample.targets)):
        if not standardiser(array)[1].any():
            raise InputError(f"Every column of `{name}` is constant, so there is nothing to measure.")

    notes += (f"{n_left_out:,} rows with no data were left out.",) * bool(n_left_out)
    notes += (f"{spiked.sum():,} rows have spikes, which count as noise rather than as signal.",) * bool(spiked.any())
    schema = Schema(
        rows.width,
        rows.columns,
        classes,
        None if classes is None else shares,
        None if wanted is None else wanted.columns or numbered(wanted.width),
        targets is not None and len(np.shape(targets)) == 1,
        None if no_data is None else tuple(np.ravel(no_data).astype(float).tolist()),
    )
    frame_columns = tuple(x.columns.tolist()) if hasattr(x, "iloc") else None
    return Data(rows, sample, schema, (some[spiked], repaired), frame_columns, notes)


def prepare(
    x: Any, labels: Any = None, *, targets: Any = None, groups: Any = None, no_data: Any = None, seed: int = 0
) -> Data:
    """Check and sample the rows once. `fit` and everything else that takes its rows take the result in place of x."""
    return read(x, labels, targets, groups, no_data, seed)
