"""The terms of the objective that depend on the motion, one instant at a time.

A state is (3, n, nv): q, v and a. Controls are (n, muscles + actuators): activations, then the model's own actuators.
"""

from copy import copy
from dataclasses import replace

import numpy as np

from ...base.arrays import Floats, Indices, thinned
from ...dynamics.inverse import inverse_dynamics
from ...dynamics.loads import Load
from ...model.model import Model
from ..moments.net import JointMoments
from ..muscles.actuators import RESERVE_STRENGTH, Actuators
from ..muscles.hill import muscles_of
from ..muscles.passive import PassiveForces
from .energy import full_power
from .joint_loads import bodies_beyond, needed_forces
from .objective import ControlObjective

_MOTOR_STRENGTH = 100.0  # N m or N; of the reserve where no muscle acts, which the motion should not bend to spare
_NO_ARM = 1e-9  # m


class Balance:
    """`terms` has, for each frame: what each equation of motion lacks, the joint forces, and last the energy.

    They are weighted: the cost is the sum of their squares, and the energy as it is. They are affine in the controls.
    """

    def __init__(
        self,
        model: Model,
        moments: JointMoments,
        frames: Indices,
        objective: ControlObjective,
        passive: bool,
        strength: float,
    ) -> None:
        self.model, self.moments, self.passive = model, moments, passive
        self.muscles, self.actuators = muscles_of(model, strength), Actuators(model)
        self.springs = PassiveForces(model)
        self.lower = np.append(self.muscles.lower, self.actuators.lower)
        self.upper = np.append(self.muscles.upper, self.actuators.upper)

        some = frames[thinned(len(frames))]
        arms = self.muscles.geometry(moments.q[some], moments.v[some]).arms
        self.root = np.array([name in model.structure.angles.root for name in model.velocity_names])
        self.unlocked = np.array([name not in model.locked_names for name in model.velocity_names])
        self.known = np.isfinite(moments.tau[frames]).all(axis=0)  # Not so at a root that is taken to be held.
        self.crossed = (np.abs(arms) > _NO_ARM).any(axis=(0, 1)) & self.unlocked & ~self.root
        crossed_names = {name for name, flag in zip(model.velocity_names, self.crossed, strict=True) if flag}
        joints = tuple(
            joint.name for joint in model.structure.joints if crossed_names.intersection(joint.velocity_names)
        )
        self.objective = replace(objective, joints=objective.joints or joints)
        self._beyond = bodies_beyond(model, self.objective.joints)
        self.weight = 9.80665 * model.total_mass
        self.equations = np.flatnonzero(self.crossed)

    def freed(self) -> "Balance":
        """The same with every equation of motion, as a free motion needs."""
        other = copy(self)
        other.equations = np.flatnonzero(self.unlocked & self.known)
        return other

    def reference(self, frames: Indices) -> Floats:
        return np.array([self.moments.q[frames], self.moments.v[frames], self.moments.a[frames]])

    def needed(self, frames: Indices, state: Floats) -> Floats:
        """tau, (n, nv): the given moments, plus what the change of motion asks for."""
        loads = self._loads(frames)
        now, before = (inverse_dynamics(self.model, q, v, a, loads) for q, v, a in (state, self.reference(frames)))
        return self.moments.tau[frames] + (now - before)

    def muscle_effects(self, state: Floats, activations: Floats) -> tuple[Floats, Floats, Floats]:
        """The muscles' forces; their generalised force with that of the springs; and their metabolic power."""
        q, v, _ = state
        geometry = self.muscles.geometry(q, v)
        forces = self.muscles.tension(geometry.lengths, geometry.speeds, activations, passive=self.passive).force
        power = np.sum(full_power(self.muscles, geometry) * activations, axis=1)
        return forces, (forces[:, None] @ geometry.arms)[:, 0] + self.springs.generalised(q, v), power

    def joint_forces(self, frames: Indices, state: Floats, forces: Floats, drives: Floats) -> Floats:
        """(n, joints, 3), N, parent on child, in the world. `drives` are the actuators' controls."""
        needed = needed_forces(self.model, state, self._loads(frames), self._beyond.sum(axis=0) > 0)
        springs = self.springs.wrenches(state[0], state[1])[..., :3]
        return self._beyond @ (needed - springs) - self._carried(state[0], forces, drives)

    def terms(self, frames: Indices, state: Floats, controls: Floats) -> Floats:
        activations, drives = np.hsplit(controls, [len(self.muscles.names)])
        forces, applied, power = self.muscle_effects(state, activations)
        applied += ((drives * self.actuators.strength)[:, None] @ self.actuators.arms(state[0]))[:, 0]
        parts = [((self.needed(frames, state) - applied) / self._strengths)[:, self.equations]]
        if self.objective.joint_load:
            parts.append(self.joint_forces(frames, state, forces, drives).reshape(len(frames), -1) * self._load_scale)
        return np.column_stack([*parts, power * self._energy_scale])

    def by_controls(self, state: Floats) -> Floats:
        """The derivatives of `terms`, (n, terms, controls)."""
        q, v, _ = state
        geometry, count = self.muscles.geometry(q, v), len(self.muscles.names)
        gains = self.muscles.tension(geometry.lengths, geometry.speeds, np.zeros(count), passive=False).by_activation
        effects = [geometry.arms * gains[..., None], self.actuators.arms(q) * self.actuators.strength[:, None]]
        parts = [-(np.concatenate(effects, axis=1) / self._strengths)[..., self.equations]]
        if self.objective.joint_load:
            units = np.eye(len(self.lower))[:, None].repeat(len(q), axis=1)
            each = [self._carried(q, gains * unit[:, :count], unit[:, count:]).reshape(len(q), -1) for unit in units]
            parts.append(-np.stack(each, axis=1) * self._load_scale)
        power = np.pad(full_power(self.muscles, geometry), ((0, 0), (0, len(self.actuators.names))))
        return np.concatenate([*parts, power[..., None] * self._energy_scale], axis=2).swapaxes(1, 2)

    @property
    def _strengths(self) -> Floats:
        return np.where(self.crossed | self.root, RESERVE_STRENGTH, _MOTOR_STRENGTH)

    @property
    def _load_scale(self) -> float:
        return float(np.sqrt(self.objective.joint_load) / self.weight)

    @property
    def _energy_scale(self) -> float:
        return self.objective.energy / self.model.total_mass

    def _loads(self, frames: Indices) -> list[Load]:
        def rows(vectors: object) -> Floats:
            return np.broadcast_to(np.asarray(vectors, dtype=float), (len(self.moments.time), 3))[frames]

        return [Load(load.frame, rows(load.force), rows(load.torque), rows(load.point)) for load in self.moments.loads]

    def _carried(self, q: Floats, forces: Floats, drives: Floats) -> Floats:
        wrenches = self.muscles.paths.wrenches(q, forces)[:, : len(self.model.body_names)]
        return self._beyond @ (wrenches + self.actuators.wrenches(q, drives * self.actuators.strength))[..., :3]
