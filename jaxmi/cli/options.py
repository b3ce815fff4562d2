"""The options, in groups that the commands share. Each field is a flag, and a key of the TOML file."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Option


def flag(metavar: str, text: str, **more: Any) -> Any:
    return Option(metavar=metavar, help=text, **more)


def switch(name: str, text: str) -> Any:
    return Option(name, help=text)


Snrs = Annotated[str, flag("LIST", "SNRs in dB: -5,0,10, or first:last:step such as -10:20:5.")]
DesignFile = Annotated[Path, flag("FILE", "A design.npz, or the run folder that holds it.")]
OwnFunction = Annotated[str | None, flag("MODULE:FUNCTION", "Your own feature map, if the design was made with one.")]


@dataclass(frozen=True, kw_only=True)
class Source:
    """Data"""

    data: Annotated[str, flag("NAME|FILE", "satellite, letter, patches, spectra, a table, or a folder of images.")]
    label: Annotated[str | None, flag("COLUMN", "The column of classes.")] = None
    target: Annotated[list[str] | None, flag("COLUMN", "A column of values to estimate. Repeat for more.")] = None
    id: Annotated[list[str] | None, flag("COLUMN", "A column that names the rows. Repeat for more.")] = None
    drop: Annotated[list[str] | None, flag("COLUMN", "A column to leave out. Repeat for more.")] = None
    keep: Annotated[list[str] | None, flag("COLUMN", "A column to measure although it looks like an ID.")] = None
    patch: Annotated[int | None, flag("PIXELS", "The side of the patches to cut from images.", min=1)] = None
    no_data: Annotated[str | None, flag("LIST", "Codes such as -9999, whose rows are left out. Or none.")] = None
    layout: Annotated[Literal["rows"] | None, flag("rows", "Each row is a sample, whatever it looks like.")] = None


@dataclass(frozen=True, kw_only=True)
class Split:
    """Held-out rows"""

    test: Annotated[Path | None, flag("FILE", "Held-out rows, with the columns of --data in any order.")] = None
    test_fraction: Annotated[float | None, flag("SHARE", "Or hold out this share of --data.  [default: 0.2]")] = None
    group: Annotated[str | None, flag("COLUMN", "Rows with one value here stay on one side of the split.")] = None


@dataclass(frozen=True, kw_only=True)
class Dialect:
    """Where a file is unclear"""

    header: Annotated[bool | None, switch("--header/--no-header", "Whether the first row holds names.")] = None
    decimal: Annotated[str | None, flag("MARK", "The decimal mark: . or ,")] = None
    delimiter: Annotated[str | None, flag("CHAR", "The character between cells.")] = None
    encoding: Annotated[str | None, flag("NAME", "Such as cp1252 or utf-16.  [default: utf-8]")] = None
    sheet: Annotated[str | None, flag("NAME", "The sheet of a workbook.")] = None
    variable: Annotated[str | None, flag("NAME", "The array of a .npz or .mat file.")] = None


@dataclass(frozen=True, kw_only=True)
class OneSize:
    """Measurements and noise"""

    measurements: Annotated[int, flag("M", "How many measurements to design.", min=1)]
    snr_db: Annotated[float | None, flag("DB", "Their energy over the noise's. Or give --constraint.")] = None


@dataclass(frozen=True, kw_only=True)
class ManySizes:
    """Measurements and noise"""

    measurements: Annotated[str, flag("LIST", "Numbers of measurements: 2,4,8, or first:last[:step] such as 1:6.")]
    snr_db: Annotated[str | None, flag("LIST", "SNRs in dB: -5,0,10, or -10:20:5. Or give --constraint.")] = None


@dataclass(frozen=True, kw_only=True)
class Noise:
    """Measurements and noise"""

    noise_std: Annotated[
        str | None, flag("LIST", "The noise's standard deviation in the data's units: one, or one a measurement.")
    ] = None
    noise_cov: Annotated[str | None, flag("LIST|FILE", "Or its variance: one, one each, or a matrix in a file.")] = None
    gain: Annotated[str | None, flag("LIST|FILE", "A known gain on each column, such as lamp times detector.")] = None


@dataclass(frozen=True, kw_only=True)
class Hardware:
    """Constraint on A"""

    constraint: Annotated[
        Literal["box", "binary", "select", "row-power", "matrix-power", "output-power", "orthonormal"] | None,
        flag("KIND", "box (filters), binary (masks), select (point sensors), row-power, matrix-power, "
             "output-power or orthonormal. It needs --noise-std or --noise-cov."),
    ] = None  # fmt: skip
    low: Annotated[float | None, flag("X", "box: the least entry.  [default: 0]")] = None
    high: Annotated[float | None, flag("X", "box: the greatest entry.  [default: 1]")] = None
    smoothness: Annotated[float | None, flag("COLUMNS", "box: blur each row over this many columns.", min=0)] = None
    signed: Annotated[bool | None, switch("--signed", "binary: entries of -1 and 1, not 0 and 1.")] = None
    forbid: Annotated[list[str] | None, flag("SITES", "select: columns not to read: a,b or first:last.")] = None
    require: Annotated[list[str] | None, flag("SITES", "select: columns that must be read.")] = None
    costs: Annotated[str | None, flag("LIST|FILE", "select: the cost of each column.")] = None
    budget: Annotated[float | None, flag("X", "select: the most that the chosen columns may cost.")] = None
    power: Annotated[float | None, flag("X", "row-, matrix- and output-power: the limit.  [default: 1]")] = None


@dataclass(frozen=True, kw_only=True)
class Method:
    """Objective and features"""

    objective: Annotated[
        Literal["label", "mse", "signal"] | None,
        flag("KIND", "label, mse or signal.  [default: label with labels, otherwise mse]"),
    ] = None
    features: Annotated[
        str | None,
        flag("KIND", "linear, polynomial, kernel, learned, or your own module:function.  "
             "[default: learned; linear with a constraint or the objective signal]"),
    ] = None  # fmt: skip
    degree: Annotated[int | None, flag("N", "polynomial: the highest degree.  [default: 2]", min=1)] = None
    degrees: Annotated[str | None, flag("LIST", "polynomial: or just these degrees, such as 1,3.")] = None
    terms: Annotated[
        Literal["all", "powers", "cross"] | None, flag("KIND", "polynomial: all, powers or cross.  [default: all]")
    ] = None
    max_terms: Annotated[int | None, flag("N", "polynomial: random terms to keep of each degree.", min=1)] = None
    centres: Annotated[int | None, flag("N", "kernel: the most centres.  [default: 1024]", min=1)] = None
    bandwidth: Annotated[float | None, flag("X", "kernel: the bandwidth.  [default: by validation]")] = None
    hidden: Annotated[str | None, flag("LIST", "learned: the layers' widths.  [default: by the objective]")] = None
    steps: Annotated[int | None, flag("N", "learned: training steps.  [default: by the rows]", min=4)] = None
    input_noise: Annotated[float | None, flag("X", "learned: regularisation.  [default: by validation]", min=0)] = None


@dataclass(frozen=True, kw_only=True)
class Scoring:
    """Report"""

    snr_offsets: Annotated[str, flag("LIST", "Also score at SNRs that differ by these dB, or none.")] = "-6:6:3"
    tolerances: Annotated[str, flag("LIST", "Also score with these relative errors in A, or none.")] = "0.01,0.03,0.1"
    image_shape: Annotated[str | None, flag("HxW", "Draw rows as images of this shape, such as 16x16.")] = None


@dataclass(frozen=True, kw_only=True)
class Checks:
    """Report"""

    compare: Annotated[Path | None, flag("FILE", "A matrix of your own to score beside the baselines.")] = None
    check_gradient: Annotated[bool, switch("--check-gradient", "Compare the analytic gradient with autodiff.")] = False


@dataclass(frozen=True, kw_only=True)
class Scored:
    """What to score"""

    design: Annotated[Path | None, flag("FILE", "A design.npz, or the run folder that holds it.")] = None
    features: OwnFunction = None
    matrix: Annotated[Path | None, flag("FILE", "Or a matrix of your own, with a row for each measurement.")] = None
    snr_db: Annotated[float | None, flag("DB", "Centre and scale the matrix to this SNR. Or give its noise.")] = None


@dataclass(frozen=True, kw_only=True)
class Saved:
    """Design"""

    design: DesignFile


@dataclass(frozen=True, kw_only=True)
class Encoding:
    """Design"""

    features: OwnFunction = None
    add_noise: Annotated[bool, switch("--add-noise", "Simulate the device: add one draw of its noise.")] = False
    seed: Annotated[int, flag("N", "The seed of that draw.", min=0)] = 0


@dataclass(frozen=True, kw_only=True)
class Decoding:
    """Design"""

    probabilities: Annotated[bool, switch("--probabilities", "Also write every class's probability.")] = False
    reconstruct: Annotated[bool, switch("--reconstruct", "With a design for classes, also estimate the rows.")] = False


@dataclass(frozen=True, kw_only=True)
class Radio:
    """Link"""

    channel: Annotated[Path, flag("FILE", "H, receive by transmit antennas, with entries such as 1+2j.")]
    snr_db: Snrs
    modulation: Annotated[str, flag("NAME", "bpsk, qpsk, a PSK such as 8psk, or a QAM such as 16qam.")] = "qpsk"
    streams: Annotated[int | None, flag("N", "Symbols in each use.  [default: the smaller side of H]", min=1)] = None


@dataclass(frozen=True, kw_only=True)
class Compute:
    """Computing"""

    seed: Annotated[int, flag("N", "Sets the split, the training and the simulated noise.", min=0, max=2**32 - 1)] = 0
    device: Annotated[Literal["auto", "cpu", "gpu", "tpu"], flag("KIND", "auto, cpu, gpu or tpu.")] = "auto"


@dataclass(frozen=True, kw_only=True)
class Hosts:
    """Computing"""

    coordinator: Annotated[str | None, flag("HOST:PORT", "For several hosts: where process 0 listens.")] = None
    processes: Annotated[int | None, flag("N", "How many processes share the run. srun sets this.", min=1)] = None
    process_id: Annotated[int | None, flag("N", "Which one this is, from 0.", min=0)] = None
    patience: Annotated[int, flag("SECONDS", "How long a silent process is waited for.", min=2)] = 120


@dataclass(frozen=True, kw_only=True)
class Resuming:
    """Output"""

    resume: Annotated[bool, switch("--resume", "Go on from the checkpoints in --out.")] = False


@dataclass(frozen=True, kw_only=True)
class Output:
    """Output"""

    out: Annotated[Path | None, flag("FOLDER", "Where the results go.")] = None
    overwrite: Annotated[bool, switch("--overwrite", "Replace earlier results, once the new ones are whole.")] = False
    json: Annotated[bool, switch("--json", "Print the results as JSON.")] = False
    quiet: Annotated[bool, switch("--quiet", "Show no progress.")] = False


@dataclass(frozen=True, kw_only=True)
class FolderOutput(Output):
    """Output"""

    out: Annotated[Path, flag("FOLDER", "Where the results go.")]


@dataclass(frozen=True, kw_only=True)
class FileOutput(Output):
    """Output"""

    out: Annotated[Path, flag("FILE", "The file to write. Its ending sets the format.")]
