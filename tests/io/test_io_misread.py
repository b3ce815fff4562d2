"""Files that look like something else are read rightly, or refused with the cause."""

import struct

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.io import savemat
from scipy.ndimage import gaussian_filter

from jaxmi.io import read

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(30, 4))
Y = np.arange(30) % 3


def spectra(rows, bands):
    return 0.4 + gaussian_filter(np.random.default_rng(1).normal(size=(rows, bands)), (0, 4)) / 3


HEADERS = {
    "overlapping detectors": np.r_[400:575:5, 563:690:5],
    "falling, with a step back": np.r_[4000:3000:-50, 3120:2000:-50],
    "a grating's drift": np.round(340.12 + 2.1 * np.arange(60) - 0.002 * np.arange(60) ** 2, 2),
    "few and uneven": [475, 560, 668, 842],
    "out of order": [475, 560, 668, 842, 717],
    "two": [660, 850],
}


@pytest.mark.parametrize("name", HEADERS)
@pytest.mark.parametrize("counts", [False, True])
def test_wavelengths_never_become_a_sample(tmp_path, name, counts):
    x = spectra(40, len(HEADERS[name]))
    x = (2000 * x).round() if counts else x
    pd.DataFrame(x, columns=HEADERS[name]).to_csv(tmp_path / "t.csv", index=False)
    unclear = counts and name not in ("overlapping detectors", "falling, with a step back")
    if unclear:
        with pytest.raises(ValueError, match="line 1 could be column names"):
            read(tmp_path / "t.csv")
    np.testing.assert_allclose(read(tmp_path / "t.csv", header=unclear or None).x, x)


@pytest.mark.parametrize("names", [np.r_[400:500:5, 495:600:5], np.repeat(np.r_[400:500:10], 2)])
def test_a_repeated_wavelength_is_named(tmp_path, names):
    pd.DataFrame(spectra(40, len(names)), columns=names).to_csv(tmp_path / "t.csv", index=False)
    with pytest.raises(ValueError, match="2 columns are called '4"):
        read(tmp_path / "t.csv")


@pytest.mark.parametrize("scale", [1, 4000])
def test_spectra_without_a_header_keep_their_first_row(tmp_path, scale):
    np.savetxt(tmp_path / "t.csv", scale * spectra(40, 61), delimiter=",")
    assert read(tmp_path / "t.csv").x.shape == (40, 61)


@pytest.mark.parametrize("name", ["Wavelength (nm)", "x", None])
@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_bands_are_not_taken_for_samples(tmp_path, name, suffix):
    frame = pd.DataFrame(spectra(5, 61).T, pd.Index(np.r_[400:705:5], name=name), list("abcde"))
    getattr(frame, f"to_{suffix[1:]}")(tmp_path / f"t{suffix}")
    if (name, suffix) != ("Wavelength (nm)", ".csv"):
        with pytest.raises(ValueError, match=r"each column were a spectrum|pandas index"):
            read(tmp_path / f"t{suffix}")
    if suffix == ".csv":
        table = read(tmp_path / "t.csv", layout=None if name == "Wavelength (nm)" else "columns")
        np.testing.assert_allclose(table.x, frame.T)


def test_wavelengths_beside_an_array_show_that_it_is_transposed(tmp_path):
    savemat(tmp_path / "t.mat", {"R": spectra(5, 61).T, "wavelength": np.r_[400:705:5]})
    with pytest.raises(ValueError, match=r"each column were a spectrum"):
        read(tmp_path / "t.mat")
    assert read(tmp_path / "t.mat", layout="rows").x.shape == (61, 5)
    table = read(tmp_path / "t.mat", layout="columns")
    np.testing.assert_array_equal(table.x, spectra(5, 61))
    assert table.axis.values.tolist() == list(range(400, 705, 5))


CUBES = {
    "a smooth scene": gaussian_filter(RANDOM.normal(size=(30, 40, 20)), 2),
    "bands first": gaussian_filter(RANDOM.normal(size=(20, 32, 32)), 2),
    "unrelated pixels": spectra(30 * 40, 61).reshape(30, 40, 61),
    "a square scene": RANDOM.normal(size=(20, 20, 9)),
}


@pytest.mark.parametrize("name", CUBES)
def test_a_cube_is_not_taken_for_images(tmp_path, name):
    np.save(tmp_path / "c.npy", CUBES[name])
    savemat(tmp_path / "c.mat", {"cube": CUBES[name]})
    for path in tmp_path.iterdir():
        with pytest.raises(ValueError, match="hyperspectral cube"):
            read(path)
        assert read(path, layout="rows").image_shape == CUBES[name].shape[1:]


