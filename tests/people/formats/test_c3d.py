"""C3D files: real ones against ezc3d's reading, and synthetic ones against what was written."""

import json
from contextlib import suppress

import numpy as np
import pytest
from conftest import peer
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from synthetic_c3d import write_c3d
from walkers import codes

from jointwise.base.errors import FileFormatError, InputError, JointwiseError
from jointwise.base.recording import Event
from jointwise.people.formats.c3d import read_c3d

pytestmark = pytest.mark.filterwarnings("error")

WRONG = ("POINT:USED", 4), ("POINT:USED", 6), ("ANALOG:USED", 2), ("POINT:SCALE", 0.1), ("POINT:DATA_START", 9)
SAMPLES = "walking2 Eb015pi Eb015vr Gait ADemo1_rewrite_c3d_pc_integer Qualisys BTS FP_Type1 FP_Type3 task"
# A plate, in mm, whose x is the laboratory's y and whose z points down.
CENTRE, R_WP = np.array([700.0, -300, 20]), np.array([[0.0, 1, 0], [1, 0, 0], [0, 0, -1]])
CORNERS = CENTRE + np.array([[200, 300, 0], [-200, 300, 0], [-200, -300, 0], [200, -300, 0]]) @ R_WP.T
FORCE, POINT, TWIST = np.array([30.0, -50, -700]), np.array([60.0, -110, 0]), np.array([0, 0, 4000.0])  # N, mm, N mm


def cloud(frames, count):
    """Whole millimetres, which single precision holds exactly."""
    return np.random.default_rng(0).integers(1, 1500, (frames, count, 3)).astype(float)


def sample(shared, name):
    (path,) = [*shared.glob(f"c3d/*/{name}.c3d"), *shared.glob(f"opensim/c3d_walk/{name}.c3d")]
    return path


def plate_file(path, kind, *, labels="AB", reverse=False, parameters=None, moment_unit=1):
    """FORCE at POINT with TWIST, as a plate of that type would measure it 40 mm below its surface."""
    origin, matrix = np.array([3.0, -5, -40]), np.eye(6) + np.random.default_rng(1).integers(0, 8, (6, 6)) / 64
    signals = np.r_[FORCE, (np.cross(POINT + origin, FORCE) + TWIST) / moment_unit]
    if kind == 1:
        origin, signals = np.array([0.0, 0, -40]), np.r_[FORCE, POINT[:2], TWIST[2]]
    elif kind == 3:  # Forces at four sensors that are statically equivalent to the load.
        origin, (x, y, z) = np.array([120.0, 200, -40]), np.eye(3)
        sensors = np.array([[120, 200, 40], [-120, 200, 40], [-120, -200, 40], [120, -200, 40]])
        lines = zip(sensors[[0, 2, 0, 1, 0, 1, 2, 3]], [x, x, y, y, z, z, z, z], strict=True)
        wrenches = np.array([np.r_[axis, np.cross(at, axis)] for at, axis in lines])
        signals = np.linalg.pinv(wrenches.T) @ np.r_[FORCE, np.cross(POINT, FORCE) + TWIST]
    elif kind == 4:
        signals = np.linalg.solve(matrix, signals)
    plate = {"USED": 1, "TYPE": [kind], "CORNERS": [CORNERS], "ORIGIN": [-origin if reverse else origin]}
    plate |= {"CHANNEL": [np.arange(len(signals), 0, -1)], "CAL_MATRIX": [matrix.T]}
    stated = {f"FORCE_PLATFORM:{name}": value for name, value in plate.items()} | (parameters or {})
    return write_c3d(path, labels, cloud(3, len(labels)), np.tile(signals[::-1], (3, 2, 1)), stated)


