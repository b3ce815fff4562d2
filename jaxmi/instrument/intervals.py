"""Intervals: a scale on each side of each estimate, times a quantile of held-out errors over their scales."""

from typing import Self

import equinox as eqx
import numpy as np
from jaxtyping import Float

from jaxmi.batches import FEWEST_ROWS_IN_A_MEAN, reciprocal
from jaxmi.decoders.whitening import Whitening
from jaxmi.instrument.density import Posterior
from jaxmi.instrument.quantiles import Quantiles

_PSEUDO_ROWS = 2
_SYMMETRIC_ROWS = 16  # Each component's skew is drawn towards none, as if by this many more rows.
_LEAST_DISAGREEMENT = 0.25  # The share of the components' disagreement that counts where other decoders estimate.
_WAVES, _LENGTH, _RIDGE = 96, 0.6, 6.0  # The length is in units of √m, which is the size of a white reading.
_STEPS, _STEP_SIZE = 3, 0.8
_MOST_RATIO = 10  # A larger error over its scale pulls no harder.


def _within(deviations: np.ndarray, posterior: Posterior) -> np.ndarray:
    """As in a Student's t, the variance within a component grows with the distance from its centre."""
    return np.square(posterior.responsibilities @ deviations) * (2 + posterior.distance[:, None]) / 3


def _total(deviations: np.ndarray, between: float, posterior: Posterior) -> np.ndarray:
    """The law of total variance. A mean absolute error is √(2/π) of a standard deviation."""
    return np.sqrt(_within(deviations, posterior) + between * 2 / np.pi * posterior.disagreement)


def _component_means(shares: Float[np.ndarray, "k rows"], errors: np.ndarray) -> Float[np.ndarray, "k p"]:
    """Drawn towards a factor for the component times one for the column."""
    counts, sums, columns = shares.sum(1, keepdims=True), shares @ errors, errors.mean(0)
    relative = (sums @ reciprocal(columns))[:, None] / max(np.count_nonzero(columns), 1)
    factors = (relative + _PSEUDO_ROWS) / (counts + _PSEUDO_ROWS)
    return (sums + _PSEUDO_ROWS * factors * columns) / (counts + _PSEUDO_ROWS)


def _waves(white: np.ndarray, frequencies: np.ndarray) -> np.ndarray:
    phases = (white @ frequencies).astype(np.float32)
    return np.hstack([np.cos(phases), np.sin(phases)]) / frequencies.shape[1] ** 0.5


class Scale(eqx.Module):
    """The size of the errors: what the mixture's components make of it, times a smooth function of the reading."""

    deviations: Float[np.ndarray, "k p"]
    """Each component's mean absolute error."""
    between: float
    """The weight of the components' disagreement."""
    whitening: Whitening
    frequencies: Float[np.ndarray, "m waves"]
    mean_waves: Float[np.ndarray, " 2*waves"]
    slopes: Float[np.ndarray, "2*waves p"]
    """From random Fourier features to the logarithm of the smooth function."""
    upward: Float[np.ndarray, "k p"]
    """The share of each component's squared error in which the truth lies above the estimate."""

    def __call__(self, y: np.ndarray, posterior: Posterior) -> Float[np.ndarray, "2 rows p"]:
        """Below and above the estimate."""
        smooth = np.exp((_waves(self.whitening(y), self.frequencies) - self.mean_waves) @ self.slopes)
        upward = posterior.responsibilities @ self.upward
        return _total(self.deviations, self.between, posterior) * smooth * np.sqrt(2 * np.array([1 - upward, upward]))

    def ratios(self, y: np.ndarray, posterior: Posterior, errors: np.ndarray) -> Float[np.ndarray, "rows p"]:
        """Each error, which is the truth less the estimate, over the scale on its side."""
        return np.abs(errors) * reciprocal(np.where(errors < 0, *self(y, posterior)))

    @classmethod
    def fit(cls, y: np.ndarray, posterior: Posterior, errors: np.ndarray, copies: int, mixture_share: float) -> Self:
        """From `copies` readings of each row."""
        shares, between = posterior.responsibilities.T / copies, max(mixture_share, _LEAST_DISAGREEMENT)
        # The errors of one or two rows would give them away.
        shares = shares * (shares.sum(1, keepdims=True) >= FEWEST_ROWS_IN_A_MEAN)
        sizes = np.abs(errors) * np.sqrt(3 / (2 + posterior.distance[:, None]))
        rough = _component_means(shares, sizes)
        # Leave out the share of each error that the components' disagreement accounts for.
        sizes *= np.sqrt(_within(rough, posterior)) * reciprocal(_total(rough, between, posterior))
        deviations = _component_means(shares, sizes)

        # A gamma regression of what is left, by Fisher scoring.
        whitening, m = Whitening.of(y), y.shape[1]
        frequencies = np.random.default_rng(0).standard_normal((m, _WAVES)) / (_LENGTH * m**0.5)
        waves = _waves(whitening(y), frequencies)
        waves -= (mean_waves := waves.mean(0))
        left = np.abs(errors) * reciprocal(_total(deviations, between, posterior))
        left = (left * reciprocal(left.mean(0))).astype(np.float32)
        inverse = np.linalg.inv(waves.T @ waves / copies + _RIDGE * np.eye(2 * _WAVES, dtype=np.float32))
        slopes = np.zeros((2 * _WAVES, errors.shape[1]), np.float32)
        for _ in range(_STEPS):
            ratios = np.minimum(left * np.exp(-waves @ slopes), _MOST_RATIO)
            slopes += _STEP_SIZE * inverse @ (waves.T @ (ratios - 1) / copies - _RIDGE * slopes)

        squares = np.square(left * np.exp(-waves @ slopes))
        prior = _SYMMETRIC_ROWS * squares.mean() + 1e-30
        upward = (shares @ (squares * (errors > 0)) + prior / 2) / (shares @ squares + prior)
        return cls(deviations, between, whitening, frequencies, mean_waves, slopes, upward)


class Intervals(eqx.Module):
    scale: Scale
    factors: Quantiles
    """Of an error over its scale."""

    def reaches(self, y: np.ndarray, posterior: Posterior, level: float) -> Float[np.ndarray, "2 rows p"]:
        """How far below and above the estimate an interval goes."""
        return self.factors(level) * self.scale(y, posterior)
