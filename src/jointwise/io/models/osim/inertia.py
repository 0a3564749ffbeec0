"""Writes adjusted masses and mass centres into a model's document."""

from ....model.model import Model
from ...text.xml_draft import set_numbers
from .draft import Draft
from .parts import Parts
from .scaling import write_mass


def with_masses_of(draft: Draft, adjusted: Model) -> Draft:
    """`adjusted` has the draft's bodies. Each inertia follows its mass; all else stays as the file has it."""
    old, new = (
        {body.name: body for body in model.structure.description.bodies}
        for model in (draft.skeleton().model(), adjusted)
    )
    draft = draft.copy()
    for element in Parts(draft.root).path:
        if element.tag == "Body" and (body := old.get(element.name)) and body.mass:
            write_mass(element, body, new[body.name].mass / body.mass, body.inertia)
            if new[body.name].center != body.center:
                set_numbers(element, "mass_center", new[body.name].center)
    return draft
