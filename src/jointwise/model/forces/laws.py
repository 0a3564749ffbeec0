"""What muscles, other actuators, springs and ligaments do."""

from dataclasses import dataclass
from typing import NamedTuple

from ...base.arrays import Floats
from ...numerics.transforms import Vector
from ..expressions import Expression, Variable
from ..frames import Frame
from .paths import ForcePath

LENGTH = Variable("length")


@dataclass(frozen=True, eq=False)
class Curve:
    """Cubics between the breaks, and a straight line beyond each end."""

    breaks: Floats
    pieces: Floats  # (breaks + 1, 4): in powers of x less the break before (or the first), highest first.


class Curves(NamedTuple):
    """Each gives a share of the maximum isometric force."""

    active: Curve  # Of fibre length over optimal length.
    velocity: Curve  # Of fibre lengthening speed over the maximum.
    passive: Curve  # Of fibre length over optimal length.
    tendon: Curve  # Of tendon length over slack length.


@dataclass(frozen=True, eq=False)
class MuscleLaw:
    family: str  # The type of muscle whose curves it has.
    curves: Curves
    max_force: float  # N
    optimal_length: float  # m
    slack_length: float  # m
    height: float  # m, of the fibres across the tendon's line; it is constant, and sets the pennation.
    shortest: float  # m: at or below this length the fibres give no force.
    max_speed: float  # m/s
    damping: float  # Of max_force, at max_speed.
    activation_time: float  # s
    deactivation_time: float
    lower: float  # Of the activation.
    upper: float
    rigid_tendon: bool  # The model asks to ignore this tendon's compliance.


@dataclass(frozen=True, eq=False)
class Push:
    """A unit force on a body."""

    frame: Frame
    point: Vector
    point_in_world: bool
    direction: Vector
    direction_in_world: bool


@dataclass(frozen=True, eq=False)
class Couple:
    """A unit torque on one body, and its opposite on another."""

    frame: Frame
    other: Frame
    axis: Vector
    axis_in_world: bool


@dataclass(frozen=True, eq=False)
class ActuatorLaw:
    """Its force is its control times its strength."""

    action: str | ForcePath | Push | Couple  # A coordinate's name, or a path that it pulls along.
    strength: float  # N or N m
    lower: float  # Of the control.
    upper: float
    sign: float = 1.0  # -1 if it pushes along its path.


@dataclass(frozen=True, eq=False)
class SpringLaw:
    """A tension of elastic(LENGTH) + viscous(LENGTH) * speed along a path."""

    path: ForcePath
    elastic: Expression
    viscous: Expression
    damps_shortening: bool = True


Law = MuscleLaw | ActuatorLaw | SpringLaw
