"""The excitations that optimal control found."""

from typing import TYPE_CHECKING

import numpy as np

from ...base.arrays import Floats
from ...report.charts import BLUE, GREY, INK, ORANGE, Curve, HeatMap, LineChart
from ...report.page import Section
from .coordinates import MOMENT, figure, in_words

if TYPE_CHECKING:
    from ..control.result import MuscleControl

_TITLE = "Muscle excitations"


def control_section(control: "MuscleControl | None") -> Section:
    if control is None:
        return Section(_TITLE)
    solved, metrics, model = np.flatnonzero(control.solved), control.metrics(), control.model
    rows = slice(solved[0], solved[-1] + 1)
    time = control.time[rows]

    def chart(title: str, unit: str, *curves: tuple[str, str, Floats]) -> LineChart:
        return LineChart(title, unit, time, [Curve(name, colour, y[rows]) for name, colour, y in curves])

    def muscle(name: str) -> LineChart:
        n = control.names.index(name)
        curves = [("Excitation", GREY, control.excitations[:, n]), ("Activation", BLUE, control.activations[:, n])]
        curves += [("From EMG", ORANGE, control.emg_activations[name])] if name in control.emg_activations else []
        return chart(name, "of the maximum", *curves)

    table = [
        ("", "Result"),
        ("Converged", "yes" if control.converged else "no: this is not the optimum"),
        ("Sum of the squared activations, mean", figure(metrics["squared_activation"], 2)),
        ("Metabolic power of the muscles, mean, W/kg", figure(metrics["metabolic_power"] / model.total_mass)),
    ]
    charts = [chart("Metabolic power", "W/kg", ("Metabolic power", INK, control.metabolic_power / model.total_mass))]
    if control.marker_errors is not None and control.marker_errors_before is not None:
        sides = (("Inverse result", GREY, control.marker_errors_before), ("Free motion", BLUE, control.marker_errors))
        charts.append(chart("Error to the raw markers", "mm RMS", *((a, b, 1000 * y) for a, b, y in sides)))
        table += [
            (f"{name}: error to the raw markers, RMS, mm", figure(float(np.nanmean(y)), 1, 1000))
            for name, _, y in sides
        ]

    moments = [
        chart(
            in_words(name),
            f"{MOMENT.of(model, name)[0]}; reserve {share:.1%} of the peak",
            ("Net moment", INK, control.tau[:, model.velocity_names.index(name)]),
            ("Reserve", ORANGE, reserve),
        )
        for (name, share), reserve in zip(control.reserve_share.items(), control.reserves.T, strict=True)
    ]
    loads = [
        chart(name, "N", ("Force", INK, np.linalg.norm(force, axis=1))) for name, force in control.joint_forces.items()
    ]
    others = [muscle(name) for name in control.names if name not in control.emg_activations]
    return Section(
        _TITLE,
        f"{control.objective} They are an estimate that follows from this choice, not a measurement.",
        charts,
        table,
        parts=[
            Section("Against the EMG", charts=[muscle(name) for name in control.emg_activations]),
            Section(
                "All muscles",
                charts=[HeatMap("Activations", "%", time, control.names, 100 * control.activations[rows])],
            ),
            Section("Excitation and activation, by muscle", charts=others, folded=True),
            Section("Reserves beside the excitations", charts=moments, folded=True),
            Section("Joint forces from the excitations", charts=loads, folded=True),
        ],
    )
