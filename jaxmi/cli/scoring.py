"""From the report's options to the arguments of `report.assess` and of the reports."""

from pathlib import Path
from typing import Any

from jaxmi import io
from jaxmi.cli import inputs, quantities
from jaxmi.cli.commands import Evaluate, Sweep, Train
from jaxmi.cli.inputs import Columns
from jaxmi.cli.options import spelled
from jaxmi.io.columns import unknown

_MOST_OFFSET_DB = 100  # The library's limit on any SNR, checked here so that it is not met after the training.


def _shares(options: Train | Evaluate, name: str) -> list[float] | None:
    if (text := getattr(options, name)) is None:
        return None
    if "%" in text:
        return [quantities.share(spelled(name), part) for part in text.split(",")]
    if not all(0 <= one <= 1 for one in inputs.numbers_or_none(spelled(name), text)):
        raise ValueError(f"{spelled(name)} are shares from 0 to 1, such as 0.05 for 5%, not {text}.")
    return inputs.numbers_or_none(spelled(name), text)


def _shifts(text: str | None, columns: Columns) -> list[float] | None:
    if text is None:
        return None
    flag = "--shift-tolerances"
    parts = text.split(",") if ":" not in text and text != "none" else map(str, inputs.numbers_or_none(flag, text))
    return [quantities.shift(flag, part, columns.axis, columns.width) for part in parts]


def robustness(options: Train | Evaluate, columns: Columns) -> dict[str, Any]:
    offsets, entries = inputs.numbers_or_none("--snr-offsets", options.snr_offsets), _shares(options, "tolerances")
    if not all(abs(one) <= _MOST_OFFSET_DB for one in offsets):
        raise ValueError(f"--snr-offsets must lie within ±{_MOST_OFFSET_DB} dB, not {options.snr_offsets}.")
    rows = {"gain_errors": _shares(options, "gain_tolerances"), "shifts": _shifts(options.shift_tolerances, columns)}
    if entries == []:
        rows = {name: values or [] for name, values in rows.items()}
    return {"snr_offsets": offsets, "tolerances": entries or [], "diagnose": options.diagnose, **rows}


def wording(options: Train | Sweep | Evaluate, table: io.Table) -> dict[str, Any]:
    name, given = Path(options.data).absolute().name, options.units or []
    if len(given) < 2 and "=" not in "".join(given):
        return {"name": name, "units": "".join(given) or None}
    if table.targets is None or not all("=" in one for one in given):
        raise ValueError("--units takes one unit for everything, or NAME=UNIT for each --target.")
    units = dict(one.rsplit("=", 1) for one in given)
    if strays := [target for target in units if target not in table.targets]:
        raise ValueError(f"--units: {unknown('target', strays[0], list(table.targets))}")
    return {"name": name, "units": units}
