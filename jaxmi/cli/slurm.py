"""What SLURM's variables say of this task, where `jax.distributed` would guess wrongly."""

import os


def task_count() -> int:
    """How many tasks run this command. One that is typed into the shell of `srun --pty` runs in that task alone."""
    tasks = int(os.environ.get("SLURM_STEP_NUM_TASKS", 1))
    # srun gives a terminal only to the task that leads the session of --pty.
    return 1 if tasks > 1 and os.isatty(0) and os.getsid(0) != os.getpid() else tasks


def local_gpus() -> list[int] | None:
    """This task's share of the GPUs that it sees, or None to leave the choice to JAX.

    JAX takes GPU number SLURM_LOCALID. That one is missing where each task sees only its own, as with
    --gpus-per-task=1, and it leaves the others idle where a task has several.
    """
    visible = os.environ.get("CUDA_VISIBLE_DEVICES") or os.environ.get("ROCR_VISIBLE_DEVICES")
    if not visible or "SLURM_GTIDS" not in os.environ or "JAX_LOCAL_DEVICE_IDS" in os.environ:
        return None
    gpus, tasks_here = list(range(len(visible.split(",")))), len(os.environ["SLURM_GTIDS"].split(","))
    per_task = int(os.environ.get("SLURM_GPUS_PER_TASK", "0").rpartition(":")[2])  # Such as 2, or a100:2.
    if len(gpus) <= per_task or len(gpus) < tasks_here:
        return gpus
    share, place = len(gpus) // tasks_here, int(os.environ["SLURM_LOCALID"])
    return gpus[place * share : (place + 1) * share]
