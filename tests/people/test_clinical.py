"""Clinical variables, their files, norms and pages."""

import csv
import json
import re
from dataclasses import replace

import numpy as np
import pytest
from browser import opened
from commands import command
from conftest import peer
from numpy.testing import assert_allclose
from walkers import codes

import jointwise as jw
from jointwise.demo.gait import STATIC
from jointwise.demo.walk import PERIOD, STRIDE
from jointwise.people.clinic.variables import SCORED

pytestmark = pytest.mark.filterwarnings("ignore::jointwise.JointwiseWarning")


def columns(path):
    with path.open() as stream:
        labels, *rows = csv.reader(stream)
    return dict(zip(labels, np.array([[float(cell or "nan") for cell in row] for row in rows]).T, strict=True))


@pytest.fixture(scope="module")
def walk(gait, tmp_path_factory):
    out = tmp_path_factory.mktemp("clinical")
    return jw.analyze(gait.files.model, gait.files.markers, forces=gait.files.forces, start=0, end=3.4, out=out), out


def test_the_tables_have_plug_in_gaits_signs(gait, walk):
    found, out = walk
    angles, moments = (columns(out / f"clinical_{name}.csv") for name in ("angles", "moments"))
    q, tau = (
        dict(zip(gait.model.coordinate_names, part.T, strict=True))
        for part in (np.degrees(found.fit.q), found.moments.tau / 72)
    )
    slope = np.degrees(np.arctan2(0.03, 0.18))  # Of the model's iliac spines.
    for side, sign in ("r", 1), ("l", -1):
        for name, expected in {
            "pelvic_tilt": slope - q["pelvis_tilt"],
            "pelvic_obliquity": -sign * q["pelvis_list"],
            "pelvic_rotation": sign * q["pelvis_rotation"],
            "hip_flexion": slope + q[f"hip_flexion_{side}"],
            "knee_flexion": q[f"knee_flexion_{side}"],
            "ankle_dorsiflexion": q[f"ankle_dorsiflexion_{side}"],
        }.items():
            assert_allclose(angles[f"{name}_{side}"], expected, atol=1)
        for name, coordinate in ("knee_extensor", "knee_flexion"), ("ankle_plantarflexor", "ankle_dorsiflexion"):
            assert_allclose(moments[f"{name}_{side}"], -tau[f"{coordinate}_{side}"], atol=0.02)
        assert np.corrcoef(moments[f"hip_abductor_{side}"], -tau[f"hip_adduction_{side}"])[0, 1] > 0.99
        assert np.corrcoef(moments[f"hip_extensor_{side}"], -tau[f"hip_flexion_{side}"])[0, 1] > 0.99
        assert_allclose(
            moments[f"knee_power_{side}"] * 72,
            found.moments.power[:, found.moments.names.index(f"knee_flexion_{side}")],
            atol=1e-6,
        )
        assert np.isnan(angles[f"knee_varus_{side}"]).all()
    knee = gait.model.coordinate_names.index("knee_flexion_r")
    assert_allclose(found.clinical.bands["knee_flexion_r"], np.degrees(found.bands.angle[:, knee]), rtol=1e-3)


@pytest.mark.parametrize("belt", [0.0, STRIDE / PERIOD])
def test_the_steps_are_the_synthetic_walks_over_ground_and_on_a_treadmill(gait, tmp_path, belt):
    markers, table = jw.read_markers(gait.files.markers), jw.read_table(gait.files.forces.with_suffix(".mot"))
    jw.write_trc(
        tmp_path / "t.trc",
        replace(markers, positions=markers.positions - np.outer(markers.time, [belt, 0, 0])[:, None]),
    )
    jw.write_table(
        tmp_path / "f.mot",
        replace(table, values=table.values - np.outer(belt * table.time, np.char.endswith(table.names, "_px"))),
    )
    steps = jw.analyze(gait.files.model, tmp_path / "t.trc", forces=tmp_path / "f.mot", bands=False).summary.metrics[
        "spatiotemporal"
    ]
    assert_allclose([steps["speed"], steps["cadence"]], [STRIDE / PERIOD, 120 / PERIOD], rtol=0.01)
    stance = np.mean(table["r_force_vy"][:3300] > 20)
    for side in steps["left"], steps["right"]:
        assert_allclose(
            [side[name] for name in ("stride_length", "step_length", "step_width")],
            [STRIDE, STRIDE / 2, 0.16],
            atol=0.012,
        )
        assert_allclose([side["stance_share"], side["double_support_share"]], [stance, 2 * stance - 1], atol=0.005)


