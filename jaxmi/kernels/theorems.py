"""Information and its analytic gradient. The sum over components is exact, so only y is random.

With K for the component's index, I(X;Y) = I(K;Y) + Σ π_k ½ log det K_k, and I(C;Y) = E Σ_c r_c log(r_c / π_c).
Nothing of size d appears: the gradient is with respect to the components of z, and the caller pulls it back to A.
"""

import dataclasses
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray, PyTree

from jaxmi.kernels.components import Components, GaussianLikelihood, entropy, safe_log
from jaxmi.kernels.draws import Draws, draw
from jaxmi.kernels.likelihood import AbstractDiscrete, AbstractLikelihood
from jaxmi.kernels.posterior import Statistic, posterior_statistic
from jaxmi.kernels.responsibilities import LOGIT_ERROR, Posterior, Question
from jaxmi.kernels.tiles import Result, in_turn, matmul, on_cpu
from jaxmi.kernels.weights import weight_gradient

REPLICATES = 16
_ROUNDING = 0.15  # Over √draws, the error in a logit that a gradient's own noise hides. A stated error would miss it.
_WORTH_SORTING = 2**16  # Samples. Fewer make too few chunks to skip.
_WORTH_REORDERING = 1024  # With fewer draws, the sort costs more than the variance that it saves.


class Estimate(NamedTuple):
    """A Monte Carlo figure and its standard error."""

    value: Float[Any, ""]
    stderr: Float[Any, ""]


def summarise(per_draw: Float[Array, " n"]) -> Estimate:
    """The mean over draws. They are dependent within a replicate, so the error comes from the scatter between those."""
    runs = per_draw.reshape(REPLICATES, -1).mean(1)
    return Estimate(runs.mean(), jax.lax.stop_gradient(runs).std(ddof=1) / REPLICATES**0.5)


def _statistic(link: Callable, groups: Components | None, posterior: Posterior, _: PyTree, share: Array) -> Result:
    """Each row's divergence of posterior from prior, and each component's E[r c] and E[r v cᵀ], c = ū_class − ū."""
    share *= posterior.importance
    if groups is None:
        divergence = posterior.mean_log_density - posterior.log_evidence
        return Result(divergence * posterior.importance, posterior.residual_sums(link(posterior.sums[0]), share))
    divergence = (posterior.masses * (safe_log(posterior.masses) - safe_log(groups.class_weights)[:, None])).sum(0)
    return Result(divergence * posterior.importance, posterior.accumulate(posterior.contrasts(link) * share))


def _is_worth_sorting(likelihood: AbstractLikelihood, question: Question, draws: Draws) -> bool:
    """An accelerator would wait for the host to decide on each chunk."""
    components = likelihood.components
    is_flat = question.groups is None and not components.is_sharded and isinstance(likelihood, GaussianLikelihood)
    return is_flat and draws.axis is not None and components.weights.size >= _WORTH_SORTING and on_cpu()


def _sorted(statistic: Statistic, likelihood: AbstractLikelihood, question: Question, draws: Draws) -> Result:
    """With samples and draws in order along one axis. At high SNR, most of the pairs are then skipped."""
    components, order = likelihood.components, draws.order
    weights, means, boost = (
        array.reshape(len(order), -1)[order].reshape(array.shape)
        for array in (components.weights, components.means, draws.boost)
    )
    likelihood = GaussianLikelihood(
        dataclasses.replace(components, weights=weights, means=means), is_placed=likelihood.is_placed
    )
    y = draws.y[jnp.argsort(matmul(draws.y, draws.axis))]
    per_draw, sums = posterior_statistic(statistic, likelihood, question._replace(boost=boost, axis=draws.axis), y)
    flat = sums.reshape(len(order), -1)
    return Result(per_draw, jnp.zeros_like(flat).at[order].set(flat, unique_indices=True).reshape(sums.shape))


