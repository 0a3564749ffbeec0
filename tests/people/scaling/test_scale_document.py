"""Scaling by given factors, and the file that it writes."""

import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scaling_cases import arm, wrapped_arm
from walkers import codes

import jointwise as jw
from jointwise.io.models.osim.draft import read_osim_draft
from jointwise.io.models.osim.scaling import scale_draft
from jointwise.io.text.xml import read_xml
from jointwise.model.stretching import stretched_inertia

FACTORS = {"base": (1.1, 1.2, 1.3), "link": (0.9, 0.8, 0.7)}
factors = st.tuples(*[st.floats(0.5, 2)] * 3)


def draft_of(tmp_path, text):
    (tmp_path / "arm.osim").write_text(text)
    return read_osim_draft(tmp_path / "arm.osim")


def numbers(path):
    """Every numeric property of a file, by its place. A constant's multiplier is folded into it."""
    found, pending = {}, [("", read_xml(path))]
    while pending:
        place, element = pending.pop()
        if element.tag == "MultiplierFunction" and (constant := element.require("function").find("Constant")):
            found[place.replace(element.tag, "Constant") + "/value:"] = element.number("scale") * constant.number(
                "value"
            )
            continue
        pending += [(f"{place}/{child.tag}:{child.name}", child) for child in element.children]
        if re.fullmatch(r"[-+.\de\s]*\d", element.content):
            found[place] = np.array(element.content.split(), dtype=float)
    return found


def value(text, tag):
    return np.array(re.search(f"<{tag}>(.*?)<", text)[1].split(), dtype=float)


@pytest.mark.parametrize(
    ("name", "differing"),
    [
        ("rajagopal_walk/subject_walk_scaled.osim", "gaslat_./(tendon|optimal)"),  # On two surfaces at once.
        ("arm26/arm26.osim", None),
        ("arm26/arm26_v20303.osim", None),
        ("arm26/arm26_v10901.osim", None),
        ("gait10dof_walk/gait10dof18musc_subject01.osim", None),
        ("shoulder_abduction/subject1_abdbonepin.osim", "PointConstraint"),  # OpenSim does not scale it.
    ],
)
def test_every_number_matches_opensims_scaling(shared, opensim, tmp_path, name, differing):
    path, rng = shared / "opensim" / name, np.random.default_rng(3)
    draft = read_osim_draft(path)
    by_body = {body: rng.uniform(0.95, 1.2, 3) for body in draft.model().body_names}
    preserve = "arm26" in name
    scaled = scale_draft(draft, by_body, 50.0, preserve_mass_distribution=preserve)
    (tmp_path / "ours.osim").write_text(scaled.text())
    assert "element_not_scaled" not in codes(scaled)

    peer, scales = opensim.Model(str(path)), opensim.ScaleSet()
    for body, factor in by_body.items():
        scale = opensim.Scale()
        scale.setSegmentName(body)
        scale.setScaleFactors(opensim.Vec3(*factor))
        scale.setApply(True)
        scales.cloneAndAppend(scale)
    peer.scale(peer.initSystem(), scales, preserve, 50.0)
    peer.printToXML(str(tmp_path / "theirs.osim"))
    reloaded = opensim.Model(str(tmp_path / "ours.osim"))
    reloaded.initSystem()
    reloaded.printToXML(str(tmp_path / "converted.osim"))

    ours, theirs = numbers(tmp_path / "converted.osim"), numbers(tmp_path / "theirs.osim")
    assert ours.keys() == theirs.keys()
    for place in theirs:
        if not (differing and re.search(differing, place)):  # OpenSim converts old files with six digits.
            assert_allclose(ours[place], theirs[place], rtol=0, atol=1e-5, err_msg=place)


@pytest.mark.parametrize("name", ["arm26/arm26.osim", "arm26/arm26_v10901.osim", "c3d_walk/model_generic.osim"])
def test_an_unchanged_model_is_written_as_it_was(shared, name):
    def plain(text):
        return re.sub(r"<([\w:]+)([^<>]*)></\1>", r"<\1\2/>", text[text.index("?>") :]).replace(" />", "/>").strip()

    path = shared / "opensim" / name
    assert plain(jw.scale_model(path).text) == plain(path.read_text(encoding="utf-8"))


