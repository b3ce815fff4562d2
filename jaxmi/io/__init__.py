"""Users' tables in, matrices out."""

from jaxmi.io.axis import Axis
from jaxmi.io.curves import Curves, read_curves
from jaxmi.io.matrix import read_matrix
from jaxmi.io.reading import read
from jaxmi.io.rows import RowSource
from jaxmi.io.splitting import split
from jaxmi.io.table import Table
from jaxmi.io.writing import write_arrays, write_table

__all__ = [
    "Axis",
    "Curves",
    "RowSource",
    "Table",
    "read",
    "read_curves",
    "read_matrix",
    "split",
    "write_arrays",
    "write_table",
]
