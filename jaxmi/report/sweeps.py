"""The report on a sweep: what each setting buys, and where more stops paying."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from jaxmi.io import Table
from jaxmi.report import curves, summary, words
from jaxmi.report.assessment import Assessment
from jaxmi.report.page import Grid, Panel, Report
from jaxmi.report.reports import FIGURES, conventions, shown_figures
from jaxmi.report.settings import SETTINGS, WORTHWHILE, curves_along, enough, phrase, swept_settings, varied
from jaxmi.report.summary import figures
from jaxmi.report.verdict import change, is_clear, performance
from jaxmi.report.words import Units

_MOST_PANELS = 12
_MOST_SENTENCES = 4
_COUNTED = ("measurements", "bits")


def _at(settings: dict[str, Any], noun: str) -> str:
    return words.series(phrase(key, value, noun) for key, value in settings.items())


def _stops(assessments: Sequence[Assessment]) -> list[dict[str, Any]]:
    """For each curve along the measurements or the bits, the fewest that are enough."""
    return [
        {"setting": key, "held": dict(held), "enough": swept_settings(enough(curve).design)[key]}
        | {"most_tried": swept_settings(curve[-1].design)[key]}
        for key in _COUNTED
        for held, curve in curves_along(assessments, key).items()
    ]


def _paying(stop: dict[str, Any], noun: str) -> str:
    thing, fewest, most = noun if stop["setting"] == "measurements" else "bit", stop["enough"], stop["most_tried"]
    where = f"at {_at(stop['held'], noun)}, " if stop["held"] else ""
    if fewest == most:
        return words.capital(f"{where}more {thing}s still pay, up to the {most} that were tried.")
    return words.capital(f"{where}another {thing} stops paying after {fewest}.")


def _verdict(assessments: Sequence[Assessment], noun: str, units: Units) -> Iterator[str]:
    best, keys = min(assessments, key=lambda one: one.error().value), varied(assessments) or ["measurements"]
    settings = {key: swept_settings(best.design)[key] for key in keys}
    yield f"The least error is with {_at(settings, noun)}: {performance(best, units)}."
    for key in _COUNTED:
        stops = [one for one in _stops(assessments) if one["setting"] == key]
        if len(stops) > _MOST_SENTENCES:
            stops = [stops[0], stops[-1]]
        if stops:
            yield " ".join(_paying(one, noun) for one in stops)
    gaps = [
        (one.error().value, one.error(one.baselines[name].evaluation).value, is_clear(one, name))
        for one in assessments
        if (name := one.best_alternative) is not None
    ]
    if gaps:
        gaps.sort(key=lambda gap: (gap[0] + 1e-300) / (gap[1] + 1e-300))
        low, high = (change(*gap[:2]) for gap in (gaps[0], gaps[-1]))
        ahead = sum(ours < theirs and clear for ours, theirs, clear in gaps)
        span = low if low == high else f"from {low} to {high}"
        yield f"Beside {words.alternative(best.design)}, the error is {span}: clearly lower in {ahead} of {len(gaps)}."


def _panels(assessments: Sequence[Assessment], noun: str, units: Units) -> Iterator[Panel]:
    keys, metric = varied(assessments), summary.METRICS[assessments[0].metric]
    ring = f" A ring marks the fewest whose error is within {WORTHWHILE:.0%}, or one standard error, of the least."

    def panel(key: str, suffix: str, draw: Any) -> Panel:
        name = f"{noun}s" if key == "measurements" else SETTINGS[key].name
        caption = "Whiskers are one standard error." + ring * (key in _COUNTED)
        return Panel(f"{metric} against {name}{suffix}", caption, partial(draw, against=key, units=units, noun=noun))

    for key in keys if len(keys) > 1 else ():
        if 1 < len(curves_along(assessments, key)) <= _MOST_PANELS:
            yield panel(key, "", partial(curves.plot_settings, assessments=assessments))
    along = (item for key in keys for item in ((key, *one) for one in curves_along(assessments, key).items()))
    for key, held, curve in [one for one in along if one[0] == keys[0]][:_MOST_PANELS]:
        yield panel(key, f", at {_at(dict(held), noun)}" if held else "", partial(curves.plot_sweep, assessments=curve))


def _grid(assessments: Sequence[Assessment], noun: str, units: Units) -> Grid:
    first, metric = assessments[0], assessments[0].metric
    keys = dict.fromkeys(["measurements", *["snr_db"] * (first.design.snr_db is not None), *varied(assessments)])

    def row(one: Assessment) -> dict[str, str]:
        settings, (photons, clipped, _) = swept_settings(one.design), one.readings
        cells = {SETTINGS[key].title: "" if settings[key] is None else f"{settings[key]:g}" for key in keys}
        cells = {words.capital(f"{noun}s"): cells.pop(SETTINGS["measurements"].title)} | cells
        cells |= {} if photons is None else {"Photons in all": words.number(photons.sum())}
        cells |= {} if clipped is None else {"Clipped": words.percent(clipped.mean())}
        own = {key: value for key, value in shown_figures(one).items() if key in (metric, "information_bits")}
        cells |= {summary.metric_title(key, one.design, units): words.cell(value) for key, value in own.items()}
        cells |= {who: words.cell(figures(other)[metric]) for who, other in list(one.contenders.items())[1:]}
        ceiling = summary.telling_limits(one).get("fano_accuracy") if first.classifies else None
        return cells if ceiling is None else cells | {"Fano ceiling": f"{ceiling:.3f}"}

    rows = list(map(row, assessments))
    header = sorted(dict.fromkeys(name for one in rows for name in one), key=lambda name: name == "Fano ceiling")
    rivals = words.glossary(dict.fromkeys(name for one in assessments for name in one.baselines))
    caption = f" The alternatives' columns give their {'accuracy' if first.classifies else 'RMSE'}. {rivals}"
    caption += " Fano ceiling: a bound on the accuracy of any design with that energy." * ("Fano ceiling" in header)
    cells = [[one.get(name, "") for name in header] for one in rows]
    return Grid("Held-out figures", header, cells, FIGURES[metric] + caption * bool(first.baselines))


def sweep_report(
    assessments: Sequence[Assessment], test: Table | None = None, *, name: str = "", units: Units = None
) -> Report:
    """The report on the designs of one sweep. The other arguments are those of `design_report`."""
    if not assessments:
        raise ValueError("assessments is empty. Give one for each design of the sweep.")
    first = assessments[0]
    noun = words.noun(first.design, first.axis, test.image_shape if test else None)
    return Report(
        words.count(len(assessments), "design") + f" for {name}" * bool(name),
        f"{words.recipe(first.design)} {words.detector(first.design, first.axis, varied(assessments))}",
        {"designs": list(map(summary.assessment_summary, assessments)), "stops_paying": _stops(assessments)},
        [],
        [_grid(assessments, noun, units)],
        list(_panels(assessments, noun, units)),
        [*dict.fromkeys(words.method(one.design) for one in assessments), *first.notes],
        conventions(first.design),
        verdict=list(_verdict(assessments, noun, units)),
        n_leading_panels=2,
    )
