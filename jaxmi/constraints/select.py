"""Point sensors: each measurement reads one input."""

from collections.abc import Iterable
from typing import Any, ClassVar, Self

import equinox as eqx
import numpy as np
import scipy

from jaxmi import checks
from jaxmi.archive import replaced
from jaxmi.constraints.choice import AbstractChoice, numbers, priced
from jaxmi.errors import InputError
from jaxmi.priors.base import AbstractPrior


class Select(AbstractChoice):
    """Each row of A reads one distinct input. Its parameters are the sites.

    Args:
        forbidden: sites, numbered from 0, that cannot be read.
        required: sites that must be read. They take the first rows.
        costs: a cost for each site.
        budget: the most that the chosen sites may cost together.
        sensors: each column's sensor. The sites are then the sensors in sorted order, `n_measurements` counts them,
            and A has a row for each of their columns.
        positions: each site's coordinates. With `spacing` alone, they are the sites' numbers.
        spacing: the least distance between two chosen sites.
    """

    noun: ClassVar[str] = "site"
    forbidden: tuple[int, ...] = eqx.field(static=True)
    required: tuple[int, ...] = eqx.field(static=True)
    costs: np.ndarray | None = eqx.field(repr=False)
    budget: float | None
    sensors: np.ndarray | None = eqx.field(repr=False, default=None)
    positions: np.ndarray | None = eqx.field(repr=False, default=None)
    spacing: float = 0.0
    n_columns: int = eqx.field(static=True, repr=False, default=0, metadata={"saved": False})

    def __init__(
        self,
        forbidden: Iterable[int] = (),
        required: Iterable[int] = (),
        *,
        costs: Any = None,
        budget: float | None = None,
        sensors: Any = None,
        positions: Any = None,
        spacing: float = 0.0,
    ):
        self.forbidden, self.required = numbers("forbidden", forbidden), numbers("required", required)
        self.costs, self.budget = priced(costs, budget)
        if sensors is not None:
            names, owners = checks.encode_labels(sensors, np.size(sensors), "sensors")
            self.sensors = names[owners]
        if positions is not None:
            self.positions = checks.numeric("positions", positions).reshape(len(np.atleast_1d(positions)), -1)
        self.spacing = checks.not_negative("spacing", spacing)
        if both := set(self.forbidden) & set(self.required):
            raise InputError(f"Site {min(both)} is both `forbidden` and `required`.")

    def bind(self, prior: AbstractPrior, m: int) -> Self:
        d = prior.dimension
        if self.sensors is not None and len(self.sensors) != d:
            raise InputError(f"`sensors` must name a sensor for each of the {d} columns, not {len(self.sensors)}.")
        bound = replaced(self, n_columns=d)
        n, positions = bound.n_options, self.positions
        if positions is not None and len(positions) == d != n:  # Given for each column.
            positions = np.array([positions[bound.owners == site].mean(0) for site in range(n)])
        if positions is not None and len(positions) != n:
            raise InputError(f"`positions` must have a row for each of the {n} sites, not {len(positions)}.")
        bound = replaced(bound, positions=np.arange(n)[:, None] if positions is None and self.spacing else positions)
        for site in self.required:
            if site < n and bound.crowded([other for other in self.required if other < site])[site]:
                raise InputError(f"The `required` site {site} is closer to another than the `spacing`.")
        bound.check_request(m)
        return bound

    @property
    def pool(self) -> Any:
        return scipy.sparse.eye_array(self.n_columns, format="csr")

    @property
    def owners(self) -> np.ndarray:
        return np.arange(self.n_columns) if self.sensors is None else np.unique(self.sensors, return_inverse=True)[1]

    @property
    def rows_each(self) -> int:
        return 1 if self.sensors is None else int(np.bincount(self.owners).max())

    @property
    def excludes(self) -> bool:
        return self.spacing > 0

    def described(self, theta: np.ndarray) -> np.ndarray:
        return theta if self.sensors is None else np.unique(self.sensors)[theta]

    def _distances(self, chosen: list[int]) -> np.ndarray:
        """From each site to the nearest chosen one."""
        assert self.positions is not None
        return scipy.spatial.distance.cdist(self.positions, self.positions[chosen]).min(1, initial=np.inf)

    def crowded(self, chosen: list[int]) -> np.ndarray:
        return self._distances(chosen) < self.spacing if self.spacing else np.zeros(self.n_options, bool)

    def baselines(self, m: int, d: int, rng: np.random.Generator) -> dict[str, Any]:
        usual = AbstractChoice.baselines(self, m, d, rng)
        return usual if self.positions is None else usual | {"even spacing": self.greedy(m, self._distances)}
