"""Detectors, parts, sites and makers' curves: what each option turns into, and what a mistake is told."""

import sys

import numpy as np
import pandas as pd
import pytest
from cli_cases import COLUMNS, QUICK, TREES, jaxmi_command, trees

import jaxmi

TRAIN = f"train {TREES} --measurements 2 --out run"
BOX = f"{TRAIN} --constraint box"
SELECT = f"{TRAIN} --constraint select --read-noise 1"
PARTS = f"{TRAIN} --catalogue maker.csv --read-noise 1"
OWN = """
import jax.numpy as jnp, numpy as np, jaxmi

class Saturation(jaxmi.AbstractEffect):
    def __call__(self, values, normals, signal):
        return 50 * jnp.tanh(values / 50)

edges = jaxmi.Parametric(lambda at: 1 / (1 + jnp.exp(at[:, None] - np.arange(6))), [1.0, 3.0])
"""


@pytest.fixture(autouse=True)
def files(here, monkeypatch):
    rows = ["Part,Price ($),350,500,700", "A-1,10,0,30,70", "A-2,25,90,60,20", "B,40,50,50,50"]
    (here / "maker.csv").write_text("\n".join(rows))
    (here / "lab_code.py").write_text(OWN)
    monkeypatch.syspath_prepend(here)
    yield
    sys.modules.pop("lab_code", None)


def lit():
    table = trees()
    table[COLUMNS] = table[COLUMNS].abs()
    table.to_csv("trees.csv", index=False)


def test_a_datasheet_becomes_effects(asked):
    sheet = "--read-noise 5 --dark-signal 2 --quantum 3 --bits 10 --full-scale 14000 --light 500 --brightness 0.5,2"
    built = "--gain-error 3% --shift 25nm --entry-error 0.01 --source-noise 0.5 --shared-exposure"
    arguments = asked(f"{BOX} {sheet} {built} --effect lab_code:Saturation")
    source, *effects, own, light = arguments["effects"]
    assert effects == [
        jaxmi.Tolerance(0.03, 0.5, 0.01),
        jaxmi.Gain(0.5, 2),
        jaxmi.SharedExposure(),
        jaxmi.Shot(3, dark=2),
        jaxmi.Quantiser(10, 0, 14000),
    ]
    assert (arguments["noise_cov"], source.root, light.level, type(own).__name__) == (25, 0.5, 500, "Saturation")


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--constraint box --shot-noise", lambda: jaxmi.Shot()),
        ("--constraint orthonormal --paired", lambda: jaxmi.Shot(paired=True)),
        ("--snr-db 10 --bits 3", lambda: jaxmi.Quantiser(3)),
        ("--constraint binary --signed --bits 8 --full-scale 9", lambda: jaxmi.Quantiser(8, -9, 9)),
        ("--constraint box --bits 8 --full-scale -1,9", lambda: jaxmi.Quantiser(8, -1, 9)),
        ("--snr-db 10 --shift 0.1um", lambda: jaxmi.Tolerance(shift=2)),
    ],
)
def test_one_effect_needs_no_other(asked, options, expected):
    arguments = asked(f"{TRAIN} {options}")
    assert (arguments["effects"], arguments["noise_cov"]) == ([expected()], None)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        (f"{BOX} --gain-error 3%", "together with a noise"),
        (f"{BOX} --read-noise 0", "together with a noise"),
        (f"{BOX} --read-noise -1", "--read-noise must not be negative"),
        (f"{BOX} --read-noise 1 --noise-std 1", "--noise-std or --read-noise, not both"),
        (f"{BOX} --bits 8 --gain-error 3", "--gain-error takes a share below 1"),
        (f"{BOX} --bits 8 --shift 2mm", "--shift takes a distance"),
        (f"{BOX} --bits 8 --shift 500", "--shift is 500, but the data runs from 400 to 650"),
        (f"{BOX} --bits 4096", "--bits is 4,096"),
        (f"{BOX} --shot-noise --full-scale 9", "Give its --bits"),
        (f"{BOX} --bits 8 --full-scale 5,1", "--full-scale takes"),
        (f"{BOX} --bits 8 --full-scale 1e6,2e6", "Give --full-scale in their units"),
        (f"{BOX} --shot-noise --light 1e-4", "scale it to electrons with --light"),
        (f"{BOX} --dark-signal -1", "--dark-signal must not be negative"),
        (f"{BOX} --shot-noise --brightness 2", "A known factor is --light"),
        (f"{BOX} --shot-noise --shares 1,2,3", "--shares has 3 values"),
        (f"{BOX} --shot-noise --source-noise 1,2", "--source-noise 1,2 has 2 values"),
        (f"{BOX} --effect lab_code:Saturate", "--effect lab_code:Saturate"),
        (f"{BOX} --effect lab_code:edges", "must name an AbstractEffect"),
        (f"{BOX} --shot-noise --decoders netwrk", "--decoders must be one of"),
        (f"{BOX} --shot-noise --compare maker.csv --percent", "--compare has 3 rows"),
        (f"{BOX} --shot-noise --gain maker.csv --percent", "holds 3 curves"),
        (f"{BOX} --shot-noise --units kind=g", "--units takes one unit"),
        (f"{BOX} --shot-noise --wavelengths 1:5", "--wavelengths has 5"),
        (f"{PARTS} --wavelengths 300:800:100", "measured from 350 to 700, but the data runs from 300 to 800"),
        (f"{PARTS} --require A2", "did you mean 'A-2'"),
        (f"{PARTS} --require B --forbid B", "part B is in both"),
        (f"{PARTS} --budget 30", "cost 35, past the --budget"),
        (f"{PARTS} --constraint box", "--catalogue goes with --constraint catalogue"),
        (f"{TRAIN} --constraint catalogue --bits 8", "as --catalogue"),
        (f"{TRAIN} --constraint bandpasses --bits 8 --widest 0.1", "--widest is 0.1"),
        (f"{TRAIN} --constraint lab_code:edges --bits 8 --measurements 3", "--constraint must give A of shape (3, 6)"),
        (f"{SELECT} --sensors 4", "runs of 4"),
        (f"{SELECT} --spacing 300", "--spacing was found to leave room for only 1"),
        (f"{SELECT} --positions 1:6 --spacing 2nm", "--spacing 2nm has a unit"),
        (f"{SELECT} --folds 301", "--folds is 301, but the 300 rows fill only 300"),
        (f"sweep {TREES} --measurements 3 --constraint box --noise-std 1,2 --out run", "use --read-noise"),
        (f"evaluate {TREES} --design old --bits 8", "--bits goes with --matrix"),
        (f"evaluate {TREES} --design old --folds 3", "--folds makes a design"),
    ],
)
def test_a_mistake_names_its_flag(here, line, words):
    lit()
    result = jaxmi_command(line)
    assert result.refuses(words), result.err
    assert not (here / "run").exists()


