"""Spectra in columns, in folders and in JCAMP-DX, and images labelled by their folder."""

import sys

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from jaxmi.io import read

NM = np.r_[400:520:10]
X = np.random.default_rng(0).random((3, len(NM))).round(4)


def lines(*columns, sep=","):
    return "".join(sep.join(map(str, row)) + "\n" for row in zip(*columns, strict=True))


def save(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return path


HEADER, BODY = "Wavelength (nm),a,b,c\n", lines(NM, *X)
IN_COLUMNS = {
    "clean": HEADER + BODY,
    "semicolons": (HEADER + BODY).replace(",", ";").replace(".", ","),
    "preamble and footer": "Leaves\nScans,10\n" + HEADER + BODY + "\nOperator,AB\nEnd of data\n",
    "units below names": "Wavelength,a,b,c\nnm,R,R,R\n" + BODY,
    "units in cells": "Wavelength,a,b,c\n" + lines([f"{one} nm" for one in NM], *X),
    "a pair of columns each": "a,,b,,c,\n" + "Wavelength (nm),Abs," * 3 + "\n" + lines(NM, X[0], NM, X[1], NM, X[2]),
    "savetxt": "# wavelength_nm a b c\n" + BODY.replace(",", " "),
    "margin": "".join(f",{line}\n" for line in (HEADER + BODY).splitlines()),
    "pixel numbers": "Pixel," + HEADER + lines(range(len(NM)), NM, *X),
    "saved index": "," + HEADER + lines(range(len(NM)), NM, *X),
}


@pytest.mark.parametrize("form", IN_COLUMNS)
def test_spectra_in_columns_become_rows(tmp_path, form):
    table = read(save(tmp_path / "t.csv", IN_COLUMNS[form]), layout="columns")
    np.testing.assert_allclose(table.x, X)
    assert list(table.x.columns) == list(map(str, NM))
    assert table.ids["name"].tolist() == ["a", "b", "c"]
    assert (table.axis.values.tolist(), table.axis.name.title(), table.axis.unit) == (NM.tolist(), "Wavelength", "nm")


def test_rows_beside_the_names_play_parts(tmp_path):
    path = save(tmp_path / "t.csv", HEADER + "species,oak,elm,oak\n" + BODY + "water,0.5,0.25,1\n")
    table = read(path, label="species", targets="water", drop="400")
    np.testing.assert_allclose(table.x, X[:, 1:])
    assert table.axis.values[0] == 410
    assert table.labels.tolist() == ["oak", "elm", "oak"]
    assert table.targets["water"].tolist() == [0.5, 0.25, 1]
    assert read(path, drop=["b", "Wavelength (nm)"]).ids["name"].tolist() == ["a", "c"]


def test_a_table_sorted_by_a_wavelength_keeps_its_rows(tmp_path):
    path = save(tmp_path / "t.csv", "wavelength,power,kind\n" + lines(NM, X[0], [0, 1] * 6))
    assert read(path, label="kind").x.shape == (12, 2)


def test_an_array_may_hold_its_wavelengths_in_its_first_column(tmp_path):
    np.save(tmp_path / "t.npy", np.column_stack([NM, X.T]))
    table = read(tmp_path / "t.npy", layout="columns")
    np.testing.assert_array_equal(table.x, X)
    np.testing.assert_array_equal(table.axis.values, NM)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (str(X[1, 0]), "n/a", r"line 2, column 'b': 'n/a' marks a missing"),
        (str(X[0, 0]), "high", r"line 2, column 'a': 'high' is not a number"),
        (str(X[1, 5]), "", r"'b' has no value at 450"),
        ("400,", "about 400,", r"line 2, .*'about 400' is not a number"),
        ("400,", ",", r"line 2, .*the wavelength is missing"),
        ("400,", "inf,", r"line 2, .*'inf' is not a number"),
        ("510,", "#REF!,", r"line 13, .*is not a number"),
        ("450,", ",", r"line 7, .*the wavelength is missing"),
        ("450,", "440,", r"2 columns are called '440'"),
    ],
)
def test_a_bad_cell_is_never_skipped(tmp_path, old, new, message):
    with pytest.raises(ValueError, match=message):
        read(save(tmp_path / "t.csv", HEADER + BODY.replace(old, new, 1)), layout="columns")


