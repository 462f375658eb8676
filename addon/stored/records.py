"""The record that a take carries: what was planned, and how to give the user's animation back. Imports no numpy.

It lives on the action, so undo, saving and appending all keep the two together.
"""

import json
import math
from dataclasses import dataclass, field, replace
from typing import Any

import bpy

from ...planners.errors import PlanError
from .motion_records import MotionRecord, from_json, to_json

FORMAT = 2  # version 1 lacks `edits`, `passages`, `resumed` and `horizon`, and is read with their defaults
RECORD, ORIGINAL = "waypose", "waypose_original"
BEFORE = "waypose_before"  # a copy of the take from before it was repaired, until anything else changes it
DIGEST = "waypose_digest"  # of the keys on each frame: see `edits`
PASSAGE = "waypose_passage_"  # and its number: the action that has a passage's keys
OBJECT = ""  # in place of a bone's name, for the armature's object
WALK, CLIP, CARRY_TOGETHER = "walk", "play_clip", "carry_together"
MOVE, ROLL, RIDE = "move", "roll", "ride"  # of an object, of its wheel, and of what lies on it
LINGERING = "lingering"  # the kind of motion that only fills time, as until a shot ends, and makes way for any other
OWN_KEYS = "own_keys"  # the kind of motion in which a passage of the user's own keys plays
# Kinds of motion that only change some bones of the keys that are there, and count as a part of those afterwards.
PATCHES = IN_BETWEEN, REPAIR, LAYER = "in_between", "repair", "layer"


@dataclass
class Passage:
    """A stored stretch of the user's own keys: see `own_keys.passages`. Its fields are the file format."""

    number: int
    start: int | None  # the frames that it covers, as it was keyed; None is for ever
    stop: int | None
    first: int | None  # the frames that must all play, or None if it is not protected
    last: int | None
    is_edited: bool  # the user has keyed in it, so it holds more than their action does
    step: int | None = None  # the uid of its step in the shot

    @property
    def span(self) -> tuple[float, float]:
        return -math.inf if self.start is None else self.start, math.inf if self.stop is None else self.stop


@dataclass
class Record:
    """Stored as JSON. Its fields are the file format."""

    slot: str  # of the user's action
    playback: dict[str, Any]  # their blend type, influence and extrapolation
    had_animation: bool
    pose: dict[str, dict[str, list[float]]] = field(default_factory=dict)  # by bone: what our keys first replaced
    motions: list[MotionRecord] = field(default_factory=list)
    ranged: bool = False  # it plays only over its own frames, and the NLA stack plays outside them
    checksum: int | None = None  # of its keys as we left them
    edited: bool = False  # the user has changed them at some time
    edits: list[list[int]] = field(default_factory=list)  # runs of frames where they have, and no passage has a copy
    passages: list[Passage] = field(default_factory=list)  # the newest last
    resumed: int | None = None  # the frame from which the user's own animation plays on, after the last motion
    horizon: int | None = None  # the frame up to which curves that never ended have been written out
    version: int = FORMAT

    @property
    def until(self) -> int | None:
        """The last frame that we wrote. Keys after it are the user's."""
        return max((motion.until for motion in self.motions if motion.kind not in PATCHES), default=None)

    @property
    def has_travelled(self) -> bool:
        """Whether a motion has taken the character away from where the user's own animation has it."""
        return any(motion.kind in (WALK, CLIP, CARRY_TOGETHER) for motion in self.motions)

    def passage(self, number: int | None) -> Passage:
        return next(passage for passage in self.passages if passage.number == number)

    def pending(self) -> list[Passage]:
        """Return the protected passages that no motion plays, in the order of their frames."""
        playing = {motion.passage for motion in self.motions if motion.kind == OWN_KEYS}
        waiting = [passage for passage in self.passages if passage.first is not None and passage.number not in playing]
        return sorted(waiting, key=lambda passage: passage.span)

    def follows(self, motion: MotionRecord) -> bool:
        """Say whether a later motion belongs to the same step as one."""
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
        """Note a motion. It ends those that it cuts into, and drops the later ones unless it `keeps_later`."""
        start, until = new.start, new.until
        if new.kind in PATCHES:
            is_over = (m.kind == new.kind != LAYER and start <= m.start <= m.end <= until for m in self.motions)
            kept = [m for m, is_dropped in zip(self.motions, is_over, strict=True) if not is_dropped]
        else:
            earlier = (m for m in self.motions if m.start < start)
            kept = [
                replace(m, end=min(m.end, start), until=min(m.until, start), is_cut=m.end > start or m.is_cut)
                for m in earlier
            ]
            kept += [m for m in self.motions if m.start >= until and keeps_later]
            self.resumed = self.resumed if keeps_later else None
        self.motions = sorted([*kept, new], key=lambda motion: motion.start)


def active(obj: Any) -> Any:
    """The take that an object plays, or None."""
    action = obj.animation_data.action if obj.animation_data else None
    return action if action and RECORD in action else None


def record_of(take: Any) -> Record:
    try:
        stored = json.loads(take[RECORD])
        if stored["version"] <= FORMAT:
            passages = [Passage(**passage) for passage in stored.get("passages", ())]
            planned = [from_json(motion) for motion in stored["motions"]]
            return Record(**stored | {"motions": planned, "passages": passages, "version": FORMAT})
    except (TypeError, ValueError, KeyError):
        raise PlanError("bad_input", f"The record in the take '{take.name}' is damaged. Unlink that action.") from None
    raise PlanError("bad_input", f"The take '{take.name}' was made by a newer Waypose. Update the extension.")


def save(take: Any, record: Record) -> None:
    take[RECORD] = json.dumps(
        vars(record) | {"passages": list(map(vars, record.passages))}, default=to_json, separators=(",", ":")
    )


def can_be_compared(take: Any) -> bool:
    """Whether its last change was a repair."""
    return BEFORE in take or {motion.kind for motion in record_of(take).motions} == {REPAIR}


def pushed(obj: Any) -> list[tuple[Any, Any]]:
    """The NLA tracks and strips that play takes, from the bottom up."""
    tracks = obj.animation_data.nla_tracks if obj.animation_data else ()
    return [(track, strip) for track in tracks for strip in track.strips if strip.action and RECORD in strip.action]


def motions(obj: Any) -> list[MotionRecord]:
    """All that has been planned, in order."""
    takes = [*(strip.action for _, strip in pushed(obj)), active(obj)]
    return [motion for take in takes if take for motion in record_of(take).motions]


def is_character(obj: Any) -> bool:
    """Say whether an object's take poses its bones, and does not move it as a whole."""
    return bool(obj.pose and not any(motion.kind == MOVE for motion in motions(obj)))


def next_frame(obj: Any) -> int:
    """Where a motion starts by default: at the end of the last one, or else now."""
    planned = [motion for motion in motions(obj) if motion.kind not in (LINGERING, REPAIR)]
    if planned and planned[-1].kind in PATCHES:  # it may lie inside a longer motion
        return int(max(motion.end for motion in planned))
    return int(planned[-1].end if planned else bpy.context.scene.frame_current)