def test_a_catalogue_has_its_makers_names_and_prices(asked):
    parts = asked(f"{PARTS} --budget 60 --require A-1 --forbid B")["constraint"]
    assert (parts.names, parts.costs.tolist(), parts.budget) == (("A-1", "A-2", "B"), [10, 25, 40], 60)
    assert (parts.required, parts.forbidden) == ((0,), (2,))
    np.testing.assert_allclose(parts.rows[0], np.arange(1, 7) / 10)


def test_a_catalogue_of_masks_needs_no_wavelengths(asked):
    trees().rename(columns=dict(zip(COLUMNS, "abcdef", strict=True))).to_csv("trees.csv", index=False)
    assert jaxmi_command(PARTS).refuses("--wavelengths")
    assert asked(f"{PARTS} --wavelengths 400:650:50")["constraint"].rows.shape == (3, 6)
    pd.DataFrame(np.eye(6)[:3], columns=list("fedcba")).assign(mask=list("xyz"), usd=[5, 1, 2]).to_csv(
        "maker.csv", index=False
    )
    masks = asked(f"{PARTS} --part-column mask --cost-column usd --budget 6")["constraint"]
    assert (masks.names, masks.costs.tolist(), masks.rows.argmax(1).tolist()) == (tuple("xyz"), [5, 1, 2], [5, 4, 3])
    assert asked(f"{PARTS} --part-column mask --cost-column usd --percent")["constraint"].rows.max() == 0.01


def test_bandpasses_and_models_are_reachable(asked):
    bands = asked(f"{TRAIN} --constraint bandpasses --narrowest 30 --widest 0.1um --bits 8")["constraint"]
    assert (bands.axis[0], bands.narrowest, bands.widest) == (400, 30, 100)
    assert asked(f"{TRAIN} --constraint lab_code:edges --bits 8")["constraint"].start.tolist() == [1, 3]


