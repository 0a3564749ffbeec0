"""The sensors' world, heading and mounts, from a pose in which the subject stands as the model does by default."""

import numpy as np

from ...base.arrays import Floats, thinned
from ...base.errors import InputError, listing, suggestion
from ...base.findings import Finding, info, warn
from ...base.references import OrientationData
from ...ik.markers.fit import solve_markers
from ...ik.markers.orientations import calibrate_orientations
from ...kinematics.poses import forward_kinematics
from ...model.model import Model
from ...numerics.transforms import rotation
from ..lab.axes import AXES, about_vertical, lab_to_model
from ..lab.feet import up_direction

SUFFIX = "_imu"
_LEVEL = 0.6  # The sine of the most that a sacrum slopes.
_CLEAR = 1.05  # Any other heading has to fit this many times worse.


def on_bodies(model: Model, sensors: OrientationData, findings: list[Finding]) -> dict[str, str]:
    """By label, the frame that carries each sensor: one of that name, or the body named before "_imu"."""
    frames = {name.casefold(): name for name in model.frame_names}
    found = {
        label: frame
        for label in sensors.frames
        if (frame := frames.get(label.casefold()) or frames.get(label.casefold().removesuffix(SUFFIX)))
    }
    if len(found) < 2:
        cause = f"under two sensors are named for the model's bodies: there are {listing(sensors.frames, 20)}"
        raise InputError(cause, f"Label each as BODY{SUFFIX}; the model has {listing(model.body_names, 30)}.")
    if unknown := [label for label in sensors.frames if label not in found]:
        findings.append(
            warn("sensors_unused", f"No body of the model is named by {listing(unknown)}, so these are left out.")
        )
    return found


def chosen(
    sensors: OrientationData, frames: dict[str, str], turn: Floats, rows: slice = slice(None)
) -> OrientationData:
    columns = [sensors.frames.index(label) for label in frames]
    return OrientationData(sensors.time[rows], frames.values(), turn @ sensors.rotations[rows][:, columns])


def up_axis(still: Floats) -> str:
    """Sensors lie along upright limbs, so one axis of each points up. Nearly all take z for that, which wins a tie."""
    scores = np.nanmean(np.abs(still).max(axis=2), axis=0) + np.array([0, 0, 0.05])
    return "xyz"[int(scores.argmax())]


def place_sensors(
    model: Model,
    sensors: OrientationData,
    standing: OrientationData | None,
    up: str | None,
    base: str | None,
    heading_axis: str | None,
    findings: list[Finding],
) -> tuple[OrientationData, str, Floats]:
    """The sensors in the model's world, with their mounts; the up axis of their own; and the turn between them."""
    frames = on_bodies(model, sensors, findings)
    is_mounted = standing is None and all(frame not in model.body_names for frame in frames.values())
    if standing is None and not is_mounted:
        message = (
            "Without a static trial, the subject is taken to stand in the model's default pose in the first frame."
        )
        findings.append(warn("calibrated_in_motion", message))
    standing = standing or sensors
    if absent := [label for label in frames if label not in standing.frames]:
        raise InputError(f"the static trial lacks the sensors {listing(absent)}", "Give two trials of one session.")
    whole = np.flatnonzero(np.isfinite(chosen(standing, frames, np.eye(3)).rotations).all(axis=(1, 2, 3)))
    if not len(whole):
        raise InputError("no frame of the calibration has all sensors", "Give a static trial without gaps.")
    first = slice(whole[0], whole[0] + 1)
    up = up or up_axis(chosen(standing, frames, np.eye(3), first).rotations[0])
    upright, roots = lab_to_model(model, up), model.structure.root_bodies
    bodies = {
        label: model.structure.compiled.frames[model.structure.frame(frame)].body for label, frame in frames.items()
    }
    base = base or next((label for label, body in bodies.items() if body in roots), next(iter(frames)))
    if base not in frames:
        raise InputError(f"the setting `base_sensor` is {base!r}, which is no sensor in use", suggestion(base, frames))
    at, mounts, how = [*frames].index(base), None, "The model states their mounts."
    if not is_mounted:
        still = chosen(standing, frames, upright, first).rotations[0, at]
        ahead = {heading_axis: still @ AXES[heading_axis]} if heading_axis else _ways_ahead(model, still)
        turns = {name: heading_turn(model, way) @ upright for name, way in ahead.items()}
        mounted = {
            name: calibrate_orientations(model, chosen(standing, frames, turn, first)).mounts
            for name, turn in turns.items()
        }
        axis = heading_axis or _best_heading(
            model,
            {
                name: _with_mounts(chosen(sensors, frames, turns[name], thinned(len(sensors.time), 60)), mounted[name])
                for name in ahead
            },
            base,
        )
        upright, mounts = turns[axis], mounted[axis]
        reason = "as set" if heading_axis else "since the joints then fit best"
        how = f"The axis {axis} of {base!r} points forwards, {reason}."
    placed = _with_mounts(chosen(sensors, frames, upright), mounts)
    base_axes = (
        placed.rotations[:, at]
        @ (forward_kinematics(model, model.default_q, frames[base])[:3, :3] @ placed.mounts[at]).T
    )
    facing = about_vertical(
        model, max((0, 90, 180, 270), key=lambda degrees: np.nansum(about_vertical(model, degrees).T * base_axes))
    )
    findings.append(info("sensors_placed", f"{len(frames)} sensors are used, with {up} up in their world. {how}"))
    return _with_mounts(chosen(sensors, frames, facing @ upright), mounts), up, facing @ upright


def _ways_ahead(model: Model, still: Floats) -> dict[str, Floats]:
    """Those that a sensor's axes suggest, each named by the axis nearest to it.

    A sensor lies flat on the back or the belly, with its z across the skin. If z is not level, all four ways are tried.
    """
    slopes = np.abs(up_direction(model) @ still)
    level, turns = (2, (0, 180)) if slopes[2] < _LEVEL else (int(slopes.argmin()), (0, 90, 180, 270))
    ways = [about_vertical(model, degrees) @ still[:, level] for degrees in turns]
    return {max(AXES, key=lambda name: float(still @ AXES[name] @ way)): way for way in ways}


def heading_turn(model: Model, forward: Floats) -> Floats:
    """About the vertical, so that `forward`, seen from above, becomes the model's x."""
    up = up_direction(model)
    return rotation(up.tolist(), float(np.arctan2(np.cross(forward, AXES["x"]) @ up, forward[0])))[:3, :3]


def _with_mounts(sensors: OrientationData, mounts: Floats | None) -> OrientationData:
    return OrientationData(sensors.time, sensors.frames, sensors.rotations, mounts)


def _best_heading(model: Model, candidates: dict[str, OrientationData], base: str) -> str:
    """With a wrong heading, knees would have to bend sideways or backwards."""
    fits = {
        name: solve_markers(model, None, None, (), free_heading=True, orientations=sensors)
        for name, sensors in candidates.items()
    }
    errors = {name: float(np.sqrt(np.nanmean(fit.orientation_error**2))) for name, fit in fits.items()}
    best, second, *_ = sorted(errors, key=errors.__getitem__)
    if not errors[second] > _CLEAR * errors[best] + 1e-3:
        cause = f"the motion does not show which axis of {base!r} points forwards: {best} and {second} fit alike"
        raise InputError(cause, "Set `heading_axis`, as OpenSense's base_heading_axis.")
    return best
