"""Find where a prop can be set down and taken anew, when the grip in which it is held does not suit its place."""

import numpy as np

from ..arrays import Floats
from ..body.prop import Prop
from ..errors import PlanError, unless_refused
from ..geometry import rotations
from ..geometry.rotations import length, unit
from ..geometry.world import Scenery
from ..manipulation.planning_scene import PlanningScene, starting_space
from ..manipulation.targets import Target
from ..progress import Progress
from .grasp_selection import candidates_for, hands_of, is_free_at, ranked_grips
from .grips import Grip
from .placements import Placements, find_placements
from .task_costs import DestinationPoses, later_costs

SEARCH_RADIUS = 2.0  # metres in an adult round the place, within which the prop may be set down (tuned)
STANDING_DISTANCE = 0.45  # metres in an adult from the place, where the character is expected to stand (tuned)
LEAST_GAIN = 0.3  # by which another grip must cost less at the place, if the present one has room there (tuned)


class NeedsRegrasp(PlanError):
    """A refused put-down that another grip may manage. `spot` is where the prop can be set down to take that grip."""

    def __init__(self, refusal: PlanError, spot: Floats) -> None:
        super().__init__(refusal.status, str(refusal), refusal.where)
        self.refusal, self.spot = refusal, spot


def regrasp_spot(
    planning_scene: PlanningScene, prop: Prop, grip: Grip, placements: Placements, feet: Floats, progress: Progress
) -> Floats | None:
    """Return a spot near some placements with room for both the present grip and one that suits them better.

    The scene's body holds the prop in one hand, and stands at `feet`. The result is None if there is no such grip
    for that hand, or no such spot.
    """
    size, (side,) = planning_scene.body.skeleton.size, grip.hand_grips
    scenery = planning_scene.world.around(placements.spot, SEARCH_RADIUS * size + 2 * prop.solid.radius).static
    destination, hands = DestinationPoses(scenery, placements), hands_of(planning_scene.body)
    empty = Scenery([]).tree
    space = starting_space(planning_scene, progress).with_scenery(empty)
    upright = prop.at(rotations.frame(prop.rest, prop.centre - prop.rest @ prop.solid.centre))
    candidates = candidates_for(planning_scene.body.bare, upright, side)
    better = next(ranked_grips(space, empty, upright, candidates, destination, progress), None) if candidates else None
    if better is None:
        return None
    both = np.array([one.hands(upright.frame)[side] for one in (grip, better)])
    present, other = later_costs(space, upright, {side: both}, destination)
    if is_free_at(grip, hands, destination) and present < other + LEAST_GAIN:
        return None
    way = (feet - placements.spot) * (1, 1, 0)
    near = feet - way + min(STANDING_DISTANCE * size, float(length(way))) * unit(way)
    with unless_refused():
        for staging in find_placements(scenery, prop, Target(placements.spot, scenery.tree), near, size):
            if all(is_free_at(one, hands, DestinationPoses(scenery, staging)) for one in (grip, better)):
                return staging.spot
    return None
