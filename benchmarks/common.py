"""What the benchmarks share. Each figure is the best of several runs, taken beside its peer's."""

import importlib.metadata
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

OPENSIM_CASES = Path(__file__).resolve().parents[2] / "shared" / "data" / "opensim"
IK_TOOL = """
import sys, time, opensim
opensim.Logger.setLevelString("error")
start = time.process_time()
tool = opensim.InverseKinematicsTool("setup_ik.xml")
assert tool.run()
print(time.process_time() - start, file=sys.stderr)
"""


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


def process_time(*arguments, folder):
    """CPU seconds of a Python process, and its error stream. Byte code is kept, as for an installed package."""
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONDONTWRITEBYTECODE"}
    before = sum(os.times()[2:4])
    done = subprocess.run([sys.executable, *arguments], cwd=folder, env=environment, check=True, capture_output=True)
    return sum(os.times()[2:4]) - before, done.stderr


def ik_tool_times(case):
    """Seconds for OpenSim's IK tool: once it is imported, and as a whole process."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = shutil.copytree(OPENSIM_CASES / case, Path(scratch) / case, copy_function=shutil.copyfile)
        for path in folder, folder / "expected":
            path.chmod(0o755)
        runs = [process_time("-c", IK_TOOL, folder=folder) for _ in range(2)]
    return min(float(printed.split()[-1]) for _, printed in runs), min(whole for whole, _ in runs)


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
