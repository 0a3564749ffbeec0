"""Which way is up in a laboratory, and the turn that takes its data into a model's axes."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from ...base.arrays import Floats, thinned
from ...base.findings import Finding, info, warn
from ...base.recording import ForcePlate
from ...base.trial import ExternalForce, MarkerData
from ...ik.markers.matching import match_markers
from ...model.model import Model
from ...numerics.transforms import rotation

AXES = {f"{sign}{name}": float(f"{sign}1") * np.eye(3)[n] for sign in ("", "-") for n, name in enumerate("xyz")}
_CLEAR = 0.85  # The cosine from which a direction counts as along an axis.


def _nearest_axis(direction: Floats) -> str | None:
    length = np.linalg.norm(direction)
    return next((name for name, axis in AXES.items() if axis @ direction > _CLEAR * length > 0), None)


def choose_up(
    model: Model, markers: MarkerData, forces: Iterable[Floats], given: str | None
) -> tuple[str, list[Finding]]:
    """The laboratory's up axis: the given one, or else the one that the data shows. `forces` are (n, 3), in N."""
    model_up = _nearest_axis(-model.gravity) or "y"
    found, evidence, findings = model_up, "the model's own is assumed", []
    if model.structure.angles.root and model.gravity.any():
        by_forces, by_markers = _from_forces(forces), _from_markers(model, markers, model_up)
        on_floor = by_markers is not None and _rests_on_floor(markers, by_markers)
        if by_markers and (on_floor or by_markers == model_up or not (by_forces or _rests_on_floor(markers, model_up))):
            found, evidence = by_markers, "the subject stands along it"
        if by_forces and (by_forces == by_markers or not on_floor):
            found, evidence = (
                by_forces,
                "the ground pushes along it" + " and the subject stands along it" * (by_forces == by_markers),
            )
        if by_forces and by_forces != found:
            message = f"The subject stands along {found}, but the ground forces point along {by_forces}."
            findings.append(warn("up_axis_conflict", message))
        elif not by_forces and by_markers != found and not given:
            findings.append(
                warn("up_axis_unsure", f"The data does not show which way is up, so {model_up} is assumed.")
            )
        if given and given != found and (by_forces or by_markers == found):
            findings.append(
                warn("up_axis_doubtful", f"The up axis is set to {given}, but it looks like {found}: {evidence}.")
            )
    up = given or found
    turned = "" if up == model_up else f" Markers and forces are turned so that it becomes the model's {model_up}."
    return up, [
        info("up_axis", f"The laboratory's up axis is {up}: {'as set' if given else evidence}.{turned}"),
        *findings,
    ]


def _from_forces(forces: Iterable[Floats]) -> str | None:
    total = np.zeros(3)
    for force in forces:
        total += force[np.linalg.norm(force, axis=1) > 100].sum(axis=0)
    return _nearest_axis(total)


def _sampled(markers: MarkerData) -> Floats:
    return markers.positions[thinned(len(markers.time))]


def _from_markers(model: Model, markers: MarkerData, model_up: str) -> str | None:
    """The direction in which the measured markers lie as the model's do by height."""
    matching = match_markers(model, markers, None)
    heights = model.structure.tree.marker_positions(model.default_q)[matching.indices] @ AXES[model_up]
    direction = np.zeros(3)
    for frame in _sampled(markers)[:, matching.columns]:
        seen = (np.abs(frame) < 1e6).all(axis=1)
        if seen.sum() >= 4:
            slope = (heights[seen] - heights[seen].mean()) @ frame[seen]
            direction += slope / (np.linalg.norm(slope) or 1.0)
    return _nearest_axis(direction)


def _rests_on_floor(markers: MarkerData, axis: str) -> bool:
    """Whether the lowest marker stays near zero. That tells one who stands from one who lies along the same axis."""
    lowest = np.fmin.reduce(_sampled(markers) @ AXES[axis], axis=1)
    return bool(np.isfinite(lowest).any() and -0.1 < np.nanmedian(lowest) < 0.25)


def lab_to_model(model: Model, up: str) -> Floats:
    """The least rotation, (3, 3), that takes `up` to the model's: from z to y it gives (x, z, -y)."""
    return to_y_up(up, _nearest_axis(-model.gravity) or "y")


def to_y_up(up: str, model_up: str = "y") -> Floats:
    source, target = AXES[up], AXES[model_up]
    axis = np.cross(source, target) if source @ target == 0 else AXES["y" if "x" in up else "x"]
    return np.rint(rotation(axis.tolist(), np.arccos(source @ target))[:3, :3])


def about_vertical(model: Model, degrees: int) -> Floats:
    """(3, 3), for a multiple of 90 degrees."""
    return np.rint(rotation(AXES[_nearest_axis(-model.gravity) or "y"].tolist(), np.radians(degrees))[:3, :3])


def find_heading(model: Model, markers: MarkerData, upright: Floats) -> int:
    """The quarter turns, in degrees, after which the subject on average faces as the model's default pose does.

    That is the turn which best aligns the root body's markers, or all markers if it has under three. A model that is
    tied to the world is not turned.
    """
    structure, matching = model.structure, match_markers(model, markers, None)
    bodies = [structure.description.markers[index].body for index in matching.indices]
    tied = [*bodies, *(end.body for closure in structure.description.closures for end in (closure.a, closure.b))]
    if not structure.angles.root or not model.gravity.any() or not all(structure.compiled.places[b][0] for b in tied):
        return 0
    on_root = np.array([body in structure.root_bodies for body in bodies])
    used = on_root if on_root.sum() >= 3 else np.ones(len(bodies), bool)
    modelled = structure.tree.marker_positions(model.default_q)[matching.indices][used]
    agreement = np.zeros((3, 3))
    for frame in _sampled(markers)[:, matching.columns][:, used] @ upright.T:
        if (seen := (np.abs(frame) < 1e6).all(axis=1)).sum() >= 3:
            agreement += (modelled[seen] - modelled[seen].mean(axis=0)).T @ frame[seen]
    return max((0, 90, 180, 270), key=lambda degrees: float(np.sum(about_vertical(model, degrees) * agreement)))


def turn_markers(markers: MarkerData, turn: Floats) -> MarkerData:
    if np.array_equal(turn, np.eye(3)):
        return markers
    return MarkerData(markers.time, markers.names, markers.positions @ turn.T, markers.findings)


def turn_plate(plate: ForcePlate, turn: Floats) -> ForcePlate:
    parts = {part: getattr(plate, part) for part in ("force", "moment", "surface", "corners", "points")}
    return replace(plate, **{part: values @ turn.T for part, values in parts.items() if values is not None})


def turn_force(load: ExternalForce, turn: Floats) -> ExternalForce:
    """What is given in a body's frame stays as it is."""
    axes, place = (np.eye(3) if frame else turn.T for frame in (load.force_frame, load.point_frame))
    return replace(load, force=load.force @ axes, torque=load.torque @ axes, point=load.point @ place)
