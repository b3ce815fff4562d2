"""What the theorems' start buys: the same end-to-end refinement, from their design and from a random one."""

from functools import partial

import jaxmi
from benchmarks import plots
from benchmarks.report import Report
from benchmarks.settings import Settings
from benchmarks.timing import timed
from jaxmi import datasets
from jaxmi.fitting.job import LINEAR, Job, objective_for
from jaxmi.fitting.judge import Judge
from jaxmi.fitting.problem import Problem
from jaxmi.fitting.searches.refinement import Refinement
from jaxmi.fitting.searches.theorems import Theorems
from jaxmi.fitting.searches.usual import usual_designs
from jaxmi.io import Table

# Data, measurements, constraint and noise variance.
_CASES = (
    ("spectra", 4, jaxmi.Box(0, 1), 0.01),
    ("satellite", 3, jaxmi.Box(0, 1), 100.0),
    ("letter", 6, jaxmi.Binary(), 1.0),
)
_STARTS = ("theorems", "theorems, refined", "random, refined")


def _design(train: Table, problem: Problem, start: str) -> jaxmi.Design:
    rows = jaxmi.prepare(train.x, train.labels)
    judge = Judge(job := Job(rows, objective_for(None, rows), 0), problem)
    random = start.startswith("random")
    judge.consider(
        usual_designs(job, LINEAR, problem)["random"] if random else next(Theorems(LINEAR).candidates(judge))
    )
    for candidate in Refinement().candidates(judge) if start.endswith("refined") else ():
        judge.consider(candidate)
    return judge.design()


def run(settings: Settings, report: Report) -> None:
    for name, m, constraint, variance in settings.size(_CASES, _CASES[:1]):
        train, test = datasets.load(name)
        train, problem = train.take(range(settings.size(len(train.x), 100))), Problem(m, None, variance, constraint)
        errors = {}
        for start in _STARTS:
            design, seconds = timed(partial(_design, train, problem, start))
            figures = design.evaluate(test.x, test.labels)
            value, stderr = figures.rmse if test.labels is None else figures.accuracy
            errors[start] = value if test.labels is None else 1 - value
            report.check(f"{name}, {start}: A lies from 0 to 1", 0 <= design.A.min() <= design.A.max() <= 1)
            report.row("starts", data=name, start=start, error=errors[start], stderr=stderr, seconds=seconds)
        report.at_most(f"{name}: error over that from a random start", errors[_STARTS[1]] / errors[_STARTS[2]], 1)
    report.note("The error is the RMSE, or the share of wrong classes. Each time includes what was not yet compiled.")
    with plots.panels(report.plot_path(), 2) as (left, right):
        plots.bars(left, report.frame("starts"), "data", "error", "held-out error", "start")
        plots.bars(right, report.frame("starts"), "data", "seconds", "seconds", "start")
