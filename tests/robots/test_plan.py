"""`jointwise plan`, from files to files."""

import json
from types import SimpleNamespace

import numpy as np
import pytest
from arms import load_arm
from browser import opened
from commands import command
from conftest import peer
from numpy.testing import assert_allclose
from plan_cases import Bench, write_targets

import jointwise as jw
from jointwise.demo import arm_log
from jointwise.demo.arm import FRAME, write_arm_task

pytestmark = pytest.mark.filterwarnings("ignore::jointwise.JointwiseWarning")
DOWN = "1,0,0,0"
UNSEEN = "--waive", "collisions"  # For the robots whose meshes are not at hand.
HEADER = "x,y,z,qx,qy,qz,qw"
TWO = f"{HEADER}\n0.45,-0.35,0.2,{DOWN}\n0.5,0.35,0.2,{DOWN}\n"


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    out = tmp_path_factory.mktemp("demo")
    status, printed = command("demo", "arm", "--out", out)
    assert status == 0 and "Verdict: pass" in printed
    return out


@pytest.fixture
def run(tmp_path):
    robot = write_arm_task(tmp_path).robot

    def run(targets, *options, config="", robot=robot, frame=FRAME):
        (tmp_path / "targets.csv").write_text(targets)
        (tmp_path / "config.toml").write_text(config)
        files = (tmp_path / "targets.csv", "--config", tmp_path / "config.toml", "--out", out := tmp_path / "out")
        status, printed = command("plan", robot, *files, "--frame", frame, *options)
        summary = json.loads((out / "summary.json").read_text()) if status < 2 else None
        codes = summary and [finding["code"] for finding in summary["findings"]]
        return SimpleNamespace(status=status, printed=printed, summary=summary, codes=codes, out=out)

    return run


def read_trajectory(out):
    table = np.genfromtxt(out / "trajectory.csv", delimiter=",", names=True)
    return table["time"], *(
        np.column_stack([table[name] for name in table.dtype.names if name.startswith(f"{kind}_")])
        for kind in ("q", "v", "a", "tau")
    )


def test_the_demo_writes_a_consistent_trajectory(demo):
    time, q, v, a, tau = read_trajectory(demo)
    summary = json.loads((demo / "summary.json").read_text())
    assert_allclose(np.diff(time), 1e-3)
    assert_allclose(np.gradient(q, time, axis=0), v, atol=1e-4)
    assert_allclose(np.gradient(v, time, axis=0), a, atol=0.07)  # Half a step of the jerk limit.
    assert not v[[0, -1]].any() and not a[-1].any() and 7.9 < np.abs(a).max() <= 8
    assert (np.abs(tau) <= [150, 150, 150, 28, 28, 28]).all()
    tool = jw.forward_kinematics(jw.load_model(demo / "inputs/arm.urdf"), q, FRAME)[:, :3, 3]
    passed = np.column_stack([np.interp(summary["metrics"]["target_times"], time, column) for column in tool.T])
    assert_allclose(passed, np.loadtxt(demo / "inputs/targets.csv", delimiter=",", skiprows=1)[:, :3], atol=1e-5)
    assert summary["metrics"]["detours"] == [3]
    assert summary["metrics"]["checks"]["bus_power"]["status"] == "not_checked"


def test_a_summary_repeats_its_run(demo, tmp_path):
    inputs = (demo / "inputs/arm.urdf", demo / "inputs/targets.csv")
    assert command("plan", *inputs, "--config", demo / "summary.json", "--out", tmp_path)[0] == 0
    assert (tmp_path / "trajectory.csv").read_text() == (demo / "trajectory.csv").read_text()


def test_the_report_draws_without_a_network(demo):
    with opened(demo / "report.html") as page:
        text = page.run("document.body.innerText")
        assert page.run("document.querySelectorAll('.plot svg').length") > 20
        assert not page.errors and len(page.requests) == 1
    assert all(title in text for title in ("Margins", "Branches", "Feedback", "What a pass does not certify"))


WALLS = """
[[obstacles]]
name = "pole"
cylinder = { radius = 0.03, length = 3 }
position = [0.475, 0, 0]
"""
# Only the base may turn, and only within a half turn, so that nothing leads round the pole.
STIFF = """
start = [-0.9, -1.2, 1.5, -1.9, -1.57, 0]
locked = { upper_arm_joint = -1.2, elbow = 1.5, wrist_1_joint = -1.9, wrist_2_joint = -1.57, wrist_3_joint = 0 }
limits = { lower = { shoulder_joint = -1.5 }, upper = { shoulder_joint = 1.5 } }
[[obstacles]]
name = "pole"
cylinder = { radius = 0.03, length = 3 }
position = [-0.55, -0.1, 0]
"""


