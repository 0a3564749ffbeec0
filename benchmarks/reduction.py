"""Residual reduction on one core: beside OpenSim's RRA, and against the length of a trial. Needs ../shared/data.

Times are CPU times. Both programs run the same setup, of one second, from files to files, once they are imported.
OpenSim takes about a minute for the two. Needs Linux or macOS.
"""

import os

os.environ.update(JOINTWISE_THREADS="1", OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1")

import resource
import shutil
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from common import OPENSIM_CASES, duration, print_row

import jointwise as jw
from jointwise import reduce_residuals
from jointwise.demo.gait import write_gait_trial
from jointwise.io.models.osim.document import read_document
from jointwise.people.opensim.rra_setup import as_reduction_setup

PEER = """
import sys, time, opensim
opensim.Logger.setLevelString("error")
start = time.process_time()
assert opensim.RRATool("setup_rra.xml").run()
print(time.process_time() - start, file=sys.stderr)
"""


def cpu_time(job, repeats):
    spans = []
    for _ in range(repeats):
        start = time.process_time()
        job()
        spans.append(time.process_time() - start)
    return min(spans)


def beside_opensim(case, scratch):
    folder = shutil.copytree(OPENSIM_CASES / case, scratch / case, copy_function=shutil.copyfile)
    for path in (folder, folder / "expected"):
        path.chmod(0o755)
    setup = as_reduction_setup(read_document(folder / "setup_rra.xml"))
    ours = cpu_time(partial(jw.run_setup, folder / "setup_rra.xml", overwrite=True), 4)
    trial = jw.read_markers(next(path for path in folder.glob("*walk*.trc")))
    rows = (trial.time >= setup.start) & (trial.time <= setup.end)
    second = jw.MarkerData(trial.time[rows], trial.names, trial.positions[rows])
    markers = cpu_time(
        partial(reduce_residuals, jw.load_model(setup.model), second, jw.read_external_loads(setup.loads)), 3
    )
    peer = subprocess.run([sys.executable, "-c", PEER], cwd=folder, check=True, capture_output=True)
    theirs = float(peer.stderr.split()[-1])
    print_row(case, duration(theirs), *(f"{duration(own)}, {theirs / own:.0f}x" for own in (ours, markers)))


def by_length(scratch):
    files, walk = write_gait_trial(scratch)
    model = jw.load_model(files.model)
    for seconds in (4, 16, 64, 256):
        clock = np.arange(100 * seconds + 1) / 100
        forces = [jw.ExternalForce(f.frame, f.frame, clock, f.force, f.torque, f.point) for f in walk.at(clock).loads]
        job = partial(reduce_residuals, model, walk.markers(clock, 0.001), forces)
        spent = cpu_time(job, 2 if seconds < 10 else 1)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        print_row(f"{seconds} s", duration(spent), duration(spent / seconds), f"{peak / 1e6:.0f} MB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        print_row("Synthetic walk, 100 Hz", "`reduce_residuals`", "For each second", "Peak memory of the process")
        print_row(*["---"] * 4)
        by_length(Path(name))
        print()
        print_row("Trial", "OpenSim's RRA", "`run_setup`", "`reduce_residuals`, from markers")
        print_row(*["---"] * 4)
        for trial_name in ("gait2354_walk", "rajagopal_walk"):
            beside_opensim(trial_name, Path(name))
