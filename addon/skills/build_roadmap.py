"""Build Roadmap: give a character a roadmap of postures where it stands."""

from functools import partial

from ...planners.manipulation.memory import RoadmapMemory
from ...planners.manipulation.planning_scene import starting_space
from ...shots.edits import BuildRoadmap
from ...shots.option_types import Thing
from .. import jobs
from ..animation import timeline
from ..results import RoadmapSummary
from ..scene import learned
from ..scene.capture import capture
from .context import RequestContext, in_world_terms


def build_roadmap(character: Thing, options: BuildRoadmap) -> jobs.Request[RoadmapSummary]:
    """Build a new roadmap, and store it on the character in place of any that it has."""
    context = RequestContext.of(character, options)
    memory = context.path_planner.roadmap = RoadmapMemory(b"", options.postures, options.sampler, options.seed)
    with timeline.visiting(context.start, context.armature):
        captured = capture(context.armature, context.selection, 0)
    yield jobs.load_kernels
    with in_world_terms(captured.rig):
        space = yield lambda progress: starting_space(captured.planning_scene(progress), progress).without_loads()
        roadmap = (yield partial(memory.open, space, captured.world.static)).roadmap
    learned.store(context.armature, (yield partial(learned.pack, context.path_planner, captured.rig)))
    return RoadmapSummary(len(roadmap.nodes), int(roadmap.free.sum()), int(roadmap.blocked.sum()))
