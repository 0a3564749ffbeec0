"""`check`: its agreement with `plan`, a planted fault of each kind, and the tables that people really have."""

import csv
import json

import numpy as np
import pytest
from differential_cases import EXAMPLES
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from typer.testing import CliRunner

import jointwise as jw
from jointwise.cli.main import make_app
from jointwise.robots.motions.samples import Samples

ARM = EXAMPLES.parents[1] / "shared/data/robots/kuka_iiwa14/iiwa14_spheres_collision.urdf"
HUMANOID, G = EXAMPLES / "humanoid.urdf.xacro", 9.81
BENT = np.array([0.2, 0.6, -0.3, 1.4, 0.4, 1.0, -0.5])
FEET = ("left_foot", "right_foot")


def write(path, model, time, q, prefix="q_", digits=12, **more):
    columns = {"time": time} | {prefix + name: q[:, n] for n, name in enumerate(model.coordinate_names)} | more
    with path.open("w", newline="") as stream:
        csv.writer(stream).writerows([columns, *np.column_stack(list(columns.values())).round(digits).tolist()])
    return path


def failures(result):
    return {finding.code.removesuffix("_limit") for finding in result.summary.findings if finding.severity == "fail"}


@pytest.fixture(scope="module")
def arm(shared):
    return jw.load_model(ARM)


def swing(arm, joint=0, size=0.3, rate=2.0):
    time = np.arange(1001) / 500
    return time, BENT + np.outer(size * np.sin(rate * time), np.eye(arm.nq)[joint])


@pytest.mark.parametrize("config", [{}, {"max_acceleration": 40.0, "payload": 3.0, "limits": {"effort": 120.0}}])
def test_check_agrees_with_plan_on_its_output(arm, tmp_path, config):
    poses = jw.forward_kinematics(arm, [BENT, BENT + 0.4, BENT - 0.3], "iiwa_link_ee")
    np.savetxt(tmp_path / "t.csv", np.hstack(jw.split_pose(poses)), delimiter=",", header="x,y,z,qx,qy,qz,qw")
    plan = jw.plan(ARM, tmp_path / "t.csv", out=tmp_path / "plan", config=config, start=BENT, frame="iiwa_link_ee")
    found = jw.check_motion(ARM, tmp_path / "plan/trajectory.csv", config=tmp_path / "plan/summary.json")
    assert plan.success and found.summary.verdict == plan.summary.verdict and found.slow_down == 1
    for name in plan.checks.keys() - {"path_position", "path_orientation"}:
        assert found.checks[name].status == plan.checks[name].status, name
        assert found.checks[name].margin == pytest.approx(
            plan.checks[name].margin, abs=0.01 * abs(plan.checks[name].value), nan_ok=True
        ), name
    misses = np.abs(found.tau - plan.trajectory.at(found.time).tau)  # Differences round off the jumps in jerk.
    assert np.percentile(misses, 99) < 0.005 * np.abs(found.tau).max()


BALL = {"sphere": 0.02, "position": [0.0, 0.0, 0.0]}


@pytest.mark.parametrize(
    ("fault", "config", "slow_down"),
    [
        ("position", {"limits": {"upper": {"iiwa_joint_1": 0.45}}}, 1),
        ("velocity", {"limits": {"velocity": 0.5}}, 0.6 / 0.5),
        ("acceleration", {"max_acceleration": 0.3}, 2),
        ("jerk", {"max_jerk": 0.3}, 2),
        ("tool_speed", {"max_tool_speed": 0.05}, None),
        ("workspace", {"workspace": {"upper": [9, 0.1, 9]}}, 1),
        ("torque", {"limits": {"effort": {"iiwa_joint_2": 1.0}}}, np.inf),
    ],
)
def test_a_planted_fault_of_an_arm_is_found(arm, tmp_path, fault, config, slow_down):
    path = write(tmp_path / "m.csv", arm, *swing(arm))
    assert not failures(jw.check_motion(ARM, path, feedback=False))
    found = jw.check_motion(ARM, path, config=config, feedback=False)
    assert failures(found) == {fault} and "That is line" in found.summary.findings[0].message
    assert slow_down is None or found.slow_down == pytest.approx(slow_down, rel=1e-3)


