"""Cells as numbers, classes or text."""

import re
from collections.abc import Callable, Iterable, Sequence

import numpy as np
import pandas as pd

from jaxmi.io.axis import without_unit
from jaxmi.io.guards import MAX_BYTES, Refusal, check_size

Place = Callable[[int], str]
"""Says where the cell at a position lies in the file, such as "line 7, column 'mass'"."""

MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", "?", "-"})
GIVE_A_ROLE = "name the column in `label`, `group`, `ids` or `drop`"
_GROUPED_DIGITS = re.compile(r"[+-]?\d[\d\s'’]*(?:[.,\s'’]\d+)+")
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_FORMULA = re.compile(r"['\s]*[=+\-@]")
_WHOLE = r"-?(?:0|[1-9][0-9]{0,14})(?:[.,]0+)?|-?[0-9]\.[0-9]+e\+0[0-9]"
_SWAP_MARKS = str.maketrans(",.", ".,")


def in_column(row: Place, title: str) -> Place:
    return lambda at: f"{row(at)}, column {title}"


def escape(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def unescape(text: str) -> str:
    """Undo `escape`."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def parse_number(text: str, decimal: str | None = None) -> complex | None:
    """The real or complex number in `text` (1.5, 1+2j, 1 + 2i, (1+2j), TRUE), or None. By default either mark does."""
    text = {"true": "1", "false": "0"}.get(text.lower(), text)
    text = (text.translate(_SWAP_MARKS) if (decimal or _mark(text)) == "," else text).replace("−", "-")
    if text.endswith(("i", "i)", "j", "j)")):
        text = re.sub(r"\s*([+-])\s*", r"\1", text).replace("i", "j").replace("+-", "-")
    elif text.startswith("("):
        return None  # Python would read an accountant's negative (2.5) as positive.
    try:
        return complex(text) if "_" not in text and any(map(str.isdigit, text)) else None
    except ValueError:
        return None


def _mark(cell: str) -> str:
    return "," if "," in cell else "."


def is_number(cell: str) -> bool:
    return parse_number(cell) is not None


def bare(cell: str) -> str:
    """The cell without a unit or a per cent sign after its number."""
    return without_unit(cell.removesuffix("%").rstrip())


def is_value(cell: str) -> bool:
    """Whether a cell is a number, perhaps with a unit or a per cent sign."""
    return is_number(bare(cell))


def positions(cells: Iterable[str]) -> np.ndarray:
    """The numbers of those cells that could be wavelengths, such as 400 or "400 nm"."""
    return np.array([value.real for cell in cells if (value := parse_number(without_unit(cell))) is not None])


def find_decimal(cells: Iterable[tuple[str, str]], usual: str = ".") -> str:
    """The decimal mark in these pairs of a place and a cell. Only the `usual` one is trusted in a number like 1,234."""
    unclear = []
    for place, cell in cells:
        if (mark := _mark(cell)) in cell and is_number(cell):
            if mark == usual or not _THOUSANDS.fullmatch(cell):
                return mark
            unclear.append(f"{place}: {cell!r} could have a decimal mark or a thousands separator")
    if unclear:
        raise Refusal(unclear[0], "set `decimal` to that mark, or remove the separators")
    return "."


def numbers(
    cells: pd.Series, place: Place, decimal: str = ".", remedy: str = f"correct it, or {GIVE_A_ROLE}"
) -> np.ndarray:
    """Finite float64 values, or complex128 if any cell is complex."""
    if pd.api.types.is_numeric_dtype(cells):
        return _finite(cells.to_numpy(complex if cells.dtype.kind == "c" else float, na_value=np.nan), place)
    values = np.empty(len(cells), complex)
    for row, cell in enumerate(cells.to_numpy(object, na_value="")):
        text = cell.strip() if isinstance(cell, str) else str(cell).replace(".", decimal)
        if (value := parse_number(text, decimal)) is None:
            raise _not_a_number(text, place(row), remedy)
        values[row] = value
    return _finite(values if values.imag.any() else values.real, place)


def _not_a_number(text: str, place: str, remedy: str) -> Refusal:
    if text.lower() in MISSING:
        problem = f"{text!r} marks a missing value" if text else "the cell is empty"
        return Refusal(f"{place}: {problem}; fill it in or delete the row")
    if _GROUPED_DIGITS.fullmatch(text):
        return Refusal(f"{place}: {text!r} is not a plain number", "remove thousands separators, or set `decimal`")
    return Refusal(f"{place}: {text[:40]!r} is not a number", remedy)


def _finite(values: np.ndarray, place: Place) -> np.ndarray:
    if not (finite := np.isfinite(values)).all():
        at = int(np.argmin(finite))
        problem = "the value is infinite" if np.isinf(values.flat[at]) else "the cell is empty or NaN"
        raise Refusal(f"{place(at)}: {problem}; put a number there or delete the row")
    return values


def check_block(block: np.ndarray, first_row: int, titles: Sequence[str]) -> np.ndarray:
    """Return a block of an array's rows if it is finite."""
    width = len(titles)
    return _finite(block, lambda at: f"row {first_row + at // width} (from 0), column {titles[at % width]}")


def texts(cells: pd.Series) -> pd.Series:
    """Cells as text, empty where they are missing."""
    return pd.Series([str(cell) for cell in cells.astype(object).where(cells.notna(), "")], dtype=object)


def classes(cells: pd.Series, place: Place) -> np.ndarray:
    """Labels or groups: integers if all are plain whole numbers, and otherwise as they are."""
    codes, distinct = pd.factorize(cells)
    if pd.api.types.infer_dtype(distinct.tolist()) in ("boolean", "integer", "floating"):
        values = np.array(distinct.tolist())
    else:
        names = [str(value) for value in distinct]
        check_size(4 * len(codes) * max(map(len, names), default=0), MAX_BYTES, "bytes of labels")
        values = np.array(names, dtype=str)
    if (empty := (codes < 0) | np.isin(codes, np.flatnonzero(values == ""))).any():
        raise Refusal(f"{place(int(np.argmax(empty)))}: the cell is empty; fill it in or delete the row")
    numeric = values
    if values.dtype.kind == "U" and all(re.fullmatch(_WHOLE, value) for value in values):
        numeric = np.strings.replace(values, ",", ".").astype(float)
    if numeric.dtype.kind == "f" and (abs(numeric) < 2**53).all() and (numeric == numeric.round()).all():
        values = numeric.astype(np.int64)
    return values[codes]
