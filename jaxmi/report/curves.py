"""Plots of figures: against steps, rivals, build errors and the settings of a sweep."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter

from jaxmi import Design, Evaluation, Precoder, checks
from jaxmi.report import columns, words
from jaxmi.report.assessment import Assessment
from jaxmi.report.diagnosis import own_tolerance
from jaxmi.report.settings import SETTINGS, curves_along, enough, phrase, swept_settings
from jaxmi.report.style import INK, MUTED, OURS, colours, frame, legend, literal
from jaxmi.report.summary import BITS_PER_NAT, PRECODER_CURVES, figures, in_bits, metric_title, telling_limits
from jaxmi.report.words import Units

Robustness = Literal["snr", "tolerance", "gain", "shift"]

# For each metric: the field of `Limits`, its label, its line, and its factor.
_LIMITS = {
    "accuracy": [
        ("fano_accuracy", "Fano ceiling (bound)", "--", 1.0),
        ("known_class_accuracy", "class known (reference)", ":", 1.0),
    ],
    "information_bits": [("capacity", "capacity (bound)", "--", BITS_PER_NAT)],
}
_TRAINED = {
    "label": "Information about the class (bits)",
    "signal": "Information about the signal (bits)",
    "mse": "Squared error / variance",
}
_ALIASES = {"m": "measurements", "snr": "snr_db", "noise": "noise_variance"}
_WIDE = 30  # Errors that span more than this factor are drawn on a logarithmic scale.


def _limits(assessment: Assessment, metric: str, among: Sequence[Assessment] = ()) -> dict[tuple[str, str], float]:
    """The limits on a metric by label and line, if they say something here or elsewhere on the same curve."""
    telling = {field for one in (assessment, *among) for field in telling_limits(one)}
    return {
        (label, line): value * factor
        for field, label, line, factor in _LIMITS.get(metric, [])
        if field in telling and (value := getattr(assessment.limits, field, None)) is not None
    }


def _curve(ax: Axes, at: Sequence[float], points: Sequence[dict[str, float]], colour: Any, label: str = "") -> None:
    values, errors = (np.array([point[key] for point in points]) for key in ("value", "stderr"))
    ours = colour == OURS
    ax.plot(at, values, "o-", color=colour, label=label, lw=2.2 if ours else 1.3, ms=5 if ours else 3, zorder=2 + ours)
    ax.vlines(at, values - errors, values + errors, color=colour, lw=1)


def _frame(ax: Axes, xlabel: str, metric: str, design: Design, units: Units) -> None:
    values = np.concatenate([np.asarray(line.get_ydata()) for line in ax.lines])
    if metric == "rmse" and 0 < _WIDE * values.min() < values.max():
        ax.set_yscale("log")
        ax.yaxis.set_major_formatter("{x:g}")
    elif metric == "rmse":
        ax.set_ylim(0, 1.04 * ax.get_ylim()[1])
    elif metric.endswith("accuracy"):  # A narrow range would make a trifle look like a cliff.
        low, high = ax.get_ylim()
        ax.set_ylim(min(low, high - 0.1), high)
    frame(ax, xlabel, literal(f"{metric_title(metric, design, units)}, held out", 50))


def _ring(ax: Axes, x: Any, y: float, label: str = "") -> None:
    ax.plot(x, y, "o", ms=13, mfc="none", mec=INK, mew=1.1, label=label, zorder=4)


def plot_training(ax: Axes, design: Design) -> None:
    """The objective at each step, as that step's own draws estimate it, and its running mean."""
    objective = design.record.objective
    history = design.record.history * (1 if objective == "mse" else BITS_PER_NAT)
    steps = np.arange(1, len(history) + 1)
    starts, sums = steps - 1 - np.minimum(steps // 8, max(len(steps) // 25, 1)), np.append(0, history.cumsum())
    ax.plot(steps, history, color=OURS, alpha=0.3, lw=0.7)
    ax.plot(steps, (sums[steps] - sums[starts]) / (steps - starts), color=OURS, lw=1.8)
    frame(ax, "Step", _TRAINED.get(objective, "Objective"))


def plot_comparison(ax: Axes, assessment: Assessment, metric: str | None = None, *, units: Units = None) -> None:
    """A bar for the design and each baseline, with one standard error, and the limits as lines.

    Args:
        metric: "accuracy", "balanced_accuracy", "information_bits", "log_loss_bits" or "rmse".
    """
    metric, contenders = metric or assessment.metric, assessment.contenders
    buildable = [True, *(one.buildable for one in assessment.baselines.values())]
    for row, evaluation in enumerate(contenders.values()):
        value, error = figures(evaluation)[metric].values()
        fill = {"color": "#aeb7c4" if row else OURS} if buildable[row] else {"fill": False, "hatch": "///", "ec": MUTED}
        ax.barh(row, value, 0.62, xerr=error, ecolor=INK, **fill)
        ax.text(1.02, row, words.amount(value), va="center", transform=ax.get_yaxis_transform())
    names = [name.replace(" (", "\n(") for name in contenders]
    ax.set_yticks(range(len(names)), ["\n".join(map(literal, name.splitlines())) for name in names])
    ax.set_ylim(len(names) - 0.4, -0.6)
    for (label, line), value in (limits := _limits(assessment, metric)).items():
        ax.axvline(value, color=INK, ls=line, lw=1.2, label=label)
    frame(ax, literal(f"{metric_title(metric, assessment.design, units)}, held out", 50), grid="x")
    if limits:
        legend(ax)


def robustness(assessment: Assessment, against: Robustness) -> dict[float, Evaluation]:
    found = {
        "snr": assessment.by_snr_offset,
        "tolerance": assessment.by_tolerance,
        "gain": assessment.by_gain_error,
        "shift": assessment.by_shift,
    }
    checks.one_of("against", against, found)
    return found[against]


def plot_robustness(ax: Axes, assessment: Assessment, against: Robustness = "snr", *, units: Units = None) -> None:
    """How the design fares at another SNR, or with errors in single entries, in each row's gain, or in its position."""
    scored, metric, axis = robustness(assessment, against), assessment.metric, assessment.axis
    if not scored:
        raise ValueError(f"This assessment has no curve against {against}. Give assess the values to score.")
    step, unit = (columns.step(axis), axis.unit) if against == "shift" and axis and axis.unit else (1.0, "columns")
    _curve(ax, [step * at for at in scored], [figures(one)[metric] for one in scored.values()], OURS)
    own = own_tolerance(assessment.design, against) if against in ("gain", "shift") else 0.0
    _ring(ax, step * own, figures(scored[own])[metric]["value"], "As designed")
    if (name := assessment.best_alternative) is not None:
        level = figures(assessment.baselines[name].evaluation)[metric]["value"]
        ax.axhline(level, color=MUTED, ls="--", lw=1.2, label=f"Alternative as designed ({literal(name)})")
    titles = {"snr": "SNR offset (dB)", "tolerance": "Error in each value", "gain": "Gain error"}
    _frame(ax, titles.get(against, literal(f"Shift error ({unit})", 40)), metric, assessment.design, units)
    if against in ("tolerance", "gain"):
        ax.xaxis.set_major_formatter(FuncFormatter(lambda share, _: f"{100 * share:.3g}%"))
    legend(ax)


def _setting(against: str) -> str:
    checks.one_of("against", against, _ALIASES | SETTINGS)
    return _ALIASES.get(against, against)


def _finish_sweep(ax: Axes, key: str, curves: list[list[Assessment]], metric: str, units: Units, noun: str) -> None:
    stops = [enough(one) for one in curves if key in ("measurements", "bits") and enough(one) is not one[-1]]
    for stop in stops:
        label = "More stops paying" * (stop is stops[0])
        _ring(ax, swept_settings(stop.design)[key], figures(stop.evaluation)[metric]["value"], label)
    places = sorted({swept_settings(one.design)[key] or 0 for curve in curves for one in curve})
    if SETTINGS[key].is_scale and places[0] > 0:
        ax.set_xscale("log")
    if len(places) <= 12:
        ax.set_xticks(places, [f"{at:g}" for at in places])
        ax.set_xticks([], minor=True)
    xlabel = words.capital(f"{noun}s") if key == "measurements" else SETTINGS[key].title
    _frame(ax, xlabel, metric, curves[0][0].design, units)
    legend(ax)


def plot_sweep(
    ax: Axes,
    assessments: Sequence[Assessment],
    against: str = "snr",
    metric: str | None = None,
    *,
    units: Units = None,
    noun: str = "measurement",
) -> None:
    """Designs that differ in one setting alone, with their baselines and limits.

    Args:
        against: "snr", "m", "light", "noise" or "bits", or a name from `swept_settings`.
    """
    metric, key = metric or assessments[0].metric, _setting(against)
    rivals: dict[str, dict[float, Evaluation]] = {}
    limits: dict[tuple[str, str], dict[float, float]] = {}
    places: dict[Any, Assessment] = {swept_settings(one.design)[key]: one for one in assessments}
    if None in places:
        raise ValueError(f"A design has no {key} to plot against. Choose another setting.")
    if len(places) < len(assessments):
        raise ValueError(f"Two of the assessments have the same {key}. Give those of one curve.")
    for at in sorted(places):
        for name, evaluation in places[at].contenders.items():
            rivals.setdefault(name, {})[at] = evaluation
        for limit, value in _limits(places[at], metric, assessments).items():
            limits.setdefault(limit, {})[at] = value
    for (name, curve), colour in zip(rivals.items(), colours(len(rivals)), strict=True):
        _curve(ax, list(curve), [figures(one)[metric] for one in curve.values()], colour, literal(name))
    for (label, line), values in limits.items():
        ax.plot(list(values), list(values.values()), color=INK, ls=line, lw=1.2, marker="_", label=label)
    _finish_sweep(ax, key, [[places[at] for at in sorted(places)]], metric, units, noun)


def plot_settings(
    ax: Axes, assessments: Sequence[Assessment], against: str = "m", *, units: Units = None, noun: str = "measurement"
) -> None:
    """A whole sweep against one setting, with a curve for each combination of the others, and no baselines."""
    metric, key = assessments[0].metric, _setting(against)
    if not (found := curves_along(assessments, key)):
        raise ValueError(f"No two of the assessments differ in {key} alone.")
    for (held, curve), colour in zip(found.items(), colours(len(found)), strict=True):
        at = [swept_settings(one.design)[key] or 0 for one in curve]
        label = ", ".join(phrase(name, value, noun) for name, value in held)
        _curve(ax, at, [figures(one.evaluation)[metric] for one in curve], colour, label or "jaxmi")
    _finish_sweep(ax, key, list(found.values()), metric, units, noun)


def plot_precoders(ax: Axes, precoders: Sequence[Precoder]) -> None:
    """Bits per channel use against SNR, beside no precoding, water-filling and the Gaussian capacity."""
    ordered = sorted(precoders, key=lambda one: one.snr_db)
    ratios = [one.snr_db for one in ordered]
    for (field, label), colour in zip(PRECODER_CURVES.items(), colours(3), strict=True):
        _curve(ax, ratios, [in_bits(getattr(one, field)) for one in ordered], colour, label)
    capacity = [one.capacity * BITS_PER_NAT for one in ordered]
    ax.plot(ratios, capacity, "_--", color=INK, lw=1.2, label="Gaussian capacity (bound)")
    most = max(float(one.information.value) for one in ordered) * BITS_PER_NAT
    ax.set_ylim(0, 1.08 * max(min(capacity[-1], 1.4 * most), capacity[0]))
    frame(ax, "SNR (dB)", "Bits per channel use")
    legend(ax)
