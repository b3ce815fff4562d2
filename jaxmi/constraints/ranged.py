"""What filters and masks share: each free parameter moves within [−1, 1]."""

from typing import Any, ClassVar

import numpy as np

from jaxmi.batches import reciprocal
from jaxmi.constraints.base import AbstractConstraint, leading_rows


class AbstractRanged(AbstractConstraint):
    is_real: ClassVar[bool] = True

    def parameters(self, directions: np.ndarray, m: int) -> np.ndarray:
        """Rows that follow the strongest directions, each turned to let through as much as it can."""
        rows = leading_rows(directions, m)
        return self.project(rows * np.where(rows.sum(1, keepdims=True) < 0, -1, 1))

    def project(self, theta: Any) -> Any:
        return theta.clip(-1, 1)


def peaked_at_one(A: np.ndarray) -> np.ndarray:
    return A * reciprocal(np.abs(A).max(1, keepdims=True))
