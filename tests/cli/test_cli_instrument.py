"""decode's intervals and flags, calibrate, and the documented way from a cube to an instrument."""

import re
import runpy
import shlex
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from cli_cases import COLUMNS, jaxmi_command, trees

import jaxmi

DECODE = "decode --design run --data y.csv --id sample"
CALIBRATE = "calibrate --design run --data known.csv --label kind --id sample"


@pytest.fixture
def lab(run):
    """New samples in known.csv, and their sound readings, which are returned and are in y.csv."""
    known = trees(200, seed=1)
    known.to_csv("known.csv", index=False)
    y = jaxmi.load(run / "design.npz").measure(known[COLUMNS], seed=0)
    readings = pd.DataFrame(y, known["sample"], ["y1", "y2"])
    readings.to_csv("y.csv")
    return readings


def test_estimates_come_with_intervals_and_rows_with_flags(lab):
    lab.iloc[:3] += 100
    lab.to_csv("y.csv")
    result = jaxmi_command(f"{DECODE} --reconstruct --level 80% --json --out x.csv")
    out, design = pd.read_csv("x.csv"), jaxmi.load("run/design.npz")
    assert out["implausible"][:3].all()
    assert f"{result.json['implausible']} of 200 rows are implausible" in result.err
    assert result.json["implausible"] == out["implausible"].sum() < 10
    for end, values in zip(("low", "high"), design.interval(lab, 0.8), strict=True):
        np.testing.assert_allclose(out[[f"{end} {name}" for name in COLUMNS]], values, atol=1e-5)
    assert jaxmi_command(f"{DECODE} --reconstruct --level none --out x.tsv").status == 0
    assert list(pd.read_csv("x.tsv", sep="\t")) == ["sample", "predicted", "probability", *COLUMNS, "implausible"]


def test_readings_in_other_units_are_refused_unless_allowed(lab, here):
    (lab * 14).to_csv("y.csv")
    assert jaxmi_command(f"{DECODE} --out x.csv").refuses("implausible", "times", "--allow-implausible")
    assert not (here / "x.csv").exists()
    assert "warning" in jaxmi_command(f"{DECODE} --allow-implausible --quiet --out x.csv").err
    assert pd.read_csv("x.csv")["implausible"].mean() > 0.9


def test_calibration_matches_readings_by_their_ids(lab):
    built = lab * [3, 0.5] + [40, -7]
    built.assign(kind="any")[::-2].to_csv("y.csv")
    found = jaxmi_command(f"{CALIBRATE} --readings y.csv --json --out unit.npz").json
    assert found["gains"] == pytest.approx([3, 0.5], rel=0.1)
    assert found["offsets"] == pytest.approx([40, -7], rel=0.1)
    assert found["implausible"]["after"] < 6 < 90 < found["implausible"]["before"] <= found["rows"] == 100
    assert jaxmi_command("decode --design unit.npz --data y.csv --id sample --drop kind --out x.csv").status == 0

    trees(200, seed=1).join(built, on="sample")[1::2].to_csv("known.csv", index=False)
    again = jaxmi_command(f"{CALIBRATE} --json --out unit.npz --overwrite").json
    assert again["gains"] == pytest.approx(found["gains"], rel=0.05)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        (f"{DECODE} --reconstruct --level 90 --out x.csv", "--level takes a share below 1, such as 0.9"),
        (f"{DECODE} --level 0.9 --out x.csv", "give --reconstruct"),
        ("export --design run --decoder --out decoder.csv", "--decoder writes .npz, .py or .onnx"),
        ("export --design run --decoder --out old.npz", "--overwrite"),
        ("export --design run --out decoder.onnx", "give --decoder"),
        (f"{CALIBRATE} --out unit.npz", "real readings in --readings"),
        (f"{CALIBRATE} --readings y.csv --out unit", "must end in .npz"),
        (f"{CALIBRATE} --readings y.csv --out run/design.npz --overwrite", "is an input"),
        (f"{CALIBRATE} --readings y.csv --out old.npz", "--overwrite"),
        (f"{CALIBRATE} --readings short.npy --out unit.npz", "--readings has 5 rows, but --data has 200"),
        (f"{CALIBRATE} --readings stranger.csv --out unit.npz", "sample 'oak', which --data lacks"),
        (f"{CALIBRATE} --readings shuffled.npy --out unit.npz", "--readings does not follow from --data"),
        (f"{CALIBRATE} --readings y.csv --drop 500 --out unit.npz", "--data known.csv lacks 1"),
    ],
)
def test_a_mistake_names_its_flag(lab, here, line, words):
    np.save("short.npy", lab[:5])
    np.save("shuffled.npy", lab.sample(frac=1, random_state=0))
    lab.rename(index={"00003": "oak"}).to_csv("stranger.csv")
    (here / "old.npz").touch()
    result = jaxmi_command(line)
    assert result.refuses(words), result.err


@pytest.mark.slow
def test_the_documented_commands_go_from_a_cube_to_calibrated_intervals(here, monkeypatch):
    page = (Path(__file__).parents[2] / "docs/instrument-example.md").read_text(encoding="utf-8")
    code, commands = re.findall(r"```(?:python|sh)\n(.*?)```", page, re.DOTALL)
    (here / "lab.py").write_text(code, encoding="utf-8")
    monkeypatch.syspath_prepend(here)
    said = []
    for line in commands.replace("\\\n", "").splitlines():
        if line.startswith("python -c"):
            exec(shlex.split(line)[2], {})
            del sys.modules["lab"]
        else:
            said.append(jaxmi_command(line.removeprefix("jaxmi ")))
            assert said[-1].status == 0, said[-1].err

    design = jaxmi.load("camera/design.npz")
    assert design.constraint.costs[design.parameters].sum() <= 420
    assert all(design.constraint.names[part] in said[0].out for part in design.parameters)
    out = pd.read_csv("estimates.csv")
    truth, estimates = out["chlorophyll"], out["estimated chlorophyll"]
    assert np.sqrt(np.mean(np.square(estimates - truth))) < 0.2 * truth.std()
    assert 0.8 < truth.between(out["low chlorophyll"], out["high chlorophyll"]).mean() < 0.99
    assert out["implausible"].mean() < 0.08
    assert jaxmi_command("export --design unit1.npz --decoder --out firmware.py").status == 0
    readings = pd.read_csv("field.csv").filter(regex="^y").to_numpy()
    ported = runpy.run_path("firmware.py")["decode"](dict(np.load("firmware.npz")), readings)
    np.testing.assert_allclose(ported["estimates"][:, 0], estimates, rtol=1e-3)
    uncalibrated = "decode --design camera --data field.csv --id leaf --target chlorophyll --out raw.csv"
    assert jaxmi_command(uncalibrated + " --allow-implausible").status == 0
    raw = pd.read_csv("raw.csv")["estimated chlorophyll"]
    assert np.linalg.norm(raw - truth) > 2 * np.linalg.norm(estimates - truth)
