"""The tables that a design takes and gives."""

from typing import Any

import equinox as eqx
import numpy as np

from jaxmi import checks
from jaxmi.batches import Rows
from jaxmi.errors import InputError


class Schema(eqx.Module):
    n_columns: int
    columns: tuple[str, ...] | None
    classes: np.ndarray | None
    class_weights: np.ndarray | None
    target_columns: tuple[str, ...] | None
    """None if the design reconstructs x itself."""
    flat_targets: bool
    no_data: tuple[float, ...] | None = None
    """The codes for missing data that were declared."""

    def rows(self, x: Any) -> Rows:
        return Rows(x, "x", self.columns, self.n_columns)


def numbered(width: int) -> tuple[str, ...]:
    return tuple(map(str, range(width)))


def target_rows(targets: Any, n_rows: int, columns: tuple[str, ...] | None = None) -> Rows:
    if hasattr(targets, "to_frame"):
        targets = targets.to_frame(*(columns[:1] if columns else []))
    elif not hasattr(targets, "shape") or len(targets.shape) == 1:
        targets = checks.numeric("targets", targets)
        targets = targets[:, None] if targets.ndim == 1 else targets
    # Targets that had no names are matched by position, unless these too are called "0", "1" and so on.
    names = set(map(str, getattr(targets, "columns", ())))
    named = None if columns and columns == numbered(len(columns)) and names != set(columns) else columns
    rows = Rows(targets, "targets", named, len(columns) if columns else None)
    if len(rows) != n_rows:
        raise InputError(f"`targets` must have a row for each of the {n_rows} rows of x, but has {len(rows)}.")
    return rows
