"""The usual designs, each with a decoder as strong as the design's."""

import dataclasses
from typing import Any

import numpy as np

from jaxmi import checks
from jaxmi.decoders.base import AbstractDecoder
from jaxmi.design.design import Design
from jaxmi.features.linear import Linear
from jaxmi.fitting.data import Data, read
from jaxmi.fitting.given import decoded
from jaxmi.fitting.job import LINEAR, Job, as_decoders
from jaxmi.fitting.judge import Candidate
from jaxmi.fitting.problem import Problem
from jaxmi.fitting.searches.usual import usual_designs
from jaxmi.fitting.steering import is_possible
from jaxmi.objectives.base import AbstractObjective, as_objective


def training_rows(design: Design, x: Any, labels: Any, targets: Any, groups: Any) -> Data:
    """The rows that a design was fitted to. If they are not prepared already, they are read again."""
    no_data = None if isinstance(x, Data) else design.schema.no_data
    data = read(x, labels, targets, groups, no_data, design.record.seed, design.schema)
    shapes = {(one.n_columns, one.classes is None, one.target_columns is None) for one in (design.schema, data.schema)}
    if len(shapes) > 1:
        raise ValueError("Give the same x, labels and targets that the design was fitted to.")
    return data


def objective_of(design: Design) -> AbstractObjective:
    return as_objective(design.record.own_objective or design.record.objective)


def _problem_of(design: Design) -> Problem:
    """A constraint that was loaded without its function is left out."""
    constraint = design.constraint if design.constraint and design.constraint.is_whole else None
    m, noise_cov = len(design.A), design.noise_cov
    if constraint is not None and constraint.rows_each > 1:
        m = len(design.parameters)
        if m * constraint.rows_each != len(noise_cov):  # Other sensors may have more columns than these.
            noise_cov = noise_cov.diagonal().mean()
    return Problem(m, design.snr_db, noise_cov, constraint, design.record.effects or design.effects)


def baselines(
    design: Design, x: Any, labels: Any = None, *, targets: Any = None, groups: Any = None
) -> dict[str, Design]:
    """The usual designs by name, at the design's energy or under its constraint.

    Give the rows that the design was fitted to. With an SNR they are linear in x, and a constraint applies to the
    design's own ψ. Where PCA cannot meet it, its `record.buildable` is False and its largest entry is the design's.
    One that the effects rule out, as shot noise does a signed PCA, is left out.
    """
    data, problem = training_rows(design, x, labels, targets, groups), _problem_of(design)
    imported = {getattr(kind, "name", None) for kind in checks.subclasses(AbstractDecoder)}
    decoders = as_decoders([name for name in design.record.decoders if name in imported] or None)
    job = Job(data, objective_of(design), design.record.seed, decoders=decoders, source=problem.source)
    features = design.features if design.constraint is not None or isinstance(design.features, Linear) else LINEAR

    def scaled(one: Candidate) -> Candidate:
        """Nothing else sets the scale of a matrix that has neither an SNR nor a constraint to meet."""
        if not problem.is_physical or one.parameters is not None:
            return one
        A, complete = one.A * np.abs(design.A).max() / np.abs(one.A).max(), one.complete
        return dataclasses.replace(one, A=A, complete=complete and (lambda: scaled(complete())))

    found = {name: scaled(one) for name, one in usual_designs(job, features, problem).items()}
    if problem.is_physical and problem.constraint is None:
        del found["random"]
        found = {name: dataclasses.replace(one, buildable=design.constraint is None) for name, one in found.items()}
    return {name: decoded(job, problem, one) for name, one in found.items() if is_possible(job, problem, one)}
