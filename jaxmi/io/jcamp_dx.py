"""JCAMP-DX spectra."""

import io
import re
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import pandas as pd

from jaxmi.io.axis import titled_axis
from jaxmi.io.guards import MAX_BYTES, MAX_COLUMNS, Refusal, check_size, require
from jaxmi.io.spectra import Spectrum

SUFFIXES = (".jdx", ".dx", ".jcm", ".jcamp")
_DATA = re.compile(r"(?im)^[ \t]*##(XYDATA|XYPOINTS)\s*=")


def load_jcamp(path: Path) -> list[Spectrum]:
    """Every spectrum in the file, with its labelled records as fields in lower case, such as `title`."""
    check_size(path.stat().st_size, MAX_BYTES, "bytes")
    # jcamp stumbles on comments after a value, and keeps only the last of several blocks, so it gets each one bare.
    text = re.sub(r"\$\$.*", "", path.read_text("utf-8-sig", errors="replace"))
    spectra = []
    for block in re.split(r"(?im)^(?=\s*##TITLE)", text):
        if not _DATA.search(block):
            continue
        if not (end := re.search(r"(?im)^\s*##END\s*=", block)):
            raise Refusal("a spectrum has no ##END, so the file is truncated; save or copy it again")
        for count in re.findall(r"(?i)##NPOINTS\s*=\s*(\d+)", block):
            check_size(int(count), MAX_COLUMNS, "points")
        found, points = _decode(block[: end.start()])
        fields = {label: str(value) for label, value in found.items()}
        axis = titled_axis(points.index.to_numpy(), [fields.get("xunits", "").lower()])
        if axis.unit == "1/cm" and "raman" in fields.get("data type", "").lower():
            axis = axis._replace(name="Raman shift")
        unit = fields.get("yunits", "").lower()
        spectra.append(
            Spectrum(fields.get("title") or path.stem, axis, points.to_numpy(), fields, (unit,), unit or None)
        )
    if not spectra:
        raise Refusal("there is no ##XYDATA or ##XYPOINTS (peak tables and NTUPLES are not read); export a spectrum")
    return spectra


def _decode(block: str) -> tuple[dict[str, Any], pd.Series]:
    """One block's records, and its values by position. Digitised charts repeat positions, which are averaged."""
    jcamp = require("jcamp", "jcamp")
    remedy = "export the spectrum again, uncompressed"
    lines = ["".join(line.split()) if _DATA.match(line) else line.strip() for line in block.splitlines()]
    try:
        with redirect_stdout(io.StringIO()) as printed:  # It reports failed checks by printing.
            found = jcamp.read(lines)
    except Exception as error:  # It raises Exception itself.
        raise Refusal(f"jcamp cannot decode the values ({error})", remedy) from error
    x, y = found.pop("x"), found.pop("y")
    if not len(x) or len(x) != len(y) or len(y) != found.get("npoints", len(y)):
        raise Refusal(f"{len(y):,} values were read of {found.get('npoints', len(x))}", remedy)
    if "Y-Check failed" in printed.getvalue():
        raise Refusal("the compressed values fail their check", remedy)
    return found, pd.Series(y).groupby(x, sort=False).mean()
