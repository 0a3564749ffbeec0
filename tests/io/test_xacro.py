"""xacro files, their arguments and their packages."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose
from synthetic_models import codes, urdf_joint

import jointwise as jw
from jointwise.model.builders import dh_chain

UR = "robots/ur5e_xacro/ur_description/urdf/ur.urdf.xacro"
ARM = """<xacro:arg name="length" default="0.5"/><xacro:arg name="long" default="false"/>
    <xacro:include filename="INCLUDE"/><link name="a"/><link name="b"/>
    <xacro:unless value="$(arg long)"><xacro:rod x="$(arg length)"/></xacro:unless>
    <xacro:if value="$(arg long)"><xacro:rod x="${2 * $(arg length)}"/></xacro:if>"""


def write(path, inner):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f'<robot name="r" xmlns:xacro="http://www.ros.org/wiki/xacro">{inner}</robot>')
    return path


def write_parts(folder, height=0):
    joint = urdf_joint("j", "continuous", "a", "b", origin=f'xyz="${{x}} 0 {height}"')
    write(folder / "parts.xacro", f'<xacro:macro name="rod" params="x">{joint}</xacro:macro>')


def write_arm(folder, include="$(find kit)/parts.xacro", extra=""):
    return write(folder / "arm.xacro", ARM.replace("INCLUDE", include) + extra)


def tip(path, **options):
    return jw.forward_kinematics(jw.load_model(path, **options), [0.0], "b")[:3, 3].tolist()


def test_ur5e_agrees_with_its_published_dh_table(shared):
    model = jw.load_model(shared / UR, arguments={"ur_type": "ur5e"})
    a, d = [0, -0.425, -0.3922, 0, 0, 0], [0.1625, 0, 0, 0.1333, 0.0997, 0.0996]
    table = dh_chain(np.column_stack([a, np.pi / 2 * np.array([1, 0, 0, 1, -1, 0]), d, np.zeros(6)]))
    q = np.random.default_rng(0).uniform(-3, 3, (5, 6))
    X_BT = np.linalg.inv(jw.forward_kinematics(model, q, "base")) @ jw.forward_kinematics(model, q, "tool0")
    assert_allclose(X_BT, jw.forward_kinematics(table, q, "tool"), atol=1e-8)  # The file rounds its angles.
    assert_allclose(model.velocity_limit, np.pi)
    assert len(model.structure.description.paths) == 7
    with pytest.raises(jw.InputError, match=r"ur_type='ur5x' \(the default\)"):
        jw.load_model(shared / UR)
    with pytest.raises(jw.InputError, match="ur_type='ur99'"):
        jw.load_model(shared / UR, arguments={"ur_type": "ur99"})


def test_crx5ia_stands_on_its_pedestal(shared):
    model = jw.load_model(shared / "robots/fanuc_crx5ia_xacro/fanuc_crx_description/robot/crx5ia.urdf.xacro")
    assert_allclose(
        jw.forward_kinematics(model, np.zeros(6), "ee_link")[:3, 3], [0.43 + 0.145, -0.13, 0.75 + 0.185 + 0.41]
    )


def test_arguments_and_a_relative_include(tmp_path):
    write_parts(tmp_path / "inc")
    path = write_arm(tmp_path, "inc/parts.xacro")
    assert tip(path, arguments={"length": 0.2, "long": True}) == [0.4, 0, 0]
    assert tip(path) == [0.5, 0, 0]


@pytest.mark.parametrize(("kit", "arm"), [("kit", "kit/urdf"), ("kit", "cell/urdf"), ("kit-main", "kit-main/urdf")])
def test_a_package_is_found_above_or_beside_the_file(tmp_path, kit, arm):
    write_parts(tmp_path / kit)
    if kit != "kit":
        (tmp_path / kit / "package.xml").write_text("<package><name>kit</name></package>")
    assert tip(write_arm(tmp_path / arm)) == [0.5, 0, 0]


def test_loads_share_nothing_even_between_threads(tmp_path):
    path = write_arm(tmp_path / "cell")
    for n in range(8):
        write_parts(tmp_path / f"space{n}/src/kit", n)
    with ThreadPoolExecutor(4) as pool:
        tips = pool.map(lambda n: tip(path, arguments={"length": n}, packages=[tmp_path / f"space{n}"]), range(8))
    assert list(tips) == [[n, 0, n] for n in range(8)]
    with pytest.raises(jw.InputError, match="the package 'kit' is not in"):
        jw.load_model(path)
    assert tip(path, packages=tmp_path / "space3/src/kit") == [0.5, 0, 3]


def test_a_package_that_only_holds_meshes_may_be_absent(tmp_path, capsys):
    write_parts(tmp_path)
    extra = """<gazebo><mesh filename="file://$(find looks)/a.stl"/>${xacro.warning('untested')}</gazebo>"""
    with pytest.warns(jw.JointwiseWarning, match="untested"):
        model = jw.load_model(write_arm(tmp_path, "parts.xacro", extra))
    assert "package_not_found" in codes(model)
    assert not capsys.readouterr().err


@pytest.mark.parametrize(
    ("extra", "options", "message"),
    [
        ('<x y="$(arg side)"/>', {}, "argument 'side' has no value"),
        ('<xacro:arg name="side"/>', {}, "argument 'side' has no default"),
        ("", {"arguments": {"lenght": 1}}, "no argument 'lenght'. Did you mean 'length'"),
        ("", {"arguments": {"length": "far"}}, "length='far'"),
        ("", {"arguments": {"long": "maybe"}}, "long='maybe'"),
        ("", {"arguments": ["length:=1"]}, "arguments is a list"),
        ("", {"packages": ["no such folder"]}, "not a folder"),
        ('<x y="${1 / 0}"/>', {}, "division by zero"),
        ('<xacro:include filename="arm.xacro"/>', {}, "includes itself"),
        ("<xacro:absent/>", {}, "unknown macro"),
    ],
)
def test_a_fault_is_named(tmp_path, extra, options, message):
    write_parts(tmp_path)
    with pytest.raises(jw.InputError, match=message):
        jw.load_model(write_arm(tmp_path, "parts.xacro", extra), **options)


def test_expanded_urdf_is_not_expanded_again(tmp_path):
    path = write(tmp_path / "plain.urdf", '<link name="${a}"/>')
    assert jw.load_model(path).body_names == ("${a}",)
    with pytest.raises(jw.InputError, match="arguments are for xacro"):
        jw.load_model(path, arguments={"a": 1})


def test_yaml_is_unicode_on_any_system(tmp_path):
    (tmp_path / "arm.yaml").write_text("# 90° Łódź ”\nlink: épaule\n", encoding="utf-8")
    path = write(tmp_path / "arm.xacro", """<link name="${xacro.load_yaml('arm.yaml')['link']}"/>""")
    assert "épaule" in jw.load_model(path).frame_names
