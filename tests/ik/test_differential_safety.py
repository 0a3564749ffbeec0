"""Differential IK at limits, singularities and obstacles."""

import numpy as np
import pytest
from arms import load_arm
from conftest import peer
from differential_cases import BENT, EXAMPLES, cluttered, excess, random_q, reaches, run, shifted, stress
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from synthetic_models import load

import jointwise as jw

MODES = ["least_squares", "direction"]
READY = {
    "panda": [0, -0.3, 0, -2, 0, 1.8, 0.7, 0.02],
    "ur5": [0, -1.2, 1.5, -1, 1.2, 0],
    "irb120": [0, 0.2, 0.1, 0, 0.7, 0],
    "iiwa": [0, 0.4, 0, -1.4, 0, 1, 0],
}
STRETCHED = {"panda": (3, -0.467), "ur5": (2, 0), "irb120": (2, -1.343), "iiwa": (3, 0)}  # The elbow and its angle.
SLIDE = jw.dh_chain([[0, 0, 0, 0]], joints="P", lower=-1, upper=1).with_limits(velocity=2, acceleration=4)
FORWARD = np.array([0, 0, 5.0, 0, 0, 0])


@pytest.fixture(scope="module")
def arm():
    return jw.load_model(EXAMPLES / "arm.urdf.xacro").with_limits(acceleration=8)


@pytest.fixture
def real(shared, example_robots):
    def load(name):
        model, tip, _ = load_arm(name, shared / "robots", example_robots)
        return model.with_limits(acceleration=10), tip

    return load


def statuses(steps):
    return {step.status for step in steps}


def check_wild_targets(model, tip):
    rng = np.random.default_rng(0)
    for scene in (None, cluttered(jw.load_collision_scene(model))):
        for mode in MODES:
            found = stress(model, tip, 0.02, 2500, rng, mode, scene)
            assert found.excess <= 1e-9
            assert not found.statuses["no_solution"] + found.statuses["recovering"]
            assert found.clearance > 0
            assert found.skew < 1e-6
            assert found.travel > 5
        assert sum(reaches(model, tip, 0.02, rng, scene) for _ in range(60)) >= 57


def test_wild_targets_break_no_limit_and_near_ones_are_reached(arm):
    check_wild_targets(arm, "tool")


@pytest.mark.parametrize("name", ["panda", "iiwa", "ur5"])
def test_wild_targets_on_real_arms(real, name):
    check_wild_targets(*real(name))


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("over", [1e-4, 0.5])
def test_a_state_outside_the_limits_returns_within_the_velocity_limit(arm, mode, over):
    """Even though the command is to stay there."""
    q = BENT.copy()
    q[3] = arm.upper[3] + over
    qs, vs, steps = run(jw.DifferentialIK(arm, "tool", 0.01, mode=mode), q, 100, jw.forward_kinematics(arm, q, "tool"))
    outside = qs[:, 3] > arm.upper[3] + 1e-9
    assert [step.status == "recovering" for step in steps] == outside[:-1].tolist()
    assert ("upper", "elbow_joint") in steps[0].active_limits
    assert (np.diff(qs[outside, 3]) < 0).all()
    assert excess(arm.with_limits(upper={"elbow_joint": 3}), 0.01, qs, vs) <= 1e-9
    assert not outside[-1]


def test_the_pandas_illegal_zero_pose_is_left_for_the_target(real):
    model, tip = real("panda")
    target = jw.forward_kinematics(model, READY["panda"], tip)
    _, _, steps = run(jw.DifferentialIK(model, tip, 0.01), np.zeros(8), 600, target)
    assert (steps[0].status, steps[-1].status) == ("recovering", "solved")


def test_too_fast_a_state_is_brought_within_the_velocity_limit_at_once():
    step = jw.DifferentialIK(SLIDE, "tool", 0.01).step([-0.9], [3], twists=FORWARD)
    assert (step.status, step.v[0]) == ("recovering", 2)


