"""The user's rows, labels and targets: checked once, and split into a sample of bounded size and a stream."""

import dataclasses
import hashlib
import itertools
from collections.abc import Callable, Hashable
from typing import Any

import jax
import numpy as np

from jaxmi import checks
from jaxmi.batches import Rows, Sample, ranks_within_class, standardiser
from jaxmi.design.inputs import line_up
from jaxmi.design.schema import Schema, numbered
from jaxmi.errors import InputError
from jaxmi.fitting.hosts import SharedTable
from jaxmi.fitting.stream import SAMPLED, TableStream, strata_of
from jaxmi.holdout import find_groups, has_replicates, hold_out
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
        for rows in itertools.chain([self.sample], self.sample.rest(held_too=True)):
            for array in (rows.x, rows.codes, rows.targets):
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


def _sampled(
    rows: Rows, codes: np.ndarray, targets: Rows | None, groups: np.ndarray | None, seed: int
) -> tuple[Sample, tuple[np.ndarray, np.ndarray], tuple[str, ...]]:
    """The sample with its stream, the rows that were set aside with and without their spikes, and notes."""
    rng, shares, is_given = checks.seeded(seed, 0), np.bincount(codes) / len(codes), groups is not None
    chosen = _chosen(codes, rows.width + (targets.width if targets else 0) + len(shares), rng)
    groups, notes = (groups, ()) if is_given else find_groups(rows, codes)
    x, own_groups = rows.select(chosen), None if groups is None else groups[chosen]
    streams = not chosen.all()
    if (
        streams
        and not is_given
        and has_replicates(Rows(x if own_groups is None else x[np.unique(own_groups, True)[1]]))
    ):
        (own_groups, notes), streams = find_groups(Rows(x), codes[chosen]), False
        notes += ("Replicates are known only within a sample of the rows. Give `groups` to learn from the rest too.",)

    held = hold_out(codes[chosen], rng, own_groups)
    if own_groups is not None and not held.any():
        held, own_groups = hold_out(codes[chosen], rng), None
        notes = ("There are too few groups to hold one out, so validation shares them.",)
    spiked, repaired = find_spikes(x, codes[chosen])
    notes += (f"{spiked.sum():,} rows have spikes, which count as noise rather than as signal.",) * bool(spiked.any())
    order = np.lexsort((rng.random(len(held)), held))
    order = order[~spiked[order]]
    whole = Sample(x, codes[chosen], x if targets is None else targets.select(chosen), 0, own_groups)
    sample = whole.take(order, int(np.count_nonzero(~held[order])))
    if len(order) < len(rows):
        sample = dataclasses.replace(sample, class_factors=shares * len(order) / np.bincount(sample.codes))
    if streams:
        strata = strata_of(codes, groups is not None and own_groups is not None and np.isin(groups, own_groups[held]))
        strata[chosen] = SAMPLED
        sample = dataclasses.replace(sample, stream=TableStream(rows, targets, strata, sample, seed))
    return sample, (x[spiked], repaired), notes


def read(x: Any, labels: Any, targets: Any, groups: Any, no_data: Any, seed: int, schema: Schema | None = None) -> Data:
    """`prepare`, unless x is prepared already. `schema` is that of a design whose columns x must follow."""
    if isinstance(x, Data):
        if any(one is not None for one in (labels, targets, groups, no_data)):
            raise ValueError(
                "Prepared rows hold their labels, targets and groups already. Give those to prepare alone."
            )
        return x
    rows = Rows(x) if schema is None else schema.rows(x)
    if len(rows) < 2:
        raise InputError(f"`x` needs at least 2 rows, but has {len(rows)} (n_samples={len(rows)}).")
    checks.count("The number of columns", rows.width, most=MOST_COLUMNS)
    if jax.distributed.is_initialized() and type(x) is not np.ndarray and not hasattr(x, "iloc"):
        rows = Rows(SharedTable(rows))
    rows, labels, wanted, groups, n_left_out = line_up(rows, labels, targets, groups, no_data)
    classes, codes = (None, np.zeros(len(rows), np.int32)) if labels is None else classes_of(labels, len(rows))
    sample, spikes, notes = _sampled(rows, codes, wanted, groups, seed)
    for name, array in (("x", sample.x), ("targets", sample.targets)):
        if not standardiser(array)[1].any():
            raise InputError(f"Every column of `{name}` is constant, so there is nothing to measure.")

    notes += (f"{n_left_out:,} rows with no data were left out.",) * bool(n_left_out)
    schema = Schema(
        rows.width,
        rows.columns,
        classes,
        None if classes is None else np.bincount(codes) / len(rows),
        None if wanted is None else wanted.columns or numbered(wanted.width),
        targets is not None and len(np.shape(targets)) == 1,
        None if no_data is None else tuple(np.ravel(no_data).astype(float).tolist()),
    )
    frame_columns = tuple(x.columns.tolist()) if hasattr(x, "iloc") else None
    return Data(rows, sample, schema, spikes, frame_columns, notes)


def prepare(
    x: Any, labels: Any = None, *, targets: Any = None, groups: Any = None, no_data: Any = None, seed: int = 0
) -> Data:
    """Check and sample the rows once. `fit` and everything else that takes its rows take the result in place of x."""
    return read(x, labels, targets, groups, no_data, seed)
