"""Keep a character's roadmap and attractors on its object, and hand them to a request."""

from bpy.types import Object

from ...planners.archive import from_text, to_text
from ...planners.geometry import rotations
from ...planners.manipulation.memory import AttractorMemory, RoadmapMemory
from ...planners.manipulation.path_planner import PathPlanner
from ...planners.progress import Progress
from ..stored import settings
from .rig import Rig

Packed = dict[str, tuple[bytes, int]]
"""The data of each thing that was learned and the number of its entries, by the name of its property."""


def path_planner_for(armature: Object, planner: str) -> PathPlanner:
    """Return the path planner for one request. Only the planners that use what was learned are given it."""
    stored = settings.of(armature)
    return PathPlanner(
        planner,
        RoadmapMemory(from_text(stored.roadmap)) if planner == "prm" else None,
        AttractorMemory(from_text(stored.attractors)) if planner == "attractors" else None,
    )


def pack(path_planner: PathPlanner, rig: Rig, progress: Progress) -> Packed:
    """Return what a path planner has learned during a request, in the form that `store` takes."""
    memories = {"roadmap": path_planner.roadmap, "attractors": path_planner.attractors}
    to_world = rotations.affine_inverse(rig.to_plan)
    return {
        name: packed for name, memory in memories.items() if memory and (packed := memory.packed(to_world, progress))
    }


def store(armature: Object, packed: Packed) -> None:
    """Store on a character what its path planner has learned."""
    stored = settings.of(armature)
    for name, (data, count) in packed.items():
        setattr(stored, name, to_text(data))
        setattr(stored, f"{name}_size", count)
