"""What the tests of scaling and of muscle paths share."""

import numpy as np

import jointwise as jw

# The generic model, its marker set, the static trial and the subject's mass.
SUBJECTS = {
    "gait2354_walk": ("gait2354_simbody.osim", "gait2354_Scale_MarkerSet.xml", "subject01_static.trc", 72.6),
    "c3d_walk": ("model_generic.osim", "markers.xml", "static.trc", 41.5),
}


def frames(trial, keep):
    return jw.MarkerData(trial.time[keep], trial.names, trial.positions[keep])


def set_pose(peer, state, model, q):
    for name, value in zip(model.all_coordinate_names, jw.all_coordinates(model, q), strict=True):
        coordinate = peer.getCoordinateSet().get(name)
        if not coordinate.getLocked(state):
            coordinate.setValue(state, float(value), False)
    peer.realizePosition(state)


def opensim_lengths(opensim, path, model, poses):
    peer = opensim.Model(str(path))
    state, lengths = peer.initSystem(), []
    for q in poses:
        set_pose(peer, state, model, q)
        lengths.append([peer.getMuscles().get(name).getLength(state) for name in model.muscle_names])
    return np.array(lengths)


def arm(surface="", wraps="", forces="", extra="", defaults=""):
    """A ball-jointed link under a base, with one muscle from the base to the link."""
    axes = "".join(
        f'<TransformAxis name="rotation{n + 1}"><coordinates>q{n}</coordinates><axis>{axis}</axis>'
        '<LinearFunction name="function"><coefficients>1 0</coefficients></LinearFunction></TransformAxis>'
        for n, axis in enumerate(("0 0 1", "1 0 0", "0 1 0"))
    ) + "".join(
        f'<TransformAxis name="translation{n + 1}"><axis>{axis}</axis>'
        '<Constant name="function"><value>0</value></Constant></TransformAxis>'
        for n, axis in enumerate(("1 0 0", "0 1 0", "0 0 1"))
    )
    coordinates = "".join(f'<Coordinate name="q{n}"><range>-4 4</range></Coordinate>' for n in range(3))
    return f"""<?xml version="1.0" encoding="UTF-8" ?>
<OpenSimDocument Version="40000"><Model name="arm">{defaults}
<BodySet name="bodyset"><objects>
<Body name="base"><mass>3</mass><mass_center>0.01 0.1 0</mass_center><inertia>0.03 0.01 0.035 0.001 0 0.002</inertia>
<WrapObjectSet><objects>{surface}</objects></WrapObjectSet></Body>
<Body name="link"><mass>2</mass><mass_center>0 -0.1 0.02</mass_center><inertia>0.02 0.004 0.021 0 0 0</inertia></Body>
</objects></BodySet>
<JointSet name="jointset"><objects>
<WeldJoint name="weld"><socket_parent_frame>/ground</socket_parent_frame>
<socket_child_frame>/bodyset/base</socket_child_frame></WeldJoint>
<CustomJoint name="ball"><socket_parent_frame>seat</socket_parent_frame>
<socket_child_frame>/bodyset/link</socket_child_frame><coordinates>{coordinates}</coordinates>
<frames><PhysicalOffsetFrame name="seat"><socket_parent>/bodyset/base</socket_parent>
<translation>0.004 -0.01 0.002</translation></PhysicalOffsetFrame></frames>
<SpatialTransform>{axes}</SpatialTransform></CustomJoint>
</objects></JointSet>
<ForceSet name="forceset"><objects><Thelen2003Muscle name="muscle">
<GeometryPath name="path"><PathPointSet><objects>
<PathPoint name="a"><socket_parent_frame>/bodyset/base</socket_parent_frame>
<location>0.02 0.15 0.01</location></PathPoint>
<PathPoint name="b"><socket_parent_frame>/bodyset/link</socket_parent_frame>
<location>0.01 -0.14 -0.005</location></PathPoint>
</objects></PathPointSet><PathWrapSet><objects>{wraps}</objects></PathWrapSet></GeometryPath>
<optimal_fiber_length>0.1</optimal_fiber_length>{"" if defaults else "<tendon_slack_length>0.2</tendon_slack_length>"}
</Thelen2003Muscle>{forces}</objects></ForceSet>{extra}
</Model></OpenSimDocument>
"""


def wrapped_arm(kind, size, quadrant="all", method="hybrid", turn="0.2 -0.3 0.1", **more):
    surface = (
        f'<{kind} name="bone"><xyz_body_rotation>{turn}</xyz_body_rotation><translation>0.003 0.002 0</translation>'
        f"<quadrant>{quadrant}</quadrant>{size}</{kind}>"
    )
    wrap = f'<PathWrap name="wrap"><wrap_object>bone</wrap_object><method>{method}</method></PathWrap>'
    return arm(surface, wrap, **more)