@given(st.sampled_from(MODES), st.floats(1e-3, 0.2), st.floats(0.5, 100), st.floats(-1, 1))
def test_it_brakes_in_time_for_a_stop_and_no_sooner(mode, dt, acceleration, start):
    model = SLIDE.with_limits(acceleration=acceleration)
    peak = min(2, np.sqrt(acceleration * (1 - start)))
    least_time = (1 - start) / peak + peak / acceleration if peak else 0
    servo = jw.DifferentialIK(model, "tool", dt, mode=mode)
    qs, vs, steps = run(servo, [start], int(least_time / dt) + 5, twists=FORWARD)
    assert excess(model, dt, qs, vs) <= 1e-9
    assert statuses(steps) <= {"scaled", "stuck"}
    assert qs[-1, 0] == pytest.approx(1, abs=1e-9)
    assert (steps[-1].status, steps[-1].active_limits) == ("stuck", (("upper", model.velocity_names[0]),))


def test_a_state_too_fast_to_stop_names_the_limits_in_conflict_and_keeps_the_position():
    qs, _, steps = run(jw.DifferentialIK(SLIDE, "tool", 0.01), [0.9], 50, v=[2], twists=FORWARD)
    assert steps[0].status == "no_solution"
    assert {kind for kind, _ in steps[0].active_limits} == {"upper", "acceleration"}
    assert qs.max() <= 1
    assert steps[-1].status == "stuck"


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("name", READY)
def test_jogging_past_the_edge_slows_on_its_line_and_reversing_frees_the_arm(real, name, mode):
    (model, tip), (elbow, edge), twist = real(name), STRETCHED[name], np.array([0.25, 0, 0, 0, 0, 0])
    servo = jw.DifferentialIK(model, tip, 0.005, mode=mode)
    qs, vs, steps = run(servo, READY[name], 800, twists=twist)
    tips = jw.forward_kinematics(model, qs, tip)[:, :3, 3]
    if mode == "direction":  # Least squares leaves the line to gain speed, once a joint is at its velocity limit.
        assert np.ptp(tips[:, 1:], axis=0).max() < 0.005
    assert excess(model, 0.005, qs, vs) <= 1e-9
    achieved = (jw.jacobian(model, qs[:-1], tip) @ vs[1:, :, None])[:, 0, 0] / twist[0]
    assert_allclose([step.scale for step in steps], np.clip(achieved, 0, 1), atol=1e-9)
    assert steps[-1].status == "stuck"
    assert steps[-1].least_singular_value < 0.01

    back, _, steps = run(servo, qs[-1], 200, v=vs[-1], twists=-twist)
    assert steps[-1].status == "solved"
    assert jw.forward_kinematics(model, back[-1], tip)[0, 3] < tips[-1, 0] - 0.1
    assert len(set(np.sign(np.r_[qs[:, elbow], back[:, elbow]] - edge))) == 1


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("name", READY)
def test_after_a_target_out_of_reach_the_arm_returns_on_its_branch(real, name, mode):
    (model, tip), (elbow, edge) = real(name), STRETCHED[name]
    servo, home = jw.DifferentialIK(model, tip, 0.01, mode=mode), jw.forward_kinematics(model, READY[name], tip)
    for way in ([1, 0, 0], [0.8, 0.3, 0.5], [1.2, -0.4, 0.2]):
        qs, vs, _ = run(servo, READY[name], 500, shifted(way, home))
        back, _, steps = run(servo, qs[-1], 800, home, v=vs[-1])
        assert steps[-1].status == "solved"
        assert (back[-1, elbow] - edge) * (READY[name][elbow] - edge) > 0


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("command", [{"twists": [-0.2, 0, 0, 0, 0, 0]}, {"targets": shifted([0.5, 0, 0])}])
def test_an_exactly_stretched_arm_bends_when_asked_to_shorten(mode, command):
    model = jw.planar_chain([0.4, 0.3]).with_limits(velocity=2, acceleration=5)
    servo = jw.DifferentialIK(model, jw.TrackedFrame("tool", orientation=0), 0.01, mode=mode)
    qs, vs, steps = run(servo, [0, 0], 250 if "targets" in command else 150, **command)
    assert steps[-1].status == "solved"
    assert jw.forward_kinematics(model, qs[-1], "tool")[0, 3] < 0.55
    assert excess(model, 0.01, qs, vs) <= 1e-9


