"""Folders with a file for each sample."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from jaxmi.errors import listing
from jaxmi.io import jcamp_dx, tabular
from jaxmi.io.guards import Refusal, reading
from jaxmi.io.request import Request
from jaxmi.io.spectra import Spectrum, spectra_table
from jaxmi.io.table import Table
from jaxmi.io.transposed import read_transposed

SPECTRUM_SUFFIXES = (*tabular.SUFFIXES, *jcamp_dx.SUFFIXES, ".dat", ".asc", ".dpt", ".prn", ".xy")
_NOT_SAMPLES = (".", "~$", "__macosx")  # Hidden files, Excel's locks, and what macOS adds to an archive.


def files(folder: Path, suffixes: Collection[str], skip: Path | None = None) -> list[str]:
    """The files with these suffixes in `folder` and below, in order and relative to it."""
    found = (path for path in folder.rglob("*") if path.suffix.lower() in suffixes and path.is_file())
    names = (path.relative_to(folder) for path in found if not (skip and path.samefile(skip)))
    visible = (name for name in names if not any(part.lower().startswith(_NOT_SAMPLES) for part in name.parts))
    return sorted(name.as_posix() for name in visible if name.name.lower() not in ("readme.txt", "license.txt"))


def file_fields(name: str) -> dict[str, str]:
    """For oak/tree 3/a.csv, the folder is oak and the subfolder is oak/tree 3."""
    subfolder = name.rpartition("/")[0]
    return {"file": name, "folder": subfolder.partition("/")[0], "subfolder": subfolder}


def read_spectra(folder: Path, names: list[str], request: Request) -> Table:
    """The spectrum in each file, named after it. `drop` may name a file's other columns, such as a dark reading."""
    spectra: list[Spectrum] = []
    dropped = set()
    for name in names:
        with reading(path := folder / name):
            if is_jcamp := path.suffix.lower() in jcamp_dx.SUFFIXES:
                found = jcamp_dx.load_jcamp(path)
            else:
                sheet = tabular.open_sheet(path, request.dialect)
                found = read_transposed(sheet, sheet.rows())
            dropped |= {one.name for one in found if one.name in request.drop}
            found = [one for one in found if one.name not in request.drop]
            if len(found) > 1 and not is_jcamp:
                problem = f"several columns hold values ({listing(one.name for one in found)})"
                raise Refusal(problem, "name all but the spectrum in `drop`")
        for one in found:
            title = name if len(found) == 1 else f"{name}: {one.name}"
            spectra.append(replace(one, name=title, fields=one.fields | file_fields(name)))
    return spectra_table(spectra, replace(request, drop=tuple(key for key in request.drop if key not in dropped)))
