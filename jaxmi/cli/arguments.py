"""From options to the library's arguments: the noise, the feature map and the constraint."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import typer

import jaxmi
from jaxmi.cli import inputs
from jaxmi.cli.commands import Evaluate, Sweep, Train
from jaxmi.cli.inputs import Columns
from jaxmi.cli.options import ARGUMENTS, CONSTRAINTS, FEATURES, Constraint, Features, Kind, Noise, Options, spelled
from jaxmi.cli.parsing import counts
from jaxmi.io import Table
from jaxmi.io.columns import unknown


def noise_cov(noise: Noise, sizes: Iterable[int]) -> np.ndarray | None:
    if noise.noise_std is not None and noise.noise_cov is not None:
        raise ValueError("Give --noise-std or --noise-cov, not both.")
    flag, text = ("--noise-cov", noise.noise_cov) if noise.noise_std is None else ("--noise-std", noise.noise_std)
    if text is None:
        return None
    values = inputs.values(flag, text)[0].squeeze()
    if noise.noise_std is not None and (values.ndim > 1 or values.min() <= 0):
        raise ValueError(f"--noise-std takes positive numbers, not {text}.")
    for m in sizes:
        if values.ndim and set(values.shape) != {m}:
            size = " x ".join(map(str, values.shape))
            raise ValueError(f"{flag} has {size} values, but there are {m} measurements. Give one, or one for each.")
    return values if noise.noise_std is None else values**2


def _sites(flag: str, entries: Iterable[str], columns: Columns) -> list[int]:
    """Columns by name, or by number from 0 unless some name could be taken for a number."""
    places = {name: at for at, name in enumerate(columns.names or [])}
    by_number = not any(name.isdecimal() and at != int(name) < columns.width for name, at in places.items())

    def place(site: str) -> int:
        if site in places:
            return places[site]
        if by_number and re.fullmatch(r"[0-9]+", site) and int(site) < columns.width:
            return int(site)
        if places:
            raise ValueError(f"{flag}: {unknown('column', site, list(places))}")
        raise ValueError(f"{flag} takes column numbers from 0 to {columns.width - 1}, not {site!r}.")

    found: list[int] = []
    for entry in entries:
        for part in [entry] if entry in places else map(str.strip, entry.split(",")):
            ends = [place(end) for end in ([part] if part in places else part.split(":", 1))]
            found += range(min(ends), max(ends) + 1)
    return found


def build(kind: Kind, options: Options, columns: Columns) -> Any:
    """An instance of the kind's class. The metavar of each option says how its text is read."""

    def value(name: str, default: float | None = None) -> Any:
        if (given := getattr(options, name)) is None:
            return default
        match getattr(type(options), name).metavar:
            case "COUNTS":
                return counts(spelled(name), given)
            case "SITES":
                return _sites(spelled(name), given, columns)
            case "LIST|FILE":
                return inputs.per_column(spelled(name), given, columns)
        return given

    keywords = {ARGUMENTS.get(name, name): value(name) for name in kind.keywords if getattr(options, name) is not None}
    return getattr(jaxmi, kind.class_name)(*(value(*one) for one in kind.positional.items()), **keywords)


def _chosen(flag: str, choice: str | None, given: Iterable[str], kinds: Mapping[str, Kind]) -> str | None:
    """The kind that is named, or else the one that the options imply. An option of another kind is refused."""
    for option in given:
        owners = [name for name, kind in kinds.items() if option in (*kind.keywords, *kind.positional)]
        if owners and (choice := choice or owners[0]) not in owners:
            raise ValueError(f"{spelled(option)} goes with {flag} {' or '.join(owners)}.")
    return choice


def _features(options: Train | Sweep) -> str | None:
    return _chosen("--features", options.features, options.given(Noise, Features), FEATURES)


def check(options: Train | Sweep, sizes: list[int]) -> None:
    """Refuse options that contradict one another, before any data is read."""
    if options.constraint not in (None, *CONSTRAINTS):
        raise typer.BadParameter(f"--constraint must be one of {', '.join(CONSTRAINTS)}, not {options.constraint!r}.")
    _chosen("--constraint", options.constraint or "none", options.given(Constraint), CONSTRAINTS)
    physical = [options.constraint is not None, noise_cov(options, sizes) is not None]
    if physical != [options.snr_db is None] * 2:
        raise ValueError("Give either --snr-db alone, or --constraint together with --noise-std or --noise-cov.")
    if (options.costs is None) != (options.budget is None):
        raise ValueError("Give --costs and --budget together.")
    if options.degree is not None and options.degrees is not None:
        raise ValueError("Give --degree or --degrees, not both.")
    if options.features and options.features not in FEATURES and ":" not in options.features:
        raise ValueError(f"--features must be {', '.join(FEATURES)} or module:function, not {options.features!r}.")
    _features(options)


def prepared(options: Train | Sweep | Evaluate, train: Table) -> "jaxmi.Data":
    given = {"targets": train.targets, "groups": train.groups, "no_data": inputs.no_data(options)}
    return jaxmi.prepare(train.x, train.labels, **given, seed=options.seed)


def for_any_fit(options: Train | Sweep | Evaluate, sizes: list[int]) -> dict[str, Any]:
    """The detector and the seed, for both `jaxmi.sweep` and `jaxmi.fit_decoder`."""
    return {"noise_cov": noise_cov(options, sizes), "seed": options.seed}


def for_sweep(options: Train | Sweep, train: Table, sizes: list[int]) -> dict[str, Any]:
    if options.objective == "label" and train.labels is None:
        raise ValueError("--objective label needs classes. Name their column with --label.")
    columns, name = Columns.of(train), _features(options)
    features = name and (build(FEATURES[name], options, columns) if name in FEATURES else inputs.own_function(name))
    constraint = options.constraint and build(CONSTRAINTS[options.constraint], options, columns)
    design = {"n_measurements": sizes, "features": features, "constraint": constraint, "objective": options.objective}
    return for_any_fit(options, sizes) | design
