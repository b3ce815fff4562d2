"""From options to the library's arguments: the rows, the feature map, the constraint and the decoders."""

from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import typer

import jaxmi
from jaxmi.cli import choices, detector, inputs, own, quantities, side_files
from jaxmi.cli.commands import Designing, Evaluate, Fitting, Sweep, Train
from jaxmi.cli.inputs import Columns
from jaxmi.cli.options import ARGUMENTS, CONSTRAINTS, FEATURES, Constraint, Features, Kind, Noise, spelled
from jaxmi.fitting.job import as_decoders
from jaxmi.io import Table


def _build(kind: Kind, options: Fitting, columns: Columns) -> Any:
    """An instance of the kind's class."""

    def value(name: str, default: float | None = None) -> Any:
        if (given := getattr(options, name)) is None:
            return default
        if name == "smoothness":
            return quantities.smoothness(given, columns.axis, columns.width)
        if name == "gain":
            return side_files.gain(given, columns, options)
        return quantities.counts(spelled(name), given) if getattr(type(options), name).metavar == "COUNTS" else given

    keywords = {ARGUMENTS.get(name, name): value(name) for name in kind.keywords if getattr(options, name) is not None}
    return getattr(jaxmi, kind.class_name)(*(value(*one) for one in kind.positional.items()), **keywords)


def _chosen(flag: str, choice: str | None, given: Iterable[str], kinds: Mapping[str, Kind]) -> str | None:
    """The kind that is named, or else the one that the options imply. An option of another kind is refused."""
    for option in given:
        owners = [name for name, kind in kinds.items() if option in (*kind.keywords, *kind.positional)]
        if owners and (choice := choice or owners[0]) not in owners:
            raise ValueError(f"{spelled(option)} goes with {flag} {' or '.join(owners)}.")
    return choice


def _features_name(options: Designing) -> str | None:
    return _chosen("--features", options.features, options.given(Noise, Features), FEATURES)


def _constraint_name(options: Designing) -> str | None:
    return options.constraint or (None if options.catalogue is None else "catalogue")


def _readings(options: Fitting, sizes: list[int]) -> list[int]:
    """The numbers of readings, unless they depend on which sensors are chosen."""
    return [] if vars(options).get("sensors") else sizes


def check(options: Designing, sizes: list[int]) -> None:
    """Refuse options that contradict one another, before any data is read."""
    if (name := _constraint_name(options)) and name not in CONSTRAINTS and ":" not in name:
        raise typer.BadParameter(f"--constraint must be one of {', '.join(CONSTRAINTS)} or module:name, not {name!r}.")
    _chosen("--constraint", name or "none", options.given(Constraint), CONSTRAINTS)
    detector.noise_cov(options, _readings(options, sizes))
    by_snr = options.snr_db is not None and name is None and not detector.is_gaussian(options)
    by_constraint = options.snr_db is None and name is not None and detector.is_noisy(options)
    if not (by_snr or by_constraint):
        raise ValueError(f"Give either --snr-db alone, or --constraint together with a noise: {detector.NOISES}.")
    if (options.costs is None) != (options.budget is None) and (name == "select" or options.budget is None):
        raise ValueError("Give --costs and --budget together.")
    if options.degree is not None and options.degrees is not None:
        raise ValueError("Give --degree or --degrees, not both.")
    if options.features and options.features not in FEATURES and ":" not in options.features:
        raise ValueError(f"--features must be {', '.join(FEATURES)} or module:function, not {options.features!r}.")
    _features_name(options)


def prepared(options: Fitting, train: Table) -> "jaxmi.Data":
    given = {"targets": train.targets, "groups": train.groups, "no_data": inputs.no_data(options)}
    return jaxmi.prepare(train.x, train.labels, **given, seed=options.seed)


def _decoders(text: str | None) -> Any:
    if text is None:
        return None
    names = [name.strip() for name in text.split(",")]
    return as_decoders([own.resolve("--decoders", name, "module:Class") if ":" in name else name for name in names])


def _for_any_fit(options: Fitting, columns: Columns, sizes: list[int]) -> dict[str, Any]:
    """The detector, the decoders and the seed, for both `jaxmi.sweep` and `jaxmi.fit_decoder`."""
    sizes = _readings(options, sizes)
    return {
        "noise_cov": detector.noise_cov(options, sizes),
        "effects": detector.effects(options, columns, sizes),
        "decoders": _decoders(options.decoders),
        "seed": options.seed,
    }


def _constraint(options: Designing, columns: Columns) -> "jaxmi.AbstractConstraint | None":
    if (name := _constraint_name(options)) is None:
        return None
    if name not in CONSTRAINTS:
        return own.instance("--constraint", name, jaxmi.AbstractConstraint, "jaxmi.Parametric(function, start)")
    if name in choices.BUILDERS:
        return choices.BUILDERS[name](options, columns)
    return _build(CONSTRAINTS[name], options, columns)


def for_fit(options: Designing, train: Table, sizes: list[int]) -> dict[str, Any]:
    """All but the rows, the numbers of measurements and the SNRs."""
    if options.objective == "label" and train.labels is None:
        raise ValueError("--objective label needs classes. Name their column with --label.")
    columns, name = Columns.of(train), _features_name(options)
    features = name and (_build(FEATURES[name], options, columns) if name in FEATURES else own.function(name))
    design = {"features": features, "constraint": _constraint(options, columns), "objective": options.objective}
    return _for_any_fit(options, columns, sizes) | design


def own_matrix(flag: str, path: Path, options: Train | Evaluate, train: Table) -> partial[jaxmi.Design]:
    """From prepared rows to the design for a matrix that the user already has."""
    A = side_files.matrix(flag, path, columns := Columns.of(train), options)
    if isinstance(options, Train) and len(A) != options.measurements and options.sensors is None:
        raise ValueError(f"{flag} has {len(A)} rows, but --measurements is {options.measurements}.")
    linear, problem = _build(FEATURES["linear"], options, columns), _for_any_fit(options, columns, [len(A)])
    return partial(jaxmi.fit_decoder, A, **problem, snr_db=options.snr_db, features=linear)


def for_sweep(options: Sweep, train: Table, sizes: list[int]) -> dict[str, Any]:
    listed = detector.settings(options)
    problem = for_fit(options, train, sizes) | {"light": listed.get("light"), "bits": listed.get("bits")}
    if "read_noise" in listed:
        problem |= {"noise_cov": None, "noise_variances": [one**2 for one in listed["read_noise"]]}
    return problem
