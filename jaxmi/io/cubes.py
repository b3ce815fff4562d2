"""Hyperspectral cubes, with a row for each pixel."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from jaxmi.io import maps
from jaxmi.io.cells import check_block
from jaxmi.io.columns import Columns, Roles
from jaxmi.io.guards import Refusal, reading
from jaxmi.io.no_data import is_code
from jaxmi.io.npy import row_width
from jaxmi.io.raster import Raster
from jaxmi.io.rows import RowSource, block_rows
from jaxmi.io.table import Table, listing
from jaxmi.io.variables import Variables

LAYOUTS = ("bands-last", "bands-first")
IN_MEMORY_VALUES = 2**26  # More than this are read by slices.
SCENE_BLOCKS, FEWEST_BLOCKS, SMALLEST_BLOCK = 100, 20, 4  # Blocks in a scene, blocks in use, and pixels on a side.


@dataclass(frozen=True)
class CubeOptions:
    """What the user says about a cube."""

    layout: str | None
    no_data: np.ndarray
    unlabelled: float | Sequence[float] | None
    block: int | None


def read_cube(
    path: Path, cube: Raster, roles: Roles, options: CubeOptions, variables: Variables | None = None
) -> Table:
    """The pixels that have data and a value in every map, row by row. Their groups are square blocks."""
    if cube.values.ndim != 3 or 1 in cube.values.shape[2:] * cube.bands_last:
        raise Refusal(f"the image has shape {cube.values.shape}; give a cube of several bands, or a folder of images")
    row_width(cube.values.shape, cube.values.dtype)
    if roles.ids:
        raise Refusal("a pixel's IDs are its row and column", "leave out `ids`")
    rasters = {key: maps.load_map(key, path, variables) for key in roles.label + roles.group + roles.targets}
    planes = {key: maps.plane(raster, key) for key, raster in rasters.items()}
    values = _bands_last(cube, planes, options.layout)
    height, width, bands = values.shape
    notes = [f"Read a cube of {height:,} x {width:,} pixels and {bands:,} bands."]

    wanted = np.ones((height, width), bool)
    for one in planes.values():
        wanted &= np.isfinite(one)
    marks = ""
    for key in roles.label:
        codes = maps.unlabelled_codes(planes[key], key) if options.unlabelled is None else np.ravel(options.unlabelled)
        wanted &= ~np.isin(planes[key], codes)
        marks = f" (marked {listing(f'{code:g}' for code in codes)})" * bool(np.isin(planes[key], codes).any())
    if not wanted.any():
        raise Refusal("no pixel is labelled", "check the map, or set `unlabelled`")
    if not wanted.all():
        notes.append(f"Skipped {(~wanted).sum():,} unlabelled pixels{marks}.")

    names = cube.axis and cube.axis.column_names()
    columns = Columns(Roles(drop=roles.drop), names, bands)
    no_data = np.append(options.no_data, [np.nan] + [cube.no_data] * (cube.no_data is not None))
    pixels = np.argwhere(wanted)
    good = _bands_with_data(values, pixels, np.setdiff1d(columns.x, cube.bad_bands), no_data)
    if bad := [columns.names[band] for band in columns.x if band not in good]:
        notes.append(f"Left out {len(bad):,} bands that are marked bad or hold no data ({listing(bad)}).")
    if not (has_data := _pixels_with_data(values, pixels, good, no_data)).any():
        raise Refusal("every pixel lacks data in some band", "check `no_data`, or name the empty bands in `drop`")
    if not has_data.all():
        notes.append(f"Left out {(~has_data).sum():,} pixels that hold no data.")
    pixels = pixels[has_data]

    at = tuple(pixels.T)
    labels, groups = (
        maps.class_names(planes[keys[0]][at], rasters[keys[0]], keys[0]) if keys else None
        for keys in (roles.label, roles.group)
    )
    if groups is None:
        groups, side = _blocks(pixels, height, width, options.block)
        notes.append(f"Pixels are grouped in blocks of {side} x {side}, so that neighbours are held out together.")
    return Table(
        _rows(path, values, pixels, good, cube.scale, names and [names[band] for band in good]),
        labels=labels,
        targets=pd.DataFrame({Path(key).stem: planes[key][at] for key in roles.targets}) if roles.targets else None,
        groups=groups,
        ids=pd.DataFrame(pixels, columns=["row", "column"]),
        notes=tuple(notes),
        axis=cube.axis and cube.axis._replace(values=cube.axis.values[good]),
    )


def _bands_last(cube: Raster, planes: dict[str, np.ndarray], layout: str | None) -> np.ndarray:
    """The cube as rows, columns and bands, in the one order that fits the file, the maps and the wavelengths."""
    orders = {"bands-last": cube.values, "bands-first": np.moveaxis(cube.values, 0, -1)}
    fitting = (
        [orders["bands-last"]] if cube.bands_last else [orders[layout]] if layout in orders else [*orders.values()]
    )
    for key, one in planes.items():
        if not (fitting := [order for order in fitting if order.shape[:2] == one.shape]):
            remedy = "transpose the map" if one.shape[::-1] == cube.values.shape[:2] else "give this scene's own map"
            raise Refusal(f"the map {key!r} has shape {one.shape} but the cube has {cube.values.shape}; {remedy}")
    if cube.axis and not (fitting := [order for order in fitting if order.shape[2] == len(cube.axis.values)]):
        raise Refusal(
            f"{len(cube.axis.values)} wavelengths do not fit a cube of shape {cube.values.shape}; correct them"
        )
    if len(fitting) > 1:
        problem = f"the bands of a cube of shape {cube.values.shape} could be its first axis or its last"
        raise Refusal(problem, "set `layout` to bands-first or bands-last")
    return fitting[0]


def _gather(values: np.ndarray, pixels: np.ndarray, bands: np.ndarray) -> np.ndarray:
    return np.asarray(values[pixels[:, 0], pixels[:, 1]][:, bands])


def _batches(pixels: np.ndarray, bands: int) -> list[np.ndarray]:
    return np.array_split(pixels, math.ceil(len(pixels) / block_rows(bands)))


def _bands_with_data(values: np.ndarray, pixels: np.ndarray, bands: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Those of `bands` in which some pixel has data. Absorption bands are often blanked throughout a scene."""
    filled = np.zeros(len(bands), bool)
    for batch in _batches(pixels, values.shape[2]):
        if not filled.all():
            filled |= ~is_code(_gather(values, batch, bands), codes).all(axis=0)
    if not filled.any():
        raise Refusal("no band holds data", "check `no_data` and `drop`")
    return bands[filled]


