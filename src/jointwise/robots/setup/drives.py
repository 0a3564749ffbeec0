"""What lies between a motor's current and its joint's torque."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ...base.arrays import Floats, as_floats, freeze
from ...base.errors import InputError, listing, suggestion
from ...model.edits import Limits, values_by_name
from ...model.model import Model, require_model

# With each default. A name stands for the model's array, or else for the entry of that name above.
DEFAULTS: dict[str, float | str] = {
    "armature": "armature",
    "damping": "damping",
    "friction": "friction",
    "damping_backward": "damping",
    "friction_backward": "friction",
    "friction_speed": 0.01,
    "offset": 0.0,
    "motor_damping": 0.0,
    "motor_friction": 0.0,
    "gear_ratio": 1.0,
    "efficiency": 1.0,
    "efficiency_backdriven": "efficiency",
    "torque_constant": math.nan,
    "resistance": 0.0,
    "current_limit": math.inf,
    "rated_torque": math.inf,
}
_POSITIVE = ("friction_speed", "efficiency", "torque_constant", "current_limit", "rated_torque")


class Drives:
    """A motor and a gear for each of a model's velocities. Each attribute is (nv,).

    Args:
        model: Gives the names, and the defaults of `armature`, `damping` and `friction`.
        coupling: {joint: {other: ratio}}: the motor of `joint` also turns `ratio` times as fast as `other`.
        rotor_inertia: kg m^2, at the motor, in place of `armature`.
        values: Any attribute but `transmission`, as {name: value}, one number for all, or an array.

    Attributes:
        names: The model's `velocity_names`.
        armature: kg m^2: the rotor's inertia times the square of the gear ratio.
        damping: N m s/rad, while the joint moves forwards.
        friction: N m, likewise.
        damping_backward: N m s/rad, while it moves backwards.
        friction_backward: N m, likewise.
        friction_speed: rad/s: dry friction builds up as tanh(v / friction_speed).
        offset: N m.
        motor_damping: Like `damping`, but on the motor's speed over its gear ratio; for coupled motors.
        motor_friction: Like `friction`, on the same speed.
        gear_ratio: The motor's speed over its joint's.
        efficiency: While the motor drives the load.
        efficiency_backdriven: While the load drives the motor.
        torque_constant: N m/A; NaN where unknown.
        resistance: ohm: the windings lose resistance * current^2.
        current_limit: A.
        rated_torque: N m at the motor: what it can give for good.
        transmission: (nv, nv): motor speeds = transmission @ v.
    """

    names: tuple[str, ...]
    armature: Floats
    damping: Floats
    friction: Floats
    damping_backward: Floats
    friction_backward: Floats
    friction_speed: Floats
    offset: Floats
    motor_damping: Floats
    motor_friction: Floats
    gear_ratio: Floats
    efficiency: Floats
    efficiency_backdriven: Floats
    torque_constant: Floats
    resistance: Floats
    current_limit: Floats
    rated_torque: Floats
    transmission: Floats

    def __init__(
        self,
        model: Model,
        *,
        coupling: Mapping[str, Mapping[str, float]] | None = None,
        rotor_inertia: Limits = None,
        **values: Limits,
    ) -> None:
        require_model(model)
        self.names = names = model.velocity_names
        for key in values.keys() - DEFAULTS.keys():
            raise InputError(f"a drive has no {key!r}", suggestion(key, [*DEFAULTS, "coupling", "rotor_inertia"]))
        self._stated = {key: values_by_name(model.structure, value, key, names) for key, value in values.items()}
        rotors = values_by_name(model.structure, rotor_inertia, "rotor_inertia", names)
        for key, stated in (*self._stated.items(), ("rotor_inertia", rotors)):
            _check(key, stated)
        if twice := rotors.keys() & self._stated.get("armature", {}).keys():
            raise InputError(f"{listing(sorted(twice))} has both an armature and a rotor_inertia", "Give one.")
        ratios = self._stated.get("gear_ratio", {})
        self._stated["armature"] = self._stated.get("armature", {}) | {
            name: inertia * ratios.get(name, 1.0) ** 2 for name, inertia in rotors.items()
        }
        for key, default in DEFAULTS.items():
            source = getattr(model if default == key else self, default) if isinstance(default, str) else default
            stated, fallback = self._stated.get(key, {}), np.broadcast_to(source, model.nv)
            vars(self)[key] = np.array(
                [stated.get(name, default) for name, default in zip(names, fallback, strict=True)]
            )
        self._coupling = {}
        self.transmission = np.diag(self.gear_ratio)
        if not isinstance(coupling, Mapping | None):
            raise InputError(f"coupling is a {type(coupling).__name__}", "Pass {joint: {other joint: ratio}}.")
        for name, others in (coupling or {}).items():
            if name not in names:
                raise InputError(f"the model has no coordinate {name!r}", suggestion(name, names))
            self._coupling[name] = row = values_by_name(model.structure, others, f"coupling[{name!r}]", names)
            if name in row or not np.isfinite(list(row.values())).all():
                raise InputError(f"the coupling of {name!r} must give finite ratios to other joints")
            self.transmission[names.index(name), [names.index(other) for other in row]] = list(row.values())
        # Motor speeds, each over its own gear ratio: the identity unless motors are coupled.
        self._referred = self.transmission / self.gear_ratio[:, None]
        if model.nv and np.linalg.cond(self._referred) > 1e6:
            raise InputError("with this coupling the motors cannot move every joint", "Check its signs and ratios.")
        self._to_motors = np.linalg.inv(self.transmission)  # For rows: motor torques = tau @ this.
        freeze(self)

    def __repr__(self) -> str:
        return f"<Drives of {listing(self.names)}>"

    def rotor_torque(self, a: ArrayLike) -> Floats:
        """The joint torques, (..., nv), that accelerate the rotors."""
        return (self._at_motors(a, "a") * self.armature) @ self._referred

    def friction_torque(self, v: ArrayLike) -> Floats:
        """The joint torques, (..., nv), that overcome dry and viscous friction."""
        v = as_floats(v, "v", (len(self.names),))
        dry = np.where(v > 0, self.friction, self.friction_backward) * np.tanh(v / self.friction_speed)
        return dry + np.where(v > 0, self.damping, self.damping_backward) * v + self._motor_drag(v) @ self._referred

    def _motor_drag(self, v: ArrayLike) -> Floats:
        speed = self._at_motors(v, "v")
        return self.motor_damping * speed + self.motor_friction * np.tanh(speed / self.friction_speed)

    def _at_motors(self, rate: ArrayLike, name: str) -> Floats:
        return as_floats(rate, name, (len(self.names),)) @ self._referred.T

    def _arguments(self) -> dict[str, Any]:
        """What builds these drives again."""
        return {key: dict(stated) for key, stated in (self._stated | {"coupling": self._coupling}).items() if stated}


def _check(key: str, stated: Mapping[str, float]) -> None:
    for name, value in stated.items():
        if key in ("offset", "gear_ratio"):
            fits, wanted = key == "offset" or value != 0, "a finite number" + " other than 0" * (key == "gear_ratio")
        elif key.startswith("efficiency"):
            fits, wanted = 0 <= value <= 1 and (value > 0 or key not in _POSITIVE), "a fraction, such as 0.8 for 80%"
        else:
            fits, wanted = (value > 0, "a number above 0") if key in _POSITIVE else (value >= 0, "a number from 0")
        if not fits or (math.isinf(value) and DEFAULTS.get(key) != math.inf):
            raise InputError(f"the {key} of {name!r} is {value:g}", f"Give {wanted}.")
