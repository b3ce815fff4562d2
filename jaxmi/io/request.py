"""What the user says about a file."""

import codecs
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from jaxmi.io.guards import Refusal

CUBE_LAYOUTS = ("bands-last", "bands-first")
LAYOUTS = ("rows", "columns", *CUBE_LAYOUTS)


@dataclass(frozen=True)
class Dialect:
    """How a sheet is written. None leaves a point to be worked out."""

    header: bool | None = None
    decimal: str | None = None
    delimiter: str | None = None
    encoding: str | None = None
    sheet: str | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise Refusal(f"{self.decimal!r} is no decimal mark", "set `decimal` to '.' or ','")
        if self.delimiter not in (None, r"\t") and len(str(self.delimiter)) != 1:
            raise Refusal(f"{self.delimiter!r} is no delimiter", "set `delimiter` to one character")
        try:
            codecs.lookup(self.encoding or "utf-8")
        except LookupError:
            raise Refusal(f"unknown encoding {self.encoding!r}", "set `encoding` to one such as cp1252") from None


@dataclass(frozen=True)
class Request:
    """The arguments of `read`. Columns are given as text, and `label` and `group` hold at most one."""

    label: tuple[str, ...] = ()
    targets: tuple[str, ...] = ()
    group: tuple[str, ...] = ()
    ids: tuple[str, ...] = ()
    drop: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    dialect: Dialect = Dialect()
    layout: str | None = None
    variable: str | None = None
    annotations: Path | None = None
    patch: int | None = None
    no_data: Sequence[float] = ()
    unlabelled: Sequence[float] | None = None
    block: int | None = None

    def __post_init__(self) -> None:
        if self.layout not in (None, *LAYOUTS):
            raise Refusal(f"unknown layout {self.layout!r}", f"set `layout` to one of {', '.join(LAYOUTS)}")

    @property
    def truths(self) -> tuple[str, ...]:
        """The columns that say what each sample is."""
        return self.label + self.targets + self.group

    @property
    def mentioned(self) -> tuple[str, ...]:
        return self.truths + self.ids + self.drop + self.keep

    @property
    def in_rows(self) -> bool:
        """Whether each row is known to be a sample, however its numbers look."""
        return self.layout == "rows" or bool(self.label or self.targets)
