"""Each limit of docs/reference/limits.md, with a file that is really too large or that expands itself."""

import os

import numpy as np
import pytest
from conftest import peer
from synthetic_c3d import write_c3d
from synthetic_models import Link, offset_frame, osim, tag, urdf, urdf_joint

import jointwise as jw
from jointwise.io.models.mesh_files import read_objects
from jointwise.io.text.config import read_config

PIN = Link("a", "ground", "PinJoint", "q")
BODY = '<body><geom size="1"/></body>'


def model(inner):
    return f'<OpenSimDocument Version="40000"><Model>{inner}</Model></OpenSimDocument>'


def xacro(*inner):
    return f'<robot name="r" xmlns:xacro="http://www.ros.org/wiki/xacro">{"".join(inner)}</robot>'


def mjcf(world, assets=""):
    return f"<mujoco><worldbody>{world}</worldbody><asset>{assets}</asset></mujoco>"


def doubling(first, rule):
    """Forty definitions, each of which uses the one before twice."""
    return first + "".join(rule.format(new=n + 1, old=n) for n in range(40))


def load(folder, files):
    """The first file is the model."""
    for name, text in files.items():
        (folder / name).write_text(text)
    return jw.load_model(folder / next(iter(files)))


def chain(count, kind):
    links = [f'<link name="l{n}"/>' for n in range(count)]
    return urdf("", *links, *(urdf_joint(f"j{n}", kind, f"l{n}", f"l{n + 1}", origin="") for n in range(count - 1)))


MODELS = {
    "500,000 tags": lambda: {"m": "<robot>" + "<a/>" * 500_000 + "</robot>"},
    "500,000 attributes": lambda: {"m": "<robot " + "".join(f'a{n}="" ' for n in range(500_001)) + "/>"},
    "XML entity": lambda: {"m": '<!DOCTYPE robot [<!ENTITY a "aa"><!ENTITY b "&a;&a;">]><robot>&b;</robot>'},
    "default for the attribute": lambda: {"m": '<!DOCTYPE robot [<!ATTLIST link name CDATA "a">]><robot/>'},
    "2001 bodies": lambda: {"m": chain(2001, "fixed")},
    "1002 coordinates": lambda: {"m": chain(335, "planar")},
    "10001 markers": lambda: {"m": osim(PIN, markers=[tag("Marker", "m")] * 10_000)},
    "10002 frames": lambda: {"m": osim(PIN, extra=tag("components", None, offset_frame("f", "a", "", "") * 10_000))},
    "from its defaults": lambda: {"m": model(f"<defaults><a>{'<b/>' * 1000}</a></defaults>{'<a/>' * 1000}")},
    "m includes itself": lambda: {"m": model('<BodySet file="n"/>'), "n": '<BodySet><objects file="m"/></BodySet>'},
    "1,000 includes": lambda: {"m": model('<a file="n"/>' * 1001), "n": "<a/>"},
    "characters in what it includes": lambda: {"m": model('<a file="n"/>' * 100), "n": f"<a>{'x' * 2**20}</a>"},
    "more than 100 deep": lambda: {
        "m": model("<a>" * 60 + '<a file="n"/>' + "</a>" * 60),
        "n": "<a>" * 60 + "</a>" * 60,
    },
    "1,000 levels": lambda: {"m.xacro": xacro('<xacro:macro name="m"><xacro:m/></xacro:macro><xacro:m/>')},
    "tags in what it includes": lambda: {"m.xacro": xacro('<xacro:include filename="m.xacro"/>', "<a/>" * 34_000)},
    "5,000 uses": lambda: {
        "m.xacro": xacro(
            doubling(
                '<xacro:macro name="m0"><a/></xacro:macro>',
                '<xacro:macro name="m{new}"><xacro:m{old}/><xacro:m{old}/></xacro:macro>',
            ),
            "<xacro:m40/>",
        )
    },
    "50,000 elements": lambda: {
        "m.xacro": xacro(f'<xacro:macro name="m"><a>{"<b/>" * 1000}</a></xacro:macro>', "<xacro:m/>" * 4000)
    },
    "characters once it is expanded": lambda: {
        "m.xacro": xacro(
            doubling('<xacro:property name="p0" value="x"/>', '<xacro:property name="p{new}" value="${{2*p{old}}}"/>'),
            '<link name="${p40}"/>',
        )
    },
}
ATTACH = '<attach model="part" body="b" prefix="l"/><attach model="part" body="b" prefix="r"/>'
MJCF = [
    ("1000000 bodies", {"m": mjcf(f'<replicate count="1000000">{BODY}</replicate>')}),
    ("frames", {"m": mjcf('<replicate count="100">' * 5 + "<site/>" + "</replicate>" * 5)}),
    ("50,000 elements", {"m": mjcf('<flexcomp name="f" type="grid" count="900 900 900" dim="3"/>')}),
    ("m includes itself", {"m": mjcf('<include file="m"/>')}),
    ("m.xml includes itself", {"m.xml": mjcf(BODY, '<model name="part" file="m.xml"/>')}),
    ("100 deep", {f"{n}": f'<mujoco><body><include file="{n + 1}"/></body></mujoco>' for n in range(99)}),
    (
        "2047 bodies",
        {
            f"{n}.xml": mjcf(f'<body name="b">{ATTACH}</body>', f'<model name="part" file="{n + 1}.xml"/>')
            for n in range(20)
        }
        | {"20.xml": mjcf('<body name="b"/>')},
    ),
]


