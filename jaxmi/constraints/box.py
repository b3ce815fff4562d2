"""Entries in a range, as for the transmittance of optical filters."""

from typing import Any, Self

import equinox as eqx
import numpy as np
import scipy

from jaxmi import checks
from jaxmi.archive import replaced
from jaxmi.constraints.base import Score
from jaxmi.constraints.ranged import AbstractRanged
from jaxmi.kernels.tiles import matmul
from jaxmi.priors.base import AbstractPrior

_MOST_SMOOTHED_COLUMNS = 8192


class Box(AbstractRanged):
    """low ≤ every entry ≤ high.

    Args:
        smoothness: each row is a curve in the range, blurred by a Gaussian with this standard deviation in columns.
            Neighbouring entries then differ by at most 0.4 (high − low) / smoothness.
    """

    low: float
    high: float
    smoothness: float
    blur: np.ndarray | None = eqx.field(repr=False)

    def __init__(self, low: float, high: float, *, smoothness: float = 0.0):
        self.low, self.high = checks.number("low", low), checks.number("high", high)
        self.smoothness, self.blur = checks.not_negative("smoothness", smoothness), None
        if self.low >= self.high:
            raise ValueError(f"Box needs low < high, not {low} and {high}.")

    def bind(self, prior: AbstractPrior, m: int) -> Self:
        return self._for_columns(prior.dimension)

    def _for_columns(self, d: int) -> Self:
        if not self.smoothness:
            return self
        checks.count("With smoothness, the number of columns", d, most=_MOST_SMOOTHED_COLUMNS)
        blur = scipy.ndimage.gaussian_filter1d(np.eye(d), min(self.smoothness, 4 * d), axis=1, mode="reflect")
        return replaced(self, blur=blur)

    def matrix(self, theta: Any) -> Any:
        share = (1 + (theta if self.blur is None else matmul(theta, self.blur))) / 2
        return self.low + (self.high - self.low) * share

    def finish(self, theta: np.ndarray, score: Score) -> np.ndarray:
        return self._within_range(theta)

    def _within_range(self, theta: np.ndarray) -> np.ndarray:
        return self.matrix(theta).clip(self.low, self.high)

    def baselines(self, m: int, d: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
        """Evenly spaced bandpasses, both side by side and overlapping by half, and random curves."""
        distances = np.abs((np.arange(d) + 0.5) * m / d - (np.arange(m)[:, None] + 0.5))
        designs = {"bandpass": distances <= 0.5, "wide bandpass": distances <= 1, "random": rng.random((m, d)) < 0.5}
        bound = self._for_columns(d)
        return {name: bound._within_range(2.0 * passes - 1) for name, passes in designs.items()}
