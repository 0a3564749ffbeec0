"""A robot as it is set up: its model, drives, tool frame and what it carries."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace

from numpy.typing import ArrayLike

from ...base.errors import InputError
from ...base.findings import Finding
from ...dynamics.loads import Load, pack_loads
from ...model.description import WORLD
from ...model.model import Model, require_model
from .drives import Drives

_TOOL_NAMES = ("tool0", "tcp", "tool", "ee", "eef", "effector", "flange")  # Words in a frame's name, the best first.


@dataclass(frozen=True, eq=False)
class Payload:
    """A rigid load, with the arguments of `Model.with_payload`. Without a `frame` it is held at the robot's.

    Attributes:
        mass: In kg.
        center: (3,), m, in the frame.
        inertia: (3, 3) or its diagonal, kg m^2, about the centre.
        frame: Where it is held; None is the tool.
    """

    mass: float
    center: ArrayLike = (0.0, 0.0, 0.0)
    inertia: ArrayLike = (0.0, 0.0, 0.0)
    frame: str | None = None


class Robot:
    """Get one from `load_robot`, or put one together.

    Attributes:
        model: The arm, without the payload.
        loaded: The same with the payload, for dynamics.
        drives: By default those that the model states.
        frame: The tool frame; by default the end of the longest chain of joints.
        payload: What it carries, if anything.
        held: The parts that a program has grasped, each with its frame.
        loads: Constant external loads.
        findings: What was guessed or repaired at load.
    """

    def __init__(
        self,
        model: Model,
        drives: Drives | None = None,
        *,
        frame: str | None = None,
        payload: Payload | None = None,
        held: Iterable[Payload] = (),
        loads: Iterable[Load] = (),
        findings: Iterable[Finding] | None = None,
    ) -> None:
        require_model(model)
        self.model = self.loaded = model
        self.drives = Drives(model) if drives is None else drives
        if not isinstance(self.drives, Drives) or self.drives.names != model.velocity_names:
            raise InputError("the drives are not those of this model", "Pass jointwise.Drives(model, ...).")
        self.frame = tip_frame(model) if frame is None else frame
        model.structure.frame(self.frame)
        if not isinstance(payload, Payload | None):
            raise InputError(f"the payload is a {type(payload).__name__}", "Pass a jointwise.Payload.")
        self.payload = payload and replace(payload, frame=payload.frame or self.frame)
        self.held = tuple(held)
        for load in filter(None, (payload, *self.held)):
            self.loaded = self.loaded.with_payload(load.frame or self.frame, load.mass, load.center, load.inertia)
        self.loads = tuple(loads)
        pack_loads(model, self.loads)
        self.findings = model.findings if findings is None else tuple(findings)

    def __repr__(self) -> str:
        return f"<Robot {self.model.name!r}: {self.model.nv} drives, tool frame {self.frame!r}>"

    def _with(self, **changes: object) -> "Robot":
        parts = {key: value for key, value in vars(self).items() if key != "loaded"}
        return Robot(**parts | changes)  # type: ignore[arg-type]


def as_robot(robot: Robot | Model) -> Robot:
    return robot if isinstance(robot, Robot) else Robot(robot)


def tip_frame(model: Model) -> str:
    """The frame at the end of the longest chain of joints. Where that forks, as into fingers, the one before."""
    chains: dict[str, tuple[str, ...]] = {WORLD: ()}
    depth = {WORLD: 0}
    for joint in model.structure.joints:
        chains[joint.child] = chains[joint.parent] + (joint.name,) * bool(joint.velocity_names)
        depth[joint.child] = depth[joint.parent] + 1
    distinct = set(chains.values())
    chain = max(chains.values(), key=len)
    forks = Counter(path[:-1] for path in distinct if path)
    chain = next((chain[:n] for n in range(max(3, len(chain) - 3), len(chain)) if forks[chain[:n]] > 1), chain)

    def rank(name: str, body: str) -> tuple[int, int]:
        words = name.casefold().replace("-", "_").split("_")
        known = next((index for index, word in enumerate(_TOOL_NAMES) if word in words), len(_TOOL_NAMES))
        return known, -depth[body] - (name != body)

    frames = model.structure.compiled.frames[: len(model.frame_names)]
    return min((f for f in frames if chains[f.body] == chain), key=lambda f: rank(f.name, f.body)).name
