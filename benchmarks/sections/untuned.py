"""The defaults on data that they were not tuned to: beside the autoencoder, and with targets beside PLS."""

import math
from statistics import fmean

import jaxmi
from benchmarks import data, plots
from benchmarks.data import Split
from benchmarks.peers.autoencoder import Autoencoder
from benchmarks.report import Report
from benchmarks.scoring import Score, check_energy, score
from benchmarks.settings import Settings

# Data, m, and the SNR in dB.
_CASES = (("pendigits", 3, 10), ("digits", 4, 5), ("heavy-tailed", 2, 10), ("breast cancer", 1, 5), ("wine", 2, 5))
_TARGET_M = 3
_FEW_ROWS = 500
_FOLDS = 3


def _contest(settings: Settings, split: Split, m: int, snr_db: float) -> dict[str, Score]:
    x, labels = split.x_train, split.labels
    designs = {
        "jaxmi": jaxmi.fit(x, labels, n_measurements=m, snr_db=snr_db, features=settings.default_features),
        "autoencoder": Autoencoder(x, labels, m, snr_db, settings.autoencoder_steps),
    }
    return {method: score(design, split) for method, design in designs.items()}


def classification(settings: Settings, report: Report) -> None:
    for name, m, snr_db in settings.size(_CASES, _CASES[2::2]):
        if name == "pendigits" and not data.is_supplied(name, settings):
            report.note("Pendigits is left out: --data has no pendigits.npz.")
            continue
        split = data.load(name, settings)
        case, is_small = f"{split.name}, m={m}, {snr_db} dB", len(split.x_train) < _FEW_ROWS and not settings.quick
        contests = [_contest(settings, part, m, snr_db) for part in (split.folds(_FOLDS) if is_small else [split])]
        accuracies = {}
        for method in contests[0]:
            scores = [contest[method] for contest in contests]
            for found in scores:
                check_energy(report, f"{case}: {method}", found, snr_db)
            accuracies[method] = fmean(found.value for found in scores)
            stderr = math.hypot(*(found.stderr for found in scores)) / len(scores)
            report.row("classification", case=case, method=method, accuracy=accuracies[method], stderr=stderr)
        report.at_least(f"{case}: accuracy above the autoencoder", accuracies["jaxmi"] - accuracies["autoencoder"], 0)
    report.note(f"Sets of under {_FEW_ROWS} training rows are cross-validated in {_FOLDS} folds.")


def regression(settings: Settings, report: Report) -> None:
    split, ratios = data.load("tecator", settings), settings.size([10, 30], [30])
    x, targets = split.x_train, split.targets
    options = {"n_measurements": _TARGET_M, "snr_db": ratios, "features": settings.default_features}
    for snr_db, design in zip(ratios, jaxmi.sweep(x, targets=targets, **options), strict=True):
        case = f"{split.name}, m={_TARGET_M}, {snr_db} dB"
        scores = {
            "jaxmi": score(design, split),
            "PLS": score(jaxmi.baselines(design, x, targets=targets)["PLS"], split),
        }
        for method, found in scores.items():
            check_energy(report, f"{case}: {method}", found, snr_db)
            report.row("targets", case=case, method=method, rmse=found.value, stderr=found.stderr)
        report.at_most(f"{case}: RMSE as a share of PLS's", scores["jaxmi"].value / scores["PLS"].value, 1)
    report.note("PLS is scikit-learn's, at the same energy and with jaxmi's decoder.")


def run(settings: Settings, report: Report) -> None:
    classification(settings, report)
    regression(settings, report)
    with plots.panels(report.plot_path(), 2, width=7.5) as (left, right):
        plots.bars(left, report.frame("classification"), "case", "accuracy", "held-out accuracy", "method")
        plots.bars(right, report.frame("targets"), "case", "rmse", "held-out RMSE", "method")
