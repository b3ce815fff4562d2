"""The options, in groups that the commands share. Each attribute is a flag, and a key of the TOML file."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple

from typer import Option

from jaxmi.errors import InputError


class Kind(NamedTuple):
    """A class of jaxmi's, the options that are its keyword arguments, and the positional ones with their defaults."""

    class_name: str
    keywords: tuple[str, ...] = ()
    positional: Mapping[str, float] = {}


CONSTRAINTS = {
    "box": Kind("Box", ("smoothness",), {"low": 0.0, "high": 1.0}),
    "binary": Kind("Binary", ("signed",)),
    "select": Kind("Select", ("forbid", "require", "costs", "budget", "sensors", "positions", "spacing")),
    "catalogue": Kind("Catalogue", ("catalogue", "forbid", "require", "costs", "budget", "part_column", "cost_column")),
    "bandpasses": Kind("Bandpasses", ("narrowest", "widest")),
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
    "read_noise": "noise_cov",
    "dark_signal": "dark",
    "light": "level",
    "effect": "effects",
    "constraint": "function",
    "catalogue": "rows",
    "wavelengths": "axis",
}
# The library's remedies that the command line offers in another way.
PHRASES = {
    "`low` and `high` in their units, or neither": "`full_scale` in their units, or leave it out",
    "scale it to electrons,": "scale it to electrons with `light`,",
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

    def explain(self, error: InputError) -> str:
        """The library's message in this command's words."""
        template = error.template
        for phrase, ours in PHRASES.items():
            template = template.replace(phrase, ours)
        return InputError(template).spelled(self.flag_for)

    def flag_for(self, argument: str) -> str:
        """How this command spells one of the library's arguments. Of two flags for it, the one that was given."""
        names = [name for name in vars(self) if argument in (name, ARGUMENTS.get(name))]
        if not names:
            return argument
        name = min(names, key=lambda name: vars(self)[name] is None)
        return " or ".join(getattr(type(self), name).param_decls).replace("/", " or ") or spelled(name)


class Source(Options):
    """Data"""

    data: str = flag("NAME|FILE", "satellite, letter, patches, spectra, a table, a cube, or a folder.", ...)
    label: str | None = flag("COLUMN", "The column of classes, or a cube's map of them.")
    target: list[str] | None = flag("COLUMN", "A column of values to estimate. Repeat for more.")
    id: list[str] | None = flag("COLUMN", "A column that names the rows. Repeat for more.")
    drop: list[str] | None = flag("COLUMN", "A column to leave out. Repeat for more. All other columns are x.")
    keep: list[str] | None = flag("COLUMN", "A column to measure although it looks like an ID.")
    patch: int | None = flag("PIXELS", "The side of the patches to cut from images.", min=1)
    no_data: str | None = flag("LIST", "Codes such as -9999, whose rows are left out. Or none.")
    layout: Literal["rows", "columns", "bands-last", "bands-first"] | None = flag(
        "KIND", "What holds a sample: rows or columns. For a cube, bands-last or bands-first."
    )
    annotations: Path | None = flag("FILE", "A table of labels, targets or groups for files or named spectra.")
    unlabelled: str | None = flag("LIST", "The values of a cube's map that mark no class.  [default: 0]")
    block: int | None = flag("PIXELS", "The side of the blocks in which a cube is held out.", min=1)


class Split(Options):
    """Held-out rows"""

    test: Path | None = flag("FILE", "Held-out rows, with the columns of --data in any order.")
    test_fraction: float | None = flag("SHARE", "Or hold out this share of --data.  [default: 0.2]")
    group: str | None = flag("COLUMN", "Rows with one value here stay on one side of the split.")


class Folds(Options):
    """Held-out rows"""

    folds: int | None = flag("K", "Also cross-validate on all of --data, in this many folds.", min=2)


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


class Detector(Options):
    """Detector"""

    shot_noise: bool | None = switch("--shot-noise", "Count photons. A reading of 1 is one electron.", None)
    quantum: float | None = flag("X", "Shot noise where one electron adds this to a reading.")
    dark_signal: float | None = flag("X", "Shot noise with this mean reading in the dark.")
    paired: bool | None = switch("--paired", "Shot noise where a reading is the difference of two exposures.", None)
    full_scale: str | None = flag("X|LOW,HIGH", "The range of --bits, in the readings' units.  [default: designed]")
    gain_error: str | None = flag("SHARE", "Each built row's error in gain, such as 0.03 or 3%.")
    shift: str | None = flag("DISTANCE", "Each built row's shift, in the wavelengths' units or else in columns.")
    entry_error: str | None = flag("SHARE", "Each built entry's relative error.")
    brightness: str | None = flag("LOW,HIGH", "The range of an unknown factor on the light, such as 0.5,2.")
    source_noise: str | None = flag("LIST|FILE", "The standard deviation of noise on x: one, or one for each column.")
    shared_exposure: bool | None = switch("--shared-exposure", "The readings share one exposure's light.", None)
    shares: str | None = flag("LIST", "Their shares of it.  [default: designed]")
    effect: list[str] | None = flag("MODULE:NAME", "An effect of your own. Repeat for more.")


class Setting(Options):
    """Detector"""

    read_noise: float | None = flag("X", "The read noise (rms), in the readings' units. Or give --noise-std.")
    light: float | None = flag("X", "A known factor on the readings, such as the electrons for an x of 1.")
    bits: int | None = flag("N", "The converter's depth.", min=1)


class Settings(Options):
    """Detector"""

    read_noise: str | None = flag("LIST", "Read noises (rms) to sweep, in the readings' units.")
    light: str | None = flag("LIST", "Factors on the readings to sweep, such as 0.1,1,10.")
    bits: str | None = flag("LIST", "Converter depths to sweep, such as 4:12:2.")


class Curves(Options):
    """Makers' curves"""

    wavelengths: str | None = flag("LIST|FILE", "Each column's wavelength, if --data does not give it.")
    percent: bool | None = switch("--percent/--no-percent", "Whether the curves are in per cent.", None)
    curves_in: Literal["rows", "columns"] | None = flag("KIND", "What holds one curve: rows or columns.")


class Constraint(Options):
    """Constraint on A"""

    constraint: str | None = flag("KIND", f"{', '.join(CONSTRAINTS)} or module:name. It needs a noise.")
    low: float | None = flag("X", "box (filters): the least entry.  [default: 0]")
    high: float | None = flag("X", "box: the greatest entry.  [default: 1]")
    smoothness: str | None = flag("COLUMNS", "box: blur each row over this many columns, or a distance such as 10nm.")
    signed: bool | None = switch("--signed", "binary (masks): entries of -1 and 1, not 0 and 1.", None)
    forbid: list[str] | None = flag("SITES", "select (point sensors), catalogue: those to avoid: a,b or first:last.")
    require: list[str] | None = flag("SITES", "select, catalogue: sites or parts that must be chosen.")
    costs: str | None = flag("LIST|FILE", "select, catalogue: the cost of each site or part.")
    budget: float | None = flag("X", "select, catalogue: the most that the chosen ones may cost.")
    sensors: str | None = flag("N|LIST|FILE", "select: the sites are sensors of N columns, or each column's sensor.")
    positions: str | None = flag("LIST|FILE", "select: each site's coordinates.  [default: wavelengths or pixels]")
    spacing: str | None = flag("DISTANCE", "select: the least distance between two sites.")
    catalogue: Path | None = flag("FILE", "catalogue: a maker's curves to choose from, with names and prices.")
    part_column: str | None = flag("NAME", "catalogue: the heading of the part numbers, if it is unusual.")
    cost_column: str | None = flag("NAME", "catalogue: the heading of the prices, if it is unusual.")
    narrowest: str | None = flag("DISTANCE", "bandpasses: the least full width at half maximum.")
    widest: str | None = flag("DISTANCE", "bandpasses: the greatest.")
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


class Decoders(Options):
    """Decoding"""

    decoders: str | None = flag("LIST", "The decoders to weigh, by name or as module:Class.  [default: all]")


class Scoring(Options):
    """Report"""

    snr_offsets: str = flag("LIST", "Also score at these SNR offsets in dB, or none.", "-6:6:3")
    gain_tolerances: str | None = flag("LIST", "And with these errors in each row's gain.  [default: 0.01,0.03,0.1]")
    shift_tolerances: str | None = flag("LIST", "And with these shifts, in the units of --shift.  [default: by data]")
    tolerances: str | None = flag("LIST", "And with these relative errors in each entry. none skips all three.")
    diagnose: bool = switch("--diagnose/--no-diagnose", "Find what each effect costs, and how stable sites are.", True)


class Wording(Options):
    """Report"""

    units: list[str] | None = flag("UNIT|NAME=UNIT", "The units of what is estimated. Repeat for more targets.")
    image_shape: str | None = flag("HxW", "The rows are images of this shape, such as 16x16.")


class Comparison(Options):
    """Report"""

    compare: Path | None = flag("FILE", "A matrix of your own to score beside the baselines.")
    check_gradient: bool = switch("--check-gradient", "Compare the analytic gradient with autodiff.")


class Adaptive(Options):
    """Adaptive designs"""

    adaptive: bool = switch("--adaptive", "Make a policy that chooses each reading from those before it.")
    confidence: str | None = flag("SHARE", "Score it stopping each scene at this class probability.")


class Stopping(Options):
    """Adaptive designs"""

    confidence: str | None = flag("SHARE", "Stop each scene at this class probability.")
    budget: float | None = flag("X", "Stop each scene at this cost.  [default: the policy's]")


class SavedDesign(Options):
    """Design"""

    design: Path = flag("FILE", "A design.npz, or the run folder that holds it.", ...)
    module: list[str] | None = flag("NAME", "A module that defines the design's own effect or decoder.")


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
