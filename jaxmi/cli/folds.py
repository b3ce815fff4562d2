"""--folds: the run's designs, made again without each fold, as one more table of the report."""

import dataclasses
import itertools
from collections.abc import Callable, Mapping
from typing import Any

import jax

import jaxmi
from jaxmi import io, report
from jaxmi.assessment.folds import assign_folds
from jaxmi.cli import inputs
from jaxmi.cli.commands import Fitting
from jaxmi.cli.run import Run

Contenders = Callable[[jaxmi.Data], Mapping[str, jaxmi.Design]]


def check(options: Fitting, table: io.Table) -> None:
    """Refuse before the training what would be refused after it."""
    if options.folds is None:
        return
    if jax.process_count() > 1:
        raise ValueError("--folds is for small tables, in one process. Leave it out, or give --processes 1.")
    assign_folds(table.x, table.labels, groups=table.groups, folds=options.folds, seed=options.seed)


def added(
    page: "report.Report", run: Run, options: Fitting, table: io.Table, make: Contenders, metric: str
) -> "report.Report":
    """The page with the cross-validation of what `make` gives, if --folds asks for one."""
    from jaxmi.report.page import Grid
    from jaxmi.report.summary import METRICS

    if (n_folds := options.folds) is None:
        return page
    count = itertools.count(1)

    def announced(data: jaxmi.Data) -> Mapping[str, jaxmi.Design]:
        run.say(f"Cross-validating: fold {next(count)} of {n_folds}")
        return make(data)

    given: dict[str, Any] = {"targets": table.targets, "groups": table.groups, "no_data": inputs.no_data(options)}
    found = jaxmi.cross_validate(announced, table.x, table.labels, **given, folds=n_folds, seed=options.seed)
    designs, rows, key = {}, [], METRICS[metric]
    for name, pooled in found.pooled.items():
        figures, each = report.figures(pooled), [report.figures(one)[metric]["value"] for one in found.by_fold[name]]
        designs[name] = figures | {f"{metric}_by_fold": each}
        mean = "{value:.4g} ± {stderr:.2g}".format(**figures[metric])
        rows.append([str(name), mean, f"{min(each):.4g} to {max(each):.4g}"])
    n_rows, grouped = found.evaluation.n_rows, "" if table.groups is None else " Groups are kept whole."
    caption = f"{n_rows:,} rows, each scored by a design that was made without its fold.{grouped}"
    header = ["Design", key, "Range of the folds"]
    grid = Grid(f"Cross-validation in {n_folds} folds", header, rows, " ".join([caption, *found.notes]))
    results = {"folds": n_folds, "rows": n_rows, "notes": list(found.notes), "designs": designs}
    return dataclasses.replace(page, results=page.results | {"cross_validation": results}, grids=[*page.grids, grid])
