"""An analogue-to-digital converter."""

from typing import Any, ClassVar, Self

import equinox as eqx
import jax
import numpy as np
from jaxtyping import Array

from jaxmi import checks
from jaxmi.archive import replaced
from jaxmi.effects.base import AbstractEffect, Signal, Stage
from jaxmi.errors import InputError

MOST_BITS = 24
_TAILS = (0, 1e-3, 3e-3, 0.01, 0.03, 0.1, 0.2)  # The shares of the readings that a chosen range may clip at each end.
_HEADROOM = 0.2  # Of the range, at each end. Where cells are fine, new rows' extremes matter more than their width.
_FINE_BITS = 7
_MOST_CLIPPED = 0.9


class Quantiser(AbstractEffect):
    """2^bits equal cells from `low` to `high`, read as their centres. Readings outside are clipped.

    Without a range, `fit` chooses one.
    """

    stage: ClassVar[Stage] = Stage.CONVERSION
    normals_per_value: ClassVar[int] = 0
    bits: int = eqx.field(static=True)
    low: float | None
    high: float | None

    def __init__(self, bits: int, low: float | None = None, high: float | None = None):
        self.bits = checks.count("bits", bits, most=MOST_BITS)
        if (low is None) != (high is None):
            raise InputError("Give the quantiser's `low` and `high` together, or neither.")
        self.low, self.high = (None, None) if low is None else (checks.number("low", low), checks.number("high", high))
        if self.low is not None and self.high is not None and self.low >= self.high:
            raise InputError(f"A quantiser needs `low` < `high`, not {low} and {high}.")

    def __call__(self, values: Array, normals: Array, signal: Any) -> Array:
        """Exact levels, with the gradient of clipping alone."""
        if self.low is None or self.high is None:
            raise InputError("This quantiser has no range. Give its `low` and `high`.")
        clipped, step = values.clip(self.low, self.high), (self.high - self.low) / 2**self.bits
        cell = ((clipped - self.low) // step).clip(0, 2**self.bits - 1)
        return self.low + step * (cell + 0.5) + (clipped - jax.lax.stop_gradient(clipped))

    @property
    def is_open(self) -> bool:
        return self.low is None

    def prepare(self, readings: np.ndarray) -> Self:
        """The range that leaves the least squared error."""
        low, high = np.quantile(readings, [_TAILS, 1 - np.array(_TAILS)])
        margin = np.where(high > low, (high - low) * _HEADROOM * (self.bits >= _FINE_BITS), np.abs(high) + 1)
        options = [
            replaced(self, low=float(a), high=float(b)) for a, b in zip(low - margin, high + margin, strict=True)
        ]
        values: Any = readings
        return min(options, key=lambda one: np.square(one(values, values, None) - readings).sum())

    def check(self, readings: np.ndarray, signal: Signal) -> None:
        if self.low is None or self.high is None:
            return
        # Readings beyond both ends of the range still tell which end, as a comparator's do.
        step, (least, most) = (self.high - self.low) / 2**self.bits, np.quantile(readings, [0.01, 0.99])
        one_sided = max(np.mean(readings < self.low), np.mean(readings > self.high)) > _MOST_CLIPPED
        if one_sided or (least - self.low) // step == (most - self.low) // step:
            raise InputError(
                f"The quantiser's range, {self.low:g} to {self.high:g} in steps of {step:.3g}, misses the "
                f"readings, which lie from {least:.3g} to {most:.3g}. Give `low` and `high` in their units, or neither."
            )
