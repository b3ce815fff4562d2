"""Runs that are interrupted, that fail, or that lose a process."""

import errno
import json
import os
import shutil
import signal
import socket
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
from cli_cases import COLUMNS, LINEAR, QUICK, TREES, jaxmi_command, training_process, trees, wait_for

import jaxmi
import jaxmi.io
import jaxmi.report

LEARNED = f"{TREES} --measurements 2 --snr-db 15 --hidden 16 --steps 400 {QUICK} --out run"


def results(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file() and path.name != ".jaxmi-lock"}


def test_an_earlier_run_is_replaced_only_when_asked(run):
    before = results(run)
    assert jaxmi_command(f"{LINEAR} --out run").refuses("--overwrite")
    assert jaxmi_command(f"{LINEAR} --seed 4 --out run --resume").refuses("other data", "--overwrite")
    assert list(run.glob("jaxmi-checkpoints/*.npz"))
    shutil.rmtree(run / "jaxmi-checkpoints")
    assert jaxmi_command(f"{LINEAR} --out run --resume").refuses("no checkpoint")
    assert results(run) == before


def test_an_unfinished_run_is_protected_too(run):
    for name in results(run):
        (run / name).unlink()
    assert jaxmi_command(f"{LINEAR} --out run").refuses("unfinished", "--resume")


def test_a_refused_request_does_not_block_the_corrected_one(here):
    options = "--constraint select --noise-std 1 --costs 1:6 --budget 2 --out run"
    assert jaxmi_command(f"train {TREES} --measurements 2 {options}").refuses("budget")
    assert not list(here.glob("run/*"))


def test_a_refused_overwrite_keeps_the_earlier_checkpoints(run):
    before = results(run), results(run / "jaxmi-checkpoints")
    options = "--constraint select --noise-std 1 --costs 1:6 --budget 2 --out run --overwrite"
    assert jaxmi_command(f"train {TREES} --measurements 2 {options}").refuses("budget")
    assert (results(run), results(run / "jaxmi-checkpoints")) == before


def test_an_error_late_in_training_keeps_the_checkpoints(here, monkeypatch):
    def fail_at_the_end(sweep=jaxmi.sweep, **arguments):
        sweep(**arguments)
        raise ValueError("Too late.")

    monkeypatch.setattr(jaxmi, "sweep", fail_at_the_end)
    assert jaxmi_command(f"{LINEAR} --out run").refuses("Too late")
    assert jaxmi_command(f"{LINEAR} --out run").refuses("unfinished", "--resume")


@pytest.mark.parametrize(
    ("line", "saved"),
    [
        (LINEAR, "design.npz"),
        (f"sweep {TREES} --measurements 2 --snr-db 15 --features linear", "design-m2-snr15.npz"),
        (f"evaluate {TREES} --matrix A.npy --snr-db 15", "design.npz"),
    ],
)
def test_a_design_outlives_a_failed_report_and_no_older_report_stays_beside_it(run, monkeypatch, line, saved):
    def fail(*arguments, **options):
        raise MemoryError

    np.save("A.npy", np.eye(6)[:2])
    monkeypatch.setattr(jaxmi.report, "assess", fail)
    assert jaxmi_command(f"{line} --out run --overwrite").refuses("Out of memory")
    assert jaxmi.load(run / saved).record.seed == 0
    assert not list(run.glob("report.*"))


def test_a_second_run_into_a_folder_is_refused_while_the_first_works(here, monkeypatch):
    def meet_a_rival(sweep=jaxmi.sweep, **arguments):
        (here / "H.csv").write_text("2,1\n1,1\n")
        for rival in (f"{LINEAR} --resume", f"{LINEAR} --overwrite", "precode --channel H.csv --snr-db 0"):
            assert jaxmi_command(f"{rival} --out run").refuses("Another run")
        return sweep(**arguments)

    monkeypatch.setattr(jaxmi, "sweep", meet_a_rival)
    assert jaxmi_command(f"{LINEAR} --out run").status == 0
    assert {"design.npz", "report.json"} <= set(results(here / "run"))


def test_a_full_disk_leaves_the_earlier_results_whole(run, monkeypatch):
    def fill_disk(path, text, **_):
        path.write_bytes(text[:10].encode())
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(path))

    before = results(run)
    monkeypatch.setattr(Path, "write_text", fill_disk)
    assert jaxmi_command(f"{LINEAR} --out run --overwrite").refuses("Cannot write run/settings.toml", "No space left")
    assert results(run) == before
    assert not list(run.glob(".partial*"))


