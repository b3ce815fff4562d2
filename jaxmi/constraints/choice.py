"""What sites and catalogues share: A is made of a few options out of many."""

import abc
from collections.abc import Callable, Iterable
from operator import itemgetter
from typing import Any, ClassVar

import equinox as eqx
import numpy as np
import scipy

from jaxmi import checks
from jaxmi.batches import padded
from jaxmi.constraints.base import AbstractConstraint, Score
from jaxmi.errors import InputError

_PASSES = 3
_TRIED_FOR_ROOM = 32
_FEW = 8  # More measurements than this get one pass less.
_TRIALS = 96  # Swaps in one pass, shared among the measurements.
_LEAST_SHORTLIST = 2
_RESTART_TRIALS, _MOST_RESTARTS = 256, 5

Gains = Callable[[np.ndarray, int], np.ndarray]


def numbers(name: str, values: Iterable[int]) -> tuple[int, ...]:
    if not isinstance(values, Iterable) or isinstance(values, str):
        raise InputError(f"`{name}` must be a list of numbers from 0, not {values!r}.")
    listed = values.tolist() if hasattr(values, "tolist") else values
    return tuple(sorted({checks.count(f"Each of {name}", one, least=0) for one in listed}))


def priced(costs: Any, budget: float | None) -> tuple[np.ndarray | None, float | None]:
    if (costs is None) != (budget is None):
        raise InputError("Give `costs` and `budget` together.")
    if costs is None:
        return None, None
    costs = checks.numeric("costs", costs, 1)
    if costs.min() < 0:
        raise InputError(f"`costs` must not be negative, but number {costs.argmin()} costs {costs.min():g}.")
    return costs, checks.number("budget", budget)


