"""Sheets with a sample in each row."""

from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from jaxmi.io import cells
from jaxmi.io.columns import ColumnRoles
from jaxmi.io.delimited import Delimited
from jaxmi.io.excel import Worksheet
from jaxmi.io.guards import Refusal
from jaxmi.io.header import find_header
from jaxmi.io.request import Dialect, Request
from jaxmi.io.sheet import Row, Sheet
from jaxmi.io.table import Table

TEXT_SUFFIXES = (".csv", ".tsv", ".txt")
SUFFIXES = (*TEXT_SUFFIXES, ".xlsx")


def open_sheet(path: Path, dialect: Dialect) -> Sheet:
    """A workbook's sheet, or else a text file."""
    return Worksheet(path, dialect) if path.suffix.lower() == ".xlsx" else Delimited(path, dialect)


def read_sheet(sheet: Sheet, request: Request, samples: bool = True) -> Table:
    """Find the table in `sheet`. If its rows are `samples`, a column that looks like row numbers or IDs is refused."""
    header, head = find_header(sheet.head(), sheet.dialect.header, request.mentioned)
    if not head:
        raise Refusal("there are no rows of data below the header; add samples, one a row")
    first = header or head[0]
    # Columns with neither a name nor a value are margins, or come from a delimiter at the end of each line.
    used = [at for at in range(len(first.cells)) if any(row.cell(at) for row in [first, *head])]
    columns = ColumnRoles(request, [header.cells[at] or f"Unnamed: {at}" for at in used] if header else None, len(used))
    if not samples:
        columns.keep = {at for at in columns.x if not header or header.cells[used[at]]}
    decimal = sheet.decimal(head, [used[at] for at in columns.x + columns.targets])

    def body() -> Iterator[Row]:
        return (row for row in sheet if row.line >= head[0].line)

    def line(index: int) -> str:
        return f"line {next(islice(body(), index, None)).line}"

    # Going through every row in Python is slow, so that is done only on a sign of a ragged one.
    _check_widths(head, first, used)
    try:
        frame = sheet.frame(head[0].line, len(first.cells), [used[at] for at in columns.text], decimal)
    except pd.errors.ParserError:
        _check_widths(body(), first, used)
        raise
    if frame[used[-1]].isna().any() or frame.drop(columns=used).notna().any(axis=None):
        _check_widths(body(), first, used)
    x = [cells.numbers(frame[used[at]], cells.in_column(line, columns.titles[at]), decimal) for at in columns.x]
    return columns.table(np.array(x).T, lambda at: frame[used[at]], line, decimal)


def _check_widths(rows: Iterable[Row], first: Row, used: list[int]) -> None:
    margins = set(range(len(first.cells))).difference(used)
    for row in rows:
        if len(row.cells) < first.extent or row.extent > len(first.cells):
            problem = f"line {row.line} has {len(row.cells)} cells but line {first.line} has {len(first.cells)}"
            raise Refusal(problem, "correct or delete it, and check that the file is not truncated")
        if any(map(row.cell, margins)):
            raise Refusal(f"line {row.line} has a value outside the table; delete it, or name its column")