@pytest.mark.parametrize(
    ("targets", "options", "config", "code", "words"),
    [
        (TWO + f"2,0,0.2,{DOWN}\n", [], "", "target_unreachable", ["At target 3", "out of the arm's reach", "line 4"]),
        (TWO + f"2,0,0.2,{DOWN}\n", ["--linear"], "", "target_unreachable", ["At target 3"]),
        (
            TWO + f"-0.5,-0.35,0.2,{DOWN}\n",
            ["--linear"],
            "collisions = false",
            "path_singularity",
            ["from target 2 to target 3"],
        ),
        (TWO, ["--linear"], WALLS, "path_blocked", ["from target 1 to target 2", "'pole'"]),
        (TWO + f"0.475,0,0.2,{DOWN}\n", [], WALLS, "target_blocked", ["At target 3", "'pole'"]),
        (TWO, ["--payload", "60"], "", "cannot_hold", ["At target 1", "60 kg", "effort limit"]),
    ],
    ids=["unreachable", "unreachable line", "singular", "blocked line", "blocked target", "heavy"],
)
def test_an_impossible_task_exits_with_1_and_names_place_and_cause(run, targets, options, config, code, words):
    result = run(targets, *options, config=config)
    assert (result.status, result.summary["verdict"], result.codes[0]) == (1, "fail", code)
    assert all(word in result.printed for word in words), result.printed
    assert (result.out / "report.html").exists() and not (result.out / "trajectory.csv").exists()


def test_a_joint_move_with_no_way_round_is_blocked(run, tmp_path):
    goal = jw.forward_kinematics(jw.load_model(tmp_path / "arm.urdf"), [[0.9, -1.2, 1.5, -1.9, -1.57, 0]], FRAME)
    result = run(write_targets(tmp_path / "goal.csv", goal).read_text(), config=STIFF)
    assert (result.status, result.codes[0]) == (1, "path_blocked")
    assert "from the start to target 1" in result.printed and "'pole'" in result.printed


def test_times_are_checked_and_can_be_stretched(run):
    targets = f"time,{HEADER}\n0,0.45,-0.35,0.2,{DOWN}\n0.2,0.5,0.35,0.2,{DOWN}\n"
    config = "feedback = false\n"
    hasty = run(targets, config=config)
    assert hasty.status == 1 and "too_fast" in hasty.codes
    stretched = run(targets, config=config + 'times = "stretch"')
    assert stretched.status == 0
    assert stretched.summary["metrics"]["duration"] == pytest.approx(0.2 * hasty.summary["metrics"]["slow_down"])
    assert not (run(targets, config=config).out / "trajectory.csv").exists()


@pytest.mark.parametrize(
    ("targets", "config", "words"),
    [
        (f"{HEADER}\n450,-350,200,{DOWN}\n500,350,200,{DOWN}\n", "", "millimetres"),
        (f"{HEADER},time\n0.4,0,0.2,{DOWN},1\n0.5,0,0.2,{DOWN},0.5\n", "", "targets.csv:3: time does not increase"),
        ("x,y,z,qx,qy,qz\n0.4,0,0.2,1,0,0\n", "", "no column qw"),
        (TWO, "[[obstacles]]\nbox = [400, 400, 20]", "not millimetres"),
        (TWO, "[[obstacles]]\nposition = [1, 0, 0]", "exactly one shape"),
        (TWO, "clearance = 5", "millimetres"),
        (TWO, "start = [0, -90, 90, -90, -90, 0]", "not degrees"),
        (TWO, "start = [0, -1, 1]", "3 numbers"),
        (TWO, "max_aceleration = 3", "Did you mean 'max_acceleration'"),
        (TWO, "max_acceleration = 0", "the setting max_acceleration"),
    ],
)
def test_bad_input_exits_with_2_and_names_the_cause(run, targets, config, words):
    result = run(targets, config=config)
    assert result.status == 2 and words in result.printed, result.printed
    assert not result.out.exists()


def test_what_the_robots_file_lacks_is_not_checked(run, shared, tmp_path):
    """This file has neither its meshes nor inertias, and its effort limits are 0."""
    model, frame, path = load_arm("crx10", shared / "robots", None)
    poses = jw.forward_kinematics(model, [[0, 0.2, 0.1, 0.3, -1, 0], [1, 0.4, 0.3, 0, -0.7, 1]], frame)
    result = run(
        write_targets(tmp_path / "own.csv", poses).read_text(),
        "--max-acceleration",
        5,
        *UNSEEN,
        robot=path,
        frame=frame,
    )
    assert (result.status, result.summary["verdict"]) == (0, "warn")
    assert {"collisions_not_checked", "torque_not_checked"} <= set(result.codes)
    assert np.isnan(read_trajectory(result.out)[-1]).all()
    assert result.summary["metrics"]["checks"]["torque"]["value"] is None and "0 N m" not in result.printed


