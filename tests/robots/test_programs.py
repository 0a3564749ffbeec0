"""Motion programs, judged at 1 kHz from their files by Pinocchio, and by coal on the triangles."""

import re

import numpy as np
import pytest
from commands import command
from conftest import peer
from numpy.testing import assert_allclose
from references.triangles import Judge, coal_mesh
from scipy.spatial.transform import Rotation

import jointwise as jw
from jointwise.demo.arm import arm_urdf
from jointwise.demo.cell import run_cell_demo
from jointwise.io.models.mesh_triangles import read_mesh
from jointwise.robots.programs.braking import braking

HEADER = "x,y,z,roll (deg),pitch (deg),yaw (deg),move,speed,blend,dwell,grasp,release"
LIMITS = {"max_acceleration": 8, "max_jerk": 120, "feedback": False}
START = [2.8, -1.6, 1.6, -1.57, -1.57, 0.0]
TURNTABLE = """<link name="stand"/><link name="table"><inertial><mass value="5"/>
<inertia ixx="0.1" iyy="0.1" izz="0.1" ixy="0" ixz="0" iyz="0"/></inertial></link>
<joint name="foot" type="fixed"><parent link="base"/><child link="stand"/><origin xyz="0.55 0 0.1"/></joint>
<joint name="turn" type="revolute"><parent link="stand"/><child link="table"/><axis xyz="0 0 1"/>
<limit lower="-7" upper="7" velocity="2" effort="100"/></joint></robot>"""


def planned(folder, rows, urdf=None, header=HEADER, **settings):
    if not hasattr(urdf, "parent"):
        (folder / "arm.urdf").write_text(urdf or arm_urdf(), encoding="utf-8")
    (folder / "program.csv").write_text("\n".join([header, *rows]), encoding="utf-8")
    robot = urdf if hasattr(urdf, "parent") else folder / "arm.urdf"
    return jw.plan(robot, folder / "program.csv", out=folder / "out", **LIMITS | {"frame": "tool"} | settings)


def replayed(pin, urdf, folder, *frames):
    """The time, q, v, a and tau of trajectory.csv; and the frames' poses. The limits are checked."""
    model, table = (
        pin.buildModelFromUrdf(str(urdf)),
        np.genfromtxt(folder / "trajectory.csv", delimiter=",", names=True),
    )
    q, v, a, tau = (
        np.transpose(
            [
                table[label] if (label := f"{kind}_{name}") in table.dtype.names else 0 * table["time"]
                for name in model.names[1:]
            ]
        )
        for kind in ("q", "v", "a", "tau")
    )
    assert (model.lowerPositionLimit - 1e-9 <= q).all()
    assert (q <= model.upperPositionLimit + 1e-9).all()
    assert (np.abs(v) <= model.velocityLimit).all()
    assert (np.abs(tau) <= model.effortLimit).all()
    assert_allclose(np.diff(q, axis=0) * 1000, (v[1:] + v[:-1]) / 2, atol=1e-4)
    assert np.abs(np.diff(v, axis=0)).max() <= 8e-3
    assert np.abs(np.diff(a, axis=0)).max() <= 0.1201
    data, poses = model.createData(), []
    for row in q:
        pin.framesForwardKinematics(model, data, row)
        poses.append([data.oMf[model.getFrameId(frame)].homogeneous for frame in frames])
    return table["time"], (q, v, a, tau), np.swapaxes(poses, 0, 1)


def speeds(poses):
    return np.linalg.norm(np.diff(poses[:, :3, 3], axis=0), axis=1) * 1000


