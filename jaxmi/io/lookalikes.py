"""Telling wavelengths from measurements: in a first row, down a column, or along the last axis of a cube."""

import re

import numpy as np
import pandas as pd

AXIS_NAME = re.compile(
    r"(?i)(wave\W?(length|number)s?|wellenl\w+|raman\W?shifts?|lambda|λ|wl|wvl|wav|w\.length|m/z)([\W_].*|nm)?"
    r"|[(\[]?(nm|[µμu]m|cm\^?-1|1/cm)[)\]]?"
)
AXIS_RANGE = (100, 50_000)  # Wavelengths in nm, and wavenumbers in 1/cm.
OPTICAL_RANGE = (350, 2500)  # The bands of cameras and satellites in nm, which are listed in any order.
FEW_BANDS = 20  # Up to this many, bands may be spaced in any way.
LONG_RUN = 8  # From this many on, measurements seldom rise or fall together by chance.
MOST_BANDS = 500  # More square images than this are a stack.
ALIKE, SMOOTHER = 0.75, 3  # Ratios of mean differences that show neighbours to be alike, and a spectrum to be smooth.
MOST_STEPS = 0.8  # An axis may step back or change its step where two detectors meet.


def is_ordered(values: np.ndarray) -> bool:
    """Whether most steps go one way."""
    steps = np.diff(values)
    return len(steps) > 0 and max((steps > 0).mean(), (steps < 0).mean()) >= MOST_STEPS


def is_even(values: np.ndarray, tolerance: float = 1e-3) -> bool:
    """Whether most steps are of one size, to a relative tolerance."""
    steps = np.diff(values)
    return (
        len(steps) > 1 and is_ordered(values) and np.isclose(steps, np.median(steps), tolerance, 0).mean() >= MOST_STEPS
    )


def _within(values: np.ndarray, bounds: tuple[int, int]) -> bool:
    return bool(bounds[0] <= values.min() and values.max() <= bounds[1])


def is_axis_row(top: np.ndarray, body: np.ndarray) -> bool | None:
    """Whether the numbers `top` name the columns of `body`, rather than being a sample. None if it is unclear."""
    body = body[np.isfinite(body).all(axis=1)]
    spectral = _within(top, AXIS_RANGE)
    axis = pd.unique(top) if spectral else top  # Wavelengths may repeat.
    if len(axis) < 2 or np.ptp(axis) == 0 or not len(body):
        return False
    low, high = body.min(axis=0), body.max(axis=0)
    margin = 3 * (high - low if len(body) >= 5 else max(np.ptp(body), abs(body).max()))
    far = ((top > high + margin) | (top < low - margin)).mean() > 0.5
    whole_above_fractions = (top % 1 == 0).all() and (body % 1 != 0).mean() > 0.9
    ordered, even, long = is_ordered(axis), is_even(axis), len(axis) >= LONG_RUN
    alone_ordered = ordered and not any(map(is_ordered, body))
    alone_even = even and (alone_ordered or (spectral and not any(map(is_even, body))))
    if whole_above_fractions and (even or (far and (ordered or spectral))):
        return True
    if (far and (even or (ordered and long))) or (alone_even and long):
        return True
    bands = len(axis) <= FEW_BANDS and (top == top.round(1)).all()
    bands = bands and (_within(top, OPTICAL_RANGE) or (spectral and ordered and len(axis) > 2))
    counting = even and (spectral or (alone_ordered and top[0] in (0, 1)))
    smooth = spectral and long and is_even(axis, tolerance=0.25)
    return None if (far and (ordered or spectral)) or bands or counting or smooth or (alone_ordered and long) else False


def is_axis_column(name: str | None, values: np.ndarray) -> bool:
    """Whether a column lists wavelengths, as it does where each of the others is a spectrum."""
    if name and AXIS_NAME.fullmatch(name):
        return len(values) > 2 and is_ordered(values)
    steady = len(values) >= LONG_RUN and is_even(values, tolerance=0.25)  # A grating's steps drift slowly.
    return steady and (_within(values, AXIS_RANGE) or (name is None and values.min() > 0 and values[0] != 1))


def is_cube(shape: tuple[int, ...], head: np.ndarray) -> bool:
    """Whether an array whose first entries are `head` looks like one scene in many bands, not a stack of images.

    In a stack, an image is no more like the next than like a later one, and is about as smooth down as across.
    """
    if len(shape) != 3 or min(shape) < 3 or (shape[1] == shape[2] and shape[0] > MOST_BANDS):
        return False
    values = np.nan_to_num(head.real.astype(float)).reshape(-1, *shape[1:])
    first, down, across = (np.abs(np.diff(values, axis=axis)).mean() for axis in range(3))
    lag = min(LONG_RUN, len(values) // 2)  # Short, because images are often sorted by class.
    later = np.abs(values[lag:] - values[:-lag]).mean()
    return bool(shape[0] == shape[1] != shape[2] or first < ALIKE * later or across < down / SMOOTHER)
