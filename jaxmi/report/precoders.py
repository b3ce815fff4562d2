"""The report on the precoders of one channel."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from matplotlib.axes import Axes

from jaxmi import Precoder
from jaxmi.report import words
from jaxmi.report.curves import curve
from jaxmi.report.page import Grid, Panel, Report
from jaxmi.report.style import INK, colours, frame, legend
from jaxmi.report.summary import BITS_PER_NAT, in_bits

_CURVES = {"information": "jaxmi", "no_precoding": "No precoding", "water_filling": "Water-filling"}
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


def plot_precoders(ax: Axes, precoders: Sequence[Precoder]) -> None:
    """Bits per channel use against SNR, beside no precoding, water-filling and the Gaussian capacity."""
    ordered = sorted(precoders, key=lambda one: one.snr_db)
    for (field, label), colour in zip(_CURVES.items(), colours(3), strict=True):
        curve(ax, {one.snr_db: in_bits(getattr(one, field)) for one in ordered}, colour, label, bold=label == "jaxmi")
    capacity = [one.capacity * BITS_PER_NAT for one in ordered]
    ax.plot([one.snr_db for one in ordered], capacity, "_--", color=INK, lw=1.2, label="Gaussian capacity (bound)")
    most = max(float(one.information.value) for one in ordered) * BITS_PER_NAT
    ax.set_ylim(0, 1.08 * max(min(capacity[-1], 1.4 * most), capacity[0]))
    frame(ax, "SNR (dB)", "Bits per channel use")
    legend(ax)


def _summary(precoder: Precoder) -> dict[str, Any]:
    return (
        {"snr_db": precoder.snr_db, "noise_cov": precoder.noise_cov}
        | {f"{name}_bits": in_bits(getattr(precoder, name)) for name in _CURVES}
        | {"capacity_bits": precoder.capacity * BITS_PER_NAT, "stopping_reason": str(precoder.status)}
    )


def _cell(value: float, stderr: float) -> str:
    return f"{value:.3f} ± {max(stderr, 0.001):.3f}"


def _lead(point: dict[str, Any]) -> tuple[float, str]:
    """The bits by which the precoder beats the better alternative, and its name."""
    other = max(("no_precoding", "water_filling"), key=lambda key: point[f"{key}_bits"]["value"])
    return point["information_bits"]["value"] - point[f"{other}_bits"]["value"], _CURVES[other].lower()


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
    points = [_summary(one) for one in precoders]
    rows = [
        [f"{one['snr_db']:g}"] + [_cell(**one[f"{key}_bits"]) for key in _CURVES] + [f"{one['capacity_bits']:.3f}"]
        for one in points
    ]
    antennas, streams = precoders[0].A.shape
    draw = partial(plot_precoders, precoders=precoders)
    return Report(
        f"Precoders for {name}" if name else "Precoders",
        f"{words.count(streams, 'stream')} from {words.count(antennas, 'antenna')}, in bits per channel use.",
        {"precoders": points},
        [],
        [Grid("Bits per channel use", ["SNR (dB)", *_CURVES.values(), "Gaussian capacity"], rows, _CAPTION)],
        [Panel("Information against SNR", "Each SNR has a precoder of its own.", draw)],
        list(dict.fromkeys(one["stopping_reason"] for one in points)),
        {"conventions": dict(_CONVENTIONS)},
        verdict=_verdict(points),
        n_leading_panels=1,
    )
