"""Monomials of x."""

import itertools
import math
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import ClassVar, Self

import equinox as eqx
import numpy as np

from jaxmi import checks
from jaxmi.archive import replaced
from jaxmi.batches import Sample, reciprocal, slices, standardiser
from jaxmi.features.base import AbstractFeatures, Recipe
from jaxmi.optimization.monitor import Monitor

MOST_TERMS = 2**15
_MOST_DEGREE = 10
_DEFAULT_TERMS = 2048


class Polynomial(AbstractFeatures):
    """Monomials of x less its mean, each scaled to unit second moment.

    Args:
        degree: the highest degree, or a list of the degrees to use.
        terms: above degree 1, "all", "powers" of single columns, or "cross" terms of several.
        n_terms: keep at most this many random terms of each degree above 1, chosen with the design's seed. By
            default those degrees share 2,048 terms.
    """

    name: ClassVar[str] = "polynomial"
    degrees: tuple[int, ...] = eqx.field(static=True)
    terms: str = eqx.field(static=True)
    n_terms: int | None = eqx.field(static=True)
    centre: np.ndarray | None = eqx.field(repr=False)
    gain: np.ndarray | None = eqx.field(repr=False)
    factors: np.ndarray | None = eqx.field(repr=False)
    """The columns that each term multiplies, counted from 1. A zero stands for no factor."""
    scales: np.ndarray | None = eqx.field(repr=False)

    def __init__(self, degree: int | Iterable[int] = 2, *, terms: str = "all", n_terms: int | None = None):
        if not isinstance(degree, Iterable):
            degree = range(1, checks.count("degree", degree, most=_MOST_DEGREE) + 1)
        self.degrees = tuple(sorted({checks.count("degree", one, most=_MOST_DEGREE) for one in degree}))
        if not self.degrees:
            raise ValueError("degree must list at least one degree.")
        checks.one_of("terms", terms, ("all", "powers", "cross"))
        self.terms, self.n_terms = terms, None if n_terms is None else checks.count("n_terms", n_terms)
        self.centre = self.gain = self.factors = self.scales = None

    def fit(self, sample: Sample, rng: np.random.Generator, monitor: Monitor) -> Self:
        centre, scale = standardiser(sample.x)
        live, higher = (np.flatnonzero(scale) + 1).tolist(), [degree for degree in self.degrees if degree > 1]
        counts = {k: min(self._available(len(live), k), self.n_terms or _DEFAULT_TERMS // len(higher)) for k in higher}
        checks.count("The number of polynomial terms", sum(counts.values()), least=0, most=MOST_TERMS)
        chosen: list[tuple[int, ...]] = [(column,) for column in range(1, len(scale) + 1) if 1 in self.degrees]
        chosen += [term for degree, count in counts.items() for term in self._choose(live, degree, count, rng)]
        if not chosen:
            raise ValueError("This polynomial has no terms: cross terms need at least two columns that vary.")
        factors = np.array([term + (0,) * (self.degrees[-1] - len(term)) for term in chosen])
        raw = replaced(self, centre=centre, gain=reciprocal(scale), factors=factors, scales=np.ones(len(factors)))
        second = sum(np.square(raw(sample.x[part])).sum(0) for part in slices(len(sample.x), len(factors)))
        return replaced(raw, scales=reciprocal(np.asarray(second / len(sample.x)) ** 0.5))

    def _available(self, d: int, degree: int) -> int:
        everything = math.comb(d + degree - 1, degree)
        return {"all": everything, "powers": d, "cross": everything - d}[self.terms]

    def _choose(self, columns: list[int], degree: int, count: int, rng: np.random.Generator) -> list[tuple[int, ...]]:
        def wanted(term: tuple[int, ...]) -> bool:
            return self.terms != "cross" or term[0] != term[-1]

        if self.terms == "powers":
            terms = [(column,) * degree for column in columns]
        elif self._available(len(columns), degree) <= 4 * count:
            terms = list(filter(wanted, itertools.combinations_with_replacement(columns, degree)))
        else:
            found: set[tuple[int, ...]] = set()
            while len(found) < count:
                # Distinct slots, less their ranks, are a uniform choice with repetition.
                slots = np.sort(rng.choice(len(columns) + degree - 1, degree, replace=False)) - np.arange(degree)
                found.update(filter(wanted, [tuple(columns[slot] for slot in slots)]))
            terms = sorted(found)
        return [terms[i] for i in np.sort(rng.permutation(len(terms))[:count])]

    def __call__(self, x: np.ndarray) -> np.ndarray:
        assert self.factors is not None
        columns = np.insert((x - self.centre) * self.gain, 0, 1, axis=1)
        return math.prod((columns.take(factor, axis=1) for factor in self.factors.T), start=self.scales)  # type: ignore

    @property
    def n_linear(self) -> int:
        return len(self.centre) if self.centre is not None and 1 in self.degrees else 0

    def recipe(self, columns: Sequence[str]) -> Recipe:
        assert self.factors is not None
        assert self.centre is not None
        terms = [
            "*".join(columns[i - 1] + f"^{power}" * (power > 1) for i, power in Counter(row[row > 0].tolist()).items())
            for row in self.factors
        ]
        folded = self.scales * np.insert(self.gain, 0, 1)[self.factors].prod(1)  # type: ignore[arg-type]
        return Recipe(terms, {"input_centre": self.centre, "factors": self.factors}, folded)
