"""Files as their own tools save them: encodings, workbooks, vendors' tables, and lenient XML."""

import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from synthetic_models import Link, osim, tag, transform, urdf, urdf_joint
from walkers import codes

import jointwise as jw
from jointwise.io.text.encodings import decode

pytestmark = pytest.mark.filterwarnings("ignore::jointwise.JointwiseWarning")
MM = np.random.default_rng(0).integers(100, 1500, (4, 2, 3)) + 0.25
ARM = urdf("AB", urdf_joint("j", "revolute", "A", "B"))
HIP = Link("a", "ground", "PinJoint", "q")


def rows(separator, clock=lambda n: [n + 1, n / 100], cell=str):
    return "".join(separator.join(map(cell, [*clock(n), *frame.ravel()])) + "\n" for n, frame in enumerate(MM))


def trc(labels="Frame#\tTime", clock=lambda n: [n + 1, n / 100]):
    keys = "DataRate\tNumFrames\tNumMarkers\tUnits\n100\t4\t2\tmm\n"
    return f"PathFileType\t4\n{keys}{labels}\tHüfte\t\t\tB\n\t\tX1\tY1\tZ1\tX2\tY2\tZ2\n" + rows("\t", clock)


QUALISYS = "NO_OF_FRAMES\t4\nNO_OF_MARKERS\t2\nFREQUENCY\t100\nMARKER_NAMES\tHüfte\tB\n"
NEXUS = "Trajectories\n100\n,,S:Hüfte,,,S:B,,\nFrame,Sub Frame,X,Y,Z,X,Y,Z\n,,mm,mm,mm,mm,mm,mm\n"
NEXUS += rows(",", lambda n: [n + 1, 0])
DEVICES = "Devices\n1000\n,,FP1 - Force,,\nFrame,Sub Frame,Fx,Fy,Fz\n" + "1,0,1,2,3\n" * 12_000 + "\n"
STO = "Units=mm\nDataType={}\nendheader\ntime\t"
TABLES = {
    "plain.trc": trc(),
    "times.trc": trc("Frame\tTimes"),
    "german.trc": trc("Bild\tZeit"),
    "milliseconds.trc": trc("Frame#\tTime (ms)", lambda n: [n + 1, 10 * n]),
    "repeated.trc": trc() + trc().splitlines(keepends=True)[-1],
    "bare.tsv": QUALISYS + rows("\t", lambda n: []),
    "timed.tsv": QUALISYS + rows("\t"),
    "nexus.csv": f"{DEVICES}{NEXUS}\nModel Outputs\n100\nFrame,X\n1,2\n",
    "flat.sto": STO.format("double")
    + "\t".join(f"{n}_t{a}" for n in ("Hüfte", "B") for a in "xyz")
    + "\n"
    + rows("\t", lambda n: [n / 100]),
    "vectors.sto": STO.format("Vec3")
    + "Hüfte\tB\n"
    + "".join(f"{n / 100}\t" + "\t".join(",".join(map(str, p)) for p in MM[n]) + "\n" for n in range(4)),
}


def assert_the_markers(path):
    markers = jw.read_markers(path)
    assert markers.names == ("Hüfte", "B")
    assert_allclose(markers.positions, MM / 1000, rtol=1e-15)
    assert_allclose(markers.time, np.arange(4) / 100, atol=1e-15)


def workbook(path, **sheets):
    def cell(text):
        try:
            return float(text)
        except ValueError:
            return text or None

    book = openpyxl.Workbook()
    for title, lines in sheets.items():
        sheet = book.create_sheet(title)
        for line in lines:
            sheet.append(list(map(cell, line)))
    book.save(path)
    return path


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("name", TABLES)
def test_marker_tables_read_alike(tmp_path, name, encoding):
    (tmp_path / name).write_bytes(TABLES[name].replace("\n", "\r\n").encode(encoding))
    assert_the_markers(tmp_path / name)


def test_a_first_row_without_labels_may_start_with_a_gap(tmp_path):
    (tmp_path / "walk.tsv").write_text(QUALISYS + "NaN\tNaN\tNaN\t1\t2\t3\n" + rows("\t", lambda n: []))
    assert len(jw.read_markers(tmp_path / "walk.tsv").time) == 5


@given(st.text(st.characters(categories=["L", "N", "P", "S"]), max_size=12), st.sampled_from(["utf-8", "utf-16"]))
def test_unicode_is_never_taken_for_anything_else(name, encoding):
    text = f"time\t{name}\n0.1\t2.5\n"
    assert decode(text.encode(encoding)) == text


@pytest.mark.parametrize(("name", "separator"), [("plain.trc", "\t"), ("nexus.csv", ",")])
def test_a_workbook_reads_as_its_table(tmp_path, name, separator):
    lines = [line.split(separator) for line in TABLES[name].replace("1,0,1,2,3\n", "", 11_990).splitlines()]
    assert_the_markers(workbook(tmp_path / "walk.xlsx", notes=[["Recorded on Monday"]], walk=lines))