def assert_the_load(recording):
    (plate,) = recording.plates
    force = R_WP @ FORCE
    moment = (np.cross(CENTRE + R_WP @ POINT, force) + R_WP @ TWIST) / 1000
    assert_allclose(plate.force, [force] * 6, rtol=0, atol=2e-3)  # Single precision, on channels up to 1e5.
    assert_allclose(plate.moment, [moment] * 6, rtol=0, atol=2e-3)
    assert_allclose(plate.corners, CORNERS / 1000)
    assert_allclose(plate.time, np.arange(6) / 200)


@pytest.mark.parametrize("name", [*SAMPLES.split(), "Eb015si"])
def test_real_files_match_ezc3d(shared, name):
    recording, reference = read_c3d(sample(shared, name)), f"c3d/expected/{name.replace('015si', '015pi')}.json"
    reference = "opensim/c3d_walk/expected/task_c3d_ezc3d.json" if name == "task" else reference
    expected = json.loads((shared / reference).read_text())
    markers, metres = recording.markers, {"mm": 1e-3, "m": 1}[expected["point_units"][0]]
    assert_allclose(
        markers.time * expected["point_rate"], expected["first_frame_zero_based"] + np.arange(expected["frame_count"])
    )
    labels = expected["point_labels"]  # The first 255.
    for frame, rows in expected["points"].items():
        points = np.array(rows, float)
        computed = np.array([point.values[int(frame)] for point in recording.computed.values()]).reshape(-1, 3)
        assert len(markers.names) + len(computed) == len(points)
        for label in set(labels):
            if label in recording.computed:
                assert_array_equal(recording.computed[label].values[int(frame)], points[labels.index(label)])
            else:
                ours = markers.positions[int(frame), markers.names.index(label)]
                assert_allclose(ours, points[labels.index(label)] * metres, rtol=0, atol=1e-12)
    gaps = np.isnan(markers.positions).sum() + sum(
        np.isnan(point.values).sum() for point in recording.computed.values()
    )
    assert gaps == 3 * expected["missing_point_samples"]
    for at, values in expected["analogs"].items():
        assert_allclose(recording.analog.values[int(at)], values, rtol=1e-12)
    for plate, theirs, kind in zip(recording.plates, expected["plates"], expected["plate_types"], strict=True):
        assert_allclose(plate.corners, np.array(theirs["corners"]) * metres, atol=1e-12)
        assert_allclose(np.linalg.norm(plate.force, axis=1).max(), theirs["peak_force"], rtol=1e-12)
        force, moment, point, twist = (
            np.array(theirs[key], float).reshape(-1, 3) for key in ("force", "moment", "center_of_pressure", "Tz")
        )
        at = theirs["analog_samples"]
        assert_allclose(plate.force[at], force, rtol=0, atol=1e-9)
        if "plate_corrected" in codes(recording):  # ezc3d moves the point, and leaves its moment as it was.
            normal = np.cross(*(plate.corners[[1, 3]] - plate.corners[0]))
            shift = np.cross(normal, plate.moment[at] - np.cross(plate.surface, force)) / (force @ normal)[:, None]
            loaded = np.linalg.norm(force, axis=1) > 20
            assert_allclose((plate.surface + shift)[loaded], point[loaded] * metres, rtol=0, atol=1e-9)
            continue
        assert_allclose(plate.moment[at], (np.cross(point, force) + twist) * metres, rtol=1e-12, atol=1e-9)
        if kind != 1:  # There ezc3d's moment contradicts its own centre of pressure.
            assert_allclose(plate.moment[at] - np.cross(plate.surface, force), moment * metres, rtol=0, atol=1e-9)


def test_mips_and_dec_floats_agree(shared):
    mips, dec = (read_c3d(sample(shared, name)) for name in ("Eb015sr", "Eb015vr"))
    assert_array_equal(mips.markers.positions, dec.markers.positions)
    assert_array_equal(mips.plates[0].moment, dec.plates[0].moment)
    assert mips.events == dec.events
    assert mips.events[1] == Event(pytest.approx(5.4), "RHS", "right")  # From the header.


