"""How one built device was found to differ from its design."""

from typing import Any, ClassVar

import numpy as np
from jaxtyping import Array, Float

from jaxmi.effects.base import AbstractEffect, Stage
from jaxmi.kernels.tiles import matmul


class Deviation(AbstractEffect):
    """The device has A + errors in place of A."""

    stage: ClassVar[Stage] = Stage.BUILD
    normals_per_value: ClassVar[int] = 0
    needs_signal: ClassVar[bool] = True
    errors: Float[np.ndarray, "m d"]

    def __call__(self, values: Array, normals: Array, signal: Any) -> Array:
        return values + matmul(signal.psi, self.errors.T)


class Affine(AbstractEffect):
    """The finished readings become y @ matrix + offset."""

    stage: ClassVar[Stage] = Stage.CONVERSION
    normals_per_value: ClassVar[int] = 0
    matrix: Float[np.ndarray, "m m"]
    offset: Float[np.ndarray, " m"]

    def __call__(self, values: Any, normals: Any = None, signal: Any = None) -> Any:
        return matmul(values, self.matrix) + self.offset
