"""What `analyze` estimates of a trial's faults, and what residual reduction changed."""

from collections.abc import Sequence

import numpy as np

from ...base.arrays import Floats
from ...report.charts import BLUE, GREY, Curve, LineChart
from ...report.page import Section
from ..trial.results import Analysis
from .coordinates import ANGLE, MOMENT, figure, in_words
from .motion_sections import coordinate_groups


def diagnosis_section(results: Analysis) -> Section:
    metrics = results.diagnosis.metrics
    if not metrics["diagnosis_duration"] > 0:
        return Section("Diagnosis")

    def row(
        name: str, values: float | Sequence[float], errors: float | Sequence[float], unit: str, factor: float
    ) -> tuple[str, str, str]:
        fitted = np.ravel(errors) != 0  # Heights are not.
        value, error = (
            ", ".join(
                figure(x, 1, factor) if is_fitted else "-" for x, is_fitted in zip(np.ravel(array), fitted, strict=True)
            )
            for array in (values, errors)
        )
        return f"{name}, {unit}", value, error

    table = [
        ("", "Estimate", "Standard error"),
        row("Forces are late by", metrics["force_time_offset"], metrics["force_time_offset_se"], "ms", 1000),
        row("Model is too heavy by", metrics["mass_mismatch"], metrics["mass_mismatch_se"], "kg", 1),
        *(
            row(
                f"Centre of pressure of {plate!r} is off along x, y, z by",
                offset,
                metrics["plate_position_offsets_se"][plate],
                "cm",
                100,
            )
            for plate, offset in metrics["plate_position_offsets"].items()
        ),
        row(
            f"Mass centre of {metrics['mass_centre_body']} is off along its x, y, z by",
            metrics["mass_centre_offset"],
            metrics["mass_centre_offset_se"],
            "cm",
            100,
        ),
    ]
    corrected = results.summary.metrics["corrected"]
    text = (
        f"The errors that best explain the residuals, from one joint fit to {metrics['diagnosis_duration']:.1f} s of "
        "data. Those that matter are among the warnings. Heights are not estimated. "
        + "This trial cannot tell a plate's offset from one of the trunk's mass centre. "
        * (not metrics["mass_centre_separable"])
        + (f"These are what remains after correcting {', '.join(corrected)}." if corrected else "Nothing is corrected.")
    )
    return Section("Diagnosis", text, table=table)


def reduction_section(results: Analysis) -> Section:
    done, model = results.reduction, results.model
    if done is None:
        return Section("Residual reduction")
    sides = (("Before", GREY, done.before), ("After", BLUE, done.after))
    table = [
        ("", "Before", "After", "Recommended limit"),
        *(
            (name, *(figure(getattr(figures, key), 1, factor) for *_, figures in sides), figure(mark) if mark else "")
            for name, key, factor, mark in (
                ("Residual force, RMS, N", "force_rms", 1, None),
                ("Residual force, peak, N", "force_peak", 1, done.force_mark),
                ("Residual moment, RMS, N m", "moment_rms", 1, None),
                ("Residual moment, peak, N m", "moment_peak", 1, done.moment_mark),
                ("Error to the raw markers, RMS, mm", "marker_rms", 1000, None),
            )
        ),
        ("Total mass, kg", figure(model.total_mass), figure(done.model.total_mass), ""),
    ]
    residuals = [
        LineChart(
            f"Residual at {name.replace('_', ' ')}",
            MOMENT.of(model, name)[0],
            done.time,
            [Curve(when, colour, figures.residuals[:, n]) for when, colour, figures in sides],
        )
        for n, name in enumerate(done.residual_names)
    ]
    errors = [Curve(when, colour, figures.marker_errors * 1000) for when, colour, figures in sides]
    bodies = [
        (
            body.name,
            figure(body.mass, 2),
            figure(body.mass + done.mass_changes[body.name], 2),
            figure(done.mass_changes[body.name] / body.mass, 1, 100),
            ", ".join(figure(x, 1, 1000) for x in done.center_shifts[body.name].tolist()),
        )
        for body in model.structure.description.bodies
        if body.mass
    ]

    def compared(name: str, before: Floats, after: Floats, title: str, unit: str, factor: float) -> LineChart:
        n = model.coordinate_names.index(name)
        return LineChart(
            title,
            unit,
            done.time,
            [Curve("Before", GREY, before[:, n] * factor), Curve("After", BLUE, after[:, n] * factor)],
        )

    main, others, root = coordinate_groups(results)
    angles, moments = [], []
    for name in main + others + root:
        unit, factor = ANGLE.of(model, name)
        change = figure(done.coordinate_changes[name], 1 if factor > 1 else 4, factor)
        angles.append(compared(name, results.fit.q, done.q, in_words(name), f"{unit}; moved by {change} RMS", factor))
        if name not in root:
            moments.append(compared(name, results.moments.tau, done.tau, in_words(name), *MOMENT.of(model, name)))
    header = ("Body", "Before, kg", "After, kg", "Change, %", "Shift of the mass centre along x, y, z, mm")
    return Section(
        "Residual reduction",
        "Motion, masses and mass centres are adjusted until they agree with the measured forces. The adjustments make "
        "the data consistent, and are not measurements. They are in the folder adjusted; all other sections but the "
        "muscles' show the results without them. Before, the forces are smoothed; after, they are raw. Unlike the "
        "section on residuals, both include the ends of the data, and are along the root's own coordinates.",
        [*residuals, LineChart("Error to the raw markers", "mm RMS", done.time, errors, wide=True)],
        table,
        parts=[
            Section("Changes to the model", table=[header, *bodies]),
            Section("Changes to the angles", charts=angles, folded=True),
            Section("Changes to the moments", charts=moments, folded=True),
        ],
    )
