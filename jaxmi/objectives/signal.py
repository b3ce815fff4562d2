"""Information about the signal."""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from jaxmi.objectives.error import AbstractRecovery
from jaxmi.objectives.guide import Guide
from jaxmi.objectives.information import AbstractInformation


class Signal(AbstractInformation, AbstractRecovery):
    """I(X;Y), by Theorem 1. Held-out rows give no lower bound on it, so they choose only the decoder."""

    name: ClassVar[str] = "signal"
    is_judged: ClassVar[bool] = False

    def directions(self, guide: Guide) -> np.ndarray:
        return guide.whole.signal.T

    def gains(self, guide: Guide, pool: Any, noise: np.ndarray) -> Callable[[np.ndarray, int], np.ndarray]:
        whole = guide.regression(pool, noise)
        return lambda chosen, place: np.log(whole.given(chosen, place)[0] / noise[place % len(noise)])
