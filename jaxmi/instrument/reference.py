"""What a design remembers of how its device and decoder behave. It holds means and quantiles, and no rows."""

import dataclasses
from typing import Any, NamedTuple

import equinox as eqx
import numpy as np

from jaxmi.batches import Rows, Sample
from jaxmi.decoders.base import Training
from jaxmi.decoders.blend import Blend
from jaxmi.device import Device
from jaxmi.effects.simulation import normals_from
from jaxmi.instrument.density import Density, Posterior
from jaxmi.instrument.faults import PLAUSIBLE_SHARE, floors, simulated_threshold
from jaxmi.instrument.intervals import Intervals, Scale
from jaxmi.instrument.quantiles import Quantiles
from jaxmi.instrument.recalibration import Regression, simulated

FEWEST_HELD_OUT = 4
_CASES = 2048
_MOST_ENTRIES = 2**19
_FEWEST_CASES = 256
_MOST_COPIES = 8
_MARGIN = 0.5  # In nats. It keeps a quantiser's common cells, which tie, from falling just beyond the threshold.


class Reference(eqx.Module):
    regression: Regression
    intervals: Intervals | None = None
    threshold: float | None = None
    """The greatest surprise of a plausible reading."""
    floors: np.ndarray | None = None
    """The least plausible reading of each channel."""


class _Known(NamedTuple):
    """Stands in for a decoder whose estimates are at hand."""

    estimates: np.ndarray

    def reconstruct(self, y: np.ndarray) -> np.ndarray:
        return self.estimates


def _decoded(decoder: Blend, y: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, Posterior, np.ndarray]:
    """Readings given as copies × rows × m, one to a row, with their posterior and their errors."""
    y = y.reshape(-1, y.shape[2])
    posterior = Density(decoder).posterior(y)
    known: Any = _Known(posterior.estimates)
    parts = (dataclasses.replace(decoder.parts[0], decoder=known), *decoder.parts[1:])
    estimates = dataclasses.replace(decoder, parts=parts).reconstruct(y)
    return y, posterior, (targets - estimates.reshape(-1, *targets.shape)).reshape(estimates.shape)


def _on_own_rows(device: Device, decoder: Blend, sample: Sample, n: int, cases: int, seed: int) -> tuple:
    """The scale, the errors over it and the median surprise, on some of the first n rows."""
    rows = slice(0, n, -(-n // cases))
    copies = min(cases // len(x := sample.x[rows]), _MOST_COPIES)
    y = device.measure(Rows(x), normals_from(np.random.default_rng([seed, 12])), copies)
    y, posterior, errors = _decoded(decoder, y, sample.targets[rows])
    scale = Scale.fit(y, posterior, errors, copies, float(np.mean(decoder.parts[0].estimate_share)))
    return scale, scale.ratios(y, posterior, errors), np.median(posterior.surprise)


def fit_reference(device: Device, decoder: Blend, rehearsal: Training, held_out: Blend) -> Reference:
    """For a finished device and decoder.

    Their own rows flatter them. A rehearsal, whose decoder has not seen the validation rows, shows by how much.
    """
    sample, truth, seed = rehearsal.sample, rehearsal.truth, rehearsal.seed
    n, n_train = len(sample.x), sample.n_train
    psi, readings = simulated(device, sample.x[:: -(-n // _cases(len(device.centre)))])
    regression = Regression.of(psi, readings)
    if n - n_train < FEWEST_HELD_OUT:
        return Reference(regression)
    cases = _cases(sample.targets.shape[1])
    scale, _, usual = _on_own_rows(device, decoder, sample, n, cases, seed)
    rehearsed, ratios, usual_then = _on_own_rows(rehearsal.device, held_out, sample, n_train, cases, seed)
    n_held = min(len(truth.x), cases)
    y = rehearsal.cases(min(cases // n_held, _MOST_COPIES))[:, :n_held]
    y, posterior, errors = _decoded(held_out, y, truth.targets[:n_held])

    varies = rehearsed.deviations.max(0) > 1e-9 * np.abs(truth.targets).max(0)
    varies |= not varies.any()
    unseen = Quantiles.of(rehearsed.ratios(y, posterior, errors)[:, varies], n_held)
    seen = Quantiles.of(ratios[:, varies], n_held).values
    # The gap between seen and unseen rows falls as 1 / rows, and the finished decoder has more of them.
    factors = Quantiles(unseen.depths, seen + (unseen.values - seen) * n_train / n)
    threshold = Quantiles.of(posterior.surprise - usual_then, n_held)(PLAUSIBLE_SHARE) + usual + _MARGIN
    if n_held * (1 - PLAUSIBLE_SHARE) < 1:  # So few rows have not shown the tail.
        threshold = max(threshold, simulated_threshold(Density(decoder)))
    return Reference(regression, Intervals(scale, factors), float(threshold), floors(readings))


def _cases(width: int) -> int:
    return int(np.clip(_MOST_ENTRIES // width, _FEWEST_CASES, _CASES))