def test_ezc3d_reads_the_results_as_points(walk):
    ezc3d = peer("ezc3d")
    found, out = walk
    theirs, ours = ezc3d.c3d(str(out / "results.c3d")), jw.read_recording(out / "results.c3d")
    labels, points = theirs["parameters"]["POINT"]["LABELS"]["value"], theirs["data"]["points"]
    assert_allclose(points[0, labels.index("RKneeAngles")], found.clinical.curves["knee_flexion_r"], atol=1e-4)
    assert_allclose(
        points[0, labels.index("LAnkleMoment")], 1000 * found.clinical.curves["ankle_plantarflexor_l"], atol=1e-3
    )
    assert_allclose(ours.markers.time, found.fit.time, atol=1e-9)
    assert ours.markers.names == found.fit.marker_names and len(ours.events) == len(found.gait.events)
    assert not ours.findings and ours.computed["RHipAngles"].unit == "deg"


def test_the_first_screen_has_the_steps_and_the_page_prints_on_a4(walk):
    with opened(walk[1] / "report.html") as page:
        shown = page.run("[...document.querySelectorAll('dt')].filter(e => e.offsetTop < 800).map(e => e.innerText)")
        ways = page.run("[...document.querySelectorAll('#section-1 .way')].map(e => e.textContent)")
        sheets = re.findall(rb"/MediaBox \[0 0 (\d+)\S* (\d+)", page.printed())
    assert shown[:4] == ["Speed", "Cadence", "Step length", "Stance"]
    assert len(ways) == 2 * 21 and ways[6:8] == ["Flex", "Ext"]
    assert sheets and all(abs(int(width) - 595) < 2 and abs(int(height) - 842) < 2 for width, height in sheets)


def norms_of(found, path, shifts):
    rows = [["percent", *(f"{name}_{part}" for name in SCORED for part in ("mean", "sd"))]]
    for n in range(101):
        rows.append(
            [n, *(x for name in SCORED for x in (found.clinical.cycles[f"{name}_l"].mean[n] + shifts.get(name, 0), 3))]
        )
    path.write_text("".join(",".join(map(str, row)) + "\n" for row in rows))
    return path


def test_the_gait_profile_score_is_the_rms_of_its_parts(gait, walk, tmp_path):
    norms = norms_of(walk[0], tmp_path / "norms.csv", {"knee_flexion": 9, "hip_flexion": -12})
    found = jw.analyze(
        gait.files.model, gait.files.markers, forces=gait.files.forces, start=0, end=3.4, norms=norms, bands=False
    )
    left = found.summary.metrics["gait_profile"]["left"]
    assert_allclose(
        [left["knee_flexion"], left["hip_flexion"], left["pelvic_tilt"], left["score"]], [9, 12, 0, 5], atol=1e-6
    )
    assert found.summary.metrics["gait_profile"]["overall"] == pytest.approx(np.sqrt(2 * 225 / 15), abs=0.1)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("percent,knee_flexion_mean\n0,5\n100,5\n", "lacks its sd"),
        ("percent,knee_flexion_mean,knee_flexion_sd\n0,5,1\n1,5,1\n", "from 0 to 1"),
        ("percent,knee_flexion_mean,knee_flexion_sd\n0,0.1,0.1\n100,1.1,0.1\n", "radians"),
        ("percent,knee\n0,5\n100,5\n", "no column is a variable's"),
    ],
)
def test_bad_norms_are_refused(gait, tmp_path, text, cause):
    (tmp_path / "n.csv").write_text(text)
    with pytest.raises(jw.FileFormatError, match=cause):
        jw.analyze(gait.files.model, gait.files.markers, norms=tmp_path / "n.csv")


