"""One judge compares every candidate, on the validation rows and through the simulator."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import entr

from jaxmi.batches import Rows
from jaxmi.constraints.base import AbstractConstraint
from jaxmi.constraints.choice import AbstractChoice
from jaxmi.decoders.base import Training
from jaxmi.decoders.choosing import Decoding, Fit, folds
from jaxmi.decoders.network import FEWEST_ROWS
from jaxmi.decoders.whitening import Whitening
from jaxmi.design.design import Design
from jaxmi.design.record import Record
from jaxmi.effects.simulation import Effects, normals_from
from jaxmi.features.base import AbstractFeatures
from jaxmi.fitting.job import Job
from jaxmi.fitting.problem import Problem
from jaxmi.holdout import mean_and_error
from jaxmi.instrument.reference import fit_reference
from jaxmi.optimization.solution import Status

_SCREENED_ROWS = 2048
_SCREENED_CASES = 1024
_FEW_TARGETS, _ROWS_PER_COLUMN, _MOST_CROSSED_ROWS = 64, 20, 2**15
_WORTH_DECODING = 0.98  # The quick decoder favours classical designs, so they must lead by more than this factor.
# How far a classical design with the quick decoder may trail a good linear one, in loss and in information.
_LOSS_SLACK, _GAIN_SLACK = 0.25, 0.1


@dataclasses.dataclass(frozen=True, eq=False)
class Candidate:
    method: str
    features: AbstractFeatures
    A: np.ndarray
    """An energy limit scales it."""
    parameters: Any = None
    status: Status = Status.GIVEN
    history: np.ndarray = dataclasses.field(default_factory=lambda: np.zeros(0))
    buildable: bool = True
    margin: float = 0.0
    """The standard errors by which it must beat the best so far."""
    decoders: Sequence[Fit] | None = None
    """In place of the job's quick ones."""
    extends: "Trial | None" = None
    """A trial of the same device, whose decoders these join."""
    unseen: np.ndarray | None = None
    """See `Training.unseen`."""
    complete: Callable[[], "Candidate"] | None = None
    """Makes it again from all rows, once it has won."""
    limit: AbstractConstraint | None = None
    """The bound constraint that `parameters` are for."""
    effects: Effects | None = None
    """The problem's, with the settings that it leaves open designed."""


class Trial(NamedTuple):
    candidate: Candidate
    decoding: Decoding
    training: Training


def _cross_validates(job: Job, is_given: bool, is_choice: bool) -> bool:
    """Whether the validation rows are too few, and A too simple to flatter the other rows when their turn comes."""
    sample, by_label = job.data.sample, job.objective.uses_labels
    n = len(sample.x)
    # Many targets average each other's luck. Sites that were chosen from many for few rows would spoil a calibration.
    needed = (n < FEWEST_ROWS or job.has_few_groups) and (by_label or sample.targets.shape[1] <= _FEW_TARGETS)
    fair = is_given or (is_choice and (not by_label or n > _ROWS_PER_COLUMN * sample.x.shape[1]))
    return needed and fair and sample.n_train < n and (n < FEWEST_ROWS or not is_given) and n <= _MOST_CROSSED_ROWS


