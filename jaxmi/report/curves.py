"""Plots of figures: against steps, rivals, SNR, tolerance and the number of measurements."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter

from jaxmi import Design, Evaluation, Precoder
from jaxmi.report.assessment import Assessment
from jaxmi.report.style import INK, MUTED, OURS, colours, frame, legend, literal
from jaxmi.report.summary import BITS_PER_NAT, METRICS, PRECODER_CURVES, figures, in_bits

# For each metric: the field of `Limits`, its label, its line, and its factor.
_LIMITS = {
    "accuracy": [
        ("fano_accuracy", "Fano ceiling (bound)", "--", 1.0),
        ("known_class_accuracy", "class known (reference)", ":", 1.0),
    ],
    "information_bits": [("capacity", "capacity (bound)", "--", BITS_PER_NAT)],
    "rmse": [("pca_rmse", "linear PCA (reference)", ":", 1.0)],
}
_TRAINED = {"label": "I(C;Y) (bits)", "signal": "I(X;Y) (bits)", "mse": "Squared error / variance"}


def _limits(assessment: Assessment, metric: str) -> dict[tuple[str, str], float]:
    """The limits on a metric, by label and line."""
    return {
        (label, line): value * factor
        for field, label, line, factor in _LIMITS.get(metric, [])
        if (value := getattr(assessment.limits, field, None)) is not None
    }


def _curve(ax: Axes, at: Sequence[float], points: Sequence[dict[str, float]], colour: Any, label: str = "") -> None:
    values, errors = (np.array([point[key] for point in points]) for key in ("value", "stderr"))
    ours = colour == OURS
    ax.plot(at, values, "o-", color=colour, label=label, lw=2.2 if ours else 1.3, ms=5 if ours else 3, zorder=2 + ours)
    ax.vlines(at, values - errors, values + errors, color=colour, lw=1)


def plot_training(ax: Axes, design: Design) -> None:
    """The objective at each step, as that step's own draws estimate it, and its running mean."""
    objective = design.record.objective
    history = design.record.history * (1 if objective == "mse" else BITS_PER_NAT)
    steps = np.arange(1, len(history) + 1)
    starts, sums = steps - 1 - np.minimum(steps // 8, max(len(steps) // 25, 1)), np.append(0, history.cumsum())
    ax.plot(steps, history, color=OURS, alpha=0.3, lw=0.7)
    ax.plot(steps, (sums[steps] - sums[starts]) / (steps - starts), color=OURS, lw=1.8)
    frame(ax, "Step", _TRAINED[objective])


def plot_comparison(ax: Axes, assessment: Assessment, metric: str | None = None) -> None:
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
        ax.text(1.02, row, f"{value:#.3g}", va="center", transform=ax.get_yaxis_transform())
    names = [name.replace(" (", "\n(") for name in contenders]
    ax.set_yticks(range(len(names)), ["\n".join(map(literal, name.splitlines())) for name in names])
    ax.set_ylim(len(names) - 0.4, -0.6)
    for (label, line), value in (limits := _limits(assessment, metric)).items():
        ax.axvline(value, color=INK, ls=line, lw=1.2, label=label)
    frame(ax, f"{METRICS[metric]}, held out", grid="x")
    if limits:
        legend(ax)


def plot_robustness(ax: Axes, assessment: Assessment, against: Literal["snr", "tolerance"] = "snr") -> None:
    """How the design fares when the real SNR differs from its own, or when the entries of A are off."""
    scored = {"snr": assessment.by_snr_offset, "tolerance": assessment.by_tolerance}[against]
    _curve(ax, list(scored), [figures(one)[assessment.metric] for one in scored.values()], OURS)
    xlabel = "Real SNR less the design's (dB)" if against == "snr" else "Relative error in each entry of A"
    frame(ax, xlabel, METRICS[assessment.metric])
    if against == "tolerance":
        ax.xaxis.set_major_formatter(FuncFormatter(lambda share, _: f"{100 * share:.3g}%"))


def plot_sweep(
    ax: Axes, assessments: Sequence[Assessment], against: Literal["snr", "m"] = "snr", metric: str | None = None
) -> None:
    """Designs that differ only in SNR, or only in m, with their baselines and limits."""
    metric = metric or assessments[0].metric
    field, place = {"snr": ("snr_db", lambda one: one.snr_db), "m": ("m", lambda one: len(one.A))}[against]
    rivals: dict[str, dict[float, Evaluation]] = {}
    limits: dict[tuple[str, str], dict[float, float]] = {}
    places = sorted(((place(one.design), one) for one in assessments), key=lambda pair: pair[0])
    if len(dict(places)) < len(places):
        raise ValueError(f"Two of the assessments have the same {field}. Give those of one curve.")
    for at, one in places:
        for name, evaluation in one.contenders.items():
            rivals.setdefault(name, {})[at] = evaluation
        for key, value in _limits(one, metric).items():
            limits.setdefault(key, {})[at] = value
    for (name, curve), colour in zip(rivals.items(), colours(len(rivals)), strict=True):
        _curve(ax, list(curve), [figures(one)[metric] for one in curve.values()], colour, literal(name))
    for (label, line), values in limits.items():
        ax.plot(list(values), list(values.values()), color=INK, ls=line, lw=1.2, label=label)
    if len(places) <= 12:
        ax.set_xticks([at for at, _ in places])
    frame(ax, "SNR (dB)" if against == "snr" else "Measurements", f"{METRICS[metric]}, held out")
    legend(ax)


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
