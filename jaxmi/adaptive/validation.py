"""Validation rows choose the settings and calibrate the result. All policies meet the same simulated readings."""

from collections.abc import Callable
from functools import cache, lru_cache, partial
from typing import Any

import numpy as np
from scipy.special import softmax

from jaxmi import checks
from jaxmi.adaptive.fixed import answers
from jaxmi.adaptive.planner import Paths
from jaxmi.adaptive.policy import Policy
from jaxmi.adaptive.tuning import Settings
from jaxmi.archive import replaced
from jaxmi.design.design import Design
from jaxmi.fitting.job import Job
from jaxmi.holdout import mean_and_error
from jaxmi.optimization.calibration import Calibration, calibrate

_FEWEST_CASES, _MOST_CASES = 512, 1024
_MOST_ENTRIES = 2**24
_ENOUGH_OUTPUTS = 2**20  # Many targets average each other's luck, so they need fewer cases.
_MOST_DRAWS = 8
_QUICK_ENTRIES = 2**19  # With no more in its loadings, a policy takes its own paths under every setting.
_WORTH_A_CHANGE = 0.004  # Of the loss.
_CLOSE = 0.07  # Of the loss. A warp that trails by more on replayed paths is dropped.
_CLEARLY_ADAPTIVE = 0.7  # The most loss on a scene's own path, over that on another scene's.
_CLEAR_ERRORS, _CLEAR_SHARE = 2.0, 0.2  # A lead is clear at this many standard errors, or this share of the loss.
_POWERS = (0.35, 0.5, 0.7, 1.0, 1.4)
_STRETCHES = (1.0, 1.05, 1.1, 1.2)
_EVENNESSES = (0.8, 0.5, 0.0)
_FLOOR = 1e-3
_CAUTION = 0.5  # In standard errors. A policy stops on its confidence, so more modesty would cost readings.
_LADDERS: dict[str, tuple] = {
    "ridge": (0.0, 1e-6, 1e-4, 3e-3, 0.03, 0.1, 0.3, 1.0),
    "power": (0.5, 0.7, 1.0),
    "pseudo_rows": (1.0, 3.0, 15.0, 75.0, 400.0),
    "coarseness": (1.0, 4.0, np.inf),
    "thrift": (0.0, 0.5, 1.0),
}


