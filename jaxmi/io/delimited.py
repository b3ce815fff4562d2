"""CSV, TSV and text in columns."""

import csv
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

import pandas as pd

from jaxmi.io.cells import unescape
from jaxmi.io.guards import MAX_BYTES, MAX_COLUMNS, MAX_VALUES, Refusal, check_size
from jaxmi.io.header import Row
from jaxmi.io.sheet import Layout

MAX_LINE = 64 * MAX_COLUMNS
_DELIMITERS = "\t;|,"
_QUOTED = re.compile(r'"[^"]*"')


class Delimited:
    """A text file as a `Sheet`. The `csv` module reads the first rows and locates faults; pandas reads the bulk."""

    def __init__(self, path: Path, layout: Layout, exact: bool = False) -> None:
        check_size(path.stat().st_size, MAX_BYTES, "bytes")
        self.path = path
        self.exact = exact  # Python rounds every number correctly; pandas is far faster and may miss the last digits.
        self.encoding = layout.encoding
        self.delimiter = layout.delimiter or self._sniff()
        self.usual_decimal = "," if self.delimiter == ";" else "."

    def _lines(self) -> Iterator[str]:
        with self.path.open(encoding=self.encoding) as file:
            while line := file.readline(MAX_LINE + 1):
                check_size(len(line), MAX_LINE, "characters on a line")
                if "\0" in line:
                    raise Refusal("the text holds NUL bytes", "save it as UTF-8, or set `encoding` (such as utf-16-le)")
                yield line

    def _sniff(self) -> str:
        """The delimiter, or a space for columns that only spaces separate."""
        text = "".join(islice((line for line in self._lines() if line.strip(_DELIMITERS + " \n")), 40))
        lines = _QUOTED.sub("text", text).splitlines()
        sniffer = csv.Sniffer()
        sniffer.preferred = list(_DELIMITERS)
        middle = len(lines) // 2
        # Titles and ragged rows defeat the sniffer, so it is given less and less of the file.
        for sample in (lines, lines[middle:], lines[middle : middle + 1]):
            with suppress(csv.Error):
                return sniffer.sniff("\n".join(sample), _DELIMITERS).delimiter
        return " "

    def rows(self) -> Iterator[Row]:
        raw: list[str] = []

        def recorded() -> Iterator[str]:
            for text in self._lines():
                raw.append(text)
                yield text.replace("\t", " ").strip(" \n") + "\n" if self.delimiter == " " else text

        line = 1
        try:
            for cells in csv.reader(recorded(), delimiter=self.delimiter, skipinitialspace=True):
                text = "".join(raw)
                if len(raw) > 1 and text.count('"') % 2:
                    raise csv.Error
                if any(cleaned := [_clean(cell) for cell in cells]):
                    yield Row(line, cleaned, quoted=not _QUOTED.sub("", text).strip(self.delimiter + " \n"))
                line += len(raw)
                raw.clear()
        except csv.Error:
            raise Refusal(f"line {line} has a quote that never closes, or an enormous cell; correct it") from None

    def frame(self, line: int, width: int, text: Sequence[int], decimal: str) -> pd.DataFrame:
        if self.path.stat().st_size * width > MAX_VALUES:
            with self.path.open("rb") as raw:
                lines = sum(block.count(b"\n") or block.count(b"\r") for block in iter(lambda: raw.read(2**20), b""))
            check_size(lines * width, MAX_VALUES, "cells")
        with self.path.open(encoding=self.encoding) as file, warnings.catch_warnings():
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)
            for _ in range(line - 1):
                file.readline()
            frame = pd.read_csv(
                file,
                sep=r"\s+" if self.delimiter == " " else self.delimiter,
                header=None,
                names=range(width + 1),  # One more, for a delimiter at the end of a line.
                index_col=False,
                dtype=object if self.exact else dict.fromkeys(text, object),
                decimal=decimal,
                keep_default_na=False,
                na_values=[""],
                skipinitialspace=True,
            )
        for at in frame.select_dtypes(exclude=["number", "bool"]):
            cells = frame[at].tolist()
            cleaned = {cell: _clean(cell) or None for cell in set(cells) if isinstance(cell, str)}
            frame[at] = pd.Series(map(cleaned.get, cells, cells), dtype=object)
        return frame.dropna(how="all", ignore_index=True)


def _clean(cell: str) -> str:
    return unescape(cell.strip())
