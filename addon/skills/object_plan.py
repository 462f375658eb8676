"""The plan of an object's move, and how it is written."""

from dataclasses import dataclass, field

from bpy.types import Object

from ...planners.arrays import Floats
from .. import jobs
from ..animation import timeline
from ..keying import move_keys
from ..results import Take
from ..stored import holds, records
from .plans import Plan


@dataclass(frozen=True, eq=False, kw_only=True)
class ObjectPlan(Plan):
    """Rigid motion that replaces what an object does from a frame on."""

    kind: str  # of the motion, as the take's record will have it
    obj: Object
    frames: Floats  # (keys, 3, 4), in metres
    corners: Floats  # (n, 3) points round the object, in those frames
    wheels: dict[Object, Floats] = field(default_factory=dict)  # as `move_keys.turning` gives them
    riders: tuple[Object, ...] = ()

    @property
    def performers(self) -> list[Object]:
        return [self.obj]

    def write(self) -> Take:
        moved = [self.obj, *self.wheels, *self.riders]
        with timeline.visiting(self.start, self.obj) as snapshot:
            told = move_keys.write(self.obj, self.kind, self.start, self.frames, self.corners, self.wheels, self.riders)
            snapshot.release(*moved)
        jobs.tell(messages := (*self.messages, *told))
        actions = {obj.name: records.take_of(holds.keyed(obj)[-1]) for obj in moved}
        return Take(self.start, self.end, actions[self.obj.name], actions, messages=messages)
