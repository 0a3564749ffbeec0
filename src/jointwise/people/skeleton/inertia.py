"""The segments' masses and inertias.

The proportions are those of de Leva (J Biomech 29, 1996) for young adults, as the mean of women and men. His trunk is
divided here at the lumbar joint, and each hand is fixed to its forearm.
"""

from typing import NamedTuple

import numpy as np

from ...base.arrays import Floats
from .anatomy import Anatomy


class Inertia(NamedTuple):
    mass: float  # kg
    centre: Floats  # m, in the segment's frame
    radii: Floats  # m, of gyration about its x, y and z


# The share of the mass; and, over the segment's length, its mass centre along y and its radii.
_LIMBS = {
    "thigh": (0.1447, -0.385, (0.349, 0.155, 0.346)),
    "shank": (0.0457, -0.444, (0.263, 0.098, 0.258)),
    "upper_arm": (0.0263, -0.576, (0.281, 0.153, 0.265)),
    "forearm": (0.0208, -0.68, (0.43, 0.1, 0.43)),
    "trunk": (0.312, 0.57, (0.28, 0.195, 0.26)),
    "head": (0.068, 0.51, (0.287, 0.261, 0.305)),
}
_PELVIS = 0.118, 0.042, (0.049, 0.049, 0.045)  # Over the height.
_FOOT = 0.0133, (0.2, -0.13), (0.124, 0.278, 0.262)  # Its mass centre along x and y, from the ankle.
_BEHIND = 0.015  # Of the height: pelvis and trunk lie behind the line from hips to neck, which he does not tabulate.
_ADULT = 67.5, 1.74  # kg and m, of his subjects
_PONDERAL = 12.5  # kg/m^3: mass over the cube of the height, from school age on.


def usual_mass(anatomy: Anatomy) -> float:
    return _PONDERAL * anatomy.height**3


def inertias(anatomy: Anatomy, mass: float) -> dict[str, Inertia]:
    """A head grows much less than a body: its mass goes with the height, and so is a larger share of a child's."""
    head = float(np.clip(_LIMBS["head"][0] * _ADULT[0] * anatomy.height / _ADULT[1], 0.04 * mass, 0.25 * mass))
    rest, found = (mass - head) / (1 - _LIMBS["head"][0]), {}
    for name, segment in anatomy.segments.items():
        kind, length = name.removesuffix("_r").removesuffix("_l"), segment.length
        if kind == "foot":
            share, centre, radii = _FOOT[0], np.append(_FOOT[1], 0), _FOOT[2]
        else:
            share, along, radii = _PELVIS if kind == "pelvis" else _LIMBS[kind]
            centre, length = np.array([0, along, 0]), anatomy.height if kind == "pelvis" else length
        centre = centre * length - [_BEHIND * anatomy.height * (kind in ("pelvis", "trunk")), 0, 0]
        found[name] = Inertia(head if kind == "head" else share * rest, centre, np.multiply(radii, length))
    total = sum(part.mass for part in found.values())
    return {name: part._replace(mass=part.mass * mass / total) for name, part in found.items()}
