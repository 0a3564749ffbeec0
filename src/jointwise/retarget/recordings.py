"""A person's motion from a laboratory: markers or coordinates, with a model."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from ..base.arrays import Floats
from ..base.context import blaming
from ..base.errors import InputError, listing
from ..base.findings import Finding, Severity, describe_frames, info, runs, warn
from ..io.models.loading import read_model
from ..io.models.osim.document import coordinate_name
from ..io.text.files import open_lines
from ..kinematics.poses import forward_kinematics
from ..model.model import Model
from ..numerics.signals.resampling import bridge_gaps
from ..numerics.transforms import apply
from ..people.analyze.examination import examine
from ..people.analyze.job import AnalysisJob
from ..people.analyze.subject import scale_for_trial
from ..people.formats.motion import coordinate_columns
from ..people.formats.reading import read_table
from ..people.lab.feet import joint_centre, up_direction
from .skeleton import Skeleton


def read_person(path: Path, model_path: Path | None, static: str | None, up: str | None) -> Skeleton:
    """Coordinates, if the file is a table that names the model's. Markers go through `analyze`'s fit."""
    if (
        model_path
        and path.suffix.lower() not in (".c3d", ".trc")
        and _names_coordinates(path, model := read_model(model_path))
    ):
        table = read_table(path)
        with blaming(path):
            columns, findings = coordinate_columns(model, table)
        if missing := [name for name in model.coordinate_names if name not in {*columns, *model.locked_names}]:
            findings.append(
                warn("joints_not_given", f"{path.name} has no column for {listing(missing)}, which stay put.")
            )
        q = np.tile(model.default_q, (len(table.time), 1))
        for at, name in enumerate(model.coordinate_names):
            q[:, at] = columns.get(name, q[:, at])
        return _skeleton(path, model, table.time, q, [*table.findings, *findings], [model_path, path], set())

    job = AnalysisJob(model_path, path, None, {"static": static, "up": up, "bands": False})
    inputs, settings, scaled = job.inputs, job.settings, job.inputs.changed
    if settings.scale:
        scaled, settings = scale_for_trial(inputs, settings)
    inputs.plates, inputs.forces = [], []
    trial = examine(scaled.model if scaled else inputs.model, inputs, settings, lambda step: None)[0]
    # What would spoil a clinical angle does not change a robot's motion, and the smoothing is retarget's own.
    doubts = [f for f in trial.diagnosis.merged(list(trial.fit.findings)) if f.severity is not Severity.INFO]
    findings = [f for f in inputs.findings if f.code != "smoothing"]
    findings += [f if f.severity is Severity.FAIL else replace(f, severity=Severity.INFO) for f in doubts]
    rows = trial.rows
    return _skeleton(path, trial.model, trial.fit.time[rows], trial.q[rows], findings, inputs.paths, inputs.subjects)


def _names_coordinates(path: Path, model: Model) -> bool:
    with open_lines(path) as stream:
        words = stream.read(100_000).replace(",", " ").replace(";", " ").replace('"', " ").split()
    return not {*map(coordinate_name, words)}.isdisjoint(model.coordinate_names)


def _skeleton(
    path: Path, model: Model, time: Floats, q: Floats, findings: list[Finding], inputs: list[Path], subjects: set[str]
) -> Skeleton:
    q = bridge_gaps(time, q)
    is_known = np.asarray(np.isfinite(q).all(axis=1))
    if len(runs(is_known)) != 1:
        cause = f"the person's pose is not known in {describe_frames(time, ~is_known)}"
        raise InputError(cause, "Fill the gaps, or cut the recording to a part without any.", path=path)
    if not is_known.all():
        findings.append(info("frames_left_out", f"The pose is not known in {describe_frames(time, ~is_known)}."))
    time, q, structure = time[is_known], q[is_known], model.structure
    above = {joint.child: joint.parent for joint in structure.joints if structure.compiled.places[joint.child][0]}
    names, poses = list(above), [forward_kinematics(model, q, body) for body in above]
    parents = [names.index(parent) if parent in above else -1 for parent in above.values()]
    places, centres = (
        [joint_centre(model, q, body) for body in names],
        {b.name: b.center for b in structure.description.bodies},
    )
    for n in sorted(set(range(len(names))) - set(parents)):  # A last segment ends twice as far as its mass centre.
        names.append(f"{names[n]} end")
        parents.append(n)
        places.append(2 * apply(poses[n], centres[names[n]]) - places[n])
        poses.append(poses[n])
    up = up_direction(model)
    axis = "-" * bool(up[np.abs(up).argmax()] < 0) + "xyz"[np.abs(up).argmax()] if up.any() else None
    axes = np.stack(poses, axis=1)[..., :3, :3]
    return Skeleton(
        path,
        time,
        names,
        parents,
        np.stack(places, axis=1),
        axes,
        axis,
        tuple(findings),
        tuple(inputs),
        frozenset(subjects),
    )
