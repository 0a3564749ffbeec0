"""Numbers that are known to be wrong are withheld, and only faults that the data settles are corrected."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from walkers import codes

import jointwise as jw

pytestmark = pytest.mark.filterwarnings("ignore::jointwise.JointwiseWarning")
SPAN = {"start": 0.0, "end": 2.2, "bands": False, "cutoff": 8}


@pytest.fixture(scope="module")
def right(gait):
    return jw.analyze(gait.files.model, gait.files.markers, forces=gait.files.forces, **SPAN)


@pytest.fixture
def analyze(gait, tmp_path):
    """With the force table changed. `change` gets (rows, plate, force point torque, axis) to edit in place."""

    def analyze(change, as_table=False, **options):
        table = jw.read_table(gait.files.forces.with_suffix(".mot"))
        values = table.values.reshape(-1, 2, 3, 3).copy()
        change(values)
        jw.write_table(
            path := tmp_path / "synthetic_forces.mot", jw.Table(table.time, table.names, values.reshape(-1, 18))
        )
        path.with_suffix(".xml").write_text(gait.files.forces.read_text())
        forces = path if as_table else path.with_suffix(".xml")
        return jw.analyze(gait.files.model, gait.files.markers, forces=forces, **SPAN | options)

    return analyze


def exchanged(values):
    values[:] = values[:, ::-1].copy()


def moved(offset):
    def change(values):
        values[:, :, 1] += offset

    return change


def reversed_forwards(values):
    values[:, :, 0, 0] *= -1


def late(values):
    values[:] = np.roll(values, 180, axis=0)


def leg_error(found, right):
    legs = [name.endswith(("_r", "_l")) for name in right.moments.names]
    return np.nan_to_num(np.abs(found.moments.tau - right.moments.tau)[:, legs]).max()


@pytest.mark.parametrize(
    ("change", "code"),
    [
        (exchanged, "force_on_wrong_body"),
        (moved([0, 0, 0.5]), "force_off_foot"),
        (moved([0.2, 0, 0]), "plate_position_offset"),
        (reversed_forwards, "force_reversed"),
        (late, "force_time_offset"),
    ],
)
def test_moments_under_forces_that_are_known_to_be_wrong_are_withheld(analyze, right, change, code):
    found = analyze(change)
    assert code in codes(found.summary) and leg_error(found, right) < 1e-9
    assert_allclose(found.fit.q, right.fit.q)
    assert [event.time for event in found.gait.events] == pytest.approx([e.time for e in right.gait.events], abs=0.08)


def test_a_small_offset_keeps_its_numbers_and_is_not_corrected_while_the_trunk_could_be_its_cause(analyze):
    found = analyze(moved([0.04, 0, 0]), correct="all")
    assert {"plate_position_offset", "not_corrected"} <= codes(found.summary)
    assert np.isfinite(found.moments.tau).all() and not found.summary.metrics["corrected"]


def test_a_mass_that_was_given_is_not_corrected(analyze):
    found = analyze(lambda values: None, mass=85, correct="mass_mismatch")
    assert "not_corrected" in codes(found.summary) and found.model.total_mass == pytest.approx(85)


def test_exchanged_feet_are_withheld_by_the_library_too_and_come_back_once_corrected(analyze, right, gait):
    loads = jw.read_external_loads(gait.files.forces).forces
    wrong = [replace(one, body=other.body) for one, other in zip(loads, loads[::-1], strict=True)]
    found = jw.joint_moments(gait.model, right.fit.time, right.fit.q, wrong)
    assert np.isnan(found.tau[:, found.names.index("ankle_dorsiflexion_r")]).all()
    assert_allclose(analyze(exchanged, correct="all").moments.tau, right.moments.tau, atol=1e-6)


def test_angles_that_swapped_markers_move_are_withheld(gait, right, tmp_path):
    walk = jw.read_markers(gait.files.markers)
    positions, pair = walk.positions.copy(), [walk.names.index(name) for name in ("RHEE", "RMT1")]
    positions[140:170, pair] = positions[140:170, pair[::-1]]
    jw.write_trc(tmp_path / "walk.trc", jw.MarkerData(walk.time, walk.names, positions))
    found = jw.analyze(
        gait.files.model, tmp_path / "walk.trc", forces=gait.files.forces, out=tmp_path, **SPAN | {"bands": True}
    )
    ankle = jw.read_table(tmp_path / "coordinates.mot")["ankle_dorsiflexion_r"]
    assert np.flatnonzero(np.isnan(ankle)).tolist() == list(range(100, 130))
    assert np.nanmax(np.abs(found.fit.q - right.fit.q)) < np.radians(6)


@pytest.mark.parametrize("keeps_points", [True, False])
@pytest.mark.parametrize("scale", [1, 1000])
@pytest.mark.parametrize("centre", [[0.3, 0, 0.2], [-1.5, 0, 0.9]])
def test_a_tables_units_and_point_of_reference_are_found_from_the_feet(analyze, centre, scale, keeps_points):
    def about_the_centre(values):
        values[:, :, 2] += np.cross(values[:, :, 1] - centre, values[:, :, 0])
        if not keeps_points:
            values[:, :, 1] = centre
        values[:, :, 1:] *= scale

    plain, found = (analyze(change, as_table=True) for change in (lambda values: None, about_the_centre))
    assert found.moments.valid.all()
    assert_allclose(found.moments.tau, plain.moments.tau, atol=0.5)
