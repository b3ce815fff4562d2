"""Forward selection of sites or parts, by least squares on the rows."""

import numpy as np

from jaxmi.constraints.choice import AbstractChoice, Gains
from jaxmi.features.base import AbstractFeatures
from jaxmi.fitting.classical import Classical
from jaxmi.fitting.job import Job
from jaxmi.fitting.problem import Problem
from jaxmi.fitting.steering import bench_for
from jaxmi.fitting.study import Study


def classical_for(job: Job, study: Study) -> Classical:
    return job.data.once((Classical, study), lambda: Classical(study))


def least_squares(
    job: Job, features: AbstractFeatures, problem: Problem, choice: AbstractChoice, all_rows: bool = False
) -> tuple[Gains, np.ndarray]:
    """What each option adds to a linear regression on the rows, and the noise on the rows of the pool."""
    bench = bench_for(job, problem, features, choice)
    noise = problem.noise_cov.diagonal()[:, None] if bench is None else bench.variances(choice.pool)[None]
    regression, cross = classical_for(job, job.study(features, problem, all_rows=all_rows)).regression(
        choice.pool, noise
    )
    return choice.by_option(regression.explained(cross)), noise


def forward_selections(
    job: Job, features: AbstractFeatures, problem: Problem, choice: AbstractChoice, all_rows: bool = False
) -> list[np.ndarray]:
    return choice.forward_selections(problem.m, least_squares(job, features, problem, choice, all_rows)[0])
