"""What a constraint is, and what it is told about the problem."""

import abc
from typing import Any, ClassVar, Protocol, Self

import equinox as eqx
import numpy as np

from jaxmi.priors.base import AbstractPrior


class Score(Protocol):
    """The objective, for a discrete search. Higher is better, and every call uses the same random draws."""

    def __call__(self, A: np.ndarray) -> float: ...

    def gradient(self, A: np.ndarray) -> np.ndarray: ...

    def site_gains(self, A: np.ndarray, row: int) -> np.ndarray:
        """A quick estimate of the gain from making this row read each single input."""


class AbstractConstraint(eqx.Module):
    """Optimisation moves free parameters θ, whose entries are of order one, and never A itself.

    `matrix` and `project` run compiled, and `matrix` runs once more in NumPy's float64 on the result.
    """

    is_real: ClassVar[bool] = False
    """Whether it describes hardware that has no complex form."""
    uses_gradients: ClassVar[bool] = True

    def bind(self, prior: AbstractPrior, m: int) -> Self:
        """The constraint made ready for this problem. A request that cannot be met raises ValueError."""
        return self

    def parameters(self, directions: np.ndarray, m: int) -> np.ndarray:
        """θ to start from. The columns of `directions` span what matters in ψ, and are as long as it matters."""
        return leading_rows(directions, m)

    @abc.abstractmethod
    def matrix(self, theta: Any) -> Any:
        """The A for θ: feasible, or for a discrete constraint a relaxation."""

    def project(self, theta: Any) -> Any:
        return theta

    def finish(self, theta: np.ndarray, score: Score) -> np.ndarray:
        """An A that meets the constraint exactly."""
        return self.matrix(theta)

    def baselines(self, m: int, d: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
        """The usual designs that meet this constraint, by name."""
        return {"random": self.matrix(rng.standard_normal((m, d)))}

    def nearest(self, A: np.ndarray) -> np.ndarray | None:
        """A with its rows' directions kept and made feasible, or None if no such matrix can be built."""
        return None


def leading_rows(directions: np.ndarray, m: int) -> np.ndarray:
    """The m strongest directions as rows with entries of order one. If there are fewer, they repeat."""
    vectors, strengths, _ = np.linalg.svd(directions, full_matrices=False)
    rank = int(np.count_nonzero(strengths > 1e-6 * strengths[0])) or 1
    return vectors[:, np.arange(m) % rank].conj().T * len(vectors) ** 0.5


def squared_norm(array: Any, axis: int | None = None) -> Any:
    return (array * array.conj()).real.sum(axis, keepdims=True)
