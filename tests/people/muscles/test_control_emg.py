from types import SimpleNamespace

import numpy as np
import pytest
from control_cases import PULLS, cart, cart_markers, cart_moments, codes
from numpy.testing import assert_allclose

import jointwise as jw
from jointwise.people.analyze.steps.control import ControlSettings, OptimalControl
from jointwise.people.control.objective import ControlObjective
from jointwise.people.control.optimal import optimal_control
from jointwise.people.formats.emg import read_emg
from jointwise.people.muscles.emg import muscle_envelopes
from jointwise.people.report.control_section import control_section

TIME = np.arange(101) / 100
SHAPE = 0.3 + 0.2 * np.sin(2 * np.pi * TIME)
CSV = "time,Back,Biceps\n" + "".join(f"{t:.2f},{y:.4f},0.5\n" for t, y in zip(TIME, SHAPE, strict=True))


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return cart(tmp_path_factory.mktemp("cart"))


def test_emg_reveals_a_co_contraction_that_effort_alone_denies(model):
    emg, moments = jw.Table(TIME, ["BACK"], SHAPE[:, None]), cart_moments(TIME, 100.0)
    plain, fitted = (
        optimal_control(model, moments, emg=emg, emg_normalized=True, objective=ControlObjective(emg=weight))
        for weight in (0, 1000)
    )
    assert "emg_not_weighed" in codes(plain).keys() - codes(fitted).keys()
    assert_allclose(plain.activations[:, 2], 0.01, atol=1e-5)
    assert_allclose(fitted.excitations[:-1, 2], (SHAPE[1:] + SHAPE[:-1]) / 2, atol=0.01)
    assert fitted.metrics()["emg_rms"]["back"] < 0.002 < 0.25 < plain.metrics()["emg_rms"]["back"]


def test_without_a_normal_the_unit_of_emg_does_not_matter(model):
    results = [
        optimal_control(
            model,
            cart_moments(TIME, 300.0),
            emg=jw.Table(TIME, ["EMG1"], unit * SHAPE[:, None]),
            emg_channels={"EMG1": "weak"},
            objective=ControlObjective(emg=100),
        )
        for unit in (1e-4, 1e3)
    ]
    assert_allclose(results[0].activations, results[1].activations, atol=1e-6)
    assert np.corrcoef(results[0].excitations[:, 1], SHAPE)[0, 1] > 0.99


def test_a_raw_signal_with_an_offset_gives_its_amplitude(model):
    clock = np.arange(2001) / 2000
    raw = 3 + (0.3 + 0.2 * np.sin(2 * np.pi * clock)) * np.sin(2 * np.pi * 113 * clock)
    envelopes = muscle_envelopes(model, jw.Table(clock, ["back"], raw[:, None]), TIME, None, False)
    assert_allclose(envelopes.values[:, 2], SHAPE * 2 / np.pi, atol=0.03)
    assert "back" in codes(envelopes)["emg_processed"]


def test_every_channel_that_is_left_out_is_named(model):
    strangers = [f"EMG{n}" for n in range(16)]
    values = np.column_stack([np.zeros(101), SHAPE - 0.3, np.where(TIME < 0.5, SHAPE, np.nan), *[SHAPE] * 16])
    envelopes = muscle_envelopes(model, jw.Table(TIME, [*PULLS, *strangers], values), TIME, None, False)
    said = " ".join(finding.message for finding in envelopes.findings)
    assert envelopes.channels == {"back": "back"}
    for words in (*strangers, "'strong' is not used: it is constant", "'weak' is not used: it is neg", "unknown in 51"):
        assert words in said


def test_emg_on_another_clock_is_named_and_leaves_the_objective(model):
    emg = jw.Table(TIME + 5, ["back"], SHAPE[:, None])
    result = optimal_control(model, cart_moments(TIME, 100.0), emg=emg, objective=ControlObjective(emg=1))
    assert "no values at the trial's times" in codes(result)["emg_unusable"]
    assert "EMG" not in result.objective


@pytest.mark.parametrize(
    ("names", "channels", "words"),
    [
        (["a", "b"], {"c": "back"}, "no channel 'c'"),
        (["a", "b"], {"a": ["bakc"]}, "no muscle 'bakc'.*back"),
        (["a", "b"], {"a": "back", "b": "back"}, "two EMG channels"),
        (["back", "Back"], None, "two EMG channels"),
        (["back", "b"], None, "no share of full excitation"),
    ],
)
def test_doubtful_channels_are_refused(model, names, channels, words):
    with pytest.raises(jw.InputError, match=words):
        muscle_envelopes(model, jw.Table(TIME, names, 100 * np.column_stack([SHAPE, SHAPE])), TIME, channels, True)


