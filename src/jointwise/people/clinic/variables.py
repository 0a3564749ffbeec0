"""The variables of a clinical gait report, with Plug-in Gait's signs."""

from typing import NamedTuple


class Variable(NamedTuple):
    title: str
    unit: str
    positive: str  # The words at the ends of its axis.
    negative: str
    span: tuple[float, float]  # That of a usual walk, so that pages compare; an axis grows to hold its curves.


# In the order of the grid, by rows: sagittal, frontal and transverse.
ANGLES = {
    "pelvic_tilt": Variable("Pelvic tilt", "°", "Ant", "Post", (-10, 30)),
    "pelvic_obliquity": Variable("Pelvic obliquity", "°", "Up", "Down", (-15, 15)),
    "pelvic_rotation": Variable("Pelvic rotation", "°", "Int", "Ext", (-20, 20)),
    "hip_flexion": Variable("Hip flexion", "°", "Flex", "Ext", (-20, 60)),
    "hip_adduction": Variable("Hip adduction", "°", "Add", "Abd", (-20, 20)),
    "hip_rotation": Variable("Hip rotation", "°", "Int", "Ext", (-30, 30)),
    "knee_flexion": Variable("Knee flexion", "°", "Flex", "Ext", (-20, 80)),
    "knee_varus": Variable("Knee varus", "°", "Var", "Val", (-20, 20)),
    "knee_rotation": Variable("Knee rotation", "°", "Int", "Ext", (-30, 30)),
    "ankle_dorsiflexion": Variable("Ankle dorsiflexion", "°", "Dors", "Plan", (-40, 30)),
    "ankle_inversion": Variable("Ankle inversion", "°", "Inv", "Ev", (-20, 20)),
    "foot_progression": Variable("Foot progression", "°", "Int", "Ext", (-40, 20)),
}
MOMENTS = {
    "hip_extensor": Variable("Hip extensor moment", "N m/kg", "Ext", "Flex", (-1.5, 1.5)),
    "knee_extensor": Variable("Knee extensor moment", "N m/kg", "Ext", "Flex", (-1, 1)),
    "ankle_plantarflexor": Variable("Ankle plantarflexor moment", "N m/kg", "Plan", "Dors", (-0.5, 2)),
    "hip_abductor": Variable("Hip abductor moment", "N m/kg", "Abd", "Add", (-0.5, 1.5)),
    "knee_abductor": Variable("Knee abductor moment", "N m/kg", "Abd", "Add", (-0.5, 1)),
    "ankle_evertor": Variable("Ankle evertor moment", "N m/kg", "Ev", "Inv", (-0.5, 0.5)),
}
POWERS = {
    "hip_power": Variable("Hip power", "W/kg", "Gen", "Abs", (-2, 2)),
    "knee_power": Variable("Knee power", "W/kg", "Gen", "Abs", (-2, 2)),
    "ankle_power": Variable("Ankle power", "W/kg", "Gen", "Abs", (-2, 4)),
}
VARIABLES = ANGLES | MOMENTS | POWERS
# Those of the Gait Profile Score (Baker et al., Gait Posture 30, 2009).
SCORED = tuple(name for name in ANGLES if name not in ("knee_varus", "knee_rotation", "ankle_inversion"))
SIDES = {"r": "Right", "l": "Left"}