def test_a_panda_picks_from_the_bin_and_puts_on_a_shelf(shared, example_robots, pin, coal, tmp_path):
    urdf, srdf = (example_robots / f"panda_description/{kind}/panda.{kind}" for kind in ("urdf", "srdf"))
    bin_file, fingers = shared / "robots/station/assets/bin.gltf", "panda_finger_joint1"
    mesh, probe = read_mesh(bin_file), np.array([0.5, -0.25, 0])
    surface, above = coal_mesh(coal, mesh.vertices, mesh.faces), coal.Transform3s(np.array([-0.02, 0, 0.05]))
    query = coal.DistanceRequest(), coal.DistanceResult()
    floor = 0.04 - coal.distance(surface, coal.Transform3s(), coal.Box(0.04, 0.04, 0.02), above, *query)
    obstacles = [
        {"name": "bin", "mesh": bin_file, "position": probe.tolist()},
        {"name": "shelf", "box": [0.3, 0.3, 0.02], "position": [0.4, 0.45, 0.29]},
        {"name": "part", "box": [0.04, 0.04, 0.06], "position": [0.48, -0.25, floor + 0.03], "mass": 1.0},
    ]
    rows = [
        "0.48,-0.25,0.3,180,0,0,joint,,,,,,0.04",
        f"0.48,-0.25,{floor + 0.04},180,0,0,linear,0.1,,0.2,part,,0.02",
        "0.48,-0.25,0.3,180,0,0,linear,0.1,,,,,",
        "0.4,0.45,0.45,180,0,0,joint,,,,,,",
        "0.4,0.45,0.34,180,0,0,linear,0.1,,,,part,0.04",
        "0.4,0.45,0.45,180,0,0,linear,0.1,,,,,",
    ]
    settings = {"frame": "panda_hand_tcp", "obstacles": obstacles, "start": [0, -0.785, 0, -2.356, 0, 1.571, 0.785]}
    result = planned(tmp_path, rows, urdf, f"{HEADER},q_{fingers}", **settings)
    assert result.success, result.summary.findings
    time, (q, v, a, tau), (tool,) = replayed(pin, urdf, tmp_path / "out", "panda_hand_tcp")
    for first in (0, 3):
        line = tool[slice(*np.searchsorted(time, result.target_times[first : first + 2]))]
        assert np.ptp(line[:, :2, 3], axis=0).max() < 1e-4
        assert (speeds(line).max(), np.median(speeds(line))) == pytest.approx((0.1, 0.1), rel=0.01)

    lifted, released = np.searchsorted(time, result.target_times[[1, 4]])
    fixed = [
        (surface, pin.SE3(np.eye(3), probe)),
        (coal.Box(0.3, 0.3, 0.02), pin.SE3(np.eye(3), np.array([0.4, 0.45, 0.29]))),
    ]
    judge = Judge(urdf, srdf, fixed, packages=example_robots.parents[1])
    assert not any(map(judge.collides, q[::3]))
    held = np.linalg.inv(tool[lifted]) @ pin.SE3(np.eye(3), np.array(obstacles[2]["position"])).homogeneous
    for pose in tool[lifted:released] @ held:  # Less 0.1 mm all round.
        part = coal.Box(0.0398, 0.0398, 0.0598), coal.Transform3s(pose[:3, :3], pose[:3, 3])
        for shape, place in fixed:
            assert not coal.collide(
                *part,
                shape,
                coal.Transform3s(place.rotation, place.translation),
                coal.CollisionRequest(),
                coal.CollisionResult(),
            )

    def unexplained(row):
        resting = (np.abs(v[row]) < 1e-9).all()
        return resting, np.abs(pin.rnea(judge.model, judge.data, q[row], v[row], a[row]) - tau[row])[1]

    dwelling = np.searchsorted(time, next(s.start for s in result.stages if s.trajectory.robot.held)) + 50
    shoulder = pin.computeFrameJacobian(
        judge.model, judge.data, q[dwelling], judge.model.getFrameId("panda_hand_tcp"), pin.LOCAL_WORLD_ALIGNED
    )
    assert unexplained(dwelling) == (True, pytest.approx(9.81 * abs(shoulder[2, 1]), rel=1e-3))
    assert unexplained(-1) == (True, pytest.approx(0, abs=1e-6))

    for row, old, new, code in ((4, "0.34,", "0.324,", "target_blocked"), (1, ",0.02", ",0.015", "gripper_blocked")):
        changed = [text.replace(old, new) if n == row else text for n, text in enumerate(rows)]
        failed = planned(tmp_path, changed, urdf, f"{HEADER},q_{fingers}", **settings)
        assert (failed.success, np.ceil(failed.failure.target), "'part'" in failed.failure.cause) == (False, row, True)
        assert code == "target_blocked" or failed.status == code
        assert not (tmp_path / "out/trajectory.csv").exists()


