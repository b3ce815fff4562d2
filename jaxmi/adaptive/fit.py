"""`fit_adaptive`: a mixture over the pool's readings, tuned and calibrated on simulated paths."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np

from jaxmi import checks
from jaxmi.adaptive.fixed import confined
from jaxmi.adaptive.menu import Instrument, Menu
from jaxmi.adaptive.policy import Policy
from jaxmi.adaptive.pool import designed_pool
from jaxmi.adaptive.tuning import Mixtures, Settings
from jaxmi.adaptive.validation import Validation
from jaxmi.archive import replaced
from jaxmi.constraints.bandpasses import Bandpasses
from jaxmi.constraints.base import AbstractConstraint
from jaxmi.constraints.catalogue import Catalogue
from jaxmi.constraints.choice import AbstractChoice
from jaxmi.constraints.ranged import AbstractRanged
from jaxmi.constraints.row_power import RowPower
from jaxmi.constraints.select import Select
from jaxmi.decoders.blend import saturation
from jaxmi.design.design import Design
from jaxmi.design.record import Record
from jaxmi.effects.base import AbstractEffect
from jaxmi.effects.exposure import SharedExposure
from jaxmi.effects.light import Light
from jaxmi.errors import InputError
from jaxmi.fitting.data import Data, read
from jaxmi.fitting.fit import fit
from jaxmi.fitting.job import Job, objective_for
from jaxmi.fitting.problem import Problem
from jaxmi.fitting.steering import CHECKED_ROWS
from jaxmi.optimization.monitor import Monitor
from jaxmi.optimization.solution import Status
from jaxmi.priors.samples import Samples

MOST_POOL_ROWS = 8192


def _problem(m: int, noise_cov: Any, constraint: AbstractConstraint, effects: Any) -> Problem:
    if not isinstance(constraint, AbstractChoice | AbstractRanged | RowPower | Bandpasses):
        raise InputError(
            "An adaptive design needs a `constraint` on each row by itself: Select, Catalogue, Box, Binary, "
            f"Bandpasses or RowPower. It cannot use {type(constraint).__name__}."
        )
    if np.ndim(noise_cov):
        raise InputError("`noise_cov` must be one variance, since an adaptive design takes its rows in any order.")
    problem = Problem(m, None, noise_cov, constraint, effects)
    if noise_cov is None and not problem.effects:
        raise InputError("Give `noise_cov`, the variance of a reading in the data's units, or `effects`.")
    if any(isinstance(one, SharedExposure) and not one.is_open for one in problem.effects):
        raise InputError("An adaptive design shares its exposure equally, so give SharedExposure no `shares`.")
    shared = [Light(1 / problem.m) if isinstance(one, SharedExposure) else one for one in problem.effects]
    return replaced(problem, effects=tuple(shared))


def _hardware(job: Job, problem: Problem) -> tuple[Instrument, Menu]:
    x, given = job.data.sample.x, problem.constraint
    choice = given if isinstance(given, AbstractChoice) else Catalogue(designed_pool(job, problem))
    if len(choice.required) > problem.m:
        raise InputError(f"`n_measurements` is {problem.m}, but {len(choice.required)} {choice.noun}s are required.")
    # A policy may repeat a reading or stop early, so only its first readings have to be possible.
    choice = choice.bind(Samples(x[:2]), max(len(choice.required), 1))
    checks.count("For an adaptive design, the number of columns or parts", choice.pool.shape[0], most=MOST_POOL_ROWS)
    pool = None if isinstance(choice, Select) else choice.pool
    instrument = Instrument(pool, float(problem.noise_cov[0, 0]), problem.effects)
    return instrument.prepared(x[:CHECKED_ROWS], checks.seeded(job.seed, 20)), Menu.of(choice)


def _validated(job: Job, problem: Problem, instrument: Instrument, menu: Menu) -> Validation:
    data, mixtures = job.data, Mixtures(job.data.sample, instrument, job.seed)
    facts = Status.CONVERGED, np.zeros(0), True, "adaptive", data.notes, problem.effects
    record, constraint = Record(job.objective.name, job.seed, len(data.rows), *facts), problem.limit
    bounds = saturation(data.sample.targets)

    def policy_for(settings: Settings, all_rows: bool = False) -> Policy:
        model = *mixtures.fit(settings, all_rows=all_rows), mixtures.target_centre, mixtures.target_scale
        hardware = problem.m, constraint, instrument, menu
        return Policy(*hardware, *model, data.schema, record, settings.thrift, bounds).ready()

    first = Settings(evenness=0.5 * job.objective.uses_labels, thrift=0.5 * bool(np.ptp(menu.costs)))
    return Validation(job, policy_for, first)


def _fixed_wins(fit_fixed: Callable[..., Design], data: Data, validation: Validation) -> bool:
    """The design that is judged never sees the validation rows."""
    rows = data.sample.training()
    labels, targets = (
        None if data.schema.classes is None else rows.codes,
        None if rows.targets is rows.x else rows.targets,
    )
    try:
        design = fit_fixed(rows.x, labels, targets=targets, groups=rows.groups, no_data=[])
    except InputError:  # A fixed design cannot repeat a site or stop early, so this many readings may be closed to it.
        return False
    return validation.prefers(design)


def fit_adaptive(
    x: Any,
    labels: Any = None,
    *,
    n_measurements: int,
    constraint: AbstractConstraint,
    noise_cov: float | None = None,
    targets: Any = None,
    groups: Any = None,
    no_data: Any = None,
    effects: Iterable[AbstractEffect] = (),
    seed: int = 0,
    progress: bool | None = None,
) -> Policy:
    """A policy that chooses each reading of a scene from those before it, and its decoder.

    With labels it seeks information about the class, and otherwise the least error in the targets or in x.
    The arguments are those of `fit`, but for these.

    Args:
        n_measurements: the most readings of one scene, repeats included.
        constraint: `Select` or `Catalogue`, whose `budget` is for each scene. Under `Box`, `Binary`, `Bandpasses` or
            `RowPower`, a pool of rows is designed to choose among.
        noise_cov: the variance of each reading, in the data's units. With `effects`, it may be 0 or absent.
    """
    problem = _problem(n_measurements, noise_cov, constraint, effects)
    data = read(x, labels, targets, groups, no_data, seed)
    job = Job(data, objective_for(None, data), int(seed), Monitor(progress), source=problem.source)
    instrument, menu = _hardware(job, problem)
    validation = _validated(job, problem, instrument, menu)
    device: dict[str, Any] = {"constraint": constraint, "noise_cov": noise_cov, "effects": problem.effects}
    fit_fixed: Callable[..., Design] = partial(fit, n_measurements=problem.m, **device, seed=seed, progress=progress)
    if validation.is_clearly_adaptive() or not _fixed_wins(fit_fixed, data, validation):
        return validation.policy()
    instrument, menu, fixed = confined(fit_fixed(data), instrument, menu)
    return replaced(_validated(job, problem, instrument, menu).policy(), fixed=fixed)
