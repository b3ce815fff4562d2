"""train and sweep: what they make, record and show."""

import json
import re
from importlib.metadata import version

import numpy as np
import pandas as pd
import pytest
from cli_cases import CLASSES, COLUMNS, LINEAR, QUICK, TREES, jaxmi_command, plotted_text, trees

import jaxmi


def test_results_go_to_stdout_and_progress_to_stderr(first_run):
    folder, result = first_run
    assert result.json == json.loads((folder / "report.json").read_text())
    assert "240 rows, 6 columns" in result.err
    assert "<b>: 80" in result.err
    assert all("loss" in json.loads(line) for line in (folder / "metrics.jsonl").read_text().splitlines())


def test_the_report_gives_figures_in_bits_beside_baselines_and_limits(first_run):
    report = first_run[1].json
    held_out, bounds = report["held_out"], report["limits"]["bounds"]
    assert held_out["rows"] == 60
    assert 0.9 < held_out["accuracy"]["value"] <= bounds["fano_accuracy"]
    assert 0 < held_out["information_bits"]["stderr"] < 0.3
    assert held_out["information_bits"]["value"] + held_out["log_loss_bits"]["value"] == pytest.approx(np.log2(3))
    assert bounds["capacity_bits"] == pytest.approx(np.log2(1 + 10**1.5))
    assert report["limits"]["references"]["known_class_accuracy"] > 0.99
    assert set(report["baselines"]) == {"random", "PCA", "LDA"}
    assert [point["snr_offset_db"] for point in report["robustness"]["snr_offset"]] == [-6, -3, 0, 3, 6]
    assert report["gradient_check"]["agrees"]


def test_the_run_records_how_it_was_made(first_run):
    report = first_run[1].json
    assert (report["settings"]["seed"], report["settings"]["snr_db"]) == (3, 15)
    assert report["run"]["jax"] == version("jax")
    assert report["run"]["device"] in ("cpu", "gpu", "tpu")
    assert "m × SNR" in report["conventions"]["snr"]


def test_the_page_stands_alone_and_keeps_labels_as_text(run):
    page = (run / "report.html").read_text(encoding="utf-8")
    assert "<b>" not in page
    assert "&lt;b&gt;" in page
    assert not re.search(r'(src|href)="(?!data:)|<script', page)
    assert "with the best alternative" in page
    plots = plotted_text(page)
    assert {"Training", "The measurements", "Beside the usual designs", "If the gains are off"} <= set(plots)
    assert set(CLASSES) <= set(plots["Confusion"]) & set(plots["Measurements by class"])


def test_saved_settings_and_a_spreadsheets_csv_repeat_the_design(run):
    trees().to_csv("saved.csv", sep=";", decimal=",", index=False, encoding="utf-8-sig", lineterminator="\r\n")
    result = jaxmi_command(f"train --config run/settings.toml --data saved.csv {QUICK} --quiet --out again")
    assert (result.status, result.err) == (0, "")
    assert re.search(r"^LDA +0\.\d{3} ± ", result.out, re.MULTILINE)
    np.testing.assert_array_equal(jaxmi.load("again/design.npz").A, jaxmi.load(run / "design.npz").A)


def test_a_test_file_is_realigned_by_name_and_its_new_class_is_reported():
    trees(240).to_csv("trees.csv", index=False)
    test = trees(60, seed=1)
    test.loc[:5, "kind"] = "fir"
    test[test.columns[::-1]].to_csv("test.csv", index=False)
    report = jaxmi_command(f"{LINEAR} --test test.csv --json --out run").json
    assert 0.85 < report["held_out"]["accuracy"]["value"] <= 0.9
    assert "fir" in report["warnings"][0]


