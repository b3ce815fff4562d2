"""The best A for a mixture prior of ψ, by the analytic gradient."""

import dataclasses
from collections.abc import Iterator
from functools import partial

import numpy as np

from jaxmi.constraints.choice import AbstractChoice
from jaxmi.features.base import AbstractFeatures
from jaxmi.fitting.judge import Candidate, Judge
from jaxmi.fitting.least_squares import forward_selections
from jaxmi.fitting.searches.base import AbstractSearch
from jaxmi.fitting.steering import Steering
from jaxmi.fitting.study import Study
from jaxmi.optimization.search import Found

_POLISHING_RATE = 0.2
_LINEAR_ENOUGH = 0.9  # Regression that leaves more of the variance than this is no guide to the sites.
_NEGLIGIBLE_LOSS = 0.002  # Leaving out a share s of the rows costs about s × the degrees of freedom for each row.
_FEW_ROWS = 2000  # A constraint leaves A less freedom than the subspace has, so only a small table loses by it.


class Theorems(AbstractSearch):
    def __init__(self, features: AbstractFeatures):
        self.features = features

    def candidates(self, judge: Judge) -> Iterator[Candidate]:
        study = judge.job.study(self.features, judge.problem)
        steering = self._steering(judge, study)
        search, job = steering.search, judge.job
        if (
            isinstance(search.constraint, AbstractChoice)
            and job.objective.is_judged
            and study.space.error < _LINEAR_ENOUGH
        ):
            # Least squares on the rows starts the swaps better than a Gaussian for each class does.
            starts = forward_selections(job, self.features, judge.problem, search.constraint)
            found = search.polish(max(starts, key=search.value), _POLISHING_RATE)
        else:
            found = search.run(search.constraint.n_starts)
        yield self._candidate(judge, study, steering, found)

    def _steering(self, judge: Judge, study: Study) -> Steering:
        projection = None if study.is_physical else study.space.projection
        return Steering(judge.job, judge.problem, self.features, study.prior, projection)

    def polished(self, judge: Judge, start: Candidate, *, all_rows: bool = False) -> Candidate:
        """The search from another design."""
        study = judge.job.study(self.features, judge.problem, all_rows=all_rows)
        search = (steering := self._steering(judge, study)).search
        theta = start.parameters if study.is_physical else search.constraint.nearest(study.from_features(start.A))
        return self._candidate(judge, study, steering, search.polish(theta, _POLISHING_RATE))

    def _candidate(self, judge: Judge, study: Study, steering: Steering, found: Found) -> Candidate:
        candidate, sample = steering.candidate("theorems", found), judge.job.sample
        # Rows of one group tell little more than one row does.
        rows_each = 1 if sample.groups is None else len(sample.x) / len(np.unique(sample.groups))
        loss = study.space.leverage * rows_each * (1 - len(study.sample.x) / len(sample.x))
        if loss < _NEGLIGIBLE_LOSS or (study.is_physical and len(sample.x) > _FEW_ROWS):
            return candidate
        return dataclasses.replace(candidate, complete=partial(self.polished, judge, candidate, all_rows=True))
