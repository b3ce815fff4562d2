"""Makers' curves of filters, sources and sensors, on the data's own wavelengths."""

import os
import re
import warnings
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from jaxmi.io import cells, jcamp_dx
from jaxmi.io.axis import Axis
from jaxmi.io.curve_sheets import COST, PER_CENT, sheet_curves
from jaxmi.io.folders import SPECTRUM_SUFFIXES, files
from jaxmi.io.guards import Refusal, reading, unknown
from jaxmi.io.request import Dialect
from jaxmi.io.spectra import Spectrum, notes_on_empty
from jaxmi.io.tabular import open_sheet

_CURRENCY = re.compile(r"(?i)\s*(US\$|[$€£¥]|USD|EUR|GBP|CHF)\s*")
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
    with reading(path := Path(path)):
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
                if file.suffix.lower() in jcamp_dx.SUFFIXES:
                    found = _as_fractions(jcamp_dx.load_jcamp(file), percent)
                else:
                    found = _as_fractions(sheet_curves(open_sheet(file, dialect), layout, name, cost), percent)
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
    for note in notes_on_empty(curves):
        warnings.warn(f"{path}: {note}", stacklevel=2)
    return Curves(rows, names, costs)


def _as_fractions(curves: list[Spectrum], percent: bool | None) -> list[Spectrum]:
    """One file's curves, with per cent divided by 100 and optical density as the transmittance 10^-OD."""
    dense = [any(map(_DENSITY.fullmatch, one.titles)) for one in curves]
    marked = [any(map(PER_CENT.search, one.titles)) for one in curves]
    peaks = np.array([np.nanmax(one.values, initial=0) for one in curves])
    if percent is None and any(marked) and peaks[marked].max() <= 1:
        raise Refusal("the values are marked % but none is above 1", "say with `percent` whether to divide by 100")
    look_like_per_cent = _MOST_FRACTION < peaks[~np.logical_or(dense, marked)].max(initial=0) <= _MOST_PER_CENT
    fractions = []
    for one, is_dense, is_marked in zip(curves, dense, marked, strict=True):
        divide = (is_marked or look_like_per_cent) if percent is None else percent
        fractions.append(replace(one, values=10**-one.values if is_dense else one.values / (100 if divide else 1)))
    return fractions


def _interpolated(curve: Spectrum, axis: Axis) -> np.ndarray:
    measured = curve.axis.values[np.isfinite(curve.values)]
    if len(measured) < 2:
        raise Refusal(f"{curve.name!r} has fewer than two values; fill it in or delete it")
    positions = axis.in_unit_of(curve.axis)
    low, high = measured.min(), measured.max()
    if positions.min() < low - _ROUNDING * abs(low) or positions.max() > high + _ROUNDING * abs(high):
        unit = f" {curve.axis.unit}" if curve.axis.unit else ""
        problem = f"{curve.name!r} was measured from {low:g} to {high:g}{unit}"
        problem += f", but the data runs from {positions.min():g} to {positions.max():g}"
        raise Refusal(problem, "extend or delete the curve, or leave out the data's columns beyond it with `drop`")
    return curve.at(positions)


def _field(curves: list[Spectrum], heading: str) -> list[str]:
    if heading not in curves[0].fields:
        raise unknown("heading", heading, curves[0].fields)
    return [one.fields.get(heading, "") for one in curves]


def _costs(curves: list[Spectrum], names: list[str], heading: str | None, decimal: str | None) -> np.ndarray | None:
    found = [heading] if heading else [one for one in curves[0].fields if COST.fullmatch(one)]
    if len(found) > 1:
        raise Refusal(f"both {found[0]!r} and {found[1]!r} could be the cost", "set `cost`")
    if not found:
        return None
    texts = [_CURRENCY.sub("", text) for text in _field(curves, found[0])]
    places = [f"the cost of {name!r}" for name in names]
    decimal = decimal or cells.find_decimal(zip(places, texts, strict=True))
    return cells.numbers(pd.Series(texts, dtype=object), places.__getitem__, decimal, "correct it")
