"""What every motion request has in common, before and after its planning."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...planners.arrays import Floats
from ...planners.errors import PlanError
from ...planners.geometry import rotations
from ...planners.manipulation.path_planner import PathPlanner
from .. import jobs
from ..animation import timeline
from ..keying import takes
from ..results import Take
from ..scene import learned
from ..scene.capture import selection_for
from ..scene.rig import Rig
from ..stored import holds, lookup, records


@dataclass(frozen=True)
class RequestContext:
    kind: str
    armature: Any
    start: int
    seed: int
    selection: Any
    router: PathPlanner

    @classmethod
    def of(
        cls, kind: str, character: Any, frame: Any, seed: Any, planner: Any, obstacles: Any, exclude: Any
    ) -> "RequestContext":
        armature = lookup.character(character)
        lookup.require_posable(armature)
        takes.require_replaceable(armature)
        start = records.next_frame(armature) if frame is None else lookup.whole(frame, "frame")
        for hold in holds.at(armature, start):
            if hold.is_shared and kind not in ("roadmap", records.REPAIR):
                raise lookup.bad(
                    f"On frame {start}, '{armature.name}' is carrying '{hold.prop.name}' with others. "
                    f"Start before frame {hold.grasp}, or from frame {hold.release:.0f} on."
                )
        seed, selection = lookup.whole(seed, "seed", 0, 2**63 - 1), selection_for(armature, obstacles, exclude)
        return cls(kind, armature, start, seed, selection, learned.router_for(armature, planner))

    def keys_until(self, arrive: Any, longest: float) -> int | None:
        return keys_until(self.kind, self.start, arrive, longest)

    def take(self, end: int, rig: Rig, *messages: str) -> Take:
        animation, messages = self.armature.animation_data, (*self.router.messages, *messages)
        action = animation.action if animation else None
        jobs.tell(messages)
        actions, explored = {self.armature.name: action} if action else {}, rig.to_world(self.router.explored())
        actions |= holds.actions(self.armature, self.start, end)
        return Take(self.start, end, action, actions, messages=messages, explored=explored)


def keys_until(kind: str, start: int, arrive: Any, longest: float) -> int | None:
    """From the start to a frame of arrival, if one is given."""
    keys = None if arrive is None else lookup.whole(arrive, "arrive") - start
    if keys is not None and not 0 < keys * timeline.interval() <= longest:
        raise lookup.bad(
            f"The {kind} starts on frame {start}, so it cannot arrive on frame {arrive}. "
            f"Arrive after the start, and within {longest / 60:.0f} minutes."
        )
    return keys


@contextmanager
def in_world_terms(space: Rig | Floats) -> Iterator[None]:
    """Move the place of a refusal into Blender's space, from a rig's or from that into which a matrix leads."""
    try:
        yield
    except PlanError as refusal:
        if refusal.where is not None:
            back = rotations.undo(space.to_plan if isinstance(space, Rig) else space)
            refusal.where = tuple(rotations.place(back, np.array(refusal.where)).tolist())
        raise
