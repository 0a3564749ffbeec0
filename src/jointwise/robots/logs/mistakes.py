"""Looks for the slips that make a log disagree with its model: signs, units, zeros, joint order, gravity and clocks.

Each slip is undone in turn, and judged by the torque error that remains when the drives and a payload may be anything
real. So a poor model alone accuses nobody.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import combinations, product

import numpy as np

from ...base.arrays import Floats, Indices
from ...base.errors import listing
from ...base.findings import Finding, info, warn
from ...dynamics.inverse import inverse_dynamics
from ...model.description import Kind
from ...model.model import Model
from ...numerics.averages import rms
from ..setup.robot import Robot, as_robot
from .estimation import can_carry, payload_columns
from .log import RobotLog, require_log
from .motion import Motion, at_times
from .samples import STILL, Samples, drive_columns, drive_terms, logged_torques, moves, take_samples

_ROWS = 600
_CLEAR = np.log(6.0)  # A slip must account for this much of the log of the squared errors, summed over the joints.
_LONGEST_DELAY = 0.25  # s


@dataclass(frozen=True, eq=False)
class _Reading:
    """One way to read a log."""

    robot: Robot
    samples: Samples

    def rigid(self) -> Floats:
        samples = self.samples
        return inverse_dynamics(self.robot.model, samples.q, samples.v, samples.a, self.robot.loads)

    def errors(self) -> Floats:
        """(nv,): each joint's relative error, after the best real drives and point payload."""
        from scipy.optimize import nnls

        robot, samples, rigid = self.robot, self.samples, self.rigid()
        size = np.nan_to_num(rms(samples.measured)) + 1e-3 * rms(samples.measured, None) + 1e-9
        # As if faster, where the motion is slow: else the assumed onset of dry friction would count against a reading.
        v = samples.v * max(1.0, 0.5 / (float(rms(samples.v, None)) + 1e-9))
        blocks, free = (
            [drive_columns(robot.drives, v, samples.a)],
            [k == "offset" for k, _ in drive_terms(robot.drives)],
        )
        if can_carry(robot):
            payload = payload_columns(robot, samples)[..., :4]
            blocks.append(payload * np.nan_to_num(samples.carried, nan=1.0)[:, None, None])
            free += [False, True, True, True]
        rows = np.concatenate([*blocks, (samples.measured - rigid)[..., None]], axis=-1) / size[:, None]
        kept = np.nan_to_num(rows[~np.isnan(samples.measured)])
        gram = kept.T @ kept
        norms = np.sqrt(np.diag(gram)) + 1e-9
        factor = np.linalg.cholesky(gram / np.outer(norms, norms) + 1e-9 * np.eye(len(gram))).T
        signs = np.hstack([np.eye(len(free)), -np.eye(len(free))[:, free]])
        x = signs @ nnls(factor[:, :-1] @ signs, factor[:, -1], maxiter=100 * len(free))[0] * norms[-1] / norms[:-1]
        return np.nan_to_num(rms(rows[..., -1] - rows[..., :-1] @ x))

    def mapped(self, positions: Floats, torques: Floats) -> "_Reading":
        """With the columns mixed by two matrices, each with one entry in a row."""
        samples, source = self.samples, np.abs(torques).argmax(axis=1)
        q, v, a = (values @ positions.T for values in (samples.q, samples.v, samples.a))
        measured = samples.measured[:, source] * torques.sum(axis=1)
        return replace(self, samples=replace(samples, q=q, v=v, a=a, measured=measured))

    def moved(self, factors: Floats | float = 1.0, shifts: Floats | float = 0.0) -> "_Reading":
        samples = self.samples
        return replace(
            self, samples=replace(samples, q=factors * samples.q + shifts, v=factors * samples.v, a=factors * samples.a)
        )

    def under(self, gravity: Floats) -> "_Reading":
        model = Model(replace(self.robot.model.structure.description, gravity=tuple(gravity.tolist())))
        return replace(self, robot=self.robot._with(model=model))


def _cost(errors: Floats) -> float:
    return float(np.log(errors**2 + 0.01**2).sum())


