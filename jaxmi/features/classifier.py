"""Training the network whose class probabilities are the learned ψ."""

from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float, Int, PRNGKeyArray
from scipy.special import softmax

from jaxmi.batches import Sample, padded
from jaxmi.features.class_probabilities import ClassProbabilities
from jaxmi.features.regularisation import regularisation
from jaxmi.features.scaling import Scaling
from jaxmi.kernels.devices import over_batch
from jaxmi.optimization.calibration import Calibration, calibrate
from jaxmi.optimization.loop import AbstractTask, descend, windows_of
from jaxmi.optimization.monitor import Monitor
from jaxmi.optimization.network import Network, steps_for, untrained
from jaxmi.optimization.schedules import CHUNK, Ramp

ADAMW = optax.adamw(1.0, b2=0.99, weight_decay=0.1)  # The schedule gives the learning rate.
_HIDDEN, _BATCH, _STEPS = (256, 256), 256, 1500
_MANY_ROWS = 2**17  # With more, a network is limited by its size and its steps rather than by memorising.
# Orthogonalised updates then learn far more from each row, and a large batch hides their cost.
MUON = optax.contrib.muon(1.0, weight_decay=0.01, ns_steps=3, beta=0.85, adam_learning_rate=0.5)
_MUON_RATE, _MUON_GAIN, _DECAY_POWER, _FINISH = 0.12, 4.0, 1.5, 0.1
_PASSES = 2.5
_FIRST_WIDTH, _GROWN_WIDTH = 32, 128  # The least for the first layer, in the first plan and in the last.
_BATCH_PER_UNIT, _MOST_WIDTH = 16, 512
_WORTH_GROWING = 0.02  # The share by which the validation loss must fall.
_VOTERS = 2**14
_BYTES_MEAN, _BYTES_DEVIATION = 4 * 255 / 2, (4 * (256**2 - 1) / 12) ** 0.5  # Of the sum of four uniform bytes.
_SHARPNESS = 2.0  # Doubt spends energy between the points of a constellation, where it decodes badly.


class Classification(AbstractTask):
    """Cross-entropy on the first `n_rows` rows, with Gaussian noise added to the inputs."""

    x: Float[Any, "rows d"]
    codes: Int[Any, " rows"]
    n_rows: int
    noise: float
    batch_size: int = eqx.field(static=True, default=_BATCH)
    gain: float = eqx.field(static=True, default=1.0)
    """On the network's outputs."""

    def value_and_gradient(self, parameters: Network, key: PRNGKeyArray) -> tuple[Array, Network]:
        def loss(network: Network, batch: tuple[Array, Array]) -> Array:
            return optax.softmax_cross_entropy_with_integer_labels(self.gain * network(batch[0]), batch[1]).mean()

        bits = jax.random.bits(key, (self.batch_size, self.x.shape[1] + 1), jnp.uint32)
        rows = self.batch(bits[:, 0] % jnp.uint32(self.n_rows), self.n_rows)
        # The sum of four random bytes is Gaussian enough, and much cheaper than the real thing.
        total: Any = sum((bits[:, 1:] >> shift) & 255 for shift in (0, 8, 16, 24))
        jitter = (total.astype(jnp.float32) - _BYTES_MEAN) / _BYTES_DEVIATION
        batch = self.x[rows] + jnp.float32(self.noise) * jitter, self.codes[rows]
        return over_batch(jax.value_and_grad(loss), parameters, batch)


class _Plan(NamedTuple):
    hidden: tuple[int, ...]
    steps: int
    batch: int
    gain: float
    optimizer: optax.GradientTransformation
    schedule: Ramp
    finish: Ramp
    """The steps after validation, which learn its rows too."""


