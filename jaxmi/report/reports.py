"""What each kind of report says and shows."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any, Literal

from jaxmi import Design, Evaluation, GradientCheck, Precoder
from jaxmi.io import Table
from jaxmi.io.table import listing
from jaxmi.report import curves, pictures, summary
from jaxmi.report.assessment import ROBUSTNESS_ROWS, Assessment, some_rows
from jaxmi.report.page import Grid, Panel, Report, Tile
from jaxmi.report.summary import BITS_PER_NAT, METRICS, PRECODER_CURVES, figures

_PLOTTED_ROWS = 2000
_GOALS = {"label": "information about the class", "signal": "information about the signal", "mse": "least error"}
_FIGURES = {
    "accuracy": "Each figure is on held-out rows, ± one standard error. Information is the class entropy less the "
    "log loss: a lower bound on I(C;Y).",
    "rmse": "Each figure is on held-out rows, ± one standard error. RMSE is over all columns, in the data's units.",
}
_CONVENTIONS = {
    "model": "Y = A ψ(X) + W, where W is Gaussian with mean zero. noise_cov is its covariance, not its deviation.",
    "units": "Information is in bits. ± is one standard error over held-out rows, or over their groups.",
}
_AT_SNR = (
    "The noise has unit variance. The measurements are centred, and their mean energy on the training rows is m × SNR."
)
_PHYSICAL = (
    "The noise is in the data's units and nothing is centred. The SNR shown is E‖A ψ‖² / tr noise_cov, mean included."
)
_PRECODING = {
    "model": "Y = H A s + W, with symbols of unit energy, ‖A‖² = 1, and circular complex noise of variance noise_cov.",
    "snr": "Total transmit power over the noise at one receiver: 1 / noise_cov. The gain of H comes on top.",
    "units": "Information is in bits per channel use. ± is one Monte Carlo standard error.",
}


def _rounded(figure: dict[str, float]) -> tuple[str, str]:
    """A value and its standard error, to the precision that they deserve. No error is rounded to zero."""
    value, error = figure["value"], figure["stderr"]
    size = abs(value) or error or 1
    if not 1e-4 <= size < 1e6:
        return f"{value:.3e}", f"{error:.0e}"
    places = max(3 if 0.1 <= size < 10 else 2 - math.floor(math.log10(size)), 0)
    return f"{value:.{places}f}", f"{max(error, 10.0**-places * (error > 0)):.{places}f}"


def _cell(figure: dict[str, float]) -> str:
    return " ± ".join(_rounded(figure))


def _shown(assessment: Assessment, evaluation: Evaluation | None = None) -> dict[str, dict[str, float]]:
    """The figures worth a reader's time, with the one to judge by first."""
    found = figures(evaluation or assessment.evaluation)
    if assessment.classifies and assessment.design.schema.target_columns is None:
        del found["rmse"]
    return {assessment.metric: found[assessment.metric]} | found


def _count(n: int, thing: str) -> str:
    return f"{n:,} {thing}" + "s" * (n != 1)


def _recipe(design: Design) -> str:
    facts = summary.describe(design)
    made = "A given matrix" if facts["status"] == "given" else f"Designed for {_GOALS[facts['objective']]}"
    under = "" if facts["constraint"] is None else f", under {facts['constraint']}"
    return f"{made}, on {facts['features']} features of {_count(design.schema.n_columns, 'column')}{under}."


def _conventions(design: Design) -> dict[str, dict[str, Any]]:
    return {"conventions": _CONVENTIONS | {"snr": _PHYSICAL if design.snr_db is None else _AT_SNR}}


def _limit_remarks(assessment: Assessment) -> Iterator[str]:
    if (limits := assessment.limits) is None or limits.capacity is None:
        return
    fano = "" if limits.fano_accuracy is None else f", and the Fano ceiling on accuracy is {limits.fano_accuracy:.3f}"
    yield f"Bounds: the channel's capacity is {limits.capacity * BITS_PER_NAT:.3f} bits{fano}."
    if (known := limits.known_class_accuracy) is not None:
        yield f"Reference, not a bound: an encoder that is told the true class reaches accuracy {known:.3f}."
    if (error := limits.pca_rmse) is not None:
        yield f"Reference, not a bound: linear PCA with optimal power has RMSE {error:.3g} on the training rows."


def _gradient_remark(check: GradientCheck) -> str:
    return (
        f"Gradient check: the analytic and autodiff gradients {'agree' if check.agrees else 'DISAGREE'}. "
        f"They differ by {check.difference:.2%}, which is {check.ratio:.2f} × their Monte Carlo error. "
        f"Autodiff has {check.variance_ratio:.1f} × the variance."
    )


