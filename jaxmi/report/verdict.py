"""The sentences that a report leads with: what to build, how good it is, and what hurts it most."""

import math
from collections.abc import Iterator

from jaxmi import Evaluation, Status
from jaxmi.report import words
from jaxmi.report.assessment import Assessment
from jaxmi.report.diagnosis import own_tolerance
from jaxmi.report.hardware import Hardware
from jaxmi.report.settings import swept_settings
from jaxmi.report.words import Units

_SLIGHT = 0.02  # A relative change in the error that is too small to mention.
_FEW_ROWS = 0.002  # So is a change of class in this share of the rows, however small the error.
_FRAGILE = 1.25  # A build error that multiplies the error by this much calls for another design.
_CLIPS = 0.01  # The share of clipped readings that earns a warning,
_COARSE_BITS = 4  # unless the converter has this few bits, and so clips by design.
_MOST_NAMED, _MOST_PLACED = 8, 12


def change(error: float, reference: float) -> str:
    """How an error compares with another, such as "20% lower" or "3.1 times as high"."""
    if math.isclose(error, reference, rel_tol=5e-3):
        return "the same"
    if error >= 2 * reference:
        return f"{words.number(error / reference, digits=2)} times as high" if reference else "higher"
    return f"{max(abs(error / reference - 1), 0.01):.0%} {'higher' if error > reference else 'lower'}"


def cost(assessment: Assessment, without: Evaluation) -> str:
    """How the error changes when an effect is removed."""
    assert assessment.costs is not None
    error, whole = (assessment.error(one).value for one in (without, assessment.costs.whole))
    return "the same" if assessment.classifies and abs(error - whole) < _FEW_ROWS else change(error, whole)


def _figure(assessment: Assessment, error: float, units: Units) -> str:
    if assessment.classifies:
        return f"{error:.1%} of the rows wrong"
    name = "overall RMSE" if len(assessment.design.schema.target_columns or ()) > 1 else "RMSE"
    return f"{name} {words.amount(error, words.error_unit(assessment.design, units))}"


def _build(hardware: Hardware) -> str:
    design, noun, names = hardware.design, hardware.noun, hardware.names
    if design.record.status is Status.GIVEN:
        return f"This scores {hardware.size} that {'was' if len(design.A) == 1 else 'were'} given."
    cost = "" if hardware.costs is None else f", at a cost of {words.number(hardware.costs.sum(), digits=6)}"
    if hardware.places_on_axis and len(design.A) <= _MOST_PLACED:
        return f"{'Read' if noun == 'band' else 'Build'} {hardware.size} at {hardware.places_on_axis}{cost}."
    if names and len(names) <= _MOST_NAMED and noun not in ("pixel", "site"):
        return f"{'Read' if noun == 'input' else 'Use'} {hardware.size}{cost}: {words.series(names)}."
    verb = "Take" if noun == "measurement" else "Read" if hardware.sites else "Use" if names else "Build"
    return f"{verb} the {hardware.size} shown below{cost}."


def performance(assessment: Assessment, units: Units) -> str:
    """Such as "91.2% of the held-out rows get the right class, and 8.8% a wrong one"."""
    design, error = assessment.design, assessment.error().value
    if assessment.classifies:
        return f"{1 - error:.1%} of the held-out rows get the right class, and {error:.1%} a wrong one"
    targets, errors = words.targets(design, units), assessment.evaluation.column_rmse
    if not targets or errors is None:
        return f"the held-out rows are recovered with an RMSE of {words.amount(error, words.error_unit(design, units))}"
    each = (f"{words.amount(one, unit)} for {name}" for (name, unit), one in zip(targets, errors, strict=True))
    return f"the held-out RMSE is {words.series(each, 5)}"


def is_clear(assessment: Assessment) -> bool:
    """Whether the design and its best alternative differ by more than the standard error of independent figures."""
    ours, theirs = assessment.error(), assessment.error(assessment.alternative)
    return abs(ours.value - theirs.value) > math.hypot(ours.stderr, theirs.stderr)


def _comparison(assessment: Assessment, units: Units) -> Iterator[str]:
    if assessment.alternative is None:
        return
    ours, theirs = assessment.error().value, assessment.error(assessment.alternative).value
    gap = change(ours, theirs)
    link = "than" if gap.endswith("er") else "as"
    other = f"{assessment.best_alternative}, {_figure(assessment, theirs, units)}"
    if gap == "the same" or (ours < theirs and is_clear(assessment)):
        advice = ""
    else:
        advice = (
            ", so consider that one" if is_clear(assessment) else ", but the held-out rows cannot tell the two apart"
        )
    yield f"The error is {gap} {link} with {words.alternative(assessment.design)} ({other}){advice}."


def _costliest(assessment: Assessment) -> Iterator[str]:
    if (costs := assessment.costs) is None:
        return
    name, least = min(costs.without.items(), key=lambda item: assessment.error(item[1]).value)
    is_slight = assessment.error(least).value >= (1 - _SLIGHT) * assessment.error(costs.whole).value
    if is_slight or cost(assessment, least) == "the same":
        yield "No effect alone costs much."
    else:
        yield f"The effect that costs most is {name}: without it, the error would be {cost(assessment, least)}."


def _fragility(assessment: Assessment, units: Units) -> Iterator[str]:
    """Of each kind's least build error beyond what the design allows for, the one that hurts most."""
    design, found = assessment.design, []
    for against, kind in {"gain": "gain", "shift": "shift", "tolerance": "entry"}.items():
        curve, own = assessment.robustness[against], 0.0 if kind == "entry" else own_tolerance(design, kind)
        if (size := min((one for one in curve if one > own), default=None)) is not None:
            error, nominal = assessment.error(curve[size]).value, assessment.error(curve[own]).value
            cause = words.build_error(kind, size, assessment.axis)
            found.append(((error + 1e-300) / (nominal + 1e-300), cause, error, nominal))
    if not found:
        return
    ratio, cause, error, nominal = max(found)
    if ratio < 1 + _SLIGHT or (assessment.classifies and error - nominal < _FEW_ROWS):
        yield f"The error hardly changes with {' or with '.join(one[1] for one in found)}."
    else:
        result = f"With {cause}, the error would be {change(error, nominal)} ({_figure(assessment, error, units)})."
        remedy = " If the parts may be that far off, design again with that tolerance among the effects."
        yield f"Take care. {result}{remedy}" if ratio > _FRAGILE else result


def _clipping(assessment: Assessment) -> Iterator[str]:
    clipped, bits = assessment.readings.clipped, swept_settings(assessment.design)["bits"]
    if clipped is not None and bits is not None and clipped.max() > _CLIPS and bits > _COARSE_BITS:
        share = words.percent(clipped.max())
        yield f"Reading {clipped.argmax() + 1} falls outside the converter's range {share} of the time."


def verdict(assessment: Assessment, hardware: Hardware, units: Units) -> list[str]:
    result = [f"{words.capital(performance(assessment, units))}.", *_comparison(assessment, units)]
    costs = [*_costliest(assessment), *_clipping(assessment)]
    return list(filter(None, [_build(hardware), " ".join(result), " ".join(costs), *_fragility(assessment, units)]))
