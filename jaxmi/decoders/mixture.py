"""The Bayes decoder of a Gaussian mixture that is fitted to the readings."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from jaxtyping import Array, Float

from jaxmi.batches import FEWEST_ROWS_IN_A_MEAN, Rows, in_buckets
from jaxmi.decoders.base import AbstractDecoder, Training
from jaxmi.decoders.whitening import Whitening, inverse_root
from jaxmi.device import Device
from jaxmi.effects.base import Stage
from jaxmi.effects.simulation import apply, normals_from
from jaxmi.kernels.components import Components, GaussianLikelihood
from jaxmi.kernels.devices import jit_for_small_work, kept
from jaxmi.kernels.estimation import conditional_mean
from jaxmi.priors.em import Clusters
from jaxmi.priors.moments import Moments, component_counts, moments

_MOST_RUNS = 3
_MOST_COMPONENTS = 540
_MOST_SLOPES = 2**24
_ROWS_PER_MEASUREMENT = 40  # A class with fewer cannot be sure of a covariance of its own.
_SIMULATED_ROWS = 2**14
_ROWS_FOR_NOISE = 512
_KERNEL_NOISE = 0.1  # Simulated readings hold their noise, so the kernel's own is only this share of its deviation.


class _Setting(NamedTuple):
    pseudo_rows: float
    """How far each component is drawn towards its class's Gaussian."""
    pooling: float = 0.0
    """The share of the covariance that all classes have in common."""
    ridge: float = 0.0
    """The share of that common covariance's mean eigenvalue that is added in every direction."""


_USUAL = tuple(map(_Setting, (0.25, 1.0, 4.0, 16.0, 512.0)))
_POOLED = tuple(_Setting(64.0, *rest) for rest in ((0.3, 0), (0.7, 0), (1, 0), (0.1, 0.03), (0.3, 0.2), (0.8, 0.2)))


@jit_for_small_work
def _expectation(components: Components, values: Components, y: Array) -> Array:
    received = GaussianLikelihood(components)
    return conditional_mean(received, values.means, received.slopes(values), y)


