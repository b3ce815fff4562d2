"""The evaluate command."""

from pathlib import Path
from typing import Any

import jaxmi
from jaxmi import datasets, io
from jaxmi.cli import adaptive, arguments, detector, inputs, scoring
from jaxmi.cli.commands import Evaluate
from jaxmi.cli.inputs import Columns
from jaxmi.cli.options import Decoders, Detector, Noise, Setting, Split, Stopping, spelled
from jaxmi.cli.run import Run
from jaxmi.cli.tables import TEST_FRACTION, described, labelled_like, read_tables, warn_of_new_classes

Scored = jaxmi.Design | jaxmi.Policy


def _rows_for(design: Scored, run: Run, options: Evaluate) -> tuple[io.Table | None, io.Table, dict[str, Any]]:
    """The rows that a saved design was fitted to if they are given, those to score it on, and their record."""
    if options.data in datasets.NAMES or options.given(Split):
        train, test, about, _ = read_tables(run, options, design.record.seed)
        if len(train.x) != design.record.n_rows:
            run.warn("This is not the split that the design was trained on, so it may have seen the held-out rows.")
        return labelled_like(train, design.classes), labelled_like(test, design.classes), about
    test = labelled_like(inputs.read(options), design.classes)
    test = described(test, options, design.schema.n_columns)
    run.say(f"Held-out rows: {test.describe()}")
    warn_of_new_classes(run, test, design.classes)
    if round(design.record.n_rows / len(test.x), 2) in (1, 1 - TEST_FRACTION):
        run.warn(
            "Every row is scored, and there are as many as the design was trained from. If this is its training "
            "file, the figures flatter it: repeat the split with --test-fraction or --group."
        )
    return None, test, {"source": options.data, "held_out": test.describe()}


def _check_what_to_score(options: Evaluate) -> None:
    design, out = options.design, options.out
    if design is not None and options.matrix is None:
        given = options.given(Evaluate, Noise, Setting, Detector, Decoders)
        if stray := [name for name in given if name not in ("design", "features", "module")]:
            raise ValueError(f"{spelled(stray[0])} goes with --matrix. For a design at another SNR, use --snr-offsets.")
        if options.folds is not None:
            raise ValueError("--folds makes a design for each fold, so it goes with train, sweep or --matrix.")
        if out is not None and out.resolve() in (design.resolve(), design.resolve().parent):
            raise ValueError(f"--out {out} holds the design and its report. Choose another folder.")
    elif options.matrix is None or design is not None or options.features is not None:
        raise ValueError("Give either --design, or --matrix without --features.")
    elif not detector.is_noisy(options) if options.snr_db is None else detector.is_gaussian(options):
        raise ValueError(f"--matrix needs its noise: give either --snr-db, or {detector.NOISES}.")


def _check_roles(design: Scored, test: io.Table) -> None:
    roles = {"--label": (design.classes, test.labels), "--target": (design.schema.target_columns, test.targets)}
    for flag, (trained, found) in roles.items():
        if (trained is None) != (found is None):
            raise ValueError(f"This design was trained with{'out' * (trained is None)} {flag}. Do the same here.")


def _saved(run: Run, options: Evaluate, path: Path) -> None:
    design = inputs.saved(path, options.features, options.module)
    rows, test, about = _rows_for(design, run, options)
    _check_roles(design, test)
    if not isinstance(design, jaxmi.Design):
        adaptive.score(run, options, design, rows, test, about)
        return
    _refuse_stopping(options)
    columns = Columns.of(test)._replace(width=design.schema.n_columns)
    scoring.Scorer(run, options, test, columns).saved_design(design, rows, about)


def _refuse_stopping(options: Evaluate) -> None:
    if stray := list(options.given(Stopping)):
        raise ValueError(f"{spelled(stray[0])} is for a policy, which train --adaptive makes.")


def _matrix(run: Run, options: Evaluate, path: Path) -> None:
    _refuse_stopping(options)
    tables = read_tables(run, options, options.seed)
    scorer = scoring.Scorer(run, options, tables.test, Columns.of(tables.train))
    fit_decoder = arguments.own_matrix("--matrix", path, options, tables.train)
    data = arguments.prepared(options, tables.train)
    scorer.new_design(fit_decoder(data), data, tables, fit_decoder, rivals={})


def evaluate(options: Evaluate) -> None:
    _check_what_to_score(options)
    with Run(options) as run:
        if options.design is not None:
            _saved(run, options, options.design)
        elif options.matrix is not None:
            _matrix(run, options, options.matrix)
