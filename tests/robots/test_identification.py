"""Drives, payloads, links and slips, from logs whose truth is known, and from two real arms."""

import re
import warnings

import numpy as np
import pytest
import real_logs
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from synthetic_logs import DRIVES, NAMES, drive_torques, motion, recorded, stamps, write_arm

import jointwise as jw


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return jw.load_model(write_arm(tmp_path_factory.mktemp("arm")))


def codes(findings):
    return [finding.code for finding in findings]


def assert_physical(robot):
    drives = robot.drives
    for name in ("armature", "damping", "damping_backward", "friction", "friction_backward", "motor_friction"):
        assert (getattr(drives, name) >= 0).all()
    for body in robot.loaded.structure.description.bodies:
        low, middle, high = np.linalg.eigvalsh(body.inertia)
        assert body.mass >= 0
        assert low >= 0
        assert low + middle >= high - 1e-12


def test_drives_are_recovered_within_their_standard_errors(model):
    found = jw.identify(model, jw.RobotLog(**recorded(model)))
    assert found.what == "drives"
    assert found.after.relative_error < 0.01 < 0.2 < found.before.relative_error
    for name in ("armature", "damping", "damping_backward"):
        assert_allclose(getattr(found.robot.drives, name), DRIVES[name], rtol=0.05)
    truth = DRIVES | dict.fromkeys(("friction_backward", "friction_mean"), DRIVES["friction"])
    scores = np.array([(p.value - truth[p.name][NAMES.index(p.owner)]) / p.standard_error for p in found.parameters])
    assert 0.4 < np.sqrt(np.mean(scores**2)) < 2


def test_reversals_alone_do_not_split_the_dry_friction(model):
    time = stamps()
    q, v, a = motion(time)
    tau = jw.inverse_dynamics(model, q, v, a) + DRIVES["friction"] * np.sign(v)
    noise = np.random.default_rng(0).normal(size=(2, *q.shape))
    found = jw.identify(model, jw.RobotLog(time, q + 1e-5 * noise[0], tau + 0.01 * noise[1]), "drives")
    for own in (own for own in found.parameters if own.name.startswith("friction")):
        truth, is_mean = DRIVES["friction"][NAMES.index(own.owner)], own.name == "friction_mean"
        assert own.value == pytest.approx(truth, rel=0.01 if is_mean else 0.25)
        assert abs(own.value - truth) < 4 * own.standard_error < (0.1 if is_mean else 2) * truth


def test_stops_split_the_dry_friction(model):
    time = stamps()
    rate = np.pi / 2 * np.array([1, -1, 1, 1, -1, 1])
    phase = 2 * np.pi * np.clip(time[:, None] % 3 / 2, 0, 1)  # Two seconds of motion and one of rest, there and back.
    is_back = time[:, None] % 6 >= 3
    way, done = np.where(is_back, -rate, rate), (phase - np.sin(phase)) / (2 * np.pi)
    q, v, a = is_back * rate + way * done, way * (1 - np.cos(phase)) / 2, way * np.pi / 2 * np.sin(phase)
    tau = jw.inverse_dynamics(model, q, v, a) + np.where(v > 0, 3.0, 2.0) * np.tanh(v / 0.01)
    drives = jw.identify(model, jw.RobotLog(time, q, tau), "drives").robot.drives
    assert_allclose([drives.friction, drives.friction_backward], np.tile([[3.0], [2.0]], 6), rtol=0.03)


def test_a_robot_without_inertias_gets_links_and_no_payload(model, tmp_path):
    path = write_arm(tmp_path)
    path.write_text(re.sub("<inertial>.*?</inertial>", "", path.read_text()))
    log = jw.RobotLog(**recorded(model))
    with warnings.catch_warnings(action="ignore", category=jw.JointwiseWarning):
        bare = jw.load_model(path)
        found = jw.identify(bare, log)
    assert (found.what, found.robot.payload) == ("all", None)
    assert found.after.relative_error < 0.02
    assert codes(jw.check_log(bare, log)) == ["slips_not_checked"]


@pytest.mark.parametrize(("mass", "what"), [(0.5, "payload"), (3.0, None)])
def test_a_payload_is_recovered_within_2_percent(model, mass, what):
    loaded = model.with_payload("tool0", mass, [0.02, -0.01, 0.07], mass * np.array([0.002, 0.003, 0.002]))
    found = jw.identify(model, jw.RobotLog(**recorded(loaded, noise=0.02)), what)
    assert found.robot.payload.mass == pytest.approx(mass, rel=0.02)
    assert_allclose(found.robot.payload.center, [0.02, -0.01, 0.07], atol=0.005)
    assert_physical(found.robot)


