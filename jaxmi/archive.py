"""Trees of values to and from disk, as a .npz of plain arrays and one JSON description. Nothing is pickled."""

import dataclasses
import json
import os
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np

FORMAT_VERSION = 2
_DESCRIPTION = "description"
_AS_TEXT: dict[type, tuple[Callable[[Any], str], Callable[[str], Any]]] = {
    datetime: (datetime.isoformat, datetime.fromisoformat),
    date: (date.isoformat, date.fromisoformat),
    Decimal: (str, Decimal),
    bytes: (bytes.hex, bytes.fromhex),
}


@contextmanager
def atomic_path(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` once it is written whole, and is removed otherwise."""
    path = Path(path)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".partial-") as folder:
        draft = Path(folder, path.name)
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        draft.replace(path)


def replaced[Module](module: Module, **fields: Any) -> Module:
    """A copy of a frozen dataclass with these fields changed. Its `__init__` does not run again."""
    return instance(type(module), vars(module) | fields)


def instance(kind: Any, fields: dict[str, Any]) -> Any:
    """A dataclass made without its `__init__`. Fields that are not given take their defaults."""
    made = object.__new__(kind)
    for field in dataclasses.fields(kind):
        given = field.name in fields or field.default is dataclasses.MISSING
        object.__setattr__(made, field.name, fields[field.name] if given else field.default)
    return made


@dataclasses.dataclass(frozen=True)
class Tagged:
    """Named values, under a tag that says what they mean."""

    tag: str
    fields: dict[str, Any]


def save(path: str | os.PathLike[str], tree: Any) -> None:
    """Write `Tagged` values, sequences, mappings, arrays and scalars."""
    arrays: dict[str, Any] = {}

    def describe(node: Any, name: str) -> Any:
        if node is None or isinstance(node, str | int | float):
            return node
        if isinstance(node, np.generic) and node.dtype.kind in "biuf":
            return node.item()
        if isinstance(node, Tagged):
            fields = {key: describe(part, f"{name}.{key}") for key, part in node.fields.items()}
            return {"tag": node.tag, "fields": fields}
        if isinstance(node, tuple | list):
            return [describe(part, f"{name}.{i}") for i, part in enumerate(node)]
        if isinstance(node, dict):
            return {"items": describe(list(node.items()), name)}
        if hasattr(node, "__array__"):
            array = np.asarray(node)
            if array.dtype == object:
                return {"objects": describe(list(array), name)}
            arrays[name] = array
            return {"array": name}
        for kind, (write, _) in _AS_TEXT.items():
            if isinstance(node, kind):
                return {"scalar": kind.__name__, "text": write(node)}
        raise ValueError(f"{node!r} is a {type(node).__name__}, which cannot be saved. Use text or numbers as labels.")

    description = json.dumps({"format_version": FORMAT_VERSION, "root": describe(tree, "root")})
    arrays[_DESCRIPTION] = np.frombuffer(description.encode(), np.uint8)
    with atomic_path(path) as draft, draft.open("wb") as file:
        np.savez(file, **arrays)


def load(path: str | os.PathLike[str]) -> tuple[int, Any]:
    """The format version, and what `save` wrote. Sequences become tuples."""

    def parse(node: Any) -> Any:
        match node:
            case list():
                return tuple(map(parse, node))
            case {"array": name, **rest} if not rest:
                return arrays[name]
            case {"objects": parts, **rest} if not rest:
                return np.fromiter(parse(parts), object)
            case {"items": pairs, **rest} if not rest:
                return dict(parse(pairs))
            case {"scalar": name, "text": text, **rest} if not rest:
                return {kind.__name__: read for kind, (_, read) in _AS_TEXT.items()}[name](text)
            case {"tag": tag, "fields": fields, **rest} | {"type": tag, "fields": fields, **rest} if not rest:
                return Tagged(tag, {name: parse(part) for name, part in fields.items()})
            case {"type": tag, "member": member} if version == 1:
                return Tagged(tag, {"name": member})
            case dict():
                raise ValueError(f"it has an entry with the keys {sorted(node)}")
        return node

    with Path(path).open("rb") as file:
        try:
            arrays = np.lib.npyio.NpzFile(file)
            description = json.loads(arrays[_DESCRIPTION].tobytes())
            version = description["format_version"]
            if version <= FORMAT_VERSION:
                return version, parse(description["root"])
        except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError) as error:
            raise ValueError(f"{path} is truncated or damaged, or jaxmi did not write it: {error}") from None
    raise ValueError(
        f"{path} has format version {version}, and this jaxmi reads up to {FORMAT_VERSION}. Upgrade jaxmi."
    )
