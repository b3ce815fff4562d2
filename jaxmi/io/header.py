"""Where the table starts in a sheet of text, and how it writes numbers."""

import codecs
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from statistics import median_high, median_low
from typing import NamedTuple

import numpy as np

from jaxmi.io.cells import MISSING, parse_number
from jaxmi.io.guards import Refusal
from jaxmi.io.lookalikes import is_axis_row, is_ordered

_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_AS_WRITTEN = re.compile(r"-?\d\.\d{16}e[+-]\d+(.*j)?")  # An entry from `write_arrays`, which quotes names.
_COMPARED_ROWS = 30


@dataclass(frozen=True)
class Dialect:
    """What the user says about a sheet. None leaves a point to be worked out."""

    header: bool | None = None
    decimal: str | None = None
    delimiter: str | None = None
    encoding: str | None = None
    sheet: str | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise Refusal(f"{self.decimal!r} is no decimal mark", "set `decimal` to '.' or ','")
        if self.delimiter not in (None, r"\t") and len(str(self.delimiter)) != 1:
            raise Refusal(f"{self.delimiter!r} is no delimiter", "set `delimiter` to one character")
        try:
            codecs.lookup(self.encoding or "utf-8")
        except LookupError:
            raise Refusal(f"unknown encoding {self.encoding!r}", "set `encoding` to one such as cp1252") from None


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
        above = [row for row in above if any(map(is_number, row.cells))]
    has_header = _is_header(first, below, mentioned) if header is None else header
    # A row of another width just above the data is a broken header or sample as likely as it is a title.
    if above and not has_header:
        problem = f"line {above[-1].line} has {above[-1].extent} cells but line {first.line} has {first.extent}"
        raise Refusal(problem, "give it one for each column, or delete it if it is a title")
    return (first, below) if has_header else (None, [first, *below])


def is_number(cell: str) -> bool:
    """Whether a cell is a number, with either decimal mark."""
    return parse_cell(cell) is not None


def parse_cell(cell: str) -> complex | None:
    """The number in a cell whose decimal mark is not known yet, or None."""
    return parse_number(cell, "," if "," in cell else ".")


def _is_header(first: Row, below: list[Row], mentioned: Collection[str]) -> bool:
    """Decide from the columns that hold numbers. Refuse where they do not tell."""
    if any(cell in mentioned and not is_number(cell) for cell in first.cells):
        return True
    if first.quoted and not all(row.quoted for row in below):
        return True
    if not first.quoted and all(map(_AS_WRITTEN.fullmatch, first.cells)):
        return False
    width = len(first.cells)
    rows = [
        [parse_cell(cell) for cell in (row.cells + [""] * width)[:width]] for row in [first, *below[:_COMPARED_ROWS]]
    ]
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


def find_decimal(rows: list[Row], positions: Sequence[int], usual: str) -> str:
    """The decimal mark in the columns at `positions`. Only the `usual` one is trusted in a number like 1,234."""
    numbers = ((row.line, cell) for row in rows for at in positions for cell in row.cells[at : at + 1])
    unclear = []
    for line, cell in numbers:
        mark = "," if "," in cell else "."
        if mark in cell and is_number(cell):
            if mark == usual or not _THOUSANDS.fullmatch(cell):
                return mark
            unclear.append(f"line {line}: {cell!r} could have a decimal mark or a thousands separator")
    if unclear:
        raise Refusal(unclear[0], "set `decimal` to that mark, or remove the separators")
    return "."
