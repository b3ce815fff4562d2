"""A network in place of the posterior."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import softmax

from jaxmi.decoders.base import AbstractDecoder, Training
from jaxmi.decoders.end_to_end import Trainer
from jaxmi.decoders.whitening import Whitening
from jaxmi.optimization.network import Network

FEWEST_ROWS = 400


class NetworkDecoder(AbstractDecoder):
    """Its outputs are the classes' logits, or the coordinates of the centred targets in `basis`."""

    name: ClassVar[str] = "network"
    is_slow: ClassVar[bool] = True
    whitening: Whitening
    network: Network
    basis: np.ndarray | None
    target_centre: np.ndarray | None

    @classmethod
    def fit(cls, training: Training) -> Sequence[Callable[[int], Self]]:
        if len(training.sample.x) < FEWEST_ROWS or training.unseen is not None:
            return []
        return cls.from_trainer(Trainer(training).train(), training)

    @classmethod
    def from_trainer(cls, trainer: Trainer, training: Training) -> Sequence[Callable[[int], Self]]:
        sample, basis = training.sample, training.goal.basis

        def build(n_rows: int) -> Any:
            if n_rows > sample.n_train:
                trainer.learn_all_rows()
            whitening, network = trainer.folded()
            if basis is not None:
                return cls(whitening, network, basis, sample.targets.mean(0))
            odds = 0 if sample.class_factors is None else np.log(sample.class_factors, dtype=np.float32)
            return cls(
                whitening,
                dataclasses.replace(network, biases=(*network.biases[:-1], network.biases[-1] + odds)),
                None,
                None,
            )

        return [build]

    def probabilities(self, y: np.ndarray) -> np.ndarray:
        return softmax(self.network(self.whitening(y)).astype(float), 1)

    def reconstruct(self, y: np.ndarray) -> np.ndarray:
        return self.network(self.whitening(y)) @ self.basis + self.target_centre
