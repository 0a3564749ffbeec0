"""One fit of a robot's drives, payload or links to measured torques. The torques are linear in all of them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...base.arrays import Floats
from ...base.errors import InputError
from ...dynamics.inverse import inertial_regressor
from ...kinematics.poses import forward_kinematics, jacobian
from ...model.model import Model
from ...numerics.averages import rms
from ...numerics.transforms import invert
from ..setup.corrections import with_bodies
from ..setup.drives import Drives
from ..setup.robot import Payload, Robot
from .consistent_fit import BodyPrior, body_of, made_real, parameters_of, pseudo_inertia, solve_consistent
from .samples import Samples, drive_columns, drive_terms, gear_losses, predicted

INERTIAL = ("mass", "mx", "my", "mz", "ixx", "ixy", "iyy", "ixz", "iyz", "izz")
_MOST_ROWS = 40_000
_BATCHES = 40  # Stretches of the log whose mean errors are taken as independent.
_ASYMMETRY = 0.5  # How much friction is expected to differ between the directions, before the log is seen.
_AT_REST = 0.3  # How far the mean torque at rest may be from the model's, as a share of the dry friction.
_DRY = ("friction", "friction_backward", "offset")
_REST_ONLY = np.array([1.0, -1.0, -1.0])  # A change of those three that leaves a moving joint's torque as it is.
_FRICTION_SPEEDS = 0.01 * 2.0 ** np.arange(-6, 4.1, 0.5)


@dataclass(frozen=True)
class Parameter:
    """One identified number, in SI units."""

    owner: str  # A joint, a body, "payload", "base" or "tool".
    name: str
    value: float
    standard_error: float
    before: float  # What the robot had.
    determined: bool  # If not, the log cannot tell it from others, or not at all, and the value leans on `before`.


def _holder(robot: Robot) -> str:
    """The frame that holds the payload, or would."""
    return (robot.payload.frame if robot.payload else None) or robot.frame


def can_carry(robot: Robot) -> bool:
    """Whether a joint moves the payload's frame."""
    return bool(jacobian(robot.model, robot.model.default_q, _holder(robot)).any())


def payload_columns(robot: Robot, samples: Samples) -> Floats:
    """(n, nv, 10): the torque of each inertial parameter of a payload, about its frame and in that frame's axes."""
    model = robot.model
    frame = model.structure.compiled.frames[model.structure.frame(_holder(robot))]
    if not can_carry(robot):
        raise InputError(f"no joint moves the frame {frame.name!r}", "Name the tool's frame in the setting frame.")
    first = 10 * model.body_names.index(frame.body)
    to_body = np.array([parameters_of(frame.pose @ pseudo_inertia(unit) @ frame.pose.T) for unit in np.eye(10)]).T
    return inertial_regressor(model, samples.q, samples.v, samples.a)[..., first : first + 10] @ to_body


def _payload_parameters(robot: Robot) -> Floats:
    if not robot.payload:
        return np.zeros(10)
    model = robot.model
    frame = model.structure.compiled.frames[model.structure.frame(_holder(robot))]
    added = (robot.loaded.inertial_parameters - model.inertial_parameters)[model.body_names.index(frame.body)]
    return parameters_of(invert(frame.pose) @ pseudo_inertia(added) @ invert(frame.pose).T)


def moving_links(model: Model) -> list[int]:
    """The moving bodies that have a mass, and those that a joint moves and that carry no other with one."""
    leader: dict[str, str] = {}
    for joint in model.structure.joints:
        if joint.velocity_names or joint.parent in leader:
            leader[joint.child] = joint.child if joint.velocity_names else leader[joint.parent]
    heavy = {body.name for body in model.structure.description.bodies if body.name in leader and body.mass}
    chosen = heavy | (set(leader.values()) - {leader[name] for name in heavy})
    return [index for index, name in enumerate(model.body_names) if name in chosen]


