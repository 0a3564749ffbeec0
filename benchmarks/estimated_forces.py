"""Ground forces estimated from the motion, against the plates of the reference walks; and the moments that follow.

`analyze` runs with the measured forces and with `estimate_forces`, both at 6 Hz. Errors are RMS over both
legs, in the frames where the plates measure all that acts, without the first and last 0.1 s.
"""

import warnings
from functools import partial

import numpy as np
from common import OPENSIM_CASES, print_row

import jointwise as jw

WALKS = {  # Model, markers, forces
    "gait2354_walk": ("expected/model_scaled.osim", "subject01_walk1.trc", "subject01_walk1_grf.xml"),
    "gait10dof_walk": ("gait10dof18musc_subject01.osim", "subject01_walk1.trc", "subject01_walk1_grf.xml"),
    "rajagopal_walk": ("subject_walk_scaled.osim", "markers_walk.trc", "grf_walk.xml"),
    "c3d_walk": ("expected/model_scaled.osim", "task.trc", "setup_grf.xml"),
}
JOINTS = ("hip_flexion", "hip_adduction", "knee_angle", "ankle_angle")


def rms(values, axis=None):
    return np.sqrt(np.mean(values**2, axis=axis))


def compare(name, model_file, markers, forces):
    folder = OPENSIM_CASES / name
    analyze = partial(jw.analyze, folder / model_file, folder / markers, cutoff=6.0, bands=False)
    plates, estimated = analyze(forces=folder / forces), analyze(estimate_forces=True).moments
    model, time, measured = plates.model, plates.fit.time, plates.moments
    rows = measured.valid & (time > time[0] + 0.1) & (time < time[-1] - 0.1)
    truth = {load.frame: load.force for load in measured.loads}
    errors = np.concatenate([(load.force - truth[load.frame])[rows] for load in estimated.loads])
    cells = [f"{100 * x / (model.total_mass * np.linalg.norm(model.gravity)):.1f}" for x in rms(errors, axis=0)]
    for joint in JOINTS:
        columns = [own.startswith(joint) for own in model.velocity_names]
        true, found = (moments.tau_per_mass[rows][:, columns] for moments in (measured, estimated))
        cells.append(f"{rms(found - true):.2f} ({rms(found - true) / np.ptp(true):.0%})" if any(columns) else "")
    print_row(f"`{name}`", str(rows.sum()), *cells)


if __name__ == "__main__":
    warnings.simplefilter("ignore", jw.JointwiseWarning)
    print("Forces in % of body weight; moments in N m/kg, and as a share of the measured range.")
    print_row("Walk", "Frames", "Forward", "Vertical", "Sideways", "Hip flexion", "Hip adduction", "Knee", "Ankle")
    for name, files in WALKS.items():
        compare(name, *files)
