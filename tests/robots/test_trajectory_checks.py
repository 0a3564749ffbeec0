import numpy as np
import pytest
from synthetic_models import load, urdf, urdf_joint, urdf_link
from timing_cases import LENGTH, MASS, pendulum, slider

import jointwise as jw
from jointwise.robots.setup.drives import Drives
from jointwise.robots.setup.robot import Robot


def move(robot, waypoints=((0.0,), (3.0,)), seconds=2.0):
    """With two waypoints, the minimum-jerk move."""
    times = np.linspace(0, seconds, len(waypoints))
    return jw.timed_trajectory(robot, jw.JointPath(waypoints, s=times), times).trajectory


def placed(*position):
    pose = np.eye(4)
    pose[:3, 3] = position
    return pose


def test_rates_match_the_minimum_jerk_formulas(tmp_path):
    model = slider(tmp_path).with_limits(velocity=2.5, acceleration=5, effort=9)
    drives = Drives(model, gear_ratio=20, torque_constant=0.1, current_limit=6, rated_torque=0.3)
    checks = jw.check_trajectory(move(Robot(model, drives)), jw.MotionLimits(jerk=30, tool_speed=3, bus_power=10))
    speed, acceleration = 15 / 8 * 3 / 2, 10 / 3**0.5 * 3 / 4
    u = np.linspace(0, 1, 100_001)
    power = MASS * (3**2 / 2**3 * 30 * (u * (1 - u)) ** 2 * 60 * u * (1 - u) * (1 - 2 * u)).max()
    expected = {
        "velocity": (speed, 2.5, "m/s"),
        "acceleration": (acceleration, 5, "m/s^2"),
        "jerk": (60 * 3 / 8, 30, "m/s^3"),
        "torque": (MASS * acceleration, 9, "N"),
        "current": (MASS * acceleration / 2, 6, "A"),
        "rms_torque": (MASS * (120 / 7) ** 0.5 * 3 / 4 / 20, 0.3, "N m"),
        "tool_speed": (speed, 3, "m/s"),
        "bus_power": (power, 10, "W"),
    }
    for name, (value, limit, unit) in expected.items():
        check = checks[name]
        assert (check.value, check.margin) == pytest.approx((value, limit - value), abs=1e-4), name
        assert (check.status, check.unit) == ("passed" if value < limit else "failed", unit)
    velocity = checks["velocity"]
    assert (velocity.time, velocity.place, velocity.usage) == pytest.approx((1, 0.5, speed / 2.5))
    assert velocity.message == "The velocity of j reaches 2.812 m/s at 1.000 s, beyond its limit of 2.5 m/s."
    assert abs(checks["acceleration"].time - 1) == pytest.approx(1 / 3**0.5, abs=1e-4)


def test_a_joint_limit_that_only_the_spline_crosses(tmp_path):
    trajectory = move(slider(tmp_path).with_limits(upper=1.1), [[0.0], [1.0], [1.0], [0.0]], 3.0)
    check = jw.check_trajectory(trajectory)["position"]
    assert (check.status, check.joint) == ("failed", "j")
    assert (check.margin, check.time, check.place) == pytest.approx((1.1 - 9 / 8, 1.5, 1.5))


def test_the_workspace_is_in_the_world_whatever_the_mounting(tmp_path):
    trajectory = move(pendulum(tmp_path).with_base(placed(0, 0, 1)))
    check = jw.check_trajectory(trajectory, workspace=[[-1, -np.inf, 0.6], [1, np.inf, 2]])["workspace"]
    assert (check.status, check.joint) == ("failed", "z")
    assert check.margin == pytest.approx(1 - LENGTH - 0.6)
    assert trajectory.at(check.time).q[0] == pytest.approx(np.pi / 2, abs=1e-5)


@pytest.mark.parametrize(("gap", "status"), [(0.03, "passed"), (0.01, "failed")])
def test_clearance(tmp_path, gap, status):
    model = slider(tmp_path)
    scene = jw.CollisionScene(model).with_shape("ball", jw.Sphere(0.1), "body")
    scene = scene.with_obstacle("lamp", jw.Sphere(0.2), placed(1.2345, 0.3 + gap, 0))
    check = jw.check_trajectory(move(model), scene=scene, clearance=0.02)["clearance"]
    assert (check.status, check.joint) == (status, "ball / lamp")
    assert (check.margin, check.place) == pytest.approx((gap - 0.02, 1.2345 / 3), abs=1e-6)


