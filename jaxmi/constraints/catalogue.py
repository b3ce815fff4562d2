"""A maker's range of filters, LEDs or masks."""

from collections.abc import Iterable
from typing import Any, ClassVar, Self

import equinox as eqx
import numpy as np

from jaxmi import checks
from jaxmi.batches import reciprocal
from jaxmi.constraints.choice import AbstractChoice, numbers, priced
from jaxmi.errors import InputError
from jaxmi.priors.base import AbstractPrior


class Catalogue(AbstractChoice):
    """A is m distinct rows of this matrix. Its parameters are their row numbers.

    Args:
        rows: each part's curve, on the columns of ψ.
        names: each part's name.
        costs: each part's cost.
        budget: the most that the chosen parts may cost together.
        forbidden, required: row numbers, from 0, that cannot be chosen and that must be.
    """

    noun: ClassVar[str] = "part"
    rows: np.ndarray = eqx.field(repr=False)
    names: tuple[str, ...] | None = eqx.field(static=True, repr=False)
    costs: np.ndarray | None = eqx.field(repr=False)
    budget: float | None
    forbidden: tuple[int, ...] = eqx.field(static=True)
    required: tuple[int, ...] = eqx.field(static=True)

    def __init__(
        self,
        rows: Any,
        names: Iterable[Any] | None = None,
        *,
        costs: Any = None,
        budget: float | None = None,
        forbidden: Iterable[int] = (),
        required: Iterable[int] = (),
    ):
        self.rows = checks.numeric("rows", rows, 2).copy()
        self.names = None if names is None else tuple(map(str, names))
        if np.iscomplexobj(self.rows):
            raise InputError("A catalogue's `rows` must be real.")
        if self.names is not None and len(self.names) != len(self.rows):
            raise InputError(
                f"`names` must hold one name for each of the {len(self.rows)} parts, not {len(self.names)}."
            )
        self.forbidden, self.required = numbers("forbidden", forbidden), numbers("required", required)
        self.costs, self.budget = priced(costs, budget)

    def bind(self, prior: AbstractPrior, m: int) -> Self:
        if self.rows.shape[1] != prior.dimension:
            raise ValueError(
                f"The catalogue's curves have {self.rows.shape[1]} columns, but the data has {prior.dimension}. "
                "Give a row for each part, on the data's own grid."
            )
        self.check_request(m)
        return self

    @property
    def pool(self) -> np.ndarray:
        return self.rows

    @property
    def places(self) -> np.ndarray:
        """Each curve's centre of mass."""
        return np.abs(self.rows) @ np.arange(self.rows.shape[1]) * reciprocal(np.abs(self.rows).sum(1))
