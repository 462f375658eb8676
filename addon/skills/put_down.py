"""Put Down: carry what is held to a place, set it down and let go."""

from dataclasses import fields, replace
from functools import partial

import bpy
import numpy as np
from bpy.types import Object

from ...planners.arrays import Floats
from ...planners.body.prop import Prop
from ...planners.body.roles import SIDE_WORDS
from ...planners.errors import PlanError
from ...planners.geometry import queries
from ...planners.geometry.rotations import Z
from ...planners.geometry.world import World
from ...planners.manipulation.planning_scene import PlanningScene
from ...planners.props.pick_and_place import PickPlaceTask, plan_put_down
from ...planners.props.placements import SUPPORT_TOLERANCE
from ...planners.props.regrasp import NeedsRegrasp
from ...shots.option_types import Thing
from ...shots.skills import PickUp, PutDown
from ...shots.traits import SkillThatWalks
from .. import jobs
from ..animation import timeline
from ..results import Take
from ..scene import props
from ..scene.capture import target_of
from ..scene.rig import Rig
from ..stored import holds, lookup
from ..stored.motion_records import ReleaseRecord
from . import pick_up
from .capturing import standing
from .context import RequestContext
from .plans import Plan, with_fallback
from .prop_plan import checked_place, plan_of_task, require_still, whole_length
from .walk_plan import LONGEST, WalkOptions

REGRASPS = "It sets '{}' down and takes it anew, since the grip that it had does not suit the place."


def plan(character: Thing, options: PutDown) -> jobs.Request[Plan]:
    """Plan a put-down. If the grip does not suit the place, the prop is first set down nearby and taken anew."""
    try:
        return (yield from _in_present_grip(character, options))
    except NeedsRegrasp as needed:
        refusal, spot = needed.refusal, needed.spot

    def refused(_: PlanError) -> jobs.Request[Plan]:
        raise refusal from None

    return (yield from with_fallback(_with_regrasp(character, options, spot), refused))


def _with_regrasp(character: Thing, options: PutDown, spot: Floats) -> jobs.Request[Plan]:
    """Plan three stages: a put-down on a spot of the planners' space, a pick-up for the place, and the put-down."""
    context = RequestContext.of(character, options)
    armature, hold = context.armature, _hold_in(context, options.hand)
    prop, (side,) = hold.prop, hold.sides
    with timeline.visiting(context.start, armature):
        aside = tuple(standing(armature)[0].to_world(spot).tolist())
    shared = {field.name: getattr(options, field.name) for field in fields(SkillThatWalks)}

    def taken_anew(take: Take) -> jobs.Request[Plan]:
        again = PickUp(**shared, prop=prop, hand=side, destination=options.target).but(frame=take.frame_end)
        return replace((yield from pick_up.plan(armature, again)), then=put_in_place)

    def put_in_place(take: Take) -> jobs.Request[Plan]:
        return _in_present_grip(armature, options.but(hand=side, frame=take.frame_end))

    first = yield from _in_present_grip(armature, options.but(target=aside, align=False))
    return replace(first, then=taken_anew, messages=(*first.messages, REGRASPS.format(prop.name)))


def _in_present_grip(character: Thing, options: PutDown) -> jobs.Request[Plan]:
    """Plan a put-down, in the grip that the character has."""
    context, walking = RequestContext.of(character, options), WalkOptions.of(options)
    hold = _hold_in(context, options.hand)
    place = checked_place(options.target, hold.parts, "target", options.align)
    keys = context.keys_until(options.arrive, LONGEST)
    with timeline.visiting(context.start, context.armature):
        rig, start = standing(context.armature)
        there, prop = target_of(place, rig, options.align), props.read_prop(hold.prop, rig, hold)
    foreseen = hold.record.request.destination if hold.record.request else None
    was_foreseen = foreseen == (list(place) if isinstance(place, tuple) else place.name)

    def planned(scene: PlanningScene, _: Rig) -> jobs.Request[tuple[PickPlaceTask, int]]:
        require_still(scene.world, there)
        grip = props.grip_of(hold, prop, scene.body.skeleton, scene.frames)
        query = walking.query(context, rig, None, keys=keys)
        task: PickPlaceTask = yield partial(
            plan_put_down, scene, prop, grip, there, was_foreseen, query, options.approach
        )
        _require_unheld_support(context.armature, scene.world, task.transfer.prop, context.start + task.event)
        return task, task.keys

    captured, task = yield from walking.along(context, rig, np.array([start, there.point]), planned, whole_length(keys))
    release = ReleaseRecord(context.start + task.event, hold.token)
    return (yield from plan_of_task(context, walking, captured, task, release))


def _hold_in(context: RequestContext, hand: str) -> holds.Hold:
    """Return the hold of some hands. With a prop in each and no choice made, it is the one that was picked up last."""
    held = holds.at(context.armature, context.start)
    if found := [hold for hold in held if hand == "auto" or set(hold.sides) >= set("LR" if hand == "both" else hand)]:
        return found[-1]
    name, when = context.armature.name, f"on frame {context.start}"
    if not held:
        raise lookup.bad(f"The hands of '{name}' are empty {when}. Pick something up first.")
    cause = "holds nothing with both hands" if hand == "both" else f"has an empty {SIDE_WORDS[hand]} hand"
    raise lookup.bad(f"'{name}' {cause} {when}. '{held[-1].prop.name}' is in the {SIDE_WORDS[held[-1].sides[0]]}.")


def _require_unheld_support(character: Object, world: World, prop: Prop, frame: int) -> None:
    """Refuse to leave a prop on something that another character carries off, as it would stay in the air."""
    near = world.around(prop.base, prop.solid.radius + SUPPORT_TOLERANCE).static
    hit = queries.first_crossing(near.tree, prop.base + SUPPORT_TOLERANCE * Z, prop.base - SUPPORT_TOLERANCE * Z)
    name = near.name_of(hit.triangle[0]) if hit.found[0] else None
    others = [obj for obj in bpy.context.scene.objects if obj.type == "ARMATURE" and obj != character]
    for hold in (hold for other in others for hold in holds.of(other)):
        if hold.release > frame and name in [part.name for part in holds.parts(hold.prop)]:
            raise lookup.bad(
                f"'{hold.character.name}' has '{hold.prop.name}' from frame {hold.grasp} on, and '{prop.name}' would "
                "not go with it. Clear that character's motion, and plan its Pick Up after this."
            )
