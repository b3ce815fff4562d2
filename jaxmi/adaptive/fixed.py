"""Where a fixed design wins, a policy takes its rows in any order, and ends with its decoder."""

import dataclasses

import numpy as np
from jaxtyping import Float, Int

from jaxmi.adaptive.menu import Instrument, Menu
from jaxmi.archive import replaced
from jaxmi.constraints.catalogue import Catalogue
from jaxmi.constraints.select import Select
from jaxmi.design.design import Design


def answers(design: Design, y: np.ndarray) -> np.ndarray:
    """The class probabilities or, without classes, the estimates, with a row for each row of y."""
    return design.reconstruct(y).reshape(len(y), -1) if design.classes is None else design.predict_proba(y)


@dataclasses.dataclass(frozen=True, eq=False)
class Fixed:
    design: Design
    rows: Int[np.ndarray, " rows"]
    """The number in the pool of each row of its A."""

    def __call__(self, rows: Int[np.ndarray, "scenes m each"], y: Float[np.ndarray, "scenes m each"]) -> np.ndarray:
        """The answers for scenes that have read all of its rows, in any order."""
        places = (rows.reshape(len(y), -1, 1) == self.rows).argmax(1)
        return answers(self.design, np.take_along_axis(y.reshape(len(y), -1), places, 1))


def confined(design: Design, instrument: Instrument, menu: Menu) -> tuple[Instrument, Menu, Fixed]:
    """The hardware with only this design's rows, each of which can be read once."""
    if isinstance(design.constraint, Select):
        rows = design.A.argmax(1)
    elif isinstance(design.constraint, Catalogue):
        rows = np.asarray(design.parameters)
    else:
        rows = np.arange(len(design.A))
        instrument, menu = replaced(instrument, pool=design.A), Menu.of_rows(len(rows))
    menu = replaced(menu, permitted=np.isin(menu.members[:, 0], rows), crowded=np.eye(len(menu.costs), dtype=bool))
    return replaced(instrument, effects=design.effects), menu, Fixed(design, rows)
