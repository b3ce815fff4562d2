"""A limit on the power of the whole matrix."""

from typing import Any

import numpy as np

from jaxmi import checks
from jaxmi.constraints.base import AbstractConstraint, squared_norm


class MatrixPower(AbstractConstraint):
    """‖A‖²_F ≤ power. More power never loses information, so all of it is spent."""

    power: float

    def __init__(self, power: float):
        self.power = checks.positive("power", power)

    def matrix(self, theta: Any) -> Any:
        return theta * (self.power / squared_norm(theta)) ** 0.5

    def nearest(self, A: np.ndarray) -> np.ndarray:
        return A * (A.size / squared_norm(A)) ** 0.5
