"""Inverse dynamics where the contact forces are not known: M a + c + g - J^T loads = tau + J^T contacts + loop_tau."""

import warnings
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from ...base.arrays import Flags, Floats, broadcast_batches, freeze
from ...base.errors import InputError, require_choice, suggestion
from ...base.findings import JointwiseWarning
from ...base.trial import as_names
from ...kinematics.closures import closure_jacobian
from ...model.model import Model, require_model
from ..loads import Load
from .contacts import FlatContact, Patch, PointContact, finite_dynamics, place
from .distribution import ROUNDING, Distribution, NotConvergedError
from .failures import ContactStatus, Failure, explain
from .touching import idle_contacts

_WEIGHTS = {"force": (1.0, 1e-3), "torque": (1e-2, 1.0)}  # Of contact forces and of torques; the lesser breaks ties.
_OPEN = 1e-3  # m; and the share of a loop's velocity or acceleration that may go to opening it


@dataclass(frozen=True, eq=False)
class ContactDynamics:
    """Torques and contact forces, all NaN in a sample that is not solved. Contacts are in the order given.

    Attributes:
        status: (...), ContactStatus.
        reason: (...), str: what cannot be met, and where; empty if solved.
        overloaded: (..., nv): the joints to blame, for the statuses TORQUE and UNBALANCED.
        tau: (..., nv), N m or N; 0 at a free base and at passive joints.
        loop_tau: (..., nv): what the closed loops supply.
        frames: Of the contacts.
        force: (..., contacts, 3), N, on the model, in the world.
        point: (..., contacts, 3), m, in the world: the centre of pressure.
        torque: (..., contacts, 3), N m, in the world, about that point.
        normal_force: (..., contacts), N: the margin to pulling.
        friction_margin: (..., contacts), N: friction times the normal force, less the tangential force.
        support_margin: (..., contacts), m, from `point` to the nearest edge; NaN for a point, or without load.
        torque_margin: (..., nv): the effort limit less |tau|; infinite where none applies.
    """

    status: Any
    reason: Any
    overloaded: Flags
    tau: Floats
    loop_tau: Floats
    frames: tuple[str, ...]
    force: Floats
    point: Floats
    torque: Floats
    normal_force: Floats
    friction_margin: Floats
    support_margin: Floats
    torque_margin: Floats

    def __post_init__(self) -> None:
        freeze(self)

    @property
    def success(self) -> Any:
        """(...), bool."""
        return self.status == ContactStatus.SOLVED

    @property
    def loads(self) -> tuple[Load, ...]:
        """The contact forces, as `inverse_dynamics` and `forward_dynamics` take them."""
        return tuple(
            Load(frame, self.force[..., n, :], self.torque[..., n, :], self.point[..., n, :])
            for n, frame in enumerate(self.frames)
        )


def contact_dynamics(
    model: Model,
    q: ArrayLike,
    v: ArrayLike,
    a: ArrayLike,
    contacts: Iterable[PointContact | FlatContact] = (),
    loads: Iterable[Load] = (),
    *,
    passive: Iterable[str] = (),
    minimize: Literal["force", "torque"] = "force",
) -> ContactDynamics:
    """Find joint torques and contact forces that produce a motion, or the condition that rules it out.

    Contacts push and never pull, within their friction cones and support polygons. Torques stay within
    `model.effort_limit`. Nothing drives a free base. Closed loops and locks carry any force. Check `success`.

    Args:
        q: (..., nq); v and a are (..., nv). They are taken as given.
        contacts: Where forces of unknown size act. On a free body, one that moves or is in the air carries none,
            unless its `active` says so.
        loads: The known ones.
        passive: Those of `model.velocity_names` that have no drive.
        minimize: Which of the possible solutions to give: that with the least sum of squared contact forces, which
            spreads the load, or of squared torques, which leans on the contacts as far as friction allows.

    Raises:
        InputError: A number is not finite, a shape or a name does not match the model, or a contact is degenerate.
    """
    require_model(model)
    model.structure.require_constraints("resolving contact forces")
    require_choice(minimize, tuple(_WEIGHTS), "quantity to minimize")
    q, v, a, need = finite_dynamics(model, q, v, a, loads)
    contacts = list(contacts) if isinstance(contacts, Iterable) else [contacts]
    patches = [place(model, q, contact) for contact in contacts]
    _batch_shape(need, patches)
    remarks = np.array("", object)
    if model.structure.angles.root and any(contact.active is None for contact in contacts):
        for n, (is_up, is_moving) in enumerate(idle_contacts(model, q, v, patches)):
            if contacts[n].active is None:
                patches[n] = replace(patches[n], active=~(is_up | is_moving))
                words = (f"; {patches[n].frame} {state}, and carries no load" for state in ("is in the air", "moves"))
                remarks = remarks + np.select([is_up, is_moving], list(words), "").astype(object)
    found = share_load(model, need, patches, loop_directions(model, q, v, a), passive, minimize)
    return replace(found, reason=np.where(found.success, "", found.reason + remarks).astype(object)[()])


