"""Synthetic studies, and a Dask cluster on loopback, for the tests and the benchmark."""

import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager

import numpy as np

import jointwise as jw
from jointwise.demo.gait import NOISE, write_gait_trial

ONE_THREAD = dict.fromkeys(["JOINTWISE_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "1")
# A shell's background job inherits a deafness to Ctrl-C.
_AS_FROM_A_TERMINAL = (
    "import signal; signal.signal(signal.SIGINT, signal.default_int_handler); "
    "from jointwise.cli.main import main; main()"
)


def write_study(folder, subjects, trials, extra=""):
    """Every trial is 0.6 s of the demo's walk, each from a time of its own."""
    _, walk = write_gait_trial(folder / "lab")
    for subject in range(subjects):
        for trial in range(trials):
            start = 0.2 + (subject * trials + trial) % 199 / 100
            markers = walk.markers(start + np.arange(60) / 100, NOISE)
            jw.write_trc(folder / f"data/S{subject}/walk{trial}.trc", markers)
    study = folder / "study.toml"
    study.write_text(
        'model = "lab/lower_body.osim"\ntrials = "data/{subject}/*.trc"\nforces = "lab/synthetic_forces.xml"\n'
        f"cutoff = 8\nbands = false\n{extra}"
    )
    return study


def start_batch(study, *options, **environment):
    command = [sys.executable, "-c", _AS_FROM_A_TERMINAL, "batch", study, *options]
    return subprocess.Popen(
        command, env=os.environ | environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.01)
    return value


def finished(out):
    return sorted(out.glob("trials/*/*"))


def assert_whole(out):
    """Each folder of results has every file that its record names, at full length."""
    for folder in finished(out):
        outputs = json.loads((folder / "record.json").read_text())["outputs"]
        assert "report.html" in outputs
        assert {name: (folder / name).stat().st_size for name in outputs} == outputs


@contextmanager
def cluster(folder, workers=2):
    """The scheduler's address, and the processes: it first, and then the workers."""
    dask, card = [sys.executable, "-m", "dask"], folder / "scheduler.json"
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0", "--scheduler-file", card]
    worker = [*dask, "worker", *local, "--nthreads", "1", "--no-nanny", "--local-directory", folder]
    processes = [
        subprocess.Popen(command, env=os.environ | ONE_THREAD, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        for command in [[*dask, "scheduler", *local, "--port", "0"], *[worker] * workers]
    ]
    try:
        wait_until(lambda: card.exists() and card.read_text().rstrip().endswith("}"))
        yield json.loads(card.read_text())["address"], processes
    finally:
        for process in processes:
            process.kill()
            process.wait()
        card.unlink(missing_ok=True)
