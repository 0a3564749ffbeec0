import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import butter, sosfiltfilt

from jointwise.base.errors import InputError
from jointwise.numerics.signals.filters import lowpass
from jointwise.numerics.signals.opensim_filter import opensim_lowpass, opensim_rows
from jointwise.numerics.signals.splines import differentiate, even_clock, quintic_spline, sample_times
from jointwise.people.formats.storage import read_table

TIME = np.arange(201) / 100
NOISE = np.random.default_rng(0).normal(size=(201, 2, 3))
JITTERED = TIME + np.random.default_rng(1).uniform(-0.002, 0.002, 201)


@given(
    rate=st.sampled_from([30, 60, 100, 120, 128, 150, 240, 600]),
    first=st.integers(-100, 5000),
    count=st.integers(700, 2000),
    decimals=st.integers(3, 8),
)
def test_the_clock_behind_rounded_stamps_is_recovered(rate, first, count, decimals):
    exact = (first + np.arange(count)) / rate
    assert_allclose(even_clock(exact.round(decimals)), exact, rtol=0, atol=1e-13)


def test_clocks_with_an_odd_rate_or_significant_digits():
    exact = 0.1234 + np.arange(500) * 1001 / 60_000
    assert_allclose(even_clock(exact.round(3)), exact, rtol=0, atol=5e-5)  # A tenth of the rounding.
    exact = np.arange(7000) / 60
    assert_allclose(even_clock([float(f"{t:g}") for t in exact]), exact, rtol=0, atol=1e-13)


@pytest.mark.parametrize(
    "time",
    [
        JITTERED,
        JITTERED.round(3),
        np.delete(TIME, 100),
        np.delete(TIME, slice(5, None, 10)),
        np.delete((np.arange(200) / 60).round(3), 100),
    ],
)
def test_jitter_and_dropped_frames_are_not_rounding(time):
    assert even_clock(time) is None
    assert_array_equal(sample_times(time), time)


@pytest.mark.parametrize("order", [1, 2, 3, 4])
def test_lowpass_equals_two_passes_over_a_very_long_reflection(order):
    padded = np.pad(NOISE, ((2000, 2000), (0, 0), (0, 0)), "reflect", reflect_type="odd")
    expected = sosfiltfilt(butter(order, 6, fs=100, output="sos"), padded, axis=0)[2000:-2000]
    assert_allclose(lowpass(TIME, NOISE, 6, order=order), expected, rtol=0, atol=1e-12)


def test_rounded_stamps_keep_their_rows_with_half_gain_and_no_lag():
    exact = np.arange(121) / 60
    line, wave = 3 + 2 * exact, np.sin(2 * np.pi * 6 * exact)
    assert_allclose(lowpass(exact.round(3), line + wave, 6), line + wave / 2, rtol=0, atol=1e-12)


@pytest.mark.parametrize("cutoff", [0, -1, 30, 31, np.nan, np.inf, "6", None, True])
def test_a_cutoff_out_of_range_is_rejected(cutoff):
    with pytest.raises(InputError, match="cut-off"):
        lowpass((np.arange(50) / 60).round(3), np.zeros(50), cutoff)


@pytest.mark.parametrize("time", [JITTERED, np.delete(TIME, [50, 120])])
def test_uneven_stamps_are_filtered_in_true_time(time):
    phase = np.pi * (time - time[0]) / np.ptp(time)  # Whole half-waves, which reflection continues.
    filtered = lowpass(time, np.sin(2 * phase) + 0.01 * np.sin(80 * phase), 6)
    assert_allclose(filtered, np.sin(2 * phase), rtol=0, atol=5e-4)  # Splines through 5 samples a ripple.


