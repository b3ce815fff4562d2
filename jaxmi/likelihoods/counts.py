"""Photon counts: y_i ~ Poisson(λ_i).

The gradient in λ_k is E[r_k (log λ̄_class − log λ̄)] (Wang, Carlson, Rodrigues, Calderbank and Carin, 2013). So the
residual is λ over any reference, less one. Near that reference, float32 keeps its precision at any count.
"""

import dataclasses
from typing import Any, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxmi import checks
from jaxmi.archive import replaced
from jaxmi.effects.shot import Shot, poisson
from jaxmi.errors import InputError
from jaxmi.kernels.components import Components, safe_log
from jaxmi.kernels.likelihood import AbstractDiscrete, AbstractExpanding, Terms
from jaxmi.kernels.tiles import einsum, short_sum

_DARKEST = 1e-15  # The least rate, so that its logarithm is finite.
_ROUNDINGS = 64  # A rate that is negative by fewer of these may really be zero.
_NEAR = 0.25  # Up to this |λ − y| / (λ + y), five terms of the series leave an error under 1e-7 of the deviance.


def deviance(rate: Array, count: Array) -> Array:
    """log p(y | y) − log p(y | λ) = λ − y − y log(λ / y), with log(λ / y) = 2 atanh(w) where that would cancel."""
    excess = rate - count
    w = excess / (rate + count)
    series = sum(jnp.square(w) ** k / (2 * k + 1) for k in range(1, 6))
    return jnp.where(
        jnp.abs(w) < _NEAR, w * (excess - 2 * count * series), excess - count * (jnp.log(rate) - safe_log(count))
    )


class Counts(AbstractDiscrete, AbstractExpanding):
    unit: Float[Any, " m"]
    dark: Float[Any, ""]
    components: Components
    typical: Float[Array, " m"]
    """The mean rate. This and the components come with `given`."""
    is_placed: bool = eqx.field(static=True)

    def __init__(self, effect: Shot, noise: Any, m: int):
        if effect.paired:
            raise InputError("A `paired` Shot has no exact form. Give each exposure a row of its own.")
        if not checks.is_traced(noise) and np.any(noise):
            raise InputError(
                "Shot noise has no exact form with Gaussian noise as well, so `noise_cov` must be 0. Read noise acts "
                "much like a `dark` signal of its variance over `quantum`, and jaxmi.fit simulates both."
            )
        xp = checks.namespace(noise)
        self.unit = xp.full(m, xp.where(xp.any(noise), np.nan, effect.quantum))  # Compiled code cannot raise.
        self.dark, self.is_placed = np.asarray(effect.dark / effect.quantum), False
        self.components = self.typical = None  # type: ignore[assignment]

    def given(self, components: Components, is_placed: bool) -> Self:
        """As in the simulator, a negative rate is no light. A rate of zero keeps its derivative from above."""
        rates, fixed = components.means + self.dark, jax.lax.stop_gradient
        typical = fixed(einsum("bs,bsi->i", components.weights, rates.clip(_DARKEST)))
        rounding = jnp.finfo(rates.dtype).eps * typical + _DARKEST  # Rates are held as differences from their mean.
        change = jnp.where(rates > -_ROUNDINGS * rounding, rates - fixed(rates), 0)
        lit = dataclasses.replace(components, means=fixed(jnp.maximum(rates, rounding)) + change)
        return replaced(self, components=lit, typical=typical, is_placed=is_placed)

    def outcomes(self, y: Any) -> Any:
        if not checks.is_traced(y) and y.min() < 0:
            raise InputError(f"Under shot noise `y` counts photons, with its dark signal left in, but has {y.min():g}.")
        return y / self.unit.astype(y.dtype)

    def positions(self) -> Array:
        return 2 * jnp.sqrt(self.components.means)  # Its noise has a variance near one at any rate.

    def measure(self, component: Array, normal: Array) -> Array:
        return poisson(jax.lax.stop_gradient(self.mean(component)), normal)

    def log_density(self, z: Array, y: Array) -> Array:
        return -deviance(z, y).sum()

    def step(self, z: Array, y: Array) -> tuple[Array, Array]:
        return jnp.ones_like(y), jnp.ones_like(y)

    def terms(self, y: Array, residuals: bool) -> Terms:
        def compare(rate: Array, count: Array, typical: Array) -> tuple[Array, Array]:
            reference = jnp.where(count > 0, count, jnp.minimum(typical, 1))
            return deviance(rate, count), (rate - reference) * (1 / reference)

        deviances, u = self.over_pairs(compare, y, self.typical)
        return Terms(-short_sum(deviances), u)

    def features(self) -> Array:
        """The log density is (y − typical) log(λ / typical) − deviance(λ, typical) − deviance(typical, y)."""
        rates = self.components.means
        u = (rates - self.typical) / self.typical
        logs = jnp.where(u > -0.5, self.link(u), jnp.log(rates / self.typical))
        return jnp.concatenate([-deviance(rates, self.typical).sum(2, keepdims=True), logs, u], axis=2)

    def query(self, y: Array) -> tuple[Array, Array]:
        return jnp.pad(y - self.typical, (1, 0), constant_values=1), deviance(self.typical, y).sum()
