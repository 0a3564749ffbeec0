"""`jointwise fk` and `jointwise ik`, on a planar arm whose answers are known."""

import numpy as np
import pandas as pd
import pytest
from commands import command
from numpy.testing import assert_allclose
from synthetic_models import urdf, urdf_joint

HINGE = '<axis xyz="0 0 1"/><limit lower="-3" upper="3" effort="9" velocity="1"/>'


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    joints = [
        urdf_joint("shoulder", "revolute", "A", "B", HINGE, 'xyz="0 0 0"'),
        urdf_joint("elbow", "revolute", "B", "C", HINGE, 'xyz="1 0 0"'),
        urdf_joint("flange", "fixed", "C", "T", origin='xyz="1 0 0"'),
    ]
    (tmp_path / "arm.urdf").write_text(urdf("ABCT", *joints))

    def run(name, *options, table=None):
        if table is not None:
            (tmp_path / "in.csv").write_text(table)
        return command(name, "arm.urdf", *["in.csv"] * (table is not None), "--frame", "T", *options)

    return run


def test_one_typed_pose_each_way(run):
    status, printed = run("fk", "--q", "0, 90", "--degrees")
    assert status == 0
    assert_allclose(np.array(printed.split()[7:], float), [1, 1, 0, 0, 0, 0.5**0.5, 0.5**0.5], atol=1e-7)
    assert run("ik", "--pose", "1 1 0", "--start", "1.5 -1", "--all", "--out", "q.csv")[0] == 0
    assert_allclose(pd.read_csv("q.csv")[["q_shoulder", "q_elbow"]], np.array([[1, -1], [0, 1]]) * np.pi / 2, atol=1e-9)


def test_a_table_goes_there_and_back(run):
    assert run("fk", "--out", "poses.csv", table="time,q1,q2\n0,0.3,0.8\n1,-2,1.5\n")[0] == 0
    assert run("ik", "poses.csv", "--out", "q.csv")[0] == 0
    assert_allclose(pd.read_csv("q.csv")[["time", "q_shoulder", "q_elbow"]], [[0, 0.3, 0.8], [1, -2, 1.5]], atol=1e-5)
    assert run("fk", "q.csv", "--out", "again.csv")[0] == 0
    assert_allclose(pd.read_csv("again.csv"), pd.read_csv("poses.csv"), atol=1e-6)


def test_an_unreachable_row_is_named_and_left_blank(run):
    status, printed = run("ik", "--out", "q.csv", table="x,y,z\n1,1,0\n3,0,0\n")
    table = pd.read_csv("q.csv")
    assert status == 1 and "in.csv:3" in printed and "out of reach" in printed
    assert list(table.status) == ["solved", "unreachable"] and list(table.q_elbow.isna()) == [False, True]


@pytest.mark.parametrize(
    "table",
    [
        "My targets\n\nZ;Y;X\n0;1,0;1,0\n\n",
        "x (mm)\ty (mm)\tz (mm)\tnote\r\n1000\t1000\t0\tfirst\r\n",
        "x_mm,y_mm,z_mm\n1000,1000,0\n",
        "x (mm) y (mm) z (mm)\n1000 1000 0\n",
        "x,y,z,feed\ncm,cm,cm,mm/s\n100,100,0,5\n",
        "name,x,y,z\n#1,1,1,0\n",
        "x,y,z,note\n1,1,0,slow; then wait\n",
    ],
)
def test_tables_as_people_save_them(run, table):
    assert run("ik", "--start", "0 1", "--out", "q.csv", table=table)[0] == 0
    assert_allclose(pd.read_csv("q.csv")[["q_shoulder", "q_elbow"]], [[0, np.pi / 2]], atol=1e-5)


@pytest.mark.parametrize(
    ("name", "options", "table", "words"),
    [
        ("ik", [], "x,y,z\n1000,900,0\n", "millimetres"),
        ("ik", [], "x,y,z,qx,qy,qz\n1,1,0,0,0,0\n", "no column qw"),
        ("ik", [], "x,y,z,qx,qy,qz,qw\n1,1,0,0,0,0,0\n", "quaternion is zero"),
        ("ik", [], "x,y,z\n1,1,0\n1,nan,0\n", "in.csv:3"),
        ("ik", [], "x,y,z,quat_x,quat_y,quat_z,quat_w\n1,1,0,0,0,0,1\n", "no column qx"),
        ("ik", [], "x,y,z,rx,ry,rz\n1,1,0,0,0,90\n", "no column qx"),
        ("ik", [], "name,x,y,z\nP1,1,1,0\n#P2,0,1,0\n", "in.csv:3: the row seems to be commented out"),
        ("ik", [], "east,north,up\n1,1,0\n", "starts with 'east,north,up'"),
        ("ik", ["--out", "in.csv"], "x,y,z\n1,1,0\n", "input"),
        ("ik", ["--pose", "1 1"], None, "2 numbers"),
        ("ik", [], None, "--pose"),
        ("fk", [], "q1,q2\n45,90\n", "degrees"),
        ("fk", [], "q_shoulder\n1\n", "no column for elbow"),
        ("fk", ["--q", "1 x"], None, "numbers"),
        ("fk", ["--q", "0,5 1,2"], None, "decimal commas"),
    ],
)
def test_bad_input(run, name, options, table, words):
    status, printed = run(name, *options, table=table)
    assert status == 2 and words in " ".join(printed.split())


def test_a_blank_in_a_row_of_units_leaves_the_unit_of_the_label(run):
    assert run("fk", "--out", "poses.csv", table="time,q1,q2 (deg)\ns,rad,-\n0,0,90\n")[0] == 0
    assert_allclose(pd.read_csv("poses.csv")[["x", "y"]], [[1, 1]], atol=1e-7)
