"""What a character has learned, between its stored bytes and the planners. docs/scripting.md lists the arrays."""

import zlib
from dataclasses import dataclass, field

import numpy as np

from ..archive import Archive, Unusable, pack
from ..arrays import Floats
from ..body.body import Body
from ..body.coordinates import NAMES
from ..body.roles import SIDES
from ..body.sampling import steadied
from ..body.space import BodySpace
from ..geometry.rotations import length, place
from ..geometry.world import Scenery
from ..progress import Progress
from ..repeatable import log
from ..search.experience import Experience, SolvedTask
from ..search.roadmap import Roadmap, RoadmapSettings
from ..search.samplers import SAMPLERS
from .dynamic_roadmap import MOST_NODES, STEP, DynamicRoadmap, RoadmapSpace
from .swept_cells import PARTS

FEELINGS = (3, 12)  # the shape of a task's surroundings
SAME_BODY = 0.002  # metres in an adult
FAR = 1e6  # metres, for a box that is not a number


@dataclass(eq=False)
class RoadmapMemory:
    """Opened when it is first needed, and built then if it must be."""

    stored: bytes
    nodes: int = RoadmapSettings.nodes
    sampler: str = RoadmapSettings.sampler
    seed: int = 0
    messages: list[str] = field(default_factory=list)
    _open: tuple[DynamicRoadmap, BodySpace] | None = None

    def open(self, space: BodySpace, scenery: Scenery, progress: Progress) -> DynamicRoadmap:
        """The map, up to date for this space."""
        if self._open is None:
            reach_map = self._unpacked(space, progress)
            if reach_map is None:
                progress.enter("Building the roadmap", 0.3)
                plain = space.touching(np.empty((0, 3)))
                reach_map = DynamicRoadmap.build(plain, scenery, self.nodes, self.sampler, self.seed, progress)
        else:
            reach_map = self._open[0]
        reach_map.update(space, scenery)
        self._open = reach_map, space
        return reach_map

    def lent(self, space: BodySpace, scenery: Scenery, progress: Progress) -> Roadmap:
        """A copy for a body that holds something, or shapes its hand to. Its postures hold that as it must be held.

        The map itself stays that of the bare body, so all of the copy's edges are in doubt.
        """
        own = self.open(space.unladen(), scenery, progress).roadmap
        roadmap = Roadmap(RoadmapSpace(space), steadied(space, own.nodes), own.edges, _LEARNING)
        roadmap.states = own.states.copy()
        roadmap.recheck()
        return roadmap

    def packed(self, to_world: Floats, progress: Progress) -> tuple[bytes, int] | None:
        """Its bytes and its number of postures, if it was opened."""
        if self._open is None:
            return None
        (reach_map, space), roadmap = self._open, self._open[0].roadmap
        reach_map.catch_up(space, progress)
        arrays = {
            "nodes": roadmap.nodes,
            "edges": roadmap.edges.astype(np.int32),
            "states": roadmap.states,
            "sweeps": reach_map.sweeps,
            "stance": reach_map.stance,
            "marks": reach_map.marks,
            "boxes": np.where(np.isfinite(reach_map.boxes), reach_map.boxes, [[-FAR], [FAR]]),
            "recipe": np.array([self.nodes, list(SAMPLERS).index(self.sampler), self.seed]),
            "hands": _hands(space, roadmap.nodes, to_world),
        }
        return pack(arrays | _likeness(space.body)), len(roadmap.nodes)

    def _unpacked(self, space: BodySpace, progress: Progress) -> DynamicRoadmap | None:
        if not self.stored:
            self.messages.append("There was no roadmap yet, so one has been built.")
            return None
        try:
            reach_map = self._read(Archive(self.stored), space)
        except Unusable as reason:
            self.messages.append(f"The roadmap {reason}, and has been built again.")
            return None
        if not reach_map.stands_as(space):
            self.messages.append("The roadmap was made for another stance, so it is checked again as it is used.")
        reach_map.catch_up(space, progress)
        return reach_map

    def _read(self, archive: Archive, space: BodySpace) -> DynamicRoadmap:
        count, sampler, seed = archive.take("recipe", np.int64, (3,), below=2**63 - 1).tolist()
        if 0 < count <= MOST_NODES and sampler < len(SAMPLERS):
            self.nodes, self.sampler, self.seed = count, list(SAMPLERS)[sampler], seed
        _require_same(archive, space.body)
        nodes = archive.take("nodes", float, (None, len(NAMES)))
        edges = archive.take("edges", np.int64, (None, 2), below=len(nodes))
        marks, roadmap = archive.take("marks", np.int64, (None,)), Roadmap(RoadmapSpace(space), nodes, edges, _LEARNING)
        roadmap.states = archive.take("states", np.int8, (len(edges),), below=4)
        sweeps, stance = (
            archive.take("sweeps", np.uint8, (2, 3, PARTS, len(edges))),
            archive.take("stance", float, (None,)),
        )
        reach_map = DynamicRoadmap(roadmap, sweeps, stance, marks, archive.take("boxes", float, (len(marks), 2, 3)))
        if not len(nodes) or not reach_map.fits(space):
            raise Unusable("was made for other joint limits, or for sitting otherwise")
        return reach_map


