"""The default `analyze` beside OpenSim's IK alone; how often its bands cover the truth; and a long trial's report.

Needs the `peers` extra and ../shared/data. Times are CPU times on one core.
"""

import os

os.environ.update(JOINTWISE_THREADS="1", OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1")

import sys
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from common import duration, ik_tool_times, print_row, process_time
from long_trials import CASE, MODEL, write

import jointwise as jw
from jointwise import ErrorSources, error_bands
from jointwise.demo.gait import write_gait_trial
from jointwise.people.lab.cutoff import trial_cutoff

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests/support"))
from references.bones import knees, skins_from_the_others, width_over_error
from walkers import with_real_errors


def speed(scratch):
    command = "-m", "jointwise", "analyze", MODEL, CASE / "markers_walk.trc", "--forces", CASE / "grf_walk.xml", "--out"
    ours, bare = (
        min(process_time(*command, f"out{len(flags)}{n}", *flags, folder=scratch)[0] for n in range(5))
        for flags in ([], ["--no-bands"])
    )
    theirs = ik_tool_times(CASE.name)[1]
    print_row("Rajagopal walk", "OpenSim's IK alone", "`jointwise analyze`", "Ratio", "Without bands")
    print_row(*["---"] * 5)
    print_row("Each as a process", duration(theirs), duration(ours), f"{theirs / ours:.1f}x", duration(bare))


def calibration(scratch):
    files, walk = write_gait_trial(scratch / "gait")
    gait, forces = (
        SimpleNamespace(model=jw.load_model(files.model), walk=walk),
        jw.read_external_loads(files.forces).forces,
    )
    clock, rows = np.arange(-30, 141) / 100, slice(30, -30)
    truth, names = walk.at(clock), gait.model.marker_names
    unequal = dict(zip(names, np.random.default_rng(1).choice([1.0, 5.0, 25.0], len(names)), strict=True))
    print_row("Errors", "Marker weights", "Angles covered", "Moments covered", "Least and most for one joint's moment")
    print_row(*["---"] * 5)
    for title, count, sources in (
        ("Marker noise", 10, ErrorSources(None, 0, 0, 0, 0, 0, 0)),
        ("All sources", 40, ErrorSources()),
    ):
        for weights in (None, unequal):
            covered = []
            for seed in range(count):
                model, trial, measured = with_real_errors(gait, clock, forces, seed)
                if not sources.marker_placement:
                    model, trial, measured = gait.model, walk.markers(clock, 0.001, seed), forces
                fit, cutoff = jw.fit_markers(model, trial, weights), trial_cutoff(clock, trial.positions)[0]
                moments = jw.joint_moments(model, clock, fit.q, measured, cutoff=cutoff, assume_no_contact=True)
                bands = error_bands(model, trial, fit, moments, measured, sources, seed=seed, rows=rows)
                errors = np.abs([(fit.q - truth.q)[rows], (moments.tau - truth.tau)[rows]])
                covered.append((errors < [bands.angle, bands.moment])[..., 6:])
            angles, moments = np.mean(covered, axis=(0, 2))
            shares = f"{angles.mean():.1%}", f"{moments.mean():.1%}", f"{moments.min():.0%} to {moments.max():.0%}"
            print_row(f"{title}, {count} trials", "1, 5 and 25" if weights else "equal", *shares)


def bones(scratch):
    trials = knees(Path(__file__).resolve().parents[2] / "shared/data/people/bones")
    print_row("Size of skin motion", "Frames covered, %", "In the worst trial", "Half-width over RMS error")
    print_row(*["---"] * 4)
    for title, skins in (
        ("Default", [1] * len(trials)),
        ("From the other laboratories", skins_from_the_others(trials)),
    ):
        covered = 100 * np.array([trial.covered(skin) for trial, skin in zip(trials, skins, strict=True)])
        cells = (covered.mean(axis=0), ".0f"), (covered.min(axis=0), ".0f"), (width_over_error(trials, skins), ".1f")
        print_row(title, *(", ".join(format(value, form) for value in values) for values, form in cells))


def long_trial(scratch, frames=18_000):
    write(frames, scratch)
    start = time.process_time()
    result = jw.analyze(MODEL, scratch / "walk.trc", forces=scratch / "grf_walk.xml", out=scratch / "long")
    print_row("Frames", "`analyze`", "Draws", "Frames with bands", "Report")
    print_row(*["---"] * 5)
    print_row(
        f"{frames:,}",
        duration(time.process_time() - start),
        str(result.bands.draws),
        f"{result.summary.metrics['bands']['frames']:,}",
        f"{(scratch / 'long/report.html').stat().st_size / 1e6:.1f} MB",
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        for table in (bones, speed, calibration, long_trial):
            table(Path(name))
            print()
