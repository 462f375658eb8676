"""Every request that the API and the operators make, in one place. It loads numpy, so they get it from `loader`."""

from .clips.building import build_clips
from .crowd.editing import (
    change_detail,
    clear_crowd,
    export_tracks,
    lock_agent,
    remove_agent,
    reroute_agent,
    update_crowd,
)
from .crowd.flocks import flock
from .crowd.populating import populate, populate_each
from .keying.comparing import show as compare
from .scene.body_parts import mark_body_part, reset_body_parts, soft_share
from .shot.immediate import clear
from .shot.planning import plan_shot
from .shot.prepared import (
    drop_polish,
    mute_polish,
    next_frame,
    next_grip,
    perform,
    perform_as_step,
    push_to_nla,
    repair,
    shot,
    simplify,
    step_start,
    update_walk,
)
from .shot.versions import keep_version, remove_version, switch_version
from .skills.build_roadmap import build_roadmap
from .skills.check import check, check_with_balance, dynamics
from .skills.clearance import clearance
from .skills.in_between import poses_around
from .skills.inspecting import bone_map, model, view
from .skills.marking_parts import find_moving_parts, forget_moving_parts, mark_moving_part, moving_parts
from .skills.seats import seats, seats_to_show

__all__ = [
    "bone_map",
    "build_clips",
    "build_roadmap",
    "change_detail",
    "check",
    "check_with_balance",
    "clear",
    "clear_crowd",
    "clearance",
    "compare",
    "drop_polish",
    "dynamics",
    "export_tracks",
    "find_moving_parts",
    "flock",
    "forget_moving_parts",
    "keep_version",
    "lock_agent",
    "mark_body_part",
    "mark_moving_part",
    "model",
    "moving_parts",
    "mute_polish",
    "next_frame",
    "next_grip",
    "perform",
    "perform_as_step",
    "plan_shot",
    "populate",
    "populate_each",
    "poses_around",
    "push_to_nla",
    "remove_agent",
    "remove_version",
    "repair",
    "reroute_agent",
    "reset_body_parts",
    "seats",
    "seats_to_show",
    "shot",
    "simplify",
    "soft_share",
    "step_start",
    "switch_version",
    "update_crowd",
    "update_walk",
    "view",
]
