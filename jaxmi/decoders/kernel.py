"""A Gaussian process, for estimates from few rows."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from jaxtyping import Float

from jaxmi.decoders.base import AbstractDecoder, Training
from jaxmi.decoders.whitening import Whitening

_MOST_ROWS = 2000
_WAVES = 128
_LENGTHS = (0.7, 1.5, 3.0, 6.0)  # In units of √m, which is the size of a white reading.
_RIDGES = np.geomspace(1e-9, 1e2, 23)
_SIMULATED_ROWS = 2048


def _basis(white: np.ndarray, frequencies: np.ndarray) -> np.ndarray:
    phases = white @ frequencies
    return np.hstack([white, np.cos(phases), np.sin(phases)])


class KernelDecoder(AbstractDecoder):
    """[v, cos(v F), sin(v F)] @ slopes + intercept, for the white readings v.

    The random frequencies F stand for a Gaussian kernel, so no training row has to be kept.
    """

    name: ClassVar[str] = "kernel"
    whitening: Whitening
    frequencies: Float[np.ndarray, "m waves"]
    slopes: Float[np.ndarray, "m+2*waves p"]
    intercept: Float[np.ndarray, " p"]

    def reconstruct(self, y: np.ndarray) -> np.ndarray:
        return _basis(self.whitening(y), self.frequencies) @ self.slopes + self.intercept

    @classmethod
    def fit(cls, training: Training) -> Sequence[Callable[[int], Self]]:
        sample = training.sample
        if training.objective.uses_labels or len(sample.x) > _MOST_ROWS or training.unseen is not None:
            return []
        goal, m = training.goal, len(training.device.A)
        y = training.mirrored(slice(None), -(-_SIMULATED_ROWS // (2 * len(sample.x))), training.rng(2))
        whitening = Whitening.of(y.reshape(-1, m), any(one.is_proportional for one in training.device.effects))
        unit = training.rng(5).standard_normal((m, _WAVES))

        def build(length: float, n_rows: int) -> Any:
            frequencies = unit / (length * m**0.5)
            # The waves' prior has the same variance as the straight line's.
            scale = np.append(np.full(m, m**-0.5), np.full(2 * _WAVES, _WAVES**-0.5 * max(length, 1) ** 2))
            basis = _basis(whitening(y[:, :n_rows].reshape(-1, m)), frequencies) * scale
            mean, wanted = basis.mean(0), goal.wanted[:n_rows] - goal.wanted[:n_rows].mean(0)
            basis -= mean
            values, vectors = np.linalg.eigh(basis.T @ basis / len(y))
            cross = vectors.T @ (basis.reshape(len(y), n_rows, -1).mean(0).T @ wanted)
            ridge = _likeliest_ridge(values.clip(0), np.square(cross).sum(1), np.square(wanted).sum(), n_rows)
            slopes = vectors @ (cross / (values.clip(0) + ridge)[:, None]) @ goal.basis
            return cls(whitening, frequencies, scale[:, None] * slopes, sample.targets[:n_rows].mean(0) - mean @ slopes)

        return [partial(build, length) for length in _LENGTHS]


def _likeliest_ridge(values: np.ndarray, squares: np.ndarray, total: float, n: int) -> float:
    """The ratio of noise to prior variance with the greatest marginal likelihood."""
    ridges = _RIDGES[:, None]
    left = np.maximum(total - (squares / (values + ridges)).sum(1), 1e-12 * total + 1e-300)
    return _RIDGES[np.argmin(n * np.log(left) + np.log1p(values / ridges).sum(1))]
