"""Measured loads, made ready for inverse dynamics.

A centre of pressure means nothing without force, so it is never filtered or interpolated. Each load becomes a
force and a moment about the world's origin, which are smooth, and only those are.
"""

from dataclasses import replace

import numpy as np

from ...base.arrays import Floats, Indices, any_along, thinned
from ...base.findings import Finding, describe_frames, info, runs, warn
from ...base.trial import ExternalForce
from ...dynamics.loads import Load
from ...kinematics.poses import forward_kinematics
from ...model.model import Model
from ...numerics.signals.resampling import interpolate, mark_holes
from ...numerics.signals.smoothing import SMOOTHERS
from ...numerics.signals.splines import sample_times
from ...numerics.transforms import apply, rotate
from ..lab.feet import joint_centre
from ..lab.load_checks import FAR, check_units, covers, review_body


def without_swing_gaps(load: ExternalForce, threshold: float) -> tuple[ExternalForce, list[Finding]]:
    """Zero the samples that hold NaN only because nothing acts. Other NaN stays: there the load is unknown."""
    size = np.linalg.norm(load.force, axis=1)
    idle = size < threshold
    for start, stop in runs(np.isnan(size)):  # Exporters blank the force too, from when it has faded until it returns.
        sides = [side for side in (size[:start][::-1][:5], size[stop:][:5]) if len(side)]
        fading = [side[0] < threshold or side[0] < min(3 * threshold, side[-1]) for side in sides]
        idle[start:stop] = bool(fading) and all(fading)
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
    model: Model,
    load: ExternalForce,
    clock: Floats,
    q: Floats,
    cutoff: float,
    threshold: float,
    smoothing: str = "butterworth",
    *,
    review: bool = True,
    rows: slice = slice(None),
) -> tuple[Load, list[Finding]]:
    """The load at each time of `clock`, in the world, filtered like the motion q. NaN where it is unknown.

    Gaps are reported if they are near enough to `rows` to matter there.
    """
    load, findings = without_swing_gaps(load, threshold)
    time, asked = sample_times(load.time), clock[rows]
    margin = 4 / cutoff  # Beyond this the filter remembers nothing.
    near = slice(
        max(int(np.searchsorted(time, clock[0] - margin)) - 2, 0), int(np.searchsorted(time, clock[-1] + margin)) + 2
    )
    time, force, torque, point = time[near], load.force[near], load.torque[near], load.point[near]

    def pose(frame: str) -> Floats:
        return interpolate(clock, forward_kinematics(model, q, frame), time)

    if load.force_frame:
        axes = pose(load.force_frame)
        force, torque = rotate(axes, force), rotate(axes, torque)
    if load.point_frame:
        point = apply(pose(load.point_frame), point)
    origin = interpolate(clock, joint_centre(model, q, load.body), time)
    size, reach = np.linalg.norm(force, axis=1), np.linalg.norm(point - origin, axis=1)
    during = (time >= clock[0]) & (time <= clock[-1])
    if review:
        check_units(load, Load(load.body, force[during], torque[during], point[during]), origin[during], threshold)
        loaded = np.flatnonzero(during & (size > 5 * threshold) & ~np.isnan(reach))
        loaded = loaded[thinned(len(loaded))]
        findings += review_body(model, load, interpolate(clock, q, time[loaded]), point[loaded])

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
        findings.append(warn("force_far_from_body", message, float(reach[far].max()), "m"))
    if len(time) > 1 and (step := float(np.median(np.diff(time)))) > 0.05 and np.ptp(force, axis=0).any():
        findings.append(warn("force_rate", f"The force {load.name!r} has a sample only every {step:g} s.", step, "s"))
    time, wrench, _ = mark_holes(time, wrench)
    unknown = any_along(np.isnan(wrench), 1)
    wrench[unknown] = np.nan
    unknown &= (time >= asked[0] - 0.5 / cutoff) & (time <= asked[-1] + 0.5 / cutoff)
    for state, times, flags in (("is unknown", time, unknown), ("has no data", asked, ~covers(load.time, asked))):
        if flags.any():
            message = f"The force {load.name!r} {state} in {describe_frames(times, flags)}"
            findings.append(warn("force_gap", f"{message}; the moments that depend on it are NaN."))
    if len(time) > 9 and 2 * cutoff * np.median(np.diff(time)) < 0.99:  # Or else it holds nothing above the cut-off.
        wrench = SMOOTHERS[smoothing](time, wrench, cutoff)
    wrench = interpolate(time, wrench, clock)
    wrench[~covers(load.time, clock)] = np.nan
    return Load(load.body, wrench[:, :3], wrench[:, 3:], np.zeros(3)), findings


def loads_again(
    model: Model,
    forces: list[ExternalForce],
    clock: Floats,
    q: Floats,
    cutoff: float,
    threshold: float,
    smoothing: str = "butterworth",
    delay: float = 0.0,
) -> list[Load]:
    """`smooth_load` for a stretch of a trial that it has already passed, with the forces taken as `delay` s late.

    An infinite cut-off leaves them unfiltered.
    """
    loads = []
    for force in forces:
        first, last = np.searchsorted(force.time, [clock[0] - 2, clock[-1] + 2]).tolist()
        rows = slice(max(first - 2, 0), last + 2)
        part = replace(
            force,
            time=force.time[rows] - delay,
            force=force.force[rows],
            torque=force.torque[rows],
            point=force.point[rows],
        )
        loads.append(smooth_load(model, part, clock, q, cutoff, threshold, smoothing, review=False)[0])
    return loads


def load_at(load: Load, rows: slice | Indices | tuple[slice, None]) -> Load:
    """Some frames of one of `JointMoments.loads`."""
    return Load(load.frame, np.asarray(load.force)[rows], np.asarray(load.torque)[rows], load.point)
