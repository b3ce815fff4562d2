"""Errors that name the file, limits on input size, and optional dependencies."""

import difflib
import importlib
import zipfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

from PIL.Image import DecompressionBombError

from jaxmi.errors import InputError, listing, literal

MAX_BYTES = 2**31
MAX_VALUES = 2**28
MAX_COLUMNS = 2**17
MAX_EXCEL_BYTES = 2**29
MAX_EXCEL_CELLS = 10**7
MAX_SPECTRA_CELLS = 2 * 10**7


class Refusal(ValueError):
    """What is wrong with a file. Only `remedy` names arguments, in backticks: `problem` may quote the user's text."""

    def __init__(self, problem: str, remedy: str = "") -> None:
        super().__init__(f"{problem}; {remedy}" if remedy else problem)
        self.template = literal(problem) + (remedy and f"; {remedy}")


def unknown(kind: str, name: str, known: Collection[str]) -> Refusal:
    """The error for a column, sheet or variable that is not there."""
    folded = {candidate.casefold(): candidate for candidate in known}
    close = difflib.get_close_matches(name.casefold(), folded, n=1)
    hint = f"did you mean {folded[close[0]]!r}?" if close else f"choose from {listing(known)}"
    return Refusal(f"there is no {kind} {name!r}; {hint}")


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn refusals, and whatever a parser raises on a damaged file, into one-line errors that name `path`."""
    path.stat()  # A missing file raises OSError, whatever its format.
    name = literal(str(path))
    try:
        yield
    except Refusal as error:
        raise InputError(f"{name}: {error.template}") from None
    except UnicodeError:
        remedy = "save it as UTF-8, or set `encoding` (such as cp1252 or utf-16)"
        raise InputError(f"{name}: the text is in another encoding; {remedy}") from None
    except DecompressionBombError:
        raise InputError(f"{name}: the image has more pixels than Pillow allows; crop or shrink it") from None
    except (InputError, FileNotFoundError, PermissionError, ImportError, MemoryError):
        raise
    except Exception as error:
        reason = literal(" ".join(str(error).split())[:160] or type(error).__name__)
        raise InputError(f"{name}: truncated, damaged or another format ({reason}); save or copy it again") from error


def check_size(count: int, limit: int, unit: str) -> None:
    """Refuse an input that is too large to be read whole."""
    if count > limit:
        raise Refusal(
            f"{count:,} {unit} is past the limit of {limit:,}; "
            "use less data, or save it as .npy or Parquet, whose rows are streamed"
        )


def check_zip(path: Path, limit: int) -> None:
    """Refuse an archive that unpacks past `limit`. `zipfile` never inflates a member beyond its stated size."""
    with zipfile.ZipFile(path) as archive:
        check_size(sum(member.file_size for member in archive.infolist()), limit, "unpacked bytes")


def require(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        package = module.partition(".")[0]
        raise ImportError(f"this format needs {package} (the {extra} extra): pip install {package}") from error
