"""The design for a matrix that is not optimised."""

import dataclasses
from typing import Any

import numpy as np
from jaxtyping import ArrayLike

from jaxmi import checks
from jaxmi.batches import Rows
from jaxmi.design.design import Design
from jaxmi.effects.simulation import in_order
from jaxmi.errors import InputError
from jaxmi.features.learned import Learned
from jaxmi.fitting.data import read
from jaxmi.fitting.job import Features, Job, as_decoders, as_features, objective_for
from jaxmi.fitting.judge import Candidate, Judge
from jaxmi.fitting.problem import Problem
from jaxmi.fitting.steering import CHECKED_ROWS


def decoded(job: Job, problem: Problem, candidate: Candidate) -> Design:
    judge = Judge(job, problem, is_given=candidate.method == "given" and candidate.unseen is None)
    judge.consider(dataclasses.replace(candidate, decoders=[kind.fit for kind in job.decoders]))
    return judge.design()


def fit_decoder(
    A: ArrayLike,
    x: Any,
    labels: Any = None,
    *,
    snr_db: float | None = None,
    noise_cov: ArrayLike | None = None,
    targets: Any = None,
    groups: Any = None,
    no_data: Any = None,
    features: Features = "linear",
    effects: Any = (),
    decoders: Any = None,
    seed: int = 0,
) -> Design:
    """The design for a matrix that you already have, with the decoder that `fit` would give it.

    With `noise_cov`, A is used exactly as it is. With `snr_db`, it is centred and scaled to that SNR.
    """
    effects = in_order(effects)
    if (snr_db is None) == (noise_cov is None) and (snr_db is not None or not effects):
        raise InputError("Give either `snr_db`, or `noise_cov` in the data's units.")
    matrix = checks.numeric("A", A, 2)
    problem, data = (
        Problem(len(matrix), snr_db, noise_cov, None, effects),
        read(x, labels, targets, groups, no_data, seed),
    )
    job = Job(data, objective_for(None, data), int(seed), decoders=as_decoders(decoders), source=problem.source)
    request, given = as_features(features, data), (job.sample, checks.seeded(seed, 1), job.monitor)
    fitted, unseen = request.classifier(*given) if isinstance(request, Learned) else (request.fit(*given), None)
    width = fitted(data.sample.x[:1]).shape[1]
    if matrix.shape[1] != width or np.iscomplexobj(matrix):
        raise InputError(f"`A` must be real, with a row for each measurement and {width} columns, not {matrix.shape}.")
    if effects:
        problem.device(fitted, matrix, Rows(some := data.sample.x[:CHECKED_ROWS])).check(fitted(some))
    return decoded(job, problem, Candidate("given", fitted, matrix.copy(), unseen=unseen))
