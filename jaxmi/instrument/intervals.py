"""Intervals: a scale for each entry of each estimate, times a quantile of held-out errors over their scales."""

import equinox as eqx
import numpy as np
from jaxtyping import Float

from jaxmi.batches import FEWEST_ROWS_IN_A_MEAN, reciprocal
from jaxmi.instrument.density import Posterior
from jaxmi.instrument.quantiles import Quantiles

_PSEUDO_ROWS = 4


def _within(deviations: np.ndarray, posterior: Posterior) -> np.ndarray:
    """As in a Student's t, the variance within a component grows with the distance from its centre."""
    return np.square(posterior.responsibilities @ deviations) * (1 + posterior.distance[:, None])


def scales(deviations: np.ndarray, posterior: Posterior) -> Float[np.ndarray, "rows p"]:
    """The law of total variance. A mean absolute error is √(2/π) of a standard deviation."""
    return np.sqrt(_within(deviations, posterior) + 2 / np.pi * posterior.disagreement)


def fit_deviations(posterior: Posterior, errors: np.ndarray, copies: int) -> Float[np.ndarray, "k p"]:
    """Each component's mean absolute error in each column, from `copies` readings of each row."""
    shares = posterior.responsibilities.T / copies
    counts = shares.sum(1, keepdims=True)
    kept = counts >= FEWEST_ROWS_IN_A_MEAN  # The errors of one or two rows would give them away.

    def means(errors: np.ndarray) -> np.ndarray:
        """Drawn towards a factor for the component times one for the column."""
        sums, columns = shares @ errors, errors.mean(0)
        relative = (sums @ reciprocal(columns))[:, None] / max(np.count_nonzero(columns), 1)
        factors = (relative + _PSEUDO_ROWS / 2) / (counts + _PSEUDO_ROWS / 2)
        return (kept * sums + _PSEUDO_ROWS * factors * columns) / (kept * counts + _PSEUDO_ROWS)

    errors = errors / np.sqrt(1 + posterior.distance[:, None])
    rough = means(errors)
    # Leave out the share of each error that the components' disagreement accounts for.
    return means(errors * np.sqrt(_within(rough, posterior)) * reciprocal(scales(rough, posterior)))


class Intervals(eqx.Module):
    deviations: Float[np.ndarray, "k p"]
    factors: Quantiles
    """Of an error over its scale."""

    def half_widths(self, posterior: Posterior, level: float) -> Float[np.ndarray, "rows p"]:
        return self.factors(level) * scales(self.deviations, posterior)
