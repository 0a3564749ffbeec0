"""A plan that passes is fit to run: limits are never dropped, nor is a check that cannot be made."""

import re

import numpy as np
import pytest
from commands import command
from conftest import peer
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.interpolate import CubicSpline
from synthetic_models import urdf, urdf_joint
from walkers import codes

import jointwise as jw
from jointwise.demo.arm import FRAME, arm_urdf

pytestmark = pytest.mark.filterwarnings("ignore::jointwise.JointwiseWarning")
TWO = "x,y,z,qx,qy,qz,qw\n0.45,-0.35,0.2,1,0,0,0\n0.5,0.35,0.2,1,0,0,0\n"
BOX = {"box": [0.1, 0.1, 0.1], "position": [2, 2, 0]}
TWO_LINKS = """<mujoco><worldbody><body name="a" pos="0 0 .1"><joint name="a" range="-170 170"/>
  <geom type="capsule" fromto="0 0 0 .4 0 0" size=".02"/><body name="b" pos=".4 0 0"><joint name="b" range="-150 150"/>
  <geom type="capsule" fromto="0 0 0 .3 0 0" size=".02"/><site name="tip" pos=".3 0 0"/></body></body>{}
</worldbody>{}</mujoco>"""
IN_THE_PLANE = "x,y,z\n0.5,0.3,0.1\n0.5,-0.3,0.1\n"


@pytest.fixture
def plan(tmp_path):
    def plan(robot=None, targets=TWO, **settings):
        if "<mujoco" in (robot or ""):
            peer("mujoco")
        (tmp_path / "robot.xml").write_text(robot or arm_urdf())
        (tmp_path / "targets.csv").write_text(targets)
        frame = {} if "tool" in settings else {"frame": FRAME}
        return jw.plan(tmp_path / "robot.xml", tmp_path / "targets.csv", **{"feedback": False, **frame} | settings)

    return plan


def peaks(result):
    """Of velocity, acceleration and jerk, from the positions alone."""
    q = result.trajectory.sample(1000).q
    return [np.abs(np.diff(q, n, axis=0)).max(axis=0) * 1000.0**n for n in (1, 2, 3)]


def table(poses, digits=12, times=None):
    rows = np.hstack(jw.split_pose(poses))
    rows = rows if times is None else np.column_stack([rows, times])
    header = "x,y,z,qx,qy,qz,qw" + ",time" * (times is not None)
    return "\n".join([header, *(",".join(f"{x:.{digits}f}" for x in row) for row in rows)]) + "\n"


def test_a_panda_with_only_its_urdf_stays_within_what_the_real_one_accepts(example_robots, tmp_path):
    path = example_robots / "panda_description/urdf/panda.urdf"
    (tmp_path / "targets.csv").write_text(TWO)
    result = jw.plan(path, tmp_path / "targets.csv", frame="panda_hand_tcp", feedback=False)
    accepted, (_, acceleration, jerk) = np.array([15, 7.5, 10, 12.5, 15, 20, 20]), peaks(result)
    assert (acceleration[:7] < accepted).all() and (jerk[:7] < 500 * accepted).all()
    assert result.summary.verdict == "warn" and "acceleration_unlimited" in codes(result.summary)


def test_given_times_must_keep_the_assumed_limits_too(plan):
    timed = "time,x,y,z\n0,0.5,0.3,0.1\n{},0.5,-0.3,0.1\n"
    assert not plan(TWO_LINKS.format("", ""), timed.format(0.3), frame="tip").success
    assert plan(TWO_LINKS.format("", ""), timed.format(5), frame="tip").success


@pytest.mark.parametrize("way", ["beside", "setting", "config"])
def test_moveits_joint_limits_hold(plan, tmp_path, way):
    first = plan().robot.model.coordinate_names[0]
    limits = "has_velocity_limits: true, max_velocity: !degrees 30, max_acceleration: 2, max_jerk: 1e1"
    path = tmp_path / ("joint_limits.yaml" if way == "beside" else "other.yaml")
    path.write_text(f"/**:\n  ros__parameters:\n    joint_limits:\n      {first}: {{{limits}}}\n")
    result = plan(**{"beside": {}, "setting": {"joint_limits": path}, "config": {"config": path}}[way])
    assert_allclose([peak[0] for peak in peaks(result)], [np.pi / 6, 2, 10], rtol=0.03)
    assert peaks(plan(joint_limits=False))[0][0] > 1


