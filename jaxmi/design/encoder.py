"""From rows of x to noise-free measurements."""

import dataclasses

import equinox as eqx
import numpy as np

from jaxmi.batches import Rows
from jaxmi.features.base import AbstractFeatures

_WORKING_WIDTH = 1024  # A batch is then one of the blocks that a network is compiled for.


class Encoder(eqx.Module):
    """A (ψ(x) − centre)."""

    features: AbstractFeatures
    A: np.ndarray
    centre: np.ndarray

    def __call__(self, rows: Rows) -> np.ndarray:
        return rows.map(self._batch, len(self.A), max(_WORKING_WIDTH, len(self.centre)))

    def _batch(self, x: np.ndarray) -> np.ndarray:
        return (self.features(x) - self.centre) @ self.A.T

    def with_energy(self, rows: Rows, energy: float, *, centred: bool) -> "Encoder":
        """The encoder that spends exactly this mean energy on all the rows, after removing their mean if asked."""
        total, squares = np.zeros(len(self.centre)), 0.0
        for _, x in rows.batches(max(_WORKING_WIDTH, len(self.centre))):
            psi = self.features(x) - self.centre
            total, squares = total + psi.sum(0), squares + np.square(psi @ self.A.T).sum()
        shift = total / len(rows) * centred
        spent = squares / len(rows) - np.square(self.A @ shift).sum()
        if not spent > 0:
            raise ValueError("A measures nothing that varies in x, so it cannot be scaled to an SNR.")
        return dataclasses.replace(self, A=self.A * (energy / spent) ** 0.5, centre=self.centre + shift)
