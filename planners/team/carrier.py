"""One member of a team, whose motion is planned phase by phase."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ..arrays import Floats
from ..body.skin import Skin
from ..errors import PlanError, Status
from ..geometry import rotations
from ..geometry.world import Mesh, Mover, Obstacle, World
from ..locomotion.footprints import Footprints
from ..locomotion.walk_query import WalkQuery
from ..manipulation.planning_scene import PlanningScene


@dataclass(frozen=True, eq=False)
class CarryPhase:
    """One stretch of one carrier's motion, such as its walk up to the load or its lift."""

    planning_scene: PlanningScene  # the scene in which the phase begins
    frames: Floats  # (keys, joints, 3, 4); the first is the last of the phase before
    travel: Floats | None = None  # if the carrier walks: (keys, 3, 4) frames along the ground under it


@dataclass(eq=False)
class Carrier:
    """One character of a team, with the phases that have been planned for it so far."""

    name: str
    planning_scene: PlanningScene  # at the start, without the other carriers
    skin: Skin  # weighted by joint
    walk_query: WalkQuery  # how it walks
    eagerness: float = 0.0  # from -1 to 1: how far it is behind the team or ahead of it, in lifting and in stepping
    phases: list[CarryPhase] = field(default_factory=list)
    # Each with the key from which its own keys count.
    prints: list[tuple[int, Footprints]] = field(default_factory=list)

    @property
    def frames(self) -> Floats:
        """Return the (keys, joints, 3, 4) frames of all the phases, or the start pose if there are none yet."""
        first = (self.phases[0].frames[0] if self.phases else self.planning_scene.frames)[None]
        return np.concatenate([first, *(phase.frames[1:] for phase in self.phases)])

    @property
    def key(self) -> int:
        """Return the last key that has been planned."""
        return sum(len(phase.frames) - 1 for phase in self.phases)

    @property
    def travel(self) -> Floats:
        """Return the (keys, 3, 4) frames that go along the ground under the carrier, over all its phases."""
        walks = [phase.travel for phase in self.phases if phase.travel is not None]
        path = [walks[0][:1]]
        for phase in self.phases:
            own = np.repeat(path[-1][-1:], len(phase.frames), axis=0) if phase.travel is None else phase.travel
            path.append(rotations.compose(rotations.compose(own, rotations.inverse(own[0])), path[-1][-1])[1:])
        return np.concatenate(path)

    def scene_now(self, template: PlanningScene) -> PlanningScene:
        """Return the scene at the end of the last phase, with the body and the static scenery of `template`."""
        movers = self.planning_scene.world.after(self.key).movers
        return replace(
            template,
            frames=self.phases[-1].frames[-1],
            previous=None,
            at_rest=False,
            world=replace(template.world, movers=movers),
        )

    def wait_until(self, key: int, template: PlanningScene) -> None:
        """Add a phase in which the carrier holds its pose until a key, unless it has been planned that far."""
        if key > self.key:
            now = self.scene_now(template)
            self.phases.append(CarryPhase(now, np.repeat(now.frames[None], key - self.key + 1, axis=0)))

    def mover(self, count: int) -> Mover:
        """Return the carrier's skin as a moving obstacle for the others. It holds its last pose up to `count` keys."""
        moves = rotations.compose(self.frames, rotations.inverse(self.planning_scene.body.skeleton.rest))
        skin = self.skin
        vertices = np.column_stack([skin.vertices, np.ones(len(skin.vertices))])
        states = []
        for move in moves:
            blended = (skin.weights @ move.reshape(-1, 12)).reshape(-1, 3, 4)
            states.append(Obstacle(self.name, Mesh(np.einsum("vij,vj->vi", blended, vertices), skin.faces), np.eye(4)))
        return Mover(self.name, [*states, *states[-1:] * (count - len(states))])


def with_carriers(world: World, others: Sequence[Carrier]) -> World:
    """Return a world with some carriers as obstacles. Those for whom nothing is planned yet stand still."""
    count = max(*(other.key + 1 for other in others), *(len(mover.states) for mover in world.movers[:1]), 1)
    movers = [Mover(m.name, [*m.states, *list(m.states[-1:]) * (count - len(m.states))]) for m in world.movers]
    standing = [state for other in others if not other.phases for state in other.mover(1).states if state]
    movers += [other.mover(count) for other in others if other.phases]
    return replace(world.with_static(standing) if standing else world, movers=tuple(movers))


class CarrierBlocked(PlanError):
    """A refusal that is caused by one carrier, who may do better at another distance from the load."""

    def __init__(self, name: str, status: Status, text: str, where: Iterable[float] | None) -> None:
        super().__init__(status, text, where)
        self.name = name