def test_an_acceleration_that_nothing_limits_is_assumed_and_not_passed(run, shared, tmp_path):
    model, frame, path = load_arm("crx10", shared / "robots", None)
    poses = jw.forward_kinematics(model, [[0, 0.2, 0.1, 0.3, -1, 0], [1, 0.4, 0.3, 0, -0.7, 1]], frame)
    result = run(write_targets(tmp_path / "own.csv", poses).read_text(), *UNSEEN, robot=path, frame=frame)
    assert result.status == 0 and result.codes.count("acceleration_unlimited") == 1
    assert 0.99 < (np.abs(read_trajectory(result.out)[3]) * 0.5 / np.minimum(model.velocity_limit, np.pi)).max() <= 1
    assert result.summary["verdict"] == "warn"


def test_an_arm_with_four_axes_takes_rounded_poses_and_says_what_else_would_help(run, shared):
    path, frame = shared / "robots/open_manipulator/open_manipulator.urdf", "end_effector_link"
    model = jw.load_model(path)
    q = np.random.default_rng(0).uniform(model.lower, model.upper, (12, model.nq)) / 3
    rows = np.hstack(jw.split_pose(jw.forward_kinematics(model, q, frame))).round(4)
    targets = "\n".join([HEADER, *(",".join(map(str, row)) for row in rows)])
    result = run(targets, *UNSEEN, config="feedback = false", robot=path, frame=frame)
    assert result.status == 0
    time, q, *_ = read_trajectory(result.out)
    passed = np.column_stack([np.interp(result.summary["metrics"]["target_times"], time, own) for own in q.T[:5]])
    assert_allclose(jw.forward_kinematics(model, passed, frame)[:, :3, 3], rows[:, :3], atol=1e-4)
    lines = run(targets, "--linear", *UNSEEN, robot=path, frame=frame)
    assert lines.status == 1 and 'set match to "position_axis" or "position"' in lines.printed


@pytest.mark.parametrize(("times", "options"), [([], []), ([], ["--linear"]), ([1, 3], [])])
def test_one_pose_is_held(run, tmp_path, times, options):
    row = f"0.4,0,0.2,{DOWN}"
    targets = f"{HEADER},time\n" + "".join(f"{row},{time}\n" for time in times) if times else f"{HEADER}\n{row}\n"
    result = run(targets, *options)
    assert result.status == 0 and "no_motion" in result.codes
    time, q, v, a, tau = read_trajectory(result.out)
    model = jw.load_model(tmp_path / "arm.urdf")
    assert np.abs(jw.forward_kinematics(model, q, FRAME)[:, :3, 3] - [0.4, 0, 0.2]).max() < 1e-8
    assert not v.any() and not a.any() and (time[-1] == 2 or not times)
    assert_allclose(tau, jw.inverse_dynamics(model, q, v, a), atol=1e-6)


def test_a_near_miss_is_a_warning(run):
    floor = '[[obstacles]]\nname = "floor"\nhalf_space = true\nposition = [0, 0, -0.05]\n'
    result = run(f"{HEADER}\n0.45,0,0.2,{DOWN}\n0.45,0,-0.0496,{DOWN}\n", config=floor)
    assert result.status == 0 and "little_room" in result.codes
    assert result.summary["metrics"]["checks"]["clearance"]["value"] == pytest.approx(5e-4, abs=1e-6)


def test_the_demo_arm_is_the_makers_ur5e(shared, tmp_path):
    folder = shared / "robots/ur5e_xacro/ur_description"
    theirs = jw.load_model(folder / "urdf/ur.urdf.xacro", arguments={"ur_type": "ur5e", "name": "ur"})
    ours = jw.load_model(write_arm_task(tmp_path).robot)
    q, still = np.random.default_rng(0).uniform(-3, 3, (20, 6)), np.zeros((20, 6))
    base = jw.forward_kinematics(theirs, q, "base")
    assert_allclose(base @ jw.forward_kinematics(ours, q, FRAME), jw.forward_kinematics(theirs, q, "tool0"), atol=1e-8)
    assert_allclose(jw.inverse_dynamics(ours, q, still, still), jw.inverse_dynamics(theirs, q, still, still), atol=1e-6)
    for limit in ("lower", "upper", "velocity_limit", "effort_limit"):
        assert_allclose(getattr(ours, limit), getattr(theirs, limit))


