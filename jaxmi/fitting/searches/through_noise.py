"""Learned recovery: networks that are trained through the noise, and kept only if they beat the linear design."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxmi import checks
from jaxmi.batches import Rows, padded, reciprocal, standardiser
from jaxmi.decoders.mixture import MixtureDecoder
from jaxmi.decoders.network import NetworkDecoder
from jaxmi.decoders.whitening import Whitening
from jaxmi.effects.simulation import Effects
from jaxmi.errors import InputError
from jaxmi.features.learned import Learned
from jaxmi.features.trained_encoder import TrainedEncoder
from jaxmi.fitting.job import Job
from jaxmi.fitting.judge import Candidate, Judge, Trial
from jaxmi.fitting.searches.base import AbstractSearch
from jaxmi.optimization.autoencoder import MUON, Autoencoding, Pair
from jaxmi.optimization.loop import descend
from jaxmi.optimization.network import Network, steps_for, untrained
from jaxmi.optimization.schedules import Ramp
from jaxmi.optimization.solution import Status
from jaxmi.priors.em import cluster
from jaxmi.priors.moments import component_counts, moments
from jaxmi.subspace import principal

_HIDDEN = (128, 128, 128)
_CLUSTER_COLUMNS = 32


class _Start(NamedTuple):
    name: str
    from_linear: bool
    length: float
    rate: float
    blend: float


# The linear design is a local optimum. Codes that fold one strong component across several measurements, which win
# at low and middling SNR, are found only from afar.
_STARTS = (_Start("from linear", True, 0.4, 0.01, 0.9), _Start("from scratch", False, 1.0, 0.02, 0.5))


class ThroughNoise(AbstractSearch):
    """The sample in principal coordinates and in clusters, which serve every m and SNR."""

    def __init__(self, job: Job, request: Learned):
        if request.input_noise is not None:
            raise InputError("`input_noise` regularises a classifier, so it needs the `objective` 'label'.")
        self._request, self._job, rng = request, job, checks.seeded(job.seed, 9)
        sample, n = job.sample, job.data.sample.n_train
        self._centre, scale = standardiser(sample.x)
        # Where x itself is recovered, its own units say what matters.
        self._gain = reciprocal(
            (scale > 0) * np.sqrt(np.mean(scale**2)) if job.data.schema.target_columns is None else scale
        )
        self._inputs, self._axes = principal((sample.x - self._centre) * self._gain, rng)
        targets, basis = principal(sample.targets, rng)
        size = np.sqrt(targets.var(0).sum())
        self._targets, self._basis = targets / size, basis * size

        leading, codes = self._inputs[:n, :_CLUSTER_COLUMNS], np.zeros(n, int)
        counts = component_counts(codes, 32, 32)
        deviations = leading.std(0)
        self._clusters = cluster(leading / deviations.clip(1e-3 * deviations[0]), codes, counts, n, rng).argmax(1)
        self._n_clusters = counts

    def candidates(self, judge: Judge) -> Iterator[Candidate]:
        linear, rng = judge.best, checks.seeded(self._job.seed, 10)
        for start in _STARTS:
            # A network must beat the linear design clearly, and another network merely on average.
            yield self._train(linear, start, rng, margin=float(judge.best is linear))

    def _train(self, linear: Trial, start: _Start, rng: np.random.Generator, margin: float) -> Candidate:
        device = linear.training.device
        z, m = device.encode(Rows(self._job.sample.x)), len(device.A)
        # The linear measurements are inputs too, since they may lie outside the principal axes.
        z_gain = (1 + z.var(0)) ** -0.5
        inputs = np.hstack([self._inputs, z * z_gain])
        from_x = np.hstack([self._axes.T, (device.A * reciprocal(self._gain)).T * z_gain])
        task = self._task(inputs, z, z_gain, start, device.detector)
        hidden, output = self._request.hidden or _HIDDEN, 0.0 if start.from_linear else 0.6
        ends = (inputs.shape[1], m), (m, self._targets.shape[1])
        networks = tuple(untrained([first, *hidden, last], rng, output, skip=True) for first, last in ends)
        schedule = Ramp(max(int(start.length * (self._request.steps or steps_for(len(z), 2500))), 1), start.rate)
        trained: tuple[Pair, np.ndarray] = descend(task, networks, MUON, schedule, rng, self._job.monitor, start.name)
        (encoding, decoding), history = trained

        network = _folded(encoding, from_x, task.linear_encoder, task.encoder_scale)
        features = TrainedEncoder(self._centre, self._gain, network)
        network = _folded(decoding, np.eye(m), task.linear_decoder, task.decoder_scale)
        whitening = Whitening(np.zeros(m), np.diag(task.received_gain).astype(float))
        decoder = NetworkDecoder(whitening, network, self._basis, self._job.data.sample.targets.mean(0))
        decoders: list[Any] = [MixtureDecoder.fit, lambda _: [lambda n_rows: decoder]]
        return Candidate(
            "networks",
            features,
            np.eye(m),
            None,
            Status.TRAINED,
            history,
            margin=margin,
            decoders=decoders,
            effects=device.effects,
        )

    def _task(
        self, inputs: np.ndarray, z: np.ndarray, z_gain: np.ndarray, start: _Start, effects: Effects
    ) -> Autoencoding:
        n, m, energy = len(self._clusters), z.shape[1], float(z.var(0).sum())
        rows, order = np.hstack([inputs, self._targets])[:n], np.argsort(self._clusters, kind="stable")
        found = moments(rows, np.zeros(n, int), np.eye(self._n_clusters[0])[self._clusters], self._n_clusters, 1)
        sizes = found.counts.astype(np.int32)

        encoder, decoder = np.zeros((inputs.shape[1], m)), np.zeros((m, self._targets.shape[1]))
        left, gain, scale = np.full(self._targets.shape[1], self._targets.var(0).mean()), z_gain, (energy / m) ** 0.5
        if start.from_linear:
            encoder[-m:] = np.diag(1 / z_gain)
            slopes = np.linalg.solve(z.T @ z + len(z) * np.eye(m), z.T @ self._targets)
            left = (self._targets - z @ slopes).var(0) + np.square(slopes).sum(0)
            decoder, scale = slopes / z_gain[:, None], min(scale, scale**0.5)
        else:
            gain = np.full(m, (1 + energy / m) ** -0.5)
        arrays: tuple[Any, ...] = encoder, scale, gain, decoder, (left * left.mean()) ** 0.25
        return Autoencoding(
            padded(rows[order].astype(np.float32)),
            padded(self._clusters[order].astype(np.int32)),
            padded(np.column_stack([sizes.cumsum() - sizes, sizes]).astype(np.int32), 32),
            padded(found.means.astype(np.float32), 32),
            n,
            start.blend,
            energy,
            *jax.tree.map(np.float32, arrays),
            effects=effects if len(effects) > 1 else None,
        )


def _folded(network: Network, before: np.ndarray, linear: np.ndarray, after: np.ndarray | float) -> Network:
    """v ↦ u @ linear + after × network(u), with u = v @ before, as one network."""
    first, *middle, last = network.weights
    weights = ((before @ first).astype(np.float32), *middle, last * after)
    return Network(
        weights, (*network.biases[:-1], network.biases[-1] * after), before @ (linear + network.skip * after)
    )
