"""MuscleAnalysis."""

from collections.abc import Sequence

import numpy as np

from ....base.errors import suggestion
from ....base.trial import Table
from ....io.text.xml import Element
from ...muscles.actuators import coordinate_gradient
from ...muscles.hill import muscles_of
from .states import States


def chosen_names(analysis: Element, tag: str, names: Sequence[str]) -> list[str]:
    """Those that a property lists; all for the word "all", in any case, or if it is absent."""
    listed = analysis.text(tag, "all").split()
    if not listed or "all" in map(str.lower, listed):
        return list(names)
    for name in listed:
        if name not in names:
            raise analysis.require(tag).error(f"<{tag}> names {name!r}, which the model lacks", suggestion(name, names))
    return listed


def muscle_analysis(states: States, analysis: Element) -> dict[str, Table]:
    model, muscles, fibres, (path, speeds, arms) = (
        states.model,
        muscles_of(states.model),
        states.fibres,
        states.geometry,
    )
    names = chosen_names(analysis, "muscle_list", model.muscle_names)
    pennation, span = np.arccos(fibres.cos.clip(0, 1)), fibres.length * fibres.cos
    tendon_speed = np.where(muscles.rigid_tendon, 0, speeds - fibres.speed / fibres.cos)
    damping = muscles.max_force * muscles.damping * fibres.speed / muscles.max_speed
    values = {
        "Length": path,
        "PennationAngle": pennation,
        "FiberLength": fibres.length,
        "NormalizedFiberLength": fibres.length / muscles.optimal_length,
        "TendonLength": path - span,
        "FiberVelocity": fibres.speed,
        "NormFiberVelocity": fibres.speed / muscles.max_speed,
        "PennationAngularVelocity": -fibres.speed / fibres.length * np.tan(pennation),
        "TendonForce": fibres.tendon_force,
        "FiberForce": fibres.active_force + fibres.passive_force,
        "ActiveFiberForce": fibres.active_force,
        "PassiveFiberForce": fibres.passive_force,
        "ActiveFiberForceAlongTendon": fibres.active_force * fibres.cos,
        "PassiveFiberForceAlongTendon": fibres.passive_force * fibres.cos,
        "FiberActivePower": -(fibres.active_force + damping) * fibres.speed,
        "FiberPassivePower": -(fibres.passive_force - damping) * fibres.speed,
        "TendonPower": -fibres.tendon_force * tendon_speed,
        "MuscleActuatorPower": -fibres.tendon_force * speeds,
    }
    if analysis.flag("compute_moments", True):
        for name in chosen_names(analysis, "moment_arm_coordinate_list", model.all_coordinate_names):
            slopes = np.broadcast_to(coordinate_gradient(model, states.q, name), states.v.shape)
            arm = (arms @ slopes[..., None])[..., 0] / np.maximum(np.sum(slopes**2, axis=1, keepdims=True), 1e-12)
            values |= {f"MomentArm_{name}": arm, f"Moment_{name}": arm * fibres.tendon_force}
    columns = [model.muscle_names.index(name) for name in names]
    return {ending: Table(states.time, names, table[:, columns], False) for ending, table in values.items()}
