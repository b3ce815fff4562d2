"""One exposure, divided among the readings."""

from typing import Any, ClassVar, Self

import numpy as np
from jaxtyping import Array

from jaxmi import checks
from jaxmi.archive import replaced
from jaxmi.effects.base import AbstractEffect, Signal, Stage
from jaxmi.errors import InputError


class SharedExposure(AbstractEffect):
    """Masks shown in turn, or filters behind a splitter: each reading gets only its share of the light.

    Args:
        shares: one for each reading, up to a factor. By default, `fit` designs them.
    """

    stage: ClassVar[Stage] = Stage.LIGHT
    normals_per_value: ClassVar[int] = 0
    shares: np.ndarray | None

    def __init__(self, shares: Any = None):
        given = None if shares is None else checks.numeric("shares", shares, 1)
        if given is not None and (np.iscomplexobj(given) or given.min() <= 0):
            raise InputError("`shares` must all be positive.")
        self.shares = None if given is None else given / given.sum()

    def __call__(self, values: Array, normals: Array, signal: Any) -> Array:
        return values * (1 / values.shape[1] if self.shares is None else self.shares)

    @property
    def is_open(self) -> bool:
        return self.shares is None

    def prepare(self, readings: np.ndarray) -> Self:
        return self.with_parameters(np.zeros(readings.shape[1]))

    def check(self, readings: np.ndarray, signal: Signal) -> None:
        if self.shares is not None and len(self.shares) != readings.shape[1]:
            raise InputError(f"There are {len(self.shares)} `shares` for {readings.shape[1]} readings.")

    def parameters(self) -> np.ndarray | None:
        return None if self.shares is None else np.log(self.shares)

    def with_parameters(self, parameters: Any) -> Self:
        weights = checks.namespace(parameters).exp(parameters - parameters.max())
        return replaced(self, shares=weights / weights.sum())
