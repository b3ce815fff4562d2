"""Where the table starts in a sheet of text, and how it writes numbers."""

import re
from collections.abc import Collection, Sequence
from statistics import median_high, median_low
from typing import NamedTuple

import numpy as np

from jaxmi.io.axes import is_axis_row, is_ordered
from jaxmi.io.cells import MISSING, parse_number
from jaxmi.io.guards import Refusal


class Row(NamedTuple):
    """A row that is not blank."""

    line: int
    cells: list[str]
    quoted: bool  # The file itself marks every cell as text.

    @property
    def extent(self) -> int:
        """The number of cells up to the last that is filled."""
        return next(at for at in range(len(self.cells), 0, -1) if self.cells[at - 1])


def find_header(head: list[Row], header: bool | None, mentioned: Collection[str]) -> tuple[Row | None, list[Row]]:
    """Skip titles, and return the header (if there is one) and the rows below it."""
    if not head:
        raise Refusal("the file is empty; add samples, one a row")
    body = head[len(head) // 2 :]
    narrowest = median_low(row.extent for row in body)
    widest = max(len(row.cells) for row in body)
    filled = median_high(sum(map(bool, row.cells)) for row in body)
    fits = (narrowest <= row.extent <= widest and 2 * sum(map(bool, row.cells)) >= filled for row in head)
    start = next((at for at, fit in enumerate(fits) if fit), 0)
    first, *below = head[start:]
    above = [row for row in head[:start] if not row.cells[0].startswith(("#", "%", "sep="))]
    if header is False:
        above = [row for row in above if any(_value(cell) is not None for cell in row.cells)]
    has_header = _is_header(first, below, mentioned) if header is None else header
    # A row of another width just above the data is a broken header or sample as likely as it is a title.
    if above and not has_header:
        raise Refusal(
            f"line {above[-1].line} has {above[-1].extent} cells but line {first.line} has {first.extent}; "
            "give it one for each column, or delete it if it is a title"
        )
    return (first, below) if has_header else (None, [first, *below])


def _value(cell: str) -> complex | None:
    value = parse_number(cell, "," if "," in cell else ".")
    return {"true": 1, "false": 0}.get(cell.lower()) if value is None else value


def _is_header(first: Row, below: list[Row], mentioned: Collection[str]) -> bool:
    """Decide from the columns that hold numbers. Refuse where they do not tell."""
    if any(cell in mentioned and _value(cell) is None for cell in first.cells):
        return True
    if first.quoted and not all(row.quoted for row in below):
        return True
    width = len(first.cells)
    rows = [[_value(cell) for cell in (row.cells + [""] * width)[:width]] for row in [first, *below[:30]]]
    top, *rest = np.array(rows, dtype=complex)
    body = np.array(rest).reshape(-1, width)
    numeric = 2 * np.isfinite(body).sum(axis=0) >= len(body)
    words = numeric & np.isnan(top) & [cell.lower() not in MISSING for cell in first.cells]
    digits = numeric & np.isfinite(top)
    if words.sum() > digits.sum() or not digits.any():
        return True
    axis = is_axis_row(top[digits].real, body[:, digits].real)
    if axis or (words.any() and is_ordered(top[digits].real) and digits.sum() >= 3):
        return True
    if axis is False and not words.any():
        return False
    raise Refusal(f"line {first.line} could be column names or a sample", "say which with `header`")


def find_decimal(rows: list[Row], positions: Sequence[int], usual: str) -> str:
    """The decimal mark in the columns at `positions`. Only a mark in `usual` is trusted in a number like 1,234."""
    marked = [
        (row.line, cell, "," if "," in cell else ".")
        for row in rows
        for cell in (row.cells[at] for at in positions if at < len(row.cells))
        if "," in cell or "." in cell
    ]
    unclear = None
    for line, cell, mark in marked:
        if parse_number(cell, mark) is None:
            continue
        if mark in usual or not re.fullmatch(r"[+-]?[1-9]\d{0,2}[.,]\d{3}", cell):
            return mark
        unclear = unclear or f"line {line}: {cell!r} could have a decimal mark or a thousands separator"
    if unclear:
        raise Refusal(unclear, "set `decimal` to that mark, or remove the separators")
    return "."
