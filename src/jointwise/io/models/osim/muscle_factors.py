"""Writes other strengths and lengths for a model's muscles."""

from collections.abc import Mapping

from ....base.arrays import Floats
from ...text.xml_draft import set_numbers
from .components import is_muscle
from .draft import Draft
from .parts import Parts

_DEFAULTS = {"max_isometric_force": 1000.0, "optimal_fiber_length": 0.1, "tendon_slack_length": 0.2}  # OpenSim's.


def with_muscle_factors(draft: Draft, factors: Mapping[str, Floats]) -> Draft:
    """By muscle, the factors on its strength, its fibres' optimal length and its tendon's slack length."""
    draft = draft.copy()
    for muscle in (element for element in Parts(draft.root).path if is_muscle(element) and element.name in factors):
        for (tag, default), factor in zip(_DEFAULTS.items(), factors[muscle.name], strict=True):
            if factor != 1:
                set_numbers(muscle, tag, [muscle.number(tag, default) * factor])
    return draft
