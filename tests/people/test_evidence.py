"""Bands, diagnosis and residual reduction through `jointwise analyze`, with faults planted in copies of the files."""

import csv
import re
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from adjusted import assert_opensim_agrees
from commands import analyzed, command
from numpy.testing import assert_allclose

import jointwise as jw
from jointwise.people.diagnosis import CORRECTABLE
from jointwise.people.opensim.setups import read_setup

pytestmark = pytest.mark.filterwarnings("ignore::jointwise.JointwiseWarning")
CAUSES = {*CORRECTABLE, "force_reversed", "missing_force", "missing_degree_of_freedom", "smoothing_sensitive"}


class Copy:
    """A trial's four files in a folder of their own."""

    def __init__(self, model, markers, loads, folder):
        self.folder, table = folder, jw.read_external_loads(loads).paths[-1]
        self.model, self.markers, self.loads, self.table = (
            shutil.copyfile(path, folder / path.name) for path in (model, markers, loads, table)
        )

    def analyzed(self, *options):
        return analyzed(self.model, self.markers, self.loads, self.folder / "out", *options)

    def edit_text(self, path, pattern, change):
        path.write_text(re.sub(pattern, change, path.read_text(encoding="utf-8", errors="replace")), encoding="utf-8")

    def exchange_feet(self):
        self.edit_text(self.loads, r"(?<=calcn_)[rl]|(?<=foot_)[rl]", lambda match: "rl"[match[0] == "r"])

    def scale_masses(self, ratio):
        self.edit_text(self.model, r"(?<=<mass>)[^<]+", lambda match: str(ratio * float(match[0])))

    def delay_forces(self, delay):
        table = jw.read_table(self.table)
        rows = np.arange(len(table.time)) - round(delay / np.diff(table.time).mean())
        jw.write_table(self.table, jw.Table(table.time, table.names, table.values[rows.clip(0, len(rows) - 1)]))

    def restamp_forces(self, delay):
        table = jw.read_table(self.table)
        jw.write_table(self.table, jw.Table(table.time + delay, table.names, table.values))

    def reverse_forces(self, axis):
        table = jw.read_table(self.table)
        signs = [-1 if name.endswith(f"_v{axis}") else 1 for name in table.names]
        jw.write_table(self.table, jw.Table(table.time, table.names, table.values * signs))

    def move_plates(self, offset):
        table = jw.read_table(self.table)
        shifts = [offset["xyz".index(name[-1])] if re.search("_p[xyz]$", name) else 0 for name in table.names]
        jw.write_table(self.table, jw.Table(table.time, table.names, table.values + shifts))

    def edit_markers(self, names, frames, change):
        trial = jw.read_markers(self.markers)
        positions, columns = trial.positions.copy(), [trial.names.index(name) for name in names]
        positions[frames, columns] = change(positions[frames, columns])
        jw.write_trc(self.markers, jw.MarkerData(trial.time, trial.names, positions))


@pytest.fixture(scope="module", params=["gait2354_walk", "rajagopal_walk"])
def walk(request, shared, tmp_path_factory):
    ik, dynamics = (read_setup(shared / "opensim" / request.param / f"setup_{tool}.xml") for tool in ("ik", "id"))
    files, out = (ik.model, ik.markers, dynamics.loads), tmp_path_factory.mktemp("untouched")
    return SimpleNamespace(files=files, dynamics=dynamics, out=out, summary=analyzed(*files, out, "--reduce-residuals"))


@pytest.fixture
def copy(walk, tmp_path):
    return Copy(*walk.files, tmp_path)


def warned(summary):
    return {finding["code"]: finding for finding in summary["findings"] if finding["severity"] == "warn"}


