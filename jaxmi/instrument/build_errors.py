"""A built device's gains, offsets and errors in A, estimated from known samples and their real readings.

Reading i is offset + gain × (its designed value) + Σ θ × (a likely change to row i of A) · ψ + noise. Each kind of
error has a Gaussian prior whose variance maximises the evidence, so that a kind which the device lacks costs nothing.
"""

import copy
import dataclasses
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from jaxmi.batches import Rows, reciprocal
from jaxmi.device import Device
from jaxmi.effects.base import Stage
from jaxmi.effects.simulation import normals_from
from jaxmi.errors import InputError

_PAIRS = 16  # Of readings under opposite noise, for each known sample.
_BRIGHTNESS_DRAWS = 4096
_MOST_DIRECTIONS, _MOST_IN_ALL = 6, 256  # Of crosstalk and of errors in entries: for one channel, and for all.
_SHARED = 3  # Offsets, gains and shifts also have a part that all channels share.
_ROUNDS, _UPDATES = 4, 15
_MOST_GROWTH = 1e3  # A kind starts at the variance that would explain the whole misfit. Far more only fits noise.
_LEAST_SIGNAL = 1e-3  # The variance that the known samples must give some channel, over its noise.
_TRUST = 4  # The design's noise level counts as this many readings.
_MOST_UNEXPLAINED, _MOST_NOISE = 0.25, 9.0  # As shares of the readings' variance, and of the design's noise variance.


class BuildErrors(NamedTuple):
    gains: Float[np.ndarray, " m"]
    offsets: Float[np.ndarray, " m"]
    errors: Float[np.ndarray, "m d"]
    """What is added to A at its light level, before the gains."""
    covariance: Float[np.ndarray, "m m"]
    """Of the error that these estimates leave in a reading, before the gains."""


def light_levels(device: Device) -> tuple[Float[np.ndarray, " m"], float]:
    """Each channel's mean factor on the light, and the relative variance of a row's brightness."""
    one_column = dataclasses.replace(device, A=device.A[:, :1], centre=np.zeros(1))
    brightness = one_column.lit(np.zeros((_BRIGHTNESS_DRAWS, 1)))[1].brightness
    return brightness.mean(0), float(brightness[:, 0].var() / brightness[:, 0].mean() ** 2)


def _expected(device: Device, x: np.ndarray) -> tuple[Float[np.ndarray, "n m"], Float[np.ndarray, "n m m"]]:
    """The mean and the covariance of each sample's readings."""
    rng, rows = np.random.default_rng(0), Rows(x)
    y = np.concatenate([device.measure(rows, normals_from(copy.deepcopy(rng), sign), _PAIRS) for sign in (1, -1)])
    mean = y.mean(0)
    bias = mean - device.encode(rows)  # Where a reading is clipped or rounded, it says less.
    variances = y.var(0) + np.square(bias - np.median(bias, 0))
    # Averaged with the channel's median, since so few draws give a rough variance.
    variances += np.median(variances, 0) + 1e-12 * mean.var(0).mean()
    deviations = np.sqrt(variances / 2)
    noise = ((y - mean) / deviations).reshape(-1, y.shape[2])
    noise *= reciprocal(np.linalg.norm(noise, axis=0))
    # The correlation is shrunk towards none, and less as there are more draws for each channel.
    correlation = noise.T @ noise * len(noise) / sum(noise.shape)
    np.fill_diagonal(correlation, 1)
    return mean, deviations[:, :, None] * correlation * deviations[:, None]


