"""The joint fit of clock, plates and mass, in words and as metrics."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ...base.arrays import Floats
from ...base.errors import listing
from ...base.findings import Finding, describe_frames, info, runs, warn
from ...model.model import Model
from ..lab.clock import LONGEST_DELAY
from ..lab.feet import up_direction
from ..lab.subject_mass import body_weight
from .balance import Balance
from .joint_fit import SHORTEST, Estimate, JointFit
from .model_error import trunk_of

# The least that is reported. Each moves a leg's moments by some per cent, and is beyond a sound laboratory's error.
LEAST_DELAY = 0.01  # s
_OFFSET = 0.02  # m
_CENTRE = 0.03  # m
_MASS = 0.03  # Of the model's.
_MISSING, _LASTING = 0.1, 0.2  # Of body weight, on average over that many seconds.
# Beyond these the moments are wrong, whatever the exact size: a double support's length, and half a foot's.
_GROSS_DELAY, _GROSS_OFFSET = 0.1, 0.12  # s, m
_WITHHELD = " The moments that rest on these forces are withheld."
_STEP, _STEP_TIME = 0.35, 0.5  # m, of a short one; s
_CLEAR, _SWING = 0.6, 0.01  # A correlation, of forces that vary by at least that much of body weight.


def offset_plates(offsets: dict[str, Estimate]) -> dict[str, Estimate]:
    return {plate: offset for plate, offset in offsets.items() if offset.exceeds(_OFFSET)}


def gross_plates(fit: JointFit) -> list[str]:
    """The plates whose forces are too far off, in time or in place, to give any moments."""
    is_late = fit.delay.exceeds(_GROSS_DELAY)
    return [plate for plate, offset in fit.offsets.items() if is_late or offset.exceeds(_GROSS_OFFSET)]


def _is_ambiguous(fit: JointFit) -> bool:
    """The trunk's mass centre can stand in for what all plates share, unless the subject turns."""
    mean = fit.mean_offset
    moved = (offset.value for offset in fit.offsets.values() if offset.size)
    shared = mean.exceeds(_OFFSET / 2) and all(np.nansum(value * mean.value) > 0.5 * mean.size**2 for value in moved)
    return bool(offset_plates(fit.offsets)) and shared and not fit.separable


def _is_stepped(fit: JointFit) -> bool:
    return any(offset.exceeds(_STEP) for offset in fit.offsets.values()) or fit.delay.size > LONGEST_DELAY + 0.1


def unsettled(fit: JointFit) -> dict[str, str]:
    """The faults that another cause would explain as well, each with that cause."""
    if _is_stepped(fit):
        codes = "force_time_offset", "plate_position_offset", "mass_mismatch", "mass_centre_offset"
        return dict.fromkeys(codes, "a clock that is off by a step or more gives such figures too")
    cause = "while the subject faces one way, a wrong mass centre of the trunk looks the same"
    return {"plate_position_offset": cause} if _is_ambiguous(fit) else {}


def fit_metrics(model: Model, fit: JointFit | None) -> dict[str, Any]:
    metrics: dict[str, Any] = {}
    for name, estimate, size in (
        ("force_time_offset", fit and fit.delay, 1),
        ("mass_mismatch", fit and fit.excess, 1),
        ("plate_position_offset", fit and fit.mean_offset, 3),
        ("mass_centre_offset", fit and fit.centre, 3),
    ):
        parts = (estimate.value, estimate.error) if estimate else np.full((2, size), np.nan)
        metrics[name], metrics[f"{name}_se"] = (part.squeeze().tolist() for part in parts)
    offsets = fit.offsets if fit else {}
    return metrics | {
        "plate_position_offsets": {plate: offset.value.tolist() for plate, offset in offsets.items()},
        "plate_position_offsets_se": {plate: offset.error.tolist() for plate, offset in offsets.items()},
        "mass_centre_body": trunk_of(model).name if fit else None,
        "mass_centre_separable": bool(fit and fit.separable),
        "diagnosis_duration": fit.duration if fit else 0.0,
    }


