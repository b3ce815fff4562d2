"""Folders with a file for each sample."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from jaxmi.io import jcamp_dx
from jaxmi.io.guards import Refusal, reading
from jaxmi.io.header import Dialect
from jaxmi.io.sheet import SUFFIXES, open_sheet, usual_decimal
from jaxmi.io.spectra import Spectrum
from jaxmi.io.table import listing
from jaxmi.io.transposed import read_transposed, whole

SPECTRUM_SUFFIXES = (*SUFFIXES, *jcamp_dx.SUFFIXES, ".dat", ".asc", ".dpt", ".prn", ".xy")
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


def load_spectra(path: Path, dialect: Dialect, taken: Collection[str] = ()) -> list[Spectrum]:
    """The spectra in a JCAMP-DX file, or in the columns of a sheet."""
    if path.suffix.lower() in jcamp_dx.SUFFIXES:
        return jcamp_dx.load_jcamp(path)
    sheet = open_sheet(path, dialect)
    return read_transposed(whole(sheet), dialect.decimal, usual_decimal(sheet), taken)


def load_folder(
    folder: Path, names: list[str], dialect: Dialect, drop: Collection[str]
) -> tuple[list[Spectrum], set[str]]:
    """The spectrum in each file, named after it, and the columns of `drop` that were found and left out."""
    spectra, dropped = [], set()
    for name in names:
        with reading(folder / name):
            found = load_spectra(folder / name, dialect)
            dropped |= {one.name for one in found if one.name in drop}
            found = [one for one in found if one.name not in drop]
            if len(found) > 1 and Path(name).suffix.lower() not in jcamp_dx.SUFFIXES:
                problem = f"several columns hold values ({listing(one.name for one in found)})"
                raise Refusal(problem, "name all but the spectrum in `drop`")
        for one in found:
            title = name if len(found) == 1 else f"{name}: {one.name}"
            spectra.append(replace(one, name=title, fields=one.fields | file_fields(name)))
    return spectra, dropped
