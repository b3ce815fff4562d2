"""From a datasheet's words to the library's noise and effects."""

from collections.abc import Iterable
from typing import Any

import numpy as np

import jaxmi
from jaxmi import checks
from jaxmi.cli import own, quantities, side_files
from jaxmi.cli.commands import Fitting, Sweep
from jaxmi.cli.inputs import Columns
from jaxmi.cli.options import spelled
from jaxmi.cli.quantities import counts, numbers
from jaxmi.effects.quantiser import MOST_BITS

NOISES = "--noise-std, --noise-cov, --read-noise, --shot-noise or --bits"
_GAUSSIAN = ("noise_std", "noise_cov", "read_noise")
_SHOT = ("shot_noise", "quantum", "dark_signal", "paired")


def _given(options: Fitting, names: Iterable[str]) -> list[str]:
    return [spelled(name) for name in names if (value := vars(options).get(name)) is not None and value is not False]


def settings(options: Fitting) -> dict[str, list[Any]]:
    """The values of those options that a sweep can list, in the order in which `jaxmi.sweep` varies them."""
    found = {
        name: sorted(set(read(spelled(name), str(text))))
        for name, read in (("light", numbers), ("read_noise", numbers), ("bits", counts))
        if (text := getattr(options, name)) is not None
    }
    checks.positive("light", found.get("light", [1])[0])
    checks.not_negative("read_noise", found.get("read_noise", [0])[0])
    checks.count("bits", found.get("bits", [1])[-1], most=MOST_BITS)
    return found


def is_gaussian(options: Fitting) -> bool:
    """Whether the Gaussian noise is given in the data's units."""
    return bool(_given(options, _GAUSSIAN))


def is_noisy(options: Fitting) -> bool:
    """Whether anything keeps the readings from being exact."""
    gaussian = is_gaussian(options) and settings(options).get("read_noise", [1])[0] > 0
    return gaussian or bool(_given(options, (*_SHOT, "bits", "source_noise", "effect")))


def noise_cov(options: Fitting, sizes: Iterable[int]) -> np.ndarray | None:
    """Of a sweep over the read noise, the first. `sizes` are the numbers of readings, where they are known."""
    if len(flags := _given(options, _GAUSSIAN)) > 1:
        raise ValueError(f"Give {flags[0]} or {flags[1]}, not both.")
    if options.read_noise is not None:
        return np.square(settings(options)["read_noise"][0])
    if (text := options.noise_cov if options.noise_std is None else options.noise_std) is None:
        return None
    values = side_files.values(flags[0], text)[0].squeeze()
    if options.noise_std is not None and (values.ndim > 1 or values.min() <= 0):
        raise ValueError(f"--noise-std takes positive numbers, not {text}.")
    for m in sizes:
        if values.ndim and set(values.shape) != {m}:
            size = " x ".join(map(str, values.shape))
            hint = "To sweep it, use --read-noise." if isinstance(options, Sweep) else "Give one, or one for each."
            raise ValueError(f"{flags[0]} has {size} values, but there are {m} measurements. {hint}")
    return values if options.noise_std is None else values**2


def effects(options: Fitting, columns: Columns, sizes: list[int]) -> list[jaxmi.AbstractEffect]:
    """Of a sweep, without the light level and with the first depth."""
    found: list[jaxmi.AbstractEffect] = []
    if options.source_noise is not None:
        found.append(_source_noise(options.source_noise, columns))
    shift = quantities.shift("--shift", options.shift, columns.axis, columns.width)
    gain, entry = (quantities.share(spelled(name), getattr(options, name)) for name in ("gain_error", "entry_error"))
    if gain or shift or entry:
        found.append(jaxmi.Tolerance(gain, shift, entry))
    if options.brightness is not None:
        found.append(_brightness(options.brightness))
    if options.shares is not None or options.shared_exposure:
        shares = None if options.shares is None else numbers("--shares", options.shares)
        if shares and (others := [m for m in sizes if m != len(shares)]):
            raise ValueError(f"--shares has {len(shares)} values, but there are {others[0]} measurements.")
        found.append(jaxmi.SharedExposure(shares))
    if _given(options, _SHOT):
        quantum = 1.0 if options.quantum is None else options.quantum
        found.append(jaxmi.Shot(quantum, dark=options.dark_signal or 0.0, paired=bool(options.paired)))
    if options.bits is not None:
        found.append(jaxmi.Quantiser(settings(options)["bits"][0], *_full_scale(options)))
    elif options.full_scale is not None:
        raise ValueError("--full-scale is the range of a converter. Give its --bits too.")
    found += [own.instance("--effect", name, jaxmi.AbstractEffect, "YourEffect(0.1)") for name in options.effect or ()]
    if not isinstance(options, Sweep) and options.light is not None:
        found.append(jaxmi.Light(options.light))
    return found


def _source_noise(text: str, columns: Columns) -> jaxmi.SourceNoise:
    deviations = side_files.values("--source-noise", text)[0].real.squeeze()
    deviations = side_files.per_column("--source-noise", text, columns) if deviations.ndim else deviations
    if deviations.min() < 0:
        raise ValueError(f"--source-noise takes standard deviations, which are not negative, not {text}.")
    return jaxmi.SourceNoise(deviations**2)


def _brightness(text: str) -> jaxmi.Gain:
    example = "the least and the greatest factor, such as 0.5,2"
    if len(factors := quantities.ends("--brightness", text, example)) < 2 or factors[0] <= 0:
        raise ValueError(f"--brightness takes {example}, not {text!r}. A known factor is --light.")
    return jaxmi.Gain(*factors)


def _full_scale(options: Fitting) -> list[float]:
    if options.full_scale is None:
        return []
    example = "the greatest reading, or the least and the greatest such as -5,5"
    if len(ends := quantities.ends("--full-scale", options.full_scale, example)) == 2:
        return ends
    high = checks.positive("full_scale", ends[0])
    return [-high if _given(options, ("signed", "paired", "snr_db")) else 0.0, high]
