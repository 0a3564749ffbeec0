"""Branch choice, lines, detours and splines, on the demo's arm and on a planar one with a joint to spare."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation, Slerp

import jointwise as jw
from jointwise.demo.arm import FRAME, write_arm_task

POSTURE = np.array([0.3, -1.2, 1.5, -1.9, -1.4, 0.4])


@pytest.fixture(scope="module")
def arm(tmp_path_factory):
    return jw.load_model(write_arm_task(tmp_path_factory.mktemp("arm")).robot)


@pytest.fixture(scope="module")
def snake(tmp_path_factory):
    """Four links of 0.3 m in a plane. The first joint has no limits."""
    parts = ['<robot name="snake"><link name="l0"/><link name="tip"/>']
    for n in range(1, 5):
        kind, limit = ("continuous", "") if n == 1 else ("revolute", 'lower="-2" upper="2"')
        parts.append(
            f'<link name="l{n}"><collision><origin xyz="0.15 0 0"/><geometry><box size="0.28 0.02 0.02"/></geometry>'
            f'</collision></link><joint name="j{n}" type="{kind}"><parent link="l{n - 1}"/><child link="l{n}"/>'
            f'<origin xyz="{0.3 * (n > 1)} 0 0"/><axis xyz="0 0 1"/><limit {limit} velocity="2" effort="0"/></joint>'
        )
    parts.append('<joint name="end" type="fixed"><parent link="l4"/><child link="tip"/><origin xyz="0.3 0 0"/></joint>')
    (path := tmp_path_factory.mktemp("snake") / "snake.urdf").write_text("".join(parts) + "</robot>")
    return jw.load_model(path)


def poses_of(model, q):
    return jw.forward_kinematics(model, q, FRAME)


def shifted(pose, shifts):
    poses = np.tile(pose, (len(shifts), 1, 1))
    poses[:, :3, 3] += shifts
    return poses


def samples(plan, count=4000):
    assert plan.success, plan.failure.message
    return plan.path(np.linspace(plan.path.s[0], plan.path.s[-1], count))


def off_line(points, first, last):
    along = np.clip((points - first) @ (last - first) / np.sum((last - first) ** 2), 0, 1)
    return np.linalg.norm(points - first - along[:, None] * (last - first), axis=1)


def test_the_demo_arm_has_the_published_zero_pose(arm):
    assert_allclose(poses_of(arm, np.zeros(6))[:3, 3], [-0.8172, -0.2329, 0.0628], atol=1e-12)


@settings(max_examples=15)
@given(st.integers(0, 10**6), st.booleans())
def test_joint_moves_pass_every_target_within_the_limits(arm, seed, stop):
    model = arm.with_limits(lower=-2.5, upper=2.5)
    targets = poses_of(model, np.random.default_rng(seed).uniform(-2.5, 2.5, (6, 6)))
    plan = jw.plan_path(model, targets, stop=stop)
    assert np.abs(samples(plan)).max() <= 2.5 + 1e-8
    assert_allclose(poses_of(model, plan.path(plan.s)), targets, atol=1e-6)
    assert not stop or len(plan.path.stops) == 6


def test_the_choice_is_the_best_of_all_sequences_and_beats_a_greedy_one(arm):
    model, gains = arm.with_limits(lower=-3.1, upper=3.1), []
    for seed in range(6):
        q = np.random.default_rng(seed).uniform(-3, 3, (5, 6))
        layers = [q[:1], *(jw.solve_ik_all(model, FRAME, pose).q for pose in poses_of(model, q[1:]))]
        shortest = np.linalg.norm(np.diff([*itertools.product(*layers)], axis=1), axis=2).sum(axis=1).min()
        greedy = [q[0]]
        for layer in layers[1:]:
            greedy.append(layer[np.linalg.norm(layer - greedy[-1], axis=1).argmin()])
        plan = jw.plan_path(model, poses_of(model, q[1:]), start=q[0])
        ours, theirs = (np.linalg.norm(np.diff(x, axis=0), axis=1).sum() for x in ([q[0], *plan.path(plan.s)], greedy))
        assert ours < shortest + 0.35  # A joint near its limit is charged up to 0.1 s, which is 0.31 rad.
        gains.append(theirs - ours)
    assert max(gains) > 0.5


def test_a_line_is_straight_and_turns_about_one_axis(arm):
    first = poses_of(arm, POSTURE)
    last = shifted(first, [[0.2, -0.25, 0.1]])[0]
    last[:3, :3] = first[:3, :3] @ Rotation.from_rotvec([0.3, -0.5, 0.8]).as_matrix()
    reached = poses_of(arm, samples(jw.plan_path(arm, [first, last], linear=True)))
    assert off_line(reached[:, :3, 3], first[:3, 3], last[:3, 3]).max() < 1e-4
    share = np.linalg.norm(reached[:, :3, 3] - first[:3, 3], axis=1) / np.linalg.norm(last[:3, 3] - first[:3, 3])
    wanted = Slerp([0, 1], Rotation.from_matrix([first[:3, :3], last[:3, :3]]))(share.clip(0, 1))
    assert (wanted.inv() * Rotation.from_matrix(reached[:, :3, :3])).magnitude().max() < 1e-3


def test_a_corner_is_a_stop_unless_it_is_blended(arm):
    targets = shifted(poses_of(arm, POSTURE), [[0, 0, 0], [0.1, 0, 0], [0.2, 0, 0], [0.2, 0.2, 0]])
    assert len(jw.plan_path(arm, targets, linear=True).path.stops) == 3
    plan = jw.plan_path(arm, targets, linear=True, blend=0.04)
    points, (first, _, corner, last) = poses_of(arm, samples(plan))[:, :3, 3], targets[:, :3, 3]
    gaps = np.linalg.norm(points - corner, axis=1)
    assert len(plan.path.stops) == 2
    assert gaps.min() == pytest.approx(0.04 * 3 / 16 * 2**0.5, abs=1e-4)
    assert np.minimum(off_line(points, first, corner), off_line(points, corner, last))[gaps > 0.04].max() < 1e-4


@pytest.mark.parametrize("linear", [False, True])
def test_dense_rounded_targets_give_one_smooth_motion(arm, linear):
    angle = np.linspace(0, 6, 3000)
    targets = shifted(poses_of(arm, POSTURE), 0.1 * np.column_stack([np.cos(angle) - 1, np.sin(angle), 0 * angle]))
    targets[:, :3, 3] = targets[:, :3, 3].round(6)
    plan = jw.plan_path(arm, targets, linear=linear)
    assert len(plan.path.stops) == 2 and len(plan.path.s) < 200
    assert np.linalg.norm((poses_of(arm, plan.path(plan.s)) - targets)[:, :3, 3], axis=1).max() < 1e-4


def test_the_first_branch_is_chosen_for_the_end_of_the_line(arm):
    """The wrist turns by 5 rad, and has a range of 6: only a start near one end of it will do."""
    model = arm.with_limits(lower={"wrist_3_joint": -3}, upper={"wrist_3_joint": 3})
    targets = poses_of(model, POSTURE + np.outer([-3.1, -0.6, 1.9], np.eye(6)[5]))
    q = samples(jw.plan_path(model, targets, linear=True))
    assert np.abs(np.diff(q, axis=0)).max() < 0.01 and np.ptp(q[:, 5]) == pytest.approx(5)
    other = next(row for row in jw.solve_ik_all(model, FRAME, targets[0]).q if row[5] > 0)
    failure = jw.plan_path(model, targets, linear=True, start=other).failure
    assert failure.code == "path_joint_limit" and "wrist_3_joint" in failure.message
    assert failure.target == pytest.approx((3 - other[5]) / 2.5, abs=0.01)


@pytest.mark.parametrize("miss", [0, 1e-5, 1e-3, 3e-2])
def test_a_line_past_the_wrist_singularity_has_no_jump(arm, miss):
    singular = POSTURE * [1, 1, 1, 1, 0, 1]
    targets = np.tile(poses_of(arm, singular), (2, 1, 1))
    targets[:, :3, :3] = targets[0, :3, :3] @ Rotation.from_rotvec([[miss, -0.3, 0], [miss, 0.37, 0]]).as_matrix()
    start = jw.solve_ik_all(arm, FRAME, targets[0], singular).q[0]
    plan = jw.plan_path(arm, targets, linear=True, start=start)
    assert plan.success, plan.failure.message
    s = np.interp(np.linspace(0, len(plan.path.s) - 1, 5000), np.arange(len(plan.path.s)), plan.path.s)
    assert np.abs(np.diff(plan.path(s), axis=0)).max() < 0.02
    assert np.abs(poses_of(arm, plan.path(s)) - plan.tool_poses(s)).max() < 1e-3
    assert np.abs(poses_of(arm, plan.path(s))[:, :3, 3] - targets[0, :3, 3]).max() < 1e-4


def test_a_line_can_begin_at_a_singularity(arm):
    targets = shifted(poses_of(arm, POSTURE * [1, 1, 1, 1, 0, 1]), [[0, 0, 0], [0.05, 0.1, 0.05]])
    points = poses_of(arm, samples(jw.plan_path(arm, targets, linear=True)))[:, :3, 3]
    assert off_line(points, *targets[:, :3, 3]).max() < 1e-4


def test_a_line_over_the_base_breaks_where_the_shoulder_is_singular(arm):
    """With the tool upright, the wrist cannot come nearer to the base's axis than its offset of 0.1333 m."""
    targets = jw.make_pose([[0.4, 0, 0.5], [-0.4, 0, 0.5]], [1, 0, 0, 0])
    failure = jw.plan_path(arm, targets, linear=True).failure
    assert failure.code == "path_singularity"
    assert_allclose(failure.position, [0.1333, 0, 0.5], atol=1e-3)
    assert "33% of the way from target 1 to target 2" in failure.message
    assert jw.plan_path(arm, targets).success


