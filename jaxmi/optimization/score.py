"""An objective under fixed draws, for the searches that compare matrices one by one."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from jaxmi.kernels.theorems import Estimate
from jaxmi.kernels.tiles import on_device
from jaxmi.objectives.base import AbstractObjective
from jaxmi.objectives.guide import Guide

_DRAWS = 2048


@partial(jax.jit, static_argnums=3)
def estimate(objective: AbstractObjective, A: Any, key: PRNGKeyArray, n: int) -> Estimate:
    return objective.estimate(A, key, n)


@jax.jit
def _gradient(objective: AbstractObjective, A: Any, key: PRNGKeyArray) -> Array:
    return objective.loss_and_gradient(A, key, _DRAWS)[1]


class PriorScore:
    """The `Score` that a constraint's `finish` is handed."""

    def __init__(self, objective: AbstractObjective, guide: Guide, key: PRNGKeyArray):
        self._objective, self._on_device, self._guide, self._key = objective, on_device(objective), guide, key

    def __call__(self, A: np.ndarray) -> float:
        return -float(estimate(self._on_device, A, self._key, _DRAWS).value) / self._objective.units

    def gradient(self, A: np.ndarray) -> np.ndarray:
        return -np.asarray(_gradient(self._on_device, A, self._key))

    def gains(self, pool: Any) -> Callable[[np.ndarray, int], np.ndarray]:
        noise = 1 / np.square(self._objective.channel.gain).sum(0).clip(1e-300)
        return self._objective.gains(self._guide, pool, noise[:, None])
