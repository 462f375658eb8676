"""What rides on an object that is moved. Its record has the mark of that move, so either may be renamed."""

from typing import Any

from ..animation import timeline
from ..animation.movers import AnimationDetector
from ..stored import holds, records
from . import riders


def mark_of(obj: Any, first: int) -> str:
    """Return the mark of an object's move from a frame on."""
    return f"{obj.name}@{first}"


def of(obj: Any, frame: float) -> list[Any]:
    """Return what has been keyed to ride on an object after a frame."""
    marks = {m.cargo for m in records.motions(obj) if m.cargo is not None and m.end > frame}
    others = holds.handled() if marks else []
    return [other for other in others if any(m.mark in marks for m in records.motions(other))]


def find(obj: Any, frame: int, left_out: Any) -> list[Any]:
    """Return the loose things that lie on an object on the current frame, but for those that move on by themselves."""
    detector, known = AnimationDetector(), of(obj, frame)

    def stays(rider: Any) -> bool:
        has_ended = detector.is_simply_placed(rider) and detector.last_frame(rider) <= frame
        return rider in known or has_ended or not detector.may_be_moved(rider)

    return [rider for rider in riders.lying_on(obj, timeline.to_metres()) if rider not in left_out and stays(rider)]
