"""Where the table starts in a sheet, and whether its first row holds names."""

import re
from collections.abc import Collection
from statistics import median_high, median_low

import numpy as np

from jaxmi.io.cells import MISSING, is_number, parse_number
from jaxmi.io.guards import Refusal
from jaxmi.io.lookalikes import is_axis_row, is_ordered
from jaxmi.io.sheet import Row

_AS_WRITTEN = re.compile(r"-?\d\.\d{16}e[+-]\d+(.*j)?")  # An entry from `write_arrays`, which quotes names.
_COMPARED_ROWS = 30


def find_header(head: list[Row], header: bool | None, mentioned: Collection[str]) -> tuple[Row | None, list[Row]]:
    """Skip titles, and return the header (if there is one) and the rows below it."""
    if not head:
        raise Refusal("the file is empty; add samples, one a row")
    start = _start(head)
    first, *below = head[start:]
    if _is_header(first, below, mentioned) if header is None else header:
        return first, below
    # With no header between, a row of another width is a broken header or sample as likely as it is a title.
    above = [row for row in head[:start] if not row.cells[0].startswith(("#", "%", "sep="))]
    if above := [row for row in above if header is None or any(map(is_number, row.cells))]:
        problem = f"line {above[-1].line} has {above[-1].extent} cells but line {first.line} has {first.extent}"
        raise Refusal(problem, "give it one for each column, or delete it if it is a title")
    return None, [first, *below]


def _start(head: list[Row]) -> int:
    """The first row that is as wide as those of the lower half, and at least half as full."""
    body = head[len(head) // 2 :]
    narrowest, widest = median_low(row.extent for row in body), max(len(row.cells) for row in body)
    filled = median_high(sum(map(bool, row.cells)) for row in body)
    fits = [narrowest <= row.extent <= widest and 2 * sum(map(bool, row.cells)) >= filled for row in head]
    return int(np.argmax(fits))


def _is_header(first: Row, below: list[Row], mentioned: Collection[str]) -> bool:
    """Decide from the columns that hold numbers. Refuse where they do not tell."""
    if any(cell in mentioned and not is_number(cell) for cell in first.cells):
        return True
    if first.quoted and not all(row.quoted for row in below):
        return True
    if not first.quoted and all(map(_AS_WRITTEN.fullmatch, first.cells)):
        return False
    rows = [list(map(parse_number, row.padded(len(first.cells)))) for row in [first, *below[:_COMPARED_ROWS]]]
    values = np.array(rows, dtype=complex).real
    top, body = values[0], values[1:]
    numeric = 2 * np.isfinite(body).sum(axis=0) >= len(body)
    words = numeric & np.isnan(top) & [cell.lower() not in MISSING for cell in first.cells]
    digits = numeric & np.isfinite(top)
    if words.sum() > digits.sum() or not digits.any():
        return True
    axis = is_axis_row(top[digits], body[:, digits])
    if axis or (words.any() and is_ordered(top[digits]) and digits.sum() >= 3):
        return True
    if axis is False and not words.any():
        return False
    raise Refusal(f"line {first.line} could be column names or a sample", "say which with `header`")
