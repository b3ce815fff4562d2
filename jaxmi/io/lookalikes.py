"""Telling wavelengths from measurements: in a first row, down a column, or along the last axis of a cube."""

import numpy as np
import pandas as pd

from jaxmi.io.axis import AXIS_NAME, AXIS_RANGE
from jaxmi.io.guards import Refusal

OPTICAL_RANGE = (350, 2500)  # The bands of cameras and satellites in nm, which are listed in any order.
FEW_BANDS = 20  # Up to this many, bands may be spaced in any way.
LONG_RUN = 8  # From this many on, measurements seldom rise or fall together by chance.
MOST_BANDS = 500  # More square images than this are a stack.
ALIKE, SMOOTHER = 0.75, 3  # Ratios of mean differences that show neighbours to be alike, and a spectrum to be smooth.
MOST_STEPS = 0.8  # An axis may step back or change its step where two detectors meet.
GRATING_DRIFT = 0.25  # A grating's steps drift slowly, by up to this share of their size.


def transposed(what: str) -> Refusal:
    """The error for a table with its wavelengths down the rows."""
    return Refusal(
        f"{what} runs like wavelengths, as if each column were a spectrum",
        "set `layout` to columns, or to rows if each row is a sample",
    )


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
    ordered, even, long = is_ordered(axis), is_even(axis), len(axis) >= LONG_RUN
    far = _is_far(top, body)
    unlike_rows = ordered and not any(map(is_ordered, body))
    alone_even = even and (unlike_rows or (spectral and not any(map(is_even, body))))
    whole_above_fractions = (top % 1 == 0).all() and (body % 1 != 0).mean() > 0.9
    far_and_plausible = far and (ordered or spectral)
    proofs = (
        whole_above_fractions and (even or far_and_plausible),
        far and (even or (ordered and long)),
        alone_even and long,
    )
    few_bands = len(axis) <= FEW_BANDS and (top == top.round(1)).all()
    hints = (
        far_and_plausible,
        few_bands and (_within(top, OPTICAL_RANGE) or (spectral and ordered and len(axis) > 2)),
        even and (spectral or (unlike_rows and top[0] in (0, 1))),
        long and (unlike_rows or (spectral and is_even(axis, GRATING_DRIFT))),
    )
    return True if any(proofs) else None if any(hints) else False


def _is_far(top: np.ndarray, body: np.ndarray) -> bool:
    """Whether most of `top` lies over three ranges away from its column. Under five rows, the range is the table's."""
    low, high = body.min(axis=0), body.max(axis=0)
    margin = 3 * (high - low if len(body) >= 5 else max(np.ptp(body), abs(body).max()))
    return ((top > high + margin) | (top < low - margin)).mean() > 0.5


def is_axis_column(name: str | None, values: np.ndarray) -> bool:
    """Whether a column lists wavelengths, as it does where each of the others is a spectrum."""
    if name and AXIS_NAME.fullmatch(name):
        return len(values) > 2 and is_ordered(values)
    steady = len(values) >= LONG_RUN and is_even(values, GRATING_DRIFT)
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
