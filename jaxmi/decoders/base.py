"""What a decoder is, and what it learns from."""

import abc
import copy
import dataclasses
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import ClassVar, Self

import equinox as eqx
import numpy as np

from jaxmi.batches import Rows, Sample, slices
from jaxmi.device import Device
from jaxmi.effects.simulation import Normals, normals_from
from jaxmi.objectives.base import AbstractObjective, Goal
from jaxmi.optimization.monitor import Monitor

_VALIDATION_CASES = 4096
_MOST_DRAWS = 64


@dataclasses.dataclass(frozen=True)
class Training:
    """A device, and rows to simulate it on."""

    device: Device
    sample: Sample
    objective: AbstractObjective
    seed: int
    monitor: Monitor
    unseen: np.ndarray | None = None
    """If ψ has learned the validation rows, what it gave for them before that."""

    def rng(self, *purpose: int) -> np.random.Generator:
        """The same for every device, so that they are compared on the same draws."""
        return np.random.default_rng([self.seed, 5, *purpose])

    @cached_property
    def goal(self) -> Goal:
        return self.objective.goal(self.sample, self.rng(6))

    @cached_property
    def clean(self) -> np.ndarray:
        """The noise-free readings of the sample."""
        return self.device.encode(Rows(self.sample.x))

    def readings(self, rows: slice, normals: Normals, copies: int = 1) -> np.ndarray:
        """Simulated readings, as copies × rows × m."""
        if self.device.needs_rows or "clean" not in vars(self):
            return self.device.measure(Rows(self.sample.x[rows]), normals, copies)
        clean = self.clean[rows]
        return self.device.disturb(np.tile(clean, (copies, 1)), normals).reshape(copies, *clean.shape)

    def mirrored(self, rows: slice, pairs: int, rng: np.random.Generator) -> np.ndarray:
        """`readings` in pairs that meet opposite noise, which then cannot correlate with the signal by chance."""
        return np.concatenate([self.readings(rows, normals_from(copy.deepcopy(rng), sign), pairs) for sign in (1, -1)])

    @cached_property
    def truth(self) -> Sample:
        """The validation rows."""
        return self.sample.validation(_VALIDATION_CASES)

    def cases(self, draws: int | None = None) -> np.ndarray:
        """The validation rows' readings, as draws × rows × m."""
        n, normals, first = len(self.truth.x), normals_from(self.rng(0)), self.sample.held_out.start
        draws = draws or min(_VALIDATION_CASES // n, _MOST_DRAWS)
        if self.unseen is None:
            return self.readings(slice(first, first + n), normals, draws)
        psi, m = self.unseen[:n], len(self.device.A)
        parts = (self.device.read(psi[part], normals, draws) for part in slices(n, draws * psi.shape[1]))
        return np.concatenate([part.reshape(draws, -1, m) for part in parts], axis=1)


def goal_for(goal: Goal, sample: Sample) -> Callable[[Sample], tuple[np.ndarray, np.ndarray]]:
    """A function that gives the `wanted` and the `codes` of the sample's goal for other rows."""
    firsts, centre = np.unique(sample.codes, return_index=True)[1], sample.targets.mean(0)

    def of(rows: Sample) -> tuple[np.ndarray, np.ndarray]:
        alike, basis = firsts[rows.codes], goal.basis
        if basis is None:
            return goal.wanted[alike], goal.codes[alike]
        return (rows.targets - centre) @ basis.T @ np.linalg.pinv(basis @ basis.T), goal.codes[alike]

    return of


class AbstractDecoder(eqx.Module):
    """A map from rows of readings to class probabilities or to estimates, all NumPy arrays.

    It needs only the one that the objective is about. The mixture gives the other.
    """

    name: eqx.AbstractClassVar[str]
    is_slow: ClassVar[bool] = False
    """Whether to fit it only for the best design, rather than for every candidate."""

    @classmethod
    @abc.abstractmethod
    def fit(cls, training: Training) -> Sequence[Callable[[int], Self]]:
        """For each setting to validate, a function from n to the decoder that learns from the first n rows.

        It is empty if this decoder does not suit the problem.
        """

    def probabilities(self, y: np.ndarray) -> np.ndarray:
        raise self._refusal("probabilities")

    def reconstruct(self, y: np.ndarray) -> np.ndarray:
        raise self._refusal("reconstruct")

    def _refusal(self, method: str) -> TypeError:
        return TypeError(
            f"This objective needs {type(self).__name__}.{method}. Define it, or have its fit return an empty list."
        )
