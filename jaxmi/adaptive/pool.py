"""The rows to choose among, where the constraint allows endless ones."""

import dataclasses

import equinox as eqx
import jax
import numpy as np

from jaxmi import checks
from jaxmi.fitting.job import LINEAR, Job
from jaxmi.fitting.problem import Problem
from jaxmi.fitting.steering import Steering
from jaxmi.priors.base import DerivedPrior

_MOST_DOUBTS = 12
_LOCAL_ROWS = 2
_LOCAL_STEPS = 200
_NEIGHBOURS = 0.25  # The share of the classes or components that one doubt is among.
_BACKGROUND = 1e-3  # What is kept of the others' weights.


def _doubts(prior: DerivedPrior, rng: np.random.Generator) -> list[DerivedPrior]:
    """Posteriors that readings are likely to lead to: a class or a component, with its nearest neighbours."""
    latent = jax.device_get(prior.model.latent)
    groups = latent.block_class if latent.n_classes > 1 else np.arange(len(latent.weights))
    members = (groups == np.arange(groups.max() + 1)[:, None]) * latent.weights[:, 0]
    masses = members.sum(1) + 1e-30
    centres = members @ latent.means[:, 0] / masses[:, None]
    anchors = centres[np.argsort(rng.exponential(size=len(masses)) / masses)]
    nearest = np.argsort(np.square(anchors[: 4 * _MOST_DOUBTS, None] - centres).sum(2), axis=1)
    sets = dict.fromkeys(tuple(sorted(one)) for one in nearest[:, : max(round(_NEIGHBOURS * len(centres)), 2)].tolist())
    weights = [latent.weights * np.where(np.isin(groups, one), 1, _BACKGROUND)[:, None] for one in sets][:_MOST_DOUBTS]
    shares = [jax.device_put((one / one.sum()).astype(latent.weights.dtype)) for one in weights]
    return [eqx.tree_at(lambda prior: prior.model.latent.weights, prior, one) for one in shares]


def designed_pool(job: Job, problem: Problem) -> np.ndarray:
    """The theorems' rows for the whole prior and for each doubt, and those of the usual designs."""
    prior, rng = job.study(LINEAR, problem).prior, checks.seeded(job.seed, 21)
    limit, variance = job.bound(LINEAR, problem), problem.noise_cov[0, 0]
    local = Problem(min(_LOCAL_ROWS, problem.m), None, variance, problem.constraint, problem.effects)
    job = dataclasses.replace(job, monitor=type(job.monitor)())
    rows = [Steering(job, problem, LINEAR, prior).search.run(limit.n_starts).A]
    rows += [
        Steering(job, local, LINEAR, one).search.run(max_steps=_LOCAL_STEPS).A for one in [prior, *_doubts(prior, rng)]
    ]
    rows += [limit.built(theta) for theta in limit.baselines(problem.m, prior.dimension, rng).values()]
    return np.unique(np.concatenate(rows), axis=0)
