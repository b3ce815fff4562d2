"""A run's output folder. One run holds it at a time, and nothing in it is replaced before its replacement is whole."""

import re
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import filelock

from jaxmi.archive import atomic_path

Writer = Callable[[Path], object]
_RESULT = re.compile(
    r"design(-m\d+(-(snr|light|noise|bits)[-+.\de]+)*)?\.npz"
    r"|report\.(json|html)|precoders\.(npz|mat)|curve\.csv|settings\.toml|metrics\.jsonl"
)


def check_writable(folder: Path) -> None:
    """Try the folder, or the nearest one above it that exists, and leave nothing behind."""
    nearest = next(one for one in (folder.absolute(), *folder.absolute().parents) if one.is_symlink() or one.exists())
    try:
        with tempfile.TemporaryFile(dir=nearest, buffering=0) as file:
            file.write(b"jaxmi")
    except OSError as error:
        raise ValueError(f"Cannot write to {folder}: {error.strerror}. Choose another --out.") from None


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Make the folder and lock it. The system frees the lock of a process that is killed."""
    made = [one for one in (folder, *folder.parents) if not one.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(folder / ".jaxmi-lock")
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        raise ValueError(f"Another run is writing to {folder}. Wait for it, or choose another --out.") from None
    try:
        yield
    finally:
        with suppress(OSError):
            Path(lock.lock_file).unlink()
        lock.release()
        with suppress(OSError):  # Only empty folders go, so that a refused command leaves nothing.
            for one in made:
                one.rmdir()


class Folder:
    def __init__(self, path: Path, overwrite: bool, resume: bool):
        self.path, self.checkpoints = path, path / "jaxmi-checkpoints"
        self._overwrite, self._resume = overwrite, resume
        self.published: set[str] = set()

    def _results(self) -> list[Path]:
        return sorted(one for one in self.path.glob("*") if _RESULT.fullmatch(one.name))

    def saved_checkpoints(self) -> list[str]:
        """Those that hold some training. problem.npz only says which problem the others belong to."""
        return sorted(one.name for one in self.checkpoints.glob("*.npz") if one.name != "problem.npz")

    def _check_free(self) -> None:
        results, begun = self._results(), bool(self.saved_checkpoints())
        if self._overwrite or (self._resume and begun):
            return
        if results:
            nothing = "There is no checkpoint to resume, and " if self._resume else ""
            raise ValueError(f"{nothing}{results[0]} exists. Choose another --out, or replace it with --overwrite.")
        if begun:
            raise ValueError(
                f"{self.path} holds an unfinished run. Finish it with --resume, or replace it with --overwrite."
            )

    @contextmanager
    def held(self) -> Iterator[None]:
        """Take the folder. Checkpoints that are not resumed come back if this run ends with nothing to replace them."""
        check_writable(self.path)
        with _locked(self.path):
            self._check_free()
            for draft in [*self.path.glob(".partial-*"), *self.checkpoints.glob(".partial-*")]:
                shutil.rmtree(draft)
            earlier = self.path / ".partial-checkpoints"
            if self.checkpoints.exists() and not (self._resume and self.saved_checkpoints()):
                self.checkpoints.rename(earlier)
            try:
                yield
            finally:
                if not self.saved_checkpoints() and not self.published:
                    shutil.rmtree(self.checkpoints, ignore_errors=True)
                    if earlier.exists():
                        earlier.rename(self.checkpoints)
                shutil.rmtree(earlier, ignore_errors=True)

    def publish(self, writers: Mapping[str, Writer]) -> None:
        """Write every file under a temporary name, then rename them, and remove the results of earlier runs."""
        with ExitStack() as drafts:
            for name, write in writers.items():
                try:
                    write(drafts.enter_context(atomic_path(self.path / name)))
                except OSError as error:
                    raise OSError(error.errno, error.strerror or str(error), str(self.path / name)) from None
        self.published.update(writers)
        for result in self._results():
            if result.name not in self.published:
                result.unlink()
