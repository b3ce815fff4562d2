"""The simulator's random numbers, and its calls on NumPy arrays of any length."""

import math
from collections.abc import Callable, Iterable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from jaxmi import checks
from jaxmi.batches import padded
from jaxmi.effects.base import AbstractEffect, Stage, simulate
from jaxmi.effects.gaussian import GaussianNoise
from jaxmi.errors import InputError
from jaxmi.kernels.devices import jit_for_small_work

_BLOCK = 1024  # The simulator is compiled for this number of rows alone.

Effects = tuple[AbstractEffect, ...]
Normals = Callable[[AbstractEffect, tuple[int, ...]], np.ndarray]
"""Gives an effect its standard normal numbers, of shape k × rows × width."""

_compiled = jit_for_small_work(simulate)


def normals_from(rng: np.random.Generator, sign: float = 1.0) -> Normals:
    """Each stage has a stream of its own, so that devices with different effects still meet the same noise."""
    seed = int(rng.integers(2**63))
    streams = {stage: np.random.default_rng([seed, stage]) for stage in Stage}
    return lambda effect, shape: sign * streams[effect.stage].standard_normal(shape)


def draw(effects: Effects, shape: tuple[int, ...], normals: Normals) -> list[np.ndarray]:
    return [normals(one, (one.normals_per_value, *shape)) for one in effects]


def random_normals(shapes: list[tuple[int, ...]], key: PRNGKeyArray) -> list[Array]:
    """Under `jit`, an array of each shape."""
    ends = np.cumsum([0, *map(math.prod, shapes)])
    flat = jax.random.normal(key, (ends[-1],), jnp.float32)
    return [flat[start:end].reshape(shape) for start, end, shape in zip(ends, ends[1:], shapes, strict=False)]


def in_order(effects: Iterable[AbstractEffect] | AbstractEffect | None) -> Effects:
    listed = tuple(effects) if isinstance(effects, Iterable) else () if effects is None else (effects,)
    if strays := [one for one in listed if not isinstance(one, AbstractEffect)]:
        raise InputError(f"`effects` must list effect objects, such as jaxmi.Shot(), not {strays[0]!r}.")
    return tuple(sorted(listed, key=lambda effect: effect.stage))


def apply(effects: Effects, values: np.ndarray, normals: Normals, signal: Any = None) -> np.ndarray:
    """`simulate` in double precision."""
    draws = draw(effects, values.shape, normals)
    if all(isinstance(one, GaussianNoise) for one in effects):  # It is linear, and needs no compiling.
        return np.asarray(simulate(effects, values, draws))
    size = _BLOCK if max(values.shape[1], signal.psi.shape[1] if signal else 0) <= 4 * _BLOCK else _BLOCK // 32

    def block(part: slice) -> np.ndarray:
        own = signal and signal._replace(psi=padded(signal.psi[part], size))
        some = [padded(one[:, part].swapaxes(0, 1), size).swapaxes(0, 1) for one in draws]
        return np.asarray(_compiled(effects, padded(values[part], size), some, own))

    with checks.double_precision():
        return np.concatenate([block(slice(at, at + size)) for at in range(0, len(values), size)])[: len(values)]
