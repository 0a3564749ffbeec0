"""How well `compare` predicts two real arms, and recovers the truth of synthetic logs."""

import sys
import tempfile
from pathlib import Path

import numpy as np
from common import OPENSIM_CASES, print_row

import jointwise as jw

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests/support"))
import real_logs
from synthetic_logs import recorded, write_arm

DRAWS = 20


def real(folder):
    logs = OPENSIM_CASES.parent / "robots" / "logs"
    for what, target in (("none", ""), ("drives", ""), ("all", "3%")):
        print_row(f"KUKA LWR, run 2 from run 1, identify {what}", f"{real_logs.lwr(logs, folder, what)[1]:.1%}", target)
    results, error = real_logs.tx40(logs, folder)
    print_row("TX40, last third from the others", f"{error:.1%}", "13%")
    dampings = np.array([results.robot.drives.damping[:4], results.robot.drives.damping_backward[:4]])
    worst = np.abs(dampings / real_logs.TX40_DAMPING - 1).max()
    print_row("TX40, viscous friction of joints 1 to 4, worst direction", f"{worst:.1%}", "10%")


def synthetic(folder):
    model, masses, offsets = jw.load_model(write_arm(folder)), [], []
    for seed in range(DRAWS):
        random = np.random.default_rng(seed)
        mass = random.uniform(0.5, 5)
        loaded = model.with_payload("tool0", mass, random.uniform(-0.05, 0.05, 3))
        found = jw.identify(model, jw.RobotLog(**recorded(loaded, seed=seed, noise=0.02)), "payload")
        masses.append(abs(found.robot.payload.mass / mass - 1))
        q, true = random.uniform(-2, 2, (100, 6)), random.normal(0, 0.003, 6)
        noise = jw.se3_exp(random.normal(size=(100, 6)) * np.repeat([5e-5, 1e-4], 3))
        poses = jw.forward_kinematics(model, q + true, "tool0") @ noise
        offsets.append(np.abs(jw.calibrate(model, q, poses).joint_offsets - true).max())
    print_row(f"Synthetic payload, worst of {DRAWS}", f"{max(masses):.2%}", "2%")
    print_row(f"Synthetic joint offsets, worst of {DRAWS}", f"{max(offsets) * 1000:.3f} mrad", "0.1 mrad")


if __name__ == "__main__":
    print_row("Case", "Error", "Target")
    print_row("---", "---", "---")
    with tempfile.TemporaryDirectory() as scratch:
        real(Path(scratch))
        synthetic(Path(scratch))
