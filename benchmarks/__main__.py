"""Run jaxmi beside its peers, and write each section's figures as JSON and plots.

The exit status is 1 if a result is wrong or a section fails. A missed target is reported, and is no failure.
"""

import argparse
import importlib
import os
import sys
import traceback
from pathlib import Path

from benchmarks.sections import ON_ACCELERATOR, SECTIONS
from benchmarks.settings import Settings


def parse() -> tuple[list[str], Settings]:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"any of {', '.join(SECTIONS)}; all by default")
    parser.add_argument("--out", type=Path, default=Path("results"), help="the folder for JSON and plots")
    parser.add_argument(
        "--data",
        type=Path,
        metavar="FOLDER",
        help="holds any of usps, patches, pendigits and tecator as .npz files of x_train, x_test, y_train, y_test and "
        "an optional factor x_scale; a labelled stand-in replaces each that is missing",
    )
    parser.add_argument("--quick", action="store_true", help="tiny sizes, to see that everything runs")
    parser.add_argument("--accelerator", action="store_true", help=f"{', '.join(ON_ACCELERATOR)}, on a GPU or TPU")
    options = parser.parse_args()
    known = ON_ACCELERATOR if options.accelerator else SECTIONS
    if unknown := [name for name in options.sections if name not in known]:
        parser.error(f"{unknown[0]!r} is not one of {', '.join(known)}")
    if options.data is not None and not options.data.is_dir():
        parser.error(f"--data {options.data} is not a folder")
    return options.sections or list(known), Settings(options.out, options.data, options.quick, options.accelerator)


def main() -> int:
    names, settings = parse()
    # JAX reads these on import, and so does every process that a section starts.
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # PyTorch shares the card.
    if not settings.quick:
        os.environ["JAX_ENABLE_COMPILATION_CACHE"] = "false"
    if not settings.accelerator:
        os.environ["JAX_PLATFORMS"] = "cpu"
    import jax

    from benchmarks.machine import describe
    from benchmarks.report import Report

    if settings.accelerator and jax.default_backend() == "cpu":
        sys.exit("--accelerator needs a GPU or a TPU, and JAX sees neither. Install jaxmi[cuda] or jaxmi[tpu].")
    settings.out.mkdir(parents=True, exist_ok=True)
    machine, reports = describe(), []
    print(f"{machine['processor']}, {machine['cores']} cores; devices: {', '.join(machine['devices'])}")
    for name in names:
        report = Report(name, settings)
        try:
            importlib.import_module(f"benchmarks.sections.{name}").run(settings, report)
        except Exception as error:  # The other sections still run, and this one keeps what it has measured.
            traceback.print_exc()
            report.check(f"the section ends without {error!r:.200}", False)
        report.save(machine)
        print(report.text(), flush=True)
        reports.append(report)
        jax.clear_caches()
    print("\n" + "\n".join(report.summary() for report in reports))
    return int(any(report.wrong for report in reports))


if __name__ == "__main__":
    sys.exit(main())
