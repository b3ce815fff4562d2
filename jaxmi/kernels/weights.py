"""The gradient of the information in the components' weights."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from jaxmi.kernels.components import NEVER, safe_log
from jaxmi.kernels.draws import draw_evenly
from jaxmi.kernels.exponential import LOG2_E, exp2
from jaxmi.kernels.likelihood import AbstractDiscrete, AbstractLikelihood
from jaxmi.kernels.posterior import over_measurements
from jaxmi.kernels.tiles import Result, einsum, over_tiles


def weight_gradient(
    likelihood: AbstractLikelihood, key: PRNGKeyArray, label: bool, n: int
) -> Float[Array, "blocks size"]:
    """E[log p(y | c) − log p(y) | k], which is ∂I/∂π_k up to a constant that normalised weights do not feel.

    c is k's class, or k itself for the signal and in a class of no weight. Every component is drawn equally often. So
    one of weight zero is drawn too, and the draws do not move with the weights, which makes second derivatives right.
    """
    components = likelihood.components
    weights, classes, class_weights = components.weights, components.block_class, components.class_weights

    def masses(log_density: Array, shift: Array) -> Float[Array, " blocks"]:
        return (weights * exp2(LOG2_E * (log_density - shift))).sum(1)

    def gains(own: Float[Array, "blocks size"]) -> Float[Array, "2 blocks size"]:
        """Each component's gain times the chance that y came from it, and that chance."""
        given, peaks = own, jax.lax.stop_gradient(own + safe_log(weights, NEVER)).max(1)
        log_evidence = jnp.log(masses(own, peaks.max()).sum()) + peaks.max()
        if label:
            peaks = jax.ops.segment_max(peaks, classes, components.n_classes)
            in_class = safe_log(components.sum_by_class(masses(own, peaks[classes, None]))) + peaks
            in_class -= safe_log(class_weights)
            given = jnp.where(class_weights[classes, None] > 0, in_class[classes, None], own)
        drawn = jax.nn.logsumexp(own)  # Discrete draws do not follow a change in their density.
        chance = jnp.exp(own - (jax.lax.stop_gradient(drawn) if isinstance(likelihood, AbstractDiscrete) else drawn))
        return jnp.stack([chance * (given - log_evidence), chance])

    def tile(y: Array, share: Array) -> Result:
        return Result(sums=einsum("t,tibs->ibs", share, jax.vmap(gains, -1)(likelihood.terms(y.T, False).log_density)))

    def tiled(y: Array, share: Array) -> Result:
        return over_tiles(tile, y, share, components.means.size)

    gained, chance = over_measurements(tiled, likelihood, draw_evenly(likelihood, key, n)).sums
    return gained / chance