def check_log(robot: Robot | Model, log: RobotLog, *, cutoff: float | None = None) -> tuple[Finding, ...]:
    """Look for a wrong sign, unit, zero, joint order or direction of gravity, and for torques on another clock.

    The codes are `wrong_sign`, `wrong_unit`, `wrong_zero`, `wrong_joint_order`, `wrong_gravity` and `torque_delay`,
    whose value is the `delay` that the other functions take; or `slips_not_checked`. Nothing is corrected.
    """
    robot = as_robot(robot)
    require_log(robot.model, log)
    names, findings = robot.drives.names, list[Finding]()
    pairs = [(log.q_desired, log.q, "desired positions")]
    if (torques := logged_torques(robot, log)) is not None:
        motion = log._motion(cutoff)
        samples = take_samples(robot, log, motion)
        findings += _dropouts(names, samples)
        if not robot.model.structure.dynamics_is_plain or not moves(samples):
            message = "Checking the torques' signs, units, order and delay takes the links' masses, and motion."
            findings.append(info("slips_not_checked", message))
        elif found := _find_mistakes(robot, samples):
            findings += found
        elif delay := _torque_delay(robot, samples, motion):
            message = (
                f"The torques are stamped {abs(delay) * 1000:.3g} ms {'later' if delay > 0 else 'earlier'} than the "
                "positions that they belong to."
            )
            findings.append(warn("torque_delay", message, delay, "s"))
        pairs.append((log.tau_command, torques, "commanded torques"))
    for asked, measured, what in pairs:
        if asked is not None and asked is not measured:
            findings += _mismatches(names, at_times(log._clock, asked, log._clock), measured, what)
    return tuple(findings)


def _dropouts(names: tuple[str, ...], samples: Samples) -> Iterator[Finding]:
    """A moving joint's torque is never exactly zero for long, unless it is too slight for its last digit."""
    for name, torque, v in zip(names, samples.measured.T, samples.v.T, strict=True):
        seen = torque[(np.abs(v) > STILL) & ~np.isnan(torque)]
        others = np.abs(seen[seen != 0])
        is_coarse = len(others) and np.median(others) < 3 * np.diff(np.unique(seen)).min(initial=np.inf)
        if len(seen) >= 50 and (share := 1 - len(others) / len(seen)) > 0.2 and not is_coarse:
            message = f"The torque of {name} is exactly 0 in {share:.0%} of the samples in which it moves."
            yield warn("dead_channel", message, share)


def _find_mistakes(robot: Robot, samples: Samples) -> list[Finding]:
    reading, findings = _Reading(robot, samples.thinned(_ROWS)), list[Finding]()
    errors = reading.errors()
    while errors.max() > 0.03 and len(findings) < robot.model.nv:
        tried = [(other.errors(), other, finding) for other, finding in _candidate_errors(reading)]
        # An off-centre mass on a light wrist can look like another zero, so a zero must matter to the whole arm.
        size = np.nan_to_num(rms(reading.samples.measured))
        most = 0.7 * np.linalg.norm(size * errors)
        tried = [
            attempt for attempt in tried if attempt[2].code != "wrong_zero" or np.linalg.norm(size * attempt[0]) < most
        ]
        after, reading, finding = min(tried, key=lambda entry: _cost(entry[0]))
        joint = np.argmax(errors / (after + 0.01))
        # Where the model stays poor, a wrong reading may help by chance.
        needed = _CLEAR * (1 if after[joint] < 0.2 else 2)
        # Drives and a payload could explain torques that dwarf the model's, but no real ones.
        is_absurd = finding.code == "wrong_unit" and (finding.value or 0) > 100
        if _cost(errors) - _cost(after) < (0.1 if is_absurd else needed):
            break
        gain = (
            f" Read so, the error at {robot.drives.names[joint]} falls from {errors[joint]:.0%} to {after[joint]:.0%}."
        )
        findings.append(replace(finding, message=finding.message + gain))
        errors = after
    return findings if np.median(errors) < 0.3 else []


def _candidate_errors(reading: _Reading) -> Iterator[tuple[_Reading, Finding]]:
    for kind in (_other_columns, _other_angles, _other_torque_units, _other_gravity):
        yield from kind(reading)


