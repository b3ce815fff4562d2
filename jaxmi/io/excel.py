"""Excel workbooks."""

import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd

from jaxmi.errors import listing
from jaxmi.io.guards import MAX_EXCEL_BYTES, MAX_EXCEL_CELLS, Refusal, check_size, check_zip, require, unknown
from jaxmi.io.request import Dialect
from jaxmi.io.sheet import Row, Sheet

SHEET_ROWS, SHEET_COLUMNS, CELL_CHARACTERS = 2**20, 2**14, 2**15 - 1


class Worksheet(Sheet):
    """One sheet of a workbook, with rows of one width. Formulas give the values that were saved with them."""

    def __init__(self, path: Path, dialect: Dialect) -> None:
        openpyxl = require("openpyxl", "excel")
        check_zip(path, MAX_EXCEL_BYTES)
        quiet = warnings.catch_warnings(action="ignore")  # About styles and extensions that openpyxl skips.
        with quiet, closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book:
            rows = list(_rows(_choose(book, dialect.sheet)))
        width = max((len(row.cells) for row in rows), default=0)
        check_size(len(rows) * width, MAX_EXCEL_CELLS, "cells")
        self.dialect, self._rows = dialect, [row._replace(cells=row.padded(width)) for row in rows]

    def __iter__(self) -> Iterator[Row]:
        return iter(self._rows)

    def frame(self, line: int, width: int, text: Sequence[int], decimal: str) -> pd.DataFrame:
        return pd.DataFrame([[cell or None for cell in row.cells] for row in self if row.line >= line], dtype=object)


def _choose(book: Any, name: str | None) -> Any:
    if name is not None and name not in book:
        raise unknown("sheet", name, book.sheetnames)
    visible = (sheet for sheet in book.worksheets if sheet.sheet_state == "visible")
    filled = [book[name]] if name else [sheet for sheet in visible if any(_rows(sheet))]
    if len(filled) > 1:
        raise Refusal(f"several sheets hold data ({listing(sheet.title for sheet in filled)})", "set `sheet`")
    return (filled or book.worksheets)[0]


def _rows(sheet: Any) -> Iterator[Row]:
    sheet.reset_dimensions()  # Some programs state the wrong size.
    count = 0
    for line, row in enumerate(sheet.iter_rows(), 1):
        count += len(row) or 1
        check_size(count, MAX_EXCEL_CELLS, "cells")
        if any(cells := [_text(cell) for cell in row]):
            yield Row(line, cells, quoted=all(isinstance(cell.value, str | None) for cell in row))


def _text(cell: Any) -> str:
    if cell.value is None:
        return ""
    if type(cell.value) is int and re.fullmatch("00+", cell.number_format):
        return str(cell.value).zfill(len(cell.number_format))
    return str(cell.value).strip()


def write_excel(path: Path, frames: Iterable[pd.DataFrame]) -> None:
    """Write batches to one sheet, with every string typed as text so that none is taken for a formula."""
    openpyxl = require("openpyxl", "excel")
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()

    def typed(value: Any) -> Any:
        if not isinstance(value, str | complex):
            return None if pd.isna(value) else value
        text = str(value)
        if len(text) > CELL_CHARACTERS or openpyxl.cell.cell.ILLEGAL_CHARACTERS_RE.search(text):
            raise ValueError(f"Excel cannot hold the text {text[:40]!r}; write .csv or .parquet instead")
        cell = openpyxl.cell.WriteOnlyCell(sheet, text)
        cell.data_type = "s"
        cell.quotePrefix = True
        return cell

    rows = (chain([] if at else [frame.columns], frame.itertuples(False, None)) for at, frame in enumerate(frames))
    with closing(sheet):
        for line, row in enumerate(chain.from_iterable(rows), 1):
            if line > SHEET_ROWS or len(row) > SHEET_COLUMNS:
                raise ValueError(f"Excel holds {SHEET_ROWS:,} rows by {SHEET_COLUMNS:,} columns; write .csv instead")
            sheet.append([typed(value) for value in row])
    book.save(path)
