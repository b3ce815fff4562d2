"""Running a command, and turning a user's mistake into one line."""

import atexit
import errno
import gc
import os
import re
import sys
import warnings
from collections.abc import Sequence

import typer

from jaxmi.cli import cache, signals
from jaxmi.cli.commands import app

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_GC_THRESHOLD = 20_000  # New objects between searches for cycles. Python's default is at most a tenth of this.


def _say(kind: str, message: object) -> None:
    print(f"jaxmi: {kind}:", *str(message).split(), file=sys.stderr)


def _show_warning(message: Warning | str, *where: object, **more: object) -> None:
    if not cache.repair(str(message)):
        _say("warning", message)


def _explain(error: Exception) -> str | None:
    """What went wrong, if the user can mend it. None for a bug, which keeps its traceback."""
    # XLA reports a failed allocation as a RuntimeError or a ValueError, on any device.
    if isinstance(error, MemoryError) or "Out of memory" in str(error) or "RESOURCE_EXHAUSTED" in str(error):
        size = re.search(r"\d[\d.]* ?(bytes|[KMGTPE]iB)", str(error))
        wanted = f" on asking for {size[0]}" if size else ""
        return f"Out of memory{wanted}. Use fewer rows, columns or features, or allow the process more memory."
    if isinstance(error, OSError) and error.errno in _NO_ROOM:
        return f"Cannot write {error.filename or 'the output'}: {error.strerror}. Make room, or write elsewhere."
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return str(error) if isinstance(error, OSError | ValueError | ImportError | ArithmeticError) else None


def _run(arguments: list[str]) -> int:
    try:
        return app(arguments, prog_name="jaxmi", standalone_mode=False) or 0
    except typer.TyperException as error:
        _say("error", error.format_message())
        return 2
    except SystemExit as stop:
        return int(stop.code or 0)
    except Exception as error:
        if (message := _explain(error)) is None:
            raise
        _say("error", message)
        return 1


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, by default the one in `sys.argv`, and return its exit status."""
    # The libraries' objects all last until the exit, and searching them for cycles takes a sixth of a short command.
    gc.set_threshold(_GC_THRESHOLD)
    atexit.register(gc.freeze)
    # XLA logs a false alarm about SIGILL for each cached program (openxla/xla issue 44565), though the cache's keys
    # include the processor's features. Level 3 keeps its fatal messages, and other failures arrive as exceptions.
    if os.environ.get("TF_CPP_MIN_LOG_LEVEL", "1") == "1":  # A parent that imported jax hands down 1.
        os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"
    with signals.interruptible(), warnings.catch_warnings():
        warnings.showwarning = _show_warning
        status = _run(list(sys.argv[1:] if arguments is None else arguments))
    if status > signals.KILLED:
        print(signals.STOPPED, file=sys.stderr)
    if status and "jax" in sys.modules and sys.modules["jax"].distributed.is_initialized():
        os._exit(status)  # An orderly exit would wait for processes that may be gone.
    return status
