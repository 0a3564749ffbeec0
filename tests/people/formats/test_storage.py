import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from synthetic_models import codes

from jointwise.base.errors import FileFormatError, InputError, JointwiseError
from jointwise.base.trial import Table
from jointwise.people.formats.storage import read_table, write_table

HEADER = "walk\nversion=1\nnRows=3\nnColumns=3\ninDegrees=yes\nendheader\n"
BODY = "time\tknee\thip\n0.000\t1.500\t-2.250\n0.017\t1.625\t-2.125\n0.033\t1.750\t-2.375\n"
SAMPLE = HEADER + BODY
VALUES = [[1.5, -2.25], [1.625, -2.125], [1.75, -2.375]]


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "walk.mot").write_bytes(text.encode())
        return read_table(tmp_path / "walk.mot")

    return read


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("inDegrees=yes", True),
        ("INDEGREES = No\t\t", False),
        ('"inDegrees=YES",,', True),
        ("Angles are in degrees.", True),
        ("Angles are in radians.", False),
        ("inDegrees=no\nAngles are in degrees.", False),
        ("If the header above contains a line with 'inDegrees', values are in degrees (yes).", None),
        ("", None),
    ],
)
def test_the_degrees_flag_is_read_and_nothing_is_converted(read, line, expected):
    table = read(SAMPLE.replace("inDegrees=yes", line))
    assert table.in_degrees is expected
    assert_array_equal(table.values, VALUES)


@pytest.mark.parametrize(("flag", "word"), [(True, "yes"), (False, "no"), (None, "no")])
def test_the_flag_is_always_written(tmp_path, flag, word):
    write_table(tmp_path / "out.mot", Table([0, 1], ["a"], [[1], [2]], flag))
    lines = (tmp_path / "out.mot").read_text().splitlines()
    assert lines[0] == "out"
    assert {f"inDegrees={word}", "nRows=2", "nColumns=2"} <= set(lines)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("name walk\ndatacolumns 3\ndatarows 3\nrange 0 0.033\nendheader\n" + BODY, []),
        (SAMPLE.replace("\n", "\t\t\t\r\n"), []),
        (SAMPLE.replace("\t", "   "), []),
        (SAMPLE.replace("\t", "\t\t"), []),
        (SAMPLE.replace("\n0", "\n\t0"), []),
        (SAMPLE.replace("time\tknee\t", "Time knee "), []),
        (SAMPLE.replace("\t", ","), []),
        (SAMPLE.replace("\n", "\n\n"), []),
        (SAMPLE.rstrip(), []),
        (SAMPLE.replace("\t", ";").replace(".", ","), ["decimal_comma"]),
        (SAMPLE.replace("\t", " ").replace(".", ","), ["decimal_comma"]),
        (SAMPLE.replace("nRows=3", "nRows=30"), ["row_count"]),
        (SAMPLE.replace("nColumns=3", "nColumns=2"), ["column_count"]),
        (SAMPLE.replace("nRows=3", "nRows=4") + "0.033\t1.750\t-2.375\n", ["repeated_rows"]),
        (HEADER + "Subject 3, walking\n" + BODY.replace("hip", "hip\ns\tdeg\tdeg"), ["skipped_lines"]),
        (BODY, ["header_end"]),
    ],
)
def test_other_forms_give_the_same_table(read, text, expected):
    table = read(text)
    assert (table.names, codes(table)) == (("knee", "hip"), expected)
    assert_array_equal(table.time, [0, 0.017, 0.033])
    assert_array_equal(table.values, VALUES)


@pytest.mark.parametrize("nan", ["nan", "NaN", "-nan(ind)", "-1.#IND", "1.#QNAN0", "#N/A", ""])
def test_spellings_of_nan(read, nan):
    table = read(SAMPLE.replace("1.500", nan).replace("-2.375", nan))
    assert_array_equal(table.values, [[np.nan, -2.25], VALUES[1], [1.75, np.nan]])