def diagnosed(walk, copy, code):
    """The finding, and the metrics; once it is sure that no other cause is blamed, nor any other estimate moved."""
    summary = copy.analyzed("--no-bands")
    assert warned(summary).keys() & CAUSES <= {code, *warned(walk.summary)}
    limits = {
        "force_time_offset": 0.01,
        "plate_position_offset": 0.015,
        "mass_mismatch": 0.02 * summary["metrics"]["model_mass"],
    }
    changes = {key: np.subtract(summary["metrics"][key], walk.summary["metrics"][key]) for key in limits}
    assert all(np.linalg.norm(changes[key]) < limit for key, limit in limits.items() if key != code)
    return warned(summary)[code], summary["metrics"], changes.get(code)


def test_untouched_walks_raise_no_wrong_body_or_swap(walk):
    assert not {"force_on_wrong_body", "marker_swap"} & {finding["code"] for finding in walk.summary["findings"]}


def test_exchanged_feet(walk, copy):
    copy.exchange_feet()
    assert "calcn_l" in diagnosed(walk, copy, "force_on_wrong_body")[0]["message"]


@pytest.mark.parametrize(
    ("shift", "delay"),
    [(Copy.delay_forces, -0.03), (Copy.delay_forces, 0.08), (Copy.restamp_forces, -0.08), (Copy.restamp_forces, 0.03)],
)
def test_shifted_forces(walk, copy, shift, delay):
    shift(copy, delay)
    finding, _, change = diagnosed(walk, copy, "force_time_offset")
    assert (finding["value"], change) == pytest.approx((delay, delay), abs=0.01)


def test_a_reversed_force_is_not_taken_for_a_misplaced_plate(walk, copy):
    copy.reverse_forces("x")
    summary = copy.analyzed("--no-bands")
    assert warned(summary)["force_reversed"]["message"].startswith("Along the model's x,")
    assert not {"plate_position_offset", "force_time_offset", "mass_mismatch"} & warned(summary).keys()


def test_moved_plates(walk, copy):
    copy.move_plates((0.04, 0, 0))
    assert np.linalg.norm(diagnosed(walk, copy, "plate_position_offset")[2] - (0.04, 0, 0)) < 0.015


@pytest.mark.parametrize("ratio", [0.85, 1.15])
def test_wrong_mass(walk, copy, ratio):
    copy.scale_masses(ratio)
    mass = walk.summary["metrics"]["model_mass"]
    assert diagnosed(walk, copy, "mass_mismatch")[2] == pytest.approx((ratio - 1) * mass, abs=0.02 * mass)


def test_swapped_markers(walk, copy):
    copy.edit_markers(["R.ASIS", "L.ASIS"], slice(70, 90), lambda pair: pair[:, ::-1])
    finding, metrics, _ = diagnosed(walk, copy, "marker_swap")
    assert all(name in finding["message"] for name in ("R.ASIS", "L.ASIS"))
    assert [(swap["first_frame"], swap["last_frame"]) for swap in metrics["marker_swaps"]] == [(70, 89)]


def test_a_stray_marker(walk, copy):
    copy.edit_markers(["R.Heel"], slice(80, 90), lambda own: own + np.array([0, 0.08, 0]))
    [stray] = diagnosed(walk, copy, "marker_outlier")[1]["marker_outliers"]
    assert (stray["markers"], stray["first_frame"], stray["last_frame"]) == (["R.Heel"], 80, 89)
    assert stray["size"] == pytest.approx(0.08, abs=0.015)


