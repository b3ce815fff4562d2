"""What a table keeps and says."""

import numpy as np

from jaxmi.io import Table


def test_notes_outlive_take_and_are_described():
    table = Table(np.eye(3), notes=("One row was left out.", "Copies stay together."))
    assert table.take([0, 2]).describe() == "2 rows, 3 columns. One row was left out. Copies stay together."
