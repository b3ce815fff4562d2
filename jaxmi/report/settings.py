"""The settings that tell the designs of a sweep apart."""

import math

from jaxmi import Design, Light, Quantiser, Select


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
