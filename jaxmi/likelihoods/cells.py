"""A quantiser after Gaussian noise: y_i is the number of the cell that z_i + N(0, 1) falls in.

Moving z carries probability φ(x) over each edge, where x is the edge's distance from z. So the gradient in z_k is a sum
over edges of φ(x) times the change in log(r_class / π_class) across the edge. That change is log ρ̄_class − log ρ̄, where
ρ = p(next cell | z) / p(this cell | z) is averaged over the posterior. The residual is ρ − 1.

Each cell accounts for its edge towards the middle, so the wide cells at the ends are never reached from a narrow one.
"""

import dataclasses
import math
from typing import Any, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxmi import checks
from jaxmi.archive import replaced
from jaxmi.effects.quantiser import Quantiser
from jaxmi.errors import InputError
from jaxmi.kernels.components import Components
from jaxmi.kernels.likelihood import AbstractDiscrete, Terms
from jaxmi.kernels.tiles import einsum, matmul, short_sum

_NARROW = 0.1  # In a narrower cell, a difference of Φ loses too many digits, and six terms of a series lose none.
_FAR = 10.0  # Standard deviations. A cell this far away has a chance below the floor.
_FLOOR = 1e-23  # Under each chance in the gradient. It keeps r ρ right where r alone would underflow.
_ENDLESS = 1e15  # The width of a cell at the end of the range.
_TABLE_CELLS, _TABLE_ENTRIES = 32, 2**24  # Up to these, looking each cell up is faster than working it out.


@jax.custom_jvp
def _held(width: Array) -> Array:
    return width


@_held.defjvp
def _refuse(*_: Any) -> Any:
    raise InputError("Under a Quantiser there is no derivative in `noise_cov`. Take a finite difference with one key.")


def _chance(low: Array, high: Array) -> Array:
    """Φ(high) − Φ(low), from the two smaller tails."""
    a, b = (jax.lax.erfc(jnp.minimum(jnp.abs(x), 2 * _FAR) / 2**0.5) / 2 for x in (low, high))
    return jnp.where(low >= 0, a - b, jnp.where(high < 0, b - a, 1 - a - b))


def _series(x: Array, width: Array) -> tuple[Array, Array]:
    """The even and odd parts of (Φ(x) − Φ(x − width)) / (width φ(x)) = Σ Heₙ(x) widthⁿ / (n + 1)!."""
    width = jnp.minimum(width, _NARROW)
    terms = [jnp.ones_like(x), x.clip(-_FAR, _FAR) * width]
    for n in range(1, 5):
        terms.append(terms[1] * terms[n] - n * width**2 * terms[n - 1])
    even, odd = (sum(terms[n] / math.factorial(n + 1) for n in range(first, 6, 2)) for first in (0, 1))
    return jnp.asarray(even), jnp.asarray(odd)


