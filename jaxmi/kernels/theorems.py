"""Information and its analytic gradient. The sum over components is exact, so only y is random.

With K for the component's index, I(X;Y) = I(K;Y) + Σ π_k ½ log det K_k, and I(C;Y) = E Σ_c r_c log(r_c / π_c).
Nothing of size d appears: the gradient is with respect to the components of z, and the caller pulls it back to A.
"""

import dataclasses
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray, PyTree

from jaxmi.kernels.components import Components, Received, entropy, safe_log
from jaxmi.kernels.draws import draw
from jaxmi.kernels.posterior import posterior_statistic
from jaxmi.kernels.responsibilities import Posterior, Question
from jaxmi.kernels.tiles import Result, matmul
from jaxmi.kernels.weights import weight_gradient

REPLICATES = 16
_WORTH_REORDERING = 1024  # With fewer draws, the sort costs more than the variance that it saves.


class Estimate(NamedTuple):
    """A Monte Carlo figure and its standard error."""

    value: Float[Any, ""]
    stderr: Float[Any, ""]


def summarise(per_draw: Float[Array, " n"]) -> Estimate:
    """The mean over draws. They are dependent within a replicate, so the error comes from the scatter between those."""
    runs = per_draw.reshape(REPLICATES, -1).mean(1)
    return Estimate(runs.mean(), jax.lax.stop_gradient(runs).std(ddof=1) / REPLICATES**0.5)


def _statistic(groups: Components | None, posterior: Posterior, _: PyTree, share: Array) -> Result:
    """Each row's divergence of posterior from prior, and each component's E[r c] and E[r v cᵀ], c = ū_class − ū."""
    share *= posterior.importance
    if groups is None:
        divergence = posterior.mean_log_density - posterior.log_evidence
        return Result(divergence * posterior.importance, posterior.residual_sums(posterior.sums[0], share))
    divergence = (posterior.masses * (safe_log(posterior.masses) - safe_log(groups.class_weights)[:, None])).sum(0)
    return Result(divergence * posterior.importance, posterior.accumulate(posterior.contrasts() * share))


def _evaluate(
    received: Received, key: PRNGKeyArray, label: bool, n: int, replicates: int
) -> tuple[Float[Array, " n"], Array, Array | None]:
    """Each draw's information, and the gradients with respect to the means and the roots."""
    components, gaussians = received.components, received.gaussians
    groups, blocks = components if label else None, len(components.means)
    if gaussians is not None and not label:  # For the signal, each Gaussian is a class of its own.
        groups = dataclasses.replace(components, block_class=jnp.arange(blocks), n_classes=blocks)
    draws = draw(received, key, n, replicates=replicates, reorder=replicates == 1 and n >= _WORTH_REORDERING)
    question = Question(groups, residuals=True, boost=draws.boost)
    per_draw, sums = posterior_statistic(partial(_statistic, groups), received, question, draws.y)
    if gaussians is None:
        return per_draw, sums, None
    slopes = sums[:, 1:]
    if not label:
        per_draw += (components.weights[:, 0] * gaussians.information).sum()
        slopes += components.weights[..., None] * gaussians.whitener.mT
    return per_draw, sums[:, :1], matmul(gaussians.loadings, slopes)


@partial(jax.custom_jvp, nondiff_argnums=(2, 3, 4))
def _per_draw(received: Received, key: PRNGKeyArray, label: bool, n: int, replicates: int) -> Float[Array, " n"]:
    return _evaluate(received, key, label, n, replicates)[0]


@partial(_per_draw.defjvp, symbolic_zeros=True)
def _per_draw_jvp(label: bool, n: int, replicates: int, primals: tuple, tangents: tuple) -> tuple[Array, Array]:
    """Every draw gets the derivative of the mean, which is all that is ever taken of them."""
    (received, key), change = primals, tangents[0].components
    per_draw, means, roots = _evaluate(received, key, label, n, replicates)
    within = 0 if label or received.gaussians is None else received.gaussians.information[:, None]
    terms = (
        (change.means, lambda: means),
        (change.roots, lambda: roots),
        (change.weights, lambda: weight_gradient(received, key, label, n) + within),
    )
    known = type(None), jax.custom_derivatives.SymbolicZero
    slope = sum((step * gradient()).sum() for step, gradient in terms if not isinstance(step, known))
    return per_draw, jnp.full_like(per_draw, slope)


def draws_of_information(received: Received, key: PRNGKeyArray, label: bool, n: int, replicates: int = 1) -> Array:
    """Draws whose mean is I(C;Y) or I(X;Y) in nats, and has the analytic gradient. One replicate varies least."""
    per_draw = _per_draw(received, key, label, n, replicates)
    if label or received.noise_entropy is None:
        return per_draw
    return per_draw - (received.components.weights[:, 0] * received.noise_entropy).sum()


def information(received: Received, key: PRNGKeyArray, label: bool, n: int) -> Estimate:
    """The information with its standard error. The value is held between 0 and the entropy, and its gradient is not."""
    value, stderr = summarise(draws_of_information(received, key, label, n, REPLICATES))
    components, fixed = received.components, jax.lax.stop_gradient
    weights = components.class_weights if label else components.weights
    ceiling = entropy(weights) if label or components.roots is None else None
    return Estimate(fixed(jnp.clip(value, 0, ceiling)) + (value - fixed(value)), stderr)


def direct_information(received: Received, key: PRNGKeyArray, label: bool, n: int) -> Float[Array, ""]:
    """The mean of log p(y | c) − log p(y), or h(Y) − h(W), over draws. Autodiff of it uses neither theorem."""
    components = received.components
    size, m = components.means.shape[1:]

    def statistic(posterior: Posterior, component: Array, _: Array) -> Result:
        if not label:
            return Result(-posterior.log_evidence - m / 2)
        own = components.block_class[component // size]
        mass = jnp.take_along_axis(posterior.masses, own[None], 0)[0]
        return Result(safe_log(mass) - safe_log(components.class_weights)[own])

    draws, question = draw(received, key, n), Question(components if label else None)
    return (posterior_statistic(statistic, received, question, draws.y, draws.component).rows * draws.importance).mean()
