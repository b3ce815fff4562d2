"""A network trained through the simulated detector, and with it A, where that is free to move."""

import dataclasses
from functools import cache, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float, PRNGKeyArray

from jaxmi import checks
from jaxmi.batches import Rows, Sample, padded
from jaxmi.constraints.base import AbstractConstraint
from jaxmi.constraints.fixed import Fixed
from jaxmi.decoders.base import Training, goal_for
from jaxmi.decoders.whitening import Whitening
from jaxmi.effects.base import Signal, Stage, simulate
from jaxmi.effects.bench import Bench
from jaxmi.effects.simulation import Effects, Normals, apply, normals_from, random_normals
from jaxmi.features.linear import Linear
from jaxmi.kernels.devices import over_batch
from jaxmi.kernels.tiles import matmul
from jaxmi.objectives.base import AbstractObjective
from jaxmi.optimization.loop import AbstractTask, compile_ahead, descend, windows_of
from jaxmi.optimization.network import Network, untrained
from jaxmi.optimization.schedules import Ramp

BATCH = 256
_HIDDEN = (128, 128, 128)
_FEWEST_STEPS, _MOST_STEPS, _ROWS_PER_STEP = 1300, 2000, 12
_WORTH_A_CYCLE, _LOSSES_IN_A_MEAN = 0.02, 200
_BENCH_ROWS, _BENCH_ROWS_PER_READING = 256, 8
_MOST_ENTRIES = 2**25
RATE, _DEVICE_RATE = 0.007, 0.06
_DECAY_ROWS, _MOST_DECAY = 320, 0.2  # The weight decay is the first over the number of rows, as a fixed prior's is.


@cache
def weight_optimizer(padded_rows: int) -> optax.GradientTransformation:
    """The schedule gives the rate. Orthogonalised updates end at a lower loss than Adam's in the same time."""
    return optax.contrib.muon(1.0, weight_decay=min(_DECAY_ROWS / padded_rows, _MOST_DECAY), ns_steps=3, beta=0.9)


@cache
def _optimizer(padded_rows: int) -> optax.GradientTransformation:
    device = optax.adam(_DEVICE_RATE / RATE, b2=0.99, eps=1e-16)
    return optax.partition({"device": device, "network": weight_optimizer(padded_rows)}, ("device", "network"))


def random_rows(normals: Array, n_rows: int) -> Array:
    return jnp.minimum((jax.scipy.special.ndtr(normals) * n_rows).astype(int), n_rows - 1)


class Front(NamedTuple):
    """What is solved on the bench at each step, so that the network need not follow A as it moves."""

    mean: Any
    whitener: Any
    slopes: Any
    """Least squares from the white readings to what is wanted."""


def _front(readings: Any, wanted: Any) -> Front:
    xp, mean = checks.namespace(readings), readings.mean(0)
    covariance = matmul((readings - mean).T, readings - mean) / len(readings)
    root = xp.linalg.cholesky(covariance + (1e-6 * xp.trace(covariance) + 1e-12) * xp.eye(len(covariance)))
    whitener = xp.linalg.inv(root).T
    return Front(mean, whitener, matmul(matmul(readings - mean, whitener).T, wanted) / len(readings))


