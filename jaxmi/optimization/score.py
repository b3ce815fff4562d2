"""An objective under fixed draws, for the searches that compare matrices one by one."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import jax
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from jaxmi.effects.bench import Bench
from jaxmi.kernels.devices import jit_for_small_work
from jaxmi.kernels.theorems import Estimate
from jaxmi.kernels.tiles import on_device
from jaxmi.objectives.base import AbstractObjective
from jaxmi.objectives.guide import Guide

_DRAWS = 1024


@partial(jit_for_small_work, static_argnums=3)
def estimate(objective: AbstractObjective, A: Any, key: PRNGKeyArray, n: int) -> Estimate:
    return objective.estimate(A, key, n)


@jit_for_small_work
def _value(objective: AbstractObjective, bench: Bench | None, tuning: tuple, A: Any, key: PRNGKeyArray) -> Array:
    return objective.estimate(A if bench is None else bench.whiten(A, tuning), key, _DRAWS).value


@jit_for_small_work
def _gradient(objective: AbstractObjective, bench: Bench | None, tuning: tuple, A: Any, key: PRNGKeyArray) -> Array:
    white, pull_back = jax.vjp(lambda A: A if bench is None else bench.whiten(A, tuning), A)
    return pull_back(objective.loss_and_gradient(white, key, _DRAWS)[1])[0]


class PriorScore:
    """The `Score` that a constraint's `finish` is handed."""

    def __init__(
        self, objective: AbstractObjective, guide: Guide, key: PRNGKeyArray, bench: Bench | None, tuning: tuple
    ):
        self._objective, self._guide, self._key, self._bench = objective, guide, key, bench
        self._on_device = on_device((objective, bench, tuning))

    def __call__(self, A: np.ndarray) -> float:
        return float(self.each([A])[0])

    def each(self, matrices: Iterable[np.ndarray]) -> np.ndarray:
        queue = [_value(*self._on_device, A, self._key) for A in matrices]
        return -np.array(jax.device_get(queue), float) / self._objective.units

    def gradient(self, A: np.ndarray) -> np.ndarray:
        return -np.asarray(_gradient(*self._on_device, A, self._key))

    def gains(self, pool: Any) -> Callable[[np.ndarray, int], np.ndarray]:
        by_row = 1 / np.square(self._objective.channel.gain).sum(0).clip(1e-300)
        noise = by_row[:, None] if self._bench is None else self._bench.variances(pool)[None]
        return self._objective.gains(self._guide, pool, noise)
