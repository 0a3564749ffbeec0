"""BVH clips as exporters write them, on the synthetic humanoid. The clip is a synthetic squat with known angles."""

import json

import numpy as np
import pytest
from browser import opened
from differential_cases import EXAMPLES
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation
from typer.testing import CliRunner

import jointwise as jw
from jointwise.cli.main import make_app
from jointwise.retarget.bvh import read_bvh

HUMANOID = EXAMPLES / "humanoid.urdf.xacro"
TIME = np.arange(120) / 60
BEND, ELBOW = 0.45 - 0.25 * np.cos(np.pi * TIME), 0.8 + 0.4 * np.sin(np.pi * TIME)


def skeleton(arms=True):
    """Name, parent, offset, and the turn in the world; x is forward and z up."""

    def pitched(angle):
        return Rotation.from_rotvec(np.outer(angle + 0 * TIME, [0, 1, 0]))

    joints = [("hips", None, [0, 0, 0], pitched(0)), ("chest", "hips", [0, 0, 0.25], pitched(0))]
    joints += [("head", "chest", [0, 0, 0.35], pitched(0)), ("", "head", [0, 0, 0.15], None)]
    for side, y in ("b", -1), ("a", 1):  # The names do not tell the sides.
        if arms:
            joints[4:4] = [
                (f"collar_{side}", "chest", [0, 0.04 * y, 0.22], pitched(0)),
                (f"arm_{side}", f"collar_{side}", [0, 0.15 * y, 0.03], pitched(-0.3 * y)),
                (f"twist_{side}", f"arm_{side}", [0, 0, -0.15], pitched(-0.3 * y)),
                (f"forearm_{side}", f"twist_{side}", [0, 0, -0.15], pitched(-0.3 * y - ELBOW)),
                (f"hand_{side}", f"forearm_{side}", [0, 0, -0.26], pitched(-0.3 * y - ELBOW - 0.2)),
                ("", f"hand_{side}", [0, 0, -0.1], None),
            ]
        joints += [
            (f"thigh_{side}", "hips", [0, 0.1 * y, -0.05], pitched(-BEND)),
            (f"shank_{side}", f"thigh_{side}", [0, 0, -0.42], pitched(BEND)),
            (f"foot_{side}", f"shank_{side}", [0, 0, -0.42], pitched(0)),
            ("", f"foot_{side}", [0.15, 0, -0.06], None),
        ]
    return joints


def write_clip(path, scale=1.0, world=None, order="ZXY", seed=None, arms=True, belt=0.0):
    """With a seed each segment has random axes of its own, so that the rest pose means nothing."""
    joints, world = skeleton(arms), world or Rotation.identity()
    own = {
        name: Rotation.identity() if seed is None else Rotation.random(rng=seed + n)
        for n, (name, *_) in enumerate(joints)
    }
    turns = {name: world * turn * own[name] for name, _, _, turn in joints if name}
    columns = [scale * world.apply(np.column_stack([-belt * TIME, 0 * TIME, 0.11 + 0.84 * np.cos(BEND)]))]

    def block(name, parent, offset):
        offset = "OFFSET {:.9f} {:.9f} {:.9f}".format(
            *scale * (own[parent].inv().apply(offset) if parent else np.zeros(3))
        )
        if not name:
            return ["End Site", "{", offset, "}"]
        columns.append((turns[parent].inv() * turns[name] if parent else turns[name]).as_euler(order, degrees=True))
        channels = " ".join(["Xposition Yposition Zposition"] * (not parent) + [f"{axis}rotation" for axis in order])
        below = [line for joint in joints if joint[1] == name for line in block(*joint[:3])]
        return [
            f"{'JOINT' if parent else 'ROOT'} {name}",
            "{",
            offset,
            f"CHANNELS {3 if parent else 6} {channels}",
            *below,
            "}",
        ]

    lines = ["HIERARCHY", *block(*joints[0][:3]), "MOTION", f"Frames: {len(TIME)}", "Frame Time: 0.016667"]
    path.write_text("\n".join([*lines, *(" ".join(f"{x:.9f}" for x in row) for row in np.hstack(columns))]) + "\n")
    return path


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return write_clip(tmp_path_factory.mktemp("clip") / "squat.bvh")


@pytest.fixture(scope="module")
def plain(clip):
    return jw.retarget_motion(clip, HUMANOID)


def angle(found, name):
    return found.q[:, found.check.robot.model.coordinate_names.index(name)]


def test_the_robot_takes_the_persons_angles_on_the_right_sides(plain):
    assert plain.success and all(flags.all() for flags in plain.contacts.values())
    assert plain.summary.settings["person_limbs"]["left_arm"] == ["arm_a", "forearm_a", "hand_a"]
    for side, y in ("left", 1), ("right", -1):
        for joint, truth in ("knee", 2 * BEND), ("elbow", ELBOW), ("shoulder_pitch", -0.3 * y):
            assert_allclose(angle(plain, f"{side}_{joint}"), truth, atol=0.03)


