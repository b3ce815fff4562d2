"""The settings that tell the designs of a sweep apart, and its curves along each."""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any

from jaxmi import Design, Light, Quantiser, Select
from jaxmi.report import words
from jaxmi.report.assessment import Assessment

WORTHWHILE = 0.05
"""The share of the error that more measurements or bits must save."""
COUNTED = ("measurements", "bits")
"""The settings that are paid for in hardware. The others are the conditions that it works in."""
LOGARITHMIC = ("light", "noise_variance")
_TITLES = {"snr_db": "SNR (dB)", "light": "Light (factor)", "noise_variance": "Noise variance", "bits": "Bits"}
_PHRASES = {"snr_db": "an SNR of {} dB", "light": "{} times the light", "noise_variance": "a noise variance of {}"}


def swept_settings(design: Design) -> dict[str, float | None]:
    """A design's "measurements", "snr_db", "light", "noise_variance" and "bits". One that it lacks is None.

    "measurements" counts sensors where they are chosen whole. "noise_variance" is the mean over the readings.
    """
    has_sites = isinstance(design.constraint, Select) and design.parameters is not None
    lights = [one.level for one in design.effects if isinstance(one, Light)]
    variance = float(f"{design.noise_cov.diagonal().mean():.12g}")  # A mean of equal numbers may differ from them.
    return {
        "measurements": len(design.parameters if has_sites else design.A),
        "snr_db": design.snr_db,
        "light": math.prod(lights) if lights else None,
        "noise_variance": variance if design.snr_db is None else None,
        "bits": min((one.bits for one in design.effects if isinstance(one, Quantiser)), default=None),
    }


def title(key: str, noun: str) -> str:
    return words.capital(f"{noun}s") if key == "measurements" else _TITLES[key]


def phrase(settings: Mapping[str, Any], noun: str) -> str:
    """Such as "4 filters and an SNR of 10 dB"."""

    def one(key: str, value: Any) -> str:
        if key in COUNTED:
            return "no converter" if value is None else words.count(value, "bit" if key == "bits" else noun)
        if value is None or (key, value) == ("light", 1):
            return "the light as given" if key == "light" else "another kind of noise"
        return _PHRASES[key].format(words.number(value))

    return words.series(itertools.starmap(one, settings.items())) if settings else ""


def varied(assessments: Sequence[Assessment]) -> list[str]:
    settings = [swept_settings(one.design) for one in assessments]
    return [key for key in settings[0] if len({one[key] for one in settings}) > 1]


def curves_along(assessments: Sequence[Assessment], key: str) -> dict[tuple, list[Assessment]]:
    """The designs that differ in this setting alone, in its order, by the names and values of the others that vary."""
    others, found = [one for one in varied(assessments) if one != key], dict[tuple, dict[float, Assessment]]()
    for one in assessments:
        settings = swept_settings(one.design)
        if (value := settings[key]) is not None:
            found.setdefault(tuple((name, settings[name]) for name in others), {}).setdefault(value, one)
    return {held: [curve[at] for at in sorted(curve)] for held, curve in found.items() if len(curve) > 1}


def enough(curve: Sequence[Assessment]) -> Assessment:
    """The first whose error is within `WORTHWHILE` of the least, or within its standard error."""
    least, stderr = min(one.error() for one in curve)
    return next(one for one in curve if one.error().value <= least + max(WORTHWHILE * least, stderr))