def _vector(estimate: Estimate) -> str:
    parts = zip("xyz", estimate.value * 100, estimate.error * 100, strict=True)
    shown = (f"{axis} {value:+.1f} ± {error:.1f}" for axis, value, error in parts if abs(value) > 0.05)
    return f"{estimate.size * 100:.1f} cm ({', '.join(shown)})"


def delay_finding(delay: Estimate, evidence: str) -> Finding | None:
    if not delay.exceeds(LEAST_DELAY):
        return None
    value, error = delay.value.item(), delay.error.item()
    message = (
        f"The forces are {abs(value) * 1000:.0f} ± {error * 1000:.1f} ms {'late' if value > 0 else 'early'} against "
        f"the markers. {evidence} Check how the two are synchronised, or add {value:.3f} to the setting `force_delay`."
    )
    return warn("force_time_offset", message + _WITHHELD * delay.exceeds(_GROSS_DELAY), value, "s")


def mass_finding(excess: Estimate, mass: float, evidence: str) -> Finding | None:
    if not excess.exceeds(_MASS * mass):
        return None
    value, error = excess.value.item(), excess.error.item()
    message = (
        f"The model is {abs(value):.1f} ± {error:.1f} kg too {'heavy' if value > 0 else 'light'}: it has "
        f"{mass:.1f} kg, and the forces carry {mass - value:.1f} kg. {evidence} A wrong gain "
        "of the plates, a steady support or a carried load looks the same. Weigh the subject, and give --mass."
    )
    return warn("mass_mismatch", message, value, "kg")


def plate_finding(offsets: dict[str, Estimate], axes: str, evidence: str) -> Finding | None:
    if not (moved := offset_plates(offsets)):
        return None
    places = listing(f"those of {plate!r} by {_vector(offset)}" for plate, offset in moved.items())
    message = (
        f"The plates' centres of pressure are displaced, in {axes} axes: {places}. {evidence} Check the plates' "
        "positions against the cameras, and subtract the offset."
    )
    message += _WITHHELD * any(offset.exceeds(_GROSS_OFFSET) for offset in moved.values())
    return warn("plate_position_offset", message, max(offset.size for offset in moved.values()), "m")


def fit_findings(model: Model, fit: JointFit) -> Iterator[Finding]:
    """Each fault is clear of what any model's errors could feign; none is named unless mending lowers the residual."""
    if fit.before and all(after >= before for before, after in zip(fit.before, fit.after, strict=True)):
        return
    fitted = f"Fitting clock, plates and mass together to {fit.duration:.1f} s of data takes the RMS residual"
    starts = [f" from {before:.0f}" for before in fit.before] if fit.before else ["", ""]
    force, moment = (
        f"{fitted} {kind}{start} to {after:.0f} {unit}."
        for kind, unit, start, after in zip(("force", "moment"), ("N", "N m"), starts, fit.after, strict=True)
    )
    trunk, ambiguous = trunk_of(model).name, _is_ambiguous(fit)
    alias = " But a clock that is off by a step or more gives such figures too." * _is_stepped(fit)
    doubt = (
        f" This trial cannot tell what the plates share from an unusually large error in the mass centre of {trunk!r}."
    )
    found = [
        delay_finding(fit.delay, force + alias),
        mass_finding(fit.excess, model.total_mass, force),
        plate_finding(fit.offsets, "the model's world", moment + doubt * ambiguous + alias),
    ]
    yield from filter(None, found)
    if ambiguous:
        message = (
            f"In place of the plates' mean offset, the model's mass centre of {trunk!r} may be off by "
            f"{_vector(fit.centre)}, in that body's axes. The two act alike while the subject faces one way; a trial "
            "with a turn tells them apart."
        )
        yield info("mass_centre_offset", message, fit.centre.size, "m")
    elif fit.separable and fit.centre.exceeds(_CENTRE):
        message = (
            f"The model's mass centre of {trunk!r} is off by {_vector(fit.centre)}, in that body's axes: this error "
            f"turns with the subject, as a plate's would not. {moment}"
        )
        yield warn("mass_centre_offset", message, fit.centre.size, "m")


