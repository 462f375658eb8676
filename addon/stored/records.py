"""Read and write the record of a take, which says what was planned and how to restore the user's animation.

A *take* is an action that Waypose has written. Its record is a custom property of that action, so undo, saving and
appending all keep the two together. This module imports no numpy.
"""

import json
import math
from dataclasses import dataclass, field, replace
from typing import Any

import bpy
from bpy.types import Action, AnimData, NlaStrip, NlaTrack, Object

from ...planners.errors import PlanError
from .motion_records import MotionRecord, from_json, to_json
from .properties import has_custom

# Version 1 lacks `edits`, `passages`, `resumed` and `horizon`, and version 2 lacks `switches` and `fresh_start`. They
# are read with their defaults. Before version 4, a step's checksum of the rig also covered the default joint limits.
FORMAT = 4

# The custom properties of a take.
RECORD = "waypose"  # its `Record`, as JSON
ORIGINAL = "waypose_original"  # the user's action, which the take replaced
BEFORE = "waypose_before"  # a copy of the take from before it was repaired, until anything else changes it
DIGEST = "waypose_digest"  # a checksum of the keys on each frame, which shows where the user has edited them
WRITTEN = "waypose_written"  # a copy of the keys as Waypose left them, against which the user's changes are measured
LAID = "waypose_laid"  # the polish that is laid on each step
PASSAGE = "waypose_passage_"  # followed by a passage's number: the action that has that passage's keys
SHELVED = "waypose_shelved"  # only on a copy that a kept version has put away: the name of what it is a copy of

OBJECT = ""  # stands for the object itself where a bone's name is expected

# The kinds of motion that other code must tell apart: values of `MotionRecord.kind`.
WALK = "walk"
CLIP = "play_clip"
CARRY_TOGETHER = "carry_together"
MOVE = "move"  # an object is moved as a whole
ROLL = "roll"  # a wheel of a moved object steers and rolls
RIDE = "ride"  # an object goes along with the moved object that it lies on
LINGERING = "lingering"  # only fills time, as until a shot ends, and makes way for any other motion
OWN_KEYS = "own_keys"  # a passage of the user's own keys plays
IN_BETWEEN = "in_between"
REPAIR = "repair"
LAYER = "layer"
AT_A_SEAT = ("sit", "lie_down", "stand_up")
AT_A_PART = ("open", "close")
PATCHES = (IN_BETWEEN, REPAIR, LAYER)
"""The kinds of motion that change only some bones of the existing keys, and count as a part of those afterwards."""


@dataclass
class Passage:
    """A stored stretch of the user's own keys, which can play between or after planned motions.

    Its fields are the file format.
    """

    number: int
    # The range of frames that it covers, as it was keyed. None means that it has no limit on that side.
    start: int | None
    stop: int | None
    # The range of frames that must all play. Both are None if the passage is not protected.
    first: int | None
    last: int | None
    is_edited: bool  # the user has keyed in it, so it holds more than their action does
    step: int | None = None  # the uid of its step in the shot

    @property
    def span(self) -> tuple[float, float]:
        """The frames `start` and `stop`, with infinity where there is no limit."""
        return -math.inf if self.start is None else self.start, math.inf if self.stop is None else self.stop


