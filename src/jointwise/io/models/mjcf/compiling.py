"""Has MuJoCo compile a file, whether or not its meshes and textures are there."""

import re
import threading
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import mujoco

from ....base.errors import FileFormatError

_LOCK = threading.Lock()  # MuJoCo has one handler of warnings for the process.
_STAND_IN = [0.0, 0.0, 0.0, 0.1, 0.0, 0.0, 0.0, 0.1, 0.0, 0.0, 0.0, 0.1]  # A tetrahedron.

Relocation = Callable[[str, list[Path]], Path | None]  # From a mesh's file, and the places where MuJoCo looked.


@dataclass(frozen=True)
class Compilation:
    """Only the meshes that the job needs are read. The others, and all terrain, are stand-ins in `model`."""

    model: mujoco.MjModel
    unweighed: dict[int, str]  # The bodies whose inertia in `model` is void, each with a file that it lacks.
    remarks: list[str]  # MuJoCo's warnings.


def compile_mjcf(
    text: str,
    path: Path,
    needs_mesh: Callable[[mujoco.MjsGeom], bool] | None = None,
    relocate: Relocation = lambda file, tried: None,
) -> Compilation:
    """By default the meshes that give a body its inertia are needed. `relocate` may find one that MuJoCo does not."""
    remarks: list[str] = []
    with _LOCK, warnings.catch_warnings(record=True, action="always") as caught:
        handler = mujoco.get_mju_user_warning()
        mujoco.set_mju_user_warning(remarks.append)  # Otherwise it prints, and writes a log in the working folder.
        try:
            model, unweighed = _compile(text, path, needs_mesh or _gives_inertia, relocate)
        except (ValueError, mujoco.FatalError) as error:
            message = "; ".join([*remarks, *re.sub(r"^(XML )?Error: ", "", str(error).strip()).splitlines()])
            raise FileFormatError(f"MuJoCo refuses the model: {message.rstrip('.')}", path=path) from None
        finally:
            mujoco.set_mju_user_warning(handler)
    return Compilation(model, unweighed, [*remarks, *(str(w.message).splitlines()[0] for w in caught or ())])


def _compile(
    text: str, path: Path, needs_mesh: Callable[[mujoco.MjsGeom], bool], relocate: Relocation
) -> tuple[mujoco.MjModel, dict[int, str]]:
    name = (
        f"{path.absolute()}.xml"  # MuJoCo goes by the suffix. It takes this file from memory, the rest from beside it.
    )
    spec = mujoco.MjSpec.from_file(name, include={name: text.encode()})
    spec.compiler.fusestatic = False  # Fixed bodies stay, as frames.
    _drop_appearance(spec)
    meshed = [geom for geom in spec.geoms if geom.meshname and needs_mesh(geom)]
    needed = {geom.meshname for geom in meshed}
    for mesh in spec.meshes:
        if mesh.file and mesh.name not in needed:
            _stand_in(mesh)
    missing: dict[str, str] = {}
    relocated: set[str] = set()
    while True:
        try:
            model = spec.compile()
            break
        except ValueError as error:  # Only MuJoCo knows where it looks for a file.
            sought = re.search(r"Error opening file '(.*)'", str(error))
            meshes = [m for m in spec.meshes if sought and m.file and Path(m.file).name == Path(sought[1]).name]
            if not sought or not meshes:
                raise
            mesh = max(meshes, key=lambda m: len(m.file) * sought[1].endswith(m.file))
            tried = [path.parent / spec.meshdir, path.parent / sought[1]]
            if mesh.name not in relocated and (found := relocate(mesh.file, tried)):
                relocated.add(mesh.name)
                mesh.file, spec.strippath = str(found), False
            else:
                missing[mesh.name] = Path(mesh.file).name
                _stand_in(mesh)
    unweighed = {geom.parent.id: missing[geom.meshname] for geom in meshed if geom.meshname in missing}
    if unweighed and spec.compiler.settotalmass > 0:  # Every mass was scaled by a factor that is void too.
        unweighed = dict.fromkeys(range(1, model.nbody), next(iter(unweighed.values()))) | unweighed
    return model, unweighed


def _drop_appearance(spec: mujoco.MjSpec) -> None:
    for material in spec.materials:
        material.textures = [""] * len(material.textures)
    for light in spec.lights:
        light.texture = ""
    for element in (*spec.textures, *spec.skins):
        spec.delete(element)
    for terrain in spec.hfields:
        terrain.file, terrain.content_type, terrain.nrow, terrain.ncol = "", "", 2, 2
        terrain.userdata = [0.0, 0.0, 0.0, 1.0]


def _gives_inertia(geom: mujoco.MjsGeom) -> bool:
    body, options = geom.parent, geom.parent.compiler
    rule, (first, last) = mujoco.mjtInertiaFromGeom, options.inertiagrouprange
    from_geoms = options.inertiafromgeom == rule.mjINERTIAFROMGEOM_TRUE or (
        options.inertiafromgeom == rule.mjINERTIAFROMGEOM_AUTO and not body.explicitinertial
    )
    has_mass = geom.mass > 0 or (geom.mass != 0 and geom.density > 0)  # An unstated mass is NaN.
    return body.name != "world" and from_geoms and has_mass and first <= geom.group <= last


def _stand_in(mesh: mujoco.MjsMesh) -> None:
    mesh.file, mesh.content_type, mesh.uservert, mesh.scale = "", "", _STAND_IN, [1.0, 1.0, 1.0]
    mesh.inertia = mujoco.mjtMeshInertia.mjMESH_INERTIA_CONVEX
