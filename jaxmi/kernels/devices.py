"""Work shared among all devices of the default backend, in every process of a `jax.distributed` run.

Arguments and results are replicated, so callers never see a shard. Every process must make the same calls, except
inside `with jax.default_device(...)`, which keeps the work on that one device.
"""

import math
import weakref
from collections.abc import Callable, Hashable
from functools import partial, wraps
from typing import Any

import equinox as eqx
import jax
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jaxtyping import Array, Float, PyTree

from jaxmi.kernels.tiles import Result, TileFunction, join_rows, split_rows

AXIS = "jaxmi"
_MOST_MEMORY = 0.25  # Of a device, for one array that is copied to each. The rest is room to work in.
_KEPT: dict[int, dict[Hashable, PyTree]] = {}

jit_for_small_work: Callable = partial(
    jax.jit, compiler_options={"xla_gpu_enable_triton_gemm": False, "xla_gpu_autotune_level": 0}
)
"""`jax.jit` with the library's own matrix products. On a GPU, trying out others takes far longer than a fit runs."""


def kept(owner: Any, name: Hashable, arrays: Callable[[], PyTree]) -> PyTree:
    """`arrays()`, copied to the device once for as long as their immutable owner lives."""
    if id(owner) not in _KEPT:
        weakref.finalize(owner, _KEPT.pop, id(owner), None)
    own, key = _KEPT.setdefault(id(owner), {}), (name, jax.config.jax_default_device, jax.config.jax_enable_x64)
    if key not in own:
        own[key] = jax.device_put(arrays())
    return own[key]


def count() -> int:
    """How many devices share the work. Code that is already mapped over devices is not divided again."""
    if jax.config.jax_default_device is not None or not jax.sharding.get_abstract_mesh().empty:
        return 1
    return jax.device_count()


def is_placed(*trees: PyTree) -> bool:
    """Whether the caller may have tied an argument to some of the devices. Under a transformation, nothing says."""
    return jax.device_count() > 1 and any(
        isinstance(leaf, jax.core.Tracer) or (isinstance(leaf, jax.Array) and leaf.committed)
        for leaf in jax.tree.leaves(trees)
    )


def compiled(function: Callable[..., PyTree], static: tuple[str, ...] = ()) -> Callable[..., PyTree]:
    """`jax.jit`, for arguments that may be on the caller's mesh. The compiler lays the work out over its axes."""

    @wraps(function)
    def laid_out(*arguments: PyTree, **options: PyTree) -> PyTree:
        traced = [leaf for leaf in jax.tree.leaves((arguments, options)) if isinstance(leaf, jax.core.Tracer)]
        meshes = [mesh for leaf in traced if (mesh := jax.typeof(leaf).sharding.mesh).explicit_axes]
        if not meshes:
            return function(*arguments, **options)
        arrays, rest = eqx.partition((arguments, options), eqx.is_array)

        def call(arrays: PyTree) -> PyTree:
            arguments, options = eqx.combine(arrays, rest)
            return function(*arguments, **options)

        with jax.sharding.use_abstract_mesh(meshes[0]):
            return jax.sharding.auto_axes(call, out_sharding=PartitionSpec())(arrays)

    return jax.jit(laid_out, static_argnames=static)


def to_host(array: Any) -> np.ndarray:
    """The whole of an array, even one that is split among processes."""
    is_split = isinstance(array, jax.Array) and not (array.is_fully_addressable or array.is_fully_replicated)
    return multihost_utils.process_allgather(array, tiled=True) if is_split else np.asarray(array)


def _mesh() -> Mesh:
    return Mesh(np.array(jax.devices()), (AXIS,))


def on_each(function: Callable[..., PyTree], *arguments: PyTree) -> PyTree:
    """Run `function` on every device. It must return the same result on each."""
    whole = PartitionSpec()
    return jax.shard_map(function, mesh=_mesh(), in_specs=whole, out_specs=whole, check_vma=False)(*arguments)


def over_batch(function: Callable[[PyTree, PyTree], PyTree], parameters: PyTree, batch: PyTree) -> PyTree:
    """`function(parameters, batch)`, with the batch's leading axis shared out.

    The compiler divides the work, so a mean over the batch is still a mean over all of it.
    """
    if count() == 1:
        return function(parameters, batch)
    batch = jax.lax.with_sharding_constraint(batch, NamedSharding(_mesh(), PartitionSpec(AXIS)))
    return jax.lax.with_sharding_constraint(function(parameters, batch), NamedSharding(_mesh(), PartitionSpec()))


def over_rows(function: TileFunction, rows: PyTree, share: Float[Array, " n"]) -> Result:
    """`function(rows, share)`, with the rows shared out."""
    if count() == 1:
        return function(rows, share)

    def own_part(parts: tuple[PyTree, Array]) -> Result:
        result = function(*jax.tree.map(lambda array: array[jax.lax.axis_index(AXIS)], parts))
        return Result(jax.lax.all_gather(result.rows, AXIS), jax.lax.psum(result.sums, AXIS))

    result = on_each(own_part, split_rows(rows, share, count()))
    return Result(join_rows(result.rows, len(share)), result.sums)


def outgrows_one(entries: int) -> bool:
    """Whether an array is better split among the devices than copied to each. CPU devices report no limit."""
    limit = (jax.local_devices()[0].memory_stats() or {}).get("bytes_limit", math.inf)
    return entries * jax.dtypes.canonicalize_dtype(float).itemsize > _MOST_MEMORY * limit


def split_blocks(array: Float[np.ndarray, "blocks size d"]) -> Float[Array, "blocks size d"]:
    """Put an equal part of each block on each device."""
    with jax.ensure_compile_time_eval():
        sharding = NamedSharding(_mesh(), PartitionSpec(None, AXIS))
        return jax.make_array_from_callback(array.shape, sharding, array.__getitem__)
