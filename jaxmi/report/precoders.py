"""The report on the precoders of one channel."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from jaxmi import Precoder
from jaxmi.report import curves, summary, words
from jaxmi.report.page import Grid, Panel, Report
from jaxmi.report.summary import PRECODER_CURVES

_SLIGHT_BITS = 0.01
_CONVENTIONS = {
    "model": "Y = H A s + W, with symbols of unit energy, ‖A‖² = 1, and circular complex noise of variance noise_cov.",
    "snr": "Total transmit power over the noise at one receiver: 1 / noise_cov. The gain of H comes on top.",
    "units": "Information is in bits per channel use. ± is one Monte Carlo standard error.",
}
_CAPTION = (
    "No precoding sends each stream from its own antenna, at equal power. Water-filling sends this alphabet over the "
    "channel's modes, with the powers that suit Gaussian inputs. The Gaussian capacity is a bound on any alphabet."
)


def _cell(value: float, stderr: float) -> str:
    return f"{value:.3f} ± {max(stderr, 0.001):.3f}"


def _lead(point: dict[str, Any]) -> tuple[float, str]:
    """The bits by which the precoder beats the better alternative, and its name."""
    other = max(("no_precoding", "water_filling"), key=lambda key: point[f"{key}_bits"]["value"])
    return point["information_bits"]["value"] - point[f"{other}_bits"]["value"], PRECODER_CURVES[other].lower()


def _verdict(points: list[dict[str, Any]]) -> list[str]:
    best = max(points, key=_lead)
    (lead, other), bits = _lead(best), best["information_bits"]["value"]
    if lead < _SLIGHT_BITS:
        return [f"These precoders gain under {_SLIGHT_BITS} bits on the better of water-filling and no precoding."]
    level = [f"{one['snr_db']:g}" for one in points if _lead(one)[0] < _SLIGHT_BITS]
    return [
        f"Precoding pays most at {best['snr_db']:g} dB, where it carries {bits:.2f} bits per channel use.",
        f"That is {lead:.2f} bits more than the best alternative there, {other}."
        + (f" At {words.series(level)} dB it gains under {_SLIGHT_BITS} bits." if level else ""),
    ]


def precoder_report(precoders: Sequence[Precoder], *, name: str = "") -> Report:
    """The report on the precoders of one channel. `name` says what they carry, and over what."""
    points = [summary.precoder_summary(one) for one in precoders]
    rows = [
        [f"{one['snr_db']:g}"]
        + [_cell(**one[f"{key}_bits"]) for key in PRECODER_CURVES]
        + [f"{one['capacity_bits']:.3f}"]
        for one in points
    ]
    antennas, streams = precoders[0].A.shape
    draw = partial(curves.plot_precoders, precoders=precoders)
    return Report(
        "Precoders" + f" for {name}" * bool(name),
        f"{words.count(streams, 'stream')} from {words.count(antennas, 'antenna')}, in bits per channel use.",
        {"precoders": points},
        [],
        [Grid("Bits per channel use", ["SNR (dB)", *PRECODER_CURVES.values(), "Gaussian capacity"], rows, _CAPTION)],
        [Panel("Information against SNR", "Each SNR has a precoder of its own.", draw)],
        list(dict.fromkeys(one["stopping_reason"] for one in points)),
        {"conventions": dict(_CONVENTIONS)},
        verdict=_verdict(points),
        n_leading_panels=1,
    )
