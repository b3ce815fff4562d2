"""Multi-band TIFF and GeoTIFF."""

import math
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from jaxmi.io.axis import axis_from_names, titled_axis
from jaxmi.io.guards import MAX_VALUES, Refusal, check_size, require
from jaxmi.io.raster import Raster

SUFFIXES = (".tif", ".tiff")


def _band(item: ElementTree.Element) -> int:
    """The band that an item of GDAL's metadata describes, or -1 for the whole image."""
    return int(item.get("sample", -1))


def load_tiff(path: Path) -> Raster:
    """The bands, whether they are a pixel's samples or separate pages. Overviews and thumbnails are skipped."""
    with require("tifffile", "tiff").TiffFile(path) as file:
        first = max(file.series, key=lambda series: series.size)
        alike = [series for series in file.series if series.shape == first.shape]
        check_size(len(alike) * math.prod(first.shape), MAX_VALUES, "values")
        try:
            values = np.stack([series.asarray() for series in alike]) if len(alike) > 1 else first.asarray()
        except (ValueError, KeyError) as error:
            if "imagecodecs" in str(error):
                require("imagecodecs", "tiff")
            raise
        axes = f"I{first.axes}" if len(alike) > 1 else first.axes
        no_data, metadata = (first.keyframe.tags.valueof(tag) for tag in ("GDAL_NODATA", "GDAL_METADATA"))
        # tifffile saves a NumPy array in any order of axes, and then cannot tell which holds the bands.
        as_array = file.is_shaped and len(alike) == 1 and axes[0] == "Q"
    if values.ndim > 3:
        raise Refusal(f"the image has the axes {axes} and shape {values.shape}; save one scene, with one axis of bands")
    if not as_array:
        values = np.moveaxis(values, (axes.index("Y"), axes.index("X")), (0, 1))
    items = sorted(ElementTree.fromstring(metadata) if metadata else [], key=_band)

    def of_bands(name: str) -> list[str]:
        return [item.text or "" for item in items if item.get("name", "").lower() == name]

    if axis := axis_from_names(of_bands("wavelength")):
        axis = titled_axis(axis.values, ["Wavelength", *of_bands("wavelength_units")[:1]])
    # GDAL gives a role to its own items, and lists only the bands that it scales.
    scale, offset = (
        {_band(item): float(item.text or "") for item in items if item.get("role") == role}
        for role in ("scale", "offset")
    )
    no_data = None if no_data is None else float(no_data)
    return Raster(values, not as_array, axis or axis_from_names(of_bands("description")), no_data, scale, offset)