def test_every_sample_of_the_walk_matches_ezc3d(shared):
    table = np.loadtxt(shared / "opensim/c3d_walk/expected/task_c3d_forces.sto", skiprows=7)
    for plate, columns in zip(read_c3d(sample(shared, "task")).plates, np.hsplit(table[:, 1:], 2), strict=True):
        force, point, twist = np.hsplit(columns, 3)
        loaded = np.isfinite(point).all(axis=1)
        assert_allclose(plate.time, table[:, 0])
        assert_allclose(plate.force, force, rtol=0, atol=1e-3)  # The table's digits.
        assert_allclose(plate.moment[loaded], (np.cross(point, force) + twist)[loaded] / 1000, rtol=0, atol=1e-3)


def test_real_angles_stay_in_degrees(shared):
    static = read_c3d(sample(shared, "static"))
    assert len(static.computed) == 26
    assert {point.unit for point in static.computed.values()} == {"deg"}


def test_subject_prefixes(tmp_path):
    points = cloud(2, 3)
    lone = read_c3d(write_c3d(tmp_path / "a.c3d", ["Subj01:LHEE", "Subj01:RHEE", "*60"], points))
    assert lone.markers.names == ("LHEE", "RHEE", "*60")
    assert codes(lone) == {"subject_prefix", "unlabelled_markers"}
    path = write_c3d(tmp_path / "b.c3d", ["Ann:LHEE", "Bob:LHEE", "Bob:RHEE"], points)
    with pytest.raises(InputError, match=r"b\.c3d.*Ann, Bob.*`subject`"):
        read_c3d(path)
    with pytest.raises(InputError, match="Did you mean 'Bob'"):
        read_c3d(path, "bob")
    assert read_c3d(path, "Bob").markers.names == ("LHEE", "RHEE")
    assert_allclose(read_c3d(path, "Bob").markers.positions, points[:, 1:] / 1000)


def test_odd_labels_and_gaps(tmp_path):
    points = cloud(2, 4)
    points[0, 1], points[1, 2] = np.nan, 0
    recording = read_c3d(write_c3d(tmp_path / "a.c3d", ["A", "A", "", "A_2"], points))
    assert recording.markers.names == ("A", "A_2_", "unnamed_3", "A_2")
    assert codes(recording) == {"duplicate_markers", "unnamed_markers", "zero_markers"}
    assert_allclose(recording.markers.positions, np.where(points == 0, np.nan, points) / 1000)


def test_false_and_missing_units(tmp_path):
    with pytest.raises(FileFormatError, match="unit"):
        read_c3d(write_c3d(tmp_path / "a.c3d", "ABC", cloud(2, 3), parameters={"POINT:UNITS": "m"}))
    recording = read_c3d(write_c3d(tmp_path / "a.c3d", "ABC", cloud(2, 3), parameters={"POINT:UNITS": ""}))
    assert codes(recording) == {"unit_inferred"}
    assert_allclose(recording.markers.positions, cloud(2, 3) / 1000)


@pytest.mark.parametrize("count", [32767, 32768, 65535, 65536, 70001])
@pytest.mark.parametrize("wraps", [False, True])
@pytest.mark.parametrize("stated", ["fields", "long_frames", "nowhere"])
def test_long_trials(tmp_path, count, wraps, stated):
    first, last, points = 3, count + 2, cloud(count, 2)
    parameters = {
        "fields": {"TRIAL:ACTUAL_START_FIELD": [first, 0], "TRIAL:ACTUAL_END_FIELD": divmod(last, 65536)[::-1]},
        "long_frames": {"POINT:LONG_FRAMES": float(count)},
        "nowhere": {},
    }[stated]
    path = write_c3d(tmp_path / "a.c3d", "AB", points, None, parameters, first, last % 65536 if wraps else None)
    recording = read_c3d(path)
    assert_array_equal(np.rint(recording.markers.positions * 1000), points)
    assert recording.markers.time[-1] == pytest.approx((last - 1) / 100, abs=1e-9)
    assert codes(recording) <= ({"frame_count"} if stated == "nowhere" else set())
    path.write_bytes(path.read_bytes()[:-520])
    if stated != "nowhere":
        with pytest.raises(FileFormatError, match="truncated"):
            read_c3d(path)


