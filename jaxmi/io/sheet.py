"""A table from rows of text, whether they come from a delimited file or a spreadsheet."""

from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from jaxmi.io import cells
from jaxmi.io.columns import Columns, Roles
from jaxmi.io.delimited import Delimited
from jaxmi.io.excel import load_sheet
from jaxmi.io.guards import Refusal
from jaxmi.io.header import Dialect, Row, find_decimal, find_header
from jaxmi.io.table import Table

TEXT_SUFFIXES = (".csv", ".tsv", ".txt")
SUFFIXES = (*TEXT_SUFFIXES, ".xlsx")
HEAD_ROWS, HEAD_CELLS, FEWEST_HEAD_ROWS = 200, 50_000, 10  # How much of a sheet tells its layout.


def open_sheet(path: Path, dialect: Dialect) -> Iterable[Row]:
    """The rows of a workbook's sheet, or else of a text file."""
    return load_sheet(path, dialect.sheet) if path.suffix.lower() == ".xlsx" else Delimited(path, dialect)


def usual_decimal(sheet: Iterable[Row]) -> str:
    """The decimal mark that needs no evidence in this kind of file."""
    return "," if isinstance(sheet, Delimited) and sheet.delimiter == ";" else "."


def read_sheet(sheet: Iterable[Row], roles: Roles, dialect: Dialect, samples: bool = True) -> Table:
    """Find the table in `sheet` and give its columns their parts. Only `samples` can hold row numbers or IDs."""
    header, head = find_header(list(head_rows(sheet)), dialect.header, roles.mentioned)
    if not head:
        raise Refusal("there are no rows of data below the header; add samples, one a row")
    first = header or head[0]
    width = len(first.cells)
    # Columns with neither a name nor a value are margins, or come from a delimiter at the end of each line.
    used = sorted(filled := {at for row in [first, *head] for at, cell in enumerate(row.cells[:width]) if cell})
    names = [header.cells[at] or f"Unnamed: {at}" for at in used] if header else None
    columns = Columns(roles, names, len(used))
    if not samples:
        columns.keep = {at for at in columns.x if not header or header.cells[used[at]]}
    decimal = dialect.decimal or find_decimal(
        head, [used[at] for at in columns.x + columns.targets], usual_decimal(sheet)
    )

    def body() -> Iterator[Row]:
        return (row for row in sheet if row.line >= head[0].line)

    def line(index: int) -> str:
        return f"line {next(islice(body(), index, None)).line}"

    def check_rows(rows: Iterable[Row]) -> None:
        for row in rows:
            if len(row.cells) < first.extent or row.extent > width:
                problem = f"line {row.line} has {len(row.cells)} cells but line {first.line} has {width}"
                raise Refusal(problem, "correct or delete it, and check that the file is not truncated")
            if any(cell for at, cell in enumerate(row.cells) if at not in filled):
                raise Refusal(f"line {row.line} has a value outside the table; delete it, or name its column")

    check_rows(head)
    try:
        if isinstance(sheet, Delimited):
            frame = sheet.frame(head[0].line, width, [used[at] for at in columns.text], decimal)
        else:
            frame = pd.DataFrame([[cell or None for cell in row.cells] for row in body()], dtype=object)
    except pd.errors.ParserError:
        check_rows(body())
        raise
    if frame[used[-1]].isna().any() or frame.drop(columns=used).notna().any(axis=None):
        check_rows(body())
    x = [cells.numbers(frame[used[at]], cells.in_column(line, columns.titles[at]), decimal) for at in columns.x]
    return columns.table(np.array(x).T, lambda at: frame[used[at]], line, decimal)


def head_rows(sheet: Iterable[Row]) -> Iterator[Row]:
    """Enough of the first rows to tell the layout."""
    for count, row in enumerate(islice(sheet, HEAD_ROWS), 1):
        yield row
        if count >= max(HEAD_CELLS / len(row.cells), FEWEST_HEAD_ROWS):
            return