def test_the_slowing_that_mends_a_torque_is_the_least(arm, tmp_path):
    time, q = swing(arm, 0, 0.2, 8.0)
    peak = np.abs(jw.check_motion(ARM, write(tmp_path / "m.csv", arm, time, q), feedback=False).tau[:, 0]).max()
    config = {"limits": {"effort": {arm.coordinate_names[0]: peak / 4}}, "feedback": False}
    factor = jw.check_motion(ARM, tmp_path / "m.csv", config=config).slow_down
    assert factor == pytest.approx(2, rel=0.012)  # The first joint carries no weight.
    assert jw.check_motion(ARM, write(tmp_path / "m.csv", arm, time * factor, q), config=config).success


def test_an_obstacle_between_two_samples_is_found(arm, tmp_path):
    q = BENT + np.outer([-1.5, -0.5, 0.5, 1.5], np.eye(7)[0])
    ball = BALL | {"position": jw.forward_kinematics(arm, BENT, "iiwa_link_ee")[:3, 3].tolist()}
    found = jw.check_motion(ARM, write(tmp_path / "m.csv", arm, np.arange(4.0), q), obstacles=[ball], feedback=False)
    assert failures(found) == {"clearance"} and 1 < found.checks["clearance"].time < 2
    assert "samples_sparse" in {finding.code for finding in found.summary.findings}


def test_degrees_rounding_and_noise_give_the_clean_result(arm, tmp_path):
    time, q = swing(arm)
    config = {"max_acceleration": 1.3, "max_jerk": 2.6, "feedback": False}
    clean = jw.check_motion(ARM, write(tmp_path / "m.csv", arm, time, q), config=config)
    noisy = q + np.random.default_rng(0).normal(0, 1e-5, q.shape)
    assert "acceleration" in failures(jw.check_motion(ARM, write(tmp_path / "m.csv", arm, time, noisy), config=config))
    for values, options, more in (
        (np.degrees(q), {"prefix": ""}, {}),
        (q, {"digits": 5}, {}),
        (noisy, {}, {"cutoff": 2}),
    ):
        found = jw.check_motion(ARM, write(tmp_path / "m.csv", arm, time, values, **options), config=config | more)
        assert found.checks["acceleration"].value == pytest.approx(1.2, rel=0.04)
        assert_allclose(found.tau[100:-100], clean.tau[100:-100], atol=0.12)


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.floats(0.5, 20), st.integers(3, 9), st.integers(0, 99))
def test_a_peak_is_never_overstated_whatever_the_rounding_and_the_clock(rate, digits, seed):
    time = np.cumsum(np.random.default_rng(seed).uniform(0.001, 0.003, 400))
    samples = Samples(jw.planar_chain([1.0]), time, np.sin(rate * time).round(digits)[:, None], 0.5 * 10.0**-digits)
    for order in (1, 2, 3):
        assert samples.peaks(order)[0][0] <= rate**order * (1 + 1e-9)
    assert samples.peaks(1)[0][0] > 0.9 * rate


@pytest.fixture(scope="module")
def humanoid():
    return jw.load_model(HUMANOID, floating=True)


def standing(model, lean=0.0, bend=0.3, count=201):
    """With both soles flat on the floor, under the origin. `lean` is at the ankles; both may vary."""
    q, column = np.tile(model.default_q, (count, 1)), model.coordinate_names.index
    for side in ("left", "right"):
        for joint, value in ("hip_pitch", -bend), ("knee", 2 * bend), ("ankle_pitch", -bend - lean), ("elbow", 0.2):
            q[:, column(f"{side}_{joint}")] = value
    base = np.linalg.inv(jw.forward_kinematics(model, q, "left_foot"))
    q[:, :3], q[:, 3:7] = jw.split_pose(jw.make_pose([0, 0.1, 0.05]) @ base)
    return np.arange(count) / 100, q


def judged(tmp_path, model, time, q, columns=None, **settings):
    return jw.check_motion(HUMANOID, write(tmp_path / "m.csv", model, time, q, **columns or {}), **settings)


def test_a_robot_that_stands_carries_its_weight_at_any_floor_height(humanoid, tmp_path):
    time, q = standing(humanoid)
    for height, settings_given in (0, {}), (0.03, {"floor": 0.03}), (-0.8, {}):
        found = judged(tmp_path, humanoid, time, q + height * np.eye(humanoid.nq)[2], **settings_given)
        assert found.success and found.loads.feasible.all() and all(flags.all() for flags in found.contacts.values())
        assert_allclose(found.loads.force.sum(axis=1), [[0, 0, humanoid.total_mass * G]] * len(q), atol=1e-4)
        ahead = jw.center_of_mass(humanoid, q[0])[0]
        assert found.checks["balance"].value == pytest.approx(0.1 - abs(ahead), abs=1e-5)


