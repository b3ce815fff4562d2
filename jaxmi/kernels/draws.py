"""Measurements drawn by randomised quasi-Monte Carlo. Every draw has exactly the distribution of Y."""

from functools import cache
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import scipy
from jaxtyping import Array, Float, Int, PRNGKeyArray

from jaxmi.kernels.likelihood import AbstractLikelihood
from jaxmi.kernels.tiles import einsum, matmul

_LONGEST_NET = 2**14  # More draws than this repeat the net under independent shifts.
_BAND = 0.5  # In noise standard deviations. The posterior changes little across a band this wide.


class Draws(NamedTuple):
    y: Float[Array, "n m"]
    component: Int[Array, " n"]
    """Flat over blocks and their members."""


@cache
def _net(length: int, dimensions: int) -> np.ndarray:
    points = scipy.stats.qmc.Sobol(dimensions, bits=32, rng=0).random_base2((length - 1).bit_length())
    return (points[:length] * 2**32).astype(np.uint32)


def _along_principal_axes(z: Float[Array, "k m"], weights: Float[Array, " k"]) -> tuple[Array, Array]:
    """An order in which neighbours are close, snaking along the second principal axis in bands of the first."""
    axes = jnp.linalg.eigh(einsum("ki,kj->ij", z * weights[:, None], z))[1][:, ::-1]
    scores = matmul(z, axes[:, :2])
    band = jnp.floor(scores[:, 0] / _BAND)
    across = scores[:, -1] / (2 * jnp.abs(scores[:, -1]).max() + 1)
    return jnp.argsort(band + jnp.where(band % 2 == 0, across, -across), stable=False), axes


def draw(
    likelihood: AbstractLikelihood, key: PRNGKeyArray, n: int, *, replicates: int = 1, reorder: bool = False
) -> Draws:
    """At least n draws, as `replicates` independent runs of equal length, one after another.

    One Sobol coordinate picks the component and the others make the noise. `reorder` sorts the components first so
    that the picks are spread over space. That lowers the variance, but the draws are then not continuous in A.
    """
    components, m = likelihood.components, likelihood.components.means.shape[2]
    z, weights = jax.lax.stop_gradient((components.means.reshape(-1, m), components.weights.ravel()))
    each = -(-n // replicates)
    nets = -(-each // _LONGEST_NET)
    shifts = jax.random.bits(key, (replicates * nets, 1, m + 1), jnp.uint32)
    bits = (_net(-(-each // nets), m + 1) ^ shifts).reshape(-1, m + 1)
    spare = max(32 - jnp.finfo(z.dtype).nmant, 0)  # Bits that do not fit beside the half.
    uniform = ((bits >> spare).astype(z.dtype) + 0.5) * 2.0 ** (spare - 32)
    normal = 2**0.5 * jax.lax.erf_inv(2 * uniform[:, 1:] - 1)

    order = jnp.arange(len(z))
    if reorder:
        order, axes = _along_principal_axes(z, weights)
        normal = matmul(normal, axes.T)
    cumulative = jnp.cumsum(weights[order])
    component = order[jnp.searchsorted(cumulative, uniform[:, 0] * cumulative[-1])]
    return Draws(jax.vmap(likelihood.measure)(component, normal), component)
