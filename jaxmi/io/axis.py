"""The quantity that runs along a spectrum, and how files spell it."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

AXIS_NAME = re.compile(
    r"(?i)(wave\W?(length|number)s?|wellenl\w+|raman\W?shifts?|lambda|λ|wl|wvl|wav|w\.length|m/z)([\W_].*|nm)?"
    r"|[(\[]?(nm|[µμu]m|cm\^?-1|1/cm)[)\]]?"
)
AXIS_RANGE = (100, 50_000)  # Wavelengths in nm, and wavenumbers in 1/cm.
NANOMETRES = {"nm": 1.0, "µm": 1e3}
_NM_IN_CM = 1e7
_MOST_MICRONS = 30  # Without a unit, wavelengths up to this are in µm.
_UNITS = {
    "nm": r"nm|nanomet(?:er|re)s?",
    "µm": r"[µμu]m|micromet(?:er|re)s?|microns?",
    "1/cm": r"1/cm|cm\^?[-−]1|cm⁻¹",
}
_QUANTITIES = {"nm": "Wavelength", "µm": "Wavelength", "1/cm": "Wavenumber"}
_NUMBER = r"\d+(?:[.,]\d+)?(?:e[+-]?\d+)?"
_UNIT = "|".join(_UNITS.values())
_AFTER_NO_LETTER = r"(?<![^\W\d_])"
_POSITION = re.compile(rf"(?i)(?P<prefix>[^\d-]*?)(?P<number>-?{_NUMBER})[\s_]*[(\[]?(?P<unit>{_UNIT})?[)\]]?")
_FINAL_UNIT = re.compile(rf"(?i)[\s_,/]*[(\[]?{_AFTER_NO_LETTER}({_UNIT})[.)\]]?$")


class Axis(NamedTuple):
    """Where each column lies, with the quantity's name and unit where the file gives them."""

    values: np.ndarray
    name: str | None = None
    unit: str | None = None

    def column_names(self) -> list[str]:
        """The values as text, such as 400 and 402.5."""
        return [f"{value:.10g}" for value in self.values]

    def take(self, columns: Any) -> "Axis":
        """The axis of these columns, given as positions or a mask."""
        return self._replace(values=self.values[columns])

    @property
    def likely_unit(self) -> str:
        """The unit, or else µm or nm by the size of the values."""
        return self.unit or ("µm" if self.values.max() <= _MOST_MICRONS else "nm")

    def in_unit_of(self, other: "Axis") -> np.ndarray:
        """The values in another axis's unit. Beside wavenumbers, an axis with no unit is taken for wavenumbers."""
        given, wanted = self.likely_unit, other.likely_unit
        if given == wanted or {self.unit, other.unit} == {"1/cm", None}:
            return self.values
        nanometres = _NM_IN_CM / self.values if given == "1/cm" else self.values * NANOMETRES[given]
        return _NM_IN_CM / nanometres if wanted == "1/cm" else nanometres / NANOMETRES[wanted]


def find_unit(text: str) -> str | None:
    """The unit that `text` mentions, as nm, µm or 1/cm."""
    found = (unit for unit, forms in _UNITS.items() if re.search(rf"(?i){_AFTER_NO_LETTER}({forms})\b", text))
    return next(found, None)


def titled_axis(values: np.ndarray, titles: Sequence[str]) -> Axis:
    """An axis under titles such as "Wavelength (nm)", or "Raman shift" above "cm-1"."""
    unit = find_unit(" ".join(titles))
    names = (_FINAL_UNIT.sub("", title) for title in titles)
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
