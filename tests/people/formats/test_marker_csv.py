import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import jointwise as jw
from jointwise.base.errors import FileFormatError
from jointwise.base.trial import MarkerData
from jointwise.people.formats.marker_units import length_unit
from jointwise.people.formats.recordings import read_any_recording

NAMES = ("Head", "L.Knee", "R_Toe")
TIME = np.arange(4) / 100
MILLIMETRES = np.array([[11, 1700, 32], [113, 524, -95], [216, 27, 108]]) + 1.25 * np.arange(4)[:, None, None]


def body(start="{time:.2f}", divisor=1):
    return "".join(
        ",".join([start.format(time=time, frame=at + 1), *map(str, (row / divisor).flat)]) + "\n"
        for at, (time, row) in enumerate(zip(TIME, MILLIMETRES, strict=True))
    )


def labels(form="{}_{} (mm)", axes="xyz"):
    return ",".join(form.format(name, axis) for name in NAMES for axis in axes)


PLAIN = f"time,{labels()}\n{body()}"
VICON = (
    f"Trajectories\n100\n,,S 1:Head,,,S 1:L.Knee,,,S 1:R_Toe,,,\nFrame,Sub Frame{',X,Y,Z' * 3}\n,{',mm' * 9}\n"
    f"{body('{frame},0')}\n"
)
MOTIVE = (
    "Format Version,1.23,Capture Frame Rate,200.0,Export Frame Rate,100.0,Total Exported Frames,4,"
    "Length Units,Meters\n\n"
    f",Type{',Rigid Body' * 7}{',Marker' * 9}\n,Name{',Wand' * 7},{labels('{}')}\n,ID{',1' * 16}\n"
    f",{',Rotation' * 4}{',Position' * 12}\nFrame,Time (Seconds),X,Y,Z,W{',X,Y,Z' * 4}\n"
    + body("{frame},{time},0,0,0,1,5,6,7", 1000)
)


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "walk.csv").write_text(text, encoding="utf-8", newline="")
        return read_any_recording(tmp_path / "walk.csv").markers

    return read


def assert_is_sample(markers, millimetres=MILLIMETRES):
    assert markers.names == NAMES
    assert_allclose(markers.time, TIME, atol=1e-15)
    assert_allclose(markers.positions, millimetres / 1000, rtol=1e-14)


@pytest.mark.parametrize(
    ("text", "codes"),
    [
        (PLAIN, []),
        ("\ufeffWalk, trial 3\n\n" + PLAIN.replace("\n", ",\r\n"), []),
        (PLAIN.replace(",", ";").replace(".", ",").replace("L,", "L."), ["decimal_comma"]),
        (f"Time,{labels('{}.{}', 'XYZ')}\n{body()}", ["unit_inferred"]),
        (f"t,{labels('{} {}', 'XYZ')}\n{body(divisor=1000)}", ["unit_inferred"]),
        (f"time_s,{labels('{}_{}_cm')}\n{body(divisor=10)}", []),
        (f"time,{labels('{}_{}')}\ns{',cm' * 9}\n{body(divisor=10)}", []),
        (f"time,{labels('{}_{}')}\n-{',[mm]' * 9}\n{body()}", []),
        (f"Time [ms],{labels()}\n{body('{time}e3')}", []),
        (f"Rate: 100\nUnits: cm\nframe,{labels('{}_{}')}\n{body('{frame}', 10)}", ["time_from_frames"]),
        (f"Time,Head,,,L.Knee,,,R_Toe\n{',X,Y,Z' * 3}\n{body()}", ["unit_inferred"]),
        (f"time,speed,{labels()}\n{body('{time},3')}", ["unused_columns"]),
        (VICON, ["time_from_frames", "subject_prefix"]),
        (MOTIVE, ["unused_columns"]),
    ],
)
def test_every_layout_gives_the_same_metres(read, text, codes):
    markers = read(text)
    assert_is_sample(markers)
    assert [finding.code for finding in markers.findings] == codes


