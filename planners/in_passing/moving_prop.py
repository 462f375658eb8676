"""Pick up a prop that keeps moving: from where the character stands, or from a place that it will pass."""

from dataclasses import replace

import numpy as np

from ..arrays import Floats
from ..body.stance import FEET
from ..editing.motion_in_scene import MotionInScene
from ..errors import PlanError
from ..geometry import rotations
from ..geometry.rotations import length
from ..geometry.world import Mover
from ..locomotion.approach import Approach
from ..locomotion.walk import WalkQuery, plan_walk
from ..manipulation.idle import plan_idle
from ..manipulation.planning_scene import PlanningScene
from ..motion.motion import Motion
from ..progress import Progress
from ..props.pick import PickQuery
from ..props.pick_and_place import PickPlaceTask, stance_for
from ..props.transfer import PropTransfer, after
from .grasp import plan_catch
from .interception import SETTLING

WALKING = 1.0  # m/s in an adult, by which a place is chosen at which to wait
HEAD_STARTS = (3.0, 5.0)  # seconds before the prop at which it means to be there, tried in turn


def from_the_spot(
    planning_scene: PlanningScene, pick: PickQuery, path: Floats, arrive: int | None, progress: Progress
) -> PickPlaceTask:
    """`path` has the prop's frame on each key that is known. It is not in the situation's world."""
    calm = replace(planning_scene, world=replace(planning_scene.world, movers=()))
    frames, body = plan_idle(calm, len(path) - 1, None, pick.seed, progress).frames, planning_scene.body
    clip = MotionInScene(body, planning_scene.limits, frames, planning_scene.interval, planning_scene.world)
    caught, parents = plan_catch(clip, pick, path, arrive, progress), body.skeleton.parents
    reach = Motion(caught.frames[: caught.key + 1], parents, clip.interval)
    lift = Motion(caught.frames[caught.key :][: clip.keys_in(SETTLING) + 1], parents, clip.interval)
    stages = (planning_scene, reach), (replace(after(planning_scene, reach), body=caught.laden), lift)
    return PickPlaceTask(PropTransfer(stages, caught.prop, caught.grip))


def after_walking(
    planning_scene: PlanningScene, pick: PickQuery, path: Floats, walk_query: WalkQuery, progress: Progress
) -> PickPlaceTask:
    """As `from_the_spot`. The wish's keys are those until the grasp, and its goal is not used."""
    prop, interval, size = pick.prop, planning_scene.interval, planning_scene.body.skeleton.size
    way = length(rotations.place(path, prop.solid.centre) - planning_scene.frames[FEET, :, 3].mean(axis=0))
    spare = np.arange(len(path)) * interval - way / (walk_query.speed or WALKING * size**0.5)
    passing = Mover(prop.name, [prop.at(frame).obstacle for frame in path])
    busy = replace(planning_scene, world=replace(planning_scene.world, movers=(passing, *planning_scene.world.movers)))
    text = f"'{prop.name}' moves away faster than the character can get to it. Start earlier, or nearer to its way."
    refusal, sides = PlanError("no_route", text, prop.centre), tuple(pick.offers(planning_scene.body)[0].hands)
    keys = (
        [int(np.argmax(spare > head_start)) for head_start in HEAD_STARTS]
        if walk_query.keys is None
        else [walk_query.keys]
    )
    for key in (key for key in keys if 0 < key < len(path)):
        goal = stance_for(planning_scene, prop.at(path[key]), sides, None)
        try:
            walk = plan_walk(busy, replace(walk_query, goal=goal, keys=None), progress)
            if (last := len(walk.motion.frames) - 1) < len(path) - 2:
                arrived, arrive = after(planning_scene, walk.motion), walk_query.keys and walk_query.keys - last
                own = replace(pick, grip=pick.grip if pick.marker is None else _moved(pick.marker, path, last))
                handling = from_the_spot(arrived, own, path[last:], arrive, progress).handling
                return PickPlaceTask(handling, Approach(walk, arrived, handling, 0))
        except PlanError as error:
            if error.status == "bad_input":
                raise
            refusal = PlanError("no_route", str(error), error.where)
    raise refusal


def _moved(marker: Floats, path: Floats, key: int) -> Floats:
    return rotations.chain(rotations.chain(path[key], rotations.inverse(path[0])), marker)
