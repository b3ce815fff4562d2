"""The options, in groups that the commands share. Each attribute is a flag, and a key of the TOML file."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple

from typer import Option


class Kind(NamedTuple):
    """A class of jaxmi's, the options that are its keyword arguments, and the positional ones with their defaults."""

    class_name: str
    keywords: tuple[str, ...] = ()
    positional: Mapping[str, float] = {}


CONSTRAINTS = {
    "box": Kind("Box", ("smoothness",), {"low": 0.0, "high": 1.0}),
    "binary": Kind("Binary", ("signed",)),
    "select": Kind("Select", ("forbid", "require", "costs", "budget")),
    "row-power": Kind("RowPower", (), {"power": 1.0}),
    "matrix-power": Kind("MatrixPower", (), {"power": 1.0}),
    "output-power": Kind("OutputPower", (), {"power": 1.0}),
    "orthonormal": Kind("Orthonormal"),
}
FEATURES = {
    "linear": Kind("Linear", ("gain",)),
    "polynomial": Kind("Polynomial", ("degree", "degrees", "terms", "max_terms")),
    "kernel": Kind("Kernel", ("centres", "bandwidth")),
    "learned": Kind("Learned", ("hidden", "steps", "input_noise")),
}
# The library's argument for each option that is named differently. Errors are spelled by reading it backwards.
ARGUMENTS = {
    "data": "x",
    "label": "labels",
    "target": "targets",
    "id": "ids",
    "group": "groups",
    "matrix": "A",
    "channel": "H",
    "measurements": "n_measurements",
    "streams": "n_streams",
    "modulation": "name",
    "noise_std": "noise_cov",
    "forbid": "forbidden",
    "require": "required",
    "power": "energy",
    "degrees": "degree",
    "max_terms": "n_terms",
    "centres": "n_centres",
    "out": "checkpoint",
}


def flag(metavar: str, text: str, default: Any = None, **limits: Any) -> Any:
    """An option with a value. It is required if its default is `...`."""
    return Option(default, metavar=metavar, help=text, **limits)


def switch(name: str, text: str, default: bool | None = False) -> Any:
    return Option(default, name, help=text)


def spelled(option: str) -> str:
    return "--" + option.replace("_", "-")


class Options:
    """A group's docstring is its heading in the help. A command inherits its groups, and an instance has the values."""

    def given(self, *groups: type) -> dict[str, Any]:
        """The options of these groups that the user gave, among those that default to nothing."""
        names = [name for group in groups for name in group.__annotations__]
        return {name: vars(self)[name] for name in names if vars(self).get(name) is not None}

    def flag_for(self, argument: str) -> str:
        """How this command spells one of the library's arguments. Of two flags for it, the one that was given."""
        names = [name for name in vars(self) if argument in (name, ARGUMENTS.get(name))]
        if not names:
            return argument
        name = min(names, key=lambda name: vars(self)[name] is None)
        return " or ".join(getattr(type(self), name).param_decls).replace("/", " or ") or spelled(name)


class Source(Options):
    """Data"""

    data: str = flag("NAME|FILE", "satellite, letter, patches, spectra, a table, or a folder of images.", ...)
    label: str | None = flag("COLUMN", "The column of classes.")
    target: list[str] | None = flag("COLUMN", "A column of values to estimate. Repeat for more.")
    id: list[str] | None = flag("COLUMN", "A column that names the rows. Repeat for more.")
    drop: list[str] | None = flag("COLUMN", "A column to leave out. Repeat for more. All other columns are x.")
    keep: list[str] | None = flag("COLUMN", "A column to measure although it looks like an ID.")
    patch: int | None = flag("PIXELS", "The side of the patches to cut from images.", min=1)
    no_data: str | None = flag("LIST", "Codes such as -9999, whose rows are left out. Or none.")
    layout: Literal["rows"] | None = flag("rows", "Each row is a sample, whatever it looks like.")


class Split(Options):
    """Held-out rows"""

    test: Path | None = flag("FILE", "Held-out rows, with the columns of --data in any order.")
    test_fraction: float | None = flag("SHARE", "Or hold out this share of --data.  [default: 0.2]")
    group: str | None = flag("COLUMN", "Rows with one value here stay on one side of the split.")


class Dialect(Options):
    """File format, where it is not detected"""

    header: bool | None = switch("--header/--no-header", "Whether the first row holds names.", None)
    decimal: str | None = flag("MARK", "The decimal mark: . or ,")
    delimiter: str | None = flag("CHAR", "The character between cells.")
    encoding: str | None = flag("NAME", "Such as cp1252 or utf-16.  [default: utf-8]")
    sheet: str | None = flag("NAME", "The sheet of a workbook.")
    variable: str | None = flag("NAME", "The array of a .npz or .mat file.")


