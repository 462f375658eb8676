"""Move a chair at a table: draw it out by its back, and pull it in or push it back while sitting on it.

The chair only slides along its own facing, and only while a hand is on it. Lengths are in metres in an adult.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import numpy as np

from ..arrays import Floats
from ..body.roles import SIDES
from ..body.skeleton import MIRRORS
from ..geometry import queries, rotations
from ..geometry.rotations import X, Y, Z, length
from ..geometry.world import Scenery
from ..locomotion.walker import SIDE_SIGNS
from .arm_rests import WORLD, ArmOptions, ArmRest, any_of, hanging, in_the_air, lowered, on_arm_rest, on_seat, on_thigh
from .assembly import ON_THE_FLOOR, edge_points
from .lowering import settled
from .postures import TOE_OUT, UPRIGHT, Sitter
from .score import Glance, Score, TimedPose
from .seated_postures import SeatedPose
from .task_space import BALLS, LEGS, PLACE, TaskSpace

TABLE_GAPS = 0.5, 0.66, 0.92  # between a table and a chair that is drawn out, which are tried in turn (tuned)
LEAST_DRAW = 0.06  # by less than which a chair is not moved (tuned)
LARGEST_CHAIR = 0.95  # across; anything wider is not moved by one hand (tuned)
OVER_THE_RUG = 0.012  # above the floor, below which nothing stops a sliding chair (tuned)
CHAIR_GAP = 0.015  # that a chair keeps from what would stop it (tuned)
BELLY_GAP = 0.07  # between a body and the table that it sits at (tuned)
# Where to stand to draw a chair out: to its left, and behind its back (tuned).
DRAWING_STANCES = (0.48, 0.24), (0.14, 0.5), (-0.48, 0.24), (-0.14, 0.58)
DRAWING_LEANS = np.radians([12, 22, 33, 45])  # that are tried until the hand reaches
DRAWING_ELBOW = np.radians(33)  # the least flexion that leaves the arm slack for the steps (tuned)
BACK_STRIDE = 0.5  # the longest way that each foot goes in one step backward (tuned)
BACK_STEP_TIME = 0.5  # seconds in an adult (tuned)
CLEAR_OF_THE_LEGS = in_the_air((0.16, 0.08, 0.93), (0.25, 0.15, 0.88))  # for the other arm
LONGEST_HOP = 0.26  # that a chair is moved from one place of the feet (tuned)
NEAREST_ANKLES = 0.27  # ahead of the hips, at the near end of such a hop (tuned)
CALF_ROOM = 0.06  # and ahead of the seat's edge (tuned)
PAST_THE_EDGE = in_the_air((0.22, 0.2, 0.36), (0.35, 0.05, 0.4))
ON_THE_TABLE = 0.24  # above a seat, from where a wrist is on the table and not in the lap (tuned)
HOP_TIME = 0.62  # seconds in an adult (tuned)
HOP_LEAN = np.radians((19, 22))  # the lean and the curl that take the weight off the chair (tuned)


def is_chair(sitter: Sitter, names: frozenset[str]) -> bool:
    """Tell whether some obstacles make up a whole chair, which stands on the floor and is small enough to move."""
    corners = [one.vertices() for one in sitter.task.scenery.obstacles if one.name in names]
    if not corners or sitter.seat.is_ground:
        return False
    points, size = sitter.task.local(np.vstack(corners)), sitter.task.size
    is_small = np.ptp(points[:, :2], axis=0).max() < LARGEST_CHAIR * max(size, 1)
    return bool(is_small and abs(points[:, 2].min() + sitter.seat.height) < ON_THE_FLOOR * size)


def free_travel(task: TaskSpace, names: frozenset[str], way: float) -> float:
    """Return how much of a way backward, or forward if that is negative, a chair can slide before it meets anything."""
    own, others = (
        Scenery([one for one in task.scenery.obstacles if (one.name in names) == is_own], task.scenery.region).tree
        for is_own in (True, False)
    )
    line, gap = np.sign(way) * task.frame[:, 1], CHAIR_GAP * task.size
    floor, reach = own.boxes[0][2] + OVER_THE_RUG * task.size, abs(way) + gap
    box = own.boxes[0].reshape(2, 3) + np.outer((-1, 1), np.full(3, reach))
    free = reach
    for tree, struck, sign in ((own, others, 1), (others, own, -1)):
        points = edge_points(tree, box, task.size)
        points = points[points[:, 2] > floor]
        free = queries.first_crossing(struck, points, points + sign * reach * line).distance.min(initial=free)
    return float(np.sign(way) * max(free - gap, 0))


def back_top(sitter: Sitter, across: float) -> Floats | None:
    """Return the highest point of the back rest that is some metres to the left, in the place's axes, or None."""
    task = sitter.task
    points = (
        np.outer(sitter.seat.depth + task.size * np.arange(-0.15, 0.3, 0.006), Y) + across * X + 0.9 * task.size * Z
    )
    points[:, 2] = task.level_under(points, 0.8 * task.size)
    return None if np.isnan(points[:, 2]).all() else points[np.nanargmax(points[:, 2])]


