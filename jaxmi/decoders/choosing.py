"""Validation chooses each decoder's setting, calibrates it, and weighs the decoders against each other."""

import dataclasses
import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxmi.batches import Sample, ranks_within_class
from jaxmi.decoders.base import AbstractDecoder, Training
from jaxmi.decoders.blend import Blend, Part, saturation
from jaxmi.holdout import group_classes, keep_every_class
from jaxmi.optimization.calibration import Calibration, calibrate

_SHARE_STEPS = 4
_FURTHER_FOLDS = 4
_OWN_SHARES = 2.0  # A column gets shares of its own if the common ones would multiply its squared error by this.

Builder = Callable[[int], AbstractDecoder]
Fit = Callable[[Training], Sequence[Builder]]


class _Validated(NamedTuple):
    fit: Fit
    build: Builder
    setting: int
    calibration: Calibration | None
    outputs: np.ndarray


def folds(training: Training) -> tuple[list[Training], Sample]:
    """The usual validation rows, then each further fold of whole groups, and all those rows in that order."""
    sample, n = training.sample, training.sample.n_train
    rows = np.arange(len(sample.x))
    groups = rows if sample.groups is None else np.unique(sample.groups, return_inverse=True)[1]
    numbers = ranks_within_class(group_classes(sample.codes, groups), training.rng(7))[groups] % _FURTHER_FOLDS
    masks = [keep_every_class((numbers == i) & (rows < n), sample.codes, groups) for i in range(_FURTHER_FOLDS)]
    masks = [held for held in masks if held.any()]
    samples = (sample.take(np.argsort(held, kind="stable"), int((~held).sum())) for held in masks)
    trainings = [training, *(dataclasses.replace(training, sample=one) for one in samples)]
    held_rows = [rows[n:], *(rows[held] for held in masks)]
    return trainings, sample.take(
        np.concatenate([kept[: len(one.truth.x)] for kept, one in zip(held_rows, trainings, strict=True)]), 0
    )


class Decoding:
    """The best average of these decoders for one device. The first must give both probabilities and estimates.

    Args:
        earlier: holds decoders that are validated already.
        crosses: let every row have a turn at validation. That is fair only if A owes little to any of them.
    """

    def __init__(
        self, training: Training, fits: Sequence[Fit], earlier: "Decoding | None" = None, crosses: bool = False
    ):
        self._training, first = training, training.cases()
        self._folds, self.truth = folds(training) if crosses else ([training], training.truth)
        self._y = [first, *(fold.cases(len(first)) for fold in self._folds[1:])]
        known = [] if earlier is None else earlier._parts
        self._parts: list[_Validated] = [one._replace(outputs=one.outputs[:, : len(self.truth.x)]) for one in known]
        for fit in fits:
            self._parts += filter(None, [self._validate(fit, first=not self._parts)])
        steps = itertools.product(range(_SHARE_STEPS, -1, -1), repeat=len(self._parts))
        options = np.array([one for one in steps if sum(one) == _SHARE_STEPS]) / _SHARE_STEPS
        self.shares = min(options, key=lambda shares: self._mean(self._mixed(shares)))
        if len(self._parts) > 1 and not training.objective.uses_labels:
            self.shares = self._by_column(self.shares)
        self.losses = training.objective.losses(self._mixed(self.shares), self.truth)
        """Of each row of `truth`."""

    def _mean(self, outputs: np.ndarray) -> float:
        return np.average(self._training.objective.losses(outputs, self.truth), weights=self.truth.weights)

    def _mixed(self, shares: np.ndarray) -> Any:
        return sum(share * part.outputs for share, part in zip(shares, self._parts, strict=True) if share.any())

    def _by_column(self, shares: np.ndarray) -> np.ndarray:
        """A column that is read almost directly counts for nothing in the total, and must not be spoiled for it."""
        outputs = [self._mixed(shares), *(part.outputs for part in self._parts)]
        errors = np.array([np.square(one - self.truth.targets).mean((0, 1)) for one in outputs])
        errors[0] /= _OWN_SHARES
        best = errors.argmin(0)
        return np.vstack([shares, np.eye(len(shares))])[best].T if best.any() else shares

    def _on_cases(self, builds: Sequence[Builder], method: str) -> np.ndarray:
        """What each fold's decoder gives for that fold's rows."""
        trios = zip(builds, self._folds, self._y, strict=True)
        outputs = (
            getattr(build(fold.sample.n_train), method)(y.reshape(-1, y.shape[2])).reshape(*y.shape[:2], -1)
            for build, fold, y in trios
        )
        return np.concatenate(list(outputs), axis=1)

    def _calibrated(self, builds: Sequence[Builder]) -> tuple[Calibration, np.ndarray]:
        raw = self._on_cases(builds, "probabilities")
        calibration = calibrate(raw, self.truth, self._training.sample.class_weights)
        return calibration, calibration(raw)

    def _validate(self, fit: Fit, first: bool) -> _Validated | None:
        by_label, settings = self._training.objective.uses_labels, list(zip(*map(fit, self._folds), strict=True))

        def tried(setting: int, builds: Sequence[Builder]) -> _Validated:
            calibration, outputs = (
                self._calibrated(builds) if by_label else (None, self._on_cases(builds, "reconstruct"))
            )
            return _Validated(fit, builds[0], setting, calibration, outputs)

        best = min(itertools.starmap(tried, enumerate(settings)), key=lambda one: self._mean(one.outputs), default=None)
        if best and first and self._training.sample.n_classes > 1 and not by_label:
            return best._replace(calibration=self._calibrated(settings[best.setting])[0])
        return best

    def blend(self, training: Training | None = None) -> Blend:
        """The decoders fitted to all rows, for this device or with the same settings for a like one."""
        parts, n = [], len(self._training.sample.x)
        for i, (share, part) in enumerate(zip(self.shares, self._parts, strict=True)):
            if share.any() or not i:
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
        pairs = zip(shares[1:], others, strict=True)
        rest = (Part(one.build(sample.n_train), 0, own) for own, one in pairs if own.any())
        return Blend((Part(mixture, 0, shares[0]), *rest), saturation(sample.targets))
