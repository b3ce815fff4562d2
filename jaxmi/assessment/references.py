"""How good a design could be."""

import dataclasses
from typing import Any

import numpy as np

from jaxmi import checks, limits
from jaxmi.assessment.baselines import training_rows
from jaxmi.channel import Channel
from jaxmi.constraints.output_power import OutputPower
from jaxmi.decoders.whitening import inverse_root
from jaxmi.design.design import Design
from jaxmi.effects.base import Stage
from jaxmi.effects.exposure import SharedExposure
from jaxmi.effects.light import Light
from jaxmi.effects.quantiser import Quantiser
from jaxmi.objectives.signal import Signal
from jaxmi.optimization.monitor import Monitor
from jaxmi.optimization.search import Search
from jaxmi.priors.base import normalised_weights
from jaxmi.priors.samples import Samples
from jaxmi.subspace import principal

_DRAWS = 2**16
_ROWS = 2**14


@dataclasses.dataclass(frozen=True)
class Limits:
    """For the design's m and noise, and for the energy of its measurements about their mean.

    A limit is None where it does not apply, as under effects for which it would be no bound.
    """

    capacity: float | None
    """A bound on the information, in nats."""
    fano_accuracy: float | None
    """A bound on the accuracy, for the training rows' class sizes."""
    known_class_accuracy: float | None
    """A reference and not a bound: what a design reaches if its encoder is told the true class."""
    pca_rmse: float | None
    """A reference: PCA with optimal power allocation and a linear decoder, on the training rows."""


def known_class_accuracy(class_weights: Any, n_measurements: int, snr_db: float, *, seed: int = 0) -> float:
    """The accuracy of the most informative constellation that is found for classes of these sizes.

    It is a reference and not a bound, since the search may miss the best, and accuracy is not what it maximises.
    """
    weights, rng = normalised_weights(class_weights, np.size(class_weights)), checks.seeded(seed)
    weights = weights[weights > 0]
    if len(weights) == 1:
        return 1.0
    energy = limits.energy_for(n_measurements, snr_db)
    channel = Channel(1.0, n_measurements, complex_input=False)
    corners = np.eye(len(weights)) - weights
    prior = Samples(corners, weights=weights, alphabet=True)
    points = corners @ Search(prior, channel, OutputPower(energy), Signal(), rng, Monitor()).run().A.T
    true = np.searchsorted(weights.cumsum(), (np.arange(_DRAWS) + 0.5) / _DRAWS)
    y = (points[true] + rng.standard_normal((_DRAWS, n_measurements))).reshape(16, -1, n_measurements)
    heights = np.log(weights) - 0.5 * np.square(points).sum(1)
    return float(np.mean(np.concatenate([(part @ points.T + heights).argmax(1) for part in y]) == true))


def design_limits(design: Design, x: Any, labels: Any = None, *, targets: Any = None, groups: Any = None) -> Limits:
    """The bounds and references for a design, given the rows that it was fitted to."""
    data, device = training_rows(design, x, labels, targets, groups), design.device
    sample, weights, m, snr_db, seed = (
        data.sample,
        data.schema.class_weights,
        len(design.A),
        design.snr_db,
        design.record.seed,
    )
    # A known light level only scales the energy, and a converter only loses what the Gaussian noise has left. Any
    # other effect depends on the signal or adds energy, and could carry information past this capacity.
    harmless = all(one.stage >= Stage.CONVERSION or isinstance(one, Light | SharedExposure) for one in device.effects)
    if not harmless or not device.noise_cov.any():
        return Limits(None, None, None, None)
    if snr_db is None or device.effects:
        white = device.lit(device.features(sample.x[:_ROWS]))[0] @ inverse_root(device.noise_cov)
        snr_db = 10 * np.log10(white.var(0).mean() + 1e-30)
    bits = min((one.bits for one in device.effects if isinstance(one, Quantiser)), default=np.inf)
    capacity = min(limits.capacity(m, snr_db), m * bits * np.log(2))
    fano, known, pca = None if weights is None else limits.fano_ceiling(capacity, weights), None, None
    if not device.effects and weights is not None:
        known = known_class_accuracy(weights, m, snr_db, seed=seed)
    elif not device.effects and sample.targets is sample.x:
        variances = data.once(principal, lambda: principal(sample.x, checks.seeded(seed, 3))[0].var(0))
        rest = max(sample.x.var(0).sum() - variances.sum(), 0)
        pca = float(np.sqrt((limits.pca_error(variances, m, snr_db) + rest) / sample.x.shape[1]))
    return Limits(capacity, fano, known, pca)