def reversed_axes(model: Model, balances: list[Balance]) -> Finding | None:
    """A horizontal force that opposes what the motion needs, which the joint fit would take for a misplaced plate.

    Forces that are half a step late oppose it too, but then so do the swings of the vertical one.
    """
    needed = np.concatenate([b.needed[~b.stance, :3] for b in balances])
    measured = np.concatenate([b.measured(0.0)[0][~b.stance, :3] for b in balances])
    known = np.isfinite(needed + measured).all(axis=1)
    if known.sum() * np.median(np.diff(balances[0].time)) < SHORTEST:
        return None
    needed, measured = (force[known] - force[known].mean(axis=0) for force in (needed, measured))
    least = _SWING * body_weight(model)
    agreement = np.mean(needed * measured, axis=0) / np.maximum([needed.std(axis=0), measured.std(axis=0)], least).prod(
        0
    )
    axes = [axis for axis, correlation in zip("xyz", agreement, strict=True) if correlation < -_CLEAR]
    if not axes or agreement[np.abs(up_direction(model)).argmax()] < _CLEAR:
        return None
    message = (
        f"Along the model's {' and '.join(axes)}, the measured force is opposite to what the motion needs: their "
        f"correlation is {agreement.min():.2f}. The legs' moments would be wrong, and are withheld."
    )
    return warn("force_reversed", message, float(agreement.min()))


def missing_force(
    model: Model, balances: list[Balance], unexplained: Floats, span: Floats
) -> tuple[list[Finding], Floats]:
    """The finding, if any, and its times.

    `unexplained`, (frames, 3), is the force that the motion needs beyond those measured. `span` is of interest.
    """
    time, stance = (np.concatenate([getattr(b, part) for b in balances]) for part in ("time", "stance"))
    weight, step = body_weight(model), float(np.median(np.diff(time)))
    size, missing = np.linalg.norm(unexplained, axis=1), np.zeros(len(time), dtype=bool)
    fade = np.sin(np.linspace(0, np.pi / 2, round(_STEP_TIME / step))) ** 2
    for start, stop in runs(size > _MISSING * weight):
        # What soft tissue or an impact adds in one phase of a step, it takes back in the next. A missing force is not
        # taken back, so most of its impulse is still there in a window of two steps around it.
        around = slice(max(start - len(fade), 0), stop + len(fade))
        window = np.concatenate([fade, np.ones(stop - start), fade[::-1]])[max(len(fade) - start, 0) :]
        impulse = np.nansum(unexplained[start:stop], axis=0)
        kept = (
            np.nansum(unexplained[around] * window[: len(size[around]), None], axis=0) @ impulse / (impulse @ impulse)
        )
        missing[start:stop] = np.linalg.norm(impulse) * step > _MISSING * weight * _LASTING and kept > 0.5
    missing &= (time > span[0] - step / 2) & (time < span[-1] + step / 2)
    if not missing.any():
        return [], time[missing]
    mean, typical = unexplained[missing].mean(axis=0), float(size[missing].mean())
    cause = (
        "A foot is then on the ground where no plate measures it: use the other steps."
        if (is_ordinary := stance[missing].mean() > 0.5)
        else "Look for a foot that is partly off its plate, a handrail, a seat or a dead channel, and add its force."
    )
    message = (
        f"The motion needs about {typical:.0f} N, or {typical / weight:.0%} of body weight, that was not measured, in "
        f"{describe_frames(time, missing)}; on average x {mean[0]:+.0f}, y {mean[1]:+.0f}, z {mean[2]:+.0f} N. {cause}"
    )
    return [(info if is_ordinary else warn)("missing_force", message, typical, "N")], time[missing]
