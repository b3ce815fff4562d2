"""A table on disk that several processes read between them."""

import jax
import numpy as np
from jax.experimental import multihost_utils

from jaxmi.batches import Rows, padded
from jaxmi.kernels import devices


class SharedTable:
    """Each process reads its own part of a slice, and gets the others' from them. All must ask for the same slices."""

    def __init__(self, rows: Rows):
        self._rows, self.shape, self.columns = rows, (len(rows), rows.width), rows.columns

    def __getitem__(self, part: slice) -> np.ndarray:
        (start, stop, _), width = part.indices(self.shape[0]), self.shape[1]
        if devices.count() == 1 or not jax.distributed.is_initialized():
            return self._rows[part]
        each = max(-(-(stop - start) // jax.process_count()), 1)
        first, own = min(start + each * jax.process_index(), stop), np.zeros((each, width))
        try:
            own[: stop - first] = self._rows[first : min(first + each, stop)]
        except ValueError:
            own[:] = np.nan
        # The bits travel as integers, since JAX would round float64.
        parts = multihost_utils.process_allgather(padded(own).view(np.uint32))
        whole = parts.view(float)[:, :each].reshape(-1, width)[: stop - start]
        # Every process reads a bad cell for itself, so that all raise the same error and none is left waiting.
        return self._rows[part] if np.isnan(whole).any() else whole
