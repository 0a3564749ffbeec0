"""The built-in skeleton, marker sets, and a user's model that gets a trial's markers."""

from dataclasses import replace

import numpy as np
import pytest
from commands import command
from conftest import peer
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from references import vicon
from scipy.spatial.transform import Rotation
from walkers import codes, message

import jointwise as jw
from jointwise.demo.gait import STATIC
from jointwise.people.landmarks.recognition import recognise

pytestmark = pytest.mark.filterwarnings("ignore::jointwise.JointwiseWarning")


@pytest.fixture(scope="module")
def children(shared):
    return [vicon.compare(shared / "people/children", child) for child in range(1, 5)]


def test_the_childrens_walks_agree_with_vicon_and_pass(children):
    for name in "pelvic_tilt", "hip_flexion", "knee_flexion", "ankle_dorsiflexion":
        errors = np.concatenate([figures[name] for figures, _ in children])
        assert np.median(errors) < 3.2 and errors.max() < 4.5
    for name, most in ("ankle_moment", 0.06), ("step_length", 0.012), ("speed", 0.012):
        assert np.abs(np.concatenate([figures[name] for figures, _ in children])).max() < most
    assert [found.summary.verdict for _, found in children] == ["pass"] * 4


def test_opensim_opens_the_skeleton_and_puts_its_markers_where_we_do(children, opensim, tmp_path):
    found = children[0][1]
    found.scaled.write(tmp_path / "model.osim")
    theirs = opensim.Model(str(tmp_path / "model.osim"))
    state = theirs.initSystem()
    for name, value in zip(found.model.coordinate_names, found.fit.q[100], strict=True):
        if name not in found.model.locked_names:
            theirs.getCoordinateSet().get(name).setValue(state, value, False)
    theirs.realizePosition(state)
    places = [
        theirs.getMarkerSet().get(name).getLocationInGround(state).to_numpy() for name in found.model.marker_names
    ]
    assert_allclose(places, jw.marker_positions(found.model, found.fit.q[100]), atol=1e-9)
    assert theirs.getTotalMass(state) == pytest.approx(31.1, abs=0.1)


@pytest.mark.parametrize("task", ["walk", "squats"])
def test_the_knee_follows_that_of_a_model_scaled_by_hand(shared, task):
    folder = shared / "people/tasks"
    options = {"forces": folder / f"{task}_grf.mot", "bands": False}
    ours = jw.analyze(folder / f"{task}.trc", static=folder / "static.trc", **options)
    theirs = jw.analyze(folder / "scaled.osim", folder / f"{task}.trc", **options)
    knee = theirs.model.coordinate_names.index("knee_angle_r")
    for name, values in ("knee_flexion_r", theirs.fit.q[:, knee]), ("knee_extensor_r", -theirs.moments.tau[:, knee]):
        known = np.isfinite(ours.clinical.curves[name] + values)
        assert np.corrcoef(ours.clinical.curves[name][known], values[known])[0, 1] > 0.98
    assert "mass_carried" in codes(ours.summary) and ours.model.total_mass == pytest.approx(62.6, rel=0.04)


@pytest.mark.parametrize(
    ("trial", "static", "name"),
    [
        ("balance_keypoints.trc", "static_keypoints.trc", "HALPE"),
        ("balance_augmented.trc", "static_augmented.trc", "OpenCap"),
    ],
)
def test_points_from_video_run_with_wider_bands(shared, trial, static, name):
    folder = shared / "people/markerless"
    found, markers = jw.analyze(folder / trial, static=folder / static), jw.read_markers(folder / trial)
    hip, knee, ankle = (markers.positions[:, markers.names.index(f"R{joint}")] for joint in ("Hip", "Knee", "Ankle"))
    cosine = np.sum((knee - hip) * (ankle - knee), axis=1) / np.linalg.norm([knee - hip, ankle - knee], axis=2).prod(0)
    assert np.corrcoef(found.clinical.curves["knee_flexion_r"], np.arccos(cosine))[0, 1] > 0.95
    assert name in message(found.summary, "marker_set_found") and found.summary.settings["marker_placement"] == 0.02
    assert np.isnan(found.clinical.curves["pelvic_tilt_r"]).all() == (name == "HALPE")


