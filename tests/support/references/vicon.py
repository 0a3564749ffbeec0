"""The children's walks with no model, beside Vicon's own results in the same files."""

import numpy as np

import jointwise as jw

ANGLES = {
    "pelvic_tilt": ("PelvisAngles", 0),
    "hip_flexion": ("HipAngles", 0),
    "knee_flexion": ("KneeAngles", 0),
    "ankle_dorsiflexion": ("AnkleAngles", 0),
    "pelvic_obliquity": ("PelvisAngles", 1),
    "pelvic_rotation": ("PelvisAngles", 2),
    "hip_adduction": ("HipAngles", 1),
    "hip_rotation": ("HipAngles", 2),
    "foot_progression": ("FootProgressAngles", 2),
}


def compare(folder, child):
    """By variable, a figure for each leg: RMS differences in degrees, and ratios less 1."""
    walk = folder / f"child{child}_walk.c3d"
    found, file = jw.analyze(walk, static=folder / f"child{child}_static.c3d", bands=False), jw.read_recording(walk)
    curves, steps, markers = found.clinical.curves, found.summary.metrics["spatiotemporal"], file.markers
    figures = {
        name: [
            np.sqrt(np.nanmean((curves[f"{name}_{s}"] - file.computed[s.upper() + label].values[:, n]) ** 2))
            for s in "rl"
        ]
        for name, (label, n) in ANGLES.items()
    }
    figures["ankle_moment"] = [  # In N m: Vicon divides by the recorded mass, and we by the weighed one.
        np.nanmax(curves[f"ankle_plantarflexor_{s}"]) * found.model.total_mass
        / (np.nanmax(file.computed[f"{s.upper()}AnkleMoment"].values[:, 0]) * file.mass / 1000) - 1
        for s in "rl"
    ]  # fmt: skip
    strikes = [e for e in file.events if e.label == "Foot Strike" and markers.time[0] <= e.time <= markers.time[-1]]
    heels = [
        markers.positions[np.abs(markers.time - e.time).argmin(), markers.names.index(f"{e.side[0].upper()}HEE"), 1]
        for e in strikes
    ]
    lengths, sides = np.abs(np.diff(heels)), np.array([event.side for event in strikes[1:]])
    figures["step_length"] = [steps[side]["step_length"] / lengths[sides == side].mean() - 1 for side in set(sides)]
    figures["speed"] = [steps["speed"] * (strikes[-1].time - strikes[0].time) / lengths.sum() - 1]
    return figures, found
