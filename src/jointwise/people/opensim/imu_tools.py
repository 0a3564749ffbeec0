"""OpenSense's placer and inverse kinematics, by their own conventions."""

from functools import partial
from pathlib import Path

import numpy as np

from ...base.arrays import Floats
from ...base.context import blaming
from ...base.errors import InputError, listing, suggestion
from ...base.findings import Finding, info, warn
from ...base.references import OrientationData
from ...base.trial import Table
from ...ik.markers.fit import solve_markers
from ...io.models.loading import read_model
from ...io.models.osim.document import Document, members
from ...io.models.osim.draft import read_osim_draft
from ...io.text.files import write_text
from ...io.text.results_folder import Writers
from ...io.text.xml import Element
from ...kinematics.poses import forward_kinematics
from ...model.model import Model
from ...numerics.averages import rms
from ...numerics.lie import so3_exp, so3_log
from ...numerics.transforms import ORIGIN, X, Y, Z, rotation, xyz_angles
from ..formats.motion import coordinates_table
from ..formats.orientations import read_orientations
from ..formats.storage import write_table
from ..lab.axes import AXES
from ..sensors.placement import SUFFIX
from .setups import output_path, read_time_range, report_unknown_settings, shared_fields

_SHARED = ("model_file", "sensor_to_opensim_rotations")
_PLACER = ("base_imu_label", "base_heading_axis", "orientation_file_for_calibration", "output_model_file")
_KINEMATICS = ("orientations_file", "orientation_weights", "time_range", "results_directory", "output_motion_file")
_ROUNDS, _DAMPING = 60, 0.9
_UNUSED = ("accuracy", "constraint_weight", "marker_file", "input_directory", "report_errors")


def _in_opensim(tool: Element, path: Path) -> OrientationData:
    """The three angles turn about the fixed x, y and z, in that order."""
    angles, sensors = tool.numbers("sensor_to_opensim_rotations", 3, ORIGIN), read_orientations(path)
    x, y, z = (rotation(axis, angle)[:3, :3] for axis, angle in zip((X, Y, Z), angles, strict=True))
    return OrientationData(sensors.time, sensors.frames, z @ y @ x @ sensors.rotations)


def run_placer(document: Document) -> tuple[Writers, list[Finding], list[Path]]:
    tool = document.root
    report_unknown_settings(document, (*_SHARED, *_PLACER))
    path = document.require_file(tool, "orientation_file_for_calibration")
    draft, sensors = read_osim_draft(document.require_file(tool, "model_file")), _in_opensim(tool, path)
    model, findings = draft.model(), document.findings
    axes = dict(zip(sensors.frames, sensors.rotations[0], strict=True))
    if not np.isfinite(sensors.rotations[0]).all():
        raise InputError("the first row lacks a sensor", "Start the file with the standing pose.", path=path)
    base, heading = tool.text("base_imu_label"), tool.text("base_heading_axis").lower().removeprefix("+")
    turn = np.eye(3)
    if base and heading:
        for name, value, known in ("base_imu_label", base, axes), ("base_heading_axis", heading, AXES):
            if value not in known:
                raise tool.require(name).error(f"<{name}> is {value!r}", suggestion(value, known))
        turn = _heading_correction(axes[base] @ AXES[heading], findings)
    else:
        findings.append(
            warn("heading_not_corrected", "With no base sensor and axis, the sensors' x is taken as forwards.")
        )
    frames = {}
    for body in model.structure.description.bodies:
        if (label := body.name + SUFFIX) in axes:
            mount = forward_kinematics(model, model.default_q, body.name)[:3, :3].T @ turn @ axes[label]
            frames[label] = body.name, np.array(body.center), xyz_angles(mount)
    if not frames:
        cause = f"no sensor is named for a body of the model: there are {listing(axes, 20)}"
        raise InputError(cause, f"Label each as BODY{SUFFIX}.", path=path)
    if unknown := [label for label in axes if label not in frames]:
        findings.append(
            warn("sensors_unused", f"No body of the model is named by {listing(unknown)}, so these are left out.")
        )
    if not (output := output_path(tool, "output_model_file")):
        output = document.paths[0].with_name(f"calibrated_{draft.paths[0].name}")
        findings.append(warn("output_unnamed", f"The setup names no <output_model_file>; {output.name} is used."))
    writers: Writers = {output: partial(write_text, text=draft.with_frames(frames).text())}
    return writers, [*findings, *model.findings], [*document.paths, *draft.paths, path]


