"""The paper's five experiments, beside its own figures and the Fano ceiling."""

import itertools
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import jaxmi
from benchmarks import data, plots, published
from benchmarks.data import Split
from benchmarks.peers import projections, svm
from benchmarks.report import Report
from benchmarks.scoring import Score, check_energy, score
from benchmarks.settings import Settings

_SURROGATES = {"IDA": projections.discriminant_information, "Rényi": projections.renyi_information}
_METHODS = ("default", "polynomial", "linear", "IDA", "Rényi", "LDA", "PCA", "random", "SVM on PCA", "SVM on random")
_COLOURS = {name: f"C{place}" for place, name in enumerate(_METHODS)} | {"SVM, RBF": "C8"}


class Experiment(NamedTuple):
    data: str
    measure: str
    sizes: list[int]
    ratios: list[float]
    printed: published.Curves
    caveat: str = ""
    """How the setting differs from the paper's."""

    @property
    def axis(self) -> str:
        return "m" if len(self.sizes) > 1 else "snr_db"


_EXPERIMENTS = (
    Experiment("satellite", "accuracy", [4], [-20, -10, 0, 10, 20, 30, 50], published.SATELLITE),
    Experiment(
        "letter", "accuracy", [1, 2, 4, 6, 8], [30], published.LETTER, "the SNR of 30 dB is this suite's choice"
    ),
    Experiment("usps", "accuracy", [8], [-20.8, -10.8, -5.8, -0.8, 9.2, 19.2], published.USPS),
    Experiment("mixture", "MSE / variance", [1, 4, 8], [10], published.MIXTURE, "the mixture and SNR are this suite's"),
    Experiment(
        "patches", "PSNR in dB", [8], [-12, -6, 0, 54], published.PATCHES, "the images and m = 8 are this suite's"
    ),
)


def _ceiling(split: Split, m: int, snr_db: float) -> float:
    return jaxmi.fano_ceiling(jaxmi.capacity(m, snr_db), np.unique_counts(split.y_test).counts)


def _rivals(linear: jaxmi.Design, split: Split, m: int, snr_db: float) -> dict[str, Score]:
    x, labels = split.x_train, split.labels
    designs = jaxmi.baselines(linear, x, labels)
    if labels is None:
        return {name: score(design, split) for name, design in designs.items()}
    for name, surrogate in _SURROGATES.items():
        designs[name] = jaxmi.fit_decoder(
            projections.maximise(surrogate, x, labels, m, snr_db), x, labels, snr_db=snr_db
        )
    machines = {f"SVM on {name}": svm.SupportVectorDecoder(designs[name], x, labels) for name in ("PCA", "random")}
    scores = {name: score(design, split) for name, design in designs.items()}
    return scores | {name: score(machine, split, draws=1) for name, machine in machines.items()}


def _figure(measure: str, found: Score, split: Split) -> float:
    if measure == "PSNR in dB":
        return 20 * np.log10(split.x_train.max() / found.value)
    return found.value if measure == "accuracy" else found.value**2 / split.x_test.var(0).mean()


def _measure(settings: Settings, report: Report, experiment: Experiment, split: Split) -> pd.DataFrame:
    sizes, ratios = (settings.size(values, values[-1:]) for values in (experiment.sizes, experiment.ratios))
    polynomial = settings.size("polynomial", jaxmi.Polynomial(n_terms=8))
    kinds = {"default": settings.default_features, "polynomial": polynomial, "linear": "linear"}
    sweeps = {
        name: jaxmi.sweep(split.x_train, split.labels, n_measurements=sizes, snr_db=ratios, features=features)
        for name, features in kinds.items()
    }
    table = f"{split.name}: {experiment.measure}"
    for place, (m, snr_db) in enumerate(itertools.product(sizes, ratios)):
        scores = {name: score(designs[place], split) for name, designs in sweeps.items()}
        scores |= _rivals(sweeps["linear"][place], split, m, snr_db)
        row: dict[str, Any] = {"m": m, "snr_db": snr_db}
        for name in filter(scores.__contains__, _METHODS):
            check_energy(report, f"{split.name}, m={m}: {name}", scores[name], snr_db)
            row[name] = _figure(experiment.measure, scores[name], split)
        if split.labels is not None:
            row |= {"most_stderr": max(one.stderr for one in scores.values()), "ceiling": _ceiling(split, m, snr_db)}
            possible = all(one.value < _ceiling(split, m, snr_db + 0.5) + 4 * one.stderr for one in scores.values())
            report.check(f"{split.name}, m={m}, {snr_db} dB: no accuracy is above the Fano ceiling", possible)
        report.row(table, **row)
    return report.frame(table)


