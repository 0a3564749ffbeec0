"""The actuators that are not muscles, as generalised forces: the model's own, reserves, and a free root's residuals."""

import math

import numpy as np

from ...base.arrays import Floats, freeze
from ...kinematics.path_lengths import complete_paths, lengths_and_arms
from ...kinematics.poses import forward_kinematics, jacobian
from ...model.description import WORLD, Force, Role
from ...model.forces.laws import ActuatorLaw, Couple, Push
from ...model.forces.paths import ForcePath
from ...model.frames import Frame
from ...model.model import Model
from ...numerics.transforms import apply, rotate

RESERVE_STRENGTH = 1.0  # N m or N at a control of 1: so weak that a reserve acts only where muscles cannot.


class Actuators:
    """The model's enabled actuators, then an unbounded one on each of `reserves`. Each array is (actuators,)."""

    def __init__(self, model: Model, reserves: tuple[str, ...] = (), of_model: bool = True) -> None:
        forces = [f for f in model.structure.description.forces if of_model and f.role is Role.ACTUATOR and f.enabled]
        self.laws = [_law(model, force) for force in forces]
        self.laws += [ActuatorLaw(name, RESERVE_STRENGTH, -math.inf, math.inf) for name in reserves]
        names = [force.name for force in forces]
        for name in (f"{coordinate}_reserve" for coordinate in reserves):
            names.append(f"{name}_added" if name in names else name)
        self.model, self.names, self.reserves, self._own = model, tuple(names), reserves, of_model
        self.strength, self.lower, self.upper, self._signs = (
            np.array([getattr(law, field) for law in self.laws], dtype=float)
            for field in ("strength", "lower", "upper", "sign")
        )
        paths = {n: law.action for n, law in enumerate(self.laws) if isinstance(law.action, ForcePath)}
        self._pulling = list(paths)
        self._paths = complete_paths(model, [names[n] for n in paths], list(paths.values()))
        freeze(self)

    def __reduce__(self) -> tuple[object, tuple[Model, tuple[str, ...], bool]]:
        return Actuators, (self.model, self.reserves, self._own)

    def arms(self, q: Floats) -> Floats:
        """The generalised force of 1 N or 1 N m in each, (..., actuators, nv), as for muscles."""
        arms = np.zeros((*q.shape[:-1], len(self.laws), self.model.nv))
        if self._pulling:
            pulls = lengths_and_arms(self.model, self._paths, q)[1]
            arms[..., self._pulling, :] = pulls * self._signs[self._pulling, None]
        for n, law in enumerate(self.laws):
            if isinstance(law.action, str):
                arms[..., n, :] = coordinate_gradient(self.model, q, law.action)
            for body, wrench in _unit_wrenches(self.model, law, q):
                arms[..., n, :] += (wrench[..., None, :] @ jacobian(self.model, q, body, "spatial"))[..., 0, :]
        return arms

    def wrenches(self, q: Floats, forces: Floats) -> Floats:
        """What they exert on each body, (..., bodies, 6), about the world's origin. Coordinate actuators give none."""
        tensions = (forces * self._signs)[..., self._pulling]
        wrenches = self._paths.wrenches(q, tensions)[..., : len(self.model.body_names), :]
        for n, law in enumerate(self.laws):
            for body, wrench in _unit_wrenches(self.model, law, q):
                wrenches[..., self.model.body_names.index(body), :] += wrench * forces[..., n, None]
        return wrenches


def coordinate_gradient(model: Model, q: Floats, name: str) -> Floats:
    """How a coordinate, which may be a coupled one, changes with each velocity: (nv,) or (..., nv)."""
    if name in model.velocity_names:
        return np.eye(1, model.nv, model.velocity_names.index(name))[0]
    node = model.structure.compiled.nodes[name]
    return model.structure.compiled.graph.evaluate_rates(q[..., None, :], np.eye(model.nv), [node])[..., 1, 0]


def _law(model: Model, force: Force) -> ActuatorLaw:
    law = force.law() if callable(force.law) else None
    if not isinstance(law, ActuatorLaw):
        raise model.structure.refusal(f"the force of {force.name!r}", f"the actuator type {force.type}")
    return law


def _pose(model: Model, q: Floats, frame: Frame) -> Floats:
    return frame.pose if frame.body == WORLD else forward_kinematics(model, q, frame.body) @ frame.pose


def _unit_wrenches(model: Model, law: ActuatorLaw, q: Floats) -> list[tuple[str, Floats]]:
    action, zero = law.action, np.zeros((*q.shape[:-1], 3))
    if isinstance(action, Push):
        pose = _pose(model, q, action.frame)
        point = action.point if action.point_in_world else apply(pose, action.point)
        force = zero + (action.direction if action.direction_in_world else rotate(pose, action.direction))
        loads = [(action.frame.body, np.concatenate([force, np.cross(point, force)], axis=-1))]
    elif isinstance(action, Couple):
        torque = zero + (action.axis if action.axis_in_world else rotate(_pose(model, q, action.frame), action.axis))
        wrench = np.concatenate([zero, torque], axis=-1)
        loads = [(action.frame.body, wrench), (action.other.body, -wrench)]
    else:
        loads = []
    return [(body, wrench) for body, wrench in loads if body != WORLD]