def _usual_plan(steps: int, n_inputs: int) -> _Plan:
    rate = 0.02 / max(1.0, n_inputs / 64) ** 0.5
    return _Plan(_HIDDEN, steps, _BATCH, 1.0, ADAMW, Ramp(steps * 3 // 4, rate, rate / 8), Ramp(steps // 4, rate / 3))


def _growing_plans(n_examples: float, window: int) -> list[_Plan]:
    """Each has twice the width, batch and steps of the one before, and the last learns from this many examples."""
    size = n_examples**0.5  # The best number of steps, and the best batch if a window holds a chunk of those.
    widest = _FIRST_WIDTH * int(np.clip(size / _BATCH_PER_UNIT, _GROWN_WIDTH, _MOST_WIDTH) / _FIRST_WIDTH)
    largest = _BATCH * max(int(min(size, window / CHUNK) / _BATCH), 1)
    rate = _MUON_RATE * (largest / size) ** 0.5
    last = rate * _FINISH**_DECAY_POWER

    def halved(i: int) -> _Plan:
        width, batch, steps = widest >> i, largest >> i, int(n_examples / largest) >> i
        schedule = Ramp(int((1 - _FINISH) * steps), rate, last, _DECAY_POWER)
        return _Plan((width, 3 * width), steps, batch, _MUON_GAIN, MUON, schedule, Ramp(int(_FINISH * steps), last))

    return [halved(i) for i in range(int(np.log2(widest / _FIRST_WIDTH)), -1, -1)]


def _finished(network: Network, gain: float, sample: Sample) -> Network:
    """Sharpened, and with the odds of classes that the sample holds too many of put right."""
    *hidden, last = network.weights
    odds = 0 if sample.class_factors is None else np.log(sample.class_factors, dtype=np.float32)
    bias = gain * network.biases[-1] + odds
    return Network((*hidden, _SHARPNESS * gain * last), (*network.biases[:-1], _SHARPNESS * bias))


class _Trial(NamedTuple):
    loss: float
    plan: _Plan
    network: Network
    held_out: np.ndarray
    calibration: Calibration


def train_classifier(
    sample: Sample,
    hidden: tuple[int, ...] | None,
    steps: int | None,
    noise: float | None,
    rng: np.random.Generator,
    monitor: Monitor,
) -> tuple[ClassProbabilities, np.ndarray]:
    """A network that is judged on the validation rows, and then learns those too, and its ψ for them before."""
    scaling, truth = Scaling(sample.x), sample.validation()
    usual, n_rows = steps or steps_for(len(sample.x), _STEPS), sample.stream.n_rows if sample.stream else 0
    x, many = scaling(sample.x), n_rows > _MANY_ROWS
    voters = sample.few(_VOTERS) if many else sample
    view, validated = regularisation(scaling(voters.x) if many else x, voters)
    x = view(x)
    plans = [_usual_plan(usual, x.shape[1])]
    if many:
        validated *= (_MANY_ROWS / n_rows) ** 2
        plans = plans if steps else _growing_plans(max(_PASSES * n_rows, usual * _BATCH), sample.n_train)
    noise = validated if noise is None else noise

    def train(plan: _Plan, network: Network, n_rows: int, schedule: Ramp, name: str) -> Network:
        task = Classification(padded(x), padded(sample.codes), n_rows, noise, plan.batch, plan.gain)
        windows = windows_of(sample, plan.batch, lambda rows: {"x": padded(view(scaling(rows.x)))})
        return descend(task, network, plan.optimizer, schedule, rng, monitor, name, windows)[0]

    def tried(plan: _Plan) -> _Trial:
        network = untrained([x.shape[1], *(hidden or plan.hidden), sample.n_classes], rng)
        network = train(plan, network, sample.n_train, plan.schedule, "features")
        held_out = softmax(_finished(network, plan.gain, sample)(x[sample.held_out]).astype(float), 1)
        evidence = held_out / sample.class_weights
        calibration = calibrate(evidence[None], truth, sample.class_weights, 1 / _SHARPNESS)
        right = calibration(evidence)[np.arange(len(held_out)), truth.codes]
        return _Trial(-np.average(np.log(right + 1e-12), weights=truth.weights), plan, network, held_out, calibration)

    trials: list[_Trial] = []
    for plan in plans:
        trials.append(tried(plan))
        if len(trials) > 1 and trials[-1].loss > (1 - _WORTH_GROWING) * trials[-2].loss:
            break
    _, plan, network, held_out, calibration = min(trials, key=lambda trial: trial.loss)
    network = train(plan, network, len(x), plan.finish, "features, all rows")
    network = Network((view.folded(network.weights[0]), *network.weights[1:]), network.biases)
    return ClassProbabilities(scaling, _finished(network, plan.gain, sample), calibration, noise, plan.steps), held_out
