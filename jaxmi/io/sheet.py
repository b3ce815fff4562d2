"""Rows of text cells, from a delimited file or a workbook."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import pandas as pd

from jaxmi.io.cells import find_decimal
from jaxmi.io.guards import MAX_SPECTRA_CELLS, check_size
from jaxmi.io.request import Dialect

HEAD_ROWS, HEAD_CELLS, FEWEST_HEAD_ROWS = 200, 50_000, 10  # How much of a sheet tells its layout.


class Row(NamedTuple):
    """A row that is not blank."""

    line: int
    cells: list[str]
    quoted: bool = False  # The file itself marks every cell as text.

    @property
    def extent(self) -> int:
        """The number of cells up to the last that is filled."""
        return next(at for at in range(len(self.cells), 0, -1) if self.cells[at - 1])

    def cell(self, at: int) -> str:
        """A cell, which is empty past the end of the row."""
        return self.cells[at] if at < len(self.cells) else ""

    def padded(self, width: int) -> list[str]:
        """Exactly `width` cells."""
        return (self.cells + [""] * width)[:width]


class Sheet(ABC):
    """Iterating gives the rows that are not blank, with the spaces stripped from their cells."""

    dialect: Dialect
    usual_decimal = "."  # The mark that needs no evidence in this kind of file.

    @abstractmethod
    def __iter__(self) -> Iterator[Row]: ...

    @abstractmethod
    def frame(self, line: int, width: int, text: Sequence[int], decimal: str) -> pd.DataFrame:
        """The rows from `line` on, with empty cells missing. Columns that are not among `text` may be parsed."""

    def head(self) -> list[Row]:
        """Enough of the first rows to tell the layout."""
        rows = []
        for row in islice(self, HEAD_ROWS):
            rows.append(row)
            if len(rows) >= max(HEAD_CELLS / len(row.cells), FEWEST_HEAD_ROWS):
                break
        return rows

    def rows(self) -> list[Row]:
        """All the rows, if they fit in memory as text."""
        rows, count = [], 0
        for row in self:
            check_size(count := count + len(row.cells), MAX_SPECTRA_CELLS, "cells")
            rows.append(row)
        return rows

    def decimal(self, rows: Iterable[Row], columns: Sequence[int]) -> str:
        """The decimal mark that the user gave, or else the one that these columns use."""
        cells = ((f"line {row.line}", row.cell(at)) for row in rows for at in columns)
        return self.dialect.decimal or find_decimal(cells, self.usual_decimal)
