"""A folder of images, cut into grey patches."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from jaxmi.io.guards import MAX_VALUES, Refusal, check_size, reading
from jaxmi.io.table import Table

SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".gif", ".webp", ".pgm", ".ppm")
WHITE_16_BIT = 2**16 - 1
_FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "GIF", "WEBP", "PPM")


def read_images(folder: Path, patch: int) -> Table:
    """Patches that do not overlap, row by row through each image, grouped by the image that they come from."""
    found = (path.relative_to(folder) for path in folder.rglob("*") if path.suffix.lower() in SUFFIXES)
    names = sorted(name.as_posix() for name in found if not any(part.startswith(".") for part in name.parts))
    if not names:
        raise Refusal(f"the folder holds no images; add files ending in {', '.join(SUFFIXES)}")
    patches, pixels = [], 0
    for name in names:
        with reading(folder / name), Image.open(folder / name, formats=_FORMATS) as image:
            if min(image.size) < patch:
                raise Refusal(f"{image.width} x {image.height} pixels is smaller than a patch", "lower `patch`")
            check_size(pixels := pixels + image.width * image.height, MAX_VALUES, "pixels in the folder")
            windows = np.lib.stride_tricks.sliding_window_view(_grey(ImageOps.exif_transpose(image)), (patch, patch))
        patches.append(windows[::patch, ::patch].reshape(-1, patch * patch))
    groups = np.repeat(np.array(names, dtype=object), list(map(len, patches)))
    return Table(np.concatenate(patches), groups=groups, image_shape=(patch, patch))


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