def _changes(A: np.ndarray, psi: np.ndarray) -> tuple[Float[np.ndarray, "m q d"], np.ndarray]:
    """The likely changes to each row, and the kind of each: a shift, a blur, crosstalk, or errors in its entries."""
    centred, (m, d) = psi - psi.mean(0), A.shape
    count = min(_MOST_DIRECTIONS, max(_MOST_IN_ALL // m, 1), len(psi) - 1)

    def axes(values: np.ndarray) -> np.ndarray:
        return np.linalg.svd(values, full_matrices=False)[2][:count]

    left, right = A[:, np.maximum(np.arange(d) - 1, 0)], A[:, np.minimum(np.arange(d) + 1, d - 1)]
    crosstalk = np.tile(axes(centred @ A.T) @ A, (m, 1, 1))
    entries = np.array([axes(centred * row) * row for row in A])
    changes = [(right - left)[:, None] / 2, (right + left - 2 * A)[:, None] / 2, crosstalk, entries]
    return np.concatenate(changes, 1), np.repeat(np.arange(len(changes)), [one.shape[1] for one in changes])


def _evidence(
    gram: np.ndarray, projections: np.ndarray, kinds: np.ndarray, variances: np.ndarray, most: np.ndarray
) -> tuple:
    """The posterior mean and covariance, each kind's variance by MacKay's updates, and the degrees of freedom."""
    sizes = np.bincount(kinds)
    for _ in range(_UPDATES):
        roots = np.sqrt(variances[kinds])
        values, vectors = np.linalg.eigh(roots[:, None] * gram * roots)
        relative = (vectors / (1 + values.clip(0))) @ vectors.T
        mean = roots * (relative @ (roots * projections))
        determined = (sizes - np.bincount(kinds, relative.diagonal())).clip(1e-9)
        variances = np.minimum(np.bincount(kinds, np.square(mean)) / determined, most)
    return mean, roots[:, None] * relative * roots, variances, determined.sum()


def estimate(device: Device, x: np.ndarray, y: np.ndarray) -> BuildErrors:
    levels, brightness_variance = light_levels(device)
    effects = tuple(one for one in device.effects if one.stage not in (Stage.BUILD, Stage.LIGHT))
    steady = dataclasses.replace(device, A=device.A * levels[:, None], effects=effects)
    psi, (n, m), (z, noise) = device.features(x) - device.centre, y.shape, _expected(steady, x)
    _check_channels(y, z, noise)
    # Readings in other units are brought near the design's first.
    ratio = np.sqrt(
        y.var(0).sum() / (z.var(0) + brightness_variance * np.square(z).mean(0) + noise.mean(0).diagonal()).sum()
    )
    unit = 1.0 if 0.5 < ratio < 2 else ratio
    y = y / unit

    # Each channel has q terms: an offset, a gain, and the changes. θ = sharing @ (each channel's own part, the shared).
    changes, kinds = _changes(steady.A, psi)
    terms = np.dstack([np.ones((n, m)), z, np.einsum("nd,mqd->nmq", psi, changes, optimize=True)])
    kinds, q = np.append([0, 1], kinds + 2), terms.shape[2]
    sharing = np.hstack([np.eye(m * q), np.tile(np.eye(q, _SHARED), (m, 1))])
    sizes = np.bincount(kinds, np.square(terms).mean((0, 1)))
    kinds = np.append(np.tile(kinds, m), len(sizes) + np.arange(_SHARED))
    variances = np.square(y - z).mean() * reciprocal(np.append(sizes, sizes[:_SHARED]))

    most = _MOST_GROWTH * variances
    theta, brightness, level = np.zeros((m, q)), np.ones((n, 1)), 1.0  # `level` is the real noise over the design's.
    for _ in range(_ROUNDS * (1 + (brightness_variance > 1e-9))):
        # y ≈ offset + brightness × lit, taken to first order in θ and in each row's unknown brightness.
        lit = z + (terms * theta)[..., 1:].sum(2)
        precisions = np.linalg.inv(level * noise + brightness_variance * lit[:, :, None] * lit[:, None])
        scaled = terms * np.where(np.arange(q), brightness[..., None], 1)
        wanted = y - lit + brightness * (lit - z)
        gram = np.einsum("niq,nij,njr->iqjr", scaled, precisions, scaled, optimize=True).reshape(m * q, -1)
        projections = np.einsum("niq,nij,nj->iq", scaled, precisions, wanted, optimize=True).ravel()
        gram, projections = sharing.T @ gram @ sharing, projections @ sharing
        mean, covariance, variances, used = _evidence(gram, projections, kinds, variances, most)
        theta = (sharing @ mean).reshape(m, q)
        residuals = wanted - (scaled * theta).sum(2)
        weighted = (precisions @ residuals[..., None])[..., 0]
        brightness = 1 + brightness_variance * (weighted * lit).sum(1, keepdims=True)
        level = (level * (residuals * weighted).sum() + _TRUST) / (max(n * m - used, 0) + _TRUST)
    _check_fit(y, residuals - (brightness - 1) * lit, level)

    gains, covariance = 1 + theta[:, 1], (sharing @ covariance @ sharing.T).reshape(m, q, m, q)
    left = np.einsum("niq,iqjr,njr->ij", terms, covariance, terms, optimize=True) / n / np.outer(gains, gains)
    errors = np.einsum("mq,mqd->md", theta[:, 2:], changes) / gains[:, None]
    return BuildErrors(unit * gains, unit * theta[:, 0], errors, left)


def _check_channels(y: np.ndarray, z: np.ndarray, noise: np.ndarray) -> None:
    variances, noises, stuck = z.var(0), noise.mean(0).diagonal(), np.ptp(y, axis=0) == 0
    if (variances <= _LEAST_SIGNAL * noises).all():
        raise InputError("The known samples in `x` all read alike. Choose samples that span the range.")
    if (dead := stuck & ((variances > noises) | stuck.all())).any():
        j = dead.argmax()
        raise InputError(f"Channel {j + 1} of `y` always reads {y[0, j]:g}. Repair it: no calibration can.")


def _check_fit(y: np.ndarray, residuals: np.ndarray, level: float) -> None:
    if level > _MOST_NOISE and (share := np.square(residuals).mean() / y.var(0).mean()) > _MOST_UNEXPLAINED:
        raise InputError(
            f"`y` does not follow from `x`: {min(share, 1):.0%} of its variance is unexplained. Check that both list "
            "the same samples in the same order, and that the channels are in the design's order."
        )
