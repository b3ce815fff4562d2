"""Hyperspectral cubes and their maps."""

import sys

import numpy as np
import pytest
import tifffile
from PIL import Image
from scipy.io import savemat
from spectral.io import envi

from jaxmi.io import read, split

RANDOM = np.random.default_rng(0)
CUBE = RANDOM.integers(1, 5000, size=(20, 24, 7)).astype(np.int16)
MAP = RANDOM.integers(4, size=(20, 24)).astype(np.uint8)
NM = [450, 500, 550, 600, 650, 700.5, 750]
FIRST = np.moveaxis(CUBE, 2, 0)


def save_envi(path, cube=CUBE, metadata=None, **options):
    about = {"wavelength": NM, "wavelength units": "Nanometers"} | (metadata or {})
    envi.save_image(str(path), cube, metadata=about, **options)


def save_pages(path):
    for band in FIRST:
        tifffile.imwrite(path, band, append=True)


SAVERS = {
    "bsq.hdr": lambda path: save_envi(path, interleave="bsq"),
    "bil.hdr": lambda path: save_envi(path, interleave="bil", byteorder=1, ext=".raw"),
    "data.img": lambda path: save_envi(path.with_suffix(".hdr"), interleave="bip"),
    "last.npy": lambda path: np.save(path, CUBE),
    "first.npy": lambda path: np.save(path, FIRST),
    "cube.mat": lambda path: savemat(path, {"scene": CUBE, "dark": CUBE[0]}),
    "pixels.tif": lambda path: tifffile.imwrite(path, CUBE, planarconfig="contig", compression="lzw"),
    "planes.tif": lambda path: tifffile.imwrite(path, FIRST, planarconfig="separate", tile=(16, 16)),
    "imagej.tif": lambda path: tifffile.imwrite(path, FIRST, imagej=True),
    "array.tif": lambda path: tifffile.imwrite(path, CUBE),
    "pages.tiff": save_pages,
}


@pytest.mark.parametrize("name", SAVERS)
def test_every_format_gives_the_labelled_pixels(tmp_path, name):
    SAVERS[name](tmp_path / name)
    np.save(tmp_path / "map.npy", MAP)
    table = read(tmp_path / name, label=tmp_path / "map.npy")
    np.testing.assert_array_equal(table.x, CUBE[MAP > 0])
    np.testing.assert_array_equal(table.labels, MAP[MAP > 0])
    np.testing.assert_array_equal(table.ids, np.argwhere(MAP))
    assert f"Skipped {(MAP == 0).sum()} unlabelled pixels (marked 0)." in table.notes


def save_palette(path):
    image = Image.fromarray(MAP)
    image.putpalette([9, 9, 9, 255, 0, 0, 0, 255, 0, 0, 0, 255])
    image.save(path)


NAMES = ["Unclassified", "corn", "soy", "wood"]
MAPS = {
    "palette.png": (save_palette, [1, 2, 3]),
    "colour.png": (
        lambda path: Image.fromarray(255 * np.eye(4, dtype="u1")[MAP, 1:]).save(path),
        ["#ff0000", "#00ff00", "#0000ff"],
    ),
    "map.tif": (lambda path: tifffile.imwrite(path, np.where(MAP, MAP, 255).astype("u1")), [1, 2, 3]),
    "map.mat": (lambda path: savemat(path, {"gt": np.where(MAP, MAP, np.nan)}), [1, 2, 3]),
    "map.csv": (lambda path: np.savetxt(path, MAP.astype(int) - 1, "%d", ","), [0, 1, 2]),
    "map.hdr": (lambda path: envi.save_classification(str(path), MAP, class_names=NAMES), NAMES[1:]),
}


@pytest.mark.parametrize("name", MAPS)
def test_every_kind_of_map_gives_the_classes(tmp_path, name):
    save, classes = MAPS[name]
    save(tmp_path / name)
    np.save(tmp_path / "cube.npy", CUBE)
    assert read(tmp_path / "cube.npy", label=name).labels.tolist() == [classes[at - 1] for at in MAP[MAP > 0]]


