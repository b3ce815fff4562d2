"""Gaussian approximations of a prior, which suggest where to start and which rows to try."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import scipy

from jaxmi.priors.base import Model
from jaxmi.priors.covariance import FactoredMoments, factored_moments


class Regression:
    """The noisy readings of a pool of rows, as predicted from those of a few of them.

    Args:
        root, residual: Cov(ψ) = rootᵀ root + diag(residual).
        noise: the variance of the noise in each row of A, for each row of the pool. It may broadcast.
    """

    def __init__(self, root: np.ndarray, residual: np.ndarray, pool: Any, noise: np.ndarray):
        self._factors, self._pool = pool @ root.T, pool * residual**0.5
        if scipy.sparse.issparse(pool):
            self._pool = self._pool.tocsr()
        self._variances = np.square(self._factors).sum(1) + (self._pool**2).sum(1)
        self._noise = np.broadcast_to(noise, (len(noise), pool.shape[0]))
        self._covariances: dict[int, np.ndarray] = {}

    def _covariance(self, row: int) -> np.ndarray:
        if row not in self._covariances:
            own = self._pool[[row]]
            own = own.toarray() if scipy.sparse.issparse(own) else own
            self._covariances[row] = self._factors @ self._factors[row] + self._pool @ own[0]
        return self._covariances[row]

    def given(self, chosen: np.ndarray, place: int) -> tuple[np.ndarray, np.ndarray]:
        """Each reading's variance in row `place` of A, given the chosen ones in the others, and its slopes on them."""
        cross = np.reshape([self._covariance(row) for row in chosen], (len(chosen), len(self._variances)))
        others = np.delete(np.arange(len(chosen) + 1), min(place, len(chosen))) % len(self._noise)
        floor = 1e-13 * self._variances[chosen]
        slopes = np.linalg.inv(cross[:, chosen] + np.diag(self._noise[others, chosen] + floor)) @ cross
        left = np.maximum(self._variances - np.einsum("ij,ij->j", slopes, cross), 1e-13 * self._variances)
        return left + self._noise[place % len(self._noise)], slopes

    def explained(self, cross: np.ndarray) -> Callable[[np.ndarray, int], np.ndarray]:
        """The gains in least squares, for something whose covariance with the readings is `cross`."""

        def gains(chosen: np.ndarray, place: int) -> np.ndarray:
            variances, slopes = self.given(chosen, place)
            return np.square(cross - slopes.T @ cross[chosen]).sum(1) / variances

        return gains


class Guide:
    """The first two moments of the whole prior, and of each class."""

    def __init__(self, model: Model):
        self._model, self.whole = model, factored_moments(model)

    @cached_property
    def classes(self) -> list[FactoredMoments]:
        return [factored_moments(self._model, code) for code in range(self._model.latent.n_classes)]

    def regression(self, pool: Any, noise: np.ndarray, part: FactoredMoments | None = None) -> Regression:
        part = part or self.whole
        return Regression(part.signal, part.residual, pool, noise)
