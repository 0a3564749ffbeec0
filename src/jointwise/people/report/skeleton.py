"""A person as a scene: bones, measured markers and force arrows."""

from functools import cache
from itertools import combinations

import numpy as np

from ...base.arrays import Floats, Indices
from ...dynamics.loads import Load
from ...io.models.osim.geometry import read_bones
from ...model.model import Model
from ...numerics.transforms import apply
from ...report.charts import GREEN, GREY, PINK
from ...report.viewer import Layer, Scene, Solid, round_solid
from ..lab.feet import Foot, find_feet, up_direction
from ..lab.marker_placement import body_poses
from ..lab.subject_mass import body_weight
from ..trial.results import Analysis
from .coordinates import SIDE_COLOURS, pairs
from .motion_sections import estimated

ARROW_LENGTH = 0.7  # m, for the body's weight
_IVORY = "#e3dac0"
_SLIGHT = 0.02  # Of its parent's mass; a last body as light as that, such as a kneecap, is not drawn.
_SMALLEST_ARROW = 0.04  # Of the weight; below it a line of action means little.


def bones(model: Model, q: Floats) -> dict[str, list[Floats]]:
    """By body: lines, (n_frames, 2, 3), between its joints; through the mass centre of the trunk or a limb's end."""
    heaviest = max(model.structure.description.bodies, key=lambda body: body.mass)
    poses = {body: body_poses(model, q, body) for body in model.body_names}
    # On the child's side, since a joint such as a spline knee slides by the whole length of the thigh.
    pivots = {joint.child: apply(poses[joint.child], joint.in_child[:3, 3]) for joint in model.structure.joints}
    roots = {joint.child for joint in model.structure.joints if joint.child in model.structure.root_bodies}
    masses, parents = (
        {b.name: b.mass for b in model.structure.description.bodies},
        {joint.parent for joint in model.structure.joints},
    )
    slight = {
        j.child
        for j in model.structure.joints
        if j.child not in parents and masses[j.child] < _SLIGHT * masses.get(j.parent, 0)
    }
    lines = {}
    for body in (body for body in model.structure.description.bodies if body.name not in slight):
        start = pivots.get(body.name, poses[body.name][:, :3, 3])
        ends = [
            pivots[joint.child]
            for joint in model.structure.joints
            if joint.parent == body.name and joint.child not in slight
        ]
        spans = list(combinations(ends, 2)) if body.name in roots and len(ends) > 1 else [(start, end) for end in ends]
        if not ends or body is heaviest:
            spans.append((start, 2 * apply(poses[body.name], np.array(body.center)) - start))
        lines[body.name] = [np.stack(span, axis=1) for span in spans]
    return lines


def _segment(side: str, line: Floats) -> Solid:
    """A spindle from one end of a line, (n_frames, 2, 3), to the other."""
    along = line[:, 1] - line[:, 0]
    length = np.linalg.norm(along, axis=1, keepdims=True)
    across = np.cross(along, (0.6, 0.1, 0.79))  # Along no limb for long.
    across *= length / np.maximum(np.linalg.norm(across, axis=1, keepdims=True), 1e-12)
    poses = np.zeros((len(line), 4, 4))
    poses[:, :3] = np.stack([across, np.cross(along, across) / length.clip(1e-12), along, line.mean(axis=1)], axis=2)
    return Solid(side, SIDE_COLOURS[side] if side in ("Right", "Left") else GREY, *_spindle(), poses)


@cache
def _spindle() -> tuple[Floats, Indices]:
    return round_solid(np.array([0.09, 0.09, 0.35]), 0.35)


def walking_scene(results: Analysis, rows: slice) -> Scene | None:
    model, time, q = results.model, results.fit.time[rows], results.fit.q[rows]
    up = up_direction(model) if model.gravity.any() else np.array([0.0, 1.0, 0.0])
    first = int(np.searchsorted(results.markers.time, time[0]))
    measured = results.markers.positions[first : first + len(time)]
    used = {name.casefold() for name in results.fit.marker_names}
    columns = [n for n, name in enumerate(results.markers.names) if name.casefold() in used]
    lines, feet = bones(model, q), find_feet(model, time, q)
    for foot in feet:
        outline = lines.setdefault(foot.body, [])  # A foot without mass has no bone.
        ankle = outline[0][:, 0] if outline else body_poses(model, q, foot.body)[:, :3, 3]
        outline += [foot.ends, *(np.stack([ankle, foot.ends[:, end]], axis=1) for end in (0, 1))]

    source = model.structure.path
    found = read_bones(source) if source and source.is_file() else {}
    by_side: dict[str, list[Floats]] = {side: [] for side in SIDE_COLOURS}
    for members in pairs(lines).values():
        for side, body in members.items():
            by_side[side] += lines[body] * (body not in found)
    spans = [(side, line) for side, members in by_side.items() for line in members]
    solids, layers = [_segment(*span) for span in spans], list[Layer]()
    for body in filter(found.__contains__, model.body_names):
        corners = found[body].reshape(-1, 3) * (results.scaled.factors.get(body, 1) if results.scaled else 1)
        solids.append(
            Solid("Bones", _IVORY, corners, np.arange(len(corners)).reshape(-1, 3), body_poses(model, q, body))
        )
    labels = [results.markers.names[n] for n in columns]
    layers.append(Layer("Measured markers", PINK, "points", measured[:, columns], labels))
    if arrows := [_arrow(model, q, load, rows, feet, up) for load in results.moments.loads]:
        layers.append(Layer(f"External forces{estimated(results)}", GREEN, "arrows", np.stack(arrows, axis=1)))

    points = np.concatenate([measured[:, columns], *(line for outline in lines.values() for line in outline)], axis=1)
    middles = (np.fmin.reduce(points, axis=1) + np.fmax.reduce(points, axis=1)) / 2
    seen = np.isfinite(middles[:, 0])
    if not seen.any():
        return None
    # A parabola in time follows a walk, and does not shake.
    course = np.polynomial.polynomial.polyfit(time[seen] - time[0], middles[seen], min(2, int(seen.sum()) - 1))
    reach = (
        float(np.nanmax(np.ptp(np.nan_to_num([line[0] @ up for body in lines for line in lines[body]] or [[0]])))) / 2
    )
    return Scene(time, up, layers, np.polynomial.polynomial.polyval(time - time[0], course).T, solids, reach)


def _arrow(model: Model, q: Floats, load: Load, rows: slice, feet: list[Foot], up: Floats) -> Floats:
    """Along the line of action: from the level of the sole for a foot, or else from where it passes the body."""
    weight = body_weight(model) or 1.0
    force, origin = np.asarray(load.force)[rows], body_poses(model, q, load.frame)[:, :3, 3]
    force = np.where(np.linalg.norm(force, axis=1, keepdims=True) > _SMALLEST_ARROW * weight, force, np.nan)
    torque = np.asarray(load.torque)[rows] - np.cross(origin, force)
    tail = origin + np.cross(force, torque) / np.sum(force**2, axis=1, keepdims=True)
    for foot in feet:
        if load.frame in foot.bodies:
            rise = np.maximum(force @ up, _SMALLEST_ARROW * weight)
            tail += force * (((foot.ends @ up).min(axis=1) - tail @ up) / rise)[:, None]
    return np.stack([tail, tail + force * ARROW_LENGTH / weight], axis=1)