class EndToEnd(AbstractTask):
    """The objective's loss on rows. The parameters are ((θ, the effects' parameters), the network)."""

    objective: AbstractObjective
    constraint: AbstractConstraint
    source: Effects
    """Effects on the rows themselves, which `gain` then turns into ψ."""
    gain: Any
    bench: Bench
    bench_wanted: Float[Any, "bench p"]
    whitening: Whitening
    rows: Float[Any, "rows d"]
    wanted: Float[Any, "rows p"]
    output_scale: Float[Any, " p"]
    n_rows: int
    moves: float = 1.0
    hardness: float = 1.0
    """At 1, A is rounded as it will be built, and the gradient passes straight through."""

    def _loss(self, parameters: Any, normals: Any, batch: Any) -> Array:
        ((theta, tuning), network), (rows, wanted) = parameters, batch
        rounded = jax.tree.map(
            lambda one, hard: one + self.hardness * jax.lax.stop_gradient(hard - one),
            theta,
            self.constraint.hardened(theta),
        )
        A, psi = self.constraint.matrix(rounded), simulate(self.source, rows, normals[0]) * self.gain
        front = _front(self.whitening(self.bench.readings(A, tuning)[1]), self.bench_wanted)
        white = matmul(self.whitening(self.bench.readings(A, tuning, psi, normals[1])[1]) - front.mean, front.whitener)
        outputs = matmul(white, front.slopes) + self.output_scale * network(white)
        return self.objective.training_loss(outputs, wanted)

    def value_and_gradient(self, parameters: Any, key: PRNGKeyArray) -> tuple[Array, Any]:
        # One call makes every random number, since each call is slow to compile.
        m, d = len(self.whitening.centre), self.rows.shape[1]
        shapes = [
            (one.normals_per_value, BATCH, d if one.stage == Stage.SOURCE else m)
            for one in (*self.source, *self.bench.effects)
        ]
        choice, *draws = random_normals([(BATCH,), *shapes], key)
        rows = self.batch(random_rows(choice, self.n_rows), self.n_rows)
        normals = draws[: len(self.source)], draws[len(self.source) :]
        batch = self.rows[rows], self.wanted[rows]
        loss = jax.value_and_grad(lambda parameters, batch: self._loss(parameters, normals, batch))
        value, (for_device, for_network) = over_batch(loss, parameters, batch)
        return value, (optax.tree.scale(self.moves, for_device), for_network)

    def project(self, parameters: Any) -> Any:
        (theta, tuning), network = parameters
        return (self.constraint.project(theta), tuning), network


class Movable(NamedTuple):
    """How A may move: as `constraint.matrix(theta) @ projection`."""

    constraint: AbstractConstraint
    theta: Any
    projection: np.ndarray | None = None
    tuned: tuple[int, ...] = ()


def _single(tree: Any) -> Any:
    return jax.tree.map(
        lambda leaf: leaf.astype(np.float32) if isinstance(leaf, np.ndarray) and leaf.dtype.kind == "f" else leaf, tree
    )


