"""The report on a sweep: what to build, what each setting buys, and where more stops paying."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from jaxmi.io import Table
from jaxmi.report import curves, summary, words
from jaxmi.report.assessment import Assessment
from jaxmi.report.hardware import Hardware
from jaxmi.report.page import Grid, Panel, Report
from jaxmi.report.reports import FIGURES, conventions, shown_figures
from jaxmi.report.settings import COUNTED, WORTHWHILE, curves_along, enough, phrase, swept_settings, title, varied
from jaxmi.report.verdict import change, is_clear, performance
from jaxmi.report.words import Units

_MOST_PANELS = 12
_MOST_SENTENCES = 4
_MOST_LISTED = 16
_NAMES = {"snr_db": "SNR", "noise_variance": "noise"}
_LIMITS = {
    "fano_accuracy": "Fano ceiling: a bound on the accuracy of any design with that energy.",
    "known_class_accuracy": "Class known: what an encoder reaches if it is told the true class. It is not a bound.",
}


def _settings(assessment: Assessment, keys: Sequence[str]) -> dict[str, Any]:
    return {key: value for key, value in swept_settings(assessment.design).items() if key in keys}


def _stops(assessments: Sequence[Assessment], key: str) -> list[dict[str, Any]]:
    """For each curve along the measurements or the bits, the fewest that are enough."""
    return [
        {"setting": key, "held": dict(held), "enough": swept_settings(enough(curve).design)[key]}
        | {"most_tried": swept_settings(curve[-1].design)[key]}
        for held, curve in curves_along(assessments, key).items()
    ]


def _paying(assessments: Sequence[Assessment], key: str, noun: str) -> str:
    def finding(stop: dict[str, Any]) -> str:
        fewest, most = (phrase({key: stop[which]}, noun) for which in ("enough", "most_tried"))
        if fewest == most:
            return f"more {title(key, noun).lower()} still pay, up to the {stop['most_tried']} that were tried."
        return f"there is little to gain from {most} over {fewest}."

    stops = _stops(assessments, key)
    if len(findings := set(map(finding, stops))) == 1:
        return words.capital(findings.pop())
    shown = stops if len(stops) <= _MOST_SENTENCES else [stops[0], stops[-1]]
    return " ".join(f"With {phrase(one['held'], noun)}, {finding(one)}" for one in shown)


def _comparison(assessments: Sequence[Assessment]) -> str:
    if not (rivalled := [one for one in assessments if one.alternative is not None]):
        return ""
    pairs = [(one.error().value, one.error(one.alternative).value) for one in rivalled]
    ahead = sum(ours < theirs and is_clear(one) for one, (ours, theirs) in zip(rivalled, pairs, strict=True))
    pairs.sort(key=lambda pair: (pair[0] + 1e-300) / (pair[1] + 1e-300))
    best, worst = change(*pairs[0]), change(*pairs[-1])
    span = best if best == worst else f"{best} at best and {worst} at worst"
    lead = f"The lead is clear for {ahead or 'none'} of the {words.count(len(pairs), 'design')}."
    return f"Beside {words.alternative(rivalled[0].design)}, the error is {span}. {lead}"


def _verdict(assessments: Sequence[Assessment], noun: str, units: Units) -> Iterator[str]:
    """It leads with the least hardware that is enough, in the conditions that give the least error."""
    keys = varied(assessments)
    conditions, counted = [key for key in keys if key not in COUNTED], ["measurements", *set(keys) & {"bits"}]
    best = min(assessments, key=lambda one: one.error().value)
    peers = [one for one in assessments if _settings(one, conditions) == _settings(best, conditions)]
    chosen = enough(sorted(peers, key=lambda one: [size or 64 for size in _settings(one, counted).values()]))
    where = f", at {phrase(_settings(chosen, conditions), noun)}" if conditions else ""
    yield f"With {phrase(_settings(chosen, counted), noun)}{where}, {performance(chosen, units)}."
    for key in keys:
        if key in COUNTED:
            yield _paying(assessments, key, noun)
            continue
        for curve in curves_along(assessments, key).values():
            if any(one is chosen for one in curve):
                others = [one for one in curve if one is not chosen][-_MOST_SENTENCES:]
                gaps = (
                    f"{change(one.error().value, chosen.error().value)} at {phrase(_settings(one, [key]), noun)}"
                    for one in others
                )
                yield f"The error is {words.series(gaps)}."
    yield _comparison(assessments)


def _panels(assessments: Sequence[Assessment], noun: str, units: Units) -> Iterator[Panel]:
    keys, metric = varied(assessments), summary.METRICS[assessments[0].metric]

    def panel(key: str, suffix: str, draw: Any) -> Panel:
        name = f"{noun}s" if key == "measurements" else _NAMES.get(key, key)
        caption = "Whiskers are one standard error."
        if key in COUNTED:
            caption += f" An error within {WORTHWHILE:.0%}, or one standard error, of the least counts as enough."
        return Panel(f"{metric} against {name}{suffix}", caption, partial(draw, against=key, units=units, noun=noun))

    for key in keys:
        if 1 < len(curves_along(assessments, key)) <= _MOST_PANELS:
            yield panel(key, "", partial(curves.plot_settings, assessments=assessments))
    for key in keys[:1]:
        for held, curve in list(curves_along(assessments, key).items())[:_MOST_PANELS]:
            suffix = f", with {phrase(dict(held), noun)}" if held else ""
            yield panel(key, suffix, partial(curves.plot_sweep, assessments=curve))


def _grids(assessments: Sequence[Assessment], hardware: list[Hardware], units: Units) -> Iterator[Grid]:
    first, metric, noun = assessments[0], assessments[0].metric, hardware[0].noun
    keys = ["measurements", *varied(assessments), *([] if first.design.snr_db is None else ["snr_db"])]

    def grid(name: str, rows: list[dict[str, str]], caption: str, is_text: bool = False) -> Grid:
        table = {
            title(key, noun): [
                "" if (at := swept_settings(one.design)[key]) is None else words.number(at) for one in assessments
            ]
            for key in keys
        }
        table |= {column: [one.get(column, "") for one in rows] for row in rows for column in row}
        return Grid.of(name, table, caption, len(table) if is_text else 1)

    def own(one: Assessment) -> dict[str, str]:
        (photons, clipped, _), shown = one.readings, shown_figures(one)
        cells = {} if photons is None else {"Photons in all": words.number(photons.sum())}
        cells |= {} if clipped is None else {"Clipped": words.percent(clipped.mean())}
        kinds = [key for key in (metric, "information_bits") if key in shown]
        return cells | {summary.metric_title(key, one.design, units): words.cell(shown[key]) for key in kinds}

    def beside(one: Assessment) -> dict[str, str]:
        cells = {who: words.cell(summary.figures(other)[metric]) for who, other in one.contenders.items()}
        ceiling = summary.telling_limits(one).get("fano_accuracy") if one.classifies else None
        return cells if ceiling is None else cells | {"Fano ceiling": f"{ceiling:.3f}"}

    yield grid("Held-out figures", list(map(own, assessments)), FIGURES[metric])
    choices = [one.places_on_axis or "; ".join(one.names) for one in hardware]
    if all(choices) and all(len(one.names) <= _MOST_LISTED for one in hardware):
        yield grid("What to build", [{"Chosen": one} for one in choices], "", is_text=True)
    if first.baselines:
        rivals = words.glossary(dict.fromkeys(name for one in assessments for name in one.baselines))
        telling = {name for one in assessments if one.classifies for name in summary.telling_limits(one)}
        caption = " ".join([rivals, *(text for name, text in _LIMITS.items() if name in telling)])
        name = f"{summary.metric_title(metric, first.design, units)} beside the usual designs"
        yield grid(name, list(map(beside, assessments)), caption)


def _methods(assessments: Sequence[Assessment], noun: str) -> list[str]:
    """Where the designs were found in different ways, the less common ways say which."""
    methods, keys = [words.method(one.design) for one in assessments], varied(assessments)
    usual = max(methods, key=methods.count)
    pairs = zip(assessments, methods, strict=True)
    return [
        usual,
        *(f"{how} This applies with {phrase(_settings(one, keys), noun)}." for one, how in pairs if how != usual),
    ]


def sweep_report(
    assessments: Sequence[Assessment], test: Table | None = None, *, name: str = "", units: Units = None
) -> Report:
    """The report on the designs of one sweep. The other arguments are those of `design_report`."""
    if not assessments:
        raise ValueError("assessments is empty. Give one for each design of the sweep.")
    hardware = [Hardware(one.design, one.axis, test.image_shape if test else None) for one in assessments]
    first, noun = assessments[0], hardware[0].noun
    stops = [stop for key in COUNTED for stop in _stops(assessments, key)]
    return Report(
        words.count(len(assessments), "design") + (f" for {name}" if name else ""),
        f"{words.recipe(first.design)} {words.detector(first.design, first.axis, varied(assessments))}",
        {"designs": list(map(summary.assessment_summary, assessments)), "stops_paying": stops},
        [],
        list(_grids(assessments, hardware, units)),
        list(_panels(assessments, noun, units)),
        [*_methods(assessments, noun), *first.notes],
        conventions(first.design),
        verdict=list(filter(None, _verdict(assessments, noun, units))),
        n_leading_panels=2,
    )
