"""Validation rows choose the settings and calibrate the result. All policies meet the same simulated readings."""

from collections.abc import Callable, Iterator
from functools import lru_cache

import numpy as np
from scipy.special import softmax

from jaxmi import checks
from jaxmi.adaptive.policy import Policy
from jaxmi.adaptive.tuning import NARROW, Settings
from jaxmi.fitting.job import Job
from jaxmi.optimization.calibration import Calibration, calibrate

_MOST_ROWS = 1024
_MOST_ENTRIES = 2**24
_TUNING_CASES = 512
_MOST_DRAWS = 8
_FEW_COMPONENTS = 32
_LUCK = 0.04  # By about this share, one set of paths beats another by chance.
_WORTH_A_CHANGE = 0.004
_POWERS = np.array([0.35, 0.5, 0.7, 1.0, 1.4])
_FLOOR = 1e-3
_CAUTION = 0.5  # In standard errors. A policy stops on its confidence, so more modesty would cost readings.


def _ladders(first: Settings) -> Iterator[tuple[str, tuple]]:
    """Each setting's other values, outwards from its first. The next is tried only if the last did better."""
    yield "scale", ("own",)
    if first.scale != "shared":
        yield "scale", ("shared",)
    yield "ridge", (0.1, 0.3, 1.0)
    yield "ridge", (3e-3, 1e-4, 1e-6, 0.0)
    yield "power", (1.0,)
    yield "power", (0.5,)
    yield "pseudo_rows", (15.0, 75.0, 400.0)
    yield "is_clustered", (False,)
    if first.thrift:
        yield "thrift", (1.0,)
        yield "thrift", (0.0,)


class Validation:
    def __init__(self, job: Job, policy_for: Callable[[Settings], Policy], first: Settings):
        self._policy_for, self._first, self._class_weights = (
            lru_cache(2)(policy_for),
            first,
            job.data.sample.class_weights,
        )
        policy = self._policy_for(first)
        most = int(np.clip(_MOST_ENTRIES // policy.width, 64, _MOST_ROWS))
        self._truth, self._estimates = job.data.sample.validation(most), policy.classes is None
        self._draws = int(np.clip(min(_TUNING_CASES, most) // len(self._truth.x), 1, _MOST_DRAWS))
        self._cases = self._truth.take(np.tile(np.arange(len(self._truth.x)), self._draws), 0)
        self._readings = policy.instrument.readings(self._cases.x, checks.seeded(job.seed, 24), policy.n_measurements)
        k, _, width = policy.mixture.loadings.shape
        self._replays = k > _FEW_COMPONENTS and width > NARROW

    def _score(self, settings: Settings, given: np.ndarray | None = None) -> tuple[float, np.ndarray]:
        """The logarithm of the loss, averaged over the steps with more weight on later ones, and the options."""
        paths = self._policy_for(settings).walk(
            self._readings[:, :_TUNING_CASES], estimates=self._estimates, given=given
        )
        truth, prior = self._cases.take(slice(len(paths.options)), 0), np.log(self._class_weights)
        if paths.estimates is not None:
            losses = truth.weights @ np.square(paths.estimates - truth.targets[:, None]).mean(2)
        else:  # The log loss, under a rough calibration.
            ratios, rows = np.log(paths.probabilities.clip(1e-37)) - prior, np.arange(len(truth.codes))
            own = (softmax(prior + power * ratios, 2)[rows, :, truth.codes] for power in _POWERS)
            losses = np.min([truth.weights @ -np.log(_FLOOR + (1 - 2 * _FLOOR) * one) for one in own], axis=0)
        return np.average(np.log(losses + 1e-300), weights=1 + np.arange(len(losses))), paths.options

    def tuned(self) -> Settings:
        """Choices depend only on the readings, so one model can decode another's paths. That is far quicker."""
        best, (least, options) = self._first, self._score(self._first)
        for name, values in _ladders(best):
            replays = self._replays and name not in ("scale", "thrift")
            for value in values if name == "scale" or getattr(best, name) == getattr(self._first, name) else ():
                score, taken = self._score(trial := best._replace(**{name: value}), options if replays else None)
                if not score < least - (_LUCK if name == "scale" else _WORTH_A_CHANGE):
                    break
                best, least, options = trial, score, taken
        return best

    def calibrations(self, settings: Settings) -> tuple[Calibration, ...]:
        """One for each number of readings, from the policy's paths. Past the first few, neighbours are pooled."""
        if self._estimates:
            return ()
        found = self._policy_for(settings).walk(self._readings, estimates=False).probabilities
        by_step = found.reshape(self._draws, -1, *found.shape[1:]).transpose(2, 0, 1, 3)
        nearby = (np.concatenate(by_step[step - (step > 2) : step + 1 + (step > 2)]) for step in range(len(by_step)))
        return tuple(calibrate(one, self._truth, self._class_weights, caution=_CAUTION) for one in nearby)
