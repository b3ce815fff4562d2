"""One run of a command that makes a report: its device, its folder, its progress and its record."""

import dataclasses
import shutil
import sys
import time
from collections.abc import Mapping
from contextlib import ExitStack
from datetime import UTC, datetime
from functools import partial
from typing import TYPE_CHECKING, Any

import jax

from jaxmi.cli import config, runtime
from jaxmi.cli.folder import Folder, Writer
from jaxmi.cli.options import Compute, Hosts, Output
from jaxmi.io.table import listing

if TYPE_CHECKING:
    from jaxmi.report import Report


class Run(ExitStack):
    """A context in which the first process holds the folder."""

    def __init__(
        self,
        command: str,
        settings: dict[str, Any],
        output: Output,
        compute: Compute,
        hosts: Hosts | None = None,
        resume: bool = False,
    ):
        super().__init__()
        self._command, self._settings, self._output = command, config.recorded(settings), output
        self._started, self._clock = datetime.now(UTC), time.monotonic()
        self._warnings: list[str] = []
        self.seed, self.progress = compute.seed, False if output.quiet else None
        self.folder = None if output.out is None else Folder(output.out, output.overwrite, resume)
        runtime.start(compute.device, hosts)
        self.is_first = jax.process_index() == 0
        if self.folder is not None and self.is_first:
            self.enter_context(self.folder.held())

    def say(self, message: str) -> None:
        if self.is_first and not self._output.quiet:
            print(message, file=sys.stderr)

    def warn(self, message: str) -> None:
        """Tell the user now, and the report's reader later."""
        self._warnings.append(message)
        if self.is_first:
            print(f"jaxmi: warning: {message}", file=sys.stderr)

    def agree(self) -> None:
        """Wait until the first process holds the folder, and check that all have the same options and checkpoints."""
        assert self.folder is not None
        runtime.agree(str(self._settings))
        runtime.agree(str(self.folder.saved_checkpoints()))

    def save(self, files: Mapping[str, Writer]) -> None:
        """Publish what was designed, with its settings, before anything that could fail is done with it."""
        if self.folder is not None:
            files = {**files, "settings.toml": _text_writer(config.as_toml(self._settings))}
            if (metrics := self.folder.checkpoints / "metrics.jsonl").exists():
                files[metrics.name] = partial(shutil.copyfile, metrics)
            self._publish(files)

    def _publish(self, files: Mapping[str, Writer]) -> None:
        if self.folder is not None:
            self.folder.publish(files)
            self.say(f"Wrote {listing(files)} to {self.folder.path}")

    def finish(self, report: "Report", data: dict[str, Any], files: Mapping[str, Writer]) -> None:
        """Add the run's record to the report, publish it with the other files, and print it."""
        record = {
            "command": self._command,
            "started": self._started.isoformat(timespec="seconds"),
            "seconds": round(time.monotonic() - self._clock, 1),
        }
        about = {"data": data, **report.about, "settings": self._settings, "run": record | runtime.environment()}
        report = dataclasses.replace(report, about=about, warnings=self._warnings)
        if self.folder is not None:
            texts = {"report.html": report.html(), "report.json": report.json() + "\n"}
            self._publish({**files, **{name: _text_writer(text) for name, text in texts.items()}})
        print(report.json() if self._output.json else report.text(), flush=True)


def _text_writer(text: str) -> Writer:
    return lambda path: path.write_text(text, encoding="utf-8", errors="replace")
