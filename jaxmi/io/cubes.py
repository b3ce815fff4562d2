"""Hyperspectral cubes, with a row for each pixel."""

import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from jaxmi.errors import listing
from jaxmi.io import maps
from jaxmi.io.axis import Axis
from jaxmi.io.cells import check_block
from jaxmi.io.columns import ColumnRoles
from jaxmi.io.guards import Refusal, reading
from jaxmi.io.no_data import is_code
from jaxmi.io.npy import row_width
from jaxmi.io.raster import Raster
from jaxmi.io.request import CUBE_LAYOUTS, Request
from jaxmi.io.rows import RowSource, block_rows
from jaxmi.io.table import Table

IN_MEMORY_VALUES = 2**26  # More than this are read by slices.
SCENE_BLOCKS, FEWEST_BLOCKS, SMALLEST_BLOCK = 100, 20, 4  # Blocks in a scene, blocks in use, and pixels on a side.


def is_meant_as_cube(
    shape: tuple[int, ...], request: Request, variables: Mapping[str, np.ndarray | None] = {}, axis: Axis | None = None
) -> bool:
    """Whether the request says that an array is a cube, or it comes with a map of its pixels or with wavelengths."""
    if request.layout is not None or len(shape) != 3:
        return request.layout in CUBE_LAYOUTS
    if any("." in key and key not in variables for key in request.truths):
        return True  # A map in a file of its own.
    shapes = {key: np.shape(variables.get(key)) for key in request.truths}  # type: ignore[arg-type]
    if keys := request.label + request.group:
        return any(shapes[key] in (shape[:2], shape[1:]) for key in keys)
    has_target_for_each_image = any(math.prod(one) == shape[0] for one in shapes.values())
    return axis is not None and not has_target_for_each_image


def read_cube(path: Path, cube: Raster, request: Request) -> Table:
    """The pixels that have data and a value in every map, row by row. Their groups are square blocks."""
    if cube.values.ndim != 3 or (cube.bands_last and cube.values.shape[2] == 1):
        raise Refusal(f"the image has shape {cube.values.shape}; give a cube of several bands, or a folder of images")
    row_width(cube.values.shape, cube.values.dtype)
    if request.ids:
        raise Refusal("a pixel's IDs are its row and column", "leave out `ids`")
    rasters = {key: maps.load_map(key, path, cube.variables) for key in request.truths}
    planes = {key: maps.plane(raster, key) for key, raster in rasters.items()}
    values = _bands_last(cube, planes, request.layout)
    height, width, n_bands = values.shape
    notes = [f"Read a cube of {height:,} x {width:,} pixels and {n_bands:,} bands."]
    pixels = _labelled_pixels((height, width), planes, request, notes)
    columns = ColumnRoles(Request(drop=request.drop), cube.axis and cube.axis.column_names(), n_bands)

    no_data = [np.nan, *request.no_data, *([] if cube.no_data is None else [cube.no_data])]
    bands = _bands_with_data(values, pixels, np.setdiff1d(columns.x, cube.bad_bands), no_data)
    if bad := [columns.names[band] for band in columns.x if band not in bands]:
        notes.append(f"Left out {len(bad):,} bands that are marked bad or hold no data ({listing(bad)}).")
    if not (has_data := _pixels_with_data(values, pixels, bands, no_data)).all():
        notes.append(f"Left out {(~has_data).sum():,} pixels that hold no data.")
    pixels = pixels[has_data]

    known = {key: plane[pixels[:, 0], pixels[:, 1]] for key, plane in planes.items()}
    classes = {key: maps.class_names(known[key], rasters[key], key) for key in request.label + request.group}
    targets = {name: known[key] for name, key in zip(maps.target_names(request.targets), request.targets, strict=True)}
    if request.group:
        groups = classes[request.group[0]]
    else:
        groups, side = _blocks(pixels, height, width, request.block)
        notes.append(f"Pixels are grouped in blocks of {side} x {side}, so that neighbours are held out together.")
    axis = cube.axis and cube.axis.take(bands)
    return Table(
        _rows(path, values, pixels, bands, cube, axis and axis.column_names()),
        labels=classes[request.label[0]] if request.label else None,
        targets=pd.DataFrame(targets) if targets else None,
        groups=groups,
        ids=pd.DataFrame(pixels, columns=["row", "column"]),
        notes=tuple(notes),
        axis=axis,
    )


