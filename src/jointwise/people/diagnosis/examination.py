"""The diagnosis from start to end. Each stage works on data from which the earlier stages' faults are gone."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from numbers import Integral

import numpy as np

from ...base.arrays import Floats, Indices, thinned
from ...base.errors import InputError
from ...base.findings import Finding, info, runs
from ...base.trial import ExternalForce, ExternalLoads, MarkerData
from ...ik.markers.fit import refit
from ...ik.markers.matching import match_markers
from ...ik.markers.result import MarkerFit
from ...model.description import WORLD, Kind
from ...model.model import Model, require_model
from ...numerics.signals.resampling import LONGEST_BRIDGE
from ...numerics.signals.splines import sample_times
from ..lab.clock import FINE_DELAY, gross_delay
from ..lab.feet import find_feet, widened
from ..lab.load_checks import check_load
from ..lab.plates import Contact
from ..lab.subject_mass import body_weight
from ..lab.validity import MARGIN, Spoilt, Validity
from ..lab.wrong_body import body_of, find_misplaced, reassigned, spoilt_by, wrong_body_findings
from ..landmarks.recognition import recognise
from ..moments.net import DEFAULT_THRESHOLD, FEWEST_FRAMES, as_forces, frames_of
from ..uncertainty.error_sources import PLACEMENT
from .balance import Balance, cropped, plate_shares, weigh_up
from .force_findings import fit_findings, fit_metrics, gross_plates, missing_force, reversed_axes, unsettled
from .joint_fit import SHORTEST, fit_errors
from .marker_probe import mend
from .marker_survey import MarkerSurvey, survey_markers
from .model_error import trunk_of
from .result import Diagnosis, Misled, layout

_WINDOW, _MOST_WINDOWS = 10.0, 6  # s at a time, and how many times: the joint fit gains little from more.
_MISLED_TURN, _MISLED_SLIDE = np.radians(5), 0.02  # Beyond the usual 95% bands of markers.


def diagnose(
    model: Model,
    markers: MarkerData,
    fit: MarkerFit,
    forces: ExternalLoads | Iterable[ExternalForce] | None = None,
    *,
    weights: Mapping[str, float] | None = None,
    contacts: Iterable[Contact] = (),
    force_threshold: float = DEFAULT_THRESHOLD,
    assume_no_contact: bool = False,
    rows: slice = slice(None),
    first_frame: int = 0,
) -> Diagnosis:
    """Find and size the faults of a trial's markers, forces and model.

    It has its own filter, and a fixed budget however long the trial is. What the trial cannot show is named in the
    finding `diagnosis_limited`.

    Args:
        model: The scaled skeleton.
        markers: As they were fitted.
        fit: From `fit_markers`, with any estimator.
        forces: As from `read_external_loads`.
        weights: The markers to examine, if not the fit's.
        contacts: If the forces were gathered from plates: then offsets are by plate, and not by force.
        force_threshold: N. Below it, a force counts as unloaded.
        assume_no_contact: Nothing but `forces` touches the subject, whatever the feet seem to do.
        rows: The frames in which a missing force matters. All frames serve as evidence.
        first_frame: The number that findings and metrics give the first frame, if `markers` is cut from a trial.

    Raises:
        InputError: The model, the markers and the fit do not belong together, or a force names no body of the model.
    """
    require_model(model)
    if not isinstance(markers, MarkerData) or not isinstance(fit, MarkerFit):
        raise InputError("a diagnosis needs the markers and their fit", "Pass a MarkerData, and then its MarkerFit.")
    if fit.coordinate_names != model.coordinate_names or not np.array_equal(fit.time, markers.time):
        raise InputError(
            "the fit is not one of this model to these markers", "Pass what `fit_markers` returns for them."
        )
    if not isinstance(first_frame, Integral):
        raise InputError(f"first_frame is {first_frame!r}", "Give a whole number.")
    span = fit.time[frames_of(fit.time, rows)]
    forces, contacts = as_forces(forces or ()), tuple(contacts)
    for force in forces:
        start = float(force.time[0]) if isinstance(force, ExternalForce) else 0.0
        check_load(model, force, start, start)  # Frames that a force does not cover are only left out.
    weights = weights or fit.statement.weights
    survey = survey_markers(model, markers, match_markers(model, markers, weights), fit, int(first_frame))
    motion = _Motion(model, markers, fit, survey)
    findings, limits = list(survey.findings), []
    if skipped := int(survey.skipped.sum()):
        limits.append(
            f"The markers are examined only in the most suspect stretches; {skipped} more frames look suspect."
        )

    obstacle, given = _obstacle(model, fit, forces), contacts
    if coarse := 0.0 if obstacle else gross_delay(model, sample_times(fit.time), motion.at, forces):
        forces = [replace(force, time=force.time - coarse) for force in forces]
        contacts = tuple(contact.later(-coarse) for contact in contacts)
    misplaced, counts = find_misplaced(model, fit.time, motion.at, forces, force_threshold)
    findings += wrong_body_findings(forces, misplaced, counts)

    joint, spoilt, unmeasured = None, spoilt_by(model, forces, misplaced), np.empty(0)
    if obstacle:
        limits.append(f"Clock, plates and mass are not checked, since {obstacle}.")
    else:
        plates = list(dict.fromkeys(plate for force in forces for plate in plate_shares(force, fit.time[:1], contacts)))
        parts, windows = reassigned(forces, misplaced), _windows(fit.time, forces)
        balances = []
        for window in windows:
            time = sample_times(fit.time[window])
            near = [(forces[index], cropped(part, time[0] - 1, time[-1] + 1)) for index, part in parts]
            shared = [(part, plate_shares(whole, part.time, contacts)) for whole, part in near]
            balances.append(
                weigh_up(model, time, motion.at(window), shared, plates, force_threshold, assume_no_contact)
            )
        if opposed := reversed_axes(model, balances):
            findings.append(opposed)
            spoilt += [Spoilt(body_of(model, force), -np.inf, np.inf, Validity.FORCE_FAULT) for force in forces]
            limits.append("Clock, plates and mass are not checked, since a force is reversed.")
        elif joint := fit_errors(model, balances, plates, coarse):
            findings += fit_findings(model, joint)
            spoilt += _spoilt_by_plates(model, fit.time, forces, contacts, gross_plates(joint), abs(coarse))
        else:
            limits.append(
                f"Clock, plates and mass are not checked, since they need {SHORTEST:g} s in which the motion is known "
                "and the measured forces bear the body."
            )
        unexplained = joint.unexplained if joint else _unexplained(model, balances)
        missing, unmeasured = missing_force(model, balances, unexplained, span)
        findings += missing
        if (frames := sum(map(len, windows))) < len(fit.time):
            limits.append(f"The forces are checked in {len(windows)} stretches, of {frames} frames in all.")
    if limits:
        findings.append(info("diagnosis_limited", " ".join(limits)))

    return Diagnosis(
        tuple(findings),
        fit_metrics(model, joint) | survey.metrics,
        unsettled(joint) if joint else {},
        spoilt,
        motion.misled(),
        unmeasured,
        survey,
        joint,
        misplaced,
        given,
        _replaced_codes(findings, not skipped, len(counts) == len(forces)),
        layout(markers),
        [(force.name, len(force.time)) for force in forces],
    )


def _spoilt_by_plates(
    model: Model,
    time: Floats,
    forces: list[ExternalForce],
    contacts: tuple[Contact, ...],
    plates: list[str],
    shift: float,
) -> list[Spoilt]:
    margin = shift + FINE_DELAY + MARGIN
    return [
        Spoilt(body_of(model, force), time[start] - margin, time[stop - 1] + margin, Validity.FORCE_FAULT)
        for force in forces
        for plate, share in plate_shares(force, time, contacts).items()
        if plate in plates
        for start, stop in runs(share > 0)
    ]


class _Motion:
    """The poses of the given fit; or of a new one, if faulty markers have misled it."""

    def __init__(self, model: Model, markers: MarkerData, fit: MarkerFit, survey: MarkerSurvey) -> None:
        self._model, self._markers, self._fit = model, markers, fit
        self._faults, self._unknown = survey.faults, np.zeros(len(fit.time), dtype=bool)
        for start, stop in runs(survey.skipped):  # Widened, so that the filter does not bridge a jump.
            self._unknown[widened(fit.time, start, stop, LONGEST_BRIDGE)] = True

    def at(self, rows: Indices) -> Floats:
        """(rows, nq), for rising rows; NaN where unknown. Frames in a row come from one fit: a seam is a jolt."""
        q, faulty, estimator = self._usable(self._fit, rows), np.zeros(len(rows), dtype=bool), self._fit.estimator
        for fault in self._faults:
            faulty[slice(*np.searchsorted(rows, [fault.start, fault.stop]))] = True
        q[self._unknown[rows]] = np.nan
        if not faulty.any():
            return q
        if rows[-1] - rows[0] == len(rows) - 1:
            faulty[:] = True
        else:
            rows, estimator = rows[faulty], replace(estimator, acceleration_sigma=None)
        positions = self._markers.positions[rows]
        mend(positions, self._faults, rows, fill=True)
        mended = MarkerData(self._fit.time[rows], self._markers.names, positions)
        again = refit(self._model, mended, self._fit, estimator)
        q[faulty] = np.where(self._unknown[rows, None], np.nan, self._usable(again, np.arange(len(rows))))
        return q

    def misled(self) -> list[Misled]:
        """For each run of frames with faulty markers, the coordinates that those move by more than any band."""
        faulty = np.zeros(len(self._fit.time), dtype=bool)
        for fault in self._faults:
            faulty[fault.start : fault.stop] = True
        if not faulty.any():
            return []
        slides = [c.kind is Kind.TRANSLATIONAL for c in self._model.structure.layout.positions]
        change = self._fit.q[faulty] - self.at(np.flatnonzero(faulty))
        change = np.where(slides, change, (change + np.pi) % (2 * np.pi) - np.pi)
        coarseness = PLACEMENT[recognise(self._model.marker_names).kind] / PLACEMENT["markers"]
        is_off = np.abs(change) > coarseness * np.where(slides, _MISLED_SLIDE, _MISLED_TURN)
        found, done = [], 0
        for start, stop in runs(faulty):
            part, done = slice(done, done + stop - start), done + stop - start
            # In a long run a few frames may be off for other causes, such as a refit that finds another minimum.
            if len(columns := np.flatnonzero(is_off[part].mean(axis=0) > 0.1)):
                found.append(Misled(slice(start, stop), columns, change[part, columns]))
        return found

    def _usable(self, fit: MarkerFit, rows: Indices) -> Floats:
        q = np.where(fit.converged[rows, None], fit.q[rows], np.nan)
        arbitrary = [name in fit.ambiguous_names for name in fit.coordinate_names]
        q[:, arbitrary] = self._model.default_q[arbitrary]
        return q


def _obstacle(model: Model, fit: MarkerFit, forces: list[ExternalForce]) -> str | None:
    """Why the whole body's balance says nothing."""
    some = thinned(len(fit.time))
    causes = {
        "the trial has no forces": not forces,
        "the model's base is fixed, and takes up any force": not model.structure.angles.root,
        "the model has a quaternion joint": model.nq != model.nv,
        "the model has no weight": not (model.total_mass and model.gravity.any()),
        "the model is tied to the ground": any(
            WORLD in (closure.a.body, closure.b.body) for closure in model.structure.description.closures
        ),
        "the model has one leg, and so is part of a body": len(find_feet(model, fit.time[some], fit.q[some])) == 1,
        "no marker shows where the trunk is": _is_unmarked(model, fit, trunk_of(model).name),
        "the trial is too short": len(fit.time) < FEWEST_FRAMES or np.ptp(fit.time) < SHORTEST,
    }
    return next((cause for cause, holds in causes.items() if holds), None)


