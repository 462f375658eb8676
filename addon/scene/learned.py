"""Keep a character's roadmap and attractors on its object, and hand them to a request."""

from typing import Any

from ...planners.archive import from_text, to_text
from ...planners.geometry import rotations
from ...planners.manipulation.memory import AttractorMemory, RoadmapMemory
from ...planners.manipulation.path_planner import PathPlanner
from ...planners.progress import Progress
from ..stored import settings
from .rig import Rig

Packed = dict[str, tuple[bytes, int]]
"""By the name of its property: what was learned, and how much of it there is."""


def path_planner_for(armature: Any, planner: str) -> PathPlanner:
    """Return the path planner for one request. Only the planners that use what was learned are given it."""
    stored = settings.of(armature)
    return PathPlanner(
        planner,
        RoadmapMemory(from_text(stored.roadmap)) if planner == "prm" else None,
        AttractorMemory(from_text(stored.attractors)) if planner == "attractors" else None,
    )


def pack(router: PathPlanner, rig: Rig, progress: Progress) -> Packed:
    memories = {"roadmap": router.roadmap, "attractors": router.attractors}
    to_world = rotations.affine_inverse(rig.to_plan)
    return {
        name: packed for name, memory in memories.items() if memory and (packed := memory.packed(to_world, progress))
    }


def store(armature: Any, packed: Packed) -> None:
    stored = settings.of(armature)
    for name, (data, count) in packed.items():
        setattr(stored, name, to_text(data))
        setattr(stored, f"{name}_size", count)
