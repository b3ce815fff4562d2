"""Sheets with wavelengths down a column and a spectrum in each of the others, as instruments export them."""

import re
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress

import numpy as np
import pandas as pd

from jaxmi.io import cells
from jaxmi.io.axis import titled_axis, without_unit
from jaxmi.io.guards import MAX_SPECTRA_CELLS, Refusal, check_size
from jaxmi.io.header import Row, find_decimal, is_number, parse_cell
from jaxmi.io.lookalikes import AXIS_NAME, AXIS_RANGE, is_even, is_ordered
from jaxmi.io.sheet import HEAD_ROWS, head_rows
from jaxmi.io.spectra import Spectrum

SAMPLE_NAME = re.compile(
    r"(?i)(part|stock|item|model|catalog(ue)?|order|product|filter|sample)[\W_]*(n(o|r|um|umber|ame)\.?|#|id|code)?"
    r"|name|id|sku|p/?n"
)
_SPOILT_NUMBER = re.compile(r"(?i)^#.*[!?]$|^-?inf(inity)?$|\d\d")
_TITLE_ROWS = 3  # Names, quantities and units may each have a row above the numbers.


def whole(sheet: Iterable[Row]) -> list[Row]:
    """All the rows of a sheet."""
    rows, count = [], 0
    for row in sheet:
        check_size(count := count + len(row.cells), MAX_SPECTRA_CELLS, "cells")
        rows.append(row)
    return rows


def has_wavelength_column(sheet: Iterable[Row], mentioned: Collection[str]) -> bool:
    """Whether the first column is titled as wavelengths and runs like them, and none of `mentioned` is a column."""
    rows = list(head_rows(sheet))
    firsts = [next(filter(None, row.cells)) for row in rows]
    title = next((at for at, cell in enumerate(firsts) if AXIS_NAME.fullmatch(cell)), None)
    if title is None or set(rows[title].cells) & set(mentioned):
        return False
    below = [value.real for cell in firsts[title + 1 :] if (value := parse_cell(_bare(cell))) is not None]
    return len(below) > 2 and is_ordered(np.array(below))


def is_value(cell: str) -> bool:
    """Whether a cell is a number, perhaps with a unit or a per cent sign."""
    return is_number(_bare(cell))


def _bare(cell: str) -> str:
    return without_unit(cell.removesuffix("%").rstrip())


def read_transposed(
    rows: list[Row], decimal: str | None, usual: str, taken: Collection[str] = (), lines: Sequence[int] = ()
) -> list[Spectrum]:
    """A spectrum for each column of values, on the nearest column of wavelengths to its left.

    Rows above and below the numbers give fields, each under its first cell; `taken` are those that hold no names.
    If the file's rows and columns have been swapped, `lines` has the line that each column came from.
    """
    start, stop = _block(rows)
    width = max(row.extent for row in rows[start:stop])
    # NumPy and gnuplot put a comment sign before the titles, which spaces make into a cell.
    rows = [row._replace(cells=row.cells[1:]) if row.cells[0] == "#" and row.extent > width else row for row in rows]
    grid = np.array([(row.cells + [""] * width)[:width] for row in rows], dtype=object)
    block, around = grid[start:stop], np.delete(grid, np.s_[start:stop], axis=0)
    titles = [tuple(filter(None, column)) for column in grid[max(start - _TITLE_ROWS, 0) : start].T]
    # Makers put remarks beside the numbers.
    used = [at for at in range(width) if any(map(is_value, block[:, at])) or all(block[:, at])]
    decimal = decimal or find_decimal(
        [Row(row.line, list(map(_bare, row.cells)), False) for row in rows[start:stop][:HEAD_ROWS]], used, usual
    )

    def place(at: int) -> cells.Place:
        if lines:
            return lambda row: f"line {lines[at]}, cell {rows[start + row].line}"
        return lambda row: f"line {rows[start + row].line}, column {repr(titles[at][-1]) if titles[at] else at}"

    values = {at: _numbers(block[:, at], place(at), decimal) for at in used}
    axes = _axes(values, titles)
    # A pixel or row number may come before the wavelengths.
    curves = [at for at in used if at not in axes and not (at < axes[0] and (np.diff(values[at]) == 1).all())]
    if not curves:
        raise Refusal("there are wavelengths but no values beside them; add a column for each spectrum")
    own_axis = {at: max((axis for axis in axes if axis < at), default=axes[0]) for at in curves}
    fields = {row[used[0]]: row for row in around if row[used[0]]}
    names = _names(grid[:start], around, own_axis, used[0], taken)
    spectra, empty = [], _empty_columns(rows[max(start - _TITLE_ROWS, 0) : start], rows[start:stop], axes[0])
    for at, axis in own_axis.items():
        listed = np.isfinite(values[axis])
        if (stray := np.isfinite(values[at]) & ~listed).any():
            raise Refusal(f"{place(axis)(int(stray.argmax()))}: the wavelength is missing; fill it in")
        axis_titles = [title for title in titles[axis] if AXIS_NAME.fullmatch(title)]
        axis_titles += [cell.removeprefix(_bare(cell)).strip() for cell in block[:1, axis]]
        signs = ("%",) * any(cell.endswith("%") for cell in block[:, at])
        own_fields = {heading: row[at] for heading, row in fields.items()}
        along = titled_axis(values[axis][listed], axis_titles)
        spectra.append(Spectrum(names[at], along, values[at][listed], own_fields, titles[at] + signs, None, empty))
    return spectra


