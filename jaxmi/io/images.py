"""A folder of images, in grey, whole or cut into patches."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image, ImageOps

from jaxmi.io.fields import with_fields
from jaxmi.io.folders import file_fields
from jaxmi.io.guards import MAX_COLUMNS, MAX_VALUES, Refusal, check_size, reading
from jaxmi.io.request import Request
from jaxmi.io.table import Table

SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".gif", ".webp", ".pgm", ".ppm")
WHITE_16_BIT = 2**16 - 1
_FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "GIF", "WEBP", "PPM")


def read_images(folder: Path, names: list[str], request: Request) -> Table:
    """Each image whole, or its patches row by row. Patches do not overlap, and are grouped by their image."""
    if request.drop:
        raise Refusal("images have no columns to leave out", "leave out `drop`")
    if (patch := request.patch) is not None and patch < 1:
        raise Refusal(f"a patch cannot be {patch} pixels wide", "set `patch` to a side such as 8")
    samples: list[np.ndarray] = []
    pixels = 0
    for name in names:
        with reading(folder / name), Image.open(folder / name, formats=_FORMATS) as image:
            check_size(pixels := pixels + image.width * image.height, MAX_VALUES, "pixels in the folder")
            grey = _grey(ImageOps.exif_transpose(image))
            samples.append(_whole(grey, samples[:1], names[0]) if patch is None else _patches(grey, patch))
    x = np.concatenate(samples)
    each = with_fields(Table(np.empty((len(names), 0))), pd.DataFrame(map(file_fields, names)), "file", request)
    if patch is not None:
        groups = np.array(names, dtype=object) if each.groups is None else each.groups
        each = replace(each, groups=groups, ids=each.ids if request.ids else None)
    table = each.take(np.repeat(np.arange(len(names)), list(map(len, samples))))
    return replace(table, x=x.reshape(len(x), -1), image_shape=x.shape[1:])


def _whole(grey: np.ndarray, first: list[np.ndarray], first_name: str) -> np.ndarray:
    size = f"{grey.shape[1]} x {grey.shape[0]} pixels"
    if grey.size > MAX_COLUMNS:
        raise Refusal(f"{size} is too many to measure whole", "shrink the images, or set `patch` to a side such as 8")
    if first and first[0].shape[1:] != grey.shape:
        raise Refusal(f"{size} is not the size of {first_name}", "resize it, or set `patch` to a side such as 8")
    return grey[None]


def _patches(grey: np.ndarray, side: int) -> np.ndarray:
    if min(grey.shape) < side:
        raise Refusal(
            f"{grey.shape[1]} x {grey.shape[0]} pixels is smaller than a patch", "remove it, or lower `patch`"
        )
    return np.lib.stride_tricks.sliding_window_view(grey, (side, side))[::side, ::side].reshape(-1, side, side)


def _grey(image: Image.Image) -> np.ndarray:
    """Luma from 0 to 1, on white where the image is transparent. Floating-point images keep their values."""
    if image.mode == "F":
        if not np.isfinite(values := np.asarray(image)).all():
            raise Refusal("some pixels are NaN or infinite; fill them in or remove the image")
        return values
    if image.mode.startswith("I"):
        values = np.asarray(image, np.float32)
        if values.min() < 0 or values.max() > WHITE_16_BIT:
            raise Refusal(
                "the pixels are signed or 32-bit integers outside 0 to 65,535, so white is unknown; "
                "save the images with 16 unsigned bits, or as floating point, which keeps its values"
            )
        return values / WHITE_16_BIT
    white = Image.new("RGBA", image.size, "white")
    return np.asarray(Image.alpha_composite(white, image.convert("RGBA")).convert("RGB").convert("F")) / 255
