"""Policies on the validation rows, all with the same simulated readings."""

import numpy as np
from scipy.special import log_softmax

from jaxmi import checks
from jaxmi.adaptive.planner import Paths
from jaxmi.adaptive.policy import Policy
from jaxmi.fitting.job import Job
from jaxmi.optimization.calibration import Calibration, calibrate

_MOST_ROWS = 1024
_MOST_ENTRIES = 2**24
_TUNING_CASES = 512
_MOST_DRAWS = 8
_POWERS = (0.25, 0.35, 0.5, 0.7, 1.0)
_FLOOR = 1e-3


class Validation:
    def __init__(self, job: Job, policy: Policy):
        self._class_weights = job.data.sample.class_weights
        most = int(np.clip(_MOST_ENTRIES // policy.width, 64, _MOST_ROWS))
        self._truth, self._estimates = job.data.sample.validation(most), policy.classes is None
        self._draws = int(np.clip(min(_TUNING_CASES, most) // len(self._truth.x), 1, _MOST_DRAWS))
        self._cases = self._truth.take(np.tile(np.arange(len(self._truth.x)), self._draws), 0)
        self._readings = policy.instrument.readings(self._cases.x, checks.seeded(job.seed, 24), policy.n_measurements)

    def paths(self, policy: Policy, given: np.ndarray | None = None, most: int | None = _TUNING_CASES) -> Paths:
        return policy.walk(self._readings[:, :most], estimates=self._estimates, given=given)

    def loss(self, policy: Policy, given: np.ndarray | None = None) -> float:
        """The squared error, or the log loss under a rough calibration, over the later half of the steps."""
        paths, later = self.paths(policy, given), slice(policy.n_measurements // 2, None)
        truth = self._cases.take(slice(len(paths.options)), 0)
        if paths.estimates is not None:
            return np.average(
                np.square(paths.estimates[:, later] - truth.targets[:, None]).mean((1, 2)), None, truth.weights
            )
        prior = np.log(self._class_weights)
        ratios = np.log(paths.probabilities[:, later].clip(1e-37)) - prior
        logs = (log_softmax(prior + power * ratios, 2)[np.arange(len(ratios)), :, truth.codes] for power in _POWERS)
        return min(np.average(-np.log(np.exp(one) + _FLOOR).mean(1), None, truth.weights) for one in logs)

    def calibrations(self, policy: Policy) -> tuple[Calibration, ...]:
        """One for each number of readings, from the policy's own paths."""
        if self._estimates:
            return ()
        paths = self.paths(policy, most=None)
        by_step = paths.probabilities.reshape(self._draws, -1, *paths.probabilities.shape[1:]).transpose(2, 0, 1, 3)
        # Neighbouring steps steady each other. A policy stops on its confidence, so modesty would cost readings.
        nearby = (np.concatenate(by_step[max(step - 1, 0) : step + 2]) for step in range(len(by_step)))
        return tuple(calibrate(one, self._truth, self._class_weights, caution=0.0) for one in nearby)
