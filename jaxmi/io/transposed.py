"""Sheets with wavelengths down a column and a spectrum in each of the others, as instruments export them."""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from itertools import pairwise

import numpy as np
import pandas as pd

from jaxmi.io import cells
from jaxmi.io.axis import AXIS_NAME, AXIS_RANGE, titled_axis
from jaxmi.io.cells import MISSING, bare, is_value
from jaxmi.io.guards import Refusal
from jaxmi.io.lookalikes import GRATING_DRIFT, is_even, is_ordered
from jaxmi.io.sheet import HEAD_ROWS, Row, Sheet
from jaxmi.io.spectra import Spectrum

SAMPLE_NAME = re.compile(
    r"(?i)(part|stock|item|model|catalog(ue)?|order|product|filter|sample)[\W_]*(n(o|r|um|umber|ame)\.?|#|id|code)?"
    r"|name|id|sku|p/?n"
)
_SPOILT_NUMBER = re.compile(r"(?i)^#.*[!?]$|^-?inf(inity)?$|\d\d")  # Such as #REF!, inf, or "about 400".
_TITLE_ROWS = 3  # Names, quantities and units may each have a row above the numbers.


def has_wavelength_column(sheet: Sheet, mentioned: Collection[str]) -> bool:
    """Whether the first column is titled as wavelengths and runs like them, and none of `mentioned` is a column."""
    rows = sheet.head()
    firsts = [next(filter(None, row.cells)) for row in rows]
    title = next((at for at, cell in enumerate(firsts) if AXIS_NAME.fullmatch(cell)), None)
    if title is None or set(rows[title].cells) & set(mentioned):
        return False
    below = cells.positions(firsts[title + 1 :])
    return len(below) > 2 and is_ordered(below)


def read_transposed(
    sheet: Sheet, rows: list[Row], not_names: Collection[str] = (), lines: Sequence[int] = ()
) -> list[Spectrum]:
    """A spectrum for each column of values in these rows, on the nearest column of wavelengths to its left.

    Args:
        not_names: Rows above and below the numbers give fields, under their first cells. These ones hold no names.
        lines: If the file's rows and columns have been swapped, the line that each column came from.
    """
    start, stop = _block(rows)
    width = max(row.extent for row in rows[start:stop])
    # NumPy and gnuplot put a comment sign before the titles, which spaces make into a cell.
    rows = [row._replace(cells=row.cells[1:]) if row.cells[0] == "#" and row.extent > width else row for row in rows]
    title_rows, body = rows[:start][-_TITLE_ROWS:], rows[start:stop]
    above, block, below = np.split(np.array([row.padded(width) for row in rows], dtype=object), [start, stop])
    titles = [tuple(filter(None, column)) for column in above[-_TITLE_ROWS:].T]
    # Makers put remarks beside the numbers.
    used = [at for at in range(width) if any(map(is_value, block[:, at])) or all(block[:, at])]
    decimal = sheet.decimal((Row(row.line, list(map(bare, row.cells))) for row in body[:HEAD_ROWS]), used)

    def place(at: int) -> cells.Place:
        if lines:
            return lambda row: f"line {lines[at]}, cell {body[row].line}"
        return lambda row: f"line {body[row].line}, column {repr(titles[at][-1]) if titles[at] else at}"

    values = {at: _numbers(block[:, at], place(at), decimal) for at in used}
    axes = _axes(values, titles)
    axis_of = _axis_of_each(values, axes)
    fields = {row[used[0]]: row for row in (*above, *below) if row[used[0]]}
    names, empty = _names(above, below, axis_of, used[0], not_names), _empty_columns(title_rows, body, axes[0])
    spectra = []
    for name, (at, axis) in zip(names, axis_of.items(), strict=True):
        listed = np.isfinite(values[axis])
        if (stray := np.isfinite(values[at]) & ~listed).any():
            raise Refusal(f"{place(axis)(int(stray.argmax()))}: the wavelength is missing; fill it in")
        unit = block[0, axis].removeprefix(bare(block[0, axis])).strip()
        along = titled_axis(values[axis][listed], [*filter(AXIS_NAME.fullmatch, titles[axis]), unit])
        own_fields = {heading: row[at] for heading, row in fields.items()}
        own_titles = (*titles[at], "%") if any(cell.endswith("%") for cell in block[:, at]) else titles[at]
        spectra.append(Spectrum(name, along, values[at][listed], own_fields, own_titles, empty=empty))
    return spectra


