"""Errors that know which arguments they are about, so that each interface can name those in its own way."""

import re
from collections.abc import Callable, Iterable
from itertools import islice

_ARGUMENT = re.compile(r"``|`(\w+)`")


class InputError(ValueError):
    """Bad input. The template has each argument's name in backticks, and the message has it plain."""

    def __init__(self, template: str):
        self.template, self.arguments = template, tuple(filter(None, _ARGUMENT.findall(template)))
        super().__init__(self.spelled(str))

    def spelled(self, spell: Callable[[str], str]) -> str:
        """The message with each argument as `spell` writes it, such as a command's flag."""
        return _ARGUMENT.sub(lambda match: spell(match[1]) if match[1] else "`", self.template)


def literal(text: str) -> str:
    """A user's own text for a template, with its backticks doubled so that they name no argument."""
    return text.replace("`", "``")


def listing(names: Iterable[str], most: int = 8) -> str:
    """The first few names, on one line."""
    shown = [" ".join(name.split()) for name in islice(names, most + 1)]
    return ", ".join(shown if len(shown) <= most else [*shown[:most], "..."])
