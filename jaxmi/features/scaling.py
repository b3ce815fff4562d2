"""Columns of any units and any tails, brought to where distances between rows mean something."""

import equinox as eqx
import numpy as np

from jaxmi.batches import reciprocal, standardiser

_ROWS_FOR_QUANTILES = 4096
_LARGEST = 1e18  # Its square fits float32.


class Scaling(eqx.Module):
    """asinh((x − centre) × inner) × outer.

    It is nearly linear over the bulk of a column, and logarithmic in its tails. Columns end with equal ranges rather
    than equal variances, so one that is almost always the same, like a corner pixel, is not blown up.
    """

    centre: np.ndarray
    inner: np.ndarray
    outer: np.ndarray

    def __init__(self, x: np.ndarray):
        some = x[:: -(-len(x) // _ROWS_FOR_QUANTILES)]
        low, high = np.quantile(some, [0.02, 0.98], axis=0)
        centre, bulk = standardiser(some.clip(low, high))
        whole = standardiser(x)[1]
        self.centre, self.inner = centre, reciprocal(4 * np.where(bulk * whole > 0, bulk, whole))
        ends = np.arcsinh((np.array([x.min(0), x.max(0)]) - centre) * self.inner)
        outer = reciprocal(ends[1] - ends[0])
        variances = (np.arcsinh((some - centre) * self.inner) * outer).var(0)
        self.outer = outer / (np.sqrt(variances.sum() / np.count_nonzero(outer)) or 1)

    def __call__(self, x: np.ndarray) -> np.ndarray:
        v = ((x - self.centre) * self.inner).astype(np.float32).clip(-_LARGEST, _LARGEST)
        # This is arcsinh, which without AVX-512 takes NumPy five times as long.
        return np.copysign(np.log(np.abs(v) + np.sqrt(v * v + 1)), v) * self.outer.astype(np.float32)

    def arrays(self) -> dict[str, np.ndarray]:
        return {"input_centre": self.centre, "inner_scale": self.inner, "outer_scale": self.outer}


def squared_distances(rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    return (np.square(rows).sum(1)[:, None] + np.square(others).sum(1) - 2 * rows @ others.T).clip(0)
