"""Training the network whose class probabilities are the learned ψ."""

import dataclasses
from typing import Any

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
from jaxmi.optimization.calibration import calibrate
from jaxmi.optimization.loop import AbstractTask, descend
from jaxmi.optimization.monitor import Monitor
from jaxmi.optimization.network import Network, untrained
from jaxmi.optimization.schedules import Ramp

ADAMW = optax.adamw(1.0, b2=0.99, weight_decay=0.1)  # The schedule gives the learning rate.
_BATCH = 256
_BYTES_MEAN, _BYTES_DEVIATION = 4 * 255 / 2, (4 * (256**2 - 1) / 12) ** 0.5  # Of the sum of four uniform bytes.
_SHARPNESS = 2.0  # Doubt spends energy between the points of a constellation, where it decodes badly.


class Classification(AbstractTask):
    """Cross-entropy on the first `n_rows` rows, with Gaussian noise added to the inputs."""

    x: Float[Any, "rows d"]
    codes: Int[Any, " rows"]
    n_rows: int
    noise: float

    def value_and_gradient(self, parameters: Network, key: PRNGKeyArray) -> tuple[Array, Network]:
        def loss(network: Network, batch: tuple[Array, Array]) -> Array:
            return optax.softmax_cross_entropy_with_integer_labels(network(batch[0]), batch[1]).mean()

        bits = jax.random.bits(key, (_BATCH, self.x.shape[1] + 1), jnp.uint32)
        rows = bits[:, 0] % jnp.uint32(self.n_rows)
        # The sum of four random bytes is Gaussian enough, and much cheaper than the real thing.
        total: Any = sum((bits[:, 1:] >> shift) & 255 for shift in (0, 8, 16, 24))
        jitter = (total.astype(jnp.float32) - _BYTES_MEAN) / _BYTES_DEVIATION
        batch = self.x[rows] + jnp.float32(self.noise) * jitter, self.codes[rows]
        return over_batch(jax.value_and_grad(loss), parameters, batch)


def _finished(network: Network, sample: Sample) -> Network:
    """Sharpened, and with the odds of classes that the sample holds too many of put right."""
    *hidden, last = network.weights
    bias = network.biases[-1] + (0 if sample.class_factors is None else np.log(sample.class_factors, dtype=np.float32))
    return Network((*hidden, _SHARPNESS * last), (*network.biases[:-1], _SHARPNESS * bias))


def train_classifier(
    sample: Sample,
    hidden: tuple[int, ...],
    steps: int,
    noise: float | None,
    rng: np.random.Generator,
    monitor: Monitor,
) -> tuple[ClassProbabilities, np.ndarray]:
    """A network that is judged on the validation rows, and then learns those too, and its ψ for them before."""
    scaling = Scaling(sample.x)
    view, validated = regularisation(x := scaling(sample.x), sample)
    x, noise = view(x), validated if noise is None else noise
    task = Classification(padded(x), padded(sample.codes), sample.n_train, noise)
    rate = 0.02 / max(1.0, x.shape[1] / 64) ** 0.5
    network = untrained([x.shape[1], *hidden, sample.n_classes], rng)
    network, _ = descend(task, network, ADAMW, Ramp(steps * 3 // 4, rate, rate / 8), rng, monitor, "features")
    held_out = softmax(_finished(network, sample)(x[sample.held_out]).astype(float), 1)
    calibration = calibrate(
        (held_out / sample.class_weights)[None], sample.validation(), sample.class_weights, 1 / _SHARPNESS
    )
    everything = dataclasses.replace(task, n_rows=len(x))
    network, _ = descend(everything, network, ADAMW, Ramp(steps // 4, rate / 3), rng, monitor, "features, all rows")
    network = Network((view.folded(network.weights[0]), *network.weights[1:]), network.biases)
    return ClassProbabilities(scaling, _finished(network, sample), calibration, noise, steps), held_out
