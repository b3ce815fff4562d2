"""What the two informations share: the theorems give their gradients."""

from typing import Any

import jax.numpy as jnp
from jaxtyping import Array, Inexact, PRNGKeyArray

from jaxmi import information
from jaxmi.kernels.theorems import Estimate
from jaxmi.objectives.base import AbstractObjective


class AbstractInformation(AbstractObjective):
    def loss_and_gradient(self, A: Inexact[Array, "m d"], key: PRNGKeyArray, n: int) -> tuple[Array, Array]:
        value, gradient = information.value_and_gradient(A, self.model, self.channel, key, self.uses_labels, n)
        return -value, -gradient

    def estimate(self, A: Inexact[Array, "m d"], key: PRNGKeyArray, n: int) -> Estimate:
        return information.white_information(self.channel.whiten(A), self.model, key, self.uses_labels, n, self.channel)

    def least_loss(self, A: Array) -> Any:
        """Minus the capacity of the channel at the energy that A spends."""
        z = self.model.measure(self.channel.whiten(A))
        energy = (z.weights * jnp.square(z.means).sum(2)).sum()
        energy += 0 if z.roots is None else z.weights[:, 0] @ jnp.square(z.roots).sum((1, 2))
        return -z.means.shape[2] / 2 * jnp.log1p(energy / z.means.shape[2])
