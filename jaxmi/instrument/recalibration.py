"""The map from a built device's readings to those that the designed one would have given."""

import dataclasses
from typing import Self

import equinox as eqx
import numpy as np
from jaxtyping import Float

from jaxmi.decoders.blend import Blend
from jaxmi.decoders.whitening import inverse_root
from jaxmi.device import Device
from jaxmi.effects.base import Stage
from jaxmi.effects.measured import Affine, Deviation
from jaxmi.effects.simulation import Effects, in_order, normals_from
from jaxmi.instrument import build_errors

FEWEST_KNOWN = 3
MOST_KNOWN = 1024
_CASES = 512


def simulated(device: Device, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """ψ at each row's brightness, and its readings. `lit` draws the same brightness as this seed does."""
    psi = np.tile(device.features(x), (max(_CASES // len(x), 1), 1))
    brightness = device.lit(psi)[1].brightness[:, :1]
    readings = device.read(psi, normals_from(np.random.default_rng(0)))
    return (psi - device.centre) * brightness / brightness.mean(), readings


class Regression(eqx.Module):
    """E[ψ | y] ≈ mean + (y − reading_mean) @ slopes, on the designed device."""

    mean: Float[np.ndarray, " d"]
    slopes: Float[np.ndarray, "m d"]
    reading_mean: Float[np.ndarray, " m"]
    reading_covariance: Float[np.ndarray, "m m"]

    @classmethod
    def of(cls, psi: np.ndarray, y: np.ndarray) -> Self:
        centred = y - y.mean(0)
        white = inverse_root(covariance := centred.T @ centred / len(y))
        return cls(psi.mean(0), white @ ((centred @ white).T @ (psi - psi.mean(0))) / len(y), y.mean(0), covariance)


class Recalibration(eqx.Module):
    """Real readings are gains × (those of a device with A + errors) + offsets."""

    gains: Float[np.ndarray, " m"]
    offsets: Float[np.ndarray, " m"]
    errors: Float[np.ndarray, "m d"]
    correction: Affine
    """From real readings to the designed device's."""
    variances: Float[np.ndarray, " p"]
    """What the errors of the correction add to each column of an estimate."""

    def built(self, effects: Effects) -> Effects:
        """These effects on the device as it was measured."""
        return in_order([Deviation(self.errors), *effects, Affine(np.diag(self.gains), self.offsets)])


def recalibrate(
    device: Device, decoder: Blend, regression: Regression | None, x: np.ndarray, y: np.ndarray
) -> Recalibration:
    """Without the design's own regression, the known samples give one."""
    gains, offsets, errors, uncertainty = build_errors.estimate(device, x, y)
    ideal = dataclasses.replace(device, effects=tuple(one for one in device.effects if one.stage != Stage.BUILD))
    prior, (psi, designed) = regression or Regression.of(*simulated(device, x)), simulated(ideal, x)

    # Less gains and offsets, a real reading is u = y + errors ψ. The part of ψ that y does not predict acts as noise.
    unpredicted = (psi - prior.mean - (designed - prior.reading_mean) @ prior.slopes) @ errors.T
    noise, forward = unpredicted.T @ unpredicted / len(psi) + uncertainty, np.eye(len(gains)) + prior.slopes @ errors.T
    cross = forward.T @ prior.reading_covariance
    white = inverse_root(cross @ forward + noise)
    # E[y | u], written as u less its expected error, so that directions which never vary pass unchanged.
    back = np.eye(len(gains)) - white @ (white.T @ (cross @ forward + noise - cross))
    centre = prior.reading_mean + errors @ prior.mean
    correction = Affine(back / gains[:, None], prior.reading_mean - (offsets / gains + centre) @ back)

    unknown = np.random.default_rng(0).multivariate_normal(0 * gains, uncertainty, len(psi), check_valid="ignore")
    corrected = correction((designed + psi @ errors.T + unknown) * gains + offsets)
    variances = np.square(decoder.reconstruct(corrected) - decoder.reconstruct(designed)).mean(0)
    return Recalibration(gains, offsets, errors / build_errors.light_levels(device)[0][:, None], correction, variances)
