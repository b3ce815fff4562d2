"""Arrays, Parquet and images."""

import tracemalloc

import h5py
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from PIL import Image
from scipy.io import savemat

from jaxmi.io import read, read_matrix

X = np.random.default_rng(0).normal(size=(50, 4))
Y = np.arange(50) % 3


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr("jaxmi.io.rows.BLOCK_VALUES", 28)


@pytest.fixture(params=["npy", "fortran", "big-endian", "parquet", "row groups"])
def lazy(request, tmp_path, small_blocks):
    if request.param in ("parquet", "row groups"):
        frame = pd.DataFrame(X, columns=list("abcd")).assign(y=Y)
        frame.to_parquet(tmp_path / "x.parquet", row_group_size=50 if request.param == "parquet" else 9)
        return read(tmp_path / "x.parquet", label="y")
    array = np.column_stack([X, Y]).astype(">f8" if request.param == "big-endian" else "<f8")
    np.save(tmp_path / "x.npy", np.asfortranarray(array) if request.param == "fortran" else array)
    return read(tmp_path / "x.npy", label=-1)


def test_lazy_rows_match_the_array_on_every_pass(lazy):
    assert lazy.x.shape == (50, 4)
    assert lazy.labels.tolist() == Y.tolist()
    for step in (1, 11, 64):
        np.testing.assert_array_equal(np.concatenate([lazy.x[at : at + step] for at in range(0, 50, step)]), X)
    np.testing.assert_array_equal(lazy.x[40:45], X[40:45])
    assert lazy.x[50:60].shape == (0, 4)


@pytest.mark.parametrize("rows", [[0, 3, 4, 20, 49], [49, 2, 2, 30]])
def test_take_stays_lazy(lazy, rows):
    part = lazy.take(rows)
    assert not isinstance(part.x, np.ndarray | pd.DataFrame)
    assert part.x.columns == lazy.x.columns
    np.testing.assert_array_equal(part.x[1:], X[rows[1:]])
    np.testing.assert_array_equal(part.take([1, 3]).x[:], X[rows][[1, 3]])
    np.testing.assert_array_equal(part.labels, Y[rows])


def test_a_pass_decodes_one_huge_row_group_once(tmp_path, small_blocks, monkeypatch):
    pd.DataFrame(X).rename(columns=str).to_parquet(tmp_path / "x.parquet")
    x = read(tmp_path / "x.parquet").take(np.arange(0, 50, 2)).x
    starts, iter_batches = [], pq.ParquetFile.iter_batches
    monkeypatch.setattr(pq.ParquetFile, "iter_batches", lambda *a, **k: starts.append(1) or iter_batches(*a, **k))
    np.testing.assert_array_equal(np.concatenate([x[at : at + 3] for at in range(0, 25, 3)]), X[::2])
    assert len(starts) == 1


def test_scattered_rows_are_gathered_in_bounded_memory(tmp_path, monkeypatch):
    monkeypatch.setattr("jaxmi.io.rows.BLOCK_VALUES", 2**14)
    np.save(tmp_path / "x.npy", np.ones((2**14, 64)))
    x = read(tmp_path / "x.npy").take(np.arange(0, 2**14, 100)).x
    tracemalloc.start()
    total = x[:].sum()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert total == 164 * 64
    assert peak < 2**20


@pytest.mark.parametrize("order", "CF")
def test_a_stack_of_images_is_flattened(tmp_path, order):
    np.save(tmp_path / "x.npy", np.array(X.reshape(50, 2, 2), order=order))
    table = read(tmp_path / "x.npy")
    assert table.image_shape == (2, 2)
    np.testing.assert_array_equal(table.x[:], X)


def test_a_late_nan_is_found_when_its_rows_are_read(tmp_path):
    x = np.zeros((1500, 2))
    x[1200, 1] = np.nan
    np.save(tmp_path / "x.npy", x)
    with pytest.raises(ValueError, match=r"x\.npy: row 1200 \(from 0\), column 1"):
        read(tmp_path / "x.npy").x[1000:]


def test_parquet_text_and_index_columns_need_a_part(tmp_path):
    pd.DataFrame({"a": [0.5, 1, 3], "id": ["007", "1", "2"]}, index=[4, 2, 9]).to_parquet(tmp_path / "x.parquet")
    with pytest.raises(ValueError, match="column 'id' holds"):
        read(tmp_path / "x.parquet")
    with pytest.raises(ValueError, match="pandas index"):
        read(tmp_path / "x.parquet", ids="id")
    assert read(tmp_path / "x.parquet", ids="id", drop="__index_level_0__").ids["id"].tolist() == ["007", "1", "2"]


SAVERS = {
    ".npz": lambda path, arrays: np.savez_compressed(path, **arrays),
    ".mat": lambda path, arrays: savemat(path, arrays, do_compression=True),
}


@pytest.mark.parametrize("suffix", SAVERS)
def test_other_variables_play_parts(tmp_path, suffix):
    path = tmp_path / f"x{suffix}"
    kinds = np.array(["ant", "beetle", "NA"])[Y]
    SAVERS[suffix](path, {"X": X, "kind": kinds, "T": X[:, :2] * 2, "site": Y * 1.0, "rate": 3})
    table = read(path, label="kind", targets=["T"], group="site", drop=[3])
    np.testing.assert_array_equal(table.x, X[:, :3])
    np.testing.assert_array_equal(table.targets[["T_0", "T_1"]], X[:, :2] * 2)
    assert table.labels.tolist() == kinds.tolist()
    assert table.groups.tolist() == Y.tolist()
    with pytest.raises(ValueError, match=r"\(X, T\); set variable"):
        read(path)
    with pytest.raises(ValueError, match="did you mean 'kind'"):
        read(path, variable="X", label="kinds")
    with pytest.raises(ValueError, match="has 50 rows"):
        read(path, variable="X", label="rate")