@pytest.mark.parametrize("way", [(2, 0, 0), (0.5, 0.5, 1)])
def test_a_humanoid_with_a_posture_comes_to_rest_short_of_a_far_target(example_robots, way):
    model = jw.load_model(example_robots / "g1_description/urdf/g1_29dof_rev_1_0.urdf", floating=True)
    bends = [
        0.6 * ("knee" in name) - 0.3 * ("hip_pitch" in name or "ankle_pitch" in name) for name in model.coordinate_names
    ]
    stance = model.default_q + bends
    feet = [jw.TrackedFrame(f"{side}_ankle_roll_link", 100, 100) for side in ("left", "right")]
    frames = [*feet, jw.TrackedFrame("right_wrist_yaw_link", orientation=0)]
    targets = np.array([jw.forward_kinematics(model, stance, frame.name) for frame in frames])
    targets[2] = shifted(way, targets[2])
    servo = jw.DifferentialIK(model, frames, 0.01, center_of_mass_weight=(10, 10, 0))
    _, _, steps = run(servo, stance, 800, targets, center_of_mass=jw.center_of_mass(model, stance), posture=stance)
    assert statuses(steps[-50:]) == {"stuck"}
    assert steps[-1].position_error[:2].max() < 1e-4


@pytest.mark.parametrize("acceleration", [4, np.inf])
def test_a_wall_thinner_than_a_step_is_not_jumped(acceleration):
    model = SLIDE.with_limits(acceleration=acceleration)
    scene = jw.CollisionScene(model).with_shape("bead", jw.Sphere(0.001), "tool")
    scene = scene.with_obstacle("foil", jw.Box(1, 1, 1e-4), shifted([0, 0, 0.5]))
    qs, _, steps = run(jw.DifferentialIK(model, "tool", 0.1, scene=scene), [-1], 100, twists=FORWARD)
    assert 0.495 < qs.max() < 0.499
    assert steps[-1].status == "stuck"
    assert set(dict(steps[-1].active_limits)["collision"]) == {"bead", "foil"}


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("depth", [-0.01, 0.03])
def test_a_start_within_the_clearance_or_an_obstacle_backs_out(arm, mode, depth):
    here = jw.forward_kinematics(arm, BENT, "tool")
    ball = here @ shifted([0, 0, 0.1 - depth])
    scene = jw.load_collision_scene(arm).with_obstacle("ball", jw.Sphere(0.1), ball)
    servo = jw.DifferentialIK(arm, "tool", 0.01, mode=mode, scene=scene, clearance=0.02)
    qs, vs, steps = run(servo, BENT, 200, here)
    gaps = scene.clearance(qs)
    assert gaps[0] == pytest.approx(-depth, abs=1e-4)
    assert steps[0].status == "recovering"
    assert gaps.min() == gaps[0]
    assert gaps[-1] >= 0.02
    assert excess(arm, 0.01, qs, vs) <= 1e-9


def test_a_pair_that_overlaps_for_good_lets_no_other_in():
    scene = jw.CollisionScene(SLIDE).with_shape("bead", jw.Sphere(0.01), "tool")
    scene = scene.with_obstacle("foil", jw.Box(1, 1, 1e-4), shifted([0, 0, 0.5]))
    scene = scene.with_obstacle("rail", jw.Box(0.1, 0.1, 5))
    with pytest.warns(jw.JointwiseWarning, match="touch wherever the joints are.*bead and rail"):
        servo = jw.DifferentialIK(SLIDE, "tool", 0.1, np.inf, scene=scene)
    qs, _, steps = run(servo, [-0.93], 50, twists=FORWARD)
    assert 0.48 < qs.max() < 0.49
    assert statuses(steps) == {"recovering"}


