"""Unknown brightness."""

from typing import Any, ClassVar

import jax
from jaxtyping import Array

from jaxmi import checks
from jaxmi.effects.base import AbstractEffect, Stage
from jaxmi.errors import InputError


class Gain(AbstractEffect):
    """One unknown, log-uniform factor on all the readings of a row: brightness, distance or fading."""

    stage: ClassVar[Stage] = Stage.LIGHT
    is_proportional: ClassVar[bool] = True
    low: float
    high: float

    def __init__(self, low: float, high: float):
        self.low, self.high = checks.positive("low", low), checks.positive("high", high)
        if self.low > self.high:
            raise InputError(f"Gain needs `low` ≤ `high`, not {low} and {high}.")

    def __call__(self, values: Array, normals: Array, signal: Any) -> Array:
        return values * self.low * (self.high / self.low) ** jax.scipy.special.ndtr(normals[0, :, :1])