def test_spare_joints_bend_a_line_round_a_post(snake):
    start = np.array([1.2, -0.9, -0.9, -0.6])
    first = jw.forward_kinematics(snake, start, "tip")[:3, 3]
    targets, robot = [first, first + np.array([-0.1, 0.45, 0])], jw.Robot(snake, frame="tip")
    free = samples(jw.plan_path(robot, targets, match="position", linear=True, start=start))
    post = jw.make_pose(jw.forward_kinematics(snake, free[-1], "l3")[:3, 3])
    scene = jw.load_collision_scene(snake).with_obstacle("post", jw.Sphere(0.04), post)
    q = samples(jw.plan_path(robot, targets, match="position", linear=True, start=start, scene=scene))
    assert scene.collides(free).any() and not scene.collides(q).any()
    assert off_line(jw.forward_kinematics(snake, q, "tip")[:, :3, 3], *targets).max() < 1e-4


def test_a_joint_without_limits_keeps_turning(snake):
    angle = np.arange(13)
    targets = 1.19 * np.column_stack([np.cos(angle), np.sin(angle), 0 * angle])
    plan = jw.plan_path(jw.Robot(snake, frame="tip"), targets, match="position")
    assert_allclose(np.diff(plan.path(plan.s)[:, 0]), 1, atol=0.4)


