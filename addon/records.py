"""The record that a take carries: what was planned, and how to give the user's animation back. Imports no numpy.

It lives on the action, so undo, saving and appending all keep the two together.
"""

import json
from dataclasses import dataclass, field
from typing import Any

import bpy

from ..planners.errors import PlanError

FORMAT = 1
RECORD, ORIGINAL = "waypose", "waypose_original"
BEFORE = "waypose_before"  # a copy of the take from before it was repaired, until anything else changes it
OBJECT = ""  # in place of a bone's name, for the armature's object
WALK, CLIP = "walk", "play_clip"
MOVE, ROLL = "move", "roll"  # of an object, and of its wheel
LINGERING = "lingering"  # the kind of motion that fills the time until a shot ends, and makes way for any other
# Kinds of motion that only change some bones of the keys that are there, and count as a part of those afterwards.
PATCHES = IN_BETWEEN, REPAIR, LAYER = "in_between", "repair", "layer"


@dataclass
class Record:
    """Stored as JSON. Its fields are the file format."""

    slot: str  # of the user's action
    playback: dict[str, Any]  # their blend type, influence and extrapolation
    had_animation: bool
    pose: dict[str, dict[str, list[float]]] = field(default_factory=dict)  # by bone: what our keys first replaced
    motions: list[dict[str, Any]] = field(default_factory=list)
    """Each has a kind, a start, an end, the frame until which we keyed, and its hands' paths in the world.

    A walk also has its steps, as the fields of `Footprint`, its sole's measures, and its speed, style, seed and travel.
    One that plays clips has them as `clips`, each with the fields of `Played`.
    One that handles a prop has a `grasp`, a `release` or both, each with its frame and a token: see `holds`.
    A grasp also has how each hand lets go, and for a pick-up the arguments of its request.
    That of a prop or a wheel has no paths, and no course.
    Its `course` has a frame and the hips' place a few times a second, and all of it lies within `girth` of that.
    One that belongs to a shot has the `step` that it is part of, and a step's first has its `basis`: see `shot.keyed`.
    """
    ranged: bool = False  # it plays only over its own frames, and the NLA stack plays outside them
    checksum: int | None = None  # of its keys as we left them
    edited: bool = False  # the user has changed them at some time
    version: int = FORMAT

    @property
    def until(self) -> int | None:
        """The last frame that we wrote. Keys after it are the user's."""
        return max((motion["until"] for motion in self.motions if motion["kind"] not in PATCHES), default=None)

    @property
    def has_walked(self) -> bool:
        """If so, or if it has handled a prop, it has left the user's own animation behind."""
        return any(
            motion["kind"] in (WALK, CLIP) or "grasp" in motion or "release" in motion for motion in self.motions
        )

    def add(self, new: dict[str, Any], keeps_later: bool = False, resumes: bool = False) -> None:
        """Note a motion. It ends those that it cuts into, and drops those that it has written over.

        If it `resumes` the keys that were there, the later patches of those stay.
        """
        start, until = new["start"], new["until"]
        if new["kind"] in PATCHES:
            is_over = (
                m["kind"] == new["kind"] != LAYER and start <= m["start"] <= m["end"] <= until for m in self.motions
            )
            kept = [m for m, is_dropped in zip(self.motions, is_over, strict=True) if not is_dropped]
        else:
            earlier = (m for m in self.motions if m["start"] < start)
            kept = [
                {**m, "end": min(m["end"], start), "until": min(m["until"], start)}
                | ({"is_cut": True} if m["end"] > start else {})
                for m in earlier
            ]
            kept += [
                m for m in self.motions if m["start"] >= until and (keeps_later or (resumes and m["kind"] in PATCHES))
            ]
        self.motions = sorted([*kept, new], key=lambda motion: motion["start"])


def active(obj: Any) -> Any:
    """The take that an object plays, or None."""
    action = obj.animation_data.action if obj.animation_data else None
    return action if action and RECORD in action else None


def record_of(take: Any) -> Record:
    try:
        stored = json.loads(take[RECORD])
        if stored["version"] <= FORMAT:
            return Record(**stored)
    except (TypeError, ValueError, KeyError):
        raise PlanError("bad_input", f"The record in the take '{take.name}' is damaged. Unlink that action.") from None
    raise PlanError("bad_input", f"The take '{take.name}' was made by a newer Waypose. Update the extension.")


def save(take: Any, record: Record) -> None:
    take[RECORD] = json.dumps(vars(record), separators=(",", ":"))


def can_be_compared(take: Any) -> bool:
    """Whether its last change was a repair."""
    return BEFORE in take or {motion["kind"] for motion in record_of(take).motions} == {REPAIR}


def pushed(obj: Any) -> list[tuple[Any, Any]]:
    """The NLA tracks and strips that play takes, from the bottom up."""
    tracks = obj.animation_data.nla_tracks if obj.animation_data else ()
    return [(track, strip) for track in tracks for strip in track.strips if strip.action and RECORD in strip.action]


def motions(obj: Any) -> list[dict[str, Any]]:
    """All that has been planned, in order."""
    takes = [*(strip.action for _, strip in pushed(obj)), active(obj)]
    return [motion for take in takes if take for motion in record_of(take).motions]


def next_frame(obj: Any) -> int:
    """Where a motion starts by default: at the end of the last one, or else now."""
    planned = [motion for motion in motions(obj) if motion["kind"] not in (LINGERING, REPAIR)]
    if planned and planned[-1]["kind"] in PATCHES:  # it may lie inside a longer motion
        return int(max(motion["end"] for motion in planned))
    return int(planned[-1]["end"] if planned else bpy.context.scene.frame_current)
