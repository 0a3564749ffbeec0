"""The joint fit of clock, plates and mass, in words and as metrics."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ...base.arrays import Floats
from ...base.errors import listing
from ...base.findings import Finding, describe_frames, info, runs, warn
from ...model.model import Model
from ..lab.feet import up_direction
from ..lab.load_checks import LONGEST_DELAY
from ..lab.subject_mass import body_weight
from .balance import Balance, trunk_of
from .joint_fit import SHORTEST, Estimate, JointFit

# The least that is reported. Each moves a leg's moments by some per cent, and is beyond a sound laboratory's error.
_DELAY = 0.01  # s
_OFFSET = 0.02  # m
_CENTRE = 0.03  # m
_MASS = 0.03  # Of the model's.
_MISSING, _LASTING = 0.1, 0.2  # Of body weight, on average over that many seconds.
# Beyond these the moments are wrong, whatever the exact size: a double support's length, and half a foot's.
_GROSS_DELAY, _GROSS_OFFSET = 0.1, 0.12  # s, m
_WITHHELD = " The moments that rest on these forces are withheld."
_STEP = 0.35  # m; a short one.
_CLEAR, _SWING = 0.6, 0.01  # A correlation, of forces that vary by at least that much of body weight.


def offset_plates(fit: JointFit) -> dict[str, Estimate]:
    return {plate: offset for plate, offset in fit.offsets.items() if offset.exceeds(_OFFSET)}


def gross_plates(fit: JointFit) -> list[str]:
    """The plates whose forces are too far off, in time or in place, to give any moments."""
    is_late = fit.delay.exceeds(_GROSS_DELAY)
    return [plate for plate, offset in fit.offsets.items() if is_late or offset.exceeds(_GROSS_OFFSET)]


def _is_ambiguous(fit: JointFit) -> bool:
    """The trunk's mass centre can stand in for what all plates share, unless the subject turns."""
    mean = fit.mean_offset
    moved = (offset.value for offset in fit.offsets.values() if offset.size)
    shared = mean.exceeds(_OFFSET / 2) and all(np.nansum(value * mean.value) > 0.5 * mean.size**2 for value in moved)
    return bool(offset_plates(fit)) and shared and not fit.separable


def _is_stepped(fit: JointFit) -> bool:
    return any(offset.exceeds(_STEP) for offset in fit.offsets.values()) or fit.delay.size >= LONGEST_DELAY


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


def fit_findings(model: Model, fit: JointFit) -> Iterator[Finding]:
    fitted = f"Fitting clock, plates and mass together to {fit.duration:.1f} s of data lowers the RMS residual"
    force, moment = (
        f"{fitted} {kind} from {before:.0f} to {after:.0f} {unit}."
        for kind, unit, before, after in zip(("force", "moment"), ("N", "N m"), fit.before, fit.after, strict=True)
    )
    alias = " But first check for a clock that is off by a step or more, which gives such figures too." * _is_stepped(
        fit
    )
    if fit.delay.exceeds(_DELAY):
        delay, error = fit.delay.value.item(), fit.delay.error.item()
        size = "at least " * (abs(delay) >= LONGEST_DELAY) + f"{abs(delay) * 1000:.0f} ± {error * 1000:.1f} ms"
        message = (
            f"The forces are {size} {'late' if delay > 0 else 'early'} against the markers. {force} Check how the two "
            f"are synchronised, or add {delay:.3f} to the setting `force_delay`.{alias}"
        )
        yield warn("force_time_offset", message + _WITHHELD * fit.delay.exceeds(_GROSS_DELAY), delay, "s")
    if fit.excess.exceeds(_MASS * model.total_mass):
        excess, error = fit.excess.value.item(), fit.excess.error.item()
        message = (
            f"The model is {abs(excess):.1f} ± {error:.1f} kg too {'heavy' if excess > 0 else 'light'}: it has "
            f"{model.total_mass:.1f} kg, and the forces carry {model.total_mass - excess:.1f} kg. {force} A wrong gain "
            "of the plates, a steady support or a carried load looks the same. Weigh the subject, and give --mass."
        )
        yield warn("mass_mismatch", message, excess, "kg")

    trunk, moved = trunk_of(model).name, offset_plates(fit)
    ambiguous = _is_ambiguous(fit)
    if moved:
        places = listing(f"those of {plate!r} by {_vector(offset)}" for plate, offset in moved.items())
        doubt = f" This trial cannot tell what the plates share from an error in the mass centre of {trunk!r}."
        message = (
            f"The plates' centres of pressure are displaced, in the model's world axes: {places}. {moment}"
            f"{doubt * ambiguous} Check the plates' positions against the cameras, and subtract the offset.{alias}"
        )
        message += _WITHHELD * any(offset.exceeds(_GROSS_OFFSET) for offset in moved.values())
        yield warn("plate_position_offset", message, max(offset.size for offset in moved.values()), "m")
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


def missing_force(model: Model, balances: list[Balance], unexplained: Floats, span: Floats) -> Iterator[Finding]:
    """`unexplained`, (frames, 3), is the force that the motion needs beyond those measured. `span` is of interest."""
    time, stance = (np.concatenate([getattr(b, part) for b in balances]) for part in ("time", "stance"))
    weight, step = body_weight(model), float(np.median(np.diff(time)))
    size, missing = np.linalg.norm(unexplained, axis=1), np.zeros(len(time), dtype=bool)
    for start, stop in runs(size > _MISSING * weight):
        # An impact that the markers miss gives a push and a pull, which cancel within a moment.
        pad = max(round((_LASTING / step - (stop - start)) / 2), 0)
        impulse = np.linalg.norm(np.nansum(unexplained[max(start - pad, 0) : stop + pad], axis=0)) * step
        missing[start:stop] = impulse > _MISSING * weight * _LASTING
    missing &= (time > span[0] - step / 2) & (time < span[-1] + step / 2)
    if not missing.any():
        return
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
    yield (info if is_ordinary else warn)("missing_force", message, typical, "N")
