"""A design's held-out figures, beside its baselines and its limits."""

import dataclasses
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from typing import Any, NamedTuple

import numpy as np

import jaxmi
from jaxmi import Data, Design, Evaluation, Limits, Select
from jaxmi.assessment.baselines import training_rows
from jaxmi.assessment.sites import Site, site_stability
from jaxmi.design.schema import target_rows
from jaxmi.io import Table
from jaxmi.io.axis import Axis
from jaxmi.outliers import rows_with_data
from jaxmi.report import columns, diagnosis
from jaxmi.report.diagnosis import Readings

ROBUSTNESS_ROWS = 2500
_PLOTTED_ROWS = 2000
_GAIN_ERRORS = (0.01, 0.03, 0.1)
_SHIFTS = (0.3, 1.0, 3.0)
_MOST_JUDGED_READINGS = 64


class Baseline(NamedTuple):
    evaluation: Evaluation
    buildable: bool


class Costs(NamedTuple):
    """The design with all its effects, and with each alone removed, on the same rows and draws."""

    whole: Evaluation
    without: dict[str, Evaluation]
    refitted: bool
    """Whether each device, the whole one too, got a mixture decoder of its own. If not, all have the design's."""


@dataclasses.dataclass(frozen=True)
class Assessment:
    """What `assess` found. Without the training rows there are no baselines, limits or `sites`."""

    design: Design
    evaluation: Evaluation
    baselines: dict[str, Baseline]
    limits: Limits | None
    robustness: dict[str, dict[float, Evaluation]]
    """The curves against "gain", "shift", "tolerance" and "snr". One that was not asked for is empty."""
    readings: Readings
    costs: Costs | None
    sites: list[Site]
    axis: Axis | None
    notes: tuple[str, ...]
    """What was done to the rows, by their readers and by `fit`."""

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
            name if one.buildable else f"{name} (not buildable)": one.evaluation for name, one in self.baselines.items()
        }

    @property
    def best_alternative(self) -> str | None:
        """The name of the buildable baseline with the least error."""
        errors = {name: self.error(one.evaluation) for name, one in self.baselines.items() if one.buildable}
        return min(errors, key=errors.__getitem__, default=None)

    @property
    def alternative(self) -> Evaluation | None:
        """The figures of `best_alternative`."""
        return None if (name := self.best_alternative) is None else self.baselines[name].evaluation

    def figure(self, evaluation: Evaluation | None = None) -> jaxmi.Estimate:
        """The accuracy or the RMSE: by default, the design's own."""
        return getattr(evaluation or self.evaluation, self.metric)

    def error(self, evaluation: Evaluation | None = None) -> jaxmi.Estimate:
        """`figure`, with the share of wrong classes in place of the accuracy."""
        value, stderr = self.figure(evaluation)
        return jaxmi.Estimate(1 - value if self.classifies else value, stderr)


def some_rows(table: Table, most: int) -> Table:
    """The table, or a fixed random part of it if it is longer."""
    n = len(table.x)
    return table if n <= most else table.take(np.sort(np.random.default_rng(0).choice(n, most, replace=False)))


def plotted_rows(design: Design, table: Table) -> Table:
    """Enough rows for a plot, without any that hold one of the design's codes for missing data."""
    schema, few = design.schema, some_rows(table, _PLOTTED_ROWS)
    if not schema.no_data:
        return few
    kept = rows_with_data(schema.rows(few.x), schema.no_data)
    if few.targets is not None:
        kept &= rows_with_data(target_rows(few.targets, len(few.x), schema.target_columns), schema.no_data)
    return few.take(kept)