class MixtureDecoder(AbstractDecoder):
    """In component k, with u and w standard normal, the whitened readings are means[k] + u @ roots[k] + w.

    The targets are target_centre + target_means[k] + u @ target_roots[k].
    """

    name: ClassVar[str] = "mixture"
    whitening: Whitening
    weights: Float[np.ndarray, " k"]
    means: Float[np.ndarray, "k m"]
    roots: Float[np.ndarray, "k m m"]
    target_centre: Float[np.ndarray, " p"]
    target_means: Float[np.ndarray, "k p"]
    target_roots: Float[np.ndarray, "k m p"] | None
    classes: Float[np.ndarray, "k classes"] | None
    """Each component's probability of each class."""

    def _expect(self, means: np.ndarray, roots: np.ndarray | None, y: np.ndarray) -> np.ndarray:
        def view(means: np.ndarray, roots: np.ndarray | None) -> Components:
            return Components(self.weights[:, None], means[:, None], roots, np.zeros(len(means), np.int32), 1)

        views = kept(self, means is self.classes, lambda: (view(self.means, self.roots), view(means, roots)))
        return in_buckets(partial(_expectation, *views), self.whitening(y), means.shape[1])

    def reconstruct(self, y: np.ndarray) -> np.ndarray:
        return self._expect(self.target_means, self.target_roots, y) + self.target_centre

    def probabilities(self, y: np.ndarray) -> np.ndarray:
        assert self.classes is not None
        return self._expect(self.classes, None, y)

    @classmethod
    def fit(cls, training: Training) -> Sequence[Callable[[int], Self]]:
        sample, (whitening, z) = training.sample, _white_readings(training)
        (copies, n, m), n_classes = z.shape, sample.n_classes
        most = min(_MOST_COMPONENTS, _MOST_SLOPES // (m * (m + sample.targets.shape[1])))
        each = component_counts(sample.codes, 10 if n_classes > 1 else 24, most)
        runs = int(np.clip(most // each.sum(), 1, _MOST_RUNS))
        # Rows stay in order, each followed by its copies.
        z, codes = z.swapaxes(0, 1).reshape(-1, m), sample.codes.repeat(copies)
        sphering, centre = _sphering(z), sample.targets.mean(0)
        clusters = Clusters(z @ sphering, codes, each, copies * sample.n_train, training.rng(1), runs)
        shares = clusters.responsibilities(z @ sphering, codes) / copies
        classes = np.repeat(np.eye(n_classes), runs * each, axis=0) if n_classes > 1 else None

        def streamed() -> Iterator[Moments]:
            device, normals = training.device, normals_from(training.rng(8))
            for rows in sample.rest(held_too=True):
                x = Rows(rows.x)
                y = whitening(device.measure(x, normals)[0] if device.effects else device.encode(x))
                own = clusters.responsibilities(y @ sphering, rows.codes)
                yield moments(np.hstack([y, rows.targets - centre]), rows.codes, own, runs * each, m)

        @cache
        def joint(n_rows: int, all_targets: bool) -> Moments:
            """Of the readings followed by the targets. Validation by class has no use for those."""
            width = 1 if training.objective.uses_labels and n_rows < n and not all_targets else None
            end, both = copies * n_rows, np.empty((n_rows, copies, m + len(centre[:width])))
            both[..., :m] = z[:end].reshape(n_rows, copies, m)
            np.subtract(sample.targets[:n_rows, None, :width], centre[:width], out=both[..., m:])
            targets = both.reshape(end, -1)[:, m:]
            found = moments(both.reshape(end, -1), codes[:end], shares[:end], runs * each, m)
            found = found.merged(streamed()) if n_rows == n else found
            # A mean of one or two rows would give them away, so it is replaced by a regression on all rows.
            lone, gram = found.counts * runs < FEWEST_ROWS_IN_A_MEAN, z[:end].T @ z[:end] + end * np.eye(m)
            slopes = np.linalg.solve(gram, z[:end].T @ targets)
            found.means[lone, m:] = found.means[lone, :m] @ slopes
            found.covariances[lone, :, m:] = found.covariances[lone, :, :m] @ slopes
            return found

        def build(setting: _Setting, n_rows: int, all_targets: bool = False) -> Any:
            found = joint(n_rows, all_targets).shrunk(setting.pseudo_rows).pooled(setting.pooling, setting.ridge)
            both = found.reweighted(sample.class_factors).components()
            assert both.roots is not None
            (means, target_means), (roots, target_roots) = (
                np.split(one, [m], -1) for one in (both.means[:, 0], both.roots)
            )
            return cls(whitening, both.weights[:, 0], means, roots, centre, target_means, target_roots, classes)

        few = np.bincount(sample.codes).min() < _ROWS_PER_MEASUREMENT * m and n_classes > 1
        return [partial(build, setting) for setting in _USUAL + (_POOLED if few else ())]


def kernel_whitening(device: Device, psi: np.ndarray, centre: np.ndarray) -> Whitening:
    """The kernel's N(0, I) is the Gaussian noise. With effects, all noise is simulated, and the kernel's is small."""
    if not device.effects:
        return Whitening(centre, inverse_root(device.noise_cov))
    readings, signal = device.lit(psi)
    detection = tuple(one for one in device.detector if one.stage > Stage.LIGHT)
    wanted = (
        signal._replace(brightness=signal.brightness.mean()) if any(one.needs_signal for one in detection) else None
    )
    noise = apply(detection, readings, normals_from(np.random.default_rng(0)), wanted) - readings
    variances = np.minimum(noise.var(0), noise.var(0).mean()) + 1e-6 * readings.var(0)
    return Whitening(centre, inverse_root(np.diag(variances)) / _KERNEL_NOISE)


def _white_readings(training: Training) -> tuple[Whitening, Float[np.ndarray, "copies rows m"]]:
    device, x = training.device, training.sample.x
    pairs = int(np.clip(_SIMULATED_ROWS // (2 * len(x)), 1, 4))
    y = training.mirrored(slice(None), pairs, training.rng(2)) if device.effects else training.clean[None]
    whitening = kernel_whitening(device, device.features(x[:_ROWS_FOR_NOISE]), y.mean((0, 1)))
    return whitening, whitening(y)


def _sphering(z: np.ndarray) -> np.ndarray:
    """The matrix that gives unit variance in each direction that rises above a hundredth of the noise."""
    variances, axes = np.linalg.eigh(z.T @ z / len(z))
    return axes / np.sqrt(variances.clip(0) + 1e-2 + 1e-12 * variances[-1])
