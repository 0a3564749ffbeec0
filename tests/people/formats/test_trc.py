import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from synthetic_models import codes

from jointwise.base.errors import FileFormatError, InputError, JointwiseError
from jointwise.base.trial import MarkerData
from jointwise.people.formats.trc import read_trc, write_trc

NAMES = ("Head", "L.Knee", "R.Knee", "Toe")
TIME = np.round(np.arange(6) / 60, 3)
POSE = np.array([[10, 1700, 30], [110, 520, -90], [120, 510, 95], [210, 25, 105]])
MILLIMETRES = POSE + np.random.default_rng(0).uniform(0, 9, (6, 4, 3)).round(3)
KEYS = "DataRate CameraRate NumFrames NumMarkers Units OrigDataRate OrigDataStartFrame OrigNumFrames"


def sample(positions=MILLIMETRES, unit="mm", names=NAMES, time=TIME, gap="\t\t", rate=60):
    """The text of a TRC file: five lines of header, an empty one, and the rows."""
    lines = [
        "PathFileType\t4\t(X/Y/Z)\twalk.trc",
        KEYS.replace(" ", "\t"),
        f"{rate}\t{rate}\t{len(time)}\t{len(names)}\t{unit}\t{rate}\t1\t{len(time)}",
        "Frame#\tTime\t" + "\t\t\t".join(names) + "\t\t",
        "\t\t" + "\t".join(f"{axis}{k + 1}" for k in range(len(names)) for axis in "XYZ"),
        "",
    ]
    for frame, (t, row) in enumerate(zip(time, positions, strict=True), 1):
        cells = (gap if np.isnan(p[0]) else "\t".join(f"{x:.6f}" for x in p) for p in row)
        lines.append("\t".join([str(frame), f"{t:.3f}", *cells]))
    return "\n".join(lines) + "\n"


def each_line(text, change, lines=slice(None)):
    rows = text.splitlines()
    rows[lines] = map(change, rows[lines])
    return "\n".join(rows) + "\n"


def assert_is_sample(markers, expected=MILLIMETRES):
    assert markers.names == NAMES
    assert_array_equal(markers.time, TIME)
    assert_allclose(markers.positions, expected / 1000, rtol=1e-15)


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "walk.trc").write_bytes(text.encode())
        return read_trc(tmp_path / "walk.trc")

    return read


@pytest.fixture
def gappy():
    positions = MILLIMETRES.copy()
    positions[0, 2:] = positions[1, 0] = positions[2, 1:3] = positions[3] = positions[5, 3] = np.nan
    return positions


@pytest.mark.parametrize("gap", ["\t\t", " \t \t ", "NaN\tNaN\tNaN", "-nan(ind)\t#N/A\t-1.#IND", "0\t0.0\t-0"])
@pytest.mark.parametrize("ending", ["\n", "\t\r\n", "\t\t\t\t\n", "\r"])
def test_every_spelling_of_a_gap_gives_the_same_markers(read, gappy, gap, ending):
    markers = read(sample(gappy, gap=gap).replace("\n", ending))
    assert_is_sample(markers, gappy)
    assert codes(markers) == ["zero_markers"] * gap.startswith("0")


@pytest.mark.parametrize("ending", ["\n", ""])
def test_short_rows_lack_their_last_markers(read, gappy, ending):
    assert_is_sample(read(each_line(sample(gappy), str.rstrip).rstrip() + ending), gappy)


def test_a_marker_that_first_shows_late_in_a_long_file(read):
    positions = np.tile(POSE * 1.0, (15_000, 1, 1))
    positions[:-1, 3] = np.nan
    markers = read(each_line(sample(positions, time=np.arange(15_000) / 100, rate=100), str.rstrip))
    assert_array_equal(markers.positions, positions / 1000)


def test_shifted_columns_are_refused(read, gappy):
    with pytest.raises(FileFormatError, match=r"walk\.trc:8: marker 'Head' has 2 of its 3"):
        read(sample().replace("0.017\t", "0.017\t\t"))
    with pytest.raises(FileFormatError, match="spaces do not show which are missing"):
        read(sample(gappy[[4, 1, 4, 4, 4, 4]]).replace("\t", " "))


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda t: each_line(t, lambda line: line.replace("\t", " "), slice(5)), ["header_spacing"]),
        (lambda t: t.replace("\tOrigNumFrames", "").replace("\t1\t6\n", "\t1\n"), ["header_keys"]),
        (lambda t: t.replace("X1\tY1\tZ1", "X0\tY0\tZ0"), ["axis_labels"]),
        (lambda t: t.replace("X1\tY1\tZ1", "X5\tY5\tZ5"), ["axis_labels"]),
        (lambda t: t.replace("60\t6\t4", "60\t5\t4"), ["row_count"]),
        (lambda t: t.replace("60\t6\t4", "60\t9\t4").rstrip(), ["row_count"]),
        (lambda t: t.replace("60\t6\t4", "60\t9\t7"), ["row_count", "marker_count"]),
        (lambda t: t.replace("Z4\n", "Z4\n-\ts\tmm\n"), ["skipped_lines"]),
        (lambda t: t.replace("\n60\t", "\n100\t"), ["data_rate"]),
    ],
)
def test_the_data_is_trusted_with_one_warning_a_mismatch(read, change, expected):
    markers = read(change(sample()))
    assert_is_sample(markers)
    assert codes(markers) == expected
    assert all(finding.severity == "warn" for finding in markers.findings)


