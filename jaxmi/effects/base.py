"""What an effect is, and the one simulator that applies effects in order."""

import abc
import enum
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple, Self

import equinox as eqx
import numpy as np
from jaxtyping import Array, Float


class Stage(enum.IntEnum):
    """Where an effect acts. One at `SOURCE` changes x, and all others the readings. One at `LIGHT` is a factor."""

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
    brightness: Any = 1.0
    """The factor that the effects so far have put on each reading's light."""


class AbstractEffect(eqx.Module):
    """A JAX function of values and of standard normal numbers, so that designs can be compared on the same draws."""

    stage: ClassVar[Stage] = Stage.ELECTRONICS
    normals_per_value: ClassVar[int] = 1
    needs_signal: ClassVar[bool] = False
    """Whether it uses `signal`, which may otherwise be None."""
    is_proportional: ClassVar[bool] = False
    """Whether its error is a large factor, which decoders then meet on a logarithmic scale."""

    @abc.abstractmethod
    def __call__(self, values: Float[Array, "rows m"], normals: Float[Array, "k rows m"], signal: Any) -> Array:
        """The values after this effect. Training differentiates it, so a step needs a surrogate gradient."""

    def check(self, readings: np.ndarray, signal: Signal) -> None:
        """Raise ValueError if it cannot apply to these readings, which have their light level but no noise."""

    @property
    def is_open(self) -> bool:
        """Whether it leaves settings for `fit` to choose."""
        return False

    def prepare(self, readings: np.ndarray) -> Self:
        """An open effect with its settings chosen, for the readings that reach it."""
        return self

    def parameters(self) -> Any:
        """Those of the chosen settings that gradients should go on to improve, as numbers of order one."""
        return None

    def with_parameters(self, parameters: Any) -> Self:
        return self


def simulate(
    effects: Sequence[AbstractEffect], values: Any, normals: Sequence[Any], signal: Signal | None = None
) -> Float[Array, "rows m"]:
    """Apply effects that are already in order, each with its own normals."""
    for effect, own in zip(effects, normals, strict=True):
        values = effect(values, own, signal)
        if signal is not None and effect.stage == Stage.LIGHT:
            signal = signal._replace(brightness=effect(0 * values + signal.brightness, own, signal))
    return values
