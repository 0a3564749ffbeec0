"""Differential IK: from a stream of targets to joint commands that keep every limit."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from ...base.arrays import Floats, as_floats, require_finite
from ...base.engine import core
from ...base.errors import InputError, UnsupportedError, listing, require_choice
from ...collision.scene import CollisionScene
from ...kinematics.chains import chain_of
from ...kinematics.poses import center_of_mass as find_center_of_mass
from ...model.arguments import as_each, as_finite
from ...model.edits import Limits, values_by_name
from ...model.model import Model, require_model
from ..task import Task, TaskRows
from .arguments import LastStep, as_constraints, step_batch
from .clearance import pair_clearances
from .step import DifferentialStep

MIN_DT, MAX_DT = 1e-6, 10.0  # s
MAX_WEIGHT_RATIO = 1e4  # Its square enters the normal equations.
_SECOND = 0.01  # 1/rad: the weight of an orientation that comes after the position.
_ARRIVED = 1e-3  # As the core has it for frames, in the unit of a task's error.


@dataclass(frozen=True)
class TrackedFrame:
    """A frame for `DifferentialIK`, with the weights of its errors. Only the ratios of weights matter.

    Attributes:
        name: One of `model.frame_names`.
        position: 1/m: one number, or three for x, y and z. A weight of 0 leaves that axis free.
        orientation: 1/rad, likewise. Each is 1 by default. Where neither is given and under six joints move the frame,
            its position comes first.
        axes: Whose x, y and z those are: the "world"'s or the "target"'s. Without a target the frame's own stand in.
    """

    name: str
    position: ArrayLike | None = None
    orientation: ArrayLike | None = None
    axes: Literal["world", "target"] = "world"


class DifferentialIK:
    """Turns target poses or twists into the next joint command, within the model's limits.

    A step depends on its arguments alone, but for `a`. It can be shared between threads, and pickles.

    Args:
        model: Its position, velocity and acceleration limits hold, and its locked coordinates do not move.
        frames: A name or a `TrackedFrame`, or several.
        dt: The length of a step, s.
        max_acceleration: Replaces the model's limits: one number, (nv,) or {name: value}, in rad/s^2 or m/s^2.
        max_jerk: Likewise, in rad/s^3 or m/s^3.
        target_period: s, from one target to the next, where they come slower than the steps. The motion then passes
            through them at an even speed, up to two periods behind.
        mode: "least_squares" comes as near the command as the limits allow. "direction" keeps the twist parallel to
            it, and makes it as large as they allow.
        center_of_mass_weight: 1/m, one number or three for the world's axes. Adds a task on the mass centre.
        tasks: Goals of your own, weighed against the frames. With these, `frames` may be empty.
        scene: Shapes to keep apart; it must have been made for this model.
        clearance: How far apart, m. A pair that the joints cannot part so far keeps less, with a warning.

    Raises:
        UnsupportedError: A coordinate is prescribed, or a task would move a closed loop.

    Attributes:
        model: The model that it belongs to.
        frames: In the order of the targets.
        tasks: The user's own.
        dt: The length of a step, s.
        scene: The shapes that are kept apart.
    """

    model: Model
    frames: tuple[TrackedFrame, ...]
    tasks: tuple[Task, ...]
    dt: float
    scene: CollisionScene | None

    def __init__(
        self,
        model: Model,
        frames: str | TrackedFrame | Iterable[str | TrackedFrame],
        dt: float,
        max_acceleration: Limits = None,
        *,
        max_jerk: Limits = None,
        target_period: float | None = None,
        mode: Literal["least_squares", "direction"] = "least_squares",
        center_of_mass_weight: ArrayLike | None = None,
        tasks: Task | Iterable[Task] = (),
        scene: CollisionScene | None = None,
        clearance: float = 0.0,
    ) -> None:
        require_model(model)
        dt, clearance = float(as_finite(dt, "dt")), float(as_finite(clearance, "clearance"))
        if not MIN_DT <= dt <= MAX_DT:
            raise InputError(f"the step dt is {dt:g}", f"Give a positive time, from {MIN_DT:g} to {MAX_DT:g} s.")
        self._period = 0.0 if target_period is None else float(as_finite(target_period, "target_period"))
        if target_period is not None and not 0 < self._period <= MAX_DT:
            raise InputError(f"the target_period is {self._period:g}", f"Give a time above 0, up to {MAX_DT:g} s.")
        jerks = values_by_name(model.structure, max_jerk, "max_jerk", model.velocity_names)
        if jerks and not min(jerks.values()) > 0:
            raise InputError(f"max_jerk is {min(jerks.values()):g}", "Give a number above 0, or None for no limit.")
        self._last = LastStep() if jerks else None
        _check_scene(model, scene, clearance)
        keeps_direction = require_choice(mode, ("least_squares", "direction"), "mode") == 1
        self._given = TaskRows(model, tasks)
        tracked = tuple(_weighed(model, frame) for frame in _as_tracked(frames))
        vars(self).update(model=model, frames=tracked, tasks=self._given.tasks, dt=dt, scene=scene)

        rows = _task_rows(model, self.frames, center_of_mass_weight, self._given)
        self._weights = np.array([weight for _, _, weights, _ in rows for weight in weights if weight])
        limited = model if max_acceleration is None else model.with_limits(acceleration=max_acceleration)
        names = [frame.name for frame in self.frames] if len(rows) == len(self.frames) else model.frame_names
        self._chain = chain_of(model, names, "pose", "z")
        in_loops = _loop_coordinates(model, self._chain.probes)
        if in_loops and (tangled := in_loops & {model.velocity_names[v] for v in self._chain.moving}):
            raise UnsupportedError(
                f"differential IK would move the closed loop of {listing(sorted(tangled))}, which it cannot keep "
                "closed",
                "Lock these coordinates, or use solve_ik.",
                path=model.structure.path,
            )
        self._core = core.DifferentialSolver(
            model.structure.tree,
            rows,
            _limit_rows(limited, jerks, in_loops),
            dt,
            model.total_mass,
            model.structure.compiled.fixed_moment.tolist(),
            keeps_direction,
            scene._core if scene else None,
            pair_clearances(scene, clearance) if scene else [],
        )
        self._settings = {
            "max_acceleration": limited.acceleration_limit,
            "max_jerk": jerks or None,
            "target_period": target_period,
            "mode": mode,
            "center_of_mass_weight": None if center_of_mass_weight is None else np.array(center_of_mass_weight, float),
            "tasks": self.tasks,
            "scene": scene,
            "clearance": clearance,
        }

    def step(
        self,
        q: ArrayLike,
        v: ArrayLike,
        targets: ArrayLike | None = None,
        *,
        a: ArrayLike | None = None,
        age: ArrayLike | None = None,
        twists: ArrayLike | None = None,
        center_of_mass: ArrayLike | None = None,
        posture: ArrayLike | None = None,
        constraints: tuple[ArrayLike, ArrayLike, ArrayLike] | None = None,
    ) -> DifferentialStep:
        """The next command. It is always finite and as safe as the state allows; its status says how well it serves.

        Any argument may have leading batch axes, which broadcast. There a target or twist that holds NaN brakes its
        own row, with the status "invalid_target".

        Args:
            q: (nq,), the present position, normally the last step's.
            v: (nv,), the present velocity.
            targets: (frames, 4, 4), or (4, 4) for one frame: poses in the world.
            a: (nv,), the present acceleration, for `max_jerk`: the last step's. It may be left out where `v` is zero,
                or is that of the step before.
            age: s since the targets came, for `target_period`. Without it the speed ripples at their rate.
            twists: (frames, 6), or (6,): the velocity of each frame's origin and its angular velocity, in world axes.
                Alone, they jog the frames. With targets, they are the targets' own motion, and remove the lag.
            center_of_mass: (3,), m, in the world. Needed if, and only if, it has a weight.
            posture: (nq,), approached as far as the tasks leave room. A free joint's entries are ignored.
            constraints: (A, lower, upper), for lower <= A @ step.v <= upper. A is (rows, nv); the limits are (rows,)
                or one number, and may be infinite.

        Raises:
            InputError: A shape is wrong, a number is NaN or infinite, or a target is no pose.
        """
        rows = None if constraints is None else as_constraints(constraints, self.model.nv)
        time_left = self._time_left(age) if self._period or age is not None else None
        if self._last and a is None:
            a = self._last.acceleration(as_floats(v, "v", (self.model.nv,)))
        given = (q, v, a, targets, twists, center_of_mass, posture, time_left, rows, self.tasks and self._task_rows(q))
        found = self._core.step(given)
        step = DifferentialStep(self, found or step_batch(self._core, self.model, len(self.frames), given))
        if self.tasks:  # The core's model of them is linear.
            step._demote(step.task_error.max(axis=-1) > _ARRIVED)
        if self._last:
            self._last.keep(step.v, step.a)
        return step

    def _time_left(self, age: ArrayLike | None) -> Floats:
        """A target is reached as the next but one is due, so the arm need not brake for the next."""
        if not self._period:
            raise InputError("the step has an age", "Give the DifferentialIK a target_period, or leave the age out.")
        return np.asarray(2 * self._period - np.maximum(self._period / 2 if age is None else as_floats(age, "age"), 0))

    def _task_rows(self, q: ArrayLike) -> tuple[Floats, Floats]:
        q, rows = require_finite(as_floats(q, "q", (self.model.nq,)), "q"), self._given
        errors = np.apply_along_axis(lambda one: np.concatenate(rows.errors(one)), -1, q)
        return errors, np.apply_along_axis(rows.jacobian, -1, q)

    def __setattr__(self, name: str, value: object) -> None:
        if not name.startswith("_"):
            raise AttributeError(f"a DifferentialIK is immutable: {name!r} cannot be set. Make a new one.")
        super().__setattr__(name, value)

    def __reduce__(self) -> tuple[object, tuple[object, ...]]:
        return partial(DifferentialIK, **self._settings), (self.model, self.frames, self.dt)  # type: ignore[arg-type]

    def __repr__(self) -> str:
        return f"<DifferentialIK of {self.model.name!r}: {listing(frame.name for frame in self.frames)}>"

    @cached_property
    def _rank(self) -> int:
        values = np.max([self._singular_values(q) for q in self._chain.probes], axis=0)
        return int((values > 1e-4 * values[0]).sum())

    def _singular_values(self, q: Floats) -> Floats:
        jacobian = self._core.jacobian(q).reshape(len(self._weights), -1) / self._weights[:, None]
        if self.tasks:
            given = self._given.jacobian(q)
            jacobian[len(jacobian) - len(given) :] = given
        return np.linalg.svd(jacobian, compute_uv=False)

    def _least_singular_value(self, q: Floats) -> float:
        return float(self._singular_values(q)[self._rank - 1]) if self._rank else 0.0

    def _task_errors(self, q: Floats) -> Floats:
        return np.array([np.linalg.norm(error) for error in self._given.errors(q)])


_Task = tuple[core.TaskKind, int, list[float], bool]  # As the core takes it.


def _as_tracked(frames: str | TrackedFrame | Iterable[str | TrackedFrame]) -> tuple[TrackedFrame, ...]:
    several = frames if isinstance(frames, Iterable) and not isinstance(frames, str) else [frames]
    return tuple(frame if isinstance(frame, TrackedFrame) else TrackedFrame(frame) for frame in several)


def _weighed(model: Model, frame: TrackedFrame) -> TrackedFrame:
    """An arm that cannot set a whole pose would otherwise give up a centimetre for each hundredth of a radian."""
    position, orientation = (1.0 if weight is None else weight for weight in (frame.position, frame.orientation))
    is_open = frame.position is None and frame.orientation is None
    if is_open and len(chain_of(model, frame.name, "pose", "z").moving) < 6:
        orientation = _SECOND
    return replace(frame, position=position, orientation=orientation)


def _as_weights(value: Any, name: str) -> list[float]:
    weights = as_each(value, name, 3)
    if not all(0 <= weight < math.inf for weight in weights):
        raise InputError(f"{name} is negative or infinite", "Give a finite weight, or 0 to leave an axis free.")
    return weights


def _task_rows(
    model: Model, frames: tuple[TrackedFrame, ...], center_weight: ArrayLike | None, given: TaskRows
) -> list[_Task]:
    tasks = [
        (
            core.TaskKind.FRAME,
            model.structure.frame(frame.name),
            _as_weights(frame.position, f"the position weight of {frame.name!r}")
            + _as_weights(frame.orientation, f"the orientation weight of {frame.name!r}"),
            require_choice(frame.axes, ("world", "target"), "choice of axes") == 1,
        )
        for frame in frames
    ]
    if center_weight is not None:
        find_center_of_mass(model, model.default_q)  # Refuses a model that has none.
        tasks.append(
            (core.TaskKind.MASS_CENTRE, 0, [*_as_weights(center_weight, "center_of_mass_weight"), 0.0, 0.0, 0.0], False)
        )
    tasks += [(core.TaskKind.GIVEN, 0, weights, False) for weights in given.weights]
    counted = [weight for _, _, weights, _ in tasks for weight in weights if weight]
    if not counted:
        raise InputError("there is nothing to track", "Name a frame, and give it a weight above 0.")
    if max(counted) > MAX_WEIGHT_RATIO * min(counted):
        raise InputError(
            f"the weights range from {min(counted):g} to {max(counted):g}, so the least would be lost in rounding",
            f"Keep them within a factor of {MAX_WEIGHT_RATIO:g}. Under six joints, an orientation's is {_SECOND:g}.",
        )
    return [(kind, frame, [weight / min(counted) for weight in weights], axes) for kind, frame, weights, axes in tasks]


def _limit_rows(
    model: Model, jerks: dict[str, float], held: set[str]
) -> list[tuple[float, float, float, float, float, bool]]:
    ranges = dict(zip(model.coordinate_names, zip(model.lower, model.upper, strict=True), strict=True))
    locked = held | set(model.locked_names)
    return [
        (*ranges.get(name, (-math.inf, math.inf)), speed, acceleration, jerks.get(name, math.inf), name in locked)
        for name, speed, acceleration in zip(
            model.velocity_names, model.velocity_limit, model.acceleration_limit, strict=True
        )
    ]


def _loop_coordinates(model: Model, probes: Floats) -> set[str]:
    """Those that could open a loop: they move one of its ends against the other."""
    model.structure.require_constraints("differential IK")
    if prescribed := [c.name for c in model.structure.layout.positions if c.prescribed and not c.locked]:
        raise UnsupportedError(
            f"{listing(prescribed)} is prescribed as a function of time, which differential IK does not have",
            "Lock it.",
            path=model.structure.path,
        )
    first, opens = len(model.frame_names), np.zeros(model.nv, dtype=bool)
    for n in range(len(model.structure.description.closures)):
        a, b = (model.structure.tree.jacobian(probes, first + 2 * n + end, 1) for end in (0, 1))
        opens |= (np.abs(a - b) > 1e-12).any(axis=(0, 1))
    return {name for name, flag in zip(model.velocity_names, opens, strict=True) if flag} - set(model.locked_names)


def _check_scene(model: Model, scene: CollisionScene | None, clearance: float) -> None:
    if scene is not None and not isinstance(scene, CollisionScene):
        raise InputError(f"the scene is a {type(scene).__name__}", "Pass what load_collision_scene returns.")
    if scene is not None and scene.model is not model:
        raise InputError("the scene was made for another model", "Edit the model first, and then make its scene.")
    if clearance < 0 or (clearance and scene is None):
        raise InputError(f"the clearance is {clearance:g}", "Give a distance from 0, and a scene to keep it in.")
