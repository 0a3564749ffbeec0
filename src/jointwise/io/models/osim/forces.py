"""A model's forces: all by name and role, with the laws of those that act on a single coordinate."""

import math
from collections.abc import Mapping
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np

from ....base.errors import suggestion
from ....model.description import CoordinateLaw, Force, Kind, Role
from ....model.expressions import Polynomial, Product, Sum, Variable, polynomial, scaled
from ....numerics.piecewise import smooth_step
from ...text.xml import Element
from .components import Components, is_muscle
from .document import coordinate_name, is_enabled
from .force_types import ACTUATORS, MUSCLES, SPRINGS

if TYPE_CHECKING:
    from ....model.forces.laws import Law
    from .force_laws import LawReader

_FORCE_TAGS = ("Actuator", "Force", "Spring", "Ligament")  # How the tags of forces end, but for muscles.


class _Later:
    """Reads the longer laws at first use."""

    def __init__(self, model: Element) -> None:
        self._model = model

    @cached_property
    def _reader(self) -> "LawReader":
        from .force_laws import LawReader

        return LawReader(self._model)

    def read(self, force: Element) -> "Law":
        return self._reader.read(force)


def read_forces(model: Element, components: Components, kinds: Mapping[str, Kind]) -> tuple[Force, ...]:
    force_set = model.find("ForceSet")
    groups = force_set.find("groups") if force_set else None
    membership = {group.name: set(group.text("members").split()) for group in (groups.children if groups else ())}
    forces, later = [], _Later(model)
    for element in force_elements(components):
        role = Role.MUSCLE if is_muscle(element) else Role.ACTUATOR if "Actuator" in element.tag else Role.PASSIVE
        member_of = frozenset(name for name, names in membership.items() if element.name in names)
        is_long = element.tag in (*MUSCLES, *ACTUATORS, *SPRINGS)
        law = partial(later.read, element) if is_long else _law(element, kinds)
        forces.append(Force(element.name, element.tag, role, is_enabled(element), member_of, law))
    return tuple(forces)


def force_elements(components: Components) -> list[Element]:
    listed = set(components.in_set("ForceSet"))
    return [e for e in components.path if e in listed or is_muscle(e) or e.tag.endswith(_FORCE_TAGS)]


def _law(force: Element, kinds: Mapping[str, Kind]) -> CoordinateLaw | None:
    if force.tag not in ("CoordinateLimitForce", "SpringGeneralizedForce"):
        return None
    name = coordinate_name(force.text("coordinate"))
    if name not in kinds:
        raise force.error(f"{force} acts on {name!r}, which is no coordinate", suggestion(name, kinds))
    q = Variable(name)
    if force.tag == "SpringGeneralizedForce":
        stiffness = force.number("stiffness", 0.0)
        elastic = polynomial(q, (-stiffness, stiffness * force.number("rest_length", 0.0)))
        return CoordinateLaw(name, elastic, polynomial(q, [-force.number("viscosity", 0.0)]))

    # Beyond each limit, stiffness and damping fade in over the transition. Angles are given in degrees.
    unit = math.pi / 180 if kinds[name] is Kind.ROTATIONAL else 1.0
    width = force.number("transition", 0.1) * unit
    if width <= 0:
        raise force.error(f"the transition of {force} is not positive", "Give it a width.")
    pushes, fades = [], []
    for side, sign in (("upper", 1.0), ("lower", -1.0)):
        excess = scaled(q, sign, -sign * force.number(f"{side}_limit", 0.0) * unit)
        with np.errstate(all="ignore"):
            fades.append(Polynomial(excess, *smooth_step(0.0, width)))
        pushes.append(Product(fades[-1], scaled(excess, -sign * force.number(f"{side}_stiffness", 1.0) / unit)))
    return CoordinateLaw(name, Sum(*pushes), scaled(Sum(*fades), -force.number("damping", 0.001) / unit))
