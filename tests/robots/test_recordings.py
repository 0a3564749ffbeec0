"""One synthetic log in each form that robots record, and the experiments that are designed for one."""

import json

import numpy as np
import pytest
from commands import command
from conftest import peer
from numpy.testing import assert_allclose
from synthetic_logs import NAMES, columns_of, recorded, stamps, write_arm, write_log

import jointwise as jw
from jointwise.demo.arm import write_arm_task
from jointwise.robots.logs.experiments import Designer
from jointwise.robots.timing.limits import Bounds

POINT = "trajectory_msgs/JointTrajectoryPoint"


@pytest.fixture(scope="module")
def arm(tmp_path_factory):
    urdf = write_arm(tmp_path_factory.mktemp("arm"))
    return urdf, jw.load_model(urdf), recorded(jw.load_model(urdf), stamps().round(9) - stamps().round(9)[0])


def write_bag(path, signals, names=NAMES):
    """The joints in reverse, each tenth message twice, and a controller's state at a fifth of the rate."""
    peer("rosbags")
    from rosbags import rosbag1, rosbag2, typesys

    is_old = path.suffix == ".bag"
    store = typesys.get_typestore(typesys.Stores.ROS1_NOETIC if is_old else typesys.Stores.ROS2_HUMBLE)
    kinds = "sensor_msgs/msg/JointState", "control_msgs/msg/JointTrajectoryControllerState"
    store.register(
        typesys.get_types_from_msg(f"std_msgs/Header header\nstring[] joint_names\n{POINT} desired", kinds[1])
    )
    storage = rosbag2.StoragePlugin.MCAP if path.name == "mcap" else rosbag2.StoragePlugin.SQLITE3
    types, none, pack = store.types, np.empty(0), store.serialize_ros1 if is_old else store.serialize_cdr
    with rosbag1.Writer(path) if is_old else rosbag2.Writer(path, version=9, storage_plugin=storage) as bag:
        states, control = (
            bag.add_connection(*x, typestore=store) for x in zip(("/joint_states", "/arm/state"), kinds, strict=True)
        )
        for n, (time, q, tau) in enumerate(zip(*signals.values(), strict=True)):
            stamp = 1_700_000_000 * 10**9 + round(time * 1e9)
            header = types["std_msgs/msg/Header"](
                *[n] * is_old, types["builtin_interfaces/msg/Time"](*divmod(stamp, 10**9)), ""
            )
            for _ in range(1 + (n % 10 == 0)):
                bag.write(
                    states,
                    stamp + 10**6,
                    pack(types[kinds[0]](header, names[::-1], q[::-1].copy(), none, tau[::-1].copy()), kinds[0]),
                )
            if n % 5 == 0:
                point = types["trajectory_msgs/msg/JointTrajectoryPoint"](
                    q, none, none, none, types["builtin_interfaces/msg/Duration"](0, 0)
                )
                bag.write(control, stamp + 10**6, pack(types[kinds[1]](header, names, point), kinds[1]))
    return path


def assert_is(log, signals, **more):
    for kind, values in (signals | more).items():
        assert_allclose(getattr(log, kind), values, atol=1e-9)


@pytest.mark.parametrize("name", ["run.bag", "db3", "mcap"])
def test_a_bag_gives_what_its_table_gives(arm, tmp_path, name):
    urdf, model, signals = arm
    path = write_bag(tmp_path / name, signals)
    file = path if path.is_file() else path / f"{name}.{name}"
    for form in (path, file):
        assert_is(
            jw.read_robot_log(form, model),
            signals,
            q_desired=np.where(np.arange(1200)[:, None] % 5, np.nan, signals["q"]),
        )
    ours, plain = (
        jw.compare(urdf, log, identify="drives") for log in (path, write_log(tmp_path / "log.csv", columns_of(signals)))
    )
    assert_allclose(ours.robot.drives.damping, plain.robot.drives.damping, rtol=1e-6)
    with pytest.raises(jw.FileFormatError, match="/joint_states"):
        jw.read_robot_log(path, model, topic="/states")
    with pytest.raises(jw.FileFormatError, match=r"It has a1, a2.*another robot"):
        jw.read_robot_log(write_bag(tmp_path / f"other{path.suffix}", signals, [f"a{n}" for n in range(1, 7)]), model)
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    with pytest.raises(jw.FileFormatError, match="cut short"):
        jw.read_robot_log(path, model)


def test_rtde_and_named_columns(arm, tmp_path):
    _, model, signals = arm
    rows = np.sort(np.r_[np.arange(1200), 7, 90])
    columns = {"timestamp": signals["time"][rows]}
    columns |= {
        f"actual_{kind}_{n}": signals[key][rows, n] for kind, key in (("q", "q"), ("current", "tau")) for n in range(6)
    }
    path = write_log(tmp_path / "robot_data.csv", columns, " ")
    assert_is(jw.read_robot_log(path, model), {"time": signals["time"], "q": signals["q"], "current": signals["tau"]})
    named = {f"tau_{name} (Nmm)": f"actual_current_{n}" for n, name in enumerate(NAMES)}
    assert_is(jw.read_robot_log(path, model, columns=named), signals, tau=signals["tau"] / 1000)
    with pytest.raises(jw.FileFormatError, match=r"no column clock.*actual_q_0"):
        jw.read_robot_log(path, model, columns={"time": "clock"})