def _quick_losses(training: Training) -> np.ndarray:
    sample, objective = training.sample, training.objective
    seen = training.readings(slice(sample.n_train), normals_from(training.rng(3)))[0]
    whitening, y = Whitening.of(seen), training.cases(np.clip(_SCREENED_CASES // len(training.truth.x), 1, 16))
    outputs = objective.quick_outputs(whitening(seen), sample.training(), whitening(y.reshape(-1, y.shape[2])))
    return objective.losses(outputs.reshape(*y.shape[:2], -1), training.truth)


class Judge:
    """It holds the best candidate so far for one problem. `is_given` says that A owes nothing to these rows."""

    def __init__(self, job: Job, problem: Problem, is_given: bool = False):
        self.job, self.problem = job, problem
        self._best: Trial | None = None
        self.latest_leads = False
        """Whether the last candidate did better than the best before it, if only within its margin."""
        self._screened: dict[Candidate, np.ndarray] = {}
        sample = job.data.sample
        self.can_compare = job.objective.is_judged and sample.n_train < len(sample.x)
        self.cross_validates = _cross_validates(job, is_given, isinstance(problem.constraint, AbstractChoice))
        # The first rows are a random part of the sample, and one row of each class makes sure that none is missing.
        some = np.union1d(np.arange(min(sample.n_train, _SCREENED_ROWS)), np.unique(sample.codes, return_index=True)[1])
        self._few = sample.take(np.append(some, np.arange(len(sample.x))[sample.held_out][:_SCREENED_CASES]), len(some))

    @property
    def best(self) -> Trial:
        assert self._best is not None
        return self._best

    def training(self, candidate: Candidate) -> Training:
        return self.job.training(
            self.problem.device(candidate.features, candidate.A, self.job.data.rows, candidate.effects),
            candidate.unseen,
        )

    def _lead(self, losses: np.ndarray, others: np.ndarray) -> tuple[float, float]:
        """By how much the first losses are lower, and its standard error."""
        n = min(len(losses), len(others), len(self.best.decoding.losses))
        truth = self.best.decoding.truth.take(slice(n), 0)
        return mean_and_error(others[:n] - losses[:n], truth.weights, truth.groups)

    def consider(self, candidate: Candidate, training: Training | None = None) -> Trial:
        """Give it its decoders, and keep it if it is the best."""
        earlier = candidate.extends
        training = training or (self.training(candidate) if earlier is None else earlier.training)
        fits = candidate.decoders or [kind.fit for kind in self.job.decoders if not kind.is_slow]
        self.latest = trial = Trial(
            candidate,
            Decoding(training, fits, earlier and earlier.decoding, self.cross_validates and not earlier),
            training,
        )
        lead, error = (
            (np.inf, 0) if self._best is None else self._lead(trial.decoding.losses, self.best.decoding.losses)
        )
        self.latest_leads = lead > 0
        if lead > candidate.margin * error:
            self._best = trial
        return trial

    def screen(self, candidate: Candidate) -> np.ndarray:
        """Some validation rows' losses under a quick decoder."""
        if candidate not in self._screened:
            device = self.problem.device(candidate.features, candidate.A, Rows(self._few.x), candidate.effects)
            training = dataclasses.replace(self.job.training(device), sample=self._few)
            trainings = folds(training)[0] if self.cross_validates else [training]
            self._screened[candidate] = np.concatenate([_quick_losses(one) for one in trainings])
        return self._screened[candidate]

    def is_promising(self, candidate: Candidate) -> bool:
        """Whether it screens well enough beside the best to be worth real decoders."""
        best = self.best
        if best.candidate.unseen is None:
            return self._lead(self.screen(candidate), _WORTH_DECODING * self.screen(best.candidate))[0] > 0
        # A classifier that has learned the rows cannot be screened on them, so its real log loss sets the bar.
        loss, entropy = best.decoding.losses.mean(), entr(self.job.data.sample.class_weights).sum()
        lead, error = self._lead(self.screen(candidate), best.decoding.losses)
        return lead + error + min(_LOSS_SLACK * loss, _GAIN_SLACK * max(entropy - loss, 0)) > 0

    def design(self) -> Design:
        """The best candidate, made from all rows."""
        (candidate, decoding, training), job, problem = self.best, self.job, self.problem
        rehearsal = training, decoding.held_out()
        # Other rows could choose other sites, for which the decoders' settings would not hold.
        if candidate.complete is None or (candidate.limit and not candidate.limit.uses_gradients):
            decoder = decoding.blend()
        else:
            again = candidate.complete()
            candidate = dataclasses.replace(candidate, A=again.A, parameters=again.parameters, effects=again.effects)
            everything = dataclasses.replace(job.data.sample, n_train=len(job.data.sample.x))
            decoder = decoding.blend(training := dataclasses.replace(self.training(candidate), sample=everything))
        facts = candidate.status, candidate.history, candidate.buildable, candidate.method, job.data.notes
        weighed = tuple(kind.name for kind in job.decoders)
        own = None if type(job.objective).__module__.startswith("jaxmi.") else job.objective
        record = Record(job.objective.name, job.seed, len(job.data.rows), *facts, problem.effects, weighed, own)
        theta = candidate.limit.described(candidate.parameters) if problem.constraint and candidate.limit else None
        device, reference = training.device, fit_reference(training.device, decoder, *rehearsal)
        return Design(device, decoder, job.data.schema, record, problem.snr_db, problem.constraint, theta, reference)
