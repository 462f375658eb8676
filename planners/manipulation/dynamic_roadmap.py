"""A character's dynamic roadmap: postures that do not depend on any start, kept up to date with the scene."""

from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np

from ..arrays import Floats, Ints
from ..body import sampling
from ..body.coordinates import START_BLEND
from ..body.roles import SIDES
from ..body.space import BodySpace
from ..body.stance import FEET
from ..errors import PlanError
from ..geometry.rotations import length
from ..geometry.world import Scenery
from ..progress import Progress
from ..search.roadmap import Roadmap, RoadmapSettings, build_roadmap
from . import swept_cells
from .swept_cells import Cells, WorkspaceGrid

STEP = 0.6
MOST_NODES = 20_000  # it learns no more paths beyond this
SAME_STANCE = 0.004  # metres in an adult, or radians


class RoadmapSpace:
    """A body's space without what is left of its start pose, so that a configuration means the same from any start."""

    def __init__(self, space: BodySpace) -> None:
        self.is_valid, self.free_share, self._space = space.is_valid, space.free_share, space
        self.bounds = self.plain(space.bounds)

    @staticmethod
    def plain(configurations: Floats) -> Floats:
        plain = configurations.copy()
        plain[..., START_BLEND] = 0
        return plain

    def sample(self, rng: np.random.Generator, count: int) -> Floats:
        return self.plain(self._space.sample(rng, count))

    def embed(self, configurations: Floats) -> Floats:
        return self._space.embed_travel(configurations)


@dataclass(eq=False)
class DynamicRoadmap:
    """A roadmap, with the stance and the obstacles among which its edges were checked."""

    roadmap: Roadmap
    sweeps: Cells
    stance: Floats
    marks: Ints  # and boxes, from `Scenery.inventory`
    boxes: Floats
    _wrists: Floats = field(default_factory=lambda: np.empty((0, 2, 3)))
    _travel: Floats = field(default_factory=lambda: np.empty((0, 2)))

    @classmethod
    def build(
        cls, space: BodySpace, scenery: Scenery, nodes: int, sampler: str, seed: int, progress: Progress
    ) -> "DynamicRoadmap":
        postures, rng = RoadmapSpace(space), np.random.default_rng(seed)
        at_ease = sampling.balanced(space, space.coordinates.clamp(sampling.AT_EASE[None]))
        roots = np.vstack([at_ease, postures.plain(space.start), postures.sample(rng, 500)])
        if (root := next(filter(space.is_valid, roots), None)) is None:
            raise PlanError("start_blocked", "The character has no room to move here, so there is no roadmap to build.")
        settings = RoadmapSettings(nodes=nodes, step=STEP, sampler=sampler)
        roadmap = build_roadmap(postures, root, seed=rng, settings=settings, progress=progress)
        built = cls(roadmap, swept_cells.everywhere(0), _stance(space), *scenery.inventory)
        built.catch_up(space, progress)
        return built

    def fits(self, space: BodySpace) -> bool:
        """Whether nearly all of its postures are within this space's limits. A seated character has other ones."""
        strays = np.abs(space.coordinates.clamp(self.roadmap.nodes) - self.roadmap.nodes).max(axis=1) > SAME_STANCE
        return bool(strays.mean() < 0.2)

    def stands_as(self, space: BodySpace) -> bool:
        stance = _stance(space)
        return stance.shape == self.stance.shape and bool(np.abs(stance - self.stance).max() < SAME_STANCE)

    def update(self, space: BodySpace, scenery: Scenery) -> None:
        """Cast doubt on the free edges that an obstacle has come to, and on the blocked ones that one has left."""
        roadmap, (marks, boxes) = self.roadmap, scenery.inventory
        if not self.stands_as(space):
            roadmap.recheck()
            self.sweeps, self.stance = swept_cells.everywhere(len(roadmap.edges)), _stance(space)
        elif not np.array_equal(marks, self.marks):
            grid, old, new = self._grid(space), set(self.marks.tolist()), set(marks.tolist())
            come = grid.touched(self.sweeps, boxes[[mark not in old for mark in marks.tolist()]])
            gone = grid.touched(self.sweeps, self.boxes[[mark not in new for mark in self.marks.tolist()]])
            roadmap.recheck((come & roadmap.free) | (gone & roadmap.blocked))
        self.marks, self.boxes = marks, boxes

    def learn(self, space: BodySpace, waypoints: Floats, progress: Progress) -> None:
        if len(self.roadmap.nodes) < MOST_NODES:
            self.roadmap.learn(RoadmapSpace(space), RoadmapSpace.plain(waypoints))
        self.catch_up(space, progress)

    def catch_up(self, space: BodySpace, progress: Progress) -> None:
        """Sweep the edges that have been checked since the last time, and cost the new ones."""
        roadmap, index = self.roadmap, space.body.skeleton.index
        self.sweeps = np.concatenate(
            [self.sweeps, swept_cells.everywhere(len(roadmap.edges) - self.sweeps.shape[-1])], -1
        )
        due = swept_cells.are_unswept(self.sweeps) & (roadmap.free | roadmap.blocked)
        if due.any():
            self.sweeps[..., due] = self._grid(space).sweep(space, roadmap.nodes[roadmap.edges[due]], progress)
        if len(new := roadmap.nodes[len(self._wrists) :]):
            wrists = space.frames(new)[..., 3][:, [index[f"hand.{side}"] for side in SIDES]]
            self._wrists = np.vstack([self._wrists, wrists / space.size])
        self._travel = length(self._wrists[roadmap.edges[:, 0]] - self._wrists[roadmap.edges[:, 1]])

    def tolls(self, busy: Collection[str]) -> Floats:
        """Kallmann's cost of each edge: how far the wrists of the busy hands travel."""
        return self._travel.dot([float(side in busy) for side in SIDES])

    def _grid(self, space: BodySpace) -> WorkspaceGrid:
        return WorkspaceGrid(self.stance[:3] * space.size, space.size)


def _stance(space: BodySpace) -> Floats:
    """All but the scenery that decides which postures are valid, in an adult's metres. It begins with a place."""
    mounts = space.stance.linkage.mounts
    origins, feet = mounts[:, :, 3] / space.size, mounts[[0, *FEET], :, :3]
    return np.concatenate([origins, feet, space.bounds, space.allowed_contacts.planted], axis=None)
