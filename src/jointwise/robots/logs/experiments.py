"""The experiment to run next: a motion or a set of poses that tells most, and the standard errors that it gives."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ...base.arrays import Flags, Floats
from ...base.errors import InputError
from ...dynamics.inverse import inertial_regressor
from ..setup.robot import Robot
from ..setup.torques import joint_torques
from ..timing.limits import Bounds
from .calibration import geometry_columns
from .estimation import INERTIAL, moving_links
from .samples import drive_columns, drive_terms

RATE = 50.0  # Hz: of torques whose errors are independent
_WAVES, _TRIES, _SAMPLES = 8, 500, 250
_USED = 0.8  # Of each limit.
_CANDIDATES = 4000


@dataclass(frozen=True, eq=False)
class Excitation:
    """Sines about a pose, under a window with which they begin and end at rest."""

    centre: Floats
    weights: Floats  # (2 waves, nv)
    duration: float

    def __call__(self, time: Floats) -> Floats:
        """q, v, a and the jerk, (4, n, nv)."""
        orders = np.arange(-2, _WAVES + 3)
        window = sum(
            share * np.eye(len(orders), _WAVES, -3 - shift)
            for shift, share in enumerate([1 / 16, -1 / 4, 3 / 8, -1 / 4, 1 / 16], -2)
        )
        rates, series = (
            2j * np.pi * orders / self.duration,
            window @ (self.weights[:_WAVES] + 1j * self.weights[_WAVES:]),
        )
        motion = np.array([(np.exp(np.outer(time, rates)) * rates**order @ series).real for order in range(4)])
        motion[0] += self.centre
        return motion


class Designer:
    """`is_free` judges poses, (n, nq). `moving` are the joints to use, and `noise` is that of their torques, (nv,)."""

    def __init__(
        self, bounds: Bounds, moving: list[int], is_free: Callable[[Floats], Flags], noise: Floats, seed: int
    ) -> None:
        self.robot, self.bounds, self.moving, self.is_free, self.noise = bounds.robot, bounds, moving, is_free, noise
        self.random, model, drives = np.random.default_rng(seed), bounds.robot.model, bounds.robot.drives
        links = moving_links(model)
        self._entries = (10 * np.array(links)[:, None] + np.arange(10)).ravel()
        self.labels = [f"{drives.names[joint]}.{kind}" for kind, joint in drive_terms(drives)]
        self.labels += [f"{model.body_names[link]}.{name}" for link in links for name in INERTIAL]
        masses = np.maximum(model.inertial_parameters[links, 0], 0.01 * model.total_mass)
        of_links = (masses[:, None] * 0.2 ** np.repeat([0, 1, 2], [1, 3, 6])).ravel()
        self.priors = np.r_[[10 * noise[joint] for _, joint in drive_terms(drives)], of_links]

    def errors(self, excitation: Excitation) -> Floats:
        """The standard error of each of `labels`, over its prior's."""
        q, v, a, _ = excitation(np.linspace(0, excitation.duration, _SAMPLES))
        links = inertial_regressor(self.robot.model, q, v, a)[..., self._entries]
        rows = (
            np.concatenate([drive_columns(self.robot.drives, v, a), links], axis=2) * self.priors / self.noise[:, None]
        )
        rows = rows[:, self.moving].reshape(-1, len(self.priors))
        return np.sqrt(
            np.diag(np.linalg.inv(rows.T @ rows * RATE * excitation.duration / _SAMPLES + np.eye(rows.shape[1])))
        )

    def allowed(self, wanted: Excitation) -> Excitation | None:
        """Each joint as wide as its limits allow; and all narrower, until torques and collisions do too."""
        model, time, stated = self.robot.model, np.linspace(0, wanted.duration, 2 * _SAMPLES), self.bounds.stated
        q, *rates = wanted(time)
        room = np.where(q > wanted.centre, model.upper - wanted.centre, wanted.centre - model.lower).clip(1e-9, np.pi)
        sizes = [room, *(stated[kind] for kind in ("velocity", "acceleration", "jerk"))]
        used = np.max(
            [np.abs(x / size).max(axis=0) for x, size in zip((q - wanted.centre, *rates), sizes, strict=True)], axis=0
        )
        weights = wanted.weights * _USED / used.clip(1e-12) * np.isin(np.arange(model.nv), self.moving)
        for share in 0.75 ** np.arange(6):
            q, v, a, _ = (found := Excitation(wanted.centre, share * weights, wanted.duration))(time)
            if (np.abs(joint_torques(self.robot, q, v, a)) < 0.9 * stated["torque"]).all() and self.is_free(q).all():
                return found
        return None

    def at_random(self, centre: Floats, duration: float) -> Excitation:
        for _ in range(200):
            if found := self.allowed(Excitation(centre, self.random.normal(size=(2 * _WAVES, len(centre))), duration)):
                return found
        raise InputError("no motion about the start is free and within the limits", "Give a start with more room.")

    def excitation(self, centre: Floats, duration: float) -> Excitation:
        """By random steps that are kept if they lessen the product of the standard errors."""
        best = min(
            (self.at_random(centre, duration) for _ in range(10)), key=lambda one: np.log(self.errors(one)).sum()
        )
        least = np.log(self.errors(best)).sum()
        for step in np.geomspace(1, 0.2, _TRIES):
            change = self.random.normal(0, step, best.weights.shape) * best.weights.std(axis=0)
            change *= self.random.random(len(centre)) < 0.3
            other = self.allowed(Excitation(centre, best.weights + change, duration))
            if other and (cost := np.log(self.errors(other)).sum()) < least:
                best, least = other, cost
        return best


def design_poses(
    robot: Robot,
    moving: list[int],
    is_free: Callable[[Floats], Flags],
    centre: Floats,
    count: int,
    noise: float,
    seed: int,
) -> tuple[Floats, dict[str, float]]:
    """Poses, each in turn the one that adds most; and the standard errors, if positions are measured with `noise`."""
    model, random = robot.model, np.random.default_rng(seed)
    q = np.tile(centre, (_CANDIDATES, 1))
    low, high = np.maximum(model.lower, centre - np.pi), np.minimum(model.upper, centre + np.pi)
    q[:, moving] = random.uniform(0.95 * low + 0.05 * high, 0.05 * low + 0.95 * high, q.shape)[:, moving]
    if len(q := q[is_free(q)]) < count:
        raise InputError(f"only {len(q)} of {_CANDIDATES} random poses are free", "Ask for fewer, or check the cell.")
    labels, columns = geometry_columns(robot, q)
    covariance, chosen = 0.01**2 * np.eye(len(labels)), list[int]()
    for _ in range(count):
        spreads = columns @ covariance @ columns.swapaxes(1, 2) + noise**2 * np.eye(3)
        gains = np.linalg.det(spreads / noise**2)
        gains[chosen] = 0
        chosen.append(best := int(gains.argmax()))
        seen = columns[best] @ covariance
        covariance -= seen.T @ np.linalg.solve(spreads[best], seen)
    order = [chosen.pop(0)]
    while chosen:  # Each followed by the nearest.
        order.append(chosen.pop(int(np.linalg.norm(q[chosen] - q[order[-1]], axis=1).argmin())))
    return q[order], dict(zip(labels, np.sqrt(np.diag(covariance)).tolist(), strict=True))
