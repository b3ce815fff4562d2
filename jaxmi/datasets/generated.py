"""Recovery data that needs no outside source."""

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter
from scipy.special import expit

from jaxmi.io import Axis, Table

_SIDE = 128
_PATCH = 8
_LEAVES = 250
_RADII = (4.0, 64.0)
_WAVELENGTHS = np.arange(400, 701, 5)


def _dead_leaves(rng: np.random.Generator) -> np.ndarray:
    """Shaded discs that hide one another. Radii of density r⁻³ make the image alike at every scale, as a scene is."""
    image, roughness = np.full((_SIDE, _SIDE), rng.uniform(0.1, 0.9)), np.zeros((_SIDE, _SIDE))
    for radius in rng.uniform(_RADII[1] ** -2, _RADII[0] ** -2, _LEAVES) ** -0.5:
        offsets = np.arange(_SIDE) - rng.uniform(0, _SIDE, (2, 1))
        near = np.abs(offsets) < radius
        down, across, window = offsets[0, near[0]], offsets[1, near[1]], np.ix_(*near)
        inside = np.hypot(down[:, None], across) < radius
        slope = rng.normal(0, 0.06, 2) / radius
        grey = rng.uniform(0.1, 0.9) + slope[0] * down[:, None] + slope[1] * across
        image[window] = np.where(inside, grey, image[window])
        roughness[window] = np.where(inside, rng.exponential(0.08), roughness[window])
    image += roughness * gaussian_filter(rng.standard_normal(image.shape), rng.uniform(0.5, 1.5, 2))
    return gaussian_filter(image, rng.uniform(0.5, 1.2)).clip(0, 1)


def patches(n_images: int, *, seed: int) -> Table:
    """Every 8 × 8 patch of some 128 × 128 dead-leaves images with texture and blur, in random order."""
    rng, across = np.random.default_rng(seed), _SIDE // _PATCH
    images = np.array([_dead_leaves(rng) for _ in range(n_images)])
    cut = images.reshape(n_images, across, _PATCH, across, _PATCH).swapaxes(2, 3).reshape(-1, _PATCH**2)
    return Table(rng.permutation(cut), image_shape=(_PATCH, _PATCH))


def spectra(n_rows: int, *, seed: int) -> Table:
    """Reflectances of random mixtures of twelve pigments on a white base, by the Kubelka-Munk law.

    Each pigment absorbs in a band or beyond an edge. The pigments are the same for every seed.
    """
    middles, widths = np.linspace(410, 690, 8)[:, None], np.array([35, 22, 40, 26, 45, 24, 38, 30])[:, None]
    bands = np.exp(-0.5 * np.square((_WAVELENGTHS - middles) / widths))
    edges = expit((np.array([450, 500, 550, 600])[:, None] - _WAVELENGTHS) / 12)
    pigments, rng = np.vstack([bands, edges]), np.random.default_rng(seed)
    amounts = rng.dirichlet(np.full(len(pigments), 0.25), n_rows) * rng.lognormal(1.0, 1.0, (n_rows, 1))
    ratio = amounts @ pigments + rng.lognormal(-2.5, 1.2, (n_rows, 1))
    reflectance = 0.02 + 0.93 * (1 + ratio - np.sqrt(ratio * (ratio + 2)))
    reflectance += rng.normal(0, 0.001, reflectance.shape)
    axis = Axis(_WAVELENGTHS.astype(float), "Wavelength", "nm")
    return Table(pd.DataFrame(reflectance.clip(0, 1), columns=_WAVELENGTHS.astype(str)), axis=axis)
