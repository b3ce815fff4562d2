"""The device: what is measured, and everything that happens to the measurement."""

import dataclasses
from collections.abc import Callable, Iterable
from typing import Any

import equinox as eqx
import numpy as np

from jaxmi import checks
from jaxmi.batches import Rows, padded
from jaxmi.effects.base import AbstractEffect, Signal, Stage, simulate
from jaxmi.effects.gaussian import GaussianNoise
from jaxmi.errors import InputError
from jaxmi.features.base import AbstractFeatures

_WORKING_WIDTH = 1024  # A batch is then one of the blocks that a network is compiled for.
_BLOCKS = (512, 4096)  # The simulator is compiled for these numbers of rows alone.

Normals = Callable[[AbstractEffect, tuple[int, ...]], np.ndarray]
"""Gives an effect its standard normal numbers, of shape k × rows × width."""

_compiled = eqx.filter_jit(simulate)


def normals_from(rng: np.random.Generator, sign: float = 1.0) -> Normals:
    """Each stage has a stream of its own, so that devices with different effects still meet the same noise."""
    seed = int(rng.integers(2**63))
    streams = {stage: np.random.default_rng([seed, stage]) for stage in Stage}
    return lambda effect, shape: sign * streams[effect.stage].standard_normal(shape)


def in_order(effects: Iterable[AbstractEffect] | AbstractEffect | None) -> tuple[AbstractEffect, ...]:
    listed = tuple(effects) if isinstance(effects, Iterable) else () if effects is None else (effects,)
    if strays := [one for one in listed if not isinstance(one, AbstractEffect)]:
        raise InputError(f"`effects` must list effect objects, such as jaxmi.Shot(), not {strays[0]!r}.")
    return tuple(sorted(listed, key=lambda effect: effect.stage))


def apply(effects: tuple[AbstractEffect, ...], values: np.ndarray, normals: Normals, signal: Any = None) -> np.ndarray:
    """The simulator on the host, in double precision."""
    draws = [normals(one, (one.normals_per_value, *values.shape)) for one in effects]
    if all(isinstance(one, GaussianNoise) for one in effects):  # It is linear, and needs no compiling.
        return np.asarray(simulate(effects, values, draws))
    size = _BLOCKS[len(values) > 2 * _BLOCKS[0] and values.shape[1] <= _BLOCKS[0]]

    def block(part: slice) -> np.ndarray:
        own = signal and signal._replace(psi=padded(signal.psi[part], size))
        some = [padded(one[:, part].swapaxes(0, 1), size).swapaxes(0, 1) for one in draws]
        return np.asarray(_compiled(effects, padded(values[part], size), some, own))

    with checks.double_precision():
        return np.concatenate([block(slice(at, at + size)) for at in range(0, len(values), size)])[: len(values)]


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