def _pixels_with_data(values: np.ndarray, pixels: np.ndarray, bands: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """A code in any band spoils a pixel, except that 0 is also a real reading unless every band has it."""
    spoilt = []
    for batch in _batches(pixels, values.shape[2]):
        rows = _gather(values, batch, bands)
        spoilt.append(is_code(rows, codes[codes != 0]).any(axis=1) | ((0 in codes) & ~rows.any(axis=1)))
    return ~np.concatenate(spoilt)


def _blocks(pixels: np.ndarray, height: int, width: int, side: int | None) -> tuple[np.ndarray, int]:
    """Each pixel's block, and the blocks' side: by default a tenth of the scene, or less where labels are sparse."""
    if side is not None and side < 1:
        raise Refusal(f"a block cannot be {side} pixels wide", "set `block` to 1 or more")
    size = side or max(math.ceil(math.sqrt(height * width / SCENE_BLOCKS)), SMALLEST_BLOCK)
    while True:
        blocks = pixels[:, 0] // size * math.ceil(width / size) + pixels[:, 1] // size
        if side or size < 2 * SMALLEST_BLOCK or len(np.unique(blocks)) >= FEWEST_BLOCKS:
            return blocks, size
        size //= 2


def _rows(
    path: Path, values: np.ndarray, pixels: np.ndarray, bands: np.ndarray, scale: float, names: list[str] | None
) -> pd.DataFrame | np.ndarray | RowSource:
    dtype = np.result_type(values.dtype.newbyteorder("="), np.float32)
    titles = names or [str(band) for band in bands]

    def fetch(start: int, stop: int) -> np.ndarray:
        with reading(path):
            rows = [_gather(values, batch, bands) for batch in _batches(pixels[start:stop], values.shape[2])]
            return check_block(np.concatenate(rows, dtype=dtype) * scale, start, titles)

    if len(pixels) * len(bands) > IN_MEMORY_VALUES:
        return RowSource(fetch, (len(pixels), len(bands)), names)
    return pd.DataFrame(fetch(0, len(pixels)), columns=names, copy=False) if names else fetch(0, len(pixels))
