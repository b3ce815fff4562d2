"""Forward selection by cross-validation, for few groups of rows.

A prior pools the groups, so it can lean on what tells these few apart and will not hold for the next.
"""

from collections.abc import Iterator

import numpy as np

from jaxmi.constraints.choice import AbstractChoice
from jaxmi.fitting.judge import Candidate, Judge
from jaxmi.fitting.searches.base import AbstractSearch
from jaxmi.optimization.solution import Status

_MOST_TRIALS = 128


class HeldOutSelection(AbstractSearch):
    def candidates(self, judge: Judge) -> Iterator[Candidate]:
        best, m = judge.best.candidate, judge.problem.m
        limit = best.limit
        if not (judge.cross_validates and judge.job.has_few_groups and isinstance(limit, AbstractChoice)):
            return
        # An effect with a setting for each reading fits only the whole design.
        if limit.n_options * m > _MOST_TRIALS or any(one.parameters() is not None for one in judge.problem.effects):
            return

        def candidate(theta: np.ndarray) -> Candidate:
            A = limit.built(theta)
            return Candidate("cross-validated selection", best.features, A, theta, Status.SEARCHED, limit=limit)

        def merits(chosen: list[int]) -> np.ndarray:
            losses = np.full(limit.n_options, np.inf)
            for option in np.flatnonzero(limit.available(chosen, m)):
                losses[option] = judge.screen(candidate(np.array([*chosen, option]))).mean()
            return -losses

        if set(theta := limit.greedy(m, merits)) != set(best.parameters):
            yield candidate(theta)
