"""A report, and its three forms: JSON, a self-contained page, and text for a terminal."""

import base64
import dataclasses
import io
import json
import warnings
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Self

import jinja2
import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jaxmi.report.style import INK
from jaxmi.report.words import printable

_STYLE: Any = {
    "svg.fonttype": "none",  # The browser draws the text, in whatever script the labels are.
    "svg.hashsalt": "jaxmi",
    "svg.image_inline": True,
    "text.usetex": False,
    "text.parse_math": True,
    "font.size": 9.5,
    **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.labelcolor", "ytick.labelcolor"), INK),
}


def _fact(value: Any) -> str:
    """A setting as a reader would write it."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, Mapping):
        return "; ".join(f"{key}: {_fact(one)}" for key, one in value.items())
    return (", ".join(map(_fact, value)) or "none") if isinstance(value, list | tuple) else str(value)


class Tile(NamedTuple):
    """A headline figure."""

    name: str
    value: str
    remark: str


class Grid(NamedTuple):
    """A table of text."""

    title: str
    header: list[str]
    rows: list[list[str]]
    caption: str = ""
    n_text_columns: int = 1
    """How many of the first columns hold words. The rest are aligned as numbers."""

    @classmethod
    def of(cls, title: str, columns: Mapping[str, list[str]], caption: str, n_text_columns: int = 1) -> Self:
        rows = [list(row) for row in zip(*columns.values(), strict=True)]
        return cls(title, list(columns), rows, caption.strip(), n_text_columns)

    def text(self) -> str:
        lines = [list(map(printable, line)) for line in (self.header, *self.rows)]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


class Panel(NamedTuple):
    """A plot."""

    title: str
    caption: str
    draw: Callable[[Axes], None]

    def data_uri(self) -> str:
        with mpl.rc_context(_STYLE), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")
            figure, file = Figure((5.6, 3.7), layout="constrained"), io.BytesIO()
            self.draw(figure.subplots())
            figure.savefig(file, format="svg", dpi=170, metadata={"Date": None})
        return "data:image/svg+xml;base64," + base64.b64encode(file.getvalue()).decode()


@dataclasses.dataclass(frozen=True)
class Report:
    """`results` and `about` make report.json. `about` holds named groups of facts, such as settings and versions."""

    title: str
    subtitle: str
    results: dict[str, Any]
    tiles: list[Tile]
    grids: list[Grid]
    panels: list[Panel]
    remarks: list[str]
    about: dict[str, dict[str, Any]] = dataclasses.field(default_factory=dict)
    warnings: list[str] = dataclasses.field(default_factory=list)
    verdict: list[str] = dataclasses.field(default_factory=list)
    """The plain sentences that come first."""
    n_leading_panels: int = 0
    """How many of the panels come before the tables."""

    def json(self) -> str:
        content = self.results | {"warnings": self.warnings} | self.about
        return json.dumps(content, indent=2, allow_nan=False, default=str)

    def html(self) -> str:
        pages = jinja2.Environment(
            loader=jinja2.PackageLoader(__package__, "."), autoescape=True, undefined=jinja2.StrictUndefined
        )
        return pages.get_template("report.html.jinja").render(report=self, fact=_fact)

    def text(self) -> str:
        def block(lines: list[str]) -> str:
            return "\n".join(map(printable, lines))

        grids = [f"{one.title}\n{one.text()}" for one in self.grids]
        blocks = [block([self.title, self.subtitle]), block(self.verdict), *grids, block(self.remarks)]
        return "\n\n".join(filter(None, blocks))
