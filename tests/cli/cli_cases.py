"""One small table that every command test shares, so that few shapes are compiled, and ways to run commands."""

import base64
import contextlib
import io
import json
import re
import shlex
import subprocess
import sys
import time
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np
import pandas as pd

from jaxmi.cli import main

CLASSES = ["$x$", "<b>", "=1+1"]
COLUMNS = ["400", "450", "500", "550", "600", "650"]
TREES = "--data trees.csv --label kind --id sample"
QUICK = "--snr-offsets none --tolerances none --no-diagnose"
LINEAR = f"train {TREES} --measurements 2 --snr-db 15 --features linear {QUICK}"


def trees(n=300, seed=0):
    rng = np.random.default_rng(seed)
    codes = np.arange(n) % 3
    frame = pd.DataFrame((4 * np.eye(3, 6)[codes] + rng.normal(size=(n, 6))).round(4), columns=COLUMNS)
    return frame.assign(kind=np.array(CLASSES)[codes], sample=[f"{i:05}" for i in range(n)])


class Result(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    def refuses(self, *words):
        """Whether it failed with one line, which has these words."""
        lines = [line for line in self.err.splitlines() if line.startswith("jaxmi: error")]
        return self.status in (1, 2) and not self.out and len(lines) == 1 and all(word in lines[0] for word in words)


def jaxmi_command(line):
    with contextlib.redirect_stdout(io.StringIO()) as out, contextlib.redirect_stderr(io.StringIO()) as err:
        status = main(shlex.split(line))
    return Result(status, out.getvalue(), err.getvalue())


@contextlib.contextmanager
def training_process(options, env=None, before=None):
    """`before` is Python code for the process to run first."""
    start = ["-c", f"{before}\nimport runpy; runpy.run_module('jaxmi.train', run_name='__main__')"]
    command = [sys.executable, *(start if before else ["-m", "jaxmi.train"]), *shlex.split(options)]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, **pipes, text=True, env=env) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_for(condition, *processes):
    while not condition():
        for process in processes:
            assert process.poll() is None, process.communicate()[1]
        time.sleep(0.05)


def plotted_text(page):
    """The pieces of text in each of a report's plots, by title."""
    plots = re.findall(r'<img alt="([^"]*)" src="data:image/svg\+xml;base64,([^"]*)"', page)
    drawings = {title: ElementTree.fromstring(base64.b64decode(data)) for title, data in plots}
    return {title: [text.text for text in svg.findall(".//{*}text")] for title, svg in drawings.items()}
