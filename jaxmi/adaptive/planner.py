"""The compiled steps. A scene's belief is rebuilt from its readings, so only a block of beliefs is ever in memory."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from jaxmi.adaptive.belief import Belief, Posterior
from jaxmi.adaptive.gains import gains, information
from jaxmi.adaptive.menu import NONE, Menu
from jaxmi.batches import padded
from jaxmi.kernels.devices import jit_for_small_work
from jaxmi.kernels.tiles import on_cpu

_SHORTLIST = 16  # The options whose information is worked out.
_BLOCK = 64  # The one number of scenes that is compiled for.
_CHEAPEST = 1e-3  # Of the mean cost, so that a free option has a finite gain for its cost.


class Paths(NamedTuple):
    """What happened at each step. After a scene's last reading, its option is `NONE` and the rest stays as it was."""

    options: Int[Any, "scenes m"]
    probabilities: Float[Any, "scenes m classes"]
    estimates: Float[Any, "scenes m q"] | None


class Planner(eqx.Module):
    """Its methods are for one scene, whose readings are warped."""

    posterior: Posterior
    menu: Menu
    thrift: float
    """Options are ranked by gain / cost^thrift."""

    def choose(self, belief: Belief, options: Int[Array, " m"], budget: Array) -> Int[Array, ""]:
        """The next option, or `NONE` if none is allowed. One with several rows has the sum of their gains."""
        menu, allowed = self.menu, self.menu.allowed(options, budget)
        prices = (menu.costs + _CHEAPEST * menu.costs.mean() + 1e-30) ** self.thrift

        def merits(some: Array, by_row: Array) -> Array:
            total = jnp.where(menu.members[some] != NONE, by_row, 0).sum(1)
            return jnp.where(allowed[some], jnp.nan_to_num(total) / prices[some], -jnp.inf)

        some = jnp.arange(len(allowed))
        found = merits(some, gains(self.posterior, belief)[menu.members])
        if self.posterior.mixture.n_classes > 1:
            some = some if len(some) <= _SHORTLIST else jax.lax.top_k(found, _SHORTLIST)[1]
            rows = menu.members[some]
            found = merits(some, information(self.posterior, belief, rows.ravel()).reshape(rows.shape))
        best = some[found.argmax()]
        return jnp.where(allowed[best], best, NONE).astype(jnp.int32)

    def observe(self, belief: Belief, option: Array, y: Float[Array, " each"]) -> Belief:
        rows = self.menu.rows(option)
        return jax.lax.fori_loop(0, len(rows), lambda i, one: self.posterior.observe(one, rows[i], y[i]), belief)

    def recall(self, options: Array, y: Float[Array, "m each"]) -> Belief:
        steps, prior = (options != NONE).sum(), self.posterior.prior()
        return jax.lax.fori_loop(0, steps, lambda i, one: self.observe(one, options[i], y[i]), prior)

    def respond(self, options: Array, y: Array, budget: Array) -> tuple[Array, Array]:
        """The class probabilities after these readings, and the next option."""
        belief = self.recall(options, y)
        return self.posterior.probabilities(belief), self.choose(belief, options, budget)

    def estimate(self, options: Array, y: Array) -> Array:
        return self.posterior.estimate(self.recall(options, y))

    def walk(self, table: Float[Array, "m pool"], budget: Array, given: Array | None, estimates: bool) -> Paths:
        """One scan over the steps. `table` has what each row would read at each. `given` replaces the choices."""

        def step(carry: tuple[Belief, Array], t: Array) -> tuple[tuple[Belief, Array], Paths]:
            belief, options = carry
            option = self.choose(belief, options, budget) if given is None else given[t]
            belief = self.observe(belief, option, table[t, self.menu.rows(option)])
            estimate = self.posterior.estimate(belief) if estimates else None
            return (belief, options.at[t].set(option)), Paths(option, self.posterior.probabilities(belief), estimate)

        start = self.posterior.prior(), jnp.full(len(table), NONE, jnp.int32)
        return jax.lax.scan(step, start, jnp.arange(len(table)))[1]


@partial(jit_for_small_work, static_argnames=("method", "settings"))
def _block(planner: Planner, scenes: tuple, n: Array, method: Callable, settings: tuple) -> Any:
    """Of the first n scenes. One scene's arrays just fit a processor's cache, and an accelerator needs many."""
    one = jax.jit(lambda scene: method(planner, *scene, *settings))
    if not on_cpu():
        return jax.vmap(one)(scenes)
    shapes = jax.eval_shape(one, jax.tree.map(lambda array: array[0], scenes))

    def add(i: Array, results: Any) -> Any:
        found = one(jax.tree.map(lambda array: array[i], scenes))
        return jax.tree.map(lambda array, own: array.at[i].set(own), results, found)

    return jax.lax.fori_loop(0, n, add, jax.tree.map(lambda own: jnp.zeros((_BLOCK, *own.shape), own.dtype), shapes))


def for_scenes(planner: Planner, method: Callable, *scenes: Any, settings: tuple = ()) -> Any:
    """A method of `Planner` for any number of scenes, on NumPy arrays. `settings` are its last, static arguments."""

    def block(start: int) -> Any:
        n = min(len(scenes[0]) - start, _BLOCK)
        some = jax.tree.map(lambda array: padded(array[start : start + n], _BLOCK), scenes)
        return jax.tree.map(lambda array: np.asarray(array)[:n], _block(planner, some, n, method, settings))

    starts = range(0, len(scenes[0]), _BLOCK)
    with ThreadPoolExecutor(os.cpu_count()) as pool:  # A block keeps only one of a processor's cores busy.
        parts = (pool.map if len(starts) > 1 and on_cpu() else map)(block, starts)
        return jax.tree.map(lambda *arrays: np.concatenate(arrays), *parts)
