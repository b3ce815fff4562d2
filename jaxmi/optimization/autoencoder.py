"""An encoder and a decoder, trained together through the noise at a fixed energy."""

from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float, Int, PRNGKeyArray

from jaxmi.effects.base import Signal, simulate
from jaxmi.effects.simulation import Effects, random_normals
from jaxmi.kernels.devices import over_batch
from jaxmi.kernels.tiles import matmul
from jaxmi.optimization.loop import AbstractTask
from jaxmi.optimization.network import Network

# Orthogonalised updates end at a lower error than Adam does in the same time.
MUON = optax.contrib.muon(1.0, weight_decay=0.01, ns_steps=3, beta=0.9)
BATCH = 512

Pair = tuple[Network, Network]


class Autoencoding(AbstractTask):
    """The squared error of a linear link plus the networks' corrections to each end of it.

    Each row is blended with a random neighbour from its cluster, in a way that keeps the cluster's mean and
    covariance. That gives endless new rows, so the networks cannot memorise the few that carry most of the error.
    """

    rows: Float[Any, "rows inputs+targets"]
    """Sorted by cluster."""
    clusters: Int[Any, " rows"]
    cluster_bounds: Int[Any, "clusters 2"]
    """The first row, and the number of rows."""
    cluster_means: Float[Any, "clusters inputs+targets"]
    n_rows: int
    blend: float
    energy: float
    linear_encoder: Float[Any, "inputs m"]
    encoder_scale: Float[Any, ""]
    received_gain: Float[Any, " m"]
    linear_decoder: Float[Any, "m targets"]
    decoder_scale: Float[Any, " targets"]
    effects: Effects | None = eqx.field(default=None, kw_only=True)
    """The whole detector, if it is more than white noise."""

    def _loss(self, networks: Pair, normals: list[Array], batch: tuple[Array, Array]) -> Float[Array, ""]:
        (encoder, decoder), (rows, noise) = networks, batch
        inputs, targets = jnp.split(rows, [len(self.linear_encoder)], axis=1)
        z = matmul(inputs, self.linear_encoder) + self.encoder_scale * encoder(inputs)
        z -= z.mean(0)
        z *= jnp.sqrt(self.energy / jnp.square(z).sum(1).mean())
        y = z + noise if self.effects is None else simulate(self.effects, z, normals, Signal(jnp.eye(z.shape[1]), z))
        y *= self.received_gain
        estimates = matmul(y, self.linear_decoder) + self.decoder_scale * decoder(y)
        return jnp.square(estimates - targets).sum(1).mean()

    def value_and_gradient(self, parameters: Pair, key: PRNGKeyArray) -> tuple[Array, Pair]:
        m = len(self.received_gain)
        uniform = jax.random.uniform(key, (BATCH, m + 3), jnp.float32, minval=2.0**-23)
        own = jnp.minimum((uniform[:, 0] * self.n_rows).astype(int), self.n_rows - 1)
        first, size = self.cluster_bounds[self.clusters[own]].T
        other = first + jnp.minimum((uniform[:, 1] * size).astype(int), size - 1)
        centre, share = self.cluster_means[self.clusters[own]], self.blend * (2 * uniform[:, 2:3] - 1)
        rows = centre + jnp.sqrt(1 - share**2) * (self.rows[own] - centre) + share * (self.rows[other] - centre)
        noise = 2**0.5 * jax.lax.erf_inv(2 * uniform[:, 3:] - 1)
        shapes = [(one.normals_per_value, *noise.shape) for one in self.effects or ()]
        normals = random_normals(shapes, jax.random.fold_in(key, 1)) if shapes else []
        return over_batch(
            jax.value_and_grad(lambda pair, batch: self._loss(pair, normals, batch)), parameters, (rows, noise)
        )