def _batch_shape(need: Floats, patches: list[Patch]) -> tuple[int, ...]:
    shapes = {f"normal {n}": patch.axes.shape[:-2] for n, patch in enumerate(patches)}
    shapes |= {f"active {n}": patch.active.shape for n, patch in enumerate(patches)}
    return broadcast_batches(motion=need.shape[:-1], **shapes)


def share_load(
    model: Model,
    need: Floats,
    patches: list[Patch],
    loops: Floats,
    passive: Iterable[str] = (),
    minimize: str = "force",
    explains: bool = True,
) -> ContactDynamics:
    """`need` is what joints, contacts and loops must give together. Unexplained, every failure is NOT_CONVERGED."""
    shape = _batch_shape(need, patches)
    need, patches = np.broadcast_to(need, (*shape, model.nv)), [_broadcast(patch, shape) for patch in patches]
    loops = np.broadcast_to(loops, (*shape, *loops.shape[-2:]))
    limit, driven = _limits(model, passive)
    force_weight, torque_weight = _WEIGHTS[minimize]
    scale = np.maximum(np.abs(need).max(axis=-1, initial=1e-6), model.total_mass * np.linalg.norm(model.gravity))

    status, reason = np.empty(shape, dtype=object), np.empty(shape, dtype=object)
    overloaded = np.zeros(need.shape, dtype=bool)
    tau, loop_tau = np.full((2, *need.shape), np.nan)
    forces = [np.full(patch.points.shape, np.nan) for patch in patches]
    for n in np.ndindex(shape):
        touching = [patch for patch in patches if patch.active[n]]
        effect = np.hstack([np.empty((model.nv, 0)), *(patch.effect(n) for patch in touching)])
        friction = np.array([patch.friction for patch in touching for _ in patch.points[n]])
        count = effect.shape[1]
        problem = Distribution(
            need[n],
            effect,
            friction,
            limit,
            np.full(count, force_weight),
            np.where(driven, torque_weight, 0.0),
            scale[n],
        ).with_free(loops[n], 1e-5 * torque_weight)
        x = _solve(model, problem, touching, n, explains)
        if isinstance(x, Failure):
            status[n], reason[n], overloaded[n] = x.status, x.reason, x.overloaded
            continue
        status[n], reason[n] = ContactStatus.SOLVED, ""
        tau[n], loop_tau[n] = np.where(limit > 0, need[n] - problem.effect @ x, 0.0), loops[n] @ x[count:]
        each = iter(x[:count].reshape(-1, 3))
        for patch, on_patch in zip(patches, forces, strict=True):
            on_patch[n] = [next(each) for _ in on_patch[n]] if patch.active[n] else 0.0

    vectors, margins = np.empty((3, *shape, len(patches), 3)), np.empty((3, *shape, len(patches)))
    for k, (patch, on_patch) in enumerate(zip(patches, forces, strict=True)):
        vectors[..., k, :] = patch.resultant(on_patch)
        margins[..., k] = _margins(patch, on_patch.sum(axis=-2), vectors[1, ..., k, :], ROUNDING * scale)
    if len(patches) > 1 and not model.structure.angles.root and _hangs_by_its_base(patches, margins[0], scale):
        message = (
            "The model's base is fixed to the world and bears all of its weight, so the contacts bear none. "
            "For a robot that stands free, use load_model(path, floating=True)."
        )
        warnings.warn(message, JointwiseWarning, stacklevel=3)
    torque_margin = np.maximum(np.where(driven, limit, np.inf) - np.abs(tau), 0.0)
    frames = tuple(patch.frame for patch in patches)
    (force, point, torque), (normal, grip, support) = vectors, margins
    return ContactDynamics(
        status[()],
        reason[()],
        overloaded,
        tau,
        loop_tau,
        frames,
        force,
        point,
        torque,
        normal,
        grip,
        support,
        torque_margin,
    )