def test_a_study_without_a_model_gives_subjects_pages_and_norms_that_analyze_takes(gait, tmp_path):
    for subject, size in ("01", 0.9), ("02", 1.1):
        for path in gait.files.markers, gait.files.markers.with_name(STATIC):
            markers = jw.read_markers(path)
            jw.write_trc(tmp_path / subject / path.name, replace(markers, positions=size * markers.positions))
    (tmp_path / "masses.csv").write_text("Our subjects\n\nSubject;Mass (kg)\n1;52,5\n2;90\n")
    (tmp_path / "study.toml").write_text(
        f'trials = "{{subject}}/*.trc"\nstatic = "{{subject}}/{STATIC}"\nmasses = "masses.csv"\nbands = false\n'
    )
    study = jw.run_study(tmp_path / "study.toml")
    assert [model.figures["mass"] for model in study.models] == pytest.approx([52.5, 90])
    assert (
        "masses_listed" in codes(study.summary) and 'href="subjects/01.html"' in (study.out / "report.html").read_text()
    )
    assert "1.06 m/s" in (study.out / "subjects/01.html").read_text()
    legs = [columns(trial.folder / "clinical_cycles.csv")[f"knee_flexion_{s}"] for trial in study.trials for s in "rl"]
    norms = columns(study.out / "norms.csv")
    assert_allclose(
        [norms["knee_flexion_mean"], norms["knee_flexion_sd"]], [np.mean(legs, 0), np.std(legs, 0, ddof=1)], atol=1e-3
    )
    options = (
        "--static",
        gait.files.markers.with_name(STATIC),
        "--norms",
        study.out / "norms.csv",
        "--out",
        tmp_path / "one",
    )
    assert command("analyze", gait.files.markers, *options)[0] == 0
    assert json.loads((tmp_path / "one/summary.json").read_text())["metrics"]["gait_profile"]["overall"] < 1


def test_info_describes_a_recording(shared):
    status, printed = command("info", shared / "people/children/child3_walk.c3d")
    assert status == 0
    assert all(part in printed for part in ("192 samples at 100 Hz", "Plug-in Gait", "Plate 2", "mass 39.7 kg"))


def test_sides_and_sessions_differ_only_beyond_their_errors(gait, walk, tmp_path):
    """The synthetic walk is symmetric. The second has 25 degrees more of flexion in the left knee."""
    time = np.arange(340) / 100
    q = gait.walk.at(time).q + np.radians(25) * np.equal(gait.model.coordinate_names, "knee_flexion_l")

    def walked(poses):
        positions = np.random.default_rng(1).normal(jw.marker_positions(gait.model, poses), 0.001)
        jw.write_trc(tmp_path / "other.trc", jw.MarkerData(time, gait.model.marker_names, positions))
        return jw.analyze(gait.files.model, tmp_path / "other.trc").clinical

    first = walk[0].clinical
    assert not any(sides.differs for sides in first.compare_sides().values())
    bent = walked(q).compare_sides()
    assert (bent["knee_flexion"].differs, bent["pelvic_tilt"].differs) == (True, False)
    assert np.nanmean(bent["knee_flexion"].difference) == pytest.approx(25, abs=1)
    again, turned = (
        walked(gait.walk.at(time).q),
        np.radians(4) * np.equal(gait.model.coordinate_names, "hip_rotation_r"),
    )
    other = walked(gait.walk.at(time).q + turned)
    verdicts = [again.compare(other, same_session=flag)["hip_rotation_r"].differs for flag in (True, False)]
    assert verdicts == [True, False]
