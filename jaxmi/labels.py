"""Users' labels as classes."""

import unicodedata
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from jaxmi import checks
from jaxmi.errors import InputError

MOST_CLASSES = 1000


def _tidy(label: Any) -> Any:
    return " ".join(unicodedata.normalize("NFC", label).split()) if isinstance(label, str) else label


def _folded(label: Any) -> Any:
    return _tidy(label).casefold() if isinstance(label, str) else label


def spelling(labels: Iterable[Any]) -> Callable[[Any], Any]:
    """A function that is equal for spellings of one label: Unicode forms, spacing, and the case of words.

    Case counts once it tells letters or symbols apart, as in a and A, or AaBb and AABB.
    """
    alike = defaultdict(set)
    for label in labels:
        alike[_folded(label)].add(_tidy(label))
    differing = [label for spellings in alike.values() if len(spellings) > 1 for label in spellings]
    words = all(
        sum(map(str.isalpha, label)) > 2 - (label.casefold() in ("no", "ok"))
        and label in (label.lower(), label.upper(), label.title(), label.capitalize())
        for label in differing
    )
    return _folded if words else _tidy


def encode(labels: Any, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes, each under its commonest spelling, and each row's position among them."""
    written, codes = checks.encode_labels(labels, n_rows)
    names = written.tolist()
    commonest: dict[Any, int] = {}
    key = spelling(names)
    for at in np.argsort(-np.bincount(codes), kind="stable").tolist():
        commonest.setdefault(key(names[at]), at)
    kept, merged = np.unique([commonest[key(name)] for name in names], return_inverse=True)
    if len(kept) < len(names):
        at = np.setdiff1d(np.arange(len(names)), kept)[0]
        message = (
            f"Labels that differ only in spelling are one class, such as {names[at]!r} and {names[kept[merged[at]]]!r}."
        )
        warnings.warn(message, stacklevel=2)
    return written[kept], merged[codes].astype(np.int32)


def look_measured(values: np.ndarray, n_rows: int) -> bool:
    """Whether these distinct values are quantities rather than classes. Any two of three signs say so."""
    fractional = any(isinstance(one, float) and not one.is_integer() for one in values.tolist())
    few_rows_each = len(values) > n_rows / (5 if values.dtype.kind in "iuf" and len(values) > 100 else 2)
    return sum([fractional, few_rows_each, len(values) > 20]) > 1 or len(values) > MOST_CLASSES


def classes_of(labels: Any, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """`encode`, for labels that a design can be fitted to."""
    classes, codes = encode(labels, n_rows)
    if len(classes) < 2:
        raise InputError(f"`labels` has only one class, {classes.tolist()[0]!r}. Give at least two, or no labels.")
    if look_measured(classes, n_rows):
        raise InputError(
            f"`labels` has {len(classes):,} different values in {n_rows:,} rows. Measured values belong in `targets`. "
            f"Classes may number up to {MOST_CLASSES:,}, with two rows each on average, or five if they are over 100 "
            "numbers."
        )
    return classes, codes
