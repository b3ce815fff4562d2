"""The commands that make a report: train, sweep, evaluate and precode."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import jaxmi
from jaxmi import datasets, io, report
from jaxmi.cli import arguments, inputs, runtime
from jaxmi.cli.commands import Evaluate, Precode, Sweep, Train
from jaxmi.cli.folder import Writer
from jaxmi.cli.inputs import Columns, Tables
from jaxmi.cli.options import FEATURES, Dialect, Noise, Scoring, Split, spelled
from jaxmi.cli.parsing import counts, numbers
from jaxmi.cli.run import Run
from jaxmi.errors import InputError
from jaxmi.io.table import listing

_MOST_OFFSET_DB = 100  # The library's limit on any SNR, checked here so that it is not met after the training.


def _read(run: Run, options: Train | Sweep | Evaluate, seed: int) -> Tables:
    data = inputs.tables(options, seed)
    run.say(f"Training rows: {data.about['training']}\nHeld-out rows: {data.about['held_out']}")
    _warn_of_new_classes(run, data.test, data.train.labels)
    return data


def _warn_of_new_classes(run: Run, test: io.Table, known: np.ndarray | None) -> None:
    if test.labels is not None and known is not None and (new := set(test.labels.tolist()) - set(known.tolist())):
        run.warn(f"Held-out classes with no training rows count as errors: {listing(sorted(map(str, new)))}.")


def _robustness(options: Scoring) -> dict[str, Any]:
    offsets = inputs.numbers_or_none("--snr-offsets", options.snr_offsets)
    tolerances = inputs.numbers_or_none("--tolerances", options.tolerances)
    if not all(0 <= one <= 1 for one in tolerances):
        raise ValueError(f"--tolerances are shares from 0 to 1, such as 0.05 for 5%, not {options.tolerances}.")
    if not all(abs(one) <= _MOST_OFFSET_DB for one in offsets):
        raise ValueError(f"--snr-offsets must lie within ±{_MOST_OFFSET_DB} dB, not {options.snr_offsets}.")
    return {"snr_offsets": offsets, "tolerances": tolerances}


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


def _with_decoder(options: Train | Evaluate, A: np.ndarray, train: io.Table, data: jaxmi.Data) -> jaxmi.Design:
    linear = arguments.build(FEATURES["linear"], options, Columns.of(train))
    problem = arguments.for_any_fit(options, [len(A)])
    return jaxmi.fit_decoder(A, data, **problem, snr_db=options.snr_db, features=linear)


def train(options: Train) -> None:
    sizes, robustness = [options.measurements], _robustness(options)
    arguments.check(options, sizes)
    with Run(options) as run:
        rows, test, about = _read(run, options, options.seed)
        test = inputs.with_image_shape(test, options.image_shape, rows.x.shape[1])
        own = None if options.compare is None else inputs.matrix("--compare", options.compare, Columns.of(rows))
        if own is not None and len(own) != options.measurements:
            raise ValueError(f"--compare has {len(own)} rows, but --measurements is {options.measurements}.")
        ratios = None if options.snr_db is None else [options.snr_db]
        problem, data = arguments.for_sweep(options, rows, sizes), arguments.prepared(options, rows)
        [design] = _fit(run, x=data, **problem, snr_db=ratios)
        if not run.is_first:
            return
        run.save({"design.npz": design.save})
        run.say("Scoring beside the baselines")
        rivals = {} if own is None else {"your matrix": _with_decoder(options, own, rows, data)}
        assessment = report.assess(design, test, data, rivals=rivals, seed=options.seed, **robustness)
        check = jaxmi.check_gradient(design, data) if options.check_gradient else None
        page = report.design_report(assessment, test, name=Path(options.data).absolute().name, gradient_check=check)
        run.finish(page, about)


def _file_name(design: jaxmi.Design) -> str:
    ratio = design.snr_db
    return f"design-m{len(design.A)}" + ("" if ratio is None else f"-snr{ratio:.15g}") + ".npz"


def _curve(points: Sequence[dict[str, Any]]) -> Writer:
    """A table with a row for each point, and nested figures as columns such as accuracy_stderr."""
    frame = pd.json_normalize(list(points), sep="_").rename(columns=lambda name: name.removesuffix("_value"))
    return partial(io.write_table, frames=[frame])


def sweep(options: Sweep) -> None:
    sizes = sorted(set(counts("--measurements", options.measurements)))
    ratios = None if options.snr_db is None else sorted(set(numbers("--snr-db", options.snr_db)))
    arguments.check(options, sizes)
    with Run(options) as run:
        rows, test, about = _read(run, options, options.seed)
        problem, data = arguments.for_sweep(options, rows, sizes), arguments.prepared(options, rows)
        designs = _fit(run, x=data, **problem, snr_db=ratios)
        if not run.is_first:
            return
        run.save({_file_name(design): design.save for design in designs})
        run.say("Scoring beside the baselines")
        assessments = [report.assess(design, test, data, seed=options.seed) for design in designs]
        page, points = report.sweep_report(assessments, name=Path(options.data).absolute().name), []
        for entry, design, assessment in zip(page.results["designs"], designs, assessments, strict=True):
            entry["file"], where = _file_name(design), {"measurements": len(design.A), "snr_db": design.snr_db}
            for name, scores in assessment.contenders.items():
                points.append({"design": name, **where, "held_out_snr_db": scores.snr_db, **report.figures(scores)})
        run.finish(page, about, _curve(points))


def _rows_for(design: jaxmi.Design, run: Run, options: Evaluate) -> tuple[io.Table | None, io.Table, dict[str, Any]]:
    """The rows that a saved design was fitted to if they are given, those to score it on, and their record."""
    if options.data in datasets.NAMES or options.given(Split):
        train, test, about = _read(run, options, design.record.seed)
        if len(train.x) != design.record.n_rows:
            run.warn("This is not the split that the design was trained on, so it may have seen the held-out rows.")
        return inputs.labelled_like(train, design.classes), inputs.labelled_like(test, design.classes), about
    test = inputs.labelled_like(inputs.read(options), design.classes)
    run.say(f"Held-out rows: {test.describe()}")
    _warn_of_new_classes(run, test, design.classes)
    if round(design.record.n_rows / len(test.x), 2) in (1, 1 - inputs.TEST_FRACTION):
        run.warn(
            "Every row is scored, and there are as many as the design was trained from. If this is its training "
            "file, the figures flatter it: repeat the split with --test-fraction or --group."
        )
    return None, test, {"source": options.data, "held_out": test.describe()}


def _check_what_to_score(options: Evaluate) -> None:
    design, out = options.design, options.out
    if design is not None and options.matrix is None:
        if stray := [name for name in options.given(Evaluate, Noise) if name not in ("design", "features")]:
            raise ValueError(f"{spelled(stray[0])} goes with --matrix. For a design at another SNR, use --snr-offsets.")
        if out is not None and out.resolve() in (design.resolve(), design.resolve().parent):
            raise ValueError(f"--out {out} holds the design and its report. Choose another folder.")
    elif options.matrix is None or design is not None or options.features is not None:
        raise ValueError("Give either --design, or --matrix without --features.")
    elif (options.snr_db is None) == (options.noise_std is None and options.noise_cov is None):
        raise ValueError("--matrix needs its noise: give either --snr-db, or --noise-std or --noise-cov.")


def evaluate(options: Evaluate) -> None:
    robustness = _robustness(options)
    _check_what_to_score(options)
    with Run(options) as run:
        data = None
        if options.design is not None:
            design = inputs.design(options.design, options.features)
            rows, test, about = _rows_for(design, run, options)
        elif options.matrix is not None:
            rows, test, about = _read(run, options, options.seed)
            A, data = inputs.matrix("--matrix", options.matrix, Columns.of(rows)), arguments.prepared(options, rows)
            design = _with_decoder(options, A, rows, data)
        roles = {"--label": (design.classes, test.labels), "--target": (design.schema.target_columns, test.targets)}
        for flag, (trained, found) in roles.items():
            if (trained is None) != (found is None):
                raise ValueError(f"This design was trained with{'out' * (trained is None)} {flag}. Do the same here.")
        test = inputs.with_image_shape(test, options.image_shape, design.schema.n_columns)
        if options.matrix is not None:
            run.save({"design.npz": design.save})
        assessment = report.assess(design, test, data or rows, seed=options.seed, **robustness)
        run.finish(report.design_report(assessment, test, name=Path(options.data).absolute().name), about)


def precode(options: Precode) -> None:
    ratios = sorted(set(numbers("--snr-db", options.snr_db)))
    dialect = {name: value for name, value in options.given(Dialect).items() if name != "sheet"}
    with Run(options) as run:
        H = io.read_matrix(options.channel, **dialect)[0]
        about = {"source": str(options.channel), "receive_antennas": len(H), "transmit_antennas": H.shape[1]}
        run.say(f"Channel: {len(H)} receive by {H.shape[1]} transmit antennas")
        precoders = jaxmi.precode(
            H, options.modulation, ratios, n_streams=options.streams, seed=options.seed, progress=run.progress
        )
        write = partial(io.write_arrays, arrays={"precoders": [one.A for one in precoders], "snr_db": ratios, "H": H})
        run.save({"precoders.npz": write, "precoders.mat": write})
        page = report.precoder_report(precoders, name=f"{options.modulation.upper()} over {options.channel.name}")
        run.finish(page, about, _curve(page.results["precoders"]))
