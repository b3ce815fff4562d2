"""The mixture's exact posterior, one reading at a time. Components lie along the last axis, which vectorises."""

from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from jaxmi.adaptive.menu import NONE
from jaxmi.adaptive.mixture import Mixture
from jaxmi.kernels.tiles import einsum, matmul


class Belief(NamedTuple):
    """Within component k, the factors u are N(means, roots rootsᵀ). The square root stays definite in float32."""

    log_weights: Float[Array, " k"]
    means: Float[Array, "r k"]
    roots: Float[Array, "r r k"]
    times: Float[Array, " pool"]
    """How often each row has been read."""
    averages: Float[Array, " pool"]

    @property
    def weights(self) -> Float[Array, " k"]:
        return jax.nn.softmax(self.log_weights)


class Forecast(NamedTuple):
    """The next reading of some rows under some components: mean + slopes·v + N(0, rest), for standard normal v."""

    means: Float[Array, "k rows"]
    slopes: Float[Array, "k r rows"]
    rest: Float[Array, "k rows"]
    unknown: Float[Array, "k rows"]
    """The share of e's variance that earlier readings of the same row have left."""

    @property
    def variances(self) -> Float[Array, "k rows"]:
        return jnp.square(self.slopes).sum(1) + self.rest


def _repeated(means: Array, slopes: Array, lasting: Array, noise: Array, times: Array, averages: Array) -> Forecast:
    """After n readings of mean ȳ, expect s (mean + u·loadings) + (1 − s) ȳ, with s = noise / (noise + n var e)."""
    unknown = noise / (noise + times * lasting)
    return Forecast(
        averages + unknown * (means - averages), slopes * unknown[:, None], unknown * lasting + noise, unknown
    )


class Posterior(eqx.Module):
    """A mixture, with copies that keep each row's numbers together in memory."""

    mixture: Mixture
    loadings: Float[Array, "pool r k"]
    diagonals: Float[Array, "pool 3 k"]
    """The mean, and the variances of e and of the noise."""
    target_grams: Float[Array, "k r r"]

    def __init__(self, mixture: Mixture):
        self.mixture, self.loadings = mixture, mixture.loadings.T
        self.diagonals = np.stack([mixture.means.T, mixture.lasting.T, mixture.noise.T], 1)  # type: ignore[assignment]
        self.target_grams = mixture.target_loadings @ mixture.target_loadings.mT

    def prior(self) -> Belief:
        n_rows, r, k = self.loadings.shape
        roots = jnp.broadcast_to(jnp.eye(r, dtype=jnp.float32)[..., None], (r, r, k))
        zeros = jnp.zeros(n_rows, jnp.float32)
        return Belief(self.mixture.log_weights, jnp.zeros((r, k), jnp.float32), roots, zeros, zeros)

    def of_rows(self, belief: Belief, rows: Int[Array, " rows"]) -> Forecast:
        """A few rows under every component."""
        loadings, (means, lasting, noise) = self.loadings[rows], self.diagonals[rows].transpose(1, 2, 0)
        slopes = sum(loadings[:, i, None] * root for i, root in enumerate(belief.roots))
        means += (loadings * belief.means).sum(1).T
        return _repeated(means, jnp.transpose(slopes), lasting, noise, belief.times[rows], belief.averages[rows])

    def of_components(self, belief: Belief, some: Int[Array, " k"]) -> Forecast:
        """Every row under a few components."""
        mixture, factors = self.mixture, jnp.concatenate([belief.means[:, None, some], belief.roots[..., some]], 1)
        found = einsum("rsk,krp->ksp", factors, mixture.loadings[some])
        means, lasting, noise = mixture.means[some] + found[:, 0], mixture.lasting[some], mixture.noise[some]
        return _repeated(means, found[:, 1:], lasting, noise, belief.times, belief.averages)

    def observe(self, belief: Belief, row: Int[Array, ""], y: Float[Array, ""]) -> Belief:
        """Bayes' rule for the weights, and Potter's rank-one update of each component. `NONE` changes nothing."""
        forecast, real = self.of_rows(belief, row[None]), row != NONE
        slopes, variance, rest = forecast.slopes[..., 0].T, forecast.variances[:, 0], forecast.rest[:, 0]
        error, gain = y - forecast.means[:, 0], real * (belief.roots * slopes).sum(1) / variance
        log_weights = belief.log_weights - 0.5 * real * (jnp.log(variance) + error**2 / variance)
        times = belief.times[row] + 1
        return Belief(
            log_weights - log_weights.max(),
            belief.means + gain * error,
            belief.roots - gain[:, None] * (slopes / (1 + jnp.sqrt(rest / variance))),
            belief.times.at[row].add(real),
            belief.averages.at[row].add(real * (y - belief.averages[row]) / times),
        )

    def by_class(self, weights: Float[Array, " k"], codes: Int[Array, " k"]) -> Float[Array, "classes k"]:
        return (codes == jnp.arange(self.mixture.n_classes)[:, None]) * weights

    def probabilities(self, belief: Belief) -> Float[Array, " classes"]:
        return self.by_class(belief.weights, self.mixture.codes).sum(1)

    def target_means(self, belief: Belief) -> Float[Array, "k q"]:
        mixture = self.mixture
        means = mixture.target_means + einsum("rk,krq->kq", belief.means, mixture.target_loadings)
        if mixture.own is None:
            return means
        left = belief.averages - mixture.means - einsum("rk,krp->kp", belief.means, mixture.loadings)
        known = belief.times * mixture.lasting
        return means + mixture.own * left * known / (known + mixture.noise)

    def estimate(self, belief: Belief) -> Float[Array, " q"]:
        return matmul(belief.weights, self.target_means(belief))
