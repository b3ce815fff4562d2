"""Each row's readings on the scale where the mixture describes them."""

import dataclasses
from typing import Any

import numpy as np
from jaxtyping import Float, Int
from scipy.special import ndtr

from jaxmi.batches import reciprocal, standardiser
from jaxmi.errors import InputError

_LEVELS = ndtr(np.linspace(-2.8, 2.8, 17))  # The quantiles at which the slope changes.
_FINEST = 1e-3  # Of a mean piece. Closer quantiles, as of a quantised reading, are stretched no further.
_FARTHEST = 1e6  # In standard deviations. Further out, squares would overflow in float32.


@dataclasses.dataclass(frozen=True, eq=False)
class Warp:
    """A rising, piecewise linear function for each row. Its first and last pieces have no end."""

    knots: Float[np.ndarray, "pieces pool"]
    """Where each piece starts."""
    values: Float[np.ndarray, "pieces pool"]
    slopes: Float[np.ndarray, "pieces pool"]

    @classmethod
    def of(cls, y: Float[np.ndarray, "scenes pool"], evenness: float, *, shared: bool) -> "Warp":
        """The slope is the readings' density to the power `evenness`: 0 is linear, and 1 makes them uniform.

        That draws in long tails, and sets faint values apart from an empty background. If it is `shared`, all rows
        have the same function but for its offset, so a row whose readings hardly vary stays small.
        """
        levels = _LEVELS if evenness else _LEVELS[[0, -1]]
        knots = np.quantile(y.reshape(-1, 1) if shared else y, levels, axis=0) * np.ones(y.shape[1])
        widths = np.diff(knots, axis=0)
        spans = widths + _FINEST * np.where(widths.any(0), widths.mean(0), 1)
        slopes = (np.diff(levels)[:, None] / spans) ** evenness
        values = (slopes * widths).cumsum(0) - slopes * widths
        centre, scale = standardiser(cls(knots[:-1], values, slopes)(y))
        factor = reciprocal(np.square(scale).mean() ** 0.5 if shared else scale)
        factor = np.where(factor > 0, factor, 1)
        return cls(knots[:-1], (values - centre) * factor, slopes * factor)

    def __call__(self, y: np.ndarray, rows: Int[np.ndarray, "..."] | None = None) -> np.ndarray:
        """`rows` has the row of each reading. Without it, the last axis of y is the whole pool."""
        rows = np.array(range(y.shape[-1]), ndmin=y.ndim) if rows is None else rows
        at = (y > self.knots[1:, rows]).sum(0, dtype=np.uint8), rows
        return self.values[at] + self.slopes[at] * (y - self.knots[at])

    def checked(self, y: np.ndarray, rows: Any, name: str) -> np.ndarray:
        """In float32, with zero in place of NaN. `name` is the argument that the readings came from."""
        warped = self(y, rows)
        if (np.abs(warped) > _FARTHEST).any():
            raise InputError(
                f"`{name}` holds a value too far from anything that this policy measures. Check its units."
            )
        return np.where(np.isnan(warped), 0, warped).astype(np.float32)
