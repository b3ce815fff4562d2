"""Orthonormal rows."""

from typing import Any, Self

import jax.numpy as jnp
import numpy as np

from jaxmi.constraints.base import AbstractConstraint, leading_rows
from jaxmi.errors import InputError
from jaxmi.priors.base import AbstractPrior


class Orthonormal(AbstractConstraint):
    """A Aᴴ = I."""

    def bind(self, prior: AbstractPrior, m: int) -> Self:
        if m > prior.dimension:
            raise InputError(f"`n_measurements` is {m}, but {prior.dimension} columns have no more orthonormal rows.")
        return self

    def parameters(self, directions: np.ndarray, m: int) -> np.ndarray:
        return self.nearest(leading_rows(directions, m))

    def matrix(self, theta: Any) -> Any:
        q, r = jnp.linalg.qr(theta.T)
        return (q * jnp.where(r.diagonal().real < 0, -1, 1)).T

    def nearest(self, A: np.ndarray) -> np.ndarray:
        return np.linalg.qr(A.T)[0].T * A.shape[1] ** 0.5
