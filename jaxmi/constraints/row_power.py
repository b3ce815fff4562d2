"""A limit on the power of each row."""

from typing import Any

import numpy as np

from jaxmi import checks
from jaxmi.constraints.base import AbstractConstraint, squared_norm


class RowPower(AbstractConstraint):
    """Each row's squared norm ≤ power. Behind a channel that mixes the rows, the best design may leave some unspent."""

    power: float

    def __init__(self, power: float):
        self.power = checks.positive("power", power)

    def matrix(self, theta: Any) -> Any:
        # The length 2r / (1 + r²) peaks smoothly at the limit, which needs neither clipping nor an infinite θ.
        d = theta.shape[1]
        return 2 * (self.power / d) ** 0.5 * theta / (1 + squared_norm(theta, 1) / d)

    def nearest(self, A: np.ndarray) -> np.ndarray:
        return A * (A.shape[1] / np.maximum(squared_norm(A, 1), 1e-300)) ** 0.5
