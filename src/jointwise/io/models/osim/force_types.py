"""The types of force whose laws are read."""

THELEN, MILLARD, DE_GROOTE = "Thelen2003Muscle", "Millard2012EquilibriumMuscle", "DeGrooteFregly2016Muscle"
MUSCLES = {  # Each type, and the one whose curves it is given.
    **{f"{THELEN}{end}": THELEN for end in ("", "_Deprecated")},
    **dict.fromkeys((MILLARD, "Millard2012AccelerationMuscle", "RigidTendonMuscle"), MILLARD),
    **{f"{name}Muscle{end}": MILLARD for name in ("Schutte1993", "Delp1990") for end in ("", "_Deprecated")},
    DE_GROOTE: DE_GROOTE,
}
ACTUATORS = (
    "CoordinateActuator",
    "ActivationCoordinateActuator",
    "PointActuator",
    "TorqueActuator",
    "PathActuator",
    "PointToPointActuator",
)
SPRINGS = ("PathSpring", "PointToPointSpring", "Ligament", "Blankevoort1991Ligament")
