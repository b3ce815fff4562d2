"""What `Learned` gives for labels."""

from collections.abc import Sequence
from typing import ClassVar, Self

import equinox as eqx
import numpy as np
from scipy.special import softmax

from jaxmi.batches import Sample
from jaxmi.features.base import AbstractFeatures, Recipe
from jaxmi.features.scaling import Scaling
from jaxmi.optimization.calibration import Calibration
from jaxmi.optimization.monitor import Monitor
from jaxmi.optimization.network import Network


class ClassProbabilities(AbstractFeatures):
    """A trained classifier's probabilities p, sharpened to p². `calibrated` turns them into honest ones."""

    name: ClassVar[str] = "learned"
    scaling: Scaling = eqx.field(repr=False)
    network: Network = eqx.field(repr=False)
    calibration: Calibration = eqx.field(repr=False)
    input_noise: float
    steps: int | None = eqx.field(static=True)

    def fit(self, sample: Sample, rng: np.random.Generator, monitor: Monitor) -> Self:
        return self

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return softmax(self.network(self.scaling(x)).astype(float), 1)

    def calibrated(self, psi: np.ndarray) -> np.ndarray:
        """ψ ∝ p², so ψ / π² is the square of the evidence, which is what calibration tempers."""
        return self.calibration(psi / self.calibration.class_weights)

    def recipe(self, columns: Sequence[str]) -> Recipe:
        terms = [f"probability_{i + 1}" for i in range(len(self.network.biases[-1]))]
        return Recipe(terms, self.scaling.arrays() | self.network.arrays())
