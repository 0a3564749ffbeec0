"""JointReaction."""

import numpy as np

from ....base.arrays import Floats
from ....base.errors import InputError, listing, suggestion
from ....base.trial import Table
from ....io.text.xml import Element
from ....model.description import WORLD
from ....numerics.signals.resampling import interpolate
from ....numerics.transforms import rotate
from ...formats.storage import read_table
from ...lab.load_checks import covers
from ...lab.marker_placement import body_poses
from ...moments.joint_wrenches import about, joint_wrenches
from ...muscles.actuators import Actuators
from ...muscles.hill import muscles_of
from ...muscles.passive import PassiveForces
from ...muscles.reactions import undetermined_by
from ..setups import unsupported
from .kinematics import GROUND
from .muscles import chosen_names
from .states import States


def _forces(states: States, analysis: Element) -> tuple[Floats, Floats, Floats]:
    """Of the muscles and of the other actuators; and the accelerations that they cause."""
    muscles, others = states.model.muscle_names, Actuators(states.model).names
    if not (path := states.document.file(analysis, "forces_file")):
        return states.tensions, np.zeros((len(states.time), len(others))), states.a
    table = read_table(path)
    states.inputs.append(path)
    if missing := [name for name in (*muscles, *others) if name not in table.names]:
        raise InputError(
            f"the file lacks the forces of {listing(missing)}", "Give the forces of this model.", path=path
        )
    if not covers(table.time, states.time[[0, -1]]).all():
        cause = f"the forces run from {table.time[0]:g} to {table.time[-1]:g} s, and do not cover the analysis"
        raise InputError(cause, "Correct <initial_time> and <final_time>.", path=path)
    values = interpolate(table.time, table.values, states.time.clip(table.time[0], table.time[-1]))
    tensions, actuations = (values[:, [table.names.index(name) for name in names]] for names in (muscles, others))
    return tensions, actuations, states.accelerations(tensions, actuations)


def joint_reaction(states: States, analysis: Element) -> dict[str, Table]:
    model, q, count = states.model, states.q, len(states.model.body_names)
    if obstacle := undetermined_by(model):
        raise unsupported(analysis, f"a JointReaction of a model with {obstacle}", "Switch it off.")
    tensions, actuations, a = _forces(states, analysis)
    applied = Actuators(model).wrenches(q, actuations) + PassiveForces(model).wrenches(q, states.v)
    if model.muscle_names:
        applied = applied + muscles_of(model).paths.wrenches(q, tensions)[:, :count]
    wrenches, joints = (
        joint_wrenches(model, q, states.v, a, states.loads, applied),
        {j.name: j for j in model.structure.description.joints},
    )
    chosen = chosen_names(analysis, "joint_names", [*joints])
    sides, frames = (
        _one_each(analysis, tag, default, len(chosen))
        for tag, default in (("apply_on_bodies", "child"), ("express_in_frame", GROUND))
    )
    names, columns = [], []
    for name, side, frame in zip(chosen, sides, frames, strict=True):
        joint, on_parent = joints[name], side.lower() == "parent"
        body, place = (joint.parent, joint.in_parent) if on_parent else (joint.child, joint.in_child)
        frame = {"child": joint.child, "parent": joint.parent, GROUND: WORLD}.get(frame.lower(), frame)
        if frame != WORLD and frame not in model.frame_names:
            raise analysis.error(
                f"<express_in_frame> names {frame!r}, which the model lacks", suggestion(frame, model.frame_names)
            )
        wrench, point, pose = (
            wrenches[name] * (-1 if on_parent else 1),
            (body_poses(model, q, body) @ place)[:, :3, 3],
            body_poses(model, q, frame),
        )
        columns += [
            rotate(pose.swapaxes(1, 2), part) for part in (wrench[:, :3], about(wrench, point), point - pose[:, :3, 3])
        ]
        stem = "{}_on_{}_in_{}".format(name, *(GROUND if part == WORLD else part for part in (body, frame)))
        names += [f"{stem}_{kind}{axis}" for kind in "fmp" for axis in "xyz"]
    return {"ReactionLoads": Table(states.time, names, np.hstack(columns), False)}


def _one_each(analysis: Element, tag: str, default: str, count: int) -> list[str]:
    words = analysis.text(tag, default).split() or [default]
    if len(words) not in (1, count):
        raise analysis.require(tag).error(
            f"<{tag}> has {len(words)} entries for {count} joints", "Give one, or one each."
        )
    return words * (count // len(words))
