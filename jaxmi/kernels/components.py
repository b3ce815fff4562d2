"""The one form that every prior takes: weighted Gaussian components, of which a sample is the limiting case."""

import dataclasses
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from jaxmi.kernels.factors import Gaussians, factorise, whiten
from jaxmi.kernels.likelihood import AbstractExpanding, Terms
from jaxmi.kernels.tiles import einsum, matmul, short_sum

NEVER = -1e30  # The log of a weight of zero: finite, yet so low that its component never counts.
LEAST_MASS = 1e-18  # A floor under a probability that divides. Its square is still a normal float32.


class Components(eqx.Module):
    """Components in blocks that each belong to one class, so that sums within classes are matrix products.

    Samples have no `roots`. Gaussians come one to a block, with covariance `roots.T @ roots`: this square-root form
    stays positive definite in float32 at any SNR.
    """

    weights: Float[Any, "blocks size"]
    means: Float[Any, "blocks size d"]
    roots: Float[Any, "blocks rank d"] | None
    block_class: Int[Any, " blocks"]
    n_classes: int = eqx.field(static=True)
    is_sharded: bool = eqx.field(static=True, default=False)
    """Each block is split among the devices, which then all work on the same rows of y."""

    def transform(self, matrix: Float[Array, "m d"] | None) -> "Components":
        """The components of `matrix @ v`, where v has these components. None is the identity."""
        if matrix is None:
            return self
        roots = None if self.roots is None else matmul(self.roots, matrix.T)
        return dataclasses.replace(self, means=matmul(self.means, matrix.T), roots=roots)

    def widened(self, roots: Float[Array, "#blocks rank m"]) -> "Components":
        """Gaussian components with these further rows in their roots."""
        assert self.roots is not None
        roots = jnp.broadcast_to(roots, (len(self.roots), *roots.shape[-2:]))
        return dataclasses.replace(self, roots=jnp.concatenate([self.roots, roots], axis=1))

    def sum_by_class(self, blocks: Float[Array, "blocks ..."]) -> Float[Array, "classes ..."]:
        return jax.ops.segment_sum(blocks, self.block_class, self.n_classes, indices_are_sorted=True)

    @property
    def class_weights(self) -> Float[Array, " classes"]:
        return self.sum_by_class(self.weights.sum(1))


class GaussianLikelihood(AbstractExpanding):
    """y = z + N(0, I), and so N(z_k, K_k) under component k. The residual is K⁻¹(z − y)."""

    components: Components
    gaussians: Gaussians | None
    is_placed: bool = eqx.field(static=True)

    def __init__(self, components: Components, *, is_placed: bool = False) -> None:
        self.components = components
        self.gaussians = None if components.roots is None else factorise(components.roots)
        self.is_placed = is_placed

    def measure(self, component: Array, normal: Array) -> Array:
        if self.gaussians is not None:
            normal = (normal[:, None] * self.gaussians.factor[component]).sum(0)
        return self.mean(component) + normal

    def terms(self, y: Array, residuals: bool) -> Terms:
        return jax.vmap(self._compare, -1, -1)(y)

    def _compare(self, y: Float[Array, " m"]) -> Terms:
        z, gaussians = self.components.means, self.gaussians
        if gaussians is None:
            u = z.mT - y[:, None]
            return Terms(-0.5 * short_sum(jnp.square(u)), u)
        basis, log_density = whiten(y, z[:, 0], gaussians.whitener.mT, gaussians.information)
        u = einsum("bij,bj->bi", jnp.pad(-gaussians.whitener, ((0, 0), (0, 0), (1, 0))), basis)
        return Terms(log_density[:, None], u[..., None], basis)

    def link(self, u: Array) -> Array:
        return u

    def positions(self) -> Array:
        return self.components.means

    def features(self) -> Array:
        z = self.components.means
        return jnp.concatenate([-0.5 * jnp.square(z).sum(2, keepdims=True), z], axis=2)

    def query(self, y: Array) -> tuple[Array, Array]:
        return jnp.pad(y, (1, 0), constant_values=1), 0.5 * jnp.square(y).sum()


def safe_log(array: Array, at_zero: float = 0.0) -> Array:
    """A logarithm whose value and derivative are finite at zero."""
    return jnp.where(array > 0, jnp.log(jnp.where(array > 0, array, 1)), at_zero)


def entropy(weights: Array) -> Float[Array, ""]:
    return -(weights * safe_log(weights)).sum()
