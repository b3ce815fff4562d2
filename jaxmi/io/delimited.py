"""CSV, TSV and text in columns."""

import codecs
import csv
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice, tee
from pathlib import Path
from warnings import catch_warnings

import pandas as pd
from pandas.errors import DtypeWarning

from jaxmi.io.cells import unescape
from jaxmi.io.guards import MAX_BYTES, MAX_COLUMNS, MAX_VALUES, Refusal, check_size
from jaxmi.io.request import Dialect
from jaxmi.io.sheet import Row, Sheet

MAX_LINE = 64 * MAX_COLUMNS  # Characters.
SNIFFED_LINES, SNIFFED_CHARACTERS = 40, 2**14  # At least this much of each, to get past an instrument's preamble.
_DELIMITERS = "\t;|,"
_QUOTED = re.compile(r'"[^"]*"')


class Delimited(Sheet):
    """A text file. The `csv` module reads the first rows and locates faults; pandas reads the bulk."""

    def __init__(self, path: Path, dialect: Dialect, exact: bool = False) -> None:
        check_size(path.stat().st_size, MAX_BYTES, "bytes")
        self.path, self.dialect = path, dialect
        self.exact = exact  # Python rounds every number correctly; pandas is far faster and may miss the last digits.
        self.encoding = "utf-8-sig" if codecs.lookup(dialect.encoding or "utf-8").name == "utf-8" else dialect.encoding
        self.delimiter = (dialect.delimiter or "").replace(r"\t", "\t") or self._sniff()
        self.usual_decimal = "," if self.delimiter == ";" else "."

    def _lines(self) -> Iterator[str]:
        with self.path.open(encoding=self.encoding) as file:
            while line := file.readline(MAX_LINE + 1):
                check_size(len(line), MAX_LINE, "characters on a line")
                yield line

    def _sniff(self) -> str:
        """The delimiter, or a space for columns that only spaces separate."""
        text = ""
        for count, line in enumerate(line for line in self._lines() if line.strip(_DELIMITERS + " \n")):
            if count >= SNIFFED_LINES and len(text) >= SNIFFED_CHARACTERS:
                break
            text += line
        lines = _QUOTED.sub("text", text).splitlines()
        sniffer = csv.Sniffer()
        sniffer.preferred = list(_DELIMITERS)
        middle = len(lines) // 2
        # Titles and ragged rows defeat the sniffer, so it is given less and less of the file.
        for sample in (lines, lines[middle:], lines[middle : middle + 1]):
            with suppress(csv.Error):
                return sniffer.sniff("\n".join(sample), _DELIMITERS).delimiter
        return " "

    def __iter__(self) -> Iterator[Row]:
        lines, raw = tee(text.expandtabs(1).strip() + "\n" if self.delimiter == " " else text for text in self._lines())
        reader, line = csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True), 1
        try:
            for cells in reader:
                text = "".join(islice(raw, reader.line_num + 1 - line))
                if reader.line_num > line and text.count('"') % 2:
                    raise csv.Error
                if any(cleaned := [_clean(cell) for cell in cells]):
                    yield Row(line, cleaned, quoted=not _QUOTED.sub("", text).strip(self.delimiter + " \n"))
                line = reader.line_num + 1
        except csv.Error:
            raise Refusal(f"line {line} has a quote that never closes, or an enormous cell; correct it") from None

    def frame(self, line: int, width: int, text: Sequence[int], decimal: str) -> pd.DataFrame:
        if self.path.stat().st_size * width > MAX_VALUES:
            check_size(sum(1 for _ in self._lines()) * width, MAX_VALUES, "cells")
        with self.path.open(encoding=self.encoding) as file, catch_warnings(action="ignore", category=DtypeWarning):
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
            cleaned = [_clean(cell) or None if isinstance(cell, str) else cell for cell in frame[at].tolist()]
            frame[at] = pd.Series(cleaned, dtype=object)
        return frame.dropna(how="all", ignore_index=True)


def _clean(cell: str) -> str:
    return unescape(cell.strip())