def _sites(design: Design, train: Data, rows: Table, axis: Axis | None, seed: int) -> list[Site]:
    select = design.constraint
    if not isinstance(select, Select) or design.parameters is None or len(design.A) > _MOST_JUDGED_READINGS:
        return []
    positions, d = None, design.schema.n_columns
    if select.sensors is None and design.features.name == "linear":
        if rows.image_shape is not None:
            positions = columns.pixels(rows.image_shape, d)
        elif columns.is_spectrum(design, rows, axis):
            positions = np.arange(d) if axis is None else axis.values.argsort().argsort()
    return site_stability(design, train, positions=positions, seed=seed)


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
        train: the rows that the design was fitted to, or what `jaxmi.prepare` made of them. The baselines, the
            limits, the sites' stability and the refitted decoders need them.
        snr_offsets: differences in dB between the real SNR and the design's, to score on up to 2,500 rows.
        tolerances: further relative errors in the entries of A, to score on the same rows.
        gain_errors: relative errors in the gain of each whole row of A, in place of any that the design allows for.
            By default 1%, 3% and 10%.
        shifts: likewise, errors in where each row of A lies, in columns. By default 0.3, 1 and 3, if x is a spectrum.
        diagnose: whether to find what each effect costs, how stable the sites are, and the default gain and shift
            curves. A sweep's report shows none of them, so it is quicker without.
        rivals: further designs to list among the baselines.
    """
    few, axis = some_rows(test, ROBUSTNESS_ROWS), columns.axis_of(design, test)

    def score(one: Design, rows: Table = few, **changes: Any) -> Evaluation:
        return one.evaluate(rows.x, rows.labels, targets=rows.targets, groups=rows.groups, seed=seed, **changes)

    evaluation, others, limits = score(design, test), dict(rivals or {}), None
    notes = (*(train.notes if isinstance(train, Table) else ()), *test.notes, *design.record.notes)
    if isinstance(train, Table):
        train = training_rows(design, train.x, train.labels, train.targets, train.groups)
    if train is not None:
        others |= jaxmi.baselines(design, train)
        limits = jaxmi.design_limits(design, train)
    nominal = cache(lambda: evaluation if few is test else score(design))

    def curve(values: Iterable[float], own: float, changes: Callable[[float], dict]) -> dict[float, Evaluation]:
        points = sorted({0.0, own, *values}) if (values := list(values)) else []
        return {at: nominal() if at == own else score(design, **changes(at)) for at in points}

    def build_errors(kind: str, values: Iterable[float] | None, usual: Iterable[float]) -> dict[float, Evaluation]:
        if values is None:
            values = usual if diagnose else ()
        own = diagnosis.own_tolerance(design, kind)
        return curve(values, own, lambda size: {"effects": diagnosis.with_tolerance(design.effects, kind, size)})

    def costs(train: Data | None) -> Costs | None:
        if not diagnose or all(isinstance(one, jaxmi.Light) for one in design.effects):
            return None
        without = {
            name: score(diagnosis.altered(design, effects, has_noise, train))
            for name, effects, has_noise in diagnosis.without_each(design, train is not None)
        }
        return Costs(score(diagnosis.altered(design, design.effects, True, train)), without, train is not None)

    seen = plotted_rows(design, test)
    can_shift = diagnosis.own_tolerance(design, "shift") > 0 or columns.is_spectrum(design, seen, axis)
    robustness = {
        "snr": curve(snr_offsets, 0.0, lambda offset: {"snr_offset_db": offset}),
        "tolerance": curve(tolerances, 0.0, lambda size: {"tolerance": size}),
        "gain": build_errors("gain", gain_errors, _GAIN_ERRORS),
        "shift": build_errors("shift", shifts, _SHIFTS if can_shift else ()),
    }
    return Assessment(
        design,
        evaluation,
        {name: Baseline(score(one, test), one.record.buildable) for name, one in others.items()},
        None if limits is None or limits.capacity is None else limits,
        robustness,
        diagnosis.readings(design, seen.x, seed),
        costs(train),
        _sites(design, train, seen, axis, seed) if diagnose and train is not None else [],
        axis,
        tuple(dict.fromkeys(notes)),
    )
