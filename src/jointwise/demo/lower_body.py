"""A lower-body model with a rigid trunk, written as an OpenSim file.

Segment lengths (Drillis and Contini) and the masses, mass centres and transverse radii of gyration (Dempster) are
the proportions tabulated in Winter's Biomechanics and Motor Control of Human Movement. The radii about the long
axes, the trunk's own mass centre and the marker sites are round estimates. X is forward, Y up and Z to the right.
"""

from ..io.models.osim.writer import Freedom, OsimWriter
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


def _body(writer: OsimWriter, name: str, share: float, center: Vector, radii: Vector) -> None:
    writer.body(name, share * MASS, center, radii)


def lower_body_osim() -> str:
    """The model's text: 21 coordinates and 26 markers."""
    writer = OsimWriter("lower_body", "A synthetic subject of jointwise's demo.")
    _body(writer, "pelvis", 0.142, (-0.02, 0.05, 0), (0.09, 0.09, 0.08))
    turns = [Freedom("pelvis_tilt", Z, (-90, 90)), Freedom("pelvis_list", X, (-80, 80)), Freedom("pelvis_rotation", Y)]
    slides = [Freedom("pelvis_tx", X), Freedom("pelvis_ty", Y), Freedom("pelvis_tz", Z)]
    writer.joint("ground_pelvis", None, "pelvis", ORIGIN, [*turns, *slides])
    for side, sign in (("r", 1.0), ("l", -1.0)):
        inward, inward_turn = (sign, 0.0, 0.0), (0.0, sign, 0.0)
        femur, tibia, foot = (f"{name}_{side}" for name in ("femur", "tibia", "foot"))
        _body(writer, femur, 0.1, (0, -0.433 * THIGH, 0), (0.323 * THIGH, 0.14 * THIGH, 0.323 * THIGH))
        _body(writer, tibia, 0.0465, (0, -0.433 * SHANK, 0), (0.302 * SHANK, 0.1 * SHANK, 0.302 * SHANK))
        _body(writer, foot, 0.0145, (0.5 * BALL, -0.5 * ANKLE_HEIGHT, 0), (0.2 * BALL, 0.475 * BALL, 0.475 * BALL))
        hip = [
            Freedom(f"hip_flexion_{side}", Z, (-60, 140)),
            Freedom(f"hip_adduction_{side}", inward, (-70, 45)),
            Freedom(f"hip_rotation_{side}", inward_turn, (-60, 60)),
        ]
        writer.joint(f"hip_{side}", "pelvis", femur, (0, 0, sign * HIP_OFFSET), hip)
        knee = [Freedom(f"knee_flexion_{side}", (0, 0, -1), (-10, 150))]
        writer.joint(f"knee_{side}", femur, tibia, (0, -THIGH, 0), knee)
        ankle = [
            Freedom(f"ankle_dorsiflexion_{side}", Z, (-60, 45)),
            Freedom(f"ankle_inversion_{side}", inward, (-40, 40)),
        ]
        writer.joint(f"ankle_{side}", tibia, foot, (0, -SHANK, 0), ankle)
        for segment, sites in _MARKERS.items():
            body = segment if segment in ("pelvis", "torso") else f"{segment}_{side}"
            for site, (x, y, z) in sites.items():
                writer.marker(side.upper() + site, body, (x, y, sign * z))
    _body(writer, "torso", 0.678 - 0.142, (-0.01, 0.28, 0), (0.21, 0.12, 0.2))  # With head and arms.
    back = [
        Freedom("lumbar_extension", Z, (-90, 45)),
        Freedom("lumbar_bending", X, (-45, 45)),
        Freedom("lumbar_rotation", Y, (-60, 60)),
    ]
    writer.joint("back", "pelvis", "torso", (-0.03, 0.1, 0), back)
    return writer.text()
