"""JAX's process-wide settings: the device, and the other processes of a run."""

import os
import platform
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from typing import Any

import jax
from jax.experimental import multihost_utils
from tqdm import tqdm

from jaxmi.cli import cache, slurm
from jaxmi.cli.options import Hosts

_PACKAGES = ("jaxmi", "jax", "jaxlib", "optax", "equinox", "numpy", "scipy", "scikit-learn")
_LOOPBACK = ("localhost:", "127.", "[::1]:")
_SECONDS_OF_SILENCE = 5
_START_PATIENCE = 5  # Processes may start this many times --patience apart.


def start(device: str = "auto", hosts: Hosts | None = None) -> None:
    """Join the run's other processes, if it has any, and insist on the device."""
    cache.enable()
    # tqdm's own lock is a named semaphore, which Python reports as leaked when a run ends abruptly.
    tqdm.set_lock(threading.RLock())
    # A CPU computation that runs out of memory in the background aborts the process when its result is read.
    jax.config.update("jax_cpu_enable_async_dispatch", False)
    if device == "cpu":
        jax.config.update("jax_platforms", "cpu")
    if hosts is not None:
        _join(hosts)
    try:
        found = jax.default_backend()
    except (RuntimeError, AssertionError) as error:  # JAX fails an assertion if it skips every platform it was given.
        cause = str(error) or f"JAX_PLATFORMS={os.getenv('JAX_PLATFORMS')} names no device that is here. Unset it."
        raise ValueError(f"JAX cannot start: {cause}") from None
    if device not in ("auto", found):
        raise ValueError(
            f"--device {device} is not available: JAX finds only a {found}. "
            f"Check the driver, and install jaxmi's {'cuda' if device == 'gpu' else device} extra."
        )


def _join(hosts: Hosts) -> None:
    tasks = slurm.task_count()
    known = [one is not None for one in (hosts.coordinator, hosts.processes, hosts.process_id)]
    if hosts.processes == 1 or (tasks == 1 and not any(known)):
        return
    if not all(known) and tasks == 1:
        raise ValueError("Give --coordinator, --processes and --process-id together, or start the run with srun.")
    if hosts.coordinator is not None and not hosts.coordinator.rpartition(":")[2].isdecimal():
        raise ValueError(f"--coordinator takes a host and a port, such as node1:9876, not {hosts.coordinator!r}.")
    jax.config.update("jax_enable_preemption_service", False)  # It would swallow SIGTERM.
    joined, seconds = threading.Event(), _START_PATIENCE * hosts.patience
    threading.Thread(target=_watch_joining, args=(joined, hosts.processes or tasks, seconds), daemon=True).start()
    try:
        jax.distributed.initialize(
            hosts.coordinator,
            hosts.processes,
            hosts.process_id,
            local_device_ids=None if all(known) else slurm.local_gpus(),
            cluster_detection_method="deactivate" if all(known) else "slurm",
            initialization_timeout=2 * seconds,  # JAX aborts at its limit, so the watcher's comes first.
            heartbeat_timeout_seconds=hosts.patience,
            coordinator_bind_address=hosts.coordinator if (hosts.coordinator or "").startswith(_LOOPBACK) else None,
        )
    finally:
        joined.set()


def _watch_joining(joined: threading.Event, processes: int, seconds: int) -> None:
    remedy = "Start the same command in each, or give --processes 1 to run alone."
    if not joined.wait(_SECONDS_OF_SILENCE):
        print(f"jaxmi: warning: Waiting up to {seconds} s for all {processes} processes. {remedy}", file=sys.stderr)
    if not joined.wait(seconds - _SECONDS_OF_SILENCE):
        print(f"jaxmi: error: Not all {processes} processes have started. {remedy}", file=sys.stderr)
        os._exit(1)


def agree(view: str) -> None:
    """Wait for the other processes, which must have the same view of the run."""
    if jax.process_count() > 1:
        try:
            multihost_utils.sync_global_devices(view)
        except AssertionError:
            raise ValueError(
                "The processes differ in their options, or in the checkpoints that they see. "
                "Give each the same command, with --out on a shared file system."
            ) from None


@contextmanager
def together() -> Iterator[None]:
    """The work that all processes share. After it they part, and each keeps to a device of its own."""
    if jax.process_count() == 1:
        yield
        return
    stdout = os.dup(1)
    os.dup2(2, 1)  # The collectives announce their connections on stdout, which belongs to the results.
    try:
        yield
        agree("finished")
    except (jax.errors.JaxRuntimeError, ValueError) as error:
        if not isinstance(error, RuntimeError) and "Gloo" not in str(error):  # The CPU's collectives raise either.
            raise
        raise ConnectionError(f"A process failed or was lost. Restart them all with --resume. ({error})") from None
    finally:
        os.dup2(stdout, 1)
        os.close(stdout)
    jax.distributed.shutdown()
    jax.config.update("jax_default_device", jax.local_devices()[0])


def environment() -> dict[str, Any]:
    return {
        "device": jax.default_backend(),
        "device_kind": jax.local_devices()[0].device_kind,
        "devices": jax.device_count(),
        "processes": jax.process_count(),
        "platform": platform.platform(),
        "python": platform.python_version(),
    } | {package: version(package) for package in _PACKAGES}
