"""The rows that an instrument can take next, what they cost, and what they read."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from jaxmi.archive import replaced
from jaxmi.batches import members_by_class, padded, slices
from jaxmi.constraints.choice import AbstractChoice
from jaxmi.effects.base import AbstractEffect, Signal, Stage
from jaxmi.effects.gaussian import GaussianNoise
from jaxmi.effects.simulation import Effects, apply, in_order, normals_from

NONE = -1
"""In place of an option or a row: a step that was not taken, or the filling of a sensor with fewer columns."""
_ROUNDING = 1 + 1e-6  # Costs are summed in float32.


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class Menu:
    """An option is a site or a part, and reads one or several rows of the pool."""

    members: Int[Any, "options each"]
    costs: Float[Any, " options"]
    permitted: Bool[Any, " options"]
    required: Int[Any, " n"]
    crowded: Bool[Any, "options options"] | None

    @classmethod
    def of(cls, choice: AbstractChoice) -> "Menu":
        options = np.arange(choice.n_options)
        groups, each = members_by_class(choice.owners), choice.rows_each
        members = np.array([padded(rows - NONE, each) + NONE for rows in groups], np.int32)
        near = (choice.crowded([one]) & (options != one) for one in options.tolist())
        crowded = np.array(list(near)) if choice.excludes else None
        costs = np.ones(len(options)) if choice.costs is None else choice.costs
        return cls(members, costs, ~np.isin(options, choice.forbidden), np.array(choice.required, np.int32), crowded)

    @classmethod
    def of_rows(cls, n: int) -> "Menu":
        """Any of n rows, at a cost of 1."""
        return cls(np.arange(n, dtype=np.int32)[:, None], np.ones(n), np.ones(n, bool), np.zeros(0, np.int32), None)

    def rows(self, options: Any) -> Any:
        """The pool's rows that these options read, along a new last axis."""
        return (self.members[options] - NONE) * (options != NONE)[..., None] + NONE

    def spent(self, options: Any) -> Any:
        return (self.costs[options] * (options != NONE)).sum(-1)

    @property
    def least_budget(self) -> float:
        return float(self.costs[self.required].sum() if len(self.required) else self.costs[self.permitted].min())

    def allowed(self, options: Int[Array, " m"], budget: Array) -> Bool[Array, " options"]:
        """What may follow these options. The required ones come first."""
        taken = options != NONE
        allowed = self.permitted & (self.spent(options) + self.costs <= budget * _ROUNDING)
        if self.crowded is not None:
            allowed &= ~(self.crowded[options] & taken[:, None]).any(0)
        due = jnp.append(self.required, NONE)[jnp.minimum(taken.sum(), len(self.required))]
        return allowed & ((due == NONE) | (jnp.arange(len(allowed)) == due))


@dataclasses.dataclass(frozen=True, eq=False)
class Instrument:
    """Y = a·x + W for any row a of the pool, through the effects."""

    pool: Float[np.ndarray, "pool d"] | None
    """None where each row reads one column."""
    noise_variance: float
    effects: Effects

    def matrix(self, rows: np.ndarray, d: int) -> np.ndarray:
        """These rows of the pool, with zeros for `NONE`."""
        if self.pool is None:
            return (rows[..., None] == np.arange(d)).astype(float)
        return self.pool[rows] * (rows != NONE)[..., None]

    def clean(self, x: np.ndarray) -> Float[np.ndarray, "scenes pool"]:
        return x if self.pool is None else x @ self.pool.T

    def _signal(self, x: np.ndarray) -> Signal:
        return Signal(np.eye(x.shape[1]) if self.pool is None else self.pool, x)

    def readings(self, x: np.ndarray, rng: np.random.Generator, times: int, *, mirrored: bool = False) -> np.ndarray:
        """Every row of the pool read so many times, as times × scenes × pool.

        A scene keeps its own noise, its brightness and its built device, and the detector's noise is new each time.
        If `mirrored`, the second half of the times meets the opposite of the noise in the first.
        """
        streams, width = normals_from(rng), x.shape[1] if self.pool is None else len(self.pool)
        source = tuple(one for one in self.effects if one.stage == Stage.SOURCE)
        detector = in_order([GaussianNoise(np.asarray(self.noise_variance)), *self.effects[len(source) :]])

        def normals(effect: AbstractEffect, shape: tuple[int, ...]) -> np.ndarray:
            if effect.stage <= Stage.LIGHT:
                return np.tile(streams(effect, (shape[0], shape[1] // times, width)), (1, times, 1))
            drawn = streams(effect, (shape[0], shape[1] // (1 + mirrored), width))
            return np.concatenate([drawn, -drawn], 1) if mirrored else drawn

        result = np.empty((times, len(x), width))
        for part in slices(len(x), times * max(width, x.shape[1])):
            some = apply(source, x[part], streams)
            signal = self._signal(np.tile(some, (times, 1))) if any(one.needs_signal for one in detector) else None
            y = apply(detector, np.tile(self.clean(some), (times, 1)), normals, signal)
            result[:, part] = y.reshape(times, -1, width)
        return result

    def prepared(self, x: np.ndarray, rng: np.random.Generator) -> "Instrument":
        """With open effects set for these scenes. Raises ValueError if an effect cannot apply to them."""
        effects = list(self.effects)
        for i, effect in enumerate(effects):
            if effect.is_open:
                before = replaced(self, effects=tuple(effects[:i]))
                effects[i] = effect.prepare(before.readings(x, rng, 1)[0])
            lights = tuple(one for one in effects[:i] if one.stage == Stage.LIGHT)
            brightness = apply(lights, np.ones_like(clean := self.clean(x)), normals_from(rng))
            effects[i].check(clean * brightness, self._signal(x)._replace(brightness=brightness))
        return replaced(self, effects=tuple(effects))
