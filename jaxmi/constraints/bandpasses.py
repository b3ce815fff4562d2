"""Filters that are ordered by their peak and their width."""

from typing import Any, Self

import equinox as eqx
import numpy as np

from jaxmi import checks
from jaxmi.archive import replaced
from jaxmi.constraints.parametric import AbstractModel
from jaxmi.errors import InputError
from jaxmi.priors.base import AbstractPrior


class Bandpasses(AbstractModel):
    """Gaussian curves that peak at 1. Its parameters are each one's "peak", and its "width" at half of that height.

    Args:
        axis: each column's wavelength, in the units of the peaks and widths. By default, its number.
        narrowest, widest: bounds on the widths. By default, the usual step between columns and the whole axis.
    """

    axis: np.ndarray | None = eqx.field(repr=False, default=None)
    narrowest: float | None = None
    widest: float | None = None
    start: Any = eqx.field(repr=False, default=None, metadata={"saved": False})
    low: Any = eqx.field(repr=False, default=None, metadata={"saved": False})
    high: Any = eqx.field(repr=False, default=None, metadata={"saved": False})

    def __init__(self, axis: Any = None, *, narrowest: float | None = None, widest: float | None = None):
        self.axis = None if axis is None else checks.numeric("axis", axis, 1)
        self.narrowest = None if narrowest is None else checks.positive("narrowest", narrowest)
        self.widest = None if widest is None else checks.positive("widest", widest)
        if (self.narrowest or 0) > (self.widest or np.inf):
            raise InputError(f"Bandpasses need `narrowest` ≤ `widest`, not {narrowest} and {widest}.")

    def bind(self, prior: AbstractPrior, m: int) -> Self:
        axis = np.arange(float(prior.dimension)) if self.axis is None else self.axis
        if len(axis) != prior.dimension or not np.ptp(axis):
            raise InputError(f"`axis` must span a range, with a value for each of the {prior.dimension} columns.")
        narrowest = self.narrowest or min(np.median(np.diff(np.unique(axis))), self.widest or np.inf)
        widest = self.widest or max(np.ptp(axis), narrowest)
        peaks, width = np.quantile(axis, (np.arange(m) + 0.5) / m), np.clip(np.ptp(axis) / m, narrowest, widest)
        start, low, high = (
            {"peak": np.full(m, peak, float), "width": np.full(m, size, float)}
            for peak, size in ((peaks, width), (axis.min(), narrowest), (axis.max(), widest))
        )
        return replaced(self, axis=axis, start=start, low=low, high=high)

    def model(self, values: Any) -> Any:
        return 0.5 ** ((2 * (self.axis - values["peak"][:, None]) / values["width"][:, None]) ** 2)

    def baselines(self, m: int, d: int, rng: np.random.Generator) -> dict[str, Any]:
        return dict(zip(("even spacing", "random"), AbstractModel.baselines(self, m, d, rng).values(), strict=True))
