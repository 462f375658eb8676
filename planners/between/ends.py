"""Check the two poses themselves, which must stay as they are."""

import numpy as np

from ..body.roles import in_words
from ..body.space import BodySpace, build_space
from ..body.stance import SOLES
from ..errors import PlanError, Status
from ..geometry import queries, rotations
from ..geometry.world import Scenery
from ..manipulation.planning_scene import PlanningScene
from ..motion.motion import Motion
from ..motion.verify import Collision, blocked_start

SNAGGED = 0.006  # metres in an adult; what is deeper in something than this may not come free


def resting_space(planning_scene: PlanningScene, motion: Motion, frames: tuple[int, int]) -> BodySpace:
    """The space in which both poses' contacts are resting ones. Refuses a pose that is deeper in than that."""
    body, world = planning_scene.body, planning_scene.world
    statuses: tuple[Status, Status] = "start_blocked", "goal_blocked"
    for pose, time, frame, status in zip(motion.frames[[0, -1]], (0, motion.duration), frames, statuses, strict=True):
        then = world.at(time)
        space = build_space(body, planning_scene.limits, pose, then.tree)
        # Animators who raise a heel seldom bend the toes, which then dip into the floor.
        if hit := blocked_start(space, then, SOLES) or _pierced(space, then):
            raise PlanError(
                status,
                f"In the pose on frame {frame}, the {hit.part} is {100 * hit.depth:.0f} cm inside {hit.struck}. "
                "Pose it clear, or exclude that object from the obstacles.",
                hit.where,
            )
    return build_space(body, planning_scene.limits, motion.frames[0], world.static.tree).ending_in(motion.frames[-1])


def _pierced(space: BodySpace, scenery: Scenery) -> Collision | None:
    """A bone that goes right through a surface, which leaves little skin just past it."""
    skeleton, origins = space.body.skeleton, space.resting[0, :, :, 3]
    joints = np.unique(skeleton.without_digits)[1:]
    hits = queries.first_crossing(scenery.tree, origins[skeleton.parents[joints]], origins[joints])
    depths = rotations.length(origins[joints] - hits.point)
    if depths.max() < SNAGGED * space.size:
        return None
    worst = int(depths.argmax())
    bone, name = int(skeleton.parents[joints[worst]]), scenery.name_of(hits.triangle[worst])
    return Collision(0.0, bone, in_words(skeleton.names[bone]), name, depths[worst], hits.point[worst])
