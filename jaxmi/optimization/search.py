"""The best A for a known prior."""

import copy
import dataclasses
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import equinox as eqx
import jax
import numpy as np
import optax
from jaxtyping import Array, ArrayLike, PRNGKeyArray

from jaxmi import checks, information
from jaxmi.batches import padded
from jaxmi.channel import Channel, complex_vectors, real_vectors
from jaxmi.constraints.base import AbstractConstraint
from jaxmi.constraints.fixed import Fixed
from jaxmi.effects.base import AbstractEffect
from jaxmi.effects.bench import Bench
from jaxmi.errors import InputError
from jaxmi.kernels.tiles import on_cpu, tiling
from jaxmi.objectives.base import AbstractObjective, as_objective
from jaxmi.objectives.guide import Guide
from jaxmi.optimization.loop import AbstractTask, descend, descend_together, key_from
from jaxmi.optimization.monitor import Monitor
from jaxmi.optimization.schedules import CHUNK, Ramp, UntilFlat
from jaxmi.optimization.score import PriorScore, estimate
from jaxmi.optimization.solution import Solution, Status
from jaxmi.priors.base import AbstractPrior

MOST_MEASUREMENTS = 256
N_DRAWS = 512  # For each step.
ADAM = optax.adam(0.1, b2=0.99, eps=1e-16)  # The gradient is as small as the SNR, and must still outweigh eps.
_TRIAL = Ramp(100, 1.0, 0.1)
_SHAKE = 0.1  # Starts are shaken by this much, because symmetric ones are saddle points.
_GENTLE_RATE = 0.4  # After trials, which have already come most of the way.
_STALL = 0.05  # The share of the loss by which Adam must beat another optimiser to show that it stalled.
_FINAL_DRAWS = 2**16
_FINAL_PAIRS = 2**30


class MatrixTask(AbstractTask):
    """The objective as a loss of the constraint's θ and the effects' parameters. A complex θ is held as real pairs."""

    objective: AbstractObjective
    constraint: AbstractConstraint
    bench: Bench | None
    n_samples: int = eqx.field(static=True)
    is_complex: bool = eqx.field(static=True)

    def unpack(self, packed: Any) -> Any:
        return jax.tree.map(complex_vectors, packed) if self.is_complex else packed

    def pack(self, theta: Any) -> Any:
        return jax.tree.map(real_vectors, theta) if self.is_complex else theta

    def _matrix(self, parameters: Any) -> Array:
        A = self.constraint.matrix(self.unpack(parameters[0]))
        return A if self.bench is None else self.bench.whiten(A, parameters[1])

    def value_and_gradient(self, parameters: Any, key: PRNGKeyArray) -> tuple[Array, Any]:
        A, pull_back = jax.vjp(self._matrix, parameters)
        loss, gradient = self.objective.loss_and_gradient(A, key, self.n_samples)
        return loss, pull_back(gradient)[0]

    def project(self, parameters: Any) -> Any:
        return self.constraint.project(parameters[0]), parameters[1]

    def least_loss(self, parameters: Any) -> Any:
        return self.objective.least_loss(self._matrix(parameters))


class Found(NamedTuple):
    A: np.ndarray
    parameters: Any
    history: np.ndarray
    status: Status
    effect_parameters: tuple