def _heading_correction(forward: Floats, findings: list[Finding]) -> Floats:
    """OpenSim turns about the vertical by that axis's angle from x in space, and not by the one seen from above."""
    angle, level = np.arccos(np.clip(forward[0], -1, 1)), abs(np.arctan2(forward[2], forward[0]))
    if (error := abs(np.degrees(angle - level))) > 2:
        message = f"The heading's axis is not level, so as in OpenSim the heading is off by {error:.0f} degrees."
        findings.append(warn("heading_tilted", message, error, "degrees"))
    return rotation(Y, float(angle if forward[2] >= 0 else -angle))[:3, :3]


def run_sensor_kinematics(document: Document) -> tuple[Writers, list[Finding], list[Path]]:
    tool = document.root
    report_unknown_settings(document, (*_SHARED, *_KINEMATICS, *_UNUSED))
    model, path = (
        read_model(document.require_file(tool, "model_file")),
        document.require_file(tool, "orientations_file"),
    )
    sensors, (start, end), findings = _in_opensim(tool, path), read_time_range(tool), document.findings
    rows = (sensors.time >= start - 1e-9) & (sensors.time <= end + 1e-9)
    if not rows.any():
        cause = (
            f"the time range {start:g} to {end:g} s misses the sensors', {sensors.time[0]:g} to {sensors.time[-1]:g} s"
        )
        raise InputError(cause, "Correct <time_range>.", path=document.paths[0])
    stated = tool.find("orientation_weights")
    weights = {
        entry.name: entry.number("weight", 1.0)
        for owner in (stated.walk() if stated else ())
        for entry in members(owner)
        if entry.tag == "OrientationWeight"
    }
    used = [n for n, label in enumerate(sensors.frames) if label in model.frame_names and weights.get(label, 1) > 0]
    if not used:
        cause = f"the model has no frame for any of the sensors {listing(sensors.frames, 20)}"
        raise InputError(cause, "Give the model that the IMUPlacer wrote.", path=model.structure.path)
    if unknown := [label for label in sensors.frames if label not in model.frame_names]:
        findings.append(
            warn("sensors_unused", f"The model has no frame for {listing(unknown)}, so these are left out.")
        )
    labels = [sensors.frames[n] for n in used]
    sensors = OrientationData(sensors.time[rows], labels, sensors.rotations[rows][:, used])
    with blaming(path):
        q, errors = fit_by_angles(model, sensors, np.array([weights.get(label, 1.0) for label in labels]), findings)
    results = shared_fields(document)["results"]
    name = Path(tool.text("output_motion_file").replace("\\", "/") or f"ik_{path.stem}")
    output = results / (name if name.suffix else f"{name}.mot")
    writers: Writers = {
        output: partial(write_table, table=coordinates_table(model, sensors.time, q), title=output.stem)
    }
    if tool.flag("report_errors", True):
        table = Table(sensors.time, labels, errors, False)
        writers[results / f"{name}_orientationErrors.sto"] = partial(
            write_table, table=table, title="OrientationErrors"
        )
    return writers, [*findings, *model.findings], [*document.paths, *model.structure.description.paths, path]


def fit_by_angles(
    model: Model, sensors: OrientationData, weights: Floats, findings: list[Finding]
) -> tuple[Floats, Floats]:
    """The poses with the least weighted sum of squared angles, as in OpenSim; and those angles.

    The marker fit, which sums squared chords, gives the start. Each of its later runs is given targets that are turned
    away from the model by as much as makes its pull that of the angle and the weight.
    """
    fit = solve_markers(model, None, None, (), free_heading=False, orientations=sensors, blank_gaps=False)
    q, shares = fit.q, weights / weights.max()
    for _ in range(_ROUNDS):
        axes = np.stack([forward_kinematics(model, q, frame)[:, :3, :3] for frame in sensors.frames], axis=1)
        misses = so3_log(axes.swapaxes(2, 3) @ sensors.rotations)
        angles = np.linalg.norm(misses, axis=2, keepdims=True)
        pulls = np.arcsin(np.minimum(_DAMPING * shares[:, None] * angles, 1))
        targets = OrientationData(
            sensors.time, sensors.frames, axes @ so3_exp(misses * pulls / np.maximum(angles, 1e-12))
        )
        before, q = (
            q,
            solve_markers(model, None, None, (), free_heading=False, orientations=targets, blank_gaps=False).q,
        )
        if np.nanmax(np.abs(q - before), initial=0) < 1e-5:
            break
    findings += [finding for finding in fit.findings if finding.code not in ("unobserved", "orientation_error")]
    findings.append(
        info("sensor_error", f"The sensors are {np.degrees(rms(angles, None)):.1f} degrees RMS from the model.")
    )
    return q, angles[..., 0]
