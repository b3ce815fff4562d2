"""The compiled optax loop that trains both A and the networks."""

import abc
import time
from collections.abc import Callable
from functools import lru_cache, partial
from operator import itemgetter
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float, Int, PRNGKeyArray, PyTree

from jaxmi.archive import replaced
from jaxmi.batches import Sample, Stream
from jaxmi.kernels.devices import jit_for_small_work
from jaxmi.optimization.monitor import Monitor
from jaxmi.optimization.schedules import CHUNK, Ramp, Schedule

_QUEUED_SECONDS = 0.2  # Of work that the device is given between waits, so that it seldom idles and Ctrl-C still works.


class DivergenceError(ArithmeticError):
    """The loss or the parameters stopped being finite."""


class AbstractTask(eqx.Module):
    """A loss to minimise."""

    turn: Any = eqx.field(default=None, kw_only=True)
    """The number of the step, while rows stream through the task."""

    @abc.abstractmethod
    def value_and_gradient(self, parameters: PyTree, key: PRNGKeyArray) -> tuple[Float[Array, ""], PyTree]: ...

    def project(self, parameters: PyTree) -> PyTree:
        """The parameters to keep after a step."""
        return parameters

    def least_loss(self, parameters: PyTree) -> Any:
        """A bound below the loss. Optimisers that read the loss, such as Polyak's, take its least to be zero."""
        return 0.0

    def batch(self, drawn: Int[Array, " batch"], n_rows: int) -> Int[Array, " batch"]:
        """The rows that were drawn at random. A window is shuffled already, so its rows take turns instead."""
        return drawn if self.turn is None else (self.turn * len(drawn) + jnp.arange(len(drawn))) % n_rows


class Windows(NamedTuple):
    """Rows that stream through a task. Every window has the sample's shape, so nothing compiles again."""

    stream: Stream
    steps: int
    """For each window."""
    fields: Callable[[Sample], dict[str, Any]]
    """The fields of the task that hold these rows."""