def test_a_detour_is_free_seeded_and_short(arm):
    ends = np.array([POSTURE - [0.9, 0, 0, 0, 0, 0], POSTURE + np.array([0.9, 0, 0, 0, 0, 0])])
    scene = jw.load_collision_scene(arm).with_obstacle("ball", jw.Sphere(0.1), poses_of(arm, POSTURE))
    way = jw.find_detour(scene, *ends, clearance=0.004, seed=3)
    assert_allclose(way[[0, -1]], ends)
    assert len(way) > 2 and scene.clearance(np.linspace(way[:-1], way[1:], 500)).min() > 0.004
    assert np.linalg.norm(np.diff(way, axis=0), axis=1).sum() < 1.6 * 1.8
    assert np.array_equal(way, jw.find_detour(scene, *ends, clearance=0.004, seed=3))
    with pytest.raises(jw.InputError, match="the goal collides"):
        jw.find_detour(scene, ends[0], POSTURE)


def test_a_free_turn_about_the_axis_is_no_motion(arm):
    targets = shifted(poses_of(arm, POSTURE), [[0, 0, 0], [0, 0, 0], [0.1, 0.1, 0]])
    targets[:, :3, :3] = targets[0, :3, :3] @ Rotation.from_rotvec(np.outer([0, 2, -1], [0, 0, 1])).as_matrix()
    for linear in (False, True):
        plan = jw.plan_path(arm, targets, match="position_axis", linear=linear)
        assert np.ptp(samples(plan), axis=0).max() < 0.5
        assert_allclose(poses_of(arm, plan.path(plan.s))[..., 2:], targets[..., 2:], atol=1e-7)


