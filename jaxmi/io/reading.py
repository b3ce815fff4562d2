"""One way in for every format."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from pandas.api.types import is_list_like

from jaxmi.io import images, jcamp_dx, tabular, tiff
from jaxmi.io.cubes import is_meant_as_cube, read_cube
from jaxmi.io.envi import envi_header, load_envi
from jaxmi.io.folders import SPECTRUM_SUFFIXES, files, read_spectra
from jaxmi.io.guards import Refusal, reading
from jaxmi.io.no_data import without_no_data
from jaxmi.io.npy import array_shape, read_npy
from jaxmi.io.parquet import is_parquet, read_parquet
from jaxmi.io.raster import Raster
from jaxmi.io.request import Dialect, Request
from jaxmi.io.spectra import spectra_table
from jaxmi.io.table import Table
from jaxmi.io.transposed import has_wavelength_column, read_transposed
from jaxmi.io.variables import Variables, read_variables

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
    with reading(path := Path(path)):
        request = Request(
            label=_keys(label),
            targets=_keys(targets),
            group=_keys(group),
            ids=_keys(ids),
            drop=_keys(drop),
            keep=_keys(keep),
            dialect=Dialect(header, decimal, delimiter, encoding, sheet),
            layout=layout,
            variable=variable,
            annotations=None if annotations is None else Path(annotations),
            patch=patch,
            no_data=() if no_data is None else np.ravel(no_data).astype(float).tolist(),
            unlabelled=None if unlabelled is None else np.ravel(unlabelled).tolist(),
            block=block,
        )
        found = _load(path, request)
        return read_cube(path, found, request) if isinstance(found, Raster) else without_no_data(found, request.no_data)


def _load(path: Path, request: Request) -> Table | Raster:
    suffix, in_columns = path.suffix.lower(), request.layout == "columns"
    if (request.patch is None or path.is_file()) and is_parquet(path):
        return read_parquet(path, request)
    if path.is_dir():
        return _read_folder(path, request)
    if suffix in jcamp_dx.SUFFIXES:
        return spectra_table(jcamp_dx.load_jcamp(path), request)
    if suffix in tabular.SUFFIXES or (in_columns and suffix in SPECTRUM_SUFFIXES):
        return _read_sheet(path, request)
    if suffix in tiff.SUFFIXES:
        return tiff.load_tiff(path)
    if suffix == ".npy" and not in_columns:
        is_cube = is_meant_as_cube(array_shape(path), request)
        return Raster(np.load(path, mmap_mode="r")) if is_cube else read_npy(path, request)
    if suffix in (".npy", ".npz", ".mat"):
        variables = Variables(path)
        cube = variables.cube(request.variable, request.mentioned)
        if cube and is_meant_as_cube(cube.values.shape, request, cube.variables, cube.axis):
            return cube
        return read_variables(variables, request)
    if envi_header(path):
        found = load_envi(path)
        return found if isinstance(found, Raster) else spectra_table(found, request)
    raise Refusal(
        "unknown format; give .csv, .tsv, .txt, .xlsx, .parquet, .npy, .npz, .mat, JCAMP-DX, TIFF, "
        "ENVI with its .hdr, or a folder of images or spectra"
    )


def _read_sheet(path: Path, request: Request) -> Table:
    """A sample in each row, unless the request or a titled column of wavelengths says that each column is one."""
    sheet = tabular.open_sheet(path, request.dialect)
    if request.layout is None:
        in_columns = request.annotations is not None or has_wavelength_column(sheet, request.truths + request.keep)
    else:
        in_columns = request.layout == "columns"
    if in_columns:
        return spectra_table(read_transposed(sheet, sheet.rows(), request.mentioned), request)
    return tabular.read_sheet(sheet, request)


def _read_folder(folder: Path, request: Request) -> Table:
    """Images or spectra, whichever there are more of. With `patch`, only images count."""
    pictures = files(folder, images.SUFFIXES)
    spectra = files(folder, SPECTRUM_SUFFIXES, skip=request.annotations) if request.patch is None else []
    if len(pictures) > len(spectra):
        return images.read_images(folder, pictures, request)
    if spectra:
        return read_spectra(folder, spectra, request)
    kind, others = ("images", ()) if request.patch else ("samples", SPECTRUM_SUFFIXES)
    raise Refusal(f"the folder holds no {kind}; add files ending in {', '.join(images.SUFFIXES + others)}")


def _keys(columns: Any) -> tuple[str, ...]:
    return () if columns is None else tuple(map(str, columns if is_list_like(columns) else [columns]))