def test_a_missing_mesh_is_refused_unless_it_is_waived_by_name(plan):
    robot = re.sub(r"<(cylinder|capsule|sphere|box) [^>]*>", '<mesh filename="gone.stl"/>', arm_urdf(), count=1)
    with pytest.raises(jw.InputError, match=r"gone\.stl.*--waive collisions"):
        plan(robot)
    assert "collisions_not_checked" in codes(plan(robot, waive="collisions").summary)


def test_a_robot_without_shapes_plans_only_where_there_is_no_obstacle(plan):
    robot = re.sub(r"<collision>.*?</collision>", "", arm_urdf(), flags=re.DOTALL)
    assert "collisions_not_checked" in codes(plan(robot).summary)
    with pytest.raises(jw.ModelError, match="no collision shapes"):
        plan(robot, obstacles=[BOX])


def test_a_long_link_without_a_shape_is_refused_among_obstacles(plan):
    robot = TWO_LINKS.format("", "").replace('.4 0 0" size=".02"', '.4 0 0" size=".02" contype="0" conaffinity="0"')
    with pytest.raises(jw.ModelError, match="no collision shape on a"):
        plan(robot, IN_THE_PLANE, frame="tip", obstacles=[BOX])
    assert plan(robot, IN_THE_PLANE, frame="tip", obstacles=[BOX], skip_links=["a"]).success


def test_a_tool_without_a_shape_goes_round_an_obstacle_and_may_touch_its_work(plan):
    clamp = {"name": "clamp", "box": [0.3, 0.05, 0.3], "position": [0.5, 0, 0.05]}
    bench = {"name": "bench", "box": [0.2, 0.2, 0.1], "position": [0.5, 0.35, 0.0]}
    tool = {"parent": FRAME, "position": [0, 0, 0.3]}
    result = plan(targets=TWO.replace("0.2,1", "0.05,1"), tool=tool, obstacles=[clamp, bench], max_acceleration=8)
    assert result.success and "tool_without_shape" in codes(result.summary)
    poses = jw.forward_kinematics(result.robot.model, result.trajectory.sample(1000).q, "tcp")
    along = poses[:, None, :3, 3] - np.linspace(0, 0.3, 31)[:, None] * poses[:, None, :3, 2]
    assert not (np.abs(along - clamp["position"]) < np.divide(clamp["box"], 2)).all(axis=-1).any()


def test_a_payload_needs_torques_that_can_be_checked(plan):
    robot = re.sub(r'effort="[^"]*"', 'effort="0"', arm_urdf())
    assert "torque_not_checked" in codes(plan(robot).summary)
    with pytest.raises(jw.ModelError, match=r"no effort limit.*--waive torque"):
        plan(robot, payload=1)
    assert plan(robot, payload=1, waive=["torque"]).success


def test_a_model_that_compare_doubts_is_refused(tmp_path):
    (tmp_path / "arm.urdf").write_text(arm_urdf())
    (tmp_path / "targets.csv").write_text(TWO)
    (tmp_path / "fit.toml").write_text('description = "arm.urdf"\ndoubts = ["A sign is wrong."]')
    arguments = "plan", tmp_path / "fit.toml", tmp_path / "targets.csv", "--out", tmp_path / "out"
    status, printed = command(*arguments)
    assert status == 2 and "A sign is wrong" in printed
    assert command(*arguments, "--waive", "model")[0] == 0


@pytest.mark.parametrize("label", ["Feed rate", "v_max", "wait (s)", "motion", "gripper", "Timestamp"])
def test_a_column_that_asks_something_of_the_motion_is_never_dropped(plan, label):
    header, *rows = TWO.splitlines()
    with pytest.raises(jw.FileFormatError, match="would not keep to it"):
        plan(targets=f"{header},name,{label}\n{rows[0]},home,\n{rows[1]},pick,0.05\n")
    assert plan(targets=f"{header},name,{label}\n{rows[0]},home,\n{rows[1]},pick,\n").success


