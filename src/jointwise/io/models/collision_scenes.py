"""Reads the collision shapes of a model of any format."""

from collections.abc import Collection, Iterable
from dataclasses import replace

import numpy as np

from ...base.errors import InputError, JointwiseError, ModelError, listing, suggestion
from ...base.findings import announce, info, warn
from ...base.trial import as_names
from ...collision.parts import axis_of
from ...collision.scene import CollisionScene, Contents, build_scene
from ...model.description import Source
from ...model.model import Model, require_model
from ..text.files import PathLike, as_path
from ..text.xml import parse_xml
from .meshes import MeshFinder
from .packages import Packages, as_folders
from .urdf.shapes import read_urdf_shapes
from .urdf.srdf import read_srdf

_BY_HAND = "Start from CollisionScene(model), and add shapes with `with_shape`."


class NoShapesError(ModelError):
    """The model states no collision shapes, as against shapes that cannot be read."""


def load_collision_scene(
    model: Model,
    srdf: PathLike | None = None,
    packages: Packages = None,
    *,
    skip_links: Iterable[str] = (),
    hollow_links: Iterable[str] = (),
) -> CollisionScene:
    """The collision shapes of the URDF, xacro or MJCF that a model came from. Each object of a mesh is a hull.

    The scene's `findings` name each pair that was left out on a guess.

    Args:
        model: From `load_model`; it may have been edited since.
        srdf: MoveIt's file of the pairs of links not to check. It replaces the guess that adjacent links may touch.
        packages: Folders in which to look for packages and meshes, before those given to `load_model` and those
            above and beside the model's file.
        skip_links: Links whose shapes are not wanted, such as those whose meshes are not at hand. In MJCF, "world"
            stands for the world's own.
        hollow_links: Links of a URDF whose meshes are to collide as their triangles, which is slower.

    Raises:
        InputError: A mesh is missing. The message lists where it was sought.
        FileFormatError: A shape, a mesh or the SRDF is malformed, or a mesh has no volume.
        ModelError: The model has no collision shapes.
    """
    require_model(model)
    source = model.structure.description.source
    if source is None:
        raise NoShapesError(
            "only URDF, xacro and MJCF models bring collision shapes", _BY_HAND, path=model.structure.path
        )
    skipped, known = as_names(skip_links, "skip_links"), (*model.body_names, "world")
    for link in (*skipped, *(hollow := as_names(hollow_links, "hollow_links"))):
        if link not in known:
            raise InputError(f"the model has no link {link!r}", suggestion(link, known))
    finder = MeshFinder(source.path, [*as_folders(packages), *source.packages])
    try:
        contents = _read_shapes(model, source, finder, skipped, hollow)
    except JointwiseError as error:
        error.line = None if source.is_expanded else error.line  # It would be a line of the expanded text.
        raise
    if skipped:
        note = info("links_skipped", f"The shapes of {listing(skipped, 100)} are left out, so nothing can hit them.")
        contents = replace(contents, findings=(*contents.findings, note))
    elif not contents.parts:
        raise NoShapesError("the file has no collision shapes", _BY_HAND, path=source.path)
    if srdf is not None:
        rules, findings = read_srdf(as_path(srdf), model.body_names)
        contents = replace(
            contents,
            rules=(*contents.rules, *rules),
            skips_adjacent=contents.skips_adjacent and not rules,
            findings=(*contents.findings, *findings),
        )
    scene = build_scene(model, contents)
    axes = np.array([axis_of(model, part.body) for part in contents.parts], int)
    if len(set(axes[axes > 0])) > 2 and not axes[scene._pairs].all(axis=1).any():
        note = warn("no_self_collision", "No two moving links are checked against each other.")
        scene = scene._with(findings=(*contents.findings, note))
    announce(scene.findings)
    return scene


def _read_shapes(
    model: Model, source: Source, finder: MeshFinder, skipped: Collection[str], hollow: Collection[str]
) -> Contents:
    top = parse_xml(source.text, source.path)
    if top.tag == "robot":
        return read_urdf_shapes(top, finder, skipped, hollow)
    if hollow:
        raise InputError("the meshes of an MJCF file are hulls, as in MuJoCo", "Leave hollow_links out.")
    from .mjcf.shapes import read_mjcf_shapes

    return read_mjcf_shapes(model, source, finder, skipped)
