"""How the theorems meet a real detector: through Gaussian noise that is matched to it at each A."""

import contextlib
import dataclasses

import numpy as np

from jaxmi import checks
from jaxmi.batches import Rows, padded
from jaxmi.channel import Channel
from jaxmi.constraints.base import AbstractConstraint
from jaxmi.device import Device
from jaxmi.effects.bench import Bench
from jaxmi.effects.simulation import Effects
from jaxmi.features.base import AbstractFeatures
from jaxmi.fitting.job import Job
from jaxmi.fitting.judge import Candidate
from jaxmi.fitting.problem import Problem
from jaxmi.optimization.search import N_DRAWS, Found, Search
from jaxmi.priors.base import AbstractPrior

CHECKED_ROWS = 512
_FEW_DRAWS, _FEW_CLASSES = 256, 32  # Enough for each step of a small constellation.
_BENCH_ROWS = 256
_BENCH_ROWS_PER_READING = 16


def _checked(job: Job, problem: Problem, features: AbstractFeatures, A: np.ndarray) -> Device:
    x = job.data.sample.x[:CHECKED_ROWS]
    device = problem.device(features, A, Rows(x))
    device.check(features(x))
    return device


def is_possible(job: Job, problem: Problem, candidate: Candidate) -> bool:
    """Whether the effects can apply to it."""
    with contextlib.suppress(ValueError):
        return not problem.effects or _checked(job, problem, candidate.features, candidate.A) is not None
    return False


def _typical_device(job: Job, problem: Problem, features: AbstractFeatures, limit: AbstractConstraint) -> Device:
    """A usual design, with any open effects set for it. If the effects rule out every one, the problem is refused."""
    rng, d = checks.seeded(job.seed, 3), features(job.data.sample.x[:1]).shape[1]
    if problem.constraint is None:
        matrices = [rng.standard_normal((problem.m, d))]
    else:
        matrices = [
            padded(limit.built(theta), len(problem.noise_cov)) for theta in limit.baselines(problem.m, d, rng).values()
        ]
    for A in matrices[:0:-1]:
        with contextlib.suppress(ValueError):
            return _checked(job, problem, features, A)
    return _checked(job, problem, features, matrices[0])


def tuned_places(problem: Problem, device: Device) -> tuple[int, ...]:
    """Where the effects with parameters to design stand in the device's detector."""
    pairs = zip(problem.effects, device.effects, strict=True)
    tuned = [id(one) for asked, one in pairs if asked.is_open and one.parameters() is not None]
    return tuple(i for i, one in enumerate(device.detector) if id(one) in tuned)


def bench_for(
    job: Job,
    problem: Problem,
    features: AbstractFeatures,
    limit: AbstractConstraint,
    projection: np.ndarray | None = None,
) -> Bench | None:
    """None if the readings meet Gaussian noise alone. `limit` is the bound constraint."""
    if len(problem.effects) == len(problem.source) and problem.noise_cov.any():
        return None
    device = _typical_device(job, problem, features, limit)
    psi = features(job.sample.x[: max(_BENCH_ROWS, _BENCH_ROWS_PER_READING * len(problem.noise_cov))]) - device.centre
    return Bench(
        device.detector,
        psi,
        len(problem.noise_cov),
        checks.seeded(job.seed, 12),
        tuned_places(problem, device),
        projection,
    )


def designed_effects(problem: Problem, bench: Bench | None, parameters: tuple) -> Effects:
    """The problem's effects with the parameters that were found. Other open settings stay open for the final A."""
    if bench is None or not parameters:
        return problem.effects
    found = {type(one): one for i, one in enumerate(bench.with_parameters(parameters)) if i in bench.tuned}
    return tuple(found.get(type(one), one) if one.is_open else one for one in problem.effects)


class Steering:
    """The search for one problem, on a prior of ψ or of `projection` ψ."""

    def __init__(
        self,
        job: Job,
        problem: Problem,
        features: AbstractFeatures,
        prior: AbstractPrior,
        projection: np.ndarray | None = None,
    ):
        self._problem, self._features, self._projection = problem, features, projection
        limit = problem.limit.bind(prior, problem.m) if problem.effects and problem.is_physical else problem.limit
        self._bench = bench_for(job, problem, features, limit, projection)
        channel = Channel(
            problem.noise_cov if self._bench is None else 1.0, len(problem.noise_cov), complex_input=False
        )
        rng = checks.seeded(job.seed, 2)
        latent = prior.model.latent
        n_draws = _FEW_DRAWS if latent.roots is None and latent.n_classes <= _FEW_CLASSES else N_DRAWS
        self.search = Search(prior, channel, problem.limit, job.objective, rng, job.monitor, n_draws, self._bench)

    def candidate(self, method: str, found: Found) -> Candidate:
        A = found.A if self._projection is None else found.A @ self._projection
        candidate = Candidate(
            method, self._features, A, found.parameters, found.status, found.history, limit=self.search.constraint
        )
        if len(A) < len(self._problem.noise_cov):  # The effects' parameters are for more rows.
            return candidate
        return dataclasses.replace(
            candidate, effects=designed_effects(self._problem, self._bench, found.effect_parameters)
        )
