"""Help, mistakes, and what each option turns into."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest
from cli_cases import COLUMNS, LINEAR, TREES, jaxmi_command, trees

import jaxmi
from jaxmi.errors import InputError

COMMANDS = ["train", "sweep", "evaluate", "encode", "decode", "calibrate", "export", "precode"]
TRAIN = f"train {TREES} --measurements 2 --out run"
SELECT = f"{TRAIN} --constraint select --noise-std 1"


def python(code, **variables):
    env = {name: value for name, value in os.environ.items() if not name.startswith("JAX_")} | variables
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True, env=env).stdout


def test_help_imports_nothing_heavy():
    heavy = {"jax", "numpy", "pandas", "matplotlib", "rich", "pydantic"}
    code = f"import sys; from jaxmi.cli import main; main(['train', '--help']); print({heavy} & set(sys.modules))"
    assert python(code).endswith("set()\n")


@pytest.mark.parametrize("command", COMMANDS)
def test_examples_in_help_and_docs_use_real_options(command):
    text = jaxmi_command(f"{command} --help").out
    docs = (Path(__file__).parents[2] / "docs/command-line.md").read_text(encoding="utf-8")
    examples = re.findall(rf"^ *jaxmi {command} .*", text + docs, re.MULTILINE)
    assert "Examples:" in text
    used = {word for example in examples for word in shlex.split(example) if word.startswith("--")}
    assert set() < used <= set(re.findall(r"^  (--[\w-]+)", text, re.MULTILINE))


@pytest.mark.slow
def test_compilations_are_kept_in_the_users_cache_unless_jax_is_told_otherwise(here):
    code = (
        "import jax, os; from jaxmi.cli.cache import enable as reuse; c = jax.config\n"
        "reuse(); print(c.jax_compilation_cache_dir)\n"
        "del os.environ['JAX_COMPILATION_CACHE_DIR']\n"
        "reuse(); jax.jit(abs)(1.0); print(c.jax_compilation_cache_dir)"
    )
    told, default = python(
        code, JAX_COMPILATION_CACHE_DIR="told", HOME=str(here), XDG_CACHE_HOME=str(here)
    ).splitlines()
    assert told == "told"
    assert Path(default).is_relative_to(here)
    assert list(Path(default).glob("*abs*"))


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("train --data satellite --snr-db 0 --out run", "--measurements"),
        ("train --data satellite --measurements 2 --snr-db 0", "Missing option '--out'"),
        ("export --design run", "Missing option '--out'"),
        (f"{TRAIN} --snr 0", "--snr-db"),
        (f"{TRAIN} --snr-db loud", "--snr-db"),
        (f"{TRAIN} --snr-db 1000", "--snr-db is in decibels"),
        (TRAIN, "either --snr-db"),
        (f"{TRAIN} --snr-db 0 --noise-std 1", "either --snr-db"),
        (f"{TRAIN} --constraint box", "--noise-std"),
        (f"{TRAIN} --constraint box --noise-std -1", "--noise-std takes positive"),
        (f"{TRAIN} --constraint box --noise-std 1,2,3", "3 values, but there are 2"),
        (f"{TRAIN} --constraint box --noise-cov 0", "--noise-cov must be positive"),
        (f"{TRAIN} --constraint box --noise-std 1 --signed", "--signed goes with --constraint binary"),
        (f"{TRAIN} --constraint box --noise-std 1 --gain 1,2", "--gain 1,2 has 2 values"),
        (f"{TRAIN} --constraint box --noise-std 1 --gain lamp.csv", "lamp.csv: No such file"),
        (f"{SELECT} --budget 1 --costs 400:650:50", "only repeats the columns' names"),
        (f"{TRAIN} --constraint boxes --noise-std 1", "--constraint must be one of box, binary"),
        (f"{TRAIN} --snr-db 0 --signed", "--signed goes with --constraint binary"),
        (f"{TRAIN} --snr-db 0 --decimal x", "set --decimal to"),
        (f"{SELECT} --forbid 451", "--forbid: there is no column '451'"),
        (f"{SELECT} --budget 1", "--costs and --budget"),
        (f"{TRAIN} --snr-db 0 --features kernel --degree 3", "--degree goes with --features polynomial"),
        (f"{TRAIN} --snr-db 0 --features quadratic", "--features must be"),
        (f"{TRAIN} --snr-db 0 --features numpy:nothing", "module:function"),
        (f"{TRAIN} --snr-db 0 --tolerances 5", "0.05 for 5%"),
        (f"{TRAIN} --snr-db 0 --image-shape 4x4", "16 pixels"),
        (f"{TRAIN} --snr-db 0 --test-fraction 20", "--test-fraction"),
        (f"{TRAIN} --snr-db 0 --coordinator localhost:1", "--process-id"),
        (f"{TRAIN} --snr-db 0 --data satelite", "one of satellite"),
        (f"{TRAIN} --snr-db 0 --data satellite", "--label is for files"),
        (f"{TRAIN} --snr-db 0 --label knd", "did you mean 'kind'"),
        (f"{TRAIN} --snr-db 0 --out trees.csv/run", "Cannot write"),
        ("train --data trees.csv --id sample --measurements 2 --snr-db 0 --out run", "in --label, --group"),
        (f"sweep {TREES} --measurements 1.5 --snr-db 0 --out run", "whole numbers"),
        (f"sweep {TREES} --measurements 2 --snr-db 10:0:5 --out run", "first:last:step"),
        (f"sweep {TREES} --measurements 2 --snr-db 0:1e99 --out run", "larger steps"),
        (f"evaluate {TREES}", "either --design"),
        (f"evaluate {TREES} --matrix trees.csv", "needs its noise"),
        ("export --design trees.csv --out A.csv", "jaxmi did not write it"),
        ("export --design nothing.npz --out A.csv", "nothing.npz: No such file"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_nothing(here, line, words):
    result = jaxmi_command(line)
    assert result.refuses(words), result.err
    assert [path.name for path in here.iterdir()] == ["trees.csv"]


@pytest.mark.parametrize(
    ("options", "template", "line"),
    [
        ("--noise-cov 1", "`n_measurements`, `noise_cov`, `forbidden`", "--measurements, --noise-cov, --forbid"),
        ("--noise-std 1", "`noise_cov` or `no_data`", "--noise-std or --no-data"),
        ("--noise-std 1", "`header`, `optimizer`, labels", "--header or --no-header, optimizer, labels"),
    ],
)
def test_the_librarys_arguments_are_spelled_as_flags(monkeypatch, options, template, line):
    def refuse(**_):
        raise InputError(template)

    monkeypatch.setattr(jaxmi, "sweep", refuse)
    assert jaxmi_command(f"{TRAIN} --constraint box {options} --quiet").err == f"jaxmi: error: {line}\n"


def test_the_bare_command_shows_its_help_and_version():
    assert jaxmi_command("") == jaxmi_command("--help") == jaxmi_command("-h")
    assert "precode" in jaxmi_command("").out
    assert re.fullmatch(r"jaxmi \d\S+\n", jaxmi_command("--version").out)


def test_an_absent_device_is_an_error():
    absent = "gpu" if jax.default_backend() == "tpu" else "tpu"
    assert jaxmi_command(f"{LINEAR} --device {absent} --out run").refuses(f"--device {absent} is not available")


def test_a_test_file_that_lacks_a_column_is_refused_before_training():
    trees().drop(columns="500").to_csv("test.csv", index=False)
    result = jaxmi_command(f"{LINEAR} --test test.csv --out run")
    assert result.refuses("--test test.csv", "'500'")
    assert "Designing" not in result.err


@pytest.mark.parametrize(
    ("toml", "words"),
    [
        ("snr-bd = 0", "Did you mean snr-db?"),
        ("[train]\nseed = 1", "section"),
        ("seed = 1.5", "--seed"),
        ("seed = true", "--seed"),
        ("snr-db = 0\nsnr_db = 1", "twice"),
        ("\nlabel = kind", "line 2"),
    ],
)
def test_a_mistake_in_toml_is_named(here, toml, words):
    (here / "job.toml").write_text(toml, encoding="utf-8-sig")
    assert jaxmi_command(f"{TRAIN} --config job.toml").refuses(words)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("box --low -1 --high 0 --smoothness 2", lambda: jaxmi.Box(-1, 0, smoothness=2)),
        ("box --smoothness 25nm", lambda: jaxmi.Box(0, 1, smoothness=0.5)),
        ("binary", lambda: jaxmi.Binary()),
        ("binary --signed", lambda: jaxmi.Binary(signed=True)),
        ("select --forbid 400:500 --forbid 3 --require 650,4", lambda: jaxmi.Select([0, 1, 2, 3], [4, 5])),
        ("row-power --power 2", lambda: jaxmi.RowPower(2)),
        ("matrix-power", lambda: jaxmi.MatrixPower(1)),
        ("output-power --power 3", lambda: jaxmi.OutputPower(3)),
        ("orthonormal", lambda: jaxmi.Orthonormal()),
    ],
)
def test_every_constraint_is_reachable(asked, options, expected):
    assert asked(f"{TRAIN} --noise-cov 1 --constraint {options}")["constraint"] == expected()


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("", lambda: None),
        ("--degree 3 --terms cross --max-terms 5", lambda: jaxmi.Polynomial(3, terms="cross", n_terms=5)),
        ("--degrees 2", lambda: jaxmi.Polynomial([2])),
        ("--features kernel --centres 9 --bandwidth 2", lambda: jaxmi.Kernel(9, bandwidth=2)),
        ("--hidden 8,4 --steps 50 --input-noise 0", lambda: jaxmi.Learned((8, 4), steps=50, input_noise=0)),
        ("--features numpy:tanh", lambda: np.tanh),
    ],
)
def test_every_feature_map_is_reachable(asked, options, expected):
    arguments = asked(f"{TRAIN} --snr-db 0 --objective signal {options}")
    assert arguments["features"] == expected()
    assert arguments["objective"] == "signal"


def test_names_that_look_like_numbers_are_never_taken_for_positions(asked):
    trees().rename(columns=dict(zip(COLUMNS, "123456", strict=True))).to_csv("trees.csv", index=False)
    assert jaxmi_command(f"{SELECT} --forbid 0").refuses("no column '0'")
    assert asked(f"{SELECT} --forbid 1")["constraint"].forbidden == (0,)


@pytest.mark.parametrize(
    "text",
    [
        "3,1,4,1.5,9,2\n",
        "cost\n3\n1\n4\n1.5\n9\n2\n",
        '"650","600","550","500","450","400"\n2,9,1.5,4,1,3\n',
        "cost,nm\n3,400\n1,450\n4,500\n1.5,550\n9,600\n2,650\n",
        "nm;cost\n450;1\n400,0;3\n500;4\n550;1,5\n600;9\n650;2\n700;8\n",
    ],
)
def test_values_for_each_column_are_read_in_any_usual_layout(asked, here, text):
    (here / "costs.csv").write_text(text)
    assert asked(f"{SELECT} --costs costs.csv --budget 9")["constraint"].costs.tolist() == [3, 1, 4, 1.5, 9, 2]


def test_a_noise_matrix_comes_from_a_file(asked):
    np.savez("lab.npz", noise=[[2, 1], [1, 3]], other=np.eye(2))
    assert jaxmi_command(f"{TRAIN} --constraint box --noise-cov lab.npz").refuses("lab.npz:VARIABLE")
    assert asked(f"{TRAIN} --constraint box --noise-cov lab.npz:noise")["noise_cov"].tolist() == [[2, 1], [1, 3]]


def test_groups_stay_on_one_side_of_the_split(asked):
    trees().assign(plot=np.arange(300) // 30, **{"400": np.arange(300) // 30}).to_csv("trees.csv", index=False)
    sample = asked(f"{TRAIN} --snr-db 0 --group plot --test-fraction 0.3")["x"].sample
    assert np.unique(sample.x[:, 0], return_counts=True)[1].tolist() == [30] * 7
    assert not set(sample.training().x[:, 0]) & set(sample.validation().x[:, 0])


def test_rows_with_a_declared_code_are_left_out_and_counted(asked):
    table = trees()
    table.loc[:4, "500"], table.loc[5:9, "550"] = -9999, 65535
    table.to_csv("trees.csv", index=False)
    assert len(asked(f"{TRAIN} --snr-db 0 --no-data -9999,65535")["x"].rows) == 232
    assert "Left out 10 of 300 rows" in jaxmi_command(f"{TRAIN} --snr-db 0 --no-data -9999,65535").err
    assert "Left out" not in jaxmi_command(f"{TRAIN} --snr-db 0 --no-data none").err


def test_a_cubes_map_and_blocks_are_options(asked):
    np.save("cube.npy", np.random.default_rng(0).normal(size=(3, 12, 12)))
    np.save("map.npy", np.arange(144).reshape(12, 12) % 3)
    cube = "--data cube.npy --layout bands-first --label map.npy --unlabelled 2 --block 3 --test-fraction 0.25"
    data = asked(f"train {cube} --measurements 2 --snr-db 0 --out run")["x"]
    assert (data.schema.classes.tolist(), data.sample.x.shape) == ([0, 1], (12 * 6, 3))


def test_a_zero_in_one_band_of_a_cube_is_a_reading(asked):
    cube = np.random.default_rng(0).uniform(1, 2, size=(12, 12, 3))
    cube[:6, :, 0], cube[:4] = 0, 0
    np.save("cube.npy", cube)
    options = "--data cube.npy --layout bands-last --no-data 0 --block 1 --test-fraction 0.25"
    assert len(asked(f"train {options} --measurements 2 --snr-db 0 --out run")["x"].rows) == 8 * 12 * 0.75


def test_spectra_in_columns_get_their_labels_from_annotations(asked):
    table = trees().assign(sample=lambda frame: "leaf " + frame["sample"]).set_index("sample")
    table[COLUMNS].T.to_csv("leaves.csv", index_label="position")
    table["kind"].to_csv("lab.csv")
    options = "--data leaves.csv --layout columns --annotations lab.csv --label kind"
    data = asked(f"train {options} --measurements 2 --snr-db 0 --out run")["x"]
    assert (len(data.schema.classes), data.sample.x.shape) == (3, (240, 6))