_LEARNING = RoadmapSettings(step=STEP)


@dataclass(eq=False)
class AttractorMemory:
    """Opened when it is first needed, and begun anew then if it must be."""

    stored: bytes
    messages: list[str] = field(default_factory=list)
    _open: tuple[Experience, BodySpace] | None = None

    def open(self, space: BodySpace) -> Experience:
        if self._open is None:
            tasks: list[SolvedTask] = []
            try:
                tasks = self._read(Archive(self.stored), space.body) if self.stored else []
            except Unusable as reason:
                self.messages.append(f"The record of attractors {reason}, and has been begun again.")
            self._open = Experience(tasks), space
        return self._open[0]

    def packed(self, to_world: Floats, progress: Progress) -> tuple[bytes, int] | None:
        """Its bytes and its number of tasks, if it was opened."""
        if self._open is None:
            return None
        tasks, space = self._open[0].tasks, self._open[1]
        waypoints = np.vstack([np.empty((0, len(NAMES))), *(task.waypoints for task in tasks)])
        arrays = {
            "waypoints": waypoints,
            "counts": np.array([len(task.waypoints) for task in tasks], np.int64),
            "surroundings": np.reshape([task.surroundings for task in tasks], (-1, *FEELINGS)),
            "hands": _hands(space, RoadmapSpace.plain(waypoints), to_world),
        }
        return pack(arrays | _likeness(space.body)), len(tasks)

    @staticmethod
    def _read(archive: Archive, body: Body) -> list[SolvedTask]:
        _require_same(archive, body)
        counts = archive.take("counts", np.int64, (None,), below=10_000)
        if (counts < 3).any():
            raise Unusable("was damaged")
        paths = np.split(archive.take("waypoints", float, (counts.sum(), len(NAMES))), counts.cumsum()[:-1])
        return list(map(SolvedTask, paths, archive.take("surroundings", float, (len(counts), *FEELINGS))))


def _likeness(body: Body) -> dict[str, Floats]:
    """Enough to tell one body from another, wherever it stands."""
    body = body.bare
    skeleton, spheres = body.skeleton, body.shapes.spheres
    bones = length(skeleton.rest[:, :, 3] - skeleton.rest[0, :, 3]) / skeleton.size
    extents = np.zeros(len(bones))
    np.maximum.at(extents, body.shapes.joints, (length(spheres[:, :3]) + spheres[:, 3]) / skeleton.size)
    joints = zlib.crc32(" ".join(skeleton.names).encode())
    return {"skeleton": np.array([joints, log(skeleton.size), *bones]), "skin": extents}


def _require_same(archive: Archive, body: Body) -> None:
    reasons = {"skeleton": "was made for another rig", "skin": "was made before the character's skin changed"}
    for name, own in _likeness(body).items():
        stored = archive.take(name, float, (None,))
        if stored.shape != own.shape or np.abs(stored - own).max() > SAME_BODY:
            raise Unusable(reasons[name])


def _hands(space: BodySpace, configurations: Floats, to_world: Floats) -> Floats:
    """(n, 2, 3): where the fingertips are in the world, so that the overlay needs no planner."""
    frames = space.frames(configurations)
    return place(to_world, np.stack([space.body.fingertip(frames, side) for side in SIDES], 1)).astype(np.float32)