@pytest.mark.parametrize("shape", [(200, 16, 16), (100, 24, 18)])
def test_a_stack_of_images_is_not_taken_for_a_cube(tmp_path, shape):
    random = np.random.default_rng(0)
    by_class = np.repeat(3 * random.normal(size=(2, *shape[1:])), shape[0] // 2, axis=0)
    np.save(tmp_path / "s.npy", gaussian_filter(by_class + random.normal(size=shape), (0, 2, 2)))
    assert read(tmp_path / "s.npy").image_shape == shape[1:]


def test_a_named_index_is_not_measured(tmp_path):
    frame = pd.DataFrame(X, pd.Index(RANDOM.permutation(30) * 7, name="specimen"), list("abcd"))
    frame.to_parquet(tmp_path / "t.parquet")
    with pytest.raises(ValueError, match="'specimen' is the saved pandas index"):
        read(tmp_path / "t.parquet")
    np.testing.assert_array_equal(read(tmp_path / "t.parquet", ids="specimen").x[:], X)


@pytest.mark.parametrize("folder", ["table", "table.parquet"])
def test_a_partitioned_folder_is_one_table(tmp_path, folder):
    frame = pd.DataFrame(X, columns=list("abcd")).assign(kind=np.array(["ash", "elm", "oak"])[Y], dose=Y * 3)
    frame.to_parquet(tmp_path / folder, partition_cols=["kind", "dose"])
    (tmp_path / folder / "_SUCCESS").touch()
    table, order = read(tmp_path / folder, label="kind"), np.argsort(Y, kind="stable")
    np.testing.assert_array_equal(table.x[5:25], frame.drop(columns="kind").to_numpy()[order][5:25])
    assert table.labels.tolist() == frame["kind"][order].tolist()


def matlab_object(name, kind):
    """A variable as MATLAB saves a string, table or datetime: class 17, with three names and no dimensions."""

    def element(code, data):
        return struct.pack("<II", code, len(data)) + data + bytes(-len(data) % 8)

    def flags(number):
        return element(6, struct.pack("<II", number, 0))

    handle = element(14, flags(13) + element(5, struct.pack("<ii", 6, 1)) + element(1, b"") + element(6, bytes(24)))
    return element(14, flags(17) + b"".join(element(1, text.encode()) for text in (name, "MCOS", kind)) + handle)


def test_matlab_objects_do_not_spoil_the_arrays_beside_them(tmp_path):
    savemat(path := tmp_path / "t.mat", {"X": X, "y": Y})
    objects = [("species", "string"), ("notes", "table"), ("when", "datetime")]
    path.write_bytes(path.read_bytes() + b"".join(matlab_object(*one) for one in objects))
    np.testing.assert_array_equal(read(path, label="y").x, X)
    with pytest.raises(ValueError, match=r"'species' holds objects.*cellstr"):
        read(path, label="species")


@pytest.mark.parametrize("dtype", [">i4", ">f8", ">U3"])
def test_big_endian_variables_play_every_part(tmp_path, dtype):
    np.savez(tmp_path / "t.npz", X=X.astype(">f8"), y=Y.astype(dtype), t=X[:, 0].astype(">f8"))
    table = read(tmp_path / "t.npz", label="y", group="y", ids="y", targets="t")
    assert table.labels.tolist() == table.groups.tolist() == Y.tolist()
    np.testing.assert_array_equal(table.targets["t"], X[:, 0])


@pytest.mark.parametrize("extreme", [-5, 2**16, 2**31 - 1])
def test_integer_tiffs_stay_between_0_and_1(tmp_path, extreme):
    Image.fromarray(np.array([[0, 65535], [13107, 0]], np.int32)).save(tmp_path / "a.tif")
    np.testing.assert_allclose(read(tmp_path, patch=2).x, [[0, 1, 0.2, 0]])
    Image.fromarray(np.full((2, 2), extreme, np.int32)).save(tmp_path / "b.tif")
    with pytest.raises(ValueError, match=r"b\.tif: .*outside 0 to 65,535"):
        read(tmp_path, patch=2)


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_rows_with_a_no_data_code_are_left_out(tmp_path, suffix):
    frame = pd.DataFrame(X, columns=list("abct"), dtype="f4").assign(y=Y)
    frame.loc[7, "b"], frame.loc[0, "t"] = np.float32(-999.9), -9999
    getattr(frame, f"to_{suffix[1:]}")(path := tmp_path / f"t{suffix}", index=False)
    table = read(path, label="y", targets="t", no_data=[-9999, -999.9])
    np.testing.assert_allclose(table.x[:], np.delete(X, [0, 7], axis=0)[:, :3], rtol=1e-6)
    assert table.labels.tolist() == np.delete(Y, [0, 7]).tolist()
    assert table.notes == ("Left out 2 of 30 rows for holding the no-data code -9999 or -999.9.",)
    assert read(path, label="y", no_data=0).notes == ()
