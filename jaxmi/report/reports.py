"""What the report on one design says and shows."""

import dataclasses
from collections.abc import Iterator
from functools import partial
from typing import Any

from jaxmi import Design, Evaluation, GradientCheck
from jaxmi.design.schema import target_rows
from jaxmi.io import Table
from jaxmi.report import columns, curves, parts, pictures, places, summary, words
from jaxmi.report.assessment import ROBUSTNESS_ROWS, Assessment, plotted_rows
from jaxmi.report.hardware import Hardware
from jaxmi.report.page import Grid, Panel, Report, Tile
from jaxmi.report.summary import BITS_PER_NAT, figures, metric_title
from jaxmi.report.verdict import cost, verdict
from jaxmi.report.words import Units

_MOST_TARGETS = 4
_MOST_LISTED_TARGETS = 40
FIGURES = {
    "accuracy": "Each figure is on held-out rows, ± one standard error. Information is a lower bound on what the "
    "readings tell about the class.",
    "rmse": "Each figure is on held-out rows, ± one standard error. RMSE is the root mean square error over all that "
    "is estimated.",
}
_CONVENTIONS = {
    "model": "Y = A ψ(X) + W, where W is Gaussian with mean zero. noise_cov is its covariance, not its deviation.",
    "units": "Information is in bits. ± is one standard error over held-out rows, or over their groups.",
}
_AT_SNR = "The noise has unit variance. The readings are centred, and their mean energy in training is m × SNR."
_PHYSICAL = "The noise is in the data's units and nothing is centred. The SNR is E‖A ψ‖² / tr noise_cov, mean included."
_WITH_EFFECTS = "The SNR is E‖A ψ‖² over the mean square of all that the noise and the effects change in it."


def shown_figures(assessment: Assessment, evaluation: Evaluation | None = None) -> dict[str, dict[str, float]]:
    """The figures worth a reader's time, with the one to judge by first."""
    found = figures(evaluation or assessment.evaluation)
    if assessment.classifies and assessment.design.schema.target_columns is None:
        del found["rmse"]
    return {assessment.metric: found[assessment.metric]} | found


def conventions(design: Design) -> dict[str, dict[str, Any]]:
    snr = _AT_SNR if design.snr_db is not None else _WITH_EFFECTS if design.effects else _PHYSICAL
    return {"conventions": _CONVENTIONS | {"snr": snr}}


def _limit_remarks(assessment: Assessment) -> Iterator[str]:
    limits = summary.telling_limits(assessment)
    if "capacity" in limits:
        yield f"Bound: readings of this energy and noise carry at most {limits['capacity'] * BITS_PER_NAT:.3f} bits."
    if "fano_accuracy" in limits:
        yield f"Bound: no such readings give an accuracy above {limits['fano_accuracy']:.3f}, the Fano ceiling."
    if (known := limits.get("known_class_accuracy")) is not None:
        yield f"Reference, not a bound: an encoder that is told the true class reaches accuracy {known:.3f}."


def _gradient_remark(check: GradientCheck) -> str:
    return (
        f"Gradient check: the analytic and autodiff gradients {'agree' if check.agrees else 'DISAGREE'}. "
        f"They differ by {check.difference:.2%}, which is {check.ratio:.2f} × their Monte Carlo error. "
        f"Autodiff has {check.variance_ratio:.1f} × the variance."
    )


def _tiles(assessment: Assessment, units: Units) -> Iterator[Tile]:
    design, errors = assessment.design, assessment.evaluation.column_rmse
    targets = words.targets(design, units)
    for key, one in shown_figures(assessment).items():
        if key == "rmse" and errors is not None and 1 < len(targets) <= _MOST_TARGETS:
            for (target, unit), error in zip(targets, errors, strict=True):
                yield Tile(f"RMSE of {target}", words.amount(error), f"in {unit}, held out" if unit else "held out")
        elif key != "log_loss_bits":
            yield Tile(metric_title(key, design, units), words.rounded(one)[0], f"± {words.rounded(one)[1]}, held out")
    if assessment.alternative is not None:
        remark = f"{summary.METRICS[assessment.metric]} with {assessment.best_alternative}"
        if not assessment.classifies and 1 < len(targets) <= _MOST_TARGETS:
            remark += f", over all targets, beside {words.amount(assessment.error().value)}"
        yield Tile("Best alternative", words.amount(assessment.figure(assessment.alternative).value), remark)
    if (photons := assessment.readings.photons) is not None:
        yield Tile("Photons", words.number(photons.sum()), "in all the readings of a row")
    if not design.effects:
        rows = words.count(assessment.evaluation.n_rows, "held-out row")
        yield Tile("SNR (dB)", f"{round(assessment.evaluation.snr_db, 1) + 0:.1f}", f"on {rows}")