def test_runs_between_gaps_are_treated_on_their_own():
    values = NOISE[:, 0].copy()
    values[[80, 83, 90], 1] = np.nan
    for operation, lost in [(lambda t, x: lowpass(t, x, 6), 91), (lambda t, x: differentiate(t, x)[1], 84)]:
        result = operation(TIME, values)
        assert_array_equal(np.flatnonzero(np.isnan(result[:, 1])), sorted({*range(80, lost), 90}))
        assert_allclose(result[:80, 1], operation(TIME[:80], values[:80, 1]), rtol=1e-9)
        assert_allclose(result[:, ::2], operation(TIME, values[:, ::2]), rtol=1e-9)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: lowpass(TIME[:9], NOISE[:9], 6), "too short"),
        (lambda: lowpass(TIME, NOISE, 6, order=0), "order"),
        (lambda: lowpass(TIME, NOISE[1:], 6), "shape"),
        (lambda: lowpass(TIME[::-1], NOISE, 6), "does not increase"),
        (lambda: differentiate(TIME[:2], NOISE[:2]), "too short"),
        (lambda: differentiate([0, 1, 2], [0, np.inf, 0]), "inf at 1 s"),
        (lambda: quintic_spline([0, 1, 2], [0, np.nan, 0]), "nan at 1 s"),
        (lambda: opensim_lowpass(TIME, NOISE, 0), "cut-off"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(InputError, match=message):
        call()


@pytest.mark.parametrize("time", [TIME, JITTERED, TIME[:3], TIME[:4]])
def test_a_parabola_is_differentiated_exactly(time):
    first, second = differentiate(time, 1 + 2 * time - 3.5 * time**2)
    assert_allclose(first, 2 - 7 * time, rtol=0, atol=1e-10)
    assert_allclose(second, -7, rtol=0, atol=1e-8)  # Rounding of the values, over a step squared.


def test_rounded_stamps_add_no_noise_to_derivatives():
    exact = np.arange(180) / 60
    first, second = differentiate(exact.round(3), np.sin(3 * exact))
    inner = slice(30, -30)  # The end conditions do not hold for a sine.
    assert_allclose(first[inner], 3 * np.cos(3 * exact[inner]), rtol=0, atol=1e-9)
    assert_allclose(second[inner], -9 * np.sin(3 * exact[inner]), rtol=0, atol=1e-6)


def test_the_spline_is_the_one_that_opensim_fits(opensim):
    theirs = opensim.GCVSpline()
    theirs.setDegree(5)
    for t, value in zip(JITTERED[:30], NOISE[:30, 0, 0], strict=True):
        theirs.addPoint(t, value)
    between = np.linspace(JITTERED[0], JITTERED[29], 100)
    expected = [theirs.calcValue(opensim.Vector(1, t)) for t in between]
    assert_allclose(quintic_spline(JITTERED[:30], NOISE[:30, 0, 0])(between), expected, rtol=0, atol=1e-11)


def assert_filters_as_opensim(opensim, time, values, cutoff):
    storage, width = opensim.Storage(), values.shape[1]
    labels = opensim.ArrayStr()
    for label in ["time", *map(str, range(width))]:
        labels.append(label)
    storage.setColumnLabels(labels)
    for t, row in zip(time, values, strict=True):
        storage.append(t, opensim.Vector(row.tolist()))
    storage.pad(storage.getSize() // 2)
    storage.lowpassIIR(cutoff)
    rows = [storage.getStateVector(i) for i in range(storage.getSize())]
    new_time, filtered = opensim_lowpass(time, values, cutoff)
    assert_array_equal(new_time, [row.getTime() for row in rows])
    expected = [[row.getData().get(j) for j in range(width)] for row in rows]
    assert_allclose(filtered, expected, rtol=0, atol=1e-10)


@pytest.mark.parametrize(
    ("time", "cutoff"),
    [
        (TIME, 6),
        (TIME[:100], 70),
        ((TIME + 30).round(2), 6),
        (np.arange(128) / 64, 6),
        ((0.4 + np.arange(73) / 60).round(3), 6),
        (TIME[:4], 6),
    ],
)
def test_opensim_lowpass_gives_the_rows_of_opensim(opensim, time, cutoff):
    assert_filters_as_opensim(opensim, time, NOISE[: len(time), 0], cutoff)


def test_opensim_lowpass_on_the_arm_motion(opensim, shared):
    motion = read_table(shared / "opensim" / "arm26" / "arm26_InverseKinematics.mot")
    assert_filters_as_opensim(opensim, motion.time, motion.values, 6)


def test_a_negative_cutoff_switches_the_opensim_filter_off():
    time, values = opensim_lowpass(TIME, NOISE, -1)
    assert_array_equal(time, TIME)
    assert_array_equal(values, NOISE)


@pytest.mark.parametrize(
    "case", ["arm26", "c3d_walk", "gait10dof_walk", "gait2354_walk", "rajagopal_walk", "shoulder_abduction"]
)
@pytest.mark.parametrize(("cutoff", "result"), [(6, "id.sto"), (-1, "id_unfiltered.sto")])
def test_the_time_grid_is_that_of_opensim_inverse_dynamics(shared, case, cutoff, result):
    folder = shared / "opensim" / case
    setup = dict(re.findall(r"<(\w+)>([^<]+)</", (folder / "setup_id.xml").read_text()))
    motion = read_table(folder / setup["coordinates_file"].strip())
    time, _ = opensim_lowpass(motion.time, motion.values, cutoff)
    rows = opensim_rows(time, *map(float, setup["time_range"].split()))
    expected = read_table(folder / "expected" / result).time
    assert_allclose(time[rows], expected, rtol=0, atol=5e-9)  # The file has eight decimals.


@pytest.mark.parametrize("count", [3, 4, 30])
def test_derivatives_are_those_of_scipys_spline(count):
    time, values = JITTERED[:count], NOISE[:count]
    for order, found in enumerate(differentiate(time, values), 1):
        expected = quintic_spline(time, values)(time, order)
        assert_allclose(found, expected, rtol=0, atol=1e-11 * np.abs(expected).max())
