"""The quantiles of a score on held-out rows, with a tail beyond what those rows can show."""

from typing import Self

import equinox as eqx
import numpy as np
import scipy
from jaxtyping import Float

_POINTS = 16


class Quantiles(eqx.Module):
    """A new row's score is below values[i] with probability 1 − exp(−depths[i]). The tail beyond is exponential."""

    depths: Float[np.ndarray, " points"]
    values: Float[np.ndarray, "points *columns"]

    @classmethod
    def of(cls, scores: Float[np.ndarray, "scores *columns"], n_rows: int) -> Self:
        """From any number of scores for each of n rows. As in conformal prediction, level q has the rank q (n + 1)."""
        depths = np.linspace(0, np.log((n_rows + 1) / 2), _POINTS)
        ranks = -np.expm1(-depths) * (n_rows + 1) / n_rows * (len(scores) - 1)
        return cls(depths, np.sort(scores, axis=0)[ranks.round().astype(int)])

    def __call__(self, level: float) -> Float[np.ndarray, " *columns"]:
        depth, middle = -np.log1p(-level), len(self.depths) // 2
        slope = (self.values[-1] - self.values[middle]) / (self.depths[-1] - self.depths[middle])
        within = scipy.interpolate.make_interp_spline(self.depths, self.values, k=1)(min(depth, self.depths[-1]))
        return within + slope * max(depth - self.depths[-1], 0)
