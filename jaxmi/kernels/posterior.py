"""The kernel: a statistic of the posterior, applied to measurements a tile at a time and on every device."""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, PyTree

from jaxmi.kernels import devices
from jaxmi.kernels.likelihood import AbstractDiscrete, AbstractExpanding, AbstractLikelihood
from jaxmi.kernels.responsibilities import Posterior, Question, direct, expanded, in_chunks
from jaxmi.kernels.tiles import Result, TileFunction, over_tiles, tiling

Statistic = Callable[[Posterior, PyTree, Float[Array, " tile"]], Result]


@jax.custom_batching.custom_vmap
def _in_whole_batch(holds: Bool[Array, ""]) -> Bool[Array, ""]:
    """One answer for all of a `vmap`. With an answer for each, `cond` would run both its branches."""
    return holds


_in_whole_batch.def_vmap(lambda _, __, holds: (_in_whole_batch(holds.all()), False))


def over_measurements(function: TileFunction, likelihood: AbstractLikelihood, rows: PyTree) -> Result:
    """`function(rows, share)` with equal shares that add up to one, on as many devices as may take part."""
    n = len(jax.tree.leaves(rows)[0])
    alone = likelihood.is_placed or likelihood.components.is_sharded
    return function(rows, jnp.full(n, 1 / n)) if alone else devices.over_rows(function, rows, jnp.full(n, 1 / n))


def posterior_statistic(
    statistic: Statistic, likelihood: AbstractLikelihood, question: Question, y: Array, extras: PyTree = None
) -> Result:
    """Apply `statistic(posterior, extras, share)` to the rows of y, a tile at a time.

    `share` is 1/n for each row, so the sums that come back are means. Memory grows with the components and with the
    rows, never with their product.
    """
    components, groups, values = likelihood.components, question.groups, question.values
    blocks, size, m = components.means.shape
    p = m if values is None else values.shape[2]

    def apply(posterior: Posterior, extras: PyTree, share: Array) -> Result:
        if isinstance(likelihood, AbstractDiscrete):
            # The draws stay put, so a derivative sees p(y) over a fixed density.
            importance, log_evidence = jax.lax.stop_gradient((posterior.importance, posterior.log_evidence))
            posterior = posterior._replace(importance=importance * jnp.exp(posterior.log_evidence - log_evidence))
        return statistic(posterior, extras, share)

    def directly(rows: tuple[Array, PyTree], share: Array) -> Result:
        def one(rows: tuple[Array, PyTree], share: Array) -> Result:
            return apply(direct(rows[0], likelihood, question), rows[1], share)

        return over_tiles(one, rows, share, max(blocks * size * m, p * (blocks if groups else 1)))

    def by_expansion(likelihood: AbstractExpanding, rows: tuple[Array, PyTree], share: Array) -> Result:
        chunks = in_chunks(likelihood, question)

        def one(rows: tuple[Array, PyTree], share: Array) -> Result:
            posterior, is_accurate = expanded(rows[0], likelihood, question, chunks)
            result = apply(posterior, rows[1], share)
            return jax.lax.cond(_in_whole_batch(is_accurate), lambda: result, lambda: directly(rows, share))

        _, each, length, _ = chunks.keys.shape
        return over_tiles(one, rows, share, max(each * length, p * (max(each, groups.n_classes) if groups else 1)))

    has_many_samples = likelihood.gaussians is None and len(y) * blocks * size > tiling().least_pairs
    if has_many_samples and isinstance(likelihood, AbstractExpanding):
        return over_measurements(partial(by_expansion, likelihood), likelihood, (y, extras))
    return over_measurements(directly, likelihood, (y, extras))