class Cells(AbstractDiscrete):
    unit: Float[Any, " m"]
    middle: Float[Any, " m"]
    width: Float[Any, " m"]
    """These two, like z, are in standard deviations of the noise."""
    count: int = eqx.field(static=True)
    components: Components
    tables: tuple[Float[Array, "blocks m size cells"], ...] | None
    """These two come with `given`."""
    is_placed: bool = eqx.field(static=True)

    def __init__(self, effect: Quantiser, noise: Any, m: int):
        if effect.low is None or effect.high is None:
            raise InputError("The Quantiser in `effects` needs its `low` and `high`. Only jaxmi.fit chooses a range.")
        is_known, xp = not checks.is_traced(noise), checks.namespace(noise)
        if noise.ndim == 2 and not (is_known and np.array_equal(noise, np.diag(noise.diagonal()))):
            raise InputError("A Quantiser has no exact form in correlated noise. Give `noise_cov` as variances.")
        variances = xp.broadcast_to(noise.diagonal() if noise.ndim == 2 else noise, m)
        if is_known and variances.min() <= 0:
            raise InputError("A Quantiser has an exact form only after Gaussian noise: `noise_cov` must be positive.")
        self.unit, self.count, self.is_placed = xp.sqrt(variances), 2**effect.bits, False
        self.middle = (effect.low + effect.high) / 2 / self.unit
        self.width = (effect.high - effect.low) / self.count / self.unit
        self.components = self.tables = None  # type: ignore[assignment]

    def given(self, components: Components, is_placed: bool) -> Self:
        centred = dataclasses.replace(components, means=components.means - self.middle)
        cells = replaced(self, width=_held(self.width), components=centred, is_placed=is_placed)
        if self.count > _TABLE_CELLS or self.count * centred.means.size > _TABLE_ENTRIES:
            return cells
        every = jnp.broadcast_to(jnp.arange(self.count) * 1.0, (len(self.width), self.count))
        return replaced(cells, tables=cells.over_pairs(cells._compare, every, cells.width))

    def outcomes(self, y: Any) -> Any:
        xp = checks.namespace(y, self.unit)
        return xp.floor((y / self.unit - self.middle) / self.width + self.count / 2).clip(0, self.count - 1)

    def positions(self) -> Array:
        return self.components.means

    def measure(self, component: Array, normal: Array) -> Array:
        cell = jnp.floor((self.mean(component) + normal) / self.width) + self.count / 2
        return jax.lax.stop_gradient(cell.clip(0, self.count - 1))

    def _compare(self, z: Array, cell: Array, width: Array) -> tuple[Array, Array, Array, Array]:
        """log p, the same with a floor, the residual, and the signed flow over the inner edge as a share of p."""
        inward = jnp.where(cell < self.count / 2, 1.0, -1.0)
        edge, is_end = cell + (1 + inward) / 2 - self.count / 2, (cell == 0) | (cell == self.count - 1)
        x, own_width = inward * (edge * width - z), jnp.where(is_end, _ENDLESS, width)
        next_width = width if self.count > 2 else own_width
        density, (even, odd) = jnp.exp(-jnp.square(x) / 2) / math.sqrt(2 * math.pi), _series(x, width)
        own = jnp.where(own_width < _NARROW, density * width * (even + odd), _chance(x - own_width, x))
        following = jnp.where(next_width < _NARROW, density * width * (even - odd), _chance(x, x + next_width))
        # A constant factor in ρ cancels, and this one keeps it near one.
        ratio = (following + _FLOOR) / (own + _FLOOR) * (jnp.minimum(own_width, 1) / jnp.minimum(next_width, 1))
        u = jnp.where(own_width < _NARROW, -2 * odd / (even + odd), ratio - 1)
        flow = inward * jnp.where(edge == 0, 0.5, 1) * density / (own + _FLOOR)  # Both its cells count the middle edge.

        gap = jnp.maximum(jnp.maximum(-x, x - own_width), 1)
        slope = gap + 1 / gap  # Of log Φ, far out in its tail.
        tail = jnp.log(-jnp.expm1(-slope * own_width) / slope / math.sqrt(2 * math.pi)) - jnp.square(gap) / 2
        floored = jnp.log(own + _FLOOR)
        return jnp.where(own > 1e6 * _FLOOR, floored, tail), floored, u, flow

    def log_density(self, z: Array, y: Array) -> Array:
        return self._compare(z, y, self.width)[0].sum()

    def step(self, z: Array, y: Array) -> tuple[Array, Array]:
        return jnp.where(y < self.count / 2, 1.0, -1.0), self._compare(z, y, self.width)[3]

    def terms(self, y: Array, residuals: bool) -> Terms:
        if self.tables is None:
            exact, floored, u, flow = self.over_pairs(self._compare, y, self.width)
            return Terms(short_sum(floored if residuals else exact), u, flow=flow)
        chosen = (y[:, None] == jnp.arange(self.count)[:, None]) * 1.0
        u, flow = (matmul(table, chosen) for table in self.tables[2:])
        return Terms(einsum("bisl,ilt->bst", self.tables[residuals], chosen), u, flow=flow)
