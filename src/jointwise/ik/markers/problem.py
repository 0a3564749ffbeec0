"""States a marker fit for the core, and judges what the evidence in each frame determines."""

import math
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from ...base.arrays import Flags, Floats, Indices
from ...base.engine import core
from ...base.errors import InputError, listing
from ...base.findings import Finding, info, warn
from ...base.references import OrientationData, Tracking
from ...model.model import Model
from .coordinate_terms import CoordinateTerms
from .estimator import Estimator
from .matching import Matching
from .orientations import sensor_axes
from .result import CoordinateTask
from .weights import weigh_markers

_WELD_POINTS = np.array([(0.0, 0.0, 0.0), (0.3, 0.0, 0.0), (0.0, 0.3, 0.0)])  # A weld is three pairs of points.
_DETERMINED, _AMBIGUOUS, _UNOBSERVED = range(3)  # As the core's `observe` has them.
_TIGHT = math.radians(5)  # A prior or task with a smaller sigma fixes its coordinate.
_LARGEST_ERROR = 0.5  # m, of a marker.


def at_rows(targets: Floats, rows: Indices | slice) -> Floats:
    """The targets of some frames. Where none moves, one row serves all."""
    return targets[rows] if len(targets) > 1 else targets


class MarkerProblem:
    """The core reads `columns` markers a frame, then three axes for each orientation sensor."""

    def __init__(
        self,
        model: Model,
        time: Floats,
        columns: int,
        matching: Matching,
        tasks: Iterable[CoordinateTask],
        free_heading: bool,
        estimator: Estimator | None,
        orientations: OrientationData | None = None,
        tracking: Tracking | None = None,
    ) -> None:
        model.structure.require_constraints("fitting markers")
        if not isinstance(estimator, Estimator | None):
            raise InputError(f"the estimator is a {type(estimator).__name__}", "Pass a jointwise.Estimator.")
        self.model, self.matching, self.estimator = model, matching, estimator or Estimator()
        self.weighting = weigh_markers(model, matching, self.estimator)
        self.unit = self.weighting.unit
        self.terms = CoordinateTerms(model, time, tasks, free_heading, self.estimator, tracking, self.unit)
        self.findings: list[Finding] = matching.findings + self.terms.findings
        for name in ("marker_sigma", "loss_scale"):
            if (length := getattr(self.estimator, name)) > _LARGEST_ERROR:
                message = f"{name} is {length:g} m. If that is meant as millimetres, give metres."
                self.findings.append(warn("doubtful_unit", message, length, "m"))

        rows = zip(matching.indices, matching.columns, self.weighting.weights, strict=True)
        self._markers = [
            (model.structure.compiled.markers[index], column, weight, False) for index, column, weight in rows
        ]
        for n, axis in enumerate(sensor_axes(model, orientations) if orientations else ()):
            # The squared chords of the three axes add up to twice the squared angle.
            self._markers.append((axis, columns + n, self.unit / (2 * self.estimator.orientation_sigma**2), True))
        phrases = self.estimator.phrases()
        if orientations:
            phrases.append(
                f"the orientations of {listing(orientations.frames)} with a sigma of "
                f"{self.estimator.orientation_sigma:g}"
            )
        if tracking:
            phrases.append(f"tracking of {listing(tracking.table.names, 4)} with a sigma of {tracking.sigma:g}")
        # Against a sigma, each marker has to keep its weight when others drop out.
        self.normalizes = len(phrases) == (self.estimator.loss != "squared")
        if phrases:
            against = (
                ""
                if self.normalizes or not matching.names
                else f"; a marker of average weight has a sigma of {self.estimator.marker_sigma * 1000:g} mm"
            )
            self.findings.append(info("estimator", f"The fit uses {'; '.join(phrases)}{against}."))
        self.solver = self._build()
        self._review_coverage(columns + 3 * len(orientations.frames if orientations else ()))

    def _build(self) -> core.MarkerProblem:
        model, bounds = self.model, self.terms.bounds
        angles, compiled = model.structure.angles, model.structure.compiled
        periodic = {n for n in angles.periodic - self.terms.pulled if bounds[n][0] < bounds[n][1]}
        closures = []
        for closure in model.structure.description.closures:
            points = _WELD_POINTS if closure.is_weld else np.zeros((1, 3))
            closures += [(compiled.point(closure.a, p), compiled.point(closure.b, p)) for p in points]
        self.closure_count, nodes = len(closures), compiled.nodes
        return core.MarkerProblem(
            model.structure.tree,
            self._markers,
            self.weighting.clusters,
            self.normalizes,
            core.Loss[self.estimator.loss.upper()],
            self.estimator.loss_scale,
            self.terms.rows,
            closures,
            [
                (*bounds[n], compiled.owners[n], n in angles.turning, n in periodic, n in angles.headings)
                for n in model.velocity_names
            ],
            [
                (nodes[g.names[0]], nodes[g.names[1]], nodes[g.names[2]], g.lock)
                for g in angles.gimbals
                if g.flips and periodic.issuperset(g.names)
            ],
            model.default_q.tolist(),
        )

    def _review_coverage(self, columns: int) -> None:
        """Find what stays open even with everything in view, in poses chosen to be nothing special."""
        model, names = self.model, np.array(self.model.velocity_names, dtype=object)
        steps = 0.4 * np.sin(np.outer([1.1, 2.3, 3.7, 5.3], np.arange(1, model.nv + 1)) + 0.5)
        steps[:, [model.velocity_names.index(name) for name in model.locked_names]] = 0
        poses, targets = model.structure.tree.integrate(model.default_q, steps), np.zeros((1, len(self.terms.rows)))
        at_best: NDArray[np.uint8] = self.solver.observe(np.zeros((len(poses), columns, 3)), targets, poses).min(axis=0)
        if unobserved := names[at_best == _UNOBSERVED].tolist():
            for name in unobserved:
                self.terms.hold(name)
            self.solver = self._build()
            self.findings.append(
                warn(
                    "unobserved",
                    f"Nothing in use moves with {listing(unobserved, 40)}; each stays at its default.",
                    about=unobserved,
                )
            )
        # Without the root in place nothing is; but a limb that is always short of markers should not void the rest.
        ambiguous, is_root = (
            at_best == _AMBIGUOUS,
            np.array([name in model.structure.angles.root for name in names], dtype=bool),
        )
        self.never_complete, self._always_open = bool((ambiguous & is_root).any()), ambiguous & ~is_root
        self.ambiguous = self._for_positions(self._always_open)
        # A loose prior keeps a coordinate in bounds, but does not stand in for markers that drop out.
        self._loose = np.array([weight < self.unit / _TIGHT**2 for _, weight, _ in self.terms.rows], dtype=bool)
        self._loose[self.terms.tracked] = False
        self._not_watched = self._always_open
        if self._loose.any():
            without = self.solver.observe(
                np.zeros((len(poses), columns, 3)), np.where(self._loose, np.nan, targets), poses
            )
            self._not_watched = self._always_open | ((without.min(axis=0) != _DETERMINED) & (at_best == _DETERMINED))
        self.undetermined = self._for_positions(at_best != _DETERMINED)
        if self._always_open.any():
            message = (
                f"The markers in use cannot tell apart the motions of {listing(names[self._always_open], 40)}, so "
                "their values are arbitrary."
            )
            self.findings.append(warn("ambiguous", message))

    def gaps(self, positions: Floats, targets: Floats, q: Floats, distance: Floats) -> Flags:
        """(n_frames, nq): the coordinates that each frame's missing evidence leaves open."""
        doubtful = np.flatnonzero(np.isnan(distance).any(axis=1) | np.isnan(targets).any(axis=1) | self.never_complete)
        left_open = np.zeros((len(q), self.model.nv), dtype=bool)
        for start in range(0, len(doubtful), 20_000):  # In pieces, since the rows are copied.
            rows = doubtful[start : start + 20_000]
            firm = np.where(self._loose, np.nan, at_rows(targets, rows))
            left_open[rows] = (self.solver.observe(positions[rows], firm, q[rows]) != _DETERMINED) & ~self._not_watched
        return self._for_positions(left_open)

    def limits(self) -> tuple[Floats, Floats]:
        """For each entry of q, the values beyond which it counts as at a limit, hard or soft."""
        pairs = [self.terms.soft.get(n) or self.terms.bounds.get(n, (0.0, 0.0)) for n in self.model.coordinate_names]
        lower, upper = np.reshape([pair if pair[0] < pair[1] else (-math.inf, math.inf) for pair in pairs], (-1, 2)).T
        return lower + 1e-9, upper - 1e-9

    def _for_positions(self, flags: Flags) -> Flags:
        """From flags on the entries of v to flags on those of q. A quaternion joint is flagged as a whole."""
        model = self.model
        if model.nq == model.nv:
            return flags
        result = np.zeros((*flags.shape[:-1], model.nq), dtype=bool)
        v_index = {name: n for n, name in enumerate(model.velocity_names)}
        q_index = {name: n for n, name in enumerate(model.coordinate_names)}
        for joint in model.structure.joints:
            speeds = [v_index[name] for name in joint.velocity_names if name in v_index]
            of_joint = flags[..., speeds].any(axis=-1, keepdims=True) if joint.quaternion_speeds else flags[..., speeds]
            result[..., [q_index[c.name] for c in joint.positions if c.name in q_index]] = of_joint
        return result
