"""The commands and their help. Each imports its work only when it runs, so that --help does not wait for JAX."""

from typing import Annotated, Any

import typer

from jaxmi.cli import options as o
from jaxmi.cli.parsing import command

app = typer.Typer(
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print("jaxmi", version("jaxmi"))
        raise typer.Exit


def _show_help(ctx: typer.Context, asked: bool) -> None:
    if asked:
        print(ctx.get_help())
        raise typer.Exit


# With typer's own --help here, `jaxmi train --help` would import pydantic and take twice as long.
@app.callback(add_help_option=False)
def jaxmi(
    version: Annotated[bool, typer.Option("--version", help="Show the version.", callback=_show_version)] = False,
    help: Annotated[bool, typer.Option("--help", "-h", help="Show this message.", callback=_show_help)] = False,
) -> None:
    """Design a few noisy measurements that keep the most information about a signal or its class.

    \b
    Examples:
      jaxmi train --data satellite --measurements 4 --snr-db 0 --out run
      jaxmi export --design run --out A.csv
      jaxmi train --help
    """


@command(app)
def train(
    source: o.Source,
    size: o.OneSize,
    noise: o.Noise,
    output: o.FolderOutput,
    resuming: o.Resuming,
    split: o.Split,
    hardware: o.Hardware,
    method: o.Method,
    scoring: o.Scoring,
    checks: o.Checks,
    compute: o.Compute,
    hosts: o.Hosts,
    dialect: o.Dialect,
    settings: dict[str, Any],
) -> None:
    """Design measurements from data, and report on them.

    Writes design.npz, report.html and report.json to --out.

    \b
    Examples:
      jaxmi train --data satellite --measurements 4 --snr-db 0 --out run
      jaxmi train --data table.csv --label kind --measurements 2 --snr-db 15 --out run
      jaxmi train --data spectra --measurements 4 --constraint box --smoothness 2 --noise-std 0.1 --out filters
      jaxmi train --data patches --measurements 8 --constraint binary --noise-std 0.2 --out masks
    """
    from jaxmi.cli import designing

    plan = designing.Plan([size.measurements], None if size.snr_db is None else [size.snr_db], noise, hardware, method)
    with designing.Run("train", settings, output, compute, hosts, resuming.resume) as run:
        designing.train(run, plan, source, split, dialect, scoring, checks)


@command(app)
def sweep(
    source: o.Source,
    sizes: o.ManySizes,
    noise: o.Noise,
    output: o.FolderOutput,
    resuming: o.Resuming,
    split: o.Split,
    hardware: o.Hardware,
    method: o.Method,
    compute: o.Compute,
    hosts: o.Hosts,
    dialect: o.Dialect,
    settings: dict[str, Any],
) -> None:
    """Design for each number of measurements and each SNR.

    The features are fitted once. Writes every design, curve.csv, report.html and report.json to --out.

    \b
    Examples:
      jaxmi sweep --data satellite --measurements 2,4 --snr-db -5:10:5 --out sweep
      jaxmi sweep --data spectra --measurements 3:6 --constraint select --noise-std 0.01 --out sensors
    """
    from jaxmi.cli import designing

    plan = designing.Plan.listed(sizes, noise, hardware, method)
    with designing.Run("sweep", settings, output, compute, hosts, resuming.resume) as run:
        designing.sweep(run, plan, source, split, dialect)


@command(app)
def evaluate(
    scored: o.Scored,
    noise: o.Noise,
    source: o.Source,
    split: o.Split,
    scoring: o.Scoring,
    output: o.Output,
    compute: o.Compute,
    dialect: o.Dialect,
    settings: dict[str, Any],
) -> None:
    """Score a design, or your own matrix, on held-out rows.

    A design is scored on every row of a --data file. Add --test, --test-fraction or --group to score it on the
    held-out rows instead, beside baselines. A matrix gets its best decoder from the training rows first.

    \b
    Examples:
      jaxmi evaluate --design run --data satellite --snr-offsets -10:10:5 --tolerances 0.02,0.05
      jaxmi evaluate --design run --data new.csv --label kind --json
      jaxmi evaluate --matrix vendor.csv --noise-std 0.1 --data spectra --out vendor
    """
    from jaxmi.cli import designing

    designing.check_apart(output.out, scored.design)
    with designing.Run("evaluate", settings, output, compute) as run:
        designing.evaluate(run, scored, noise, source, split, dialect, scoring)


@command(app)
def encode(saved: o.Saved, how: o.Encoding, source: o.Source, output: o.FileOutput, dialect: o.Dialect) -> None:
    """Compute each row's measurements.

    Writes the IDs, labels and targets, then y1, y2 and so on, as .csv, .tsv, .xlsx, .parquet or .npy.
    Of a built-in data set it takes the held-out rows.

    \b
    Examples:
      jaxmi encode --design run --data satellite --add-noise --out y.csv
      jaxmi encode --design run --data new.csv --id sample --label kind --out y.csv
    """
    from jaxmi.cli import applying

    applying.encode(saved, how, source, dialect, output)


@command(app)
def decode(saved: o.Saved, how: o.Decoding, source: o.Source, output: o.FileOutput, dialect: o.Dialect) -> None:
    """Turn real measurements into classes or estimates.

    Adds no noise. --data is a file with the columns y1, y2 and so on, or with one column for each measurement,
    in order. Writes .csv, .tsv, .xlsx, .parquet or .npy.

    \b
    Examples:
      jaxmi decode --design run --data y.csv --label label --out classes.csv
      jaxmi decode --design filters --data readings.csv --id sample --out spectra.xlsx
    """
    from jaxmi.cli import applying

    applying.decode(saved, how, source, dialect, output)


@command(app)
def export(saved: o.Saved, output: o.FileOutput) -> None:
    """Write the arrays that rebuild the encoder without jaxmi.

    The measurements are terms @ A.T + offset. Writes .csv, .tsv, .npy, .npz or .mat.

    \b
    Examples:
      jaxmi export --design run --out A.csv
      jaxmi export --design run --out encoder.mat
    """
    from jaxmi.cli import applying

    applying.export(saved, output)


@command(app)
def precode(
    radio: o.Radio, output: o.FolderOutput, compute: o.Compute, dialect: o.Dialect, settings: dict[str, Any]
) -> None:
    """Design MIMO precoders for a channel, over a range of SNRs.

    Writes precoders.npz, precoders.mat, curve.csv, report.html and report.json to --out.

    \b
    Examples:
      jaxmi precode --channel H.csv --modulation qpsk --snr-db -10:15:5 --out link
      jaxmi precode --channel H.mat --modulation 16qam --streams 2 --snr-db 10 --out link
    """
    from jaxmi.cli import designing

    with designing.Run("precode", settings, output, compute) as run:
        designing.precode(run, radio, dialect)
