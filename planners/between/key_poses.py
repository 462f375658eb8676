"""Check the two key poses of an in-between, which must stay as they are."""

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

SNAG_DEPTH = 0.006  # metres in an adult; a part that is deeper inside an obstacle may not come free (tuned)


def resting_space(planning_scene: PlanningScene, motion: Motion, frames: tuple[int, int]) -> BodySpace:
    """Return the space in which the contacts of both key poses count as resting contact.

    Refuse a pose that is too deep inside an obstacle. `frames` are the two frame numbers, for messages.
    """
    body = planning_scene.body
    world = planning_scene.world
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
    """Find a bone that goes right through a surface. The skin test can miss one, as little skin lies just past it."""
    skeleton = space.body.skeleton
    origins = space.resting[0, :, :, 3]
    joints = np.unique(skeleton.without_digits)[1:]
    hits = queries.first_crossing(scenery.tree, origins[skeleton.parents[joints]], origins[joints])
    depths = rotations.length(origins[joints] - hits.point)
    if depths.max() < SNAG_DEPTH * space.size:
        return None
    worst = int(depths.argmax())
    bone = int(skeleton.parents[joints[worst]])
    name = scenery.name_of(hits.triangle[worst])
    return Collision(0.0, bone, in_words(skeleton.names[bone]), name, depths[worst], hits.point[worst])
