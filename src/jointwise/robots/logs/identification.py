"""From a log to a robot that predicts it, scored on data that the fit has not seen."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ...base.errors import InputError, listing, require_choice
from ...base.findings import Finding, info, warn
from ...model.model import Model
from ...numerics.averages import rms
from ..setup.robot import Robot, as_robot
from .comparison import TorqueComparison, compare_rows
from .estimation import INERTIAL, Estimation, Parameter, can_carry
from .log import RobotLog, require_log
from .samples import Samples, is_by_current, predicted, take_samples
from .weighing import Weight, weigh

CHOICES = ("drives", "payload", "all")
_POOR = 0.2  # A relative error above this is not that of a model to plan with.
_POOR_JOINT = 0.4  # Of one joint's torque.
_NARROW = 0.25  # rad or m: within so small a range, torque offsets can stand in for any wrong mass.
_PAYLOAD_GAIN = 0.8  # A payload that was not asked for must cut the error to this share.


@dataclass(frozen=True, eq=False)
class Identification:
    """A model fitted to a log, its parameters, and its score on data left out of the fit.

    Attributes:
        robot: Fitted to the whole log.
        what: "drives", "payload" or "all".
        parameters: Each with its value and standard error.
        before: The given robot, on the data that was left out.
        after: A robot that was fitted without that data, on it.
        findings: What was guessed, repaired or doubted.
        payload: kg, allowing for wrong links; None unless it was fitted and the logs can tell it.
        payload_error: Its standard error, also then.
    """

    robot: Robot
    what: str
    parameters: tuple[Parameter, ...]
    before: TorqueComparison
    after: TorqueComparison
    findings: tuple[Finding, ...]
    payload: float | None = None
    payload_error: float | None = None

    @property
    def undetermined(self) -> tuple[Parameter, ...]:
        """What the log cannot identify."""
        return tuple(parameter for parameter in self.parameters if not parameter.determined)

    @property
    def success(self) -> bool:
        """The status is solved."""
        return self.status == "solved"

    @property
    def status(self) -> str:
        """Either "solved", or the code of the finding against it: poor_fit, fit_is_worse."""
        return next((f.code for f in self.findings if f.code in ("poor_fit", "fit_is_worse")), "solved")


def identify(
    robot: Robot | Model,
    log: RobotLog,
    what: str | None = None,
    *,
    validate: RobotLog | None = None,
    unloaded: RobotLog | None = None,
    cutoff: float | None = None,
    delay: float = 0.0,
) -> Identification:
    """Fit a robot to a log's torques. No friction or rotor inertia comes out negative, and no inertia impossible.

    Args:
        what: "drives" fits friction by direction, rotor inertia and torque offsets; "payload" those and the payload;
            "all" the drives and every link. None is "all" if links have no mass, "payload" if that clearly helps,
            and else "drives".
        validate: The log to score on. Without one, a fit to the first two thirds is scored on the last third.
        unloaded: A log of the same arm without the load. The links are fitted to it, and the payload to `log`.
        cutoff: Hz, as for `compare_torques`.
        delay: s, likewise.
    """
    robot = as_robot(robot)
    for each in filter(None, (log, validate, unloaded)):
        require_log(robot.model, each)
    if unloaded and what not in (None, "payload"):
        raise InputError(f"an unloaded log is for weighing a payload, and {what!r} is to be identified", "Drop one.")
    if what is not None:
        require_choice(what, CHOICES, "choice of what to identify")
    elif unloaded:
        what = "payload"
    elif robot.model.structure.massless:
        what = "all"
    cutoff = common_cutoff(log, validate) if cutoff is None else cutoff
    samples, by_current = take_samples(robot, log, log._motion(cutoff), delay), is_by_current(log)
    stated, bare, of_links = robot, None, list[Parameter]()
    if unloaded:
        bare = take_samples(robot, unloaded, unloaded._motion(cutoff), delay)
        linked, found = Estimation(robot._with(payload=None), bare, by_current, {"drives", "links"}).solve()
        robot, of_links = linked._with(payload=robot.payload), [p for p in found if p.name in INERTIAL]

    def fit(what: str, samples: Samples) -> tuple[Robot, list[Parameter]]:
        # Unless it changes, a payload is one body with the link that holds it.
        has_payload = what == "payload" or (what == "all" and np.ptp(np.nan_to_num(samples.carried)) > 0)
        parts = {"drives", *["payload"] * bool(has_payload), *["links"] * (what == "all")}
        return Estimation(robot, samples, by_current, parts).solve()

    def error(fitted: Robot) -> float:
        difference = samples.measured - predicted(fitted, samples, by_current)
        return float(rms(log._motion(cutoff).filtered(samples.time, difference), None))

    fitted, parameters = fit(what or "drives", samples)
    weight = None
    if what is None:
        what = "drives"
        if can_carry(robot):
            loaded, more = fit("payload", samples)
            if error(loaded) < _PAYLOAD_GAIN * error(fitted) and _entry(more, "payload", "mass").determined:
                weight = weigh(loaded, samples, None, by_current)
                what = "payload" if weight.is_told else "all"  # Else the links' errors would pass for a payload.
                fitted, parameters = (loaded, more) if weight.is_told else fit(what, samples)
    elif what == "payload":
        weight = weigh(fitted._with(model=stated.model), samples, bare, by_current)
    if weight and what == "payload":
        mass = _entry(parameters, "payload", "mass")
        honest = replace(mass, standard_error=weight.standard_error, determined=weight.is_told)
        parameters = [honest if parameter is mass else parameter for parameter in parameters] + of_links

    if validate:
        motion = validate._motion(cutoff)
        left_out, blind = (validate, motion, take_samples(robot, validate, motion, delay), slice(None)), fitted
    else:
        usable = np.flatnonzero(~np.isnan(samples.measured).all(axis=1))
        split = int(usable[2 * len(usable) // 3])
        left_out = (log, log._motion(cutoff), samples, slice(split, None))
        blind = fit(what, samples.rows(slice(split)))[0]
    before, after = compare_rows(stated, *left_out), compare_rows(blind, *left_out)
    findings = tuple(_findings(robot.drives.names, what, parameters, before, after))
    findings += (*_of_weight(weight, fitted), *_of_joints(fitted, after))
    ranges = np.nanmax(samples.q, axis=0) - np.nanmin(samples.q, axis=0)
    if (ranges <= np.minimum(_NARROW, 0.1 * (robot.model.upper - robot.model.lower))).all():
        message = "The arm hardly moves, so the fit holds near this pose alone. Record a wide motion of every joint."
        findings += (warn("poor_fit", message),)
    return Identification(
        fitted,
        what,
        tuple(parameters),
        before,
        after,
        findings,
        weight.mass if weight and weight.is_told else None,
        weight.standard_error if weight else None,
    )


def common_cutoff(log: RobotLog, other: RobotLog | None) -> float:
    """High enough for the motion of both logs, as far as their rates allow."""
    motions = [each._motion(None) for each in filter(None, (log, other))]
    return min(max(motion.cutoff for motion in motions), *(float(f"{0.4 / motion.step:.2g}") for motion in motions))


def _entry(parameters: list[Parameter], owner: str, name: str) -> Parameter:
    return next(parameter for parameter in parameters if (parameter.owner, parameter.name) == (owner, name))


def _findings(
    names: tuple[str, ...], what: str, parameters: list[Parameter], before: TorqueComparison, after: TorqueComparison
) -> Iterator[Finding]:
    if unknown := [parameter for parameter in parameters if not parameter.determined]:
        message = (
            f"The log cannot identify {len(unknown)} of {len(parameters)} parameters, or only in combination: "
            f"{listing((f'{each.name} of {each.owner}' for each in unknown), 6)}. "
            "Their values lean on the description."
        )
        yield info("not_identifiable", message, len(unknown))
    old, new = before.relative_error, after.relative_error
    if new < 0.8 * old and old > 0.03:
        message = f"The given model errs by {old:.1%} and the fitted one by {new:.1%}. Use the fitted one."
        yield info("model_improved", message, old)
    if new > 1.1 * old + 0.01:
        message = (
            f"On data left out of the fit, the fitted model errs by {new:.1%} and the given one by only {old:.1%}."
        )
        yield warn("fit_is_worse", message, new)
    advice = " Or identify all, in case the links are at fault." * (what != "all")
    if new > _POOR:
        message = (
            f"The fitted model still errs by {new:.0%} on data left out of the fit, so do not plan with it. Check "
            "the log."
        )
        yield warn("poor_fit", message + advice, new)
    elif (poor := (after.rms_error > 0.7 * (size := rms(after.measured))) & (size > 0.02 * np.nanmax(size))).any():
        message = (
            f"The fitted model explains little of the torque at {listing(np.array(names)[poor])}. Check its sign, and "
            "whether its motor is coupled to another joint."
        )
        yield warn("poor_fit", message + advice, float((after.rms_error / size)[poor].max()))


def _of_weight(weight: Weight | None, fitted: Robot) -> Iterator[Finding]:
    settle = "Record the same motion without the load, and give it as --unloaded."
    if weight and not weight.is_told:
        message = f"The log cannot tell a payload of under {3 * weight.standard_error:.2g} kg from errors of the links"
        yield warn("payload_unknown", f"{message}, so none is given. {settle}")
    elif weight and fitted.payload:
        message = f"The payload is {weight.mass:.4g} kg, with a standard error of {weight.standard_error:.2g} kg."
        if abs(fitted.payload.mass - weight.mass) > weight.standard_error:
            message += f" The fitted model carries {fitted.payload.mass:.3g} kg, which also makes up for its links."
        hint = f" To narrow that: {settle[0].lower()}{settle[1:]}" * (weight.standard_error > 0.025 * weight.mass)
        yield info("payload_identified", message + hint, weight.mass, "kg")


def _of_joints(robot: Robot, after: TorqueComparison) -> Iterator[Finding]:
    names, size = np.array(robot.drives.names), rms(after.measured)
    with np.errstate(all="ignore"):
        shares = after.rms_error / size
    # A torque that is within what the best of the other joints errs by is lost in the sensors' noise.
    floor = np.fmin.reduce(np.where(np.eye(len(size)), np.nan, after.rms_error), axis=1)
    if (poor := (shares > _POOR_JOINT) & (size > np.fmax(2 * floor, 0.002 * np.nanmax(size)))).any():
        each = listing(f"{name} ({share:.0%})" for name, share in zip(names[poor], shares[poor], strict=True))
        yield warn("joint_poorly_predicted", f"The fitted model errs much at {each}.", float(shares[poor].max()))
    offset, limit = robot.drives.offset, np.where(robot.model.effort_limit > 0, robot.model.effort_limit, np.inf)
    usual = 3 * rms(after.measured - offset) + 0.05 * np.nanmedian(size)
    if (
        odd := (np.abs(offset) > 0.25 * limit)
        | (np.abs(offset) > np.maximum(usual, np.nan_to_num(0.05 * limit, posinf=0)))
    ).any():
        each = listing(f"{name} ({value:.3g})" for name, value in zip(names[odd], offset[odd], strict=True))
        message = f"The fit needs a constant torque that no drive has, at {each}. Check that column's unit and zero."
        yield warn("poor_fit", message)
