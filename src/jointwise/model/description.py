"""A mechanism in plain parts. Readers produce this; nothing later knows which format it came from."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from pathlib import Path

import numpy as np

from ..base.arrays import Floats
from ..base.findings import Finding
from ..numerics.transforms import ORIGIN, Vector, translation
from .expressions import Expression, scaled
from .forces.laws import Law
from .forces.paths import ForcePath
from .frames import Frame

WORLD = ""  # As the name of a parent or a frame's body.
GRAVITY = (0.0, 0.0, -9.81)  # m/s^2, for a robot whose description states none.


class Kind(StrEnum):
    """What a coordinate measures. OpenSim's files convert only the rotational ones to degrees."""

    ROTATIONAL = "rotational"
    TRANSLATIONAL = "translational"
    COUPLED = "coupled"  # It drives its axes through functions, so it has no unit of its own.


@dataclass(frozen=True)
class Coordinate:
    name: str
    kind: Kind
    default: float = 0.0
    lower: float = -math.inf
    upper: float = math.inf
    locked: bool = False
    prescribed: Expression | None = None  # Of TIME.
    yields_to_constraints: bool = False  # OpenSim's IK ignores a task on it.


@dataclass(frozen=True)
class Drive:
    """What moves one velocity, on the joint's side of any gear. `Model` has an array for each field."""

    velocity_limit: float = math.inf
    acceleration_limit: float = math.inf
    effort_limit: float = math.inf
    armature: float = 0.0
    damping: float = 0.0
    friction: float = 0.0


@dataclass(frozen=True, eq=False)
class Body:
    name: str
    mass: float = 0.0
    center: Vector = ORIGIN
    inertia: Floats = field(default_factory=lambda: np.zeros((3, 3)))  # About the centre, in the body's axes.


@dataclass(frozen=True)
class Axis:
    """A turn about, or a slide along, a unit direction of the frame that the joint's earlier axes arrive at."""

    turns: bool
    direction: Vector
    value: Expression | float


@dataclass(frozen=True, eq=False)
class Joint:
    """X_parent,child = in_parent * (motion of each axis in turn) * inverse(in_child)."""

    name: str
    type: str  # As the file calls it.
    parent: str
    child: str
    in_parent: Floats = field(default_factory=translation)
    in_child: Floats = field(default_factory=translation)
    axes: tuple[Axis, ...] = ()
    coordinates: tuple[Coordinate, ...] = ()
    quaternion_speeds: int = 0  # 3 for a robot's ball joint and 6 for its free joint, in place of the above.
    # OpenSim's speeds for the first three coordinates, X-Y-Z angles, are the angular velocity.
    has_angular_speeds: bool = False
    free_default: Vector = (0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0)  # A free joint's entries of default_q.

    def reversed(self) -> "Joint":
        """The same joint, walked from its child to its parent."""
        axes = tuple(
            replace(axis, value=-axis.value if isinstance(axis.value, float) else scaled(axis.value, -1.0))
            for axis in reversed(self.axes)
        )
        return replace(
            self, parent=self.child, child=self.parent, in_parent=self.in_child, in_child=self.in_parent, axes=axes
        )

    @property
    def velocity_names(self) -> list[str]:
        if self.quaternion_speeds:
            return [f"{self.name}_{part}" for part in ("vx", "vy", "vz", "wx", "wy", "wz")[-self.quaternion_speeds :]]
        return [coordinate.name for coordinate in self.coordinates]

    @property
    def positions(self) -> tuple[Coordinate, ...]:
        """Its entries of q, with a quaternion's four spelt out."""
        if not self.quaternion_speeds:
            return self.coordinates
        parts = list(zip(("x", "y", "z", "qx", "qy", "qz", "qw"), self.free_default, strict=True))
        return tuple(
            Coordinate(f"{self.name}_{part}", Kind.COUPLED if "q" in part else Kind.TRANSLATIONAL, default)
            for part, default in parts[-self.quaternion_speeds - 1 :]
        )


@dataclass(frozen=True)
class Marker:
    name: str
    body: str
    location: Vector


@dataclass(frozen=True)
class Closure:
    """Two frames whose origins coincide; in a weld their axes do too."""

    name: str
    a: Frame
    b: Frame
    is_weld: bool


class Role(StrEnum):
    MUSCLE = "muscle"
    ACTUATOR = "actuator"  # Idle unless a controller drives it.
    PASSIVE = "passive"


@dataclass(frozen=True)
class CoordinateLaw:
    """A generalised force of elastic(q) + viscous(q) * speed."""

    coordinate: str
    elastic: Expression
    viscous: Expression


@dataclass(frozen=True)
class Force:
    name: str
    type: str
    role: Role
    enabled: bool
    groups: frozenset[str] = frozenset()
    # None where jointwise cannot compute it. Most jobs never need the longer laws, so a function reads those.
    law: CoordinateLaw | Callable[[], Law] | None = None


@dataclass(frozen=True)
class Spring:
    """A robot's spring on a length that is a weighted sum of coordinates. It is slack from `low` to `high`."""

    weights: Mapping[str, float]
    stiffness: float
    low: float
    high: float


@dataclass(frozen=True)
class Passive:
    """What acts on a robot's joints in every pose, beside gravity and the drives."""

    springs: tuple[Spring, ...] = ()
    lifted: Mapping[str, float] = field(default_factory=dict)  # By body: the share of its weight that is carried.
    self_lifting: frozenset[str] = frozenset()  # The velocities whose own drives give that force.
    lacking: tuple[str, ...] = ()  # Phrases for the forces that cannot be computed.


@dataclass(frozen=True)
class Unsupported:
    """What the file holds and jointwise does not implement, each as a phrase that names the element."""

    joints: Mapping[str, str] = field(default_factory=dict)  # By joint name.
    markers: Mapping[str, str] = field(default_factory=dict)  # By marker name.
    constraints: tuple[str, ...] = ()
    controllers: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Source:
    """The text of a robot's file as it was loaded, from which its shapes are read if they are ever needed."""

    text: str
    path: Path  # Absolute.
    packages: tuple[Path, ...]
    is_expanded: bool  # From xacro.


@dataclass(frozen=True, eq=False)
class Description:
    name: str
    gravity: Vector
    bodies: tuple[Body, ...]
    joints: tuple[Joint, ...]  # In the order of q.
    frames: tuple[Frame, ...] = ()  # Beyond the bodies' own.
    markers: tuple[Marker, ...] = ()
    couplings: Mapping[str, Expression] = field(default_factory=dict)  # By dependent coordinate.
    closures: tuple[Closure, ...] = ()
    forces: tuple[Force, ...] = ()
    read_muscle_paths: Callable[[], tuple[ForcePath, ...]] = tuple  # Most jobs never need them. It must pickle.
    unsupported: Unsupported = Unsupported()
    findings: tuple[Finding, ...] = ()
    paths: tuple[Path, ...] = ()  # The files that it was read from.
    drives: Mapping[str, Drive] = field(default_factory=dict)  # By velocity, dependent ones too; where any is stated.
    unweighed: Mapping[str, str] = field(default_factory=dict)  # By body: the missing file that its inertia needs.
    source: Source | None = None
    passive: Passive = Passive()
    feet: tuple[str, ...] = ()  # The first body of each, if the user names them.
