"""What --data and --design point to."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import jaxmi
from jaxmi import datasets, io
from jaxmi.cli import own
from jaxmi.cli.options import Dialect, Source, Split, spelled
from jaxmi.cli.quantities import numbers, numbers_or_none


class Columns(NamedTuple):
    """The columns that are measured."""

    names: list[str] | None
    width: int
    axis: io.Axis | None = None
    image_shape: tuple[int, ...] | None = None

    @classmethod
    def of(cls, table: io.Table) -> "Columns":
        return cls(table.names, table.x.shape[1], table.axis, table.image_shape)


def no_data(options: Source) -> list[float] | None:
    """The codes for the library. 0 is left to the reader, because in a cube it counts only where every band is 0."""
    codes = None if options.no_data is None else numbers_or_none("--no-data", options.no_data)
    return codes and [code for code in codes if code != 0]


def read(options: Source, path: Path | None = None) -> io.Table:
    """The rows of --data, or of another file like it. Of a built-in data set, those that are held out."""
    if path is None and options.data in datasets.NAMES:
        return built_in(options)[1]
    if path is None and not Path(options.data).exists():
        raise ValueError(f"--data {options.data} is neither a file nor one of {', '.join(datasets.NAMES)}.")
    how = options.given(Source, Dialect)
    if options.no_data is not None:
        how["no_data"] = numbers_or_none("--no-data", options.no_data)
    if options.unlabelled is not None:
        how["unlabelled"] = numbers("--unlabelled", options.unlabelled)
    data, targets, ids = how.pop("data"), how.pop("target", ()), how.pop("id", ())
    return io.read(path or data, targets=targets, ids=ids, group=vars(options).get("group"), **how)


def built_in(options: Source) -> tuple[io.Table, io.Table]:
    if extra := [name for name in options.given(Source, Split, Dialect) if name != "data"]:
        raise ValueError(f"{spelled(extra[0])} is for files. {options.data} has its own labels and held-out rows.")
    return datasets.load(options.data)


def saved(path: Path, features: str | None, modules: Iterable[str] | None) -> "jaxmi.Design | jaxmi.Policy":
    function = None if features is None else own.function(features)
    for module in modules or ():
        own.resolve("--module", module, "a module")
    try:
        return jaxmi.load(path / "design.npz" if path.is_dir() else path, features=function)
    except ImportError as error:
        raise ValueError(str(error).replace("Import it before loading", "Name its module in --module")) from None


def design(path: Path, features: str | None = None, modules: Iterable[str] | None = None) -> jaxmi.Design:
    if not isinstance(found := saved(path, features, modules), jaxmi.Design):
        raise ValueError(
            f"--design {path} is an adaptive policy, whose rows differ from scene to scene. Score it with jaxmi "
            "evaluate, or run it from Python with jaxmi.load and the policy's start, choose and observe."
        )
    return found
