"""Pick up a prop that keeps moving, from where the character stands or from a place that the prop will pass."""

from dataclasses import replace

import numpy as np

from ..arrays import Floats
from ..body.kinematics import TOES
from ..body.stance import FEET
from ..editing.motion_in_scene import MotionInScene
from ..errors import PlanError
from ..geometry import rotations
from ..geometry.rotations import length
from ..geometry.world import Mover
from ..locomotion.approach import Approach
from ..locomotion.walk import plan_walk
from ..locomotion.walk_query import WalkQuery
from ..manipulation.idle import plan_idle
from ..manipulation.planning_scene import PlanningScene
from ..progress import Progress
from ..props.pick import PickQuery
from ..props.pick_and_place import PickPlaceTask, stance_for
from ..props.transfer import PropTransfer, scene_after
from .grasp import plan_grasp_in_passing
from .interception import RETURN_TIME

ASSUMED_SPEED = 1.0  # m/s in an adult at which the character is expected to walk, in choosing where to wait (tuned)
HEAD_STARTS = (3.0, 5.0)  # seconds by which the character aims to be there before the prop, tried in turn (tuned)


def from_the_spot(
    planning_scene: PlanningScene, pick: PickQuery, path: Floats, arrive: int | None, progress: Progress
) -> PickPlaceTask:
    """Plan to stand idle and grasp the prop as it passes.

    `path` has the prop's frame on each key that is known, and the prop must not be in the scene's world. `arrive` is
    the key of the grasp, or None to choose it.
    """
    without_movers = replace(planning_scene, world=replace(planning_scene.world, movers=()))
    idle = plan_idle(without_movers, len(path) - 1, None, pick.seed, progress)
    body = planning_scene.body
    motion = MotionInScene(body, planning_scene.limits, idle.frames, planning_scene.interval, planning_scene.world)
    planned = plan_grasp_in_passing(motion, pick, path, arrive, progress)
    whole = replace(idle, frames=planned.frames, contacts=tuple(one for one in idle.contacts if one.joint in TOES))
    reach, lift = whole.part(0, planned.key), whole.part(planned.key, planned.key + motion.keys_in(RETURN_TIME))
    reach = replace(reach, contacts=reach.contacts + body.holds)
    lift = replace(lift, contacts=lift.contacts + planned.loaded_body.holds)
    movements = (planning_scene, reach), (replace(scene_after(planning_scene, reach), body=planned.loaded_body), lift)
    return PickPlaceTask(PropTransfer(movements, planned.prop, planned.grip))


def after_walking(
    planning_scene: PlanningScene, pick: PickQuery, path: Floats, walk_query: WalkQuery, progress: Progress
) -> PickPlaceTask:
    """Plan to walk to a place that the prop will pass, and to grasp it from there.

    `path` is as for `from_the_spot`. The keys of `walk_query` are those until the grasp, and its goal is not used.
    """
    prop = pick.prop
    interval = planning_scene.interval
    size = planning_scene.body.skeleton.size
    distances = length(rotations.transform(path, prop.solid.centre) - planning_scene.frames[FEET, :, 3].mean(axis=0))
    time_to_spare = np.arange(len(path)) * interval - distances / (walk_query.speed or ASSUMED_SPEED * size**0.5)
    passing = Mover(prop.name, [prop.at(frame).obstacle for frame in path])
    busy = replace(planning_scene, world=replace(planning_scene.world, movers=(passing, *planning_scene.world.movers)))
    text = f"'{prop.name}' moves away faster than the character can get to it. Start earlier, or nearer to its way."
    refusal = PlanError("no_route", text, prop.centre)
    sides = tuple(pick.candidates(planning_scene.body)[0].hands)
    keys = (
        [int(np.argmax(time_to_spare > head_start)) for head_start in HEAD_STARTS]
        if walk_query.keys is None
        else [walk_query.keys]
    )
    for key in (key for key in keys if 0 < key < len(path)):
        goal = stance_for(planning_scene, prop.at(path[key]), sides, None)
        try:
            walk = plan_walk(busy, replace(walk_query, goal=goal, keys=None), progress)
            if (last := len(walk.motion.frames) - 1) < len(path) - 2:
                arrived = scene_after(planning_scene, walk.motion)
                arrive = walk_query.keys and walk_query.keys - last
                own = replace(pick, grip=pick.grip if pick.marker is None else _marker_on_key(pick.marker, path, last))
                transfer = from_the_spot(arrived, own, path[last:], arrive, progress).transfer
                return PickPlaceTask(transfer, Approach(walk, arrived, transfer, 0))
        except PlanError as error:
            if error.status == "bad_input":
                raise
            refusal = PlanError("no_route", str(error), error.where)
    raise refusal


def _marker_on_key(marker: Floats, path: Floats, key: int) -> Floats:
    """Return the frame of a grip's marker on some key, given that it moves with the prop from key 0."""
    return rotations.compose(rotations.compose(path[key], rotations.inverse(path[0])), marker)
