"""Which columns have anything to do with the class, judged one at a time."""

import numpy as np
from scipy.special import chdtrc

_BINS = 4
_MOST_ENTRIES = 2**23


def rows_to_test(n_rows: int, width: int) -> slice:
    return slice(min(n_rows, max(_MOST_ENTRIES // width, 1024)))


def quartiles(x: np.ndarray) -> np.ndarray:
    """Which quarter of its column each entry lies in."""
    edges = np.quantile(x, np.arange(1, _BINS) / _BINS, axis=0)
    return (x > edges[:, None]).sum(0, np.int8)


def p_values(x: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Pearson's test that each column's quartile is independent of the class."""
    bins, members = quartiles(x), np.eye(codes.max() + 1, dtype=np.float32)[:, codes]
    observed = np.stack([members @ (bins == i) for i in range(_BINS)])
    totals, sizes = observed.sum(1, keepdims=True), members.sum(1, keepdims=True)
    expected = totals * sizes / len(x)
    statistics = (np.square(observed - expected) / expected.clip(1e-9)).sum((0, 1))
    freedom = (np.count_nonzero(totals[:, 0], axis=0) - 1) * (np.count_nonzero(sizes) - 1)
    return np.where(freedom > 0, chdtrc(freedom.clip(1), statistics), 1)
