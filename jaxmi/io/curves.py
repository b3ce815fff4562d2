"""Makers' curves of filters, sources and sensors, on the data's own wavelengths."""

import os
import re
import warnings
from collections import Counter
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from jaxmi.io import cells, jcamp_dx
from jaxmi.io.axis import Axis, wavelength_unit, without_unit
from jaxmi.io.columns import unknown
from jaxmi.io.folders import SPECTRUM_SUFFIXES, files
from jaxmi.io.guards import Refusal, reading
from jaxmi.io.header import Dialect, Row, find_decimal, parse_cell
from jaxmi.io.lookalikes import AXIS_NAME, AXIS_RANGE, is_ordered
from jaxmi.io.sheet import open_sheet, usual_decimal
from jaxmi.io.spectra import Spectrum, on_empty
from jaxmi.io.transposed import SAMPLE_NAME, is_value, read_transposed, whole

_COST = re.compile(r"(?i)(unit\W)?(cost|price)s?([\W_].*)?")
_CURRENCY = re.compile(r"(?i)\s*(US\$|[$€£¥]|USD|EUR|GBP|CHF)\s*")
_PER_CENT = re.compile(r"(?i)(?<![\d.])(?<!\d )%|per\s?cent")  # Not the 50% in the name of a part.
_DENSITY = re.compile(r"(?i)OD|(optical density|absorbance)( \(OD\))?|abs")
_MOST_FRACTION, _MOST_PER_CENT = 1.5, 110  # Measured curves overshoot 1 and 100 a little.
_ROUNDING = 1e-6  # Of the ends of a range, as from single precision or a change of unit.


class Curves(NamedTuple):
    """Curves on one axis, ready for `Catalogue(rows, names, costs=costs)`."""

    rows: np.ndarray
    names: list[str]
    costs: np.ndarray | None


