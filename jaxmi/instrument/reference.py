"""What a design remembers of how its device and decoder behave. It holds means and quantiles, and no rows."""

import dataclasses
from typing import Any, NamedTuple

import equinox as eqx
import numpy as np
from jaxtyping import Float

from jaxmi.batches import Rows
from jaxmi.decoders.base import Training
from jaxmi.decoders.blend import Blend
from jaxmi.device import Device
from jaxmi.effects.simulation import normals_from
from jaxmi.instrument.density import Density
from jaxmi.instrument.faults import PLAUSIBLE_SHARE, floors, simulated_threshold
from jaxmi.instrument.intervals import Decoded, Intervals, Scale
from jaxmi.instrument.quantiles import Quantiles
from jaxmi.instrument.recalibration import Regression, simulated

FEWEST_HELD_OUT = 4
_FEWEST_CASES, _MOST_CASES, _MOST_ENTRIES = 256, 2048, 2**19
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


def _cases(width: int) -> int:
    """How many rows of this width to simulate."""
    return int(np.clip(_MOST_ENTRIES // width, _FEWEST_CASES, _MOST_CASES))


def _decoded(decoder: Blend, y: Float[np.ndarray, "copies rows m"], targets: np.ndarray) -> Decoded:
    """The posterior gives the mixture's estimates, which saves compiling its own `reconstruct`."""
    y = y.reshape(-1, y.shape[2])
    posterior = Density(decoder).posterior(y)
    known: Any = _Known(posterior.estimates)
    parts = (dataclasses.replace(decoder.parts[0], decoder=known), *decoder.parts[1:])
    estimates = dataclasses.replace(decoder, parts=parts).reconstruct(y)
    return Decoded(y, posterior, np.tile(targets, (len(y) // len(targets), 1)) - estimates, len(targets))


def fit_reference(device: Device, decoder: Blend, trial: Training, trial_decoder: Blend) -> Reference:
    """For the final device and decoder, which have learned every row and so do too well on them.

    The trial's device and decoder have not seen the validation rows, and show how much worse new rows are.
    """
    sample, truth = trial.sample, trial.truth
    n, cases = len(sample.x), _cases(sample.targets.shape[1])
    psi, readings = simulated(device, sample.x[:: -(-n // _cases(len(device.centre)))])
    regression = Regression.of(psi, readings)
    if n - sample.n_train < FEWEST_HELD_OUT:
        return Reference(regression)

    def on_learned_rows(device: Device, decoder: Blend, n_learned: int) -> tuple[Decoded, Scale]:
        some = slice(0, n_learned, -(-n_learned // cases))
        x, normals = Rows(sample.x[some]), normals_from(np.random.default_rng([trial.seed, 12]))
        rows = _decoded(decoder, device.measure(x, normals, min(cases // len(x), _MOST_COPIES)), sample.targets[some])
        return rows, Scale.fit(rows, float(np.mean(decoder.parts[0].estimate_share)))

    final, scale = on_learned_rows(device, decoder, n)
    seen, trial_scale = on_learned_rows(trial.device, trial_decoder, sample.n_train)
    n_held = min(len(truth.x), cases)
    y = trial.cases(min(cases // n_held, _MOST_COPIES))[:, :n_held]
    unseen = _decoded(trial_decoder, y, truth.targets[:n_held])
    n_groups = n_held if truth.groups is None else len(np.unique(truth.groups[:n_held]))
    intervals = Intervals.fit(scale, trial_scale, seen, unseen, n_groups, sample.n_train / n)

    excess = Quantiles.of(unseen.posterior.surprise - np.median(seen.posterior.surprise), n_held)(PLAUSIBLE_SHARE)
    threshold = float(np.median(final.posterior.surprise) + excess + _MARGIN)
    if n_held * (1 - PLAUSIBLE_SHARE) < 1:  # So few rows have not shown the tail.
        threshold = max(threshold, simulated_threshold(Density(decoder)))
    return Reference(regression, intervals, threshold, floors(readings))
