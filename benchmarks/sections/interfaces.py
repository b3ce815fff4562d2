"""Every way in, cold and warm: `fit`, a design, the estimators, the report and the command line."""

import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import jaxmi
from benchmarks import commands, data, plots
from benchmarks.data import Split
from benchmarks.report import Report
from benchmarks.settings import Settings
from benchmarks.timing import cold, twice

Rows = list[dict[str, Any]]
_NEW_LENGTHS = 20


def _fit(split: Split, features: Any, path: Path) -> Rows:
    def is_good(design: "jaxmi.Design") -> bool:
        design.save(path)
        return design.evaluate(split.x_test, split.y_test).accuracy.value > 0.5

    def fit() -> "jaxmi.Design":
        return jaxmi.fit(split.x_train, split.labels, n_measurements=4, snr_db=10, features=features)

    return [twice("fit", fit, is_good)]


def _apply(split: Split, path: Path, many: int) -> Rows:
    rows = [twice("load", lambda: jaxmi.load(path), lambda design: len(design.A) == 4)]
    design, picks = jaxmi.load(path), np.arange(many) % len(split.x_test)
    x, measured = split.x_test[picks], design.encode(split.x_test)
    y = measured[picks]

    def is_likeliest(found: np.ndarray) -> bool:
        some = y[: min(len(found), len(measured))]
        return np.array_equal(found[: len(some)], design.classes[design.predict_proba(some).argmax(1)])

    for n, size in ((1, "1 row"), (many, f"{many:,} rows")):
        rows += [
            twice(f"encode, {size}", partial(design.encode, x[:n]), partial(np.allclose, y[:n], atol=1e-3)),
            twice(f"predict, {size}", partial(design.predict, y[:n]), is_likeliest),
        ]

    def lengths() -> list[int]:
        return [len(design.predict(design.encode(x[:n]))) - n for n in range(2, 2 + 7 * _NEW_LENGTHS, 7)]

    return [*rows, twice(f"encode and predict, {_NEW_LENGTHS} lengths", lengths, lambda excess: not any(excess))]


def _page(split: Split, path: Path) -> Rows:
    from jaxmi.io import Table
    from jaxmi.report import assess, design_report

    design, train, test = jaxmi.load(path), Table(split.x_train, split.y_train), Table(split.x_test, split.y_test)
    return [
        twice("report", lambda: design_report(assess(design, test, train), test).html(), lambda page: "<img" in page)
    ]


def _estimator(name: str, split: Split, features: Any) -> Rows:
    import jaxmi.sklearn

    estimator, x = getattr(jaxmi.sklearn, name)(features=features), split.x_test
    y_train, y_test = (y * 1.0 if name == "MeasurementRegressor" else y for y in (split.y_train, split.y_test))
    method = "transform" if name == "MeasurementTransformer" else "predict"

    def is_good(fitted: Any) -> bool:
        return np.isfinite(fitted.transform(x)).all() if method == "transform" else fitted.score(x, y_test) > 0.5

    return [
        twice(f"{name}.fit", partial(estimator.fit, split.x_train, y_train), is_good),
        twice(f"{name}.{method}, 1 row", partial(getattr(estimator, method), x[:1]), lambda found: len(found) == 1),
    ]


def library(settings: Settings, report: Report, folder: Path) -> None:
    digits, wine = data.load("digits", settings), data.load("wine", settings)
    features, path = settings.default_features, folder / "design.npz"
    jobs = [partial(_fit, digits, features, path), partial(_apply, digits, path, settings.size(10**6, 1000))]
    jobs.append(partial(_page, digits, path))
    jobs += [
        partial(_estimator, f"Measurement{kind}", wine, features) for kind in ("Classifier", "Regressor", "Transformer")
    ]
    for job in jobs:
        for row in cold(job).result:
            report.check(f"{row['call']} gives a sound result", row.pop("right"))
            report.row("library", **row)
    report.note("Library: the estimators use wine and the rest digits. Cold is the first such call in a new process.")
    warm = report.frame("library").set_index("call").warm_s
    report.at_most("a warm one-row encode, milliseconds", 1e3 * warm["encode, 1 row"], 1)


def command_line(settings: Settings, report: Report, folder: Path) -> None:
    method = settings.size("", "--hidden 16 --steps 40")
    for name, arguments, check in commands.commands(folder, data.load("wine", settings), method):
        printed, first = commands.execute(arguments, folder, folder / f"cache of {name}")
        report.check(f"{name} gives a sound result", check(printed))
        warm = commands.execute(arguments, folder, folder / f"cache of {name}")[1]
        report.row("command line", call=name, cold_s=first, warm_s=warm)
    report.note("Command line: on wine as CSV files. Cold has an empty compilation cache, and warm the one it left.")
    report.at_most("--help, seconds", report.frame("command line").set_index("call").warm_s["jaxmi --help"], 0.5)


def run(settings: Settings, report: Report) -> None:
    with tempfile.TemporaryDirectory() as folder:
        library(settings, report, Path(folder))
        command_line(settings, report, Path(folder))
    with plots.panels(report.plot_path(), 2, height=6, width=7) as panels:
        for axes, table in zip(panels, report.tables, strict=True):
            frame = report.frame(table).rename(columns=lambda name: name.removesuffix("_s")).melt("call")
            plots.bars(axes, frame, "call", "value", f"{table}: seconds", "variable", log=True)
