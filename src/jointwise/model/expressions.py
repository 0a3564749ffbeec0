"""Functions of named coordinates: what drives an axis, couples a coordinate or loads a spring."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from ..base.arrays import Floats
from ..base.engine import core
from ..base.errors import ModelError, listing


@dataclass(frozen=True, eq=False)
class Variable:
    name: str


@dataclass(frozen=True, eq=False)
class Polynomial:
    """Piece i holds between breaks i - 1 and i, in powers of (operand - origins[i]), highest first."""

    operand: "Expression"
    coefficients: Floats  # (pieces, order)
    breaks: tuple[float, ...] = ()
    origins: tuple[float, ...] = (0.0,)


@dataclass(frozen=True, eq=False)
class Sine:
    operand: "Expression"


@dataclass(frozen=True, eq=False)
class Sum:
    a: "Expression"
    b: "Expression"


@dataclass(frozen=True, eq=False)
class Product:
    a: "Expression"
    b: "Expression"


Expression = Variable | Polynomial | Sine | Sum | Product
TIME = Variable("")  # No coordinate has this name.


@dataclass(frozen=True)
class Affine:
    name: str
    slope: float
    offset: float


def polynomial(operand: Expression, coefficients: Sequence[float]) -> Expression:
    if tuple(coefficients) == (1.0, 0.0):
        return operand
    return Polynomial(operand, np.array([coefficients], dtype=float))


def as_expression(value: Expression | float, operand: Expression) -> Expression:
    """A constant becomes a function of `operand`."""
    return polynomial(operand, [value]) if isinstance(value, float) else value


def scaled(expression: Expression, factor: float, offset: float = 0.0) -> Expression:
    if not isinstance(expression, Polynomial):
        return polynomial(expression, (factor, offset))
    with np.errstate(over="ignore", invalid="ignore"):  # GraphBuilder refuses what is not finite.
        coefficients = expression.coefficients * factor
        coefficients[:, -1] += offset
    return replace(expression, coefficients=coefficients)


def cosine(operand: Expression) -> Expression:
    return Sine(scaled(operand, 1.0, np.pi / 2))


def total(terms: Sequence[Expression]) -> Expression:
    half = len(terms) // 2
    return Sum(total(terms[:half]), total(terms[half:])) if half else terms[0]


def operands(expression: Expression) -> tuple[Expression, ...]:
    if isinstance(expression, Sum | Product):
        return expression.a, expression.b
    return () if isinstance(expression, Variable) else (expression.operand,)


def variables(expression: Expression) -> set[str]:
    if isinstance(expression, Variable):
        return {expression.name}
    return set().union(*map(variables, operands(expression)))


def as_affine(expression: Expression, derived: Mapping[str, Affine | None]) -> Affine | None:
    """The expression as slope * variable + offset, if it is that. `derived` stands in for coupled variables."""
    if isinstance(expression, Variable):
        return derived.get(expression.name, Affine(expression.name, 1.0, 0.0))
    if not isinstance(expression, Polynomial) or expression.coefficients.shape != (1, 2):
        return None
    inner, (slope, offset) = as_affine(expression.operand, derived), expression.coefficients[0].tolist()
    return inner and Affine(inner.name, slope * inner.slope, slope * (inner.offset - expression.origins[0]) + offset)


class GraphBuilder:
    """Numbers the operations of expressions for the core."""

    def __init__(self, inputs: Iterable[str]) -> None:
        self.named = {name: index for index, name in enumerate(inputs)}  # Add coupled variables here.
        self._inputs = len(self.named)
        self._rows: list[tuple[core.Operation, int, int, Sequence[float], Sequence[float], Sequence[float]]] = []
        self._known: dict[Expression, int] = {}

    def node(self, expression: Expression) -> int:
        if isinstance(expression, Variable):
            return self.named[expression.name]
        if expression not in self._known:
            nodes = [self.node(operand) for operand in operands(expression)]
            operation = core.Operation[type(expression).__name__.upper()]
            pieces: tuple[Sequence[float], Sequence[float], Sequence[float]] = ((), (), ())
            if isinstance(expression, Polynomial):
                if not np.isfinite(expression.coefficients).all():
                    raise ModelError(f"a function of {listing(sorted(variables(expression)))} overflows")
                pieces = expression.breaks, expression.origins, expression.coefficients.ravel().tolist()
            self._known[expression] = self._inputs + len(self._rows)
            self._rows.append((operation, nodes[0], nodes[-1], *pieces))
        return self._known[expression]

    def build(self) -> core.Graph:
        return core.Graph(self._inputs, self._rows)


def evaluate(expression: Expression, values: ArrayLike) -> Floats:
    """An expression of one variable, at each of `values`."""
    builder = GraphBuilder(variables(expression))
    node = builder.node(expression)
    return builder.build().evaluate(np.asarray(values, dtype=float)[..., None], [node])[..., 0]
