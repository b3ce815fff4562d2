"""Excel workbooks."""

import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd

from jaxmi.io.columns import unknown
from jaxmi.io.guards import MAX_EXCEL_BYTES, MAX_EXCEL_CELLS, Refusal, check_size, check_zip, require
from jaxmi.io.header import Row
from jaxmi.io.sheet import Layout
from jaxmi.io.table import listing

SHEET_ROWS, SHEET_COLUMNS, CELL_CHARACTERS = 2**20, 2**14, 2**15 - 1


class Worksheet:
    """One sheet of a workbook as a `Sheet`. Formulas give the values that were saved with them."""

    usual_decimal = "."

    def __init__(self, path: Path, layout: Layout) -> None:
        openpyxl = require("openpyxl", "excel")
        check_zip(path, MAX_EXCEL_BYTES)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")  # About styles and extensions that it skips.
            with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book:
                rows = list(_rows(_choose(book.worksheets, layout.sheet)))
        width = max((len(row.cells) for row in rows), default=0)
        check_size(len(rows) * width, MAX_EXCEL_CELLS, "cells")
        self._rows = [row._replace(cells=row.cells + [""] * (width - len(row.cells))) for row in rows]

    def rows(self) -> Iterator[Row]:
        return iter(self._rows)

    def frame(self, line: int, width: int, text: Sequence[int], decimal: str) -> pd.DataFrame:
        return pd.DataFrame(
            [[cell or None for cell in row.cells] for row in self._rows if row.line >= line], dtype=object
        )


def _choose(sheets: list[Any], name: str | None) -> Any:
    if name is None:
        filled = [sheet for sheet in sheets if sheet.sheet_state == "visible" and any(_rows(sheet))]
        if len(filled) > 1:
            raise Refusal(f"several sheets hold data ({listing(sheet.title for sheet in filled)})", "set `sheet`")
        return (filled or sheets)[0]
    titles = [sheet.title for sheet in sheets]
    if name not in titles:
        raise unknown("sheet", name, titles)
    return sheets[titles.index(name)]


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

    count = 1
    with closing(sheet):
        for batch, frame in enumerate(frames):
            count += len(frame)
            if count > SHEET_ROWS or frame.shape[1] > SHEET_COLUMNS:
                raise ValueError(
                    f"an Excel sheet holds {SHEET_ROWS:,} rows and {SHEET_COLUMNS:,} columns; "
                    "write .csv or .parquet instead"
                )
            for row in chain([] if batch else [frame.columns], frame.itertuples(index=False, name=None)):
                sheet.append([typed(value) for value in row])
    book.save(path)