@dataclass
class Record:
    """All that is known about one take. It is stored as JSON, so its fields are the file format."""

    slot: str  # the identifier of the slot that played in the user's action
    playback: dict[str, Any]  # the blend type, influence and extrapolation with which that action played
    had_animation: bool  # the object had animation data before the take
    # By bone and by transform property: the values that the take's first keys replaced.
    pose: dict[str, dict[str, list[float]]] = field(default_factory=dict)
    motions: list[MotionRecord] = field(default_factory=list)  # in the order of their starts
    ranged: bool = False  # the take plays only over its own frames, and the NLA stack plays outside them
    checksum: int | None = None  # a checksum of the take's keys as Waypose left them
    edited: bool = False  # the user has changed those keys at some time
    # The first and the last frame of each run that the user has changed, and of which no passage has a copy.
    edits: list[list[int]] = field(default_factory=list)
    passages: list[Passage] = field(default_factory=list)  # the newest last
    resumed: int | None = None  # the frame from which the user's own animation plays on, after the last motion
    horizon: int | None = None  # the frame up to which curves that never ended have been written out
    switches: dict[str, float] = field(default_factory=dict)  # by data path: the value before the take first keyed it
    fresh_start: int | None = None  # the frame from which the user's action and NLA strips have been set aside
    version: int = FORMAT

    @property
    def until(self) -> int | None:
        """The last frame that Waypose keyed, apart from patches. Keys after it are the user's."""
        return max((motion.until for motion in self.motions if motion.kind not in PATCHES), default=None)

    @property
    def has_travelled(self) -> bool:
        """Whether a motion has taken the character away from where the user's own animation has it."""
        return any(motion.kind in (WALK, CLIP, CARRY_TOGETHER, *AT_A_PART) for motion in self.motions)

    def passage(self, number: int | None) -> Passage:
        """Return the passage that has a number. It must exist."""
        return next(passage for passage in self.passages if passage.number == number)

    def pending(self) -> list[Passage]:
        """Return the protected passages that no motion plays, in the order of their frames."""
        playing = {motion.passage for motion in self.motions if motion.kind == OWN_KEYS}
        waiting = [passage for passage in self.passages if passage.first is not None and passage.number not in playing]
        return sorted(waiting, key=lambda passage: passage.span)

    def follows(self, motion: MotionRecord) -> bool:
        """Tell whether a motion is followed by another of the same step."""
        return motion.step is not None and any(m.step == motion.step and m.end > motion.end for m in self.motions)

    def displace_own_keys(self, frame: int) -> None:
        """Note that the user's keys after a frame no longer play. Their passages wait to be played again."""
        self.motions = [m for m in self.motions if m.kind != OWN_KEYS or m.start < frame]
        self.resumed = None

    def forget_edits(self, first: float, last: float) -> None:
        """Take a range of frames out of `edits`."""
        parts = (part for a, b in self.edits for part in ((a, min(b, first - 1)), (max(a, last + 1), b)))
        self.edits = [[int(a), int(b)] for a, b in parts if a <= b]

    def add(self, new: MotionRecord, keeps_later: bool = False) -> None:
        """Add a motion, and shorten the earlier motions that it cuts into.

        Later motions are dropped, unless `keeps_later` keeps those that start after its last key. A patch shortens
        nothing, and only replaces the patches of its own kind that it covers. Layers are never replaced.
        """
        start, until = new.start, new.until
        if new.kind in PATCHES:
            is_covered = (m.kind == new.kind != LAYER and start <= m.start <= m.end <= until for m in self.motions)
            kept = [m for m, is_dropped in zip(self.motions, is_covered, strict=True) if not is_dropped]
        else:
            earlier = (m for m in self.motions if m.start < start)
            kept = [
                replace(m, end=min(m.end, start), until=min(m.until, start), is_cut=m.end > start or m.is_cut)
                for m in earlier
            ]
            kept += [m for m in self.motions if m.start >= until and keeps_later]
            self.resumed = self.resumed if keeps_later else None
        self.motions = sorted([*kept, new], key=lambda motion: motion.start)


def is_take(action: Action | None) -> bool:
    """Tell whether Waypose has written an action."""
    return action is not None and has_custom(action, RECORD)


def active(obj: Object) -> Action | None:
    """Return the take that is an object's active action, or None."""
    action = obj.animation_data.action if obj.animation_data else None
    return action if is_take(action) else None


def take_of(obj: Object) -> Action:
    """Return the active take of an object that is known to have one."""
    take = active(obj)
    assert take is not None, f"'{obj.name}' plays no take."
    return take


