"""A design's held-out figures, beside its baselines and its limits."""

import dataclasses
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

import jaxmi
from jaxmi import Data, Design, Evaluation, Limits
from jaxmi.assessment.baselines import training_rows
from jaxmi.io import Table

ROBUSTNESS_ROWS = 2500


class Baseline(NamedTuple):
    evaluation: Evaluation
    buildable: bool


@dataclasses.dataclass(frozen=True)
class Assessment:
    """What `assess` found. Without the training rows there are no baselines and no limits."""

    design: Design
    evaluation: Evaluation
    baselines: dict[str, Baseline]
    limits: Limits | None
    by_snr_offset: dict[float, Evaluation]
    by_tolerance: dict[float, Evaluation]

    @property
    def classifies(self) -> bool:
        """Whether accuracy, rather than error, is the figure to judge this design by."""
        wants_error = self.design.record.objective == "mse" and self.evaluation.rmse is not None
        return self.evaluation.accuracy is not None and not wants_error

    @property
    def metric(self) -> str:
        return "accuracy" if self.classifies else "rmse"

    @property
    def contenders(self) -> dict[str, Evaluation]:
        """The design's figures, then each baseline's, under the names that a reader sees."""
        own = "given matrix" if self.design.record.status is jaxmi.Status.GIVEN else "jaxmi"
        return {own: self.evaluation} | {
            name + " (not buildable)" * (not one.buildable): one.evaluation for name, one in self.baselines.items()
        }


def some_rows(table: Table, most: int) -> Table:
    """The table, or a fixed random part of it if it is longer."""
    n = len(table.x)
    return table if n <= most else table.take(np.sort(np.random.default_rng(0).choice(n, most, replace=False)))


def assess(
    design: Design,
    test: Table,
    train: Table | Data | None = None,
    *,
    snr_offsets: Iterable[float] = (),
    tolerances: Iterable[float] = (),
    gain_errors: Iterable[float] | None = None,
    shifts: Iterable[float] | None = None,
    diagnose: bool = True,
    rivals: Mapping[str, Design] | None = None,
    seed: int = 0,
) -> Assessment:
    """Score a design on held-out rows. Every contender meets the same noise draws.

    Args:
        train: the rows that the design was fitted to, or what `jaxmi.prepare` made of them. The baselines and
            the limits need them.
        snr_offsets: differences in dB between the real SNR and the design's, to score on up to 2,500 rows.
        tolerances: relative errors in the entries of A, to score on the same rows.
        gain_errors: relative errors in the gain of each whole row of A. By default 1%, 3% and 10%.
        shifts: errors in where each row of A lies, in columns. By default 0.3, 1 and 3, if x is a spectrum.
        diagnose: whether to find what each effect costs, how stable the sites are, and the default gain and shift
            curves. A sweep's report shows none of them, so it is quicker without.
        rivals: further designs to list among the baselines.
    """

    def score(one: Design, rows: Table, snr_offset_db: float = 0.0, tolerance: float = 0.0) -> Evaluation:
        return one.evaluate(
            rows.x,
            rows.labels,
            targets=rows.targets,
            groups=rows.groups,
            snr_offset_db=snr_offset_db,
            tolerance=tolerance,
            seed=seed,
        )

    evaluation, others, limits = score(design, test), dict(rivals or {}), None
    if isinstance(train, Table):
        train = training_rows(design, train.x, train.labels, train.targets, train.groups)
    if train is not None:
        others |= jaxmi.baselines(design, train)
        limits = jaxmi.design_limits(design, train)
        limits = None if limits.capacity is None else limits
    few = some_rows(test, ROBUSTNESS_ROWS)
    offsets, errors = (sorted({0.0, *values}) if values else [] for values in (list(snr_offsets), list(tolerances)))
    nominal = score(design, few) if few is not test and (offsets or errors) else evaluation
    return Assessment(
        design,
        evaluation,
        {name: Baseline(score(one, test), one.record.buildable) for name, one in others.items()},
        limits,
        {offset: score(design, few, snr_offset_db=offset) if offset else nominal for offset in offsets},
        {error: score(design, few, tolerance=error) if error else nominal for error in errors},
    )
