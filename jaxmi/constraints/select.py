"""Point sensors: each measurement reads one input."""

from collections.abc import Iterable
from typing import Any, ClassVar, Self

import equinox as eqx
import numpy as np
import scipy

from jaxmi.archive import replaced
from jaxmi.constraints.choice import AbstractChoice, numbers, priced
from jaxmi.errors import InputError
from jaxmi.priors.base import AbstractPrior


class Select(AbstractChoice):
    """Each row of A reads one distinct input. Its parameters are the sites.

    Args:
        forbidden: column numbers, from 0, that cannot be read.
        required: column numbers that must be read. They take the first rows.
        costs: a cost for each column.
        budget: the most that the chosen sites may cost together.
    """

    noun: ClassVar[str] = "site"
    forbidden: tuple[int, ...] = eqx.field(static=True)
    required: tuple[int, ...] = eqx.field(static=True)
    costs: np.ndarray | None = eqx.field(repr=False)
    budget: float | None
    n_columns: int = eqx.field(static=True, repr=False, default=0, metadata={"saved": False})

    def __init__(
        self,
        forbidden: Iterable[int] = (),
        required: Iterable[int] = (),
        *,
        costs: Any = None,
        budget: float | None = None,
    ):
        self.forbidden, self.required = numbers("forbidden", forbidden), numbers("required", required)
        if both := set(self.forbidden) & set(self.required):
            raise InputError(f"Site {min(both)} is both `forbidden` and `required`.")
        self.costs, self.budget = priced(costs, budget)

    def bind(self, prior: AbstractPrior, m: int) -> Self:
        bound = replaced(self, n_columns=prior.dimension)
        bound.check_request(m)
        return bound

    @property
    def pool(self) -> Any:
        return scipy.sparse.eye_array(self.n_columns, format="csr")

    @property
    def n_options(self) -> int:
        return self.n_columns
