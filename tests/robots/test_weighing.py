"""A payload among wrong links, slips that are real, and the calibration of geometry."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.ndimage import gaussian_filter1d
from synthetic_logs import drive_torques, motion, recorded, stamps, write_arm
from walkers import codes

import jointwise as jw
from jointwise.robots.logs.samples import take_samples
from jointwise.robots.logs.weighing import weigh


@pytest.fixture(scope="module")
def arm(tmp_path_factory):
    return jw.load_model(write_arm(tmp_path_factory.mktemp("arm")))


def worn_logs(model, seed, mass):
    """With and without a payload. Links are 10 to 20% off, the noise is coloured, and friction grows with the load."""
    rng, description = np.random.default_rng(seed), model.structure.description

    def off(shape=()):
        return 1 + rng.uniform(0.1, 0.2, shape) * rng.choice([-1, 1], shape)

    bodies = (replace(b, mass=float(b.mass * off()), center=tuple(b.center * off(3))) for b in description.bodies)
    true, logs = jw.Model(replace(description, bodies=tuple(bodies))), []
    for n, plant in enumerate((true.with_payload("tool0", mass, rng.normal(0, 0.03, 3)), true)):
        q, v, a = motion(time := stamps(), 2 * seed + n)
        tau = jw.inverse_dynamics(plant, q, v, a)
        tau += drive_torques(v, a) + np.tanh(v / 0.01) * (0.02 * np.abs(tau) + 0.3 * np.exp(-((v / 0.2) ** 2)))
        noise = gaussian_filter1d(rng.normal(size=q.shape), 10, axis=0)
        logs.append(jw.RobotLog(time, q, tau + 0.02 * tau.std(axis=0) * noise / noise.std()))
    return logs


def test_the_payloads_interval_holds_among_wrong_links_and_an_unloaded_log_narrows_it(arm):
    robot, found = jw.Robot(arm, frame="tool0"), []
    for seed, mass in enumerate(np.random.default_rng(0).uniform(1, 5, 200)):
        loaded, bare = (take_samples(robot, log, log._motion(4.0)) for log in worn_logs(arm, seed, mass))
        weights = (weigh(robot, loaded, other, False) for other in (None, bare))
        found.append([(abs(w.mass - mass) < 1.96 * w.standard_error, 1.96 * w.standard_error / mass) for w in weights])
    assert np.mean(found, axis=0)[:, 0].min() >= 0.9
    assert np.quantile(found, 0.9, axis=0)[1, 1] < 0.05


def test_wrong_links_do_not_become_a_payload(arm):
    for seed in range(3):
        loaded, bare = worn_logs(arm, seed, 2.8)
        assert jw.identify(arm, bare).payload is None
        assert "payload_unknown" in codes(jw.identify(arm, bare, "payload"))
        found = jw.identify(arm, loaded, unloaded=bare)
        assert (found.payload, found.robot.payload.mass) == pytest.approx((2.8, 2.8), rel=0.03)


def test_dead_channels_large_offsets_and_poor_joints_are_named(arm):
    signals = recorded(arm)
    tau, rng, last = signals.pop("tau"), np.random.default_rng(0), np.arange(6) == 5
    dead = np.where(last & (rng.random((len(tau), 1)) < 0.9), 0, tau)
    assert [
        f.message[:16] for f in jw.check_log(arm, jw.RobotLog(**signals, tau=dead)) if f.code == "dead_channel"
    ] == ["The torque of j6"]
    assert jw.identify(arm, jw.RobotLog(**signals, tau=tau + 184 * last)).status == "poor_fit"
    drifting = tau + np.outer(np.sin(5 * signals["time"]), last * tau.std(axis=0))
    assert "joint_poorly_predicted" in codes(jw.identify(arm, jw.RobotLog(**signals, tau=drifting)))


def test_a_finger_that_is_not_in_the_log_is_not_swapped(shared, example_robots):
    urdf = example_robots / "panda_description/urdf/panda.urdf"
    found = jw.compare(urdf, shared / "robots/logs/franka_panda/excitation.csv", identify="all")
    assert not [code for code in codes(found.summary) if code.startswith("wrong")]
    assert found.identification.after.relative_error < 0.01


def test_a_real_ur5_is_calibrated_and_other_tools_read_it(shared, example_robots, pin, tmp_path):
    folder, urdf = shared / "robots/logs/ur5_laser", example_robots / "ur_description/urdf/ur5_robot.urdf"
    found = jw.compare(
        urdf, folder / "fit.csv", validate=folder / "test.csv", config=folder / "robot.toml", out=tmp_path
    )
    rows = np.loadtxt(folder / "test.csv", delimiter=",", skiprows=1)
    q, robot, theirs = (
        np.radians(rows[:, :6]),
        jw.load_robot(tmp_path / "identified.toml"),
        pin.buildModelFromUrdf(str(tmp_path / "calibrated.urdf")),
    )
    poses, data = jw.forward_kinematics(robot.model, q, robot.frame), theirs.createData()
    error = np.linalg.norm(poses[:, :3, 3] - rows[:, 6:] / 1000, axis=1).mean()
    assert error == pytest.approx(found.summary.metrics["calibration"]["validation"]["mean"])
    assert error < 0.00013
    nominal = jw.load_robot(urdf, folder / "robot.toml")
    for row, pose in zip(q, poses, strict=True):
        pin.framesForwardKinematics(theirs, data, row)
        assert_allclose(data.oMf[theirs.getFrameId(robot.frame)].homogeneous, pose, atol=1e-9)
        branches = jw.solve_ik_all(robot.model, robot.frame, pose).q
        assert np.abs(np.sin((branches - row) / 2)).max(axis=1).min() < 1e-6
        assert len(branches) == len(
            jw.solve_ik_all(nominal.model, nominal.frame, jw.forward_kinematics(nominal.model, row, nominal.frame)).q
        )


def test_synthetic_geometry_and_compliance_are_found(arm):
    rng, description = np.random.default_rng(1), arm.structure.description
    joints = (replace(j, in_parent=j.in_parent @ jw.se3_exp(rng.normal(0, 0.001, 6))) for j in description.joints)
    true, q, still = jw.Model(replace(description, joints=tuple(joints))), rng.uniform(-2, 2, (300, 6)), np.zeros(6)
    sagged = q - [0, 1e-4, 2e-4, 0, 0, 0] * jw.inverse_dynamics(arm, q, still, still)
    rigid, soft = (
        jw.calibrate(arm, q, jw.forward_kinematics(true, x, "tool0")[:, :3, 3] + rng.normal(0, 2e-6, (300, 3)))
        for x in (q, sagged)
    )
    assert (rigid.after[0] < 4.5e-6, rigid.compliance) == (True, {})
    assert [soft.compliance["j2"], soft.compliance["j3"]] == pytest.approx([1e-4, 2e-4], rel=0.02)
