"""What a search returns."""

import enum
from typing import Any

import equinox as eqx
import numpy as np

from jaxmi.kernels.theorems import Estimate


class Status(enum.Enum):
    """Why the search stopped. A search that diverges raises `DivergenceError` instead."""

    CONVERGED = "The objective stopped improving by more than its Monte Carlo noise."
    STEP_LIMIT = "The objective was still improving at the step limit. More steps may gain a little."
    STALLED = "The optimiser stopped moving where Adam still improves. Change it or its learning rate."
    SEARCHED = "The search among discrete choices ran to its end."
    TRAINED = "The networks finished their schedule, and beat the linear design on the validation rows."
    REFINED = "Training on the rows themselves improved the design on the validation rows."
    SIMPLER = "A usual design did clearly better than the search on the validation rows, and was kept."
    GIVEN = "The matrix was given, and only its decoder was fitted."

    def __str__(self) -> str:
        return self.value


class Solution(eqx.Module):
    """The result of `optimize`. Its figures are for `A` as returned, after any rounding, on fresh draws."""

    A: np.ndarray
    information: Estimate
    """I(C;Y) for the objective "label", and otherwise I(X;Y), in nats."""
    error: Estimate | None
    """E‖T − E[T | Y]‖², for the objective "mse"."""
    history: np.ndarray
    """The information or the squared error at each step, from that step's draws."""
    status: Status = eqx.field(static=True)
    parameters: Any = None
    """The constraint's θ that gives A."""