def _is_unmarked(model: Model, fit: MarkerFit, trunk: str) -> bool:
    """It is no root, and neither it nor a body beyond it has a marker in use."""
    beyond = {trunk}
    for joint in model.structure.joints:
        if joint.parent in beyond:
            beyond.add(joint.child)
    markers = model.structure.description.markers
    return trunk not in model.structure.root_bodies and not any(
        m.body in beyond for m in markers if m.name in fit.marker_names
    )


def _windows(time: Floats, forces: list[ExternalForce]) -> list[Indices]:
    """All of a short trial. Of a long one, stretches that are spread evenly over those that bear load."""
    if np.ptp(time) <= _WINDOW * _MOST_WINDOWS:
        return [np.arange(len(time))]
    count = min(int(np.ptp(time) / _WINDOW), len(time) // FEWEST_FRAMES)
    edges = np.linspace(0, len(time), count + 1).astype(int)
    impulses = np.zeros(count)
    for force in forces:
        every = slice(None, None, len(force.time) // (100 * count) + 1)
        sizes = np.nan_to_num(np.linalg.norm(force.force[every], axis=1))
        impulses += np.histogram(force.time[every], np.append(time[edges[:-1]], time[-1]), weights=sizes)[0]
    loaded = np.flatnonzero(impulses >= 0.5 * impulses.max())
    chosen = loaded[np.unique(np.linspace(0, len(loaded) - 1, _MOST_WINDOWS).round().astype(int))]
    return [np.arange(edges[n], edges[n + 1]) for n in chosen]


def _unexplained(model: Model, balances: list[Balance]) -> Floats:
    """Without a fit, only a residual that is too large for a wrong mass or clock is put down to a missing force."""
    force = np.concatenate([(b.visible @ (b.needed - b.measured(0.0)[0])[..., None])[:, :3, 0] for b in balances])
    weight = body_weight(model)
    return force * (np.linalg.norm(force, axis=1, keepdims=True) > 0.5 * weight)


def _replaced_codes(findings: list[Finding], all_markers: bool, all_forces: bool) -> frozenset[str]:
    """The codes of simpler checks, which blame a stray marker's neighbours or say the same again."""
    covered = {"marker_outlier": all_markers, "force_on_wrong_body": all_forces}
    raised = {finding.code for finding in findings} & {"mass_mismatch", "force_on_wrong_body"}
    return frozenset(raised | {code for code, is_covered in covered.items() if is_covered})