def test_lerobots_episodes(arm, tmp_path):
    pyarrow, (_, model, signals) = peer("pyarrow"), arm
    from pyarrow import parquet

    (tmp_path / "data/chunk-000").mkdir(parents=True)
    (tmp_path / "meta").mkdir()
    features = {
        "observation.state": signals["q"][:, ::-1].tolist(),
        "observation.effort": signals["tau"][:, ::-1].tolist(),
    }
    names = {key: {"names": [f"{name}.pos" for name in NAMES[::-1]]} for key in features}
    (tmp_path / "meta/info.json").write_text(json.dumps({"features": names}))
    table = pyarrow.table(features | {"timestamp": signals["time"], "episode_index": [3] * 1200})
    parquet.write_table(table, path := tmp_path / "data/chunk-000/episode_000003.parquet")
    assert_is(jw.read_robot_log(path, model), signals)


def test_several_logs_are_fitted_together(arm, tmp_path):
    urdf, model, _ = arm
    logs = [write_log(tmp_path / f"{seed}.csv", columns_of(recorded(model, seed=seed))) for seed in range(3)]
    alone, both = (
        jw.compare(urdf, some, identify="drives", validate=logs[2]).identification for some in (logs[0], logs[:2])
    )
    assert both.after.relative_error < 1.05 * alone.after.relative_error
    assert both.parameters[0].standard_error < 0.9 * alone.parameters[0].standard_error
    assert command("compare", urdf, *logs, "--out", tmp_path / "out")[0] == 0


def test_a_designed_motion_beats_random_ones_as_predicted(tmp_path):
    files, start = write_arm_task(tmp_path), [0, -1.57, 0.5, -1.57, 0, 0]
    found = jw.excite(files.robot, config=files.config, start=start, duration=10, frame="tool", out=tmp_path / "out")
    assert found.success, found.summary.findings
    assert (tmp_path / "out/trajectory.csv").exists()
    robot, time, rng = found.trajectory.robot, np.arange(500) / 50, np.random.default_rng(0)
    scene, noise = (
        jw.load_collision_scene(robot.model).with_obstacle("floor", jw.HalfSpace()),
        0.005 * robot.model.effort_limit,
    )
    designer = Designer(Bounds(robot, jw.MotionLimits(120)), [*range(6)], lambda q: ~scene.collides(q), noise, 1)

    def scatter(q, v, a):
        """Of the viscous frictions that a plain fit of drives and links finds in noise."""
        parts = [np.maximum(v, 0), np.minimum(v, 0), v > 0.01, v < -0.01, a, 1 + 0 * v]
        rows = np.concatenate(
            [*(x[..., None] * np.eye(6) for x in parts), jw.inertial_regressor(robot.model, q, v, a)], axis=2
        )
        return np.linalg.lstsq((rows / noise[:, None]).reshape(3000, -1), rng.normal(size=(3000, 300)), rcond=1e-9)[0][
            :6
        ].std(axis=1)

    motion = found.trajectory.at(time)
    ours, others = (
        scatter(motion.q, motion.v, motion.a),
        [scatter(*designer.at_random(np.array(start), 10)(time)[:3]) for _ in range(5)],
    )
    assert np.log(ours).sum() < np.log(others).sum(axis=1).min()
    assert_allclose(ours, [found.standard_errors[f"{name}.damping"] for name in robot.drives.names], rtol=0.2)


def test_designed_poses_give_the_predicted_errors(tmp_path):
    files = write_arm_task(tmp_path)
    assert command("excite", files.robot, "--poses", 60, "--config", files.config, "--out", tmp_path / "out")[0] == 0
    found = jw.excite(files.robot, poses=60, config=files.config, frame="tool")
    robot, rng = (
        jw.load_robot(files.robot, frame="tool", joint_origins={"elbow": {"position": [0.002, 0, 0]}}),
        np.random.default_rng(0),
    )
    measured = jw.forward_kinematics(robot.model, found.poses, "tool")[:, :3, 3] + rng.normal(0, 5e-5, (60, 3))
    fitted = jw.calibrate(jw.load_robot(files.robot, frame="tool"), found.poses, measured).parameters
    length = next(p for p in fitted if (p.owner, p.name) == ("elbow", "origin_x"))
    assert length.standard_error == pytest.approx(found.standard_errors["elbow.origin_x"], rel=0.25)
    assert length.value == pytest.approx(0.002, abs=3 * length.standard_error)
    visit = jw.plan(files.robot, tmp_path / "out/poses.csv", config=files.config, frame="tool", feedback=False)
    assert visit.checks["clearance"].status == "passed"
