"""The mixture's exact posterior, one reading at a time. Components lie along the last axis, which vectorises."""

from typing import Any, NamedTuple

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
    """The next reading of some rows under some components."""

    means: Float[Array, "k rows"]
    variances: Float[Array, "k rows"]
    unknown: Float[Array, "k rows"]
    """The share s of e's variance that earlier readings of the same row have left."""
    slopes: Float[Array, "k r rows"]
    """loadings @ roots. The reading has s times these slopes on the whitened factors."""


def dot(a: Any, b: Any) -> Any:
    """Σ a[i] b[i]. Written out and fused with nothing else, it is several times faster on a CPU than a reduction."""
    a, b = jax.lax.optimization_barrier((a, b))
    return jax.lax.optimization_barrier(sum(a[i] * b[i] for i in range(len(a))))


def _next_reading(mean: Array, lasting: Array, noise: Array, times: Array, average: Array) -> tuple[Array, ...]:
    """Its mean, its variance for known u, and s = noise / (noise + n var e).

    After n readings of mean ȳ, it is s (mean + u·loadings) + (1 − s) ȳ + N(0, s var e + noise).
    """
    unknown = noise / (noise + times * lasting)
    return average + unknown * (mean - average), unknown * lasting + noise, unknown


class Posterior(eqx.Module):
    """A mixture, with copies that keep each row's numbers together in memory."""

    mixture: Mixture
    loadings: Float[Any, "pool r k"]
    diagonals: Float[Any, "pool 3 k"]
    """The mean, and the variances of e and of the noise."""
    target_grams: Float[Any, "k r r"]
    most_read: int = eqx.field(static=True)
    """How many different rows a scene can read."""

    def __init__(self, mixture: Mixture, n_readings: int):
        self.mixture, self.loadings = mixture, np.ascontiguousarray(mixture.loadings.T)
        self.diagonals = np.stack([mixture.means.T, mixture.lasting.T, mixture.noise.T], 1)
        self.target_grams = mixture.target_loadings @ mixture.target_loadings.mT
        self.most_read = min(n_readings, len(self.loadings))

    def prior(self) -> Belief:
        n_rows, r, k = self.loadings.shape
        roots = jnp.broadcast_to(jnp.eye(r, dtype=jnp.float32)[..., None], (r, r, k))
        zeros = jnp.zeros(n_rows, jnp.float32)
        return Belief(self.mixture.log_weights, jnp.zeros((r, k), jnp.float32), roots, zeros, zeros)

    def _of(self, belief: Belief, rows: Array) -> tuple[Array, Array, Array]:
        """Each component's mean of these rows given u's, and the variances of e and of the noise."""
        means, lasting, noise = jnp.moveaxis(self.diagonals[rows], -2, 0)
        return means + dot(jnp.moveaxis(self.loadings[rows], -2, 0), belief.means), lasting, noise

    def of_rows(self, belief: Belief, rows: Int[Array, " rows"]) -> Forecast:
        """A few rows under every component."""
        loadings, history = self.loadings[rows], (belief.times[rows, None], belief.averages[rows, None])
        means, rest, unknown = _next_reading(*self._of(belief, rows), *history)
        slopes = dot(loadings.swapaxes(0, 1), belief.roots[:, :, None])
        return Forecast(means.T, (unknown**2 * dot(slopes, slopes) + rest).T, unknown.T, slopes.transpose(2, 0, 1))

    def of_components(self, belief: Belief, some: Int[Array, " k"]) -> Forecast:
        """Every row under a few components."""
        mixture, factors = self.mixture, jnp.concatenate([belief.means[:, None, some], belief.roots[..., some]], 1)
        found = einsum("rsk,krp->ksp", factors, mixture.loadings[some])
        diagonals = mixture.means[some] + found[:, 0], mixture.lasting[some], mixture.noise[some]
        means, rest, unknown = _next_reading(*diagonals, belief.times, belief.averages)
        slopes = found[:, 1:].swapaxes(0, 1)
        return Forecast(means, unknown**2 * dot(slopes, slopes) + rest, unknown, found[:, 1:])

    def at_means(self, belief: Belief, some: Int[Array, " k"]) -> Forecast:
        """`of_components` as if each one's factors were known, which takes a fraction of the time."""
        mixture, loadings = self.mixture, self.mixture.loadings[some]
        means = mixture.means[some] + sum(
            belief.means[i, some, None] * loadings[:, i] for i in range(len(belief.means))
        )
        diagonals = means, mixture.lasting[some], mixture.noise[some]
        means, rest, unknown = _next_reading(*diagonals, belief.times, belief.averages)
        return Forecast(means, rest, unknown, loadings[:, :0])

    def observe(self, belief: Belief, row: Int[Array, ""], y: Float[Array, ""]) -> Belief:
        """Bayes' rule for the weights, and Potter's rank-one update of each component. `NONE` changes nothing."""
        real, times, average = row != NONE, belief.times[row], belief.averages[row]
        mean, rest, unknown = _next_reading(*self._of(belief, row), times, average)
        slopes = unknown * dot(self.loadings[row], belief.roots)
        variance = dot(slopes, slopes) + rest
        gain = real * dot(belief.roots.swapaxes(0, 1), slopes) / variance
        surprise = (jnp.log(variance) + (y - mean) ** 2 / variance) / 2
        log_weights = belief.log_weights - real * self.mixture.power * surprise
        return Belief(
            log_weights - log_weights.max(),
            belief.means + gain * (y - mean),
            belief.roots - gain[:, None] * (slopes / (1 + jnp.sqrt(rest / variance))),
            belief.times.at[row].add(real),
            belief.averages.at[row].add(real * (y - average) / (times + 1)),
        )

    def by_class(self, weights: Float[Array, " k"], codes: Int[Array, " k"]) -> Float[Array, "classes k"]:
        return (codes == jnp.arange(self.mixture.n_classes)[:, None]) * weights

    def probabilities(self, belief: Belief) -> Float[Array, " classes"]:
        return self.by_class(belief.weights, self.mixture.codes).sum(1)

    def estimate(self, belief: Belief) -> Float[Array, " q"]:
        """The posterior mean of the targets."""
        mixture, weights = self.mixture, belief.weights
        loadings = mixture.target_loadings.reshape(belief.means.size, -1)
        means = matmul(weights, mixture.target_means) + matmul((belief.means * weights).T.ravel(), loadings)
        if mixture.shared is None:
            return means
        times, rows = jax.lax.top_k(belief.times, self.most_read)
        expected, lasting, noise = self._of(belief, rows)
        surprises = (belief.averages[rows, None] - expected) * times[:, None] / (noise + times[:, None] * lasting)
        return means.at[rows].add(matmul(mixture.shared[:, rows].T * surprises, weights))