class Trainer:
    """One network on its way, for one device."""

    def __init__(self, training: Training, movable: Movable | None = None):
        self._training, self._rng = training, training.rng(4)
        device, sample, goal = training.device, training.sample, training.goal
        m, whole = len(device.A), movable is not None or any(one.needs_signal for one in device.effects)
        projection = (None if movable is None else movable.projection) if whole else device.A
        self._movable = movable or Movable(Fixed(device.A if whole else np.eye(m)), ())
        # Noise on x is drawn afresh where ψ is x itself, and otherwise once.
        fresh = device.source and isinstance(device.features, Linear) and not device.centre.any()
        if fresh:
            self._movable, projection = movable or Movable(Fixed(device.A), ()), None

        def coordinates(normals: Normals, x: np.ndarray) -> np.ndarray:
            psi = device.features(apply(device.source, x, normals)) - device.centre
            return psi if projection is None else psi @ projection.T

        def inputs(x: np.ndarray, normals: Normals) -> np.ndarray:
            rows = x[:n] if fresh else Rows(x[:n]).map(partial(coordinates, normals), width, device.width)
            return padded(rows.astype(np.float32))

        def fields(rows: Sample) -> dict[str, np.ndarray]:
            wanted = goal_of(rows)[0][:n]
            return {"rows": inputs(rows.x, normals_from(training.rng(9))), "wanted": padded(wanted.astype(np.float32))}

        goal_of = goal_for(goal, sample)
        normals, width = normals_from(self._rng), len(device.centre) if projection is None else len(projection)
        self._n = n = min(len(sample.x), max(_MOST_ENTRIES // width, 1024))
        few = min(max(_BENCH_ROWS, _BENCH_ROWS_PER_READING * m), sample.n_train)
        rows, self._windows = inputs(sample.x, normals), windows_of(sample, BATCH, fields)
        self._bench = Bench(device.detector, coordinates(normals, sample.x[:few]), m, self._rng, self._movable.tuned)
        self.parameters: Any = (
            (self._movable.theta, self._bench.parameters()),
            untrained([m, *_HIDDEN, goal.wanted.shape[1]], self._rng),
        )

        y = self._bench_readings()
        whitening, wanted = (
            Whitening.of(y, compressed=any(one.is_proportional for one in device.effects)),
            goal.wanted[:n],
        )
        self._bench_wanted = np.tile(wanted[:few], (2, 1)) * (goal.basis is not None)
        front = _front(whitening(y), self._bench_wanted)
        left = (self._bench_wanted - (whitening(y) - front.mean) @ front.whitener @ front.slopes).var(0)
        self._whitening, self._scale = whitening, (left * left.mean()) ** 0.25 if left.any() else 1 + left
        gain = device.features(np.ones((1, width)))[0] if fresh else np.ones(1)
        parts = gain, self._bench, self._bench_wanted, whitening, rows, padded(wanted), self._scale
        source = device.source if fresh else ()
        self._task = _single(
            EndToEnd(training.objective, self._movable.constraint, source, *parts, min(sample.n_train, n))
        )
        self._steps, self.history = np.clip(n // _ROWS_PER_STEP, _FEWEST_STEPS, _MOST_STEPS), np.zeros(0)

    @property
    def theta(self) -> Any:
        return self._movable.constraint.hardened(
            jax.tree.map(lambda leaf: np.asarray(leaf, float), self.parameters[0][0])
        )

    @property
    def tuning(self) -> tuple:
        return tuple(np.asarray(one, float) for one in self.parameters[0][1])

    @property
    def bench(self) -> Bench:
        return self._bench

    def _bench_readings(self) -> np.ndarray:
        bench, A = self._bench, self._movable.constraint.built(self.theta)
        draws, psi = iter(bench.normals), np.tile(bench.psi, (2, 1))
        return apply(bench.with_parameters(self.tuning), psi @ A.T, lambda *_: next(draws), Signal(A, psi))

    def _descend(self, share: float, first: float, last: float, name: str, **changes: Any) -> None:
        task, monitor = dataclasses.replace(self._task, **changes), self._training.monitor
        schedule = Ramp(int(share * self._steps), first * RATE, last * RATE)
        self.parameters, losses = descend(
            task, self.parameters, _optimizer(len(task.rows)), schedule, self._rng, monitor, name, self._windows
        )
        self.history = np.append(self.history, losses)

    def compile_ahead(self) -> None:
        compile_ahead(self._task, self.parameters, _optimizer(len(self._task.rows)), streams=self._windows is not None)

    def train(self, length: float = 1.0) -> "Trainer":
        """Until it has met every row, its loss is one on new rows, and ever longer cycles follow while that falls."""
        before, stream = np.inf, self._training.sample.stream
        while (loss := self._cycle(length)) < (1 - _WORTH_A_CYCLE) * before:
            if stream is None or len(self.history) * BATCH >= stream.n_rows:
                break
            before, length = loss, 2 * length
        return self

    def _cycle(self, length: float) -> float:
        """The final loss, after the network alone, then with A free, with A rounded, and alone for the final A."""
        self._descend(0.1 * length, 1.0, 1.0, "decoder", moves=0.0)
        self._descend(0.6 * length, 1.0, 0.25, "end to end", hardness=0.0)
        self._descend(0.1 * length, 0.2, 0.05, "end to end, as built")
        self._descend(0.2 * length, 0.35, 0.0, "decoder, as built", moves=0.0)
        return self.history[-_LOSSES_IN_A_MEAN:].mean()

    def learn_all_rows(self) -> None:
        self._descend(0.3, 0.4, 0.0, "decoder, all rows", moves=0.0, n_rows=self._n)

    def folded(self) -> tuple[Whitening, Network]:
        """The maps from readings to the network's outputs, with the bench's part in them."""
        front, network = _front(self._whitening(self._bench_readings()), self._bench_wanted), self.parameters[1]
        scale = self._scale.astype(np.float32)
        weights, biases = (
            (*network.weights[:-1], network.weights[-1] * scale),
            (*network.biases[:-1], network.biases[-1] * scale),
        )
        return self._whitening.then(front.mean, front.whitener), Network(
            weights, biases, front.slopes if front.slopes.any() else None
        )
