"""`jit` for programs that run briefly, so that compiling them is most of their cost."""

from collections.abc import Callable
from functools import cache, wraps
from typing import Any

import jax
import numpy as np

# XLA's older CPU emitters compile these programs in half the time, and run them as fast.
_QUICK = {"xla_cpu_use_fusion_emitters": False}


@cache
def _options() -> dict[str, Any] | None:
    """XLA refuses an option that it no longer has."""
    try:
        jax.jit(lambda x: x, compiler_options=_QUICK).lower(np.zeros(1, np.float32)).compile()
    except jax.errors.JaxRuntimeError:
        return None
    return _QUICK


def quick_jit(function: Callable[..., Any], **settings: Any) -> Callable[..., Any]:
    """Only a top-level `jit` takes compiler options, so the result cannot be called under a transformation."""
    compiled = cache(lambda: jax.jit(function, compiler_options=_options(), **settings))
    return wraps(function)(lambda *arguments: compiled()(*arguments))
