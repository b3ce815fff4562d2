"""The responsibilities r_k ∝ π_k p(y | k) for one tile of measurements, found directly or by matrix products."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from jaxmi.kernels.components import LEAST_MASS, NEVER, Components, safe_log
from jaxmi.kernels.exponential import LOG2_E, exp2
from jaxmi.kernels.likelihood import AbstractExpanding, AbstractLikelihood
from jaxmi.kernels.tiles import column_max, einsum, matmul, recomputed, split_rows, tiling

LOGIT_ERROR = 2.5e-4  # The most that rounding may move an expanded logit, unless the question allows more.
_LEAST_EVIDENCE = 1e-20  # Below this, weights that matter underflow unless the largest logit is subtracted.
_SORTED_CHUNK = 8192  # Long chunks make for short tiles, which are near few of them.
_FAR = 2 * 57.6  # A squared distance. All samples beyond it weigh under 1e-25, or 1e-5 of the least evidence.
_MOST_HEADROOM = 40.0  # e⁴⁰ leaves room for a sum of many such weights in float32.


class Question(NamedTuple):
    """Which sums over components a statistic needs."""

    groups: Components | None = None
    """Sums are within its classes. None is one group of all."""
    values: Float[Array, "blocks i p"] | None = None
    """A row for each sample, or each Gaussian's mean followed by its slopes."""
    residuals: bool = False
    """Average the likelihood's residuals u instead."""
    boost: Float[Array, "blocks size"] | None = None
    """How many times too often each component was drawn."""
    logit_error: float = LOGIT_ERROR
    axis: Float[Array, " m"] | None = None
    """Samples and measurements in white noise are sorted along it, so that a tile can skip the chunks far from it."""


class Posterior(NamedTuple):
    masses: Float[Array, "groups tile"]
    """Σ r."""
    sums: Float[Array, "groups p tile"]
    """Σ r E[value | y, k], or Σ r u."""
    log_evidence: Float[Array, " tile"]
    importance: Float[Array, " tile"]
    """p(y) over the density that y was drawn from, which is 1 / Σ r boost."""
    mean_log_density: Float[Array, " tile"]
    """Σ r log p(y | k), which comes with the residuals."""
    accumulate: Callable[[Float[Array, "groups p tile"]], Float[Array, "blocks i p"]]
    """Σ_y r terms, for each sample or for each Gaussian's basis. With residuals, the flow is a factor too."""
    residual_sums: Callable[[Float[Array, "m tile"], Array], Float[Array, "blocks size m"]]
    """Σ_y share r flow (link(u) − centre), for each sample."""
    basis: Float[Array, "blocks 1+m tile"] | None = None
    r: Float[Array, "blocks 1 tile"] | None = None
    """These two are kept for Gaussian components."""

    def error(self, values: Array, component: Int[Array, " tile"]) -> Float[Array, "p tile"]:
        """E[value | y, k] − E[value | y], for one component k in each row."""
        if self.basis is None or self.r is None:
            return values[jnp.divmod(component, values.shape[1])].T - self.sums[0]
        return weighted_sum((jnp.arange(len(values))[:, None, None] == component) - self.r, self.basis, values)

    def contrasts(self, link: Callable[[Array], Array] = lambda mean: mean) -> Float[Array, "groups p tile"]:
        """Each group's mean less the mean of all."""
        return link(self.sums / jnp.maximum(self.masses, LEAST_MASS)[:, None]) - link(self.sums.sum(0))


def weighted_sum(r: Array, basis: Array | None, values: Float[Array, "blocks i p"]) -> Float[Array, "p tile"]:
    """Σ r E[value | y, k]. The barriers stop XLA from transposing the larger operand."""
    r = jax.lax.optimization_barrier((r if basis is None else r * basis[:, : values.shape[1]]).reshape(-1, r.shape[2]))
    return jax.lax.optimization_barrier(matmul(values.reshape(len(r), -1).T, r))


