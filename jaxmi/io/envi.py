"""ENVI cubes, classification maps and spectral libraries."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np

from jaxmi.io.axis import Axis, titled_axis
from jaxmi.io.guards import MAX_VALUES, Refusal, check_size, require
from jaxmi.io.raster import Raster
from jaxmi.io.spectra import Spectrum


def envi_header(path: Path) -> Path | None:
    """The header of an ENVI file: `path` itself, or scene.hdr or scene.img.hdr beside scene.img."""
    beside = (path.with_name(stem + suffix) for stem in (path.name, path.stem) for suffix in (".hdr", ".HDR"))
    return path if path.suffix.lower() == ".hdr" else next(filter(Path.is_file, beside), None)


def load_envi(path: Path) -> Raster | list[Spectrum]:
    """An image, mapped and not yet read, or a library's spectra. `path` is the header or the data."""
    envi, header = require("spectral.io.envi", "envi"), envi_header(path)
    with warnings.catch_warnings(action="ignore"):  # About capitals in the header.
        about = envi.read_envi_header(str(header))
        if about.get("interleave") not in ("bil", "bip", "bsq", "BIL", "BIP", "BSQ"):  # Others would be read as bsq.
            raise Refusal(f"the interleave is {about.get('interleave')!r}; write bil, bip or bsq in the header")
        if is_library := about.get("file type") == "ENVI Spectral Library":
            check_size(int(about["lines"]) * int(about["samples"]), MAX_VALUES, "values")
        try:
            image = envi.open(str(header), None if path == header else str(path))
        except envi.EnviDataFileNotFoundError:
            raise Refusal("no data file of the same name lies beside the header; give the data file's path") from None
    if is_library:
        axis = _axis(about, image.spectra.shape[1]) or Axis(np.arange(image.spectra.shape[1], dtype=float))
        rows = image.spectra.astype(float)
        return [Spectrum(name, axis, values) for name, values in zip(image.names, rows, strict=True)]
    image.fid.close()
    needed, size = image.offset + image.sample_size * int(np.prod(image.shape)), Path(image.filename).stat().st_size
    # A little may follow the data. As much as a band or a line means that the header describes another file.
    if not needed <= size < needed + needed // max(image.nrows, image.nbands):
        raise Refusal(
            f"the header describes {needed:,} bytes but the data has {size:,}; correct it, or copy both again"
        )
    return Raster(
        image.open_memmap(interleave="bip"),
        bands_last=True,
        axis=_axis(about, image.nbands),
        no_data=float(about["data ignore value"]) if "data ignore value" in about else None,
        scales=dict.fromkeys(range(image.nbands), 1 / image.scale_factor),
        bad_bands=[band for band, good in enumerate(about.get("bbl", ())) if good and not float(good)],
        class_names=about.get("class names"),
    )


def _axis(about: dict[str, Any], bands: int) -> Axis | None:
    if not (listed := [float(value) for value in about.get("wavelength", ()) if value]):
        return None
    if len(listed) != bands:
        raise Refusal(f"the header lists {len(listed)} wavelengths for {bands} bands; correct it")
    unit = about.get("wavelength units", "").lower()
    return titled_axis(np.array(listed), ["1/cm"] if unit == "wavenumber" else ["Wavelength", unit])