@pytest.mark.parametrize(
    "change",
    [
        str,
        lambda text: text.replace("time", "t"),
        lambda text: text.replace(",", ";").replace(".", ","),
        lambda text: "Subject 4\n\n" + text.replace("time", "Time (s)"),
    ],
)
@pytest.mark.filterwarnings("ignore:Text above the rows")
def test_tables_read_as_people_save_them(tmp_path, change):
    (tmp_path / "emg.csv").write_text(change(CSV))
    table = read_emg(tmp_path / "emg.csv")
    assert table.names == ("Back", "Biceps")
    assert set(codes(table)) <= {"decimal_comma", "skipped_lines"}
    assert_allclose(table["Back"], SHAPE, atol=1e-4)


def test_a_table_may_have_its_time_anywhere_in_ms_and_notes(tmp_path):
    (tmp_path / "emg.txt").write_text("Note\tback (mV)\tTime\n\tmV\tms\nrest\t0.5\t0\ngo\tNaN\t10\n")
    with pytest.warns(jw.JointwiseWarning, match="Note"):
        table = read_emg(tmp_path / "emg.txt")
    assert table.names == ("back",)
    assert_allclose([table.time, table["back"]], [[0, 0.01], [0.5, np.nan]])
    assert "Note" in codes(table)["text_columns"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("frame,back\n1,2\n", "labels with 'time'"),
        ("time\n0\n1\n", "no channel"),
        ("time (min),back\n0,1\n", "unit 'min'"),
        ("time,back\n0,1\n0.5,2\n1,3\n", "milliseconds"),
        ("time,a,time,b\n0,1,0,1\n", "2 columns of time"),
        ("time,back\n0,00,0,5\n", ":2: the row does not have the 2 cells"),
    ],
)
def test_an_ambiguous_table_is_refused(tmp_path, text, words):
    (tmp_path / "emg.csv").write_text(text)
    with pytest.raises(jw.FileFormatError, match=words):
        read_emg(tmp_path / "emg.csv")


@pytest.mark.filterwarnings("ignore:Names repeat")
def test_a_c3d_file_gives_the_channels_that_no_plate_uses(shared):
    path = shared / "c3d/bsd-3-clause/Gait.c3d"
    emg, analog = read_emg(path), jw.read_recording(path).analog
    assert emg.names == analog.names[12:]
    assert_allclose(emg.values, analog.values[:, 12:])


def run(model, folder, options, moments=None, emg_file=None):
    markers = cart_markers(np.arange(-10, 111) / 100, np.arange(-10, 111) / 1e4)
    trial = SimpleNamespace(markers=markers, fit=jw.fit_markers(model, markers), rows=slice(10, 111))
    found = SimpleNamespace(model=model, moments=moments or cart_moments(TIME, 100.0), reduction=None, results={})
    settings = ControlSettings.checked({"control": options, "emg_file": emg_file})
    step = OptimalControl(settings, SimpleNamespace(trial=folder / "walk.trc"))
    outcome = step.run(trial, None, found)
    if outcome.result:
        step.write(folder, SimpleNamespace(results={"control": outcome.result}, estimated_forces=None))
    return outcome.result, outcome.findings


def test_the_step_of_analyze_follows_its_settings(model, tmp_path):
    (tmp_path / "emg.csv").write_text(CSV)
    control, _ = run(
        model, tmp_path, {"motion": "Free", "emg": 2, "tracking": 100, "longest": 0.5}, emg_file=tmp_path / "emg.csv"
    )
    assert "Biceps" in codes(control)["emg_unmatched"]
    assert "0 to 0.5" in codes(control)["control_window"]
    assert_allclose(control.q[control.solved, 0], TIME[control.solved] / 100, atol=3e-4)
    assert all((tmp_path / name).exists() for name in OptimalControl.outputs)
    assert_allclose(jw.read_table(tmp_path / "control/reserves.sto")["x_reserve"], control.reserves[:, 0], atol=1e-8)
    section = control_section(control)
    assert control.objective in section.text
    assert [chart.title for chart in section.parts[0].charts] == ["back"]


def test_the_step_says_why_it_cannot_be_done(model, tmp_path):
    control, (finding,) = run(model, tmp_path, None, cart_moments(TIME, np.nan))
    assert (control, finding.code) == (None, "control_not_solved")
    for options, words in (
        ({"emg": 1}, "emg_file"),
        ({"enrgy": 1}, "energy"),
        ({"effort": 0}, "effort"),
        (True, "table"),
    ):
        with pytest.raises(jw.InputError, match=words):
            run(model, tmp_path, options)
