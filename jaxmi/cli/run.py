"""One run of a command that makes a report: its device, its folder, its progress and its record."""

import dataclasses
import shutil
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from datetime import UTC, datetime
from functools import partial
from typing import Any

import jax
import pandas as pd

from jaxmi import io, report
from jaxmi.cli import config, runtime
from jaxmi.cli.commands import Fitting, Precode
from jaxmi.cli.folder import Folder, Writer
from jaxmi.cli.options import Hosts, TrainingOutput
from jaxmi.errors import listing


class Run(ExitStack):
    """A context in which the first process holds the folder."""

    def __init__(self, options: Fitting | Precode):
        super().__init__()
        self._options, self.settings = options, config.recorded(vars(options))
        self._started, self._clock = datetime.now(UTC), time.monotonic()
        self._warnings: list[str] = []
        self.progress = False if options.quiet else None
        resume = isinstance(options, TrainingOutput) and options.resume
        self.folder = None if options.out is None else Folder(options.out, options.overwrite, resume)
        runtime.start(options.device, options if isinstance(options, Hosts) else None)
        self.is_first = jax.process_index() == 0
        if self.folder is not None and self.is_first:
            self.enter_context(self.folder.held())

    def say(self, message: str) -> None:
        if self.is_first and not self._options.quiet:
            print(message, file=sys.stderr)

    def warn(self, message: str) -> None:
        """Tell the user now, and the report's reader later."""
        self._warnings.append(message)
        if self.is_first:
            print(f"jaxmi: warning: {message}", file=sys.stderr)

    def save(self, files: Mapping[str, Writer]) -> None:
        """Publish these files. The first to be published bring the settings and the metrics with them."""
        if self.folder is None:
            return
        if not self.folder.published:
            files = {**files, "settings.toml": _text_writer(config.as_toml(self.settings))}
            if (metrics := self.folder.checkpoints / "metrics.jsonl").exists():
                files[metrics.name] = partial(shutil.copyfile, metrics)
        self.folder.publish(files)
        self.say(f"Wrote {listing(files)} to {self.folder.path}")

    def finish(self, page: "report.Report", data: dict[str, Any], curve: Writer | None = None) -> None:
        """Add the run's record to the report, publish it, and print it."""
        record = {
            "command": type(self._options).__name__.lower(),
            "started": self._started.isoformat(timespec="seconds"),
            "seconds": round(time.monotonic() - self._clock, 1),
        }
        about = {"data": data, **page.about, "settings": self.settings, "run": record | runtime.environment()}
        page = dataclasses.replace(page, about=about, warnings=self._warnings)
        if self.folder is not None:
            files = {"report.html": _text_writer(page.html()), "report.json": _text_writer(page.json() + "\n")}
            self.save(files if curve is None else files | {"curve.csv": curve})
        print(page.json() if self._options.json else page.text(), flush=True)


def curve_writer(points: Sequence[dict[str, Any]]) -> Writer:
    """A table with a row for each point, and nested figures as columns such as accuracy_stderr."""
    frame = pd.json_normalize(list(points), sep="_").rename(columns=lambda name: name.removesuffix("_value"))
    return partial(io.write_table, frames=[frame])


def _text_writer(text: str) -> Writer:
    return lambda path: path.write_text(text, encoding="utf-8", errors="replace")
