"""What each reading would tell."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from jaxmi.adaptive.belief import Belief, Forecast, Posterior, dot
from jaxmi.kernels.components import LEAST_MASS
from jaxmi.kernels.tiles import einsum, matmul

_FEW = 48  # The components that judge every row.
_FEW_FOR_CLASSES = 96  # With fewer, what differs between the components of one class passes for a class's mark.
_FLATTENING = 0.7
_EDGES = np.array([-1.5, -0.9, -0.4, 0, 0.4, 0.9, 1.5], np.float32)  # In standard deviations of the reading.
_LEAST_UNKNOWN = 0.05  # Below this share of a row's own variance, a repeat would only test the model of the noise.


def _representatives(posterior: Posterior, weights: Array, few: int) -> tuple[Int[Array, " few"], Float[Array, " few"]]:
    """A systematic sample of the components, and its weights. It favours unlikely classes, where the doubt lies."""
    k, codes = len(weights), posterior.mixture.codes
    if k <= few:
        return jnp.arange(k), weights
    chances = (weights * jax.lax.rsqrt(posterior.by_class(weights, codes).sum(1)[codes] + LEAST_MASS)) ** _FLATTENING
    for _ in range(4):  # A component that is certain to be drawn leaves its excess to the others.
        chances = jnp.minimum(chances * few / chances.sum(), 1)
    chances *= few / chances.sum()
    some = jnp.searchsorted(chances.cumsum(), jnp.arange(few) + 0.5, method="scan_unrolled").clip(0, k - 1)
    own = weights[some] / (chances[some] + LEAST_MASS)
    return some, own / own.sum()


def _moments(weights: Array, forecast: Forecast) -> tuple[Array, Array, Array]:
    """Each component's offset from the reading's mean, its variance, and the reading's whole variance."""
    offsets, variances = forecast.means - matmul(weights, forecast.means), forecast.variances
    return offsets, variances, matmul(weights, variances + offsets**2)


def _separation(by_class: Float[Array, "classes k"], forecast: Forecast) -> Float[Array, " rows"]:
    """The share of the reading's variance that lies between classes, plus a little for unequal variances."""
    offsets, variances, total = _moments(by_class.sum(0), forecast)
    masses = by_class.sum(1, keepdims=True) + LEAST_MASS
    between = jnp.square(matmul(by_class, offsets) / masses)
    within = (matmul(by_class, variances + offsets**2) / masses - between).clip(LEAST_MASS)
    deviations = jnp.sqrt(within) - (masses * jnp.sqrt(within)).sum(0)
    return (masses * (between + deviations**2)).sum(0) / total


def _information(by_class: Float[Array, "classes k"], forecast: Forecast) -> Float[Array, " rows"]:
    """I(C; the bin that the reading falls in), with Φ(z) ≈ (1 + tanh 0.85 z) / 2."""
    offsets, variances, total = (one.T for one in _moments(by_class.sum(0), forecast))
    scales, shifts = jax.lax.optimization_barrier((jnp.sqrt(total[:, None] / variances), offsets / jnp.sqrt(variances)))
    z = _EDGES[:, None] * scales[:, None] - shifts[:, None]
    masses = by_class.sum(1) + LEAST_MASS
    below = einsum("pbk,ck->pbc", 0.5 + 0.5 * jnp.tanh(0.85 * z), by_class) / masses
    chances = jnp.diff(below, axis=1, prepend=0.0, append=1.0).clip(LEAST_MASS)
    return (masses * chances * jnp.log(chances / (masses * chances).sum(2, keepdims=True))).sum((1, 2))


def _explained(posterior: Posterior, belief: Belief, some: Array, weights: Array, seen: Forecast) -> Array:
    """The fall in squared error: exactly within each component, and by linear regression between them."""
    mixture, (offsets, variances, total) = posterior.mixture, _moments(weights, seen)
    roots, factors = belief.roots[..., some], belief.means[:, some]
    targets = mixture.target_means[some] + einsum("rk,krq->kq", factors, mixture.target_loadings[some])
    moved = einsum("rsk,krt,tuk,kup->ksp", roots, posterior.target_grams[some], roots, seen.slopes)
    within = dot(moved.swapaxes(0, 1), seen.slopes.swapaxes(0, 1))
    if mixture.shared is not None:
        within += jnp.square(mixture.shared[some])
    deviations = (targets - matmul(weights, targets)) * weights[:, None]
    between = (matmul(matmul(deviations, deviations.T), offsets) * offsets).sum(0)
    return matmul(weights, within * seen.unknown**2 / variances) + between / total


def _is_new(weights: Array, forecast: Forecast) -> Array:
    return matmul(weights, forecast.unknown) > _LEAST_UNKNOWN


def gains(posterior: Posterior, belief: Belief) -> Float[Array, " pool"]:
    """For every row, by a few components: how it separates the classes, or else the fall in squared error."""
    mixture, by_class = posterior.mixture, posterior.mixture.n_classes > 1
    some, weights = _representatives(posterior, belief.weights, _FEW_FOR_CLASSES if by_class else _FEW)
    # With many components to a class, their means show its spread, and rank the rows as well as all of it does.
    is_rich = by_class and len(some) < len(mixture.codes)
    forecast = (posterior.at_means if is_rich else posterior.of_components)(belief, some)
    if by_class:
        return _is_new(weights, forecast) * _separation(posterior.by_class(weights, mixture.codes[some]), forecast)
    return _is_new(weights, forecast) * _explained(posterior, belief, some, weights, forecast)


def information(posterior: Posterior, belief: Belief, rows: Int[Array, " rows"]) -> Float[Array, " rows"]:
    """For a few rows, by every component: nats about the class."""
    weights, forecast = belief.weights, posterior.of_rows(belief, rows)
    return _is_new(weights, forecast) * _information(posterior.by_class(weights, posterior.mixture.codes), forecast)
