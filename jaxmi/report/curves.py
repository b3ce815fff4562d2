"""Plots of figures: against steps, rivals, build errors and the settings of a sweep."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator

from jaxmi import Design, checks
from jaxmi.report import columns, words
from jaxmi.report.assessment import Assessment
from jaxmi.report.diagnosis import own_tolerance
from jaxmi.report.settings import COUNTED, LOGARITHMIC, curves_along, enough, phrase, swept_settings, title
from jaxmi.report.style import INK, MUTED, OURS, colours, frame, legend, literal
from jaxmi.report.summary import BITS_PER_NAT, figures, metric_title, telling_limits
from jaxmi.report.words import Units

# For each field of `Limits`: the metric that it limits, its label and its line.
_LIMITS = {
    "fano_accuracy": ("accuracy", "Fano ceiling (bound)", "--"),
    "known_class_accuracy": ("accuracy", "class known (reference)", ":"),
    "capacity": ("information_bits", "capacity (bound)", "--"),
}
_TRAINED = {
    "label": "Information about the class (bits)",
    "signal": "Information about the signal (bits)",
    "mse": "Squared error / variance",
}
_ALIASES = {"m": "measurements", "snr": "snr_db", "noise": "noise_variance"}
_WIDE = 30  # Errors that span more than this factor are drawn on a logarithmic scale.


def _limits(assessments: Sequence[Assessment], metric: str) -> list[tuple[str, str, str]]:
    """The field, label and line of each limit on this metric that says something for one of the assessments."""
    telling = {field for one in assessments for field in telling_limits(one)}
    return [(field, label, line) for field, (on, label, line) in _LIMITS.items() if on == metric and field in telling]


def _limit(assessment: Assessment, field: str) -> float:
    return (getattr(assessment.limits, field, None) or np.nan) * (BITS_PER_NAT if field == "capacity" else 1)


def curve(ax: Axes, points: Mapping[Any, dict[str, float]], colour: Any, label: str = "", bold: bool = False) -> None:
    """Figures with whiskers of one standard error. The line of a design that cannot be built is broken."""
    at, (values, errors) = list(points), np.array([(one["value"], one["stderr"]) for one in points.values()]).T
    weight: Any = {"lw": 2.2, "ms": 5, "zorder": 3} if bold else {"lw": 1.3, "ms": 3}
    ax.plot(at, values, "o-." if label.endswith("(not buildable)") else "o-", color=colour, label=label, **weight)
    ax.vlines(at, values - errors, values + errors, color=colour, lw=1)


def _frame(ax: Axes, xlabel: str, metric: str, design: Design, units: Units) -> None:
    values = np.concatenate([np.asarray(line.get_ydata()) for line in ax.lines])
    if metric == "rmse" and 0 < _WIDE * values.min() < values.max():
        ax.set_yscale("log")
        ax.yaxis.set(major_locator=LogLocator(subs=(1, 3)), major_formatter="{x:g}", minor_formatter="")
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
    for field, label, line in (limits := _limits([assessment], metric)):
        ax.axvline(_limit(assessment, field), color=INK, ls=line, lw=1.2, label=label)
    frame(ax, literal(f"{metric_title(metric, assessment.design, units)}, held out", 50), grid="x")
    if limits:
        legend(ax)


def plot_robustness(ax: Axes, assessment: Assessment, against: str = "snr", *, units: Units = None) -> None:
    """How the design fares when the device is not as designed.

    Args:
        against: "snr", or errors in single entries ("tolerance"), in each row's "gain" or in its position ("shift").
    """
    checks.one_of("against", against, assessment.robustness)
    scored, metric, axis = assessment.robustness[against], assessment.metric, assessment.axis
    if not scored:
        raise ValueError(f"This assessment has no curve against {against}. Give assess the values to score.")
    step, unit = (columns.step(axis), axis.unit) if against == "shift" and axis and axis.unit else (1.0, "columns")
    curve(ax, {step * at: figures(one)[metric] for at, one in scored.items()}, OURS, bold=True)
    own = own_tolerance(assessment.design, against) if against in ("gain", "shift") else 0.0
    _ring(ax, step * own, assessment.figure(scored[own]).value, "As designed")
    if assessment.alternative is not None:
        label = f"Alternative as designed ({literal(assessment.best_alternative)})"
        ax.axhline(assessment.figure(assessment.alternative).value, color=MUTED, ls="--", lw=1.2, label=label)
    titles = {"snr": "SNR offset (dB)", "tolerance": "Error in each value", "gain": "Gain error"}
    _frame(ax, titles.get(against, literal(f"Shift error ({unit})", 40)), metric, assessment.design, units)
    if against in ("tolerance", "gain"):
        ax.xaxis.set_major_formatter(lambda share, _: f"{100 * share:.3g}%")
    legend(ax)


def _setting(against: str) -> str:
    checks.one_of("against", against, [*_ALIASES, *_ALIASES.values(), "light", "bits"])
    return _ALIASES.get(against, against)


def _finish_sweep(ax: Axes, key: str, curves: list[list[Assessment]], metric: str, units: Units, noun: str) -> None:
    stops = [enough(one) for one in curves if key in COUNTED and enough(one) is not one[-1]]
    for stop in stops:
        label = "The fewest that are enough" if stop is stops[0] else ""
        _ring(ax, swept_settings(stop.design)[key], figures(stop.evaluation)[metric]["value"], label)
    places = sorted({swept_settings(one.design)[key] or 0 for along in curves for one in along})
    if key in LOGARITHMIC and places[0] > 0:
        ax.set_xscale("log")
    if len(places) <= 12:
        ax.set_xticks(places, list(map(words.number, places)))
        ax.set_xticks([], minor=True)
    _frame(ax, title(key, noun), metric, curves[0][0].design, units)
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
    places: dict[Any, Assessment] = {swept_settings(one.design)[key]: one for one in assessments}
    if None in places:
        raise ValueError(f"A design has no {key} to plot against. Choose another setting.")
    if len(places) < len(assessments):
        raise ValueError(f"Two of the assessments have the same {key}. Give those of one curve.")
    places = dict(sorted(places.items()))
    names = dict.fromkeys(name for one in places.values() for name in one.contenders)
    for name, colour in zip(names, colours(len(names)), strict=True):
        points = {at: figures(one.contenders[name])[metric] for at, one in places.items() if name in one.contenders}
        curve(ax, points, colour, literal(name, 32), bold=name == next(iter(names)))
    for field, label, line in _limits(assessments, metric):
        values = [_limit(one, field) for one in places.values()]
        ax.plot(list(places), values, color=INK, ls=line, lw=1.2, marker="_", label=label)
    _finish_sweep(ax, key, [list(places.values())], metric, units, noun)


def plot_settings(
    ax: Axes, assessments: Sequence[Assessment], against: str = "m", *, units: Units = None, noun: str = "measurement"
) -> None:
    """A whole sweep against one setting, with a curve for each combination of the others, and no baselines."""
    metric, key = assessments[0].metric, _setting(against)
    if not (found := curves_along(assessments, key)):
        raise ValueError(f"No two of the assessments differ in {key} alone.")
    for (held, along), colour in zip(found.items(), colours(len(found)), strict=True):
        points = {swept_settings(one.design)[key]: figures(one.evaluation)[metric] for one in along}
        curve(ax, points, colour, phrase(dict(held), noun) or "jaxmi")
    _finish_sweep(ax, key, list(found.values()), metric, units, noun)
