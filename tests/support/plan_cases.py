"""Random tasks that are feasible by construction, and a judge of trajectories made of Pinocchio and coal."""

from dataclasses import dataclass

import numpy as np
from arms import draw, load_arm
from collision_cases import PinocchioHulls

import jointwise as jw
from jointwise.io.text.spreadsheets import write_csv

ACCELERATION = 10.0  # rad/s^2
_ROOM = 0.01  # m, that a task's own motion keeps
_SRDF = {"ur5": "ur_description/srdf/ur5.srdf", "panda": "panda_description/srdf/panda.srdf"}


def write_targets(path, poses, time=None):
    position, quaternion = jw.split_pose(poses)
    columns = zip(["x", "y", "z", "qx", "qy", "qz", "qw"], np.hstack([position, quaternion]).T, strict=True)
    write_csv(path, [*([] if time is None else [("time", np.asarray(time, float))]), *columns])
    return path


@dataclass
class RandomTask:
    poses: np.ndarray
    settings: dict


class Bench:
    """One arm, as jointwise and as Pinocchio read it."""

    def __init__(self, name, shared_robots, example_robots, pin, coal, folder):
        self.model, self.frame, self.path = load_arm(name, shared_robots, example_robots)
        self.pin, self.coal, self.folder = pin, coal, folder
        self.srdf = example_robots / _SRDF[name] if name in _SRDF else None
        self.scene = jw.load_collision_scene(self.model, self.srdf)
        (no_rules := folder / "empty.srdf").write_text('<robot name="arm"/>')
        self.peer = PinocchioHulls(pin, coal, self.path, no_rules, example_robots.parents[1])
        self.arm = np.flatnonzero(jw.jacobian(self.model, draw(self.model, 1)[0], self.frame).any(axis=0))

    def task(self, number):
        """Joint moves and lines by turns, with a payload and boxes, and with a start in half of each."""
        rng, is_linear = np.random.default_rng(number), number % 2 == 1
        payload = rng.uniform(0, 2)
        loaded = self.model.with_payload(self.frame, payload)
        while True:
            witness, corners = (self._lines if is_linear else self._moves)(rng)
            if witness is None or not self.scene.check_segment(witness[:-1], witness[1:], _ROOM / 2).free.all():
                continue
            between = np.linspace(witness[:-1], witness[1:], 20)
            if (
                np.abs(jw.inverse_dynamics(loaded, between, 0 * between, 0 * between)) < 0.8 * loaded.effort_limit
            ).all():
                break
        settings = {"frame": self.frame, "srdf": self.srdf, "linear": is_linear, "payload": payload, "feedback": False}
        settings |= {"max_acceleration": ACCELERATION, "obstacles": self._boxes(rng, witness, corners)}
        if number % 4 >= 2:
            settings["start"] = witness[0]
        if is_linear and number % 3 == 0:
            settings["blend"] = 0.005
        return RandomTask(jw.forward_kinematics(self.model, corners, self.frame), settings)

    def plan(self, task):
        return jw.plan(self.path, write_targets(self.folder / "targets.csv", task.poses), **task.settings)

    def _draw(self, rng, count):
        q = np.tile(self.model.default_q, (count, 1))
        q[:, self.arm] = rng.uniform(self.model.lower.clip(-np.pi), self.model.upper.clip(max=np.pi), q.shape)[
            :, self.arm
        ]
        return q

    def _moves(self, rng):
        """Two to five targets anywhere, and between each two a configuration that the planner is not told of."""
        q = [self._draw(rng, 1)[0]]
        for _ in range(2 * rng.integers(1, 5)):
            choices = self._draw(rng, 30)
            q.append(choices[self.scene.check_segment(q[-1], choices, _ROOM).free.argmax()])
        return np.array(q), np.array(q[::2])

    def _lines(self, rng):
        """One to three lines of 10 to 40 cm, with turns of up to 1 rad, followed by Newton's method in Pinocchio."""
        pin, model, data = self.pin, self.peer.model, self.peer.data
        frame, q = model.getFrameId(self.frame), self.peer.configurations(self.model, self._draw(rng, 1)[0])
        rows, corners = [q.copy()], [0]
        for _ in range(rng.integers(1, 4)):
            pin.framesForwardKinematics(model, data, q)
            first = data.oMf[frame].copy()
            shift, turn = (v / np.linalg.norm(v) for v in rng.normal(size=(2, 3)))
            shift, turn = shift * rng.uniform(0.1, 0.4), turn * rng.uniform(0, 1)
            for share in np.linspace(0, 1, 81)[1:]:
                goal = pin.SE3(first.rotation @ pin.exp3(share * turn), first.translation + share * shift)
                for _ in range(4):
                    matrix = pin.computeFrameJacobian(model, data, q, frame)
                    pin.forwardKinematics(model, data, q)
                    error = pin.log6(pin.updateFramePlacement(model, data, frame).actInv(goal)).vector
                    q = q + matrix.T @ np.linalg.solve(matrix @ matrix.T + 1e-14 * np.eye(6), error)
                is_inside = ((q > model.lowerPositionLimit + 0.01) & (q < model.upperPositionLimit - 0.01))[
                    self.arm
                ].all()
                if np.abs(error).max() > 1e-8 or np.abs(q - rows[-1]).max() > 0.1 or not is_inside:
                    return None, None
                rows.append(q.copy())
            corners.append(len(rows) - 1)
        witness = np.array(rows)[:, : self.model.nq]
        return witness, witness[corners]

    def _boxes(self, rng, witness, corners):
        """Up to four, near where the arm would be on the direct moves, and clear of the task's own motion."""
        boxes = []
        for _ in range(40):
            move, share = rng.integers(len(corners) - 1), rng.uniform(0.2, 0.8)
            q = (1 - share) * corners[move] + share * corners[move + 1]
            position = jw.forward_kinematics(self.model, q, self.frame)[:3, 3] + rng.normal(0, 0.15, 3)
            turn, size = rng.normal(size=4), rng.uniform(0.03, 0.35, 3)
            scene = self.scene.with_obstacle("box", jw.Box(*size), jw.make_pose(position, turn))
            if len(boxes) < 4 and scene.check_segment(witness[:-1], witness[1:], _ROOM / 2).free.all():
                quaternion = (turn / np.linalg.norm(turn)).tolist()
                boxes.append(
                    {
                        "name": f"box{len(boxes)}",
                        "box": size.tolist(),
                        "position": position.tolist(),
                        "quaternion": quaternion,
                    }
                )
        return boxes

    def loaded(self, task):
        """Pinocchio's model with the payload."""
        pin, model = self.pin, self.peer.model.copy()
        frame = model.frames[model.getFrameId(self.frame)]
        mass = pin.Inertia(task.settings["payload"], np.zeros(3), np.zeros((3, 3)))
        model.appendBodyToJoint(frame.parentJoint, mass, frame.placement)
        model.armature[self.arm] = self.model.armature[self.arm]
        return model

    def judge(self, task, result):
        """At 10 kHz: the largest share of any limit, the least distance found, and the largest miss of a target, m."""
        pin, model, arm = self.pin, self.loaded(task), self.arm
        motion, data = result.trajectory.sample(10_000), model.createData()
        q = self.peer.configurations(self.model, motion.q)
        # The rates come from the positions alone.
        v = np.gradient(q, 1e-4, axis=0)
        a = np.diff(q, 2, axis=0, prepend=q[:1], append=q[-1:]) / 1e-8
        tau = np.array([pin.rnea(model, data, *row) for row in zip(q, v, a, strict=True)])
        tau += model.damping * v + model.friction * np.tanh(v / 0.01)
        middle, half = (
            (model.upperPositionLimit + model.lowerPositionLimit) / 2,
            (model.upperPositionLimit - model.lowerPositionLimit) / 2,
        )
        shares = [(q - middle) / half, v / model.velocityLimit, a / ACCELERATION, tau / model.effortLimit]
        misses = []
        for time, pose in zip(result.target_times, task.poses, strict=True):
            pin.framesForwardKinematics(model, data, self.peer.configurations(self.model, result.trajectory.at(time).q))
            misses.append(np.abs(data.oMf[model.getFrameId(self.frame)].homogeneous - pose)[:3, 3].max())
        return np.abs(np.array(shares)[..., arm]).max(), self._least_distance(task, result.scene.pairs, q), max(misses)

    def _least_distance(self, task, pairs, q):
        """A sample is skipped only where a pair's last distance shows that it cannot have closed since."""
        pin, coal, model, data = self.pin, self.coal, self.peer.model, self.peer.data
        items = self.peer.shapes.geometryObjects
        links = [model.frames[item.parentFrame].name for item in items]
        names = [f"{a}[{links[:i].count(a)}]" if links.count(a) > 1 else a for i, a in enumerate(links)]
        shapes = {
            name: (item.geometry, item.parentJoint, item.placement) for name, item in zip(names, items, strict=True)
        }
        for box in task.settings["obstacles"]:
            shapes[box["name"]] = coal.Box(*box["box"]), 0, pin.XYZQUATToSE3([*box["position"], *box["quaternion"]])
        levers = {}
        for name, (shape, joint, placement) in shapes.items():
            shape.computeLocalAABB()
            reach = np.linalg.norm(placement.act(shape.aabb_center)) + shape.aabb_radius
            levers[name] = np.zeros(model.nv)
            while joint:
                levers[name][joint - 1] = reach
                reach, joint = reach + np.linalg.norm(model.jointPlacements[joint].translation), model.parents[joint]
        travel, least = np.cumsum(np.abs(np.diff(q, axis=0, prepend=q[:1])), axis=0), np.inf
        request = coal.DistanceRequest()
        for first, second in pairs:
            closing, row = travel @ ((levers[first] + levers[second]) * (levers[first] * levers[second] == 0)), 0
            while row < len(q) and least > 0:
                pin.forwardKinematics(model, data, q[row])
                placed = []
                for shape, joint, placement in (shapes[first], shapes[second]):
                    pose = data.oMi[joint] * placement
                    placed += [shape, coal.Transform3s(pose.rotation, pose.translation)]
                distance = coal.distance(*placed, request, coal.DistanceResult())
                least, row = min(least, distance), max(row + 1, closing.searchsorted(closing[row] + distance))
        return least
