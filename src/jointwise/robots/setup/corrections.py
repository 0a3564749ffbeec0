"""Models with identified inertias and calibrated joints."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

from ...base.arrays import Floats
from ...base.errors import InputError, UnsupportedError, suggestion
from ...model.description import Axis, Body
from ...model.edits import Limits, values_by_name
from ...model.expressions import Variable, variables
from ...model.model import Model


def with_bodies(model: Model, bodies: Mapping[str, Body]) -> Model:
    for name in bodies:
        if name not in model.body_names:
            raise InputError(f"the model has no body {name!r}", suggestion(name, model.body_names))
    old = model.structure.description
    unweighed = {name: file for name, file in old.unweighed.items() if name not in bodies}
    return Model(replace(old, bodies=tuple(bodies.get(body.name, body) for body in old.bodies), unweighed=unweighed))


def with_joint_origins(model: Model, moves: Mapping[str, Floats]) -> Model:
    """With each named joint, and all beyond it, moved by a pose in the joint's own frame."""
    old = model.structure.description
    for name in moves.keys() - {joint.name for joint in old.joints}:
        raise InputError(f"the model has no joint {name!r}", suggestion(name, [joint.name for joint in old.joints]))
    joints = (replace(j, in_parent=j.in_parent @ moves[j.name]) if j.name in moves else j for j in old.joints)
    return Model(replace(old, joints=tuple(joints))) if moves else model


def with_joint_offsets(model: Model, offsets: Limits) -> Model:
    """A model whose joints stand at q + offset when their encoders read q. Limits stay in the encoders' terms."""
    shifts = {
        name: by
        for name, by in values_by_name(model.structure, offsets, "joint_offsets", model.velocity_names).items()
        if by
    }
    if fixed := [name for name in shifts if name not in offsettable(model)]:
        raise UnsupportedError(f"{fixed[0]!r} cannot have an offset, since it does not drive one axis alone")

    def shifted(axis: Axis) -> tuple[Axis, ...]:
        by = shifts.get(axis.value.name) if isinstance(axis.value, Variable) else None
        return (replace(axis, value=by), axis) if by else (axis,)

    old = model.structure.description
    joints = (replace(joint, axes=tuple(a for axis in joint.axes for a in shifted(axis))) for joint in old.joints)
    return Model(replace(old, joints=tuple(joints)))


def offsettable(model: Model) -> set[str]:
    """The coordinates that drive one axis directly, and nothing else."""
    old = model.structure.description
    values = [axis.value for joint in old.joints for axis in joint.axes if not isinstance(axis.value, float)]
    uses = Counter(name for value in (*values, *old.couplings.values()) for name in variables(value))
    return {value.name for value in values if isinstance(value, Variable) and uses[value.name] == 1}
