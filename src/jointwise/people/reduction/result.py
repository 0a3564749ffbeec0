"""What residual reduction returns, and what it has to say of it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...base.arrays import Flags, Floats, freeze
from ...base.errors import listing
from ...base.findings import Finding, describe_frames, info, warn
from ...model.model import Model

# Changes beyond these are more than the usual errors of markers and of a scaled model.
_MASS, _CENTRE, _ANGLE, _SLIDE, _MARKERS = 0.1, 0.05, np.radians(5), 0.02, 0.002


@dataclass(frozen=True, eq=False)
class ResidualAgreement:
    """How well a model and a motion fit the measurements. A figure that does not apply is NaN.

    Attributes:
        residuals: (n_frames, n_residuals), N or N m.
        marker_errors: (n_frames,), m: unweighted RMS over the markers in use.
        marker_rms: m: their mean.
        force_rms: N, of the residual force's length, over the reduced frames.
        force_peak: In N.
        moment_rms: N m.
        moment_peak: In N m.
    """

    residuals: Floats
    marker_errors: Floats
    marker_rms: float
    force_rms: float
    force_peak: float
    moment_rms: float
    moment_peak: float

    def __post_init__(self) -> None:
        freeze(self)


@dataclass(frozen=True, eq=False)
class Reduction:
    """A model and a motion that agree with the measured forces. Read `findings` first. The arrays are read-only.

    Attributes:
        model: With the adjusted masses and mass centres.
        time: (n_frames,), s: the clock behind the stamps, without their rounding.
        q: (n_frames, nq); NaN in long gaps.
        v: (n_frames, nv).
        a: (n_frames, nv).
        tau: (n_frames, nv), under the unfiltered forces; NaN in frames that are not reduced.
        reduced: (n_frames,): where the forces are complete, and so the residuals were reduced.
        residual_names: The root's coordinates.
        before: Of the frame-by-frame fit, and of plain, filtered inverse dynamics.
        after: The agreement after the adjustment.
        force_mark: N: 5% of the peak external force.
        moment_mark: N m: 1% of that force times the height of the mass centre.
        mass_changes: By body: kg.
        center_shifts: By body: (3,), m, in its axes.
        coordinate_changes: By coordinate: rad or m, RMS from the frame-by-frame fit.
        converged: The solver reached its tolerance.
        findings: What was guessed, repaired or doubted.
    """

    model: Model
    time: Floats
    q: Floats
    v: Floats
    a: Floats
    tau: Floats
    reduced: Flags
    residual_names: tuple[str, ...]
    before: ResidualAgreement
    after: ResidualAgreement
    force_mark: float
    moment_mark: float
    mass_changes: dict[str, float]
    center_shifts: dict[str, Floats]
    coordinate_changes: dict[str, float]
    converged: bool
    findings: tuple[Finding, ...]

    def __post_init__(self) -> None:
        freeze(self)

    @property
    def meets_marks(self) -> bool:
        return not (self.after.force_peak > self.force_mark or self.after.moment_peak > self.moment_mark)

    def metrics(self) -> dict[str, Any]:
        """The figures without the curves, as plain numbers for JSON."""
        figures = {
            when: {name: value for name, value in vars(agreement).items() if isinstance(value, float)}
            for when, agreement in (("before", self.before), ("after", self.after))
        }
        return {
            **figures,
            "frames_reduced": int(self.reduced.sum()),
            "force_mark": self.force_mark,
            "moment_mark": self.moment_mark,
            "meets_marks": self.meets_marks,
            "converged": self.converged,
            "mass_changes": dict(self.mass_changes),
            "center_shifts": {name: shift.tolist() for name, shift in self.center_shifts.items()},
            "coordinate_changes": dict(self.coordinate_changes),
        }

    @property
    def success(self) -> bool:
        """The same as `converged`."""
        return self.converged

    @property
    def status(self) -> str:
        """Either "solved" or "not_converged"."""
        return "solved" if self.converged else "not_converged"


def review_reduction(original: Model, result: Reduction, bridged: Flags) -> Iterator[Finding]:
    before, after = result.before, result.after
    figures = (
        ("residual force", before.force_rms, after.force_rms, "N"),
        ("residual moment", before.moment_rms, after.moment_rms, "N m"),
        ("marker error", 1000 * before.marker_rms, 1000 * after.marker_rms, "mm"),
    )
    changes = "; ".join(f"{name} {old:.1f} to {new:.1f} {unit}" for name, old, new, unit in figures if new == new)
    mass = f"mass {original.total_mass:.1f} to {result.model.total_mass:.1f} kg"
    yield info("residuals_reduced", f"Residual reduction, in RMS: {changes}. Total {mass}.", after.force_rms, "N")
    yield info(
        "adjusted_not_measured",
        "The adjustments make the data consistent, and are not measurements: an error of the plates or of the clock "
        "is absorbed by the masses and the motion too.",
    )
    if not result.reduced.all():
        message = (
            f"The forces or the pose are incomplete in {describe_frames(result.time, ~result.reduced)}. There the "
            "residuals are not reduced, and there are no adjusted moments."
        )
        yield info("frames_not_reduced", message, int(np.sum(~result.reduced)), "frames")
    if bridged.any():
        yield info("gaps_bridged", f"The adjusted motion bridges gaps in {describe_frames(result.time, bridged)}.")
    if not result.converged:
        yield warn("reduction_not_converged", "Residual reduction did not converge. Do not use the adjusted results.")
    peaks = (
        ("force", after.force_peak, result.force_mark, "N"),
        ("moment", after.moment_peak, result.moment_mark, "N m"),
    )
    for kind, peak, mark, unit in peaks:
        if peak > mark:
            message = (
                f"After reduction the residual {kind} still peaks at {peak:.1f} {unit}, above the limit of {mark:.1f} "
                f"{unit}. Look for sharp impacts, noise in the forces, or a force that is not measured."
            )
            yield warn("residuals_remain", message, peak, unit)
    if excesses := list(_excesses(original, result)):
        message = f"Residual reduction needed implausible changes: {listing(excesses, 6)}."
        yield warn("implausible_adjustment", message)


def _excesses(original: Model, result: Reduction) -> Iterator[str]:
    if (growth := result.after.marker_rms - result.before.marker_rms) > _MARKERS:
        yield f"the marker error grows by {1000 * growth:.1f} mm"
    for name, change in result.coordinate_changes.items():
        turns = name in original.structure.angles.turning
        if change > (_ANGLE if turns else _SLIDE):
            yield f"{name!r} moves by " + (f"{np.degrees(change):.1f} degrees" if turns else f"{100 * change:.1f} cm")
    for name, shift in result.center_shifts.items():
        if (distance := np.linalg.norm(shift)) > _CENTRE:
            yield f"the mass centre of {name!r} moves by {100 * distance:.1f} cm"
    for body in sorted(original.structure.description.bodies, key=lambda body: -body.mass):
        if abs(change := result.mass_changes[body.name]) > _MASS * body.mass:
            yield f"the mass of {body.name!r} changes by {change / body.mass:+.0%}"
