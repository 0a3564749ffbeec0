"""Optimal control of one second of walking, on one core. Needs ../shared/data.

Times are CPU times, from the plain inverse result to the excitations, with the default objective.
"""

import os

os.environ.update(JOINTWISE_THREADS="1", OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1")

import time

import numpy as np
from common import OPENSIM_CASES, duration, print_row

import jointwise as jw
from jointwise.people.control.optimal import optimal_control

FILES = {
    "gait2354_walk": ("expected/model_scaled.osim", "subject01_walk1.trc", "subject01_walk1_grf.xml"),
    "rajagopal_walk": ("subject_walk_scaled.osim", "markers_walk.trc", "grf_walk.xml"),
}


def measure(case, motion, limit):
    model_file, marker_file, load_file = (OPENSIM_CASES / case / name for name in FILES[case])
    model, trial = jw.load_model(model_file), jw.read_markers(marker_file)
    rows = np.abs(trial.time - 1) < 0.501
    markers = jw.MarkerData(trial.time[rows], trial.names, trial.positions[rows])
    fit = jw.fit_markers(model, markers)
    moments = jw.joint_moments(model, fit.time, fit.q, jw.read_external_loads(load_file))
    start = time.process_time()
    result = optimal_control(model, moments, markers if motion == "free" else None)
    spent, metrics = time.process_time() - start, result.metrics()
    assert result.converged
    assert result.solved.all()
    errors = " to ".join(f"{1000 * metrics[key]:.1f}" for key in ("marker_rms_before", "marker_rms") if key in metrics)
    residual = max(metrics["residual_rms"].values())
    print_row(case, motion, duration(spent), limit, errors, f"{residual:.2g}")


if __name__ == "__main__":
    print_row("Trial", "Motion", "Time", "Goal", "Marker error, mm RMS", "Largest residual, N or N m RMS")
    print_row(*["---"] * 6)
    measure("gait2354_walk", "prescribed", "")
    measure("rajagopal_walk", "prescribed", "10 s")
    measure("gait2354_walk", "free", "120 s")