def _solve(
    model: Model, problem: Distribution, touching: list[Patch], n: tuple[int, ...], explains: bool
) -> Floats | Failure:
    with suppress(NotConvergedError):  # Without its weights, the problem may still be shown to have no solution.
        if (x := problem.solve()) is not None:
            return x
    if not explains:
        return Failure(ContactStatus.NOT_CONVERGED, "")
    tippable = [patch for patch in touching if model.structure.angles.root or len(patch.points[n]) > 1]
    couples = np.vstack([np.empty((0, model.nv)), *(patch.jacobian[n][3:] for patch in tippable)]).T
    try:
        return explain(model, problem, couples, [patch.frame for patch in touching])
    except NotConvergedError:
        return Failure(ContactStatus.NOT_CONVERGED, "not converged: the motion may be at the very edge of the possible")


def _hangs_by_its_base(patches: list[Patch], normal_force: Floats, scale: Floats) -> bool:
    """Whether the contacts touch without load, and are on limbs that share no joint, as feet are."""
    moves = np.array([patch.jacobian.any(axis=tuple(range(patch.jacobian.ndim - 1))) for patch in patches])
    on_limbs = moves.any() and not moves.all(axis=0).any()
    touches = any(patch.active.any() for patch in patches)
    return bool(on_limbs and touches and (normal_force <= 0.01 * scale[..., None]).all())


def _broadcast(patch: Patch, shape: tuple[int, ...]) -> Patch:
    arrays = {}
    for name, own_axes in (("points", 2), ("axes", 2), ("active", 0), ("origin", 1), ("jacobian", 2)):
        array = getattr(patch, name)
        arrays[name] = np.broadcast_to(array, shape + array.shape[array.ndim - own_axes :])
    return replace(patch, **arrays)  # type: ignore[arg-type]


def _limits(model: Model, passive: Iterable[str]) -> tuple[Floats, Flags]:
    """The bound on each entry of tau, and whether a drive supplies it."""
    passive = as_names([passive] if isinstance(passive, str) else passive, "passive coordinate")
    for name in passive:
        if name not in model.velocity_names:
            raise InputError(f"passive names {name!r}, which the model lacks", suggestion(name, model.velocity_names))
    base = np.isin(model.velocity_names, list(model.structure.angles.root)) & np.isinf(model.effort_limit)
    limit = np.where(base | np.isin(model.velocity_names, passive), 0.0, model.effort_limit)
    locked = np.isin(model.velocity_names, model.locked_names)
    return np.where(locked, np.inf, limit), ~locked & (limit > 0)


def loop_directions(model: Model, q: Floats, v: Floats, a: Floats) -> Floats:
    """(..., nv, k): orthonormal generalised forces that the closed loops can supply; the spare columns are zero."""
    if not model.structure.description.closures:
        return np.empty((model.nv, 0))
    rows, rates = closure_jacobian(model, q), closure_jacobian(model, q, v)
    opens = False
    for terms in ([rows * v[..., None, :]], [rows * a[..., None, :], rates * v[..., None, :]]):
        size = np.asarray(sum(np.abs(term).sum(axis=-1) for term in terms)).max(axis=-1, keepdims=True)
        opens |= bool((np.abs(sum(term.sum(axis=-1) for term in terms)) > _OPEN * size + 1e-9).any())
    for n, closure in enumerate(model.structure.description.closures):
        first = len(model.frame_names) + 2 * n
        gap = model.structure.tree.pose(q, first) - model.structure.tree.pose(q, first + 1)
        opens |= bool((np.abs(gap if closure.is_weld else gap[..., 3]) > _OPEN).any())
    if opens:
        message = "q, v or a does not keep the model's loops closed, so the torques are for a motion it cannot make."
        warnings.warn(message, JointwiseWarning, stacklevel=3)
    _, values, right = np.linalg.svd(rows, full_matrices=False)
    # A loop that is open by a hair must not gain one more direction to push in.
    return (right * (values > 1e-4 * values[..., :1] + 1e-12)[..., None]).swapaxes(-1, -2)


def _margins(patch: Patch, force: Floats, center: Floats, rounding: Floats) -> Floats:
    """To pulling, slipping and tipping, from the resultant along `patch.axes`. Only rounding takes them below 0."""
    normal, shear = force[..., 2], np.hypot(force[..., 0], force[..., 1])
    grip = patch.friction * normal if patch.friction < np.inf else np.inf
    inset = patch.inset(center) if patch.points.shape[-2] > 1 else np.nan
    return np.maximum([normal, grip - shear, np.where(normal > rounding, inset, np.nan)], 0.0)