@pytest.mark.slow
def test_filters_with_a_gain_beside_the_users_own(here):
    gain = np.array([1, 2, 3, 1, 2, 3.0])
    pd.DataFrame({"nm": COLUMNS, "gain": gain})[::-1].to_csv("gain.csv", index=False)
    np.save("vendor.npy", np.eye(6)[4:])
    options = "--constraint box --high 0.8 --gain gain.csv --noise-std 0.5,0.25 --compare vendor.npy"
    report = jaxmi_command(f"train {TREES} --measurements 2 {options} {QUICK} --json --out run").json
    design, x = jaxmi.load("run/design.npz"), trees()[COLUMNS]
    assert 0 <= design.A.min() < design.A.max() <= 0.8
    np.testing.assert_allclose(design.encode(x), (x * gain) @ design.A.T)
    np.testing.assert_array_equal(design.noise_cov, np.diag([0.25, 0.0625]))
    assert report["baselines"]["your matrix"]["accuracy"]["value"] < 0.5
    assert not report["baselines"]["PCA"]["buildable"]
    assert "PCA (not buildable)" in (here / "run/report.html").read_text(encoding="utf-8")


@pytest.mark.slow
def test_point_sensors_for_a_target_within_a_budget(here):
    trees().assign(fat=lambda frame: 3 * frame["400"] + 2 * frame["450"] + frame["500"]).to_csv("fat.csv", index=False)
    options = "--constraint select --forbid 400 --require 650 --costs 1,9,1,1,1,1 --budget 2 --noise-std 0.1"
    data = "--data fat.csv --target fat --drop kind --id sample"
    report = jaxmi_command(f"train {data} --measurements 2 {options} {QUICK} --image-shape 2x3 --json --out run").json
    assert report["design"]["sites"][0] == "650"
    assert report["design"]["sites"][1] not in ("400", "450")
    assert "True fat" in plotted_text((here / "run/report.html").read_text(encoding="utf-8"))["Estimates of fat"]

    assert jaxmi_command(f"encode --design run {data} --out y.csv").status == 0
    assert jaxmi_command("decode --design run --data y.csv --id sample --target fat --out fat.tsv").status == 0
    written = list(pd.read_csv("fat.tsv", sep="\t"))
    assert written == ["sample", "fat", "estimated fat", "low fat", "high fat", "implausible"]


@pytest.mark.slow
def test_a_sweep_from_toml_replaces_only_the_earlier_results(run, here):
    (run / "notes.txt").write_text("mine")
    toml = 'data = "trees.csv"\nlabel = "kind"\nid = ["sample"]\nmeasurements = [2]\nsnr_db = [15, -2.5]\nseed = 9'
    (here / "job.toml").write_text(toml)
    before = jaxmi.load(run / "design.npz")
    report = jaxmi_command("sweep --config job.toml --seed 3 --features linear --json --out run --overwrite").json
    assert [entry["file"] for entry in report["designs"]] == ["design-m2-snr-2.5.npz", "design-m2-snr15.npz"]
    np.testing.assert_array_equal(jaxmi.load(run / "design-m2-snr15.npz").A, before.A)
    assert (run / "notes.txt").exists()
    assert not (run / "design.npz").exists()
    curve = pd.read_csv(run / "curve.csv").query("design == 'jaxmi'")
    assert curve["accuracy"].tolist() == pytest.approx(
        [one["held_out"]["accuracy"]["value"] for one in report["designs"]]
    )
    [plot] = plotted_text((run / "report.html").read_text(encoding="utf-8")).values()
    assert {"LDA", "Fano ceiling (bound)", "class known (reference)"} <= set(plot)


@pytest.mark.slow
def test_precode_writes_precoders_that_reach_the_known_figures(here):
    (here / "H.csv").write_text("0.6+0.8i,0\n0,0.5\n")
    report = jaxmi_command("precode --channel H.csv --modulation qpsk --snr-db -10:30:40 --json --out link").json
    low, high = report["precoders"]
    assert low["capacity_bits"] == pytest.approx(np.log2(1.1))
    assert (
        low["no_precoding_bits"]["value"] < low["information_bits"]["value"] == pytest.approx(np.log2(1.1), abs=0.003)
    )
    assert high["information_bits"]["value"] == pytest.approx(4, abs=0.003)
    with np.load("link/precoders.npz") as saved:
        np.testing.assert_allclose(np.square(np.abs(saved["precoders"])).sum((1, 2)), 1)
        assert saved["snr_db"].tolist() == pd.read_csv("link/curve.csv")["snr_db"].tolist() == [-10, 30]
    assert "Water-filling" in plotted_text((here / "link/report.html").read_text("utf-8"))["Information against SNR"]
