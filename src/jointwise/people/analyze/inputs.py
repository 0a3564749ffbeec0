"""Reads all that `analyze` is given, and brings it into the model's axes and onto the markers' clock."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from ...base.arrays import Floats
from ...base.context import blaming
from ...base.errors import InputError, ModelError
from ...base.findings import Finding, Severity, info, warn
from ...base.recording import Event, ForcePlate, Recording
from ...base.references import OrientationData, Tracking
from ...base.trial import ExternalForce, MarkerData
from ...io.models.loading import read_model
from ...io.text.units import LENGTH, TORQUE
from ...model.model import Model
from ..formats.external_loads import read_external_loads
from ..formats.force_table import read_force_table
from ..formats.motion import coordinate_columns
from ..formats.orientations import holds_orientations, read_orientations
from ..formats.recordings import read_any_recording, require_markers
from ..formats.storage import read_table
from ..lab.axes import AXES, about_vertical, choose_up, find_heading, lab_to_model, turn_force, turn_markers, turn_plate
from ..lab.clock import LONGEST_DELAY
from ..lab.cutoff import HIGHEST, impact_cutoff, trial_cutoff
from ..lab.load_checks import check_coverage, check_load
from ..lab.plate_readings import weigh
from ..moments.net import DEFAULT_CUTOFF
from ..scaling.model import ScaledModel, scale_model
from ..sensors.footing import with_anchor
from ..sensors.placement import place_sensors
from .calibration import Calibration, calibrate, lacks_markers
from .settings import Settings

_CHOICE_MARGIN = 1.0  # s on each side of the frames asked for; a short stretch alone gives a poor cut-off.


@dataclass(eq=False, kw_only=True)
class TrialInputs:
    model_path: Path | None  # None for the built-in skeleton.
    calibration: Calibration | None = None  # If the subject's model comes from landmarks.
    model: Model  # Not yet scaled, but with its markers.
    changed: ScaledModel | None  # That model, if it is given markers or a mass, and is not to be scaled.
    markers: MarkerData
    rows: slice  # The frames that were asked for. Those around them give the filter both its sides.
    first_frame: int  # The number of the first of `markers` in its file, from 0.
    cutoff: float  # Hz, as set or chosen
    static: MarkerData | None = None
    weighed: float | None = None  # kg, if the static trial stands on plates
    recorded_mass: float | None = None  # kg, if a file states it
    plates: list[ForcePlate] = field(default_factory=list)  # Either these or
    forces: list[ExternalForce] = field(default_factory=list)  # these, which already have their bodies.
    events: tuple[Event, ...] = ()
    orientations: OrientationData | None
    tracking: Tracking | None = None
    up: str
    heading: int = 0  # degrees, by which the data is turned about the vertical
    turn: Floats  # (3, 3), from the laboratory's axes to the model's
    trial: Path
    paths: list[Path]
    findings: list[Finding]
    subjects: set[str] = field(default_factory=set)  # The labels that the files have for people.


def read_inputs(model_path: Path | None, trial_path: Path, settings: Settings) -> TrialInputs:
    model, changed, paths = _read_model(model_path, settings)
    if holds_orientations(trial_path):
        return _from_sensors(model, model_path, changed, trial_path, paths, settings)
    with blaming(trial_path):
        recording = read_any_recording(trial_path, settings.subject)
        markers = require_markers(recording, trial_path)
        asked = _asked_rows(markers.time, settings)
    paths.append(trial_path)
    findings, static, standing = list(dict.fromkeys([*recording.findings, *markers.findings])), None, Recording(None)
    if settings.static:
        paths.append(Path(settings.static))
        with blaming(paths[-1]):
            standing = read_any_recording(paths[-1], settings.subject)
        static = require_markers(standing, paths[-1])
        findings += [replace(finding, message=f"Static trial: {finding.message}") for finding in static.findings]
    calibration = None
    if model is None or (
        static and settings.scale and not settings.markers and (settings.labels or lacks_markers(model, static))
    ):
        with blaming(paths[-1]):
            calibration = calibrate(model_path, paths[-1], static, markers, [recording, standing], settings, findings)
        model, changed = calibration.model(None).model, None
    if not model.marker_names:
        raise ModelError(
            "the model has no markers, so there is no marker in common with the trial",
            "Give its marker set with --markers, or a standing trial with --static.",
            path=model_path,
        )

    plates, forces = _read_forces(recording, markers.time, settings, paths, findings)
    cutoff, smoothing = _smoothing(model, markers, asked, plates or forces, settings)
    markers, rows = _window(markers, asked, 2 / cutoff)
    findings.append(smoothing)
    with blaming(Path(settings.forces or trial_path)):
        start, end = markers.time[rows][[0, -1]].tolist()
        if (
            abs(settings.force_delay) <= LONGEST_DELAY
        ):  # The frames that a correction uncovers become a gap in the forces.
            start, end = start + max(-settings.force_delay, 0), end - max(settings.force_delay, 0)
        for plate in plates:
            check_coverage(f"plate {plate.name}", plate.time, start, end, LONGEST_DELAY)
        for force in forces:
            check_load(model, force, start, end, LONGEST_DELAY)

    pushes = [plate.force for plate in plates] + [force.force for force in forces if not force.force_frame]
    with blaming(trial_path):
        up, remarks = choose_up(model, markers, pushes, settings.up)
    findings += remarks
    upright, orientations, tracking = lab_to_model(model, up), None, None
    heading = _heading(model, markers, upright, settings, findings)
    turn, weighed = about_vertical(model, heading) @ upright, None
    if static:
        worn = [
            n for n, name in enumerate(static.names) if name.casefold() in {m.casefold() for m in model.marker_names}
        ]
        real = MarkerData(static.time, [static.names[n] for n in worn], static.positions[:, worn])  # No virtual points.
        weighed = weigh(standing.plates, real, AXES[up], float(np.linalg.norm(model.gravity)))
        facing = find_heading(model, static, upright) if worn else 0
        static = turn_markers(static, about_vertical(model, facing) @ upright)
    if settings.orientations:
        paths.append(Path(settings.orientations))
        sensors = read_orientations(paths[-1])
        orientations = OrientationData(sensors.time, sensors.frames, turn @ sensors.rotations)
    if settings.tracking:
        paths.append(Path(settings.tracking))
        tracking = _read_tracking(model, paths[-1], settings.tracking_sigma, findings)
    return TrialInputs(
        model_path=model_path,
        calibration=calibration,
        model=model,
        changed=changed,
        markers=turn_markers(markers, turn),
        rows=rows,
        first_frame=asked.start - rows.start,
        cutoff=cutoff,
        static=static,
        weighed=weighed,
        recorded_mass=standing.mass or recording.mass,
        plates=[turn_plate(plate, turn) for plate in plates],
        forces=[turn_force(force, turn) for force in forces],
        events=recording.events,
        orientations=orientations,
        tracking=tracking,
        up=up,
        heading=heading,
        turn=turn,
        trial=trial_path,
        paths=paths,
        findings=findings,
        subjects={*recording.subjects, *standing.subjects, *filter(None, [settings.subject])},
    )


def _from_sensors(
    model: Model | None,
    model_path: Path | None,
    changed: ScaledModel | None,
    path: Path,
    paths: list[Path],
    settings: Settings,
) -> TrialInputs:
    if model is None or settings.forces or settings.orientations:
        cause = "sensors need a model whose bodies they are named for" if model is None else "sensors give no positions"
        remedy = "Name the model first." if model is None else "Leave out `forces` and `orientations`, or give markers."
        raise InputError(cause, remedy, path=path)
    findings, files = list[Finding](), [path, *map(Path, filter(None, [settings.static]))]
    sensors, *standing = map(read_orientations, files)
    with blaming(path):
        options = settings.up, settings.base_sensor, settings.heading_axis
        sensors, up, turn = place_sensors(model, sensors, next(iter(standing), None), *options, findings)
        model, markers = with_anchor(model, sensors)
        asked = _asked_rows(markers.time, settings)
    cutoff = settings.cutoff or min(
        DEFAULT_CUTOFF, 0.4 / float(np.median(np.diff(markers.time, append=np.inf))) or DEFAULT_CUTOFF
    )
    markers, rows = _window(markers, asked, 2 / cutoff)
    message = "Sensors give no positions. The root's are inferred from the lowest foot, and there are no step lengths."
    findings += [
        info("root_inferred", message),
        info("smoothing", f"The motion is smoothed at {cutoff:g} Hz.", cutoff, "Hz"),
    ]
    return TrialInputs(
        model_path=model_path,
        model=model,
        changed=changed and replace(changed, model=model),
        markers=markers,
        rows=rows,
        first_frame=asked.start - rows.start,
        cutoff=cutoff,
        orientations=sensors,
        up=up,
        turn=turn,
        trial=path,
        paths=paths + files,
        findings=findings,
    )


def _heading(model: Model, markers: MarkerData, upright: Floats, settings: Settings, findings: list[Finding]) -> int:
    """Targets for the root's coordinates are in the laboratory's heading, so with those the data stays in it."""
    has_targets = settings.tracking or model.structure.angles.root & {
        *(settings.coordinate_tasks or ()),
        *(settings.priors or ()),
    }
    heading = (
        settings.heading
        if settings.heading is not None
        else 0
        if has_targets
        else find_heading(model, markers, upright)
    )
    if heading:
        reason = "so that the subject faces as the model does" if settings.heading is None else "as set"
        message = f"Markers and forces are turned by {heading} degrees about the vertical, {reason}."
        findings.append(info("heading_turned", message, heading, "degrees"))
    return heading


def _read_model(path: Path | None, settings: Settings) -> tuple[Model | None, ScaledModel | None, list[Path]]:
    if path is None:
        if settings.markers:
            raise InputError("a marker set is given, but no model for it", "Name the model, or leave out --markers.")
        return None, None, []
    changed = None
    if settings.markers or (settings.mass is not None and not settings.scale):
        changed = scale_model(path, marker_set=settings.markers, mass=None if settings.scale else settings.mass)
    model = changed.model if changed else read_model(path)
    return (
        model,
        None if settings.scale else changed,
        list(changed.paths if changed else model.structure.description.paths),
    )


def _asked_rows(time: Floats, settings: Settings) -> slice:
    start = time[0] if settings.start is None else settings.start
    end = time[-1] if settings.end is None else settings.end
    first, stop = int(np.searchsorted(time, start - 1e-9)), int(np.searchsorted(time, end + 1e-9))
    if first >= stop:
        raise InputError(
            f"no frame lies from {start:g} to {end:g} s; the trial runs from {time[0]:g} to {time[-1]:g} s",
            "Correct the start or the end.",
        )
    return slice(first, stop)


def _smoothing(
    model: Model, markers: MarkerData, rows: slice, loads: Sequence[ForcePlate | ExternalForce], settings: Settings
) -> tuple[float, Finding]:
    """The cut-off rests on the raw data alone, so that a run which is given it back fits the very same frames."""
    if settings.cutoff is None:
        weights = settings.weights or dict.fromkeys(model.marker_names, 1.0)
        used = {name.casefold() for name, weight in weights.items() if weight}
        near, _ = _window(markers, rows, _CHOICE_MARGIN)
        cutoff, origin = trial_cutoff(near.time, near.positions, [name.casefold() in used for name in near.names])
        during = [slice(*np.searchsorted(load.time, near.time[[0, -1]])) for load in loads]
        forces = [(load.time[span], load.force[span]) for load, span in zip(loads, during, strict=True)]
        most = min(HIGHEST, 0.2 * (len(near.time) - 1) / (np.ptp(near.time) or 1.0) // 0.5 * 0.5)
        if (for_impacts := impact_cutoff(forces, cutoff, most)) > cutoff:
            cutoff, origin = for_impacts, f"raised from the markers' {cutoff:g} Hz for the sake of the peak force"
        if settings.estimate_forces and cutoff > DEFAULT_CUTOFF:  # The estimate passes on all of the motion's noise.
            cutoff, origin = DEFAULT_CUTOFF, "the highest default with estimated forces"
        origin += "; --cutoff sets another"
    else:
        cutoff, origin = settings.cutoff, "as set"
    smoother = "a quintic smoothing spline" if settings.smoothing == "spline" else "a zero-phase Butterworth filter"
    return cutoff, info(
        "smoothing", f"Motion and forces pass through {smoother} at {cutoff:g} Hz, {origin}.", cutoff, "Hz"
    )


def _window(markers: MarkerData, rows: slice, margin: float) -> tuple[MarkerData, slice]:
    time, first, stop = markers.time, rows.start, rows.stop
    low, high = np.searchsorted(time, [time[first] - margin, time[stop - 1] + margin]).tolist()
    high = max(high, stop)
    if high - low < len(time):
        markers = MarkerData(time[low:high], markers.names, markers.positions[low:high])
    return markers, slice(first - low, stop - low)


def _read_forces(
    recording: Recording, time: Floats, settings: Settings, paths: list[Path], findings: list[Finding]
) -> tuple[list[ForcePlate], list[ExternalForce]]:
    plates, forces, known = list(recording.plates), [], len(findings)
    if settings.estimate_forces:
        if settings.forces:
            raise InputError(
                "the forces are both given and to be estimated", "Leave out either --forces or --estimate-forces."
            )
        if plates:
            findings.append(warn("plates_unused", "The trial's force plates are not used, since forces are estimated."))
        return [], []
    if settings.forces:
        path = Path(settings.forces)
        paths.append(path)
        if path.suffix.lower() == ".c3d":
            other = read_any_recording(path, settings.subject)
            plates = list(other.plates)
            findings += [finding for finding in other.findings if finding not in recording.findings]
            if not plates:
                raise InputError("the file has no force plates", "Give the trial's force file.", path=path)
        elif path.suffix.lower() == ".xml":
            loads = read_external_loads(path)
            findings += loads.findings
            paths += loads.paths
            points, torques = LENGTH[settings.point_unit or "m"], TORQUE[(settings.torque_unit or "Nm").lower()]
            plates, forces = [], [replace(f, point=f.point * points, torque=f.torque * torques) for f in loads.forces]
        else:
            plates, remarks = read_force_table(path, settings.point_unit, settings.torque_unit, recording.markers)
            findings += remarks
    # A force file that is cut short does no harm as long as it covers the motion, which is checked.
    findings[known:] = [replace(f, severity=Severity.INFO) if f.code == "row_count" else f for f in findings[known:]]
    if settings.plates and not plates:
        raise InputError(
            "the setting `plates` assigns plates, but there are none to assign",
            "Give a C3D or a force table, not an XML.",
        )
    delay = settings.force_delay
    if clocks := [source.time for source in (plates or forces)]:
        first, last = time[[0, -1]]
        before, after = (clocks[0][0] - shift <= last and clocks[0][-1] - shift >= first for shift in (0, delay))
        if before and not after:
            cause = f"the setting force_delay, {delay:g} s, moves the forces out of the trial"
            raise InputError(cause, "Give it in seconds, not milliseconds.")
    return [replace(p, time=p.time - delay) for p in plates], [replace(f, time=f.time - delay) for f in forces]


def _read_tracking(model: Model, path: Path, sigma: float, findings: list[Finding]) -> Tracking:
    table = read_table(path)
    with blaming(path):
        columns, remarks = coordinate_columns(model, table)
    findings += [*table.findings, *remarks]
    names = [name for name in model.coordinate_names if name in columns]
    return Tracking(
        table.time, names, np.reshape([columns[name] for name in names], (len(names), len(table.time))).T, sigma
    )
