"""The decoder of a design: an average of calibrated parts."""

import equinox as eqx
import numpy as np

from jaxmi.decoders.base import AbstractDecoder
from jaxmi.optimization.calibration import Calibration


class Part(eqx.Module):
    decoder: AbstractDecoder
    class_share: float
    """Its weight in the probabilities."""
    estimate_share: float
    """Its weight in the estimates."""
    calibration: Calibration | None = None

    def probabilities(self, y: np.ndarray) -> np.ndarray:
        raw = self.decoder.probabilities(y)
        return raw if self.calibration is None else self.calibration(raw)


class Blend(eqx.Module):
    """The first part is the mixture."""

    parts: tuple[Part, ...]

    def probabilities(self, y: np.ndarray) -> np.ndarray:
        return np.sum([one.class_share * one.probabilities(y) for one in self.parts if one.class_share], axis=0)

    def reconstruct(self, y: np.ndarray) -> np.ndarray:
        estimates = (one.estimate_share * one.decoder.reconstruct(y) for one in self.parts if one.estimate_share)
        return sum(estimates, np.zeros(1))
