"""The commands that make a report: train, sweep, evaluate and precode."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import jaxmi
from jaxmi import datasets, io, report
from jaxmi.cli import inputs, runtime
from jaxmi.cli.folder import Writer
from jaxmi.cli.inputs import Columns, Tables
from jaxmi.cli.options import Checks, Dialect, Noise, Radio, Scored, Scoring, Source, Split
from jaxmi.cli.parsing import given, numbers, spelled
from jaxmi.cli.plan import Plan, linear, noise_cov
from jaxmi.cli.run import Run
from jaxmi.io.table import listing


def _read(run: Run, source: Source, split: Split, dialect: Dialect, seed: int | None = None) -> Tables:
    data = inputs.tables(source, split, dialect, run.seed if seed is None else seed)
    run.say(f"Training rows: {data.about['training']}\nHeld-out rows: {data.about['held_out']}")
    _warn_of_new_classes(run, data.test, data.train.labels)
    return data


def _warn_of_new_classes(run: Run, test: io.Table, known: np.ndarray | None) -> None:
    if test.labels is not None and known is not None and (new := set(test.labels.tolist()) - set(known.tolist())):
        run.warn(
            f"Held-out classes that are not in the training rows count as errors: {listing(sorted(map(str, new)))}."
        )


def _robustness(scoring: Scoring) -> dict[str, Any]:
    lists = {name: getattr(scoring, name) for name in ("snr_offsets", "tolerances")}
    found = {name: [] if text in ("none", "") else numbers(spelled(name), text) for name, text in lists.items()}
    if not all(0 <= one <= 1 for one in found["tolerances"]):
        raise ValueError(f"--tolerances are shares from 0 to 1, such as 0.05 for 5%, not {scoring.tolerances}.")
    if not all(abs(one) <= 100 for one in found["snr_offsets"]):
        raise ValueError(f"--snr-offsets must lie within ±100 dB, not {scoring.snr_offsets}.")
    return found


def _fit(run: Run, plan: Plan, train: io.Table) -> list[jaxmi.Design]:
    folder, arguments = run.folder, plan.arguments(train)
    assert folder is not None
    with runtime.together():
        run.agree()
        run.say(f"Designing on {runtime.environment()['device']}, with checkpoints in {folder.checkpoints}")
        return jaxmi.sweep(**arguments, seed=run.seed, progress=run.progress, checkpoint=folder.checkpoints)


def _with_decoder(A: np.ndarray, train: io.Table, snr_db: float | None, noise: Noise, seed: int) -> jaxmi.Design:
    return jaxmi.fit_decoder(
        A,
        train.x,
        train.labels,
        targets=train.targets,
        snr_db=snr_db,
        noise_cov=noise_cov(noise, [len(A)]),
        features=linear(noise, Columns.of(train)),
        seed=seed,
    )


def train(
    run: Run, plan: Plan, source: Source, split: Split, dialect: Dialect, scoring: Scoring, checks: Checks
) -> None:
    robustness = _robustness(scoring)
    rows, test, about = _read(run, source, split, dialect)
    test = inputs.shaped(test, scoring.image_shape, rows.x.shape[1])
    own = None if checks.compare is None else inputs.matrix("--compare", checks.compare, Columns.of(rows))
    if own is not None and len(own) != plan.sizes[0]:
        raise ValueError(f"--compare has {len(own)} rows, but --measurements is {plan.sizes[0]}.")
    [design] = _fit(run, plan, rows)
    if not run.is_first:
        return
    run.save({"design.npz": design.save})
    run.say("Scoring beside the baselines")
    rivals = {} if own is None else {"your matrix": _with_decoder(own, rows, design.link.snr_db, plan.noise, run.seed)}
    assessment = report.assess(design, test, rows, rivals=rivals, seed=run.seed, **robustness)
    check = jaxmi.check_gradient(design, rows.x, rows.labels, targets=rows.targets) if checks.check_gradient else None
    page = report.design_report(assessment, test, name=inputs.data_name(source), gradient_check=check)
    run.finish(page, about, {})


def _file_name(design: jaxmi.Design) -> str:
    ratio = design.link.snr_db
    return f"design-m{design.link.m}" + ("" if ratio is None else f"-snr{ratio:.15g}") + ".npz"


def _curve(points: Sequence[dict[str, Any]]) -> Writer:
    """A table with a row for each point, and nested figures as columns such as accuracy_stderr."""
    frame = pd.json_normalize(list(points), sep="_").rename(columns=lambda name: name.removesuffix("_value"))
    return partial(io.write_table, frames=[frame])


def sweep(run: Run, plan: Plan, source: Source, split: Split, dialect: Dialect) -> None:
    rows, test, about = _read(run, source, split, dialect)
    designs = _fit(run, plan, rows)
    if not run.is_first:
        return
    run.save({_file_name(design): design.save for design in designs})
    run.say("Scoring beside the baselines")
    assessments = [report.assess(design, test, rows, seed=run.seed) for design in designs]
    page = report.sweep_report(assessments, name=inputs.data_name(source))
    for entry, design in zip(page.results["designs"], designs, strict=True):
        entry["file"] = _file_name(design)
    points = [
        {
            "design": name,
            "measurements": one.design.link.m,
            "snr_db": one.design.link.snr_db,
            "held_out_snr_db": scores.snr_db,
        }
        | report.figures(scores)
        for one in assessments
        for name, scores in one.contenders.items()
    ]
    run.finish(page, about, {"curve.csv": _curve(points)})


def check_apart(out: Path | None, design: Path | None) -> None:
    if out is not None and design is not None and out.resolve() in (design.resolve(), design.resolve().parent):
        raise ValueError(f"--out {out} holds the design and its report. Choose another folder.")


def _saved(
    run: Run, path: Path, features: str | None, source: Source, split: Split, dialect: Dialect
) -> tuple[jaxmi.Design, io.Table | None, io.Table, dict[str, Any]]:
    """A saved design, the rows that it was fitted to if they are given, those to score it on, and their record."""
    design = inputs.design(path, features)
    schema, rows = design.schema, None
    if source.data in datasets.NAMES or given(split):
        rows, test, about = _read(run, source, split, dialect, design.record.seed)
        if len(rows.x) != design.record.n_rows:
            run.warn("This is not the split that the design was trained on, so it may have seen the held-out rows.")
        rows = inputs.labelled_like(rows, design.classes)
    else:
        test = inputs.labelled_like(inputs.read(source, dialect), design.classes)
        about = {"source": source.data, "held_out": test.describe()}
        run.say(f"Held-out rows: {about['held_out']}")
        _warn_of_new_classes(run, test, design.classes)
        if round(design.record.n_rows / len(test.x), 2) in (1, 1 - inputs.TEST_FRACTION):
            run.warn(
                "Every row is scored, and there are as many as the design was trained from. If this is its training "
                "file, the figures flatter it: repeat the split with --test-fraction or --group."
            )
    for flag, wanted, found in (
        ("--label", schema.classes, test.labels),
        ("--target", schema.target_columns, test.targets),
    ):
        if (wanted is None) != (found is None):
            raise ValueError(
                f"This design was trained with{'out' * (wanted is None)} {flag}. Evaluate it the same way."
            )
    return design, rows, inputs.labelled_like(test, design.classes), about


def evaluate(
    run: Run, scored: Scored, noise: Noise, source: Source, split: Split, dialect: Dialect, scoring: Scoring
) -> None:
    robustness, files = _robustness(scoring), {}
    if scored.design is not None and scored.matrix is None:
        if stray := [name for name in given(scored, noise) if name not in ("design", "features")]:
            raise ValueError(f"{spelled(stray[0])} goes with --matrix. For a design at another SNR, use --snr-offsets.")
        design, rows, test, about = _saved(run, scored.design, scored.features, source, split, dialect)
    elif scored.matrix is not None and scored.design is None and scored.features is None:
        if (scored.snr_db is None) == (noise.noise_std is None and noise.noise_cov is None):
            raise ValueError("--matrix needs its noise: give either --snr-db, or --noise-std or --noise-cov.")
        rows, test, about = _read(run, source, split, dialect)
        A = inputs.matrix("--matrix", scored.matrix, Columns.of(rows))
        design = _with_decoder(A, rows, scored.snr_db, noise, run.seed)
        files["design.npz"] = design.save
    else:
        raise ValueError("Give either --design, or --matrix without --features.")
    test = inputs.shaped(test, scoring.image_shape, design.schema.n_columns)
    if files:
        run.save(files)
    assessment = report.assess(design, test, rows, seed=run.seed, **robustness)
    if not files:
        run.save({})
    run.finish(report.design_report(assessment, test, name=inputs.data_name(source)), about, {})


def precode(run: Run, radio: Radio, dialect: Dialect) -> None:
    ratios = sorted(set(numbers("--snr-db", radio.snr_db)))
    H = io.read_matrix(radio.channel, **{name: value for name, value in given(dialect).items() if name != "sheet"})[0]
    about = {"source": str(radio.channel), "receive_antennas": len(H), "transmit_antennas": H.shape[1]}
    run.say(f"Channel: {len(H)} receive by {H.shape[1]} transmit antennas")
    precoders = jaxmi.precode(
        H, radio.modulation, ratios, n_streams=radio.streams, seed=run.seed, progress=run.progress
    )
    arrays = partial(io.write_arrays, arrays={"precoders": [one.A for one in precoders], "snr_db": ratios, "H": H})
    run.save({"precoders.npz": arrays, "precoders.mat": arrays})
    page = report.precoder_report(precoders, name=f"{radio.modulation.upper()} over {radio.channel.name}")
    run.finish(page, about, {"curve.csv": _curve(page.results["precoders"])})