class Noise(Options):
    """Noise"""

    noise_std: str | None = flag("LIST", "The noise's standard deviation, in data units: one, or one each.")
    noise_cov: str | None = flag("LIST|FILE", "Or its variance: one, one each, or a matrix in a file.")
    gain: str | None = flag("LIST|FILE", "A known gain on each column, such as lamp times detector.")


class Constraint(Options):
    """Constraint on A"""

    constraint: str | None = flag("KIND", f"{', '.join(CONSTRAINTS)}. It needs --noise-std or --noise-cov.")
    low: float | None = flag("X", "box (filters): the least entry.  [default: 0]")
    high: float | None = flag("X", "box: the greatest entry.  [default: 1]")
    smoothness: float | None = flag("COLUMNS", "box: blur each row over this many columns.", min=0)
    signed: bool | None = switch("--signed", "binary (masks): entries of -1 and 1, not 0 and 1.", None)
    forbid: list[str] | None = flag("SITES", "select (point sensors): columns not to read: a,b or first:last.")
    require: list[str] | None = flag("SITES", "select: columns that must be read.")
    costs: str | None = flag("LIST|FILE", "select: the cost of each column.")
    budget: float | None = flag("X", "select: the most that the chosen columns may cost.")
    power: float | None = flag("X", "row-, matrix- and output-power: the limit.  [default: 1]")


class Features(Options):
    """Objective and features"""

    objective: Literal["label", "mse", "signal"] | None = flag(
        "KIND", "label, mse or signal.  [default: label with labels, otherwise mse]"
    )
    features: str | None = flag(
        "KIND", f"{', '.join(FEATURES)} or module:function.  [default: learned; linear with a constraint or for signal]"
    )
    degree: int | None = flag("N", "polynomial: the highest degree.  [default: 2]", min=1)
    degrees: str | None = flag("COUNTS", "polynomial: or just these degrees, such as 1,3.")
    terms: Literal["all", "powers", "cross"] | None = flag("KIND", "polynomial: all, powers or cross.  [default: all]")
    max_terms: int | None = flag("N", "polynomial: random terms to keep of each degree.", min=1)
    centres: int | None = flag("N", "kernel: the most centres.  [default: 1024]", min=1)
    bandwidth: float | None = flag("X", "kernel: the bandwidth.  [default: by validation]")
    hidden: str | None = flag("COUNTS", "learned: the layers' widths.  [default: by the objective]")
    steps: int | None = flag("N", "learned: training steps.  [default: by the rows]", min=4)
    input_noise: float | None = flag("X", "learned: regularisation.  [default: by validation]", min=0)


class Scoring(Options):
    """Report"""

    snr_offsets: str = flag("LIST", "Also score at these SNR offsets in dB, or none.", "-6:6:3")
    tolerances: str = flag("LIST", "Also score with these relative errors in A, or none.", "0.01,0.03,0.1")
    image_shape: str | None = flag("HxW", "Draw rows as images of this shape, such as 16x16.")


class Comparison(Options):
    """Report"""

    compare: Path | None = flag("FILE", "A matrix of your own to score beside the baselines.")
    check_gradient: bool = switch("--check-gradient", "Compare the analytic gradient with autodiff.")


class SavedDesign(Options):
    """Design"""

    design: Path = flag("FILE", "A design.npz, or the run folder that holds it.", ...)


class Compute(Options):
    """Computing"""

    seed: int = flag("N", "Sets the split, the training and the simulated noise.", 0, min=0, max=2**32 - 1)
    device: Literal["auto", "cpu", "gpu", "tpu"] = flag("KIND", "auto, cpu, gpu or tpu.", "auto")


class Hosts(Options):
    """Computing"""

    coordinator: str | None = flag("HOST:PORT", "For several hosts: where process 0 listens.")
    processes: int | None = flag("N", "How many processes share the run. srun sets this.", min=1)
    process_id: int | None = flag("N", "Which one this is, from 0.", min=0)
    patience: int = flag("SECONDS", "How long to wait for a process that does not answer.", 120, min=2)


class Output(Options):
    """Output"""

    out: Path | None = flag("FOLDER", "Where the results go.")
    overwrite: bool = switch("--overwrite", "Replace earlier results, once the new ones are whole.")
    json: bool = switch("--json", "Print the results as JSON.")
    quiet: bool = switch("--quiet", "Show no progress.")


class TrainingOutput(Output):
    """Output"""

    out: Path = flag("FOLDER", "Where the results go.", ...)
    resume: bool = switch("--resume", "Go on from the checkpoints in --out.")


class FileOutput(Output):
    """Output"""

    out: Path = flag("FILE", "The file to write. Its ending sets the format.", ...)
