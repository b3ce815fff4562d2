"""The small network that serves as a learned ψ and as a learned decoder."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import equinox as eqx
import jax
import numpy as np

from jaxmi import checks
from jaxmi.kernels.devices import jit_for_small_work, kept
from jaxmi.kernels.tiles import matmul

_BLOCK = 2048


def _activation(hidden: Any) -> Any:
    """h × sigmoid(1.7 h), which is close to GELU and cheaper."""
    return hidden * (0.5 + 0.5 * checks.namespace(hidden).tanh(0.85 * hidden))


def _layers(weights: tuple[Any, ...], biases: tuple[Any, ...], hidden: Any) -> Any:
    """Training takes an accelerator's quicker, coarser products."""
    for matrix, bias in zip(weights[:-1], biases, strict=False):
        hidden = _activation(hidden @ matrix + bias)
    return hidden @ weights[-1] + biases[-1]


_compiled = jit_for_small_work(jax.default_matmul_precision("highest")(_layers))  # To agree with NumPy.


class Network(eqx.Module):
    """h ← h @ weights[i] + biases[i], with h ← h (1 + tanh(0.85 h)) / 2 between layers, plus x @ skip.

    Known rows are compiled for only in whole blocks of one size, and the rest run in NumPy.
    """

    weights: tuple[Any, ...]
    biases: tuple[Any, ...]
    skip: Any = None

    def __call__(self, x: Any) -> Any:
        inputs, parameters = x.astype(self.weights[0].dtype), (self.weights, self.biases)
        if isinstance(x, np.ndarray) and inputs.dtype == np.float32 and len(x) >= _BLOCK:
            *blocks, rest = np.split(inputs, range(_BLOCK, len(x) + 1, _BLOCK))
            placed = kept(self, "layers", lambda: parameters)
            output = np.concatenate([*(_compiled(*placed, block) for block in blocks), _layers(*parameters, rest)])
        else:
            output = _layers(*parameters, inputs)
        return output if self.skip is None else output + matmul(x, self.skip)

    def arrays(self) -> dict[str, np.ndarray]:
        named = {} if self.skip is None else {"skip": self.skip}
        for i, (weights, biases) in enumerate(zip(self.weights, self.biases, strict=True), 1):
            named |= {f"weights_{i}": weights, f"biases_{i}": biases}
        return named


def untrained(sizes: Sequence[int], rng: np.random.Generator, output: float = 0.0, *, skip: bool = False) -> Network:
    """A network whose last layer is scaled by `output`, so that by default it starts at zero."""
    weights = [rng.standard_normal(shape, np.float32) / shape[0] ** 0.5 for shape in pairwise(sizes)]
    biases = [(2 * rng.random(size, np.float32) - 1) / before**0.5 for before, size in pairwise(sizes)]
    weights[-1] *= output
    biases[-1] *= 0
    return Network(tuple(weights), tuple(biases), np.zeros((sizes[0], sizes[-1]), np.float32) if skip else None)


def steps_for(n_rows: int, usual: int) -> int:
    """The usual number of steps, but fewer for a table too small to need them and more for a large one."""
    return int(np.clip(usual, max(n_rows / 12, 300), max(n_rows / 3, 300)).clip(0, 4 * usual))