def test_defaults_includes_comments_and_unknown_elements(tmp_path, opensim, request):
    pristine = opensim.Thelen2003Muscle()  # OpenSim keeps a file's defaults for the rest of the process.
    request.addfinalizer(lambda: opensim.OpenSimObject.registerType(pristine))
    defaults = (
        "<defaults><Thelen2003Muscle name='default'><tendon_slack_length>0.17</tendon_slack_length>"
        "</Thelen2003Muscle></defaults>"
    )
    (tmp_path / "markers.xml").write_text(
        '<OpenSimDocument Version="40000"><MarkerSet name="markerset"><objects><!-- kept too --><Marker name="tip">'
        "<socket_parent_frame>/bodyset/link</socket_parent_frame><location>1 1 1</location>"
        "</Marker></objects></MarkerSet></OpenSimDocument>"
    )
    extra = '<!-- a <b> --><credits>Zo\xeb &amp; co</credits><MarkerSet file="markers.xml"/>'
    unknown = '<Gadget name="g"><anchor_location>0.1 0 0</anchor_location><colour>3</colour></Gadget>'
    (tmp_path / "odd.osim").write_bytes(arm(forces=unknown, extra=extra, defaults=defaults).encode("cp1252"))
    scaled = scale_draft(read_osim_draft(tmp_path / "odd.osim"), {"base": 2, "link": 2})
    text = scaled.text()
    for kept in ("<!-- a <b> -->", "<!-- kept too -->", "Zo\xeb &amp; co", unknown, "<defaults>"):
        assert kept in text
    (finding,) = scaled.findings
    assert finding.code == "element_not_scaled" and "Gadget 'g' (anchor_location)" in finding.message

    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "elsewhere/scaled.osim").write_text(text.replace(unknown, ""), encoding="utf-8")
    peer = opensim.Model(str(tmp_path / "elsewhere/scaled.osim"))
    peer.initSystem()
    assert peer.getMuscles().get(0).getTendonSlackLength() == pytest.approx(0.34)
    assert_allclose(peer.getMarkerSet().get("tip").get_location().to_numpy(), 2)


def test_contact_geometry_springs_and_ligaments(tmp_path, opensim):
    contact = (
        '<ContactGeometrySet><objects><ContactSphere name="pad"><socket_frame>/bodyset/link</socket_frame>'
        "<location>0.1 0.1 0.1</location><radius>0.02</radius></ContactSphere></objects></ContactGeometrySet>"
    )
    ends = "".join(
        f'<PathPoint name="{body}"><socket_parent_frame>/bodyset/base</socket_parent_frame>'
        f"<location>0 {y} 0</location></PathPoint>"
        for body, y in (("a", 0.1), ("b", 0.3))
    )
    forces = (
        f'<Ligament name="band"><GeometryPath name="path"><PathPointSet><objects>{ends}</objects></PathPointSet>'
        "</GeometryPath><resting_length>0.25</resting_length><pcsa_force>10</pcsa_force></Ligament>"
        '<PointToPointSpring name="spring"><socket_body1>/bodyset/base</socket_body1>'
        "<socket_body2>/ground</socket_body2><point1>0 0 0.1</point1><point2>0 0 0.2</point2>"
        "<rest_length>0.05</rest_length></PointToPointSpring>"
    )
    scaled = scale_draft(draft_of(tmp_path, arm(forces=forces, extra=contact)), FACTORS)
    text = scaled.text()
    assert codes(scaled) == {"scaled_beyond_opensim"}
    for tag, expected in ("radius", 0.016), ("resting_length", 0.3), ("rest_length", 0.035), ("point1", [0, 0, 0.13]):
        assert_allclose(value(text, tag), expected)
    assert_allclose(value(text[text.index("<ContactSphere") :], "location"), [0.09, 0.08, 0.07])
    (tmp_path / "scaled.osim").write_text(text)
    opensim.Model(str(tmp_path / "scaled.osim")).initSystem()


