"""How a built device differs from its design."""

import math
from typing import Any, ClassVar

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxmi import checks
from jaxmi.effects.base import AbstractEffect, Signal, Stage
from jaxmi.kernels.tiles import einsum, matmul

_REACH = 4.5  # Shifts are cut off at this many standard deviations, which one draw in 150,000 passes.


class Tolerance(AbstractEffect):
    """Standard deviations of the errors in A. Each row of data meets a device of its own, and the decoder is not told.

    Args:
        gain: a relative error in each row.
        shift: a move of each row along the columns, in columns. It is interpolated, with the ends held.
        entry: a relative error in each entry.
    """

    stage: ClassVar[Stage] = Stage.BUILD
    normals_per_value: ClassVar[int] = 3
    gain: float
    shift: float = eqx.field(static=True)
    entry: float = eqx.field(static=True)

    def __init__(self, gain: float = 0.0, shift: float = 0.0, entry: float = 0.0):
        self.gain, self.entry = checks.not_negative("gain", gain), checks.not_negative("entry", entry)
        self.shift = checks.not_negative("shift", shift)

    @property
    def needs_signal(self) -> bool:  # type: ignore[override]
        return bool(self.shift or self.entry)

    def __call__(self, values: Array, normals: Array, signal: Any) -> Array:
        if self.shift:
            values += self._shifted(signal, self.shift * normals[1]) - matmul(signal.psi, signal.A.T)
        if self.entry:  # A sum of independent Gaussian errors is one Gaussian.
            variance = matmul(jnp.square(signal.psi), jnp.square(signal.A).T)
            values += self.entry * normals[2] * jnp.where(variance > 0, jnp.where(variance > 0, variance, 1) ** 0.5, 0)
        return values * (1 + self.gain * normals[0])

    def _shifted(self, signal: Signal, moves: Float[Array, "rows m"]) -> Float[Array, "rows m"]:
        """A reading is linear in the row, so it is interpolated between the readings at whole shifts."""
        d = signal.A.shape[1]
        reach = min(math.ceil(_REACH * self.shift), d)
        whole = np.arange(-reach, reach + 1)
        readings = einsum("nd,mkd->nmk", signal.psi, signal.A[:, (np.arange(d) + whole[:, None]).clip(0, d - 1)])
        return (readings * jnp.maximum(1 - jnp.abs(moves.clip(-reach, reach)[..., None] - whole), 0)).sum(2)
