"""Options in TOML: read from --config, and written to each run's settings.toml."""

import difflib
import json
import tomllib
from pathlib import Path
from typing import Any

import typer

# These say where and how a run happened, and not which design it makes.
_NOT_RECORDED = ("out", "overwrite", "resume", "json", "quiet", "coordinator", "processes", "process_id", "patience")


def apply_config(ctx: typer.Context, path: Path | None) -> None:
    """Make the file's values the command's defaults, so that they are checked as flags are."""
    if path is None:
        return
    try:
        content = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise ValueError(f"{path} is not TOML in UTF-8: {error}") from None
    options: dict[Any, Any] = {one.name: one for one in ctx.command.params if one.name != "config"}
    defaults = {}
    for key, value in content.items():
        name, items = key.replace("-", "_"), value if isinstance(value, list) else [value]
        if any(isinstance(item, dict | list) for item in items):
            raise ValueError(f"{path}: {key} is a section or a nested list. Write each option as name = value.")
        if name not in options:
            close = difflib.get_close_matches(name.lower(), options, n=1)
            hint = f"Did you mean {close[0].replace('_', '-')}?" if close else f"See jaxmi {ctx.info_name} --help."
            raise ValueError(f"{path}: {ctx.info_name} has no option {key!r}. {hint}")
        if name in defaults:
            raise ValueError(f"{path} sets {key} twice, with a dash and with an underscore.")
        texts = [str(item) for item in items]
        defaults[name] = texts if options[name].multiple else ",".join(texts)
    ctx.default_map = defaults


def recorded(values: dict[str, Any]) -> dict[str, Any]:
    """The settings that repeat a run."""
    return {
        name: str(value) if isinstance(value, Path) else value
        for name, value in values.items()
        if value is not None and name not in _NOT_RECORDED
    }


def as_toml(settings: dict[str, Any]) -> str:
    """JSON's strings, finite numbers, booleans and lists are TOML's too."""
    return "".join(
        f"{name.replace('_', '-')} = {json.dumps(value, ensure_ascii=False)}\n" for name, value in settings.items()
    )
