"""A policy's held-out figures after each number of readings."""

import dataclasses

import numpy as np

from jaxmi.adaptive.menu import NONE, Menu
from jaxmi.adaptive.planner import Paths
from jaxmi.design.evaluation import ClassTally, Evaluation, in_decibels, root_mean
from jaxmi.design.inputs import Inputs
from jaxmi.holdout import mean_and_error
from jaxmi.kernels.theorems import Estimate


@dataclasses.dataclass(frozen=True, kw_only=True)
class PolicyEvaluation(Evaluation):
    """The figures when every scene is done, and those on the way there."""

    after: dict[int, Evaluation] = dataclasses.field(repr=False)
    """After each number of readings, from 1. A scene that is done earlier keeps its last answer."""
    readings: Estimate
    """The mean number for a scene."""
    cost: Estimate
    confidence: dict[int, float] = dataclasses.field(repr=False)
    """After each number of readings, the mean probability of the predicted class. It should match the accuracy."""


class Tally:
    """Sums over batches of rows. `rows.targets` is what is reconstructed, which may be x."""

    def __init__(self, classes: np.ndarray | None, rows: Inputs, m: int, draws: int):
        self._rows, self._draws, n = rows, draws, len(rows.x)
        self._classes = (
            [] if classes is None or rows.labels is None else [ClassTally(classes, rows.labels) for _ in range(m)]
        )
        self._by_row, self._by_column = np.zeros((n, m)), np.zeros((m, rows.targets.width if rows.targets else 0))
        (self._counts, self._costs), (self._confidence, self._energy, self._noise) = np.zeros((2, n)), np.zeros((3, m))

    def add(self, part: slice, paths: Paths, menu: Menu, clean: np.ndarray, readings: np.ndarray) -> None:
        """The paths are for one copy of these rows after another, with the pool's `clean` and noisy `readings`."""
        (n, m), truth = self._by_row.shape, self._rows.targets

        def by_draw(values: np.ndarray) -> np.ndarray:
            return values.reshape(self._draws, -1, *values.shape[1:])

        self._counts[part] = by_draw((paths.options != NONE).sum(1)).mean(0)
        self._costs[part] = by_draw(menu.spent(paths.options)).mean(0)
        self._confidence += paths.probabilities.max(2).sum(0) / (n * self._draws)
        for step, tally in enumerate(self._classes):
            tally.add(part, by_draw(paths.probabilities[:, step]))
        if truth is not None and paths.estimates is not None:
            errors = np.square(by_draw(paths.estimates) - truth[part][:, None]).mean(0)
            self._by_row[part] = errors.mean(2)
            self._by_column += errors.sum(0) / n
        rows, scenes = menu.rows(paths.options), np.arange(len(clean))[:, None, None]
        z, y = clean[scenes, rows], readings[np.arange(m)[:, None], scenes, rows]
        self._energy += np.square(z * (rows != NONE)).sum((0, 2)).cumsum()
        self._noise += np.square((y - z) * (rows != NONE)).sum((0, 2)).cumsum()

    def evaluation(self) -> PolicyEvaluation:
        (n, m), groups, after = self._by_row.shape, self._rows.groups, {}
        for step in range(m):
            figures = self._classes[step].figures(groups) if self._classes else {}
            if self._rows.targets is not None:
                figures |= {
                    "rmse": root_mean(self._by_row[:, step], groups),
                    "column_rmse": self._by_column[step] ** 0.5,
                }
            after[step + 1] = Evaluation(n, self._draws, in_decibels(self._energy[step], self._noise[step]), **figures)
        readings, cost = (Estimate(*mean_and_error(one, None, groups)) for one in (self._counts, self._costs))
        confidence = dict(enumerate(self._confidence.tolist(), 1)) if self._classes else {}
        return PolicyEvaluation(**vars(after[m]), after=after, readings=readings, cost=cost, confidence=confidence)
