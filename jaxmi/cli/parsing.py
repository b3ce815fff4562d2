"""From groups of options to typer commands, and from text to lists of numbers."""

import inspect
import math
import pkgutil
from collections.abc import Callable
from decimal import Decimal, InvalidOperation
from pathlib import Path
from typing import Any

import typer
from typer.core import TyperCommand

from jaxmi.cli.config import apply_config
from jaxmi.cli.options import Options, flag
from jaxmi.errors import InputError

_MOST_VALUES = 2**17  # As many as the widest table has columns.
_CONFIG = flag("FILE", "A TOML file of options. Flags override it.", is_eager=True, callback=apply_config)


class _Sectioned(TyperCommand):
    """Plain help in sections, because typer's own sections need rich, which is slow to import."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[tuple[str, str] | None]] = {}
        for option in self.get_params(ctx):
            title = getattr(option, "rich_help_panel", None) or "Other"
            sections.setdefault(title, []).append(option.get_help_record(ctx))
        for title, records in sections.items():
            with formatter.section(title):
                formatter.write_dl(records)


def command[Command: type[Options]](app: typer.Typer, function: str) -> Callable[[Command], Command]:
    """Register a class of options as a command, which imports `function` and calls it with an instance."""

    def register(kind: Command) -> Command:
        def invoke(config: Path | None, **values: Any) -> None:
            options = kind()
            vars(options).update(values)
            try:
                pkgutil.resolve_name(function)(options)
            except InputError as error:
                raise ValueError(options.explain(error)) from None

        declared: dict[str, tuple[Any, Any]] = {}
        for group in kind.__mro__:
            for name, annotation in inspect.get_annotations(group).items():
                vars(group)[name].rich_help_panel = kind.__name__ if group is kind else group.__doc__
                declared.setdefault(name, (annotation, vars(group)[name]))
        parameters = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=option, annotation=annotation)
            for name, (annotation, option) in (declared | {"config": (Path | None, _CONFIG)}).items()
        ]
        vars(invoke)["__signature__"], invoke.__annotations__ = inspect.Signature(parameters), {}
        app.command(kind.__name__.lower(), cls=_Sectioned, help=inspect.getdoc(kind))(invoke)
        return kind

    return register


def numbers(flag: str, text: str) -> list[float]:
    """Numbers between commas. Each may be a range, first:last or first:last:step, that includes its last."""
    values: list[float] = []
    for part in text.split(","):
        try:
            bounds = [Decimal(one.replace("−", "-")) for one in part.split(":")]
        except InvalidOperation:
            bounds = []
        if not 0 < len(bounds) <= 3 or not all(one.is_finite() and math.isfinite(one) for one in bounds):
            raise ValueError(f"{flag} takes numbers such as 1,2,4 or a range such as 0:20:5, not {part!r}.")
        first, last, step = [*(bounds * 2 if len(bounds) == 1 else bounds), Decimal(1)][:3]
        if not float(step) or (last - first) / step < 0:
            raise ValueError(f"{flag}: steps of {step} do not lead from {first} to {last}. Write first:last:step.")
        if len(values) + (last - first) / step >= _MOST_VALUES:
            raise ValueError(f"{flag} lists more than {_MOST_VALUES:,} values. Take larger steps.")
        values += [float(first + i * step) for i in range(int((last - first) / step) + 1)]
    return values


def counts(flag: str, text: str) -> list[int]:
    values = numbers(flag, text)
    if wrong := [value for value in values if value < 1 or not value.is_integer()]:
        raise ValueError(f"{flag} takes whole numbers of at least 1, not {wrong[0]:g}.")
    return [int(value) for value in values]