def test_an_unknown_surface_is_named_and_left_out(tmp_path):
    scaled = scale_draft(draft_of(tmp_path, wrapped_arm("WrapCone", "<radius>0.1</radius>")), FACTORS)
    assert codes(scaled) == {"path_unsupported", "element_not_scaled"}
    assert all("WrapCone 'bone'" in finding.message for finding in scaled.findings)


@settings(max_examples=20)
@given(st.floats(0.5, 2), st.tuples(*[st.floats(-1, 1)] * 3))
def test_one_factor_gives_a_similar_model(tmp_path, size, q):
    draft = draft_of(tmp_path, wrapped_arm("WrapEllipsoid", "<dimensions>0.04 0.06 0.05</dimensions>"))
    before, after = draft.model(), scale_draft(draft, dict.fromkeys(FACTORS, size), 15.0).model()
    assert_allclose(jw.muscle_lengths(after, q), size * jw.muscle_lengths(before, q), atol=1e-8)
    assert_allclose(jw.mass_matrix(after, q), 3 * size**2 * jw.mass_matrix(before, q), atol=1e-12)


@given(factors)
def test_stretched_inertia_is_that_of_the_stretched_particles(factor):
    def inertia(points):
        return np.sum(points**2) * np.eye(3) - points.T @ points

    points = np.random.default_rng(0).normal(size=(6, 3))
    assert_allclose(stretched_inertia(inertia(points), np.array(factor)), inertia(points * factor), atol=1e-12)


@pytest.mark.parametrize("name", ["arm26.osim", "arm26_v10901.osim"])
@pytest.mark.parametrize(
    "link", ["<body>r_humerus</body>", "<socket_parent_frame>/bodyset/r_humerus</socket_parent_frame>"]
)
def test_a_marker_set_of_any_version_fits_a_model_of_any(shared, opensim, tmp_path, name, link):
    markers = "".join(
        f'<Marker name="{n}">{link}<location>0.1 0.2 0.3</location></Marker>' for n in ("new", "r_acromion")
    )
    (tmp_path / "set.xml").write_text(
        f"<OpenSimDocument><MarkerSet><objects>{markers}</objects></MarkerSet></OpenSimDocument>"
    )
    path = shared / "opensim/arm26" / name
    result = jw.scale_model(path, marker_set=tmp_path / "set.xml", mass=4.0)
    assert set(result.model.marker_names) == {*jw.load_model(path).marker_names, "new"}
    assert result.paths == (path, tmp_path / "set.xml")
    result.write(tmp_path / "out.osim")
    peer = opensim.Model(str(tmp_path / "out.osim"))
    assert peer.getTotalMass(peer.initSystem()) == pytest.approx(4.0, rel=1e-12)
    for marker in map(peer.getMarkerSet().get, ("new", "r_acromion")):
        assert marker.getParentFrame().getName() == "r_humerus"
        assert_allclose(marker.get_location().to_numpy(), [0.1, 0.2, 0.3])


def test_bad_input_is_named(tmp_path):
    draft = draft_of(tmp_path, arm())
    with pytest.raises(jw.InputError, match="Did you mean 'link'"):
        scale_draft(draft, {"lnk": 1.1})
    with pytest.raises(jw.InputError, match="positive"):
        scale_draft(draft, {"link": (1, 0, 1)})
    with pytest.raises(jw.InputError, match="overwritten"):
        jw.scale_model(tmp_path / "arm.osim").write(tmp_path / "arm.osim")
    (tmp_path / "set.xml").write_text(
        '<MarkerSet><objects>\n<Marker name="a"><body>lnk</body></Marker></objects></MarkerSet>'
    )
    with pytest.raises(jw.FileFormatError, match=r"set\.xml:2: Marker 'a' .* Did you mean 'link'"):
        jw.scale_model(tmp_path / "arm.osim", marker_set=tmp_path / "set.xml")