@pytest.mark.parametrize("count", [255, 256, 511])
def test_many_points_and_channels(tmp_path, count):
    labels, points, analog = [f"P{n}" for n in range(count)], cloud(2, count), cloud(2, count).swapaxes(1, 2)
    recording = read_c3d(write_c3d(tmp_path / "a.c3d", labels, points, analog))
    assert recording.markers.names == tuple(labels)
    assert recording.analog.names == tuple(f"A{n}" for n in range(count))
    assert_allclose(recording.markers.positions, points / 1000)
    assert_array_equal(recording.analog.values, analog.reshape(6, count))
    assert not recording.findings


def test_computed_points_and_events(tmp_path):
    points = cloud(2, 5)
    stated = {
        "POINT:ANGLES": ["S:Hip"],
        "POINT:ANGLE_UNITS": "deg",
        "POINT:POWERS": ["S:Work"],
        "POINT:POWER_UNITS": "W",
    }
    stated |= {"POINT:MODELED_MARKERS": ["S:HJC"], "EVENT:USED": 3, "EVENT:TIMES": [[1, 2.5], [0, 0.5], [0, 1.0]]}
    stated |= {"EVENT:LABELS": ["Foot Strike", "Foot Off", "Light"], "EVENT:CONTEXTS": ["Left", "Right", "General"]}
    recording = read_c3d(
        write_c3d(tmp_path / "a.c3d", ["S:A", "S:Hip", "S:B", "S:Work", "S:HJC"], points, None, stated)
    )
    assert recording.markers.names == ("A", "B")
    assert {name: point.unit for name, point in recording.computed.items()} == {"Hip": "deg", "Work": "W", "HJC": "mm"}
    assert_array_equal(recording.computed["Hip"].values, points[:, 1])
    assert recording.events == (Event(0.5, "Foot Off", "right"), Event(1, "Light"), Event(62.5, "Foot Strike", "left"))
    assert (recording.plates, recording.analog) == ((), None)


def test_empty_sections(tmp_path):
    recording = read_c3d(plate_file(tmp_path / "a.c3d", 2, labels=""))
    assert recording.markers is None
    assert_the_load(recording)
    nothing = read_c3d(write_c3d(tmp_path / "b.c3d", "", cloud(1, 0)))
    assert (nothing.markers, nothing.analog, nothing.plates, nothing.events) == (None, None, (), ())


@pytest.mark.parametrize("kind", [1, 2, 3, 4])
def test_one_load_gives_one_wrench(tmp_path, kind):
    recording = read_c3d(plate_file(tmp_path / "a.c3d", kind))
    assert_the_load(recording)
    assert not recording.findings


def test_reversed_origin_and_moments_in_newton_metres(tmp_path):
    units = {"ANALOG:UNITS": ["N.m"] * 3 + ["N"] * 3}
    recording = read_c3d(plate_file(tmp_path / "a.c3d", 2, reverse=True, parameters=units, moment_unit=1000))
    assert_the_load(recording)
    assert codes(recording) == {"plate_origin_reversed", "plate_units"}


def test_plates_that_cannot_be_read_leave_the_markers(tmp_path):
    recording = read_c3d(plate_file(tmp_path / "a.c3d", 6))
    (finding,) = recording.findings
    assert (finding.code, finding.severity, "type 6" in finding.message) == ("unknown_plate_type", "warn", True)
    assert (recording.markers.names, recording.plates) == (("A", "B"), ())
    flat = read_c3d(plate_file(tmp_path / "a.c3d", 2, parameters={"FORCE_PLATFORM:CORNERS": [0 * CORNERS]}))
    assert (codes(flat), flat.plates) == ({"unusable_plate"}, ())