@settings(max_examples=3)
@given(st.integers(0, 1000), st.sampled_from(["payload", "all"]))
def test_even_nonsense_gives_a_possible_robot_and_a_warning(model, seed, what):
    signals = recorded(model, stamps(4), seed)
    _, v, a = motion(signals["time"], seed)
    noise = np.random.default_rng(seed).normal(size=v.shape)
    found = jw.identify(model, jw.RobotLog(**signals | {"tau": noise - 3 * v - a}), what)
    assert_physical(found.robot)
    assert "poor_fit" in codes(found.findings)


def test_links_carry_over_to_another_motion(model):
    true = model.with_payload("l2", 1.5, [0.3, 0.05, 0]).with_payload("l4", 0.6, [0, 0.05, 0.03])
    found = jw.identify(model, jw.RobotLog(**recorded(true)), "all", validate=jw.RobotLog(**recorded(true, seed=1)))
    assert found.after.relative_error < 0.01
    assert ("l1", "mass") in {(own.owner, own.name) for own in found.undetermined}  # It only turns about the vertical.
    assert_physical(found.robot)


def test_the_scored_part_is_not_fitted(model):
    signals = recorded(model)
    signals["tau"][signals["time"] > 8.2, 0] += 5
    after = jw.identify(model, jw.RobotLog(**signals), "drives").after
    assert np.nanmean(after.error[after.time > 8.5, 0]) == pytest.approx(5, rel=0.02)


def test_a_joint_that_stands_still_is_listed_as_unidentified(model):
    time = stamps()
    q, v, a = (own * (np.arange(6) != 3) for own in motion(time))
    found = jw.identify(
        model, jw.RobotLog(time, q, jw.inverse_dynamics(model, q, v, a) + drive_torques(v, a)), "drives"
    )
    unknown = {own.name for own in found.undetermined if own.owner == "j4"}
    assert unknown == {"armature", "damping", "damping_backward", "friction", "friction_backward", "friction_mean"}


def test_an_arm_at_rest_is_accused_of_nothing_and_teaches_nothing(model):
    time = stamps(3)
    q = np.tile(motion(time)[0][0], (len(time), 1))
    tau = jw.inverse_dynamics(model.with_payload("tool0", 1.0), q, 0 * q, 0 * q)
    log = jw.RobotLog(time, q, tau + np.random.default_rng(0).normal(0, 0.1, q.shape))
    assert codes(jw.check_log(model, log)) == ["slips_not_checked"]
    assert any(own.code == "poor_fit" and "hardly moves" in own.message for own in jw.identify(model, log).findings)


def test_saturated_samples_and_holes_are_set_aside(model):
    signals = recorded(model, np.delete(stamps(), slice(300, 380)))
    top = np.quantile(np.abs(signals["tau"][:, 0]), 0.8)
    clipped = np.abs(signals["tau"][:, 0]) >= top
    signals["tau"][:, 0] = signals["tau"][:, 0].clip(-top, top)
    log = jw.RobotLog(**signals)
    robot = jw.identify(model, log, "drives").robot
    assert_allclose(robot.drives.damping, DRIVES["damping"], rtol=0.05)
    assert (jw.compare_torques(robot, log).saturated[:, 0] == clipped).all()


def test_currents_stand_in_for_torques(model):
    signals, motors = recorded(model), {"gear_ratio": 80, "torque_constant": 0.1, "coupling": {"j6": {"j5": 80}}}
    tau = signals.pop("tau")
    tau[:, 4] -= tau[:, 5]  # Motor 6 bears that much of joint 5's torque.
    log = jw.RobotLog(**signals, current=tau / 8)
    found = jw.identify(jw.Robot(model, jw.Drives(model, **motors)), log, "drives")
    assert_allclose(found.robot.drives.damping[:4], DRIVES["damping"][:4], rtol=0.05)
    with pytest.raises(jw.InputError, match="no torque constant"):
        jw.identify(model, log)