class Validation:
    """It finds the best settings when it is made. `policy_for(settings, all_rows=False)` fits a policy."""

    def __init__(self, job: Job, policy_for: Callable[..., Policy], first: Settings):
        self._policy_for, self._first, self._class_weights = (
            lru_cache(2)(policy_for),
            first,
            job.data.sample.class_weights,
        )
        policy, self._rng = self._policy_for(first), checks.seeded(job.seed, 24)
        outputs = policy.n_measurements * (len(policy.target_centre) if policy.classes is None else 1)
        most = int(np.clip(min(_MOST_ENTRIES // policy.width, _ENOUGH_OUTPUTS // outputs), 64, _MOST_CASES))
        self._truth, self._estimates = job.data.sample.validation(most), policy.classes is None
        self._draws = int(np.clip(min(_FEWEST_CASES, most) // len(self._truth.x), 1, _MOST_DRAWS))
        self._cases = self._truth.take(np.tile(np.arange(len(self._truth.x)), self._draws), 0)
        self._readings = policy.instrument.readings(self._cases.x, self._rng, policy.n_measurements)
        self._replays = policy.mixture.loadings.size > _QUICK_ENTRIES
        self._best = self._tuned()
        self._best_paths = self._paths(self._best)

    def _paths(self, settings: Settings, given: np.ndarray | None = None) -> Paths:
        return self._policy_for(settings).walk(self._readings, estimates=self._estimates, given=given)

    def _losses(self, paths: Paths) -> np.ndarray:
        return self._losses_of(paths.probabilities if paths.estimates is None else paths.estimates)

    def _losses_of(self, outputs: np.ndarray) -> np.ndarray:
        """Rows × steps, from cases × steps × outputs: the squared error, or the log loss under a rough calibration."""
        cases, prior = self._cases, np.log(self._class_weights)
        if self._estimates:
            losses = np.square(outputs - cases.targets[:, None]).mean(2)
        else:
            ratios, rows = np.log(outputs.clip(1e-37)) - prior, np.arange(len(outputs))
            own = np.array([softmax(prior + power * ratios, 2)[rows, :, cases.codes] for power in _POWERS])
            by_power = -np.log(_FLOOR + (1 - 2 * _FLOOR) * own)
            losses = np.take_along_axis(by_power, (cases.weights @ by_power).argmin(0)[None, None], 0)[0]
        return losses.reshape(self._draws, -1, losses.shape[1]).mean(0)

    def _summary(self, losses: np.ndarray) -> float:
        """The logarithm of the mean loss, averaged over the steps with more weight on later ones."""
        return np.average(np.log(self._truth.weights @ losses + 1e-300), weights=1 + np.arange(losses.shape[1]))

    def _score(self, settings: Settings, given: np.ndarray | None) -> float:
        return self._summary(self._losses(self._paths(settings, given)))

    def _common_paths(self) -> np.ndarray:
        """Choices depend only on the readings, so one model can decode another's paths. That is far quicker.

        The two kinds of warp can choose very differently, so each takes half of the scenes.
        """
        policies = (self._policy_for(self._first._replace(shared=shared)) for shared in (True, False))
        halves = zip(policies, np.array_split(self._readings, 2, axis=1), strict=True)
        return np.concatenate([policy.walk(half, estimates=False).options for policy, half in halves if half.size])

    def _tuned(self) -> Settings:
        """Each setting in turn moves along its ladder for as long as that helps, and every warp is tried."""
        best, common = self._first, self._common_paths() if self._replays else None
        score = cache(lambda settings, replays: self._score(settings, common if replays else None))
        screened = partial(score, replays=self._replays)

        def tested(settings: Settings) -> float:
            """A policy seeks out the rows that it is too sure of, which only its own paths show.

            Those vary more by chance, so both scores count.
            """
            return (screened(settings) + score(settings, replays=False)) / 2

        def takes(by: Callable[[Settings], float], **change: Any) -> bool:
            nonlocal best
            if is_better := by(best) - by(trial := best._replace(**change)) > _WORTH_A_CHANGE:
                best = trial
            return is_better

        def climb(name: str, by: Callable[[Settings], float] = screened) -> None:
            place = (ladder := _LADDERS[name]).index(getattr(best, name))
            for onwards in (ladder[place + 1 :], ladder[:place][::-1]):
                all(takes(by, **{name: value}) for value in onwards)  # Up to the first that does not help.
                if getattr(best, name) != ladder[place]:
                    break

        def best_warp(warps: list[Settings]) -> Settings:
            close = [one for one in warps if screened(one) < min(map(screened, warps)) + _CLOSE]
            return min(close, key=tested) if close[1:] else close[0]

        def kinds(evenness: float) -> list[Settings]:
            return [best._replace(evenness=evenness, shared=shared) for shared in (True, False)]

        climb("ridge")  # Too large a ridge hides the faint detail that a warp would spoil.
        best = best_warp(kinds(best_warp([min(kinds(one), key=screened) for one in _EVENNESSES]).evenness))
        for name in ("power", "pseudo_rows", "coarseness"):
            climb(name)
        climb("ridge", tested)
        if best.thrift:
            climb("thrift", partial(score, replays=False))
        return best

    def is_clearly_adaptive(self) -> bool:
        """Whether scenes gain so much from their own paths, over each other's, that no fixed design could compete."""
        own = self._best_paths
        swapped = self._paths(self._best, self._rng.permutation(own.options))
        first, second = (self._truth.weights @ self._losses(one).sum(1) for one in (own, swapped))
        return first < _CLEARLY_ADAPTIVE * second

    def prefers(self, design: Design) -> bool:
        """Whether the design does better after the last reading. It must do so clearly, as it is worse before that."""
        theirs = self._losses_of(answers(design, design.measure(self._cases.x, seed=self._rng))[:, None])[:, 0]
        ours = self._losses(self._best_paths)[:, -1]
        lead, error = mean_and_error(ours - theirs, self._truth.weights, self._truth.groups)
        return lead > min(_CLEAR_ERRORS * error, _CLEAR_SHARE * np.average(ours, weights=self._truth.weights))

    def _calibrations(self) -> tuple[Calibration, ...]:
        """One for each number of readings, from the policy's paths. Past the first few, neighbours are pooled."""
        found = self._best_paths.probabilities
        by_step = found.reshape(self._draws, -1, *found.shape[1:]).transpose(2, 0, 1, 3)
        nearby = (np.concatenate(by_step[step - (step > 2) : step + 1 + (step > 2)]) for step in range(len(by_step)))
        return tuple(calibrate(one, self._truth, self._class_weights, caution=_CAUTION) for one in nearby)

    def _stretch(self, policy: Policy) -> float:
        """A tempered likelihood draws estimates towards the mean. This factor on their offsets from it undoes that."""
        offsets = self._best_paths.estimates - policy.target_centre
        trials = (policy.in_own_units(factor * offsets / policy.target_scale) for factor in _STRETCHES)
        return _STRETCHES[np.argmin([self._summary(self._losses_of(one)) for one in trials])]

    def policy(self) -> Policy:
        """The best settings, fitted to all rows."""
        policy = self._policy_for(self._best, all_rows=True)
        if self._estimates:
            return replaced(policy, target_scale=policy.target_scale * self._stretch(policy))
        return replaced(policy, calibrations=self._calibrations())