def test_a_seam_round_a_pipe_on_a_positioner_keeps_its_circle_and_its_speed(pin, tmp_path):
    turns = np.arange(5) * np.pi / 2
    places = [f"{0.1 * np.cos(t)},{0.1 * np.sin(t)},0.2,180,0,{np.degrees(t)}" for t in turns]
    rows = [f"{place},{'arc,0.05' if t else 'joint,'},,,,,{-t}" for place, t in zip(places, turns, strict=True)]
    pipe = {"name": "pipe", "cylinder": {"radius": 0.1, "length": 0.19}, "position": [0, 0, 0.095], "frame": "table"}
    urdf, settings = arm_urdf().replace("</robot>", TURNTABLE), {"work_frame": {"frame": "table"}, "obstacles": [pipe]}
    result = planned(tmp_path, rows, urdf, f"{HEADER},q_turn", start=START, **settings)
    assert result.summary.verdict == "pass", result.summary.findings
    time, _, (tool, table) = replayed(pin, tmp_path / "arm.urdf", tmp_path / "out", "tool", "table")
    seam = (np.linalg.inv(table) @ tool)[time >= result.target_times[0]]
    assert_allclose(np.hypot(seam[:, 0, 3], seam[:, 1, 3]), 0.1, atol=1e-6)
    assert_allclose(speeds(seam)[300:-300], 0.05, rtol=1e-3)


def test_two_arms_move_at_once_and_round_each_other(pin, coal, tmp_path):
    body = arm_urdf().split("\n", 1)[1].replace("</robot>", "")
    second = re.sub(r'(name|link)="', r'\1="b_', body)
    mount = (
        '<joint name="apart" type="fixed"><parent link="base"/><child link="b_base"/><origin xyz="0.9 0 0"/></joint>'
    )
    names = [
        *re.findall(r'joint name="(\w+)" type="revolute', body),
        *re.findall(r'joint name="(\w+)" type="revolute', second),
    ]
    bent = [-0.6, 0.9, -1.57, -1.57, 0]
    rows = [",".join(map(str, [np.pi + side, *bent, side, *bent])) for side in (-1.3, 1.3)]
    urdf = f'<robot name="two">{body}{second}{mount}</robot>'
    result = planned(tmp_path, rows, urdf, ",".join(f"q_{name}" for name in names))
    assert result.success, result.summary.findings
    assert not result.scene.check_segment(*result.path.path(result.path.s)).free
    _, (q, v, *_), _ = replayed(pin, tmp_path / "arm.urdf", tmp_path / "out", "tool")
    assert np.mean((v[:, :6] != 0).any(axis=1) & (v[:, 6:] != 0).any(axis=1)) > 0.95
    pairs = (
        f'<disable_collisions link1="{j.parent}" link2="{j.child}"/>'
        for j in result.robot.model.structure.joints
        if j.parent
    )
    (tmp_path / "arm.srdf").write_text(f'<robot name="two">{"".join(pairs)}</robot>')
    assert not any(map(Judge(tmp_path / "arm.urdf", tmp_path / "arm.srdf", []).collides, q))


