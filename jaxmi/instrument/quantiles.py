"""The quantiles of a score on held-out rows, with a tail beyond what those rows can show."""

from typing import Self

import equinox as eqx
import numpy as np

_POINTS = 16
_MOST_SCORES = 2**17


class Quantiles(eqx.Module):
    """A new row's score is below values[i] with probability 1 − exp(−depths[i]). The tail beyond is exponential."""

    depths: np.ndarray
    values: np.ndarray

    @classmethod
    def of(cls, scores: np.ndarray, n_rows: int) -> Self:
        """From any number of scores for each of n rows. As in conformal prediction, level q has the rank q (n + 1)."""
        depths = np.linspace(0, np.log((n_rows + 1) / 2), _POINTS)
        scores = scores.ravel()
        if len(scores) > _MOST_SCORES:
            scores = np.random.default_rng(0).choice(scores, _MOST_SCORES)
        return cls(depths, np.quantile(scores, -np.expm1(-depths) * (n_rows + 1) / n_rows))

    def __call__(self, level: float) -> float:
        depth, middle = -np.log1p(-level), len(self.depths) // 2
        slope = (self.values[-1] - self.values[middle]) / (self.depths[-1] - self.depths[middle])
        return float(np.interp(depth, self.depths, self.values) + slope * max(depth - self.depths[-1], 0))