@pytest.mark.parametrize(
    ("names", "axis"),
    [
        ("400 nm,410 nm", ([400, 410], "Wavelength", "nm")),
        ("X1650.5,X1600", ([1650.5, 1600], None, None)),
        ("900cm-1,800cm-1", ([900, 800], "Wavenumber", "1/cm")),
        ("band1,band2", None),
        ("400,mass", None),
    ],
)
def test_column_names_give_the_axis(tmp_path, names, axis):
    found = read(save(tmp_path / "t.csv", f"{names}\n0.5,0.1\n0.2,0.3\n"), header=True).take([0]).axis
    assert (found and (found.values.tolist(), found.name, found.unit)) == axis


FILES = ["elm/tree 1/a.txt", "oak/tree 1/b.csv", "oak/tree 2/c.dpt"]


@pytest.fixture
def folder(tmp_path):
    preamble = "".join(f"Setting {at}: on, or off\n" for at in range(5)) + ">>>>>Begin Spectral Data<<<<<\n"
    save(tmp_path / FILES[0], preamble + lines(NM, X[0], sep="\t").replace(".", ",") + ">>>>>End<<<<<\n")
    save(tmp_path / FILES[1], "nm,R\r\n" + lines(NM, X[1]))
    save(tmp_path / FILES[2], lines(NM[::-1], X[2, ::-1], sep="  "))
    for junk in ("README.txt", ".DS_Store", "__MACOSX/oak/b.csv", "oak/~$b.xlsx"):
        save(tmp_path / junk, "junk")
    return tmp_path


def test_a_folder_has_a_spectrum_in_each_file(folder):
    table = read(folder, label="folder", group="subfolder")
    np.testing.assert_allclose(table.x, X)
    assert table.labels.tolist() == ["elm", "oak", "oak"]
    assert table.groups.tolist() == ["elm/tree 1", "oak/tree 1", "oak/tree 2"]
    assert (table.ids["name"].tolist(), table.notes) == (FILES, ())


def test_annotations_give_files_their_parts(folder):
    sheet = save(folder / "lab.csv", "Run 3\nfat;sample;batch\n1,5;c;2\n2,5;a.txt;1\n4;oak\\tree 1\\b.csv;1\n9;z;3\n")
    table = read(folder, annotations=sheet, targets="fat", group="batch")
    assert (table.targets["fat"].tolist(), table.groups.tolist()) == ([2.5, 4, 1.5], [1, 1, 2])
    save(folder / "d.csv", lines(NM, X[0]))
    with pytest.raises(ValueError, match=r"lab\.csv: no row is for 'd\.csv'"):
        read(folder, annotations=sheet, targets="fat")


def test_a_shifted_grid_is_interpolated_and_a_short_one_is_refused(folder):
    save(folder / "oak/d.csv", lines(NM + 1, NM + 1.5))
    table = read(folder)
    np.testing.assert_allclose(table.x.iloc[1], NM[1:] + 0.5)
    assert table.notes[0].startswith("Interpolated 1 of 4 spectra")
    save(folder / "oak/d.csv", lines(NM[:6], X[0, :6]))
    with pytest.raises(ValueError, match=r"'oak/d\.csv' runs from 400 to 450"):
        read(folder)


def test_a_no_data_code_survives_interpolation(folder):
    save(folder / "oak/d.csv", lines(NM + 1, np.where(NM == 450, -9999, X[0])))
    assert read(folder, no_data=-9999).ids["name"].tolist() == FILES
    assert len(read(folder, no_data=-9999, drop=[450, 460]).x) == 4


def test_a_file_of_several_columns_needs_a_choice(tmp_path):
    save(tmp_path / "a.csv", "Wavelength,Dark,Counts\n" + lines(NM, X[0], X[1]))
    with pytest.raises(ValueError, match=r"a\.csv: several columns hold values \(Dark, Counts\)"):
        read(tmp_path)
    np.testing.assert_allclose(read(tmp_path, drop="Dark").x, X[1:2])
    with pytest.raises(ValueError, match=r"'a\.csv' has no folder"):
        read(tmp_path, drop="Dark", label="folder")


def jcamp(title, data="400 10 12 14\n430 14 11-3\n", form="XYDATA=(X++(Y..Y))", unit="ABSORBANCE"):
    records = f"TITLE={title}|JCAMP-DX=4.24 $$ by hand|XUNITS=1/CM|YUNITS={unit}|XFACTOR=1|YFACTOR=0.5 $$ half"
    records += f"|FIRSTX=400|LASTX=450|NPOINTS=6|$KIND=oil|{form}"
    return "".join(f"##{record}\n" for record in records.split("|")) + data + "##END=\n"


