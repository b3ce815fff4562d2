"""The device: what is measured, and everything that happens to the measurement."""

import dataclasses

import equinox as eqx
import numpy as np

from jaxmi.batches import Rows
from jaxmi.effects.base import AbstractEffect, Signal, Stage
from jaxmi.effects.gaussian import GaussianNoise
from jaxmi.effects.simulation import Normals, apply, in_order, normals_from
from jaxmi.features.base import AbstractFeatures

_WORKING_WIDTH = 1024  # A batch is then one of the blocks that a network is compiled for.


class Device(eqx.Module):
    """Y = A (ψ(x) − centre) + W, through the effects."""

    features: AbstractFeatures
    A: np.ndarray
    centre: np.ndarray
    noise_cov: np.ndarray
    effects: tuple[AbstractEffect, ...] = ()

    @property
    def source(self) -> tuple[AbstractEffect, ...]:
        """What happens to x."""
        return tuple(one for one in self.effects if one.stage == Stage.SOURCE)

    @property
    def detector(self) -> tuple[AbstractEffect, ...]:
        """What happens to the readings, in order, with the Gaussian noise in its place."""
        return in_order([GaussianNoise(self.noise_cov), *(one for one in self.effects if one.stage != Stage.SOURCE)])

    @property
    def needs_rows(self) -> bool:
        """Whether the noise-free readings are too little to simulate from."""
        return any(one.needs_signal or one.stage == Stage.SOURCE for one in self.effects)

    @property
    def width(self) -> int:
        """How many numbers a row takes while it is measured."""
        return max(_WORKING_WIDTH, len(self.centre))

    def encode(self, rows: Rows) -> np.ndarray:
        return rows.map(lambda x: (self.features(x) - self.centre) @ self.A.T, len(self.A), self.width)

    def disturb(self, readings: np.ndarray, normals: Normals) -> np.ndarray:
        """Real readings from noise-free ones."""
        if self.needs_rows:
            raise ValueError("This design's effects depend on x itself, so simulate it with design.measure(x).")
        return apply(self.detector, readings, normals)

    def read(self, psi: np.ndarray, normals: Normals, copies: int = 1) -> np.ndarray:
        """Real readings from rows of ψ, for one copy of the rows after another."""
        psi = psi - self.centre
        wanted = any(one.needs_signal for one in self.effects)
        signal = Signal(self.A, np.tile(psi, (copies, 1))) if wanted else None
        return apply(self.detector, np.tile(psi @ self.A.T, (copies, 1)), normals, signal)

    def simulate(self, x: np.ndarray, normals: Normals, copies: int = 1) -> np.ndarray:
        """Real readings from rows of x, for one copy of the rows after another."""
        if not self.source:
            return self.read(self.features(x), normals, copies)
        return self.read(self.features(apply(self.source, np.tile(x, (copies, 1)), normals)), normals)

    def measure(self, rows: Rows, normals: Normals, copies: int = 1) -> np.ndarray:
        """`simulate` in batches, as copies × rows × m."""
        result, m = np.empty((copies, len(rows), len(self.A))), len(self.A)
        each = max(rows.width, len(self.centre)) if self.needs_rows else m
        for part, x in rows.batches(max(self.width, copies * each)):
            result[:, part] = self.simulate(x, normals, copies).reshape(copies, -1, m)
        return result

    def lit(self, psi: np.ndarray) -> tuple[np.ndarray, Signal]:
        """The readings at their light level but without noise, and what they were made from."""
        psi, lights = psi - self.centre, tuple(one for one in self.effects if one.stage == Stage.LIGHT)
        brightness = apply(lights, np.ones((len(psi), len(self.A))), normals_from(np.random.default_rng(0)))
        return psi @ self.A.T * brightness, Signal(self.A, psi, brightness)

    def check(self, psi: np.ndarray) -> None:
        """Raise ValueError if an effect cannot apply to these rows."""
        plain = (psi - self.centre) @ self.A.T, Signal(self.A, psi - self.centre)
        for effect in self.effects:
            effect.check(*(self.lit(psi) if effect.stage > Stage.LIGHT else plain))

    def prepared(self, psi: np.ndarray) -> "Device":
        """The device with the settings that its effects leave open chosen for these rows."""
        effects = list(self.effects)
        for i, effect in enumerate(effects):
            if effect.is_open:
                noise_cov = self.noise_cov * (effect.stage > Stage.ELECTRONICS)
                before = dataclasses.replace(self, effects=tuple(effects[:i]), noise_cov=noise_cov)
                effects[i] = effect.prepare(before.read(psi, normals_from(np.random.default_rng(0))))
        return dataclasses.replace(self, effects=tuple(effects))

    def with_energy(self, rows: Rows, energy: float, *, centred: bool) -> "Device":
        """The device that spends exactly this mean energy on all the rows, after removing their mean if asked."""
        total, squares = np.zeros(len(self.centre)), 0.0
        for _, x in rows.batches(self.width):
            psi = self.features(x) - self.centre
            total, squares = total + psi.sum(0), squares + np.square(psi @ self.A.T).sum()
        shift = total / len(rows) * centred
        spent = squares / len(rows) - np.square(self.A @ shift).sum()
        if not spent > 0:
            raise ValueError("A measures nothing that varies in x, so it cannot be scaled to an SNR.")
        return dataclasses.replace(self, A=self.A * (energy / spent) ** 0.5, centre=self.centre + shift)
