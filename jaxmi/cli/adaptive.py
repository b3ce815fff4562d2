"""train --adaptive, and the scoring of a policy."""

from typing import Any

import jax

import jaxmi
from jaxmi import io, report
from jaxmi.cli import arguments, detector, quantities, scoring
from jaxmi.cli.commands import Evaluate, Train
from jaxmi.cli.options import Comparison, Decoders, Features, Folds, Scoring, spelled
from jaxmi.cli.run import Run
from jaxmi.cli.tables import read_tables

_GROUPS = (Features, Decoders, Folds, Comparison, Scoring)
_FOR_FIXED = {"snr_db", "gain", "units"}.union(*(group.__annotations__ for group in _GROUPS)) - {"diagnose"}


def _check(options: Train | Evaluate) -> None:
    """Refuse the options that a policy would ignore."""
    for name in sorted(_FOR_FIXED & set(vars(options))):
        if vars(options)[name] not in (getattr(type(options), name).default, "none"):
            raise ValueError(f"{spelled(name)} is for fixed designs, and an adaptive policy cannot use it.")


def _confidence(options: Train | Evaluate, test: io.Table) -> float | None:
    if options.confidence is None:
        return None
    if test.labels is None:
        raise ValueError("--confidence is a class probability, so it needs --label.")
    if not (confidence := quantities.share("--confidence", options.confidence, "0.9 or 90%")):
        raise ValueError("--confidence must be above 0.")
    return confidence


def score(
    run: Run,
    options: Train | Evaluate,
    policy: "jaxmi.Policy",
    train: "io.Table | jaxmi.Data | None",
    test: io.Table,
    about: dict[str, Any],
) -> None:
    _check(options)
    limits: dict[str, Any] = {"confidence": _confidence(options, test), "budget": options.budget, "seed": options.seed}
    run.finish(
        report.adaptive_report(policy, test, train, name=scoring.wording(options, test)["name"], **limits), about
    )


def train(options: Train) -> None:
    _check(options)
    if not (options.constraint or options.catalogue) or not detector.is_noisy(options):
        raise ValueError(f"--adaptive needs a --constraint, such as select, together with a noise: {detector.NOISES}.")
    arguments.check(options, sizes := [options.measurements])
    with Run(options) as run:
        if jax.process_count() > 1:
            raise ValueError("--adaptive runs in one process. Give --processes 1.")
        rows, test, about, _ = read_tables(run, options, options.seed)
        _confidence(options, test)
        problem, data = arguments.for_fit(options, rows, sizes), arguments.prepared(options, rows)
        problem = {name: problem[name] for name in ("constraint", "noise_cov", "effects", "seed")}
        run.say("Fitting the policy")
        policy = jaxmi.fit_adaptive(data, n_measurements=options.measurements, **problem, progress=run.progress)
        run.save({"design.npz": policy.save})
        run.say("Scoring beside fixed designs")
        score(run, options, policy, data, test, about)
