"""Synthetic robots whose fastest motions have closed forms."""

import numpy as np
from synthetic_models import load, urdf, urdf_joint

MASS, LENGTH, INERTIA, G = 2.3, 0.41, 0.057, 9.81
_BODY = (
    '<link name="base"/><link name="body"><inertial><origin xyz="{x} 0 0"/><mass value="{mass}"/>'
    '<inertia ixx="{i}" iyy="{i}" izz="{i}" ixy="0" ixz="0" iyz="0"/></inertial></link>'
)


def one_joint(folder, kind, axis, offset=0.0, mass=MASS, inertia=INERTIA, effort=0):
    inner = f'<axis xyz="{axis}"/><limit lower="-10" upper="10" effort="{effort}" velocity="0"/>'
    joint = urdf_joint("j", kind, "base", "body", inner, origin='xyz="0 0 0"')
    return load(folder, urdf("", _BODY.format(x=offset, mass=mass, i=inertia), joint))


def slider(folder, **options):
    """A mass on a level rail along x."""
    return one_joint(folder, "prismatic", "1 0 0", **options)


def pendulum(folder):
    """Level at q = 0, where holding it takes MASS * G * LENGTH. Its frame "tip" is at the mass."""
    tip = np.eye(4)
    tip[0, 3] = LENGTH
    return one_joint(folder, "revolute", "0 1 0", LENGTH).with_frame("tip", "body", tip)


def chain(folder):
    """Three hinges in general position, with limits that all come into play."""
    joints = (urdf_joint(f"j{b}", "revolute", a, b) for a, b in ("ab", "bc", "cd"))
    return load(folder, urdf("abcd", *joints)).with_limits(velocity=[2, 3, 4], acceleration=20, effort=[90, 60, 25])
