"""The commands that design from data: train and sweep."""

from typing import Any

import jaxmi
from jaxmi import report
from jaxmi.cli import adaptive, arguments, detector, folds, runtime, scoring
from jaxmi.cli.commands import Sweep, Train
from jaxmi.cli.inputs import Columns
from jaxmi.cli.quantities import counts, numbers
from jaxmi.cli.run import Run, curve_writer
from jaxmi.cli.tables import read_tables
from jaxmi.errors import InputError

_IN_FILE_NAMES = {"measurements": "m", "snr_db": "snr", "light": "light", "read_noise": "noise", "bits": "bits"}


def _fit(run: Run, **problem: Any) -> list[jaxmi.Design]:
    assert run.folder is not None
    with runtime.together():
        runtime.agree(str(run.settings))  # After this wait, the first process has prepared the folder.
        runtime.agree(str(run.folder.saved_checkpoints()))
        run.say(f"Designing on {runtime.environment()['device']}, with checkpoints in {run.folder.checkpoints}")
        try:
            return jaxmi.sweep(**problem, progress=run.progress, checkpoint=run.folder.checkpoints)
        except InputError as error:
            if "checkpoint" not in error.arguments:
                raise
            raise InputError(f"{error.template} To start again, give `overwrite` in place of `resume`.") from None


def train(options: Train) -> None:
    if options.adaptive:
        adaptive.train(options)
        return
    if options.confidence is not None:
        raise ValueError("--confidence goes with --adaptive.")
    arguments.check(options, sizes := [options.measurements])
    with Run(options) as run:
        tables = read_tables(run, options, options.seed)
        scorer = scoring.Scorer(run, options, tables.test, Columns.of(tables.train))
        rivals = {}
        if options.compare is not None:
            rivals["your matrix"] = arguments.own_matrix("--compare", options.compare, options, tables.train)
        problem = arguments.for_fit(options, tables.train, sizes)
        problem |= {"n_measurements": sizes, "snr_db": None if options.snr_db is None else [options.snr_db]}
        [design] = _fit(run, x=(data := arguments.prepared(options, tables.train)), **problem)
        if run.is_first:
            scorer.new_design(
                design, data, tables, lambda x: jaxmi.sweep(x, **problem, progress=run.progress)[0], rivals
            )


def _point(design: jaxmi.Design, options: Sweep) -> dict[str, Any]:
    """Where a design lies in the sweep, under the names of the options that list the values."""
    found = report.swept_settings(design)
    found["read_noise"] = float(f"{(found['noise_variance'] or 0) ** 0.5:.10g}")
    return {name: found[name] for name in ("measurements", "snr_db", *detector.settings(options))}


def _file_name(point: dict[str, Any]) -> str:
    parts = (f"-{_IN_FILE_NAMES[name]}{value:.15g}" for name, value in point.items() if value is not None)
    return f"design{''.join(parts)}.npz"


def sweep(options: Sweep) -> None:
    sizes = sorted(set(counts("--measurements", options.measurements)))
    ratios = None if options.snr_db is None else sorted(set(numbers("--snr-db", options.snr_db)))
    arguments.check(options, sizes)
    with Run(options) as run:
        rows, test, about, whole = read_tables(run, options, options.seed)
        problem, wording = arguments.for_sweep(options, rows, sizes), scoring.wording(options, rows)
        problem |= {"n_measurements": sizes, "snr_db": ratios}
        designs = _fit(run, x=(data := arguments.prepared(options, rows)), **problem)
        if not run.is_first:
            return
        grid = [_point(design, options) for design in designs]
        files = [_file_name(point) for point in grid]
        run.save({file: design.save for file, design in zip(files, designs, strict=True)})
        run.say("Scoring beside the baselines")

        def again(data: jaxmi.Data) -> dict[str, jaxmi.Design]:
            return dict(zip(files, jaxmi.sweep(data, **problem, progress=run.progress), strict=True))

        assessments = [report.assess(design, test, data, diagnose=False, seed=options.seed) for design in designs]
        page, points = report.sweep_report(assessments, test, **wording), []
        for entry, file, where, assessment in zip(page.results["designs"], files, grid, assessments, strict=True):
            entry["file"] = file
            for name, scores in assessment.contenders.items():
                points.append({"design": name, **where, "held_out_snr_db": scores.snr_db, **report.figures(scores)})
        run.finish(folds.added(page, run, options, whole, again, assessments[0].metric), about, curve_writer(points))
