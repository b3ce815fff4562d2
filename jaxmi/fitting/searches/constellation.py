"""One classifier as ψ. The columns of A are then a constellation for the classes, placed by Theorem 2."""

from collections.abc import Iterator

from jaxmi import checks
from jaxmi.decoders.confidence_bins import ConfidenceBins
from jaxmi.features.learned import Learned
from jaxmi.fitting.job import Job
from jaxmi.fitting.judge import Candidate, Judge
from jaxmi.fitting.searches.base import AbstractSearch
from jaxmi.optimization.search import Search


class Constellation(AbstractSearch):
    def __init__(self, job: Job, request: Learned):
        self._features, self._unseen = request.classifier(job.data.sample, checks.seeded(job.seed, 1), job.monitor)
        self._bins = ConfidenceBins(self._features, job.data.sample, self._unseen)

    def candidates(self, judge: Judge) -> Iterator[Candidate]:
        job, problem = judge.job, judge.problem
        prior, rng = self._bins.prior(centred=not problem.is_physical), checks.seeded(job.seed, 2)
        A, theta, history, status = Search(prior, problem.channel, problem.limit, job.objective, rng, job.monitor).run()
        yield Candidate(
            "constellation", self._features, A, theta, status, history, decoders=[self._bins.fit], unseen=self._unseen
        )
