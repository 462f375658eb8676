"""Plan what someone who lies does next: turn over, or sit up on the edge."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..body.roles import SIDES
from ..errors import PlanError
from ..geometry.floors import ground_hits
from ..geometry.rotations import Z, length, unit
from ..geometry.yaws import left_of, wrapped, yaw_of
from ..manipulation.planning_scene import PlanningScene
from ..progress import Progress
from .arm_rests import as_given
from .furniture import Furniture
from .lowering import LOW_SEAT
from .performing import SeatAction, SeatMotion, performed
from .postures import Sitter
from .reclining import ROLLING_SHIFT, ROLLS, Recliner
from .seated_postures import SeatedPose, ready_pose
from .seats import LOWEST, on_ground, seat_at
from .task_space import PLACE, TaskSpace

LYING_TILT = 0.45  # the greatest Z of the unit vector from the hips to the head of someone who lies (tuned)
BED_RANGE = 0.4  # metres in an adult below the hips, within which what they lie on is sought (tuned)
SAME_SPOT = 0.6  # metres in an adult from a marked spot, within which the hips count as lying there (tuned)


def is_lying(scene: PlanningScene) -> bool:
    """Tell whether the trunk of a pose lies, with the hips no higher than the head and close above something."""
    frames, size = scene.frames, scene.body.skeleton.size
    line = frames[scene.body.skeleton.index["head"], :, 3] - frames[0, :, 3]
    if not -LYING_TILT < unit(line)[2] < LYING_TILT or frames[0, 2, 2] > 0.6:
        return False
    tree = scene.world.around(frames[0, :, 3], size).at(0).tree
    return bool(ground_hits(tree, frames[0, :, 3], frames[0, :, 3] - BED_RANGE * size * Z, 2 * size).found[0])


def lies_on(scene: PlanningScene, furniture: Furniture) -> bool:
    """Tell whether a character lies on some furniture."""
    pelvis, size = scene.frames[0, :, 3], scene.body.skeleton.size
    if furniture.surface is None:
        return is_lying(scene) and bool(length(pelvis - furniture.point) < SAME_SPOT * size)
    return is_lying(scene) and bool(
        ground_hits(furniture.surface, pelvis, pelvis - BED_RANGE * size * Z, size).found[0]
    )


def _recliners(scene: PlanningScene) -> Iterator[tuple[Recliner, float]]:
    """Yield a lying character at each edge beside it, the nearer first, or else on the ground, with its roll."""
    size, pelvis = scene.body.skeleton.size, scene.frames[0]
    scenery = scene.world.around(pelvis[:, 3], 4 * size).at(0)
    hit = ground_hits(scenery.tree, pelvis[:, 3], pelvis[:, 3] - BED_RANGE * size * Z, 2 * size)
    spot, name = hit.point[0], f"'{scenery.name_of(hit.triangle[0])}'"
    yaw = float(yaw_of(pelvis[:, 3] - scene.frames[scene.body.skeleton.index["head"], :, 3]))
    roll = float(-np.sign(pelvis[2, 0]) * np.pi / 2 * (abs(pelvis[2, 0]) > 0.5))
    found = [seat_at(scenery.tree, scenery.tree, spot, yaw + turn, size) for turn in (np.pi / 2, -np.pi / 2)]
    seats = [seat for seat in found if seat and LOWEST * size < seat.height < np.inf]
    for seat in sorted(seats, key=lambda seat: float(length(seat.edge - spot))) or [on_ground(spot, yaw, size)]:
        sitter = Sitter(TaskSpace.at(scene, seat.frame, seat.height < LOW_SEAT * size), seat, name)
        own = float(wrapped(yaw - seat.yaw))
        hips = sitter.task.given[PLACE] + ROLLING_SHIFT * size * np.sign(roll) * left_of(own)
        yield Recliner(sitter, hips[:2], own), roll


def _as_it_lies(recliner: Recliner) -> SeatedPose:
    return SeatedPose(recliner.task.given, dict.fromkeys(SIDES, as_given))


def turning_over(scene: PlanningScene, posture: str, keys: int | None, progress: Progress) -> SeatAction:
    """Plan the way from a lying pose into a lying posture on the same spot, by way of the back."""
    recliner, roll = next(_recliners(scene))
    doing = f"turning over on {recliner.sitter.name}"
    backwards = recliner.from_the_back(_as_it_lies(recliner), roll).reversed()

    def onward(before: SeatAction, keys: int | None) -> SeatMotion:
        on_back = replace(recliner, sitter=replace(recliner.sitter, task=before.afterwards))
        score = on_back.from_the_back(on_back.lying(posture), ROLLS[posture])
        score.arms = {side: [own[0]._replace(options=as_given), *own[1:]] for side, own in score.arms.items()}
        score.events["lying"] = score.duration
        return performed(on_back.task, [score], doing, progress, keys)

    action = SeatAction((performed(recliner.task, [backwards], doing, progress),))
    return action.followed_by(onward, keys, doing, progress)


def ways_to_sit_up(scene: PlanningScene, progress: Progress) -> Iterator[SeatAction]:
    """Yield the ways from a lying pose to sitting on an edge or on the ground. Refuse if there is none."""
    refusals, count = [], 0
    for recliner, roll in _recliners(scene):
        sitter = recliner.sitter
        try:
            if (standing := next(iter(sitter.stances()), None)) is None:
                raise sitter.no_legroom()
            scores = recliner.scores(ready_pose(sitter, standing), _as_it_lies(recliner), roll)
            backwards = (replace(score.reversed(), events={}) for score in scores)
            motion = performed(sitter.task, backwards, f"sitting up on {sitter.name}", progress)
        except PlanError as refusal:
            refusals.append(refusal)
        else:
            count += 1
            yield SeatAction((motion,))
    if not count:
        raise min(refusals, key=lambda refusal: refusal.status != "no_route")
