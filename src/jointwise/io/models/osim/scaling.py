"""Scales a model's document: lengths by body, then rest lengths by path, then masses."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from ....base.arrays import Floats, as_floats
from ....base.errors import InputError, ModelError, listing, suggestion
from ....base.findings import Finding, info, warn
from ....kinematics.path_lengths import approximations, path_lengths
from ....model.description import WORLD, Body
from ....model.model import Model
from ....model.stretching import cylinder_inertia
from ...text.xml import Element
from ...text.xml_draft import set_numbers
from .components import is_muscle
from .draft import Draft
from .force_paths import TWO_POINTS, PathReader
from .parts import Parts
from .stretch import Stretch

GROUND = "ground"  # The world's name among the factors.
_REST_LENGTHS = ("resting_length", "slack_length", "rest_length", "constant_distance")
_MUSCLE_LENGTHS = {"optimal_fiber_length": (0.1,), "tendon_slack_length": (0.2,)}  # With OpenSim's defaults.
_INERTIA = {"xx": (0, 0), "yy": (1, 1), "zz": (2, 2), "xy": (0, 1), "xz": (0, 2), "yz": (1, 2)}


def scale_lengths(draft: Draft, factors: Mapping[str, Floats]) -> Draft:
    """The first step alone, which settles all kinematics. Every body needs a factor."""
    draft = draft.copy()
    Stretch(Parts(draft.root), {WORLD: np.ones(3), **factors})
    return draft


def scale_draft(
    draft: Draft,
    factors: Mapping[str, ArrayLike],
    mass: float | None = None,
    *,
    preserve_mass_distribution: bool = True,
    inertia_rule: Callable[[Floats, Floats], Floats] = cylinder_inertia,
    as_opensim: bool = True,
) -> Draft:
    """Scale by OpenSim's rules.

    Args:
        draft: The model.
        factors: Along x, y and z, by body; 1 for the others.
        mass: The total, kg; None leaves it as it comes.
        preserve_mass_distribution: If not, each mass first follows its body's volume.
        inertia_rule: One of `model.stretching`.
        as_opensim: Also where its rule for a joint's translations is wrong.
    """
    before = draft.model()
    by_body = _checked(before, factors)
    scaled = draft.copy()
    parts, findings = Parts(scaled.root), list(draft.findings)
    if any((factor != 1).any() for factor in by_body.values()):
        stretch = Stretch(parts, by_body, as_opensim)
        if stretch.misscaled:
            message = (
                f"As in OpenSim, the translations of {listing(stretch.misscaled)} are scaled as if they ran along "
                "their body's axes, which they do not."
            )
            findings.append(warn("translation_misscaled", message))
        findings += _scale_rest_lengths(draft, before, scaled, stretch)
        if stretch.beyond_opensim:
            message = f"These are scaled with their bodies, which OpenSim omits: {listing(stretch.beyond_opensim)}."
            findings.append(info("scaled_beyond_opensim", message))
        if unscaled := stretch.unscaled():
            message = f"No rule scales the lengths in {listing(unscaled, 40)}. They are kept as they were; check them."
            findings.append(warn("element_not_scaled", message))

    bodies = {body.name: body for body in before.structure.description.bodies}
    growth = {name: 1.0 if preserve_mass_distribution else float(by_body[name].prod()) for name in bodies}
    total = sum(body.mass * growth[name] for name, body in bodies.items())
    if mass is not None and not total:
        raise ModelError("the model has no mass to scale", "Give its bodies masses.", path=draft.paths[0])
    for element in parts.path:
        if element.tag == "Body" and (body := bodies.get(element.name)):
            ratio = growth[body.name] * (1.0 if mass is None else mass / total)
            write_mass(element, body, ratio, inertia_rule(body.inertia, by_body[body.name]))
    return replace(scaled, findings=tuple(findings))


def _checked(model: Model, factors: Mapping[str, ArrayLike]) -> dict[str, Floats]:
    by_body = {name: np.ones(3) for name in (WORLD, *model.body_names)}
    for name, stated in factors.items():
        if name not in (GROUND, *model.body_names):
            raise InputError(f"{name!r} has scale factors, but is no body", suggestion(name, model.body_names))
        factor = as_floats(stated, f"the scale factor of {name!r}")
        if factor.shape not in ((), (3,)) or not ((factor > 1e-6) & (factor < 1e6)).all():
            raise InputError(f"the scale factors of {name!r} are {factor.tolist()}", "Give three positive numbers.")
        by_body[WORLD if name == GROUND else name] = factor * np.ones(3)
    return by_body


def _scale_rest_lengths(draft: Draft, before: Model, scaled: Draft, stretch: Stretch) -> list[Finding]:
    """Each rest length follows the length of its path in the default pose."""
    lengths = []
    for version, model in ((draft, before), (scaled, scaled.model())):
        parts = Parts(version.root)
        owners = [e for e in parts.path if (e.find(*_REST_LENGTHS) or is_muscle(e)) and _has_path(e)]
        paths = [
            replace(path, points=(), wraps=()) if model.structure.blocked.keys() & path.bodies else path
            for path in map(PathReader(parts).read, owners)
        ]
        lengths.append(path_lengths(model, paths, model.default_q))
    for owner, old, new in zip(owners, *lengths, strict=True):
        stretch.handled.update(owner.find_all("default_fiber_length"))  # Only a first guess for a simulation.
        defaults = _MUSCLE_LENGTHS if is_muscle(owner) else dict.fromkeys(_REST_LENGTHS, ())
        for tag in defaults if old > 0 and new > 0 else ():
            stretch.multiply(owner, tag, new / old, defaults[tag])
    findings = approximations(paths)
    if fitted := [str(owner) for owner, path in zip(owners, paths, strict=True) if path.formula]:
        message = (
            f"The paths of {listing(fitted)} are functions that were fitted to the unscaled model. As in OpenSim, "
            "their lengths and moment arms stay as they were."
        )
        findings.append(warn("path_not_scaled", message))
    if lacking := [phrase for path in paths for phrase in path.lacking]:
        message = f"Not supported, and so left out of the path lengths that rescale rest lengths: {listing(lacking)}."
        findings.append(warn("path_unsupported", message))
    return findings


def _has_path(element: Element) -> bool:
    return element.tag in TWO_POINTS or any(e.tag.endswith(("Path", "MusclePointSet")) for e in element.walk())


def write_mass(element: Element, body: Body, ratio: float, inertia: Floats) -> None:
    if ratio == 1 and np.array_equal(inertia, body.inertia):
        return
    set_numbers(element, "mass", [body.mass * ratio])
    if element.find("inertia"):
        set_numbers(element, "inertia", [inertia[index] * ratio for index in _INERTIA.values()])
    for name, index in _INERTIA.items():
        if element.find(f"inertia_{name}"):
            set_numbers(element, f"inertia_{name}", [inertia[index] * ratio])