def _figure_grid(assessment: Assessment, units: Units) -> Grid:
    design, contenders = assessment.design, assessment.contenders
    shown, table = [shown_figures(assessment, one) for one in contenders.values()], {"Design": list(contenders)}
    table |= {metric_title(key, design, units): [words.cell(one[key]) for one in shown] for key in shown[0]}
    if design.snr_db is None and not design.effects:
        table["SNR (dB)"] = [f"{one.snr_db:.1f}" for one in contenders.values()]
    caption = FIGURES[assessment.metric]
    if assessment.baselines:
        equal = "detector" if design.snr_db is None else "energy and noise"
        caption += f" The alternatives have the same {equal}, and each a decoder of its own, chosen by validation. "
        caption += words.glossary(assessment.baselines)
    if not all(one.buildable for one in assessment.baselines.values()):
        caption += " One that is not buildable breaks the constraint, and is there for scale."
    return Grid.of("Held-out figures", table, caption)


def _target_grid(assessment: Assessment, few: Table, units: Units) -> Iterator[Grid]:
    names, errors = assessment.design.schema.target_columns, assessment.evaluation.column_rmse
    if names is None or errors is None:
        return
    spreads = target_rows(few.targets, len(few.x), names)[0:].std(0)
    rows = [
        [name, words.amount(error, unit), words.amount(spread, unit)]
        for (name, unit), error, spread in zip(words.targets(assessment.design, units), errors, spreads, strict=True)
    ]
    caption = "The spread is the standard deviation of the true values: the RMSE of a guess that ignores the readings."
    if len(rows) > _MOST_LISTED_TARGETS:
        caption += f" These are the first {_MOST_LISTED_TARGETS} targets."
    yield Grid("Each target", ["Target", "RMSE", "Spread"], rows[:_MOST_LISTED_TARGETS], caption)


def _cost_grid(assessment: Assessment, units: Units) -> Iterator[Grid]:
    if (costs := assessment.costs) is None:
        return
    metric = assessment.metric
    rows = [["With every effect", words.cell(figures(costs.whole)[metric]), ""]] + [
        [f"Without {name}", words.cell(figures(one)[metric]), cost(assessment, one)]
        for name, one in sorted(costs.without.items(), key=lambda item: assessment.error(item[1]).value)
    ]
    caption = "Each effect alone is removed, and the parts stay as designed. " + (
        "Every row has a quick decoder that is fitted for its device, so the first may differ from the headline, "
        "and a change of a few per cent may be chance."
        if costs.refitted
        else "Without the training rows the decoder is not refitted, so an effect may cost more than this shows."
    )
    header = ["Device", metric_title(metric, assessment.design, units), "The error is"]
    yield Grid("What each effect costs", header, rows, caption)


def _hardware_panel(assessment: Assessment, hardware: Hardware, few: Table) -> Panel:
    design, noun, shape = hardware.design, hardware.noun, hardware.image_shape
    title = f"The {noun}s" if len(hardware.names or design.A) > 1 else f"The {noun}"
    if hardware.sites:
        if shape:
            caption = "On the mean image."
        elif columns.plane_of(design) is not None:
            caption = "On the map of all the sites."
        else:
            caption = f"Over the mean of each {'third of the held-out rows' if few.labels is None else 'class'}."
            if assessment.sites and columns.is_spectrum(design, few, hardware.axis):
                caption += " Shading marks the neighbours that would do as well."
        draw = partial(places.plot_sites, design=design, table=few, sites=assessment.sites, axis=hardware.axis)
        return Panel(title, caption, draw)
    caption = {
        "filter": "How much each lets through.",
        "part": "Their curves, from the catalogue.",
        "mask": "What each lets through, in order from the top left." if shape else "What each lets through.",
    }.get(noun, "The weight that each gives to each column.")
    if design.features.name != "linear":
        caption = f"The weight that each gives to each {design.features.name} feature."
    elif shape and len(design.A) > pictures.MOST_IMAGES:
        caption += f" These are the first {pictures.MOST_IMAGES}."
    return Panel(title, caption, partial(pictures.plot_rows, design=design, image_shape=shape, axis=hardware.axis))


