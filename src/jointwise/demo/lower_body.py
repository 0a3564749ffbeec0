"""A lower-body model with a rigid trunk, written as an OpenSim file.

Segment lengths (Drillis and Contini) and the masses, mass centres and transverse radii of gyration (Dempster) are
the proportions tabulated in Winter's Biomechanics and Motor Control of Human Movement. The radii about the long
axes, the trunk's own mass centre and the marker sites are round estimates. X is forward, Y up and Z to the right.
"""

from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np

from ..base.arrays import Floats
from ..numerics.transforms import ORIGIN, Vector, X, Y, Z

HEIGHT, MASS = 1.75, 72.0
THIGH, SHANK, FOOT, ANKLE_HEIGHT = (share * HEIGHT for share in (0.245, 0.246, 0.152, 0.039))
HIP_OFFSET = 0.05 * HEIGHT  # From the midline.
HEEL, BALL = -0.22 * FOOT, 0.52 * FOOT  # Ahead of the ankle.

# For the right side, in the body's frame, whose origin is at its upper joint.
_MARKERS = {
    "pelvis": {"ASI": (0.06, 0.08, 0.12), "PSI": (-0.12, 0.11, 0.05)},
    "torso": {"SHO": (0.0, 0.41, 0.18), "RIB": (0.1, 0.16, 0.08)},
    "femur": {"THI": (0.02, -0.2, 0.085), "THF": (0.085, -0.28, 0.0), "KNE": (0.0, -THIGH, 0.06)},
    "tibia": {"TIB": (0.0, -0.2, 0.06), "TUB": (0.05, -0.07, 0.0), "ANK": (0.0, -SHANK, 0.045)},
    "foot": {"HEE": (HEEL - 0.01, -0.03, 0.0), "MT1": (BALL, -0.035, -0.045), "MT5": (BALL - 0.02, -0.04, 0.055)},
}


def _add(
    parent: Element, tag: str, name: str | None = None, **properties: str | float | Sequence[float] | Floats
) -> Element:
    element = SubElement(parent, tag, {"name": name} if name else {})
    for key, value in properties.items():
        SubElement(element, key).text = (
            value if isinstance(value, str) else " ".join(f"{x:.10g}" for x in np.ravel(value))
        )
    return element


class _Writer:
    def __init__(self) -> None:
        self.document = Element("OpenSimDocument", Version="40000")
        model = _add(
            self.document,
            "Model",
            "lower_body",
            gravity=(0, -9.80665, 0),
            credits="A synthetic subject of jointwise's demo.",
        )
        self.bodies, self.joints, self.markers = (
            SubElement(_add(model, tag, tag.lower()), "objects") for tag in ("BodySet", "JointSet", "MarkerSet")
        )

    def body(self, name: str, share: float, center: Vector, radii: Vector) -> None:
        mass = share * MASS
        _add(self.bodies, "Body", name, mass=mass, mass_center=center, inertia=[*(mass * r**2 for r in radii), 0, 0, 0])

    def joint(
        self, name: str, parent: str, child: str, at: Vector, axes: dict[str, tuple[Vector, Vector | None]]
    ) -> None:
        """`axes` gives each coordinate's direction, and its range in degrees; rotations first."""
        joint = _add(
            self.joints,
            "CustomJoint",
            name,
            socket_parent_frame=f"{name}_offset",
            socket_child_frame=f"/bodyset/{child}",
        )
        coordinates = SubElement(joint, "coordinates")
        _add(SubElement(joint, "frames"), "PhysicalOffsetFrame", f"{name}_offset", socket_parent=parent, translation=at)
        transform = SubElement(joint, "SpatialTransform")
        slots = [f"{motion}{n}" for motion in ("rotation", "translation") for n in (1, 2, 3)]
        for slot, spare, coordinate in zip(slots, (Z, X, Y, X, Y, Z), [*axes, *[""] * 6], strict=False):
            direction, span = axes.get(coordinate, (spare, None))
            axis = _add(transform, "TransformAxis", slot, coordinates=coordinate, axis=direction)
            if coordinate:
                _add(axis, "LinearFunction", "function", coefficients=(1, 0))
                _add(
                    coordinates,
                    "Coordinate",
                    coordinate,
                    range=np.radians(span) if span else (-10, 10),
                    clamped=str(bool(span)).lower(),
                )
            else:
                _add(axis, "Constant", "function", value=0)


def lower_body_osim() -> str:
    """The model's text: 21 coordinates and 26 markers."""
    writer = _Writer()
    writer.body("pelvis", 0.142, (-0.02, 0.05, 0), (0.09, 0.09, 0.08))
    turns = {"pelvis_tilt": (Z, (-90, 90)), "pelvis_list": (X, (-80, 80)), "pelvis_rotation": (Y, None)}
    writer.joint(
        "ground_pelvis",
        "/ground",
        "pelvis",
        ORIGIN,
        {**turns, "pelvis_tx": (X, None), "pelvis_ty": (Y, None), "pelvis_tz": (Z, None)},
    )
    for side, sign in (("r", 1.0), ("l", -1.0)):
        inward, inward_turn = (sign, 0.0, 0.0), (0.0, sign, 0.0)
        femur, tibia, foot = (f"{name}_{side}" for name in ("femur", "tibia", "foot"))
        writer.body(femur, 0.1, (0, -0.433 * THIGH, 0), (0.323 * THIGH, 0.14 * THIGH, 0.323 * THIGH))
        writer.body(tibia, 0.0465, (0, -0.433 * SHANK, 0), (0.302 * SHANK, 0.1 * SHANK, 0.302 * SHANK))
        writer.body(foot, 0.0145, (0.5 * BALL, -0.5 * ANKLE_HEIGHT, 0), (0.2 * BALL, 0.475 * BALL, 0.475 * BALL))
        hip = {
            f"hip_flexion_{side}": (Z, (-60, 140)),
            f"hip_adduction_{side}": (inward, (-70, 45)),
            f"hip_rotation_{side}": (inward_turn, (-60, 60)),
        }
        writer.joint(f"hip_{side}", "/bodyset/pelvis", femur, (0, 0, sign * HIP_OFFSET), {**hip})
        writer.joint(
            f"knee_{side}",
            f"/bodyset/{femur}",
            tibia,
            (0, -THIGH, 0),
            {f"knee_flexion_{side}": ((0, 0, -1), (-10, 150))},
        )
        ankle = {f"ankle_dorsiflexion_{side}": (Z, (-60, 45)), f"ankle_inversion_{side}": (inward, (-40, 40))}
        writer.joint(f"ankle_{side}", f"/bodyset/{tibia}", foot, (0, -SHANK, 0), {**ankle})
        for segment, sites in _MARKERS.items():
            body = segment if segment in ("pelvis", "torso") else f"{segment}_{side}"
            for site, (x, y, z) in sites.items():
                _add(
                    writer.markers,
                    "Marker",
                    side.upper() + site,
                    socket_parent_frame=f"/bodyset/{body}",
                    location=(x, y, sign * z),
                )
    writer.body("torso", 0.678 - 0.142, (-0.01, 0.28, 0), (0.21, 0.12, 0.2))  # With head and arms.
    back = {"lumbar_extension": (Z, (-90, 45)), "lumbar_bending": (X, (-45, 45)), "lumbar_rotation": (Y, (-60, 60))}
    writer.joint("back", "/bodyset/pelvis", "torso", (-0.03, 0.1, 0), {**back})
    indent(writer.document)
    return f'<?xml version="1.0" encoding="UTF-8" ?>\n{tostring(writer.document, encoding="unicode")}\n'