def _other_columns(reading: _Reading) -> Iterator[tuple[_Reading, Finding]]:
    names = reading.robot.drives.names
    same = np.eye(len(names))

    def three_ways(matrix: Floats, code: str, text: str) -> Iterator[tuple[_Reading, Finding]]:
        yield reading.mapped(same, matrix), warn(code, text.format("torques"))
        yield reading.mapped(matrix, same), warn(code, text.format("positions"))
        yield reading.mapped(matrix, matrix), warn(code, text.format("positions and torques"))

    for name, unit in zip(names, same, strict=True):
        subject = name.replace("{", "{{").replace("}", "}}")
        yield from three_ways(same - 2 * np.diag(unit), "wrong_sign", f"The {{}} of {subject} have the wrong sign.")
    yield reading.mapped(same, -same), warn("wrong_sign", "All torques have the wrong sign: they are the reactions.")
    logged = np.flatnonzero(~np.isnan(reading.samples.measured).all(axis=0))  # No other can be out of order.

    def ordered(sources: Indices) -> Floats:
        order = np.arange(len(names))
        order[logged] = sources
        return same[order]

    for i, j in combinations(logged.tolist(), 2):
        if len(logged) <= 8 or j - i <= 2:
            pair = f"{names[i]} and {names[j]}".replace("{", "{{").replace("}", "}}")
            swapped = ordered(np.select([logged == i, logged == j], [j, i], logged))
            yield from three_ways(swapped, "wrong_joint_order", f"The {{}} of {pair} are swapped.")
    orders = {
        "are in reverse order": logged[::-1],
        "are in the order of the joints' names": logged[np.argsort(np.argsort(np.array(names)[logged]))],
        "all stand one column too early": np.roll(logged, 1),
        "all stand one column too late": np.roll(logged, -1),
    }
    for how, sources in orders.items():
        yield from three_ways(ordered(sources), "wrong_joint_order", f"The {{}} {how}.")


def _other_angles(reading: _Reading) -> Iterator[tuple[_Reading, Finding]]:
    """Units that the reader lets pass, since the motion is small; and a controller whose zeros are not the model's."""
    turns = np.array(
        [coordinate.kind is Kind.ROTATIONAL for coordinate in reading.robot.model.structure.layout.positions]
    )
    for unit, factor, remedy in (("degrees", np.pi / 180, "Pass --degrees."), ("turns", 2 * np.pi, "Give radians.")):
        message = f"The joint angles seem to be in {unit}. {remedy}"
        yield reading.moved(np.where(turns, factor, 1)), warn("wrong_unit", message)
    for joint, shift in product(np.flatnonzero(turns), (np.pi / 2, -np.pi / 2, np.pi)):
        message = (
            f"The zero of {reading.robot.drives.names[joint]} is not the model's: add {np.degrees(shift):g} degrees to "
            "its positions."
        )
        shifts = shift * (np.arange(len(turns)) == joint)
        yield reading.moved(shifts=shifts), warn("wrong_zero", message, shift, "rad")


def _other_torque_units(reading: _Reading) -> Iterator[tuple[_Reading, Finding]]:
    names, gains = reading.robot.drives.names, _gains(reading)
    same = np.eye(len(names))
    odd = np.abs(np.log(gains)) > np.log(1.8)
    advice = "Check their unit, and whether they are the motor's or the joint's."
    for joint in np.flatnonzero(odd):
        message = f"The torques of {names[joint]} are {gains[joint]:.3g} times the model's. {advice}"
        yield reading.mapped(same, same / np.where(same[joint], gains, 1)), warn("wrong_unit", message, gains[joint])
    if abs(np.log(common := _common_gain(reading))) > np.log(1.8):
        message = f"All torques are about {float(f'{common:.2g}'):g} times the model's. {advice}"
        yield reading.mapped(same, same / common), warn("wrong_unit", message, common)
    if odd.sum() > 1:
        each = listing(f"{gain:.3g}" for gain in gains[odd])
        message = f"The torques of {listing(np.array(names)[odd])} are {each} times the model's. {advice}"
        if np.ptp(np.log(gains[odd])) > np.log(1.5):
            yield reading.mapped(same, same / np.where(odd, gains, 1)), warn("wrong_unit", message)


def _beyond_drives(reading: _Reading, joint: int, signals: Floats) -> Floats:
    """What the joint's own drive cannot account for in each of the (n, k) signals, where it has a measurement."""
    samples = reading.samples
    seen = ~np.isnan(samples.measured[:, joint])
    v = samples.v[seen, joint]
    columns = np.column_stack([np.ones(len(v)), v, np.tanh(v / 0.01), samples.a[seen, joint]])
    return signals[seen] - columns @ np.linalg.lstsq(columns, signals[seen], rcond=None)[0]


def _gains(reading: _Reading) -> Floats:
    """Each joint's measured torque over the model's; 1 where the two are too unlike to tell."""
    samples, gains = reading.samples, np.ones(reading.robot.model.nv)
    rigid = inverse_dynamics(reading.robot.loaded, samples.q, samples.v, samples.a, reading.robot.loads)
    for joint in range(len(gains)):
        measured, model = _beyond_drives(
            reading, joint, np.column_stack([samples.measured[:, joint], rigid[:, joint]])
        ).T
        if measured @ model > 0.8 * np.linalg.norm(measured) * np.linalg.norm(model) > 0:
            gains[joint] = measured @ model / (model @ model)
    return gains


