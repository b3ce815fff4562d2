"""Delimited text and workbooks as people save them."""

import sys
import zipfile

import numpy as np
import openpyxl
import pytest

from jaxmi.errors import InputError
from jaxmi.io import read

CLEAN = "id,a,b,kind\n007,1.5,-2,NA\n010,0.25,3,cat\n011,4,1e-3,NA\n"
VALUES = [[1.5, -2], [0.25, 3], [4, 0.001]]


@pytest.fixture
def save(tmp_path):
    def save(content, name="data.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


def assert_clean(table):
    assert list(table.x.columns) == ["a", "b"]
    np.testing.assert_array_equal(table.x, VALUES)
    assert table.labels.tolist() == ["NA", "cat", "NA"]
    assert table.ids["id"].tolist() == ["007", "010", "011"]


FORMS = {
    "clean": CLEAN,
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": CLEAN.replace("1.5", '"1,5"').replace("0.25", '"0,25"'),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": "  " + CLEAN.replace(",", "   "),
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n,,,\n  \n"),
    "title": "Run 3, March\n\n" + CLEAN,
    "padded title": "Run 3,,,\n,,,\n" + CLEAN,
    "title over semicolons": "Run 3, March\n" + CLEAN.replace(",", ";").replace(".", ","),
    "padding": CLEAN.replace(",", " , ").replace("\n", "\u00a0\n"),
    "trailing delimiter": CLEAN.replace("\n", ",\n"),
    "margin": "".join(f",{line}\n" for line in CLEAN.splitlines()),
    "all quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "typeset minus": CLEAN.replace("-2", "−2"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_clean_table(save, form):
    assert_clean(read(save(FORMS[form]), label="kind", ids=["id"]))


def test_other_encodings_are_named_not_guessed(save):
    path = save(CLEAN.encode("utf-16"))
    with pytest.raises(ValueError, match="set encoding"):
        read(path)
    assert_clean(read(path, label="kind", ids="id", encoding="utf-16"))


def test_parts_and_description(save):
    table = read(
        save("a,b,t,g,junk,y\n.5,2,3,p,,1\n4,5,6,q,?,10\n7,8,9,p,,1\n"), label="y", targets="t", group="g", drop="junk"
    )
    assert table.targets["t"].tolist() == [3, 6, 9]
    assert table.groups.tolist() == ["p", "q", "p"]
    assert table.labels.tolist() == [1, 10, 1]
    assert table.describe() == "3 rows, 2 columns (a, b); 2 classes (1: 2, 10: 1); targets: t; 2 groups"


@pytest.mark.parametrize("labels", [["01", "1"], ["1.1", "1.10"], ["True", "None"]])
def test_labels_that_only_look_like_values_stay_text(save, labels):
    assert read(save("a,y\n5,{}\n3,{}\n".format(*labels)), label="y").labels.tolist() == labels


@pytest.mark.parametrize("names", ["400,410,420,430", "0,1,2,3", "1650.5,1600.5,1550.5,1500.5", "443,490,560,665"])
def test_wavelengths_are_a_header(tmp_path, names):
    x = np.random.default_rng(0).random((6, 4))
    np.savetxt(tmp_path / "s.csv", x, delimiter=",", header=names, comments="")
    table = read(tmp_path / "s.csv")
    assert list(table.x.columns) == names.split(",")
    np.testing.assert_allclose(table.x, x, rtol=1e-14)


def test_a_file_without_names_keeps_its_first_row(save, tmp_path):
    table = read(save("5.1,3.5,1.4,setosa\n4.9,3.0,1.4,setosa\n6.3,3.3,6.0,virginica\n"), label=-1)
    assert table.x[0].tolist() == [5.1, 3.5, 1.4]
    assert table.labels.tolist() == ["setosa", "setosa", "virginica"]
    x = np.random.default_rng(1).normal(size=(9, 3))
    np.savetxt(tmp_path / "x.txt", x, header="made by savetxt")
    np.testing.assert_allclose(read(tmp_path / "x.txt", drop="1").x, x[:, [0, 2]], rtol=1e-14)


LONG = "a,b,y\n" + "0.5,1.5,u\n" * 300
COUNTED = "n,a\n" + "".join(f"{n},0.{n}\n" for n in range(1, 7))
FAULTS = [
    ("a,b\n1,2\n\n3,\n5,6\n", {}, r"line 4, column 'b': the cell is empty"),
    ("a,b\n1,2\n3,x7\n5,6\n", {}, r"line 3, column 'b': 'x7' is not a number"),
    ("a,b\n1,2\n3,inf\n5,6\n", {}, r"line 3, column 'b': the value is infinite"),
    ("a,b\n1,2\n3,(2.5)\n5,6\n", {}, r"line 3, column 'b': '\(2.5\)' is not a number"),
    ("400,410,420\n90,800,300\n700,200,500\n", {}, r"line 1 could be column names"),
    ("1,NA\n3,4\n5,7\n", {}, r"line 1, column 1: 'NA' marks a missing value"),
    ("a,y\n1,u\n2,\n3,v\n", {"label": "y"}, r"line 3, column 'y': the cell is empty"),
    ('a,y\n1,"two\nlines"\nx,v\n3,v\n', {"label": "y"}, r"line 4, column 'a'"),
    ("a,b\n1,2\n3,4,5\n5,6\n", {}, r"line 3 has 3 cells but line 1 has 2"),
    ("a,b\nr1,1,2\nr2,3,4\n", {}, r"line 1 has 2 cells but line 2 has 3"),
    (LONG + "1,2,u,4,5\n", {"label": "y"}, r"line 302 has 5 cells"),
    (LONG + "1,2,u,4\n", {"label": "y"}, r"line 302 has 4 cells"),
    (LONG + "1,2", {"drop": "y"}, r"line 302 has 2 cells.*truncated"),
    (LONG + '1,2,"u\n1,2,u\n', {"label": "y"}, r"line 302 has a quote"),
    ("a,a\n1,2\n", {}, r"2 columns are called 'a'"),
    ("mass,Species\n1,u\n", {"label": "specie"}, r"did you mean 'Species'"),
    ("1,2\n4,3\n", {"label": "y"}, r"number from 0 to 1"),
    (",a\n0,1.5\n1,2.5\n", {}, r"'Unnamed: 0' has no name.*drop"),
    (COUNTED, {}, r"'n' counts the rows.*keep"),
    ("patient_id,a\n17,1.5\n4,2.5\n90,1\n", {}, r"'patient_id' looks like an ID"),
    ("a\tb\n1,234\t5\n2,500\t6\n", {}, r"line 2: '1,234'.*set decimal"),
    ("a;b\n1,5;5\n2.500;6\n", {}, r"line 3, column 'a': '2.500' is not a plain number"),
    ("443,490,560\n1,5,3\n4,2,2\n", {}, r"line 1 could be column names.*say which with header"),
    ("a,b\n", {}, r"no rows"),
    ("", {}, r"empty"),
]


@pytest.mark.parametrize(("content", "options", "message"), FAULTS, ids=[fault[2] for fault in FAULTS])
def test_faults_get_one_line_that_names_the_place(save, content, options, message):
    with pytest.raises(ValueError, match=rf"^\S*data\.csv: .*{message}[^\n]*\Z"):
        read(save(content), **options)


def test_arguments_can_be_respelled_but_the_users_backticks_cannot(save):
    with pytest.raises(InputError) as caught:
        read(save("`a`,b\n1,2\n`label`,3\n4,5\n", "`drop`.csv"))
    assert caught.value.arguments == ("label", "group", "ids", "drop")
    assert caught.value.spelled("--{}".format).endswith(
        "`drop`.csv: line 3, column '`a`': '`label`' is not a number; "
        "correct it, or name the column in --label, --group, --ids or --drop"
    )


def test_options_settle_what_is_unclear(save):
    assert read(save(COUNTED), keep="n").x.shape == (6, 2)
    assert read(save("a\tb\n1,234\t5\n"), decimal=",").x["a"].tolist() == [1.234]
    assert read(save("443,490,560\n1,5,3\n4,2,2\n"), header=True).x.shape == (2, 3)
    assert read(save("443,490,560\n1,5,3\n4,2,2\n"), header=False).x.shape == (3, 3)
    assert read(save("a:b\n1:2\n"), delimiter=":").x["b"].tolist() == [2]


def test_too_many_cells_are_refused(save, monkeypatch):
    monkeypatch.setattr("jaxmi.io.delimited.MAX_VALUES", 500)
    with pytest.raises(ValueError, match="903 cells is past the limit of 500"):
        read(save(LONG), label="y")


@pytest.fixture
def workbook(tmp_path):
    book = openpyxl.Workbook()
    rows = [["Run 3"], [], ["id", "a", "b", "kind"], [7, 1.5, -2, "NA"], [], ["010", " 0.25", 3, "cat"]]
    for row in [*rows, ["011", 4, 0.001, "NA"]]:
        book.active.append([None, *row])
    book.active["B4"].number_format = "000"
    book.create_sheet("blank")
    book.save(tmp_path / "data.xlsx")
    return tmp_path / "data.xlsx"


def test_workbook_gives_the_clean_table(workbook):
    assert_clean(read(workbook, label="kind", ids="id"))
    with pytest.raises(ValueError, match="line 4, column 'kind'"):
        read(workbook, ids="id")


def test_several_sheets_need_a_choice(workbook):
    book = openpyxl.load_workbook(workbook)
    book["blank"].append(["notes"])
    book.save(workbook)
    with pytest.raises(ValueError, match=r"Sheet, blank.*set sheet"):
        read(workbook)
    assert_clean(read(workbook, label="kind", ids="id", sheet="Sheet"))


def test_a_workbook_that_unpacks_too_far_is_refused(workbook, monkeypatch):
    with zipfile.ZipFile(workbook, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("filler", bytes(10**6))
    monkeypatch.setattr("jaxmi.io.excel.MAX_EXCEL_BYTES", 10**6)
    with pytest.raises(ValueError, match="unpacked bytes is past the limit"):
        read(workbook)


def test_a_missing_extra_gives_the_install_command(workbook, monkeypatch):
    monkeypatch.setitem(sys.modules, "openpyxl", None)
    with pytest.raises(ImportError, match="pip install openpyxl"):
        read(workbook)
