"""Tile sizes, the loop over tiles, and matrix products at full precision."""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PyTree

# float32 products default to TF32 on NVIDIA GPUs and to bfloat16 on TPUs, which ruins the logits.
einsum = partial(jnp.einsum, precision="highest")

_FEWEST_ROWS = 16  # One vector of float32 under AVX-512.
_SHORT_SUM = 32  # Up to this many terms, a sum that is written out fuses with its neighbours. A reduction does not.
_RUN = 128
_WINDOW = 32  # Rows that XLA itself reduces at a time in a long column.


class Tiling(NamedTuple):
    entries: int
    """In a tile's largest array."""
    samples: int
    """In a chunk, where samples are tiled as well as rows."""
    rows: int
    """The most in a tile. A longer sum in one product loses digits that a small gradient needs."""
    least_pairs: int = 2**18
    """A smaller job is not worth compiling a second contraction for, or waiting to hear which of the two to use."""


_CPU = Tiling(2**21, 512, 2**13)  # About the size of the cache, and enough for XLA to thread well.
_ACCELERATOR = Tiling(2**27, 2**15, 2**18, 2**27)  # Large enough to hide the cost of launching each kernel.


def matmul(a: Any, b: Any) -> Any:
    """`a @ b`: in NumPy's precision for NumPy arrays, and otherwise in full float32 on any device."""
    return a @ b if isinstance(a, np.ndarray) and isinstance(b, np.ndarray) else jnp.matmul(a, b, precision="highest")


def short_sum(array: Float[Array, "blocks m ..."]) -> Float[Array, "blocks ..."]:
    return reduce(jnp.add, jnp.unstack(array, axis=1)) if array.shape[1] <= _SHORT_SUM else array.sum(1)


def total(array: Array) -> Float[Array, ""]:
    """`array.sum()`, roughly, as one product. XLA compiles a program for each level of a long reduction."""
    return matmul(array.ravel(), jnp.ones(array.size))


def running_total(values: Float[Array, " n"]) -> Float[Array, " n"]:
    """`cumsum` by triangular products, which take a third as many programs."""
    if len(values) <= _RUN:
        return matmul(values, jnp.tri(len(values)).T)
    runs = matmul(jnp.pad(values, (0, -len(values) % _RUN)).reshape(-1, _RUN), jnp.tri(_RUN).T)
    return (runs + running_total(jnp.pad(runs[:-1, -1], (1, 0)))[:, None]).ravel()[: len(values)]


def column_max(array: Float[Array, "rows columns"]) -> Float[Array, " columns"]:
    """`array.max(0)`, which XLA's CPU back end would not vectorise over a few rows."""
    window = min(len(array), _WINDOW), 1
    return jax.lax.reduce_window(array, -jnp.inf, jax.lax.max, window, window, "SAME").max(0)


def on_device(tree: PyTree) -> PyTree:
    """Copy NumPy leaves to the device once. They stay known values even when this runs under `jit`."""
    with jax.ensure_compile_time_eval():
        return jax.tree.map(lambda leaf: jax.device_put(leaf) if isinstance(leaf, np.ndarray) else leaf, tree)


def on_cpu() -> bool:
    return jax.default_backend() == "cpu"


def tiling() -> Tiling:
    return _CPU if on_cpu() else _ACCELERATOR


class Result(NamedTuple):
    """What a function of a tile returns: values for each row, and sums over the rows."""

    rows: PyTree = None
    sums: PyTree = None


TileFunction = Callable[[PyTree, Float[Array, " tile"]], Result]


def recomputed(function: Callable) -> Callable:
    """Autodiff keeps nothing from inside `function`, to second order. Each derivative uses up one checkpoint."""
    return jax.checkpoint(jax.checkpoint(function, prevent_cse=False), prevent_cse=False)


def in_turn(function: Callable) -> Callable:
    """Under `vmap`, a CPU takes one member at a time, since a batch of tiles outgrows its cache."""
    if not on_cpu():
        return function
    looped = jax.custom_jvp(jax.custom_batching.sequential_vmap(function))
    looped.defjvp(partial(jax.jvp, function))  # `sequential_vmap` itself has no reverse mode.
    return looped


def split_rows(rows: PyTree, share: Float[Array, "n ..."], parts: int) -> tuple[PyTree, Float[Array, "parts tile ..."]]:
    """Equal parts along a new leading axis. The last is filled with rows of share zero."""

    def split(array: Array, mode: str = "edge") -> Array:
        if filling := -len(array) % parts:
            array = jnp.pad(array, [(0, filling)] + [(0, 0)] * (array.ndim - 1), mode)
        return array.reshape(parts, -1, *array.shape[1:])

    return jax.tree.map(split, rows), split(share, "constant")


def join_rows(parts: PyTree, n: int) -> PyTree:
    return jax.tree.map(lambda array: array.reshape(-1, *array.shape[2:])[:n], parts)


def over_tiles(function: TileFunction, rows: PyTree, share: Float[Array, " n"], entries_per_row: int) -> Result:
    """Apply `function(rows, share)` to as many rows at a time as fit in a tile, rounded down to a power of two."""
    fitting = min(max(tiling().entries // entries_per_row, _FEWEST_ROWS), tiling().rows)
    n, tile = len(share), 1 << (fitting.bit_length() - 1)
    if n <= tile:
        return function(rows, share)
    tiles = split_rows(rows, share, -(-n // tile))
    function = jax.jit(recomputed(function))  # This shares one trace between eval_shape and scan.

    def step(sums: PyTree, one: tuple[PyTree, Array]) -> tuple[PyTree, PyTree]:
        result = function(*one)
        return jax.tree.map(jnp.add, sums, result.sums), result.rows

    shapes = jax.eval_shape(function, *jax.tree.map(lambda array: array[0], tiles)).sums
    sums, outputs = jax.lax.scan(step, jax.tree.map(jnp.zeros_like, shapes), tiles)
    return Result(join_rows(outputs, n), sums)