def _empty_columns(above: list[Row], block: list[Row], axis: int) -> tuple[str, ...]:
    """The titles of the columns after the wavelengths that hold nothing."""
    titles: dict[int, str] = {}
    for row in above:
        titles = {at: cell for at, cell in enumerate(row.cells) if cell and at > axis} | titles

    def is_empty(at: int) -> bool:
        return all(not cell or cell.lower() in cells.MISSING for row in block for cell in row.cells[at : at + 1])

    return tuple(title for at, title in sorted(titles.items()) if is_empty(at))


def _block(rows: list[Row]) -> tuple[int, int]:
    """From the first row of numbers to the last. A broken row at either end counts, so that it is reported."""

    def is_numbers(row: Row) -> bool:
        return any(is_value(one) and is_value(other) for one, other in zip(row.cells, row.cells[1:], strict=False))

    numeric = [at for at, row in enumerate(rows) if is_numbers(row)]
    if not numeric:
        raise Refusal("no row has a wavelength and a value beside it", "save them in two columns, or set `delimiter`")
    # Rows of labels, costs or numbered names also hold numbers, but not in the column of wavelengths.
    axis = next(at for at, cell in enumerate(rows[numeric[len(numeric) // 2]].cells) if is_value(cell))
    led = [at for at in numeric if is_value("".join(rows[at].cells[axis : axis + 1]))]
    start, stop = led[0], led[-1] + 1

    def belongs(at: int) -> bool:
        first, rest = "".join(rows[at].cells[axis : axis + 1]), list(filter(None, rows[at].cells[axis + 1 :]))
        if is_value(first):
            return at >= stop or len(rows[at].cells) >= rows[start].extent
        if not rest or not all(map(is_value, rest)):
            return False
        if not first:  # Unless titles came before, a first row with an empty corner numbers the spectra.
            return at >= stop or any(AXIS_NAME.fullmatch(cell) for row in rows[:at] for cell in row.cells)
        return first.lower() in cells.MISSING or bool(_SPOILT_NUMBER.search(first))

    while start and belongs(start - 1):
        start -= 1
    while stop < len(rows) and belongs(stop):
        stop += 1
    return start, stop


def _numbers(column: np.ndarray, place: cells.Place, decimal: str) -> np.ndarray:
    """A column's numbers, with NaN for its empty cells."""
    filled = np.flatnonzero(column != "")
    values = np.full(len(column), np.nan)
    if decimal == ".":
        with suppress(ValueError):  # Far faster, where every cell is plain.
            values[filled] = pd.to_numeric(column[filled])
    if not np.isfinite(values[filled]).all():
        text = pd.Series([_bare(cell) for cell in column[filled]], dtype=object)
        values[filled] = cells.numbers(text, lambda at: place(filled[at]), decimal, "correct it").real
    return values


def _axes(values: dict[int, np.ndarray], titles: list[tuple[str, ...]]) -> list[int]:
    """The columns of wavelengths: those titled so, or else the first and its copies."""
    if titled := [at for at in values if any(map(AXIS_NAME.fullmatch, titles[at]))]:
        if len(titled) > 1 and titled[1] == titled[0] + 1:
            raise Refusal(f"both {titles[titled[0]][-1]!r} and {titles[titled[1]][-1]!r} are an axis; delete one")
        for at in titled:
            if len(listed := pd.unique(values[at][np.isfinite(values[at])])) > 2 and not is_ordered(listed):
                raise Refusal(f"the numbers under {titles[at][-1]!r} are out of order; sort them, or check the titles")
        return titled
    first = next(iter(values.values()))
    listed = first[np.isfinite(first)]
    if not is_ordered(listed) or not (len(values) == 2 or listed.min() >= AXIS_RANGE[0] or is_even(listed, 0.25)):
        raise Refusal("the first column does not run like wavelengths; put them there, under the title Wavelength")
    return [at for at, column in values.items() if np.array_equal(column, first, equal_nan=True)]


def _names(
    above: np.ndarray, around: np.ndarray, own_axis: dict[int, int], first: int, taken: Collection[str]
) -> dict[int, str]:
    """Each spectrum's name, from the row that is headed as names, or else the nearest that tells them apart."""
    curves = list(own_axis)
    headed = [row[curves] for row in around if SAMPLE_NAME.fullmatch(row[first])]
    free = [row for row in above[::-1] if row[first] not in taken or AXIS_NAME.fullmatch(row[first])]
    free.sort(key=lambda row: not AXIS_NAME.fullmatch(row[first]))
    # Where each spectrum has its own wavelengths, its name may stand above those.
    rows = [row[curves] for row in free] + [row[list(own_axis.values())] for row in free if len(curves) > 1]
    distinct = [row for row in rows if len(set(row)) == len(curves)]
    chosen = next((row for row in headed + distinct + rows if all(row)), [f"column {at}" for at in curves])
    return dict(zip(curves, chosen, strict=True))
