"""Compiled programs, kept for later runs."""

import os
import re
from contextlib import suppress

import platformdirs

_FAILURE = re.compile(r"Error (?:reading|writing) persistent compilation cache entry for '([\w.-]+)'")


def enable() -> None:
    """JAX's own environment variables come first."""
    import jax

    if "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS" not in os.environ:
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
        with suppress(OSError):  # A read-only home costs time, and no more.
            folder = platformdirs.user_cache_dir("jaxmi", appauthor=False, ensure_exists=True)
            jax.config.update("jax_compilation_cache_dir", folder)


def repair(warning: str) -> bool:
    """If JAX warns of a damaged entry in jaxmi's cache, remove it and return True. JAX never replaces an entry."""
    failure = _FAILURE.match(warning)
    if failure is None or "JAX_COMPILATION_CACHE_DIR" in os.environ:
        return False
    with suppress(OSError):
        for entry in platformdirs.user_cache_path("jaxmi", appauthor=False).glob(f"{failure[1]}-*"):
            entry.unlink()
    return True
