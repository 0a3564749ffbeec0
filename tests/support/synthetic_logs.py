"""A synthetic six-joint arm, and logs of it whose truth is known."""

import numpy as np

import jointwise as jw

NAMES = [f"j{n}" for n in range(1, 7)]
_LINKS = [  # The joint's place and axis, then the link's mass and mass centre, and the effort limit.
    ("0 0 0.2", "0 0 1", 4.0, "0 0.01 0.05", 200),
    ("0.03 0.1 0.1", "0 1 0", 6.0, "0.2 0.02 0", 200),
    ("0.42 -0.08 0", "0 1 0", 2.5, "0.17 0 0.02", 120),
    ("0.36 0 0.04", "1 0 0", 1.2, "0.02 0.01 0", 40),
    ("0.08 0 0", "0 1 0", 1.0, "0.03 0 0.01", 40),
    ("0.09 0 0", "1 0 0", 0.4, "0.02 0.01 0", 40),
]
DRIVES = {
    "armature": np.array([0.6, 0.7, 0.3, 0.08, 0.07, 0.05]),
    "damping": np.array([4.0, 3.5, 2.0, 0.8, 0.7, 0.5]),
    "damping_backward": np.array([4.6, 3.1, 2.2, 0.9, 0.6, 0.45]),
    "friction": np.array([3.0, 4.0, 2.0, 0.9, 0.8, 0.6]),
    "offset": np.array([0.3, -0.5, 0.2, 0.05, -0.04, 0.02]),
}


def write_arm(folder):
    parts = ['<robot name="synthetic"><link name="l0"/>']
    for n, (place, axis, mass, center, effort) in enumerate(_LINKS, 1):
        moments = " ".join(f'{key}="{mass * k:g}"' for key, k in (("ixx", 0.004), ("iyy", 0.009), ("izz", 0.008)))
        parts.append(
            f'<link name="l{n}"><inertial><origin xyz="{center}"/><mass value="{mass}"/>'
            f'<inertia {moments} ixy="0" ixz="0" iyz="0"/></inertial></link>'
            f'<joint name="j{n}" type="revolute"><parent link="l{n - 1}"/><child link="l{n}"/><origin xyz="{place}"/>'
            f'<axis xyz="{axis}"/><limit lower="-3" upper="3" velocity="4" effort="{effort}"/></joint>'
        )
    parts.append(
        '<link name="tool0"/><joint name="flange" type="fixed"><parent link="l6"/><child link="tool0"/>'
        '<origin xyz="0.06 0 0" rpy="0 1.5707963 0"/></joint></robot>'
    )
    (path := folder / "arm.urdf").write_text("\n".join(parts))
    return path


def stamps(duration=12.0, rate=100, jitter=0.3, seed=0):
    count = round(duration * rate)
    return (np.arange(count) + np.random.default_rng(seed).uniform(0, jitter, count)) / rate


def motion(time, seed=0, pace=1.0):
    """q, v and a of three sines a joint."""
    random = np.random.default_rng(seed)
    rates = pace * random.uniform([[0.5], [1.3], [2.6]], [[1.0], [2.0], [3.4]], (3, 6))
    phases, sizes = rates * time[:, None, None] + random.uniform(0, 6, (3, 6)), np.array([[0.9], [0.45], [0.2]])
    terms = (sizes * np.sin(phases), sizes * rates * np.cos(phases), -sizes * rates**2 * np.sin(phases))
    return tuple(term.sum(axis=1) for term in terms)


def drive_torques(v, a, drives=DRIVES):
    viscous = np.where(v > 0, drives["damping"], drives["damping_backward"]) * v
    return drives["armature"] * a + viscous + drives["friction"] * np.tanh(v / 0.01) + drives["offset"]


def recorded(model, time=None, seed=0, noise=0.01):
    """The signals of a log, with noise on the torques of this share of their size, and an encoder's on q."""
    time, random = stamps(seed=seed) if time is None else time, np.random.default_rng(seed + 100)
    q, v, a = motion(time, seed)
    tau = jw.inverse_dynamics(model, q, v, a) + drive_torques(v, a)
    tau += noise * tau.std(axis=0) * random.normal(size=q.shape)
    return {"time": time, "q": q + 1e-5 * random.normal(size=q.shape), "tau": tau}


def controlled(plant, model, desired, time, late=0):
    """Feed-forward from `model` plus PD, on `plant`, which gets its set points `late` steps late."""
    step, stiffness = time[1] - time[0], np.array([4000, 4000, 2000, 100, 100, 8.0])
    q_d, v_d, a_d = (own[np.maximum(np.arange(len(time)) - late, 0)] for own in desired)
    forward, q, v, rows = jw.inverse_dynamics(model, q_d, v_d, a_d), q_d[0], v_d[0], []
    for n in range(len(time)):
        tau = forward[n] + stiffness * (q_d[n] - q + 0.04 * (v_d[n] - v))
        rows.append((q, tau := np.clip(tau, -model.effort_limit, model.effort_limit)))
        a = jw.forward_dynamics(plant, q, v, tau)
        q, v = q + step * v + step**2 / 2 * a, v + step * a
    return np.moveaxis(np.array(rows), 1, 0)


def columns_of(signals):
    columns = {}
    for kind, values in signals.items():
        if kind.startswith("pose"):
            labels = (name + kind.removeprefix("pose") for name in ("x", "y", "z", "qx", "qy", "qz", "qw"))
            columns |= dict(zip(labels, np.hstack(jw.split_pose(values)).T, strict=True))
        elif np.ndim(values) == 2:
            columns |= {f"{kind}_{name}": own for name, own in zip(NAMES, values.T, strict=True)}
        else:
            columns[kind] = values
    return columns


def write_log(path, columns, separator=","):
    cells = ([str(cell).replace("nan", "") for cell in np.asarray(own).tolist()] for own in columns.values())
    path.write_text("".join(separator.join(row) + "\n" for row in (columns, *zip(*cells, strict=True))), "utf-8")
    return path