def test_opensim_finds_the_adjusted_files_consistent(walk, opensim, tmp_path):
    dynamics, adjusted = walk.dynamics, walk.out / "adjusted"
    after, reduced = assert_opensim_agrees(opensim, dynamics, adjusted, tmp_path)
    before = jw.load_model(walk.files[0])
    plain = jw.coordinates_from_table(before, jw.read_table(walk.out / "coordinates.mot"))
    names, trial = list(walk.summary["settings"]["weights"]), jw.read_markers(walk.files[1])
    placed = jw.marker_positions(after, reduced)[:, [after.marker_names.index(name) for name in names]]
    errors = np.sum((placed - trial.positions[:, [trial.names.index(name) for name in names]]) ** 2, axis=2)
    assert np.sqrt(np.nanmean(errors, axis=1)).mean() < walk.summary["metrics"]["marker_rms"] + 0.002
    assert np.sqrt(np.mean((reduced - plain) ** 2, axis=0)).max() < np.radians(5)
    for old, new in zip(before.structure.description.bodies, after.structure.description.bodies, strict=True):
        assert abs(new.mass - old.mass) <= 0.1 * old.mass
        assert np.linalg.norm(np.subtract(new.center, old.center)) < 0.05
    assert "are not measurements" in (walk.out / "report.html").read_text(encoding="utf-8")


@pytest.fixture
def synthetic(gait, tmp_path):
    return Copy(gait.files.model, gait.files.markers, gait.files.forces, tmp_path)


def test_faults_are_corrected_only_on_request(gait, synthetic):
    synthetic.delay_forces(0.04)
    synthetic.scale_masses(1.15)
    synthetic.edit_markers(["RKNE", "RTIB"], slice(150, 170), lambda pair: pair[:, ::-1])
    window, truth = ("--start", 0, "--end", 3.3, "--no-bands"), gait.walk.at(np.arange(331) / 100).tau

    def error():
        return np.sqrt(np.nanmean((jw.read_table(synthetic.folder / "out/moments.sto").values - truth)[:, 6:] ** 2))

    assert {"force_time_offset", "mass_mismatch", "marker_swap"} <= warned(synthetic.analyzed(*window)).keys()
    assert error() > 8
    summary = synthetic.analyzed(*window, "--correct", "all")
    assert (summary["verdict"], error() < 2.2) == ("pass", True)  # The clean trial has 1.7 N m.
    assert summary["metrics"]["corrected"] == ["force_time_offset", "marker_swap", "mass_mismatch"]
    [swap] = summary["metrics"]["before_correction"]["marker_swaps"]
    assert (swap["first_frame"], swap["last_frame"]) == (150, 169)  # Those of the file, in spite of --start.
    assert summary["metrics"]["before_correction"]["force_time_offset"] == pytest.approx(0.04, abs=0.002)
    assert jw.load_model(synthetic.folder / "out/model.osim").total_mass == pytest.approx(72, abs=0.3)
    assert "mass_mismatch" in warned(synthetic.analyzed(*window, "--correct", "force_time_offset"))
    assert not (synthetic.folder / "out/model.osim").exists()


def test_steps_off_the_plates_outside_the_range_raise_no_warning(shared, tmp_path):
    files = (
        shared / "opensim/rajagopal_walk" / n for n in ("subject_walk_scaled.osim", "markers_walk.trc", "grf_walk.xml")
    )
    findings = analyzed(*files, tmp_path, "--start", 0.55, "--end", 1.85, "--no-bands")["findings"]
    codes = {finding["code"] for finding in findings}
    assert not {"off_plates", "missing_force"} & codes
    assert "weakly_observed" in codes  # The forearms; also without bands.


def test_the_frames_that_a_late_clock_uncovers_are_named(synthetic):
    synthetic.restamp_forces(0.05)
    summary = synthetic.analyzed("--end", 1, "--no-bands")
    assert summary["findings"][0]["code"] == "force_time_offset"
    assert "has no data in 5 frames (-0.4--0.36 s)" in warned(summary)["force_gap"]["message"]


def test_a_trial_that_is_all_ends_does_not_pass(gait, synthetic):
    jw.write_trc(synthetic.markers, gait.walk.markers(np.arange(14) / 100, 0.001))
    assert "Do not rely on the moments" in warned(synthetic.analyzed("--no-bands"))["too_short"]["message"]
    assert np.isnan(jw.read_table(synthetic.folder / "out/moments.sto").values[:5]).all()