def _block(rows: list[Row]) -> tuple[int, int]:
    """From the first row of numbers to the last. A broken row at either end counts, so that it is reported."""
    numeric = [at for at, row in enumerate(rows) if any(map(all, pairwise(map(is_value, row.cells))))]
    if not numeric:
        raise Refusal("no row has a wavelength and a value beside it", "save them in two columns, or set `delimiter`")
    # Rows of labels, costs or numbered names also hold numbers, but not in the column of wavelengths.
    axis = next(at for at, cell in enumerate(rows[numeric[len(numeric) // 2]].cells) if is_value(cell))
    measured = [at for at in numeric if is_value(rows[at].cell(axis))]
    start, stop = measured[0], measured[-1] + 1

    def is_broken(at: int) -> bool:
        first, rest = rows[at].cell(axis), list(filter(None, rows[at].cells[axis + 1 :]))
        if is_value(first):
            return at >= stop or len(rows[at].cells) >= rows[start].extent
        if not rest or not all(map(is_value, rest)):
            return False
        if not first:  # Unless titles came before, a first row with an empty corner numbers the spectra.
            return at >= stop or any(AXIS_NAME.fullmatch(cell) for row in rows[:at] for cell in row.cells)
        return first.lower() in MISSING or bool(_SPOILT_NUMBER.search(first))

    while start and is_broken(start - 1):
        start -= 1
    while stop < len(rows) and is_broken(stop):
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
        text = pd.Series([bare(cell) for cell in column[filled]], dtype=object)
        values[filled] = cells.numbers(text, lambda at: place(int(filled[at])), decimal, "correct it").real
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
    plausible = is_ordered(listed) and (len(values) == 2 or listed.min() >= AXIS_RANGE[0])
    if not plausible and not is_even(listed, GRATING_DRIFT):
        raise Refusal("the first column does not run like wavelengths; put them there, under the title Wavelength")
    return [at for at, column in values.items() if np.array_equal(column, first, equal_nan=True)]


def _axis_of_each(values: dict[int, np.ndarray], axes: list[int]) -> dict[int, int]:
    """For each column that is a spectrum, the column of its wavelengths."""
    # A pixel or row number may come before the wavelengths.
    counters = [at for at in values if at < axes[0] and (np.diff(values[at]) == 1).all()]
    if not (spectra := [at for at in values if at not in axes + counters]):
        raise Refusal("there are wavelengths but no values beside them; add a column for each spectrum")
    return {at: max((axis for axis in axes if axis < at), default=axes[0]) for at in spectra}


def _names(
    above: np.ndarray, below: np.ndarray, axis_of: dict[int, int], first: int, not_names: Collection[str]
) -> Sequence[str]:
    """Each spectrum's name, from the row that is headed as names, or else the nearest that tells them apart."""
    columns = list(axis_of)
    headed = [row[columns] for row in (*above, *below) if SAMPLE_NAME.fullmatch(row[first])]
    free = [row for row in above[::-1] if row[first] not in not_names or AXIS_NAME.fullmatch(row[first])]
    free.sort(key=lambda row: not AXIS_NAME.fullmatch(row[first]))
    # Where each spectrum has its own wavelengths, its name may stand above those.
    rows = [row[columns] for row in free] + [row[list(axis_of.values())] for row in free if len(columns) > 1]
    distinct = [row for row in rows if len(set(row)) == len(columns)]
    return next((row for row in headed + distinct + rows if all(row)), [f"column {at}" for at in columns])


def _empty_columns(title_rows: list[Row], body: list[Row], axis: int) -> tuple[str, ...]:
    """The topmost title of each column after the wavelengths that holds nothing."""
    titles = {at: cell for row in title_rows[::-1] for at, cell in enumerate(row.cells) if cell and at > axis}
    return tuple(titles[at] for at in sorted(titles) if all(row.cell(at).lower() in MISSING for row in body))
