"""The muscles of `analyze`: each estimate inside the range that the moments allow."""

from collections.abc import Iterator

import numpy as np

from ...base.arrays import Floats
from ...report.charts import BLUE, GREEN, INK, ORANGE, PINK, Curve, HeatMap, LineChart
from ...report.page import MOST_ROWS, Section
from ..lab.subject_mass import body_weight
from ..muscles.compartments import medial_shares
from ..muscles.forces import MuscleForces
from ..muscles.reactions import undetermined_by
from ..muscles.review import RESERVE_RMS
from ..trial.results import Analysis
from .coordinates import MOMENT, SIDE_COLOURS, figure, in_words, pairs
from .motion_sections import estimated

_SHOWN = 12  # Muscles whose charts are not folded away.
_RIVAL_COLOURS = (ORANGE, GREEN, PINK)


def muscle_section(results: Analysis, rows: slice, excerpt: str) -> Section:
    found, label = results.muscles, estimated(results)
    if found is None or np.isnan(found.forces).all():
        return Section("Muscles")
    metrics, time = results.summary.metrics["muscles"], found.time[rows]
    low, high = (end[rows] for end in found.force_range)
    bands = results.results.get("muscle_bands")

    def chart(n: int) -> LineChart:
        spans = [_between(INK, low[:, n], high[:, n])]
        spans += [_between(BLUE, *(edge[rows, n] for edge in bands.muscles))] if bands else []
        rivals = [
            Curve(f"Exponent {other.exponent:g}", colour, other.forces[rows, n], width=0.9)
            for other, colour in zip(found.alternatives, _RIVAL_COLOURS, strict=False)
        ]
        estimate = Curve(f"Estimate: exponent {found.exponent:g}", BLUE, found.forces[rows, n], width=2.2)
        return LineChart(found.names[n], f"N{label}", time, [*spans, *rivals, estimate])

    strongest = np.argsort(-np.nan_to_num(np.fmax.reduce(found.forces)), kind="stable")[:MOST_ROWS].tolist()
    main, others = (sorted(group, key=found.names.__getitem__) for group in (strongest[:_SHOWN], strongest[_SHOWN:]))
    motion = "the adjusted motion, after residual reduction" if results.reduction else "the net moments above"
    text = (
        f"For {motion}. The moments fix {metrics['rank']} combinations of the {len(found.names)} muscle forces and "
        f"leave {metrics['nullity']} open, so a criterion chooses: {found.criterion}. The forces are estimates, not "
        f"measurements.{excerpt}"
    )
    ranges = (
        "The thick line is the estimate, and thin lines follow other criteria. Blue shading is the 95% band, over the "
        "moments' errors, the muscles' parameters and the criterion. Grey shading is every force that the muscle could "
        "have while all muscles, within their strength, still give the same moments. Only where its lower edge rises "
        "do the data demand that muscle. Where a reserve acts, the grey closes because the model is at its limit, and "
        "not because the forces are certain."
    )
    heat = HeatMap("Activations", f"%{label}", time, found.names, 100 * found.activations[rows])
    parts = [
        Section("The largest forces", ranges, list(map(chart, main))),
        Section("The other muscles", charts=list(map(chart, others)), folded=True),
        Section("Activations", charts=[heat], folded=True),
        _emg(found, rows),
        _criteria(metrics["criteria"]),
        _reserves(results, found, rows),
        _reactions(results, found, rows),
    ]
    return Section(f"Muscles{label}", text, parts=parts)


def _between(colour: str, low: Floats, high: Floats) -> Curve:
    return Curve("", colour, (high + low) / 2, (high - low) / 2, width=0)


def _emg(found: MuscleForces, rows: slice) -> Section:
    charts = [
        LineChart(
            f"{name}, from {found.emg_channels[name]}",
            "%",
            found.time[rows],
            [
                Curve("From EMG", ORANGE, 100 * measured[rows]),
                Curve("Estimate", BLUE, 100 * found.activations[rows, found.names.index(name)]),
            ],
        )
        for name, measured in found.emg_activations.items()
    ]
    text = "Activations. Each envelope's gain is fitted, so only its shape is evidence."
    return Section("Against the EMG", text * bool(charts), charts, folded=True)


def _criteria(criteria: list[dict[str, float]]) -> Section:
    header = ("Exponent", "Muscles above 5% activation", "Peak activation, %", "Sum of forces, N", "Change, N RMS")
    columns = (("active", 1, 1), ("peak_activation", 0, 100), ("total_force", 0, 1), ("force_change", 0, 1))
    table = [
        (f"{criterion['exponent']:g}", *(figure(criterion[key], *form) for key, *form in columns))
        for criterion in criteria
    ]
    text = "A higher exponent spreads the load over more muscles. Counts and sums are means over the frames."
    return Section("How the criterion changes the result", text, table=[header, *table])


def _reserves(results: Analysis, found: MuscleForces, rows: slice) -> Section:
    table, charts = [("Coordinate", "RMS, % of the peak moment", "Peak")], []
    for name, share in sorted(found.reserve_share.items(), key=lambda item: -item[1]):
        reserve, unit = found.reserves[:, found.coordinate_names.index(name)], MOMENT.of(results.model, name)[0]
        table.append((in_words(name), figure(share, 1, 100), f"{figure(np.fmax.reduce(np.abs(reserve)), 2)} {unit}"))
        if share > RESERVE_RMS:
            charts.append(LineChart(in_words(name), unit, found.time[rows], [Curve("Reserve", ORANGE, reserve[rows])]))
    text = (
        "What the muscles do not give at the joints that they cross. It is no part of their forces, and nor are the "
        f"root's residuals. The recommended limit is {RESERVE_RMS:.0%}."
    )
    return Section("Reserves", text, charts, table, folded=not charts)


def _reactions(results: Analysis, found: MuscleForces, rows: slice) -> Section:
    model = results.model
    weight = body_weight(model)
    if undetermined_by(model):
        return Section("Joint reactions")
    unit, scale = ("body weights", weight) if model.structure.angles.root and weight else ("N", 1.0)
    crossed = [j.name for j in model.structure.joints if not found.reserve_share.keys().isdisjoint(j.velocity_names)]
    reactions, bands, time = found.joint_reactions(), results.results.get("muscle_bands"), found.time[rows]

    def curves(members: dict[str, str]) -> Iterator[Curve]:
        for side, name in members.items():
            if bands and bands.joints:
                yield _between(SIDE_COLOURS[side], *(edge[rows] / scale for edge in bands.joints[name]))
            yield Curve(side, SIDE_COLOURS[side], np.linalg.norm(reactions[name][rows, :3], axis=1) / scale)

    charts = [
        LineChart(in_words(title), unit + estimated(results), time, list(curves(members)))
        for title, members in pairs(crossed).items()
    ]
    for name, share in medial_shares(model, reactions).items():
        sides = [Curve("Medial", GREEN, 100 * share[rows]), Curve("Lateral", ORANGE, 100 - 100 * share[rows])]
        charts.append(LineChart(f"{in_words(name)}: shares of the load", "%", time, sides))
    text = (
        "The size of the force through each joint, with the muscles' pull, and its 95% band. A knee's shares are those "
        "of two contacts that balance its frontal moment, while it is loaded."
    )
    return Section("Joint reactions", text, charts)
