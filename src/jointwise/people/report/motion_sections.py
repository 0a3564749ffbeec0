"""The results of `analyze` as a clinician reads them: angles and moments, over the gait cycle and in time."""

import numpy as np

from ...base.arrays import Floats
from ...base.findings import runs
from ...report.charts import BarChart, Curve, LineChart
from ...report.page import MOST_ROWS, Section
from ..clinic.cycles import mean_cycle
from ..clinic.gait import foot_off
from ..trial.results import Analysis
from .coordinates import ANGLE, MOMENT, SIDE_COLOURS, Quantity, figure, in_words, pairs

_STILL = 1e-4  # rad or m
_MOST_CYCLES = 6  # That are drawn singly.


def coordinate_groups(results: Analysis) -> tuple[list[str], list[str], list[str]]:
    """Of the coordinates that are not locked: the main ones (a walker's moving leg joints), the others, the root's."""
    model, q = results.model, results.fit.q
    shown = [name for name in model.coordinate_names if name not in model.locked_names]
    joints = [name for name in shown if name not in model.structure.angles.root]
    spans = dict(zip(model.coordinate_names, np.fmax.reduce(q) - np.fmin.reduce(q), strict=True))
    moving = [pair for pair in pairs(joints).values() if any(spans[name] > _STILL for name in pair.values())]
    main = [n for n in joints if any(n in pair.values() for pair in moving)] or joints
    main = [name for name in main if name in results.gait.leg_names] or main
    return main, [name for name in joints if name not in main], [name for name in shown if name not in joints]


def estimated(results: Analysis) -> str:
    """What ends the name of anything that rests on estimated forces."""
    return " (estimated)" if results.estimated_forces else ""


def doubtful_spans(results: Analysis, rows: slice = slice(None)) -> list[tuple[float, float]]:
    time, flags = results.fit.time[rows], (~results.moments.valid | results.near_ends)[rows]
    return [(float(time[start]), float(time[stop - 1])) for start, stop in runs(flags)][:MOST_ROWS]


def cycle_section(results: Analysis) -> Section:
    model, gait, bands = results.model, results.gait, results.bands
    names = [name for name in coordinate_groups(results)[0] if name in model.structure.angles.turning]

    def charts(kind: str, unit: str, factor: float, widths: Floats | None) -> list[LineChart]:
        result = []
        for title, members in pairs(names).items():
            singles, means, offs = [], [], []
            for side, name in members.items():
                curves, band = gait.curves.get((kind, name)), None
                if curves is None or not np.nan_to_num(curves.mean).any():
                    continue
                if bands and widths is not None:
                    width = bands.in_all_frames(widths[:, model.coordinate_names.index(name)])
                    band = mean_cycle(results.fit.time, width, gait.strides[gait.foot_of[name]]) * factor
                cycles = curves.at_most(_MOST_CYCLES)
                singles += [Curve("", SIDE_COLOURS[side], cycle * factor, width=0.7) for cycle in cycles]
                if not gait.repeats:
                    offs += [(off, SIDE_COLOURS[side]) for off in foot_off(gait, gait.foot_of[name])]
                means.append(Curve(side, SIDE_COLOURS[side], curves.mean * factor, band))
            if means:
                result.append(LineChart(in_words(title), unit, np.arange(101.0), [*singles, *means], "%", events=offs))
        return result

    label = estimated(results)
    per_kg = bands.kept.moment / (model.total_mass or np.nan) if bands and not label else None
    counts = " and ".join(f"{len(spans)} of {foot}" for foot, spans in gait.strides.items())
    text = (
        f"From one strike of a foot to its next: the mean, and thin lines for single cycles ({counts}). The foot "
        "leaves the ground at the dotted line."
    )
    if gait.repeats:
        count = len(next(iter(gait.strides.values())))
        text = f"From leaving the starting height to returning to it: the mean, and thin lines for all {count}."
    parts = [
        Section("Angles", charts=charts("angle", "degrees", 180 / np.pi, bands.kept.angle if bands else None)),
        Section(f"Net moments{label}", charts=charts("moment_per_kg", f"N m/kg{label}", 1, per_kg)),
        Section(
            f"Powers{label}",
            "Positive where the joint does work.",
            charts("power_per_kg", f"W/kg{label}", 1, None),
            folded=True,
        ),
    ]
    return Section(
        "Repetitions" if gait.repeats else "Gait cycle",
        "The model's own coordinates. " * bool(results.clinical)
        + text
        + " Shading is the 95% band of one cycle." * bool(bands),
        parts=parts,
    )


