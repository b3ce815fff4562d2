"""A prior's first two moments in float64, in factored form. They guide starting points and discrete searches."""

from itertools import chain
from typing import NamedTuple

import numpy as np

from jaxmi.batches import slices
from jaxmi.kernels.devices import to_host
from jaxmi.priors.base import Model
from jaxmi.priors.mixture import covariance_roots


class FactoredMoments(NamedTuple):
    """Cov(ψ) = signalᵀ signal + diag(residual), and Cov(ψ, target) = signalᵀ target."""

    weight: float
    mean: np.ndarray
    signal: np.ndarray
    target: np.ndarray
    residual: np.ndarray

    @property
    def covariance(self) -> np.ndarray:
        return self.signal.T @ self.signal + np.diag(self.residual)


def factored_moments(model: Model, code: int | None = None) -> FactoredMoments:
    """The moments of the whole prior, or of one class."""
    latent, width = model.latent, model.latent.means.shape[2]
    blocks = slice(None) if code is None else slice(*np.searchsorted(np.asarray(latent.block_class), [code, code + 1]))
    weights = np.asarray(latent.weights, float)[blocks].ravel()
    total = weights.sum()
    weights = weights / max(total, 1e-300)
    means, parts = to_host(latent.means)[blocks].reshape(-1, width), list(slices(len(weights), width))
    mean = sum((weights[part] @ means[part] for part in parts), np.zeros(width))
    pieces = ((means[part] - mean) * weights[part, None] ** 0.5 for part in parts)
    roots = [] if latent.roots is None else [np.asarray(latent.roots)[blocks] * weights[:, None, None] ** 0.5]
    if not roots and len(weights) <= width:
        root = np.concatenate(list(pieces))
    else:
        rows = (piece.reshape(-1, width) for piece in chain(pieces, roots))
        root = covariance_roots(sum((piece.T @ piece for piece in rows), np.zeros((1, width, width))))[0]

    def view(matrix: np.ndarray | None, rows: np.ndarray) -> np.ndarray:
        return rows if matrix is None else rows @ np.asarray(matrix, float).T

    signal = view(model.signal, root)
    residual = np.zeros(signal.shape[1]) if model.residual is None else np.asarray(model.residual, float) ** 2
    return FactoredMoments(total, view(model.signal, mean), signal, view(model.target, root), residual)
