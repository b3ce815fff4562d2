"""Ctrl-C and SIGTERM end a command, even one that is waiting inside compiled code."""

import os
import signal
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

KILLED = 128  # A shell reports death by signal n as the status 128 + n.
STOPPED = "jaxmi: stopped: Interrupted. Repeat a train or sweep command with --resume to go on from its checkpoint."
_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_SECONDS_TO_CLEAN_UP = 3


def _raise_exit(number: int, frame: FrameType | None) -> None:
    raise SystemExit(KILLED + number)


def _watch(signals: socket.socket, ended: threading.Event) -> None:
    with signals:
        while received := signals.recv(1):
            if received[0] in _SIGNALS and not ended.wait(_SECONDS_TO_CLEAN_UP):
                print(STOPPED, file=sys.stderr, flush=True)
                os._exit(KILLED + received[0])


@contextmanager
def interruptible() -> Iterator[None]:
    """Python runs a handler only between bytecodes, so a thread ends the process if the handler does not."""
    (reader, writer), ended = socket.socketpair(), threading.Event()
    writer.setblocking(False)
    handlers = {number: signal.signal(number, _raise_exit) for number in _SIGNALS}
    wakeup = signal.set_wakeup_fd(writer.fileno())
    threading.Thread(target=_watch, args=(reader, ended), daemon=True).start()
    try:
        yield
    finally:
        ended.set()
        signal.set_wakeup_fd(wakeup)
        writer.close()
        for number, handler in handlers.items():
            signal.signal(number, handler)
