"""Small valid files of every format, all synthetic, each with a job that reads it and uses what it holds."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import trimesh
from synthetic_c3d import write_c3d
from synthetic_models import ANATOMY, ROBOT, SPLINE, Link, osim, osim_set, tag, urdf, urdf_joint

import jointwise as jw
from jointwise.demo.gait import NOISE
from jointwise.people.formats.force_table import read_force_table
from jointwise.people.study.study_file import read_study
from jointwise.robots.formats.tables import read_configurations, read_targets

MESHES = ("stl", "text.stl", "obj", "dae", "ply", "off", "glb")
_HINGE = '<axis xyz="0 1 0"/><limit lower="-3" upper="3" effort="9" velocity="2"/><dynamics damping="0.1"/>'
_ARM = urdf("abc", urdf_joint("j1", "revolute", "a", "b", _HINGE), urdf_joint("j2", "revolute", "b", "c", _HINGE))
_XACRO = '<robot name="r" xmlns:xacro="http://www.ros.org/wiki/xacro">\n{}\n</robot>\n'
_MJCF = """\
<mujoco model="arm"><compiler angle="degree" autolimits="true"/><option gravity="0 0 -9.7"/>
<default><joint damping="0.1" armature="0.01"/></default>
<asset><mesh name="brick" file="brick.stl" scale="1 2 1"/></asset>
<worldbody><geom type="plane" size="1 1 0.1"/>
<body name="a" pos="0 0 1"><freejoint/><geom type="mesh" mesh="brick"/>
<body name="b" pos="0.3 0 0" euler="10 20 30"><joint name="j1" range="-90 90"/><geom type="capsule" size="0.1 0.2"/>
<include file="hand.xml"/></body>
<replicate count="2" offset="0 0.3 0"><body name="leg"><joint name="hip" type="ball"/><geom size="0.1"/></body>
</replicate></body></worldbody>
<equality><joint joint1="j2" joint2="j1" polycoef="0 0.5 0 0 0"/></equality>
<contact><exclude body1="a" body2="c"/></contact>
<actuator><motor joint="j1" gear="20" ctrlrange="-1 1"/></actuator></mujoco>
"""
_HAND = """\
<mujoco><body name="c" pos="0.4 0 0"><joint name="j2" type="slide" axis="1 0 0"/><site name="tip" pos="0.1 0 0"/>
<inertial pos="0 0 0.1" mass="1.5" diaginertia="0.1 0.2 0.25"/><geom type="box" size="0.1 0.1 0.2"/></body></mujoco>
"""
_SETTINGS = """\
forces = "loads.xml"
cutoff = 8.0
start = 0.25
up = "y"
bands = false
loss = "huber"
force_delay = 0.002
correct = ["all"]
[coordinate_tasks]
pelvis_tilt = { weight = 0.01, target = 0.0 }
[priors]
pelvis_list = { sigma = 0.5, mean = 0.0 }
"""
_STUDY = """\
model = "body.osim"
trials = ["{subject}.trc"]
forces = "{folder}/loads.xml"
out = "results"
cutoff = 8
[subjects.walk]
mass = 70.5
static = "static.csv"
[subjects.walk.trial.walk]
start = 0.3
"""
_PLAN = """\
frame = "c"
max_acceleration = 4.0
payload = 0.5
clearance = 0.01
rate = 100
[[obstacles]]
name = "wall"
box = [0.5, 0.04, 0.3]
position = [3.0, 0.0, 0.2]
[[obstacles]]
name = "part"
mesh = "brick.stl"
position = [0.0, 3.0, 0.0]
"""
_ROBOT_FILE = """\
format_version = 1
description = "arm.urdf"
mount = { position = [0.0, 0.0, 0.5], rpy = [0.0, 0.1, 0.0] }
tool = { position = [0.1, 0.0, 0.0], quaternion = [0.0, 0.0, 0.0, 1.0], parent = "c" }
payload = { mass = 1.5, center = [0.0, 0.0, 0.1], inertia = [0.01, 0.01, 0.01] }
joint_offsets = { j1 = 0.01 }
[limits]
velocity = { j1 = 1.5 }
acceleration = 4.0
[drives]
armature = [0.1, 0.2]
"""


@dataclass(frozen=True)
class Sample:
    file: str  # The one to damage.
    job: Callable[[Path], object]  # Takes the folder.
    examples: int = 100  # Fewer where the job is slow.


def _document(kind, *inner, **properties):
    body = "".join(f"<{key}>{value}</{key}>\n" for key, value in properties.items()) + "".join(inner)
    return f'<OpenSimDocument Version="40000">\n<{kind} name="t">\n{body}</{kind}>\n</OpenSimDocument>\n'


def _shaped(*geometries):
    """The arm, with the geometries shared out among its links."""
    text = _ARM
    for n, geometry in enumerate(geometries):
        start = f'<link name="{"abc"[n % 3]}">'
        text = text.replace(
            start, f'{start}<collision><origin xyz="{n} 0 0"/><geometry>{geometry}</geometry></collision>'
        )
    return text


def _muscled():
    points = [
        tag("PathPoint", "p1", socket_parent_frame="/ground", location=(0.1, 0.5, 0)),
        tag("ConditionalPathPoint", "p2", socket_parent_frame="/bodyset/a", location=(0.1, 0, 0), range=(-1, 1),
            socket_coordinate="/jointset/to_a/k"),
        tag("MovingPathPoint", "p3", socket_parent_frame="/bodyset/a", x_location=SPLINE,
            socket_x_coordinate="/jointset/to_a/k"),
    ]  # fmt: skip
    wraps = [tag("PathWrap", name, wrap_object=name, method="hybrid", range=(-1, -1)) for name in ("rod", "egg")]
    path = tag("GeometryPath", "path", osim_set("PathPointSet", points), osim_set("PathWrapSet", wraps))
    lengths = {"optimal_fiber_length": 0.3, "tendon_slack_length": 0.2, "pennation_angle_at_optimal": 0.1}
    forces = [
        tag(kind, kind[:6], path, max_isometric_force=500, **lengths)
        for kind in ("Thelen2003Muscle", "Millard2012EquilibriumMuscle")
    ]
    forces.append(tag("CoordinateActuator", "motor", coordinate="k", optimal_force=10))
    surfaces = [
        tag("WrapCylinder", "rod", radius=0.05, length=0.3, translation=(0.1, 0.25, 0), quadrant="+x"),
        tag("WrapEllipsoid", "egg", dimensions=(0.03, 0.04, 0.05), translation=(0.1, 0.4, 0)),
    ]
    ground = tag("Ground", "ground", osim_set("WrapObjectSet", surfaces))
    return osim(Link("a", "ground", "PinJoint", "k"), forces=forces).replace(tag("Ground", "ground"), ground)


def _write_models(folder):
    brick = trimesh.creation.box((0.2, 0.4, 0.6))
    for kind in MESHES:
        brick.export(folder / f"brick.{kind}", file_type="stl_ascii" if kind == "text.stl" else kind)
    (folder / "arm.urdf").write_text(_ARM, encoding="utf-8")
    poses = jw.forward_kinematics(jw.load_model(folder / "arm.urdf"), [[0.1, 0.2], [0.3, 0.2]], "c")
    rod = urdf_joint("j", "continuous", "a", "b", origin='xyz="${x} 0 ${pi / 4}"')
    old = osim(Link("a", "ground", "FreeJoint", "r1 r2 r3 t1 t2 t3"), Link("b", "a", "PinJoint", "k"), old=True)
    bodies = re.search(r"<BodySet.*</BodySet>", old, re.DOTALL)[0]
    return {
        "anatomy.osim": ANATOMY,
        "old.osim": old.replace(bodies, '<BodySet file="bodies.xml"/>'),
        "bodies.xml": bodies,
        "muscles.osim": _muscled(),
        "robot.urdf": ROBOT,
        "shapes.urdf": _shaped(
            '<box size="0.1 0.2 0.3"/>',
            '<cylinder radius="0.1" length="0.4"/>',
            '<sphere radius="0.2"/>',
            '<mesh filename="brick.stl" scale="1 2 1"/>',
        ),
        **{f"{kind}.urdf": _shaped(f'<mesh filename="brick.{kind}"/>', '<sphere radius="0.2"/>') for kind in MESHES},
        "arm.srdf": '<robot name="test">\n<disable_default_collisions link="c"/>\n<enable_collisions link1="c" '
        'link2="a"/>\n<disable_collisions link1="a" link2="b" reason="Adjacent"/>\n</robot>\n',
        "arm.xacro": _XACRO.format(
            '<xacro:arg name="long" default="true"/>\n<xacro:include filename="parts.xacro"/>\n<link name="a"/>\n'
            '<xacro:property name="x" value="0.5"/>\n<xacro:if value="$(arg long)">\n'
            '<xacro:rod x="${2 * x}"><link name="b"/></xacro:rod></xacro:if>'
        ),
        "parts.xacro": _XACRO.format(
            f'<xacro:macro name="rod" params="x *end">\n<xacro:insert_block name="end"/>\n{rod}</xacro:macro>'
        ),
        "arm.xml": _MJCF,
        "hand.xml": _HAND,
        "robot.toml": _ROBOT_FILE,
        "plan.toml": _PLAN,
        "reach.csv": "x,y,z\n" + "".join(",".join(map(str, pose[:3, 3])) + "\n" for pose in poses),
        "targets.csv": "time,x,y,z (mm),qx,qy,qz,qw\n0,0.1,0.2,300,0,0,0,1\n1.5,0.2,0.2,310,0,0.6,0,0.8\n",
        "log.csv": "time,q_j1,q_j2 (deg),tau_j1,tau_j2,payload\n"
        + "".join(f"{n / 50},{n / 90:.3f},{n * n / 9:.2f},{n % 3}.5,-1.25,0\n" for n in range(30)),
        "emg.csv": "Time (ms),soleus (mV),vastus,note\n" + "".join(f"{n},0.{n}1,-0.0{n},ok\n" for n in range(6)),
        "swing.sto": "inDegrees=no\nendheader\ntime\tk\n" + "".join(f"{n / 50}\t{n / 99:.4f}\n" for n in range(20)),
        "motors.xml": _document(
            "ForceSet", objects=tag("CoordinateActuator", "more", coordinate="k", optimal_force=30)
        ),
        "so.xml": _document(
            "AnalyzeTool",
            osim_set(
                "AnalysisSet", [tag("StaticOptimization", "so", activation_exponent=2, use_muscle_physiology=True)]
            ),
            model_file="muscles.osim",
            coordinates_file="swing.sto",
            replace_force_set="false",
            force_set_files="motors.xml",
            initial_time=0.1,
            final_time=0.3,
        ),
        "joints.csv": "t,q_j1 (deg),q_j2,note\n0,10.5,0.2,start\n0.5,-20,0.25,\n1,30,0.3,end\n",
    }


def _write_trial(folder, gait):
    model, markers = gait.model, gait.walk.markers(0.2 + np.arange(40) / 100, NOISE)
    jw.write_trc(folder / "walk.trc", markers)
    few = jw.MarkerData(markers.time[:4], markers.names[:8], markers.positions[:4, :8])
    jw.write_trc(folder / "few.trc", few)
    forces = jw.read_table(gait.files.forces.with_suffix(".mot"))
    rows = np.flatnonzero((forces.time > 0.1) & (forces.time < 0.7))[::10]
    jw.write_table(folder / "forces.mot", jw.Table(forces.time[rows], forces.names, forces.values[rows], False))
    jw.write_table(folder / "q.mot", jw.coordinates_table(model, markers.time, gait.walk.at(markers.time).q))
    plate = {"USED": 1, "TYPE": [2], "CHANNEL": [[1, 2, 3, 4, 5, 6]], "ORIGIN": [[0.0, 0.0, -40.0]]}
    plate["CORNERS"] = [[[500.0, 500, 0], [0, 500, 0], [0, 0, 0], [500, 0, 0]]]
    parameters = {f"FORCE_PLATFORM:{key}": value for key, value in plate.items()}
    parameters |= {"EVENT:USED": 1, "EVENT:TIMES": [[0.0, 0.02]], "EVENT:LABELS": ["Foot Strike"]}
    analog = np.tile([10.0, 20, -700, 3000, -2000, 500], (4, 2, 1))
    write_c3d(folder / "few.c3d", few.names, 1000 * few.positions, analog, parameters)
    labels = ",".join(f"{name}_{axis} (m)" for name in few.names for axis in "xyz")
    cells = [",".join(f"{x:.4f}" for x in row.flat) for row in few.positions]
    tasks = [tag("IKMarkerTask", None, weight=2).replace(">", f' name="{name}">', 1) for name in markers.names[::2]]
    tasks.append(tag("IKCoordinateTask", "pelvis_tilt", weight=0.1, value_type="manual_value", value=0.1))
    pair = f"<MarkerPair><markers>{markers.names[0]} {markers.names[1]}</markers></MarkerPair>"
    scales = osim_set("BodyScaleSet", ['<BodyScale name="pelvis"><axes>X Y Z</axes></BodyScale>'])
    measured = osim_set("MeasurementSet", [tag("Measurement", "hips", osim_set("MarkerPairSet", [pair]), scales)])
    manual = osim_set("ScaleSet", [tag("Scale", "foot", scales=(1, 1.1, 1), segment="foot_r")])
    static = {"marker_file": "walk.trc", "time_range": (0.2, 0.25)}
    common = {"model_file": "body.osim", "results_directory": "out"}
    stored = json.loads((Path(__file__).parents[1] / "stored/summary_1.json").read_text("utf-8"))
    stored["settings"] |= {"forces": "loads.xml", "start": None, "end": None, "bands": False}
    return {
        "body.osim": gait.files.model.read_text("utf-8"),
        "loads.xml": gait.files.forces.read_text("utf-8").replace("synthetic_forces.mot", "forces.mot"),
        "static.csv": f"time,{labels}\n" + "".join(f"{n / 100},{row}\n" for n, row in enumerate(cells)),
        "vicon.csv": f"Trajectories\n100\n,,{',,,'.join(f'S:{name}' for name in few.names)},,,\n"
        f"Frame,Sub Frame{',X,Y,Z' * 8}\n,{',m' * 24}\n"
        + "".join(f"{n + 1},0,{row}\n" for n, row in enumerate(cells)),
        "sensors.sto": "DataType=Quaternion\nendheader\ntime\tpelvis\tfoot_r\n"
        + "".join(f"0.0{n}\t1,0,0,0\t0.8,0.6,0,0\n" for n in range(3)),
        "markers.xml": _document(
            "MarkerSet",
            objects=tag("Marker", "extra", socket_parent_frame="/bodyset/pelvis", location=(0.1, 0, 0), fixed=True)
            + tag("Marker", "older", body="foot_r", location=(0.1, 0.02, 0)),
        ),
        "ik.xml": _document(
            "InverseKinematicsTool", osim_set("IKTaskSet", tasks), **common, marker_file="walk.trc",
            time_range="0.2 0.3", accuracy=1e-5, constraint_weight="Inf", output_motion_file="ik.mot",
        ),
        "id.xml": _document(
            "InverseDynamicsTool", **common, coordinates_file="q.mot", external_loads_file="loads.xml",
            time_range="0.25 0.5", lowpass_cutoff_frequency_for_coordinates=6, forces_to_exclude="Muscles",
        ),
        "scale.xml": _document(
            "ScaleTool",
            tag("GenericModelMaker", model_file="body.osim", marker_set_file="markers.xml"),
            tag("ModelScaler", None, measured, manual, scaling_order="measurements manualScale", **static)
            .replace("manualscale", "manualScale"),
            tag("MarkerPlacer", None, osim_set("IKTaskSet", tasks), output_model_file="out/scaled.osim", **static),
            mass=70,
        ),
        "rra.xml": _document(
            "RRATool", **common, desired_kinematics_file="q.mot", external_loads_file="loads.xml", initial_time=0.25,
            final_time=0.5, lowpass_cutoff_frequency=6, task_set_file="tasks.xml",
        ),
        "tasks.xml": _document("CMC_TaskSet", objects=tag("CMC_Joint", "pelvis_tilt", weight=(5, 1, 1), on=True)),
        "settings.toml": _SETTINGS,
        "summary.json": json.dumps({key: stored[key] for key in ("format_version", "settings")}, indent=1),
        "study.toml": _STUDY,
    }  # fmt: skip


def write_samples(folder, gait):
    folder.mkdir(parents=True)
    for name, text in (_write_models(folder) | _write_trial(folder, gait)).items():
        (folder / name).write_text(text, encoding="utf-8")
    return folder


def _mechanics(name, folder):
    model = jw.load_model(folder / name)
    q, v = model.default_q, np.ones(model.nv)
    return jw.marker_positions(model, q), jw.inverse_dynamics(model, q, v, v), jw.muscle_lengths(model, q)


def _distances(name, folder, srdf=None):
    model = jw.load_model(folder / name)
    return jw.load_collision_scene(model, srdf and folder / srdf).distances(model.default_q)


def _mjcf(folder):
    return _mechanics("arm.xml", folder), _distances("arm.xml", folder)


def _setup(name, folder):
    if re.search(rb">\s*[/\\]", (folder / name).read_bytes()):
        return None  # Damage has made a path absolute, and results would be written there.
    return jw.run_setup(folder / name)


def _analysis(config, folder):
    return jw.analyze(folder / "body.osim", folder / "walk.trc", config=folder / config).moments.tau


def _plan(folder):
    return jw.plan(folder / "shapes.urdf", folder / "reach.csv", config=folder / "plan.toml").success


def _joints(folder):
    return read_configurations(folder / "joints.csv", jw.load_model(folder / "arm.urdf"), ["j1"], False)[0]


def _read(name, reader):
    return Sample(name, lambda folder: reader(folder / name))


SAMPLES = [
    *(Sample(name, partial(_mechanics, name)) for name in ("anatomy.osim", "old.osim", "robot.urdf")),
    Sample("muscles.osim", lambda folder: (_mechanics("muscles.osim", folder), _setup("so.xml", folder))),
    Sample("bodies.xml", partial(_mechanics, "old.osim")),
    *(Sample(name, partial(_mechanics, "arm.xacro")) for name in ("arm.xacro", "parts.xacro")),
    *(Sample(name, _mjcf, 60) for name in ("arm.xml", "hand.xml")),
    Sample("shapes.urdf", partial(_distances, "shapes.urdf")),
    Sample("arm.srdf", partial(_distances, "shapes.urdf", srdf="arm.srdf"), 60),
    *(Sample(f"brick.{kind}", partial(_distances, f"{kind}.urdf"), 60) for kind in MESHES),
    *(_read(name, jw.read_recording) for name in ("few.trc", "static.csv", "vicon.csv", "few.c3d")),
    _read(
        "q.mot", lambda path: jw.coordinates_from_table(jw.load_model(path.with_name("body.osim")), jw.read_table(path))
    ),
    _read("forces.mot", read_force_table),
    _read("loads.xml", jw.read_external_loads),
    _read("sensors.sto", jw.read_orientations),
    Sample("markers.xml", lambda folder: jw.scale_model(folder / "body.osim", marker_set=folder / "markers.xml"), 40),
    *(Sample(name, partial(_setup, name), 40) for name in ("ik.xml", "id.xml", "scale.xml", "rra.xml")),
    Sample("tasks.xml", partial(_setup, "rra.xml"), 15),
    *(Sample(name, partial(_analysis, name), 30) for name in ("settings.toml", "summary.json")),
    _read("study.toml", read_study),
    _read("robot.toml", jw.load_robot),
    _read("targets.csv", read_targets),
    Sample("plan.toml", _plan, 30),
    Sample("joints.csv", _joints),
    _read("log.csv", lambda path: jw.read_robot_log(path, jw.load_model(path.with_name("arm.urdf")))),
    _read("emg.csv", jw.read_emg),
    *(Sample(name, partial(_setup, "so.xml"), 40) for name in ("so.xml", "motors.xml")),
]
