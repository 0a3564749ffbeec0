"""Clinical angles, moments and powers: from the segments' anatomical axes, whatever a model's coordinates are."""

import numpy as np

from ...base.arrays import Floats, in_pieces, thinned
from ...kinematics.poses import forward_kinematics, jacobian
from ...model.model import Model
from ...numerics.transforms import rotate, zxy_angles
from ..lab.feet import joint_centre, up_direction
from ..moments.joint_wrenches import about, joint_wrenches
from ..moments.measured_loads import load_at
from ..moments.net import JointMoments
from ..skeleton.anatomy import SIGNS
from ..skeleton.limbs import Part
from .travel import turned_about

# By joint: the segments above and below; and the moments about the lower one's z and x, with their signs on the right.
_JOINTS = {
    "hip": ("pelvis", "thigh", ("hip_extensor", -1), ("hip_abductor", -1)),
    "knee": ("thigh", "shank", ("knee_extensor", 1), ("knee_abductor", -1)),
    "ankle": ("shank", "foot", ("ankle_plantarflexor", -1), ("ankle_evertor", -1)),
}


def _axes(model: Model, q: Floats, part: Part) -> Floats:
    return forward_kinematics(model, q, part.body)[:, :3, :3] @ part.axes


def _part(parts: dict[str, Part], name: str, side: str) -> Part:
    return parts.get(name) or parts[f"{name}_{side}"]


def clinical_angles(model: Model, parts: dict[str, Part], q: Floats, turn: Floats) -> dict[str, Floats]:
    """In degrees, by variable and side. `turn` is that of the direction of travel, from `travel_turn`.

    Joints turn by flexion, then adduction, then rotation; the pelvis by tilt, obliquity and rotation. The ankle's
    dorsiflexion and the foot's progression are those of the foot's long axis.
    """
    up, right = up_direction(model), _axes(model, model.default_q[None], parts["pelvis"])[0, :, 2]
    forward = np.cross(up, right) / np.linalg.norm(np.cross(up, right))
    travel = turned_about(up, turn, np.column_stack([forward, up, np.cross(forward, up)])[None]).swapaxes(1, 2)
    pelvis, found = _axes(model, q, parts["pelvis"]), dict[str, Floats]()
    for side, sign in SIGNS.items():
        thigh, shank, foot = (_axes(model, q, parts[f"{name}_{side}"]) for name in ("thigh", "shank", "foot"))
        pairs = (travel, pelvis), (pelvis.swapaxes(1, 2), thigh), (thigh.swapaxes(1, 2), shank)
        in_travel, hip, knee = (zxy_angles(above @ below).T for above, below in pairs)
        ankle, toes = shank.swapaxes(1, 2) @ foot, rotate(travel, foot[..., 0])
        angles = {
            "pelvic_tilt": -in_travel[0],
            "pelvic_obliquity": -sign * in_travel[1],
            "pelvic_rotation": sign * in_travel[2],
            "hip_flexion": hip[0],
            "hip_adduction": sign * hip[1],
            "hip_rotation": sign * hip[2],
            "knee_flexion": -knee[0],
            "knee_varus": sign * knee[1],
            "knee_rotation": sign * knee[2],
            "ankle_dorsiflexion": np.arcsin(np.clip(ankle[:, 1, 0], -1, 1)),
            "ankle_inversion": sign * np.arctan2(-ankle[:, 1, 2], ankle[:, 1, 1]),
            "foot_progression": -sign * np.arcsin(np.clip(toes[:, 2], -1, 1)),
        }
        found |= {f"{name}_{side}": np.degrees(values) for name, values in angles.items()}
    return found


def clinical_kinetics(model: Model, parts: dict[str, Part], moments: JointMoments) -> dict[str, Floats]:
    """Internal moments in N m/kg, about the lower segment's axes, and powers in W/kg."""
    names = [
        f"{name}_{side}"
        for side in SIGNS
        for joint, (*_, sagittal, frontal) in _JOINTS.items()
        for name in (f"{joint}_power", sagittal[0], frontal[0])
    ]

    def kinetics(rows: slice) -> Floats:
        q, v, a, tau = (values[rows] for values in (moments.q, moments.v, moments.a, moments.tau))
        wrenches = joint_wrenches(model, q, v, a, [load_at(load, rows) for load in moments.loads])
        spins, found = dict[str, Floats](), []
        for side, sign in SIGNS.items():
            for upper, lower, (_, sagittal), (_, frontal) in _JOINTS.values():
                above, below = _part(parts, upper, side), _part(parts, lower, side)
                for body in {above.body, below.body} - spins.keys():
                    spins[body] = np.einsum("fij,fj->fi", jacobian(model, q, body)[:, 3:], np.nan_to_num(v))
                moment = about(wrenches[below.joint.name], joint_centre(model, q, below.joint.child))
                columns = [name in below.joint.velocity_names for name in model.velocity_names]
                moment[np.isnan(tau[:, columns]).any(axis=1)] = np.nan
                axes = _axes(model, q, below)
                along = spins[below.body] - spins[above.body], sagittal * axes[..., 2], frontal * sign * axes[..., 0]
                found += [np.einsum("fi,fi->f", moment, direction) for direction in along]
        return np.transpose(found) / (model.total_mass or np.nan)

    return dict(zip(names, in_pieces(kinetics, len(moments.q), 2048).T, strict=True))


def nearest_coordinates(model: Model, parts: dict[str, Part], q: Floats) -> dict[str, int]:
    """By clinical moment: the joint's coordinate whose axis is near its own, if any."""
    known = np.flatnonzero(np.isfinite(q).any(axis=1))
    q, found = q[known[thinned(len(known), 1000)]], {}
    for side in SIGNS:
        for upper, lower, (sagittal, _), (frontal, _) in _JOINTS.values():
            above, below = _part(parts, upper, side), _part(parts, lower, side)
            turns = (jacobian(model, q, below.body) - jacobian(model, q, above.body))[:, 3:]
            likeness = np.nan_to_num(np.abs(_axes(model, q, below).swapaxes(1, 2) @ turns))
            for name, axis in (sagittal, 2), (frontal, 0):
                if (likeness[:, axis] > 0.7).any():
                    found[f"{name}_{side}"] = int(likeness[:, axis].sum(axis=0).argmax())
    return found
