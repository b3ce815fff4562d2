"""Spectra that each come with their own axis, joined into a table."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from jaxmi.errors import listing
from jaxmi.io.axis import AXIS_NAME, Axis
from jaxmi.io.columns import ColumnRoles
from jaxmi.io.fields import with_fields
from jaxmi.io.guards import MAX_VALUES, Refusal, check_size
from jaxmi.io.no_data import is_code
from jaxmi.io.request import Request
from jaxmi.io.table import Table

LEAST_SHARED = 0.95  # Spectra that share less of a range are of different kinds, or one is truncated.


@dataclass(frozen=True, eq=False)
class Spectrum:
    """One spectrum or curve. `values` is NaN where a cell was empty."""

    name: str
    axis: Axis
    values: np.ndarray
    fields: dict[str, str] = field(default_factory=dict)  # What else the file says of it, by heading.
    titles: tuple[str, ...] = ()  # All the text above its values, such as "Transmission" and "%".
    unit: str | None = None  # Of the values, where the format states it.
    empty: tuple[str, ...] = ()  # The titles of its file's columns that hold no values.

    def at(self, positions: np.ndarray) -> np.ndarray:
        """The values, interpolated linearly. `positions` must lie within the measured range."""
        measured = np.isfinite(self.values)
        points = np.unique(np.column_stack([self.axis.values, self.values])[measured], axis=0)
        if (repeated := np.diff(points[:, 0]) == 0).any():
            raise Refusal(f"{self.name!r} has two values at {points[:-1][repeated][0, 0]:g}; delete one")
        return np.interp(positions, points[:, 0], points[:, 1])


def spectra_table(spectra: Sequence[Spectrum], request: Request) -> Table:
    """One spectrum a row, on the axis of the first. `drop` may name spectra as well as wavelengths."""
    names = {name for one in spectra for name in (one.name, *one.empty)}
    wavelengths = tuple(key for key in request.drop if key not in names and not AXIS_NAME.fullmatch(key))
    skipped = notes_on_empty(spectra, request.drop)
    if not (spectra := [one for one in spectra if one.name not in request.drop]):
        raise Refusal("no spectra are left", "name fewer in `drop`")
    for one in spectra:
        _check(one, spectra[0])
    axis, notes = _shared_axis(spectra)
    check_size(len(spectra) * len(axis.values), MAX_VALUES, "values")
    kept = ColumnRoles(Request(drop=wavelengths), axis.column_names(), len(axis.values))
    x = np.array([_on_axis(one, axis, request.no_data)[kept.x] for one in spectra])
    table = Table(pd.DataFrame(x, columns=kept.x_names, copy=False), axis=axis.take(kept.x), notes=skipped + notes)
    return with_fields(table, pd.DataFrame([one.fields | {"name": one.name} for one in spectra]), "name", request)


def notes_on_empty(spectra: Sequence[Spectrum], dropped: Sequence[str] = ()) -> tuple[str, ...]:
    """A note on the titles that have no values under them, if there are any."""
    titles = dict.fromkeys(repr(name) for one in spectra for name in one.empty if name not in dropped)
    return (f"Skipped {len(titles):,} with a title but no values: {listing(titles)}.",) if titles else ()


def _check(spectrum: Spectrum, first: Spectrum) -> None:
    if (empty := ~np.isfinite(spectrum.values)).any():
        raise Refusal(f"{spectrum.name!r} has no value at {spectrum.axis.values[empty][0]:g}; fill it in or remove it")
    for own, usual in ((spectrum.axis.unit, first.axis.unit), (spectrum.unit, first.unit)):
        if own and usual and own != usual:
            raise Refusal(f"{spectrum.name!r} is in {own} but {first.name!r} is in {usual}; save them in one unit")


def _on_axis(spectrum: Spectrum, axis: Axis, no_data: Sequence[float]) -> np.ndarray:
    """The values at these points. One that is interpolated from a code for no data gets that code."""
    if np.array_equal(spectrum.axis.values, axis.values):
        return spectrum.values
    values = spectrum.at(axis.values)
    for code in no_data:
        values[replace(spectrum, values=1.0 * is_code(spectrum.values, [code])).at(axis.values) > 0] = code
    return values


def _shared_axis(spectra: Sequence[Spectrum]) -> tuple[Axis, tuple[str, ...]]:
    """The points of the first spectrum that lie within the range of all, and a note if any must be interpolated."""
    first = spectra[0]
    others = [one for one in spectra if not np.array_equal(np.sort(one.axis.values), np.sort(first.axis.values))]
    if not others:
        return first.axis, ()
    low, high = max(one.axis.values.min() for one in spectra), min(one.axis.values.max() for one in spectra)
    widest = max(spectra, key=lambda one: np.ptp(one.axis.values))
    if high - low < LEAST_SHARED * np.ptp(widest.axis.values):
        start, stop = _ends(widest)
        odd = min(spectra, key=lambda one: min(_ends(one)[1], stop) - max(_ends(one)[0], start))
        ranges = " but ".join("{!r} runs from {:g} to {:g}".format(one.name, *_ends(one)) for one in (odd, widest))
        raise Refusal(f"{ranges}; remove one, or cut all to one range")
    inside = (low <= first.axis.values) & (first.axis.values <= high)
    note = f"Interpolated {len(others):,} of {len(spectra):,} spectra"
    note += f" to the points of {first.name} from {low:g} to {high:g}."
    return first.axis.take(inside), (note,)


def _ends(spectrum: Spectrum) -> tuple[float, float]:
    return spectrum.axis.values.min(), spectrum.axis.values.max()
