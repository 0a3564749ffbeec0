"""Reads a muscle's parameters and curves. What a file leaves out has OpenSim's default."""

import math

import numpy as np

from ....base.errors import JointwiseError
from ....model.forces import muscle_curves as shapes
from ....model.forces.laws import Curves, MuscleLaw
from ...text.xml import Element
from .force_types import DE_GROOTE, MILLARD, MUSCLES, THELEN

# The time constants of activation and deactivation, the fibres' damping, and the least activation.
_DEFAULTS = {THELEN: (0.015, 0.05, 0.0, 0.01), MILLARD: (0.01, 0.04, 0.1, 0.01), DE_GROOTE: (0.015, 0.06, 0.0, 0.0)}


def positive(element: Element, tag: str, default: float, *, or_zero: bool = False) -> float:
    value = element.number(tag, default)
    if value < 0 or (value == 0 and not or_zero):
        raise element.error(f"<{tag}> of {element} is {value:g}", "Give it a positive value.")
    return value


def read_muscle(muscle: Element) -> MuscleLaw:
    family = MUSCLES[muscle.tag]
    activation, deactivation, damping, least = _DEFAULTS[family]
    damping = positive(muscle, "fiber_damping", damping, or_zero=True)
    rigid = muscle.flag("ignore_tendon_compliance", False) or muscle.tag == "RigidTendonMuscle"
    optimal = positive(muscle, "optimal_fiber_length", 0.1)
    pennation = muscle.number("pennation_angle_at_optimal", muscle.number("pennation_angle", 0.0))
    if not 0 <= pennation < math.pi / 2:
        raise muscle.error(f"the pennation angle of {muscle} is {pennation:g}", "Give it in radians, below pi/2.")
    height = optimal * math.sin(pennation)
    steepest = min(positive(muscle, "maximum_pennation_angle", math.acos(0.1)), math.pi / 2)
    shortest = max(height / math.sin(steepest), 0.01 * optimal)
    try:
        with np.errstate(all="ignore"):
            if family == MILLARD:
                curves = _millard(muscle, may_vanish=rigid or damping > 0)
                shortest = max(shortest, optimal * curves.active.breaks[0])
            else:
                curves = _thelen(muscle) if family == THELEN else _de_groote(muscle)
    except JointwiseError:
        raise
    except (ValueError, ArithmeticError):
        raise muscle.error(f"the parameters of {muscle} give no valid force curve", "Correct them.") from None
    lower = max(muscle.number("min_control", 0.0, finite=False), muscle.number("minimum_activation", least), 0.0)
    upper = muscle.number("max_control", 1.0, finite=False)
    if lower > upper or math.isinf(lower):
        raise muscle.error(f"the activation of {muscle} has the empty range {lower:g} to {upper:g}", "Correct it.")
    return MuscleLaw(
        family,
        curves,
        max_force=positive(muscle, "max_isometric_force", 1000.0, or_zero=True),
        optimal_length=optimal,
        slack_length=max(positive(muscle, "tendon_slack_length", 0.2, or_zero=True), 1e-9),
        height=height,
        shortest=shortest,
        max_speed=optimal * positive(muscle, "max_contraction_velocity", muscle.number("Vmax", 10.0)),
        damping=damping,
        activation_time=positive(muscle, "activation_time_constant", activation),
        deactivation_time=positive(muscle, "deactivation_time_constant", deactivation),
        lower=lower,
        upper=upper,
        rigid_tendon=rigid,
    )


def _numbers(element: Element, **defaults: float) -> list[float]:
    return [element.number(tag, default) for tag, default in defaults.items()]


def _thelen(muscle: Element) -> Curves:
    return Curves(
        shapes.thelen_active(positive(muscle, "KshapeActive", 0.45)),
        shapes.thelen_velocity(*_numbers(muscle, Af=0.25, Flen=1.4, fv_linear_extrap_threshold=0.95)),
        shapes.thelen_passive(*_numbers(muscle, FmaxMuscleStrain=0.6, KshapePassive=5.0)),
        shapes.thelen_tendon(positive(muscle, "FmaxTendonStrain", 0.04)),
    )


def _de_groote(muscle: Element) -> Curves:
    passive = shapes.de_groote_passive(positive(muscle, "passive_fiber_strain_at_one_norm_force", 0.6))
    return Curves(
        shapes.de_groote_active(positive(muscle, "active_force_width_scale", 1.0)),
        shapes.de_groote_velocity(),
        shapes.no_force() if muscle.flag("ignore_passive_fiber_force", False) else passive,
        shapes.de_groote_tendon(positive(muscle, "tendon_strain_at_one_norm_force", 0.049)),
    )


def _millard(muscle: Element, may_vanish: bool) -> Curves:
    """With damping or a rigid tendon, OpenSim lets the active curves fall to zero, whatever the file says."""
    active, velocity, passive, tendon = (
        muscle.find(tag) or Element(tag, {}, muscle.path, muscle.line)
        for tag in ("ActiveForceLengthCurve", "ForceVelocityCurve", "FiberForceLengthCurve", "TendonForceLengthCurve")
    )
    kept = 0.0 if may_vanish else 1.0
    lengths = _numbers(
        active,
        min_norm_active_fiber_length=0.4441,
        transition_norm_fiber_length=0.73,
        max_norm_active_fiber_length=1.8123,
    )
    slopes = (
        kept * velocity.number("concentric_slope_at_vmax", 0.0),
        *_numbers(velocity, concentric_slope_near_vmax=0.25, isometric_slope=5.0, eccentric_slope_near_vmax=0.15),
        kept * velocity.number("eccentric_slope_at_vmax", 0.0),
    )
    slack, strain = _numbers(passive, strain_at_zero_force=0.0, strain_at_one_norm_force=0.7)
    stretch = positive(tendon, "strain_at_one_norm_force", 0.049)
    return Curves(
        shapes.millard_active(
            *lengths, active.number("shallow_ascending_slope", 0.8616), kept * active.number("minimum_value", 0.1)
        ),
        shapes.millard_velocity(
            velocity.number("max_eccentric_velocity_force_multiplier", 1.4),
            slopes,
            *_numbers(velocity, concentric_curviness=0.6, eccentric_curviness=0.9),
        ),
        shapes.millard_passive(
            slack,
            strain,
            *_numbers(
                passive, stiffness_at_low_force=0.2, stiffness_at_one_norm_force=2 / (strain - slack), curviness=0.75
            ),
        ),
        shapes.millard_tendon(
            stretch,
            *_numbers(tendon, stiffness_at_one_norm_force=1.375 / stretch, norm_force_at_toe_end=2 / 3, curviness=0.5),
        ),
    )