def test_names_with_spaces_repeated_and_absent(read):
    markers = read(sample(names=("Left knee", "", "Left knee")))
    assert markers.names == ("Left knee", "unnamed_2", "Left knee_3", "unnamed_4")
    assert codes(markers) == ["unnamed_markers", "duplicate_markers", "marker_count"]
    assert_allclose(markers.positions, MILLIMETRES / 1000, rtol=1e-15)
    markers = read(sample(names=(*NAMES, "Heel")))
    assert np.isnan(markers.positions[:, 4]).all()
    assert codes(markers) == ["absent_markers"]


def test_true_ambiguity_is_refused(read):
    with pytest.raises(FileFormatError, match=r":4: .*which columns belong to which marker"):
        read(sample().replace("Head\t\t\tL.Knee\t\t\tR.Knee\t\t\t", "Head\tR.Knee\t"))
    with pytest.raises(FileFormatError, match="do not run X, Y, Z"):
        read(sample().replace("Y1\tZ1", "Z1\tY1"))


@pytest.mark.parametrize("form", [str, lambda t: t.replace("\t", ","), lambda t: t.replace("\t", " ")])
def test_a_file_cut_inside_any_row_is_called_truncated(read, form):
    text = form(sample())
    for end in range(text.index("\n2") + 2, len(text) - 1):
        if "\n" not in text[end - 1 : end + 1]:
            with pytest.raises(FileFormatError, match="truncated"):
                read(text[:end])


def test_a_file_cut_in_its_header_is_called_truncated(read):
    for end in range(sample().index("\n1\t")):
        with pytest.raises(FileFormatError, match="truncated"):
            read(sample()[:end])


@pytest.mark.parametrize(
    "form",
    [
        lambda t: t.replace("\t", ","),
        lambda t: t.replace("\t", ", "),
        lambda t: each_line(t, lambda line: line.replace(".", ","), slice(6, None)),
        lambda t: each_line(t, lambda line: line.replace(".", ","), slice(6, None)).replace("\t", ";"),
        lambda t: each_line(t, lambda line: ",".join(f'"{cell}"' for cell in line.split("\t"))),
        lambda t: each_line(t, lambda line: line + "\t" * (20 - line.count("\t"))),
        lambda t: "\ufeffSubject 3, walking\n\n" + t.replace("\n", "\n\t\t\n"),
        lambda t: t.replace("Frame#\tTime", "FRAME#\tTIME").replace("Units", "UNITS"),
    ],
)
def test_files_as_spreadsheets_save_them(read, gappy, form):
    assert_is_sample(read(form(sample(gappy))), gappy)


def test_thousands_separators_are_not_taken_for_decimals(read):
    with pytest.raises(FileFormatError, match=r":7: column 4 holds '1,702'"):
        read(sample().replace(f"{MILLIMETRES[0, 0, 1]:.6f}", "1,702"))


@pytest.mark.parametrize(("unit", "divisor"), [("MM", 1), ("millimetres", 1), ("cm", 10), ("Meters", 1000)])
def test_every_unit_gives_metres(read, unit, divisor):
    markers = read(sample(MILLIMETRES / divisor, unit))
    assert_is_sample(markers)
    assert not markers.findings


@pytest.mark.parametrize("divisor", [1, 1000])
def test_a_missing_unit_is_inferred_and_reported(read, divisor):
    markers = read(sample(MILLIMETRES / divisor, ""))
    assert_is_sample(markers)
    assert codes(markers) == ["unit_inferred"]


@pytest.mark.parametrize(
    ("unit", "divisor", "message"),
    [
        ("m", 1, "probably mm"),
        ("mm", 1000, "probably m:"),
        ("m", 10, "probably cm"),
        ("", 10, "states no unit"),
        ("ell", 1, "not known"),
    ],
)
def test_a_false_or_unclear_unit_is_refused(read, unit, divisor, message):
    with pytest.raises(FileFormatError, match=f":3: .*{message}"):
        read(sample(MILLIMETRES / divisor, unit))


