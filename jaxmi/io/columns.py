"""Which columns play which part."""

import difflib
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from jaxmi.io import cells
from jaxmi.io.axis import axis_from_names
from jaxmi.io.guards import MAX_COLUMNS, MAX_VALUES, Refusal, check_size, reading
from jaxmi.io.lookalikes import AXIS_NAME, is_axis_column
from jaxmi.io.rows import RowSource
from jaxmi.io.table import Table, listing

SAMPLE_ROWS = 1000  # How many rows are looked at to recognise IDs and wavelengths.
_UNNAMED = re.compile(r"Unnamed: \d+(\.\d+)?|__index_level_\d+__")
_ID_NAME = re.compile(r"(?i:(.*[\W_])?id|index|idx|row|row.?(no|num|number)|no\.?|#)|.*[a-z](Id|ID)")


@dataclass(frozen=True)
class Roles:
    """The columns that the user named, by part. `label` and `group` hold at most one."""

    label: tuple[str, ...] = ()
    targets: tuple[str, ...] = ()
    group: tuple[str, ...] = ()
    ids: tuple[str, ...] = ()
    drop: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    in_rows: bool = False  # Each row is known to be a sample, however the numbers look.

    @property
    def mentioned(self) -> tuple[str, ...]:
        return self.label + self.targets + self.group + self.ids + self.drop + self.keep


def unknown(kind: str, name: str, known: Sequence[str]) -> Refusal:
    """The error for a column, sheet or variable that is not there."""
    folded = {candidate.casefold(): candidate for candidate in known}
    close = difflib.get_close_matches(name.casefold(), folded, n=1)
    hint = f"did you mean {folded[close[0]]!r}?" if close else f"choose from {listing(known)}"
    return Refusal(f"there is no {kind} {name!r}; {hint}")


def transposed(what: str) -> Refusal:
    """The error for a table with its wavelengths down the rows."""
    return Refusal(
        f"{what} runs like wavelengths, as if each column were a spectrum",
        "set `layout` to columns, or to rows if each row is a sample",
    )


@dataclass
class Columns:
    """`Roles` resolved to positions in one file. Columns with no other part make up `x`."""

    roles: Roles
    header: list[str] | None
    width: int
    index: Sequence[str] = ()  # The columns that were a pandas index.
    beside: Mapping[str, pd.DataFrame] = field(default_factory=dict)  # Other variables that `roles` names.

    def __post_init__(self) -> None:
        check_size(self.width, MAX_COLUMNS, "columns")
        self.names = self.header or [str(at) for at in range(self.width)]
        self.titles = [repr(name) for name in self.header] if self.header else self.names
        for name, count in Counter(self.names).items():
            if count > 1:
                raise Refusal(f"{count} columns are called {name!r}; give each its own name")
        self.text = self.positions(self.roles.label + self.roles.group + self.roles.ids)
        self.targets = self.positions(self.roles.targets)
        self.side = sorted({*self.text, *self.targets})
        self.x = sorted(set(range(self.width)).difference(self.side, self.positions(self.roles.drop)))
        self.keep = set(self.positions(self.roles.keep))
        if not self.x:
            raise Refusal("no columns are left to measure; check the delimiter, and name fewer in the other parts")
        self.x_names = self.header and [self.names[at] for at in self.x]
        self.x_titles = [self.titles[at] for at in self.x]

    def positions(self, keys: Sequence[str]) -> list[int]:
        return [self._position(key) for key in keys if key not in self.beside]

    def _position(self, key: str) -> int:
        if key in self.names:
            return self.names.index(key)
        if self.header:
            raise unknown("column", key, self.names)
        if re.fullmatch(r"-?\d+", key) and -self.width <= int(key) < self.width:
            return int(key) % self.width
        remedy = f"give a number from 0 to {self.width - 1}, or -1 for the last"
        raise Refusal(f"there is no column {key!r}: the columns have no names, so {remedy}")

    def on_disk(self, path: Path, rows: int, fetch: Callable[[int, int], np.ndarray]) -> RowSource:
        """`x` from a function that reads a slice of its rows, each checked as it is read."""
        if not rows:
            raise Refusal("there are no rows of data; add samples, one a row")
        check_size(rows * len(self.side), MAX_VALUES, "labels, targets, groups and IDs")

        def checked(start: int, stop: int) -> np.ndarray:
            with reading(path):
                return cells.check_block(fetch(start, stop), start, self.x_titles)

        return RowSource(checked, (rows, len(self.x)), self.x_names)

    def table(
        self,
        x: np.ndarray | RowSource,
        column: Callable[[int], pd.Series],
        row: cells.Place = "row {} (from 0)".format,
        decimal: str = ".",
    ) -> Table:
        """Join `x` to the other parts, whose cells `column` gives by position."""
        for at, values in zip(self.x, x[:SAMPLE_ROWS].real.T.astype(float), strict=True):
            if at not in self.keep:
                self._check_measurement(at, values)

        def part(keys: Sequence[str], convert: Callable[[pd.Series, cells.Place], Any]) -> dict[str, Any]:
            found = [(self.names[at], self.titles[at], column(at)) for at in self.positions(keys)]
            found += [(name, repr(name), one) for key in keys for name, one in self.beside.get(key, {}).items()]
            return {name: convert(one, cells.in_column(row, title)) for name, title, one in found}

        labels, groups = part(self.roles.label, cells.classes), part(self.roles.group, cells.classes)
        if len(labels) > 1 or len(groups) > 1:
            raise Refusal("the labels or groups have several columns; save one class a sample, not one-hot rows")
        targets = part(self.roles.targets, partial(cells.numbers, decimal=decimal))
        ids = part(self.roles.ids, lambda one, _: cells.texts(one))
        return Table(
            x=pd.DataFrame(x, columns=self.x_names, copy=False) if self.header and isinstance(x, np.ndarray) else x,
            labels=next(iter(labels.values()), None),
            targets=pd.DataFrame(targets) if targets else None,
            groups=next(iter(groups.values()), None),
            ids=pd.DataFrame(ids) if ids else None,
            axis=axis_from_names(self.x_names),
        )

    def _check_measurement(self, at: int, values: np.ndarray) -> None:
        """A row number or ID predicts the label of a sorted file, and says nothing about new samples."""
        name, unnamed = self.names[at], _UNNAMED.fullmatch(self.names[at])
        could_be_axis = not self.roles.in_rows and len(self.x) > 1 and (at == self.x[0] or AXIS_NAME.fullmatch(name))
        if could_be_axis and is_axis_column(name if self.header and not unnamed else None, values):
            raise transposed(f"column {self.titles[at]}")
        if name in self.index:
            kind = "is the saved pandas index"
        elif unnamed:
            kind = "has no name, like a saved pandas index"
        elif len(values) >= 5 and values[0].is_integer() and (np.diff(values) == 1).all():
            kind = "counts the rows"
        elif _ID_NAME.fullmatch(name) and len(values) >= 3 and (values == values.round()).all():
            kind = "looks like an ID"
        else:
            return
        raise Refusal(f"column {self.titles[at]} {kind}", "name it in `ids` or `drop`, or in `keep` to measure it")