def test_what_the_arm_does_not_move_does_not_stop_a_plan(plan):
    others = """<geom type="plane" size="1 1 1"/><body name="cube" pos="0 -.9 .01"><freejoint/><geom size=".02"/></body>
      <body name="door" pos="-1 0 .01"><joint name="door"/><geom size=".05"/><body name="rod" pos="0 .2 0">
      <joint name="rod" type="ball"/><geom size=".05"/></body></body>"""
    loop = '<equality><connect body1="rod" anchor="0 .1 0"/></equality>'
    result = plan(TWO_LINKS.format(others, loop), IN_THE_PLANE, frame="tip")
    assert result.success and {"bodies_fixed", "loops_fixed"} <= codes(result.summary)
    in_the_way = '<body name="cube" pos=".66 0 .1"><freejoint/><geom size=".2"/></body>'
    blocked = plan(TWO_LINKS.format(in_the_way, ""), "x,y,z\n0.6,0,0.1\n", frame="tip")
    assert blocked.failure.code == "target_blocked"


@pytest.mark.parametrize("digits", [3, 4, 5])
def test_a_short_arm_takes_poses_to_the_precision_that_they_were_typed_with(shared, tmp_path, digits):
    path, frame = shared / "robots/fanuc_lrmate200ic5h/lrmate200ic5h.urdf", "tool0"
    model = jw.load_model(path)
    q = np.random.default_rng(digits).uniform(model.lower, model.upper, (6, model.nq)) / 3
    q[0, 1] = model.upper[1]
    poses = jw.forward_kinematics(model, q, frame)
    (targets := tmp_path / "targets.csv").write_text(table(poses, digits))
    assert command("ik", path, targets, "--frame", frame)[0] == 0
    assert jw.plan(path, targets, frame=frame, collisions=False, feedback=False).success
    poses[:, :3, :3] = poses[:, :3, :3] @ jw.so3_exp([0.02, 0.02, 0])
    targets.write_text(table(poses, digits))
    assert command("ik", path, targets, "--frame", frame)[0] == 1


def test_a_start_may_be_beyond_a_limit_by_its_rounding_or_noise_only(plan):
    robot, options = TWO_LINKS.format("", ""), {"targets": IN_THE_PLANE, "frame": "tip"}
    for start in ([0.0, 2.62], [0.0123456, np.radians(150) + 5e-4]):
        assert "start_at_limit" in codes(plan(robot, start=start, **options).summary)
    with pytest.raises(jw.InputError, match="outside its limits"):
        plan(robot, start=[0.0, 2.623], **options)


def test_an_arm_of_many_joints_with_many_turns_plans(plan):
    limit = '<limit lower="-7" upper="7" velocity="1"/><axis xyz="0 0 1"/>'
    joints = [urdf_joint(f"j{n}", "revolute", f"l{n}", f"l{n + 1}", limit, 'xyz="0.02 0 0"') for n in range(70)]
    robot = urdf("", *(f'<link name="l{n}"/>' for n in range(71)), *joints)
    assert plan(robot, "x,y,z\n1,0.3,0\n1,-0.3,0\n", frame="l70").success


@given(st.integers(0, 2**32), st.integers(0, 3), st.floats(-6, -2), st.integers(1, 3))
def test_waypoints_that_nearly_coincide_do_not_steer_a_spline(seed, at, exponent, extra):
    rng = np.random.default_rng(seed)
    plain = np.column_stack([np.cumsum(rng.uniform(0.5, 1, 4)), rng.uniform(-0.3, 0.3, 4), np.zeros(4)])
    near = plain[at] + 10**exponent * rng.uniform(-1, 1, (extra, 3))
    path = jw.JointPath(np.insert(plain, at, near, axis=0))
    assert np.abs(path(np.linspace(0, path.s[-1], 500))[:, 2]).max() < 0.03


def test_a_smooth_curve_that_is_sampled_unevenly_gets_no_stop():
    s = np.array([0, 0.01, 0.3, 0.6, 0.601, 0.9, 1.2, 1.5, 1.51])
    q = np.column_stack([np.cos(s), np.sin(s)])
    path = jw.JointPath(q, s=s)
    assert path.stops.tolist() == [0, 8]
    assert_allclose(path(fine := np.linspace(0, 1.5, 50)), CubicSpline(s, q)(fine), atol=1e-12)