def test_stamps_that_repeat_through_rounding_are_rebuilt(read):
    markers = read(sample(time=np.round(np.arange(6) / 240, 2), rate=240))
    assert_allclose(markers.time, np.arange(6) / 240, rtol=0, atol=1e-16)
    assert codes(markers) == ["time_rebuilt"]
    with pytest.raises(FileFormatError, match=":9: time does not increase"):
        read(sample(time=TIME[[0, 1, 1, 3, 4, 5]]))


def opensim_markers(opensim, path):
    table = opensim.TimeSeriesTableVec3(str(path))
    flat = table.flatten()
    positions = flat.getMatrix().to_numpy().reshape(table.getNumRows(), -1, 3)
    return np.array(table.getIndependentColumn()), tuple(table.getColumnLabels()), positions


def test_real_files_read_as_in_opensim(shared, opensim):
    paths = sorted((shared / "opensim").glob("*/*.trc"))
    assert paths
    for path in paths:
        markers, (time, names, positions) = read_trc(path), opensim_markers(opensim, path)
        stated = int(path.read_text().splitlines()[2].split()[2])
        assert (markers.names, codes(markers)) == (names, ["row_count"] * (stated != len(time)))
        assert_array_equal(markers.time, time)
        assert_array_equal(markers.positions, positions / 1000)


def test_opensim_reads_written_files(tmp_path, opensim, gappy):
    path, markers = tmp_path / "out.trc", MarkerData(TIME, ("Left knee", *NAMES[1:]), gappy / 1000)
    write_trc(path, markers)
    time, names, positions = opensim_markers(opensim, path)
    assert names == markers.names
    assert_array_equal(time, TIME)
    assert_array_equal(positions, markers.positions)
    legacy = opensim.MarkerData(str(path))
    assert (legacy.getNumFrames(), legacy.getNumMarkers(), legacy.getDataRate()) == (6, 4, 60)


def test_names_that_would_not_read_back_are_not_written(tmp_path):
    with pytest.raises(InputError, match="cannot be written"):
        write_trc(tmp_path / "out.trc", MarkerData([0], ["a\tb"], [[[1, 2, 3]]]))


@given(
    names=st.lists(
        st.from_regex(r"[a-cé1]([a-c ,;.:]{0,4}[a-c])?", fullmatch=True), min_size=1, max_size=4, unique=True
    ),
    steps=st.lists(st.floats(1e-4, 1), min_size=1, max_size=5),
    seed=st.integers(0, 99),
)
def test_written_files_read_back_unchanged(tmp_path, names, steps, seed):
    rng = np.random.default_rng(seed)
    positions = POSE[: len(names)] / 1000 + rng.uniform(0, 0.01, (len(steps), len(names), 3))
    positions[rng.random(positions.shape[:2]) < 0.3] = np.nan
    markers = MarkerData(np.cumsum(steps), names, positions)
    write_trc(tmp_path / "out.trc", markers)
    back = read_trc(tmp_path / "out.trc")
    assert (back.names, back.findings) == (markers.names, ())
    assert_array_equal(back.time, markers.time)
    assert_array_equal(back.positions, positions)


def test_a_marker_at_the_origin_does_not_become_a_gap(tmp_path):
    write_trc(tmp_path / "out.trc", MarkerData([0], ["a", "b"], [[[0, 0, 0], [0, 1, 0]]]))
    assert_allclose(read_trc(tmp_path / "out.trc").positions[0, 0], 0, atol=1e-29)


def test_memory_stays_near_twice_the_result(tmp_path):
    row = "\t".join(["5\t1700\t7", "3\t20\t9"] * 20)
    with (tmp_path / "long.trc").open("w") as stream:
        stream.write(sample(MILLIMETRES[:0], names=[f"m{k}" for k in range(40)], time=[], rate=1))
        stream.writelines(f"{k}\t{k}\t{row}\n" for k in range(30_000))
    tracemalloc.start()
    try:
        markers = read_trc(tmp_path / "long.trc")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 2.3 * markers.positions.nbytes


PIECES = ["", "\t", "\n", " ", ",", ";", '"', "\0", "-", "nan", "inf", "1e308", "é", "\n1\t2\n"]


@given(st.lists(st.tuples(st.integers(0, 1100), st.integers(0, 40), st.sampled_from(PIECES)), max_size=4))
def test_a_damaged_file_gives_markers_or_our_error(read, edits):
    text = sample()
    for at, length, piece in edits:
        text = text[:at] + piece + text[at + length :]
    try:
        read(text)
    except JointwiseError as error:
        assert isinstance(error, FileFormatError) and error.path and error.line and error.remedy
