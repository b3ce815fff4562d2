"""`fit` and `sweep`: searches propose designs, and one judge chooses."""

import dataclasses
import hashlib
import itertools
import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import numpy as np
from jaxtyping import ArrayLike

from jaxmi import checks
from jaxmi.constraints.base import AbstractConstraint
from jaxmi.design.design import Design
from jaxmi.effects.base import AbstractEffect
from jaxmi.effects.light import Light
from jaxmi.effects.quantiser import Quantiser
from jaxmi.effects.simulation import Effects, in_order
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
from jaxmi.fitting.searches.held_out_selection import HeldOutSelection
from jaxmi.fitting.searches.pruning import Pruning
from jaxmi.fitting.searches.refinement import Refinement
from jaxmi.fitting.searches.theorems import Theorems
from jaxmi.fitting.searches.through_noise import ThroughNoise
from jaxmi.fitting.searches.usual import Usual
from jaxmi.objectives.base import AbstractObjective
from jaxmi.optimization.monitor import Monitor
from jaxmi.optimization.search import check_constraint


def _design(job: Job, problem: Problem, searches: list[AbstractSearch], *, is_new_shape: bool) -> Design:
    judge = Judge(job, problem)
    searches = searches if judge.can_compare else searches[:1]
    # The first search leaves a core free, and XLA compiles without Python's lock. An error there recurs in the last.
    with ThreadPoolExecutor(1) as pool:

        def ahead(compile: Callable[..., None], *arguments: Any) -> None:
            if is_new_shape:
                pool.submit(jax.default_device(jax.config.jax_default_device)(compile), *arguments)

        ahead(searches[-1].compile_for, problem)
        first = next(opening := searches[0].candidates(judge))
        ahead(searches[-1].compile_from, judge, first, training := judge.training(first))
        judge.consider(first, training)
        for candidate in itertools.chain(opening, *(one.candidates(judge) for one in searches[1:])):
            judge.consider(candidate)
    return judge.design()


def _searches(job: Job, features: AbstractFeatures | Learned | None, is_physical: bool) -> list[AbstractSearch]:
    """The theorems come first. A ψ that the user names is kept, and the default one must beat the linear designs."""
    if features is None and (is_physical or not job.objective.is_judged):
        features = LINEAR
    if isinstance(features, AbstractFeatures):
        theorems = Theorems(features.fit(job.sample, checks.seeded(job.seed, 1), job.monitor))
        return [theorems, Usual(theorems), Pruning(), HeldOutSelection(), Refinement()]
    linear = Theorems(LINEAR)
    if job.objective.uses_labels:
        return (
            [Constellation(job, features)] if features else [Constellation(job, Learned()), Usual(linear), Refinement()]
        )
    if job.objective.is_judged and not is_physical:
        return [linear, Usual(linear), ThroughNoise(job, features or Learned())]
    raise InputError(
        "Learned `features` need the `objective` 'label', or 'mse' with `snr_db`. "
        "Choose 'linear', 'polynomial' or 'kernel' here."
    )


def _varied(effects: Effects, light: float | None, bits: int | None) -> Effects:
    if bits is not None:
        given = next((one for one in effects if isinstance(one, Quantiser)), Quantiser(bits))
        effects = (*(one for one in effects if one is not given), Quantiser(bits, given.low, given.high))
    return effects if light is None else (*effects, Light(light))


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
    light: float | Iterable[float] | None = None,
    noise_variances: float | Iterable[float] | None = None,
    bits: int | Iterable[int] | None = None,
    targets: Any = None,
    groups: Any = None,
    no_data: Any = None,
    features: Features | None = None,
    constraint: AbstractConstraint | None = None,
    effects: Iterable[AbstractEffect] = (),
    objective: str | AbstractObjective | None = None,
    decoders: Any = None,
    seed: int = 0,
    progress: bool | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
) -> list[Design]:
    """A design for every combination of the listed settings. Later ones in the signature vary faster.

    Each design is the one that `fit` gives with the same arguments. ψ and the prior are fitted once.

    Args:
        light: factors on the light, each of which joins the effects as a `Light`.
        noise_variances: in place of `noise_cov`.
        bits: for the `Quantiser` among the effects, or else for one whose range `fit` chooses.
    """
    if noise_variances is not None and noise_cov is not None:
        raise InputError("Give `noise_cov` or `noise_variances`, not both.")
    noises = [noise_cov] if noise_variances is None else checks.listed("noise_variances", noise_variances)
    effects, has_noise = in_order(effects), noises[0] is not None
    if (snr_db is None) == (constraint is None) or (has_noise if constraint is None else not (has_noise or effects)):
        raise InputError("Give either `snr_db` alone, or a `constraint` together with `noise_cov` in the data's units.")
    if constraint is not None:
        check_constraint(constraint)
    axes = {"n_measurements": n_measurements, "snr_db": snr_db, "light": light, "noise_cov": noises, "bits": bits}
    problems = [
        Problem(m, ratio, noise, constraint, _varied(effects, level, depth))
        for m, ratio, level, noise, depth in itertools.product(*itertools.starmap(checks.listed, axes.items()))
    ]
    data, monitor = read(x, labels, targets, groups, no_data, seed), Monitor(progress, checkpoint)
    job = Job(data, objective_for(objective, data), int(seed), monitor, as_decoders(decoders), problems[0].source)
    request = None if features is None else as_features(features, data)
    if checkpoint is not None:
        monitor.claim(_fingerprint(job, request, problems))
    searches = _searches(job, request, constraint is not None)
    firsts = {problem.m: problem for problem in reversed(problems)}
    return [_design(job, problem, searches, is_new_shape=problem is firsts[problem.m]) for problem in problems]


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
    effects: Iterable[AbstractEffect] = (),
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
        effects: the rest of a real device, such as `Shot` and `Quantiser`. With them, `noise_cov` may be 0 or absent.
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
