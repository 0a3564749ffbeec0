"""Small synthetic models with muscles."""

from dataclasses import replace

import numpy as np
from scaling_cases import arm

import jointwise as jw

THELEN, MILLARD, DE_GROOTE = "Thelen2003Muscle", "Millard2012EquilibriumMuscle", "DeGrooteFregly2016Muscle"


def element(kind, name, **properties):
    return f'<{kind} name="{name}">' + "".join(f"<{k}>{v}</{k}>" for k, v in properties.items()) + f"</{kind}>"


def pulling(kind, name, points, **properties):
    """A force along a path through points, each a body and a location."""
    path = "".join(
        element("PathPoint", f"p{n}", socket_parent_frame=f"/bodyset/{body}", location=" ".join(map(str, location)))
        for n, (body, location) in enumerate(points)
    )
    path = f'<GeometryPath name="path"><PathPointSet><objects>{path}</objects></PathPointSet></GeometryPath>'
    return element(kind, name, **properties).replace(f"</{kind}>", f"{path}</{kind}>")


def load(folder, text):
    (folder / "model.osim").write_text(text, encoding="utf-8")
    return jw.load_model(folder / "model.osim")


def shoulder(kind=THELEN, forces="", extra="", **properties):
    """The ball-jointed link, with eight more muscles round it that cross in pairs."""
    properties = {"optimal_fiber_length": 0.12, "tendon_slack_length": 0.11, "max_isometric_force": 600} | properties
    for n in range(8):
        turn, twist = n // 2 * np.pi / 2, (-1) ** n * 0.8
        ends = (("base", 0.06, 0.1, turn), ("link", 0.04, -0.1, turn + twist))
        points = [(body, (r * np.cos(angle), y, r * np.sin(angle))) for body, r, y, angle in ends]
        forces += pulling(kind, f"m{n}", points, **properties)
    return arm(forces=forces, extra=extra)


def swing(model, scale=1.0):
    """The moments of a gentle motion, times `scale`."""
    time = np.linspace(0, 1, 41)
    q = 0.3 * np.sin(np.outer(time, np.arange(4, 4 + model.nq)) + np.arange(model.nq))
    moments = jw.joint_moments(model, time, q)
    return replace(moments, tau=moments.tau * scale)


def with_leg_muscles(text):
    """The gait demo's model, with a flexor and an extensor at each knee."""
    muscles = "".join(
        pulling(
            THELEN,
            f"{name}_{side}",
            [(f"femur_{side}", (x, -0.2, 0)), (f"femur_{side}", (x, -0.4, 0)), (f"tibia_{side}", (x, -0.15, 0))],
            max_isometric_force=9000,
            optimal_fiber_length=0.25,
            tendon_slack_length=0.13,
        )
        for side in "rl"
        for name, x in (("front", 0.09), ("back", -0.04))
    )
    return text.replace("</Model>", f'<ForceSet name="forceset"><objects>{muscles}</objects></ForceSet></Model>')
