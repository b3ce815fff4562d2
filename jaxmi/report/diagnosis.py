"""What a design's detector sees, and what each of its effects costs."""

import dataclasses
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from jaxmi import Data, Design, Gain, Light, Quantiser, SharedExposure, Shot, Stage, Tolerance
from jaxmi.assessment.baselines import objective_of
from jaxmi.effects.simulation import Effects, in_order, normals_from
from jaxmi.fitting.given import decoded
from jaxmi.fitting.job import Job, as_decoders
from jaxmi.fitting.judge import Candidate
from jaxmi.fitting.problem import Problem

TOLERANCES = {"gain": "gain error", "shift": "shift error", "entry": "entry error"}
_NEGLIGIBLE = 1e-9
_NAMES = {
    "SourceNoise": "noise in the scene",
    "Gain": "unknown brightness",
    "SharedExposure": "sharing one exposure",
    "Shot": "shot noise",
    "Quantiser": "the converter",
}


class Readings(NamedTuple):
    """A figure for each reading, or None where the device has no such effect."""

    photons: np.ndarray | None
    """The mean count, without the dark signal. A difference of two exposures has the photons of both."""
    clipped: np.ndarray | None
    """The share that lies outside the converter's range."""
    exposure_shares: np.ndarray | None


def _first(effects: Effects, kind: type) -> Any:
    return next((one for one in effects if isinstance(one, kind)), None)


def readings(design: Design, x: Any, seed: int) -> Readings:
    device, photons, clipped = design.device, None, None
    shot, converter, exposure = (_first(device.effects, kind) for kind in (Shot, Quantiser, SharedExposure))
    rows = design.schema.rows(x)
    if shot is not None:
        signals = (device.lit(device.features(part))[1] for _, part in rows.batches(device.width))
        light = sum((one.psi @ np.abs(one.A).T * one.brightness).sum(0) for one in signals)
        photons = light / (len(rows) * shot.quantum)
    if converter is not None:
        analogue = tuple(one for one in device.effects if one.stage < Stage.CONVERSION)
        before = dataclasses.replace(device, effects=analogue)
        y = before.measure(rows, normals_from(np.random.default_rng(seed)))[0]
        clipped = ((y < converter.low) | (y > converter.high)).mean(0)
    return Readings(photons, clipped, exposure and exposure.shares)


def own_tolerance(design: Design, kind: str) -> float:
    """The build error of this kind that a design allows for."""
    return float(np.linalg.norm([getattr(one, kind) for one in design.effects if isinstance(one, Tolerance)]))


def with_tolerance(effects: Effects, kind: str, size: float) -> Effects:
    """The effects with their build error of one kind set to this size."""
    tolerances = [one for one in effects if isinstance(one, Tolerance)]
    sizes = [{name: getattr(one, name) for name in TOLERANCES if name != kind} for one in tolerances] or [{}]
    sizes[0][kind] = size
    others = (one for one in effects if not isinstance(one, Tolerance))
    return (*(Tolerance(**one) for one in sizes if any(one.values())), *others)


def _without(effects: Effects, effect: Any) -> Effects:
    """What stands in for an effect keeps the readings' level, so that the converter's range still suits them."""
    others = tuple(one for one in effects if one is not effect)
    if isinstance(effect, Gain):
        return (*others, Light((effect.low * effect.high) ** 0.5))
    if isinstance(effect, Shot) and effect.dark:
        return (*others, Shot(_NEGLIGIBLE * effect.quantum, dark=effect.dark, paired=effect.paired))
    if isinstance(effect, SharedExposure) and effect.shares is not None and (old := _first(others, Quantiser)):
        wider = Quantiser(old.bits, old.low / effect.shares.min(), old.high / effect.shares.min())
        return tuple(wider if one is old else one for one in others)
    return others


def without_each(design: Design, can_refit: bool) -> Iterator[tuple[str, Effects, bool]]:
    """Each effect's name, the effects without it, and whether the Gaussian noise stays."""
    effects = design.effects
    for kind, name in TOLERANCES.items():
        if own_tolerance(design, kind):
            yield name, with_tolerance(effects, kind, 0.0), True
    seen: list[str] = []
    for one in effects:
        # A decoder that is not refitted would misread the brighter readings of an unshared exposure.
        if not isinstance(one, Tolerance | Light) and (can_refit or not isinstance(one, SharedExposure)):
            seen.append(name := _NAMES.get(type(one).__name__, type(one).__name__))
            yield name if seen.count(name) == 1 else f"{name} {seen.count(name)}", _without(effects, one), True
    if design.noise_cov.any():
        yield "read noise" if design.snr_db is None else "Gaussian noise", effects, False


def altered(design: Design, effects: Effects, has_noise: bool, train: Data | None) -> Design:
    """The design with another detector. Given the training rows, it gets a mixture decoder for that one."""
    noise_cov = design.noise_cov * (1 if has_noise else _NEGLIGIBLE)
    if train is None:
        device = dataclasses.replace(design.device, noise_cov=noise_cov, effects=in_order(effects))
        return dataclasses.replace(design, device=device)
    if not noise_cov.any():  # The last effect may be gone.
        variances = design.device.lit(design.features(train.sample.x[:256]))[0].var(0)
        noise_cov = np.diag(_NEGLIGIBLE * (variances + _NEGLIGIBLE * variances.max()))
    problem = Problem(len(design.A), design.snr_db, noise_cov, None, effects)
    job = Job(train, objective_of(design), design.record.seed, decoders=as_decoders("mixture"), source=problem.source)
    return decoded(job, problem, Candidate("given", design.features, design.A))