def test_a_workbook_of_targets_may_have_a_margin_and_must_hold_one_table(tmp_path):
    from jointwise.robots.formats.tables import read_targets

    lines = [[], ["", "x (mm)", "y", "z", "note"], ["", "500", "0.2", "0.3", ""], ["", "400", "0.1", "0.3", "a, b"]]
    assert_allclose(read_targets(workbook(tmp_path / "a.xlsx", one=lines)).poses[:, 0, 3], [0.5, 0.4])
    with pytest.raises(jw.FileFormatError, match="2 sheets hold a table: one, two"):
        read_targets(workbook(tmp_path / "b.xlsx", one=lines, two=lines))
    (tmp_path / "c.xlsx").write_text("x,y,z")
    with pytest.raises(jw.FileFormatError, match="no readable workbook"):
        read_targets(tmp_path / "c.xlsx")


def test_a_logs_row_that_stands_twice_counts_once(tmp_path):
    (tmp_path / "r.urdf").write_text(ARM)
    (tmp_path / "log.csv").write_text("time,q1,tau1\n0,0,1\n0.01,0.001,2\n0.01,0.001,2\n0.02,0.002,1\n")
    assert_array_equal(
        jw.read_robot_log(tmp_path / "log.csv", jw.load_model(tmp_path / "r.urdf")).time, [0, 0.01, 0.02]
    )


@pytest.mark.parametrize(
    "label", ["/jointset/to_a/q/value", "to_a/q/value", "/jointset/to_a/q|value", "/jointset/to_a/q"]
)
def test_every_spelling_of_a_coordinates_path(tmp_path, label):
    (tmp_path / "m.osim").write_text(osim(HIP))
    table = jw.Table([0.0], ["/forceset/q", "/jointset/to_a/q/speed", label], [[7.0, 8.0, 0.3]], False)
    assert jw.coordinates_from_table(jw.load_model(tmp_path / "m.osim"), table) == 0.3


@pytest.mark.parametrize(
    ("declared", "encoding", "name"),
    [
        ("ISO-8859-2", "iso8859_2", "łokieć"),
        ("UTF-16", "utf-16", "coudé"),
        ("UTF-8", "cp1252", "coudé"),
        ("Shift_JIS", "shift_jis", "肘"),
    ],
)
def test_xml_is_read_in_its_encoding_with_any_comment(tmp_path, declared, encoding, name):
    text = f'<?xml version="1.0" encoding="{declared}"?>\n<!-- ---- R & D ---->\n' + ARM.replace('"B"', f'"{name}"')
    (tmp_path / "r.urdf").write_bytes(text.encode(encoding))
    assert jw.load_model(tmp_path / "r.urdf").body_names == ("A", name)


def test_a_cp1252_model_scales_into_one_that_loads(tmp_path, opensim):
    text = osim(Link("Hüfte", "ground", "PinJoint", "q"), extra="<credits>Müller & Søn</credits><!-- a -- b -->")
    (tmp_path / "m.osim").write_bytes(text.encode("cp1252"))
    jw.scale_model(tmp_path / "m.osim", mass=3).write(tmp_path / "scaled.osim")
    assert jw.load_model(tmp_path / "scaled.osim").body_names == ("Hüfte",)
    theirs = opensim.Model(str(tmp_path / "scaled.osim"))
    assert theirs.getTotalMass(theirs.initSystem()) == pytest.approx(3)


def test_a_urdf_with_a_leftover_xacro_tag_loads_and_says_so(tmp_path):
    (tmp_path / "r.urdf").write_text(ARM.replace("\n", '<xacro:imu_sensor port="none"/>', 1))
    assert "xacro_tags_ignored" in codes(jw.load_model(tmp_path / "r.urdf"))


def test_a_mimic_joints_reversed_bounds_drive_nothing(tmp_path):
    follower = urdf_joint(
        "m", "revolute", "B", "C", '<limit lower="0" upper="-0.8"/><mimic joint="j" multiplier="-1"/>'
    )
    (tmp_path / "r.urdf").write_text(urdf("ABC", urdf_joint("j", "revolute", "A", "B"), follower))
    model = jw.load_model(tmp_path / "r.urdf")
    assert (*model.lower, *model.upper, model.unreduced.nq) == (-3, 3, 2)


def muscle(path, inner="", kind="Millard2012EquilibriumMuscle"):
    return tag(kind, "u", path + inner)


def point(body):
    return tag("PathPoint", f"on_{body[-1]}", socket_parent_frame=body, location=(0.1, 0.2, 0))


