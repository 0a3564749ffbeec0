"""The `compare` command, its files, and logs as people save them."""

import json

import numpy as np
import pytest
from browser import opened
from commands import command
from numpy.testing import assert_allclose
from synthetic_logs import NAMES, columns_of, drive_torques, motion, recorded, stamps, write_arm, write_log

import jointwise as jw

HOSTILE = "</script><img/src=x/onerror=hit=1>"


@pytest.fixture(scope="module")
def arm(tmp_path_factory):
    return write_arm(tmp_path_factory.mktemp("arm"))


@pytest.fixture(scope="module")
def short(arm):
    return recorded(jw.load_model(arm), stamps(3))


@pytest.fixture(scope="module")
def done(arm):
    """A run on a log with every kind of signal, validated on one whose stamps count from 1970."""
    folder, true = arm.parent, jw.load_model(arm).with_payload("tool0", 2.0, [0, 0, 0.05])
    signals, other = recorded(true), recorded(true, seed=1)
    time = signals["time"]
    signals |= {
        "q_desired": motion(time + 0.004)[0],
        "pose": jw.forward_kinematics(true, signals["q"] + [0, 0.002, 0, 0, 0, 0], "tool0"),
        "temperature": 30 + time,
        "status": np.where(np.abs(time - 5) < 0.1, HOSTILE, "ok"),
    }
    write_log(folder / "log.csv", columns_of(signals))
    write_log(folder / "other.csv", columns_of(other | {"time": other["time"] + 1.7e9}))
    status, printed = command(
        "compare", arm, folder / "log.csv", "--validate", folder / "other.csv", "--out", folder / "out"
    )
    assert status == 0, printed
    return folder, true, other


def summary_in(folder):
    return json.loads((folder / "summary.json").read_text(encoding="utf-8"))


def test_the_validation_log_is_predicted_at_its_own_stamps(done):
    folder, _, other = done
    table = np.genfromtxt(folder / "out/predicted.csv", delimiter=",", names=True)
    assert table.dtype.names == ("time", *(f"tau_{name}" for name in NAMES))
    assert (table["time"] == other["time"] + 1.7e9).all()
    predicted = np.column_stack([table[f"tau_{name}"] for name in NAMES])
    assert np.linalg.norm(predicted - other["tau"]) < 0.02 * np.linalg.norm(other["tau"])


def test_the_written_robot_gives_the_true_torques(done):
    folder, true, _ = done
    q, v, a = motion(stamps(), seed=5)
    truth = jw.inverse_dynamics(true, q, v, a) + drive_torques(v, a)
    robot = jw.load_robot(folder / "out/identified.toml")
    assert np.linalg.norm(jw.joint_torques(robot, q, v, a) - truth) < 0.01 * np.linalg.norm(truth)
    assert robot.payload.mass == pytest.approx(2, rel=0.02)


def test_the_summary_repeats_its_run(arm, done):
    first = summary_in(done[0] / "out")
    again = jw.compare(arm, done[0] / "log.csv", config=done[0] / "out/summary.json").summary
    assert again.settings | {"validate": "../other.csv"} == first["settings"]
    assert again.metrics["relative_error"] == first["metrics"]["relative_error"]
    assert {"solver_status", "geometry_error", "model_error", "control_error"} <= {
        own["code"] for own in first["findings"]
    }


def test_the_page_draws_every_chart_and_keeps_text_as_text(done):
    with opened(done[0] / "out/report.html") as page:
        headings = page.run("[...document.querySelectorAll('h2')].map((h) => h.textContent)")
        assert headings[:-1] == [
            "Layers",
            "Torques",
            "Where the errors are",
            "Identified model",
            "Calibration",
            "Logged status",
        ]
        assert page.run("[...document.querySelectorAll('.plot')].filter((p) => p.querySelector('.trace')).length") == 9
        assert HOSTILE in page.run("document.body.textContent")
        assert not page.errors


def test_a_model_fitted_to_a_slip_warns_wherever_it_is_loaded(arm, tmp_path):
    signals = recorded(jw.load_model(arm).with_payload("tool0", 2.0), stamps(6))
    good = write_log(tmp_path / "good.csv", columns_of(signals))
    bad = write_log(tmp_path / "bad.csv", columns_of(signals | {"tau": signals["tau"] * [1, 1, 1, 1, -1, 1]}))
    codes = {own.code for own in jw.compare(arm, bad, out=tmp_path / "first").summary.findings}
    assert {"wrong_sign", "doubtful_model"} <= codes
    assert not {"model_improved", "payload_identified"} & codes
    jw.compare(tmp_path / "first/identified.toml", good, out=tmp_path / "second")
    jw.compare(arm, good, unloaded=bad, out=tmp_path / "third")
    for run in ("first", "second", "third"):
        with pytest.warns(jw.JointwiseWarning, match="not to be trusted.*torques of j5 have the wrong sign"):
            jw.load_robot(tmp_path / run / "identified.toml")


