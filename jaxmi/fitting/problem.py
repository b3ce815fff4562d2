"""What one design has to work within: its measurements, its noise and effects, and an SNR or a constraint."""

from typing import Any

import equinox as eqx
import numpy as np

from jaxmi import checks
from jaxmi.archive import replaced
from jaxmi.batches import Rows
from jaxmi.channel import noise_matrix
from jaxmi.constraints.base import AbstractConstraint
from jaxmi.constraints.binary import Binary
from jaxmi.constraints.output_power import OutputPower
from jaxmi.device import Device
from jaxmi.effects.base import Stage
from jaxmi.effects.shot import Shot
from jaxmi.effects.simulation import Effects, in_order
from jaxmi.errors import InputError
from jaxmi.features.base import AbstractFeatures
from jaxmi.limits import energy_for
from jaxmi.optimization.search import MOST_MEASUREMENTS

_PREPARING_ROWS = 2048


class Problem(eqx.Module):
    m: int
    noise_cov: np.ndarray
    """For the most rows that A can have."""
    snr_db: float | None
    constraint: AbstractConstraint | None
    """None with an SNR, and for a matrix that was given."""
    effects: Effects

    def __init__(self, m: int, snr_db: Any, noise_cov: Any, constraint: AbstractConstraint | None, effects: Any = ()):
        each = 1 if constraint is None else constraint.rows_each
        self.m = checks.count("n_measurements", m, most=MOST_MEASUREMENTS // each)
        n_rows = self.m * each
        self.snr_db = None if snr_db is None else checks.decibels("snr_db", snr_db)
        self.constraint, self.effects = constraint, in_order(effects)
        if isinstance(constraint, Binary) and constraint.signed:
            self.effects = tuple(replaced(one, paired=True) if isinstance(one, Shot) else one for one in self.effects)
        if self.effects and snr_db is None and (noise_cov is None or not checks.numeric("noise_cov", noise_cov).any()):
            self.noise_cov = np.zeros((n_rows, n_rows))
        else:
            self.noise_cov = noise_matrix(1.0 if noise_cov is None else noise_cov, n_rows)
        if np.iscomplexobj(self.noise_cov):
            raise InputError("`noise_cov` must be real for a design from data.")

    @property
    def is_physical(self) -> bool:
        """Whether A is in the data's own units, with nothing centred."""
        return self.snr_db is None

    @property
    def source(self) -> Effects:
        return tuple(one for one in self.effects if one.stage == Stage.SOURCE)

    @property
    def limit(self) -> AbstractConstraint:
        """The constraint, or the one that the SNR amounts to."""
        return self.constraint or OutputPower(energy_for(self.m, self.snr_db))  # type: ignore[arg-type]

    def device(self, features: AbstractFeatures, A: np.ndarray, rows: Rows, effects: Effects | None = None) -> Device:
        """An energy limit is met on these rows, rather than on a model of them, and open effects are set for them."""
        centre = np.zeros(A.shape[1]) if self.is_physical else features(rows[:64]).mean(0)
        device = Device(features, A, centre, self.noise_cov[: len(A), : len(A)], effects or self.effects)
        if not self.is_physical or isinstance(self.constraint, OutputPower):
            device = device.with_energy(rows, self.limit.energy, centred=not self.is_physical)  # type: ignore[attr-defined]
        if any(one.is_open for one in device.effects):
            step = -(-len(rows) // _PREPARING_ROWS)
            device = device.prepared(np.concatenate([features(x[::step]) for _, x in rows.batches()]))
        return device