def test_a_clearance_wider_than_the_gaps_in_a_wrist_leaves_the_arm_free_and_holds_for_obstacles(real):
    model, tip = real("ur5")
    goal = jw.forward_kinematics(model, np.add(READY["ur5"], [0.5, 0.1, -0.2, 0.2, 0.3, 0.4]), tip)
    ball = shifted([0, -0.4, 0], jw.forward_kinematics(model, READY["ur5"], tip))
    scene = jw.load_collision_scene(model).with_obstacle("ball", jw.Sphere(0.05), ball)
    with pytest.warns(jw.JointwiseWarning, match="keep less.*wrist_1_link and wrist_3_link"):
        servo = jw.DifferentialIK(model, tip, 0.01, scene=scene, clearance=0.02)
    assert run(servo, READY["ur5"], 300, goal)[2][-1].status == "solved"
    qs, _, steps = run(servo, READY["ur5"], 300, ball)
    assert statuses(steps) <= {"scaled", "stuck"}
    assert scene.clearance(qs).min() > 0
    assert 0.02 <= scene.distances(qs)[:, ["ball" in pair for pair in scene.pairs]].min() < 0.025


def test_a_free_body_keeps_its_whole_clearance_from_where_it_starts(tmp_path):
    model = load(tmp_path, '<robot name="drone"><link name="hull"/></robot>', floating=True)
    scene = jw.CollisionScene(model).with_shape("cage", jw.Sphere(0.1), "hull")
    scene = scene.with_obstacle("floor", jw.HalfSpace(), shifted([0, 0, -0.11]))
    qs, _, _ = run(jw.DifferentialIK(model, "hull", 0.01, scene=scene, clearance=0.05), model.default_q, 50, np.eye(4))
    assert qs[-1, 2] == pytest.approx(0.04, abs=0.002)


def test_obstacles_without_the_robots_own_shapes_are_no_silent_pass(arm):
    with pytest.warns(jw.JointwiseWarning, match="nothing is avoided"):
        jw.DifferentialIK(arm, "tool", 0.01, scene=jw.CollisionScene(arm).with_obstacle("ball", jw.Sphere(1)))


def test_a_long_step_is_solved_only_if_it_arrives(arm):
    model = arm.with_limits(velocity=np.inf, acceleration=np.inf)
    target = jw.forward_kinematics(model, BENT + 0.03, "tool")
    qs, _, steps = run(jw.DifferentialIK(model, "tool", 0.05), BENT, 4, target)
    gaps = np.linalg.norm(jw.forward_kinematics(model, qs[1:], "tool")[:, :3, 3] - target[:3, 3], axis=1)
    assert gaps[0] > 1e-3 > gaps[-1]
    assert (steps[0].status, steps[-1].status) == ("scaled", "solved")


@pytest.mark.parametrize(
    ("file", "frames"),
    [("ufactory_xarm6/xarm6.urdf", ["link_eef"]), ("mjcf/aloha/aloha.xml", ["left/gripper", "right/gripper"])],
)
def test_arms_do_not_shake_at_targets_out_of_reach(shared, file, frames):
    if file.startswith("mjcf"):
        peer("mujoco")
    model, rng = jw.load_model(shared / "robots" / file), np.random.default_rng(7)
    servo, shaking = jw.DifferentialIK(model, frames, 0.01), 0
    for _ in range(60):
        q = random_q(model, rng)
        near, way = random_q(model, rng, q, 1.0), rng.normal(size=3)
        way *= rng.choice([0.5, 1, 4]) / np.linalg.norm(way)
        targets = [shifted(way, jw.forward_kinematics(model, near, frame)) for frame in frames]
        _, vs, _ = run(servo, q, 400, np.array(targets))
        shaking += np.abs(np.diff(vs[-8:], axis=0)).max() > 1
    assert not shaking


@given(st.integers(0, 2**32 - 1), st.sampled_from(MODES), st.sampled_from([0, 1e-9, 1, 1e3, 1e11]))
def test_any_finite_state_and_command_gives_a_finite_step_within_the_velocity_limit(arm, seed, mode, size):
    rng = np.random.default_rng(seed)
    q, v, posture = rng.uniform(-size, size, (3, 7))
    servo = jw.DifferentialIK(arm, "tool", 0.01, mode=mode, scene=cluttered(jw.load_collision_scene(arm)))
    step = servo.step(q, v, shifted(rng.uniform(-size, size, 3)), twists=rng.uniform(-size, size, 6), posture=posture)
    assert np.isfinite([*step.q, step.scale, *step.position_error, step.least_singular_value]).all()
    assert np.abs(step.v).max() <= 1.5