@pytest.mark.parametrize(("suffix", "module"), [(".npz", "variables"), (".mat", "matlab")])
def test_an_archive_that_unpacks_too_far_is_refused(tmp_path, monkeypatch, suffix, module):
    SAVERS[suffix](tmp_path / f"x{suffix}", {"X": np.zeros((1000, 100))})
    monkeypatch.setattr(f"jaxmi.io.{module}.MAX_BYTES", 10**5)
    with pytest.raises(ValueError, match="unpacked bytes is past the limit"):
        read(tmp_path / f"x{suffix}")


def save_v73(path, fill):
    with h5py.File(path, "w", userblock_size=512) as file:

        def put(name, array, kind, **options):
            dataset = file.create_dataset(name, data=None if array is None else array.T, **options)
            dataset.attrs["MATLAB_class"] = np.bytes_(kind)
            return dataset.ref

        fill(put)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
    return path


def test_v73_is_read_in_matlabs_axis_order(tmp_path):
    def fill(put):
        put("X", X[:3], "double")
        put("H", np.rec.fromarrays([X[:2], X[2:4]], names="real,imag"), "double")
        words = [put(f"#refs#/{word}", np.array([list(map(ord, word))], "u2"), "char") for word in ("a", "bé", "NA")]
        put("y", np.array([words], h5py.ref_dtype), "cell")
        put("strings", np.ones((1, 6), "u4"), "string")

    path = save_v73(tmp_path / "x.mat", fill)
    table = read(path, variable="X", label="y")
    np.testing.assert_array_equal(table.x, X[:3])
    assert table.labels.tolist() == ["a", "bé", "NA"]
    np.testing.assert_array_equal(read_matrix(path, variable="H")[0], X[:2] + 1j * X[2:4])
    with pytest.raises(ValueError, match="cellstr"):
        read(path, variable="X", label="strings")


def test_a_huge_v73_array_is_refused_unread(tmp_path):
    path = save_v73(
        tmp_path / "x.mat", lambda put: put("X", None, "double", shape=(10**6, 10**6), dtype="f8", chunks=True)
    )
    with pytest.raises(ValueError, match="past the limit"):
        read(path)


def test_pickles_are_never_loaded(tmp_path):
    objects = np.array([{}, {}])
    np.save(tmp_path / "x.npy", objects)
    np.savez(tmp_path / "x.npz", X=X[:2], y=objects)
    for name, options in (("x.npy", {}), ("x.npz", {"label": "y"})):
        with pytest.raises(ValueError, match="never loaded"):
            read(tmp_path / name, **options)


@pytest.mark.parametrize("suffix", [".npy", ".npz", ".mat", ".parquet", ".xlsx"])
def test_a_truncated_file_is_called_so(tmp_path, suffix):
    path, frame = tmp_path / f"x{suffix}", pd.DataFrame(X, columns=list("abcd"))
    others = {".npy": lambda path: np.save(path, X), ".parquet": frame.to_parquet, ".xlsx": frame.to_excel}
    others.get(suffix, lambda path: SAVERS[suffix](path, {"X": X}))(path)
    path.write_bytes(path.read_bytes()[:-300])
    with pytest.raises(ValueError, match=rf"x\{suffix}: truncated[^\n]*\Z"):
        read(path)


def test_images_of_every_kind_give_the_same_patches(tmp_path):
    grey = np.random.default_rng(0).integers(256, size=(5, 6), dtype=np.uint8)
    image = Image.fromarray(grey)
    for mode in ("L", "P", "RGB", "RGBA"):
        image.convert(mode).save(tmp_path / f"{mode}.png")
    for name in ("deep.png", "deep.tif"):
        Image.fromarray(grey.astype(np.uint16) * 257).save(tmp_path / name)
    exif = Image.Exif()
    exif[0x0112] = 6
    (tmp_path / "more").mkdir()
    image.transpose(Image.Transpose.ROTATE_90).save(tmp_path / "more" / "turned.PNG", exif=exif)
    (tmp_path / "._L.png").write_text("resource fork")
    table = read(tmp_path, patch=2)
    patches = [grey[row : row + 2, column : column + 2].ravel() / 255 for row in (0, 2) for column in (0, 2, 4)]
    np.testing.assert_allclose(table.x, patches * 7, atol=1e-6)
    assert table.groups[:7].tolist() == ["L.png"] * 6 + ["P.png"]
    assert table.describe() == "42 rows, 4 columns; images of 2 x 2; 7 groups"


def test_transparent_pixels_are_white_and_bad_images_are_named(tmp_path):
    Image.new("LA", (4, 4), (0, 0)).save(tmp_path / "clear.png")
    np.testing.assert_allclose(read(tmp_path, patch=4).x, 1)
    with pytest.raises(ValueError, match=r"clear\.png: 4 x 4 pixels is smaller"):
        read(tmp_path, patch=5)
    (tmp_path / "cut.png").write_bytes((tmp_path / "clear.png").read_bytes()[:20])
    with pytest.raises(ValueError, match=r"cut\.png: truncated"):
        read(tmp_path, patch=4)