JCAMP = {
    "plain": jcamp("a"),
    "compressed": jcamp("a", "400A0KT%\n430A4lj4\n450c\n"),
    "pairs": jcamp("a", "400,10; 410,12; 420,14\n430,14; 440,11; 450,-3\n", "XYPOINTS=(XY..XY)"),
    "windows": "\ufeff" + jcamp("a").replace("\n", "\r\n") + "\x1a",
    "two blocks": jcamp("a") + jcamp("b"),
    "linked": "##TITLE=set\n##DATA TYPE=LINK\n##BLOCKS=2\n" + jcamp("a") + jcamp("b") + "##END=\n",
}


@pytest.mark.parametrize("form", JCAMP)
def test_jcamp_dx(tmp_path, capsys, form):
    table = read(save(tmp_path / "t.jdx", JCAMP[form]), label="$kind")
    names = ["a", "b"] if form in ("two blocks", "linked") else ["a"]
    assert table.x.to_numpy().tolist() == [[5, 6, 7, 7, 5.5, -1.5]] * len(names)
    assert (table.ids["name"].tolist(), table.labels[0]) == (names, "oil")
    assert (table.axis.values[-1], table.axis.name, table.axis.unit) == (450, "Wavenumber", "1/cm")
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (jcamp("a")[:-12], "truncated"),
        (jcamp("a", "400 10 12 14\n"), "3 values were read of 6"),
        (jcamp("a", "400A0KT%\n430A5lj4\n450c\n"), "fail their check"),
        (jcamp("a", "400,1\n", "PEAK TABLE=(XY..XY)"), "peak tables"),
        (jcamp("a") + jcamp("b", unit="TRANSMITTANCE"), "'b' is in transmittance but 'a' is in absorbance"),
    ],
)
def test_bad_jcamp_dx_is_refused(tmp_path, text, message):
    with pytest.raises(ValueError, match=message):
        read(save(tmp_path / "t.dx", text))


def test_a_missing_jcamp_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "jcamp", None)
    with pytest.raises(ImportError, match="pip install jcamp"):
        read(save(tmp_path / "t.jdx", jcamp("a")))


def test_images_are_labelled_by_folder_whole_or_in_patches(tmp_path):
    images = np.random.default_rng(0).integers(256, size=(3, 4, 6), dtype=np.uint8)
    names = ["cat/1.png", "cat/2.png", "dog/1.png"]
    for name, image in zip(names, images, strict=True):
        Image.fromarray(image).save(save(tmp_path / name, ""))
    table = read(tmp_path, label="folder")
    np.testing.assert_allclose(table.x, images.reshape(3, -1) / 255, atol=1e-6)
    assert (table.image_shape, table.labels.tolist()) == ((4, 6), ["cat", "cat", "dog"])
    pd.testing.assert_frame_equal(table.ids, pd.DataFrame({"file": names}), check_dtype=False)
    patches = read(tmp_path, label="folder", patch=2)
    assert patches.labels.tolist() == ["cat"] * 12 + ["dog"] * 6
    assert patches.groups.tolist() == np.repeat(names, 6).tolist()
    assert read(tmp_path, patch=2).labels is None
    with pytest.raises(ValueError, match="no columns to leave out"):
        read(tmp_path, drop="cat/1.png")
    Image.new("L", (4, 6)).save(tmp_path / "dog/2.png")
    with pytest.raises(ValueError, match=r"2\.png: 4 x 6 pixels is not the size of cat/1\.png.*set patch"):
        read(tmp_path)


@pytest.mark.parametrize("row", ["{},1,,2", "{},1,2", "{},1,2,"])
def test_a_titled_column_without_values_is_named(tmp_path, row):
    path, empty = tmp_path / "leaves.csv", "elm" if ",," in row else "fir"
    path.write_text("\n".join(["Wavelength,oak,elm,fir", *map(row.format, (400, 410, 420, 430))]))
    table = read(path)
    assert table.x.shape == (2, 4)
    assert table.notes == (f"Skipped 1 with a title but no values: {empty!r}.",)
    assert not read(path, drop=empty).notes