def _common_gain(reading: _Reading) -> float:
    """The one factor on all torques that suits the model best. It shows even where friction hides each joint's."""
    from scipy.optimize import minimize_scalar

    same = np.eye(reading.robot.model.nv)

    def cost(power: float) -> float:
        return _cost(reading.mapped(same, same / 10**power).errors())

    best = min(np.arange(-3, 3.1, 0.5), key=cost)
    return float(10 ** minimize_scalar(cost, bounds=(best - 0.5, best + 0.5), options={"xatol": 0.01}).x)


def _other_gravity(reading: _Reading) -> Iterator[tuple[_Reading, Finding]]:
    stated = reading.robot.model.gravity
    weightless = reading.under(np.zeros(3))
    base = weightless.rigid()
    signals = np.stack(
        [*(reading.under(unit).rigid() - base for unit in np.eye(3)), reading.samples.measured - base], -1
    )
    rows = np.vstack([_beyond_drives(reading, joint, signals[:, joint]) for joint in range(base.shape[1])])
    found = np.linalg.lstsq(rows[:, :3], rows[:, 3], rcond=1e-6)[0]
    size, standard = float(np.linalg.norm(found)), float(np.linalg.norm(stated)) or 9.81
    yield (
        weightless,
        warn("wrong_gravity", "The torques hold no gravity: the controller adds it after they are logged."),
    )
    if size < 0.3 * standard:
        return
    # An unknown payload skews the estimate, and most robots stand square: so the nearest axis is tried too.
    for down in (found / size, np.sign(found) * (np.arange(3) == np.abs(found).argmax())):
        if (tilt := float(np.arccos(np.clip(down @ stated / standard, -1, 1)))) > 0.03:
            message = (
                f"Gravity seems to point along ({listing(f'{part:.2f}' for part in down.round(2) + 0.0)}) of the "
                f"world, {np.degrees(tilt):.0f} degrees from the model's. Give the robot's mounting in the setting "
                "mount."
            )
            yield reading.under(down * standard), warn("wrong_gravity", message, tilt, "rad")


def _torque_delay(robot: Robot, samples: Samples, motion: Motion) -> float:
    """How much later than the positions the torques are stamped, s; 0 unless that clearly explains the errors."""
    from scipy.optimize import minimize_scalar

    thinned = samples.thinned(2 * _ROWS)

    def cost(delay: float) -> float:
        q, v, a = motion.at(thinned.time - delay, abs(delay))
        return _cost(_Reading(robot, replace(thinned, q=q, v=v, a=a)).errors()) / robot.model.nv

    reaches = np.geomspace(0.002, _LONGEST_DELAY, 8)
    delays = np.concatenate([-reaches[::-1], [0.0], reaches])
    costs = [cost(delay) for delay in delays]
    best = int(np.argmin(costs))
    if best in (0, len(delays) - 1):
        return 0.0
    found = minimize_scalar(cost, bounds=delays[[best - 1, best + 1]], method="bounded", options={"xatol": 1e-4})
    return round(float(found.x), 4) if found.fun < costs[len(reaches)] - np.log(1.25) else 0.0


def _mismatches(names: tuple[str, ...], asked: Floats, measured: Floats, what: str) -> list[Finding]:
    """Wrong signs, units and order among signals that should follow the measured ones, such as desired positions."""
    seen = ~np.isnan(asked + measured).any(axis=1)
    if seen.sum() < 20:
        return []
    a, b = (values[seen] - values[seen].mean(axis=0) for values in (asked, measured))
    sizes, others = np.linalg.norm(a, axis=0), np.linalg.norm(b, axis=0)
    likeness = a.T @ b / (np.outer(sizes, others) + 1e-300)
    findings = []
    for joint, name in enumerate(names):
        as_labelled, best = likeness[joint, joint], int(np.argmax(likeness[joint]))
        if as_labelled < -0.9:
            findings.append(warn("wrong_sign", f"The {what} of {name} run against the measured ones."))
        elif (
            best != joint and likeness[joint, best] > 0.95 and 1 - as_labelled > 10 * (1 - likeness[joint, best]) + 0.01
        ):
            findings.append(
                warn("wrong_joint_order", f"The {what} of {name} are like those measured at {names[best]}.")
            )
        elif as_labelled > 0.9 and not 1 / 3 < (gain := float(sizes[joint] / others[joint])) < 3:
            findings.append(warn("wrong_unit", f"The {what} of {name} are {gain:.3g} times the measured ones.", gain))
    return findings
