"""What a reader returns."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from jaxmi.errors import listing
from jaxmi.io.axis import Axis
from jaxmi.io.rows import RowSource, subset


@dataclass(frozen=True, eq=False)
class Table:
    """Samples in the rows of `x`, with what else is known about each.

    Attributes:
        x: A DataFrame if the file names its columns, an array if not, a `RowSource` for .npy and Parquet.
        labels: Each row's class.
        targets: Numbers to estimate from each row.
        groups: Rows of one group stay on the same side of a split.
        ids: Columns kept as text, as they were typed; or each sample's name, file or pixel.
        image_shape: The shape of a row as an image.
        notes: What was done to the rows that a user should know, in plain sentences.
        axis: The wavelength of each column of `x`, where the file gives it.
    """

    x: pd.DataFrame | np.ndarray | RowSource
    labels: np.ndarray | None = None
    targets: pd.DataFrame | None = None
    groups: np.ndarray | None = None
    ids: pd.DataFrame | None = None
    image_shape: tuple[int, ...] | None = None
    notes: tuple[str, ...] = ()
    axis: Axis | None = None

    @property
    def names(self) -> list[str] | None:
        """The names of the columns of `x`, if it has any."""
        names = getattr(self.x, "columns", None)
        return None if names is None else list(map(str, names))

    def take(self, indices: ArrayLike) -> "Table":
        """The rows at `indices` (positions or a mask). Rows on disk stay on disk."""
        chosen = np.asarray(indices)
        rows = np.arange(len(self.x))[chosen if chosen.size else []]

        def pick(part: Any) -> Any:
            if isinstance(part, pd.DataFrame):
                return part.iloc[rows].reset_index(drop=True)
            if isinstance(part, np.ndarray):
                return part[rows]
            return None if part is None else subset(part, rows)

        return replace(self, **{key: pick(getattr(self, key)) for key in ("x", "labels", "targets", "groups", "ids")})

    def describe(self) -> str:
        """One line on what was read: rows, columns, class counts and the notes."""
        rows, width = self.x.shape
        parts = [f"{rows:,} rows, {width:,} columns" + (f" ({listing(self.names)})" if self.names else "")]
        if self.image_shape is not None:
            parts.append("images of " + " x ".join(map(str, self.image_shape)))
        if self.labels is not None:
            classes, counts = np.unique(self.labels, return_counts=True)
            tally = (f"{name}: {count:,}" for name, count in zip(classes, counts, strict=True))
            parts.append(f"{len(classes):,} classes ({listing(tally, most=20)})")
        if self.targets is not None:
            parts.append(f"targets: {listing(self.targets.columns)}")
        if self.groups is not None:
            parts.append(f"{len(np.unique(self.groups)):,} groups")
        if self.ids is not None:
            parts.append(f"IDs: {listing(self.ids.columns)}")
        summary = "; ".join(parts)
        return f"{summary}. {' '.join(self.notes)}" if self.notes else summary
