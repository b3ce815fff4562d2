"""What an effect is, and the one simulator that applies effects in order."""

import abc
import enum
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple, Self

import equinox as eqx
import numpy as np
from jaxtyping import Array, Float


class Stage(enum.IntEnum):
    """Where an effect acts. One at `SOURCE` changes x, and all others change the readings."""

    SOURCE = 0
    BUILD = 1
    LIGHT = 2
    DETECTION = 3
    ELECTRONICS = 4
    CONVERSION = 5


class Signal(NamedTuple):
    """What the noise-free readings ψ Aᵀ were made from."""

    A: Float[Any, "m d"]
    psi: Float[Any, "rows d"]


class AbstractEffect(eqx.Module):
    """A JAX function of values and of standard normal numbers, so that designs can be compared on the same draws."""

    stage: ClassVar[Stage] = Stage.ELECTRONICS
    normals_per_value: ClassVar[int] = 1
    needs_signal: ClassVar[bool] = False
    """Whether it uses `signal`, which is otherwise None."""

    @abc.abstractmethod
    def __call__(self, values: Float[Array, "rows m"], normals: Float[Array, "k rows m"], signal: Any) -> Array:
        """The values after this effect. Training differentiates it, so a step needs a surrogate gradient."""

    def prepare(self, readings: np.ndarray) -> Self:
        """The effect with any settings that it leaves open chosen for these noise-free readings."""
        return self

    def check(self, readings: np.ndarray, signal: Signal) -> None:
        """Raise ValueError if it cannot apply to these noise-free readings."""


def simulate(
    effects: Sequence[AbstractEffect], values: Any, normals: Sequence[Any], signal: Signal | None = None
) -> Float[Array, "rows m"]:
    """Apply effects that are already in order, each with its own normals."""
    for effect, own in zip(effects, normals, strict=True):
        values = effect(values, own, signal)
    return values