def _result_panels(assessment: Assessment, hardware: Hardware, few: Table, units: Units) -> Iterator[Panel]:
    design = assessment.design
    if assessment.baselines:
        better = "Higher" if assessment.classifies else "Lower"
        draw = partial(curves.plot_comparison, assessment=assessment, units=units)
        yield Panel("Beside the usual designs", f"{better} is better. Whiskers are one standard error.", draw)
    if few.labels is not None:
        plane = " Shown in the plane that best separates the class means." if len(design.A) > 2 else ""
        draw = partial(pictures.plot_measurements, design=design, x=few.x, labels=few.labels)
        yield Panel("Measurements by class", f"Held-out rows under noise.{plane}", draw)
        draw = partial(pictures.plot_confusion, design=design, evaluation=assessment.evaluation)
        yield Panel("Confusion", "Percent of each true class, over all noise draws.", draw)
    if "rmse" in shown_figures(assessment):
        draw = partial(pictures.plot_reconstructions, design=design, x=few.x, targets=few.targets, units=units)
        caption, targets = "Held-out rows, from one draw of noisy readings.", words.targets(design)
        for at, (name, _) in enumerate(targets[:_MOST_TARGETS]):
            yield Panel(f"Estimates of {name}", caption, partial(draw, target=at))
        if not targets:
            yield Panel("Reconstructions", caption, partial(draw, image_shape=few.image_shape, axis=hardware.axis))


def _robustness_panels(assessment: Assessment, noun: str, units: Units) -> Iterator[Panel]:
    part = f" On {ROBUSTNESS_ROWS:,} of the held-out rows." if assessment.evaluation.n_rows > ROBUSTNESS_ROWS else ""
    own = "has a random error of its own, with this standard deviation, which the decoder does not know."
    texts = {
        "gain": ("If the gains are off", f"Each {noun}'s gain {own}"),
        "shift": (f"If the {noun}s are shifted", f"Each {noun}'s position {own}"),
        "tolerance": ("If single values are off", f"Each value of each {noun} {own}"),
        "snr": ("If the noise is not as designed", "Only the Gaussian noise changes, and the decoder is not told."),
    }
    for against, (title, caption) in texts.items():
        if assessment.robustness[against] and (against != "snr" or assessment.design.noise_cov.any()):
            draw = partial(curves.plot_robustness, assessment=assessment, against=against, units=units)
            yield Panel(title, caption + part, draw)


def design_report(
    assessment: Assessment,
    test: Table,
    *,
    name: str = "",
    units: Units = None,
    gradient_check: GradientCheck | None = None,
) -> Report:
    """The report on one design, given the rows that it was assessed on.

    Args:
        test: its `axis`, `image_shape` and `notes` are shown too.
        name: what the data is.
        units: of what is estimated: one for x or all targets, or one for each target's name. By default, what a
            target's name gives in brackets, as "fat (%)" does.
    """
    design, few = assessment.design, plotted_rows(assessment.design, test)
    hardware = Hardware(design, columns.axis_of(design, test), test.image_shape)
    sentences = verdict(assessment, hardware, units)
    results = summary.assessment_summary(assessment) | {"verdict": sentences}
    remarks = [words.method(design), *dict.fromkeys((*assessment.notes, *test.notes)), *_limit_remarks(assessment)]
    if gradient_check is not None:
        results["gradient_check"] = dataclasses.asdict(gradient_check) | {
            "ratio": gradient_check.ratio,
            "agrees": gradient_check.agrees,
        }
        remarks.append(_gradient_remark(gradient_check))
    grids = [
        *parts.grids(assessment, hardware),
        _figure_grid(assessment, units),
        *_target_grid(assessment, few, units),
        *_cost_grid(assessment, units),
    ]
    panels = [
        _hardware_panel(assessment, hardware, few),
        *_result_panels(assessment, hardware, few, units),
        *_robustness_panels(assessment, hardware.noun.replace("sensor", "reading"), units),
    ]
    if len(design.record.history):
        caption = "The search's own estimate of its objective, and a running mean. It is not a held-out figure."
        panels.append(Panel("Training", caption, partial(curves.plot_training, design=design)))
    return Report(
        hardware.size
        + (f" for {name}" if name else "")
        + ("" if design.snr_db is None else f" at {design.snr_db:g} dB"),
        f"{words.recipe(design)} {words.detector(design, hardware.axis)}",
        results,
        list(_tiles(assessment, units)),
        grids,
        panels,
        remarks,
        conventions(design),
        verdict=sentences,
        n_leading_panels=2,
    )