@pytest.mark.parametrize("kind", ["joint", "linear", "blend", "timed"])
@pytest.mark.parametrize("at", [0, 1, 3])
@pytest.mark.parametrize("gap", [2e-4, 2e-3])
def test_targets_that_nearly_coincide_do_not_steer_a_plan(plan, kind, at, gap):
    angles = np.array([-0.6, -0.2, 0.2, 0.6])
    positions = np.column_stack([0.5 * np.cos(angles), 0.5 * np.sin(angles), np.full(4, 0.3)])
    positions = np.insert(positions, at, positions[at] + [0, 0, gap], axis=0)
    targets = table(jw.make_pose(positions, [1, 0, 0, 0]), times=np.arange(5) * 2 if kind == "timed" else None)
    result = plan(
        targets=targets, linear=kind in ("linear", "blend"), blend=0.03 * (kind == "blend"), max_acceleration=8
    )
    heights = jw.forward_kinematics(result.robot.model, result.trajectory.sample(200).q, FRAME)[:, 2, 3]
    assert result.success and np.ptp(heights) < gap + 3e-4


def test_soft_limits_bound_a_joint_unless_they_leave_it_no_room(tmp_path):
    for soft, expected in ((-1.8, 5), (-1.8, 3)), ((0, 0), (-3, 3)):
        inner = '<safety_controller soft_lower_limit="{}" soft_upper_limit="{}" k_velocity="1"/>'.format(*soft)
        (tmp_path / "r.urdf").write_text(urdf("AB", urdf_joint("j", "revolute", "A", "B", inner)))
        model = jw.load_model(tmp_path / "r.urdf")
        assert (*model.lower, *model.upper) == expected


@pytest.mark.parametrize(
    ("option", "actuator"),
    [
        ("", '<general joint="a" gear="5" ctrlrange="-2 2" dyntype="filterexact" dynprm=".05"/>'),
        ("", '<general joint="a" gainprm="4" ctrlrange="-9 9" dyntype="integrator" actrange="-2 2"/>'),
        ('<option actuatorgroupdisable="1"/>', '<motor joint="a" ctrlrange="-3 3"/><motor joint="a" group="1"/>'),
        ('<option><flag clampctrl="disable"/></option>', '<motor joint="a" ctrlrange="-3 3" forcerange="-7 7"/>'),
    ],
)
def test_an_effort_limit_is_the_most_that_mujocos_drives_give(tmp_path, option, actuator):
    mujoco = peer("mujoco")
    (path := tmp_path / "arm.xml").write_text(TWO_LINKS.format("", f"{option}<actuator>{actuator}</actuator>"))
    data = mujoco.MjData(theirs := mujoco.MjModel.from_xml_path(str(path)))
    data.ctrl = 1000
    mujoco.mj_step(theirs, data, 1000)
    assert jw.load_model(path).effort_limit[0] == pytest.approx(data.qfrc_actuator[0], rel=1e-9)


def test_torques_allow_for_springs_and_weight_compensation_as_in_mujoco(plan, tmp_path):
    mujoco = peer("mujoco")
    tendon = """<option gravity="1 -9 2"/><tendon><fixed stiffness="3" springlength="-.1 .2">
      <joint joint="a" coef="1"/><joint joint="b" coef="-.5"/></fixed></tendon>"""
    text = TWO_LINKS.format("", tendon).replace('name="b" pos', 'name="b" gravcomp=".7" pos')
    text = text.replace('name="a" range', 'name="a" stiffness="4" springref="20" damping=".3" range')
    motion = plan(text, IN_THE_PLANE, frame="tip", feedback=True).trajectory.sample(10)
    data = mujoco.MjData(theirs := mujoco.MjModel.from_xml_string(text))
    for data.qpos, data.qvel, data.qacc, tau in zip(motion.q, motion.v, motion.a, motion.tau, strict=True):
        mujoco.mj_inverse(theirs, data)
        assert_allclose(tau, data.qfrc_inverse, atol=1e-10)
    stiff = plan(text.replace('stiffness="4"', 'stiffness="400"'), IN_THE_PLANE, frame="tip", limits={"effort": 50})
    assert stiff.failure.code == "cannot_hold"
