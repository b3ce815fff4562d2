"""One way in for every format."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from pandas.api.types import is_list_like

from jaxmi.io import cubes, images, jcamp_dx, tiff
from jaxmi.io.columns import Roles
from jaxmi.io.cubes import CubeOptions, read_cube
from jaxmi.io.envi import envi_header, load_envi
from jaxmi.io.folders import SPECTRUM_SUFFIXES, files, load_folder, load_spectra
from jaxmi.io.guards import Refusal, reading
from jaxmi.io.header import Dialect
from jaxmi.io.no_data import without_no_data
from jaxmi.io.npy import array_shape, read_npy
from jaxmi.io.parquet import is_parquet, read_parquet
from jaxmi.io.raster import Raster
from jaxmi.io.sheet import SUFFIXES as SHEET_SUFFIXES
from jaxmi.io.sheet import open_sheet, read_sheet
from jaxmi.io.spectra import spectra_table
from jaxmi.io.table import Table
from jaxmi.io.transposed import has_wavelength_column
from jaxmi.io.variables import SUFFIXES as ARRAY_SUFFIXES
from jaxmi.io.variables import Variables, read_variables

LAYOUTS = ("rows", "columns", *cubes.LAYOUTS)
Column = str | int
Columns = Column | Iterable[Column]


def read(
    path: str | os.PathLike[str],
    *,
    label: Column | None = None,
    targets: Columns = (),
    drop: Columns = (),
    group: Column | None = None,
    ids: Columns = (),
    patch: int | None = None,
    keep: Columns = (),
    header: bool | None = None,
    decimal: str | None = None,
    delimiter: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    variable: str | None = None,
    layout: str | None = None,
    no_data: float | Sequence[float] | None = None,
    annotations: str | os.PathLike[str] | None = None,
    unlabelled: float | Sequence[float] | None = None,
    block: int | None = None,
) -> Table:
    """Read samples from a table, an array, a hyperspectral cube, JCAMP-DX, or a folder of spectra or images.

    Columns are given by name, or by number from 0 if the file has no names. In .npz and .mat files they may also
    be other variables. For a cube they are maps of its pixels, as variables or files. For a folder they are
    "folder", "subfolder" or "file". Options for other formats than the file's are ignored.

    Args:
        path: The file or folder.
        label: The column of classes.
        targets: Columns of numbers to estimate.
        drop: Columns to leave out.
        group: The column whose equal values stay on one side of a split.
        ids: Columns to carry along as text.
        patch: The side, in pixels, of the patches cut from images. Without it, images are read whole.
        keep: Columns to measure although they look like row numbers or IDs.
        header: Whether the table starts with column names, where that is unclear.
        decimal: "." or ",", where that is unclear.
        delimiter: The character between cells, where that is unclear. " " stands for any run of spaces.
        encoding: The text's encoding, if not UTF-8.
        sheet: The sheet of a workbook that has several.
        variable: The array of a .npz or .mat file that has several.
        layout: What holds one sample, "rows" or "columns"; or for a cube "bands-last" or "bands-first".
        no_data: A code for a missing value, such as -9999, or several. Rows that hold one are left out.
        annotations: A table of labels, targets or groups for files or named spectra, with their names in a column.
        unlabelled: The value of a cube's label map that marks no class, or several. Usually 0.
        block: The side, in pixels, of the blocks in which a cube's pixels are grouped.

    Raises:
        ValueError: The content is bad or ambiguous. The message names the place and the remedy.
    """
    path = Path(path)
    path.stat()
    in_rows = layout == "rows" or label is not None or bool(_keys(targets))
    roles = Roles(_keys(label), _keys(targets), _keys(group), _keys(ids), _keys(drop), _keys(keep), in_rows)
    listed = None if annotations is None else Path(annotations)
    with reading(path):
        if layout not in (None, *LAYOUTS):
            raise Refusal(f"unknown layout {layout!r}", f"set `layout` to one of {', '.join(LAYOUTS)}")
        dialect = Dialect(header, decimal, delimiter, encoding, sheet)
        codes = np.ravel([] if no_data is None else no_data).astype(float)
        options, suffix = CubeOptions(layout, codes, unlabelled, block), path.suffix.lower()
        if (patch is None or path.is_file()) and is_parquet(path):
            if layout == "columns":
                raise Refusal("Parquet is read with one sample a row; transpose the table, or save it as .csv")
            table = read_parquet(path, roles)
        elif path.is_dir():
            table = _read_folder(path, patch, roles, listed, dialect)
        elif suffix in jcamp_dx.SUFFIXES or (layout == "columns" and suffix in SPECTRUM_SUFFIXES):
            table = spectra_table(load_spectra(path, dialect, roles.mentioned), roles, listed, dialect)
        elif suffix in SHEET_SUFFIXES:
            table = _read_sheet(path, layout, roles, listed, dialect)
        elif suffix in tiff.SUFFIXES:
            return read_cube(path, tiff.load_tiff(path), roles, options)
        elif suffix == ".npy":
            if _is_cube(array_shape(path), layout, roles):
                return read_cube(path, Raster(np.load(path, mmap_mode="r")), roles, options)
            table = read_variables(Variables(path), roles, None, True) if layout == "columns" else read_npy(path, roles)
        elif suffix in ARRAY_SUFFIXES:
            variables = Variables(path)
            if (cube := variables.cube(variable, roles.mentioned)) and _is_cube(
                cube.values.shape, layout, roles, variables
            ):
                return read_cube(path, cube, roles, options, variables)
            table = read_variables(variables, roles, variable, layout == "columns")
        elif envi_header(path):
            if isinstance(found := load_envi(path), Raster):
                return read_cube(path, found, roles, options)
            table = spectra_table(found, roles, listed, dialect)
        else:
            raise Refusal(
                "unknown format; give .csv, .tsv, .txt, .xlsx, .parquet, .npy, .npz, .mat, JCAMP-DX, TIFF, "
                "ENVI with its .hdr, or a folder of images or spectra"
            )
        return without_no_data(table, codes)


def _read_sheet(path: Path, layout: str | None, roles: Roles, annotations: Path | None, dialect: Dialect) -> Table:
    """A table of samples, or of spectra in columns where a column of wavelengths is titled as such."""
    sheet, in_use = open_sheet(path, dialect), roles.label + roles.targets + roles.group + roles.keep
    if layout is None and (annotations is not None or has_wavelength_column(sheet, in_use)):
        return spectra_table(load_spectra(path, dialect, roles.mentioned), roles, annotations, dialect)
    return read_sheet(sheet, roles, dialect)


def _read_folder(folder: Path, patch: int | None, roles: Roles, annotations: Path | None, dialect: Dialect) -> Table:
    """Images or spectra, whichever there are more of."""
    pictures, spectra = files(folder, images.SUFFIXES), files(folder, SPECTRUM_SUFFIXES, skip=annotations)
    if pictures and (patch is not None or len(pictures) > len(spectra)):
        return images.read_images(folder, pictures, patch, roles, annotations, dialect)
    if not spectra or patch is not None:
        kind, suffixes = ("images", images.SUFFIXES) if patch else ("samples", images.SUFFIXES + SPECTRUM_SUFFIXES)
        raise Refusal(f"the folder holds no {kind}; add files ending in {', '.join(suffixes)}")
    found, dropped = load_folder(folder, spectra, dialect, roles.drop)
    roles = replace(roles, drop=tuple(key for key in roles.drop if key not in dropped))
    return spectra_table(found, roles, annotations, dialect)


def _is_cube(shape: tuple[int, ...], layout: str | None, roles: Roles, variables: Variables | None = None) -> bool:
    """Whether the user says that an array is a cube, or it comes with a map of its pixels or with wavelengths."""
    if layout is not None or len(shape) != 3:
        return layout in cubes.LAYOUTS
    arrays = variables.arrays if variables else {}
    if any("." in key and key not in arrays for key in roles.label + roles.targets + roles.group):
        return True  # A map in a file of its own.
    shapes = [getattr(arrays.get(key), "shape", ()) for key in roles.label + roles.group]
    if shapes:
        return any(one in (shape[:2], shape[1:]) for one in shapes)
    for_each_image = any(getattr(arrays.get(key), "size", 0) == shape[0] for key in roles.targets)
    return bool(variables and variables.axis(shape[::2])) and not for_each_image


def _keys(columns: Any) -> tuple[str, ...]:
    return () if columns is None else tuple(map(str, columns if is_list_like(columns) else [columns]))
