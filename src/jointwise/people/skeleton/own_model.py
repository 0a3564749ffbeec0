"""A user's own model, sized to a subject's anatomy and given that subject's markers."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from ...base.arrays import Floats
from ...base.errors import ModelError
from ...base.findings import info
from ...base.references import OrientationData
from ...base.trial import MarkerData
from ...ik.markers.estimator import Estimator
from ...ik.markers.fit import solve_markers
from ...io.models.osim.draft import read_osim_draft
from ...io.models.osim.scaling import scale_draft, scale_lengths
from ...kinematics.poses import forward_kinematics
from ...model.description import Marker
from ...model.model import Model
from ...model.stretching import stretched_inertia
from ...numerics.transforms import Z, apply, invert, rotation
from ..scaling.model import ScaledModel
from .anatomy import Anatomy, Segment
from .built_in import is_worn
from .limbs import Part, find_parts, has_pelvis_landmarks

# The plane of the iliac spines slopes forward by about this much in a model's neutral pelvis.
_SPINES = np.radians(12)
_WEIGHING = Estimator(marker_sigma=0.005, orientation_sigma=0.05)  # Of the joint centres and the segments' axes.


def own_model(path: Path, anatomy: Anatomy, mass: float) -> ScaledModel:
    """The model's own markers give way to the trial's."""
    draft = read_osim_draft(path)
    generic = draft.skeleton().model()
    if not (parts := find_parts(generic)):
        cause = "the model lacks the trial's markers, and does not stand on two legs when its angles are zero"
        raise ModelError(cause, "Give it the trial's markers with --markers.", path=path)
    factors = _factors(generic, parts, anatomy)
    sized = scale_lengths(draft.skeleton(), factors).model()
    parts = find_parts(sized)
    if not has_pelvis_landmarks(sized, parts) and anatomy.standing.at("asis", "r") is not None:
        slope = _SPINES * (anatomy.standing.known.kind != "poses")
        parts["pelvis"] = replace(parts["pelvis"], axes=parts["pelvis"].axes @ rotation(Z, -slope)[:3, :3])
    q, error = _standing_pose(sized, parts, anatomy.segments)
    markers = {}
    for label, site in anatomy.standing.known.sites.items():
        if (part := parts.get(site.segment)) and is_worn(anatomy.standing, site):
            markers[label] = (
                part.body,
                apply(invert(forward_kinematics(sized, q, part.body)), anatomy.standing.points[label]),
            )
    draft = draft.without_markers(generic.marker_names)
    draft = scale_draft(draft, factors, mass, inertia_rule=stretched_inertia, as_opensim=False).with_markers(markers)
    message = (
        f"The model is sized by the landmarks, and gets {len(markers)} of the trial's markers in place of its own. "
        f"Its legs' joint centres are within {error * 1000:.0f} mm RMS of the subject's."
    )
    findings = (*draft.findings, *anatomy.findings, info("markers_transferred", message, error, "m"))
    return ScaledModel(draft.model(), draft.text(), factors, {}, {}, findings, draft.paths)


def _factors(model: Model, parts: dict[str, Part], anatomy: Anatomy) -> dict[str, Floats]:
    """Long bones by their lengths, the pelvis's width by the hips, a kneecap by its parent, the rest by the legs."""
    ratios = {name: anatomy.segments[name].length / part.length for name, part in parts.items() if part.length}
    overall = float(np.mean([ratios[f"{name}_{side}"] for name in ("thigh", "shank") for side in "rl"]))
    by_body = {parts[name].body: np.full(3, ratio) for name, ratio in ratios.items()}
    by_body[parts["pelvis"].body] = overall + (ratios["pelvis"] - overall) * parts["pelvis"].axes[:, 2] ** 2
    by_body |= {part.joint.child: np.full(3, overall) for name, part in parts.items() if not part.length}
    for joint in model.structure.joints:
        by_body.setdefault(joint.child, by_body.get(joint.parent, np.full(3, overall)))
    return by_body


def _standing_pose(model: Model, parts: dict[str, Part], segments: dict[str, Segment]) -> tuple[Floats, float]:
    """The pose that best matches the joint centres and axes, and its RMS error."""
    zero, markers, targets = np.zeros(model.nq), list[Marker](), []
    for name, part in parts.items():
        if name.startswith(("thigh", "shank", "foot")):  # The others' origins are no joints that the landmarks show.
            pose = invert(forward_kinematics(model, zero, part.body)) @ forward_kinematics(
                model, zero, part.joint.child
            )
            markers.append(Marker(name, part.body, tuple(apply(pose, part.joint.in_child[:3, 3]).tolist())))
            targets.append(segments[name].origin)
    frames, axes = (
        [part.body for part in parts.values()],
        [segments[name].axes @ part.axes.T for name, part in parts.items()],
    )
    posed = Model(replace(model.structure.description, markers=tuple(markers)))
    trial = MarkerData([0.0], posed.marker_names, np.array(targets)[None])
    sensors = OrientationData([0.0], frames, np.array(axes)[None])
    fit = solve_markers(
        posed, trial, None, (), free_heading=True, orientations=sensors, estimator=_WEIGHING, blank_gaps=False
    )
    return fit.q[0], float(fit.rms[0])
