"""train --adaptive, and other commands that are given its policy."""

import pytest
from cli_cases import TREES, jaxmi_command

import jaxmi

TRAIN = f"train {TREES} --measurements 2 --out run"
ADAPTIVE = f"{TRAIN} --adaptive --constraint select --read-noise 0.1"


@pytest.mark.parametrize(
    ("line", "words"),
    [
        (f"{TRAIN} --adaptive --read-noise 1", "--adaptive needs a --constraint"),
        (f"{TRAIN} --adaptive --snr-db 3", "--snr-db is for fixed designs"),
        (f"{TRAIN} --snr-db 3 --confidence 0.9", "--confidence goes with --adaptive"),
        (f"{TRAIN} --adaptive --constraint select --noise-std 1,2", "--noise-std must be one variance"),
        (f"{ADAPTIVE} --constraint orthonormal", "needs a --constraint on each row"),
        (f"{ADAPTIVE} --folds 3", "--folds is for fixed designs"),
        (f"{ADAPTIVE} --degree 3", "--degree is for fixed designs"),
        (f"{ADAPTIVE} --confidence 90", "--confidence takes a share below 1"),
        (f"evaluate {TREES} --matrix A.csv --read-noise 1 --confidence 0.9", "--confidence is for a policy"),
    ],
)
def test_a_mistake_names_its_flag(here, line, words):
    result = jaxmi_command(line)
    assert result.refuses(words), result.err
    assert not (here / "run").exists()


@pytest.mark.slow
def test_a_policy_is_trained_saved_and_scored_but_has_no_matrix():
    report = jaxmi_command(f"{ADAPTIVE} --json").json
    assert isinstance(jaxmi.load("run/design.npz"), jaxmi.Policy)
    first, second = (one["accuracy"]["value"] for one in report["adaptive"])
    assert first < second > 0.9
    assert report["fixed"]
    early = jaxmi_command(f"evaluate --design run {TREES} --confidence 90% --json").json
    assert early["held_out"]["readings"]["value"] < 1.9
    for command in (f"encode {TREES}", f"decode {TREES}", f"calibrate {TREES}", "export"):
        assert jaxmi_command(f"{command} --design run --out new.npz").refuses("adaptive policy", "jaxmi evaluate")
