"""What optimal control minimises."""

from dataclasses import dataclass
from numbers import Real

from ...base.errors import InputError, listing
from ...base.trial import as_names

MARKER_SCALE = 0.01  # m
WEIGHTS = ("effort", "energy", "joint_load", "emg", "tracking")


@dataclass(frozen=True)
class ControlObjective:
    """The weights of the terms, each a mean over time. A reserve or residual of 1 N m or 1 N always costs 1.

    Attributes:
        effort: Of the sum of a^2 + (T da/dt)^2, with T the mean of a muscle's two time constants. Above 0.
        energy: Of the muscles' metabolic power, in W for each kg of the body.
        joint_load: Of the sum of the squared forces in `joints`, in body weights.
        emg: Of the sum of the squared differences from the activations that the EMG envelopes would cause.
        tracking: Of the weighted sum of the squared marker errors, in cm, if the motion is free. Above 0.
        joints: Whose load counts; by default every joint that a muscle crosses.
    """

    effort: float = 1.0
    energy: float = 0.0
    joint_load: float = 0.0
    emg: float = 0.0
    tracking: float = 1.0
    joints: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for name in WEIGHTS:
            value, least = getattr(self, name), 1e-6 if name in ("effort", "tracking") else 0.0
            if isinstance(value, bool) or not isinstance(value, Real) or not least <= float(value) <= 1e6:
                raise InputError(f"the weight of {name} is {value!r}", f"Give a number from {least:g} to 1e6.")
            object.__setattr__(self, name, float(value))
        joints = (self.joints,) if isinstance(self.joints, str) else self.joints
        object.__setattr__(self, "joints", tuple(dict.fromkeys(as_names(joints, "joint"))))

    def describe(self, is_free: bool) -> str:
        terms = (
            (self.effort, "effort (squared activations and their rates)"),
            (self.energy, "metabolic power (W/kg; Minetti and Alexander 1997)"),
            (self.joint_load, f"squared joint forces (body weights; {listing(self.joints)})"),
            (self.emg, "squared differences from the EMG's activations"),
            (self.tracking * is_free, "squared marker errors (cm) and roughness"),
            (1.0, f"squared reserves{' and root residuals' * is_free} (N m or N)"),
        )
        total = " + ".join(f"{weight:g} x {term}" for weight, term in terms if weight)
        motion = "free, under the equations of motion" if is_free else "prescribed"
        return f"With the motion {motion}, the excitations minimise the mean over time of {total}."
