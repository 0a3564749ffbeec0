"""A humanoid reaches forward and down with its mass centre above its planted feet. Can the floor bear that?"""

from pathlib import Path

import numpy as np

import jointwise as jw

DT, SECONDS = 0.01, 4.0
FEET = ("left_foot", "right_foot")
SOLE = [(x, y, -0.05) for x in (-0.09, 0.13) for y in (-0.045, 0.045)]  # m, in a foot's frame

model = jw.load_model(Path(__file__).with_name("humanoid.urdf.xacro"), floating=True)
bends = {"hip_pitch": -0.35, "knee": 0.7, "ankle_pitch": -0.35, "elbow": 0.8}
stance = model.default_q.copy()
for side in ("left", "right"):
    for joint, angle in bends.items():
        stance[model.coordinate_names.index(f"{side}_{joint}")] = angle
stance[2] -= jw.forward_kinematics(model, stance, FEET[0])[2, 3] + SOLE[0][2]  # Stand on z = 0.

# The feet count most, then balance, then the hand. The mass centre's height and the hand's orientation are free.
frames = [*(jw.TrackedFrame(foot, 100, 100) for foot in FEET), jw.TrackedFrame("right_hand", orientation=0)]
servo = jw.DifferentialIK(model, frames, DT, max_acceleration=10.0, center_of_mass_weight=(10, 10, 0))
targets = np.array([jw.forward_kinematics(model, stance, frame.name) for frame in frames])
balance = jw.center_of_mass(model, stance)

# The hand's target glides to the goal: a jump would be followed as hard as the limits allow, and could tip it over.
time = np.arange(0, SECONDS + 1, DT)
progress = (1 - np.cos(np.pi * np.minimum(time / SECONDS, 1))) / 2
hand, goal = targets[2, :3, 3].copy(), np.array([0.6, -0.1, 0.6])
q, v, steps = stance, np.zeros(model.nv), []
for share in progress:
    targets[2, :3, 3] = hand + share * (goal - hand)
    steps.append(servo.step(q, v, targets, center_of_mass=balance, posture=stance))
    q, v = steps[-1].q, steps[-1].v

positions, velocities = np.array([step.q for step in steps]), np.array([step.v for step in steps])
soles = [jw.FlatContact(foot, friction=0.6, corners=SOLE) for foot in FEET]
forces = jw.contact_dynamics(model, positions, velocities, np.gradient(velocities, DT, axis=0), soles)

print("time  hand to goal  mass centre off  left foot  right foot  to the edge of a sole")
for n in range(0, len(time), 50):
    left, right = forces.normal_force[n]
    away = np.linalg.norm(jw.forward_kinematics(model, positions[n], "right_hand")[:3, 3] - goal)
    print(
        f"{time[n]:4.1f}  {1000 * away:9.1f} mm  {1000 * steps[n].center_of_mass_error:12.3f} mm  "
        f"{left:7.1f} N  {right:8.1f} N  {1000 * forces.support_margin[n].min():6.1f} mm"
    )
print(f"The feet moved by {1000 * max(step.position_error[:2].max() for step in steps):.3f} mm at most.")
print("The floor bears it throughout." if forces.success.all() else forces.reason[~forces.success][0])
