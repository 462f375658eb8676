"""Each request from end to end: check what was asked, capture, plan, write. See `jobs` for how they are run."""

from functools import partial
from typing import Any

from ..planners.manipulation.memory import RoadmapMemory
from ..planners.manipulation.planning_scene import starting_space
from . import jobs
from .animation import timeline
from .clips.building import build_clips as build_clips
from .crowd.editing import change_detail as change_detail
from .crowd.editing import clear_crowd as clear_crowd
from .crowd.editing import export_tracks as export_tracks
from .crowd.editing import lock_agent as lock_agent
from .crowd.editing import remove_agent as remove_agent
from .crowd.editing import reroute_agent as reroute_agent
from .crowd.editing import update_crowd as update_crowd
from .crowd.flocks import flock as flock
from .crowd.populating import populate as populate
from .crowd.populating import populate_each as populate_each
from .keying.passages import next_frame as next_frame
from .results import RoadmapSummary
from .scene import learned
from .scene.capture import capture, selection_for
from .scene.model import Model, View
from .scene.rig import read_rig
from .sequencing.motions import carry_together as carry_together
from .sequencing.motions import in_between as in_between
from .sequencing.motions import look_at as look_at
from .sequencing.motions import move as move
from .sequencing.motions import pick_up as pick_up
from .sequencing.motions import play_clip as play_clip
from .sequencing.motions import put_down as put_down
from .sequencing.motions import reach as reach
from .sequencing.motions import relax as relax
from .sequencing.motions import wait as wait
from .sequencing.motions import walk as walk
from .shot.director import plan_shot as plan_shot
from .shot.noting import next_grip as next_grip
from .shot.noting import noted as noted
from .shot.noting import update_walk as update_walk
from .skills.check import check as check
from .skills.check import check_with_balance as check_with_balance
from .skills.check import dynamics as dynamics
from .skills.clearance import clearance as clearance
from .skills.context import RequestContext, in_world_terms
from .skills.in_between import poses_around as poses_around
from .skills.repair import repair as repair
from .skills.simplify import simplify_keys as simplify_keys
from .stored import lookup, properties


def build_roadmap(
    character: Any, *, postures: Any, sampler: Any, seed: Any, frame: Any, obstacles: Any = None, exclude: Any = ()
) -> jobs.Request[RoadmapSummary]:
    order = RequestContext.of("roadmap", character, frame, seed, "auto", obstacles, exclude)
    postures = lookup.whole(postures, "postures", 10, properties.MOST_POSTURES)
    sampler = lookup.choice(sampler, "sampler", [name for name, *_ in properties.SAMPLERS])
    memory = order.router.roadmap = RoadmapMemory(b"", postures, sampler, order.seed)
    with timeline.visiting(order.start, order.armature):
        captured = capture(order.armature, order.selection, 0)
    yield jobs.load_kernels
    with in_world_terms(captured.rig):
        space = yield lambda progress: starting_space(captured.planning_scene(progress), progress).unladen()
        roadmap = (yield partial(memory.open, space, captured.world.static)).roadmap
    learned.store(order.armature, (yield partial(learned.pack, order.router, captured.rig)))
    return RoadmapSummary(len(roadmap.nodes), int(roadmap.free.sum()), int(roadmap.blocked.sum()))


def bone_map(character: Any) -> dict[str, str]:
    return read_rig(lookup.character(character)).figure.roles


def model(character: Any, obstacles: Any, exclude: Any) -> jobs.Request[Model]:
    armature = lookup.character(character)
    captured = capture(armature, selection_for(armature, obstacles, exclude), 0)
    yield jobs.load_kernels
    with in_world_terms(captured.rig):
        space = yield lambda progress: starting_space(captured.planning_scene(progress), progress)
    return Model(space, captured.world.static, captured.rig)


def view(character: Any) -> jobs.Request[View]:
    """What the overlay draws. Unlike `model`, it takes a character that is stuck in something."""
    armature = lookup.character(character)
    captured = capture(armature, selection_for(armature, None, ()), 0)
    yield jobs.load_kernels
    planning_scene = yield captured.planning_scene
    tree = yield lambda _: captured.world.static.tree
    return View(captured.rig, planning_scene.body, tree)
