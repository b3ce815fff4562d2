"""What a policy knows of some scenes."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxmi.adaptive.menu import NONE


class State(NamedTuple):
    """Every field has a row for each scene. `Policy.observe` gives a new state, and leaves this one as it is."""

    options: Int[np.ndarray, "scenes m"]
    """The number of the site, part or designed row that each step took, and −1 for the steps to come."""
    readings: Float[np.ndarray, "scenes m each"]
    next: Int[np.ndarray, " scenes"]
    """The option that comes next, or −1 once the scene is done."""
    probabilities: Float[np.ndarray, "scenes classes"]
    cost: Float[np.ndarray, " scenes"]
    """What has been spent. Without `costs`, each reading costs 1."""
    confidence: Float[np.ndarray, " scenes"]
    budget: Float[np.ndarray, " scenes"]

    @property
    def n_readings(self) -> Int[np.ndarray, " scenes"]:
        return (self.options != NONE).sum(1)

    @property
    def done(self) -> Bool[np.ndarray, " scenes"]:
        return self.next == NONE
