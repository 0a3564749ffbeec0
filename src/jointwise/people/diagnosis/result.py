"""A diagnosis, and the corrections that follow from it."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from ...base.arrays import Floats, Indices
from ...base.errors import InputError, suggestion
from ...base.findings import Finding, Severity
from ...base.trial import ExternalForce, ExternalLoads, MarkerData
from ...model.model import Model, require_model
from ...numerics.signals.splines import sample_times
from ..lab.plates import Contact
from ..lab.validity import Spoilt
from ..lab.wrong_body import Misplaced, reassigned
from ..moments.net import as_forces
from .balance import plate_shares
from .force_findings import offset_plates
from .joint_fit import Evidence, JointFit
from .marker_probe import mend, moved_markers
from .marker_survey import MarkerSurvey
from .model_error import trunk_of

CORRECTABLE = (
    "marker_swap",
    "marker_outlier",
    "marker_bias",
    "force_on_wrong_body",
    "force_time_offset",
    "plate_position_offset",
    "mass_mismatch",
    "mass_centre_offset",
)
_OF_MARKERS = ("angle_jump", "large_marker_error", "smoothing_sensitive", "at_limit", "moment_gap", "large_residual")
_UNMEASURED = ("off_plates", "partly_on_plate")
_OF_FORCES = (*_UNMEASURED, "smoothing_sensitive", "large_residual", "contact_doubtful", "force_far_from_body")
_EFFECTS = {
    "marker_swap": _OF_MARKERS,
    "marker_outlier": _OF_MARKERS,
    "mass_mismatch": ("large_residual",),
    "plate_position_offset": ("large_residual", "contact_doubtful"),
    "missing_force": ("large_residual",),
    "force_on_wrong_body": _OF_FORCES,
    "force_off_foot": _OF_FORCES,
    "force_time_offset": _OF_FORCES,
}


def _as_effect(finding: Finding, causes: Collection[Finding]) -> Finding:
    """Smoothing is not to blame for what it makes of a fault, so that warning becomes a note."""
    if finding.code in _UNMEASURED and any(cause.code == "missing_force" for cause in causes):
        return finding
    for cause in causes:
        if cause.severity is Severity.WARN and finding.code in _EFFECTS.get(cause.code, ()):
            severity = Severity.INFO if finding.code == "smoothing_sensitive" else finding.severity
            return replace(finding, severity=severity, cause=cause.code)
    return finding


class Misled(NamedTuple):
    """Coordinates that faulty markers have moved, in a run of frames."""

    rows: slice
    columns: Indices
    error: Floats  # (rows, columns): the fit, less one without those markers


def layout(markers: MarkerData) -> tuple[Any, ...]:
    return markers.names, len(markers.time)


def _earlier(force: ExternalForce, delay: float) -> ExternalForce:
    time = sample_times(force.time) - delay
    steps = float(np.median(np.diff(time))) * np.arange(1, len(time))
    steps = steps[: np.searchsorted(steps, abs(delay)) + 1]
    rows = ((0, len(steps)) if delay > 0 else (len(steps), 0), (0, 0))
    push, torque, point = (
        np.pad(part, rows, constant_values=np.nan) for part in (force.force, force.torque, force.point)
    )
    time = np.concatenate([time, time[-1] + steps] if delay > 0 else [time[0] - steps[::-1], time])
    return replace(force, time=time, force=push, torque=torque, point=point)


@dataclass(frozen=True, eq=False)
class Diagnosis:
    """What is wrong with a trial. Nothing is corrected unless you ask.

    Each `correct_` method takes what was diagnosed, and returns a copy without the faults that were warned of,
    as far as the data settles them.
    `only` narrows those to some finding codes.

    Attributes:
        findings: What was guessed, repaired or doubted.
        metrics: The estimates, whether large or not; NaN where the trial cannot tell.
        unsettled: By code, the faults that are never corrected, each with what else would explain it.
        spoilt: For jointwise's own use: where faulty forces void a limb's moments.
        misled: Likewise: where faulty markers move coordinates.
        unmeasured: Likewise: the times at which a force is missing.
    """

    findings: tuple[Finding, ...]
    metrics: dict[str, Any]
    unsettled: dict[str, str]
    spoilt: list[Spoilt] = field(repr=False)
    misled: list[Misled] = field(repr=False)
    unmeasured: Floats = field(repr=False)
    _survey: MarkerSurvey = field(repr=False)
    _fit: JointFit | None = field(repr=False)
    _misplaced: list[Misplaced] = field(repr=False)
    _contacts: tuple[Contact, ...] = field(repr=False)
    _replaces: frozenset[str] = field(repr=False)
    _markers: tuple[Any, ...] = field(repr=False)
    _forces: list[tuple[str, int]] = field(repr=False)

    @property
    def evidence(self) -> Evidence | None:
        """For jointwise's own use: what the trial adds to a session's account of clock, plates and mass."""
        return self._fit.evidence if self._fit and "force_time_offset" not in self.unsettled else None

    def merged(self, findings: Iterable[Finding]) -> list[Finding]:
        """Its own warnings; the findings of the fit and the moments, less those that it judges better; its notes.

        A finding that may merely follow from a fault says so.
        """
        causes = [finding for finding in self.findings if finding.severity is Severity.WARN]
        others = (_as_effect(finding, self.findings) for finding in findings if finding.code not in self._replaces)
        return [*causes, *others, *(finding for finding in self.findings if finding not in causes)]

    def correct_markers(self, markers: MarkerData, only: Collection[str] = CORRECTABLE) -> MarkerData:
        """Undo swaps, and turn outliers into gaps."""
        if not isinstance(markers, MarkerData) or layout(markers) != self._markers:
            raise InputError("these are not the markers that were diagnosed", "Pass those, or diagnose these.")
        codes, positions = self._warned(only), markers.positions.copy()
        by_count = {1: "marker_outlier", 2: "marker_swap"}
        mend(positions, [fault for fault in self._survey.faults if by_count[len(fault.columns)] in codes])
        return MarkerData(markers.time, markers.names, positions, markers.findings)

    def correct_forces(
        self, forces: ExternalLoads | Iterable[ExternalForce], only: Collection[str] = CORRECTABLE
    ) -> list[ExternalForce]:
        """Move the plates back, give each contact to its foot, and set the clock.

        The times that the new clock uncovers at one end become a gap.
        """
        codes, forces = self._warned(only), as_forces(forces or ())
        if [(f.name, len(f.time)) for f in forces if isinstance(f, ExternalForce)] != self._forces:
            raise InputError("these are not the forces that were diagnosed", "Pass those, or diagnose these.")
        if self._fit and "plate_position_offset" in codes:
            offsets = {plate: np.nan_to_num(offset.value) for plate, offset in offset_plates(self._fit.offsets).items()}
            for index, force in enumerate(forces):
                shares = plate_shares(force, force.time, self._contacts)
                move = sum(np.outer(share, offsets[plate]) for plate, share in shares.items() if plate in offsets)
                forces[index] = replace(force, point=force.point - move)
        if "force_on_wrong_body" in codes:
            forces = [force for _, force in reassigned(forces, self._misplaced)]
        if self._fit and "force_time_offset" in codes:
            forces = [_earlier(force, self._fit.delay.value.item()) for force in forces]
        return forces

    def correct_model(self, model: Model, only: Collection[str] = CORRECTABLE) -> Model:
        """Scale all masses and inertias alike, move the trunk's mass centre, and move the biased markers."""
        require_model(model)
        codes, bodies, trunk = self._warned(only), model.structure.description.bodies, trunk_of(model).name
        if self._fit and "mass_mismatch" in codes:
            ratio = 1 - self._fit.excess.value.item() / model.total_mass
            bodies = tuple(replace(body, mass=body.mass * ratio, inertia=body.inertia * ratio) for body in bodies)
        if self._fit and "mass_centre_offset" in codes:
            move = np.nan_to_num(self._fit.centre.value)
            bodies = tuple(
                replace(body, center=tuple((body.center - move).tolist())) if body.name == trunk else body
                for body in bodies
            )
        model = Model(replace(model.structure.description, bodies=bodies))
        return moved_markers(model, self._survey.biases) if "marker_bias" in codes else model

    def _warned(self, only: Collection[str]) -> set[str]:
        only = [only] if isinstance(only, str) else only
        for code in only:
            if code not in CORRECTABLE:
                raise InputError(f"there is no correction for {code!r}", suggestion(code, CORRECTABLE))
        return {finding.code for finding in self.findings if finding.severity is Severity.WARN} & set(
            only
        ) - self.unsettled.keys()