class Estimation:
    """The unknowns are the drives' terms, the payload's ten parameters, and ten for each link: those asked for."""

    def __init__(self, robot: Robot, samples: Samples, by_current: bool, parts: set[str]) -> None:
        self.robot, self.samples, self.by_current = robot, samples.thinned(_MOST_ROWS), by_current
        model, drives, samples = robot.model, robot.drives, self.samples
        self.terms = drive_terms(drives) if "drives" in parts else []
        self.dry = {j: [self.terms.index((dry, j)) for dry in _DRY] for kind, j in self.terms if kind == "offset"}
        self.has_payload, self.links = "payload" in parts, moving_links(model) if "links" in parts else []
        self.torque = np.nan_to_num(rms(samples.measured))
        if len(samples.time) < 50:
            raise InputError("the log has too few torques to identify anything", "Record for longer.")
        if not self.torque.any():
            raise InputError("the logged torques are all zero", "Check that the robot reports them.")
        self.torque = np.maximum(self.torque, 0.01 * self.torque.max())
        self.heaviest = float(np.nan_to_num(samples.carried).max())

        # Typical sizes, which say what a weak prior is, and what a large standard error.
        places = np.array([forward_kinematics(model, samples.q[0], name)[:3, 3] for name in model.body_names])
        reach = max(float(np.linalg.norm(np.ptp(places, axis=0))), 0.1)
        mass = float(self.torque.max()) / (9.81 * reach)
        rates = {"armature": np.maximum(rms(samples.a), 0.5), "damping": np.maximum(rms(samples.v), 0.2)}
        sizes = [
            self.torque[joint] / next((rate[joint] for word, rate in rates.items() if word in kind), 1.0)
            for kind, joint in self.terms
        ]
        self.labels = [(drives.names[joint], kind) for kind, joint in self.terms]
        before = [getattr(drives, kind)[joint] for kind, joint in self.terms]
        blocks = [(model.body_names[link], model.inertial_parameters[link], False) for link in self.links]
        self.bodies: list[BodyPrior] = []
        for name, stated, is_payload in [("payload", _payload_parameters(robot), True)] * self.has_payload + blocks:
            known = stated[0] > 0 and not is_payload
            prior = made_real(stated, *((0.02 * mass, 0.02 * reach) if known else (mass, 0.1 * reach)))
            self.bodies.append(BodyPrior(len(before), prior, 1.0 if known else 0.1))
            radius = np.sqrt(np.trace(pseudo_inertia(prior)[:3, :3]) / prior[0])
            sizes += (prior[0] * radius ** np.repeat([0, 1, 2], [1, 3, 6])).tolist()
            before += stated.tolist()
            self.labels += [(name, entry) for entry in INERTIAL]
        self.before, self.sizes = np.array(before), np.array(sizes)
        self.positive = np.zeros(len(before), dtype=bool)
        self.positive[: len(self.terms)] = [kind != "offset" for kind, _ in self.terms]

    def solve(self) -> tuple[Robot, list[Parameter]]:
        """Each round takes the joints' weights, the friction's onset and the gears' losses from the one before."""
        robot, noise, x = self.robot, 0.1 * self.torque, self.sizes
        start = np.where(self.positive, np.maximum(self.before, 0.1 * self.sizes), self.before)
        for body in self.bodies:
            start[body.entries] = body.parameters
        for last in (False, False, True):
            information, pull = self._normal_equations(robot, noise)
            ridge = np.diag(1 / (3 * np.maximum(self.sizes, np.abs(self.before))) ** 2)
            ridge[len(self.terms) :] = 0
            symmetry = self._symmetry(x)
            x, covariance = solve_consistent(
                information + ridge + symmetry, pull + ridge @ self.before, start, self.positive, self.bodies
            )
            x[self.positive & (x < 1e-3 * np.sqrt(np.abs(np.diag(covariance))))] = 0.0
            robot = self._robot(x, robot.drives)
            if not last:
                robot, noise = self._refined(robot)
        return robot, self._parameters(x, information, covariance)

    def _parameters(self, x: Floats, information: Floats, covariance: Floats) -> list[Parameter]:
        """With each joint's mean dry friction, which the log tells far better than that of either direction.

        Only the torque at rest tells a difference between the directions from an offset, and a joint at rest holds
        any torque within its dry friction. That error does not average out, so it is added to those of the fit.
        """
        same = np.eye(len(x))
        views, labels, at_rest = list(same), list(self.labels), np.zeros((len(x), self.robot.model.nv))
        for joint, entries in reversed(self.dry.items()):
            mean = same[entries[:2]].mean(axis=0)
            at_rest[entries, joint] = _AT_REST * (mean @ x) * _REST_ONLY
            views.insert(entries[2], mean)
            labels.insert(entries[2], (self.labels[entries[2]][0], "friction_mean"))
        view = np.array(views)

        def errors(of: Floats) -> Floats:
            biases = view @ of @ information @ at_rest
            return np.sqrt(np.abs(np.diag(view @ of @ view.T)) + (biases**2).sum(axis=1))

        scale = np.outer(self.sizes, self.sizes)
        determined = errors(np.linalg.inv(information * scale + same) * scale) < 0.1 * view @ self.sizes
        columns = (view @ x, errors(covariance), view @ self.before, determined)
        return [
            Parameter(*label, *rest)
            for label, *rest in zip(labels, *(column.tolist() for column in columns), strict=True)
        ]

    def _normal_equations(self, latest: Robot, noise: Floats) -> tuple[Floats, Floats]:
        model, count = self.robot.model, len(self.before)
        stated = self.robot._with(drives=_changed(self.robot, friction_speed=latest.drives.friction_speed))
        if self.has_payload:
            empty = replace(self.samples, carried=np.full(len(self.samples.time), np.nan))
            known = predicted(stated._with(payload=None), empty, False)
        else:
            known = predicted(stated, self.samples, False)
        if self.by_current:
            known = known + gear_losses(latest, self.samples, predicted(latest, self.samples, False))
        remainder, in_known = self.samples.measured - known, self.before.copy()
        in_known[len(self.terms) : len(self.terms) + 10 * self.has_payload] = 0
        gram, chunk = np.zeros((count + 1, count + 1)), max(2**21 // (model.nv * 10 * len(model.body_names)), 16)
        for first in range(0, len(remainder), chunk):
            part = self.samples.rows(slice(first, first + chunk))
            blocks = [drive_columns(latest.drives, part.v, part.a)] if self.terms else []
            if self.has_payload:
                share = part.carried[:, None, None] / self.heaviest if self.heaviest else 1.0
                blocks.append(payload_columns(self.robot, part) * share)
            if self.links:
                entries = (10 * np.array(self.links)[:, None] + np.arange(10)).ravel()
                blocks.append(inertial_regressor(model, part.q, part.v, part.a)[..., entries])
            rows = np.concatenate([*blocks, remainder[first : first + chunk, :, None]], axis=-1) / noise[:, None]
            rows = rows[~np.isnan(part.measured)]
            gram += rows.T @ rows
        # Near zero speed the direction is in doubt, so a sample may err by the whole dry friction. Weighed like the
        # others, a few such samples would decide how friction splits between the directions.
        dry = (latest.drives.friction + latest.drives.friction_backward) / 2
        for joint, entries in self.dry.items():
            along = gram[:, entries] @ _REST_ONLY
            if (weight := along[entries] @ _REST_ONLY) > 1e-10 * gram[entries[2], entries[2]]:
                gram -= np.outer(along, along) / weight * dry[joint] ** 2 / (dry[joint] ** 2 + noise[joint] ** 2)
        return gram[:-1, :-1], gram[:-1, -1] + gram[:-1, :-1] @ in_known

    def _symmetry(self, x: Floats) -> Floats:
        """The prior that friction is much alike both ways. What is left of a difference goes to the offset."""
        prior = np.zeros((len(x), len(x)))
        for back, (kind, joint) in enumerate(self.terms):
            if kind.endswith("_backward"):
                pair = [self.terms.index((kind.removesuffix("_backward"), joint)), back]
                spread = _ASYMMETRY * max(x[pair].mean(), 0.01 * self.sizes[back])
                prior[np.ix_(pair, pair)] = np.array([[1, -1], [-1, 1]]) / spread**2
        return prior

    def _robot(self, x: Floats, drives: Drives) -> Robot:
        robot, values = self.robot, {"friction_speed": drives._stated.get("friction_speed", {})}
        for (kind, joint), value in zip(self.terms, x.tolist(), strict=False):
            values.setdefault(kind, dict(robot.drives._stated.get(kind, {})))[drives.names[joint]] = value
        bodies = [body_of(self.labels[body.first][0], x[body.entries]) for body in self.bodies]
        if self.has_payload:
            parameters = bodies.pop(0)
            robot = robot._with(payload=Payload(parameters.mass, parameters.center, parameters.inertia, _holder(robot)))
        model = with_bodies(robot.model, {body.name: body for body in bodies}) if bodies else robot.model
        return robot._with(model=model, drives=_changed(robot, **values))

    def _refined(self, robot: Robot) -> tuple[Robot, Floats]:
        """With the onset of dry friction that fits each joint best; and each joint's noise.

        Errors in neighbouring samples are alike, so the noise is that which would scatter the means of whole
        stretches as much as they do scatter.
        """
        samples, drives = self.samples, robot.drives
        residual = samples.measured - predicted(robot, samples, self.by_current)
        noise, onsets = self.torque.copy(), dict(self.robot.drives._stated.get("friction_speed", {}))
        for joint, name in enumerate(drives.names):
            seen = ~np.isnan(residual[:, joint])
            if seen.sum() < _BATCHES:
                continue
            left, v = residual[seen, joint], samples.v[seen, joint]
            if self.terms and name not in onsets:
                dry = np.where(v > 0, drives.friction[joint], drives.friction_backward[joint])
                bare = left + dry * np.tanh(v / drives.friction_speed[joint])
                fits = [_without_friction(bare, v, speed) for speed in _FRICTION_SPEEDS]
                best = int(np.argmin([fit @ fit for fit in fits]))
                if fits[best] @ fits[best] < 0.97 * np.sum(_without_friction(bare, v, 0.01) ** 2):
                    onsets[name], left = float(_FRICTION_SPEEDS[best]), fits[best]
            batches = np.array([batch.sum() / np.sqrt(len(batch)) for batch in np.array_split(left, _BATCHES)])
            noise[joint] = max(rms(batches), rms(left), 1e-3 * self.torque[joint])
        return robot._with(
            drives=_changed(robot, friction_speed=drives._stated.get("friction_speed", {}) | onsets)
        ), noise


def _without_friction(torque: Floats, v: Floats, onset: float) -> Floats:
    columns = np.column_stack([np.tanh(v / onset), np.abs(np.tanh(v / onset)), v, np.abs(v), np.ones(len(v))])
    return torque - columns @ np.linalg.lstsq(columns.T @ columns, columns.T @ torque, rcond=None)[0]


def _changed(robot: Robot, **values: Any) -> Drives:
    return Drives(robot.model, **robot.drives._arguments() | values)
