"""Measurements drawn by randomised quasi-Monte Carlo. Each has exactly the distribution of Y under its component."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import scipy
from jaxtyping import Array, Float, Int, PRNGKeyArray, UInt32

from jaxmi.kernels.components import LEAST_MASS, Components
from jaxmi.kernels.likelihood import AbstractLikelihood
from jaxmi.kernels.tiles import einsum, matmul, running_total, total

_LONGEST_NET = 2**14  # More draws than this repeat the net under independent shifts.
_LEAST_SHARE = 1 / 8  # No class or component is drawn much less often than this times an equal share.
_REACH = 6  # Standard deviations. The few components further out are left in any order.
_BAND = 0.5  # In noise standard deviations. The posterior changes little across a band this wide.


class Draws(NamedTuple):
    y: Float[Array, "n m"]
    component: Int[Array, " n"]
    """Flat over blocks and their members."""
    boost: Float[Array, "blocks size"]
    """Each component's chance of being drawn, over its weight."""
    order: Int[Array, " components"]
    axis: Float[Array, " m"] | None
    """If the components were reordered, `order` roughly sorts them along this direction."""

    @property
    def importance(self) -> Float[Array, " n"]:
        """What each draw counts for, in a mean of something that depends on its component as well as on y."""
        return 1 / self.boost.ravel()[self.component]


def sobol_generators(dimensions: int) -> UInt32[np.ndarray, "bits dimensions"]:
    """The points whose exclusive ors make SciPy's scrambled Sobol net."""
    points = scipy.stats.qmc.Sobol(dimensions, bits=32, rng=0).random(_LONGEST_NET) * 2**32
    return points[2 ** np.arange(_LONGEST_NET.bit_length() - 1)].astype(np.uint32) ^ points[0].astype(np.uint32)


@cache
def _net(length: int, dimensions: int) -> UInt32[np.ndarray, "length dimensions"]:
    """The file holds `sobol_generators(65)`, since importing scipy.stats takes as long as compiling a gradient."""
    generators = np.load(Path(__file__).with_name("sobol.npy"))
    if dimensions > generators.shape[1]:
        generators = sobol_generators(dimensions)
    points = np.zeros((1, dimensions), np.uint32)
    for generator in generators[: (length - 1).bit_length(), :dimensions]:
        points = np.concatenate([points, points ^ generator])
    return points[:length]


def _along_principal_axes(z: Float[Array, "k m"], weights: Float[Array, " k"]) -> tuple[Array, Array]:
    """An order in which neighbours are close, snaking along the second principal axis in bands of the first."""
    z -= matmul(weights, z)
    variances, axes = jnp.linalg.eigh(einsum("ki,kj->ij", z * weights[:, None], z))
    axes, scales = axes[:, ::-1], jnp.sqrt(variances[::-1][:2] + _BAND**2)
    scores = matmul(z, axes[:, :2])
    band = jnp.floor(scores[:, 0] / _BAND)
    across = scores[:, -1] / (2 * jnp.abs(scores[:, -1]) + 2 * scales[-1])
    places = 0.5 + (band + jnp.where(band % 2 == 0, across, -across)) * _BAND / (2 * _REACH * scales[0])
    # XLA sorts one array four times as fast as two, so a place gets only the bits that its index leaves.
    bits = max((len(z) - 1).bit_length(), 1)
    ranks = (places.clip(0, 1 - 1e-3) * 2.0 ** (32 - bits)).astype(jnp.uint32)
    packed = jnp.sort(ranks << bits | jnp.arange(len(z), dtype=jnp.uint32), stable=False)
    return (packed & (2**bits - 1)).astype(jnp.int32), axes


def _points(key: PRNGKeyArray, n: int, replicates: int, m: int) -> tuple[Float[Array, " n"], Float[Array, "n m"]]:
    """One uniform coordinate and m normal ones, as independent runs of equal length that make at least n points."""
    if key.dtype == jnp.uint32 and key.shape == (2,):  # A raw key is this generator's, whichever is the default.
        key = jax.random.wrap_key_data(key, impl="threefry2x32")
    each = -(-n // replicates)
    nets = -(-each // _LONGEST_NET)
    shifts = jax.random.bits(key, (replicates * nets, 1, m + 1), jnp.uint32)
    bits = (_net(-(-each // nets), m + 1) ^ shifts).reshape(-1, m + 1)
    spare = max(32 - jnp.finfo(jnp.result_type(float)).nmant, 0)  # Bits that do not fit beside the half.
    uniform = ((bits >> spare).astype(float) + 0.5) * 2.0 ** (spare - 32)
    return uniform[:, 0], 2**0.5 * jax.lax.erf_inv(2 * uniform[:, 1:] - 1)


def _chances(components: Components) -> Float[Array, "blocks size"]:
    """The weights, with rare components and classes raised so that no run of draws misses them."""
    weights = jax.lax.stop_gradient(components.weights)
    chances = jnp.where(weights > 0, jnp.maximum(weights, _LEAST_SHARE / total(jnp.sign(weights))), weights)
    in_class = jnp.maximum(components.sum_by_class(matmul(chances, jnp.ones(chances.shape[1]))), LEAST_MASS)
    chances *= jnp.maximum(_LEAST_SHARE / components.n_classes / in_class, 1)[components.block_class, None]
    return chances / total(chances)


def draw(
    likelihood: AbstractLikelihood, key: PRNGKeyArray, n: int, *, replicates: int = 1, reorder: bool = False
) -> Draws:
    """At least n draws, as `replicates` independent runs of equal length, one after another.

    One Sobol coordinate picks the component and the others make the noise. `reorder` sorts the components first so
    that the picks are spread over space. That lowers the variance, but the draws are then not continuous in A.
    """
    components, m = likelihood.components, likelihood.components.means.shape[2]
    (uniform, normal), chances = _points(key, n, replicates, m), _chances(components)
    order, axis = jnp.arange(chances.size), None
    if reorder:
        positions = jax.lax.stop_gradient(likelihood.positions()).reshape(-1, m)
        order, axes = _along_principal_axes(positions, chances.ravel())
        normal, axis = matmul(normal, axes.T), axes[:, 0]
    cumulative = running_total(chances.ravel()[order])
    component = order[jnp.searchsorted(cumulative, uniform * cumulative[-1])]
    boost = chances / cumulative[-1] / jnp.where(chances > 0, components.weights, 1)
    y = jax.vmap(likelihood.measure)(component, normal)
    return Draws(y, component, jnp.where(chances > 0, boost, 1), order, axis)


def draw_evenly(likelihood: AbstractLikelihood, key: PRNGKeyArray, n: int) -> Float[Array, "n m"]:
    """At least n measurements, as many from each component as from any other."""
    blocks, size, m = likelihood.components.means.shape
    component = jnp.repeat(jnp.arange(blocks * size), -(-n // (blocks * size)))
    return jax.vmap(likelihood.measure)(component, _points(key, len(component), 1, m)[1][: len(component)])