def test_lines_arcs_and_blends_in_a_work_frame_keep_their_speed(pin, tmp_path):
    points = [
        (0, 0, "linear", 0),
        (0.1, 0, "linear", 0.03),
        (0.1, 0.1, "linear", 0),
        (0.05, 0.15, "arc", 0),
        (0, 0.1, "arc", 0),
    ]
    rows = [f"{x},{y},0,{np.pi},0,0,{kind},50,{blend}" for x, y, kind, blend in points]
    header, frame = (
        "x,y,z,rotvec_x,rotvec_y,rotvec_z,move,speed (mm/s),blend",
        {"position": [0.4, 0, 0.2], "rpy": [0, 0, 0.5]},
    )
    result = planned(tmp_path, rows, header=header, start=START, work_frame=frame)
    assert result.summary.verdict == "pass", result.summary.findings
    time, _, (tool,) = replayed(pin, tmp_path / "arm.urdf", tmp_path / "out", "tool")
    local = Rotation.from_rotvec([0, 0, -0.5]).apply(tool[:, :3, 3] - frame["position"])
    assert_allclose(speeds(tool[time > result.target_times[0]])[200:-200], 0.05, rtol=0.03)
    assert_allclose(np.linalg.norm(local[time > result.target_times[2]] - (0.05, 0.1, 0), axis=1), 0.05, atol=1e-4)
    assert 0.003 < np.linalg.norm(local - (0.1, 0, 0), axis=1).min() < 0.03


@pytest.mark.parametrize("seed", range(20))
def test_braking_ends_at_rest_within_its_limits(seed):
    v, a = np.random.default_rng(seed).uniform(-2, 2, (2, 3)) * [[0.1 ** (seed % 3)], [2]]
    path, _ = braking(np.zeros(3), v, a, np.full(3, 4.0), np.full(3, 30.0))
    s = np.linspace(*path.s[[0, -1]], 500)
    assert_allclose([path(s[[0, -1]], 1), path(s[[0, -1]], 2)], [[v, 0 * v], [a, 0 * a]], atol=1e-9)
    assert (np.abs(path(s, 2)).max() < 4 + 1e-9, np.abs(path(s, 3)).max() < 30 + 1e-9) == (True, True)


def test_a_plan_starts_from_a_moving_state(pin, tmp_path):
    rates = {"start_velocity": [1, 0, -0.5, 0, 0, 2], "start_acceleration": [3, 1, 0, 0, 0, -2]}
    assert planned(tmp_path, ["0.45,0.1,0.3,180,0,0,,,,,,"], start=START, **rates).success
    _, (q, v, a, _), _ = replayed(pin, tmp_path / "arm.urdf", tmp_path / "out", "tool")
    assert_allclose([q[0], v[0], a[0]], [START, *rates.values()], atol=1e-9)


def test_the_exports_hold_the_trajectory(tmp_path):
    AnyReader = peer("rosbags.highlevel").AnyReader
    result = planned(tmp_path, ["0.45,0.1,0.3,180,0,0,joint,,,0.1,,"], start=START, export=["ros", "urscript"])
    with AnyReader([tmp_path / "out/trajectory_bag"]) as bag:
        ((connection, _, data),) = bag.messages()
        message = bag.deserialize(data, connection.msgtype)
    assert (connection.msgtype, tuple(message.joint_names)) == (
        "trajectory_msgs/msg/JointTrajectory",
        result.robot.model.coordinate_names,
    )
    motion = result.trajectory.at([p.time_from_start.sec + 1e-9 * p.time_from_start.nanosec for p in message.points])
    assert_allclose(
        [(p.positions, p.velocities) for p in message.points], np.stack([motion.q, motion.v], axis=1), atol=1e-7
    )
    rows = np.array(
        [row.split(",") for row in re.findall(r"servoj\(\[(.*?)\]", (tmp_path / "out/trajectory.script").read_text())],
        float,
    )
    assert_allclose(rows, result.trajectory.sample(125).q, atol=1e-7)


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (["0.45,0,0.2,180,0,0,spline,,,,,"], "spline"),
        (["0.45,0,0.2,180,0,0,,,,,prat,"], "no obstacle 'prat'"),
        (["0.45,0,0.2,180,0,0,,,,,,part"], "not held"),
        (["0.45,0,0.2,180,0,0,,,,,part,", "0.45,0,0.25,180,0,0,,,,,part,"], "already held"),
        (["0.45,0,0.2,180,0,0,arc,,,,,"], "only two points"),
        (["0.45,0,0.2,180,0,0,linear,-1,,,,"], "speed is -1"),
        (["0.45,,0.2,180,0,0,linear,,,,,"], "'y' has no finite number"),
    ],
)
def test_a_bad_row_is_named(tmp_path, rows, cause):
    part = {"name": "part", "sphere": 0.02, "position": [0.45, 0, 0.18]}
    with pytest.raises(jw.JointwiseError, match=cause) as caught:
        planned(tmp_path, ["0.45,0,0.3,180,0,0,,,,,,", *rows], obstacles=[part])
    assert caught.value.line == len(rows) + 2


