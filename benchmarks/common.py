"""What the benchmarks share. Each figure is the best of several runs, taken beside its peer's."""

import importlib.metadata
import os
import time
from contextlib import contextmanager
from pathlib import Path

OPENSIM_CASES = Path(__file__).resolve().parents[2] / "shared" / "data" / "opensim"


def example_robot(name):
    package = importlib.metadata.distribution("example-robot-data")
    return Path(package.locate_file("cmeel.prefix/share/example-robot-data/robots")) / name


def best_times(*jobs, repeats=7, calls=1):
    """Seconds a call of each job. They take turns, so that a busy spell slows them all."""
    best = [float("inf")] * len(jobs)
    for _ in range(repeats):
        for index, job in enumerate(jobs):
            start = time.perf_counter()
            for _ in range(calls):
                job()
            best[index] = min(best[index], (time.perf_counter() - start) / calls)
    return best


@contextmanager
def threads(count):
    os.environ["JOINTWISE_THREADS"] = str(count)
    yield
    del os.environ["JOINTWISE_THREADS"]


def duration(seconds):
    unit, scale = next(
        pair for pair in (("s", 1), ("ms", 1e3), ("µs", 1e6)) if seconds * pair[1] >= 1 or pair[1] == 1e6
    )
    return f"{seconds * scale:.3g} {unit}"


def print_row(*cells):
    print("| " + " | ".join(cells) + " |", flush=True)
