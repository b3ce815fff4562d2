"""`fit` and `sweep`: searches propose designs, and one judge chooses."""

import dataclasses
import hashlib
import os
from collections.abc import Iterable
from typing import Any

import numpy as np
from jaxtyping import ArrayLike

from jaxmi import checks
from jaxmi.constraints.base import AbstractConstraint
from jaxmi.design.design import Design
from jaxmi.errors import InputError
from jaxmi.features.base import AbstractFeatures
from jaxmi.features.function import Function
from jaxmi.features.learned import Learned
from jaxmi.fitting.data import read
from jaxmi.fitting.job import LINEAR, Features, Job, as_decoders, as_features, objective_for
from jaxmi.fitting.judge import Judge
from jaxmi.fitting.problem import Problem
from jaxmi.fitting.searches.base import AbstractSearch
from jaxmi.fitting.searches.constellation import Constellation
from jaxmi.fitting.searches.theorems import Theorems
from jaxmi.fitting.searches.through_noise import ThroughNoise
from jaxmi.fitting.searches.usual import Usual
from jaxmi.objectives.base import AbstractObjective
from jaxmi.optimization.monitor import Monitor
from jaxmi.optimization.search import check_constraint


def _design(job: Job, problem: Problem, searches: list[AbstractSearch]) -> Design:
    judge = Judge(job, problem)
    for search in searches if judge.can_compare else searches[:1]:
        for candidate in search.candidates(judge):
            judge.consider(candidate)
    return judge.design()


def _searches(job: Job, features: AbstractFeatures | Learned | None, is_physical: bool) -> list[AbstractSearch]:
    """The theorems come first. A ψ that the user names is kept, and the default one must beat the linear designs."""
    if features is None and (is_physical or not job.objective.is_judged):
        features = LINEAR
    if isinstance(features, AbstractFeatures):
        theorems = Theorems(features.fit(job.data.sample, checks.seeded(job.seed, 1), job.monitor))
        return [theorems, Usual(theorems)]
    linear = Theorems(LINEAR)
    if job.objective.uses_labels:
        return [Constellation(job, features)] if features else [Constellation(job, Learned()), Usual(linear)]
    if job.objective.is_judged and not is_physical:
        return [linear, Usual(linear), ThroughNoise(job, features or Learned())]
    raise InputError(
        "Learned `features` need the `objective` 'label', or 'mse' with `snr_db`. "
        "Choose 'linear', 'polynomial' or 'kernel' here."
    )


def _plain(settings: Any) -> Any:
    """Lists of names and values, which print alike in every version of the libraries."""
    if isinstance(settings, type):
        return settings.__name__
    if dataclasses.is_dataclass(settings):
        return [type(settings).__name__, *(_plain(getattr(settings, one.name)) for one in dataclasses.fields(settings))]
    if isinstance(settings, dict):
        return _plain(sorted(settings.items()))
    if callable(settings):
        return None
    return list(map(_plain, settings)) if isinstance(settings, tuple | list) else np.asarray(settings).tolist()


def _fingerprint(job: Job, features: Any, problems: list[Problem]) -> str:
    # A function can be recognised only by what it returns.
    known = features(job.data.sample.x[:16]) if isinstance(features, Function) else features
    settings = _plain((known, problems, job.objective, job.seed))
    return hashlib.sha256(f"{job.data.fingerprint()} {settings}".encode()).hexdigest()


def sweep(
    x: Any,
    labels: Any = None,
    *,
    n_measurements: int | Iterable[int],
    snr_db: float | Iterable[float] | None = None,
    noise_cov: ArrayLike | None = None,
    targets: Any = None,
    groups: Any = None,
    no_data: Any = None,
    features: Features | None = None,
    constraint: AbstractConstraint | None = None,
    objective: str | AbstractObjective | None = None,
    decoders: Any = None,
    seed: int = 0,
    progress: bool | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
) -> list[Design]:
    """A design for every combination of `n_measurements` and `snr_db`, with the SNR varying fastest.

    Each design is the one that `fit` gives with the same arguments. ψ and the prior are fitted once, except for the
    networks that learn recovery through each design's own noise.
    """
    if (snr_db is None) == (constraint is None) or (constraint is None) != (noise_cov is None):
        raise InputError("Give either `snr_db` alone, or a `constraint` together with `noise_cov` in the data's units.")
    if constraint is not None:
        check_constraint(constraint)
    sizes, ratios = checks.listed("n_measurements", n_measurements), checks.listed("snr_db", snr_db)
    problems = [Problem(m, ratio, noise_cov, constraint) for m in sizes for ratio in ratios]
    data = read(x, labels, targets, groups, no_data, seed)
    job = Job(data, objective_for(objective, data), int(seed), Monitor(progress, checkpoint), as_decoders(decoders))
    request = None if features is None else as_features(features, data)
    if checkpoint is not None:
        job.monitor.claim(_fingerprint(job, request, problems))
    searches = _searches(job, request, constraint is not None)
    return [_design(job, problem, searches) for problem in problems]


def fit(
    x: Any,
    labels: Any = None,
    *,
    n_measurements: int,
    snr_db: float | None = None,
    noise_cov: ArrayLike | None = None,
    targets: Any = None,
    groups: Any = None,
    no_data: Any = None,
    features: Features | None = None,
    constraint: AbstractConstraint | None = None,
    objective: str | AbstractObjective | None = None,
    decoders: Any = None,
    seed: int = 0,
    progress: bool | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
) -> Design:
    """Design `n_measurements` noisy measurements of the rows of x, and their decoder.

    Args:
        x: rows × columns, as an array, a DataFrame or a table on disk from `jaxmi.io.read`, or what `prepare` gives.
        labels: each row's class, of any sortable type.
        snr_db: the noise is then N(0, I), and the centred measurements of x have the energy m × SNR.
        noise_cov: with a `constraint` instead of `snr_db`: a variance, m of them or a matrix, in the data's units.
        targets: measured values to estimate in place of x.
        groups: each row's specimen, patient or scene, which validation keeps whole. By default, copies, replicates
            and runs of neighbours are found and kept whole.
        no_data: codes that mark missing data, whose rows are left out. By default, a usual code such as −9999 that
            lies far from the rest of its column is refused. An empty list says that every value is real.
        features: "linear", "polynomial", "kernel", "learned", a configured feature map, or a function of a batch of
            rows. The default is the better of "learned" and "linear", or "linear" with a constraint or the objective
            "signal".
        constraint: a limit on A itself. Nothing is centred then.
        objective: "label" (the default with labels), "mse" (the default without), "signal", or your own object.
        decoders: the names or classes of the decoders that validation weighs beside the mixture. By default, all.
        progress: show bars on stderr. None shows them on a terminal.
        checkpoint: a folder for checkpoints and metrics.jsonl. The same call resumes from it.

    Raises:
        DivergenceError: if the run stops being finite.
    """
    arguments: dict[str, Any] = locals() | {
        "n_measurements": [n_measurements],
        "snr_db": None if snr_db is None else [snr_db],
    }
    return sweep(**arguments)[0]
