"""Readings in any units, brought to where a decoder works on them."""

from typing import Any

import equinox as eqx
import numpy as np

from jaxmi import checks
from jaxmi.kernels.tiles import matmul

_KNEE = 0.1  # The share of the readings that stay on a linear scale.


def inverse_root(covariance: np.ndarray) -> np.ndarray:
    """The W for which v @ W is white. Directions with no variance, but for rounding, are not blown up."""
    scale = np.sqrt(covariance.diagonal())
    scale = np.where(scale > 0, scale, scale.max() or 1)
    correlation = covariance / np.outer(scale, scale)
    np.fill_diagonal(correlation, 1 + 1e-12)
    return np.linalg.inv(np.linalg.cholesky(correlation)).T / scale[:, None]


class Whitening(eqx.Module):
    """(y − centre) @ matrix. With a knee, asinh(y / knee) takes the place of y, so that a factor becomes a shift."""

    centre: np.ndarray
    matrix: np.ndarray
    knee: np.ndarray | None = None

    @classmethod
    def of(cls, y: np.ndarray, compressed: bool = False) -> "Whitening":
        """The one that gives these readings unit covariance."""
        knee = np.quantile(np.abs(y), _KNEE, axis=0) + 1e-3 * np.abs(y).mean() + 1e-300 if compressed else None
        y = y if knee is None else np.arcsinh(y / knee)
        centre = y.mean(0)
        return cls(centre, inverse_root((y - centre).T @ (y - centre) / len(y)), knee)

    def __call__(self, y: Any) -> Any:
        y = y if self.knee is None else checks.namespace(y, self.knee).arcsinh(y / self.knee)
        return matmul(y - self.centre, self.matrix)

    def then(self, centre: np.ndarray, matrix: np.ndarray) -> "Whitening":
        """This one, followed by another."""
        return Whitening(self.centre + np.linalg.solve(self.matrix.T, centre), self.matrix @ matrix, self.knee)