def test_key_points_that_end_at_the_ankle_give_no_ankle_angle(shared, tmp_path):
    markers = jw.read_markers(shared / "people/markerless/balance_keypoints.trc")
    kept = [n for n, name in enumerate(markers.names) if not name.endswith(("Toe", "Heel", "Neck", "Head"))]
    names = [
        markers.names[n].replace("R", "right_", 1) if markers.names[n][0] == "R" else markers.names[n] for n in kept
    ]
    jw.write_trc(tmp_path / "coco.trc", jw.MarkerData(markers.time, names, markers.positions[:, kept]))
    found = jw.analyze(tmp_path / "coco.trc", bands=False)
    assert "COCO" in message(found.summary, "marker_set_found")
    assert np.isnan(found.clinical.curves["ankle_dorsiflexion_r"]).all()
    assert np.isfinite(found.clinical.curves["knee_flexion_r"]).all()


def test_theias_poses_give_the_angles_between_its_segments(shared):
    ezc3d = peer("ezc3d")
    path = shared / "people/markerless/theia_rotations.c3d"
    found, poses = jw.analyze(path, bands=False), ezc3d.c3d(str(path))["data"]["rotations"].transpose(2, 3, 0, 1)
    assert_allclose(jw.read_recording(path).segments.poses["r_shank"][:, :3, :3], poses[7, :, :3, :3], atol=1e-6)
    for name, upper, lower, sign in (
        ("hip_flexion_r", 1, 6, 1),
        ("knee_flexion_r", 6, 7, -1),
        ("ankle_dorsiflexion_r", 7, 8, 1),
    ):
        between = (poses[upper, :, :3, :3].swapaxes(1, 2) @ poses[lower, :, :3, :3])[20:-20]
        angles = sign * Rotation.from_matrix(between).as_euler("XYZ", degrees=True)[:, 0]
        assert np.sqrt(np.mean((found.clinical.curves[name][20:-20] - angles) ** 2)) < 1


def test_a_model_without_the_trials_markers_gets_them_and_gives_muscle_forces(shared, children, opensim, tmp_path):
    folder, model = shared / "people/children", shared / "opensim/gait2354_walk/gait2354_simbody.osim"
    found = jw.analyze(
        model, folder / "child2_walk.c3d", static=folder / "child2_static.c3d", muscles=True, bands=False, out=tmp_path
    )
    assert "markers_transferred" in codes(found.summary) and found.summary.metrics["muscles"]["frames"]["solved"] > 60
    for name in "pelvic_tilt_r", "hip_flexion_l", "knee_flexion_r", "ankle_dorsiflexion_l":
        assert np.sqrt(np.mean((found.clinical.curves[name] - children[1][1].clinical.curves[name]) ** 2)) < 3.5
    assert opensim.Model(str(tmp_path / "model.osim")).getMarkerSet().contains("RKNE")


def relabelled(gait, folder, rename, turn=None):
    for path in gait.files.markers, gait.files.markers.with_name(STATIC):
        markers = jw.read_markers(path)
        positions = markers.positions if turn is None else markers.positions @ turn.T
        jw.write_trc(folder / path.name, replace(markers, names=map(rename, markers.names), positions=positions))
    return folder / gait.files.markers.name, folder / STATIC


