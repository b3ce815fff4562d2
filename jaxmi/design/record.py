"""How a design was made."""

import equinox as eqx
import numpy as np

from jaxmi.effects.base import AbstractEffect
from jaxmi.objectives.base import AbstractObjective
from jaxmi.optimization.solution import Status


class Record(eqx.Module):
    objective: str
    seed: int
    n_rows: int
    status: Status
    history: np.ndarray
    """At each step, the information in nats, or the squared error as a share of the targets' variance."""
    buildable: bool = True
    """False for a baseline that breaks the constraint."""
    method: str = ""
    """The search or the baseline that gave A."""
    notes: tuple[str, ...] = ()
    """What was done to the rows, in plain sentences."""
    effects: tuple[AbstractEffect, ...] = ()
    """As they were asked for, with any settings still open."""
    decoders: tuple[str, ...] = ()
    """The names of those that validation weighed. Empty if they are not known."""
    own_objective: AbstractObjective | None = None
    """The objective with its settings, if it is the user's own. The name is enough for jaxmi's."""
