"""The commands, with their help and their own options. Their work is imported late, so that --help is quick."""

from importlib import metadata
from pathlib import Path

import typer

from jaxmi.cli import options as o
from jaxmi.cli.options import flag, switch
from jaxmi.cli.parsing import command

app = typer.Typer(
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)


# With typer's own --help here, `jaxmi train --help` would import pydantic and take twice as long.
@app.callback(add_help_option=False, invoke_without_command=True)
def jaxmi(
    ctx: typer.Context,
    version: bool = switch("--version", "Show the version."),
    help: bool = typer.Option(False, "--help", "-h", help="Show this message."),
) -> None:
    """Design a few noisy measurements that keep the most information about a signal or its class.

    \b
    Examples:
      jaxmi train --data satellite --measurements 4 --snr-db 0 --out run
      jaxmi export --design run --out A.csv
      jaxmi train --help
    """
    if version or help or ctx.invoked_subcommand is None:
        print(f"jaxmi {metadata.version('jaxmi')}" if version else ctx.get_help())
        raise typer.Exit


class _Training(o.Detector, o.TrainingOutput, o.Split, o.Folds, o.Constraint, o.Curves, o.Features, o.Decoders):
    """The options that train and sweep share."""


@command(app, "jaxmi.cli.designing:train")
class Train(
    o.Source,
    o.Noise,
    o.Setting,
    _Training,
    o.Adaptive,
    o.Scoring,
    o.Wording,
    o.Comparison,
    o.Compute,
    o.Hosts,
    o.Dialect,
):
    """Design measurements from data, and report on them.

    Writes design.npz, report.html and report.json to --out.

    \b
    Examples:
      jaxmi train --data satellite --measurements 4 --snr-db 0 --out run
      jaxmi train --data table.csv --label kind --measurements 2 --snr-db 15 --out run
      jaxmi train --data spectra --measurements 4 --constraint box --smoothness 2 --noise-std 0.1 --out filters
      jaxmi train --data patches --measurements 8 --constraint binary --noise-std 0.2 --out masks
      jaxmi train --data spectra --measurements 4 --constraint box --light 500 --shot-noise --bits 10 --out camera
      jaxmi train --data scene.hdr --label map.png --measurements 4 --catalogue maker.csv --read-noise 5 --out parts
      jaxmi train --data satellite --measurements 6 --constraint select --noise-std 4 --adaptive --out policy
    """

    measurements: int = flag("M", "How many measurements to design.", ..., min=1)
    snr_db: float | None = flag("DB", "The signal-to-noise ratio, in dB. Or give --constraint.")


@command(app, "jaxmi.cli.designing:sweep")
class Sweep(o.Source, o.Noise, o.Settings, _Training, o.Wording, o.Compute, o.Hosts, o.Dialect):
    """Design for each number of measurements, SNR, light level, read noise and depth.

    The features are fitted once. Writes every design, curve.csv, report.html and report.json to --out.

    \b
    Examples:
      jaxmi sweep --data satellite --measurements 2,4 --snr-db -5:10:5 --out sweep
      jaxmi sweep --data spectra --measurements 3:6 --constraint select --noise-std 0.01 --out sensors
      jaxmi sweep --data spectra --measurements 4 --constraint box --shot-noise --light 1,10,100 --out light
    """

    measurements: str = flag("LIST", "Numbers of measurements: 2,4,8, or first:last[:step] such as 1:6.", ...)
    snr_db: str | None = flag("LIST", "SNRs in dB: -5,0,10, or -10:20:5. Or give --constraint.")


class _Matrix(o.Noise, o.Setting, o.Detector, o.Curves, o.Decoders):
    """The options that describe a user's own matrix."""


@command(app, "jaxmi.cli.evaluating:evaluate")
class Evaluate(_Matrix, o.Source, o.Split, o.Folds, o.Stopping, o.Scoring, o.Wording, o.Output, o.Compute, o.Dialect):
    """Score a design, a policy or your own matrix, on held-out rows.

    A design is scored on every row of a --data file. Add --test, --test-fraction or --group to score it on the
    held-out rows instead, beside baselines. A matrix gets its best decoder from the training rows first.

    \b
    Examples:
      jaxmi evaluate --design run --data satellite --snr-offsets -10:10:5 --gain-tolerances 0.02,0.05
      jaxmi evaluate --design run --data new.csv --label kind --json
      jaxmi evaluate --matrix vendor.csv --noise-std 0.1 --data spectra --out vendor
    """

    design: Path | None = flag("FILE", "A design.npz, or the run folder that holds it.")
    features: str | None = flag("MODULE:FUNCTION", "Your own feature map, if the design was made with one.")
    module: list[str] | None = flag("NAME", "A module that defines the design's own effect or decoder.")
    matrix: Path | None = flag("FILE", "Or a matrix of your own, with a row for each measurement.")
    snr_db: float | None = flag("DB", "Centre and scale the matrix to this SNR. Or give its noise.")


