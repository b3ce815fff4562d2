"""Entries in a range, as for the transmittance of optical filters."""

from typing import Any, Self

import equinox as eqx
import numpy as np
import scipy

from jaxmi import checks
from jaxmi.archive import replaced
from jaxmi.constraints.ranged import AbstractRanged, peaked_at_one
from jaxmi.errors import InputError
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
    blur: np.ndarray | None = eqx.field(repr=False, default=None, metadata={"saved": False})

    def __init__(self, low: float, high: float, *, smoothness: float = 0.0):
        self.low, self.high = checks.number("low", low), checks.number("high", high)
        self.smoothness, self.blur = checks.not_negative("smoothness", smoothness), None
        if self.low >= self.high:
            raise InputError(f"Box needs `low` < `high`, not {low} and {high}.")

    def bind(self, prior: AbstractPrior, m: int) -> Self:
        if not self.smoothness:
            return self
        d = checks.count("With smoothness, the number of columns", prior.dimension, most=_MOST_SMOOTHED_COLUMNS)
        blur = scipy.ndimage.gaussian_filter1d(np.eye(d), min(self.smoothness, 4 * d), axis=1, mode="reflect")
        return replaced(self, blur=blur)

    def matrix(self, theta: Any) -> Any:
        share = (1 + (theta if self.blur is None else matmul(theta, self.blur))) / 2
        return self.low + (self.high - self.low) * share

    def built(self, theta: Any) -> np.ndarray:
        return self.matrix(theta).clip(self.low, self.high)  # Rounding can pass an end of the range.

    def baselines(self, m: int, d: int, rng: np.random.Generator) -> dict[str, Any]:
        """Evenly spaced bandpasses, both side by side and overlapping by half, and random curves."""
        distances = np.abs((np.arange(d) + 0.5) * m / d - (np.arange(m)[:, None] + 0.5))
        designs = {"bandpass": distances <= 0.5, "wide bandpass": distances <= 1, "random": rng.random((m, d)) < 0.5}
        return {name: 2.0 * passes - 1 for name, passes in designs.items()}

    def nearest(self, A: np.ndarray) -> np.ndarray | None:
        if self.smoothness or not self.low <= 0 < self.high or (self.low == 0 and A.min() < 0):
            return None
        fitting = peaked_at_one(A) * (self.high if A.min() >= 0 else min(self.high, -self.low))
        return 2 * (fitting - self.low) / (self.high - self.low) - 1

    def imitations(self, A: np.ndarray) -> dict[str, Any]:
        """Pairs of filters for the positive and negative parts of each row, whose difference is that row."""
        parts = np.stack([A.clip(min=0), -A.clip(max=0)], axis=1).reshape(-1, A.shape[1])
        return {"split": 2 * peaked_at_one(np.resize(parts[parts.any(1)], A.shape)) - 1}
