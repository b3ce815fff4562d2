"""What a constraint is, and what it is told about the problem."""

import abc
from collections.abc import Callable, Iterable
from typing import Any, ClassVar, Protocol, Self

import equinox as eqx
import numpy as np

from jaxmi import checks
from jaxmi.priors.base import AbstractPrior


class Score(Protocol):
    """The objective, for a discrete search. Higher is better, and every call uses the same random draws."""

    def __call__(self, A: np.ndarray) -> float: ...

    def each(self, matrices: Iterable[np.ndarray]) -> np.ndarray:
        """The scores of several matrices, for one wait on the device."""

    def gradient(self, A: np.ndarray) -> np.ndarray: ...

    def gains(self, pool: Any) -> Callable[[np.ndarray, int], np.ndarray]:
        """From the rows of `pool` that are in A, and a free row of A, a quick estimate of what each would add there."""


class AbstractConstraint(eqx.Module):
    """Optimisation moves free parameters θ, and never A itself. θ is any pytree, with entries of order one."""

    is_real: ClassVar[bool] = False
    """Whether it describes hardware that has no complex form."""
    uses_gradients: ClassVar[bool] = True
    n_starts: ClassVar[int] = 1
    """How many starts `fit` tries."""

    @property
    def rows_each(self) -> int:
        """The most rows of A that one of `n_measurements` stands for."""
        return 1

    @property
    def is_whole(self) -> bool:
        """False if it was loaded without code that it needs."""
        return True

    def bind(self, prior: AbstractPrior, m: int) -> Self:
        """The constraint made ready for this problem. A request that cannot be met raises ValueError."""
        return self

    def parameters(self, directions: np.ndarray, m: int) -> Any:
        """θ to start from. The columns of `directions` span what matters in ψ, and are as long as it matters."""
        return leading_rows(directions, m)

    @abc.abstractmethod
    def matrix(self, theta: Any) -> Any:
        """The A for θ, as a JAX function: feasible, or for a discrete constraint a relaxation."""

    def project(self, theta: Any) -> Any:
        return theta

    def finish(self, theta: Any, score: Score) -> Any:
        """A θ near this one whose A meets the constraint exactly."""
        return theta

    def improved(self, theta: Any, score: Score) -> Any:
        """For a constraint that uses no gradients: a search that starts from this feasible θ."""
        return self.finish(theta, score)

    def baselines(self, m: int, d: int, rng: np.random.Generator) -> dict[str, Any]:
        """The θ of each usual design that meets this constraint, by name."""
        return {"random": self.project(self.parameters(rng.standard_normal((d, m)), m))}

    def nearest(self, A: np.ndarray) -> Any:
        """The θ that keeps the directions of A's rows, or None if no such matrix can be built."""
        return None

    def imitations(self, A: np.ndarray) -> dict[str, Any]:
        """Where there is no nearest θ, those that people build instead, by an adjective such as "thresholded"."""
        return {}

    def described(self, theta: Any) -> Any:
        """θ as users see it, in `design.parameters`."""
        return theta

    def hardened(self, theta: Any) -> Any:
        """The nearest θ whose A needs no rounding, as a JAX function."""
        return theta

    def built(self, theta: Any) -> np.ndarray:
        """The A for θ, in double precision."""
        with checks.double_precision():
            return np.array(self.matrix(theta))


def leading_rows(directions: np.ndarray, m: int) -> np.ndarray:
    """The m strongest directions as rows with entries of order one. If there are fewer, they repeat."""
    vectors, strengths, _ = np.linalg.svd(directions, full_matrices=False)
    rank = int(np.count_nonzero(strengths > 1e-6 * strengths[0])) or 1
    return vectors[:, np.arange(m) % rank].conj().T * len(vectors) ** 0.5


def squared_norm(array: Any, axis: int | None = None) -> Any:
    return (array * array.conj()).real.sum(axis, keepdims=True)