def _design_panels(assessment: Assessment, test: Table) -> Iterator[Panel]:
    design, evaluation, few = assessment.design, assessment.evaluation, some_rows(test, _PLOTTED_ROWS)
    if assessment.baselines:
        better = "Higher" if assessment.classifies else "Lower"
        draw = partial(curves.plot_comparison, assessment=assessment)
        yield Panel("Beside the usual designs", f"{better} is better. Whiskers are one standard error.", draw)
    if few.labels is not None:
        plane = " Shown in the plane that best separates the class means." * (len(design.A) > 2)
        draw = partial(pictures.plot_measurements, design=design, x=few.x, labels=few.labels)
        yield Panel("Measurements by class", f"Held-out rows under noise.{plane}", draw)
        draw = partial(pictures.plot_confusion, design=design, evaluation=evaluation)
        yield Panel("Confusion", "Percent of each true class, over all noise draws.", draw)
    if "rmse" in _shown(assessment):
        draw = partial(
            pictures.plot_reconstructions, design=design, x=few.x, targets=few.targets, image_shape=test.image_shape
        )
        yield Panel("Reconstructions", "Held-out rows, from one draw of noisy measurements.", draw)
    caption = "The weight that each measurement gives to each " + (
        "column." if design.features.name == "linear" else f"{design.features.name} feature."
    )
    if summary.sites(design):
        caption = "The columns that are read."
    elif test.image_shape and len(design.A) > pictures.MOST_IMAGES:
        caption += f" Images show the first {pictures.MOST_IMAGES} rows."
    yield Panel("The rows of A", caption, partial(pictures.plot_rows, design=design, image_shape=test.image_shape))
    if len(design.record.history):
        yield Panel("Training", str(design.record.status), partial(curves.plot_training, design=design))
    part = f" On {ROBUSTNESS_ROWS:,} of the held-out rows." * (len(test.x) > ROBUSTNESS_ROWS)
    if assessment.by_snr_offset:
        draw = partial(curves.plot_robustness, assessment=assessment, against="snr")
        yield Panel("If the noise is not as designed", f"The decoder is not told of the difference.{part}", draw)
    if assessment.by_tolerance:
        draw = partial(curves.plot_robustness, assessment=assessment, against="tolerance")
        caption = "Averaged over devices with independent Gaussian errors, which the decoder does not know."
        yield Panel("If A is not built exactly", caption + part, draw)


def design_report(
    assessment: Assessment,
    test: Table,
    *,
    name: str = "",
    units: str | Mapping[str, str] | None = None,
    gradient_check: GradientCheck | None = None,
) -> Report:
    """The report on one design, given the rows that it was assessed on.

    Args:
        test: its `axis`, `image_shape` and `notes` are shown too.
        name: what the data is.
        units: of what is estimated: one for x or all targets, or one for each target's name. By default, what a
            target's name gives in brackets, as "fat (%)" does.
    """
    design, shown = assessment.design, _shown(assessment)
    physical, results = design.snr_db is None, summary.assessment_summary(assessment)
    rows = [
        [who, *map(_cell, _shown(assessment, one).values()), *[f"{one.snr_db:.1f}"] * physical]
        for who, one in assessment.contenders.items()
    ]
    caption = _FIGURES[assessment.metric]
    if assessment.baselines:
        equal = "noise" if physical else "energy and noise"
        caption += f" The baselines have the same {equal}, and decoders as strong as the design's."
    grid = Grid(
        "Held-out figures", ["Design", *map(METRICS.__getitem__, shown), *["SNR (dB)"] * physical], rows, caption
    )
    remarks = [*_limit_remarks(assessment), f"Stopping: {design.record.status}", *design.record.notes]
    if sites := summary.sites(design):
        remarks.insert(0, f"Columns read: {', '.join(sites)}.")
    if (
        len(targets := design.schema.target_columns or ()) > 1
        and (errors := assessment.evaluation.column_rmse) is not None
    ):
        each = (f"{target} {error:.3g}" for target, error in zip(targets, errors, strict=True))
        remarks.insert(0, f"RMSE of each target: {listing(each, most=20)}.")
    if gradient_check is not None:
        results["gradient_check"] = summary.gradient_summary(gradient_check)
        remarks.append(_gradient_remark(gradient_check))
    tiles = [Tile(METRICS[key], _rounded(one)[0], f"± {_rounded(one)[1]}, held out") for key, one in shown.items()]
    measured = round(assessment.evaluation.snr_db, 1) + 0
    tiles.append(Tile("SNR (dB)", f"{measured:.1f}", f"on {_count(len(test.x), 'held-out row')}"))
    title = _count(len(design.A), "measurement") + f" of {name}" * bool(name)
    title += "" if physical else f" at {design.snr_db:g} dB"
    panels = list(_design_panels(assessment, test))
    return Report(title, _recipe(design), results, tiles, [grid], panels, remarks, _conventions(design))


