"""Photon counting."""

from typing import Any, ClassVar

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from jaxmi import checks
from jaxmi.effects.base import AbstractEffect, Signal, Stage
from jaxmi.errors import InputError
from jaxmi.kernels.tiles import matmul

_SUMMED_RATE = 16.0  # Up to this rate the distribution function is summed, and above it expanded.
_SUMMED_COUNTS = 44  # A rate of 16 passes this once in 10⁹ draws.
_SMOOTHING = 0.05  # Counts added under the square root of the surrogate, whose slope is otherwise infinite at zero.
_NEGATIVE_SHARE = 0.25  # Of the positive total. Noise around a dark level stays below it, and centred data has 1.
_FEWEST_PHOTONS = 0.25  # In all the readings of a row.


def poisson(rate: Array, normal: Array) -> Array:
    """The Poisson count whose quantile is that of `normal`.

    Unlike `jax.random.poisson` it has no rejection loop, and close rates give close counts from the same draw.
    """
    small, uniform = jnp.minimum(rate, _SUMMED_RATE), jax.scipy.special.ndtr(normal)

    def add_term(k: Array, sums: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        chance, below, count = sums
        return chance * small / (k + 1), below + chance, count + (below + chance < uniform * (1 - 1e-6))

    summed = jax.lax.fori_loop(0, _SUMMED_COUNTS, add_term, (jnp.exp(-small), 0 * small, 0 * small), unroll=11)[2]
    # The Cornish-Fisher expansion of the quantile, with half a count for continuity.
    root = jnp.sqrt(jnp.maximum(rate, _SUMMED_RATE))
    expanded = rate + root * normal + (2 + normal**2) / 6 - (2 * normal + normal**3) / (72 * root)
    return jnp.where(rate <= _SUMMED_RATE, summed, jnp.maximum(jnp.floor(expanded), 0))


class Shot(AbstractEffect):
    """A reading is quantum × Poisson((z + dark) / quantum).

    Args:
        quantum: what one photon or electron adds to a reading, in the readings' units.
        dark: the mean signal with no light, in the same units.
        paired: each reading is the difference of two exposures, through the positive and the negative entries of its
            row. `Binary(signed=True)` implies it.
    """

    stage: ClassVar[Stage] = Stage.DETECTION
    quantum: float
    dark: float
    paired: bool = eqx.field(static=True)

    def __init__(self, quantum: float = 1.0, *, dark: float = 0.0, paired: bool = False):
        self.quantum, self.dark = checks.positive("quantum", quantum), checks.not_negative("dark", dark)
        self.paired = bool(paired)

    @property
    def needs_signal(self) -> bool:  # type: ignore[override]
        return self.paired

    @property
    def normals_per_value(self) -> int:  # type: ignore[override]
        return 1 + self.paired

    def __call__(self, values: Array, normals: Array, signal: Any) -> Array:
        if not self.paired:
            return self._exposure(values, normals[0])
        light = jnp.maximum(matmul(signal.psi, jnp.abs(signal.A).T) * signal.brightness, jnp.abs(values))
        return self._exposure((light + values) / 2, normals[0]) - self._exposure((light - values) / 2, normals[1])

    def _exposure(self, values: Array, normal: Array) -> Array:
        """Exact counts, with the gradient of rate + √rate × a fixed standardised error."""
        rate = jnp.maximum(values + self.dark, 0) / self.quantum
        deviation = jnp.sqrt(rate + _SMOOTHING)
        counts = poisson(jax.lax.stop_gradient(rate), normal)
        smooth = rate + deviation * jax.lax.stop_gradient((counts - rate) / deviation)
        return self.quantum * (counts + (smooth - jax.lax.stop_gradient(smooth)))

    def check(self, readings: np.ndarray, signal: Signal) -> None:
        if signal.psi.clip(max=0).sum() < -_NEGATIVE_SHARE * signal.psi.clip(min=0).sum():
            raise InputError(
                f"Shot noise counts photons, but `x` is signed: it goes down to {signal.psi.min():.3g}. Give "
                "intensities that are not centred or standardised, and a `constraint` rather than `snr_db`."
            )
        if signal.A.min() < 0 and not self.paired:
            raise InputError(
                "Shot noise counts photons, but A can have negative entries. Use a `constraint` that keeps them from "
                "0 up, or take each reading as the difference of two exposures with `paired`."
            )
        light = (signal.psi @ np.abs(signal.A).T * signal.brightness).sum(1).mean()
        if (photons := light / self.quantum) < _FEWEST_PHOTONS:
            raise InputError(
                f"All the readings of a row hold only {photons:.2g} photons. If `x` is a reflectance or another "
                "share, scale it to electrons, or set `quantum` to what one photon adds in its units."
            )