class AbstractChoice(AbstractConstraint):
    """θ is the numbers of the chosen options. They are chosen greedily, then swapped while that helps."""

    is_real: ClassVar[bool] = True
    uses_gradients: ClassVar[bool] = False
    noun: eqx.AbstractClassVar[str]
    forbidden: eqx.AbstractVar[tuple[int, ...]]
    required: eqx.AbstractVar[tuple[int, ...]]
    costs: eqx.AbstractVar[np.ndarray | None]
    budget: eqx.AbstractVar[float | None]

    @property
    @abc.abstractmethod
    def pool(self) -> Any:
        """Every row that A could have, as a dense or a sparse matrix."""

    @property
    def owners(self) -> np.ndarray:
        """The option that each row of the pool belongs to."""
        return np.arange(self.pool.shape[0])

    @property
    def n_options(self) -> int:
        return int(self.owners.max()) + 1

    @property
    def places(self) -> np.ndarray:
        """Where each option lies on a line, for even spacing."""
        return np.arange(self.n_options)

    @property
    def excludes(self) -> bool:
        """Whether choosing one option can rule out others, by `crowded`."""
        return False

    def crowded(self, chosen: list[int]) -> np.ndarray:
        return np.zeros(self.n_options, bool)

    def rows_of(self, options: Iterable[int]) -> np.ndarray:
        owners = self.owners
        return np.concatenate([np.zeros(0, int), *(np.flatnonzero(owners == one) for one in options)])

    def check_request(self, m: int) -> None:
        n, nouns = self.n_options, f"{self.noun}s"
        if (last := max(self.forbidden + self.required, default=0)) >= n:
            raise ValueError(f"{type(self).__name__} names {self.noun} {last}, but the {nouns} are 0 to {n - 1}.")
        if not len(self.required) <= m <= n - len(self.forbidden):
            raise InputError(
                f"`n_measurements` is {m}, but {len(self.required)} {nouns} are required and "
                f"{n - len(self.forbidden)} are not forbidden."
            )
        if self.costs is not None and self.budget is not None:
            if len(self.costs) != n:
                raise InputError(f"`costs` must hold one cost for each of the {n} {nouns}, not {len(self.costs)}.")
            others = np.sort(np.delete(self.costs, list(self.forbidden + self.required)))
            cheapest = self.costs[list(self.required)].sum() + others[: m - len(self.required)].sum()
            if cheapest > self.budget * (1 + 1e-12):
                raise InputError(f"The cheapest {m} {nouns} cost {cheapest:g}, past the `budget` of {self.budget:g}.")
        if self.excludes and (room := len(self._packed(list(self.required), m))) < m:
            raise InputError(
                f"`n_measurements` is {m}, but the `spacing` was found to leave room for only {room} {nouns}."
            )

    def parameters(self, directions: np.ndarray, m: int) -> np.ndarray:
        return np.arange(m)

    def built(self, theta: Any) -> np.ndarray:
        rows = self.pool[self.rows_of(theta)]
        return rows.toarray() if scipy.sparse.issparse(rows) else rows

    def matrix(self, theta: Any) -> np.ndarray:
        """With rows of zeros to make up for options that have fewer rows than others."""
        return padded(self.built(theta), len(theta) * self.rows_each)

    def available(self, chosen: list[int], m: int) -> np.ndarray:
        """Which options can join these and leave enough of the budget for the rest."""
        allowed = ~self.crowded(chosen)
        allowed[[*self.forbidden, *chosen]] = False
        if self.costs is None or self.budget is None or not allowed.any():
            return allowed
        rest = np.sort(self.costs[allowed])[: m - len(chosen)]
        least = self.costs[chosen].sum() + rest[:-1].sum() + np.maximum(self.costs, rest[-1])
        return allowed & (least <= self.budget * (1 + 1e-12))

    def _packed(self, chosen: list[int], m: int) -> list[int]:
        """These options, followed each time by the first available one, until there are m or no more fit."""
        while len(chosen) < m and (allowed := self.available(chosen, m)).any():
            chosen = [*chosen, int(allowed.argmax())]
        return chosen

    def greedy(self, m: int, merits: Callable[[list[int]], np.ndarray]) -> np.ndarray:
        """The required options, and then each time the one of most merit that leaves room for the rest."""
        chosen = list(self.required)
        while len(chosen) < m:
            ranked = np.argsort(-merits(chosen), kind="stable")
            ranked = ranked[self.available(chosen, m)[ranked]][:_TRIED_FOR_ROOM].tolist()
            roomy = (one for one in ranked if not self.excludes or len(self._packed([*chosen, one], m)) == m)
            chosen.append(next(roomy, int(self.available(chosen, m).argmax())))
        return np.array(chosen)

    def by_option(self, gains: Gains) -> Gains:
        """From the gains of the pool's rows. An option with several gets their sum."""
        owners = self.owners
        return lambda chosen, place: np.bincount(owners, gains(self.rows_of(chosen), place * self.rows_each))

    def forward_selections(self, m: int, gains: Gains) -> list[np.ndarray]:
        """Under a budget, neither the largest gain nor the best gain for its cost is reliably the better guide."""
        prices = [1.0] if self.costs is None else [1.0, self.costs + 1e-3 * self.costs.mean() + 1e-300]

        def at(price: Any) -> np.ndarray:
            return self.greedy(m, lambda chosen: gains(np.array(chosen, int), len(chosen)) / price)

        return [at(price) for price in prices]

    def _swapped(self, theta: np.ndarray, gains: Gains, score: Score) -> tuple[float, np.ndarray]:
        """Each option in turn is replaced by the best of those with the most gain, if that raises the score."""
        m, best = len(theta), score(self.matrix(theta))
        shortlist = np.clip(_TRIALS // m, _LEAST_SHORTLIST, None)
        for _ in range(_PASSES if m <= _FEW else _PASSES - 1):
            before = best
            for place in range(len(self.required), m):
                others = np.delete(theta, place)
                allowed = self.available(others.tolist(), m)
                allowed[theta[place]] = False
                ranked = np.argsort(-gains(others, place))
                trials = [np.insert(others, place, option) for option in ranked[allowed[ranked]][:shortlist]]
                scored = zip(score.each(map(self.matrix, trials)), trials, strict=True)
                best, theta = max([(best, theta), *scored], key=itemgetter(0))
            if best == before:
                break
        return best, theta

    def _best_swapped(self, starts: list[np.ndarray], gains: Gains, score: Score) -> np.ndarray:
        return max((self._swapped(one, gains, score) for one in starts), key=itemgetter(0))[1]

    def finish(self, theta: np.ndarray, score: Score) -> np.ndarray:
        gains = self.by_option(score.gains(self.pool))
        return self._best_swapped(self.forward_selections(len(theta), gains), gains, score)

    def improved(self, theta: np.ndarray, score: Score) -> np.ndarray:
        """Single swaps get stuck, so a small pool is searched from random starts too."""
        m, gains, rng = len(theta), self.by_option(score.gains(self.pool)), np.random.default_rng(0)
        others = min(_RESTART_TRIALS // (m * self.n_options), _MOST_RESTARTS)
        starts = [theta, *(self.greedy(m, lambda _: rng.random(self.n_options)) for _ in range(others))]
        return self._best_swapped(starts, gains, score)

    def baselines(self, m: int, d: int, rng: np.random.Generator) -> dict[str, Any]:
        places, free = self.places, max(m - len(self.required), 1)
        allowed = np.delete(places, list(self.forbidden))
        even = allowed.min() + np.ptp(allowed) * (np.arange(free) + 0.5) / free
        return {
            "even spacing": self.greedy(m, lambda chosen: -np.abs(places - even[len(chosen) - m])),
            "random": self.greedy(m, lambda _: rng.random(self.n_options)),
        }
