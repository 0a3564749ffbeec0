"""The evidence behind the results of `analyze`: markers, forces, residuals and sensitivity."""

from collections.abc import Callable

import numpy as np

from ...base.arrays import Floats
from ...model.model import Model
from ...numerics.averages import rms
from ...report.charts import BLUE, COLOURS, INK, ORANGE, BarChart, Chart, Curve, HeatMap, LineChart
from ...report.page import Section
from ..lab.feet import up_direction
from ..lab.subject_mass import body_weight
from ..moments.root_residuals import Residual
from ..sensors.footing import ANCHOR
from ..trial.results import Analysis
from .coordinates import MOMENT, SIDE_COLOURS, figure, in_words, pairs
from .motion_sections import doubtful_spans, estimated

_SENSITIVITY_CHARTS = 6


def _axis_names(model: Model) -> list[str]:
    return [
        axis + " (vertical)" * (abs(up) > 0.99) for axis, up in zip("xyz", up_direction(model).tolist(), strict=True)
    ]


def _by_axis(model: Model, vectors: Floats) -> list[Curve]:
    return [Curve(*parts) for parts in zip(_axis_names(model), COLOURS, vectors.T, strict=False)]


def marker_section(results: Analysis) -> Section:
    fit = results.fit
    if fit.marker_names == (ANCHOR,):
        errors = HeatMap("By sensor and time", "degrees", fit.time, fit.sensor_names, np.degrees(fit.orientation_error))
        return Section("Sensor error", "The angle from each sensor's orientation to the model's.", [errors])
    by_name = results.summary.metrics["marker_rms_by_name"]
    names = sorted(by_name, key=lambda name: -np.nan_to_num(by_name[name]))
    curves = [
        Curve("RMS of all", BLUE, fit.rms * 1000),
        Curve("Largest", ORANGE, np.fmax.reduce(fit.distance, axis=1) * 1000),
    ]
    charts: list[Chart] = [
        LineChart("By frame", "mm", fit.time, curves, wide=True),
        HeatMap("By marker and time", "mm; grey where unseen", fit.time, fit.marker_names, fit.distance * 1000),
        BarChart("By marker", "mm RMS", names, {"RMS": np.array([by_name[name] for name in names]) * 1000}),
    ]
    text = (
        "The distance from each measured marker to the model's. For gait, an RMS under 20 mm and a largest error "
        "under 40 mm are usual. A short dark streak is a stray or swapped marker; a long one is a misplaced marker."
    )
    return Section("Marker error", text, charts)


def force_section(results: Analysis, rows: slice, excerpt: str) -> Section:
    model, loads, time = results.model, results.moments.loads, results.fit.time[rows]
    on_body: dict[str, Floats] = {}
    for load in loads:
        on_body[load.frame] = on_body.get(load.frame, 0) + np.asarray(load.force)[rows]
    sides = {body: side for members in pairs(on_body).values() for side, body in members.items() if len(members) > 1}
    vertical = [
        Curve(f"On {body}", SIDE_COLOURS[sides[body]] if body in sides else COLOURS[n % 6], force @ up_direction(model))
        for n, (body, force) in enumerate(on_body.items())
    ]
    weight, unit = body_weight(model), f"N{estimated(results)}"
    chart = LineChart(
        "Vertical force", unit, time, vertical, wide=True, shaded=doubtful_spans(results, rows), levels=[weight]
    )
    contacts = [
        (
            c.plate,
            figure(c.start, 3),
            figure(c.end, 3),
            c.body or "left out",
            "setting" if c.is_set else "nearest foot",
            figure(c.distance, 0, 1000),
        )
        for c in results.contacts
    ]
    header = ("Plate", "From, s", "To, s", "Body", "Chosen by", "Centre of pressure to sole, mm")
    parts = [
        Section("Which foot is on which plate", table=[header, *contacts]),
        Section(
            "All three components",
            charts=[LineChart(f"On {body}", unit, time, _by_axis(model, force)) for body, force in on_body.items()],
            folded=True,
        ),
    ]
    given = "" if contacts else " Each force acts on the body that its file names."
    if results.estimated_forces:
        given = " They are estimated from the motion, not measured, so no residual or diagnosis can check them."
    text = f"As applied, after smoothing. The dashed line is the model's weight.{given}{excerpt}"
    return Section(f"Forces{estimated(results)}", text, [chart] * bool(loads), parts=parts)


