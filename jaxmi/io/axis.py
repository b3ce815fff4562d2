"""The quantity that runs along a spectrum, and how files spell it."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from jaxmi.io.lookalikes import AXIS_RANGE

_UNITS = {
    "nm": r"nm|nanomet(?:er|re)s?",
    "µm": r"[µμu]m|micromet(?:er|re)s?|microns?",
    "1/cm": r"1/cm|cm\^?[-−]1|cm⁻¹",
}
_QUANTITIES = {"nm": "Wavelength", "µm": "Wavelength", "1/cm": "Wavenumber"}
_MOST_MICRONS = 30  # Without a unit, wavelengths up to this are in µm.
_NUMBER = r"\d+(?:[.,]\d+)?(?:e[+-]?\d+)?"
_UNIT = "|".join(_UNITS.values())
_POSITION = re.compile(rf"(?i)(?P<prefix>[^\d-]*?)(?P<number>-?{_NUMBER})[\s_]*[(\[]?(?P<unit>{_UNIT})?[)\]]?")


class Axis(NamedTuple):
    """Where each column lies, with the quantity's name and unit where the file gives them."""

    values: np.ndarray
    name: str | None = None
    unit: str | None = None

    def column_names(self) -> list[str]:
        """The values as text, such as 400 and 402.5."""
        return [f"{value:.10g}" for value in self.values]


def find_unit(text: str) -> str | None:
    """The unit that `text` mentions, as nm, µm or 1/cm."""
    return next((unit for unit, forms in _UNITS.items() if re.search(rf"(?i)(?<![^\W\d_])({forms})\b", text)), None)


def wavelength_unit(axis: Axis) -> str:
    """The axis's unit, or else µm or nm by its size."""
    return axis.unit or ("µm" if axis.values.max() <= _MOST_MICRONS else "nm")


def titled_axis(values: np.ndarray, titles: Iterable[str]) -> Axis:
    """An axis under titles such as "Wavelength (nm)", or "Raman shift" above "cm-1"."""
    titles = list(titles)
    unit = find_unit(" ".join(titles))
    names = (re.sub(rf"(?i)[\s_,/]*[(\[]?(?<![^\W\d_])({_UNIT})[.)\]]?$", "", title) for title in titles)
    return Axis(values, next(filter(None, names), _QUANTITIES.get(unit or "")), unit)


def without_unit(cell: str) -> str:
    """The number in a cell such as "400 nm". Any other cell is returned as it is."""
    match = _POSITION.fullmatch(cell)
    return match["number"] if match and not match["prefix"] else cell


def axis_from_names(names: Sequence[str] | None) -> Axis | None:
    """The axis that column names such as 400, "400 nm" or R400 spell, if they all do."""
    matches = [match for name in names or () if (match := _POSITION.fullmatch(name))]
    if len(matches) < 2 or len(matches) != len(names or ()) or len({match["prefix"] for match in matches}) > 1:
        return None
    values = np.array([float(match["number"].replace(",", ".")) for match in matches])
    unit = find_unit(matches[0].string)
    counting = values[0] in (0, 1) and (np.diff(values) == 1).all()
    if unit is None and (counting or (matches[0]["prefix"] and values.min() < AXIS_RANGE[0])):
        return None  # Such as band1, band2.
    return Axis(values, _QUANTITIES.get(unit or ""), unit)