def read_curves(
    path: str | os.PathLike[str],
    axis: Axis | ArrayLike,
    *,
    name: str | None = None,
    cost: str | None = None,
    percent: bool | None = None,
    layout: str | None = None,
    decimal: str | None = None,
    delimiter: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> Curves:
    """Read curves from a sheet, a JCAMP-DX file or a folder of them, and interpolate each at `axis`.

    Args:
        path: The file or folder.
        axis: The data's wavelengths, such as `table.axis`. Every curve must cover them.
        name: The heading of the part numbers, if it is not one such as Part, Model or Name.
        cost: The heading of the costs, if it is not Cost or Price.
        percent: Whether to divide by 100. By default, where the file says % or its largest value is 1.5 to 110.
        layout: "rows" or "columns", for what holds one curve, where that is unclear.
        decimal, delimiter, encoding, sheet: As in `read`.

    Raises:
        ValueError: The content is bad or ambiguous, or a curve stops short of `axis`.
    """
    path = Path(path)
    path.stat()
    with reading(path):
        if axis is None:
            raise Refusal("the data has no wavelengths to put these curves on; name its columns by wavelength")
        axis = axis if isinstance(axis, Axis) else Axis(np.asarray(axis, float))
        if axis.values.ndim != 1 or not axis.values.size or not np.isfinite(axis.values).all():
            raise Refusal("the wavelengths are not a list of numbers", "give one for each column in `axis`")
        if layout not in (None, "rows", "columns"):
            raise Refusal(f"unknown layout {layout!r}", "set `layout` to rows or columns")
        dialect, curves = Dialect(None, decimal, delimiter, encoding, sheet), []
        for file in [path / one for one in files(path, SPECTRUM_SUFFIXES)] if path.is_dir() else [path]:
            with reading(file):
                found = _as_fractions(_load(file, dialect, layout, name, cost), percent)
            if len(found) == 1 and (path.is_dir() or not found[0].titles):
                found = [replace(found[0], name=file.stem)]
            elif path.is_dir():
                found = [replace(one, name=f"{file.stem}: {one.name}") for one in found]
            curves += found
        if not curves:
            raise Refusal(f"the folder holds no curves; add files ending in {', '.join(SPECTRUM_SUFFIXES)}")
        names = _field(curves, name) if name else [one.name for one in curves]
        for repeated, count in Counter(names).items():
            if count > 1:
                raise Refusal(f"{count} curves are called {repeated!r}; give each its own name")
        rows = np.array([_interpolated(replace(one, name=own), axis) for one, own in zip(curves, names, strict=True)])
        costs = _costs(curves, names, cost, decimal)
    for note in on_empty(curves):
        warnings.warn(f"{path}: {note}", stacklevel=2)
    return Curves(rows, names, costs)


def _load(path: Path, dialect: Dialect, layout: str | None, name: str | None, cost: str | None) -> list[Spectrum]:
    if path.suffix.lower() in jcamp_dx.SUFFIXES:
        return jcamp_dx.load_jcamp(path)
    sheet = open_sheet(path, dialect)
    rows, usual = whole(sheet), usual_decimal(sheet)
    taken = {cell for row in rows for cell in row.cells if cell == cost or _COST.fullmatch(cell)}
    if parts := _stacked(rows, name, taken):
        empty = tuple(part for part, (own, _) in parts.items() if len(own) == 1)
        return [
            replace(_only(read_transposed(own, dialect.decimal, usual), part), name=part, fields=fields, empty=empty)
            for part, (own, fields) in parts.items()
            if part not in empty
        ]
    start = None if layout == "columns" else _wavelengths_across(rows, taken, certain=layout == "rows")
    if start is None:
        return read_transposed(rows, dialect.decimal, usual, taken)
    columns = enumerate(zip_longest(*(row.cells for row in rows[start:]), fillvalue=""), 1)
    swapped = [Row(at, list(column), False) for at, column in columns if any(column)]
    per_cent = ("%",) * any(_PER_CENT.search(cell) for row in rows[: start + 1] for cell in row.cells)
    curves = read_transposed(swapped, dialect.decimal, usual, taken, [row.line for row in rows[start:]])
    return [replace(one, titles=one.titles + per_cent) for one in curves]


def _only(curves: list[Spectrum], part: str) -> Spectrum:
    if len(curves) > 1:
        raise Refusal(f"{part!r} has {len(curves)} columns of values; delete all but one")
    return curves[0]


def _stacked(rows: list[Row], name: str | None, costs: set[str]) -> dict[str, tuple[list[Row], dict[str, str]]]:
    """Each part's rows and fields, if curves lie one below another with a column for the part and the wavelength."""
    for start, header in enumerate(rows):
        part = next((at for at, cell in enumerate(header.cells) if _heads_names(cell, name)), None)
        axis = next((at for at, cell in enumerate(header.cells) if AXIS_NAME.fullmatch(cell)), None)
        if part is None or axis is None or any(map(is_value, header.cells)):
            continue
        aside = {at for at, cell in enumerate(header.cells) if at == part or cell in costs}

        def measured(row: Row, aside: set[int] = aside) -> Row:
            return row._replace(cells=[cell for at, cell in enumerate(row.cells) if at not in aside])

        parts: dict[str, tuple[list[Row], dict[str, str]]] = {}
        current = ""
        for row in rows[start + 1 :]:
            current = "".join(row.cells[part : part + 1]) or current  # A part may be named on its first row only.
            fields = dict(zip(header.cells, row.cells, strict=False))
            if current:
                own = parts.setdefault(current, ([measured(header)], fields))[0]
                own += [measured(row)] * any(measured(row).cells)
        return parts if len(parts) < len(rows) - start - 1 else {}
    return {}


def _heads_names(cell: str, name: str | None) -> bool:
    return cell == name if name else bool(SAMPLE_NAME.fullmatch(cell))


def _wavelengths_across(rows: list[Row], costs: set[str], certain: bool) -> int | None:
    """The position of the row of wavelengths, or None if they run down a column."""

    def numbers(texts: list[str]) -> np.ndarray:
        return np.array([value.real for cell in texts if (value := parse_cell(without_unit(cell))) is not None])

    start = next((at for at, row in enumerate(rows) if len(numbers(row.cells)) > 2 and row.cells[0] not in costs), None)
    if start is None or certain:
        return start
    top = rows[start].cells
    corner = next((at for at, row in enumerate(zip_longest(*(row.cells for row in rows[start:]))) if any(row)), 0)
    down = numbers([cell for row in rows[start + 1 :] for cell in row.cells[corner : corner + 1]])
    runs_down = 2 * len(down) >= len(rows) - start and (len(down) == 1 or is_ordered(down))
    titled = any(AXIS_NAME.fullmatch(cell) for row in rows[: start + 1] for cell in row.cells[corner:])
    titled_above = any(AXIS_NAME.fullmatch(cell) for row in rows[:start] for cell in row.cells)
    if (runs_down and titled) or (titled_above and is_value(top[corner])) or not is_ordered(numbers(top)):
        return None
    if is_value(top[corner]) and numbers(top).min() < AXIS_RANGE[0] and runs_down:
        return None
    if runs_down and not SAMPLE_NAME.fullmatch(top[corner]):
        raise Refusal(
            "wavelengths could run down or across", "set `layout` to rows or columns, for what holds one curve"
        )
    return start


def _as_fractions(curves: list[Spectrum], percent: bool | None) -> list[Spectrum]:
    """One file's curves, with per cent divided by 100 and optical density as the transmittance 10^-OD."""
    dense = [any(map(_DENSITY.fullmatch, one.titles)) for one in curves]
    marked = [any(map(_PER_CENT.search, one.titles)) for one in curves]
    peaks = np.array([np.nanmax(one.values, initial=0) for one in curves])
    if percent is None and any(marked) and peaks[marked].max() <= 1:
        raise Refusal("the values are marked % but none is above 1", "say with `percent` whether to divide by 100")
    unmarked = peaks[~np.logical_or(dense, marked)].max(initial=0)
    by_size = _MOST_FRACTION < unmarked <= _MOST_PER_CENT
    return [
        replace(one, values=10**-one.values)
        if density
        else replace(one, values=one.values / (100 if (mark or by_size if percent is None else percent) else 1))
        for one, density, mark in zip(curves, dense, marked, strict=True)
    ]


def _interpolated(curve: Spectrum, axis: Axis) -> np.ndarray:
    measured = curve.axis.values[np.isfinite(curve.values)]
    if len(measured) < 2:
        raise Refusal(f"{curve.name!r} has fewer than two values; fill it in or delete it")
    positions = _in_unit_of(curve.axis, axis)
    low, high = measured.min(), measured.max()
    if positions.min() < low - _ROUNDING * abs(low) or positions.max() > high + _ROUNDING * abs(high):
        unit = f" {curve.axis.unit}" if curve.axis.unit else ""
        problem = f"{curve.name!r} was measured from {low:g} to {high:g}{unit}"
        problem += f", but the data runs from {positions.min():g} to {positions.max():g}"
        raise Refusal(problem, "extend or delete the curve, or leave out the data's columns beyond it with `drop`")
    return curve.at(positions)


def _in_unit_of(curve: Axis, data: Axis) -> np.ndarray:
    """The data's positions in the curve's unit. An axis with no unit is in the other's, or in nm or µm by its size."""
    if "1/cm" in (curve.unit, data.unit) and None in (curve.unit, data.unit):
        return data.values
    to, given = wavelength_unit(curve), wavelength_unit(data)
    if to == given:
        return data.values
    nanometres = 1e7 / data.values if given == "1/cm" else data.values * (1e3 if given == "µm" else 1)
    return 1e7 / nanometres if to == "1/cm" else nanometres / (1e3 if to == "µm" else 1)


def _field(curves: list[Spectrum], heading: str) -> list[str]:
    if heading not in curves[0].fields:
        raise unknown("heading", heading, list(curves[0].fields))
    return [one.fields.get(heading, "") for one in curves]


def _costs(curves: list[Spectrum], names: list[str], heading: str | None, decimal: str | None) -> np.ndarray | None:
    found = [heading] if heading else [one for one in curves[0].fields if _COST.fullmatch(one)]
    if len(found) > 1:
        raise Refusal(f"both {found[0]!r} and {found[1]!r} could be the cost", "set `cost`")
    if not found:
        return None
    texts = [_CURRENCY.sub("", text) for text in _field(curves, found[0])]
    decimal = decimal or find_decimal([Row(at, [text], False) for at, text in enumerate(texts, 1)], [0], ".")
    return cells.numbers(pd.Series(texts, dtype=object), lambda at: f"the cost of {names[at]!r}", decimal, "correct it")
