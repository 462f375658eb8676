"""One of a team, and its part as that is planned stage by stage."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ..arrays import Floats
from ..body.skin import Skin
from ..errors import PlanError, Status
from ..geometry import rotations
from ..geometry.world import Mesh, Mover, Obstacle, World
from ..locomotion.footprints import Footprints
from ..locomotion.walk import WalkQuery
from ..manipulation.planning_scene import PlanningScene


@dataclass(frozen=True, eq=False)
class CarryPhase:
    planning_scene: PlanningScene  # in which it begins
    frames: Floats
    travel: Floats | None = None  # if it walks


@dataclass(eq=False)
class Carrier:
    name: str
    planning_scene: PlanningScene  # at the start, without the others
    skin: Skin  # weighted by joint
    walk_query: WalkQuery  # how it walks
    stages: list[CarryPhase] = field(default_factory=list)
    prints: list[tuple[int, Footprints]] = field(default_factory=list)  # each with the key that it counts from

    @property
    def frames(self) -> Floats:
        first = (self.stages[0].frames[0] if self.stages else self.planning_scene.frames)[None]
        return np.concatenate([first, *(stage.frames[1:] for stage in self.stages)])

    @property
    def key(self) -> int:
        """The last that is planned."""
        return sum(len(stage.frames) - 1 for stage in self.stages)

    @property
    def travel(self) -> Floats:
        """(keys, 3, 4): a frame that goes along the ground under it."""
        walks = [stage.travel for stage in self.stages if stage.travel is not None]
        path = [walks[0][:1]]
        for stage in self.stages:
            own = np.repeat(path[-1][-1:], len(stage.frames), axis=0) if stage.travel is None else stage.travel
            path.append(rotations.chain(rotations.chain(own, rotations.inverse(own[0])), path[-1][-1])[1:])
        return np.concatenate(path)

    def now(self, like: PlanningScene) -> PlanningScene:
        """At rest after its last stage, with the body and the scenery of another situation."""
        movers = self.planning_scene.world.after(self.key).movers
        return replace(
            like,
            frames=self.stages[-1].frames[-1],
            previous=None,
            at_rest=False,
            world=replace(like.world, movers=movers),
        )

    def wait_until(self, key: int, like: PlanningScene) -> None:
        if key > self.key:
            now = self.now(like)
            self.stages.append(CarryPhase(now, np.repeat(now.frames[None], key - self.key + 1, axis=0)))

    def mover(self, count: int) -> Mover:
        """Its skin on some keys, as the others see it."""
        moves, skin = rotations.chain(self.frames, rotations.inverse(self.planning_scene.body.skeleton.rest)), self.skin
        vertices = np.column_stack([skin.vertices, np.ones(len(skin.vertices))])
        states = []
        for move in moves:
            blended = (skin.weights @ move.reshape(-1, 12)).reshape(-1, 3, 4)
            states.append(Obstacle(self.name, Mesh(np.einsum("vij,vj->vi", blended, vertices), skin.faces), np.eye(4)))
        return Mover(self.name, [*states, *states[-1:] * (count - len(states))])


def among(world: World, others: Sequence[Carrier]) -> World:
    """A world with some carriers in it. Those for whom nothing is planned yet stand still."""
    count = max(*(other.key + 1 for other in others), *(len(mover.states) for mover in world.movers[:1]), 1)
    movers = [Mover(m.name, [*m.states, *list(m.states[-1:]) * (count - len(m.states))]) for m in world.movers]
    standing = [state for other in others if not other.stages for state in other.mover(1).states if state]
    movers += [other.mover(count) for other in others if other.stages]
    return replace(world.frozen(standing) if standing else world, movers=tuple(movers))


class CarrierBlocked(PlanError):
    """A refusal that is down to one carrier, who may do better from another distance."""

    def __init__(self, name: str, status: Status, text: str, where: Iterable[float] | None) -> None:
        super().__init__(status, text, where)
        self.name = name