@pytest.mark.parametrize("name", ["ur5", "panda", "iiwa"])
def test_random_tasks_pass_with_pinocchio_and_coal(name, shared, example_robots, pin, tmp_path):
    bench = Bench(name, shared / "robots", example_robots, pin, peer("coal"), tmp_path)
    for task in map(bench.task, (1, 2)):
        result = bench.plan(task)
        assert result.success, result.summary.findings[0]
        share, distance, miss = bench.judge(task, result)
        assert 0.99 < share < 1.001 and distance > 0 and miss < 1e-6


def test_spare_joints_straighten_a_path_without_giving_up_its_room(shared, example_robots, pin, tmp_path):
    bench = Bench("iiwa", shared / "robots", example_robots, pin, peer("coal"), tmp_path)
    task = bench.task(150)  # Its straightest way passes within 2 mm of something.
    assert bench.plan(task).checks["clearance"].value > 0.003


def test_the_demos_log_gives_back_its_drives(demo, tmp_path):
    found = jw.compare(demo / "inputs/arm.urdf", demo / "inputs/synthetic_log.csv", out=tmp_path)
    assert found.summary.verdict == "pass"
    drives = jw.load_robot(tmp_path / "identified.toml").drives
    assert_allclose([drives.damping, drives.armature], [arm_log.DAMPING, arm_log.ARMATURE], rtol=0.1)


@pytest.mark.parametrize(
    ("config", "options", "limits"),
    [
        ("max_acceleration = {elbow = 1}\n[limits]\nacceleration = 2", [], [2, 2, 1, 2, 2, 2]),
        ("[limits]\nacceleration = {elbow = 1}", ["--max-acceleration", 3], [3, 3, 1, 3, 3, 3]),
    ],
)
def test_two_limits_on_acceleration_both_hold(run, config, options, limits):
    result = run(TWO, *options, config=config)
    shares = np.abs(read_trajectory(result.out)[3]).max(axis=0) / limits
    assert 0.98 < shares.max() <= 1


def test_a_repeated_run_may_raise_max_acceleration(demo, tmp_path):
    inputs = (demo / "inputs/arm.urdf", demo / "inputs/targets.csv", "--config", demo / "summary.json")
    assert command("plan", *inputs, "--max-acceleration", 10, "--out", tmp_path)[0] == 0
    assert 9 < np.abs(read_trajectory(tmp_path)[3]).max() <= 10


@pytest.mark.parametrize(("label", "end"), [("time_s", 10), ("Time_ms", 10_000)])
def test_a_unit_may_follow_the_label_of_the_time(run, label, end):
    result = run(f"{label},{HEADER}\n0,0.45,-0.35,0.2,{DOWN}\n{end},0.5,0.35,0.2,{DOWN}\n")
    assert read_trajectory(result.out)[0][-1] == pytest.approx(10)


def test_columns_that_are_not_read_are_named(run):
    result = run(f"stamp,feed,{HEADER}\n0,1,0.45,-0.35,0.2,{DOWN}\n10,1,0.5,0.35,0.2,{DOWN}\n", "--waive", "columns")
    assert {"time_not_read", "columns_not_used", "columns_ignored"} <= set(result.codes) and result.summary[
        "verdict"
    ] == "warn"


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ('skip_links = ["nope"]', "no link 'nope'"),
        ("joint_offsets = [0, 90, 0, 0, 0, 0]", "not degrees"),
        ("[obstacles]\nsphere = 0.1", "[[obstacles]]"),
        ('srdf = "C:\\Users\\arm.srdf"', "single quotes"),
        ('srdf = "C:\\robots\\test.srdf"', "single quotes"),
        ("[[obstacles]]\nsphere = 0.01\nposition = [3, 0, 0]\n" * 5001, "the limit is 5000"),
    ],
    ids=lambda value: value[:20],
)
def test_a_mistake_in_the_config_is_named(run, config, words):
    result = run(TWO, config=config)
    assert result.status == 2 and words in " ".join(result.printed.split()), result.printed


def test_a_damaged_srdf_beside_the_robot_does_not_turn_collisions_off(run, tmp_path):
    (tmp_path / "arm.srdf").write_text("<robot><disable_collisions")
    result = run(TWO)
    assert result.status == 2 and "arm.srdf" in result.printed


def test_settings_may_be_numpys(demo):
    files = (demo / "inputs/arm.urdf", demo / "inputs/targets.csv")
    given = {"payload": np.int64(2), "feedback": np.False_, "tool": {"position": np.zeros(3, np.float32)}}
    settings = jw.plan(*files, **given).summary.settings
    assert json.dumps([settings[key] for key in given]) == '[{"mass": 2.0}, false, {"position": [0.0, 0.0, 0.0]}]'
