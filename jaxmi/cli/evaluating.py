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


def _design(options: Evaluate, path: Path) -> None:
    given = options.given(Evaluate, Noise, Setting, Detector, Decoders)
    if stray := [name for name in given if name not in ("design", "features", "module")]:
        raise ValueError(f"{spelled(stray[0])} goes with --matrix. For a design at another SNR, use --snr-offsets.")
    if options.folds is not None:
        raise ValueError("--folds makes a design for each fold, so it goes with train, sweep or --matrix.")
    if options.out is not None and options.out.resolve() in (path.resolve(), path.resolve().parent):
        raise ValueError(f"--out {options.out} holds the design and its report. Choose another folder.")
    with Run(options) as run:
        design = inputs.saved(path, options.features, options.module)
        rows, test, about = _rows_for(design, run, options)
        roles = {"--label": (design.classes, test.labels), "--target": (design.schema.target_columns, test.targets)}
        for flag, (trained, found) in roles.items():
            if (trained is None) != (found is None):
                how = "without" if trained is None else "with"
                raise ValueError(f"This design was trained {how} {flag}. Do the same here.")
        if isinstance(design, jaxmi.Design):
            _refuse_stopping(options)
            columns = Columns.of(test)._replace(width=design.schema.n_columns)
            scoring.Scorer(run, options, test, columns).saved_design(design, rows, about)
        else:
            adaptive.score(run, options, design, rows, test, about)


def _matrix(options: Evaluate, path: Path) -> None:
    has_one_noise = detector.is_noisy(options) if options.snr_db is None else not detector.is_gaussian(options)
    if not has_one_noise:
        raise ValueError(f"--matrix needs its noise: give either --snr-db, or {detector.NOISES}.")
    _refuse_stopping(options)
    with Run(options) as run:
        tables = read_tables(run, options, options.seed)
        scorer = scoring.Scorer(run, options, tables.test, Columns.of(tables.train))
        fit_decoder = arguments.own_matrix("--matrix", path, options, tables.train)
        data = arguments.prepared(options, tables.train)
        scorer.new_design(fit_decoder(data), data, tables, fit_decoder, rivals={})


def _refuse_stopping(options: Evaluate) -> None:
    if stray := list(options.given(Stopping)):
        raise ValueError(f"{spelled(stray[0])} is for a policy, which train --adaptive makes.")


def evaluate(options: Evaluate) -> None:
    if options.design is not None and options.matrix is None:
        _design(options, options.design)
    elif options.matrix is not None and options.design is None and options.features is None:
        _matrix(options, options.matrix)
    else:
        raise ValueError("Give either --design, or --matrix without --features.")
