"""The squared error."""

from typing import Any, ClassVar, Self

import equinox as eqx
import jax
import numpy as np
from jaxtyping import Array, Float, Inexact, PRNGKeyArray

from jaxmi.archive import replaced
from jaxmi.batches import Sample
from jaxmi.channel import Channel
from jaxmi.kernels import estimation
from jaxmi.kernels.components import Components
from jaxmi.kernels.devices import jit_for_small_work
from jaxmi.kernels.theorems import REPLICATES, Estimate, summarise
from jaxmi.objectives.base import AbstractObjective, Goal
from jaxmi.objectives.guide import Guide
from jaxmi.priors.base import Model
from jaxmi.priors.moments import component_counts
from jaxmi.subspace import principal

_COMPONENTS = 24


@jit_for_small_work
def _values(model: Model) -> Components:
    return model.values


class AbstractRecovery(AbstractObjective):
    """On rows, an objective that is about x or the targets."""

    def goal(self, sample: Sample, rng: np.random.Generator) -> Goal:
        scores, axes = principal(sample.targets, rng)
        size, codes = np.sqrt(np.square(scores).sum() / len(scores)) or 1, np.zeros_like(sample.codes)
        return Goal(scores / size, codes, component_counts(codes, _COMPONENTS, _COMPONENTS), axes * size)

    def losses(self, outputs: np.ndarray, truth: Sample) -> np.ndarray:
        return np.square(outputs - truth.targets).sum(2).mean(0)

    def quick_outputs(self, training_y: np.ndarray, training: Sample, y: np.ndarray) -> np.ndarray:
        """Least squares."""
        centre, gram = training.targets.mean(0), training_y.T @ training_y + np.eye(y.shape[1])
        return centre + y @ np.linalg.solve(gram, training_y.T @ (training.targets - centre))


class SquaredError(AbstractRecovery):
    """E‖T − E[T | Y]‖², as a share of the targets' variance. Neither theorem covers it, so autodiff does."""

    name: ClassVar[str] = "mse"
    is_information: ClassVar[bool] = False
    values: Components | None = eqx.field(default=None, repr=False)
    variance: float = eqx.field(default=1.0, repr=False)

    def bind(self, model: Model, channel: Channel, guide: Guide) -> Self:
        variance = float(np.square(guide.whole.target).sum()) or 1.0
        return replaced(self, model=model, channel=channel, values=_values(model), variance=variance)

    def _errors(self, A: Array, key: PRNGKeyArray, n: int, replicates: int) -> Float[Array, " n"]:
        assert self.values is not None
        likelihood = self.channel.likelihood(self.model.measure, self.channel.whiten(A))
        return estimation.squared_errors(likelihood, self.values, key, n, replicates)

    def loss_and_gradient(self, A: Inexact[Array, "m d"], key: PRNGKeyArray, n: int) -> tuple[Array, Array]:
        return jax.value_and_grad(lambda A: self._errors(A, key, n, 1).mean() / self.variance)(A)

    def estimate(self, A: Inexact[Array, "m d"], key: PRNGKeyArray, n: int) -> Estimate:
        return summarise(self._errors(A, key, n, REPLICATES))

    @property
    def units(self) -> Any:
        return self.variance

    def directions(self, guide: Guide) -> np.ndarray:
        vectors, strengths, _ = np.linalg.svd(guide.whole.target, full_matrices=False)
        return guide.whole.signal.T @ (vectors * strengths)
