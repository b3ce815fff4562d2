"""A user's own code, which an option names as module:name."""

import inspect
import pkgutil
from collections.abc import Callable
from typing import Any


def resolve(flag: str, name: str, form: str = "module:name") -> Any:
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError, SyntaxError, ValueError) as error:
        raise ValueError(f"{flag} {name}: {error}. Give {form}, which must be on PYTHONPATH.") from None


def function(name: str) -> Callable[[Any], Any]:
    if not callable(found := resolve("--features", name, "module:function")):
        raise ValueError(f"--features {name} is not a function.")
    return found


def instance(flag: str, name: str, kind: type, example: str) -> Any:
    """The named object, or what a class or function of no arguments makes."""
    found = resolve(flag, name)
    if not isinstance(found, kind) and callable(found) and _needs_no_arguments(found):
        found = found()
    if not isinstance(found, kind):
        raise ValueError(f"{flag} {name} must name an {kind.__name__}, as in {name.rpartition(':')[2]} = {example}.")
    return found


def _needs_no_arguments(function: Callable[..., Any]) -> bool:
    try:
        inspect.signature(function).bind()
    except (TypeError, ValueError):
        return False
    return not inspect.isabstract(function)
