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


@jax.custom_jvp
def factorise(roots: Float[Array, "blocks rank m"]) -> Gaussians:
    """The QR factorisation of G stacked on I, by modified Gram-Schmidt. Q is the loadings stacked on the whitener.

    LAPACK is avoided: on CPU its batched calls wait on XLA's thread pool from inside it, so that as many of them at
    once as there are cores never return.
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
    return Gaussians(factor, q[:, rank:], q[:, :rank], jnp.log((factor * identity).sum(2)).sum(1))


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
