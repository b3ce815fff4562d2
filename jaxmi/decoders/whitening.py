"""Readings in any units, brought to where a decoder works on them."""

from typing import Any

import equinox as eqx
import numpy as np

from jaxmi.kernels.tiles import matmul


def inverse_root(covariance: np.ndarray) -> np.ndarray:
    """The W for which v @ W is white. Directions with no variance, but for rounding, are not blown up."""
    scale = np.sqrt(covariance.diagonal())
    scale = np.where(scale > 0, scale, scale.max() or 1)
    correlation = covariance / np.outer(scale, scale)
    np.fill_diagonal(correlation, 1 + 1e-12)
    return np.linalg.inv(np.linalg.cholesky(correlation)).T / scale[:, None]


class Whitening(eqx.Module):
    """(y − centre) @ matrix."""

    centre: np.ndarray
    matrix: np.ndarray

    @classmethod
    def of(cls, y: np.ndarray) -> "Whitening":
        """The one that gives these readings unit covariance."""
        centre = y.mean(0)
        return cls(centre, inverse_root((y - centre).T @ (y - centre) / len(y)))

    def __call__(self, y: Any) -> Any:
        return matmul(y - self.centre, self.matrix)
