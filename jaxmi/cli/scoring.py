"""From options to reports."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import jaxmi
from jaxmi import checks, io, report
from jaxmi.cli import folds, quantities
from jaxmi.cli.commands import Evaluate, Fitting, Train
from jaxmi.cli.inputs import Columns
from jaxmi.cli.run import Run
from jaxmi.cli.tables import Tables
from jaxmi.io.guards import unknown

Maker = Callable[[jaxmi.Data], jaxmi.Design]


def wording(options: Fitting, table: io.Table) -> dict[str, Any]:
    """The data's name and units, as the reports take them."""
    name, given = Path(options.data).absolute().name, options.units or []
    if len(given) < 2 and "=" not in "".join(given):
        return {"name": name, "units": "".join(given) or None}
    if table.targets is None or not all("=" in one for one in given):
        raise ValueError("--units takes one unit for everything, or NAME=UNIT for each --target.")
    units = dict(one.rsplit("=", 1) for one in given)
    if strays := [target for target in units if target not in table.targets]:
        raise ValueError(f"--units: {unknown('target', strays[0], list(table.targets))}")
    return {"name": name, "units": units}


class Scorer:
    """The report on one design. It is made before the training, so that a mistaken option costs no time."""

    def __init__(self, run: Run, options: Train | Evaluate, test: io.Table, columns: Columns):
        offsets = quantities.numbers_or_none("--snr-offsets", options.snr_offsets)
        entries = quantities.shares("--tolerances", options.tolerances)
        gains = quantities.shares("--gain-tolerances", options.gain_tolerances)
        shifts = quantities.shifts("--shift-tolerances", options.shift_tolerances, columns.axis, columns.width)
        if entries == []:  # --tolerances none also turns off the defaults of the other two.
            gains, shifts = gains or [], shifts or []
        self._run, self._options, self._test, self._wording = run, options, test, wording(options, test)
        self._settings: dict[str, Any] = {
            "snr_offsets": [checks.decibels("snr_offsets", one) for one in offsets],
            "tolerances": entries or [],
            "gain_errors": gains,
            "shifts": shifts,
            "diagnose": options.diagnose,
            "seed": options.seed,
        }

    def saved_design(self, design: jaxmi.Design, train: io.Table | None, about: dict[str, Any]) -> None:
        assessment = report.assess(design, self._test, train, **self._settings)
        self._run.finish(report.design_report(assessment, self._test, **self._wording), about)

    def new_design(
        self, design: jaxmi.Design, data: jaxmi.Data, tables: Tables, remake: Maker, rivals: Mapping[str, Maker]
    ) -> None:
        """Save the design and report on it. For --folds, `remake` makes it again from other rows."""
        run, options = self._run, self._options
        run.save({"design.npz": design.save})
        run.say("Scoring beside the baselines")

        def made_rivals(data: jaxmi.Data) -> dict[str, jaxmi.Design]:
            return {name: make(data) for name, make in rivals.items()}

        def contenders(fold: jaxmi.Data) -> dict[str, jaxmi.Design]:
            usual = jaxmi.baselines(ours := remake(fold), fold)
            usual = {name if one.record.buildable else f"{name} (not buildable)": one for name, one in usual.items()}
            return {"jaxmi" if isinstance(options, Train) else "given matrix": ours} | usual | made_rivals(fold)

        assessment = report.assess(design, self._test, data, rivals=made_rivals(data), **self._settings)
        check = jaxmi.check_gradient(design, data) if isinstance(options, Train) and options.check_gradient else None
        page = report.design_report(assessment, self._test, **self._wording, gradient_check=check)
        run.finish(folds.added(page, run, options, tables.whole, contenders, assessment.metric), tables.about)