def test_variables_give_maps_and_wavelengths(tmp_path):
    savemat(path := tmp_path / "c.mat", {"c": FIRST, "gt": MAP, "field": MAP // 2, "wet": MAP / 7, "wl_nm": NM})
    table = read(path, label="gt", group="field", targets="wet", drop="500", unlabelled=3)
    np.testing.assert_array_equal(table.x, np.delete(CUBE[MAP < 3], 1, axis=1))
    np.testing.assert_array_equal(table.groups, MAP[MAP < 3] // 2)
    np.testing.assert_array_equal(table.targets["wet"], MAP[MAP < 3] / 7)
    assert (table.axis.values.tolist(), table.axis.unit) == (NM[:1] + NM[2:], "nm")
    assert read(path).x.shape == read(path, targets="wet").x.shape == (480, 7)


def test_targets_from_one_file_keep_their_names_and_lose_their_no_data(tmp_path):
    np.save(tmp_path / "cube.npy", CUBE)
    savemat(tmp_path / "maps.mat", {"wet": np.where(MAP, MAP / 7, -9999), "dry": MAP - 1.0})
    table = read(tmp_path / "cube.npy", targets=["maps.mat:wet", "maps.mat:dry"], no_data=[-9999, 0])
    assert table.targets.to_dict("list") == {"wet": list(MAP[MAP > 0] / 7), "dry": list(MAP[MAP > 0] - 1.0)}


def test_a_label_for_each_image_means_a_stack(tmp_path):
    np.savez(tmp_path / "s.npz", images=CUBE, y=MAP[:, 0])
    assert read(tmp_path / "s.npz", label="y").image_shape == (24, 7)


def test_an_envi_header_is_followed(tmp_path):
    cube = CUBE.copy()
    cube[0], cube[5, 5, 2], cube[..., 6], cube[7, 7, 1] = -9999, -9999, -9999, -9999
    about = {"data ignore value": -9999, "reflectance scale factor": 10000, "bbl": [1, 0, 1, 1, 1, 1, 1]}
    save_envi(tmp_path / "c.hdr", cube, about)
    table = read(tmp_path / "c.hdr")
    expected = np.delete(CUBE.reshape(-1, 7), [*range(24), 125], axis=0)[:, [0, 2, 3, 4, 5]]
    np.testing.assert_allclose(table.x, expected / 10000, rtol=1e-6)
    assert list(table.x.columns) == ["450", "550", "600", "650", "700.5"]
    assert table.axis[1:] == ("Wavelength", "nm")
    assert "Left out 25 pixels that hold no data." in table.notes


def test_geotiff_gives_wavelengths_scales_and_a_no_data_value_of_zero(tmp_path):
    cube = CUBE.copy()
    cube[0], cube[5, 5, 2] = 0, 0
    items = "".join(f'<Item name="DESCRIPTION" sample="{at}">{one} nm</Item>' for at, one in enumerate(NM))
    items += '<Item name="OFFSET" sample="1" role="offset">-3</Item><Item name="SCALE" sample="1" role="scale">2</Item>'
    tags = [(42113, "s", 0, "0", True), (42112, "s", 0, f"<GDALMetadata>{items}</GDALMetadata>", True)]
    tifffile.imwrite(tmp_path / "c.tif", cube, planarconfig="contig", extratags=tags, metadata=None)
    table = read(tmp_path / "c.tif")
    cube[..., 1] = 2 * cube[..., 1] - 3
    np.testing.assert_array_equal(table.x, cube[1:].reshape(-1, 7))
    assert (table.axis.values.tolist(), table.axis.unit) == (NM, "nm")


def test_nan_and_declared_codes_are_left_out_of_a_streamed_cube(tmp_path, monkeypatch):
    monkeypatch.setattr("jaxmi.io.cubes.IN_MEMORY_VALUES", 100)
    monkeypatch.setattr("jaxmi.io.rows.BLOCK_VALUES", 100)
    cube = CUBE.astype(">f4")
    cube[0, 0, 3], cube[0, 1] = np.nan, -1
    np.save(tmp_path / "c.npy", cube)
    x = read(tmp_path / "c.npy", layout="bands-last", no_data=-1).x
    assert not isinstance(x, np.ndarray)
    np.testing.assert_array_equal(x[3:300], CUBE.reshape(-1, 7)[5:302])


def test_pixels_are_held_out_in_square_blocks(tmp_path):
    save_envi(tmp_path / "c.hdr")
    train, test = split(read(tmp_path / "c.hdr", block=6))
    blocks = [set(map(tuple, part.ids.to_numpy() // 6)) for part in (train, test)]
    assert not blocks[0] & blocks[1]
    assert len(blocks[0]) + len(blocks[1]) == 16


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (MAP.T, "transpose the map"),
        (MAP[1:], r"shape \(19, 24\)"),
        (MAP / 2, "no class.*targets"),
        (0 * MAP, "no pixel is labelled"),
        (np.where(MAP == 3, 255, MAP), "either 0 or 255.*set unlabelled"),
    ],
)
def test_a_map_that_does_not_fit_is_refused(tmp_path, labels, message):
    save_envi(tmp_path / "c.hdr")
    np.save(tmp_path / "map.npy", labels)
    with pytest.raises(ValueError, match=message):
        read(tmp_path / "c.hdr", label="map.npy")


def test_unclear_or_damaged_cubes_are_refused(tmp_path):
    tifffile.imwrite(tmp_path / "c.tif", CUBE)
    with pytest.raises(ValueError, match="set layout to bands-first or bands-last"):
        read(tmp_path / "c.tif")
    save_envi(tmp_path / "c.hdr")
    (tmp_path / "c.img").write_bytes(bytes(100))
    with pytest.raises(ValueError, match="describes 6,720 bytes but the data has 100"):
        read(tmp_path / "c.hdr")
    (tmp_path / "c.img").unlink()
    with pytest.raises(ValueError, match="no data file"):
        read(tmp_path / "c.hdr")


def test_a_spectral_library_has_a_row_for_each_spectrum(tmp_path):
    envi.SpectralLibrary(CUBE[0, :2], {"wavelength": NM, "spectra names": ["clay", "sand"]}).save(str(tmp_path / "s"))
    table = read(tmp_path / "s.sli", label="name")
    np.testing.assert_array_equal(table.x, CUBE[0, :2])
    assert table.labels.tolist() == ["clay", "sand"]


@pytest.mark.parametrize(("name", "module"), [("bsq.hdr", "spectral.io.envi"), ("pixels.tif", "tifffile")])
def test_a_missing_extra_is_named(tmp_path, monkeypatch, name, module):
    SAVERS[name](tmp_path / name)
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ImportError, match=f"pip install {module.partition('.')[0]}"):
        read(tmp_path / name)
