"""What `Learned` gives for recovery."""

from collections.abc import Sequence
from typing import ClassVar, Self

import equinox as eqx
import numpy as np

from jaxmi.batches import Sample
from jaxmi.features.base import AbstractFeatures, Recipe
from jaxmi.optimization.monitor import Monitor
from jaxmi.optimization.network import Network


class TrainedEncoder(AbstractFeatures):
    """A network with one output for each measurement, trained through the noise."""

    name: ClassVar[str] = "learned"
    centre: np.ndarray = eqx.field(repr=False)
    gain: np.ndarray = eqx.field(repr=False)
    network: Network = eqx.field(repr=False)

    def fit(self, sample: Sample, rng: np.random.Generator, monitor: Monitor) -> Self:
        return self

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return self.network((x - self.centre) * self.gain)

    def recipe(self, columns: Sequence[str]) -> Recipe:
        terms = [f"output_{i + 1}" for i in range(len(self.network.biases[-1]))]
        return Recipe(terms, {"input_centre": self.centre, "input_scale": self.gain} | self.network.arrays())
