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
from jaxmi.objectives.base import as_objective


def training_rows(design: Design, x: Any, labels: Any, targets: Any, groups: Any) -> Data:
    """The rows that a design was fitted to. If they are not prepared already, they are read again."""
    no_data = None if isinstance(x, Data) else design.schema.no_data
    return read(x, labels, targets, groups, no_data, design.record.seed, design.schema)


def origin(design: Design, x: Any, labels: Any, targets: Any, groups: Any) -> tuple[Job, Problem]:
    """What a design was fitted to and for."""
    schema, record, data = design.schema, design.record, training_rows(design, x, labels, targets, groups)
    ours, theirs = ((one.n_columns, one.classes is None, one.target_columns is None) for one in (schema, data.schema))
    if ours != theirs:
        raise ValueError("Give the same x, labels and targets that the design was fitted to.")
    limit, noise_cov = design.constraint if design.constraint and design.constraint.is_whole else None, design.noise_cov
    m = len(design.A) if limit is None or limit.rows_each == 1 else len(design.parameters)
    if limit is not None and m * limit.rows_each != len(noise_cov):  # Other sensors may have more columns than these.
        noise_cov = noise_cov.diagonal().mean()
    problem = Problem(m, design.snr_db, noise_cov, limit, record.effects or design.effects)
    imported = {getattr(kind, "name", None) for kind in checks.subclasses(AbstractDecoder)}
    decoders = as_decoders([name for name in record.decoders if name in imported] or None)
    return Job(data, as_objective(record.objective), record.seed, decoders=decoders, source=problem.source), problem


def baselines(
    design: Design, x: Any, labels: Any = None, *, targets: Any = None, groups: Any = None
) -> dict[str, Design]:
    """The usual designs by name, at the design's energy or under its constraint.

    Give the rows that the design was fitted to. With an SNR they are linear in x, and a constraint applies to the
    design's own ψ. Where PCA cannot meet it, its `record.buildable` is False and
    its largest entry is the design's. One that the effects rule out, as shot noise does a signed PCA, is left out.
    """
    job, problem = origin(design, x, labels, targets, groups)
    features = design.features if design.constraint is not None or isinstance(design.features, Linear) else LINEAR

    def scaled(one: Candidate) -> Candidate:
        """Nothing else sets the scale of a matrix that has neither an SNR nor a constraint to meet."""
        if not problem.is_physical or one.parameters is not None:
            return one
        A, complete = one.A * np.abs(design.A).max() / np.abs(one.A).max(), one.complete
        return dataclasses.replace(one, A=A, complete=complete and (lambda: scaled(complete())))

    found = usual_designs(job, features, problem)
    if problem.is_physical and problem.constraint is None:
        del found["random"]
        found = {name: dataclasses.replace(one, buildable=design.constraint is None) for name, one in found.items()}
    return {
        name: decoded(job, problem, scaled(one))
        for name, one in found.items()
        if is_possible(job, problem, scaled(one))
    }
