"""Find the cargo of a moved object: the unattached objects that lie on it, and are keyed to ride along.

A move and the rides on it have the same *mark* in their records, so either object may be renamed.
"""

from collections.abc import Container

from bpy.types import Object

from ..animation import timeline
from ..animation.movers import AnimationDetector
from ..stored import holds, records
from . import riders


def mark_of(obj: Object, first: int) -> str:
    """Return the mark for an object's move that starts on a frame."""
    return f"{obj.name}@{first}"


def of(obj: Object, frame: float) -> list[Object]:
    """Return the objects that have been keyed to ride on an object after a frame."""
    marks = {m.cargo for m in records.motions(obj) if m.cargo is not None and m.end > frame}
    others = holds.handled() if marks else []
    return [other for other in others if any(m.mark in marks for m in records.motions(other))]


def find(obj: Object, frame: int, left_out: Container[object]) -> list[Object]:
    """Return the objects that lie on an object on the current frame, which is `frame`, and are to ride along.

    That excludes those in `left_out`, and those whose own animation goes on moving them.
    """
    detector = AnimationDetector()
    known = of(obj, frame)

    def stays(rider: Object) -> bool:
        has_ended = detector.is_simply_placed(rider) and detector.last_frame(rider) <= frame
        return rider in known or has_ended or not detector.may_be_moved(rider)

    return [rider for rider in riders.lying_on(obj, timeline.to_metres()) if rider not in left_out and stays(rider)]
