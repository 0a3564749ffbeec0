"""The errors that the bands allow for, and random draws of those that last a whole trial."""

from dataclasses import dataclass, field

import numpy as np

from ...base.arrays import Floats
from ...ik.markers.noise import Noise, as_sigma
from ...model.model import Model
from ..lab.feet import up_direction
from ..scaling.errors import ScalingErrors

# m, on each axis: how far a point is from where the model has it. Key points from video are 2 to 4 cm from the joint
# centres that markers give, and the better systems about 2 cm in all.
PLACEMENT = {"markers": 0.005, "video": 0.02, "augmented video": 0.02, "poses": 0.012}
SENSOR_ERROR = 0.07  # rad, about each axis: a sensor's mount from the standing pose, its drift, and skin.


@dataclass(frozen=True, eq=False)
class ErrorSources:
    """Standard deviations of what is not known exactly. All but the noise are assumptions; 0 leaves one out.

    Attributes:
        marker_noise: m, on each axis, new in each frame; as `noise` in `angle_uncertainty`.
        marker_placement: m, on each axis of its segment: how far a marker is from where the model has it.
        segment_inertia: A share: of each segment's mass, of its radius of gyration, and, on each axis, the shift of
            its mass centre over that radius. The total mass is kept.
        plate_gain: A share: of each measured load.
        plate_position: m, on each horizontal axis: of each measured load's centre of pressure.
        skin: A factor on the usual motion of the skin over each segment.
        joint_centres: m, on each axis: how far a joint's centre is from the model's; twice that at the hips.
        scaling: `ScaledModel.spread`. It takes the place of `joint_centres`, and holds the markers' placement too.
    """

    marker_noise: Noise = None
    marker_placement: float = PLACEMENT["markers"]
    segment_inertia: float = 0.1
    plate_gain: float = 0.01
    plate_position: float = 0.003
    skin: float = 1.0
    joint_centres: float = 0.005
    scaling: ScalingErrors | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        for name in ("marker_placement", "plate_position", "joint_centres"):
            as_sigma(getattr(self, name), name, 0.1)
        as_sigma(self.skin, "skin", 10, "as a factor on the usual size")
        for name in ("segment_inertia", "plate_gain"):
            as_sigma(getattr(self, name), name, 0.5, "as a fraction: 0.1 is 10%")


def draw_inertias(model: Model, share: float, draws: int, rng: np.random.Generator) -> Floats:
    """Changes of `model.inertial_parameters`, (10 bodies, draws). Each draw is a body that could exist."""
    bodies = model.structure.description.bodies
    mass, center = np.array([body.mass for body in bodies]), np.array([body.center for body in bodies])
    spread = np.array([body.inertia / body.mass if body.mass else 0 * body.inertia for body in bodies])
    radius = np.sqrt(np.abs(np.trace(spread, axis1=1, axis2=2)) / 3)
    numbers = share * rng.standard_normal((draws, len(bodies), 5))
    masses = mass * np.exp(numbers[..., 0])
    masses *= model.total_mass / np.maximum(masses.sum(axis=1, keepdims=True), 1e-300)
    centers = center + radius[:, None] * numbers[..., 2:]
    arms = np.sum(centers**2, axis=-1)[..., None, None] * np.eye(3) - centers[..., None] * centers[..., None, :]
    inertia = spread * np.exp(2 * numbers[..., 1, None, None]) + arms
    per_mass = np.concatenate([np.ones((draws, len(bodies), 1)), centers, inertia[..., *np.tril_indices(3)]], axis=-1)
    return (masses[..., None] * per_mass - model.inertial_parameters).reshape(draws, -1).T


def draw_plates(
    model: Model, sources: ErrorSources, loads: int, draws: int, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """For each load: its gains, (draws, 1), and its shifts, (draws, 3)."""
    up, numbers = up_direction(model), rng.standard_normal((loads, draws, 4))
    level = np.eye(3) - np.outer(up, up)
    return 1 + sources.plate_gain * numbers[..., :1], sources.plate_position * numbers[..., 1:] @ level
