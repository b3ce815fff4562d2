"""The command line as a user meets it: each run is a process, timed from start to exit."""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.data import Split
from benchmarks.timing import timed

_JAXMI = "import sys; from jaxmi.cli import main; sys.exit(main())"
Command = tuple[str, list[str], Callable[[str], bool]]
"""A name, Python's arguments, and a check of what the run printed and wrote."""


def commands(folder: Path, split: Split, method: str) -> Iterator[Command]:
    """Write the input files, and give the commands in an order in which each finds what it reads."""
    for name, x, labels in (("train", split.x_train, split.y_train), ("test", split.x_test, split.y_test)):
        pd.DataFrame(x).add_prefix("x").assign(kind=labels).to_csv(folder / f"{name}.csv", index=False)
    np.save(folder / "H.npy", [[1, 0.5j], [0.3, 0.8]])

    def command(line: str, check: Callable[[str], bool]) -> Command:
        return f"jaxmi {line.split()[0]}", ["-c", _JAXMI, *line.split()], check

    def rows(name: str) -> pd.DataFrame:
        return pd.read_csv(folder / name)

    def has_accuracy(printed: str) -> bool:
        return json.loads(printed)["held_out"]["accuracy"]["value"] > 0.5

    def decodes(_: str) -> bool:
        return (rows("classes.csv").predicted == split.y_test).mean() > 0.5

    files, out = "--data train.csv --test test.csv --label kind", "--overwrite --json --out"
    yield "python", ["-c", "print(1)"], bool
    yield "import jaxmi", ["-c", "import jaxmi; print(jaxmi.__name__)"], bool
    yield "import jaxmi.fit", ["-c", "from jaxmi import fit; print(fit.__name__)"], bool
    yield command("--help", lambda printed: "train" in printed)
    yield command(f"train {files} {method} --measurements 2 --snr-db 10 {out} run", has_accuracy)
    yield command(
        f"sweep {files} {method} --measurements 2 --snr-db 0,10 {out} sweep",
        lambda _: rows("sweep/curve.csv").query("design == 'jaxmi'").snr_db.tolist() == [0, 10],
    )
    yield command("evaluate --design run --data test.csv --label kind --json", has_accuracy)
    yield command(
        f"encode --design run --data test.csv --label kind {out} y.csv",
        lambda _: len(rows("y.csv")) == len(split.x_test),
    )
    yield command(f"decode --design run --data y.csv --label kind {out} classes.csv", decodes)
    yield command(f"export --design run {out} A.npz", lambda _: len(np.load(folder / "A.npz")["A"]) == 2)
    yield command(f"precode --channel H.npy --snr-db 0,10 {out} link", lambda _: len(rows("link/curve.csv")) == 2)


def execute(arguments: list[str], folder: Path, cache: Path) -> tuple[str, float]:
    """What the run printed, and its seconds. Compiled programs are kept in `cache`."""
    environment = os.environ | {"JAX_ENABLE_COMPILATION_CACHE": "true", "JAX_COMPILATION_CACHE_DIR": str(cache)}
    start = partial(subprocess.run, cwd=folder, env=environment, capture_output=True, text=True)
    done, seconds = timed(partial(start, [sys.executable, *arguments]))
    if done.returncode:
        raise RuntimeError(f"{' '.join(arguments)} failed: {done.stderr}")
    return done.stdout, seconds