def windows_of(sample: Sample, batch: int, fields: Callable[[Sample], dict[str, Any]]) -> Windows | None:
    """None if the sample holds every row."""
    steps = max(sample.n_train // (batch * CHUNK), 1) * CHUNK
    return None if sample.stream is None else Windows(sample.stream, steps, fields)


def key_from(rng: np.random.Generator, shape: tuple[int, ...] = ()) -> PRNGKeyArray:
    """JAX keys, made without compiling anything, and the same whichever generator is JAX's default."""
    bits: Any = rng.integers(2**32, size=(*shape, 2), dtype=np.uint32)
    return jax.random.wrap_key_data(bits, impl="threefry2x32")


def step(
    task: AbstractTask, optimizer: optax.GradientTransformation, state: PyTree, key: PRNGKeyArray, rate: Array
) -> tuple[PyTree, Float[Array, ""]]:
    """One update of (parameters, the optimiser's state), and the loss before it."""
    parameters, memory = state
    loss, gradient = task.value_and_gradient(parameters, key)
    least = task.least_loss(parameters)
    extras = {
        "value": loss - least,
        "grad": gradient,
        "value_fn": lambda trial: task.value_and_gradient(trial, key)[0] - least,
    }
    updates, memory = optax.with_extra_args_support(optimizer).update(gradient, memory, parameters, **extras)
    return (task.project(optax.apply_updates(parameters, optax.tree.scale(rate, updates))), memory), loss


@partial(jit_for_small_work, static_argnames="optimizer")
def advance(
    task: AbstractTask, optimizer: optax.GradientTransformation, state: PyTree, keys: Array, rates: Array
) -> tuple[PyTree, Float[Array, " steps"]]:
    def one_step(state: PyTree, inputs: tuple) -> tuple[PyTree, Array]:
        return step(replaced(task, turn=inputs[0]), optimizer, state, *inputs[1:])

    turns = None if task.turn is None else task.turn + jnp.arange(len(rates))
    return jax.lax.scan(one_step, state, (turns, keys, rates))


@partial(jax.jit, static_argnames="optimizer")
def _start(optimizer: optax.GradientTransformation, parameters: PyTree) -> PyTree:
    return parameters, optimizer.init(parameters)


def _placed(leaf: Any) -> Array:
    """On the device once, rather than at each call. An array that is sharded already stays where it is."""
    return leaf if isinstance(leaf, jax.Array) else jax.device_put(leaf)


def _feed(task: AbstractTask, windows: Windows | None, seed: int) -> Callable[[int], AbstractTask]:
    """The task for the chunk at each step. That depends on nothing else, so a run resumes exactly."""
    if windows is None:
        return lambda done: task

    @lru_cache(maxsize=1)
    def filled(number: int) -> AbstractTask:
        return replaced(task, **jax.device_put(windows.fields(windows.stream.window(seed + number))))

    return lambda done: replaced(filled(done // windows.steps), turn=done)


def _keys(seed: int, done: int) -> PRNGKeyArray:
    return key_from(np.random.default_rng([seed, done]), (CHUNK,))


@partial(jit_for_small_work, static_argnames=("optimizer", "at_once"))
def _advance_all(
    task: AbstractTask, optimizer: optax.GradientTransformation, starts: PyTree, keys: list, rates: Array, at_once: int
) -> tuple[PyTree, Float[Array, "starts steps"]]:
    def from_one(start: PyTree) -> tuple[PyTree, Array]:
        state = start, optimizer.init(start)
        state, losses = advance.__wrapped__(task, optimizer, state, jnp.concatenate(keys), rates)
        return state[0], losses

    return jax.lax.map(from_one, starts, batch_size=at_once)


def descend_together(
    task: AbstractTask,
    starts: list[PyTree],
    optimizer: optax.GradientTransformation,
    schedule: Ramp,
    rng: np.random.Generator,
    at_once: int,
) -> list[tuple[PyTree, np.ndarray]]:
    """`descend` from each start with the same draws, in batches. It is for brief runs, and keeps no checkpoint."""
    seed, rates = int(rng.integers(2**63)), schedule.rates(np.zeros(0))
    keys = [_keys(seed, done) for done in range(0, len(rates), CHUNK)]
    stacked = jax.tree.map(lambda *leaves: np.stack(leaves), *starts)
    ends, losses = jax.device_get(_advance_all(task, optimizer, stacked, keys, rates, min(at_once, len(starts))))
    return [_finite(jax.tree.map(itemgetter(i), ends), losses[i], f"start {i + 1}") for i in range(len(starts))]


def compile_ahead(
    task: AbstractTask, parameters: PyTree, optimizer: optax.GradientTransformation, *, streams: bool
) -> None:
    """Compile what `descend` will run for arguments of these shapes, and take no step."""
    keys, rates = _keys(0, 0), Ramp(CHUNK, 0.0).rates(np.zeros(0))
    task = replaced(jax.tree.map(_placed, task), turn=0 if streams else None)
    advance.lower(task, optimizer, _start(optimizer, parameters), keys, rates).compile()


def descend(
    task: AbstractTask,
    parameters: PyTree,
    optimizer: optax.GradientTransformation,
    schedule: Schedule,
    rng: np.random.Generator,
    monitor: Monitor,
    name: str,
    windows: Windows | None = None,
) -> tuple[PyTree, np.ndarray]:
    """The final parameters as NumPy arrays, and the loss at each step."""
    seed = int(rng.integers(2**63))
    # Waiting raises an allocation's failure. On a CPU, NumPy would hang or abort on reading the failed array.
    task, state = jax.block_until_ready((jax.tree.map(_placed, task), _start(optimizer, parameters)))
    with monitor.loop(name, (task, state)) as journal:
        state, losses = journal.restore(state)
        n_queued, task_at = 1, _feed(task, windows, seed)
        while len(losses) < schedule.length(losses) and np.isfinite(losses).all():
            began, queue = time.monotonic(), []
            for i, rates in enumerate(schedule.rates(losses).reshape(-1, CHUNK)[:n_queued]):
                done = len(losses) + i * CHUNK
                state, latest = advance(task_at(done), optimizer, state, _keys(seed, done), rates)
                queue.append(latest)
            if done + CHUNK < schedule.length(losses):
                task_at(done + CHUNK)  # The next window is read while the device works.
            losses = np.append(losses, jax.device_get(jax.block_until_ready(queue)))
            n_queued = int(_QUEUED_SECONDS * len(queue) / (time.monotonic() - began + 1e-3)) + 1
            journal.record(state, losses, len(queue), schedule.length(losses))
    return _finite(jax.device_get(state[0]), losses, name)


def _finite(parameters: PyTree, losses: np.ndarray, name: str) -> tuple[PyTree, np.ndarray]:
    if not all(np.isfinite(leaf).all() for leaf in [losses, *jax.tree.leaves(parameters)]):
        raise DivergenceError(
            f"The run diverged within {len(losses)} steps of '{name}', so there is no result. "
            "Lower the optimiser's learning rate, or check that the signal and the noise are in the same units."
        )
    return parameters, losses
