"""From text to numbers that have a unit or a range."""

import math
import re

import numpy as np

from jaxmi.io import Axis
from jaxmi.io.axis import find_unit, wavelength_unit

_NANOMETRES = {"nm": 1, "µm": 1000}


def _number(text: str) -> float:
    """NaN for anything but a finite number."""
    try:
        value = float(text.replace("−", "-"))
    except ValueError:
        return math.nan
    return value if math.isfinite(value) else math.nan


def share(flag: str, text: str | None, example: str = "0.03 or 3%") -> float:
    """0.03 or 3%."""
    value = 0.0 if text is None else _number(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    if not 0 <= value < 1:
        raise ValueError(f"{flag} takes a share below 1, such as {example}, not {text!r}.")
    return value


def ends(flag: str, text: str, example: str) -> list[float]:
    """One number, or two that rise."""
    values = [_number(part) for part in re.split("[,:]", text)]
    if len(values) > 2 or np.isnan(values).any() or (np.diff(values) <= 0).any():
        raise ValueError(f"{flag} takes {example}, not {text!r}.")
    return values


def distance(flag: str, text: str | None, axis: Axis | None) -> float | None:
    """In the axis's own units. With an axis, it may be written with a unit, as in 20nm."""
    if text is None:
        return None
    digits, unit = re.split(r"(?=\s*(?:[^\W\de]|1/cm))|$", text, maxsplit=1)
    if not (value := _number(digits)) >= 0 or (unit and find_unit(unit) is None):
        raise ValueError(f"{flag} takes a distance such as 2 or 2nm, not {text!r}.")
    if not unit:
        return value
    if axis is None:
        raise ValueError(f"{flag} {text} has a unit, but it is not along wavelengths. Drop it, or give --wavelengths.")
    given, own = find_unit(unit), wavelength_unit(axis)
    if given == own or (given == "1/cm" and axis.unit is None):
        return value
    if given not in _NANOMETRES or own not in _NANOMETRES:
        raise ValueError(f"{flag} {text} is in {given}, but the data's columns are in {own}.")
    return value * _NANOMETRES[given] / _NANOMETRES[own]


def extent(axis: Axis | None, width: int) -> tuple[float, str]:
    """The distance from the first column to the last, and that in words."""
    if axis is None:
        return width - 1, f"the data has {width} columns"
    low, high = axis.values.min(), axis.values.max()
    return high - low, f"the data runs from {low:g} to {high:g} {axis.unit or ''}".strip()


def shift(flag: str, text: str | None, axis: Axis | None, width: int) -> float:
    """A distance along the axis, in columns."""
    value, (length, words) = distance(flag, text, axis) or 0.0, extent(axis, width)
    if value > length / 2:
        raise ValueError(f"{flag} is {text}, but {words}. Give it in those units.")
    return value if axis is None or not value else float(value / np.median(np.abs(np.diff(axis.values))))
