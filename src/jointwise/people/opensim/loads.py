"""External loads and a model's own forces, as OpenSim's inverse dynamics applies them."""

from collections.abc import Sequence

import numpy as np

from ...base.arrays import Floats, any_along
from ...base.errors import InputError, UnsupportedError, listing
from ...base.findings import Finding, describe_frames, warn
from ...base.trial import ExternalForce
from ...dynamics.loads import Load
from ...kinematics.poses import forward_kinematics
from ...model.description import Force, Role
from ...model.model import Model
from ...numerics.signals.resampling import interpolate
from ...numerics.transforms import apply, rotate


def splined_load(model: Model, load: ExternalForce, time: Floats, q: Floats) -> tuple[Load, list[Finding]]:
    """Force, point and torque each pass through a natural cubic spline, unfiltered, swing phase and all."""
    from scipy.interpolate import make_interp_spline

    table = np.hstack([load.force, load.torque, load.point])
    known = ~any_along(~np.isfinite(table), 1)
    if not known[(load.time >= time[0]) & (load.time <= time[-1])].all() or not known.any():
        raise InputError(
            f"the force {load.name!r} holds NaN under load, in {describe_frames(load.time, ~known)}",
            "Fill the gap, or narrow the time range.",
        )
    knots, table = load.time[known], table[known]
    if len(knots) > 3:
        values = make_interp_spline(knots, table, bc_type="natural")(time)
    else:
        values = np.column_stack([np.interp(time, knots, column) for column in table.T])
    force, torque, point = np.hsplit(values, 3)

    findings = []
    if not load.force_frame and not load.point_frame:
        sound = interpolate(knots, np.cross(table[:, 6:], table[:, :3]), time)
        error = np.linalg.norm(np.cross(point, force) - sound, axis=1)
        if (ringing := error > 2.0).any():
            message = (
                f"As in OpenSim, the point of {load.name!r} is splined through the swing phase, which puts its "
                "moment off in"
            )
            findings.append(
                warn("point_splined", f"{message} {describe_frames(time, ringing)}.", float(error.max()), "N m")
            )
    if load.force_frame:
        axes = forward_kinematics(model, q, load.force_frame)
        force, torque = rotate(axes, force), rotate(axes, torque)
    if load.point_frame:
        point = apply(forward_kinematics(model, q, load.point_frame), point)
    return Load(load.body, force, torque, point), findings


def acting_forces(model: Model, excluded: Sequence[str]) -> tuple[list[Force], list[Finding]]:
    """The model's forces that stay on. Keywords are in any case; names of forces and groups are exact."""
    forces, keywords = model.structure.description.forces, {word.lower() for word in excluded}
    off = {"all": set(Role), "actuators": {Role.MUSCLE, Role.ACTUATOR}, "muscles": {Role.MUSCLE}}
    roles = set().union(*(off[word] for word in keywords & off.keys()))
    if not model.structure.description.unsupported.controllers:
        roles.add(Role.ACTUATOR)  # Without a control signal they are idle.
    acting = [f for f in forces if f.enabled and f.role not in roles and not {f.name, *f.groups} & set(excluded)]
    if lacking := [force for force in acting if not force.law or force.role is not Role.PASSIVE]:
        names = ["Muscles" if force.role is Role.MUSCLE else force.name for force in lacking]
        raise UnsupportedError(
            f"OpenSim would apply {listing((f'{f.type} {f.name!r}' for f in lacking), 4)}, whose force is not "
            "supported",
            f"For net joint moments, add {listing(dict.fromkeys(names))} to <forces_to_exclude>.",
        )
    findings = []
    known = {name for force in forces for name in (force.name, *force.groups)}
    if unknown := [word for word in excluded if word.lower() not in off and word not in known]:
        findings.append(
            warn("unknown_excluded_force", f"<forces_to_exclude> names {listing(unknown)}, which the model lacks.")
        )
    return acting, findings
