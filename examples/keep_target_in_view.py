"""A task of one's own: a camera on the tool keeps looking at a part, wherever the tool is sent."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

import jointwise as jw


@dataclass
class LookAt(jw.Task):
    """A frame's z axis points at a point of the world. The error is the difference of two unit vectors."""

    frame: str
    point: np.ndarray
    weight: float = 1.0  # 1/rad

    def error(self, model, q):
        pose = jw.forward_kinematics(model, q, self.frame)
        ray = self.point - pose[:3, 3]
        return pose[:3, 2] - ray / np.linalg.norm(ray)

    def jacobian(self, model, q):  # Optional: without it, finite differences are used.
        pose, twist = jw.forward_kinematics(model, q, self.frame), jw.jacobian(model, q, self.frame)
        ray = self.point - pose[:3, 3]
        across = np.eye(3) - np.outer(ray, ray) / (ray @ ray)
        return np.cross(twist[3:].T, pose[:3, 2]).T + across @ twist[:3] / np.linalg.norm(ray)


model = jw.load_model(Path(__file__).with_name("arm.urdf.xacro"))
look = LookAt("tool", np.array([0.5, 0.0, 0.0]))

start = [0.0, 0.6, 0.0, 1.4, 0.0, 1.14, 0.0]
solution = jw.solve_ik(model, "tool", [0.45, -0.2, 0.35], start, match="position", tasks=[look])
print(f"Pose IK: {solution.status}, and the view is {np.linalg.norm(look.error(model, solution.q)):.0e} rad off.")

servo = jw.DifferentialIK(model, jw.TrackedFrame("tool", orientation=0), 0.005, max_acceleration=8.0, tasks=[look])
q, v, worst = solution.q, np.zeros(model.nv), 0.0
for y in np.linspace(-0.2, 0.2, 800):
    step = servo.step(q, v, jw.make_pose([0.45, y, 0.35]))
    q, v, worst = step.q, step.v, max(worst, step.task_error[0])
print(f"Differential IK: over a pass of 0.4 m, the view is at most {np.degrees(worst):.2f} degrees off.")
