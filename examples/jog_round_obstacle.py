"""Jog an arm sideways at a ball. The stick stays over, and the arm slides round the ball without touching it."""

from pathlib import Path

import numpy as np

import jointwise as jw

DT, CLEARANCE = 0.005, 0.02  # s, m

model = jw.load_model(Path(__file__).with_name("arm.urdf.xacro"))
q, v = np.array([-0.6, 0.6, 0.0, 1.4, 0.0, 1.14, 0.0]), np.zeros(model.nv)
start = jw.forward_kinematics(model, q, "tool")[:3, 3]

ball = start + np.array([0.0, 0.3, -0.05])
scene = jw.load_collision_scene(model).with_obstacle("floor", jw.HalfSpace())
scene = scene.with_obstacle("ball", jw.Sphere(0.1), jw.make_pose(ball))
servo = jw.DifferentialIK(model, "tool", DT, max_acceleration=8.0, scene=scene, clearance=CLEARANCE)

stick = [0.0, 0.15, 0.0, 0.0, 0.0, 0.0]  # m/s and rad/s, in the world's axes
path = []
print("time  tool, m                 status  scale  held back by")
for tick in range(1201):
    step = servo.step(q, v, twists=stick)
    q, v = step.q, step.v  # A robot would be sent one of these.
    path.append(q)
    if tick % 100 == 0:
        x, y, z = jw.forward_kinematics(model, q, "tool")[:3, 3]
        limits = ", ".join(sorted({kind for kind, _ in step.active_limits}))
        print(f"{tick * DT:4.1f}  {x:6.3f} {y:6.3f} {z:6.3f}    {step.status:7} {step.scale:5.2f}  {limits}")

print(f"The least clearance was {1000 * scene.clearance(path).min():.1f} mm; {1000 * CLEARANCE:.0f} mm were asked for.")
