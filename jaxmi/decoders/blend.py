"""The decoder of a design: an average of calibrated parts."""

from typing import Any

import equinox as eqx
import numpy as np
from jaxtyping import Float

from jaxmi.decoders.base import AbstractDecoder
from jaxmi.optimization.calibration import Calibration

_ROWS_FOR_LEVELS = 2048
_LEAST_PILE = 10
_PILE_FACTOR = 4  # A saturated end holds this many times as many rows as a typical value does.
_SHARED_BY = 0.25  # Of the columns.


class Part(eqx.Module):
    decoder: AbstractDecoder
    class_share: float
    """Its weight in the probabilities."""
    estimate_share: Any
    """Its weight in the estimates: one for all columns, or one for each."""
    calibration: Calibration | None = None

    def probabilities(self, y: np.ndarray) -> np.ndarray:
        raw = self.decoder.probabilities(y)
        return raw if self.calibration is None else self.calibration(raw)


class Blend(eqx.Module):
    """The first part is the mixture."""

    parts: tuple[Part, ...]
    bounds: Float[np.ndarray, "2 p"] | None = None
    """The least and the greatest estimate of each column, where the data saturates. Elsewhere they are infinite."""

    def probabilities(self, y: np.ndarray) -> np.ndarray:
        return np.sum([one.class_share * one.probabilities(y) for one in self.parts if one.class_share], axis=0)

    def reconstruct(self, y: np.ndarray) -> np.ndarray:
        estimates = (
            one.estimate_share * one.decoder.reconstruct(y) for one in self.parts if np.any(one.estimate_share)
        )
        total = sum(estimates, np.zeros(1))
        return total if self.bounds is None else total.clip(*self.bounds)


def saturation(values: np.ndarray) -> np.ndarray | None:
    """The bounds that many values sit at exactly, as pixels do. A column that has none shares the table's."""
    ends, n = np.array([values.min(0), values.max(0)]), len(values)
    at_end = (values == ends[:, None]).sum(1)
    # With few distinct values, as in a table of prepared concentrations, many lie at each of them, the ends included.
    some = np.sort(values[:_ROWS_FOR_LEVELS], axis=0)
    levels = 1 + (np.diff(some, axis=0) > 0).sum(0)
    piled = at_end > np.maximum(_LEAST_PILE, _PILE_FACTOR * n / np.where(levels > 1, levels, np.inf))
    outermost = np.array([ends[0].min(), ends[1].max()])[:, None]
    shared = (piled & (ends == outermost)).mean(1, keepdims=True) > _SHARED_BY
    bounds = np.where(shared, outermost, np.where(piled & (levels > 1), ends, [[-np.inf], [np.inf]]))
    return bounds if np.isfinite(bounds).any() else None