def test_a_straight_arc_and_a_colliding_start_are_named(tmp_path):
    with pytest.raises(jw.JointwiseError, match=r"target 2.*lie on a line"):
        planned(tmp_path, [f"0.45,0,{z},180,0,0,arc,,,,," for z in (0.3, 0.25, 0.2)])
    wall = {"name": "wall", "box": [2, 2, 0.02], "position": [0, 0, 0.4]}
    failure = planned(tmp_path, ["0.45,0,0.3,180,0,0,joint,,,,,"], start=START, obstacles=[wall]).failure
    assert (failure.message.startswith("At the start"), "'wall'" in failure.cause) == (True, True)


def test_may_touch_lets_a_held_part_rest_and_no_more(tmp_path):
    held = {"name": "part", "box": [0.04] * 3, "position": [0, 0, 0.02], "frame": "tool"}
    settings = {
        "obstacles": [held, {"name": "table", "box": [0.3, 0.3, 0.1], "position": [0.45, 0, 0.05]}],
        "may_touch": [["part", "table"]],
    }
    header = "x,y,z,qx,qy,qz,qw"
    results = [
        planned(tmp_path, ["0.45,0,0.3,1,0,0,0", f"0.45,0,{z},1,0,0,0"], header=header, linear=True, **settings)
        for z in (0.14, 0.1397)
    ]
    assert [result.success for result in results] == [True, False]


def test_the_demo_passes_and_its_command_repeats_it(tmp_path):
    files, result = run_cell_demo(tmp_path, lambda step: None, False)
    assert (result.summary.verdict, result.checks["contact"].value < 1e-5) == ("pass", True)
    assert command("plan", files.robot, files.targets, "--config", files.config, "--out", tmp_path / "again")[0] == 0
    assert (tmp_path / "again/trajectory.csv").read_bytes() == (tmp_path / "trajectory.csv").read_bytes()


def test_a_rail_carries_the_arm_along_a_line_longer_than_its_reach(tmp_path):
    rail = '<link name="floor"/><joint name="rail" type="prismatic"><parent link="floor"/><child link="base"/>'
    rail += '<axis xyz="0 1 0"/><limit lower="-2" upper="2" velocity="1" effort="2000"/></joint></robot>'
    rows = [f"0.45,{y},0.2,180,0,0,linear,0.3,,,," for y in (-1.2, 1.2)]
    result = planned(tmp_path, rows, arm_urdf().replace("</robot>", rail))
    assert (result.success, result.trajectory.duration) == (True, pytest.approx(8, abs=0.3))


def test_clouds_and_sdf_models_are_obstacles(tmp_path):
    points = [f"0.45 {y / 100} {z / 100}" for y in range(-5, 6) for z in range(15, 26)]
    header = ["ply", "format ascii 1.0", f"element vertex {len(points)}", *(f"property float {x}" for x in "xyz")]
    (tmp_path / "scan.ply").write_text("\n".join([*header, "end_header", *points, ""]))
    shape = "<pose>0 0 0.2 0 0 0</pose><geometry><sphere><radius>0.05</radius></sphere></geometry>"
    model = f"<sdf><model><pose>0.45 0 0 0 0 0</pose><link><collision>{shape}</collision></link></model></sdf>"
    (tmp_path / "ball.sdf").write_text(model)
    rows = [f"0.45,{y},0.2,180,0,0,linear,,,,," for y in (-0.2, 0.2)]
    for obstacle in ({"mesh": tmp_path / "scan.ply"}, {"sdf": tmp_path / "ball.sdf"}):
        assert planned(tmp_path, rows, obstacles=[obstacle]).status == "path_blocked"
