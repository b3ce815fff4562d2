"""What an objective is: a loss of A under a prior, and a loss of each decoded row."""

import abc
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple, Self

import equinox as eqx
import numpy as np
from jaxtyping import Array, Float, Inexact, PRNGKeyArray

from jaxmi import checks
from jaxmi.archive import replaced
from jaxmi.batches import Sample
from jaxmi.channel import Channel
from jaxmi.kernels.theorems import Estimate
from jaxmi.objectives.guide import Guide
from jaxmi.priors.base import Model


class Goal(NamedTuple):
    """What the rows must tell, in the forms that the prior and the networks are fitted to."""

    wanted: Float[np.ndarray, "rows p"]
    """What a regression on ψ should predict."""
    codes: np.ndarray
    """Rows with one code share components of the prior."""
    n_components: np.ndarray
    """For each code."""
    basis: Float[np.ndarray, "p targets"] | None = None
    """The centred targets are `wanted @ basis`. None if `wanted` stands for classes."""


class AbstractObjective(eqx.Module):
    """Users make one with no arguments, and `bind` gives it a prior and a channel."""

    name: eqx.AbstractClassVar[str]
    uses_labels: ClassVar[bool] = False
    """Whether it is about the class, and so is judged on class probabilities rather than on estimates."""
    is_information: ClassVar[bool] = True
    """Whether `estimate` is an information, which grows, rather than an error."""
    is_judged: ClassVar[bool] = True
    """Whether validation rows can rank designs by it."""
    model: Model = eqx.field(default=None, repr=False, kw_only=True)
    channel: Channel = eqx.field(default=None, repr=False, kw_only=True)

    def bind(self, model: Model, channel: Channel, guide: Guide) -> Self:
        return replaced(self, model=model, channel=channel)

    @abc.abstractmethod
    def loss_and_gradient(self, A: Inexact[Array, "m d"], key: PRNGKeyArray, n: int) -> tuple[Array, Array]:
        """From n draws. The loss is of order one."""

    @abc.abstractmethod
    def estimate(self, A: Inexact[Array, "m d"], key: PRNGKeyArray, n: int) -> Estimate:
        """The figure that users see, which is the loss times `units`."""

    @property
    def units(self) -> Any:
        return -1.0

    def least_loss(self, A: Array) -> Any:
        """A bound below the loss of any matrix of this one's energy."""
        return 0.0

    @abc.abstractmethod
    def directions(self, guide: Guide) -> np.ndarray:
        """Columns G such that the objective grows as ‖AG‖² while the signal is weak."""

    def gains(self, guide: Guide, pool: Any, noise: np.ndarray) -> Callable[[np.ndarray, int], np.ndarray]:
        """See `Score.gains`. By default it is the variance along `directions` that each row explains."""
        return guide.regression(pool, noise).explained(pool @ self.directions(guide))

    @abc.abstractmethod
    def goal(self, sample: Sample, rng: np.random.Generator) -> Goal: ...

    @abc.abstractmethod
    def losses(self, outputs: Float[np.ndarray, "draws rows p"], truth: Sample) -> Float[np.ndarray, " rows"]:
        """Each row's mean loss, for a decoder's probabilities or estimates."""

    def training_loss(self, outputs: Array, wanted: Array) -> Array:
        """The mean loss of a network's outputs, for these rows of the goal."""
        return ((outputs - wanted) ** 2).sum(1).mean()

    @abc.abstractmethod
    def quick_outputs(self, training_y: np.ndarray, training: Sample, y: np.ndarray) -> np.ndarray:
        """What a simple decoder gives for y, to screen designs with. The readings are whitened."""


def as_objective(objective: "str | AbstractObjective") -> AbstractObjective:
    from jaxmi.objectives import error, label, signal  # noqa: F401  They define the built-in names.

    if isinstance(objective, AbstractObjective):
        return objective
    return checks.named("objective", objective, AbstractObjective)()
