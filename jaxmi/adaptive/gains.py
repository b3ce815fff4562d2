"""What each reading would tell. A few components screen every row, and then all components judge the best rows."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from jaxmi.adaptive.belief import Belief, Forecast, Posterior
from jaxmi.kernels.components import LEAST_MASS
from jaxmi.kernels.tiles import einsum, matmul

_SCREENING_ENTRIES = 384  # Components × factors.
_FLATTENING = 0.7
_EDGES = np.array([-1.5, -0.9, -0.4, 0, 0.4, 0.9, 1.5], np.float32)  # In standard deviations of the reading.
_LEAST_UNKNOWN = 0.05  # Below this share of a row's own variance, a repeat would only test the model of the noise.


def _representatives(posterior: Posterior, weights: Array) -> tuple[Int[Array, " few"], Float[Array, " few"]]:
    """A systematic sample of the components, and its weights. It favours unlikely classes, where the doubt lies."""
    (k, r), codes = posterior.target_grams.shape[:2], posterior.mixture.codes
    few = max(_SCREENING_ENTRIES // r, 1)
    if few >= k:
        return jnp.arange(k), weights
    chances = (weights * jax.lax.rsqrt(posterior.by_class(weights, codes).sum(1)[codes] + LEAST_MASS)) ** _FLATTENING
    for _ in range(4):  # A component that is certain to be drawn leaves its excess to the others.
        chances = jnp.minimum(chances * few / chances.sum(), 1)
    chances *= few / chances.sum()
    some = jnp.searchsorted(chances.cumsum(), jnp.arange(few) + 0.5, method="compare_all").clip(0, k - 1)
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
    z = (_EDGES[:, None] * jnp.sqrt(total)[:, None, None] - offsets[:, None]) * jax.lax.rsqrt(variances)[:, None]
    masses = by_class.sum(1) + LEAST_MASS
    below = einsum("pbk,ck->pbc", 0.5 + 0.5 * jnp.tanh(0.85 * z), by_class) / masses
    chances = jnp.diff(below, axis=1, prepend=0.0, append=1.0).clip(LEAST_MASS)
    return (masses * chances * jnp.log(chances / (masses * chances).sum(2, keepdims=True))).sum((1, 2))


def _explained(posterior: Posterior, belief: Belief, some: Any, weights: Array, rows: Any, seen: Forecast) -> Array:
    """The fall in squared error: exactly within each component, and by linear regression between them."""
    mixture, (offsets, variances, total) = posterior.mixture, _moments(weights, seen)
    roots, factors = belief.roots[..., some], belief.means[:, some].T
    targets = mixture.target_means[some] + (factors[..., None] * mixture.target_loadings[some]).sum(1)
    within = (
        einsum("rsk,krt,tuk,kup->ksp", roots, posterior.target_grams[some], roots, seen.slopes) * seen.slopes
    ).sum(1)
    if mixture.own is not None:
        within += jnp.square(mixture.own[some][:, rows] * mixture.lasting[some][:, rows])
    spread = (targets - matmul(weights, targets)) * weights[:, None]
    between = (matmul(matmul(spread, spread.T), offsets) * offsets).sum(0)
    return matmul(weights, within * seen.unknown**2 / variances) + between / total


def _is_new(weights: Array, forecast: Forecast) -> Array:
    return matmul(weights, forecast.unknown) > _LEAST_UNKNOWN


def screened(posterior: Posterior, belief: Belief) -> Float[Array, " pool"]:
    """A rough gain for every row."""
    mixture, (some, weights) = posterior.mixture, _representatives(posterior, belief.weights)
    forecast = posterior.of_components(belief, some)
    if mixture.n_classes > 1:
        return _is_new(weights, forecast) * _separation(posterior.by_class(weights, mixture.codes[some]), forecast)
    return _is_new(weights, forecast) * _explained(posterior, belief, some, weights, slice(None), forecast)


def gains(posterior: Posterior, belief: Belief, rows: Int[Array, " rows"]) -> Float[Array, " rows"]:
    """Nats about the class or, without classes, the fall in the targets' squared error."""
    mixture, weights, forecast = posterior.mixture, belief.weights, posterior.of_rows(belief, rows)
    if mixture.n_classes > 1:
        return _is_new(weights, forecast) * _information(posterior.by_class(weights, mixture.codes), forecast)
    return _is_new(weights, forecast) * _explained(posterior, belief, slice(None), weights, rows, forecast)