@pytest.mark.parametrize("size", [0, 100, 600, 1100, -512, -300])
def test_truncation_is_named(tmp_path, size):
    path = plate_file(tmp_path / "a.c3d", 4)
    path.write_bytes(path.read_bytes()[:size])
    with pytest.raises(FileFormatError, match="truncated"):
        read_c3d(path)


@settings(max_examples=300)
@given(
    st.integers(1, 4), st.lists(st.tuples(st.integers(0, 23) | st.integers(512, 1800), st.integers(0, 255)), max_size=6)
)
def test_damage_raises_only_our_errors(tmp_path, kind, changes):
    path = plate_file(tmp_path / "a.c3d", kind, parameters={"EVENT:USED": 1, "EVENT:TIMES": [[0, 0.5]]})
    data = bytearray(path.read_bytes())
    for at, value in changes:
        data[at] = value
    path.write_bytes(data)
    with suppress(JointwiseError):
        read_c3d(path)


@pytest.mark.parametrize("name", ["FP1.C3D", "PiG_Calibration-FlatFoot-Full.c3d", "PiG_Motion-FlatFoot-Full.c3d"])
def test_files_that_break_the_rules_read_as_in_ezc3d(shared, name):
    path = shared / "c3d/bsd-3-clause/more" / name
    recording, theirs = read_c3d(path), peer("ezc3d").c3d(str(path))
    first = theirs["data"]["points"][:3, 0].T * (1 if name == "FP1.C3D" else 1e-3)
    assert_allclose(recording.markers.positions[:, 0], first, rtol=0, atol=1e-12)
    assert_allclose(recording.analog.values, theirs["data"]["analogs"][0].T, rtol=1e-12)


def test_of_two_scales_the_headers_gives_a_person(shared):
    markers = read_c3d(shared / "c3d/bsd-3-clause/more/MACsample.c3d").markers
    assert np.nanmean(markers.positions[:, markers.names.index("RSHO"), 2]) == pytest.approx(1.46, abs=0.03)


@pytest.mark.parametrize(("stated", "word"), [*(({key: value}, 0) for key, value in WRONG), ({}, 1), ({}, 2)])
def test_where_header_and_parameters_disagree_the_data_decides(tmp_path, stated, word):
    points = cloud(1, 5) + np.arange(60)[:, None, None]
    path = write_c3d(tmp_path / "a.c3d", "ABCDE", points, np.ones((60, 2, 3)), stated)
    if word:  # The header's count of points, or of analog words.
        data = bytearray(path.read_bytes())
        data[2 * word] += 2
        path.write_bytes(data)
    recording = read_c3d(path)
    assert_array_equal(recording.markers.positions, points * 1e-3)
    assert_array_equal(recording.analog.values, np.ones((120, 3)))


@pytest.mark.parametrize("stated", [1, -1, 0.5])
def test_an_origin_at_a_corner_is_read_so_that_the_load_is_on_the_plate(tmp_path, stated):
    corner = np.array([200.0, -300, 0]) * (1 if stated != 0.5 else 5)
    signals = np.r_[FORCE, np.cross(POINT + corner, FORCE) + TWIST]
    plate = {"USED": 1, "TYPE": [2], "CORNERS": [CORNERS], "ORIGIN": [corner * stated], "CHANNEL": [np.arange(1, 7)]}
    parameters = {f"FORCE_PLATFORM:{name}": value for name, value in plate.items()}
    recording = read_c3d(write_c3d(tmp_path / "a.c3d", "AB", cloud(3, 2), np.tile(signals, (3, 2, 1)), parameters))
    if stated == 0.5:  # No reading puts it there.
        assert np.isnan(recording.plates[0].moment).all() and "plate_moment_unknown" in codes(recording)
    else:
        assert_the_load(recording)
