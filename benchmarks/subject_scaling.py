"""Scaling a subject, automatically and by OpenSim's setup, beside OpenSim's scale tool. All on one core."""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # Before NumPy is loaded.

import shutil
import tempfile
from pathlib import Path

import numpy as np
import opensim
from common import OPENSIM_CASES, best_times, duration, print_row, threads

import jointwise as jw
from jointwise.io.models.osim.document import read_document
from jointwise.people.opensim.scale_setup import read_scale_setup
from jointwise.people.opensim.setups import read_setup


def between(trial, start, end):
    rows = (trial.time >= start) & (trial.time <= end)
    return jw.MarkerData(trial.time[rows], trial.names, trial.positions[rows])


def measure(folder):
    setup_file = folder / "setup_scale.xml"
    setup, ik = read_scale_setup(read_document(setup_file)), read_setup(folder / "setup_ik.xml")
    static, walk = jw.read_markers(setup.placer.markers), between(jw.read_markers(ik.markers), ik.start, ik.end)
    tasks = [jw.CoordinateTask(goal.name, weight=goal.weight) for goal in ik.goals]
    repeats = 100_000 // len(walk.time)
    long = jw.MarkerData(np.arange(repeats * len(walk.time)), walk.names, np.tile(walk.positions, (repeats, 1, 1)))

    def automatic(trial):
        return jw.scale_model(
            setup.model, static, trial, mass=setup.mass, marker_set=setup.marker_set, weights=ik.weights
        ).model

    def error(model, trial):
        return f"{jw.fit_markers(model, trial, ik.weights, tasks=tasks).rms.mean() * 1000:.1f} mm"

    times = best_times(
        lambda: automatic(walk),
        lambda: automatic(long),
        lambda: jw.run_setup(setup_file, overwrite=True),
        lambda: opensim.ScaleTool(str(setup_file)).run(),
        repeats=3,
    )
    middle = np.median(walk.time)
    left_out = error(automatic(between(walk, -np.inf, middle)), between(walk, middle + 1e-6, np.inf))
    errors = error(jw.load_model(ik.model), walk), error(automatic(walk), walk), left_out
    print_row(folder.name, *map(duration, times), *errors)


if __name__ == "__main__":
    opensim.Logger.removeFileSink()
    opensim.Logger.setLevelString("error")
    headings = ["Case", "Automatic", "With 100,000 frames", "`jointwise run`", "OpenSim's scale tool"]
    headings += ["RMS, OpenSim's model", "RMS, automatic", "RMS, half left out"]
    print_row(*headings)
    print_row(*["---"] * len(headings))
    with tempfile.TemporaryDirectory() as scratch, threads(1):
        for case in ("gait2354_walk", "c3d_walk"):
            folder = Path(scratch) / case
            for part in ("results", "expected"):
                (folder / part).mkdir(parents=True)
            for file in (OPENSIM_CASES / case).rglob("*.*"):
                shutil.copyfile(file, folder / file.relative_to(OPENSIM_CASES / case))
            measure(folder)
    print("\nAddBiomechanics publishes 3-5 minutes for its automatic scaling; that figure is theirs.")