def _sweep_panels(assessments: Sequence[Assessment]) -> Iterator[Panel]:
    sweeps: dict[tuple[Literal["snr", "m"], str], list[Assessment]] = {}
    for one in assessments:
        sweeps.setdefault(("snr", f"SNR, with {_count(len(one.design.A), 'measurement')}"), []).append(one)
    for one in assessments:
        ratio = one.design.snr_db
        sweeps.setdefault(("m", "measurements" + ("" if ratio is None else f", at {ratio:g} dB")), []).append(one)
    for (against, title), curve in sweeps.items():
        if len(curve) > 1:
            draw = partial(curves.plot_sweep, assessments=curve, against=against)
            yield Panel(f"{METRICS[curve[0].metric]} against {title}", "Whiskers are one standard error.", draw)


def sweep_report(
    assessments: Sequence[Assessment],
    test: Table | None = None,
    *,
    name: str = "",
    units: str | Mapping[str, str] | None = None,
) -> Report:
    """The report on the designs of one sweep. The other arguments are those of `design_report`."""
    first, metric = assessments[0], assessments[0].metric
    own = [key for key in _shown(first) if key in (metric, "information_bits")]
    rivals = list(dict.fromkeys(who for one in assessments for who in list(one.contenders)[1:]))
    limit, title = ("fano_accuracy", "Fano ceiling") if first.classifies else ("pca_rmse", "Linear PCA (reference)")
    has_limit = getattr(first.limits, limit, None) is not None

    def row(one: Assessment) -> list[str]:
        design, others = one.design, one.contenders
        return [
            str(len(design.A)),
            f"{one.evaluation.snr_db:.1f}" if design.snr_db is None else f"{design.snr_db:g}",
            *(_cell(figures(one.evaluation)[key]) for key in own),
            *(_cell(figures(others[who])[metric]) if who in others else "" for who in rivals),
            *([_rounded({"value": getattr(one.limits, limit), "stderr": 0})[0]] if has_limit else []),
        ]

    header = ["m", "SNR (dB)", *(METRICS[key] for key in own), *rivals, *[title] * has_limit]
    caption = f"{_FIGURES[metric]} The baselines' columns give their {'accuracy' if first.classifies else 'RMSE'}."
    return Report(
        _count(len(assessments), "design") + f" for {name}" * bool(name),
        _recipe(first.design),
        {"designs": [summary.assessment_summary(one) for one in assessments]},
        [],
        [Grid("Held-out figures", header, [row(one) for one in assessments], caption)],
        list(_sweep_panels(assessments)),
        [f"Stopping: {reason}" for reason in dict.fromkeys(str(one.design.record.status) for one in assessments)],
        _conventions(first.design),
    )


def precoder_report(precoders: Sequence[Precoder], *, name: str = "") -> Report:
    """The report on the precoders of one channel. `name` says what they carry, and over what."""
    points = [summary.precoder_summary(one) for one in precoders]
    rows = [
        [f"{one['snr_db']:g}", *(_cell(one[f"{key}_bits"]) for key in PRECODER_CURVES), f"{one['capacity_bits']:.3f}"]
        for one in points
    ]
    caption = "Water-filling sends this alphabet over the channel's modes, with the powers that suit Gaussian inputs."
    antennas, streams = precoders[0].A.shape
    draw = partial(curves.plot_precoders, precoders=precoders)
    return Report(
        "Precoders" + f" for {name}" * bool(name),
        f"{_count(streams, 'stream')} from {_count(antennas, 'antenna')}, in bits per channel use.",
        {"precoders": points},
        [],
        [Grid("Bits per channel use", ["SNR (dB)", *PRECODER_CURVES.values(), "Gaussian capacity"], rows, caption)],
        [Panel("Information against SNR", "Each SNR has a precoder of its own.", draw)],
        [f"Stopping: {reason}" for reason in dict.fromkeys(one["stopping_reason"] for one in points)],
        {"conventions": dict(_PRECODING)},
    )
