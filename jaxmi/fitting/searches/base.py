"""What a search is."""

import abc
from collections.abc import Iterator

from jaxmi.decoders.base import Training
from jaxmi.fitting.judge import Candidate, Judge
from jaxmi.fitting.problem import Problem


class AbstractSearch(abc.ABC):
    """One is made for a whole sweep, and does once what does not depend on the problem."""

    @abc.abstractmethod
    def candidates(self, judge: Judge) -> Iterator[Candidate]:
        """For `judge.problem`. Each is judged before the next is asked for, so it can build on `judge.best`."""

    def compile_for(self, problem: Problem) -> None:  # noqa: B027
        """Runs on another thread while the first candidate is sought, so it changes nothing and reads no table."""

    def compile_from(self, judge: Judge, first: Candidate, training: Training) -> None:  # noqa: B027
        """Likewise while the first candidate is judged, for a program whose shapes follow from it."""
