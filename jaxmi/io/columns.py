"""Which columns are x, and which are labels, targets, groups and IDs."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from jaxmi.io import cells
from jaxmi.io.axis import AXIS_NAME, axis_from_names
from jaxmi.io.guards import MAX_COLUMNS, MAX_VALUES, Refusal, check_size, reading, unknown
from jaxmi.io.lookalikes import is_axis_column, transposed
from jaxmi.io.request import Request
from jaxmi.io.rows import RowSource
from jaxmi.io.table import Table

SAMPLE_ROWS = 1000  # How many rows are looked at to recognise IDs and wavelengths.
_UNNAMED = re.compile(r"Unnamed: \d+(\.\d+)?|__index_level_\d+__")
_ID_NAME = re.compile(r"(?i:(.*[\W_])?id|index|idx|row|row.?(no|num|number)|no\.?|#)|.*[a-z](Id|ID)")


def labelled(
    table: Table, request: Request, select: Callable[[str], list[pd.Series]], row: cells.Place, decimal: str
) -> Table:
    """The table with its labels, targets, groups and IDs. `select` gives the named columns that a key stands for."""

    def found(keys: Sequence[str]) -> list[tuple[pd.Series, cells.Place]]:
        return [(one, cells.in_column(row, repr(one.name))) for key in keys for one in select(key)]

    def classes(keys: Sequence[str]) -> np.ndarray | None:
        if len(columns := found(keys)) > 1:
            raise Refusal("the labels or groups have several columns; save one class a sample, not one-hot rows")
        return cells.classes(*columns[0]) if columns else None

    targets = {str(one.name): cells.numbers(one, place, decimal) for one, place in found(request.targets)}
    ids = {str(one.name): cells.texts(one) for one, _ in found(request.ids)}
    return replace(
        table,
        labels=classes(request.label),
        targets=pd.DataFrame(targets) if targets else None,
        groups=classes(request.group),
        ids=pd.DataFrame(ids) if ids else None,
    )


@dataclass
class ColumnRoles:
    """The positions of a request's columns in one file. All columns that it does not name are x."""

    request: Request
    header: list[str] | None
    width: int
    index: Sequence[str] = ()  # The columns that were a pandas index.
    variables: Mapping[str, pd.DataFrame] = field(default_factory=dict)  # Other arrays that the request names.

    def __post_init__(self) -> None:
        check_size(self.width, MAX_COLUMNS, "columns")
        self.names = self.header or [str(at) for at in range(self.width)]
        self.titles = [repr(name) for name in self.header] if self.header else self.names
        for name, count in Counter(self.names).items():
            if count > 1:
                raise Refusal(f"{count} columns are called {name!r}; give each its own name")
        self.text = self._positions(self.request.label + self.request.group + self.request.ids)
        self.targets = self._positions(self.request.targets)
        self.side = sorted({*self.text, *self.targets})
        self.x = sorted(set(range(self.width)).difference(self.side, self._positions(self.request.drop)))
        self.keep = set(self._positions(self.request.keep))
        if not self.x:
            raise Refusal("no columns are left to measure; check the delimiter, and name fewer in the other parts")
        self.x_names = self.header and [self.names[at] for at in self.x]
        self.x_titles = [self.titles[at] for at in self.x]

    def _positions(self, keys: Sequence[str]) -> list[int]:
        return [self._position(key) for key in keys if key not in self.variables]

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
        """Join `x` to the other columns, whose cells `column` gives by position."""
        for at, values in zip(self.x, x[:SAMPLE_ROWS].real.T.astype(float), strict=True):
            if at not in self.keep:
                self._check_measurement(at, values)

        def select(key: str) -> list[pd.Series]:
            if key in self.variables:
                return [one for _, one in self.variables[key].items()]
            at = self._position(key)
            return [column(at).rename(self.header[at] if self.header else at)]

        named = pd.DataFrame(x, columns=self.x_names, copy=False) if self.header and isinstance(x, np.ndarray) else x
        return labelled(Table(named, axis=axis_from_names(self.x_names)), self.request, select, row, decimal)

    def _check_measurement(self, at: int, values: np.ndarray) -> None:
        """A row number or ID predicts the label of a sorted file, and says nothing about new samples."""
        name, unnamed = self.names[at], _UNNAMED.fullmatch(self.names[at])
        could_be_axis = not self.request.in_rows and len(self.x) > 1 and (at == self.x[0] or AXIS_NAME.fullmatch(name))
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
