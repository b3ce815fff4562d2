"""Each Gaussian component's measurement covariance, factored without ever being formed, and its density."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxmi.kernels.tiles import einsum, matmul, short_sum


class Gaussians(NamedTuple):
    """Each component's measurement covariance K = GᵀG + I, factored, where G is its root."""

    factor: Float[Array, "blocks m m"]
    """R, with K = RᵀR."""
    whitener: Float[Array, "blocks m m"]
    """R⁻¹. It turns y − z into the innovation v, which is N(0, I) under the component."""
    loadings: Float[Array, "blocks rank m"]
    """G R⁻¹, the regression of the component's own standard normal variables on v."""
    information: Float[Array, " blocks"]
    """½ log det K."""


def gram_schmidt(roots: Float[Array, "blocks rank m"]) -> tuple[Array, Array, Array]:
    """One column at a time, for a CPU.

    There LAPACK's batched calls wait on XLA's thread pool from inside it, so that as many of them at once as there are
    cores never return.
    """
    blocks, rank, m = roots.shape
    identity = jnp.broadcast_to(jnp.eye(m, dtype=roots.dtype), (blocks, m, m))

    def step(carry: tuple[Array, Array], j: Array) -> tuple[tuple[Array, Array], tuple[Array, Array]]:
        columns, column = carry
        products = einsum("bir,br->bi", columns, column)
        shrink = jax.lax.rsqrt(products[:, j, None])
        row, unit = jnp.where(jnp.arange(m) >= j, products * shrink, 0), column * shrink
        columns -= row[:, :, None] * unit[:, None]
        return (columns, columns[:, (j + 1) % m]), (unit, row)

    columns = jnp.concatenate([roots.mT, identity], axis=2)
    units, rows = jax.lax.scan(step, (columns, columns[:, 0]), jnp.arange(m))[1]
    q, factor = units.transpose(1, 2, 0), rows.transpose(1, 0, 2)
    return factor, q[:, rank:], q[:, :rank]


def householder(roots: Float[Array, "blocks rank m"]) -> tuple[Array, Array, Array]:
    """Two batched library calls, for an accelerator. The library would form Q a block at a time, so R gives it."""
    identity = jnp.broadcast_to(jnp.eye(roots.shape[2], dtype=roots.dtype), (len(roots), *roots.shape[2:] * 2))
    factor = jnp.linalg.qr(jnp.concatenate([roots, identity], axis=1), mode="r")
    factor *= jnp.sign(jnp.diagonal(factor, axis1=1, axis2=2))[..., None]
    whitener = jax.lax.linalg.triangular_solve(factor, identity, left_side=True)
    return factor, whitener, matmul(roots, whitener)


@jax.custom_jvp
def factorise(roots: Float[Array, "blocks rank m"]) -> Gaussians:
    """The QR factorisation of G stacked on I. Q is the loadings stacked on the whitener."""
    factor, whitener, loadings = jax.lax.platform_dependent(roots, cpu=gram_schmidt, default=householder)
    return Gaussians(factor, whitener, loadings, jnp.log((factor * jnp.eye(factor.shape[1])).sum(2)).sum(1))


@factorise.defjvp
def _factorise_jvp(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Gaussians, Gaussians]:
    """dR R⁻¹ is upper triangular, and with its transpose it adds up to R⁻ᵀ dK R⁻¹."""
    at = factorise(*primals)
    m = at.factor.shape[1]
    white = matmul(tangents[0], at.whitener)
    half = matmul(at.loadings.mT, white)
    identity = jnp.eye(m, dtype=half.dtype)
    upper = (half + half.mT) * (jnp.tri(m, dtype=half.dtype).T - identity / 2)
    return at, Gaussians(
        matmul(upper, at.factor),
        -matmul(at.whitener, upper),
        white - matmul(at.loadings, upper),
        (half * identity).sum((1, 2)),
    )


# The same product, with the tangent of y taken block by block. Otherwise XLA transposes the result's cotangent.
_product = jax.custom_jvp(lambda maps, y: matmul(maps, y))
_product.defjvps(
    lambda change, _, maps, y: matmul(change, y),
    lambda change, _, maps, y: einsum("kij,kj->ki", maps, jnp.broadcast_to(change, maps[:, 0].shape)),
)


def whiten(y: Any, means: Any, whiteners: Any, log_scales: Any) -> tuple[Any, Any]:
    """Each component's (1, v), where v = whitener (y − mean), and its log density −½‖v‖² − log_scale.

    It is one matrix product, whose rounding is no larger than that of y itself. y is one measurement in JAX, or for EM
    a column for each in NumPy.
    """
    xp, (k, m) = np if isinstance(y, np.ndarray) else jnp, means.shape
    maps = xp.concatenate([-(whiteners * means[:, None]).sum(2, keepdims=True), whiteners], axis=2)
    maps = xp.concatenate([xp.broadcast_to(xp.eye(1, m + 1), (k, 1, m + 1)), maps], axis=1, dtype=y.dtype)
    ends = xp.concatenate([xp.ones_like(y[:1]), y])
    basis = (maps.reshape(-1, m + 1) @ ends).reshape(k, m + 1, -1) if xp is np else _product(maps, ends)
    squares = np.einsum("kin,kin->kn", basis, basis) if xp is np else short_sum(jnp.square(basis))
    return basis, -0.5 * squares + (0.5 - log_scales)
