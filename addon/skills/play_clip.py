"""Play Clip: put a clip on a character, from where it stands."""

from dataclasses import astuple, replace
from functools import partial

import numpy as np
from bpy.types import Object

from ...planners.arrays import Floats
from ...planners.body.body import Body
from ...planners.body.load import MAX_TILT
from ...planners.body.roles import SIDE_WORDS
from ...planners.clips.playing import ClipPlayback, first_step_on_air, must_be_steadied, play, travel_under
from ...planners.clips.reference_walk import footprints_of
from ...planners.clips.source_clip import SourceClip, UnusableClip
from ...planners.editing.motion_in_scene import Fault, MotionInScene
from ...planners.editing.penetration import penetrations
from ...planners.manipulation.planning_scene import PlanningScene
from ...planners.progress import Progress
from ...shots.option_types import Thing
from ...shots.skills import PlayClip
from .. import jobs
from ..animation import timeline
from ..clips import building, clip_list, reading
from ..keying import travel
from ..keying.keyed_bones import KeyedBones
from ..results import Played
from ..scene import skins
from ..scene.capture import capture
from ..scene.rig import Rig
from ..stored import lookup
from ..stored.motion_records import MotionRecord
from . import capturing
from .captured_range import CapturedRange
from .capturing import Horizon, bends_toes
from .character_plan import CharacterPlan, PlannedMotion, travelling_poses
from .context import RequestContext
from .plans import Plan
from .walk_plan import steps_of

LONGEST = 900.0  # seconds that a clip may last
HITS = "It runs into things {}. The worst: {}. Repair may help."
ON_AIR = "On frame {} it steps where there is no ground. Start it elsewhere, or use Walk To, which plans a route."
IN_PLACE = "The clip runs in place, so it was given the travel that its feet ask for."
BOTH_HELD = "The arms do not play the clip, since both hands hold '{}'. Put it down first to have them move."
LEVEL_HELD = "The {} arm does not play the clip, since what lies on '{}' would fall off. Put it down to have it move."
TIPS = "'{}' tips by up to {:.0f}°, on frame {}, as the clip moves the hand that holds it."


def plan(character: Thing, options: PlayClip) -> jobs.Request[Plan]:
    """Plan to play a clip. It follows no route, so what it runs into is listed and not refused."""
    clip = clip_list.find_clip(options.clip)
    shown = [
        part for body in clip_list.source_armatures([clip]) for part in skins.attachments(body) if part.users_scene
    ]
    context = RequestContext.of(character, options, exclude=shown)
    try:
        return (yield from _play(context, options, clip.name, _source_clip(clip, context.armature)))
    except UnusableClip as reason:
        raise lookup.bad(f"The clip '{clip.name}' {reason}.") from None


def _source_clip(clip: clip_list.Clip, armature: Object) -> SourceClip:
    """Return the one animation that a clip has."""
    found = reading.source_clips(clip, armature)
    if len(found) > 1:
        raise UnusableClip(f"has several actions. Choose one of {', '.join(name.partition(': ')[2] for name in found)}")
    (source,) = found.values()
    if len(source.poses) * source.interval > LONGEST:
        raise UnusableClip(f"lasts more than {LONGEST / 60:.0f} minutes")
    return source


def _play(context: RequestContext, options: PlayClip, name: str, source: SourceClip) -> jobs.Request[Plan]:
    armature, start = context.armature, context.start

    def planned(scene: PlanningScene, rig: Rig) -> jobs.Request[tuple[tuple[ClipPlayback, Body], int]]:
        travel.resolved(armature, KeyedBones.of(armature, rig), options.travel)
        scene = replace(scene, interval=scene.interval * scene.manner.haste)  # fewer keys play it faster
        found: ClipPlayback = yield partial(
            play, scene, source, options.mirror, bends_toes(armature, rig), options.seed
        )
        return (found, scene.body), len(found.frames)

    captured, (playback, body) = yield from capturing.round_character(context, planned, Horizon(1))
    frames, end = playback.frames, start + len(playback.frames) - 1
    with timeline.visiting(start, armature):
        played = CapturedRange(capture(armature, context.selection, len(frames) - 1, frames), start, frames, [], (), ())
    in_scene = replace((yield played.in_scene), body=body)
    unresolved = tuple(played.findings((yield partial(_collisions, in_scene))))

    messages = [IN_PLACE] if playback.grounded.was_in_place else []
    if playback.grounded.rate:
        messages.append(building.SLOW_MOTION_MESSAGE.format(name, playback.grounded.rate))
    messages += _told_of_loads(body, frames, start)
    if (key := first_step_on_air(playback, in_scene.world)) is not None:
        messages.append(ON_AIR.format(start + key))
    if unresolved:
        count = "once" if len(unresolved) == 1 else f"{len(unresolved)} times"
        messages.append(HITS.format(count, max(unresolved, key=lambda finding: finding.amount)))

    part = Played(name, start, end, options.mirror)
    record = MotionRecord(options.kind, start, end, paths=[], is_cut=playback.ends_moving, clips=[list(astuple(part))])
    poses, _ = travelling_poses(context, captured, frames, travel_under(playback), options.travel)
    motion = yield from PlannedMotion.of(context, poses, [record], lambda _: None)
    steps = steps_of(captured.rig, footprints_of(playback.start, frames, playback.stands), start)
    return replace(CharacterPlan.of(motion, messages=messages), steps=steps, unresolved=unresolved, clips=(part,))


def _told_of_loads(body: Body, frames: Floats, start: int) -> list[str]:
    """Return a message for each prop that keeps an arm from playing the clip, and for each that the clip tips."""
    messages = []
    for load in body.loads:
        if len(load.sides) > 1:
            messages.append(BOTH_HELD.format(load.name))
        elif must_be_steadied(load):
            messages.append(LEVEL_HELD.format(SIDE_WORDS[load.sides[0]], load.name))
        if (tilts := load.tilts(body.skeleton, frames)).max() > MAX_TILT:
            messages.append(TIPS.format(load.name, np.degrees(tilts.max()), start + tilts.argmax()))
    return messages


def _collisions(motion: MotionInScene, progress: Progress) -> list[Fault]:
    progress.enter("Checking for collisions", 0.8)
    return penetrations(motion, 0, motion.last, np.ones(len(motion.limbs), bool), progress)
