"""A known light level."""

from typing import Any, ClassVar

from jaxtyping import Array

from jaxmi import checks
from jaxmi.effects.base import AbstractEffect, Stage


class Light(AbstractEffect):
    """A known factor on all the readings, such as the exposure time over the one that x is given for."""

    stage: ClassVar[Stage] = Stage.LIGHT
    normals_per_value: ClassVar[int] = 0
    level: float

    def __init__(self, level: float):
        self.level = checks.positive("level", level)

    def __call__(self, values: Array, normals: Array, signal: Any) -> Array:
        return values * self.level
