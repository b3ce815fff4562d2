"""Curves as makers publish them."""

import numpy as np
import pandas as pd
import pytest

from jaxmi.io import Axis, read_curves

AXIS = np.array([425, 500, 450, 575])
ROWS = [[0.2, 0.5, 0.3, 0.8], [0.7, 0.4, 0.6, 0.1]]
DOWN = "Wavelength (nm),FB-1,FB-2\n400,0.1,0.8\n500,0.5,0.4\n600,0.9,0\n"
ACROSS = "Part number,400,500,600\nFB-1,0.1,0.5,0.9\nFB-2,0.8,0.4,0\n"
FORMS = {
    "down": DOWN,
    "across": ACROSS,
    "per cent": "nm,FB-1,FB-2\n400,10,80\n500,50,40\n600,90,0\n",
    "per cent signs": "Part,400 nm,500 nm,600 nm\nFB-1,10%,50%,90%\nFB-2,80%,40%,0%\n",
    "units row": "Filters, 2020\nWavelength,FB-1,FB-2\nnm,%T,%T\n600,90,0\n500,50,40\n400,10,80\nTypical values\n",
    "microns": "Wavelength (µm),FB-1,FB-2\n0.4,0.1,0.8\n0.5,0.5,0.4\n0.6,0.9,0\n",
    "wavelengths last": "FB-1,FB-2,nm\n10,80,400\n50,40,500\n90,0,600\n",
    "no title": ",FB-1,FB-2\n400,0.1,0.8\n500,0.5,0.4\n600,0.9,0\n",
    "gaps": "nm,FB-1,FB-2\n300,,0.8\n400,0.1,0.8\n500,,0.4\n550,0.7,\n600,0.9,0\n",
    "own grids": "nm,FB-1,nm,FB-2\n400,0.1,400,0.8\n600,0.9,450,0.6\n,,600,0\n",
    "stacked": "Part,Wavelength,T\nFB-1,400,0.1\nFB-1,600,0.9\nFB-2,400,0.8\n,500,0.4\n,600,0\n",
    "described": "Maker,Model,Notes,400,500,600\nAcme,FB-1,red,0.1,0.5,0.9\nAcme,FB-2,,0.8,0.4,0\n",
    "semicolons": ACROSS.replace(",", ";").replace(".", ","),
    "remarks": ",,Wavelength (nm),FB-1,FB-2\nItem #,FB,400,0.1,0.8\n,,500,0.5,0.4\nTypical,,600,0.9,0\n",
}


@pytest.fixture
def save(tmp_path):
    def save(text, name="curves.csv"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return save


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_curves(save, form):
    rows, names, costs = read_curves(save(FORMS[form]), AXIS)
    np.testing.assert_allclose(rows, ROWS)
    assert (names, costs) == (["FB-1", "FB-2"], None)


@pytest.mark.parametrize(
    "text",
    [
        "Part,Price (USD),400,500,600\n084,$12.50,0.1,0.5,0.9\n085,$80,0.8,0.4,0\n",
        "SKU,400,500,600,Cost\n084,0.1,0.5,0.9,12.5\n085,0.8,0.4,0,80\n",
        "nm;084;085\nCost;12,50 €;80 €\n400;0,1;0,8\n500;0,5;0,4\n600;0,9;0\n",
        "Part,Cost,nm,T\n084,12.5,400,0.1\n084,12.5,600,0.9\n085,80,400,0.8\n085,80,600,0\n",
    ],
)
def test_costs_and_part_numbers_are_kept(save, text):
    rows, names, costs = read_curves(save(text), AXIS)
    np.testing.assert_allclose(rows, ROWS)
    assert (names, costs.tolist()) == (["084", "085"], [12.5, 80])


def test_a_folder_has_a_curve_in_each_file(save, tmp_path):
    save("400\t0.1\n600\t0.9\n", "FB-1.txt")
    pd.DataFrame({"Wavelength (nm)": [400, 600], "% Transmission": [80, 0]}).to_excel(tmp_path / "FB-2.xlsx")
    rows, names, _ = read_curves(tmp_path, AXIS)
    np.testing.assert_allclose(rows, ROWS)
    assert names == ["FB-1", "FB-2"]


def test_units_are_converted(save):
    np.testing.assert_allclose(read_curves(save(DOWN), Axis(1e7 / AXIS, unit="1/cm")).rows, ROWS)
    np.testing.assert_allclose(read_curves(save(DOWN), AXIS / 1000).rows, ROWS)
    np.testing.assert_allclose(read_curves(save("nm,OD\n400,2\n600,2\n"), AXIS).rows, 0.01)
    np.testing.assert_allclose(read_curves(save("nm,lamp\n400,900\n600,900\n"), AXIS).rows, 900)
    np.testing.assert_allclose(read_curves(save("nm,gain\n400,9\n600,9\n"), AXIS, percent=False).rows, 9)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (DOWN.replace("0.9,0", "0.9,"), r"'FB-2' was measured from 400 to 500 nm, but the data runs from 425 to 575"),
        (ACROSS.replace("0.4", "high"), r"line 3, cell 3: 'high' is not a number"),
        (ACROSS.replace("FB-2", "FB-1"), r"2 curves are called 'FB-1'"),
        (ACROSS + "FB-3,n/a,n/a,n/a\n", r"line 4"),
        (DOWN + "600,0.2,0\n", r"'FB-1' has two values at 600"),
        ("nm,T (%)\n400,0.1\n600,0.9\n", r"marked % but none is above 1.*percent"),
        (",450,500,550\n400,0,0,1\n500,0,1,0\n600,1,0,0\n", r"down or across.*layout"),
        ("Part,Cost,400,500,600\nFB-1,,0.1,0.5,0.9\n", r"the cost of 'FB-1': the cell is empty"),
        ('Part,Cost,400,500,600\nFB-1,"1,200",0.1,0.5,0.9\n', r"the cost of 'FB-1': '1,200' could have a decimal mark"),
    ],
)
def test_faults_are_named(save, text, message):
    with pytest.raises(ValueError, match=rf"curves\.csv: .*{message}"):
        read_curves(save(text), AXIS)


@pytest.mark.parametrize(
    "text",
    [
        "nm,A,B,C\n400,0.1,,0.3\n500,0.2,,0.4\n600,0.3,,0.5\n",
        "Part,Price,400,500,600\nA,5,0.1,0.2,0.3\nB,6,,,\nC,7,0.3,0.4,0.5\n",
        "Part,nm,T\nA,400,0.1\nA,500,0.2\nA,600,0.3\nB,,\nC,400,0.3\nC,500,0.4\nC,600,0.5\n",
    ],
)
def test_a_part_without_values_is_skipped_with_a_warning(tmp_path, text):
    (tmp_path / "maker.csv").write_text(text)
    with pytest.warns(UserWarning, match="no values: 'B'"):
        assert read_curves(tmp_path / "maker.csv", [400, 600]).names == ["A", "C"]
