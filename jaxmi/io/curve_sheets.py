"""The three ways in which makers lay out curves in a sheet: down columns, across rows, and one below another."""

import re
from dataclasses import replace
from itertools import zip_longest

from jaxmi.io.axis import AXIS_NAME, AXIS_RANGE
from jaxmi.io.cells import is_value, positions
from jaxmi.io.guards import Refusal
from jaxmi.io.lookalikes import is_ordered
from jaxmi.io.sheet import Row, Sheet
from jaxmi.io.spectra import Spectrum
from jaxmi.io.transposed import SAMPLE_NAME, read_transposed

COST = re.compile(r"(?i)(unit\W)?(cost|price)s?([\W_].*)?")
PER_CENT = re.compile(r"(?i)(?<![\d.])(?<!\d )%|per\s?cent")  # Not the 50% in the name of a part.


def sheet_curves(sheet: Sheet, layout: str | None, name: str | None, cost: str | None) -> list[Spectrum]:
    """Every curve in the sheet. Each layout is turned into wavelengths down a column, and read as that."""
    rows = sheet.rows()
    costs = {cell for row in rows for cell in row.cells if cell == cost or COST.fullmatch(cell)}
    if stacked := _stacked(sheet, rows, name, costs):
        return stacked
    numeric = (at for at, row in enumerate(rows) if len(positions(row.cells)) > 2 and row.cells[0] not in costs)
    start = next(numeric, None)
    if start is None or layout == "columns" or (layout is None and not _runs_across(rows, start)):
        return read_transposed(sheet, rows, costs)
    columns = zip_longest(*(row.cells for row in rows[start:]), fillvalue="")
    swapped = [Row(at, list(column)) for at, column in enumerate(columns, 1) if any(column)]
    curves = read_transposed(sheet, swapped, costs, [row.line for row in rows[start:]])
    if any(PER_CENT.search(cell) for row in rows[: start + 1] for cell in row.cells):
        return [replace(one, titles=(*one.titles, "%")) for one in curves]
    return curves


def _runs_across(rows: list[Row], start: int) -> bool:
    """Whether the first row of numbers, at `start`, lists wavelengths rather than the curves' first values."""
    top, *body = rows[start:]
    left = min(next(at for at, cell in enumerate(row.cells) if cell) for row in rows[start:])
    across, down, corner = positions(top.cells), positions(row.cell(left) for row in body), top.cell(left)
    could_run_down = 2 * len(down) > len(body) and (len(down) == 1 or is_ordered(down))
    titled = any(AXIS_NAME.fullmatch(cell) for row in rows[: start + 1] for cell in row.cells[left:])
    titled_above = any(AXIS_NAME.fullmatch(cell) for row in rows[:start] for cell in row.cells)
    if not is_ordered(across) or (titled_above and is_value(corner)):
        return False
    if not could_run_down:
        return True
    if titled or (is_value(corner) and across.min() < AXIS_RANGE[0]):
        return False
    if SAMPLE_NAME.fullmatch(corner):
        return True
    raise Refusal("wavelengths could run down or across", "set `layout` to rows or columns, for what holds one curve")


def _stacked(sheet: Sheet, rows: list[Row], name: str | None, costs: set[str]) -> list[Spectrum]:
    """The curves, if a header has columns for the part and the wavelength, and parts have several rows."""
    heads_parts = name.__eq__ if name else SAMPLE_NAME.fullmatch
    titled = (row for row in rows if any(map(heads_parts, row.cells)) and any(map(AXIS_NAME.fullmatch, row.cells)))
    if (header := next((row for row in titled if not any(map(is_value, row.cells))), None)) is None:
        return []
    body = [row for row in rows if row.line > header.line]
    column = next(at for at, cell in enumerate(header.cells) if heads_parts(cell))
    parts: dict[str, list[Row]] = {}
    part = ""
    for row in body:
        if part := row.cell(column) or part:  # A part may be named on its first row only.
            parts.setdefault(part, []).append(row)
    if len(parts) == len(body):
        return []
    aside = {column, *(at for at, cell in enumerate(header.cells) if cell in costs)}
    curves, empty = [], []
    for part, own in parts.items():
        cut = (Row(row.line, [cell for at, cell in enumerate(row.cells) if at not in aside]) for row in [header, *own])
        if len(filled := [row for row in cut if any(row.cells)]) == 1:
            empty.append(part)
        elif len(found := read_transposed(sheet, filled)) > 1:
            raise Refusal(f"{part!r} has {len(found)} columns of values; delete all but one")
        else:
            curves.append(replace(found[0], name=part, fields=dict(zip(header.cells, own[0].cells, strict=False))))
    return [replace(one, empty=tuple(empty)) for one in curves]