class Search:
    """A prior, a channel, a constraint and an objective, bound together once for any number of runs.

    With a bench, the channel must be white, and the noise is matched to the bench's at each A.
    """

    def __init__(
        self,
        prior: AbstractPrior,
        channel: Channel,
        constraint: AbstractConstraint,
        objective: AbstractObjective,
        rng: np.random.Generator,
        monitor: Monitor,
        n_samples: int = N_DRAWS,
        bench: Bench | None = None,
    ):
        if channel.is_complex and constraint.is_real:
            raise ValueError(f"{type(constraint).__name__} describes real hardware, but the problem is complex.")
        self._m, self._rng, self._monitor, guide = (
            channel.gain.shape[1] // constraint.rows_each,
            rng,
            monitor,
            Guide(prior.model),
        )
        self.constraint, self.objective = constraint.bind(prior, self._m), objective.bind(prior.model, channel, guide)
        self._score = partial(PriorScore, self.objective, guide, key_from(rng), bench)
        self._task = MatrixTask(self.objective, self.constraint, bench, n_samples, channel.is_complex)
        directions = self.objective.directions(guide)
        directions = complex_vectors(directions.T).T if prior.is_complex else directions
        self._informed, self._tuning = (
            self.constraint.parameters(directions, self._m),
            bench.parameters() if bench else (),
        )

    def run(
        self,
        n_starts: int = 1,
        guesses: Sequence[Any] = (),
        optimizer: optax.GradientTransformation = ADAM,
        max_steps: int = 2000,
    ) -> Found:
        """Try each start briefly, take the best to convergence, and let the constraint make it exactly feasible.

        The starts are the strongest directions, any `guesses` at θ, and random ones up to `n_starts`.
        """
        if not self.constraint.uses_gradients:
            return self._discrete(self.constraint.finish(self._informed, self._score(self._tuning)))
        informed = [self._task.pack(one) for one in (self._informed, *guesses)]
        starts = [self._shaken(one, 1, _SHAKE) for one in informed]
        starts += [self._shaken(informed[0], 0, 1) for _ in range(n_starts - 1)]
        if len(starts) == 1:
            return self._converge(starts[0], np.zeros(0), UntilFlat(max_steps), optimizer)
        start, early = min(self._trials(starts, optimizer), key=lambda trial: trial[1][-CHUNK:].mean())
        return self._converge(start, early, UntilFlat(max_steps, _GENTLE_RATE), optimizer)

    def example(self) -> np.ndarray:
        """A matrix that the constraint allows, chosen at random if its parameters are continuous."""
        is_free = self.constraint.uses_gradients
        return self.constraint.built(self._shaken(self._informed, 0, 1)[0] if is_free else self._informed)

    def polish(self, theta: Any, rate: float) -> Found:
        """Descend from a θ that is good already, at this share of the usual rate."""
        if not self.constraint.uses_gradients:
            return self._discrete(self.constraint.improved(theta, self._score(self._tuning)))
        return self._converge((self._task.pack(theta), self._tuning), np.zeros(0), UntilFlat(2000, rate), ADAM)

    def value(self, theta: Any) -> float:
        """Higher is better."""
        return self._score(self._tuning)(self.constraint.matrix(theta))

    def _discrete(self, theta: Any) -> Found:
        found = Found(self.constraint.built(theta), theta, np.zeros(0), Status.SEARCHED, self._tuning)
        if not self._tuning:
            return found
        task = dataclasses.replace(self._task, constraint=Fixed(self.constraint.matrix(found.parameters)))
        parameters = descend(task, ((), self._tuning), ADAM, _TRIAL, self._rng, self._monitor, "effects")[0]
        return found._replace(effect_parameters=_in_double(parameters[1]))

    def _finished(self, theta: Any, tuning: tuple, losses: np.ndarray, status: Status) -> Found:
        theta = self.constraint.finish(theta, self._score(tuning))
        return Found(self.constraint.built(theta), theta, losses * self.objective.units, status, tuning)

    def _shaken(self, packed: Any, kept: float, size: float) -> Any:
        shaken = jax.tree.map(lambda leaf: kept * leaf + size * self._rng.standard_normal(np.shape(leaf)), packed)
        return self.constraint.project(shaken), self._tuning

    def _trial(self, start: Any, optimizer: optax.GradientTransformation, name: str) -> tuple[Any, np.ndarray]:
        return descend(self._task, start, optimizer, _TRIAL, copy.deepcopy(self._rng), self._monitor, name)

    def _trials(self, starts: list[Any], optimizer: optax.GradientTransformation) -> list[tuple[Any, np.ndarray]]:
        """One start fills a CPU, and leaves most of an accelerator idle."""
        at_once = tiling().entries // (self._task.n_samples * self.objective.model.latent.weights.size * self._m)
        if on_cpu() or at_once < 2:
            return [self._trial(one, optimizer, f"start {i + 1}") for i, one in enumerate(starts)]
        return descend_together(self._task, starts, optimizer, _TRIAL, copy.deepcopy(self._rng), at_once)

    def _converge(self, start: Any, early: np.ndarray, schedule: UntilFlat, optimizer: Any) -> Found:
        name = f"A, {self._m} rows"
        parameters, losses = descend(self._task, start, optimizer, schedule, self._rng, self._monitor, name)
        status = Status.STEP_LIMIT if schedule.flat_at(losses) is None else Status.CONVERGED
        if optimizer is not ADAM and status is Status.CONVERGED:
            # A loss is also flat when the steps are too small or too large, so Adam tries to do better from here.
            last, probe = losses[-CHUNK:], self._trial(parameters, ADAM, "check")[1][-CHUNK:]
            if last.mean() - probe.mean() > 3 * probe.std() + _STALL * abs(probe.mean()):
                status = Status.STALLED
        packed, tuning = _in_double(parameters)
        return self._finished(self._task.unpack(packed), tuning, np.append(early, losses), status)