def _judge(report: Report, experiment: Experiment, split: Split, frame: pd.DataFrame) -> None:
    """The paper's ordering holds on average, and its figures hold where the noise is least."""
    order = [name for name in ("default", "polynomial", "linear", "LDA", "random") if name in frame]
    means = frame[order].mean() * (-1 if experiment.measure.startswith("MSE") else 1)
    report.at_least(f"{split.name}: least lead along {' > '.join(order)}", -means.diff().max(), 0)
    if experiment.caveat:
        report.note(f"{split.name}: {experiment.caveat}, so only the ordering compares with the paper's.")
    elif experiment.data == split.name:
        points, figures = experiment.printed
        last = frame.iloc[-1]
        best = figures["polynomial"][points.index(last.snr_db)]
        report.at_least(
            f"{split.name}, {last.snr_db:g} dB: the default against the paper's best", last["default"], best
        )
        ceilings = [_ceiling(split, experiment.sizes[0], snr_db) for snr_db in points]
        for name, values in figures.items():
            for snr_db, value, ceiling in zip(points, values, ceilings, strict=True):
                if value > ceiling:
                    table = "the paper's figures that no design can reach at the SNR it defines"
                    report.row(table, data=split.name, method=name, snr_db=snr_db, paper=value, ceiling=ceiling)


def _draw(report: Report, experiment: Experiment, split: Split, frame: pd.DataFrame) -> None:
    (points, figures), by_size = experiment.printed, experiment.axis == "m"
    with plots.panels(report.plot_path(experiment.data), 2, height=4.8) as (ours, theirs):
        theirs.sharex(ours)
        theirs.sharey(ours)
        for name in filter(frame.__contains__, _METHODS):
            ours.plot(frame[experiment.axis], frame[name], marker="o", markersize=4, color=_COLOURS[name], label=name)
        for name, values in figures.items():
            theirs.plot(points, values, marker="s", markersize=4, color=_COLOURS[name], label=name)
        fixed = f"{experiment.ratios[0]} dB" if by_size else f"m = {experiment.sizes[0]}"
        ours.set(title=f"{split.name}, {fixed}", ylabel=experiment.measure)
        theirs.set_title("Wang et al. (2014)" + ", in its own setting" * bool(experiment.caveat))
        fine = points if by_size else np.linspace(points[0], points[-1], 100)
        links = itertools.product(fine if by_size else experiment.sizes, experiment.ratios if by_size else fine)
        ceilings = None if split.labels is None else [_ceiling(split, *link) for link in links]
        for axes in (ours, theirs):
            if ceilings and (axes is ours or (experiment.data == split.name and not experiment.caveat)):
                axes.plot(fine, ceilings, "k--", label="Fano ceiling")
            axes.set_xlabel("measurements" if by_size else "SNR in dB")
            axes.grid(alpha=0.3)
            axes.legend(fontsize="small", ncols=2)


def run(settings: Settings, report: Report) -> None:
    report.note(f"The SVMs train on at most {svm.MOST_ROWS:,} rows. The other rivals have jaxmi's mixture decoder.")
    for experiment in settings.size(_EXPERIMENTS, _EXPERIMENTS[::3]):
        split = data.load(experiment.data, settings)
        frame = _measure(settings, report, experiment, split)
        _judge(report, experiment, split, frame)
        _draw(report, experiment, split, frame)