def direct(y: Float[Array, "tile m"], likelihood: AbstractLikelihood, question: Question) -> Posterior:
    """Holds every term. It is accurate for any prior, at any SNR and however far y lies from the components."""
    columns = matmul(jnp.eye(y.shape[1]), y.T)  # After a plain transpose, XLA draws y again for each component.
    groups, values, residuals, boost, *_ = question
    log_density, u, basis, flow = likelihood.terms(columns, residuals)
    logits = safe_log(likelihood.components.weights, NEVER)[..., None] + log_density
    shift = column_max(jax.lax.stop_gradient(logits).reshape(-1, len(y)))
    weights = exp2(LOG2_E * (logits - shift))
    total = weights.sum(1).sum(0)
    r = weights * (1 / total)
    gather = groups.sum_by_class if groups else lambda blocks: blocks.sum(0, keepdims=True)

    def over_tile(contrasts: Float[Array, "blocks m #size tile"], share: Array | int) -> Float[Array, "blocks size m"]:
        # XLA fuses a product with one column into the work before it, and then vectorises neither.
        pairs = weights[:, None] * (contrasts if flow is None else flow * contrasts)
        return matmul(pairs, jnp.stack([share / total] * 2, axis=1))[..., 0].mT

    def accumulate(terms: Array) -> Array:
        terms = terms[groups.block_class] if groups else jnp.broadcast_to(terms, (len(r), *terms.shape[1:]))
        if residuals and flow is not None:
            return over_tile(terms[:, :, None], 1)
        return einsum("bit,bpt->bip", *((r, terms) if basis is None else (basis, r * terms)))

    if values is None:
        sums = gather((weights[:, None] * u).sum(2)) / total
    elif groups:
        sums = gather(einsum("bip,bit->bpt", values, r if basis is None else r * basis))
    else:
        sums = weighted_sum(r, basis, values)[None]

    def residual_sums(centre: Array, share: Array) -> Array:
        contrasts = likelihood.link(u) - centre[:, None]
        return over_tile(contrasts, share)

    masses, mean_log_density = gather(weights.sum(1)) / total, (weights * log_density).sum(1).sum(0) / total
    log_evidence = jnp.log(total) + shift
    importance = jnp.ones(len(y)) if boost is None else total / (weights * boost[..., None]).sum(1).sum(0)
    return Posterior(masses, sums, log_evidence, importance, mean_log_density, accumulate, residual_sums, basis, r)


class Chunks(NamedTuple):
    """Samples in chunks that fit the cache, each of a few blocks."""

    keys: Float[Array, "chunks blocks size keys"]
    """In bits, with log π added to the first, and a 1 after the last."""
    columns: Float[Array, "chunks blocks columns size"]
    """A 1, any boost, and what is averaged."""
    group: Int[Array, "chunks blocks"]
    extent: Float[Array, "chunks 2"] | None
    """The least and the most along the question's axis."""

    def weights(self, queries: Float[Array, "keys tile"]) -> Float[Array, "blocks size tile"]:
        return exp2(matmul(self.keys.reshape(-1, len(queries)), queries)).reshape(*self.keys.shape[:2], -1)


