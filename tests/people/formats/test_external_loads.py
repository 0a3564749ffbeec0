import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from synthetic_models import codes

from jointwise.base.errors import FileFormatError, JointwiseError
from jointwise.people.formats.external_loads import read_external_loads

LABELS = "time r_vx r_vy r_vz r_px r_py r_pz r_tx r_ty r_tz"
FORCES = f"grf\nendheader\n{LABELS}\n0 1 2 3 nan nan nan 7 8 9\n0.5 11 12 13 14 15 16 17 18 19\n"
RIGHT = {
    "applied_to_body": "calcn_r",
    "force_expressed_in_body": "ground",
    "point_expressed_in_body": "ground",
    "force_identifier": "r_v",
    "point_identifier": "r_p",
    "torque_identifier": "r_t",
}


def sample(datafile="grf.mot", extra="", **changes):
    properties = "\n".join(f"<{tag}> {text} </{tag}>" for tag, text in (RIGHT | changes).items())
    return (
        '<OpenSimDocument Version="40000"><ExternalLoads><objects>\n'
        f'<ExternalForce name="right">\n{properties}\n</ExternalForce>\n'
        f"</objects><datafile>{datafile}</datafile>{extra}</ExternalLoads></OpenSimDocument>"
    )


@pytest.fixture
def read(tmp_path):
    def read(text, forces=FORCES):
        (tmp_path / "grf.mot").write_text(forces)
        (tmp_path / "loads.xml").write_text(text, encoding="utf-8")
        return read_external_loads(tmp_path / "loads.xml")

    return read


def test_columns_are_found_by_prefix_and_nan_stays(read, tmp_path):
    loads = read(sample())
    (right,) = loads.forces
    assert (right.name, right.body, right.force_frame, right.point_frame) == ("right", "calcn_r", None, None)
    assert_array_equal(right.time, [0, 0.5])
    assert_array_equal(right.force, [[1, 2, 3], [11, 12, 13]])
    assert_array_equal(right.point, [[np.nan] * 3, [14, 15, 16]])
    assert_array_equal(right.torque, [[7, 8, 9], [17, 18, 19]])
    assert (loads.paths, loads.findings) == ((tmp_path / "loads.xml", tmp_path / "grf.mot"), ())


def test_absent_vectors_are_zero_and_the_point_is_then_the_body_origin(read):
    (right,) = read(sample(point_identifier="", torque_identifier="Unassigned")).forces
    assert not right.point.any() and not right.torque.any() and right.point_frame == "calcn_r"
    (right,) = read(sample(force_identifier="", point_identifier="")).forces
    assert not right.force.any() and right.torque.all()


def test_frames_may_be_paths(read):
    text = sample(force_expressed_in_body="/bodyset/tibia_r", point_expressed_in_body="/ground")
    (right,) = read(text).forces
    assert (right.force_frame, right.point_frame) == ("tibia_r", None)


@pytest.mark.parametrize("flag", [{"isDisabled": "true"}, {"appliesForce": "false"}])
def test_disabled_forces_are_left_out(read, flag):
    loads = read(sample(**flag))
    assert (loads.forces, codes(loads)) == ((), ["force_disabled", "no_external_forces"])


def test_a_force_names_its_own_file_only_without_a_datafile(read):
    assert read(sample("Unassigned", data_source_name="grf.mot")).forces
    assert read(sample(data_source_name="elsewhere.mot")).forces


def test_doubts_are_reported(read):
    kinematics = "<external_loads_model_kinematics_file>ik.mot</external_loads_model_kinematics_file>"
    forces = FORCES.replace("r_vy r_vz", "r_vz r_vy").replace("14", "inf").replace("grf", "nRows=5")
    loads = read(sample(extra=kinematics), forces)
    assert codes(loads) == ["load_kinematics_ignored", "row_count", "load_infinite"]
    assert_array_equal(loads.forces[0].force[0], [1, 3, 2])
    as_opensim = read_external_loads(loads.paths[0], as_opensim=True)
    assert "load_axis_order" in codes(as_opensim)
    assert_array_equal(as_opensim.forces[0].force[0], [1, 2, 3])
    assert np.isnan(loads.forces[0].point[1, 0])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (sample(force_identifier="r_"), ":6: .*matches 9 columns"),
        (sample(force_identifier="l_v"), "matches 0 columns.*Did you mean 'r_v'"),
        (sample(force_identifier="", torque_identifier=""), "neither a force nor a torque"),
        (sample(applied_to_body=""), "names no body"),
        (sample(""), "no force file is named"),
        (sample("gone.mot"), "there is no file"),
        (sample().replace("ExternalLoads", "Model"), "not <ExternalLoads>"),
        (sample().replace("ExternalForce", "PrescribedForce"), "not an <ExternalForce>"),
    ],
)
def test_faults_are_named(read, text, message):
    with pytest.raises(FileFormatError, match=message):
        read(text)


def test_two_plates_with_the_same_labels_are_refused(read):
    with pytest.raises(FileFormatError, match=r"matches 6 columns.*its own labels"):
        read(sample(), FORCES.replace("r_p", "r_v"))


@pytest.mark.parametrize(
    ("name", "expected"),
    [("../données/力.mot", []), ("..\\données\\力.mot", []), ("C:\\lab\\grf.mot", ["file_relocated"])],
)
def test_paths_are_resolved_against_the_file_that_names_them(tmp_path, name, expected):
    for path in (tmp_path / "données" / "力.mot", tmp_path / "réglages" / "grf.mot"):
        path.parent.mkdir()
        path.write_text(FORCES)
    (tmp_path / "réglages" / "loads.xml").write_text(sample(name), encoding="utf-8")
    loads = read_external_loads(tmp_path / "réglages" / "loads.xml")
    assert (len(loads.forces), codes(loads)) == (1, expected)


@pytest.mark.parametrize(
    ("model_name", "loads_name"),
    [
        ("gait10dof_walk/gait10dof18musc_subject01.osim", "gait10dof_walk/subject01_walk1_grf.xml"),
        ("rajagopal_walk/subject_walk_scaled.osim", "rajagopal_walk/grf_walk.xml"),
        ("c3d_walk/expected/model_scaled.osim", "c3d_walk/setup_grf.xml"),
    ],
)
def test_real_files_read_as_in_opensim(shared, opensim, model_name, loads_name):
    model = opensim.Model(str(shared / "opensim" / model_name))
    theirs = opensim.ExternalLoads(str(shared / "opensim" / loads_name), True)
    model.addModelComponent(theirs)
    model.initSystem()
    ours = read_external_loads(shared / "opensim" / loads_name)
    assert len(ours.forces) == theirs.getSize()
    for force in ours.forces:
        other, row = theirs.get(force.name), np.argmax(force.force[:, 1])
        assert force.body == other.getAppliedToBodyName()
        getters = other.getForceAtTime, other.getPointAtTime, other.getTorqueAtTime
        for vectors, get in zip((force.force, force.point, force.torque), getters, strict=True):
            assert_allclose(vectors[row], get(force.time[row]).to_numpy(), rtol=0, atol=1e-9)


@given(st.integers(0, 500), st.integers(0, 30), st.sampled_from(["", "<", "/", "é", "\0", "<objects/>"]))
def test_a_damaged_file_gives_loads_or_our_error(read, at, length, piece):
    try:
        read(sample()[:at] + piece + sample()[at + length :])
    except JointwiseError as error:
        assert error.path
