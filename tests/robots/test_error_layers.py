"""Calibration from tool poses, and the blame for an error planted in one layer."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from synthetic_logs import columns_of, controlled, motion, recorded, stamps, write_arm, write_log

import jointwise as jw

OFFSETS = np.array([3, -2, 4, 1.5, -2.5, 2]) * 1e-3
INNER = OFFSETS * [0, 1, 1, 1, 1, 0]
BASE, TOOL = jw.se3_exp([0.004, -0.003, 0.002, 0.002, -0.003, 0.01]), jw.se3_exp([0.002, 0.001, 0.12, 0.01, 0.02, 0])


@pytest.fixture(scope="module")
def arm(tmp_path_factory):
    return write_arm(tmp_path_factory.mktemp("arm"))


@pytest.fixture(scope="module")
def model(arm):
    return jw.load_model(arm)


def measured(model, q, base=None, tool=None):
    """With noise of 0.05 mm and 0.1 mrad."""
    noise = np.random.default_rng(1).normal(size=(len(q), 6)) * np.repeat([5e-5, 1e-4], 3)
    base, tool = (np.eye(4) if own is None else own for own in (base, tool))
    return base @ jw.forward_kinematics(model, q, "tool0") @ tool @ jw.se3_exp(noise)


def poses(count=100):
    return np.random.default_rng(0).uniform(-2, 2, (count, 6))


def test_joint_offsets_are_recovered_within_a_tenth_of_a_milliradian(model):
    found = jw.calibrate(model, poses(), measured(model, poses() + OFFSETS))
    assert_allclose(found.joint_offsets, OFFSETS, atol=1e-4)
    assert_allclose([found.base, found.tool], [np.eye(4)] * 2)
    assert {own.owner for own in found.parameters if not own.determined} == {"base", "tool", "j1", "j6"}
    assert found.after[0] < 1.2e-4 < 1e-3 < found.before[0]
    scores = [(own.value - true) / own.standard_error for own, true in zip(found.parameters[12:], OFFSETS, strict=True)]
    assert 0.3 < np.std(scores) < 2


@pytest.mark.parametrize("base", [BASE, jw.se3_exp([2, -1, 0.5, 1.2, 0.4, 2.5])], ids=["near", "a tracker's frame"])
@pytest.mark.parametrize("has_rotations", [True, False])
def test_base_tool_and_offsets_are_recovered_together(model, base, has_rotations):
    seen = measured(model, poses() + INNER, base, TOOL)
    found = jw.calibrate(model, poses(), seen if has_rotations else seen[:, :3, 3])
    assert_allclose(found.joint_offsets, INNER, atol=1e-4)
    assert_allclose(found.base, base, atol=1e-4)
    part = np.s_[:, :] if has_rotations else np.s_[:, 3]
    assert_allclose(found.tool[part], TOOL[part], atol=1e-4)


@pytest.mark.parametrize("twist", [[0, 0, 0.1, 0, 0, 0], [0, 0, 0, 0, 0, 2.5], [0] * 6])
def test_exact_poses_of_a_tool_that_is_only_shifted_or_only_turned(model, twist):
    found = jw.calibrate(model, poses(), jw.forward_kinematics(model, poses(), "tool0") @ jw.se3_exp(twist))
    turned = jw.se3_exp([0, 0, 0, 0, 0, found.joint_offsets[5]])  # The tool's z is the last joint's axis.
    assert_allclose(turned @ found.tool, jw.se3_exp(twist), atol=1e-6)
    assert_allclose(found.joint_offsets[:5], 0, atol=1e-6)


def test_poses_show_a_wrong_sign(model):
    found = jw.calibrate(model, poses(30) * [1, 1, 1, -1, 1, 1], measured(model, poses(30)))
    assert ["j4" in own.message for own in found.findings if own.code == "wrong_sign"] == [True]


def test_slow_late_poses_are_put_on_the_clock_and_the_written_robot_is_calibrated(arm, model, tmp_path):
    time = stamps()
    columns = columns_of({"pose": measured(model, motion(time - 0.023)[0] + INNER, BASE, TOOL)})
    columns = {label: np.where(np.arange(len(time)) % 5, np.nan, own) for label, own in columns.items()}
    log = write_log(tmp_path / "log.csv", columns_of({"time": time, "q": motion(time)[0]}) | columns)
    results = jw.compare(arm, log, out=tmp_path, mount={"position": [0.001, 0, 0]}, joint_offsets={"j2": 0.001})
    assert results.calibration.delay == pytest.approx(0.023, abs=1e-4)
    robot = jw.load_robot(tmp_path / "identified.toml")
    truth = BASE @ jw.forward_kinematics(model, poses() + INNER, "tool0") @ TOOL
    assert_allclose(jw.forward_kinematics(robot.model, poses(), robot.frame), truth, atol=2e-4)


def run(model, fault):
    """A simulated arm under feedback, logged at 250 Hz."""
    time = np.arange(4000) / 1000
    desired = motion(time, pace=2.6 if fault == "too fast" else 0.8)
    wanted = jw.forward_kinematics(model, desired[0], "tool0")
    if fault == "wrong tool in the planner":
        wanted = wanted @ jw.se3_exp([0, 0, 0.004, 0, 0, 0])
    plant = model.with_payload("tool0", 1.0) if fault == "payload" else model
    q, tau = controlled(plant, model, desired, time, late=8 * (fault == "late set points"))
    signals = {
        "time": time,
        "q": q,
        "tau": tau,
        "q_desired": desired[0],
        "tau_command": tau * (1.25 if fault == "weak drives" else 1),
        "pose": measured(model, q + OFFSETS * (fault == "offsets")),
        "pose_desired": wanted,
    }
    return jw.RobotLog(**{name: values[::4] for name, values in signals.items()})


@pytest.mark.parametrize(
    ("fault", "layer"),
    [
        ("none", None),
        ("offsets", "geometry"),
        ("wrong tool in the planner", "trajectory"),
        ("too fast", "trajectory"),
        ("payload", "model"),
        ("late set points", "control"),
        ("weak drives", "control"),
    ],
)
def test_an_error_in_one_layer_is_blamed_on_that_layer_alone(model, fault, layer):
    log = run(model, fault)
    found = jw.split_error(model, log)
    assert found.blamed == layer
    assert [own.code for own in found.findings] == [f"{layer}_error"] * bool(layer)
    shifts = np.nansum([own.tool_error[:, :3] for own in found.layers.values()], axis=0)
    assert_allclose(shifts, (log.pose - log.pose_desired)[:, :3, 3], atol=1e-9)
    if fault == "late set points":
        assert found.lag == pytest.approx(0.008, abs=5e-4)


def test_a_lag_stays_with_control_though_the_model_lacks_friction(model):
    signals = recorded(model)
    layers = jw.split_error(model, jw.RobotLog(**signals, q_desired=motion(signals["time"] + 0.004)[0])).layers
    assert min(layers["control"].excess, layers["model"].excess) > 1
    assert np.isnan(layers["model"].position)


def test_a_layer_without_signals_is_not_checked(model):
    time = stamps(3)
    found = jw.split_error(model, jw.RobotLog(time, motion(time)[0], q_desired=motion(time + 0.01)[0]))
    assert [name for name, own in found.layers.items() if not np.isnan(own.excess)] == ["control"]
