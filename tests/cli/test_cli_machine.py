"""Machines that lack memory, disk or a GPU, a damaged cache, and SLURM."""

import errno
import os
import signal
import socket
import sys

import pytest
from cli_cases import LINEAR, TREES, training_process

from jaxmi.cli import slurm
from jaxmi.cli.folder import Folder

JOB = f"{LINEAR.removeprefix('train')} --quiet --out run"
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limits and terminals")


def finished(options, variables=None, before=None):
    """The status and the lines on stderr of a process that has only these of JAX's and XLA's variables."""
    env = {name: value for name, value in os.environ.items() if not name.startswith(("JAX_", "TF_CPP_"))}
    with training_process(options, env | (variables or {}), before) as process:
        errors = process.communicate(timeout=600)[1].splitlines()
    return process.returncode, errors


@pytest.mark.slow
@on_linux
def test_running_out_of_memory_gets_one_line():
    # Two cores, because each of XLA's threads takes address space too.
    limit = (
        "import os, resource; os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])\n"
        "resource.setrlimit(resource.RLIMIT_AS, (4 * 10**9,) * 2)"
    )
    options = f"{TREES} --measurements 2 --snr-db 0 --hidden 8192,8192,8192,8192 --device cpu --quiet --out run"
    status, [line] = finished(options, before=limit)
    assert status == 1
    assert line.startswith("jaxmi: error: Out of memory")


@pytest.mark.slow
@on_linux
def test_a_failed_write_gets_one_line(here):
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))"
    status, [line] = finished(JOB, {"XDG_CACHE_HOME": str(here), "PYTHONDONTWRITEBYTECODE": "1"}, limit)
    assert status == 1
    assert line.startswith("jaxmi: error: Cannot write")


@pytest.mark.slow
def test_a_platform_that_is_absent_gets_one_line():
    status, errors = finished(JOB, {"JAX_PLATFORMS": "cuda", "CUDA_VISIBLE_DEVICES": ""})
    assert status == 1
    assert errors[-1].startswith("jaxmi: error: JAX cannot start")
    assert "cuda" in errors[-1]


@pytest.mark.slow
@on_linux
def test_sigterm_ends_a_run_that_waits_in_compiled_code():
    deadlock = (
        "import ctypes, jaxmi\n"
        "def sweep(**_):\n"
        "    mutex, lock = ctypes.create_string_buffer(64), ctypes.CDLL(None).pthread_mutex_lock\n"
        "    lock(mutex); print('waiting', flush=True); lock(mutex)\n"
        "jaxmi.sweep = sweep"
    )
    with training_process(JOB, before=deadlock) as process:
        assert process.stdout.readline() == "waiting\n"
        process.send_signal(signal.SIGTERM)
        assert "Interrupted" in process.communicate(timeout=600)[1]
    assert process.returncode == 143


@pytest.mark.slow
@on_linux
def test_cached_programs_load_quietly_and_a_truncated_one_is_replaced(here):
    cache = {"XDG_CACHE_HOME": str(here)}
    assert finished(JOB, cache) == (0, [])
    entry = max(here.glob("jaxmi/*-cache"), key=lambda path: path.stat().st_size)
    entry.write_bytes(entry.read_bytes()[:100])
    assert finished(f"{JOB} --overwrite", cache | {"TF_CPP_MIN_LOG_LEVEL": "1"}) == (0, [])
    assert entry.stat().st_size > 100


@pytest.mark.slow
def test_a_task_whose_peers_never_start_says_what_it_waits_for():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    step = {"JOB_ID": "1", "STEP_NODELIST": "localhost", "STEP_NUM_NODES": "1", "PROCID": "0", "LOCALID": "0"}
    variables = {f"SLURM_{name}": value for name, value in (step | {"NTASKS": "4", "STEP_NUM_TASKS": "4"}).items()}
    status, (waiting, failure) = finished(f"{JOB} --coordinator 127.0.0.1:{port} --patience 2", variables)
    assert status == 1
    assert "all 4 processes" in waiting
    assert "--processes 1" in waiting
    assert failure.startswith("jaxmi: error")


@on_linux
@pytest.mark.filterwarnings("ignore:flock")
def test_a_folder_is_held_where_the_file_system_has_no_flock(here, monkeypatch):
    def unsupported(*_):
        raise OSError(errno.ENOSYS, os.strerror(errno.ENOSYS))

    monkeypatch.setattr("fcntl.flock", unsupported)
    first, second = (Folder(here / "run", overwrite=False, resume=False) for _ in range(2))
    with first.held(), pytest.raises(ValueError, match="Another run"), second.held():
        pass
    with second.held():
        pass


@on_linux
@pytest.mark.parametrize(("terminal", "leads", "tasks"), [(True, False, 1), (True, True, 4), (False, False, 4)])
def test_a_command_typed_into_a_slurm_shell_runs_alone(monkeypatch, terminal, leads, tasks):
    monkeypatch.setenv("SLURM_STEP_NUM_TASKS", "4")
    monkeypatch.setattr(os, "isatty", lambda _: terminal)
    monkeypatch.setattr(os, "getsid", lambda _: os.getpid() if leads else os.getppid())
    assert slurm.task_count() == tasks


@pytest.mark.parametrize(
    ("visible", "tasks", "place", "per_task", "gpus"),
    [
        pytest.param("0,1,2,3", "4,5,6,7", 2, None, [2], id="--gres gpu:4"),
        pytest.param("2", "0,1,2,3", 2, "1", [0], id="--gpus-per-task=1"),
        pytest.param("2", "0,1,2,3", 2, None, [0], id="--gpu-bind=single:1"),
        pytest.param("0,1,2,3", "0,1,2,3", 2, "1", [2], id="--gpus-per-task=1 --gpu-bind=none"),
        pytest.param("2,3", "0,1", 1, "a100:2", [0, 1], id="--gpus-per-task=a100:2"),
        pytest.param("0,1,2,3", "0,1", 1, None, [2, 3], id="two tasks share four"),
        pytest.param("0,1,2,3", "1", 0, None, [0, 1, 2, 3], id="one task on each node"),
        pytest.param("", "0,1", 1, None, None, id="no GPU"),
    ],
)
def test_each_task_takes_its_own_gpus(monkeypatch, visible, tasks, place, per_task, gpus):
    variables = {"CUDA_VISIBLE_DEVICES": visible, "SLURM_GTIDS": tasks, "SLURM_LOCALID": str(place)}
    for name, value in (variables | ({"SLURM_GPUS_PER_TASK": per_task} if per_task else {})).items():
        monkeypatch.setenv(name, value)
    assert slurm.local_gpus() == gpus