LINE = tag("GeometryPath", "path", tag("PathPointSet", objects=point("/ground") + point("/bodyset/a")))
MARKER = tag("Marker", "M", socket_parent_frame="/bodyset/a", location=(0.1, 0.2, 0.3))
SURFACE = tag(
    "MultivariatePolynomialFunction", coefficients=(0.3, 0.02, -0.01, 0.03, 0.005, 0.01), dimension=2, order=2
)
ARMS = SURFACE.replace("0.3", "0.04") + SURFACE.replace("0.3", "-0.02")
BOTH = "/jointset/to_a/q /jointset/to_b/r"
KNEE = Link("b", "a", "PinJoint", "r")
SPINE = "<neutral_angle_x_z_y>0.1 -0.2 0.3</neutral_angle_x_z_y><length>0.3</length>"
CONNECTED = """<OpenSimDocument Version="30501"><Model name="m"><ground><Ground name="ground"/></ground>
<BodySet><objects><Body name="a"><mass>1</mass><inertia>1 1 1 0 0 0</inertia></Body></objects></BodySet>
<JointSet><objects><PinJoint name="j"><connectors>
  <Connector_PhysicalFrame_ name="parent_body"><connectee_name>ground</connectee_name></Connector_PhysicalFrame_>
  <Connector_PhysicalFrame_ name="child_body"><connectee_name>a</connectee_name></Connector_PhysicalFrame_></connectors>
  <location_in_parent>0.123456789 0 0</location_in_parent><orientation_in_parent>0 0.3 0</orientation_in_parent>
  <location_in_child>0 0.2 0</location_in_child><orientation_in_child>0.1 0 0</orientation_in_child>
  <CoordinateSet><objects><Coordinate name="q"/></objects></CoordinateSet></PinJoint></objects></JointSet>
</Model></OpenSimDocument>"""
MODELS = {
    "constant curvature": osim(HIP, Link("b", "a", "ConstantCurvatureJoint", "x z y", SPINE)),
    "repeated names": osim(HIP, markers=[MARKER, MARKER.replace("0.1", "0.4"), MARKER], forces=[muscle(LINE)] * 3),
    "empty function": osim(Link("a", "ground", "CustomJoint", "q", transform(rotation1=("q", (1, 0, 0), "")))),
    "connectors": CONNECTED,
    "probe": osim(
        HIP,
        forces=[muscle(LINE)],
        extra=tag("components", None, tag("MuscleActiveFiberPowerProbe", "p", muscle_names="u")),
    ),
    "fitted path": osim(
        HIP, KNEE, forces=[muscle(tag("FunctionBasedPath", "path", coordinate_paths=BOTH, length_function=SURFACE))]
    ),
    "fitted arms": osim(
        HIP,
        KNEE,
        forces=[
            muscle(
                tag(
                    "FunctionBasedPath",
                    "path",
                    coordinate_paths=BOTH,
                    length_function=SURFACE,
                    moment_arm_functions=ARMS,
                )
            )
        ],
    ),
}


@pytest.mark.parametrize("name", MODELS)
def test_what_opensim_loads_gives_its_poses_and_muscles(opensim, tmp_path, name):
    (path := tmp_path / "m.osim").write_text(MODELS[name])
    model, theirs = jw.load_model(path), opensim.Model(str(path))
    state = theirs.initSystem()
    coordinates, muscles = theirs.getCoordinateSet(), list(theirs.getMuscles())
    assert model.marker_names == tuple(marker.getName() for marker in theirs.getMarkerSet())
    assert model.muscle_names == tuple(one.getName() for one in muscles)
    for q in np.random.default_rng(0).uniform(-0.8, 0.8, (5, model.nq)):
        for key, value in zip(model.coordinate_names, q, strict=True):
            coordinates.get(key).setValue(state, value)
        theirs.realizeVelocity(state)
        for body in theirs.getBodySet():
            place = body.findStationLocationInGround(state, opensim.Vec3(0.1, 0.2, 0.3)).to_numpy()
            assert_allclose(
                (jw.forward_kinematics(model, q, body.getName()) @ [0.1, 0.2, 0.3, 1])[:3], place, atol=1e-12
            )
        if muscles:
            arms = [
                [one.computeMomentArm(state, coordinates.get(key)) for key in model.coordinate_names] for one in muscles
            ]
            assert_allclose(jw.muscle_lengths(model, q), [one.getLength(state) for one in muscles], atol=1e-12)
            assert_allclose(jw.moment_arms(model, q), arms, atol=1e-9)


def test_a_curve_in_the_defaults_is_the_muscles_own(tmp_path):
    curve = tag("TendonForceLengthCurve", "tendon", strain_at_one_norm_force=0.09)
    laws = []
    for inner, extra in (curve, ""), ("", tag("defaults", None, muscle("", curve))), ("", ""):
        (tmp_path / "m.osim").write_text(osim(HIP, forces=[muscle(LINE, inner)], extra=extra))
        laws.append(jw.load_model(tmp_path / "m.osim").structure.description.forces[0].law().curves.tendon.breaks[-1])
    assert laws[0] == laws[1] != laws[2]
