"""From text to numbers: lists, ranges, shares, and distances with a unit."""

import math
import re
from decimal import Decimal

import numpy as np

from jaxmi.io.axis import NANOMETRES, Axis, find_unit
from jaxmi.io.guards import MAX_COLUMNS


def _number(text: str) -> float:
    """NaN for anything but a finite number."""
    try:
        value = float(text.replace("−", "-"))
    except ValueError:
        return math.nan
    return value if math.isfinite(value) else math.nan


def numbers(flag: str, text: str) -> list[float]:
    """Numbers between commas. Each may be a range, first:last or first:last:step, that includes its last."""
    values: list[float] = []
    for part in text.split(","):
        if part.count(":") > 2 or any(math.isnan(_number(one)) for one in part.split(":")):
            raise ValueError(f"{flag} takes numbers such as 1,2,4 or a range such as 0:20:5, not {part!r}.")
        bounds = [Decimal(one.replace("−", "-")) for one in part.split(":")]  # So that 0:0.3:0.1 ends at 0.3.
        first, last, step = bounds[0], bounds[:2][-1], bounds[2] if len(bounds) == 3 else 1
        if not float(step) or (last - first) / step < 0:
            raise ValueError(f"{flag}: steps of {step} do not lead from {first} to {last}. Write first:last:step.")
        if len(values) + (last - first) / step >= MAX_COLUMNS:
            raise ValueError(f"{flag} lists more than {MAX_COLUMNS:,} values. Take larger steps.")
        values += [float(first + i * step) for i in range(int((last - first) / step) + 1)]
    return values


def counts(flag: str, text: str) -> list[int]:
    values = numbers(flag, text)
    if wrong := [value for value in values if value < 1 or not value.is_integer()]:
        raise ValueError(f"{flag} takes whole numbers of at least 1, not {wrong[0]:g}.")
    return [int(value) for value in values]


def numbers_or_none(flag: str, text: str) -> list[float]:
    return [] if text in ("none", "") else numbers(flag, text)


def _entries(flag: str, text: str) -> list[str]:
    """A list whose entries may have units, with its ranges written out."""
    if ":" in text or text in ("none", ""):
        return list(map(str, numbers_or_none(flag, text)))
    return text.split(",")


def _fraction(text: str) -> float:
    return _number(text.removesuffix("%")) / (100 if text.endswith("%") else 1)


def shares(flag: str, text: str | None) -> list[float] | None:
    values = None if text is None else list(map(_fraction, _entries(flag, text)))
    if not all(0 <= one <= 1 for one in values or ()):
        raise ValueError(f"{flag} are shares from 0 to 1, such as 0.05 for 5%, not {text}.")
    return values


def share(flag: str, text: str | None, example: str = "0.03 or 3%") -> float:
    value = 0.0 if text is None else _fraction(text)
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
    given, own = find_unit(unit), axis.likely_unit
    if given == own or (given == "1/cm" and axis.unit is None):
        return value
    if given not in NANOMETRES or own not in NANOMETRES:
        raise ValueError(f"{flag} {text} is in {given}, but the data's columns are in {own}.")
    return value * NANOMETRES[given] / NANOMETRES[own]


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


def smoothness(text: str, axis: Axis | None, width: int) -> float:
    """In columns, unless it is written with a unit."""
    return shift("--smoothness", text, axis, width) if find_unit(text) else distance("--smoothness", text, None) or 0.0


def shifts(flag: str, text: str | None, axis: Axis | None, width: int) -> list[float] | None:
    return None if text is None else [shift(flag, entry, axis, width) for entry in _entries(flag, text)]
