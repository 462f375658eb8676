"""The request to play a clip on a character."""

from dataclasses import astuple, replace
from functools import partial
from typing import Any

import numpy as np

from ...planners.arrays import Floats
from ...planners.body.body import Body
from ...planners.body.load import TIPPED
from ...planners.body.roles import SIDE_WORDS
from ...planners.clips.playing import first_step_on_air, must_be_steadied, play, travel_under
from ...planners.clips.reference_walk import footprints_of
from ...planners.clips.source_clip import SourceClip, UnusableClip
from ...planners.editing.motion_in_scene import Fault, MotionInScene
from ...planners.editing.penetration import penetrations
from ...planners.progress import Progress
from .. import jobs
from ..animation import timeline
from ..clips import building, choice, reading
from ..keying import travel
from ..keying.keys import KeyedBones
from ..results import Played, Take
from ..scene import skins
from ..scene.capture import capture
from ..stored import lookup, properties, records
from ..stored.motion_records import MotionRecord
from .check import CapturedRange
from .context import RequestContext, in_world_terms
from .walk_keys import bends_toes, steps_of, write_roaming

LONGEST = 900.0  # seconds
HITS = "It runs into things {}. The worst: {}. Repair may help."
ON_AIR = "On frame {} it steps where there is no ground. Start it elsewhere, or use Walk To, which plans a route."
IN_PLACE = "The clip runs in place, so it was given the travel that its feet ask for."
BOTH_HELD = "The arms do not play the clip, since both hands hold '{}'. Put it down first to have them move."
LEVEL_HELD = "The {} arm does not play the clip, since what lies on '{}' would fall off. Put it down to have it move."
TIPS = "'{}' tips by up to {:.0f}°, on frame {}, as the clip moves the hand that holds it."


def play_clip(
    character: Any,
    clip: Any,
    *,
    travel: Any = "auto",
    mirror: Any = False,
    seed: Any = 0,
    frame: Any = None,
    obstacles: Any = None,
    exclude: Any = (),
) -> jobs.Request[Take]:
    clip, on = choice.one(clip), lookup.choice(travel, "travel", [name for name, *_ in properties.TRAVELS])
    shown = [part for body in choice.bodies([clip]) for part in skins.attachments(body) if part.users_scene]
    excluded = [*lookup.scene_objects(exclude, "excluded object"), *shown]
    order = RequestContext.of(records.CLIP, character, frame, seed, "auto", obstacles, excluded)
    try:
        return (yield from _play(order, clip.name, _recording(clip, order.armature), on, bool(mirror)))
    except UnusableClip as reason:
        raise lookup.bad(f"The clip '{clip.name}' {reason}.") from None


def _recording(clip: choice.Clip, armature: Any) -> SourceClip:
    found = reading.recordings(clip, armature)
    if len(found) > 1:
        raise UnusableClip(f"has several actions. Choose one of {', '.join(name.partition(': ')[2] for name in found)}")
    (recording,) = found.values()
    if len(recording.poses) * recording.interval > LONGEST:
        raise UnusableClip(f"lasts more than {LONGEST / 60:.0f} minutes")
    return recording


def _play(order: RequestContext, name: str, recording: SourceClip, on: str, mirror: bool) -> jobs.Request[Take]:
    armature = order.armature
    with timeline.visiting(order.start, armature):
        captured = capture(armature, order.selection, 1)
    rig = captured.rig
    travel.checked(armature, KeyedBones.of(armature, rig), on)
    yield jobs.load_kernels
    with in_world_terms(rig):
        planning_scene = yield captured.planning_scene
        playing = yield partial(play, planning_scene, recording, mirror, bends_toes(armature, rig), order.seed)
    frames, last = playing.frames, order.start + len(playing.frames) - 1
    with timeline.visiting(order.start, armature):
        review = CapturedRange(
            capture(armature, order.selection, len(frames) - 1, frames), order.start, frames, [], (), ()
        )
    clip = replace((yield review.clip), body=planning_scene.body)
    unresolved = tuple(review.findings((yield partial(_collisions, clip))))
    messages = [IN_PLACE] * playing.grounding.was_in_place
    messages += [building.RATE.format(name, playing.grounding.rate)] * bool(playing.grounding.rate)
    messages += _told_of_loads(planning_scene.body, frames, order.start)
    if (key := first_step_on_air(playing, clip.world)) is not None:
        messages.append(ON_AIR.format(order.start + key))
    if unresolved:
        count = "once" if len(unresolved) == 1 else f"{len(unresolved)} times"
        messages.append(HITS.format(count, max(unresolved, key=lambda finding: finding.amount)))
    played = (Played(name, order.start, last, mirror),)
    note = MotionRecord(records.CLIP, order.start, last, paths=[], is_cut=playing.ends_moving)
    note.clips = [list(astuple(part)) for part in played]
    take = write_roaming(order, on, captured, frames, travel_under(playing), note, messages)
    steps = steps_of(rig, footprints_of(playing.start, frames, playing.stands), order.start)
    return replace(take, steps=steps, unresolved=unresolved, clips=played)


def _told_of_loads(body: Body, frames: Floats, start: int) -> list[str]:
    """Return a message for each prop that keeps an arm from playing the clip, and for each that the clip tips."""
    messages = []
    for load in body.loads:
        if len(load.sides) > 1:
            messages.append(BOTH_HELD.format(load.name))
        elif must_be_steadied(load):
            messages.append(LEVEL_HELD.format(SIDE_WORDS[load.sides[0]], load.name))
        if (tilts := load.tilts(body.skeleton, frames)).max() > TIPPED:
            messages.append(TIPS.format(load.name, np.degrees(tilts.max()), start + tilts.argmax()))
    return messages


def _collisions(clip: MotionInScene, progress: Progress) -> list[Fault]:
    progress.enter("Checking for collisions", 0.8)
    return penetrations(clip, 0, clip.last, np.ones(len(clip.limbs), bool), progress)
