"""evaluate, encode, decode and export."""

import dataclasses
import re
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from cli_cases import CLASSES, COLUMNS, QUICK, TREES, jaxmi_command, plotted_text, trees
from scipy.io import loadmat

import jaxmi
from jaxmi.batches import Sample
from jaxmi.features.function import Function
from jaxmi.features.trained_encoder import TrainedEncoder
from jaxmi.io import read
from jaxmi.optimization.monitor import Monitor
from jaxmi.optimization.network import Network


def test_evaluate_repeats_the_split_and_the_figures_of_training(run, first_run):
    report = jaxmi_command(f"evaluate --design run {TREES} --test-fraction 0.2 --seed 3 {QUICK} --json").json
    assert report["held_out"] == first_run[1].json["held_out"]
    assert report["baselines"] == first_run[1].json["baselines"]
    assert not report["warnings"]


def test_evaluate_shows_the_loss_from_noise_and_tolerance_and_warns_of_training_rows(run):
    report = jaxmi_command(f"evaluate --design run {TREES} --snr-offsets -25 --tolerances 1 --json").json
    (noisy, nominal), (_, rough) = report["robustness"]["snr_offset"], report["robustness"]["tolerance"]
    assert max(noisy["accuracy"]["value"], rough["accuracy"]["value"]) < nominal["accuracy"]["value"] - 0.05
    assert "training file" in report["warnings"][0]
    assert jaxmi_command(f"evaluate --design run {TREES} --out run --overwrite").refuses("holds the design")
    assert jaxmi_command(f"evaluate --design run {TREES} --snr-db 3").refuses("--snr-offsets")


@pytest.mark.slow
def test_the_users_matrix_is_realigned_scored_and_saved_for_decoding(here):
    x = trees()[COLUMNS]
    pd.DataFrame(np.eye(6)[:2], columns=COLUMNS)[COLUMNS[::-1]].to_csv("vendor.csv", index=False, quoting=2)
    data = "--data trees.csv --drop kind --id sample"
    options = f"--matrix vendor.csv --noise-std 0.01 --image-shape 2x3 {QUICK} --json --out vendor"
    report = jaxmi_command(f"evaluate {data} {options}").json
    np.testing.assert_array_equal(jaxmi.load("vendor/design.npz").A, np.eye(6)[:2])
    assert max(report["held_out"]["column_rmse"][:2]) < 0.05 < 0.7 < min(report["held_out"]["column_rmse"][2:])
    assert "Estimate" in plotted_text((here / "vendor/report.html").read_text(encoding="utf-8"))["Reconstructions"]

    x[["400", "450"]].to_csv("readings.csv", header=["left", "right"], index=False)
    assert jaxmi_command("decode --design vendor --data readings.csv --out x.csv").status == 0
    np.testing.assert_allclose(pd.read_csv("x.csv")[["400", "450"]], x[["400", "450"]], atol=0.05)


def test_encode_and_decode_keep_ids_and_labels_and_add_no_noise(run):
    new, design = trees(60, seed=1), jaxmi.load(run / "design.npz")
    new[new.columns[::-1]].assign(extra=0.5).to_csv("new.csv", index=False)
    result = jaxmi_command("encode --design run --data new.csv --id sample --label kind --out y.csv --json")
    assert result.json == {"files": ["y.csv"], "rows": 60}
    assert "left out: extra" in result.err
    written = pd.read_csv("y.csv", dtype={"sample": str})
    np.testing.assert_allclose(written[["y1", "y2"]], design.encode(new[COLUMNS]), atol=1e-12)
    assert "'=1+1" in set(written["kind"])

    written[["y2", "kind", "y1", "sample"]].to_csv("y.csv", index=False)
    options = "--id sample --label kind --probabilities --reconstruct --out classes.csv"
    assert jaxmi_command(f"decode --design run --data y.csv {options}").status == 0
    decoded = read("classes.csv", ids=["sample", "kind", "predicted"])
    assert decoded.ids[["sample", "kind"]].to_numpy().tolist() == new[["sample", "kind"]].to_numpy().tolist()
    assert (decoded.ids["predicted"] == new["kind"]).mean() > 0.9
    y = design.encode(new[COLUMNS])
    np.testing.assert_allclose(decoded.x[[f"p({name})" for name in CLASSES]], design.predict_proba(y), atol=1e-6)
    np.testing.assert_allclose(decoded.x[COLUMNS], design.reconstruct(y), atol=1e-5)


def test_outputs_replace_nothing_unasked_and_never_an_input(run, here):
    (here / "y.csv").write_text("mine")
    assert jaxmi_command(f"encode --design run {TREES} --out y.csv").refuses("--overwrite")
    assert jaxmi_command(f"encode --design run {TREES} --out trees.csv --overwrite").refuses("is an input")
    assert jaxmi_command("export --design run --out run/design.npz --overwrite").refuses("is an input")
    assert jaxmi_command(f"decode --design run {TREES} --out y.csv --overwrite").refuses("6 columns", "2 measurements")
    assert (here / "y.csv").read_text() == "mine"