@settings(max_examples=8, derandomize=True, deadline=None)
@given(st.sampled_from([0.01, 39.37, 100]), st.integers(0, 23), st.permutations("XYZ"), st.integers(0, 99))
def test_unit_up_axis_channel_order_and_rest_pose_change_nothing(plain, tmp_path_factory, scale, turn, order, seed):
    path = tmp_path_factory.mktemp("clip") / "other.bvh"
    write_clip(path, scale, Rotation.create_group("O")[turn], "".join(order), seed)
    assert_allclose(jw.retarget_motion(path, HUMANOID).q, plain.q, atol=1e-4)


def test_a_treadmill_is_taken_out(plain, tmp_path):
    found = jw.retarget_motion(write_clip(tmp_path / "belt.bvh", belt=1.0), HUMANOID)
    assert_allclose(found.q, plain.q, atol=1e-4)


def test_a_person_without_arms_leaves_the_robots_hanging(tmp_path):
    found = jw.retarget_motion(write_clip(tmp_path / "legs.bvh", arms=False), HUMANOID)
    assert_allclose(angle(found, "left_knee"), 2 * BEND, atol=0.03)
    assert np.abs(angle(found, "left_shoulder_pitch")).max() < 0.1 and len(found.limb_errors) == 4


def test_the_config_overrides_the_matching(plain, clip):
    limbs = plain.summary.settings["person_limbs"]
    swapped = {"left_arm": limbs["right_arm"], "right_arm": limbs["left_arm"]}
    found = jw.retarget_motion(clip, HUMANOID, person_limbs=swapped, robot_limbs=plain.summary.settings["robot_limbs"])
    assert found.summary.settings["person_limbs"] == limbs | swapped and np.abs(found.q - plain.q).max() > 0.3
    for wrong, words in (["arm_a", "forarm_a", "hand_a"], "'forearm_a'"), (limbs["left_arm"][::-1], "follow one"):
        with pytest.raises(jw.InputError, match=words):
            jw.retarget_motion(clip, HUMANOID, person_limbs={"left_arm": wrong})


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace("\n", "\r\n\r\n").upper(),
        lambda text: "\ufeff" + text.replace("\n{", " {").replace(".", ","),
        lambda text: text.replace(" ", "\t").replace("Frame\tTime:", "Frame Time :"),
    ],
)
def test_a_clip_reads_alike_however_it_is_typed(clip, tmp_path, change):
    (tmp_path / "a.bvh").write_bytes(change(clip.read_text()).encode())
    assert_allclose(read_bvh(tmp_path / "a.bvh").places, read_bvh(clip).places, atol=1e-12)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda text: text[:-200], "the line has"),
        (lambda text: text.replace("}\n", "", 1), "out of place"),
        (lambda text: text.replace("Frame Time: 0.016667", "Frame Time: 60"), "frame time is 60"),
        (lambda text: text.replace("Frames: 120", "Frames: 999999999"), "more than"),
        (lambda text: text[: text.rindex(" ")] + " nan\n", "'nan' is no finite number"),
        (lambda text: text[: text.index("MOTION")], "no MOTION"),
        (lambda text: "", "empty|no ROOT"),
        (
            lambda text: text.replace("0.000000000 0.000000000 -0.420000000", "0 0 -2", 1).replace(
                "-0.260000000", "-2", 1
            ),
            "pairs of limbs are: none",
        ),
    ],
)
def test_a_bad_clip_is_named(clip, tmp_path, change, words):
    (tmp_path / "a.bvh").write_text(change(clip.read_text()))
    with pytest.raises(jw.InputError, match=words):
        jw.retarget_motion(tmp_path / "a.bvh", HUMANOID)


def test_no_motion_is_written_if_a_limit_cannot_hold(clip, tmp_path):
    found = jw.retarget_motion(
        clip, HUMANOID, out=tmp_path, obstacles=[{"box": [9, 9, 9]}], skip_links=["pelvis", "left_thigh", "left_shank"]
    )
    assert not found.success and not (tmp_path / "motion.csv").exists() and (tmp_path / "report.html").exists()


def test_the_command_adjusts_the_motion_and_its_summary_repeats_the_run(clip, tmp_path):
    ran = CliRunner().invoke(
        make_app("retarget"),
        ["retarget", str(clip), str(HUMANOID), "--balance", "--friction", "0.01", "--out", str(tmp_path)],
    )
    metrics = json.loads((tmp_path / "summary.json").read_text())["metrics"]
    assert ran.exit_code == 0 and metrics["feasible"] > 0.99 > metrics["before_adjustment"]["feasible"]
    table = np.genfromtxt(tmp_path / "motion.csv", delimiter=",", names=True)
    assert table.dtype.names[:2] + table.dtype.names[-2:] == (
        "time",
        "q_root_x",
        "contact_left_foot",
        "contact_right_foot",
    )
    assert_allclose(
        jw.retarget_motion(clip, HUMANOID, config=tmp_path / "summary.json").q[:, 0], table["q_root_x"], atol=1e-9
    )
    with opened(tmp_path / "report.html") as page:
        assert not page.errors and len(page.picture()) > 10_000
