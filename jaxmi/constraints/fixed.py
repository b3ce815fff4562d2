"""A matrix that stays as it is while other things are trained."""

from typing import Any

import numpy as np

from jaxmi.constraints.base import AbstractConstraint


class Fixed(AbstractConstraint):
    A: np.ndarray

    def parameters(self, directions: np.ndarray, m: int) -> tuple:
        return ()

    def matrix(self, theta: Any) -> Any:
        return self.A