def in_chunks(likelihood: AbstractExpanding, question: Question) -> Chunks:
    """Blocks are kept whole if they have classes or are split among devices. Otherwise samples are dealt out anew."""
    components, features = likelihood.components, likelihood.features()
    (groups, values, residuals, boost, _, axis), (blocks, size, m) = question, components.means.shape
    ones, is_flat = jnp.ones((blocks, size, 1)), not groups and not components.is_sharded
    keys = jnp.concatenate([features[..., : m + 1], ones], axis=2)
    parts = ones, None if boost is None else boost[..., None], features if residuals else values
    rows = keys, jnp.concatenate([part for part in parts if part is not None], axis=2), components.weights[..., None]
    keys, columns, weights = (array.reshape(-1, 1 if is_flat else size, array.shape[2]) for array in rows)
    n_chunks = min(-(-blocks * size // (tiling().samples if axis is None else _SORTED_CHUNK)), len(keys))
    group = groups.block_class if groups else jnp.zeros(len(keys), int)
    (keys, columns, group), weights = split_rows((keys, columns, group), weights, n_chunks)
    places = None if axis is None else matmul(keys[..., 1:-1], axis)
    extent = None if places is None else jnp.stack([places.min((1, 2)), places.max((1, 2))], axis=1)
    keys = LOG2_E * (keys + safe_log(weights, NEVER) * jnp.eye(1, m + 2))
    if is_flat:
        keys, columns, group = keys.swapaxes(1, 2), columns.swapaxes(1, 2), group[:, :1]
    return Chunks(keys, columns.mT, group, extent)


def expanded(
    y: Float[Array, "tile m"], likelihood: AbstractExpanding, question: Question, chunks: Chunks
) -> tuple[Posterior, Bool[Array, ""]]:
    """Attention over samples, with no pass for the largest logit, and whether that was accurate.

    Weights are made a chunk at a time and never kept. Making them twice costs less than fetching them from memory.
    """
    groups, _, residuals, boost, logit_error, axis = question
    blocks, size, m = likelihood.components.means.shape
    headroom = min(m / 2, _MOST_HEADROOM)  # The sample that was sent has a log density near −m/2.
    query, offset = jax.vmap(likelihood.query, out_axes=-1)(y)
    queries = jnp.vstack([query, headroom - offset])

    def weighted(chunk: Chunks, product: Callable[[Array], Array]) -> Array:
        def near() -> Array:
            return product(chunk.weights(queries))

        if axis is None or chunk.extent is None:
            return near()
        places = matmul(y, axis)
        gap = jnp.maximum(chunk.extent[0] - places.max(), places.min() - chunk.extent[1]).clip(0)
        return jax.lax.cond(gap**2 < _FAR + 2 * headroom, near, lambda: jnp.zeros_like(jax.eval_shape(near)))

    @recomputed
    def add(sums: Array, chunk: Chunks) -> tuple[Array, None]:
        part = weighted(chunk, lambda weights: matmul(chunk.columns, weights))
        return sums.at[chunk.group].add(part) if groups else sums + part.sum(0), None

    def accumulate(terms: Array) -> Array:
        terms = (terms / total).mT
        parts = jax.lax.map(recomputed(lambda one: weighted(one, lambda r: matmul(r, terms[one.group]))), chunks)
        return parts.reshape(-1, terms.shape[2])[: blocks * size].reshape(blocks, size, -1)

    def residual_sums(centre: Array, share: Array) -> Array:
        sums = accumulate(jnp.vstack([share, centre * share])[None])
        return likelihood.link(likelihood.features()[..., -m:]) * sums[..., :1] - sums[..., 1:]

    sums = jax.lax.scan(add, jnp.zeros((groups.n_classes if groups else 1, chunks.columns.shape[2], len(y))), chunks)[0]
    total = jnp.maximum(sums[:, 0].sum(0), _LEAST_EVIDENCE)
    masses, means, importance = sums[:, 0] / total, sums[:, 1:] / total, jnp.ones(len(y))
    if boost is not None:
        means, importance = means[:, 1:], 1 / jnp.maximum(means[:, 0].sum(0), LEAST_MASS)
    log_evidence, mean_log_density = jnp.log(total) - headroom, jnp.zeros(len(y))
    if residuals:
        means, mean_log_density = means[:, -m:], (query * means[:, : m + 1].sum(0)).sum(0) - offset
    posterior = Posterior(masses, means, log_evidence, importance, mean_log_density, accumulate, residual_sums)
    return posterior, jnp.all((offset * jnp.finfo(y.dtype).eps < logit_error) & (total > _LEAST_EVIDENCE))
