"""The user's own ψ."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Self

import equinox as eqx
import numpy as np

from jaxmi import checks
from jaxmi.archive import replaced
from jaxmi.batches import Sample
from jaxmi.errors import InputError
from jaxmi.features.base import AbstractFeatures, Recipe
from jaxmi.optimization.monitor import Monitor


class Function(AbstractFeatures):
    """Any function from a batch of rows to a row of numbers for each. It is not saved with the design."""

    name: ClassVar[str] = "function"
    function: Callable[[Any], Any] | None = eqx.field(default=None, metadata={"saved": False})
    frame_columns: tuple | None = eqx.field(static=True, default=None)
    """If the design was given a DataFrame, so is the function."""
    width: int | None = None

    def fit(self, sample: Sample, rng: np.random.Generator, monitor: Monitor) -> Self:
        return replaced(self, width=self(sample.x[:2]).shape[1])

    def __call__(self, x: np.ndarray) -> np.ndarray:
        if self.function is None:
            raise InputError("This design's ψ is your own function. Give it again as `features` when you load it.")
        rows = x.copy()  # The function may work in place.
        if self.frame_columns is not None:
            import pandas as pd

            rows = pd.DataFrame(rows, columns=list(self.frame_columns))
        psi = checks.numeric("The result of features(x)", self.function(rows))
        psi = psi[:, None] if psi.ndim == 1 else psi
        if psi.shape != (len(x), self.width or psi.shape[-1]) or np.iscomplexobj(psi):
            raise ValueError(
                f"features must return a real array of shape ({len(x)}, {self.width or 'any'}) for {len(x)} rows, "
                f"but returned shape {psi.shape}."
            )
        return psi

    def recipe(self, columns: Sequence[str]) -> Recipe:
        return Recipe([f"psi_{i + 1}" for i in range(self.width or 0)], {})
