"""The forward check of `analyze`."""

import numpy as np

from ...base.arrays import Floats
from ...model.model import Model
from ...report.charts import BLUE, GREY, ORANGE, Curve, LineChart
from ...report.page import MOST_ROWS, Fact, Section
from ..forward.result import ForwardCheck, ForwardStatus
from ..forward.trial import APART, EXCESS
from ..muscles.review import RESERVE_RMS
from .coordinates import MOMENT, figure, in_words

_OUTCOMES = {
    ForwardStatus.PASSED: "Passed",
    ForwardStatus.NEEDS_RESERVES: "Needs reserves",
    ForwardStatus.FAILED: "Failed",
}
_SHOWN = 6  # Muscles


def forward_fact(check: ForwardCheck) -> Fact:
    if check.diverged_at is None:
        simulated, fitted = (figure(check.metrics()[name], 1, 1000) for name in ("marker_rms", "fit_marker_rms"))
        remark = f"markers {simulated} mm RMS, the fit {fitted} mm"
    else:
        remark = f"diverges at {check.diverged_at:.2f} s"
    return Fact("Forward check", _OUTCOMES[check.status], remark)


def forward_section(model: Model, check: ForwardCheck | None, tested: str) -> Section:
    """`tested` says where the activations come from."""
    if check is None:
        return Section("Forward check")
    metrics, events = check.metrics(), [] if check.diverged_at is None else [(check.diverged_at, ORANGE)]
    drive = "The joint moments drive them, and a controller corrects those, and may add bounded residuals."
    if check.muscle_names:
        drive = (
            f"Muscles drive them through their activation dynamics, aiming at the activations of {tested}. A "
            "controller corrects the excitations, and may add bounded reserves and residuals."
        )
    text = (
        f"The equations of motion are integrated from {check.time[0]:.4g} to {check.time[-1]:.4g} s under the external "
        f"loads. {drive} The run follows if its marker error is within {1000 * EXCESS:g} mm of the inverse fit's, and "
        f"it stays within {1000 * APART:g} mm of the inverse motion, with no angle 1 rad off."
    )
    if check.follows:
        text += " That shows that the model could move so, not that the subject used these forces."
    errors = [Curve("Inverse fit", GREY, 1000 * check.fit_errors), Curve("Simulated", BLUE, 1000 * check.marker_errors)]
    distances = [
        Curve(name, colour, 1000 * np.where(distance < 5 * APART, distance, np.nan))
        for name, colour, distance in (
            ("Simulated", BLUE, check.distance),
            ("Without feedback", ORANGE, check.open_loop_distance),
        )
    ]
    charts = [
        LineChart("Error to the raw markers", "mm RMS", check.time, errors, events=events),
        LineChart(
            "Distance from the inverse motion", "mm RMS", check.time, distances, levels=[1000 * APART], events=events
        ),
    ]
    table = [
        ("", "Result"),
        ("Outcome", _OUTCOMES[check.status]),
        ("Marker error of the simulation, RMS, mm", figure(metrics["marker_rms"], 1, 1000))
        if check.diverged_at is None
        else ("Diverges at, s", figure(check.diverged_at, 2)),
        ("Marker error of the inverse fit, RMS, mm", figure(metrics["fit_marker_rms"], 1, 1000)),
        ("Stays close without feedback or residuals, s", figure(check.open_loop_time, 2)),
    ]
    if check.muscle_names:
        table.append(("Correction of the activations, RMS, %", figure(metrics["activation_correction_rms"], 1, 100)))
    return Section(
        "Forward check", text, charts, table, parts=[*_causes(check), _assistance(model, check), _activations(check)]
    )


def _causes(check: ForwardCheck) -> list[Section]:
    def part(title: str, blamed: bool) -> Section:
        causes = [cause for cause in check.causes if cause.blamed == blamed]
        text = " ".join(f"{in_words(cause.name)}: {cause.evidence[0].lower()}{cause.evidence[1:]}" for cause in causes)
        table = [(in_words(cause.name), "yes" if blamed else "no") for cause in causes]
        folded = not blamed and len(causes) < len(check.causes)
        return Section(title, text, table=[("Cause", "To blame"), *table], folded=folded)

    return [part("Why it fails", True), part("What is not to blame", False)]


def _assistance(model: Model, check: ForwardCheck) -> Section:
    table: list[tuple[str, ...]] = [("Coordinate", "Kind", "RMS", "Peak", "RMS, %")]
    charts = []
    kinds = {"Reserve": check.reserve_share, "Residual": check.residual_share, "Motor": check.correction_share}
    for kind, shares in kinds.items():
        for name, share in sorted(shares.items(), key=lambda item: -item[1]):
            assistance, unit = check.assistance[:, check.coordinate_names.index(name)], MOMENT.of(model, name)[0]
            sizes = (np.sqrt(np.nanmean(assistance**2)), np.nanmax(np.abs(assistance)))
            table.append((in_words(name), kind, *(f"{figure(x, 2)} {unit}" for x in sizes), figure(share, 1, 100)))
            if kind == "Reserve" and share > RESERVE_RMS:
                charts.append(
                    LineChart(in_words(name), unit, check.control_time, [Curve("Reserve", ORANGE, assistance)])
                )
    text = (
        "All that acted beside the muscles and the measured loads. A reserve's percentage is of its joint's peak "
        f"moment, and the recommended limit is {RESERVE_RMS:.0%}. A residual's is of its limit. "
        "Joints without muscles have "
        "ideal motors, whose correction is shown against their peak moment."
    )
    return Section(
        "The controller's ideal forces",
        text,
        charts,
        table[:MOST_ROWS],
        folded=check.status != ForwardStatus.NEEDS_RESERVES,
    )


def _activations(check: ForwardCheck) -> Section:
    def chart(n: int) -> LineChart:
        simulated: Floats = 100 * check.activations[:, n]
        aimed = Curve("Estimate", GREY, simulated - 100 * check.activation_correction[:, n])
        return LineChart(check.muscle_names[n], "%", check.control_time, [aimed, Curve("Simulated", BLUE, simulated)])

    most = np.argsort(-np.nansum(check.activation_correction**2, axis=0), kind="stable")[:_SHOWN]
    return Section("The activations that were corrected most", charts=list(map(chart, most.tolist())), folded=True)