def _bands_last(cube: Raster, planes: dict[str, np.ndarray], layout: str | None) -> np.ndarray:
    """The cube as rows, columns and bands, in the one order that fits the file, the maps and the wavelengths."""
    orders = {"bands-last": cube.values, "bands-first": np.moveaxis(cube.values, 0, -1)}
    layout = "bands-last" if cube.bands_last else layout
    fitting = [orders[layout]] if layout in orders else list(orders.values())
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


def _labelled_pixels(
    shape: tuple[int, int], planes: dict[str, np.ndarray], request: Request, notes: list[str]
) -> np.ndarray:
    """The row and column of each pixel that has a value in every map. The others are counted in `notes`."""
    skipped, marks = np.zeros(shape, bool), ""
    for key, plane in planes.items():
        skipped |= ~np.isfinite(plane)
        if key in request.targets:  # In a target, 0 is a value like any other.
            skipped |= is_code(plane, [code for code in request.no_data if code != 0])
        if key in request.label:
            codes = maps.unlabelled_codes(plane, key) if request.unlabelled is None else request.unlabelled
            marks = listing(f"{code:g}" for code in codes if code in plane)
            skipped |= np.isin(plane, codes)
    if skipped.all():
        raise Refusal("no pixel is labelled", "check the map, or set `unlabelled`")
    if skipped.any():
        notes.append(f"Skipped {skipped.sum():,} unlabelled pixels{marks and f' (marked {marks})'}.")
    return np.argwhere(~skipped)


def _spectra(values: np.ndarray, pixels: np.ndarray, bands: np.ndarray) -> Iterator[np.ndarray]:
    """These pixels' values in these bands, a bounded batch at a time."""
    for batch in np.array_split(pixels, math.ceil(len(pixels) / block_rows(values.shape[2]))):
        yield np.asarray(values[batch[:, 0], batch[:, 1]][:, bands])


def _bands_with_data(values: np.ndarray, pixels: np.ndarray, bands: np.ndarray, codes: Sequence[float]) -> np.ndarray:
    """Those of `bands` in which some pixel has data. Absorption bands are often blanked throughout a scene."""
    filled = np.zeros(len(bands), bool)
    for rows in _spectra(values, pixels, bands):
        filled |= ~is_code(rows, codes).all(axis=0)
        if filled.all():
            break
    if not filled.any():
        raise Refusal("no band holds data", "check `no_data` and `drop`")
    return bands[filled]


def _pixels_with_data(values: np.ndarray, pixels: np.ndarray, bands: np.ndarray, codes: Sequence[float]) -> np.ndarray:
    """A code in any band spoils a pixel, except that 0 is also a real reading unless every band has it."""
    others, batches = [code for code in codes if code != 0], []
    for rows in _spectra(values, pixels, bands):
        batches.append(is_code(rows, others).any(axis=1) | ((0 in codes) & ~rows.any(axis=1)))
    spoilt = np.concatenate(batches)
    if spoilt.all():
        raise Refusal("every pixel lacks data in some band", "check `no_data`, or name the empty bands in `drop`")
    return ~spoilt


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
    path: Path, values: np.ndarray, pixels: np.ndarray, bands: np.ndarray, cube: Raster, names: list[str] | None
) -> pd.DataFrame | np.ndarray | RowSource:
    dtype = np.result_type(values.dtype.newbyteorder("="), np.float32)
    scales = np.array([cube.scales.get(band, 1) for band in bands], dtype)
    offsets = np.array([cube.offsets.get(band, 0) for band in bands], dtype)
    titles = names or [str(band) for band in bands]

    def fetch(start: int, stop: int) -> np.ndarray:
        with reading(path):
            rows = list(_spectra(values, pixels[start:stop], bands))
            return check_block(np.concatenate(rows, dtype=dtype) * scales + offsets, start, titles)

    if len(pixels) * len(bands) > IN_MEMORY_VALUES:
        return RowSource(fetch, (len(pixels), len(bands)), names)
    return pd.DataFrame(fetch(0, len(pixels)), columns=names, copy=False) if names else fetch(0, len(pixels))
