"""`retarget` on real clips and robots, as Pinocchio and MuJoCo judge it."""

import numpy as np
import pytest
from conftest import peer
from references import humanoids

import jointwise as jw


@pytest.fixture
def run(shared, example_robots, pin, tmp_path):
    peer("mujoco")

    def retarget(robot, clip, **settings):
        path = (shared if robot == "h1" else example_robots) / humanoids.ROBOTS[robot][0]
        motion = shared / "people" / ("bvh/cmu_05_20.bvh" if clip == "dance" else f"tasks/{clip}.trc")
        settings |= {} if clip == "dance" else {"model": shared / "people/tasks/scaled.osim"}
        return path, jw.retarget_motion(motion, path, out=tmp_path, **settings)

    return retarget


@pytest.mark.parametrize("clip", ["dance", "walk", "squats"])
@pytest.mark.parametrize("robot", humanoids.ROBOTS)
def test_the_robot_keeps_its_limits_and_its_feet_and_follows_the_person(run, tmp_path, robot, clip):
    path, found = run(robot, clip)
    checked = {frozenset(part.split("[")[0] for part in pair) for pair in found.check.scene.pairs}
    judged = humanoids.judge_kinematics(robot, path, tmp_path, lambda *links: frozenset(links) not in checked)
    assert found.success and judged.beyond < 1e-9 and judged.speed <= 1 and not judged.collisions
    assert judged.depth < 0.001 and judged.planted > 0.98 and judged.standing > 0.8
    cosines = np.sum(judged.bones * found._attempts[0].figure.directions, axis=-1)
    assert np.degrees(np.arccos(cosines.clip(-1, 1))).mean() < (8 if clip == "dance" else 4)


@pytest.mark.parametrize("clip", ["walk", "squats"])
def test_the_adjusted_motion_balances(run, tmp_path, clip):
    path, found = run("g1", clip, balance=True)
    judged = humanoids.judge_dynamics(path, tmp_path)
    assert judged.feasible > 0.97 > found.summary.metrics["before_adjustment"]["feasible"]
    assert judged.residual < 0.002 and judged.excess < 1e-6 and np.degrees(found.summary.metrics["limb_error"]) < 5
    if clip == "squats":
        assert humanoids.play_in_mujoco(path, tmp_path) < 0.04
    else:
        again = jw.check_motion(path, tmp_path / "motion.csv")
        assert (again.loads.status == found.check.loads.status).all()


def test_coordinates_give_what_their_markers_give(run, shared, tmp_path):
    path, by_markers = run("g1", "walk")
    model = jw.load_model(shared / "people/tasks/scaled.osim")
    fit = jw.fit_markers(model, jw.read_markers(shared / "people/tasks/walk.trc"))
    jw.write_table(tmp_path / "walk.mot", jw.coordinates_table(model, fit.time, fit.q))
    found = jw.retarget_motion(tmp_path / "walk.mot", path, model=shared / "people/tasks/scaled.osim")
    assert np.abs(found.q - by_markers.q).mean() < 0.005


@pytest.mark.parametrize(
    ("file", "words"),
    [
        ("go2_description/urdf/go2.urdf", "4 legs .to FL_calf.* and 0 arms"),
        ("centauro_description/urdf/centauro.urdf", "4 legs.* and 2 arms"),
        ("panda_description/urdf/panda.urdf", "no humanoid"),
        ("simple_humanoid_description/urdf/simple_humanoid.urdf", "'l_ankle' has no collision shape"),
    ],
)
def test_a_robot_that_is_no_humanoid_is_refused_with_what_was_found(shared, example_robots, file, words):
    with pytest.raises(jw.ModelError, match=words):
        jw.retarget_motion(shared / "people/bvh/cmu_05_20.bvh", example_robots / file)
