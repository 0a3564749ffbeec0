"""A synthetic cart between muscles that pull along its rail, unless they are given a slope."""

import numpy as np
from synthetic_models import osim_set, tag

import jointwise as jw

MASS, FIBRE, SLACK = 4.0, 0.1, 0.2
PULLS = {"strong": (600.0, 1), "weak": (300.0, 1), "back": (500.0, -1)}  # N, and the direction


def cart_text(pulls=PULLS, more=(), limit=1.0, slopes=None):
    def point(name, frame, x, y=0):
        return tag("PathPoint", name, socket_parent_frame=frame, location=(x, y, 0))

    def muscle(name, force, side):
        slope = (slopes or {}).get(name, 0)
        origin = (FIBRE + SLACK) * np.array([side * np.cos(slope), np.sin(slope)])
        points = [point("a", "/ground", *origin), point("b", "/bodyset/cart", 0)]
        return tag(
            "Thelen2003Muscle",
            name,
            tag("GeometryPath", "path", osim_set("PathPointSet", points)),
            max_isometric_force=force,
            optimal_fiber_length=FIBRE,
            tendon_slack_length=SLACK,
            activation_time_constant=0.015,
            deactivation_time_constant=0.05,
        )

    rail = tag(
        "SliderJoint",
        "rail",
        socket_parent_frame="/ground",
        socket_child_frame="/bodyset/cart",
        coordinates=tag("Coordinate", "x", range=(-limit, limit), clamped="true"),
    )
    parts = [
        osim_set("BodySet", [tag("Body", "cart", mass=MASS, mass_center=(0, 0, 0), inertia=(1, 1, 1, 0, 0, 0))]),
        osim_set("JointSet", [rail]),
        osim_set("ForceSet", [*(muscle(name, *own) for name, own in pulls.items()), *more]),
        osim_set("MarkerSet", [tag("Marker", "top", socket_parent_frame="/bodyset/cart", location=(0, 0.1, 0))]),
    ]
    return (
        f'<OpenSimDocument Version="40000">{tag("Model", "cart", *parts, gravity=(0, -9.80665, 0))}</OpenSimDocument>'
    )


def cart(folder, **options):
    (folder / "cart.osim").write_text(cart_text(**options))
    return jw.load_model(folder / "cart.osim")


def cart_moments(time, pull, swing=0.0, hertz=1.5):
    """The cart moves by `swing` sin(2 pi hertz t), against an outer force of -pull. Exact, by Newton's law."""
    rate, count = 2 * np.pi * hertz, len(time)
    q, v = swing * np.sin(rate * time)[:, None], swing * rate * np.cos(rate * time)[:, None]
    pull = np.broadcast_to(pull, count)
    load = jw.Load("cart", np.outer(-pull, [1, 0, 0]), np.zeros((count, 3)), np.zeros(3))
    tau = -MASS * rate**2 * q + pull[:, None]
    valid = np.array([jw.Validity.VALID] * count, dtype=object)
    return jw.JointMoments(time.copy(), ("x",), MASS, q, v, -(rate**2) * q, tau, valid, (load,), ())


def cart_markers(time, x):
    return jw.MarkerData(time, ["top"], np.column_stack([x, np.full(len(x), 0.1), np.zeros(len(x))])[:, None])


def codes(result):
    return {finding.code: finding.message for finding in result.findings}
