import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from jointwise.base.errors import FileFormatError, InputError
from jointwise.people.formats.external_loads import read_external_loads
from jointwise.people.formats.force_table import read_force_table

# Force, point and torque of two plates, and their moments about the origin, worked by hand.
FIRST, SECOND = [10, 700, -20, 0.5, 0, 0.1, 0, 3, 0], [0, 400, 0, 1, 0, -0.2, 0, -2, 0]
MOMENTS = [-70, 14, 350], [80, -2, 400]


def labels(force="ground_force_v", point="ground_force_p", torque="ground_torque_", plates=("",), axes="xyz"):
    return [part.format(plate) + axis for plate in plates for part in (force, point, torque) for axis in axes]


def text(names, rows):
    lines = [["forces"], ["endheader"], ["time", *names], *([at / 100, *row] for at, row in enumerate(rows))]
    return "".join("\t".join(map(str, line)) + "\n" for line in lines)


@pytest.fixture
def read(tmp_path):
    def read(text, **units):
        (tmp_path / "forces.mot").write_text(text, encoding="utf-8")
        plates, findings = read_force_table(tmp_path / "forces.mot", **units)
        return plates, {finding.code: finding for finding in findings}

    return read


@pytest.mark.parametrize(
    ("columns", "names"),
    [
        (labels("{}ground_force_v", "{}ground_force_p", "{}ground_torque_", ["", "1_"]), ["ground", "1"]),
        (labels("{}_ground_force_v", "{}_ground_force_p", "{}_ground_torque_", "RL"), ["r", "l"]),
        (labels("ground_force_{}_v", "ground_force_{}_p", "ground_torque_{}_", "rl"), ["r", "l"]),
        (labels("ground_force{}_v", "ground_force{}_p", "ground_torque{}_", "12"), ["1", "2"]),
        (labels("ground_force_{}_v", "ground_force_{}_p", "ground_moment_{}_m", "12"), ["1", "2"]),
        (labels("f{}_", "p{}_", "m{}_", "12", "123"), ["1", "2"]),
        (labels("f{}_", "p{}_", "m{}_", "12"), ["1", "2"]),
        (labels() * 2, ["ground", "ground_2"]),
    ],
)
@pytest.mark.parametrize("order", [range(18), [*range(6), *range(9, 15), 8, 6, 7, 15, 16, 17]])
def test_every_style_of_labels(read, columns, names, order):
    plates, _ = read(text([columns[at] for at in order], [[(FIRST + SECOND)[at] for at in order]] * 2))
    assert [plate.name for plate in plates] == names
    for plate, row, moment in zip(plates, (FIRST, SECOND), MOMENTS, strict=True):
        assert_array_equal(plate.force, [row[:3]] * 2)
        assert_array_equal(plate.surface, row[3:6])
        assert_allclose(plate.moment, [moment] * 2)


@pytest.mark.parametrize(("point_unit", "length"), [("m", 1), ("mm", 1000)])
@pytest.mark.parametrize(("torque_unit", "lever"), [("Nm", 1), ("Nmm", 1000)])
def test_units_are_inferred_apart_or_given(read, point_unit, length, torque_unit, lever):
    sample = text(labels(), [FIRST * np.repeat([1, length, lever], 3)])
    (plate,), findings = read(sample)
    assert_allclose(plate.moment, [MOMENTS[0]])
    assert [finding.unit for finding in findings.values()] == [point_unit, torque_unit]
    (plate,), findings = read(sample, point_unit=point_unit, torque_unit=torque_unit)
    assert_allclose(plate.moment, [MOMENTS[0]])
    assert not findings


def test_unclear_doubtful_and_unknown_units(read):
    sample = text(labels(), [[0, 700, 0, 40, 0, 10, 0, 3, 0]])
    with pytest.raises(FileFormatError, match="Set point_unit"):
        read(sample)
    (plate,), findings = read(sample, point_unit="mm", torque_unit="Nmm")
    assert_allclose(plate.moment, [[-7, 0.003, 28]])
    assert list(findings) == ["torque_unit_doubtful"]
    with pytest.raises(InputError, match="'m' or 'mm'"):
        read(sample, point_unit="cm")


