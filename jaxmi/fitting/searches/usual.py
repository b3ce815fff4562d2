"""The usual designs: the baselines that a design must beat, and second starts for the theorems."""

import dataclasses
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from jaxmi import checks
from jaxmi.constraints.choice import AbstractChoice
from jaxmi.constraints.ranged import AbstractRanged
from jaxmi.constraints.select import Select
from jaxmi.features.base import AbstractFeatures
from jaxmi.fitting.job import Job
from jaxmi.fitting.judge import Candidate, Judge
from jaxmi.fitting.least_squares import classical_for, forward_selections
from jaxmi.fitting.problem import Problem
from jaxmi.fitting.searches.base import AbstractSearch
from jaxmi.fitting.searches.theorems import Theorems
from jaxmi.fitting.study import Study
from jaxmi.optimization.solution import Status

_ENOUGH_ROWS = 4000  # With more training rows than this, the validation rows would add little to a classical matrix.


def usual_designs(job: Job, features: AbstractFeatures, problem: Problem) -> dict[str, Candidate]:
    """By name. A classical matrix that the constraint cannot build is there too, marked as such."""
    found, sample = _from_rows(job, features, problem, all_rows=False), job.data.sample
    if sample.n_train > _ENOUGH_ROWS:
        return found

    def complete(name: str) -> Candidate:
        return _from_rows(job, features, problem, all_rows=True).get(name, found[name])

    return {name: dataclasses.replace(one, complete=partial(complete, name)) for name, one in found.items()}


def _from_rows(job: Job, features: AbstractFeatures, problem: Problem, all_rows: bool) -> dict[str, Candidate]:
    study = job.study(features, problem, all_rows=all_rows)
    classical, rng = classical_for(job, study), checks.seeded(job.seed, 3)
    matrices = classical.matrices(problem)
    if problem.constraint is None:
        matrices = {"random": rng.standard_normal((problem.m, study.width))} | matrices
        return {name: Candidate(name, study.features, A) for name, A in matrices.items()}
    limit = job.bound(features, problem)
    thetas: dict[str, Any] = limit.baselines(problem.m, study.width, rng)
    if isinstance(limit, AbstractChoice):
        thetas["forward selection"] = forward_selections(job, features, problem, limit, all_rows)[-1]
    for name, A in matrices.items():
        nearest = limit.nearest(A)
        imitations = {f"{adjective} {name}": one for adjective, one in limit.imitations(A).items()}
        thetas |= imitations if nearest is None else {name: nearest}
    found = {
        name: Candidate(name, study.features, limit.built(theta), theta, limit=limit) for name, theta in thetas.items()
    }
    rest = {name: Candidate(name, study.features, A, buildable=False) for name, A in matrices.items()}
    return found | {name: one for name, one in rest.items() if name not in found}


def _single_columns(job: Job, study: Study, problem: Problem) -> list[Candidate]:
    """One column in each row, through which a faint, narrow signal shows.

    They are those that the regression leans on most, or the first of those and then forward selection.
    """
    if not isinstance(problem.constraint, AbstractRanged) or problem.m > study.width:
        return []
    limit, space = job.bound(study.features, problem), study.space
    axes, variances = space.predictors(study.goal.wanted)
    reliance = variances @ np.square(axes @ space.projection) * np.square(space.loadings).sum(1)
    leading = np.argsort(-reliance)[: problem.m]
    sites = Select(required=[int(leading[0])]).bind(study.prior, problem.m)
    regression, cross = classical_for(job, study).regression(sites.pool, problem.noise_cov.diagonal()[:, None])
    choices = leading, *sites.forward_selections(problem.m, regression.explained(cross))
    return [
        Candidate("single columns", study.features, limit.built(one), one, limit=limit)
        for columns in choices
        for one in limit.imitations(sites.built(columns)).values()
    ]


class Usual(AbstractSearch):
    """The one that screens best is judged. If it does well, the theorems start again from it."""

    def __init__(self, theorems: Theorems):
        self._theorems = theorems

    def candidates(self, judge: Judge) -> Iterator[Candidate]:
        job, problem, features = judge.job, judge.problem, self._theorems.features
        study = job.study(features, problem)
        options = [*usual_designs(job, features, problem).values(), *_single_columns(job, study, problem)]
        best = min((one for one in options if one.buildable), key=lambda one: judge.screen(one).mean())
        # The quick decoder cannot tell which of two good sets of sites will do better.
        discrete = not problem.limit.uses_gradients
        if np.array_equal(best.A, judge.best.candidate.A) or not (discrete or judge.is_promising(best)):
            return
        was_other = judge.best.candidate.features is not features
        if was_other:
            # Where the rows cannot tell a network from a linear design, the simpler one is the safer.
            yield from (dataclasses.replace(one, margin=-1.0) for one in self._theorems.candidates(judge))
        yield dataclasses.replace(best, status=Status.SIMPLER, margin=1.0)
        if not was_other and not discrete and judge.latest_leads:
            yield self._theorems.polished(judge, best)
