"""Several devices and several processes give the same answers."""

import json
import os
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np
import pytest
from core_cases import samples
from core_oracles import posterior_mean, relative

pytestmark = pytest.mark.slow


def last_figures(file):
    file.seek(0)
    return json.loads([line for line in file if line.startswith("{")][-1])


def run_workers(n_devices, *argument_lists):
    command = [sys.executable, Path(__file__).with_name("core_worker.py")]
    environment = os.environ | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": str(n_devices)}
    environment["JAX_DISABLE_MOST_OPTIMIZATIONS"] = "1"  # The workers spend nearly all their time compiling.
    with ExitStack() as stack:
        # With pipes, a worker whose output is not being read would hold up the others.
        files = [stack.enter_context(TemporaryFile("w+")) for _ in argument_lists]
        workers = []
        for arguments, file in zip(argument_lists, files, strict=True):
            workers.append(stack.enter_context(subprocess.Popen([*command, *arguments], env=environment, stdout=file)))
            stack.callback(workers[-1].kill)
        assert [worker.wait(timeout=300) for worker in workers] == [0] * len(workers)
        return [last_figures(file) for file in files]


def test_four_devices_and_two_processes_agree():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        coordinator = f"127.0.0.1:{probe.getsockname()[1]}"
    processes = run_workers(1, [coordinator, "2", "0"], [coordinator, "2", "1"])
    (four,) = run_workers(4, [])

    two = processes[0]
    assert processes[1] == two
    assert two.pop("devices") == two.pop("parts") == 2
    assert four.pop("devices") == four.pop("parts") == 4
    assert np.ptp(four.pop("placed")) < 1e-6
    assert two["reading"] == [True, 500, True]
    assert 0 < two["design"] < np.log(601)
    for name, value in four.items():
        assert relative(value, np.array(two[name])) < 1e-3, name

    p, y = samples()
    inputs, outputs = p.means[:32], p.means[32:64, 0]
    errors = inputs.sum(1) - outputs
    assert relative(four["batch"], np.hstack([errors @ errors, 2 * errors @ inputs]) / 32) < 1e-5
    assert relative(four["gradient"], np.array(four["split gradient"])) < 0.1
    assert relative(two["split covariance"], np.cov(p.means.T, aweights=p.weights, bias=True)) < 1e-5
    for name in ("mean", "split mean"):
        assert relative(four[name], posterior_mean(p, y)) < 1e-4