def test_swing_makes_no_moment_but_a_gap_under_load_stays(read):
    rows = [
        FIRST,
        [0, 5, 0, np.nan, 0, 0, 0, 1, 0],
        [0, 0, 0, np.inf, 0, 0, 0, np.nan, 0],
        [0, 5, 0, 900, 0, -400, 0, 1, 0],
        [0, 5, 0, 0.6, 0, 0.1, 0, 1, 0],
        [0, 500, 0, 0.5, 0, 0.1, 0, np.nan, 0],
        [np.nan] * 9,
    ]
    (plate,), findings = read(text(labels(), rows))
    assert_allclose(plate.moment, [MOMENTS[0], *[[0, 0, 0]] * 3, [-0.5, 1, 3], *[[np.nan] * 3] * 2])
    assert_array_equal(plate.force[:, 1], [700, 0, 0, 0, 5, 500, np.nan])
    assert_array_equal(plate.surface, [0.5, 0, 0.1])
    assert [findings[code].value for code in ("swing_nan", "swing_point", "load_missing")] == [2, 1, 2]


def test_absent_torque_idle_plates_and_other_columns_are_reported(read):
    (plate,), findings = read(text([*labels()[:6], "emg"], [[0, 2, 0, 900, 0, 0, 1]]))
    assert not plate.moment.any() and np.isnan(plate.surface).all()
    assert list(findings) == ["no_torque", "unused_columns", "plate_unloaded", "swing_point"]


@pytest.mark.parametrize(
    "names", [["a", "b"], labels()[:3], labels()[:8], labels() + labels()[:6], labels(torque="1_ground_torque_")]
)
def test_labels_that_do_not_group_ask_for_xml(read, names):
    with pytest.raises(FileFormatError, match="external-loads XML"):
        read(text(names, [[1] * len(names)]))


@pytest.mark.parametrize(
    ("xml", "names"),
    [
        ("c3d_walk/setup_grf.xml", ["left", "right"]),
        ("gait2354_walk/subject01_walk1_grf.xml", ["ground", "1"]),
        ("gait10dof_walk/subject01_walk1_grf.xml", ["ground", "1"]),
        ("rajagopal_walk/grf_walk.xml", ["r", "l"]),
    ],
)
def test_real_files_agree_with_their_xml(shared, xml, names):
    loads = read_external_loads(shared / "opensim" / xml)
    plates, findings = read_force_table(loads.paths[-1])
    assert [plate.name for plate in plates] == names
    assert all(finding.severity == "info" for finding in findings)
    for plate, load in zip(plates, loads.forces, strict=True):
        size = np.linalg.norm(load.force, axis=1)
        kept = (size > 20) | plate.force.any(axis=1) | (size == 0)
        assert_array_equal(plate.time, load.time)
        assert_array_equal(plate.force[kept], load.force[kept])
        assert_allclose(plate.moment[kept], (load.torque + np.cross(load.point, load.force))[kept], atol=1e-12)
        assert not plate.moment[~kept].any()
        assert (np.linalg.norm(load.point[~kept] - plate.surface, axis=1) > 0.3).all()


PIECES = ["", "\t", "\n", " ", ",", "\0", "-", "_", "1", "x", "nan", "inf", "1e308", "e99", "é"]


@given(st.lists(st.tuples(st.integers(0, 280), st.integers(0, 4), st.sampled_from(PIECES)), max_size=3))
def test_a_damaged_file_gives_plates_or_our_error(read, edits):
    sample = text(labels("f1_", "p1_", "m1_"), [FIRST, SECOND, [0] * 9] * 2)
    for at, length, piece in edits:
        sample = sample[:at] + piece + sample[at + length :]
    try:
        plates, _ = read(sample)
    except FileFormatError as error:
        assert error.path and error.remedy
    else:
        assert plates and not any(np.isinf(plate.moment).any() for plate in plates)