def test_an_input_is_never_overwritten(done):
    out = done[0] / "out"
    status, printed = command("compare", out / "identified.toml", done[0] / "log.csv", "--out", out)
    assert (status, "would be overwritten" in printed) == (2, True)


def test_other_spellings_give_the_same_log(arm, short, tmp_path):
    columns = {"Note": ["a b"] * len(short["time"]), "T (ms)": short["time"] * 1000}
    for n in reversed(range(6)):
        columns |= {f"TAU{n + 1} [Nm]": short["tau"][:, n], f"Q{n + 1} (deg)": np.degrees(short["q"][:, n])}
    path = write_log(tmp_path / "log.csv", columns, ";")
    path.write_text(path.read_text().replace(".", ",").replace("\n", "\r\n\r\n"), "utf-8-sig")
    log = jw.read_robot_log(path, jw.load_model(arm))
    for name, values in short.items():
        assert_allclose(getattr(log, name), values, atol=1e-12)


def test_a_locked_joint_needs_no_columns_and_a_wrapped_angle_is_unwrapped(arm, short, tmp_path):
    turning = 4 * short["time"]
    columns = {k: v for k, v in columns_of(short).items() if "j6" not in k} | {
        "q_j1": (turning + np.pi) % (2 * np.pi) - np.pi
    }
    robot = jw.load_robot(arm, locked={"j6": 0.3}, limits={"lower": -np.inf, "upper": np.inf})
    log = jw.read_robot_log(write_log(tmp_path / "log.csv", columns), robot)
    assert_allclose(log.q[:, [0, 5]], np.column_stack([turning, 0.3 + 0 * turning]), atol=1e-12)
    assert np.isnan(jw.identify(robot, log).after.rms_error).tolist() == [False] * 5 + [True]


def test_angles_from_0_to_a_whole_turn_come_back_within_the_limits(arm, short, tmp_path):
    path = write_log(tmp_path / "log.csv", columns_of(short | {"q": short["q"] % (2 * np.pi)}))
    log = jw.read_robot_log(path, jw.load_model(arm))
    assert_allclose(log.q, short["q"], atol=1e-12)
    assert {own.code for own in log.findings} == {"angle_unwrapped"}


def test_lost_packets_are_set_aside(arm, short, tmp_path):
    q, tau = short["q"].copy(), short["tau"].copy()
    q[100, 0], tau[200, 1] = 2.9, 9999
    with pytest.warns(jw.JointwiseWarning, match="jump and return"):
        log = jw.read_robot_log(
            write_log(tmp_path / "log.csv", columns_of(short | {"q": q, "tau": tau})), jw.load_model(arm)
        )
    assert [np.argwhere(np.isnan(own)).tolist() for own in (log.q, log.tau)] == [[[100, 0]], [[200, 1]]]


def without(*starts):
    return lambda columns: {label: own for label, own in columns.items() if not label.startswith(starts)}


def scaled(start, factor):
    return lambda columns: {label: own * factor if label.startswith(start) else own for label, own in columns.items()}


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (without("time"), "log.csv:1: there is no column time"),
        (without("q_j3"), "there is no column q_j3 (or q3)"),
        (without("tau_j6"), "there is no column tau_j6 (or tau6)"),
        (without("tau"), "there are no torque columns"),
        (lambda c: c | {"time": np.roll(c["time"], 7)}, "log.csv:9: time does not increase"),
        (scaled("time", 1000), "milliseconds"),
        (scaled("q_", 180 / np.pi), "seem to be in degrees"),
        (scaled("tau_j2", np.nan), "'tau_j2' is empty"),
        (scaled("tau_j2", np.inf), "'tau_j2' is infinite"),
        (lambda c: c | dict.fromkeys("xyz", 400 + c["time"]), "seem to be in millimetres"),
        (lambda c: c | dict.fromkeys("xy", c["time"]), "there is no column z"),
        (lambda c: {label: own[:12] for label, own in c.items()}, "Record for longer"),
    ],
)
def test_a_bad_log_names_its_cause_and_writes_nothing(arm, short, tmp_path, damage, words):
    log = write_log(tmp_path / "log.csv", damage(columns_of(short)))
    status, printed = command("compare", arm, log, "--out", tmp_path / "out")
    assert status == 2
    assert words in printed
    assert not (tmp_path / "out").exists()
