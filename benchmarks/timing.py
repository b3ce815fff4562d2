"""Wall time and peak memory, in this process or a new one."""

import multiprocessing
import resource
import statistics
import sys
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from typing import Any, NamedTuple

import jax

Call = Callable[[], Any]
_SHORT_SECONDS = 0.1
_SLOW_SECONDS = 0.2


class Timed(NamedTuple):
    result: Any
    seconds: float


class Cold(NamedTuple):
    result: Any
    seconds: float
    peak_gib: float
    """The most resident memory that the whole process held."""


def timed(call: Call) -> Timed:
    start = time.perf_counter()
    result = jax.block_until_ready(call())
    return Timed(result, time.perf_counter() - start)


def race(calls: Mapping[str, Call], rounds: int) -> dict[str, float]:
    """The median seconds of calls that are already compiled. They take turns, so that drift hits all alike."""

    def turn(call: Call) -> float:
        seconds = timed(call).seconds
        # The previous contender's threads are still spinning during a short call, so that one runs again.
        return timed(call).seconds if seconds < _SHORT_SECONDS else seconds

    laps = [{name: turn(call) for name, call in calls.items()} for _ in range(rounds)]
    return {name: statistics.median(lap[name] for lap in laps) for name in calls}


def twice(name: str, call: Call, check: Callable[[Any], Any]) -> dict[str, Any]:
    """A row of a table: the first call's seconds, a later one's, and whether the result passes the check."""
    result, first = timed(call)
    right, warm = bool(check(result)), race({name: call}, 1 if first > _SLOW_SECONDS else 9)[name]
    return {"call": name, "cold_s": first, "warm_s": warm, "right": right}


def _measured(call: Call) -> Cold:
    result, seconds = timed(call)
    unit = 1 if sys.platform == "darwin" else 1024
    return Cold(result, seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 2**30)


def cold(call: Call) -> Cold:
    """Run a picklable call in a new process. The clock starts once the call's own module is imported."""
    # A child of this process would inherit its peak memory. A child of the fork server does not.
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        return pool.submit(_measured, call).result()