def _evaluate(
    likelihood: AbstractLikelihood, key: PRNGKeyArray, label: bool, n: int, replicates: int
) -> tuple[Float[Array, " n"], Array, Array | None]:
    """Each draw's information, and the gradients with respect to the means and the roots."""
    components, gaussians = likelihood.components, likelihood.gaussians
    groups, blocks = components if label else None, len(components.means)
    if gaussians is not None and not label:  # For the signal, each Gaussian is a class of its own.
        groups = dataclasses.replace(components, block_class=jnp.arange(blocks), n_classes=blocks)
    draws = draw(likelihood, key, n, replicates=replicates, reorder=replicates == 1 and n >= _WORTH_REORDERING)
    logit_error = max(_ROUNDING / max(n, _WORTH_REORDERING) ** 0.5, LOGIT_ERROR) if replicates == 1 else LOGIT_ERROR
    question = Question(groups, residuals=True, boost=draws.boost, logit_error=logit_error)
    statistic = partial(_statistic, likelihood.link, groups)
    if _is_worth_sorting(likelihood, question, draws):
        return *_sorted(statistic, likelihood, question, draws), None
    per_draw, sums = posterior_statistic(statistic, likelihood, question, draws.y)
    if gaussians is None:
        return per_draw, sums, None
    slopes = sums[:, 1:]
    if not label:
        per_draw += (components.weights[:, 0] * gaussians.information).sum()
        slopes += components.weights[..., None] * gaussians.whitener.mT
    return per_draw, sums[:, :1], matmul(gaussians.loadings, slopes)


def _evaluator(likelihood: AbstractLikelihood, label: bool, n: int, replicates: int) -> Callable:
    evaluate = partial(_evaluate, label=label, n=n, replicates=replicates)
    return in_turn(evaluate) if likelihood.gaussians is None else evaluate


@partial(jax.custom_jvp, nondiff_argnums=(2, 3, 4))
def draws_of_information(
    likelihood: AbstractLikelihood, key: PRNGKeyArray, label: bool, n: int, replicates: int = 1
) -> Float[Array, " n"]:
    """Draws whose mean is I(C;Y) or I(X;Y) in nats, and has the analytic gradient. One replicate varies least."""
    return _evaluator(likelihood, label, n, replicates)(likelihood, key)[0]


@partial(draws_of_information.defjvp, symbolic_zeros=True)
def _information_jvp(label: bool, n: int, replicates: int, primals: tuple, tangents: tuple) -> tuple[Array, Array]:
    """Every draw gets the derivative of the mean, which is all that is ever taken of them."""
    (likelihood, key), change = primals, tangents[0].components
    per_draw, means, roots = _evaluator(likelihood, label, n, replicates)(likelihood, key)
    within = 0 if label or likelihood.gaussians is None else likelihood.gaussians.information[:, None]
    terms = (
        (change.means, lambda: means),
        (change.roots, lambda: roots),
        (change.weights, lambda: weight_gradient(likelihood, key, label, n) + within),
    )
    known = type(None), jax.custom_derivatives.SymbolicZero
    slope = sum((step * gradient()).sum() for step, gradient in terms if not isinstance(step, known))
    return per_draw, jnp.full_like(per_draw, slope)


def information(likelihood: AbstractLikelihood, key: PRNGKeyArray, label: bool, n: int) -> Estimate:
    """The information with its standard error. The value is held between 0 and the entropy, and its gradient is not."""
    value, stderr = summarise(draws_of_information(likelihood, key, label, n, REPLICATES))
    components, fixed = likelihood.components, jax.lax.stop_gradient
    weights = components.class_weights if label else components.weights
    ceiling = entropy(weights) if label or components.roots is None else None
    return Estimate(fixed(jnp.clip(value, 0, ceiling)) + (value - fixed(value)), stderr)


def direct_information(likelihood: AbstractLikelihood, key: PRNGKeyArray, label: bool, n: int) -> Float[Array, ""]:
    """The mean of log p(y | c) − log p(y) over draws, up to a constant. Autodiff of it uses neither theorem.

    It follows a Gaussian draw itself. A discrete one is followed by its score, about the mean as a baseline.
    """
    components, draws = likelihood.components, draw(likelihood, key, n)

    def statistic(posterior: Posterior, component: Array, _: Array) -> Result:
        if not label:
            return Result(-posterior.log_evidence)
        own = components.block_class[component // components.means.shape[1]]
        mass = jnp.take_along_axis(posterior.masses, own[None], 0)[0]
        return Result(safe_log(mass) - safe_log(components.class_weights)[own])

    question = Question(components if label else None)
    gains = posterior_statistic(statistic, likelihood, question, draws.y, draws.component).rows
    if isinstance(likelihood, AbstractDiscrete):
        own = jax.vmap(likelihood.log_density)(likelihood.mean(draws.component), draws.y)
        gains += 0 if label else own
        gains += jax.lax.stop_gradient(gains - gains.mean()) * (own - jax.lax.stop_gradient(own))
    return (gains * draws.importance).mean()
