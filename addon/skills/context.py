"""What every request for a character's motion knows before it plans: who, from when, and among which obstacles."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
from bpy.types import Object

from ...planners.arrays import Floats
from ...planners.body.style import PRESETS, Style
from ...planners.errors import PlanError
from ...planners.geometry import rotations
from ...planners.manipulation.path_planner import PathPlanner
from ...shots.edits import BuildRoadmap, InBetween, Repair
from ...shots.option_types import Place, Thing
from ...shots.options import FRAME, PLANNER, SEED, STYLE
from ...shots.traits import AmongObstacles, Skill
from .. import jobs
from ..animation import timeline
from ..keying import takes
from ..results import Take
from ..scene import learned, places, skins
from ..scene.capture import selection_for
from ..scene.obstacles import ObstacleSelection
from ..scene.rig import Rig
from ..stored import holds, lookup, records
from ..stored.lookup import ScenePlace


@dataclass(frozen=True)
class RequestContext:
    """One character's part in a request, with its names looked up in the scene."""

    kind: str  # of the motion, as the take's record will have it
    armature: Object
    start: int
    seed: int
    selection: ObstacleSelection
    path_planner: PathPlanner
    style: Style
    tempo: float = 1.0  # the factor on the style's pace

    @classmethod
    def of(
        cls, character: Thing, options: AmongObstacles, *, frame: int | None = None, exclude: Iterable[Thing] = ()
    ) -> "RequestContext":
        """Look a request up, and refuse a character that cannot be keyed.

        `frame` overrides the start that the options give, and `exclude` adds to what they leave out of the obstacles.
        """
        armature = lookup.character(character)
        lookup.require_posable(armature)
        takes.require_replaceable(armature)
        frame = options.get(FRAME) if frame is None else frame
        start = records.next_frame(armature) if frame is None else frame
        for hold in holds.at(armature, start):
            if hold.is_shared and not isinstance(options, BuildRoadmap | InBetween | Repair):
                raise lookup.bad(
                    f"On frame {start}, '{armature.name}' is carrying '{hold.prop.name}' with others. "
                    f"Start before frame {hold.grasp}, or from frame {hold.release:.0f} on."
                )
        selection = selection_for(armature, options.obstacles, [*options.exclude, *exclude])
        path_planner = learned.path_planner_for(armature, options.get(PLANNER))
        tempo = options.tempo if isinstance(options, Skill) else 1.0
        return cls(options.kind, armature, start, options.get(SEED), selection, path_planner, style_of(options), tempo)

    def target(self, place: Place) -> ScenePlace:
        """Look up a place that the character is to aim at, and refuse one that is a part of the character."""
        found = places.place(place, "target")
        if not isinstance(found, tuple) and (found == self.armature or found in skins.attachments(self.armature)):
            raise lookup.bad(f"The target '{found.name}' is part of the character. Choose something else.")
        return found

    def keys_until(self, arrive: int | None, longest: float) -> int | None:
        """Return the keys from its start to a frame of arrival, if there is one within `longest` seconds."""
        return keys_until(self.kind, self.start, arrive, longest)

    def take(self, end: int, rig: Rig, *messages: str) -> Take:
        """Return the take that the request has keyed up to a frame, and print its messages."""
        animation = self.armature.animation_data
        action = animation.action if animation else None
        messages = (*self.path_planner.messages, *messages)
        jobs.tell(messages)
        actions = ({self.armature.name: action} if action else {}) | holds.actions(self.armature, self.start, end)
        explored = rig.to_world(self.path_planner.explored())
        return Take(self.start, end, action, actions, messages=messages, explored=explored)


def style_of(options: AmongObstacles) -> Style:
    """Return the style that some options name or give. A request without that option has the neutral one."""
    style = options.get(STYLE)
    return style if isinstance(style, Style) else PRESETS[style]


def keys_until(kind: str, start: int, arrive: int | None, longest: float) -> int | None:
    """Return the keys from a start to a frame of arrival, if there is one. Refuses one beyond `longest` seconds."""
    keys = None if arrive is None else arrive - start
    if keys is not None and not 0 < keys * timeline.interval() <= longest:
        raise lookup.bad(
            f"The {kind} starts on frame {start}, so it cannot arrive on frame {arrive}. "
            f"Arrive after the start, and within {longest / 60:.0f} minutes."
        )
    return keys


def keys_in(seconds: float) -> int:
    """Return the whole number of keys that is nearest to some time."""
    return round(seconds / timeline.interval())


def require_orientation(place: ScenePlace, align: bool) -> None:
    """Refuse to align with a bare point."""
    if align and isinstance(place, tuple):
        raise lookup.bad("Align needs an object as the target, since a point has no orientation.")


@contextmanager
def in_world_terms(space: Rig | Floats) -> Iterator[None]:
    """Move the place of a refusal into Blender's world, from a rig's space or that into which a matrix leads."""
    try:
        yield
    except PlanError as refusal:
        if refusal.where is not None:
            back = rotations.affine_inverse(space.to_plan if isinstance(space, Rig) else space)
            refusal.where = tuple(rotations.transform(back, np.array(refusal.where)).tolist())
        raise
