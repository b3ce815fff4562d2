"""Intervals: a scale on each side of each estimate, times a quantile of held-out errors over their scales."""

from typing import NamedTuple, Self

import equinox as eqx
import numpy as np
from jaxtyping import Float

from jaxmi.batches import FEWEST_ROWS_IN_A_MEAN, reciprocal
from jaxmi.decoders.whitening import Whitening
from jaxmi.instrument.density import Posterior
from jaxmi.instrument.quantiles import Quantiles

_PSEUDO_ROWS = 2
_SYMMETRIC_ROWS = 6  # Each component's skew is drawn towards none, as if by this many more rows.
_LEAST_DISAGREEMENT = 0.15  # The share of the components' disagreement that counts where other decoders estimate.
_WAVES, _LENGTH, _RIDGE = 96, 0.8, 6.0  # The length is in units of √m, which is the size of a white reading.
_STEPS, _STEP_SIZE = 3, 0.8
_MOST_RATIO = 10  # Errors are clipped at this many times their scale, so that outliers do not decide a fit.
_GROWTH = 0.2  # Decoders fit the few rows at the edge of the data too closely, so new rows there have larger errors.
_TAIL_GROUPS = 3  # With this many held-out groups beyond it, a column's own quantile weighs as much as the pooled one.
_MOST_COLUMN_FACTOR = 4  # Times the pooled quantile. A column that was almost constant in training has no real scale.


class Decoded(NamedTuple):
    """Simulated readings of known rows, one copy of the rows after another."""

    y: Float[np.ndarray, "cases m"]
    posterior: Posterior
    errors: Float[np.ndarray, "cases p"]
    """The truth less the estimate."""
    n_rows: int


def _total(deviations: np.ndarray, between: float, posterior: Posterior) -> np.ndarray:
    """The law of total variance. A mean absolute error is √(2/π) of a standard deviation.

    As in a Student's t, the variance within a component grows with the distance from its centre.
    """
    within = np.square(posterior.responsibilities @ deviations) * (2 + posterior.distance[:, None]) / 3
    return np.sqrt(within + between * 2 / np.pi * posterior.disagreement)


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
    growth: float = 0.0
    """The scale also grows as (1 + the mean square of the white reading) to this power."""

    def __call__(self, y: np.ndarray, posterior: Posterior) -> Float[np.ndarray, "2 rows p"]:
        """Below and above the estimate."""
        white, upward = self.whitening(y), posterior.responsibilities @ self.upward
        smooth = np.exp((_waves(white, self.frequencies) - self.mean_waves) @ self.slopes)
        remoteness = 1 + np.square(white).mean(1, keepdims=True)
        size = _total(self.deviations, self.between, posterior) * smooth * remoteness**self.growth
        return size * np.sqrt(2 * np.array([1 - upward, upward]))

    def ratios(self, rows: Decoded) -> Float[np.ndarray, "cases p"]:
        """Each error over the scale on its side."""
        return np.abs(rows.errors) * reciprocal(np.where(rows.errors < 0, *self(rows.y, rows.posterior)))

    @classmethod
    def fit(cls, rows: Decoded, mixture_share: float) -> Self:
        y, posterior, errors, n_rows = rows
        copies, between = len(y) // n_rows, max(mixture_share, _LEAST_DISAGREEMENT)
        shares = posterior.responsibilities.T / copies
        # The errors of one or two rows would give them away.
        shares = shares * (shares.sum(1, keepdims=True) >= FEWEST_ROWS_IN_A_MEAN)
        deviations = _component_means(shares, np.abs(errors) * np.sqrt(3 / (2 + posterior.distance[:, None])))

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
        return cls(deviations, between, whitening, frequencies, mean_waves, slopes, upward, _GROWTH)


class Intervals(eqx.Module):
    scale: Scale
    factors: Quantiles
    """Of an error over its scale, in each column."""

    def reaches(self, y: np.ndarray, posterior: Posterior, level: float) -> Float[np.ndarray, "2 rows p"]:
        """How far below and above the estimate an interval goes."""
        return self.factors(level) * self.scale(y, posterior)

    @classmethod
    def fit(cls, final: Scale, trial: Scale, seen: Decoded, unseen: Decoded, n_groups: int, seen_share: float) -> Self:
        """Calibrate the final decoder's scale, which is fitted to rows that it has learned.

        Args:
            trial: the same scale for a trial decoder, which has learned the rows `seen` and not the rows `unseen`.
            n_groups: how many independent groups the unseen rows make.
            seen_share: the trial decoder's share of the final one's rows.
        """
        typical = trial.deviations.max(0)
        varies = typical >= 1e-9 * typical.max()

        def factors(rows: Decoded) -> Quantiles:
            """Each column's own quantiles, drawn towards those of all the columns."""
            ratios = trial.ratios(rows)
            own, pooled = (Quantiles.of(one, unseen.n_rows) for one in (ratios, ratios[:, varies].reshape(-1, 1)))
            gap = np.minimum(own.values, _MOST_COLUMN_FACTOR * pooled.values) - pooled.values
            beyond = n_groups * np.exp(-own.depths)[:, None]
            return Quantiles(own.depths, np.maximum.accumulate(pooled.values + gap * beyond / (beyond + _TAIL_GROUPS)))

        # The gap between seen and unseen rows falls as 1 / rows, and the final decoder has more of them.
        low, high = factors(seen), factors(unseen)
        return cls(final, Quantiles(high.depths, low.values + (high.values - low.values) * seen_share))