def time_sections(results: Analysis, rows: slice, excerpt: str) -> list[Section]:
    """`excerpt` says, for a long trial, which `rows` these are."""
    model, bands, moments = results.model, results.bands, results.moments
    main, others, root = coordinate_groups(results)
    doubtful, label = doubtful_spans(results, rows), estimated(results)

    def charts(names: list[str], quantity: Quantity) -> list[LineChart]:
        values = results.fit.q if quantity is ANGLE else moments.tau
        widths = (
            None if bands is None else bands.kept.angle if quantity is ANGLE else None if label else bands.kept.moment
        )
        result = []
        for title, members in pairs(names).items():
            curves = []
            for side, name in members.items():
                (unit, factor), n = quantity.of(model, name), model.coordinate_names.index(name)
                band = bands.in_all_frames(widths[:, n])[rows] * factor if bands and widths is not None else None
                curves.append(Curve(side, SIDE_COLOURS[side], values[rows, n] * factor, band))
            if not all(np.isnan(curve.y).all() for curve in curves):
                shaded, unit = (doubtful, unit + label) if quantity is MOMENT else ([], unit)
                result.append(LineChart(in_words(title), unit, results.fit.time[rows], curves, shaded=shaded))
        return result

    banded = " Shading is the 95% band." * bool(bands) + excerpt
    origin = f"motion and forces that are both smoothed at {moments.cutoff:g} Hz"
    if label:
        origin = f"the motion, smoothed at {moments.cutoff:g} Hz, and ground forces that are estimated from it"
    grey = " In the grey spans the data ends, the residual is large, or some moments are unknown and not drawn."
    return [
        Section(
            "Joint angles",
            f"As fitted to the markers, not filtered.{banded}",
            charts(main, ANGLE),
            parts=[Section("The other joints, and the root", charts=charts(others + root, ANGLE), folded=True)],
        ),
        Section(
            f"Joint moments{label}",
            f"Net moments, from {origin}. Positive acts to increase the angle."
            f"{excerpt if label else banded}{grey * bool(doubtful)}",
            charts(main, MOMENT),
            parts=[Section("The other joints", charts=charts(others, MOMENT), folded=True)],
        ),
    ]


def uncertainty_section(results: Analysis) -> Section:
    model, bands = results.model, results.bands
    if bands is None:
        return Section("Error bands")
    main, others, root = coordinate_groups(results)
    metrics = results.summary.metrics["bands"]
    names = [name for name in main + others if np.isfinite(metrics["moment"][name])]
    columns = [model.coordinate_names.index(name) for name in names]
    shares = {in_words(source): 100 * share[columns] for source, share in bands.moment_shares.items()}
    remarks = {
        "weakly observed": bands.weak_names,
        "held by a prior": bands.prior_names,
        "at a limit": bands.limit_names,
    }
    table = [("Coordinate", "Angle, ±", "Moment, ±", "")]
    for name in main + others + root:
        (unit, factor), moment = ANGLE.of(model, name), metrics["moment"][name]
        angle = metrics["angle"][name]
        table.append(
            (
                name,
                figure(angle, 1 if factor > 1 else 3, factor) + f" {unit}" * bool(np.isfinite(angle)),
                figure(moment) + f" {MOMENT.of(model, name)[0]}" * bool(np.isfinite(moment)),
                ", ".join(remark for remark, named in remarks.items() if name in named),
            )
        )
    stated = next(finding.message for finding in bands.findings if finding.code == "bands")
    return Section(
        "Error bands",
        stated,
        [BarChart("What each moment's band comes from", "% of its variance", names, shares)] * bool(names),
        parts=[Section("The typical band of each coordinate", table=table, folded=True)],
    )
