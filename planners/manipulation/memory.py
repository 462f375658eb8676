"""Load and store what a character has learned: its roadmap and its attractors. See docs/stored-data.md."""

import zlib
from dataclasses import dataclass, field

import numpy as np

from ..archive import Archive, Unusable, pack
from ..arrays import Floats
from ..body.body import Body
from ..body.coordinates import LEGWORK, NAMES
from ..body.roles import SIDES
from ..body.sampling import with_loads_held
from ..body.space import BodySpace
from ..geometry.rotations import length, transform
from ..geometry.world import Scenery
from ..progress import Progress
from ..repeatable import log
from ..search.experience import Experience, SolvedTask
from ..search.roadmap import Roadmap, RoadmapSettings
from ..search.samplers import SAMPLERS
from .dynamic_roadmap import MAX_NODES, ROADMAP_STEP, DynamicRoadmap, RoadmapSpace
from .swept_cells import PARTS

SURROUNDINGS_SHAPE = (3, 12)  # the shape that `PathQuery.surroundings` gives
BODY_TOLERANCE = 0.002  # metres in an adult within which two bodies count as the same (tuned)
FAR = 1e6  # metres that are stored in place of a bound which is not finite


@dataclass(eq=False)
class RoadmapMemory:
    """A character's stored roadmap, which is loaded on first use, or built then if it is missing or unusable."""

    stored: bytes  # the packed arrays, or nothing
    nodes: int = RoadmapSettings.nodes  # the size of a roadmap that has to be built
    sampler: str = RoadmapSettings.sampler
    seed: int = 0
    messages: list[str] = field(default_factory=list)  # notes for the user
    _open: tuple[DynamicRoadmap, BodySpace] | None = None

    def open(self, space: BodySpace, scenery: Scenery, progress: Progress) -> DynamicRoadmap:
        """Return the roadmap, updated for a space and its scenery."""
        if self._open is None:
            dynamic_roadmap = self._unpacked(space, progress)
            if dynamic_roadmap is None:
                progress.enter("Building the roadmap", 0.3)
                without_touches = space.with_touch_targets(np.empty((0, 3)))
                dynamic_roadmap = DynamicRoadmap.build(
                    without_touches, scenery, self.nodes, self.sampler, self.seed, progress
                )
        else:
            dynamic_roadmap = self._open[0]
        dynamic_roadmap.update(space, scenery)
        self._open = dynamic_roadmap, space
        return dynamic_roadmap

    def copy_for_loaded_body(self, space: BodySpace, scenery: Scenery, progress: Progress) -> Roadmap:
        """Return a copy of the roadmap for a body that holds a prop, or has shaped its hand for one.

        The copy's postures hold the prop as it must be held. The stored roadmap belongs to the bare body, so all of the
        copy's edges are marked for rechecking.
        """
        own = self.open(space.without_loads(), scenery, progress).roadmap
        roadmap = Roadmap(RoadmapSpace(space), with_loads_held(space, own.nodes), own.edges, _ROADMAP_SETTINGS)
        roadmap.states = own.states.copy()
        roadmap.recheck()
        return roadmap

    def packed(self, to_world: Floats, progress: Progress) -> tuple[bytes, int] | None:
        """Return the bytes to store and the number of postures, or None if the roadmap was never opened."""
        if self._open is None:
            return None
        dynamic_roadmap, space = self._open
        roadmap = self._open[0].roadmap
        dynamic_roadmap.refresh_edge_data(space, progress)
        arrays = {
            "nodes": roadmap.nodes,
            "edges": roadmap.edges.astype(np.int32),
            "states": roadmap.states,
            "sweeps": dynamic_roadmap.sweeps,
            "stance": dynamic_roadmap.stance,
            "marks": dynamic_roadmap.checksums,
            "boxes": np.where(np.isfinite(dynamic_roadmap.boxes), dynamic_roadmap.boxes, [[-FAR], [FAR]]),
            "recipe": np.array([self.nodes, list(SAMPLERS).index(self.sampler), self.seed]),
            "hands": _hands(space, roadmap.nodes, to_world),
        }
        return pack(arrays | _body_signature(space.body)), len(roadmap.nodes)

    def _unpacked(self, space: BodySpace, progress: Progress) -> DynamicRoadmap | None:
        """Return the stored roadmap, or None with a message if a new one must be built."""
        if not self.stored:
            self.messages.append("There was no roadmap yet, so one has been built.")
            return None
        try:
            dynamic_roadmap = self._read(Archive(self.stored), space)
        except Unusable as reason:
            self.messages.append(f"The roadmap {reason}, and has been built again.")
            return None
        if not dynamic_roadmap.has_stance_of(space):
            self.messages.append("The roadmap was made for another stance, so it is checked again as it is used.")
        dynamic_roadmap.refresh_edge_data(space, progress)
        return dynamic_roadmap

    def _read(self, archive: Archive, space: BodySpace) -> DynamicRoadmap:
        """Read a roadmap and its build settings from an archive. Raise `Unusable` if it does not suit the space."""
        count, sampler, seed = archive.take("recipe", np.int64, (3,), below=2**63 - 1).tolist()
        if 0 < count <= MAX_NODES and sampler < len(SAMPLERS):
            self.nodes = count
            self.sampler = list(SAMPLERS)[sampler]
            self.seed = seed
        _require_same(archive, space.body)
        nodes = _postures(archive, "nodes", None)
        edges = archive.take("edges", np.int64, (None, 2), below=len(nodes))
        checksums = archive.take("marks", np.int64, (None,))
        roadmap = Roadmap(RoadmapSpace(space), nodes, edges, _ROADMAP_SETTINGS)
        roadmap.states = archive.take("states", np.int8, (len(edges),), below=4)
        sweeps = archive.take("sweeps", np.uint8, (2, 3, PARTS, len(edges)))
        stance = archive.take("stance", float, (None,))
        dynamic_roadmap = DynamicRoadmap(
            roadmap, sweeps, stance, checksums, archive.take("boxes", float, (len(checksums), 2, 3))
        )
        if not len(nodes) or not dynamic_roadmap.fits(space):
            raise Unusable("was made for other joint limits, or for sitting otherwise")
        return dynamic_roadmap


