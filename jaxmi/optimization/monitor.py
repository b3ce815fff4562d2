"""What a run shows and leaves behind while it works: progress bars, metrics and checkpoints."""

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
        self._loops = 0

    def claim(self, fingerprint: str) -> None:
        """Tie the folder to one problem, so that no other can resume from it."""
        if self._folder is None:
            return
        path = self._folder / "problem.npz"
        if path.exists() and archive.load(path) != fingerprint:
            raise ValueError(
                f"The checkpoints in {self._folder} belong to other data or settings. "
                "Repeat the original run exactly, or choose an empty folder."
            )
        if self._writes:
            self._folder.mkdir(parents=True, exist_ok=True)
            archive.save(path, fingerprint)

    @contextmanager
    def loop(self, name: str, inputs: PyTree) -> Iterator["Journal"]:
        """`inputs` are the arrays that the loop's result depends on."""
        self._loops += 1
        path = None if self._folder is None else self._folder / f"loop-{self._loops}.npz"
        with tqdm(desc=name, unit="step", leave=False, disable=self._hidden) as bar:
            yield Journal(name, bar, path, self._writes, _sketch(None if path is None else inputs))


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
        leaves, losses, sketch = archive.load(self._path)
        if sketch.shape != self._sketch.shape or np.abs(sketch - self._sketch).max() > _SKETCH_TOLERANCE:
            reason = "this machine or version of jaxmi prepares it differently from the one that saved it"
            warnings.warn(f"The stage '{self._name}' starts again, because {reason}.", stacklevel=2)
            return state, np.zeros(0)
        return jax.tree.unflatten(jax.tree.structure(state), leaves), losses

    def record(self, state: PyTree, losses: np.ndarray, latest: float, planned: int) -> None:
        self._bar.total = planned
        self._bar.set_postfix(loss=f"{latest:.4g}", refresh=False)
        self._bar.update(len(losses) - self._bar.n)
        if self._path is None or not self._writes or not np.isfinite(latest):
            return
        self._lines.append(json.dumps({"stage": self._name, "step": len(losses), "loss": latest}) + "\n")
        if len(losses) >= planned or time.monotonic() - self._saved_at > _SECONDS_BETWEEN_CHECKPOINTS:
            archive.save(self._path, (jax.tree.leaves(state), losses, self._sketch))
            # Metrics follow their checkpoint, so a resumed run repeats none.
            with (self._path.parent / "metrics.jsonl").open("a", encoding="utf-8") as file:
                file.writelines(self._lines)
            self._saved_at, self._lines = time.monotonic(), []
