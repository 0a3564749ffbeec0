"""Turns paths into the core's PathSet."""

from collections.abc import Sequence

import numpy as np

from ...base.arrays import Floats
from ...base.engine import core
from ..expressions import Expression, GraphBuilder, Polynomial, Variable
from ..model import Model
from .paths import GLIDE_ARGUMENT, ForcePath, Formula, Glide, PathPoint, Shape, Wrap

_RANGE_SLACK = 1e-5  # Of a conditional point.


def coupled_builder(model: Model) -> GraphBuilder:
    """For functions of any of the model's coordinates, coupled ones too."""
    builder = GraphBuilder(model.velocity_names)
    for name in model.structure.layout.followers:
        builder.named[name] = builder.node(model.structure.description.couplings[name])
    return builder


def compile_paths(model: Model, paths: Sequence[ForcePath]) -> core.PathSet:
    builder = coupled_builder(model)
    bodies = {name: index for index, name in enumerate(model.body_names)}

    def place(body: str, pose: Floats) -> tuple[int, int, list[float]]:
        if body in model.structure.blocked:
            raise model.structure.refusal(f"a path over {body!r}", model.structure.blocked[body])
        axis, placement = model.structure.compiled.places[body]
        return bodies.get(body, -1), axis, (placement @ pose).ravel().tolist()

    def glide_node(glide: Glide) -> int:
        builder.named[GLIDE_ARGUMENT.name] = builder.node(_clamped(glide))
        return builder.node(glide.function)

    def point_row(point: PathPoint) -> tuple[object, ...]:
        location = [0.0 if isinstance(part, Glide) else part for part in point.location]
        glides = [glide_node(part) if isinstance(part, Glide) else -1 for part in point.location]
        name, lower, upper = point.condition or (None, 0.0, 0.0)
        condition = -1 if name is None else builder.named[name], lower - _RANGE_SLACK, upper + _RANGE_SLACK
        return *place(point.body, point.pose), location, glides, *condition

    def wrap_row(wrap: Wrap) -> tuple[object, ...]:
        surface = wrap.surface
        size = surface.size * 3 if surface.shape is Shape.SPHERE else (*surface.size, 0.0)[:3]
        form = core.WrapShape[surface.shape.name], size, surface.side or (0, 0), core.PlaneMethod[wrap.method.upper()]
        return *place(surface.body, surface.pose), *form, min(wrap.first, 10**6), min(wrap.last, 10**6)

    def formula_row(formula: Formula | None) -> tuple[int, list[tuple[object, ...]]]:
        if formula is None:
            return -1, []
        return builder.node(formula.length), [(builder.named[name], builder.node(arm)) for name, arm in formula.arms]

    rows = [(list(map(point_row, p.points)), list(map(wrap_row, p.wraps)), *formula_row(p.formula)) for p in paths]
    return core.PathSet(model.structure.tree, builder.build(), rows)


def _clamped(glide: Glide) -> Expression:
    lower, upper = np.clip([glide.lower, glide.upper], -1e30, 1e30).tolist()
    pieces = np.array([[0.0, lower], [1.0, 0.0], [0.0, upper]])
    # At either limit itself the point still follows its coordinate.
    return Polynomial(Variable(glide.coordinate), pieces, (lower, np.nextafter(upper, np.inf).item()), (0.0,) * 3)
