"""The logs of two real arms, and a measure of a prediction that shares no code with `compare`."""

import numpy as np
from scipy.signal import butter, filtfilt

import jointwise as jw

TX40_DRIVES = {"gear_ratio": [32, 32, 45, -48, 45, 32], "coupling": {"joint_6": {"joint_5": 32}}}
TX40_DAMPING = np.array([8.05, 5.53, 1.97, 1.11])  # N m s/rad, as the log's source gives them.


def relative_error(log, predicted, cutoff):
    """Resampled evenly; the measured torques filtered, and the predicted ones not; less 100 samples at each end."""
    rows, guess = (np.loadtxt(path, delimiter=",", skiprows=1) for path in (log, predicted))
    time = np.linspace(rows[0, 0], rows[-1, 0], len(rows))
    measured, model = (
        np.array([np.interp(time, table[:, 0], column) for column in table.T[1 - guess.shape[1] :]])
        for table in (rows, guess)
    )
    measured = filtfilt(*butter(4, cutoff, fs=1 / (time[1] - time[0])), measured)
    return np.linalg.norm((measured - model)[:, 100:-100]) / np.linalg.norm(measured[:, 100:-100])


def lwr(logs, out, identify="all"):
    folder = logs / "kuka_lwr4"
    results = jw.compare(
        folder / "kuka_lwr4.urdf", folder / "run1.csv", validate=folder / "run2.csv", identify=identify, out=out
    )
    return results, relative_error(folder / "run2.csv", out / "predicted.csv", 2)


def tx40(logs, out):
    folder = logs / "staubli_tx40"
    header, *rows = (folder / "excitation.csv").read_text().splitlines(keepends=True)
    for name, part in (("first.csv", rows[:6000]), ("last.csv", rows[6000:])):
        (out / name).write_text("".join([header, *part]))
    results = jw.compare(
        folder / "tx40_mdh_modified.urdf", out / "first.csv", validate=out / "last.csv", drives=TX40_DRIVES, out=out
    )
    return results, relative_error(out / "last.csv", out / "predicted.csv", 20)
