"""One classifier as ψ. The columns of A are then a constellation for the classes, placed by Theorem 2."""

import dataclasses
from collections.abc import Iterator

from jaxmi import checks
from jaxmi.decoders.confidence_bins import ConfidenceBins
from jaxmi.features.learned import Learned
from jaxmi.fitting.job import Job
from jaxmi.fitting.judge import Candidate, Judge
from jaxmi.fitting.searches.base import AbstractSearch
from jaxmi.fitting.steering import Steering


class Constellation(AbstractSearch):
    def __init__(self, job: Job, request: Learned):
        self._features, self._unseen = request.classifier(job.sample, checks.seeded(job.seed, 1), job.monitor)
        self._bins = ConfidenceBins(self._features, job.sample, self._unseen)

    def candidates(self, judge: Judge) -> Iterator[Candidate]:
        steering = Steering(judge.job, judge.problem, self._features, self._bins.prior(not judge.problem.is_physical))
        found = steering.candidate("constellation", steering.search.run())
        yield dataclasses.replace(found, decoders=[self._bins.fit], unseen=self._unseen)
