"""Validation chooses each decoder's setting, calibrates it, and weighs the decoders against each other."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxmi.decoders.base import AbstractDecoder, Training
from jaxmi.decoders.blend import Blend, Part, saturation
from jaxmi.optimization.calibration import Calibration, calibrate

_SHARE_STEPS = 4

Builder = Callable[[int], AbstractDecoder]
Fit = Callable[[Training], Sequence[Builder]]


class _Validated(NamedTuple):
    fit: Fit
    build: Builder
    setting: int
    calibration: Calibration | None
    outputs: np.ndarray


def _on_cases(method: Callable[[np.ndarray], np.ndarray], y: np.ndarray) -> np.ndarray:
    return method(y.reshape(-1, y.shape[2])).reshape(*y.shape[:2], -1)


class Decoding:
    """The best average of these decoders for one device. The first must give both probabilities and estimates.

    `earlier` holds those that are validated already.
    """

    def __init__(self, training: Training, fits: Sequence[Fit], earlier: "Decoding | None" = None):
        self._training, self._y = training, training.cases()
        self._parts: list[_Validated] = [] if earlier is None else list(earlier._parts)
        for fit in fits:
            self._parts += filter(None, [self._validate(fit, first=not self._parts)])
        steps = itertools.product(range(_SHARE_STEPS, -1, -1), repeat=len(self._parts))
        options = [np.array(one) / _SHARE_STEPS for one in steps if sum(one) == _SHARE_STEPS]
        self.shares = min(options, key=lambda shares: self._mean(self._losses(shares)))
        self.losses = self._losses(self.shares)
        """Of each validation row."""

    def _mean(self, losses: np.ndarray) -> float:
        return np.average(losses, weights=self._training.truth.weights)

    def _losses(self, shares: np.ndarray) -> np.ndarray:
        outputs: Any = sum(share * part.outputs for share, part in zip(shares, self._parts, strict=True) if share)
        return self._training.objective.losses(outputs, self._training.truth)

    def _calibrated(self, decoder: AbstractDecoder) -> tuple[Calibration, np.ndarray]:
        raw = _on_cases(decoder.probabilities, self._y)
        calibration = calibrate(raw, self._training.truth, self._training.sample.class_weights)
        return calibration, calibration(raw)

    def _validate(self, fit: Fit, first: bool) -> _Validated | None:
        training = self._training
        objective, n_train = training.objective, training.sample.n_train

        def tried(setting: int, build: Builder) -> _Validated:
            if objective.uses_labels:
                return _Validated(fit, build, setting, *self._calibrated(build(n_train)))
            return _Validated(fit, build, setting, None, _on_cases(build(n_train).reconstruct, self._y))

        trials = itertools.starmap(tried, enumerate(fit(training)))
        best = min(trials, key=lambda one: self._mean(objective.losses(one.outputs, training.truth)), default=None)
        if best and first and training.sample.n_classes > 1 and not objective.uses_labels:
            return best._replace(calibration=self._calibrated(best.build(n_train))[0])
        return best

    def blend(self, training: Training | None = None) -> Blend:
        """The decoders fitted to all rows, for this device or with the same settings for a like one."""
        parts, n = [], len(self._training.sample.x)
        for i, (share, part) in enumerate(zip(self.shares.tolist(), self._parts, strict=True)):
            if share or not i:
                build = part.build if training is None else part.fit(training)[part.setting]
                shares = (share, float(not i)) if self._training.objective.uses_labels else (float(not i), share)
                parts.append(Part(build(n), shares[0], shares[1], part.calibration))
        return Blend(tuple(parts), saturation(self._training.sample.targets))

    def held_out(self) -> Blend:
        """The estimates' decoders before they learn the validation rows. Call it before `blend`, which trains on."""
        sample, (first, *others) = self._training.sample, self._parts
        shares = np.eye(len(self._parts))[0] if self._training.objective.uses_labels else self.shares
        mixture: Any = first.build(sample.n_train)
        if mixture.target_means.shape[1] < sample.targets.shape[1]:  # Validation by class left them out.
            mixture = first.build(sample.n_train, all_targets=True)  # type: ignore[call-arg]
        rest = (Part(one.build(sample.n_train), 0, own) for own, one in zip(shares[1:], others, strict=True) if own)
        return Blend((Part(mixture, 0, shares[0]), *rest), saturation(sample.targets))