def drawing_stances(sitter: Sitter, start: Floats) -> Iterator[Floats]:
    """Yield the standing poses from which a free hand can draw a chair out, those nearer to a start point first."""
    task, size = sitter.task, sitter.task.size
    side = np.sign(task.local(start)[0]) or 1
    if (top := back_top(sitter, 0.0)) is None:
        return
    for across, behind in DRAWING_STANCES:
        middle = np.array([side * across * size, top[1] + behind * size, -sitter.seat.height])
        feet = middle + np.outer(SIDE_SIGNS, task.measures.ankle_offsets[1] * X)
        if abs(across) < 0.2 or task.body.is_free(SIDES[int(side * across > 0)]):
            yield from sitter.standing_on(
                np.array([[task.footing(s, feet[s], SIDE_SIGNS[s] * TOE_OUT) for s in range(2)]])
            )


def _holding(options: ArmOptions) -> ArmOptions:
    """Return some options as ones in which the hand goes with the chair."""
    return lambda task, frames, side: (replace(rest, holds_chair=True) for rest in options(task, frames, side))


def drawing_out(sitter: Sitter, way: float) -> Iterator[Score]:
    """Yield the scores in which a character takes a chair by its back, and steps backward with it for some metres."""
    task, size, given = sitter.task, sitter.task.size, sitter.task.given
    nearer = int(given[PLACE, 0] > 0)
    side = SIDES[nearer if task.body.is_free(SIDES[nearer]) else 1 - nearer]
    across = float(np.clip(given[PLACE, 0] + 0.15 * size * MIRRORS[side], -0.1 * size, 0.1 * size))

    def on_back(task: TaskSpace, frames: Floats, side: str) -> Iterator[ArmRest]:
        if (top := back_top(sitter, across)) is not None:
            palm, ahead = rotations.transform(task.frame, top), -task.frame[:, 1]
            along = rotations.unit(ahead + 0.8 * rotations.unit(palm - frames[0, :, 3]) * (1, 1, 0))
            for tilt in (0.5, 1.0, 0.1):
                rests = lowered(task, frames, side, palm, along, rotations.unit(Z + tilt * along), WORLD, curl=1.3)
                elbow = task.skeleton.index[f"forearm.{side}"]
                yield from (rest for rest in rests if rest.angles[elbow, 0] > DRAWING_ELBOW)

    for lean in DRAWING_LEANS:
        score, leaning = Score.from_pose(given), task.leaning(given, lean, 0.6 * lean)
        leaning[PLACE] += size * (0.1 * lean * Y - (0.025 + 0.05 * lean) * Z)
        score.key(grasp := 0.75, leaning)
        strides = int(np.ceil(way / (BACK_STRIDE * size)))
        time, score.chair = grasp + 0.1, [TimedPose(grasp + 0.1, 0 * Y)]
        score.key(time, leaning)
        for step in range(2 * strides):
            foot = (1 - nearer + step) % 2
            leg = given[LEGS[foot]].copy()
            leg[0] += way * (step // 2 + 1) / strides * Y
            score.step(foot, time, leg, size, BACK_STEP_TIME)
            time, shift = score.legs[foot][-1].time + 0.04, way * (step + 1) / (2 * strides) * Y
            pose = leaning.copy()
            pose[PLACE] += shift + 0.02 * size * SIDE_SIGNS[foot] * X * (step < 2 * strides - 1)
            score.key(time, pose)
            score.chair.append(TimedPose(time, shift))
        score.rest_arm(side, grasp, time + 0.05, _holding(on_back))
        score.rest_arm(SIDES[side == "L"], grasp, time, any_of(CLEAR_OF_THE_LEGS, hanging))
        upright = task.relaxed.copy()
        upright[PLACE] = given[PLACE] + way * Y
        score.key(time + 0.6, upright)
        for own in SIDES:
            score.rest_arm(own, time + 0.6, time + 0.6, hanging)
        score.borne, score.glances = (0.0, 0.0), [Glance(0.0, time, -0.3 * np.sign(given[PLACE, 0]), 0.35)]
        yield score


def _on_seat_side(task: TaskSpace, frames: Floats, side: str) -> Iterator[ArmRest]:
    """Yield the rests in which the fingers point down against the side of the seat."""
    size, out, hips = task.size, MIRRORS[side] * task.frame[:, 0], task.local(frames[0, :, 3])
    for ahead in (0.1, 0.02, 0.17):
        middles = rotations.transform(
            task.frame, hips * (1, 1, 0) - size * (ahead * Y + np.outer((0.008, 0.02, 0.04), Z))
        )
        hits = queries.first_crossing(task.scenery.tree, middles + 0.36 * size * out, middles)
        if hits.found.any():
            palm = hits.point[hits.distance.argmin()] + 0.02 * size * Z
            yield from lowered(task, frames, side, palm, -Z - 0.2 * task.frame[:, 1], out, WORLD, curl=0.8)


def room_to_pull_in(sitter: Sitter, names: frozenset[str], seated: Floats, table: float) -> float:
    """Return the metres by which a chair can be pulled toward a table, with a body on it in some pose."""
    task = sitter.task
    wanted = table + seated[PLACE, 1] - task.body.belly_depth - (BELLY_GAP + 0.06) * task.size
    if wanted <= 0 or not sitter.stands(seated).all():
        return 0.0
    ways = np.linspace(0, -free_travel(task, names, -wanted), 16)
    poses = np.tile(task.leaning(seated, *HOP_LEAN), (len(ways), 1, 1))
    poses[:, [PLACE, *BALLS], 1] -= ways[:, None]
    without = replace(
        task, scenery=Scenery([o for o in task.scenery.obstacles if o.name not in names], task.scenery.region)
    )
    is_clear = np.logical_and.accumulate(without.overlaps(task.frames(poses), margin=0.012).depths <= 0)
    return float(ways[is_clear].max(initial=0))


def scooting(sitter: Sitter, way: float, last: SeatedPose | None) -> Iterator[Score]:
    """Yield the scores in which a seated character slides its chair back by some metres, or in if they are negative.

    `last` is the posture that it then takes, as if the chair had not moved. Without one it ends ready to get up.
    """
    task, size, given = sitter.task, sitter.task.size, sitter.task.given
    hops = int(np.ceil(abs(way) / (LONGEST_HOP * size)))
    flat = sitter.flat_feet(given)
    hands = task.local(task.scene.frames[task.skeleton.named("hand"), :, 3])
    leaves_table = way > 0 and (hands[:, 2] > ON_THE_TABLE * size).any()
    for goes_round, share in product((True, False)[not leaves_table :], (1.0, 0.3)):
        leaning = task.rested(task.leaning(given[None], *(UPRIGHT + share * (HOP_LEAN - UPRIGHT))))[0]
        score, time = Score.from_pose(given), 0.0
        if goes_round:  # the hands are drawn back past the edge of the table, before they go down
            score.key(0.5, task.rested(task.leaning(given[None], *UPRIGHT))[0])
            for side in SIDES:
                score.rest_arm(side, 0.5, 0.5, PAST_THE_EDGE)
        score.key(grasp := 0.6 + 0.4 * goes_round, leaning)
        for hop in range(hops):
            before, after = (way * number / hops * Y for number in (hop, hop + 1))
            ankles = min(before[1], after[1]) + min(given[PLACE, 1] - NEAREST_ANKLES * size, -CALF_ROOM * size)
            for foot in np.argsort(-given[BALLS, 2].round(2), kind="stable").tolist():
                leg = flat[LEGS[foot]].copy()
                leg[0, 1] += ankles - task.ankles(flat)[foot, 1]
                is_there = length(leg[0] - score.legs[foot][-1].pose[0]) < 0.05 * size and sitter.stands(given).all()
                time = time if is_there else score.step(foot, time, leg, size, 0.3)
            start = max(score.duration, grasp) + 0.03
            for when, shift in ((start, before), (time := start + HOP_TIME, after)):
                pose = leaning.copy()
                pose[PLACE] += shift
                score.key(when, pose)
                score.chair.append(TimedPose(when, shift))
        for side in SIDES:
            score.rest_arm(side, grasp, time + 0.03, _holding(any_of(on_arm_rest, _on_seat_side, on_seat(0.0))))
            if last:  # a hand comes up past the edge of the table, before it goes onto that
                score.rest_arm(side, time + 0.55, time + 0.55, PAST_THE_EDGE)
        final = (
            SeatedPose(task.leaning(leaning, *UPRIGHT), dict.fromkeys(SIDES, on_thigh(0.7))) if last is None else last
        )
        pose = final.pose.copy()
        pose[PLACE] += way * Y
        pose[LEGS] = [keys[-1].pose for keys in score.legs]
        settled(score, sitter, time, pose, final.arms, 1.05 if last else 0.4)
        yield score