def edges(path):
    with path.open() as stream:
        header, *rows = csv.reader(stream)
    values = np.array(rows, dtype=float)
    return header, values[:, 1::2], values[:, 2::2]


@pytest.mark.parametrize("weights", ["", "weights = {RASI=25, LASI=25, RPSI=5, LPSI=5, RHEE=9, LHEE=9, %s}"])
def test_the_written_bands_cover_the_truth(gait, synthetic, weights):
    """The synthetic trial has marker noise, and none of the other errors."""
    others = ", ".join(f"{name}=1" for name in gait.model.marker_names if name[1:] not in ("ASI", "PSI", "HEE"))
    config = synthetic.folder / "c.toml"
    config.write_text(
        "marker_placement=0\nskin=0\njoint_centres=0\nsegment_inertia=0\nplate_gain=0\nplate_position=0\n"
        + weights.replace("%s", others)
    )
    summary = synthetic.analyzed("--start", 0, "--end", 3.3, "--config", config)
    assert np.median(list(summary["metrics"]["bands"]["marker_noise"].values())) == pytest.approx(0.001, rel=0.05)
    for stem, true_name in (("coordinates", "true_coordinates.mot"), ("moments", "true_moments.sto")):
        header, low, high = edges(synthetic.folder / f"out/{stem}_bands.csv")
        truth = jw.read_table(gait.files.model.with_name(true_name))
        assert header[1::2] == [f"{name}_low" for name in truth.names]
        assert 0.9 <= np.mean(((low < truth.values[40:371]) & (truth.values[40:371] < high))[:, 6:]) <= 0.98


def test_a_summary_repeats_a_run_exactly_with_what_it_chose(synthetic):
    first = synthetic.analyzed("--start", 0.5, "--end", 1.2, "--smoothing", "spline", "--reduce-residuals")
    out, again = synthetic.folder / "out", synthetic.folder / "again"
    assert first["metrics"]["cutoff_from_data"]
    assert (6 < first["settings"]["cutoff"] < 9, first["settings"]["draws"], first["settings"]["seed"]) == (
        True,
        100,
        0,
    )
    status, printed = command(
        "analyze", synthetic.model, synthetic.markers, "--config", out / "summary.json", "--out", again
    )
    assert (status, "smoothing spline" in printed, "95% band" in printed) == (0, True, True)
    for name in ("moments.sto", "moments_bands.csv", "coordinates_bands.csv", "adjusted/moments.sto"):
        assert (again / name).read_bytes() == (out / name).read_bytes()
    synthetic.analyzed("--end", 0)
    assert not (out / "adjusted").exists()


def test_without_a_valid_force_frame_the_rest_is_given(gait, synthetic):
    table = jw.read_table(synthetic.table)
    jw.write_table(synthetic.table, jw.Table(table.time, table.names, table.values * np.nan))
    summary = synthetic.analyzed("--end", 0.5, "--reduce-residuals")
    assert {"force_gap", "residuals_not_reduced"} <= warned(summary).keys()
    metrics = summary["metrics"]
    assert metrics["residuals"] is metrics["force_time_offset"] is metrics["bands"]["moment"]["knee_flexion_r"] is None
    assert metrics["bands"]["angle"]["knee_flexion_r"] > 0
    assert metrics["bands"]["moment"]["lumbar_extension"] > 0


def test_a_trial_too_short_to_filter_has_angles_with_bands(gait, synthetic):
    jw.write_trc(synthetic.markers, gait.walk.markers(np.arange(6) / 100, 0.002))
    summary = synthetic.analyzed("--reduce-residuals")
    assert {"too_short", "residuals_not_reduced"} <= warned(summary).keys()
    assert_allclose(list(summary["metrics"]["bands"]["marker_noise"].values()), 0.002, rtol=0.15)
    assert np.isfinite(edges(synthetic.folder / "out/coordinates_bands.csv")[1]).all()