def test_encode_streams_and_draws_new_noise_for_each_batch(run):
    n = 3_000_000
    np.lib.format.open_memmap("zeros.npy", "w+", float, (n, 6)).flush()
    tracemalloc.start()
    result = jaxmi_command("encode --design run --data zeros.npy --add-noise --out y.npy")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result.status == 0, result.err
    assert peak < 0.6 * n * 6 * 8
    y = np.load("y.npy")
    np.testing.assert_allclose(np.cov(y.T), np.eye(2), atol=0.01)
    assert len(np.unique(y[:, 0])) == n


def _save_with(design, features, x, rng):
    width = features(x).shape[1]
    device = jaxmi.Device(features, rng.normal(size=(2, width)), rng.normal(size=width), design.noise_cov)
    design = dataclasses.replace(design, device=device)
    design.save("other.npz")
    return design


def _fitted(features):
    return lambda x, rng: features().fit(Sample(x, np.arange(len(x)) % 3, x, 240), rng, Monitor())


def _classifier(x, rng):
    return jaxmi.Learned((16,), steps=100).classifier(Sample(x, np.arange(len(x)) % 3, x, 240), rng, Monitor())[0]


def _recovery_network(x, rng):
    w1, w2, b1, b2, skip = (rng.normal(size=shape).astype("f4") for shape in [(6, 5), (5, 2), 5, 2, (6, 2)])
    return TrainedEncoder(x.mean(0), 1 / x.std(0), Network((w1, w2), (b1, b2), skip))


@pytest.mark.parametrize(
    ("make", "tolerance"),
    [
        pytest.param(_fitted(lambda: jaxmi.Linear()), 1e-12, id="linear"),
        pytest.param(_fitted(lambda: jaxmi.Linear(np.arange(1, 7))), 1e-12, id="gain"),
        pytest.param(_fitted(lambda: jaxmi.Polynomial(3)), 1e-11, id="polynomial"),
        pytest.param(_fitted(lambda: jaxmi.Kernel(8)), 1e-4, id="kernel"),
        pytest.param(_classifier, 1e-4, id="classifier"),
        pytest.param(_recovery_network, 1e-4, id="recovery network"),
    ],
)
def test_the_documented_numpy_function_rebuilds_every_export(run, here, make, tolerance):
    docs = (Path(__file__).parents[2] / "docs/command-line.md").read_text(encoding="utf-8")
    [code], scope = re.findall(r"```python\n(import numpy as np\n.*?)```", docs, re.DOTALL), {}
    assert "jaxmi" not in code
    exec(code, scope)
    x, rng = trees()[COLUMNS].to_numpy(), np.random.default_rng(0)
    design = _save_with(jaxmi.load(run / "design.npz"), make(x, rng), x, rng)
    for ending in ("npz", "mat", "csv"):
        assert jaxmi_command(f"export --design other.npz --out e.{ending}").status == 0

    def from_csv(path):
        return np.loadtxt(path, delimiter=",", skiprows=int(path.read_text().startswith('"')), ndmin=2)

    from_files = {path.stem.partition(".")[2] or "A": from_csv(path) for path in here.glob("e.*csv")}
    for arrays in (dict(np.load("e.npz")), loadmat("e.mat"), from_files):
        np.testing.assert_allclose(scope["encode"](x + 0.1, arrays), design.encode(x + 0.1), atol=tolerance)


def test_a_polynomials_term_names_rebuild_it(run):
    x, rng = trees()[COLUMNS], np.random.default_rng(0)
    features = _fitted(lambda: jaxmi.Polynomial(3))(x.to_numpy(), rng)
    design = _save_with(jaxmi.load(run / "design.npz"), features, x.to_numpy(), rng)
    assert jaxmi_command("export --design other.npz --out A.csv").status == 0
    A, centred = pd.read_csv("A.csv"), x - pd.read_csv("A.input_centre.csv").iloc[0]

    def term(name):
        factors = [factor.partition("^") for factor in name.split("*")]
        return np.prod([centred[column] ** int(power or 1) for column, _, power in factors], axis=0)

    rebuilt = np.column_stack([term(name) for name in A]) @ A.to_numpy().T + pd.read_csv("A.offset.csv").to_numpy()
    np.testing.assert_allclose(rebuilt, design.encode(x), atol=1e-9)


def test_the_users_own_function_is_named_again_to_encode(run):
    x = trees()[COLUMNS].to_numpy()
    design = _save_with(jaxmi.load(run / "design.npz"), Function(np.tanh, None, 6), x, np.random.default_rng(0))
    assert jaxmi_command(f"encode --design other.npz {TREES} --out y.csv").refuses("again as --features")
    assert jaxmi_command(f"encode --design other.npz {TREES} --features numpy:tanh --out y.csv").status == 0
    np.testing.assert_allclose(pd.read_csv("y.csv")[["y1", "y2"]], design.encode(x), atol=1e-12)
