"""The user's rows, labels and targets: checked, and reduced to a sample of bounded size."""

import dataclasses
import hashlib
from typing import Any

import numpy as np

from jaxmi import checks
from jaxmi.batches import Rows, Sample, ranks_within_class, standardiser
from jaxmi.holdout import hold_out

MOST_COLUMNS = 2**17
MOST_CLASSES = 1000
_MOST_ROWS = 2**17
_MOST_ENTRIES = 2**25
_FEWEST_ROWS = 1024


@dataclasses.dataclass(frozen=True)
class Data:
    rows: Rows
    sample: Sample
    classes: np.ndarray | None
    class_weights: np.ndarray | None
    target_columns: tuple[str, ...] | None
    """None if x itself is reconstructed."""
    flat_targets: bool
    frame_columns: tuple | None

    def fingerprint(self) -> str:
        digest = hashlib.sha256(str(len(self.rows)).encode())
        for array in (self.sample.x, self.sample.codes, self.sample.targets):
            digest.update(array.data)
        return digest.hexdigest()


def _numbered(width: int) -> tuple[str, ...]:
    return tuple(map(str, range(width)))


def target_rows(targets: Any, n_rows: int, columns: tuple[str, ...] | None = None) -> Rows:
    if hasattr(targets, "to_frame"):
        targets = targets.to_frame(*(columns[:1] if columns else []))
    elif not hasattr(targets, "shape") or len(targets.shape) == 1:
        targets = checks.numeric("targets", targets)
        targets = targets[:, None] if targets.ndim == 1 else targets
    own = set(map(str, targets.columns if hasattr(targets, "iloc") else ()))
    named = None if columns == _numbered(len(columns or ())) and own != set(columns or ()) else columns
    rows = Rows(targets, "targets", named, len(columns) if columns else None)
    if len(rows) != n_rows:
        raise ValueError(f"targets must have a row for each of the {n_rows} rows of x, but has {len(rows)}.")
    return rows


def _classes(labels: Any, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    classes, codes = checks.encode_labels(labels, n_rows)
    if len(classes) < 2:
        raise ValueError(f"labels has only one class, {classes.tolist()[0]!r}. Give at least two, or no labels.")
    fractional = any(isinstance(one, float) and not one.is_integer() for one in classes.tolist())
    # Any two of these signs mark measured values.
    if sum([fractional, len(classes) > n_rows / 2, len(classes) > 20]) > 1 or len(classes) > MOST_CLASSES:
        raise ValueError(
            f"labels has {len(classes):,} different values in {n_rows:,} rows. Measured values belong in targets=. "
            f"Classes may number up to {MOST_CLASSES:,}, with two rows each on average."
        )
    return classes, codes


def prepare(x: Any, labels: Any, targets: Any, rng: np.random.Generator, rows: Rows | None = None) -> Data:
    """`rows` is x as a design has already realigned it."""
    rows = Rows(x) if rows is None else rows
    n = len(rows)
    if n < 2:
        raise ValueError(f"x needs at least 2 rows, but has {n} (n_samples={n}).")
    checks.count("The number of columns", rows.width, most=MOST_COLUMNS)
    classes, codes = (None, np.zeros(n, np.int32)) if labels is None else _classes(labels, n)
    wanted = None if targets is None else target_rows(targets, n)

    counts = np.bincount(codes)
    width = rows.width + (wanted.width if wanted else 0) + len(counts)
    size = np.clip(_MOST_ENTRIES // width, _FEWEST_ROWS, _MOST_ROWS)
    # Rare classes keep more than their share of the rows, but shift the class sizes by at most 1% in all.
    quota = np.maximum(np.ceil(counts * size / n), size // (100 * len(counts)))
    chosen = ranks_within_class(codes, rng) < quota[codes]
    held_out = hold_out(codes[chosen], rng)
    order = np.lexsort((rng.random(len(held_out)), held_out))
    some = rows.select(chosen)[order]
    values = some if wanted is None else wanted.select(chosen)[order]
    for name, array in (("x", some), ("targets", values)):
        if not standardiser(array)[1].any():
            raise ValueError(f"Every column of {name} is constant, so there is nothing to measure.")

    names = None if wanted is None else wanted.columns or _numbered(wanted.width)
    return Data(
        rows,
        Sample(some, codes[chosen][order], values, int(np.count_nonzero(~held_out))),
        classes,
        None if classes is None else counts / n,
        names,
        targets is not None and len(np.shape(targets)) == 1,
        tuple(x.columns.tolist()) if hasattr(x, "iloc") else None,
    )
