"""What one design has to work within: its measurements, its noise and effects, and an SNR or a constraint."""

from typing import Any

import equinox as eqx
import numpy as np

from jaxmi import checks
from jaxmi.batches import Rows
from jaxmi.channel import Channel, noise_matrix
from jaxmi.constraints.base import AbstractConstraint
from jaxmi.constraints.output_power import OutputPower
from jaxmi.device import Device, in_order
from jaxmi.effects.base import AbstractEffect
from jaxmi.errors import InputError
from jaxmi.features.base import AbstractFeatures
from jaxmi.limits import energy_for
from jaxmi.optimization.search import MOST_MEASUREMENTS


class Problem(eqx.Module):
    m: int
    noise_cov: np.ndarray
    snr_db: float | None
    constraint: AbstractConstraint | None
    """None with an SNR, and for a matrix that was given."""
    effects: tuple[AbstractEffect, ...]

    def __init__(self, m: int, snr_db: Any, noise_cov: Any, constraint: AbstractConstraint | None, effects: Any = ()):
        self.m = checks.count("n_measurements", m, most=MOST_MEASUREMENTS)
        self.snr_db = None if snr_db is None else checks.decibels("snr_db", snr_db)
        self.constraint, self.effects = constraint, in_order(effects)
        self.noise_cov = noise_matrix(1.0 if noise_cov is None else noise_cov, self.m)
        if np.iscomplexobj(self.noise_cov):
            raise InputError("`noise_cov` must be real for a design from data.")

    @property
    def is_physical(self) -> bool:
        """Whether A is in the data's own units, with nothing centred."""
        return self.snr_db is None

    @property
    def channel(self) -> Channel:
        return Channel(self.noise_cov, self.m, complex_input=False)

    @property
    def limit(self) -> AbstractConstraint:
        """The constraint, or the one that the SNR amounts to."""
        return self.constraint or OutputPower(energy_for(self.m, self.snr_db))  # type: ignore[arg-type]

    def device(self, features: AbstractFeatures, A: np.ndarray, rows: Rows) -> Device:
        """An energy limit is met on these rows, rather than on a model of them."""
        centre = np.zeros(A.shape[1]) if self.is_physical else features(rows[:64]).mean(0)
        device = Device(features, A, centre, self.noise_cov, self.effects)
        if self.is_physical and not isinstance(self.constraint, OutputPower):
            return device
        return device.with_energy(rows, self.limit.energy, centred=not self.is_physical)  # type: ignore[attr-defined]
