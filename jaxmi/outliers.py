"""Cells that a Gaussian fit must not believe: codes for missing data, and spikes."""

from typing import Any

import numpy as np

from jaxmi import checks
from jaxmi.batches import Rows, reciprocal, slices
from jaxmi.errors import InputError

_NINES = [999, 9999, 99999, 999999, 9999999, 999.9, 9999.9, 999.99, 9999.99]
# Then those of well logs, 16-bit and 32-bit integers, climate models, netCDF and float32 rasters.
_FILLS = [-99, -99.9, -99.99, -999.25, -32767, -32768, -(2**31), 1e20, 1e30, -1e30, 9.96921e36, 3.4028235e38]
_CODES = np.array([*_NINES, *np.negative(_NINES), *_FILLS, -3.4028235e38], np.float32)
_CODE_GAP = 3.0  # A code lies this many times the range of the column's other values away from them.
_LEAST_SPIKE = 8.0  # In standard deviations of the bulk.
_SPIKE_SHARE = 0.25  # What one cell must add to its column's variance.
_MOST_SET_ASIDE = 0.25  # Of a class. Where more rows have spikes, those are the signal.
_ROWS_FOR_QUANTILES = 1024


def rows_with_data(rows: Rows, no_data: Any) -> np.ndarray:
    """A mask of the rows that hold none of these codes. With None, a usual code far from its column is refused."""
    if no_data is None:
        _refuse_codes(rows)
    if no_data is None or not np.size(no_data):
        return np.ones(len(rows), bool)
    codes = _single(checks.numeric("no_data", no_data))
    return np.concatenate([~np.isin(_single(batch), codes).any(1) for _, batch in rows.batches()])


def _single(values: np.ndarray) -> np.ndarray:
    """A code such as −999.9 is the same code whether it was stored in 32 or in 64 bits."""
    with np.errstate(over="ignore"):
        return values.astype(np.float32)


def _refuse_codes(rows: Rows) -> None:
    """A code that is far from the other values is the least or the greatest of its column."""
    low, high = np.full(rows.width, np.inf), np.full(rows.width, -np.inf)
    suspects: dict[tuple[int, float], int] = {}
    for part, batch in rows.batches():
        ends = np.array([batch.min(0), batch.max(0)])
        for column in np.flatnonzero(np.isin(_single(ends), _CODES).any(0)).tolist():
            values = batch[:, column]
            coded = np.isin(_single(values), _CODES)
            for code, first in zip(*np.unique(values[coded], return_index=True), strict=True):
                suspects.setdefault((column, code), part.start + np.flatnonzero(coded)[first])
            ends[:, column] = values.min(initial=np.inf, where=~coded), values.max(initial=-np.inf, where=~coded)
        low, high = np.minimum(low, ends[0]), np.maximum(high, ends[1])
    for (column, code), row in sorted(suspects.items(), key=lambda item: item[1]):
        least, most = low[column], high[column]
        if least <= most and (max(least - code, code - most) > _CODE_GAP * (most - least) or code < 0 <= least):
            name = rows.columns[column] if rows.columns else int(column)
            raise InputError(
                f"`{rows.name}` has {code:.8g} in row {row}, column {name!r}, whose other values lie from {least:.4g} "
                f"to {most:.4g}. If it marks missing data, give it as `no_data` to leave such rows out. If it is a "
                "real value, give `no_data` as none: an empty list."
            )


def find_spikes(values: np.ndarray, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows with a cell that alone changes its column's variance, as a cosmic ray does.

    Returns a mask of them, and those rows with each such cell at its column's median.
    """
    n = len(values)
    low, first, centre, third, high = np.quantile(
        values[:: -(-n // _ROWS_FOR_QUANTILES)], [0.05, 0.25, 0.5, 0.75, 0.95], axis=0
    )
    # 90% of a Gaussian spans 3.3 deviations. A column that is mostly one value has no bulk to stand out from.
    gain = np.where(third > first, 3.3 * reciprocal(high - low), 0)
    fence = max(_LEAST_SPIKE, (_SPIKE_SHARE * n) ** 0.5)
    far = np.concatenate([np.abs(values[part] - centre) * gain > fence for part in slices(*values.shape)])
    # A row that is far out in most of its columns is bright, and not spiked.
    sizes = np.abs(values[(some := far.any(1))] - centre) * gain
    far[some] &= sizes > _LEAST_SPIKE * np.quantile(sizes, 0.5, axis=1, keepdims=True, method="lower")
    far &= far.sum(0) <= max(3, n / 500)  # More in one column are a cluster of their own.
    spiked = far.any(1)
    spiked &= (np.bincount(codes, spiked) <= _MOST_SET_ASIDE * np.bincount(codes))[codes]
    return spiked, np.where(far[spiked], centre, values[spiked])