def record_of(take: Action) -> Record:
    """Return a new copy of a take's record, or refuse one that is damaged or too new. Use `save` to store changes."""
    try:
        stored = json.loads(take[RECORD])
        if stored["version"] <= FORMAT:
            passages = [Passage(**passage) for passage in stored.get("passages", ())]
            planned = [from_json(motion) for motion in stored["motions"]]
            for motion in planned if stored["version"] < 4 else ():  # the checksum is taken anew as the file opens
                motion.basis = motion.basis and replace(motion.basis, rig=0)
            return Record(**stored | {"motions": planned, "passages": passages, "version": FORMAT})
    except (TypeError, ValueError, KeyError):
        raise PlanError("bad_input", f"The record in the take '{take.name}' is damaged. Unlink that action.") from None
    raise PlanError("bad_input", f"The take '{take.name}' was made by a newer Waypose. Update the extension.")


def save(take: Action, record: Record) -> None:
    """Store a record in its take."""
    stored = vars(record) | {"passages": list(map(vars, record.passages))}
    take[RECORD] = json.dumps(stored, default=to_json, separators=(",", ":"))


def can_be_compared(take: Action) -> bool:
    """Tell whether a take's last change was a repair, so that the animation from before it can be shown."""
    return has_custom(take, BEFORE) or {motion.kind for motion in record_of(take).motions} == {REPAIR}


def pushed(obj: Object) -> list[tuple[NlaTrack, NlaStrip]]:
    """Return each NLA strip of an object that plays a take, with its track, from the bottom up."""
    tracks = obj.animation_data.nla_tracks if obj.animation_data else ()
    return [(track, strip) for track in tracks for strip in track.strips if is_take(strip.action)]


def is_mixed(animation: AnimData | None) -> bool:
    """Tell whether an active action is mixed into what lies under it, and so does not replace that."""
    if animation is None:
        return False
    return bool(animation.action and (animation.action_blend_type != "REPLACE" or animation.action_influence < 1))


def liftable(obj: Object) -> tuple[NlaTrack, NlaStrip] | None:
    """Return the track and the strip of the pushed take in which an object's motion can be planned again, or None.

    That is its last take, if the strip plays it as it was keyed, and the user has not keyed on from its end.
    """
    if active(obj) or not (found := pushed(obj)):
        return None
    (track, strip), animation = found[-1], obj.animation_data
    is_as_keyed = abs(strip.frame_start - strip.action_frame_start) < 0.01 and (strip.scale, strip.repeat) == (1, 1)
    is_alone = len(track.strips) == 1 and strip.blend_type == "REPLACE" and not (strip.use_reverse or strip.mute)
    plays = animation.use_nla and not track.mute and not any(other.is_solo for other in animation.nla_tracks)
    goes_on = animation.action and not is_mixed(animation) and animation.action.curve_frame_range[1] > strip.frame_end
    return (track, strip) if is_as_keyed and is_alone and plays and not goes_on else None


def plannable(obj: Object) -> Action | None:
    """Return the take in which an object's motion is planned: its active take, or else a `liftable` one, or None."""
    return found[1].action if (found := liftable(obj)) else active(obj)


def motions(obj: Object) -> list[MotionRecord]:
    """Return all of an object's planned motions: those of its pushed takes, and then those of its active one."""
    takes = [*(strip.action for _, strip in pushed(obj)), active(obj)]
    return [motion for take in takes if take for motion in record_of(take).motions]


def is_character(obj: Object) -> bool:
    """Tell whether an object is an armature that is posed, and not one that has been moved as a whole."""
    return bool(obj.pose and not any(motion.kind == MOVE for motion in motions(obj)))


def next_frame(obj: Object) -> int:
    """Return the frame on which a new motion starts by default: the end of the last one, or else the current frame."""
    planned = [motion for motion in motions(obj) if motion.kind not in (LINGERING, REPAIR)]
    if planned and planned[-1].kind in PATCHES:  # it may lie inside a longer motion
        return int(max(motion.end for motion in planned))
    return int(planned[-1].end if planned else bpy.context.scene.frame_current)