@pytest.mark.parametrize("message", MODELS)
def test_a_model_past_a_limit_is_refused(tmp_path, message):
    with pytest.raises(jw.InputError, match=message) as refusal:
        load(tmp_path, MODELS[message]())
    assert refusal.value.path


@pytest.mark.parametrize(("message", "files"), MJCF)
def test_mjcf_is_refused_before_it_is_expanded(tmp_path, message, files):
    peer("mujoco")
    with pytest.raises(jw.InputError, match=message):
        load(tmp_path, files)


def test_a_macro_that_calls_itself_to_an_end_makes_a_long_chain(tmp_path):
    joint = urdf_joint("j${n}", "continuous", "l${n}", "l${n - 1}")
    loop = f'<link name="l${{n}}"/><xacro:if value="${{n}}">{joint}<xacro:loop n="${{n - 1}}"/></xacro:if>'
    text = xacro(f'<xacro:macro name="loop" params="n">{loop}</xacro:macro><xacro:loop n="400"/>')
    assert load(tmp_path, {"m.xacro": text}).nq == 400


@pytest.mark.parametrize(
    ("name", "read", "size", "message"),
    [
        ("m.osim", jw.load_model, 2**26 + 1, "64 MiB"),
        ("m.toml", read_config, 2**23 + 1, "8 MiB"),
        ("m.json", read_config, 2**26 + 1, "64 MiB"),
        ("m.stl", read_objects, 2**28 + 1, "256 MiB"),
        ("m.trc", jw.read_markers, 2**32 + 1, "4096 MiB"),
        ("m.c3d", jw.read_markers, 2**32 + 1, "4096 MiB"),
        *((name, jw.read_markers, 2**31, "characters in one line") for name in ("m.trc", "m.csv")),
        ("m.sto", jw.read_orientations, 2**31, "characters in one line"),
    ],
)
def test_a_huge_file_is_refused_unread(tmp_path, name, read, size, message):
    (tmp_path / name).touch()
    os.truncate(tmp_path / name, size)  # Sparse: it takes no room.
    with pytest.raises(jw.FileFormatError, match=message):
        read(tmp_path / name)
    (tmp_path / name).unlink()


@pytest.mark.parametrize("ending", ["\n", "\r"])
def test_a_table_of_too_many_rows_is_refused(tmp_path, ending):
    (path := tmp_path / "m.mot").write_bytes(
        f"endheader{ending}time{ending}".encode() + f"1{ending}".encode() * 20_000_000
    )
    with pytest.raises(jw.FileFormatError, match="20,000,000 lines"):
        jw.read_table(path)
    path.unlink()


def test_a_trial_of_too_many_markers_is_refused(tmp_path):
    names = [f"M{n}" for n in range(10_001)]
    markers = jw.MarkerData([0, 0.01], names, np.ones((2, len(names), 3)))
    jw.write_trc(tmp_path / "m.trc", markers)
    labels = ",".join(f"{name}_{axis}" for name in names for axis in "xyz")
    (tmp_path / "m.csv").write_text(f"time,{labels}\n0{',1' * 3 * len(names)}\n")
    write_c3d(tmp_path / "m.c3d", names, markers.positions)
    for path in tmp_path.iterdir():
        with pytest.raises(jw.FileFormatError, match="10,000 markers"):
            jw.read_markers(path)


def test_an_output_name_that_is_too_long_is_refused(tmp_path, gait):
    with pytest.raises(jw.InputError, match="cannot write"):
        jw.scale_model(gait.files.model, mass=70).write(tmp_path / ("x" * 5000))


def test_a_xacro_loop_just_within_the_limit_is_expanded(tmp_path):
    loop = '<xacro:if value="${n}"><gazebo reference="${n * step}"/><xacro:m n="${n - 1}"/></xacro:if>'
    body = f'<xacro:property name="step" value="2"/><xacro:macro name="m" params="n">{loop}</xacro:macro>'
    (tmp_path / "m.xacro").write_text(xacro(f'<link name="only"/>{body}<xacro:m n="495"/>'))
    assert "only" in jw.load_model(tmp_path / "m.xacro").body_names