def residual_section(results: Analysis) -> Section:
    found, model = results.residuals, results.model
    if found is None:
        return Section("Residuals")
    charts = [
        LineChart(
            title,
            unit,
            found.time,
            [*_by_axis(model, residual.values), Curve("Size", INK, np.linalg.norm(residual.values, axis=1), width=2.2)],
            wide=True,
            shaded=doubtful_spans(results),
            levels=[residual.mark],
        )
        for title, unit, residual in (("Residual force", "N", found.force), ("Residual moment", "N m", found.moment))
    ]

    def vector(values: Floats) -> str:
        return ", ".join(map(figure, values.tolist()))

    rows: dict[str, Callable[[Residual], str]] = {
        "Recommended limit": lambda residual: figure(residual.mark),
        "RMS": lambda residual: figure(residual.rms),
        "Peak": lambda residual: f"{residual.peak:.1f} at {residual.peak_time:.2f} s",
        "Mean along x, y, z": lambda residual: vector(residual.mean),
        "RMS along x, y, z": lambda residual: vector(residual.rms_by_axis),
        "Time over the limit": lambda residual: f"{residual.time_over_mark:.2f} of {found.duration:.2f} s",
        "Longest spell over it": lambda residual: f"{residual.longest_over_mark:.2f} s",
        "Impulse along x, y, z (times s)": lambda residual: vector(residual.impulse),
        "Net work": lambda residual: f"{figure(residual.work)} J",
        "Work in and out": lambda residual: f"{figure(residual.absolute_work)} J",
    }
    table = [
        ("", "Force, N", "Moment, N m"),
        *((name, cell(found.force), cell(found.moment)) for name, cell in rows.items()),
    ]
    text = (
        "The push from nowhere that the body would need to move as it does: zero if model and data agree. The dashed "
        "marks are 5% of the peak external force, and 1% of that force times the mass centre's height."
    )
    return Section("Residuals", text, charts, table)


def sensitivity_section(results: Analysis) -> Section:
    found, model = results.sensitivity, results.model
    if not found.variants:
        return Section("Sensitivity")
    size, variants = rms(found.tau), list(found.variants.values())
    columns = [found.names.index(name) for name in found.main_names]
    most_moved = sorted(columns, key=lambda n: -max(np.nan_to_num(v.change[n]) for v in variants))[:_SENSITIVITY_CHARTS]
    charts = [
        LineChart(
            in_words(found.names[n]),
            MOMENT.of(model, found.names[n])[0],
            found.time,
            [
                *(
                    Curve(in_words(v.label), colour, v.tau[:, n], width=1)
                    for v, colour in zip(variants, COLOURS, strict=False)
                ),
                Curve("As chosen", INK, found.tau[:, n], width=1.4),
            ],
        )
        for n in sorted(most_moved)
    ]
    table = [
        ("RMS change", *(in_words(variant.label) for variant in variants)),
        *(
            (found.names[n], *(f"{figure(v.change[n])} ({figure(v.change[n] / size[n], 0, 100)}%)" for v in variants))
            for n in columns
        ),
    ]
    stated = next(finding.message for finding in results.summary.findings if finding.code == "smoothing")
    text = (
        f"{stated} Here the moments are found again with one choice changed at a time. The charts show those that "
        "move most; the table gives each change in N m, and as a share of the moment's own RMS."
    )
    return Section("Sensitivity", text, charts, table)


def scaling_section(results: Analysis) -> Section:
    factors = results.summary.metrics.get("scale_factors", {})
    rows = [(body, *(f"{factor:.3f}" for factor in xyz)) for body, xyz in factors.items()]
    return Section("Scaling", "Each body's size over the generic model's.", table=[("Body", "x", "y", "z"), *rows])