@pytest.mark.parametrize(
    "text",
    [None, "z,z,a,a,k,k", "sensor\nz\nz\na\na\nk\nk", "column,sensor\n650,k\n600,k\n400,z\n450,z\n500,a\n550,a"],
)
def test_sensors_are_listed_in_the_order_of_the_datas_columns(asked, here, text):
    (here / "sensors.csv").write_text(text or "")
    sensors = "sensors.csv" if text else "z,z,a,a,k,k"
    sites = asked(f"{SELECT} --sensors {sensors} --costs 3,1,2 --budget 9 --require z --positions 7,8,9")["constraint"]
    assert (sites.sensors.tolist(), sites.required) == (list("zzaakk"), (2,))
    assert (sites.costs.tolist(), sites.positions.ravel().tolist()) == ([1, 2, 3], [8, 9, 7])


def test_spacing_is_in_wavelengths_pixels_or_the_given_coordinates(asked):
    assert asked(f"{SELECT} --spacing 60nm")["constraint"].positions[:2].tolist() == [[400], [450]]
    assert asked(f"{SELECT} --spacing 2 --image-shape 2x3")["constraint"].positions[4].tolist() == [1, 1]
    np.save("map.npy", np.arange(12).reshape(6, 2))
    assert asked(f"{SELECT} --spacing 2 --positions map.npy")["constraint"].positions[1].tolist() == [2, 3]


@pytest.mark.parametrize(
    ("rows", "options", "first", "warning"),
    [
        (range(300, 801, 125), "", 0.4, "is taken as per cent"),
        (range(300, 801, 125), "--no-percent", 40, None),
        (range(300, 801, 50), "", 40, "is taken as it stands"),
        (range(300, 801, 50), "--percent", 0.4, None),
    ],
)
def test_a_gain_is_interpolated_only_if_it_lacks_the_datas_columns(asked, here, rows, options, first, warning):
    (here / "qe.csv").write_text("\n".join(["nm,QE (%)", *(f"{one},{one / 10}" for one in rows)]))
    line = f"{BOX} --bits 8 --gain qe.csv {options}"
    assert asked(line)["features"].gain[0] == pytest.approx(first)
    said = jaxmi_command(f"{line} --quiet").err
    assert warning in said if warning else not said


def test_a_sweep_lists_light_noise_and_bits(asked):
    options = "--constraint box --shot-noise --light 100,10 --read-noise 0,2 --bits 4:8:4 --full-scale 99"
    arguments = asked(f"sweep {TREES} --measurements 2 {options} --out run")
    assert [arguments[name] for name in ("light", "noise_variances", "bits")] == [[10, 100], [0, 4], [4, 8]]
    assert (arguments["noise_cov"], arguments["effects"]) == (None, [jaxmi.Shot(), jaxmi.Quantiser(4, 0, 99)])


@pytest.mark.slow
def test_each_design_of_a_sweep_has_its_own_file_and_row(here):
    lit()
    options = "--catalogue maker.csv --shot-noise --light 0.5,100 --read-noise 0.1 --bits 6 --decoders mixture"
    line = f"sweep {TREES} --measurements 2 {options} --json --out run"
    files = [entry["file"] for entry in jaxmi_command(line).json["designs"]]
    assert files == ["design-m2-light0.5-noise0.1-bits6.npz", "design-m2-light100-noise0.1-bits6.npz"]
    dim, bright = pd.read_csv("run/curve.csv").query("design == 'jaxmi'").itertuples()
    assert (dim.light, bright.light, dim.read_noise, dim.bits) == (0.5, 100, 0.1, 6)
    assert dim.accuracy < bright.accuracy - 0.1
    assert jaxmi_command(f"{line} --light 100 --overwrite").status == 0
    assert [path.name for path in here.glob("run/design*")] == files[1:]


@pytest.mark.slow
def test_a_makers_curves_are_cross_validated_through_an_effect_of_the_users():
    lit()
    options = "--matrix maker.csv --percent --shot-noise --effect lab_code:Saturation --decoders mixture --folds 2"
    report = jaxmi_command(f"evaluate {TREES} {options} {QUICK} --json --out run").json
    folds = report["cross_validation"]
    assert folds["rows"] == 300
    given = folds["designs"]["given matrix"]
    assert given["accuracy"]["value"] == pytest.approx(np.mean(given["accuracy_by_fold"]))
    assert given["accuracy"]["stderr"] < report["held_out"]["accuracy"]["stderr"]
    assert jaxmi_command(f"encode --design run --module lab_code {TREES} --add-noise --out y.csv").status == 0