def test_times_are_kept_with_a_dwell(arm):
    targets = shifted(poses_of(arm, POSTURE), [[0, 0, 0], [0.1, 0, 0], [0.1, 0, 0], [0.1, 0.1, 0], [0, 0.1, 0.1]])
    times = np.array([0, 1, 1.5, 3, 4])
    for linear in (False, True):
        plan = jw.plan_path(arm, targets, times=times, linear=linear)
        trajectory = jw.timed_trajectory(arm, plan.path, plan.times).trajectory
        assert_allclose(poses_of(arm, trajectory.at(times).q), targets, atol=1e-7)
        assert np.abs(trajectory.at(np.linspace(1, 1.5, 50)).v).max() < 1e-9


@pytest.mark.parametrize("linear", [False, True])
def test_a_rounded_recording_at_1_khz_gives_its_own_accelerations(arm, linear):
    time = np.linspace(0, 2, 2001)
    x, step = time / 2, np.array([0.8, 0.3, -0.3, 0.4, 0.3, 0.5])
    position, quaternion = jw.split_pose(poses_of(arm, POSTURE + np.outer(10 * x**3 - 15 * x**4 + 6 * x**5, step)))
    targets = jw.make_pose(position.round(6), quaternion.round(6))
    plan = jw.plan_path(arm, targets, times=time, linear=linear, start=POSTURE)
    motion = jw.timed_trajectory(arm, plan.path, plan.times).trajectory.at(time)
    assert_allclose(poses_of(arm, motion.q), targets, atol=2e-5)
    assert_allclose(motion.a, np.outer(15 * x - 45 * x**2 + 30 * x**3, step), atol=0.4)  # The peak is 1.15.


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"blend": 0.1}, "a blend is for lines"),
        ({"start": np.degrees(POSTURE)}, "not degrees"),
        ({"start": POSTURE + 0.1, "times": [0, 1]}, "the start is not at the first target"),
        ({"times": [0, 1, 2]}, "3 times for 2 targets"),
        ({"clearance": 0.1}, "no scene"),
        ({"match": "axis"}, "no match"),
        ({"seed": -1}, "seed"),
        ({"targets": np.ones((2, 4, 4))}, "target"),
    ],
)
def test_bad_arguments_are_named(arm, options, words):
    with pytest.raises(jw.InputError, match=words):
        jw.plan_path(arm, **{"targets": poses_of(arm, [POSTURE, POSTURE + 0.2])} | options)


def test_uneven_times_do_not_swing_the_arm_wide(arm):
    q = POSTURE + np.random.default_rng(0).uniform(-0.3, 0.3, (4, 6))
    found = jw.plan_path(arm, poses_of(arm, q), start=q[0], times=[0, 1, 11, 12])
    along = found.path(np.linspace(found.path.s[0], found.path.s[-1], 500))
    assert (along > q.min(axis=0) - 0.1).all() and (along < q.max(axis=0) + 0.1).all()


@pytest.mark.parametrize("turns", [[0, 1.5], [0, 1.5, 1.9]])
def test_a_move_that_only_just_clears_an_obstacle_is_given_room(arm, turns):
    q = POSTURE + np.outer(turns, np.eye(6)[0])
    straight, own = np.linspace(q[0], q[-1], 2001), jw.load_collision_scene(arm)
    under = poses_of(arm, straight[800]) @ jw.make_pose([0, 0, 0.04], [0, 0, 0, 1])
    gap = own.with_obstacle("ball", jw.Sphere(0.03), under).clearance(straight).min()
    scene = own.with_obstacle("ball", jw.Sphere(0.03 + gap - 1e-4), under)
    assert 0 < scene.clearance(straight).min() < 3e-4
    path = jw.plan_path(arm, poses_of(arm, q), start=q[0], scene=scene).path
    assert scene.clearance(path(np.linspace(0, path.s[-1], 2001))).min() > 0.003


def test_a_repeat_with_other_rounding_does_not_bend_the_path(arm):
    poses = poses_of(arm, POSTURE + np.random.default_rng(0).uniform(-0.3, 0.3, (3, 6)))
    repeated = poses[[0, 1, 1, 2]]
    repeated[2, 0, 3] += 2e-6
    assert_allclose(jw.plan_path(arm, repeated).path.waypoints, jw.plan_path(arm, poses).path.waypoints)
