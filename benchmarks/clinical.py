"""The built-in skeleton beside Vicon's results; and the whole command beside OpenSim's IK alone.

Needs the `peers` extra and ../shared/data. Times are CPU times on one core.
"""

import os

os.environ.update(JOINTWISE_THREADS="1", OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1")

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import opensim
from common import OPENSIM_CASES, duration, print_row

import jointwise as jw

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests/support"))
from references.vicon import compare

CHILDREN = OPENSIM_CASES.parent / "people/children"
opensim.Logger.removeFileSink()
opensim.Logger.setLevelString("error")

figures, analyses = zip(*(compare(CHILDREN, child) for child in range(1, 5)), strict=True)
print_row("Against Vicon", "Median", "Worst")
print_row(*["---"] * 3)
for name in figures[0]:
    sizes = np.abs(np.concatenate([found[name] for found in figures]))
    is_ratio = name in ("ankle_moment", "step_length", "speed")
    print_row(name, *(f"{size:.1%}" if is_ratio else f"{size:.1f}°" for size in (np.median(sizes), sizes.max())))

with tempfile.TemporaryDirectory() as scratch:
    out, found, times = Path(scratch), analyses[1], []
    for _ in range(3):
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        arguments = [CHILDREN / "child2_walk.c3d", "--static", CHILDREN / "child2_static.c3d", "--out", out]
        subprocess.run([sys.executable, "-m", "jointwise", "analyze", *arguments], check=True, capture_output=True)
        times.append(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before)
    columns = [found.markers.names.index(name) for name in found.fit.marker_names]
    jw.write_trc(
        out / "walk.trc", jw.MarkerData(found.markers.time, found.fit.marker_names, found.markers.positions[:, columns])
    )
    tool = opensim.InverseKinematicsTool()
    tool.set_model_file(str(out / "model.osim"))
    tool.setMarkerDataFileName(str(out / "walk.trc"))
    tool.setOutputMotionFileName(str(out / "ik.mot"))
    tool.setResultsDir(scratch)
    tool.setStartTime(found.fit.time[0])
    tool.setEndTime(found.fit.time[-1])
    start = time.process_time()
    assert tool.run()
    theirs = time.process_time() - start
print()
print_row("Frames", "OpenSim's IK tool on our model, once imported", "`analyze`, from C3D files to report", "Share")
print_row(*["---"] * 4)
print_row(str(len(found.fit.time)), duration(theirs), duration(min(times)), f"{min(times) / theirs:.2f}")
