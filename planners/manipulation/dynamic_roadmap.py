"""A character's dynamic roadmap (Kallmann and Matarić, 2004): postures for any start, updated as the scene changes."""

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

ROADMAP_STEP = 0.6  # the roadmap's step, in the space's metric of an adult's metres of skin travel (tuned)
MAX_NODES = 20_000  # nodes beyond which no more paths are learned (tuned)
STANCE_TOLERANCE = 0.004  # metres in an adult, or radians (tuned)


class RoadmapSpace:
    """A body's space with the start pose's blend at zero, so that a posture means the same from any start."""

    def __init__(self, space: BodySpace) -> None:
        self.is_valid = space.is_valid
        self.free_share = space.free_share
        self._space = space
        self.bounds = self.without_start_blend(space.bounds)

    @staticmethod
    def without_start_blend(configurations: Floats) -> Floats:
        """Return a copy of some postures with their `START_BLEND` coordinate at zero."""
        plain = configurations.copy()
        plain[..., START_BLEND] = 0
        return plain

    def sample(self, rng: np.random.Generator, count: int) -> Floats:
        """Return `count` random postures."""
        return self.without_start_blend(self._space.sample(rng, count))

    def embed(self, configurations: Floats) -> Floats:
        """Return points whose Euclidean distances are about how far the skin moves between the postures."""
        return self._space.embed_travel(configurations)


@dataclass(eq=False)
class DynamicRoadmap:
    """A roadmap, with the stance and the obstacles among which its edges were checked."""

    roadmap: Roadmap
    sweeps: Cells  # the workspace cells that the body sweeps along each edge
    stance: Floats  # the numbers that `_stance` gives
    checksums: Ints  # one for each obstacle, from `Scenery.hashes_and_bounds`
    boxes: Floats  # (obstacles, 2, 3) bounds, in the same order
    _wrists: Floats = field(default_factory=lambda: np.empty((0, 2, 3)))  # (nodes, 2, 3) in metres in an adult
    _travel: Floats = field(default_factory=lambda: np.empty((0, 2)))  # (edges, 2) distance that each wrist goes

    @classmethod
    def build(
        cls, space: BodySpace, scenery: Scenery, nodes: int, sampler: str, seed: int, progress: Progress
    ) -> "DynamicRoadmap":
        """Build a roadmap of about `nodes` postures. Refuse if the character has no valid posture to grow it from."""
        roadmap_space = RoadmapSpace(space)
        rng = np.random.default_rng(seed)
        at_ease = sampling.balanced(space, space.coordinates.clamp(sampling.RELAXED_POSTURE[None]))
        roots = np.vstack([at_ease, roadmap_space.without_start_blend(space.start), roadmap_space.sample(rng, 500)])
        if (root := next(filter(space.is_valid, roots), None)) is None:
            raise PlanError("start_blocked", "The character has no room to move here, so there is no roadmap to build.")
        settings = RoadmapSettings(nodes=nodes, step=ROADMAP_STEP, sampler=sampler)
        roadmap = build_roadmap(roadmap_space, root, seed=rng, settings=settings, progress=progress)
        built = cls(roadmap, swept_cells.everywhere(0), _stance(space), *scenery.hashes_and_bounds)
        built.refresh_edge_data(space, progress)
        return built

    def fits(self, space: BodySpace) -> bool:
        """Tell whether most postures are within a space's limits, which differ for a seated character."""
        strays = np.abs(space.coordinates.clamp(self.roadmap.nodes) - self.roadmap.nodes).max(axis=1) > STANCE_TOLERANCE
        return bool(strays.mean() < 0.2)

    def has_stance_of(self, space: BodySpace) -> bool:
        """Tell whether the edges were checked in the stance that a space has."""
        stance = _stance(space)
        return stance.shape == self.stance.shape and bool(np.abs(stance - self.stance).max() < STANCE_TOLERANCE)

    def update(self, space: BodySpace, scenery: Scenery) -> None:
        """Mark for rechecking the free edges that an obstacle has come to, and the blocked edges that one has left.

        If the stance has changed, all edges are marked.
        """
        roadmap = self.roadmap
        checksums, boxes = scenery.hashes_and_bounds
        if not self.has_stance_of(space):
            roadmap.recheck()
            self.sweeps = swept_cells.everywhere(len(roadmap.edges))
            self.stance = _stance(space)
        elif not np.array_equal(checksums, self.checksums):
            grid = self._grid(space)
            old = set(self.checksums.tolist())
            new = set(checksums.tolist())
            come = grid.touched(self.sweeps, boxes[[mark not in old for mark in checksums.tolist()]])
            gone = grid.touched(self.sweeps, self.boxes[[mark not in new for mark in self.checksums.tolist()]])
            roadmap.recheck((come & roadmap.free) | (gone & roadmap.blocked))
        self.checksums = checksums
        self.boxes = boxes

    def learn(self, space: BodySpace, waypoints: Floats, progress: Progress) -> None:
        """Add a solved path's waypoints to the roadmap, unless the roadmap is full."""
        if len(self.roadmap.nodes) < MAX_NODES:
            self.roadmap.learn(RoadmapSpace(space), RoadmapSpace.without_start_blend(waypoints))
        self.refresh_edge_data(space, progress)

    def refresh_edge_data(self, space: BodySpace, progress: Progress) -> None:
        """Compute the swept cells of newly checked edges, and the wrists' travel along all edges."""
        roadmap = self.roadmap
        index = space.body.skeleton.index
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

    def edge_costs(self, busy: Collection[str]) -> Floats:
        """Return each edge's cost, which is how far the wrists of the busy hands travel (Kallmann and others, 2003)."""
        return self._travel.dot([float(side in busy) for side in SIDES])

    def _grid(self, space: BodySpace) -> WorkspaceGrid:
        return WorkspaceGrid(self.stance[:3] * space.size, space.size)


def _stance(space: BodySpace) -> Floats:
    """Return a vector of everything but the scenery that decides which postures are valid.

    Lengths are metres in an adult. The first three numbers are a position, on which the workspace grid is centred.
    """
    mounts = space.stance.linkage.mounts
    origins = mounts[:, :, 3] / space.size
    feet = mounts[[0, *FEET], :, :3]
    return np.concatenate([origins, feet, space.bounds, space.allowed_contacts.unchecked], axis=None)