def test_a_foil_between_samples_is_found_beside_a_near_miss(tmp_path):
    model = slider(tmp_path)
    scene = jw.CollisionScene(model).with_shape("pin", jw.Sphere(1e-4), "body")
    scene = scene.with_obstacle("floor", jw.HalfSpace(), placed(0, 0, -3e-4))
    scene = scene.with_obstacle("foil", jw.Box(1e-5, 1, 1), placed(1.2345, 0, 0))
    check = jw.check_trajectory(move(model), scene=scene)["clearance"]
    assert (check.status, check.joint) == ("failed", "pin / foil")


@pytest.fixture
def planar(tmp_path):
    """Two links of 1 m, which are in line where the elbow is at 0."""
    inner = '<axis xyz="0 0 1"/><limit lower="-3" upper="3" effort="{}" velocity="9"/>'
    shoulder = urdf_joint("shoulder", "revolute", "a", "b", inner.format(500), 'xyz="0 0 0"')
    elbow = urdf_joint("elbow", "revolute", "b", "c", inner.format(0), 'xyz="1 0 0"')
    return load(tmp_path, urdf("abc", shoulder, elbow)).with_frame("tip", "c", placed(1, 0, 0))


def test_a_singularity_between_waypoints(planar):
    trajectory = move(planar, [[0, -0.777], [0, 1.0]])
    check = jw.check_trajectory(trajectory, max_condition=1e4, match="position")["singularity"]
    assert check.status == "failed" and check.place == pytest.approx(0.777 / 1.777, abs=1e-5)
    assert jw.check_trajectory(trajectory, match="position")["singularity"].status == "not_checked"


def test_path_error_of_an_arc_against_its_chord(planar):
    def chord(s):
        return np.array([placed(2 * np.cos(0.1), 2 * np.sin(0.1) * (x - 1), 0) for x in s])

    trajectory = move(planar, [[-0.1, 0], [0.1, 0]])
    checks = jw.check_trajectory(trajectory, reference=chord, orientation_tolerance=0.2)
    position, orientation = checks["path_position"], checks["path_orientation"]
    assert (position.value, position.time) == pytest.approx((2 - 2 * np.cos(0.1), 1), abs=1e-5)
    assert (position.status, orientation.status, orientation.value) == ("failed", "passed", pytest.approx(0.1))
    assert jw.check_trajectory(trajectory, reference=chord, match="position_axis")["path_orientation"].value < 1e-12
    unset = jw.check_trajectory(trajectory, reference=lambda s: chord(s) * np.nan)
    assert unset["path_position"].status == "not_checked"


def test_an_effort_limit_of_zero_is_not_checked(planar):
    checks = jw.check_trajectory(move(planar, [[0, 0], [1, 1]]))
    assert checks["torque"].status == "not_checked" and "no limit is known for elbow" in checks["torque"].message
    assert checks["torque"].joint == "shoulder" and checks["torque"].margin > 0
    assert {name for name, check in checks.items() if check.status == "passed"} == {"position", "velocity"}
    assert jw.check_trajectory(move(planar, [[0, 0], [1, 1]], 0.05))["torque"].status == "failed"


def test_absent_inertias_are_not_checked(tmp_path):
    model = load(tmp_path, urdf("a", urdf_link("b", massless=True), urdf_joint("j", "revolute", "a", "b")))
    timing = jw.fastest_trajectory(model, jw.JointPath([[0], [1]]))
    check = jw.check_trajectory(timing.trajectory)["torque"]
    assert check.status == "not_checked" and "no inertia for b" in check.message
    assert timing.findings[0].code == "acceleration_unlimited"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"workspace": [[1, 1, 1], [0, 0, 0]]}, "no box"),
        ({"clearance": -1}, "clearance is -1"),
        ({"scene": "scene.urdf"}, "CollisionScene"),
        ({"reference": lambda s: np.eye(4)}, "one 4x4 pose for each"),
        ({"limits": {"jerk": 1}}, "MotionLimits"),
    ],
)
def test_bad_input_is_named(tmp_path, options, words):
    with pytest.raises(jw.InputError, match=words):
        jw.check_trajectory(move(slider(tmp_path)), **options)
