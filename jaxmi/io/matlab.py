"""MATLAB's .mat files, v7.3 included, with arrays in MATLAB's axis order."""

import math
import struct
import zlib
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import numpy as np

from jaxmi.io.guards import MAX_BYTES, MAX_VALUES, check_size, require

_HEADER_BYTES, _COMPRESSED, _HDF5 = 128, 15, 2  # From MathWorks' MAT-file format. Version 4 is numbered 0.
_NUMERIC_CLASSES = ("double", "single", "logical", "int", "uint")


def load_mat(path: Path) -> dict[str, np.ndarray | None]:
    """Every variable, with None for those that are neither numbers nor text."""
    from scipy.io import matlab

    with path.open("rb") as file:
        version, _ = matlab.matfile_version(file)
        if version == _HDF5:
            return _load_hdf5(path)
        check_size(path.stat().st_size, MAX_BYTES, "bytes")
        # SciPy cannot list an object (a string, table or datetime), so the variables are sized one at a time.
        streams = [stream for _, stream in matlab.varmats_from_mat(file)] if version else [file]
        check_size(sum(map(_unpacked_bytes, streams)) if version else 0, MAX_BYTES, "unpacked bytes")
        values = 0
        for stream in streams:
            with suppress(TypeError):
                values += sum(math.prod(map(int, shape)) for _, shape, _ in matlab.whosmat(stream))
        check_size(values, MAX_VALUES, "values")
        return {name: _plain(value) for name, value in matlab.loadmat(file).items() if not name.startswith("__")}


def _unpacked_bytes(stream: IO[bytes]) -> int:
    """The size that a v5 file of one variable states, inflating only its first bytes."""
    tag = struct.Struct("<II" if stream.read(_HEADER_BYTES).endswith(b"IM") else ">II")
    kind, size = tag.unpack(stream.read(tag.size))
    return tag.unpack(zlib.decompressobj().decompress(stream.read(), tag.size))[1] if kind == _COMPRESSED else size


def _plain(value: Any) -> np.ndarray | None:
    if hasattr(value, "toarray"):
        return value.toarray()
    if value.dtype.kind == "U":
        return np.strings.rstrip(value)  # The rows of a char matrix are padded to one length.
    if value.dtype.kind == "O":
        return _cell_text(list(value.flat))
    return None if value.dtype.names else value


def _cell_text(items: list[Any]) -> np.ndarray | None:
    """A cell array of strings as an array of text."""
    if all(isinstance(item, np.ndarray) and item.dtype.kind == "U" and item.size <= 1 for item in items):
        return np.array(["".join(item.flat) for item in items], dtype=str)
    return None


def _load_hdf5(path: Path) -> dict[str, np.ndarray | None]:
    h5py = require("h5py", "matlab")
    values = size = 0

    def load(node: Any, nested: bool = False) -> np.ndarray | None:
        nonlocal values, size
        if not isinstance(node, h5py.Dataset) or node.external or node.is_virtual:
            return None
        kind = np.asarray(node.attrs.get("MATLAB_class", "double"), dtype=str).item()
        if node.attrs.get("MATLAB_empty"):
            return np.empty(0, str if kind == "char" else float)
        values, size = values + node.size, size + node.nbytes
        check_size(values, MAX_VALUES, "values")
        check_size(size, MAX_BYTES, "unpacked bytes")
        array = np.asarray(node[()]).T
        if kind == "char":
            return _plain(np.array([row.astype("<u2").tobytes().decode("utf-16-le") for row in array]))
        if kind == "cell" and not nested:
            return _cell_text([load(file[reference], nested=True) for reference in array.flat])
        if not kind.startswith(_NUMERIC_CLASSES):
            return None
        return array["real"] + 1j * array["imag"] if array.dtype.names else array

    with h5py.File(path, "r") as file:
        stored = [name for name in file if isinstance(file.get(name, getlink=True), h5py.HardLink)]
        return {name: load(file[name]) for name in stored if not name.startswith("#")}
