"""Opening what a design or a policy saved."""

import os
from collections.abc import Callable
from typing import Any

from jaxmi.adaptive import policy
from jaxmi.design import design, saving
from jaxmi.errors import InputError


def load(path: str | os.PathLike[str], *, features: Callable[[Any], Any] | None = None) -> Any:
    """The `Design` or the `Policy` whose `save` wrote this file, in this or any earlier release.

    Args:
        features: the function that a design was fitted with, if it was your own. Only encoding needs it.
    """
    found = saving.load(path, design.TAGS | policy.TAGS)
    if isinstance(found, design.Design):
        return found if features is None else found.with_function(features)
    if not isinstance(found, policy.Policy):
        raise ValueError(f"{path} holds no design. It may be a checkpoint.")
    if features is not None:
        raise InputError("This file holds an adaptive policy, which takes no `features`.")
    return found.ready()
