"""Learned recovery: networks that are trained through the noise, and kept only if they beat the linear design."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxmi import checks
from jaxmi.batches import Rows, Sample, padded, reciprocal, standardiser
from jaxmi.decoders.mixture import MixtureDecoder
from jaxmi.decoders.network import NetworkDecoder
from jaxmi.decoders.whitening import Whitening
from jaxmi.device import Device
from jaxmi.effects.simulation import Effects
from jaxmi.errors import InputError
from jaxmi.features.learned import Learned
from jaxmi.features.trained_encoder import TrainedEncoder
from jaxmi.fitting.job import LINEAR, Job
from jaxmi.fitting.judge import Candidate, Judge, Trial
from jaxmi.fitting.problem import Problem
from jaxmi.fitting.searches.base import AbstractSearch
from jaxmi.optimization.autoencoder import BATCH, MUON, Autoencoding, Pair
from jaxmi.optimization.loop import compile_ahead, descend, windows_of
from jaxmi.optimization.network import Network, steps_for, untrained
from jaxmi.optimization.schedules import Ramp
from jaxmi.optimization.solution import Status
from jaxmi.priors.em import Clusters
from jaxmi.priors.moments import component_counts, moments
from jaxmi.subspace import principal

_WIDTH, _DEPTH, _STEPS = 128, 3, 2500
_MARGIN_TO_GROW = 2.0
_CLUSTER_COLUMNS, _MOST_CLUSTERS = 32, 32


class _Start(NamedTuple):
    name: str
    from_linear: bool
    length: float
    """As a share of the usual steps."""
    rate: float
    blend: float
    width: int = _WIDTH


# The linear design is a local optimum. Codes that fold one strong component across several measurements are found only
# from afar. Where those do not win, a small correction to the linear design still may.
_STARTS = (_Start("from scratch", False, 1.0, 0.02, 0.5), _Start("from linear", True, 0.4, 0.01, 0.9))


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
        self._targets, self._basis, self._to_targets = targets / size, basis * size, basis.T / size
        self._steps = request.steps or steps_for(len(sample.x), _STEPS)

        leading, codes = self._inputs[:n, :_CLUSTER_COLUMNS], np.zeros(n, int)
        self._deviations = leading.std(0).clip(1e-3 * leading.std(0)[0])
        self._counts = component_counts(codes, _MOST_CLUSTERS, _MOST_CLUSTERS)
        self._clusters = Clusters(leading / self._deviations, codes, self._counts, n, rng)

    def candidates(self, judge: Judge) -> Iterator[Candidate]:
        linear, rng = judge.best, checks.seeded(self._job.seed, 10)
        winner, stream = None, self._job.sample.stream
        for start in _STARTS:
            yield self._train(linear, start, rng, margin=1.0)
            if judge.best is not linear:
                winner = start
                break
        # Until a network has met every row, one of twice its width and four times its steps may do clearly better.
        while winner and stream and not self._request.steps and winner.length * self._steps * BATCH < stream.n_rows:
            start = winner._replace(length=4 * winner.length, width=2 * winner.width)
            yield self._train(linear, start, rng, margin=_MARGIN_TO_GROW)
            winner = start if judge.best is judge.latest else None

    def compile_for(self, problem: Problem) -> None:
        sample, rng = self._job.sample, np.random.default_rng(0)
        any_device = problem.device(LINEAR, rng.standard_normal((problem.m, sample.x.shape[1])), Rows(sample.x))
        task, networks, _ = self._untrained(any_device, _STARTS[0], rng)
        compile_ahead(task, networks, MUON, streams=sample.stream is not None)

    def _untrained(self, device: Device, start: _Start, rng: np.random.Generator) -> tuple[Autoencoding, Pair, Any]:
        """The task, the networks, and the matrix from scaled rows to the encoder's inputs."""
        z, m = device.encode(Rows(self._job.sample.x)), len(device.A)
        # The linear measurements are inputs too, since they may lie outside the principal axes.
        z_gain = (1 + z.var(0)) ** -0.5
        inputs = np.hstack([self._inputs, z * z_gain])
        from_x = np.hstack([self._axes.T, (device.A * reciprocal(self._gain)).T * z_gain])
        task = self._task(inputs, z, z_gain, start, device.detector)
        hidden, output = self._request.hidden or [start.width] * _DEPTH, 0.0 if start.from_linear else 0.6
        ends = (inputs.shape[1], m), (m, self._targets.shape[1])
        encoder, decoder = (untrained([first, *hidden, last], rng, output, skip=True) for first, last in ends)
        return task, (encoder, decoder), from_x

    def _train(self, linear: Trial, start: _Start, rng: np.random.Generator, margin: float) -> Candidate:
        device, sample = linear.training.device, self._job.sample
        (task, networks, from_x), m = self._untrained(device, start, rng), len(device.A)
        schedule, centre = Ramp(max(int(start.length * self._steps), 1), start.rate), sample.targets.mean(0)

        def fields(rows: Sample) -> dict[str, np.ndarray]:
            scaled = (rows.x - self._centre) * self._gain
            return self._clustered(scaled @ from_x, (rows.targets - centre) @ self._to_targets)

        windows = windows_of(sample, BATCH, fields)
        (encoding, decoding), history = descend(
            task, networks, MUON, schedule, rng, self._job.monitor, start.name, windows
        )

        network = _folded(encoding, from_x, task.linear_encoder, task.encoder_scale)
        features = TrainedEncoder(self._centre, self._gain, network)
        network = _folded(decoding, np.eye(m), task.linear_decoder, task.decoder_scale)
        whitening = Whitening(np.zeros(m), np.diag(task.received_gain).astype(float))
        decoder = NetworkDecoder(whitening, network, self._basis, centre)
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

    def _clustered(self, inputs: np.ndarray, targets: np.ndarray) -> dict[str, Any]:
        """The fields of `Autoencoding` for the training rows among these."""
        n = self._job.sample.n_train
        rows, codes = np.hstack([inputs[:n], targets[:n]]), np.zeros(n, int)
        leading = rows[:, : len(self._deviations)] / self._deviations
        clusters = self._clusters.responsibilities(leading, codes).argmax(1)
        found = moments(rows, codes, np.eye(self._counts[0])[clusters], self._counts, 1)
        sizes, order = found.counts.astype(np.int32), np.argsort(clusters, kind="stable")
        return {
            "rows": padded(rows[order].astype(np.float32)),
            "clusters": padded(clusters[order].astype(np.int32)),
            "cluster_bounds": padded(np.column_stack([sizes.cumsum() - sizes, sizes]).astype(np.int32), _MOST_CLUSTERS),
            "cluster_means": padded(found.means.astype(np.float32), _MOST_CLUSTERS),
        }

    def _task(
        self, inputs: np.ndarray, z: np.ndarray, z_gain: np.ndarray, start: _Start, effects: Effects
    ) -> Autoencoding:
        m, energy = z.shape[1], float(z.var(0).sum())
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
        rows = *self._clustered(inputs, self._targets).values(), self._job.sample.n_train
        fields: tuple[Any, ...] = *rows, start.blend, energy, *jax.tree.map(np.float32, arrays)
        return Autoencoding(*fields, effects=effects if len(effects) > 1 else None)


def _folded(network: Network, before: np.ndarray, linear: np.ndarray, after: np.ndarray | float) -> Network:
    """v ↦ u @ linear + after × network(u), with u = v @ before, as one network."""
    first, *middle, last = network.weights
    weights = ((before @ first).astype(np.float32), *middle, last * after)
    return Network(
        weights, (*network.biases[:-1], network.biases[-1] * after), before @ (linear + network.skip * after)
    )