def test_what_pandas_writes_reads_back(read):
    assert_is_sample(read(MarkerData(TIME, NAMES, MILLIMETRES / 1000).to_pandas().to_csv()))


def test_columns_may_come_in_any_order(read):
    rows = [line.split(",") for line in PLAIN.splitlines()]
    assert_is_sample(read("".join(",".join(row[at] for at in (3, 5, 0, 9, 1, 4, 8, 7, 2, 6)) + "\n" for row in rows)))


@pytest.mark.parametrize("text", [PLAIN, VICON])
@pytest.mark.parametrize("gap", [",,", "NaN,NaN,NaN", "0,0,0"])
def test_every_spelling_of_a_gap(read, text, gap):
    expected = MILLIMETRES.copy()
    expected[0, 2] = expected[1, 1] = np.nan
    assert_is_sample(read(text.replace("216.0,27.0,108.0", gap).replace("114.25,525.25,-93.75", gap)), expected)


def test_cropped_frames_keep_their_clock(read):
    assert_allclose(read(f"50 Hz\nframe,{labels()}\n{body('10{frame}')}").time, [2, 2.02, 2.04, 2.06])


def test_odd_names_are_kept_apart(read):
    with pytest.raises(jw.InputError, match="2 subjects: S 2, S 1"):
        read(VICON.replace("S 1:Head", "S 2:Head"))
    assert read(VICON.replace("S 1:L.Knee", "")).names == ("Head", "unnamed_2", "R_Toe")
    assert read(f"time,{labels('{}').replace('Head', 'CM')}\n{',X,Y,Z' * 3}\n{body()}").names[0] == "CM"
    assert read(PLAIN.replace("R_Toe", "Head")).names == ("Head", "L.Knee", "Head_3")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no row of labels"),
        (f"frame,{labels()}\n{body('{frame}')}", ":1: .*no time and no rate"),
        (f"time,{labels()}\n{body('{frame}0')}", "too much for seconds"),
        (PLAIN.replace("time", "clock"), "no column is labelled time"),
        (PLAIN.replace("Head_y", "Head_w"), "'Head' has no y column"),
        (PLAIN.replace("(mm)", "(m)"), ":1: .*probably mm"),
        (PLAIN.replace("(mm)", "(m)", 1), "several units"),
        (PLAIN.replace("524.0", ""), ":2: .*2 of its 3"),
        (PLAIN.replace("524.0,", ""), ":2: .*9 cells"),
        (PLAIN.replace("524.0", "524,0"), ":2: .*11 cells"),
        (PLAIN[:-12], "truncated"),
        (VICON.replace("mm", "deg"), "'deg' is not known"),
        ("Devices\n1000\nFrame,Fx\n1,2\n", "no markers"),
    ],
)
def test_a_doubtful_file_is_refused(read, text, message):
    with pytest.raises(FileFormatError, match=message):
        read(text)


def test_length_unit_needs_no_table():
    assert length_unit("Millimeters ", MILLIMETRES, "a.c3d") == (0.001, [])
    assert length_unit("m", np.empty((5, 0, 3)), "a.c3d") == (1, [])
    with pytest.raises(FileFormatError, match=r"a\.c3d: .*states no unit"):
        length_unit(None, MILLIMETRES / 10, "a.c3d")


PIECES = ["", "\t", "\n", " ", ",", ";", '"', "\0", "-", "nan", "inf", "1e308", "é", "X", ":", "(m)", "\n1,2\n"]


@given(
    st.sampled_from([PLAIN, VICON, MOTIVE]),
    st.lists(st.tuples(st.integers(0, 999), st.integers(0, 9), st.sampled_from(PIECES)), max_size=4),
)
def test_a_damaged_file_gives_markers_or_our_error(read, text, edits):
    for at, length, piece in edits:
        text = text[: at % len(text)] + piece + text[at % len(text) + length :]
    try:
        read(text)
    except FileFormatError as error:
        assert error.path and error.line and error.remedy
