"""Kinematics, BodyKinematics and PointKinematics."""

import numpy as np

from ....base.arrays import Floats
from ....base.errors import suggestion
from ....base.trial import Table
from ....io.text.xml import Element
from ....kinematics.poses import forward_kinematics, jacobian, jacobian_derivative
from ....numerics.transforms import ORIGIN, apply, rotate, xyz_angles
from ...formats.motion import coordinates_table, degrees_factors
from ...muscles.actuators import coordinate_gradient
from .muscles import chosen_names
from .states import States

GROUND, _CENTRE = "ground", "center_of_mass"


def coordinate_kinematics(states: States, analysis: Element) -> dict[str, Table]:
    model, q, v, in_degrees = states.model, states.q, states.v, analysis.flag("in_degrees", True)
    names, factors, step = model.all_coordinate_names, degrees_factors(model), 1e-6

    def rates(pose: Floats, speeds: Floats) -> Floats:
        return np.column_stack([np.sum(coordinate_gradient(model, pose, name) * speeds, axis=1) for name in names])

    values = {
        "q": coordinates_table(model, states.time, q).values / factors,
        "u": rates(q, v),
        "dudt": rates(q, states.a) + (rates(q + step * v, v) - rates(q - step * v, v)) / (2 * step),
    }
    return {
        ending: Table(states.time, names, table * factors**in_degrees, in_degrees) for ending, table in values.items()
    }


def _motion(states: States, body: str, point: Floats) -> tuple[Floats, list[Floats], list[Floats]]:
    """In the world: the body's pose; a point's position, velocity and acceleration; the spin and its rate."""
    model, q, v = states.model, states.q, states.v[..., None]
    if body == GROUND:
        still = np.zeros((len(q), 3))
        return np.tile(np.eye(4), (len(q), 1, 1)), [still + point, still, still], [still, still]
    pose, slopes = forward_kinematics(model, q, body), jacobian(model, q, body)
    speed, spin = np.hsplit((slopes @ v)[..., 0], 2)
    push, whirl = np.hsplit(
        (slopes @ states.a[..., None] + jacobian_derivative(model, q, states.v, body) @ v)[..., 0], 2
    )
    arm = rotate(pose, point)
    return (
        pose,
        [
            apply(pose, point),
            speed + np.cross(spin, arm),
            push + np.cross(whirl, arm) + np.cross(spin, np.cross(spin, arm)),
        ],
        [spin, whirl],
    )


def body_kinematics(states: States, analysis: Element) -> dict[str, Table]:
    model, in_degrees = states.model, analysis.flag("in_degrees", True)
    is_local, listed = (
        analysis.flag("express_results_in_body_local_frame", False),
        chosen_names(analysis, "bodies", [*model.body_names, _CENTRE]),
    )
    names, columns, centre = [], list[Floats](), np.zeros((3, len(states.time), 3))
    for body in model.structure.description.bodies:
        pose, linear, angular = _motion(states, body.name, np.array(body.center))
        centre += body.mass / model.total_mass * np.array(linear)
        if body.name in listed:
            turn = pose.swapaxes(1, 2) if is_local else np.eye(3)
            linear, angular = (
                [linear[0], *(rotate(turn, part) for part in linear[1:])],
                [xyz_angles(pose[:, :3, :3]), *(rotate(turn, part) for part in angular)],
            )
            names += [f"{body.name}_{axis}" for axis in ("X", "Y", "Z", "Ox", "Oy", "Oz")]
            columns += [np.array(linear), np.degrees(angular) if in_degrees else np.array(angular)]
    if _CENTRE in listed:
        names, columns = [*names, *(f"{_CENTRE}_{axis}" for axis in "XYZ")], [*columns, centre]
    axes = "bodyLocal" if is_local else "global"
    tables = zip(("pos_global", f"vel_{axes}", f"acc_{axes}"), np.concatenate(columns, axis=2), strict=True)
    return {ending: Table(states.time, names, values, in_degrees) for ending, values in tables}


def point_kinematics(states: States, analysis: Element) -> dict[str, Table]:
    """Relative to a body, OpenSim gives the position in it, but only turns the world's velocity into its axes."""
    body, other = analysis.text("body_name", GROUND), analysis.text("relative_to_body_name", "none")
    bodies = [GROUND, *states.model.body_names]
    for name in [body, *([other] if other.lower() not in ("", "none") else [])]:
        if name not in bodies:
            raise analysis.error(f"{analysis} names the body {name!r}, which the model lacks", suggestion(name, bodies))
    _, parts, _ = _motion(states, body, np.array(analysis.numbers("point", 3, ORIGIN)))
    if other in bodies[1:]:
        pose = forward_kinematics(states.model, states.q, other)
        parts = [rotate(pose.swapaxes(1, 2), part) for part in (parts[0] - pose[:, :3, 3], *parts[1:])]
    stem, labels = analysis.text("point_name", "NONAME"), [f"state_{n}" for n in range(3)]
    return {
        f"{stem}_{ending}": Table(states.time, labels, part, False)
        for ending, part in zip(("pos", "vel", "acc"), parts, strict=True)
    }