Designing = Train | Sweep
Fitting = Train | Sweep | Evaluate


@command(app, "jaxmi.cli.applying:encode")
class Encode(o.SavedDesign, o.Source, o.FileOutput, o.Dialect):
    """Compute each row's measurements.

    Writes the IDs, labels and targets, then y1, y2 and so on, as .csv, .tsv, .xlsx, .parquet or .npy.
    Of a built-in data set it takes the held-out rows.

    \b
    Examples:
      jaxmi encode --design run --data satellite --add-noise --out y.csv
      jaxmi encode --design run --data new.csv --id sample --label kind --out y.csv
    """

    features: str | None = flag("MODULE:FUNCTION", "Your own feature map, if the design was made with one.")
    add_noise: bool = switch("--add-noise", "Simulate the device: one draw of its noise and effects.")
    seed: int = flag("N", "The seed of that draw.", 0, min=0)


@command(app, "jaxmi.cli.decoding:decode")
class Decode(o.SavedDesign, o.Source, o.FileOutput, o.Dialect):
    """Turn real measurements into classes or estimates.

    Adds no noise. --data is a file with the columns y1, y2 and so on, or with one column for each measurement,
    in order. Writes .csv, .tsv, .xlsx, .parquet or .npy, with an interval for each estimate, and a flag on each row
    that is unlike this device's readings. If most rows are, it fails and names the likely cause.

    \b
    Examples:
      jaxmi decode --design run --data y.csv --label label --out classes.csv
      jaxmi decode --design filters --data readings.csv --id sample --out spectra.xlsx
    """

    probabilities: bool = switch("--probabilities", "Also write every class's probability.")
    reconstruct: bool = switch("--reconstruct", "With a design for classes, also estimate the rows.")
    level: str | None = flag("SHARE", "How often an interval should hold the true value, or none.  [default: 0.9]")
    allow_implausible: bool = switch("--allow-implausible", "Decode even if most rows are implausible.")


@command(app, "jaxmi.cli.calibrating:calibrate")
class Calibrate(o.SavedDesign, o.Source, o.FileOutput, o.Dialect):
    """Correct a design for the device as it was built.

    --data holds a couple of dozen known samples, like the training rows. Their real readings correct each channel's
    gain, offset and shift. Writes a new design, as .npz, which decodes that device's readings.

    \b
    Examples:
      jaxmi calibrate --design filters --data known.csv --readings readings.csv --id sample --out unit7.npz
      jaxmi decode --design unit7.npz --data field.csv --out estimates.csv
    """

    readings: Path | None = flag("FILE", "Their readings, matched by --id.  [default: y1, y2 and so on in --data]")
    features: str | None = flag("MODULE:FUNCTION", "Your own feature map, if the design was made with one.")


@command(app, "jaxmi.cli.exporting:export")
class Export(o.SavedDesign, o.FileOutput):
    """Write the arrays that rebuild the encoder, or the decoder, without jaxmi.

    The measurements are terms @ A.T + offset. Writes .csv, .tsv, .npy, .npz or .mat.

    \b
    Examples:
      jaxmi export --design run --out A.csv
      jaxmi export --design run --out encoder.mat
      jaxmi export --design unit7.npz --decoder --out decoder.npz
    """

    decoder: bool = switch("--decoder", "The decoder: its arrays as .npz, their NumPy function as .py, or .onnx.")


@command(app, "jaxmi.cli.precoding:precode")
class Precode(o.Output, o.Compute, o.Dialect):
    """Design MIMO precoders for a channel, over a range of SNRs.

    Writes precoders.npz, precoders.mat, curve.csv, report.html and report.json to --out.

    \b
    Examples:
      jaxmi precode --channel H.csv --modulation qpsk --snr-db -10:15:5 --out link
      jaxmi precode --channel H.mat --modulation 16qam --streams 2 --snr-db 10 --out link
    """

    channel: Path = flag("FILE", "H, receive by transmit antennas, with entries such as 1+2j.", ...)
    snr_db: str = flag("LIST", "SNRs in dB: -5,0,10, or first:last:step such as -10:20:5.", ...)
    modulation: str = flag("NAME", "bpsk, qpsk, a PSK such as 8psk, or a QAM such as 16qam.", "qpsk")
    streams: int | None = flag("N", "Symbols in each use.  [default: the smaller side of H]", min=1)
