"""How long a loop runs and how its step size changes. A schedule is a function of the losses so far."""

import dataclasses
from typing import Protocol

import numpy as np

CHUNK = 25
"""Steps in one compiled call. Every run is a whole number of chunks."""
_WARM_UP = 0.04  # Of the steps.


class Schedule(Protocol):
    def length(self, losses: np.ndarray) -> int:
        """The number of steps that is planned, in all."""

    def rates(self, losses: np.ndarray) -> np.ndarray:
        """The factors on the optimiser's updates, for all the coming chunks that no further loss can change."""


@dataclasses.dataclass(frozen=True)
class Ramp:
    """A brief rise to `first`, then a straight line to `last`, or a straight line raised to a power."""

    steps: int
    first: float
    last: float = 0.0
    power: float = 1.0

    def length(self, losses: np.ndarray) -> int:
        return -(-self.steps // CHUNK) * CHUNK

    def rates(self, losses: np.ndarray) -> np.ndarray:
        done = np.arange(len(losses) + 0.5, self.length(losses)) / self.length(losses)
        line = np.interp(done, [0, 1], np.power([self.first, self.last], 1 / self.power))
        return np.minimum(done / _WARM_UP, 1) * line**self.power


@dataclasses.dataclass(frozen=True)
class UntilFlat:
    """Full steps until the loss stops falling by more than its noise, then a cosine decay to zero."""

    most_steps: int
    rate: float = 1.0
    least_decay: int = 250

    def flat_at(self, losses: np.ndarray) -> int | None:
        """The first step at which the latest window was no better than the one before it."""
        window = 2 * CHUNK
        for step in range(2 * window, min(len(losses), self._longest_hold) + 1, CHUNK):
            before, latest = losses[step - 2 * window : step].reshape(2, window)
            noise = np.diff(latest).std() / window**0.5
            if before.mean() - latest.mean() <= noise + 1e-4 * min(abs(latest.mean()), 1):
                return step
        return None

    @property
    def _longest_hold(self) -> int:
        return self.most_steps // (2 * CHUNK) * CHUNK

    def length(self, losses: np.ndarray) -> int:
        limit, flat = -(-self.most_steps // CHUNK) * CHUNK, self.flat_at(losses)
        return limit if flat is None else min(flat + max(flat, self.least_decay), limit)

    def rates(self, losses: np.ndarray) -> np.ndarray:
        hold, length = self.flat_at(losses) or self._longest_hold, self.length(losses)
        if len(losses) < hold:
            return np.full(CHUNK, self.rate)
        done = (np.arange(len(losses) + 0.5, length) - hold) / (length - hold)
        return self.rate * (1 + np.cos(np.pi * done)) / 2
