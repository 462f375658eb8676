"""List the places that Sit would find on some furniture. Nothing is changed."""

from dataclasses import replace
from functools import partial

import bpy
import numpy as np
from bpy.types import Object

from ...planners.arrays import Floats
from ...planners.geometry import rotations
from ...planners.locomotion.walk_query import WalkQuery
from ...planners.manipulation.planning_scene import PlanningScene
from ...planners.progress import Progress
from ...planners.seating.furniture import Furniture, occupant_from
from ...planners.seating.seats import Seat
from ...planners.seating.sit import SeatSearch
from ...shots.option_types import Thing
from ...shots.skills import Sit
from .. import jobs
from ..animation import timeline
from ..keying import passages
from ..notes import ShownSeats
from ..results import SittingPlace
from ..scene import places
from ..scene.rig import Rig
from ..stored import lookup
from .context import RequestContext
from .seat_plan import at_furniture
from .walk_plan import WalkOptions

OUTLINE_WIDTH = 0.4  # metres in an adult, about that of the hips, so that neighbouring outlines stay apart (tuned)
OUTLINE_DEPTH = 0.44  # metres in an adult behind the edge, at most (tuned)


def seats(character: Thing, options: Sit) -> jobs.Request[list[SittingPlace]]:
    """Return the places on the target of a Sit, in the order of their numbers."""
    context = _context(character, options)
    walking = WalkOptions.of(options)

    def listed(scene: PlanningScene, rig: Rig, thing: Furniture) -> jobs.Request[tuple[list[SittingPlace], int]]:
        return (yield partial(_listed, scene, thing, walking.query(context, rig, None), rig)), 0

    _, found = yield from at_furniture(context, context.target(options.target), walking, listed)
    return [replace(seat, taken_by=seat.taken_by and _owner(seat.taken_by)) for seat in found]


def seats_to_show(character: Thing, options: Sit) -> jobs.Request[ShownSeats]:
    """Return the places on the target of a Sit, with what the overlay needs to move them along with that."""
    found, context = (yield from seats(character, options)), _context(character, options)
    shown = ShownSeats(tuple(found), context.armature.name)
    if not isinstance(place := context.target(options.target), Object):
        return shown
    with timeline.visiting(context.start, context.armature):
        return replace(shown, furniture=place.name, to_furniture=place.matrix_world.inverted_safe())


def _context(character: Thing, options: Sit) -> RequestContext:
    frame = passages.next_frame(lookup.character(character)) if options.frame is None else options.frame
    return RequestContext.of(character, options, frame=frame)


def _owner(name: str) -> str:
    """Return the name of the character that an obstacle is a part of, or else the obstacle's own."""
    obj = bpy.context.scene.objects.get(name)
    armature = lookup.armature_of(obj) if obj else None
    return armature.name if armature else name


def _listed(
    scene: PlanningScene, thing: Furniture, query: WalkQuery, rig: Rig, progress: Progress
) -> list[SittingPlace]:
    """Return the places in the world's terms. One is taken if something is on it when the character could be there."""
    search = SeatSearch.of(scene, thing, query, progress)
    world, size, found = search.scene.world, search.size, []
    for number, seat in enumerate(search.seats(), 1):
        other = occupant_from(seat, thing, world, search.arrival(seat), size)
        middle, *corners = map(tuple, rig.to_world(np.array([seat.middle(size), *_outline(seat, size)])).tolist())
        angle = float(places.world_angles(rig, np.array([seat.yaw]))[0])
        found.append(SittingPlace(number, middle, angle, float(seat.height), seat.has_back, other, tuple(corners)))
    return found


def _outline(seat: Seat, size: float) -> Floats:
    """Return the (4, 3) corners of a place, with those of its front edge first."""
    half, depth = OUTLINE_WIDTH * size / 2, min(seat.depth, OUTLINE_DEPTH * size)
    return rotations.transform(seat.frame, np.array([(-half, 0, 0), (half, 0, 0), (half, depth, 0), (-half, depth, 0)]))
