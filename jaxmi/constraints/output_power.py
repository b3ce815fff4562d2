"""A limit on the energy of the measurements."""

from typing import Any, Self

import equinox as eqx
import numpy as np

from jaxmi import checks
from jaxmi.archive import replaced
from jaxmi.channel import complex_covariance
from jaxmi.constraints.base import AbstractConstraint, leading_rows, squared_norm
from jaxmi.kernels.tiles import matmul
from jaxmi.priors.base import AbstractPrior
from jaxmi.priors.covariance import factored_moments

_MOST_COLUMNS = 8192


class OutputPower(AbstractConstraint):
    """E‖Aψ‖² ≤ energy, the mean of ψ included. θ acts on whitened ψ, so every direction costs the same."""

    energy: float
    whitener: np.ndarray | None = eqx.field(repr=False, default=None, metadata={"saved": False})

    def __init__(self, energy: float):
        self.energy = checks.positive("energy", energy)
        self.whitener = None

    def bind(self, prior: AbstractPrior, m: int) -> Self:
        checks.count("With OutputPower, the prior's dimension", prior.dimension, most=_MOST_COLUMNS)
        covariance = factored_moments(prior.model).covariance
        # The mean joins as a row of the root. Added to the covariance, a large one would round the rest away.
        scales = np.sqrt(np.where(covariance.diagonal() > 0, covariance.diagonal(), 1))
        second, centre = covariance, prior.centre[None]
        if prior.is_complex:
            second, centre = complex_covariance(covariance + np.outer(centre, centre)), np.zeros((1, prior.dimension))
            scales = np.hypot(*scales.reshape(2, -1))
        values, vectors = np.linalg.eigh(second / np.outer(scales, scales))
        values = np.where(values > 1e-11 * values[-1], values, 0)
        root = np.column_stack([vectors * np.sqrt(values), (centre / scales).T])
        vectors, strengths, _ = np.linalg.svd(root, full_matrices=False)
        live = strengths > max(1e-7 * values[-1] ** 0.5, 1e-14 * strengths[0])
        if not live.any():
            raise ValueError("The prior is zero everywhere, so no A gives it any energy.")
        whitener = (vectors[:, live] / strengths[live]).conj().T / scales
        return replaced(self, whitener=whitener)

    def parameters(self, directions: np.ndarray, m: int) -> np.ndarray:
        assert self.whitener is not None
        return leading_rows(self.whitener @ directions, m)

    def matrix(self, theta: Any) -> Any:
        return matmul(theta * (self.energy / squared_norm(theta)) ** 0.5, self.whitener)

    def nearest(self, A: np.ndarray) -> np.ndarray:
        assert self.whitener is not None
        theta = np.linalg.lstsq(self.whitener.T, A.T)[0].T
        return theta * (theta.size / np.maximum(squared_norm(theta), 1e-300)) ** 0.5