def test_errors_are_grouped_by_what_causes_them(model):
    time = stamps()
    (q, v, a), carried, warmth = motion(time), np.where(time < 6, 0.0, 2.0), np.tile(20 + 3 * time[:, None], 6)
    empty, full = (jw.inverse_dynamics(own, q, v, a) for own in (model, model.with_payload("tool0", 2.0)))
    tau = np.where(carried[:, None] > 0, full, empty)
    tau[:, 0] += 2 * np.tanh(v[:, 0] / 0.01)
    tau[:, 1] += 3 * (carried > 0)
    tau[:, 2] += 0.1 * warmth[:, 2]
    tau[:, 3] += 0.5 * np.abs(v[:, 3])
    log = jw.RobotLog(time, q, tau, payload=carried, temperature=warmth, status=np.where(time < 6, "ok", "late"))
    groups = jw.compare_torques(model, log).groups
    assert_allclose([own.mean[0] for own in groups["direction"][:2]], [2, -2], atol=0.15)
    assert_allclose([own.mean[1] for own in groups["payload"]], [0, 3], atol=0.1)
    assert {own.label: round(own.mean[1]) for own in groups["status"]} == {"ok": 0, "late": 3}
    for kind, joint, slope in (("temperature", 2, 0.1), ("speed", 3, 0.5)):
        assert_allclose(
            *zip(*((own.mean[joint], slope * own.level[joint]) for own in groups[kind]), strict=True), atol=0.02
        )


SWAP, FLIP = [0, 2, 1, 3, 4, 5], np.array([1, 1, -1, 1, 1, 1])


@pytest.mark.parametrize(
    ("slip", "code", "words"),
    [
        (lambda s: {"tau": s["tau"] * FLIP}, "wrong_sign", "The torques of j3"),
        (lambda s: {"tau": s["tau"] * FLIP, "q": s["q"] * FLIP}, "wrong_sign", "positions and torques of j3"),
        (lambda s: {"tau": s["tau"][:, SWAP], "q": s["q"][:, SWAP]}, "wrong_joint_order", "j2 and j3"),
        (lambda s: {"tau": s["tau"] * 1000}, "wrong_unit", "All torques"),
        (lambda s: {"q": s["q"] - [0, np.pi / 2, 0, 0, 0, 0]}, "wrong_zero", "j2 is not the model's: add 90 degrees"),
        (lambda s: {"q": np.degrees(s["q"])}, "wrong_unit", "in degrees"),
        (lambda s: {"q": s["q"] / (2 * np.pi)}, "wrong_unit", "in turns"),
        (lambda s: {"q_desired": s["q"] * FLIP}, "wrong_sign", "desired positions of j3"),
        (lambda s: {"tau": np.roll(s["tau"], 3, axis=0)}, "torque_delay", "later"),
    ],
)
def test_a_slip_is_named(model, slip, code, words):
    signals = recorded(model)
    (finding,) = jw.check_log(model, jw.RobotLog(**signals | slip(signals)))
    assert finding.code == code
    assert words in finding.message


def test_a_robot_on_a_wall_is_named_and_an_unknown_payload_is_not(model):
    wall = model.with_base(jw.se3_exp([0, 0, 0, np.pi / 2, 0, 0]))
    (finding,) = jw.check_log(model, jw.RobotLog(**recorded(wall)))
    assert (finding.code, finding.value) == ("wrong_gravity", pytest.approx(np.pi / 2, abs=0.03))
    assert not jw.check_log(model, jw.RobotLog(**recorded(model.with_payload("tool0", 5.0, [0, 0, 0.1]))))


def test_a_loaded_robot_on_the_ceiling_is_not_taken_for_a_wrong_zero(model):
    hung = model.with_payload("tool0", 2.0).with_base(jw.se3_exp([0, 0, 0, np.pi, 0, 0]))
    (finding,) = jw.check_log(model, jw.RobotLog(**recorded(hung)))
    assert (finding.code, finding.value) == ("wrong_gravity", pytest.approx(np.pi, abs=0.01))


def test_the_lwr_fitted_on_one_run_predicts_the_other(shared, tmp_path):
    results, error = real_logs.lwr(shared / "robots/logs", tmp_path)
    assert error < 0.03
    assert results.summary.verdict == "pass"
    assert_physical(jw.load_robot(tmp_path / "identified.toml"))


def test_newton_millimetres_are_named_though_friction_rules_the_torques(shared):
    robot = jw.load_robot(shared / "robots/logs/staubli_tx40/tx40_mdh_modified.urdf", drives=real_logs.TX40_DRIVES)
    log = jw.read_robot_log(shared / "robots/logs/staubli_tx40/excitation.csv", robot)
    (finding,) = jw.check_log(robot, jw.RobotLog(log.time, log.q, 1000 * log.tau), cutoff=20)
    assert (finding.code, finding.value) == ("wrong_unit", pytest.approx(1000, rel=0.25))


def test_the_tx40_predicts_its_last_third_with_the_published_friction(shared, tmp_path):
    results, error = real_logs.tx40(shared / "robots/logs", tmp_path)
    assert error < 0.13
    for damping in (results.robot.drives.damping, results.robot.drives.damping_backward):
        assert_allclose(damping[:4], real_logs.TX40_DAMPING, rtol=0.1)
    assert_physical(results.robot)
