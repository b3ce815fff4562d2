"""What a run shows and leaves behind while it works: progress bars, metrics and checkpoints."""

import itertools
import json
import os
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jaxtyping import PyTree
from tqdm import tqdm

from jaxmi import archive
from jaxmi.errors import InputError, literal
from jaxmi.optimization.schedules import CHUNK

_SECONDS_BETWEEN_CHECKPOINTS = 1.0
_SKETCHED_ENTRIES = 2**16
_SKETCH_TOLERANCE = 1e-3


def _sketch(tree: PyTree) -> np.ndarray:
    """A few numbers of order one for each array. Rounding leaves them alone, and almost any other change does not."""
    rng, parts = np.random.default_rng(0), []
    for leaf in map(np.asarray, jax.tree.leaves(tree)):
        some = leaf.flat[rng.integers(leaf.size, size=min(4 * leaf.size, _SKETCHED_ENTRIES))].astype(float)
        norm = np.linalg.norm(some) + 1e-6
        parts += [leaf.size, np.log(norm), *(rng.standard_normal((4, len(some))) @ some / norm)]
    return np.array(parts)


class Monitor:
    """Follows the loops of one run, in order.

    Everything between the loops is a deterministic function of the data and the seed, so a run resumes by starting
    again and taking each loop up from its checkpoint. Another machine or version may reach a loop in other
    coordinates, where the saved parameters would mean something else. That loop then starts again.

    Args:
        progress: show bars on stderr. None shows them on a terminal.
        folder: where checkpoints and metrics.jsonl go. Of several processes, only the first writes.
    """

    def __init__(self, progress: bool | None = False, folder: str | os.PathLike[str] | None = None):
        self._writes = jax.process_index() == 0
        self._hidden = None if progress is None and self._writes else not (progress and self._writes)
        self._folder = None if folder is None else Path(folder)
        self._n_loops = self._n_saved = 0
        self._saved: dict[Path, np.ndarray] = {}
        """The sketch of each loop that an earlier run left."""

    def claim(self, fingerprint: str) -> None:
        """Tie the folder to one problem, so that no other can resume from it."""
        if self._folder is None:
            return
        path = self._folder / "problem.npz"
        # Format 1 hashed the problem differently, so there only the sketches tell which loops apply.
        version, saved = archive.load(path) if path.exists() else (None, fingerprint)
        if version != 1 and saved != fingerprint:
            raise InputError(
                f"The checkpoints in {literal(str(self._folder))} belong to other data or settings. "
                "Repeat the original run exactly, or choose an empty folder for `checkpoint`."
            )
        if self._writes and version is None:
            self._folder.mkdir(parents=True, exist_ok=True)
            archive.save(path, fingerprint)
        files = sorted(self._folder.glob("loop-*.npz"), key=lambda file: (len(file.name), file.name))
        self._saved = {file: archive.load(file)[1][2] for file in files}
        self._n_saved = len(files)

    @contextmanager
    def loop(self, name: str, inputs: PyTree) -> Iterator["Journal"]:
        """`inputs` are the arrays that the loop's result depends on."""
        self._n_loops += 1
        sketch = _sketch(None if self._folder is None else inputs)
        with tqdm(desc=name, unit="step", leave=False, disable=self._hidden) as bar:
            yield Journal(name, bar, self._file_for(name, sketch), self._writes, sketch)

    def _file_for(self, name: str, sketch: np.ndarray) -> Path | None:
        """The saved loop with these inputs, or a new file. No other loop's work is written over."""
        if self._folder is None:
            return None
        for file, saved in self._saved.items():
            if saved.shape == sketch.shape and np.abs(saved - sketch).max() <= _SKETCH_TOLERANCE:
                del self._saved[file]
                return file
        if self._saved and self._n_loops <= self._n_saved:
            reason = "this machine or version of jaxmi prepares it differently from the one that saved it"
            warnings.warn(f"The stage '{name}' starts again, because {reason}.", stacklevel=2)
        files = (self._folder / f"loop-{i}.npz" for i in itertools.count(1))
        return next(file for file in files if not file.exists())


class Journal:
    """The record of one loop."""

    def __init__(self, name: str, bar: Any, path: Path | None, writes: bool, sketch: np.ndarray):
        self._name, self._bar, self._path, self._writes = name, bar, path, writes
        self._sketch, self._saved_at = sketch, time.monotonic()
        self._lines: list[str] = []

    def restore(self, state: PyTree) -> tuple[PyTree, np.ndarray]:
        """The latest state and the losses that led to it."""
        if self._path is None or not self._path.exists():
            return state, np.zeros(0)
        leaves, losses, _ = archive.load(self._path)[1]
        return jax.tree.unflatten(jax.tree.structure(state), leaves), losses

    def record(self, state: PyTree, losses: np.ndarray, n_chunks: int, planned: int) -> None:
        """After `n_chunks` more chunks of steps."""
        ends = range(len(losses) - (n_chunks - 1) * CHUNK, len(losses) + 1, CHUNK)
        means = {end: float(losses[end - CHUNK : end].mean()) for end in ends}
        self._bar.total = planned
        self._bar.set_postfix(loss=f"{means[len(losses)]:.4g}", refresh=False)
        self._bar.update(len(losses) - self._bar.n)
        if self._path is None or not self._writes or not np.isfinite(losses).all():
            return
        self._lines += [json.dumps({"stage": self._name, "step": end, "loss": means[end]}) + "\n" for end in ends]
        if len(losses) >= planned or time.monotonic() - self._saved_at > _SECONDS_BETWEEN_CHECKPOINTS:
            archive.save(self._path, (jax.tree.leaves(state), losses, self._sketch))
            # Metrics follow their checkpoint, so a resumed run repeats none.
            with (self._path.parent / "metrics.jsonl").open("a", encoding="utf-8") as file:
                file.writelines(self._lines)
            self._saved_at, self._lines = time.monotonic(), []
