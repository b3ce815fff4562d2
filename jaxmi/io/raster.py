"""An image of one band or many, with what its file says about it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from jaxmi.io.axis import Axis


@dataclass(frozen=True, eq=False)
class Raster:
    """A cube or a map, as it is stored."""

    values: np.ndarray
    bands_last: bool = False  # The file says that its axes are rows, columns and bands. Otherwise bands may be first.
    axis: Axis | None = None
    no_data: float | None = None
    scales: Mapping[int, float] = field(default_factory=dict)  # By band: value = scale × stored + offset.
    offsets: Mapping[int, float] = field(default_factory=dict)
    bad_bands: Sequence[int] = ()
    class_names: Sequence[str] | None = None  # In a map, for the values 0, 1, 2 and so on.
    variables: Mapping[str, np.ndarray | None] = field(default_factory=dict)  # The arrays of its .npz or .mat file.
