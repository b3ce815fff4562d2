"""Which columns play which part."""

import difflib
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from jaxmi.io import cells
from jaxmi.io.axes import AXIS_NAME, is_axis_column
from jaxmi.io.guards import MAX_COLUMNS, Refusal, check_size
from jaxmi.io.rows import RowSource
from jaxmi.io.table import Table, listing

Column = str | int
PARTS = ("label", "targets", "group", "ids", "drop", "keep")
SAMPLE_ROWS = 1000
_UNNAMED = re.compile(r"Unnamed: \d+(\.\d+)?|__index_level_\d+__")
_ID_NAME = re.compile(r"(?i:(.*[\W_])?id|index|idx|row|row.?(no|num|number)|no\.?|#)|.*[a-z](Id|ID)")


@dataclass(frozen=True)
class Roles:
    """The columns that the user named, by part. `label` and `group` hold at most one."""

    label: tuple[Column, ...] = ()
    targets: tuple[Column, ...] = ()
    group: tuple[Column, ...] = ()
    ids: tuple[Column, ...] = ()
    drop: tuple[Column, ...] = ()
    keep: tuple[Column, ...] = ()
    in_rows: bool = False  # The user says that each row is a sample, however the numbers look.

    def mentioned(self) -> list[str]:
        """Every column named, in any part."""
        return [str(column) for part in PARTS for column in getattr(self, part)]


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
        "transpose the table, or set `layout` to rows if each row is a sample",
    )


class Plan:
    """`Roles` resolved to positions in one file. Columns with no other part make up `x`."""

    def __init__(self, roles: Roles, names: list[str] | None, width: int, index: Sequence[str] = ()) -> None:
        check_size(width, MAX_COLUMNS, "columns")
        self.index = index
        self.in_rows = roles.in_rows or bool(roles.label or roles.targets)
        self.named = names is not None
        self.names = [str(at) for at in range(width)] if names is None else names
        self.titles = [repr(name) for name in self.names] if self.named else self.names
        for name, count in Counter(self.names).items():
            if count > 1:
                raise Refusal(f"{count} columns are called {name!r}; give each its own name")
        self.label, self.targets, self.group, self.ids, drop, self.keep = (
            [self._position(str(column)) for column in part]
            for part in (roles.label, roles.targets, roles.group, roles.ids, roles.drop, roles.keep)
        )
        self.text = sorted({*self.label, *self.group, *self.ids})
        self.side = sorted({*self.text, *self.targets})
        self.x = sorted(set(range(width)).difference(self.side, drop))
        if not self.x:
            raise Refusal("no columns are left to measure; check the delimiter, and name fewer in the other parts")
        self.x_names = [self.names[at] for at in self.x] if self.named else None
        self.x_titles = [self.titles[at] for at in self.x]

    def _position(self, column: str) -> int:
        width = len(self.names)
        if self.named:
            if column not in self.names:
                raise unknown("column", column, self.names)
            return self.names.index(column)
        if not re.fullmatch(r"-?\d+", column) or not -width <= int(column) < width:
            raise Refusal(
                f"there is no column {column!r}: the columns have no names, "
                f"so give a number from 0 to {width - 1}, or -1 for the last"
            )
        return int(column) % width

    def table(
        self,
        x: np.ndarray | RowSource,
        column: Callable[[int], pd.Series],
        row: cells.Place = "row {} (from 0)".format,
        decimal: str = ".",
    ) -> Table:
        """Join `x` to the other parts, whose cells `column` gives by position."""
        if not len(x):
            raise Refusal("there are no rows of data; add samples, one a row")
        self._refuse_identifiers(x[:SAMPLE_ROWS])

        def place(at: int) -> cells.Place:
            return lambda index: f"{row(index)}, column {self.titles[at]}"

        targets = {self.names[at]: cells.numbers(column(at), place(at), decimal) for at in self.targets}
        ids = {self.names[at]: cells.texts(column(at)) for at in self.ids}
        labels, groups = (
            cells.classes(column(part[0]), place(part[0])) if part else None for part in (self.label, self.group)
        )
        return Table(
            x=pd.DataFrame(x, columns=self.x_names, copy=False) if self.named and isinstance(x, np.ndarray) else x,
            labels=labels,
            targets=pd.DataFrame(targets) if targets else None,
            groups=groups,
            ids=pd.DataFrame(ids) if ids else None,
        )

    def _refuse_identifiers(self, sample: np.ndarray) -> None:
        """A row number or ID predicts the label of a sorted file, and says nothing about new samples."""
        for at, values in zip(self.x, sample.real.T.astype(float), strict=True):
            if at in self.keep:
                continue
            name = self.names[at] if self.named and not _UNNAMED.fullmatch(self.names[at]) else None
            if (
                not self.in_rows
                and len(self.x) > 1
                and (at == self.x[0] or AXIS_NAME.fullmatch(name or ""))
                and is_axis_column(name, values)
            ):
                raise transposed(f"column {self.titles[at]}")
            if self.names[at] in self.index:
                kind = "is the saved pandas index"
            elif _UNNAMED.fullmatch(self.names[at]):
                kind = "has no name, like a saved pandas index"
            elif len(values) >= 5 and values[0].is_integer() and (np.diff(values) == 1).all():
                kind = "counts the rows"
            elif _ID_NAME.fullmatch(self.names[at]) and len(values) >= 3 and (values == values.round()).all():
                kind = "looks like an ID"
            else:
                continue
            raise Refusal(f"column {self.titles[at]} {kind}", "name it in `ids` or `drop`, or in `keep` to measure it")
