"""The additive Gaussian noise of `noise_cov` and `snr_db`."""

from typing import Any

import numpy as np
from jaxtyping import Array, Float

from jaxmi.effects.base import AbstractEffect
from jaxmi.kernels.tiles import matmul


class GaussianNoise(AbstractEffect):
    root: Float[Any, "..."]
    """L, with L Lᵀ = noise_cov, or the deviation of any number of independent readings."""

    def __init__(self, noise_cov: np.ndarray):
        self.root = np.linalg.cholesky(noise_cov) if noise_cov.ndim and noise_cov.any() else np.sqrt(noise_cov)

    def __call__(self, values: Array, normals: Array, signal: Any) -> Array:
        return values + (matmul(normals[0], self.root.T) if self.root.ndim else normals[0] * self.root)
