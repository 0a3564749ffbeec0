"""Measured loads, made ready for inverse dynamics.

A centre of pressure means nothing without force, so it is never filtered or interpolated. Each load becomes a
force and a moment about the world's origin, which are smooth, and only those are.
"""

from dataclasses import replace

import numpy as np

from ..base.arrays import Floats, any_along
from ..base.errors import InputError, suggestion
from ..base.findings import Finding, describe_frames, info, runs, warn
from ..base.trial import ExternalForce
from ..dynamics.loads import Load
from ..kinematics.poses import forward_kinematics
from ..model.model import Model
from ..numerics.filters import lowpass
from ..numerics.resampling import interpolate
from ..numerics.splines import sample_times
from ..numerics.transforms import apply, rotate

FAR = 1.0  # m; a load's point is rarely farther from the origin of its body.


def check_load(model: Model, load: ExternalForce, start: float, end: float) -> None:
    """Refuse a load on a body that the model lacks, or one that does not cover the motion from `start` to `end`."""
    for frame in filter(None, (load.body, load.force_frame, load.point_frame)):
        if frame not in model.frame_names:
            raise InputError(
                f"the force {load.name!r} names the body {frame!r}, which the model lacks",
                suggestion(frame, model.frame_names),
            )
    slack = 1e-3 + float(np.ptp(load.time)) / max(len(load.time) - 1, 1)  # One sample, and rounded stamps.
    if load.time[0] > start + slack or load.time[-1] < end - slack:
        raise InputError(
            f"the forces do not cover the motion: {load.name!r} runs from {load.time[0]:g} to {load.time[-1]:g} s, "
            f"and the motion from {start:g} to {end:g} s",
            "Narrow the time range, or check that both files belong to one trial and share a clock.",
        )


def without_swing_gaps(load: ExternalForce, threshold: float) -> tuple[ExternalForce, list[Finding]]:
    """Zero the samples that hold NaN only because nothing acts. Other NaN stays: there the load is unknown."""
    size = np.linalg.norm(load.force, axis=1)
    idle = size < threshold
    for start, stop in runs(np.isnan(size)):  # Exporters blank the force too, from when it has faded until it returns.
        beside = np.concatenate([size[:start][-1:], size[stop:][:1]])
        idle[start:stop] = len(beside) > 0 and (beside < 3 * threshold).all()
    blank = idle & np.isnan(np.hstack([load.force, load.point, load.torque])).any(axis=1)
    if not blank.any():
        return load, []
    force, torque, point = (np.where(blank[:, None], 0.0, part) for part in (load.force, load.torque, load.point))
    message = (
        f"The force {load.name!r} holds NaN while it is all but unloaded, in {describe_frames(load.time, blank)}; "
        "it is taken as zero there."
    )
    return replace(load, force=force, torque=torque, point=point), [info("swing_gaps_zeroed", message)]


def smooth_load(
    model: Model, load: ExternalForce, clock: Floats, q: Floats, cutoff: float, threshold: float
) -> tuple[Load, list[Finding]]:
    """The load at each time of `clock`, in the world, filtered like the motion q. NaN where it is unknown."""
    load, findings = without_swing_gaps(load, threshold)
    time = sample_times(load.time)
    margin = 4 / cutoff  # Beyond this the filter remembers nothing.
    rows = slice(
        max(int(np.searchsorted(time, clock[0] - margin)) - 2, 0), int(np.searchsorted(time, clock[-1] + margin)) + 2
    )
    time, force, torque, point = time[rows], load.force[rows], load.torque[rows], load.point[rows]

    def pose(frame: str) -> Floats:
        return interpolate(clock, forward_kinematics(model, q, frame), time)

    if load.force_frame:
        axes = pose(load.force_frame)
        force, torque = rotate(axes, force), rotate(axes, torque)
    if load.point_frame:
        point = apply(pose(load.point_frame), point)
    origin = interpolate(clock, forward_kinematics(model, q, load.body)[:, :3, 3], time)
    size, reach = np.linalg.norm(force, axis=1), np.linalg.norm(point - origin, axis=1)
    during = (time >= clock[0]) & (time <= clock[-1])
    check_units(load, Load(load.body, force[during], torque[during], point[during]), origin[during], threshold)

    wrench = np.hstack([force, torque + np.cross(point, force)])
    stray = (reach > FAR) & (size < threshold) & (size > 0)
    wrench[stray] = 0
    if stray.any():
        message = (
            f"The force {load.name!r} is below {threshold:g} N and acts over {FAR:g} m from {load.body!r} in "
            f"{describe_frames(time, stray)}"
        )
        findings.append(info("swing_noise_zeroed", f"{message}; it is taken as zero there."))
    if (far := during & (reach > FAR) & (size >= threshold)).any():
        message = f"The force {load.name!r} acts over {FAR:g} m from {load.body!r} in {describe_frames(time, far)}."
        findings.append(
            warn(
                "force_far_from_body",
                f"{message} Check its body, and that forces and markers share their axes.",
                float(reach[far].max()),
                "m",
            )
        )
    if (unknown := any_along(np.isnan(wrench), 1)).any():
        wrench[unknown] = np.nan
        findings.append(
            warn(
                "force_gap",
                f"The force {load.name!r} is unknown in {describe_frames(time, unknown)}; the moments that depend "
                "on it are NaN.",
            )
        )
    if len(time) > 9 and 2 * cutoff * np.median(np.diff(time)) < 0.99:  # Or else it holds nothing above the cut-off.
        wrench = lowpass(time, wrench, cutoff)
    wrench = interpolate(time, wrench, clock)
    return Load(load.body, wrench[:, :3], wrench[:, 3:], np.zeros(3)), findings


def check_units(load: ExternalForce, in_world: Load, origin: Floats, threshold: float) -> None:
    """Force files state no units, and plates often give mm and N mm. `origin` is that of the load's body."""
    force, torque, point = (np.asarray(part, dtype=float) for part in (in_world.force, in_world.torque, in_world.point))
    loaded = (np.linalg.norm(force, axis=1) > threshold) & np.isfinite(np.hstack([torque, point, origin])).all(axis=1)
    if not loaded.any():
        return

    def typical(vectors: Floats) -> float:
        return float(np.median(np.linalg.norm(vectors[loaded], axis=1)))

    if (reach := typical(point - origin)) > 10 * FAR:
        raise InputError(
            f"the force {load.name!r} acts {reach:.0f} m from its body {load.body!r}",
            'Its points are probably in millimetres: convert them, or for `analyze` set point_unit = "mm".'
            if typical(point / 1000 - origin) < 2 * FAR
            else "Check the unit of its points, and that forces and markers share their origin.",
        )
    # A free moment is about 0.005 m times the force, and one about a plate's origin at most 0.5 m times.
    if (lever := typical(torque) / typical(force)) > 0.8 * FAR:
        raise InputError(
            f"the torque of {load.name!r} is typically {lever:.3g} m times its force",
            'It is probably in N mm: convert it, or for `analyze` set torque_unit = "Nmm".',
        )
