"""Time and peak memory against the length of a trial, up to an hour. Needs ../shared/data, and Linux or macOS.

The trial is the Rajagopal walk, with its 41 markers and two forces, played to and fro at 100 Hz. Each figure comes
from a process of its own.
"""

import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from common import OPENSIM_CASES, duration, print_row

import jointwise as jw

CASE = OPENSIM_CASES / "rajagopal_walk"
MODEL = CASE / "subject_walk_scaled.osim"


def repeated(values, frames):
    return np.concatenate([values, values[-2:0:-1]])[np.arange(frames) % (2 * len(values) - 2)]


def long_trial(frames):
    trial = jw.read_markers(CASE / "markers_walk.trc")
    return jw.MarkerData(np.arange(frames) / 100, trial.names, repeated(trial.positions, frames))


def write(frames, folder):
    trial, forces = long_trial(frames), jw.read_table(CASE / "grf_walk.mot")
    jw.write_trc(folder / "walk.trc", trial)
    jw.write_table(
        folder / "grf_walk.mot", jw.Table(trial.time, forces.names, repeated(forces.values[:4741:20], frames))
    )
    shutil.copyfile(CASE / "grf_walk.xml", folder / "grf_walk.xml")
    return lambda: None


def fit(frames, _):
    model, trial = jw.load_model(MODEL), long_trial(frames)
    return lambda: jw.fit_markers(model, trial)


def analyze(_, folder):
    return lambda: jw.analyze(MODEL, folder / "walk.trc", forces=folder / "grf_walk.xml", out=folder / "out")


def measure(job, frames, folder):
    command = [sys.executable, "-W", "ignore", __file__, job, str(frames), folder]
    seconds, peak = map(float, subprocess.run(command, check=True, capture_output=True).stdout.split())
    return f"{duration(seconds)}, {peak / 1e6:.0f} MB"


if __name__ == "__main__" and len(sys.argv) > 1:
    work = {"write": write, "fit": fit, "analyze": analyze}[sys.argv[1]](int(sys.argv[2]), Path(sys.argv[3]))
    start = time.perf_counter()
    work()
    print(
        time.perf_counter() - start,
        resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024),
    )
elif __name__ == "__main__":
    print_row("Frames", "`fit_markers`", "`analyze`, from files to files")
    print_row(*["---"] * 3)
    for count in (3_600, 36_000, 360_000):
        with tempfile.TemporaryDirectory() as scratch:
            measure("write", count, scratch)
            print_row(f"{count:,}", measure("fit", count, scratch), measure("analyze", count, scratch))