_ROADMAP_SETTINGS = RoadmapSettings(step=ROADMAP_STEP)  # for a roadmap that is loaded or copied


@dataclass(eq=False)
class AttractorMemory:
    """A character's stored attractors, which are loaded on first use, or begun anew if they are unusable."""

    stored: bytes  # the packed arrays, or nothing
    messages: list[str] = field(default_factory=list)  # notes for the user
    _open: tuple[Experience, BodySpace] | None = None

    def open(self, space: BodySpace) -> Experience:
        """Return the solved tasks from which attractors are taken."""
        if self._open is None:
            tasks: list[SolvedTask] = []
            try:
                tasks = self._read(Archive(self.stored), space.body) if self.stored else []
            except Unusable as reason:
                self.messages.append(f"The record of attractors {reason}, and has been begun again.")
            self._open = Experience(tasks), space
        return self._open[0]

    def packed(self, to_world: Floats, progress: Progress) -> tuple[bytes, int] | None:
        """Return the bytes to store and the number of tasks, or None if the attractors were never opened."""
        if self._open is None:
            return None
        tasks = self._open[0].tasks
        space = self._open[1]
        waypoints = np.vstack([np.empty((0, len(NAMES))), *(task.waypoints for task in tasks)])
        arrays = {
            "waypoints": waypoints,
            "counts": np.array([len(task.waypoints) for task in tasks], np.int64),
            "surroundings": np.reshape([task.surroundings for task in tasks], (-1, *SURROUNDINGS_SHAPE)),
            "hands": _hands(space, RoadmapSpace.without_start_blend(waypoints), to_world),
        }
        return pack(arrays | _body_signature(space.body)), len(tasks)

    @staticmethod
    def _read(archive: Archive, body: Body) -> list[SolvedTask]:
        """Read the solved tasks from an archive. Raise `Unusable` if it is damaged or was made for another body."""
        _require_same(archive, body)
        counts = archive.take("counts", np.int64, (None,), below=10_000)
        if (counts < 3).any():
            raise Unusable("was damaged")
        paths = np.split(_postures(archive, "waypoints", counts.sum()), counts.cumsum()[:-1])
        return list(map(SolvedTask, paths, archive.take("surroundings", float, (len(counts), *SURROUNDINGS_SHAPE))))


def _postures(archive: Archive, name: str, count: int | None) -> Floats:
    """Return some stored postures. Those of version 1 lack the `LEGWORK` coordinates, which were all zero."""
    missing = len(LEGWORK) if archive.version == 1 else 0
    return np.pad(archive.take(name, float, (count, len(NAMES) - missing)), ((0, 0), (0, missing)))


def _body_signature(body: Body) -> dict[str, Floats]:
    """Return arrays that tell one body from another, wherever it stands."""
    body = body.bare
    skeleton = body.skeleton
    spheres = body.shapes.spheres
    bones = length(skeleton.rest[:, :, 3] - skeleton.rest[0, :, 3]) / skeleton.size
    extents = np.zeros(len(bones))
    np.maximum.at(extents, body.shapes.joints, (length(spheres[:, :3]) + spheres[:, 3]) / skeleton.size)
    joints = zlib.crc32(" ".join(skeleton.names).encode())
    return {"skeleton": np.array([joints, log(skeleton.size), *bones]), "skin": extents}


def _require_same(archive: Archive, body: Body) -> None:
    """Raise `Unusable` unless an archive was made for this body."""
    reasons = {"skeleton": "was made for another rig", "skin": "was made before the character's skin changed"}
    for name, own in _body_signature(body).items():
        stored = archive.take(name, float, (None,))
        if stored.shape != own.shape or np.abs(stored - own).max() > BODY_TOLERANCE:
            raise Unusable(reasons[name])


def _hands(space: BodySpace, configurations: Floats, to_world: Floats) -> Floats:
    """Return the (n, 2, 3) fingertips of some postures in the world, so that the overlay needs no planner."""
    frames = space.frames(configurations)
    return transform(to_world, np.stack([space.body.fingertip(frames, side) for side in SIDES], 1)).astype(np.float32)
