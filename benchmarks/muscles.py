"""Static optimisation beside OpenSim's, on one core: `python benchmarks/muscles.py`.

Both solve the same setup. A frame's time includes muscle paths, moment arms and strengths. OpenSim's is the difference
between a run of a few frames and a run of one, so that loading and filtering do not count against it.
"""

import contextlib
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
import opensim
from common import OPENSIM_CASES, best_times, duration, print_row, threads

import jointwise as jw
from jointwise.io.opensim_document import read_document
from jointwise.io.so_setup import as_optimisation_setup
from jointwise.workflows.opensim_so import pose_problem

REQUIRED = 300
SPAN = 0.3  # s of the motion that OpenSim solves


def opensim_run(folder, start, end):
    """CPU seconds, and the number of frames."""
    with contextlib.chdir(folder):
        tool = opensim.AnalyzeTool("setup_so.xml")
        tool.setInitialTime(start)
        tool.setFinalTime(end)
        began = time.process_time()
        tool.run()
        spent = time.process_time() - began
    return spent, len(jw.read_table(next(folder.glob("results/*_activation.sto"))).time)


def measure(case, scratch):
    folder = shutil.copytree(OPENSIM_CASES / case, scratch / case)
    folder.chmod(0o755)
    (folder / "results").mkdir()
    setup = as_optimisation_setup(read_document(folder / "setup_so.xml"))
    (short, few), (long, many) = (opensim_run(folder, setup.start, setup.start + span) for span in (0.001, SPAN))
    theirs = (long - short) / (many - few)

    stamps, problem = pose_problem(setup, [], [])
    forces = problem.solve(setup.exponent).forces[:, : len(problem.muscles.names)]
    ours, ranges = np.divide(
        best_times(lambda: problem.solve(setup.exponent), lambda: problem.force_range(forces)), len(stamps)
    )
    (whole,) = best_times(lambda: jw.run_setup(folder / "setup_so.xml"), repeats=3)
    ratio = f"{theirs / ours:.0f}x (needs {REQUIRED}x)"
    print_row(
        case, duration(theirs), duration(ours), ratio, duration(ranges), f"{duration(whole)}, {len(stamps)} frames"
    )


def main():
    opensim.Logger.removeFileSink()
    opensim.Logger.setLevelString("error")
    print_row("Case", "OpenSim, a frame", "jointwise, a frame", "Ratio", "Ranges, a frame", "`run`, with files")
    print_row(*["---"] * 6)
    with tempfile.TemporaryDirectory() as scratch, threads(1):
        for case in ("gait2354_walk", "rajagopal_walk"):
            measure(case, Path(scratch))


if __name__ == "__main__":
    main()