def test_labels_may_repeat_and_time_may_come_later(read):
    assert read(SAMPLE.replace("hip", "knee")).names == ("knee", "knee")
    table = read(SAMPLE.replace("time\tknee", "frame\ttime"))
    assert table.names == ("frame", "hip")
    assert_array_equal(table.time, [1.5, 1.625, 1.75])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("=yes", "=perhaps", ":5: inDegrees is 'perhaps'"),
        ("version=1", "DataType=Vec3", ":2: the cells are of type 'vec3'"),
        ("time", "frame", ":7: no column is labelled 'time'"),
        ("\t1.625", "", ":9: the row has 2 cells"),
        ("\t1.625", "\t1.6\t25", ":9: the row has 4 cells"),
        ("1.625", "1.6 N", ":9: column 2 holds '1.6 N'"),
        ("0.017", "0.000", ":9: time does not increase"),
        ("0.017", "nan", ":9: the time is missing"),
    ],
)
def test_faults_are_named_with_their_line(read, old, new, message):
    with pytest.raises(FileFormatError, match=message):
        read(SAMPLE.replace(old, new))


def test_a_file_cut_inside_a_row_or_the_header_is_called_truncated(read):
    first, second = SAMPLE.index("0.000"), SAMPLE.index("0.017")
    for end in [*range(first), *range(second, len(SAMPLE) - 1)]:
        if end < first or "\n" not in SAMPLE[end - 1 : end + 1]:
            with pytest.raises(FileFormatError, match="truncated"):
                read(SAMPLE[:end])
    with pytest.raises(FileFormatError, match="truncated"):
        read(SAMPLE[:second] + "   ")


def test_real_files_read_as_with_numpy(shared):
    paths = [path for suffix in ("mot", "sto") for path in (shared / "opensim").rglob(f"*.{suffix}")]
    assert paths
    for path in paths:
        labels, *rows = path.read_text().partition("endheader")[2].strip().splitlines()
        table = read_table(path)
        assert (table.names, table.findings) == (tuple(labels.split()[1:]), ())
        assert_array_equal(np.column_stack([table.time, table.values]), np.loadtxt(rows, ndmin=2))


@pytest.mark.parametrize("title", [None, "endheader", "nRows=7", "two\nlines"])
def test_both_readers_of_opensim_read_written_files(tmp_path, opensim, title):
    values = np.array([[np.nan, 1e-14], [np.pi, -2e7], [1 / 3, np.nan]])
    path, time = str(tmp_path / "out.mot"), np.arange(3) / 60
    write_table(path, Table(time, ["left knee", "hip"], values, True), title)
    assert not read_table(path).findings
    modern, legacy = opensim.TimeSeriesTable(path), opensim.Storage(path)
    assert_array_equal(modern.getIndependentColumn(), time)
    assert_allclose(modern.getMatrix().to_numpy(), values, rtol=1e-11)
    rows = [[legacy.getStateVector(i).getData().get(j) for j in range(2)] for i in range(legacy.getSize())]
    assert_allclose(rows, values, rtol=1e-11)
    assert (legacy.isInDegrees(), legacy.getColumnLabels().get(1)) == (True, "left knee")


def test_names_that_would_not_read_back_are_not_written(tmp_path):
    with pytest.raises(InputError, match="cannot be written"):
        write_table(tmp_path / "out.sto", Table([0], [""], [[1]]))


@given(
    time=st.lists(st.floats(-1e10, 1e10), min_size=1, max_size=5, unique=True).map(sorted),
    names=st.lists(st.sampled_from(["a", "a b", "x,y", "/é/value", "time", "1", "nan"]), max_size=4),
    data=st.data(),
)
def test_written_tables_read_back(tmp_path, time, names, data):
    values = data.draw(arrays(np.float64, (len(time), len(names))))
    write_table(tmp_path / "out.sto", Table(time, names, values))
    table = read_table(tmp_path / "out.sto")
    assert (table.names, table.findings) == (tuple(names), ())
    assert_array_equal(table.time, time)
    assert_allclose(table.values, values, rtol=1e-11)


PIECES = ["", "\t", "\n", " ", ",", ";", '"', "\0", "-", "nan", "inf", "1e308", "é", "\n1\t2\n"]


@given(st.lists(st.tuples(st.integers(0, 140), st.integers(0, 9), st.sampled_from(PIECES)), max_size=4))
def test_a_damaged_file_gives_a_table_or_our_error(read, edits):
    text = SAMPLE
    for at, length, piece in edits:
        text = text[:at] + piece + text[at + length :]
    try:
        read(text)
    except JointwiseError as error:
        assert isinstance(error, FileFormatError) and error.path and error.line and error.remedy