def _in_double(tree: Any) -> Any:
    return jax.tree.map(lambda leaf: leaf.astype(float), tree)


def final_draws(prior: AbstractPrior) -> int:
    """How many draws a reported figure gets."""
    return int(np.clip(_FINAL_PAIRS // prior.model.latent.weights.size, 4096, _FINAL_DRAWS))


def default_starts(prior: AbstractPrior) -> int:
    """Finitely many points make local optima, as rotations of a constellation do. Large sets afford fewer tries."""
    latent = prior.model.latent
    return 1 if latent.roots is not None else int(np.clip(100 / latent.weights.size**0.5, 2, 12))


def check_constraint(constraint: Any) -> None:
    if not isinstance(constraint, AbstractConstraint):
        raise InputError(
            f"`constraint` must be a constraint object, such as jaxmi.MatrixPower(1.0), not {constraint!r}."
        )


def optimize(
    prior: AbstractPrior,
    noise_cov: ArrayLike | None = None,
    *,
    n_measurements: int,
    constraint: AbstractConstraint,
    key: PRNGKeyArray,
    objective: str | AbstractObjective = "signal",
    channel: ArrayLike | None = None,
    effects: Sequence[AbstractEffect] = (),
    optimizer: optax.GradientTransformation | None = None,
    n_starts: int | None = None,
    n_samples: int = N_DRAWS,
    max_steps: int = 2000,
    progress: bool | None = None,
) -> Solution:
    """The A that keeps the most information, or leaves the least error, in Y = H A ψ + W.

    Args:
        n_measurements: the rows of A. With a channel, the noise has the channel's rows instead.
        objective: "signal" for I(X;Y), "label" for I(C;Y), or "mse".
        channel: the fixed matrix H.
        effects: for samples, one `Shot` with no Gaussian noise, or one `Quantiser` after it.
        optimizer: any optax transformation. It moves free parameters of order one, and its updates are faded out
            once the objective stops improving. The default is Adam.
        n_starts: how many starting points to try. The default is up to 12 for samples, and 1 for a mixture.
        n_samples: draws for each step.
        max_steps: the most steps for the best start, rounded up to a multiple of 25.
        progress: show a bar on stderr. None shows it on a terminal.

    Raises:
        DivergenceError: if the run stops being finite.
    """
    aim = as_objective(objective)
    information.check_prior(prior, aim.uses_labels)
    check_constraint(constraint)
    checks.random_key(key)
    if checks.is_traced(prior, noise_cov, channel, key):
        raise ValueError("optimize decides on the host when to stop, so it cannot run under jit, vmap or grad.")
    if optimizer is not None and not isinstance(optimizer, optax.GradientTransformation):
        raise ValueError(f"optimizer must be an optax transformation, such as optax.adam(0.1), not {optimizer!r}.")
    m = checks.count("n_measurements", n_measurements, most=MOST_MEASUREMENTS // constraint.rows_each)
    m *= constraint.rows_each
    white, rng = information.channel_for(prior, noise_cov, m, effects, channel), checks.generator(key)
    n_samples = checks.count("n_samples", n_samples, most=information.MOST_SAMPLES)
    n_starts = (
        max(default_starts(prior), constraint.n_starts) if n_starts is None else checks.count("n_starts", n_starts)
    )
    search = Search(prior, white, constraint, aim, rng, Monitor(progress), n_samples)
    if white.detector is not None:
        information.check_light(padded(search.example(), m), prior, white)
    found = search.run(n_starts, (), optimizer or ADAM, checks.count("max_steps", max_steps))
    fresh, n, A = key_from(rng), final_draws(prior), padded(found.A, m)
    nats_about = partial(information.white_information, white.whiten(A), prior.model, fresh, n=n, channel=white)
    nats = nats_about(aim.uses_labels)
    if aim.is_information:
        information.warn_if_saturated(nats, prior, partial(nats_about, False) if aim.uses_labels else None)
    error = None if aim.is_information else estimate(search.objective, A, fresh, n)
    return Solution(found.A, nats, error, found.history, found.status, search.constraint.described(found.parameters))
