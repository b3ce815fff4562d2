"""Leaving out the rows that hold a code for "no data", such as -9999."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from jaxmi.io.guards import Refusal
from jaxmi.io.rows import block_rows
from jaxmi.io.table import Table

_ROUNDING = 2 * float(np.finfo(np.float32).eps)  # A code such as -999.9 may have been stored in single precision.


def is_code(values: ArrayLike, codes: Sequence[float]) -> np.ndarray:
    """Whether each value is one of the codes."""
    return np.any([np.isclose(values, code, _ROUNDING, 0, equal_nan=True) for code in codes], axis=0)


def without_no_data(table: Table, codes: Sequence[float]) -> Table:
    """The rows with no code in `x` or the targets. Rows on disk are scanned once, and stay there."""
    if not codes:
        return table
    rows, step = len(table.x), block_rows(table.x.shape[1])
    coded = np.concatenate([is_code(table.x[at : at + step], codes).any(axis=1) for at in range(0, rows, step)])
    if table.targets is not None:
        coded |= is_code(table.targets, codes).any(axis=1)
    spelled = " or ".join(f"{code:.10g}" for code in codes)
    if coded.all():
        raise Refusal(f"every row holds the no-data code {spelled}", "name the columns that are always empty in `drop`")
    if not coded.any():
        return table
    note = f"Left out {coded.sum():,} of {rows:,} rows for holding the no-data code {spelled}."
    return replace(table.take(~coded), notes=(*table.notes, note))
