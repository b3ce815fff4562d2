"""From groups of options to typer commands."""

import inspect
import pkgutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import typer
from typer.core import TyperCommand

from jaxmi.cli.config import apply_config
from jaxmi.cli.options import Options, flag
from jaxmi.errors import InputError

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
