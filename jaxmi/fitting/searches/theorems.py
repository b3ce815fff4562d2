"""The best A for a mixture prior of ψ, by the analytic gradient."""

import dataclasses
from collections.abc import Iterator
from functools import partial

from jaxmi import checks
from jaxmi.features.base import AbstractFeatures
from jaxmi.fitting.judge import Candidate, Judge
from jaxmi.fitting.searches.base import AbstractSearch
from jaxmi.fitting.study import Study
from jaxmi.optimization.search import Found, Search

_POLISHING_RATE = 0.2
_NEGLIGIBLE_LOSS = 0.002  # Leaving out a share s of the rows costs about s × the degrees of freedom for each row.


class Theorems(AbstractSearch):
    def __init__(self, features: AbstractFeatures):
        self.features = features

    def candidates(self, judge: Judge) -> Iterator[Candidate]:
        study = judge.job.study(self.features, judge.problem)
        yield self._candidate(judge, study, self.search(judge, study).run())

    def search(self, judge: Judge, study: Study) -> Search:
        job, problem = judge.job, judge.problem
        return Search(
            study.prior, problem.channel, problem.limit, job.objective, checks.seeded(job.seed, 2), job.monitor
        )

    def polished(self, judge: Judge, start: Candidate, *, all_rows: bool = False) -> Candidate:
        """The search from another design."""
        study = judge.job.study(self.features, judge.problem, all_rows=all_rows)
        search = self.search(judge, study)
        theta = start.parameters if study.is_physical else search.constraint.nearest(study.from_features(start.A))
        return self._candidate(judge, study, search.polish(theta, _POLISHING_RATE))

    def _candidate(self, judge: Judge, study: Study, found: Found) -> Candidate:
        A = study.to_features(found.A)
        candidate = Candidate("theorems", self.features, A, found.parameters, found.status, found.history)
        left_out = 1 - len(study.sample.x) / len(judge.job.data.sample.x)
        if study.space.leverage * left_out < _NEGLIGIBLE_LOSS:
            return candidate
        return dataclasses.replace(candidate, complete=partial(self.polished, judge, candidate, all_rows=True))
