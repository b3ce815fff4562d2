"""One classifier as ψ. The columns of A are then a constellation for the classes, placed by Theorem 2."""

import dataclasses
import itertools
from collections.abc import Iterator

import numpy as np
import scipy

from jaxmi import checks
from jaxmi.decoders.confidence_bins import ConfidenceBins
from jaxmi.device import Device
from jaxmi.effects.quantiser import Quantiser
from jaxmi.features.learned import Learned
from jaxmi.fitting.job import Job
from jaxmi.fitting.judge import Candidate, Judge
from jaxmi.fitting.searches.base import AbstractSearch
from jaxmi.fitting.steering import Steering

_MOST_BITS = 12  # In all the readings. With more, the cells are too many for classes to collide.


class Constellation(AbstractSearch):
    def __init__(self, job: Job, request: Learned):
        self._features, self._unseen = request.classifier(job.sample, checks.seeded(job.seed, 1), job.monitor)
        self._bins = ConfidenceBins(self._features, job.sample, self._unseen)

    def candidates(self, judge: Judge) -> Iterator[Candidate]:
        steering = Steering(judge.job, judge.problem, self._features, self._bins.prior(not judge.problem.is_physical))
        found = steering.candidate("constellation", steering.search.run())
        yield (found := dataclasses.replace(found, decoders=[self._bins.fit], unseen=self._unseen))
        if not judge.problem.is_physical and (A := _codebook(judge.latest.training.device)) is not None:
            yield dataclasses.replace(found, method="codebook", A=A)


def _codebook(device: Device) -> np.ndarray | None:
    """Each class at the centre of a quantiser cell of its own, as near as can be to its place in the constellation.

    Matched noise cannot see two classes fall into one cell, or one lie on a threshold.
    """
    quantiser = next((one for one in device.effects if isinstance(one, Quantiser)), None)
    if quantiser is None or quantiser.low is None or quantiser.bits * len(device.A) > _MOST_BITS:
        return None
    levels = np.linspace(quantiser.low, quantiser.high, 2 ** (quantiser.bits + 1) + 1)[1::2]  # type: ignore[arg-type]
    points = device.A.T - device.A @ device.centre
    cells = np.array(list(itertools.product(levels, repeat=len(device.A))))
    cells = np.tile(cells, (-(-len(points) // len(cells)), 1))  # With too few cells, classes must share them.
    chosen = scipy.optimize.linear_sum_assignment(scipy.spatial.distance.cdist(points, cells, "sqeuclidean"))[1]
    return cells[chosen].T
