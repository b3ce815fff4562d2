"""Noise in the scene itself."""

from typing import Any, ClassVar

import numpy as np
from jaxtyping import Array

from jaxmi import checks
from jaxmi.effects.base import AbstractEffect, Stage
from jaxmi.errors import InputError
from jaxmi.kernels.tiles import matmul


class SourceNoise(AbstractEffect):
    """Gaussian noise on x, before ψ. The clean x is what is recovered.

    Args:
        cov: a variance, one for each column of x, or their covariance matrix.
    """

    stage: ClassVar[Stage] = Stage.SOURCE
    root: np.ndarray
    """The standard deviations, or R with RᵀR = cov."""

    def __init__(self, cov: Any):
        cov = checks.numeric("cov", cov)
        if np.iscomplexobj(cov) or cov.ndim > 2 or (cov.ndim == 2 and cov.shape != cov.T.shape):
            raise InputError(f"`cov` must be a real variance, a vector or a square matrix, not of shape {cov.shape}.")
        values, vectors = np.linalg.eigh(cov) if cov.ndim == 2 else (cov, None)
        if values.min() < -1e-9 * np.abs(values).max() or not np.allclose(cov, cov.T):
            raise InputError("`cov` must be symmetric, with no negative variance.")
        self.root = np.asarray(values**0.5) if vectors is None else (vectors * values.clip(0) ** 0.5).T

    def __call__(self, values: Array, normals: Array, signal: Any) -> Array:
        if self.root.ndim and len(self.root) != values.shape[1]:
            raise InputError(f"The source noise's `cov` is for {len(self.root)} columns, but x has {values.shape[1]}.")
        return values + (matmul(normals[0], self.root) if self.root.ndim == 2 else normals[0] * self.root)
