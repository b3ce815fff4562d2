"""The best design so far, trained further on the rows themselves, together with a network decoder."""

import copy
import dataclasses
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from jaxmi.constraints.base import AbstractConstraint
from jaxmi.constraints.fixed import Fixed
from jaxmi.constraints.output_power import OutputPower
from jaxmi.decoders.base import Training
from jaxmi.decoders.end_to_end import Movable, Trainer
from jaxmi.decoders.network import FEWEST_ROWS, NetworkDecoder
from jaxmi.features.linear import Linear
from jaxmi.fitting.job import Job
from jaxmi.fitting.judge import Candidate, Judge
from jaxmi.fitting.searches.base import AbstractSearch
from jaxmi.fitting.searches.usual import usual_designs
from jaxmi.fitting.steering import is_possible, tuned_places
from jaxmi.kernels.tiles import matmul
from jaxmi.optimization.solution import Status

_SIZE = 4.0  # The length of a row of θ, which sets how far one step turns it.
_LENGTH_UNDER_EFFECTS = 1.5  # There the theorems saw only matched noise, so A has further to go.
_ROWS_FOR_TWO_CYCLES = 2000  # A smaller table is learned in one.


class _AtEnergy(AbstractConstraint):
    """θ scaled to an exact energy, in coordinates with this covariance. Those that a ridge has damped move slowly."""

    energy: float
    covariance: np.ndarray

    def matrix(self, theta: Any) -> Any:
        return theta * (self.energy / (matmul(theta, self.covariance) * theta).sum()) ** 0.5


def _movable(judge: Judge, best: Candidate, training: Training) -> Movable | None:
    job, problem = judge.job, judge.problem
    device, tuned = training.device, tuned_places(problem, training.device)
    if problem.is_physical:
        if best.limit and best.limit.uses_gradients and not isinstance(best.limit, OutputPower):
            return Movable(best.limit, best.parameters, None, tuned)
    elif not any(one.needs_signal for one in device.effects):
        study = job.study(best.features, problem)
        space, theta = study.space, study.from_features(device.A)
        scores = (best.features(job.data.sample.x[: 2**25 // study.width]) - device.centre) @ space.projection.T
        limit = _AtEnergy(problem.limit.energy, scores.T @ scores / len(scores))  # type: ignore[attr-defined]
        return Movable(limit, theta / np.sqrt(np.square(theta).sum() / len(theta)) * _SIZE, space.projection, tuned)
    return Movable(Fixed(device.A), (), None, tuned) if tuned else None


class _Run(NamedTuple):
    start: Candidate
    training: Training
    movable: Movable
    trainer: Trainer


def _trains(job: Job) -> bool:
    return NetworkDecoder in job.decoders and len(job.sample.x) >= FEWEST_ROWS


class Refinement(AbstractSearch):
    def compile_from(self, judge: Judge, first: Candidate, training: Training) -> None:
        """Whichever candidate wins, the training step is the same program. Another ψ might not be thread-safe."""
        if isinstance(first.features, Linear) and _trains(judge.job):
            Trainer(training, _movable(judge, first, training)).compile_ahead()

    def candidates(self, judge: Judge) -> Iterator[Candidate]:
        start, job = judge.best, judge.job
        slow = [kind.fit for kind in job.decoders if kind.is_slow]
        if (
            start.candidate.unseen is not None
            or not slow
            or (len(job.sample.x) < FEWEST_ROWS and slow == [NetworkDecoder.fit])
        ):
            return
        if _trains(job) and (movable := _movable(judge, start.candidate, start.training)):
            run = _Run(start.candidate, start.training, movable, Trainer(start.training, movable))
            yield self._moved(judge, run)
            network_helps = judge.latest.decoding.shares[-1].any()
            if judge.problem.effects and not isinstance(movable.constraint, Fixed):
                yield from self._further(judge, run)
            # Where moving A only overfits, a network may still help the A that it started from.
            if judge.best is not start or not network_helps:
                return
        yield dataclasses.replace(start.candidate, decoders=slow, extends=start, complete=None, margin=0.0)

    def _further(self, judge: Judge, run: _Run) -> Iterator[Candidate]:
        """Matched noise can lead the theorems into another basin than the real detector's, so start afar too.

        The better run then has a second cycle, since simulated effects give it endless new readings.
        """
        first = judge.latest
        usual = next(iter(usual_designs(judge.job, run.start.features, judge.problem).values()))
        if is_possible(judge.job, judge.problem, usual):
            training = judge.training(usual)
            if movable := _movable(judge, usual, training):
                other = _Run(usual, training, movable, Trainer(training, movable))
                yield self._moved(judge, other)
                run = other if judge.latest.decoding.losses.mean() < first.decoding.losses.mean() else run
        if len(judge.job.sample.x) >= _ROWS_FOR_TWO_CYCLES:
            yield self._moved(judge, run._replace(trainer=copy.copy(run.trainer)))

    def _moved(self, judge: Judge, run: _Run) -> Candidate:
        job, (start, training, movable, trainer) = judge.job, run
        trainer.train(_LENGTH_UNDER_EFFECTS if judge.problem.effects else 1.0)
        A, theta = movable.constraint.built(trainer.theta), trainer.theta
        found = dict(zip(map(id, training.device.detector), trainer.bench.with_parameters(trainer.tuning), strict=True))
        fits = [kind.fit for kind in job.decoders if kind is not NetworkDecoder]
        return dataclasses.replace(
            start,
            method=f"{start.method}, refined end to end",
            A=A if movable.projection is None else A @ movable.projection,
            parameters=theta if movable.constraint is start.limit else start.parameters,
            status=Status.REFINED,
            margin=0.0,
            decoders=[*fits, lambda moved: NetworkDecoder.from_trainer(trainer, moved)],
            complete=None,
            effects=tuple(found.get(id(one), one) for one in training.device.effects),
        )
