"""Running a command, and turning a user's mistake into one line."""

import atexit
import gc
import os
import re
import signal
import sys
import warnings
from collections.abc import Sequence
from types import FrameType

import typer

from jaxmi.cli.commands import app

# The library names Python's arguments where a user of the command has flags.
_IN_FLAGS = {
    r"\bset header to true or false": "give --header or --no-header",
    r"\bset (overwrite|encoding|decimal|delimiter|sheet|variable|patch)\b": r"set --\1",
    r"in label, group, ids or drop": "in --label, --group, --id or --drop",
    r"in ids or drop, or in keep": "in --id or --drop, or in --keep",
    r"^n_measurements\b": "--measurements",
    r"^n_streams\b": "--streams",
    r"^n_centres\b": "--centres",
    r"^name must be 'bpsk'": "--modulation must be 'bpsk'",
    r"^snr_db\b": "--snr-db",
    r"^noise_cov\b": "--noise-cov",
    r"^labels\b": "--label",
    r"\bin targets=": "in --target",
    r"^features='learned'": "--features learned",
    r"\bwith snr_db\b": "with --snr-db",
    r"Load it with jaxmi.load\(path, features=function\)": "Name it with --features module:function",
    r"or choose an empty folder": "or start again with --overwrite in place of --resume",
}


def _say(kind: str, message: object) -> None:
    text = " ".join(str(message).split())
    for pattern, flags in _IN_FLAGS.items():
        text = re.sub(pattern, flags, text)
    print(f"jaxmi: {kind}: {text}", file=sys.stderr)


def _terminate(number: int, frame: FrameType | None) -> None:
    raise SystemExit(128 + number)


def _run(arguments: list[str]) -> int:
    try:
        return app(arguments or ["--help"], prog_name="jaxmi", standalone_mode=False) or 0
    except typer.TyperException as error:
        _say("error", error.format_message())
        return 2
    except SystemExit as stop:
        return int(stop.code or 0)
    except OSError as error:
        _say("error", f"{error.filename}: {error.strerror}" if error.filename else error)
    except MemoryError as error:
        _say("error", f"Out of memory. {error}")
    except (ValueError, ImportError, ArithmeticError) as error:
        _say("error", error)
    return 1


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, by default the one in `sys.argv`, and return its exit status."""
    # The libraries' objects all last until the exit, and searching them for cycles takes a sixth of a short command.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
    previous = {number: signal.signal(number, _terminate) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: _say("warning", message)
            status = _run(list(sys.argv[1:] if arguments is None else arguments))
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
    if status > 128:
        _say("stopped", "Interrupted. Repeat a train or sweep command with --resume to go on from its checkpoint.")
    if status and "jax" in sys.modules and sys.modules["jax"].distributed.is_initialized():
        os._exit(status)  # An orderly exit would wait for processes that may be gone.
    return status
