"""Variations on the demo's synthetic subject."""

from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation

import jointwise as jw
from jointwise.demo.lower_body import lower_body_osim


def edited_model(path, coordinates=None, constraints=""):
    """Write the lower-body model with other coordinate properties, {name: {tag: XML}}, and constraints."""
    document = ElementTree.fromstring(lower_body_osim())
    for element in document.iter("Coordinate"):
        for tag, content in (coordinates or {}).get(element.get("name"), {}).items():
            element[:] = [child for child in element if child.tag != tag]
            element.append(ElementTree.fromstring(f"<{tag}>{content}</{tag}>"))
    document[0].append(ElementTree.fromstring(f"<ConstraintSet><objects>{constraints}</objects></ConstraintSet>"))
    ElementTree.ElementTree(document).write(path)
    return path


def coupler(dependent, leader, function):
    return f"""<CoordinateCouplerConstraint name="{dependent}_coupler">
        <coupled_coordinates_function>{function}</coupled_coordinates_function>
        <independent_coordinate_names>{leader}</independent_coordinate_names>
        <dependent_coordinate_name>{dependent}</dependent_coordinate_name></CoordinateCouplerConstraint>"""


def pinned_foot(point):
    return f"""<PointConstraint name="pin"><socket_body_1>/ground</socket_body_1>
        <socket_body_2>/bodyset/foot_r</socket_body_2><location_body_1>{" ".join(map(str, point))}</location_body_1>
        </PointConstraint>"""


def as_trial(model, positions, rate=100):
    return jw.MarkerData(np.arange(len(positions)) / rate, model.marker_names, positions)


def codes(result):
    return {finding.code for finding in result.findings}


def message(result, code):
    return " ".join(finding.message for finding in result.findings if finding.code == code)


def corrupted(trial, seed):
    """5% of the samples: half in pairs that are swapped, and half spiked by 5 to 50 cm."""
    rng, positions = np.random.default_rng(seed), trial.positions.copy()
    frames, markers, _ = positions.shape
    for _ in range(round(0.0125 * frames * markers)):
        frame, (a, b) = rng.integers(frames), rng.choice(markers, 2, replace=False)
        positions[frame, [a, b]] = positions[frame, [b, a]]
    spiked = rng.random((frames, markers)) < 0.025
    directions = Rotation.random(int(spiked.sum()), rng).apply([1, 0, 0])
    positions[spiked] += directions * rng.uniform(0.05, 0.5, (len(directions), 1))
    return jw.MarkerData(trial.time, trial.names, positions)


def angle_rms(model, a, b):
    angles = [name in model.structure.angles.turning for name in model.coordinate_names]
    return np.degrees(np.sqrt(np.mean((a - b)[:, angles] ** 2)))


def with_real_errors(gait, time, forces, seed):
    """The model, markers and forces that a laboratory would have of the walk, with errors of the default sizes."""
    rng, description = np.random.default_rng(seed), gait.model.structure.description
    markers = [replace(m, location=tuple(rng.normal(m.location, 0.005))) for m in description.markers]
    masses = np.array([body.mass for body in description.bodies]) * rng.lognormal(0, 0.1, len(description.bodies))
    bodies = [
        replace(
            body,
            mass=mass,
            center=tuple(rng.normal(body.center, 0.1 * np.sqrt(np.trace(body.inertia) / 3 / body.mass))),
            inertia=body.inertia * mass / body.mass * rng.lognormal(0, 0.1) ** 2,
        )
        for body, mass in zip(description.bodies, masses * gait.model.total_mass / masses.sum(), strict=True)
    ]
    measured = [
        replace(f, force=f.force * gain, torque=f.torque * gain, point=f.point + rng.normal(0, (0.003, 0, 0.003)))
        for f, gain in zip(forces, rng.normal(1, 0.01, len(forces)), strict=True)
    ]
    joints = tuple(elsewhere(gait.model, joint, rng) for joint in description.joints)
    model = jw.Model(replace(description, bodies=tuple(bodies), markers=tuple(markers), joints=joints))
    trial = gait.walk.markers(time, 0.001, seed)
    skin = skin_motion(gait.model, time, gait.walk.at(time).q, rng)
    return model, replace(trial, positions=trial.positions + skin), measured


def elsewhere(model, joint, rng):
    """The joint with its centre 5 mm off, or 10 on the pelvis. The default pose stays."""
    if joint.child == "pelvis":
        return joint
    shift, ends = rng.normal(0, 0.01 if joint.parent == "pelvis" else 0.005, 3), {}
    for end, body in (("in_parent", joint.parent), ("in_child", joint.child)):
        ends[end] = getattr(joint, end).copy()
        ends[end][:3, 3] += shift @ jw.forward_kinematics(model, model.default_q, body)[:3, :3]
    return replace(joint, **ends)


def skin_motion(model, time, q, rng):
    """Each segment's markers shift and turn together, with its joints' angles and with a wobble."""
    sizes = {
        "thigh": (0.01, 0.095, 0.11),
        "shank": (0.004, 0.038, 0.044),
        "pelvis": (0.005, 0.035, 0.02),
        "foot": (0.003, 0.034, 0.034),
    }
    markers, moves = model.structure.description.markers, np.zeros((len(time), len(model.marker_names), 3))
    for body in dict.fromkeys(marker.body for marker in markers):
        shift, tilt, twist = sizes.get(body.split("_")[0], (0.005, 0.04, 0.06))
        near = [j for j in model.structure.joints if body in (j.parent, j.child) and j.child != "pelvis"]
        columns = [model.coordinate_names.index(name) for joint in near for name in joint.velocity_names]
        wobble = gaussian_filter1d(rng.standard_normal((2000, 6)), 0.1 / (time[1] - time[0]), axis=0, mode="wrap")
        modes = (q - model.default_q)[:, columns] @ rng.standard_normal((len(columns), 6))
        modes = (modes + 0.2 * wobble[: len(time)] / wobble.std()) * [shift, shift, shift, tilt, twist, tilt]
        worn = [n for n, marker in enumerate(markers) if marker.body == body]
        arms = np.array([markers[n].location for n in worn])
        local = modes[:, None, :3] + np.cross(modes[:, None, 3:], arms - arms.mean(axis=0))
        moves[:, worn] = local @ jw.forward_kinematics(model, q, body)[:, :3, :3].swapaxes(1, 2)
    return moves