def test_a_planted_fault_on_the_floor_is_found(humanoid, tmp_path):
    time, still = standing(humanoid)
    x, z = np.eye(humanoid.nq)[[0, 2]]
    fast, touching = {"limits": {"velocity": 50.0, "effort": 1e4}}, {f"contact_{foot}": np.ones(201) for foot in FEET}
    sway, drop = (
        standing(humanoid, 0.01 * np.sin(6 * time))[1],
        standing(humanoid, 0, 0.5 + 0.15 * np.sin(20 * time))[1],
    )
    for expected, q, columns, options in [
        ({"balance"}, standing(humanoid, 0.2)[1], {}, {}),
        ({"friction"}, sway, {}, {"friction": 0.01}),
        ({"torque"}, still, {}, {"limits": {"effort": {"left_knee": 1.0, "right_knee": 1.0}}}),
        ({"floor"}, still - 0.02 * z, {}, {}),
        ({"support"}, still + 0.05 * z, {}, {}),
        ({"support"}, still + np.outer(0.2 * time, x), {}, {}),
        ({"support", "stance"}, still + 0.05 * z, touching, {}),
        ({"support", "stance"}, still + np.outer(0.2 * time, x), touching, {}),
        ({"balance"}, still, touching | {"contact_left_foot": np.zeros(201)}, {}),
    ]:
        assert failures(judged(tmp_path, humanoid, time, q, columns, **options)) == expected
    found = judged(tmp_path, humanoid, time, drop, **fast)
    assert "pulling" in failures(found) and 1.3 < found.slow_down < 4
    assert judged(tmp_path, humanoid, time * found.slow_down, drop, **fast).success
    assert not judged(tmp_path, humanoid, time * found.slow_down / 1.03, drop, **fast).success


def test_a_robot_in_free_fall_needs_no_foot(humanoid, tmp_path):
    time, q = standing(humanoid, count=41)
    q[:, 2] += 0.02 + G / 2 * time * (0.4 - time)
    assert judged(tmp_path, humanoid, time, q, floor=0).loads.feasible.all()


def test_a_quadruped_is_carried_by_its_four_feet(example_robots, tmp_path):
    path = example_robots / "go2_description/urdf/go2.urdf"
    model = jw.load_model(path, floating=True)
    q = np.tile([*model.default_q[:7], *[0, 0.8, -1.6] * 4], (10, 1))
    q[:, 2] = 0.022 - jw.forward_kinematics(model, q[0], "FL_foot")[2, 3]
    found = jw.check_motion(path, write(tmp_path / "m.csv", model, np.arange(10) / 50, q))
    assert found.success and len(found.contacts) == 4
    assert_allclose(found.loads.force[..., 2], model.total_mass * G / 4, rtol=0.15)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda text: text.replace("time", "clock"), "no column 'time'"),
        (lambda text: text.replace("q_left_knee", "q_left_kne"), "Did you mean 'left_knee'"),
        (lambda text: text.replace("q_root_qx", "tilt"), "q_root_qx"),
        (lambda text: text.replace("contact_left_foot", "contact_left_fot"), "names no frame"),
        (lambda text: text.replace(",1.0\n", ",0.5\n", 1), "Give 0 or 1"),
        (lambda text: "\n".join(text.split("\n")[:3]) + "\n", "only 2 rows"),
    ],
)
def test_a_bad_table_is_named(humanoid, tmp_path, change, words):
    path = write(tmp_path / "m.csv", humanoid, *standing(humanoid, count=10), contact_left_foot=np.ones(10))
    path.write_text(change(path.read_text()))
    with pytest.raises(jw.InputError, match=words):
        jw.check_motion(HUMANOID, path)


def test_the_command_writes_its_results_and_fails_with_status_1(humanoid, tmp_path):
    for lean, status in (0.0, 0), (0.2, 1):
        path = write(tmp_path / "m.csv", humanoid, *standing(humanoid, lean, count=20))
        ran = CliRunner().invoke(
            make_app("check"), ["check", str(HUMANOID), str(path), "--floating", "--out", str(tmp_path / "out")]
        )
        assert ran.exit_code == status and ("tip over" in ran.output) == status
        assert {file.name for file in (tmp_path / "out").glob("[!.]*")} == {"report.html", "summary.json", "loads.csv"}
        assert json.loads((tmp_path / "out/summary.json").read_text())["metrics"]["feasible"] == 1 - status
