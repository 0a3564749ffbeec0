"""The report page, in a browser."""

import re
from xml.sax.saxutils import quoteattr

import numpy as np
import pytest
from browser import opened

import jointwise as jw
from jointwise.people.report.skeleton import walking_scene
from jointwise.report.charts import BLUE, Curve, HeatMap, LineChart
from jointwise.report.page import Section, write_page
from jointwise.report.summary import summarize
from jointwise.report.viewer import Layer, Scene

HOSTILE = "</script><b>x</b><img/src=x/onerror=hit=1>&amp;{{7*7}}"
OPEN_ALL = "document.querySelectorAll('details').forEach((d) => (d.open = true)); new Promise((r) => setTimeout(r, 50))"


@pytest.fixture(scope="module")
def page(gait, tmp_path_factory):
    """Of the synthetic walk, with a hostile name for the model, a marker, a body and a coordinate."""
    folder, trial = tmp_path_factory.mktemp("report"), jw.read_markers(gait.files.markers)
    text, escaped = gait.files.model.read_text(), quoteattr(HOSTILE)[1:-1]
    for name in ("lower_body", "RASI", "lumbar_bending"):
        text = text.replace(name, escaped)
    (folder / "m.osim").write_text(text.replace("torso", "&lt;b&gt;y"))
    jw.write_trc(folder / "a&b.trc", jw.MarkerData(trial.time, [HOSTILE, *trial.names[1:]], trial.positions))
    forces = gait.files.forces.with_suffix(".mot")
    jw.analyze(folder / "m.osim", folder / "a&b.trc", forces=forces, end=1.9, reduce_residuals=True, out=folder / "out")
    with opened(folder / "out/report.html") as page:
        page.run(OPEN_ALL)
        yield page


def texts(page, selector):
    return page.run(f"[...document.querySelectorAll({selector!r})].map((element) => element.textContent.trim())")


def test_every_chart_is_drawn_without_an_error_or_a_request(page):
    assert page.run("document.querySelectorAll('.plot').length") > 60
    assert page.run("[...document.querySelectorAll('.plot')].every((p) => p.querySelector('.trace, .hm image'))")
    assert not page.errors
    assert [url.rpartition("/")[2] for url in page.requests] == ["report.html"]


def test_the_verdict_comes_first_and_the_record_last(page):
    assert texts(page, "section:first-child .verdict span") == ["pass"]
    assert texts(page, "h2") == [
        *("Gait analysis", "Gait cycle", "Joint angles", "Joint moments", "Error bands", "Marker error", "Forces"),
        *("Residuals", "Diagnosis", "Residual reduction", "Sensitivity", "Motion in 3-D", "Settings and inputs"),
    ]
    assert sum(text.startswith("SHA-256") for text in texts(page, "#settings code")) == 3


def test_names_from_files_appear_as_text(page):
    assert page.run("[window.hit, document.querySelector('main b, main img')]") == [None, None]
    assert texts(page, "h1") == ["a&b.trc"]
    assert HOSTILE in texts(page, "#verdict > p")[0]
    assert f"{HOSTILE} degrees" in texts(page, "figcaption")
    assert {HOSTILE, "<b>y"} <= set(texts(page, "td"))
    assert HOSTILE in texts(page, ".xtick text")
    assert HOSTILE in texts(page, ".ytick text")


def test_the_skeleton_moves_until_it_is_paused(page):
    frames = """(async () => {
        const canvas = document.querySelector('canvas'), seen = new Set();
        canvas.scrollIntoView();
        for (let n = 0; n < 20; n++) {
            await new Promise(requestAnimationFrame);
            seen.add(canvas.toDataURL());
        }
        return seen.size;
    })()"""
    assert page.run(frames) > 3
    page.run("document.querySelector('.play').click()")
    assert page.run(frames) == 1
    page.run("const slider = document.querySelector('.viewer input'); slider.value = 90; slider.oninput()")
    assert texts(page, "output") == ["0.50 s"]
    assert not page.errors


def test_any_amount_of_data_makes_a_page_under_20_mb_that_keeps_its_peaks(tmp_path):
    time, rng = np.arange(20_000) / 100, np.random.default_rng(0)
    noise, points = rng.normal(size=len(time)), rng.normal(size=(len(time), 100, 3))
    noise[12_345] = 98.765
    charts = [LineChart("", "", time, [Curve("a", BLUE, noise, np.abs(noise))])] * 300
    charts.append(HeatMap("", "", time, ["m"] * 100, np.abs(points[..., 0])))
    scene = Scene(time, np.array([0.0, 0, 1]), [Layer("p", BLUE, "points", points)], points[:, 0])
    sections, path = [Section("All", charts=charts, scene=scene)], tmp_path / "report.html"
    write_page(path, summarize([], {}, {}, []), title="", subtitle="", facts=[], sections=sections)
    assert path.stat().st_size < 20e6
    assert "98.765" in path.read_text(encoding="utf-8")


@pytest.mark.parametrize("bodies", ["foot_r", "foot_[rl]"])
def test_a_model_with_massless_feet_gets_its_report(gait, tmp_path, bodies):
    text, count = re.subn(rf'(<Body name="{bodies}">\s*<mass>)[^<]+', r"\g<1>0", gait.files.model.read_text())
    (tmp_path / "model.xml").write_text(text)
    jw.analyze(tmp_path / "model.xml", gait.files.markers, forces=gait.files.forces, end=1.0, out=tmp_path)
    assert count and (tmp_path / "report.html").exists()


def test_bones_are_drawn_where_their_geometry_is_found(gait, tmp_path):
    mesh = '<attached_geometry><Mesh name="m"><scale_factors>2 1 1</scale_factors><mesh_file>P.vtp</mesh_file></Mesh>'
    text = gait.files.model.read_text(encoding="utf-8")
    (tmp_path / "m.osim").write_text(
        text.replace('<Body name="pelvis">', f'<Body name="pelvis">{mesh}</attached_geometry>')
    )
    (tmp_path / "Geometry").mkdir()
    (tmp_path / "Geometry/p.vtp").write_text(
        "<VTKFile><PolyData><Piece><Points><DataArray>0 0 0 .1 0 0 .1 .1 0 0 .1 0</DataArray></Points><Polys>"
        '<DataArray Name="connectivity">0 1 2 3</DataArray><DataArray Name="offsets">4</DataArray>'
        "</Polys></Piece></PolyData></VTKFile>"
    )
    scene = walking_scene(jw.analyze(tmp_path / "m.osim", gait.files.markers, end=0.5, bands=False), slice(None))
    (bone,) = (solid for solid in scene.solids if solid.name == "Bones")
    assert (len(bone.faces), bone.vertices.max(axis=0).tolist()) == (2, [0.2, 0.1, 0])
