"""Posterior means, class probabilities, MMSE matrices and the squared error.

`likelihood` describes the measurement, and `values` describes what is estimated, under the same prior.
"""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray, PyTree

from jaxmi.kernels.components import Components
from jaxmi.kernels.draws import draw
from jaxmi.kernels.likelihood import AbstractDiscrete, AbstractLikelihood
from jaxmi.kernels.posterior import posterior_statistic
from jaxmi.kernels.responsibilities import Posterior, Question
from jaxmi.kernels.tiles import Result, einsum, matmul

_CANCELLATION = 1e4  # A difference of second moments is trusted down to this many roundings of its terms.


def _stacked(means: Array, slopes: Array | None) -> Float[Array, "blocks i p"]:
    return means if slopes is None else jnp.concatenate([means, slopes], axis=1)


def conditional_mean(
    likelihood: AbstractLikelihood, means: Array, slopes: Array | None, y: Array
) -> Float[Array, "n p"]:
    """E[value | y] for each row of y."""
    question = Question(values=_stacked(means, slopes))
    return posterior_statistic(lambda posterior, *_: Result(posterior.sums[0].T), likelihood, question, y).rows


def class_probabilities(likelihood: AbstractLikelihood, y: Float[Array, "n m"]) -> Float[Array, "n classes"]:
    question = Question(likelihood.components)
    return posterior_statistic(lambda posterior, *_: Result(posterior.masses.T), likelihood, question, y).rows


def _unexplained_roots(likelihood: AbstractLikelihood, values: Components, slopes: Array | None) -> Array:
    """Rows whose Gram matrix is Σ π_k Cov(value | y, k), in Joseph's form, which has no cancellation."""
    if likelihood.gaussians is None or values.roots is None:
        return jnp.zeros_like(values.means[0, :1])
    explained = matmul(jnp.concatenate([likelihood.gaussians.loadings, likelihood.gaussians.whitener], axis=1), slopes)
    roots = explained - jnp.pad(values.roots, ((0, 0), (0, explained.shape[1] - values.roots.shape[1]), (0, 0)))
    return (jnp.sqrt(values.weights)[..., None] * roots).reshape(-1, roots.shape[2])


def squared_errors(
    likelihood: AbstractLikelihood, values: Components, key: PRNGKeyArray, n: int, replicates: int = 1
) -> Float[Array, " n"]:
    """Draws whose mean is E‖value − E[value | Y]‖². The part within components is exact."""
    slopes = likelihood.slopes(values)
    stacked, draws = _stacked(values.means, slopes), draw(likelihood, key, n, replicates=replicates)

    def statistic(posterior: Posterior, component: Array, _: Array) -> Result:
        return Result(jnp.square(posterior.error(stacked, component)).sum(0))

    def errors(y: Array) -> Float[Array, " n"]:
        return posterior_statistic(statistic, likelihood, Question(values=stacked), y, draws.component).rows

    between = errors(draws.y)
    if isinstance(likelihood, AbstractDiscrete):  # A term of zero, whose derivative is that of moving the draws.
        z, fixed = likelihood.mean(draws.component), jax.lax.stop_gradient
        steps, flows = jax.vmap(likelihood.step)(z, draws.y)
        changes = jax.lax.map(lambda axis: fixed(errors(draws.y + fixed(steps) * axis)), jnp.eye(z.shape[1])) - between
        between += _tangent_only(z, fixed(flows * changes.T))
    return between * draws.importance + jnp.square(_unexplained_roots(likelihood, values, slopes)).sum()


@jax.custom_jvp
def _tangent_only(z: Float[Array, "n m"], gradients: Float[Array, "n m"]) -> Float[Array, " n"]:
    """Zero, with these gradients in z. Where nothing is differentiated, they are not computed."""
    return jnp.zeros_like(z[:, 0])


_tangent_only.defjvps(lambda change, _, z, gradients: (change * gradients).sum(1), None)


def signal_mmse(likelihood: AbstractLikelihood, values: Components, key: PRNGKeyArray, n: int) -> Float[Array, "p p"]:
    """E[Cov(value | Y)].

    Between components it is E[Σ r m mᵀ − m̄ m̄ᵀ], which is exact in k. Where that difference is lost to rounding, at
    very high SNR, the errors of the drawn components are used instead.
    """
    slopes = likelihood.slopes(values)
    stacked = _stacked(values.means, slopes)

    def statistic(posterior: Posterior, drawn: tuple[Array, Array], share: Array) -> Result:
        means, errors, weight = posterior.sums[0], posterior.error(stacked, drawn[0]), share * posterior.importance
        products = posterior.accumulate(weight[None, None] if posterior.basis is None else posterior.basis * weight)
        return Result(sums=(products, matmul(means * weight, means.T), matmul(errors * (share * drawn[1]), errors.T)))

    draws = draw(likelihood, key, n, reorder=True)
    question, drawn = Question(values=stacked, boost=draws.boost), (draws.component, draws.importance)
    products, explained, sampled = posterior_statistic(statistic, likelihood, question, draws.y, drawn).sums
    second = einsum("bip,biq->pq", stacked, products * stacked if slopes is None else matmul(products, stacked))
    lost = _CANCELLATION * jnp.finfo(second.dtype).eps * jnp.diag(second)
    roots = _unexplained_roots(likelihood, values, slopes)
    within = matmul(roots.T, roots)
    return within + jnp.where(jnp.any(jnp.diag(within + second - explained) < lost), sampled, second - explained)


def label_mmse(likelihood: AbstractLikelihood, values: Components, key: PRNGKeyArray, n: int) -> Float[Array, "p p"]:
    """E[Σ_c r_c δ_c δ_cᵀ], with δ_c = E[value | Y, c] − E[value | Y]."""

    def statistic(posterior: Posterior, _: PyTree, share: Array) -> Result:
        contrasts, weights = posterior.contrasts(), posterior.masses * posterior.importance * share
        return Result(sums=einsum("cpt,cqt->pq", contrasts * weights[:, None], contrasts))

    draws = draw(likelihood, key, n, reorder=True)
    question = Question(likelihood.components, _stacked(values.means, likelihood.slopes(values)), boost=draws.boost)
    return posterior_statistic(statistic, likelihood, question, draws.y).sums