def test_a_run_that_diverges_says_so_and_saves_nothing(run):
    before = results(run)
    assert jaxmi_command(f"train {LEARNED} --input-noise 1e39 --steps 100 --overwrite").refuses("diverged")
    assert results(run) == before


def test_a_truncated_design_is_named(run):
    (run / "design.npz").write_bytes((run / "design.npz").read_bytes()[:-100])
    assert jaxmi_command("export --design run --out A.csv").refuses("design.npz is truncated")


def metrics(folder):
    try:
        return (folder / "jaxmi-checkpoints/metrics.jsonl").read_text()
    except FileNotFoundError:
        return ""


@pytest.mark.slow
def test_an_overwrite_that_is_stopped_three_ways_resumes_to_the_unbroken_design(run):
    before = results(run)
    stops = [
        ("--overwrite", '"features"', signal.SIGINT, 130),
        ("--resume", '"features, all rows"', signal.SIGTERM, 143),
        ("--resume", '"A, 2 rows"', signal.SIGKILL, -9),
    ]
    shutil.rmtree(run / "jaxmi-checkpoints")
    never_finish = "import jaxmi, time; sweep = jaxmi.sweep; jaxmi.sweep = lambda **a: (sweep(**a), time.sleep(1e6))"
    for flag, stage, number, status in stops:
        with training_process(f"{LEARNED} {flag}", before=never_finish) as process:
            assert any(line.startswith("Designing") for line in process.stderr)
            wait_for(lambda stage=stage: stage in metrics(run), process)
            process.send_signal(number)
            error = process.communicate()[1]
        assert process.returncode == status, error
        assert "Traceback" not in error
        assert results(run) == before
    resumed = jaxmi_command(f"train {LEARNED} --resume")
    assert resumed.status == 0, resumed.err

    train = jaxmi.io.split(jaxmi.io.read("trees.csv", label="kind", ids="sample"))[0]
    unbroken = jaxmi.fit(train.x, train.labels, n_measurements=2, snr_db=15, features=jaxmi.Learned((16,), steps=400))
    x = trees()[COLUMNS]
    np.testing.assert_array_equal(jaxmi.load(run / "design.npz").encode(x), unbroken.encode(x))


def loopback_address():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"127.0.0.1:{probe.getsockname()[1]}"


@pytest.mark.slow
def test_a_lost_process_ends_the_run_and_slurm_tasks_resume_it(here):
    folder, job = here / "run", f"{LINEAR.removeprefix('train')} --out run --device cpu --patience 60 --resume --json"
    with ExitStack() as stack:
        options = f"{job} --coordinator {loopback_address()} --processes 2 --process-id"
        first, second = (stack.enter_context(training_process(f"{options} {rank}")) for rank in range(2))
        wait_for((folder / "jaxmi-checkpoints/loop-1.npz").exists, first, second)
        second.kill()
        error = first.communicate(timeout=300)[1]
    assert first.returncode == 1, error
    assert "was lost" in error.splitlines()[-1], error
    assert not results(folder)
    begun = metrics(folder).splitlines()[0]

    slurm = {"SLURM_JOB_ID": "1", "SLURM_STEP_NODELIST": "localhost", "SLURM_STEP_NUM_NODES": "1"}
    slurm |= {"SLURM_NTASKS": "2", "SLURM_STEP_NUM_TASKS": "2"}
    with ExitStack() as stack:
        options = f"{job} --coordinator {loopback_address()}"
        tasks = [
            stack.enter_context(training_process(options, os.environ | slurm | {"SLURM_PROCID": i, "SLURM_LOCALID": i}))
            for i in "01"
        ]
        (out, error), (other_out, other_error) = (task.communicate(timeout=600) for task in tasks)
    assert [task.returncode for task in tasks] == [0, 0], error + other_error
    report = json.loads(out)
    assert report["run"]["processes"] == 2
    assert report["held_out"]["accuracy"]["value"] > 0.9
    assert not other_out
    assert "Wrote" not in other_error
    assert metrics(folder).startswith(begun)
    assert metrics(folder).count(begun) == 1
