"""Files out, and matrices back in."""

import csv

import numpy as np
import openpyxl
import pandas as pd
import pytest
from scipy.io import loadmat

from jaxmi.io import read, read_matrix, write_arrays, write_table

REAL = np.random.default_rng(0).normal(size=(2, 3)) * [1e-200, 1, 1e200]
MATRICES = {
    "real": REAL,
    "complex": REAL + 1j * REAL[::-1],
    "like wavelengths": np.array([[400, 500, 600], [0, 1, 0]]),
    "like row numbers": np.arange(6.0)[:, None] * [1, 0, 0],
    "one row": REAL[:1].astype(float),
}
TEXT = ["=cmd()", "-x", "007", "'=quoted", "'tis", "NA", 'a,"b";c', "two\nlines", "@é", "+1"]


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".npy", ".npz", ".mat"])
@pytest.mark.parametrize("names", [None, ["400", "500", "600"], ["=a", "-b*c", "id, é"]])
def test_matrices_come_back_exactly(tmp_path, suffix, names):
    for matrix in MATRICES.values():
        arrays = {"A": matrix, "B": np.eye(3), "offset": np.ones(2)}
        files = write_arrays(tmp_path / f"m{suffix}", arrays, {"A": names} if names else {}, overwrite=True)
        assert sorted(files) == sorted(tmp_path.iterdir())
        back, columns = read_matrix(files[0])
        np.testing.assert_array_equal(back, matrix)
        assert columns == names


def test_other_programs_read_what_is_written(tmp_path):
    arrays, names = {"A": REAL, "offset": np.array([0.1, 0.2])}, {"A": ["a", "b", "a*b"]}
    written = [
        file.name for end in ("csv", "npy", "mat") for file in write_arrays(tmp_path / f"m.{end}", arrays, names)
    ]
    assert written == ["m.csv", "m.offset.csv", "m.npy", "m.offset.npy", "m.columns.npy", "m.mat"]
    np.testing.assert_array_equal(np.loadtxt(tmp_path / "m.csv", delimiter=",", skiprows=1), REAL)
    assert np.loadtxt(tmp_path / "m.offset.csv", delimiter=",").tolist() == [0.1, 0.2]
    assert np.load(tmp_path / "m.columns.npy").tolist() == names["A"]
    assert loadmat(tmp_path / "m.mat", squeeze_me=True)["A_columns"].tolist() == names["A"]


@pytest.mark.parametrize(
    "text",
    [
        "1+2j,3\n-1j,0.5\n",
        "1+2i,3+0i\n0-1i,0.5+0i\n",
        "u;v\n1 + 2i;3\n-1i;0,5\n",
        " (1+2j)  (3+0j)\n (0+-1j)  (.5+0j)\n",
    ],
)
def test_complex_spellings(tmp_path, text):
    (tmp_path / "h.csv").write_text(text)
    assert read_matrix(tmp_path / "h.csv")[0].tolist() == [[1 + 2j, 3], [-1j, 0.5]]


@pytest.mark.parametrize("matrix", [[[1, 2, 3], [4, 5, 6]], [[1, 0], [0, 1]], [[1, 2, 3]], [[1], [2], [3], [4], [5]]])
def test_a_typed_matrix_has_no_header(tmp_path, matrix):
    np.savetxt(tmp_path / "a.csv", matrix, fmt="%d", delimiter=",")
    back, names = read_matrix(tmp_path / "a.csv")
    assert (back.tolist(), names) == (matrix, None)


@pytest.fixture
def batches():
    frame = pd.DataFrame({"-x": np.linspace(-2, 2.5, len(TEXT)), "=id": TEXT, "label": TEXT[::-1]})
    return iter([frame[:4], frame[4:]])


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx", ".parquet"])
def test_text_comes_back_as_it_was(tmp_path, batches, suffix):
    (path,) = write_table(tmp_path / f"t{suffix}", batches)
    table = read(path, label="label", ids="=id")
    assert list(table.x.columns) == ["-x"]
    np.testing.assert_array_equal(np.ravel(table.x[:]), np.linspace(-2, 2.5, len(TEXT)))
    assert table.ids["=id"].tolist() == TEXT
    assert table.labels.tolist() == TEXT[::-1]


def test_no_csv_cell_is_a_formula(tmp_path, batches):
    with write_table(tmp_path / "t.csv", batches)[0].open(encoding="utf-8") as file:
        cells = [cell for row in csv.reader(file, quoting=csv.QUOTE_NONNUMERIC) for cell in row]
    assert cells[:5] == ["'-x", "'=id", "label", -2.0, "'=cmd()"]
    assert not [cell for cell in cells if isinstance(cell, str) and cell[0] in "=+-@"]


def test_no_excel_cell_is_a_formula(tmp_path, batches):
    sheet = openpyxl.load_workbook(write_table(tmp_path / "t.xlsx", batches)[0]).active
    assert [(cell.value, cell.data_type) for cell in sheet[2]] == [(-2, "n"), ("=cmd()", "s"), ("+1", "s")]


def test_npy_batches_are_joined_and_named(tmp_path, batches):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(120, 2)), columns=["u", "v"])
    path, _ = write_table(tmp_path / "t.npy", [frame[:7], frame[7:]])
    np.testing.assert_array_equal(np.load(path), frame)
    assert read(path).x.columns == ["u", "v"]
    with pytest.raises(ValueError, match="text in column '=id'"):
        write_table(tmp_path / "text.npy", batches)


def test_nothing_is_overwritten_unasked(tmp_path):
    (tmp_path / "m.offset.csv").write_text("mine")
    with pytest.raises(FileExistsError, match=r"m\.offset\.csv exists") as caught:
        write_arrays(tmp_path / "m.csv", {"A": REAL, "offset": np.ones(2)}, {})
    assert caught.value.arguments == ("overwrite",)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]


def test_old_names_do_not_outlive_their_array(tmp_path):
    write_arrays(tmp_path / "m.npy", {"A": REAL}, {"A": list("abc")})
    write_arrays(tmp_path / "m.npy", {"A": REAL}, {}, overwrite=True)
    assert read_matrix(tmp_path / "m.npy")[1] is None


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".parquet", ".npy"])
def test_a_failed_write_leaves_the_old_file(tmp_path, suffix):
    path = tmp_path / f"t{suffix}"
    path.write_text("old")
    mode = path.stat().st_mode
    with pytest.raises(ValueError, match="same columns"):
        write_table(path, [pd.DataFrame({"a": [1.0]}), pd.DataFrame({"b": [1.0]})], overwrite=True)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
    write_table(path, [pd.DataFrame({"a": [1.0]})], overwrite=True)
    assert path.stat().st_mode == mode
