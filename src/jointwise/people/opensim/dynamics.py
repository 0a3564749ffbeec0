"""Inverse dynamics as OpenSim's solver computes it, where that is not the mechanics of the motion.

It differs in two ways, and both act on the unreduced model.

- For ball, free, ellipsoid and scapulothoracic joints its speeds are an angular velocity, not angle rates.
- For a custom joint it assumes, in one velocity term, that the n-th coordinate drives the n-th rotation alone.
  A knee whose three rotations follow one coordinate then gets a spurious angular acceleration.
"""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from ...base.arrays import Floats
from ...dynamics.inverse import inverse_dynamics
from ...dynamics.loads import Load
from ...model.description import Axis, Coordinate, Joint, Kind
from ...model.expressions import Expression, GraphBuilder, Product, Variable, operands, polynomial
from ...model.model import Model
from ...numerics.lie import so3_exp
from ...numerics.transforms import X, Y, Z, rotate


def opensim_inverse_dynamics(model: Model, q: Floats, u: Floats, udot: Floats, loads: Iterable[Load] = ()) -> Floats:
    """The forces conjugate to OpenSim's speeds u. All arrays are (n_frames, nq) of an unreduced model."""
    v, a, bases = u.copy(), udot.copy(), []
    for joint in model.structure.description.joints:
        if joint.has_angular_speeds:
            angles = _columns(model, joint)[:3]
            axes = _turned_axes(np.eye(3), q[:, angles])  # The angular velocity is their sum, weighted by the rates.
            basis = np.linalg.pinv(np.stack(axes, axis=-1))
            v[:, angles] = rotate(basis, u[:, angles])
            a[:, angles] = rotate(basis, udot[:, angles] - _sweep(axes, v[:, angles]))
            bases.append((angles, basis))
    tau = with_spurious_accelerations(model, q, v, a, loads)
    for angles, basis in bases:
        tau[:, angles] = rotate(basis.swapaxes(1, 2), tau[:, angles])
    return tau


def with_spurious_accelerations(model: Model, q: Floats, v: Floats, a: Floats, loads: Iterable[Load]) -> Floats:
    """Each enters through three extra turns at rest, placed before the joint's own."""
    joints = []
    extra: dict[str, Floats] = {}
    for index, joint in enumerate(model.structure.description.joints):
        error = _spurious_acceleration(model, joint, q, v) if joint.type == "CustomJoint" and joint.axes else None
        if error is not None and np.abs(error).max(initial=0) > 1e-12:
            names = [f" {index}{part}" for part in "xyz"]  # No file's name starts with a space.
            extra.update(zip(names, error.T, strict=True))
            turns = [Axis(True, along, Variable(name)) for along, name in zip((X, Y, Z), names, strict=True)]
            joint = replace(
                joint,
                axes=(*joint.axes[:3], *turns, *joint.axes[3:]),
                coordinates=(*joint.coordinates, *(Coordinate(name, Kind.ROTATIONAL) for name in names)),
            )
        joints.append(joint)
    widened = Model(replace(model.structure.description, joints=tuple(joints))) if extra else model
    kept = [widened.coordinate_names.index(name) for name in model.coordinate_names]
    state = np.zeros((3, len(q), widened.nq))
    state[..., kept] = q, v, a
    for name, acceleration in extra.items():
        state[2, :, widened.coordinate_names.index(name)] = acceleration
    return inverse_dynamics(widened, state[0], state[1], state[2], loads)[:, kept]


def _spurious_acceleration(model: Model, joint: Joint, q: Floats, v: Floats) -> Floats | None:
    """(n_frames, 3), in the joint's parent frame. A custom joint's axes are three slides, then three turns."""
    turns = joint.axes[3:]
    if sum(not isinstance(axis.value, float) for axis in turns) < 2:
        return None
    builder, columns = GraphBuilder(joint.velocity_names), _columns(model, joint)
    first = Variable(joint.velocity_names[0])
    nodes = [builder.node(polynomial(first, [t.value]) if isinstance(t.value, float) else t.value) for t in turns]
    graph, index = builder.build(), np.arange(len(columns))
    angles, rates = graph.evaluate_rates(q[:, columns], v[:, columns], nodes).swapaxes(0, 1)
    axes = _turned_axes(np.array([axis.direction for axis in turns]), angles)
    assumed = np.zeros((len(q), 3))
    for n, moving in ((1, index == 0), (2, index != 2)):  # The coordinates that it takes to turn axis n.
        partial = graph.evaluate_rates(q[:, columns], v[:, columns] * moving, nodes)[:, 1]
        assumed += np.cross(rotate(np.stack(axes, axis=-1), partial), axes[n]) * rates[:, n, None]
    return assumed - _sweep(axes, rates)


def unreproduced_joints(model: Model) -> list[str]:
    """Custom joints whose forces OpenSim gets wrong in ways that are not copied here."""
    names = []
    for joint in (joint for joint in model.structure.description.joints if joint.type == "CustomJoint"):
        values = [axis.value for axis in joint.axes[3:]]
        moves = [not isinstance(value, float) for value in values]
        tilted = any(value and not moves[n] and any(moves[n + 1 :]) for n, value in enumerate(values))
        if tilted or any(_has_product(axis.value) for axis in joint.axes):
            names.append(joint.name)
    return names


def _has_product(value: Expression | float) -> bool:
    return not isinstance(value, float) and (isinstance(value, Product) or any(map(_has_product, operands(value))))


def _columns(model: Model, joint: Joint) -> list[int]:
    return [model.coordinate_names.index(name) for name in joint.velocity_names]


def _turned_axes(directions: Floats, angles: Floats) -> list[Floats]:
    """Three body-fixed axes in the parent's frame, each (n_frames, 3)."""
    first, second = (so3_exp(angles[:, n, None] * directions[n]) for n in (0, 1))
    return [np.broadcast_to(directions[0], angles.shape), first @ directions[1], first @ second @ directions[2]]


def _sweep(axes: list[Floats], rates: Floats) -> Floats:
    """The angular acceleration at constant angle rates."""
    first, second, third = (axis * rates[:, n, None] for n, axis in enumerate(axes))
    return np.cross(first, second) + np.cross(first + second, third)
