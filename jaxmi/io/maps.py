"""Maps that give each pixel of a cube its class, group or target."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from jaxmi.io import tiff
from jaxmi.io.envi import envi_header, load_envi
from jaxmi.io.guards import MAX_VALUES, Refusal, check_size, reading
from jaxmi.io.matrix import read_matrix
from jaxmi.io.raster import Raster
from jaxmi.io.tabular import TEXT_SUFFIXES
from jaxmi.io.variables import SUFFIXES, Variables, split_variable

_TOP_CODES = (2**8 - 1, 2**16 - 1)  # Many tools mark unlabelled pixels with the largest integer.


def load_map(key: str, cube: Path, variables: Mapping[str, np.ndarray | None]) -> Raster:
    """The map that `key` names: a variable of the cube's file, another file, or FILE.mat:VARIABLE."""
    if (array := variables.get(key)) is not None:
        return Raster(array)
    name, variable = split_variable(key)
    path = next(filter(Path.is_file, (name, cube.parent / name)), None)
    if path is None:
        raise Refusal(f"a cube has no columns, and there is no file or array {key!r}; give a map of its pixels")
    with reading(path):
        if (suffix := path.suffix.lower()) in SUFFIXES:
            return Raster(Variables(path).main(variable)[0])
        if suffix in TEXT_SUFFIXES:
            return Raster(read_matrix(path, header=False)[0])
        if suffix in tiff.SUFFIXES:
            return tiff.load_tiff(path)
        if suffix in (".png", ".bmp", ".gif", ".pgm"):
            with Image.open(path, formats=("PNG", "BMP", "GIF", "PPM")) as image:
                check_size(image.width * image.height, MAX_VALUES, "pixels")
                return Raster(np.asarray(image.convert("RGBA") if image.mode == "LA" else image))
        if envi_header(path) and isinstance(raster := load_envi(path), Raster):
            return raster
        raise Refusal("unknown format for a map; give PNG, TIFF, ENVI, .npy, .npz, .mat or .csv (JPEG blurs classes)")


def target_names(keys: Sequence[str]) -> list[str]:
    """Each map's name as a target: its variable, or else its file's stem. Maps of one name keep their whole keys."""
    names = [variable or path.stem for path, variable in map(split_variable, keys)]
    return [name if names.count(name) == 1 else key for name, key in zip(names, keys, strict=True)]


def is_coloured(raster: Raster) -> bool:
    """Whether a map is painted in RGB or RGBA."""
    return raster.values.ndim == 3 and raster.values.shape[2] in (3, 4) and raster.values.dtype == np.uint8


def plane(raster: Raster, key: str) -> np.ndarray:
    """One number for each pixel: NaN where the map has no data, and 0xRRGGBB for a colour."""
    values = raster.values.astype(float)
    if is_coloured(raster):
        opaque = values[..., 3] > 0 if values.shape[2] == 4 else True
        values = np.where(opaque, values[..., :3] @ [2**16, 2**8, 1], np.nan)
    elif values.ndim == 3 and 1 in values.shape:
        values = values.squeeze(2 if values.shape[2] == 1 else values.shape.index(1))
    if values.ndim != 2:
        raise Refusal(f"the map {key!r} has shape {values.shape}; save one value for each pixel")
    return np.where(values == raster.no_data, np.nan, values)


def unlabelled_codes(values: np.ndarray, key: str) -> list[float]:
    """The values of a label map that mark no class: any negative ones, or else 0 or the largest integer."""
    present = np.unique(values[np.isfinite(values)])
    if len(present) and present[0] < 0:
        return present[present < 0].tolist()
    if len(present) > 2 and present[-1] in _TOP_CODES and present[-2] < present[-1] / 2:
        if present[0] == 0:
            raise Refusal(f"in {key!r} either 0 or {present[-1]:g} could mark no class", "set `unlabelled`")
        return [present[-1]]
    return [0]


def class_names(values: np.ndarray, raster: Raster, key: str) -> np.ndarray:
    """The map's own names for these classes, its colours as #rrggbb, or else the whole numbers."""
    if (fractions := values % 1 != 0).any():
        raise Refusal(f"the map {key!r} holds {values[fractions][0]:g}, which is no class", "name it in `targets`")
    classes, codes = np.unique(values.astype(np.int64), return_inverse=True)
    names: Sequence[str] = raster.class_names or ()
    if is_coloured(raster):
        return np.array([f"#{colour:06x}" for colour in classes])[codes]
    return (np.array(names)[classes] if classes[0] >= 0 and classes[-1] < len(names) else classes)[codes]