@settings(max_examples=4)
@given(st.integers(0, 23), st.sampled_from([str, str.lower, "S1:{}".format]))
def test_the_synthetic_walks_angles_are_found_in_any_axes(gait, tmp_path, index, rename):
    trial, static = relabelled(gait, tmp_path, rename, Rotation.create_group("O")[index].as_matrix().round())
    found = jw.analyze(trial, static=static, mass=72, bands=False)
    truth = np.degrees(gait.walk.at(found.fit.time).q)
    for name in "knee_flexion_r", "ankle_dorsiflexion_l":
        assert (
            np.sqrt(np.mean((found.clinical.curves[name] - truth[:, gait.model.coordinate_names.index(name)]) ** 2))
            < 1.5
        )


def test_an_unknown_set_is_refused_with_its_labels_and_runs_once_they_are_mapped(gait, tmp_path):
    trial, static = relabelled(gait, tmp_path, lambda name: name.replace("KNE", "Knie").replace("ASI", "Becken"))
    status, printed = command("analyze", trial, "--static", static, "--out", tmp_path / "out")
    assert status == 2 and all(word in printed for word in ("RKnie", "asis_r", "knee_lateral_l", "[labels]"))
    labels = {
        f"{s}{label}": f"{site} {s}" for s in "RL" for label, site in (("Knie", "Knee lateral"), ("Becken", "asis"))
    }
    assert jw.analyze(trial, static=static, labels=labels, bands=False).summary.metrics["marker_rms"] < 0.004
    with pytest.raises(jw.InputError, match="Did you mean 'knee_lateral_r'"):
        jw.analyze(trial, static=static, labels={"RKnie": "knee_lat_r"})


@pytest.mark.parametrize(
    ("swaps", "cause"),
    [({"RASI": "LASI", "LASI": "RASI"}, "exchanged"), ({"RKNE": "RTIB", "RTIB": "RKNE"}, "thighs are")],
)
def test_labels_that_give_no_human_body_are_refused(gait, tmp_path, swaps, cause):
    trial, static = relabelled(gait, tmp_path, lambda name: swaps.get(name, name))
    with pytest.raises(jw.InputError, match=cause):
        jw.analyze(trial, static=static)


def test_one_who_stands_on_tiptoe_keeps_that_angle(gait, tmp_path):
    q = gait.model.default_q - np.radians(25) * np.char.startswith(gait.model.coordinate_names, "ankle_dors")
    jw.write_trc(
        tmp_path / "s.trc", jw.MarkerData([0.0], gait.model.marker_names, jw.marker_positions(gait.model, q[None]))
    )
    found = jw.analyze(gait.files.markers, static=tmp_path / "s.trc", bands=False)
    truth = gait.walk.at(found.fit.time).q[:, gait.model.coordinate_names.index("ankle_dorsiflexion_r")]
    assert "heel_raised" in codes(found.summary)
    assert np.abs(np.mean(found.clinical.curves["ankle_dorsiflexion_r"] - np.degrees(truth))) < 3


@pytest.mark.parametrize(
    ("labels", "name"),
    [
        ("RASI LASI SACR RTHI RKNE RTIB RANK RHEE RTOE", "Plug-in Gait"),
        ("RASI LASI RPSI LPSI RTHAP RTHAD RKNE RKNM RTIAP RANK RMED RFMH", "CGM2"),
        ("R.ASIS L.ASIS V.Sacral R.Thigh R.Knee R.Shank R.Ankle R.Heel R.Toe R.Shoulder R.Elbow", "Helen Hayes"),
        ("R_IAS L_IAS R_IPS R_FTC R_FLE R_FME R_TTC R_FAL R_TAM R_FCC R_FM1", "IOR"),
        ("R_IAS L_IAS R_TH1 R_TH4 R_FLE R_SK2 R_FAL R_FCC", "CAST"),
        ("Nose Neck MidHip RHip RKnee RAnkle RHeel RBigToe", "BODY_25 key points"),
    ],
)
def test_marker_sets_are_told_apart(labels, name):
    found = recognise([*labels.split(), "RHJC", "PELO"])
    assert (found.name, list(found.sites)) == (name, labels.split())
