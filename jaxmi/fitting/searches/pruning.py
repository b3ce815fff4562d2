"""Sites or parts that are dropped gradually from one network, the least missed first."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from jaxmi import checks
from jaxmi.batches import Rows, padded
from jaxmi.constraints.choice import AbstractChoice
from jaxmi.decoders.end_to_end import BATCH, RATE, random_rows, weight_optimizer
from jaxmi.decoders.network import FEWEST_ROWS
from jaxmi.decoders.whitening import inverse_root
from jaxmi.effects.simulation import random_normals
from jaxmi.fitting.judge import Candidate, Judge
from jaxmi.fitting.least_squares import least_squares
from jaxmi.fitting.searches.base import AbstractSearch
from jaxmi.kernels.devices import jit_for_small_work, over_batch
from jaxmi.kernels.tiles import matmul
from jaxmi.objectives.base import AbstractObjective
from jaxmi.optimization.loop import AbstractTask, descend
from jaxmi.optimization.network import Network, untrained
from jaxmi.optimization.schedules import Ramp
from jaxmi.optimization.solution import Status

_HIDDEN = (128, 128)
_SHORTLIST, _SHORTLIST_EACH = 96, 3  # The network starts from the more of these: options, or options for each choice.
_ROUNDS, _FIRST_STEPS, _STEPS = 10, 300, 100
_ROWS_EACH = 25  # With fewer rows for each input, the network leans on accidents.
_TESTED_ROWS = 2048


class _Supervised(AbstractTask):
    """The objective's loss from white readings, with the directions of the dropped ones projected out."""

    objective: AbstractObjective
    white: Float[Any, "rows k"]
    wanted: Float[Any, "rows p"]
    noise: Float[Any, "k k"]
    kept: Float[Any, "k k"]
    n_rows: int

    def loss(self, network: Network, batch: tuple[Array, Array]) -> Array:
        return self.objective.training_loss(network(matmul(batch[0], self.kept)), batch[1])

    def value_and_gradient(self, parameters: Network, key: PRNGKeyArray) -> tuple[Array, Network]:
        choice, normals = random_normals([(BATCH,), (BATCH, len(self.noise))], key)
        rows = random_rows(choice, self.n_rows)
        batch = self.white[rows] + matmul(normals, self.noise), self.wanted[rows]
        return over_batch(jax.value_and_grad(self.loss), parameters, batch)


@jit_for_small_work
def _sensitivity(task: _Supervised, network: Network, white: Array, wanted: Array) -> Float[Array, "k k"]:
    """H = Σ g gᵀ over the gradients g of the rows' losses. Dropping the unit direction u costs about uᵀHu."""
    gradients = jax.grad(lambda white: task.loss(network, (white, wanted)))(white)
    return jnp.matmul(gradients.T, gradients)


class _Elimination:
    """Row j of `duals` is the direction that only reading j has, among the white readings that are left."""

    def __init__(self, duals: np.ndarray, owners: np.ndarray, required: tuple[int, ...]):
        self.kept, self.dropped = np.eye(len(duals)), list[int]()
        self._duals, self._owners, self._left = duals.copy(), owners, np.setdiff1d(owners, required)

    def drop_to(self, count: int, sensitivity: np.ndarray) -> None:
        while len(self._left) > count:
            costs = ((self._duals @ sensitivity) * self._duals).sum(1) / np.square(self._duals).sum(1).clip(1e-300)
            self.dropped.append(option := int(self._left[np.bincount(self._owners, costs)[self._left].argmin()]))
            self._left = self._left[self._left != option]
            for row in np.flatnonzero(self._owners == option):
                direction = self._duals[row] / np.linalg.norm(self._duals[row])
                self._duals -= np.outer(self._duals @ direction, direction)
                self.kept -= np.outer(direction, direction)


class Pruning(AbstractSearch):
    def candidates(self, judge: Judge) -> Iterator[Candidate]:
        best, job, m = judge.best.candidate, judge.job, judge.problem.m
        limit = best.limit
        if not isinstance(limit, AbstractChoice):
            return
        size = min(max(_SHORTLIST // limit.rows_each, _SHORTLIST_EACH * m), limit.n_options - len(limit.forbidden))
        if not len(limit.required) < m < size or len(job.sample.x) < max(
            _ROWS_EACH * size * limit.rows_each, FEWEST_ROWS
        ):
            return
        gains, noise = least_squares(job, best.features, judge.problem, limit)
        options = list(best.parameters)
        while len(options) < size:
            merits = gains(np.array(options), len(options))
            merits[[*options, *limit.forbidden]] = -np.inf
            options.append(int(merits.argmax()))
        order = self._order(judge, limit, limit.rows_of(options), noise)
        merits = np.full(limit.n_options, -1.0)
        merits[order] = np.arange(len(order))
        theta = limit.greedy(m, lambda _: merits)
        if set(theta) != set(best.parameters):
            yield Candidate("pruning", best.features, limit.built(theta), theta, Status.SEARCHED, limit=limit)

    def _order(self, judge: Judge, limit: AbstractChoice, rows: np.ndarray, noise: np.ndarray) -> list[int]:
        """The options that have these rows of the pool, in the order in which they are dropped."""
        job, features, rng = judge.job, judge.best.candidate.features, checks.seeded(judge.job.seed, 13)
        study, pool = job.study(features, judge.problem), limit.pool[rows]
        z = Rows(study.sample.x).map(lambda x: (pool @ features(x).T).T, len(rows), study.width)
        z, variances = z - z.mean(0), np.broadcast_to(noise.mean(0), limit.owners.shape)[rows]
        whitener = inverse_root(z.T @ z / len(z) + np.diag(variances))
        arrays = (
            padded(z @ whitener),
            padded(study.goal.wanted),
            variances[:, None] ** 0.5 * whitener,
            np.eye(len(rows)),
        )
        white, wanted, root, kept = jax.device_put([one.astype(np.float32) for one in arrays])
        task = _Supervised(job.objective, white, wanted, root, kept, len(z))
        some = np.arange(_TESTED_ROWS) % len(z)
        tested = (
            (z[some] + variances**0.5 * rng.standard_normal((len(some), len(rows)))) @ whitener,
            study.goal.wanted[some],
        )

        network = untrained([len(rows), *_HIDDEN, wanted.shape[1]], rng, skip=True)
        elimination, free = (
            _Elimination(whitener, limit.owners[rows], limit.required),
            judge.problem.m - len(limit.required),
        )
        counts = np.geomspace(len(np.unique(limit.owners[rows])) - len(limit.required), free, _ROUNDS + 1)[1:]
        for i, count in enumerate(np.unique(counts.round().astype(int))[::-1]):
            task, schedule = (
                dataclasses.replace(task, kept=elimination.kept.astype(np.float32)),
                Ramp(_STEPS if i else _FIRST_STEPS, 2 * RATE, RATE / 2),
            )
            network = descend(task, network, weight_optimizer(len(white)), schedule, rng, job.monitor, "pruning")[0]
            sensitivity = np.asarray(_sensitivity(task, network, *tested), float)
            elimination.drop_to(count, sensitivity)
        elimination.drop_to(0, sensitivity)
        return elimination.dropped
