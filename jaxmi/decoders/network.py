"""A network in place of the posterior."""

from collections.abc import Callable, Sequence
from typing import ClassVar, Self

import numpy as np

from jaxmi.decoders.base import AbstractDecoder, Training
from jaxmi.decoders.whitening import Whitening
from jaxmi.optimization.network import Network


class NetworkDecoder(AbstractDecoder):
    name: ClassVar[str] = "network"
    whitening: Whitening
    network: Network
    basis: np.ndarray
    """From the network's outputs to the targets."""
    target_centre: np.ndarray

    @classmethod
    def fit(cls, training: Training) -> Sequence[Callable[[int], Self]]:
        return []

    def reconstruct(self, y: np.ndarray) -> np.ndarray:
        return self.network(self.whitening(y)) @ self.basis + self.target_centre
