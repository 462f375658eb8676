"""Fit the part's timing to the body as that really steps, which is not evenly and lags its schedule.

The part keeps its way, and is only held back or hurried: as far as it must be to stay clear of the legs and the trunk,
and within easy reach. The warp of its time is found by dynamic programming.
"""

from dataclasses import replace

import numpy as np
from scipy.ndimage import gaussian_filter1d

from ..arrays import Floats
from ..geometry import rotations
from ..geometry.yaws import yaw_of
from .handholds import Handhold
from .part import Part
from .schedule import Schedule
from .trunk import TrunkModel, body_axes

KNOT_TIME = 0.1  # seconds in an adult between two knots of the warp (tuned)
DIVISIONS = 3  # steps of the schedule from one knot to the next, at its own pace
RATE_COSTS = 1.6, 1.3, 0.3, 0.0, 0.4, 1.8  # of going 0 to 5 steps instead; it stands only before it sets off (tuned)
MOST_DELAY = 0.9  # seconds in an adult by which the part may finish late (tuned)
EASY_GAP = 0.07  # metres in an adult that the part likes to keep from the body (tuned)
CRAMPED_COST = 14.0  # of having no gap at all (tuned)
WAITING_COST = 0.25  # of each knot for which the grasp is put off (tuned)


def paced(
    schedule: Schedule,
    part: Part,
    handhold: Handhold,
    side: str,
    model: TrunkModel,
    gait: Floats,
    travel: Floats,
    beat: float,
) -> tuple[Schedule, int]:
    """Return a schedule whose openings suit a gait's poses and `travel`, and the keys by which it begins later.

    The poses begin on the schedule's first key. `beat` is the keys for one second in an adult.
    """
    spacing, body = KNOT_TIME * beat, model.measures.body
    stages = np.append(np.arange(0, schedule.rest, spacing / DIVISIONS), schedule.rest)
    knots = np.arange(0, schedule.rest + MOST_DELAY * beat, spacing)
    keys = np.minimum(np.rint(knots).astype(int), len(gait) - 1)
    moves = part.articulation.moves_to(np.interp(stages, np.arange(len(schedule.openings)), schedule.openings))

    targets = rotations.transform(moves, handhold.point) - travel[keys, None, :, 3]
    targets = rotations.rotate(body_axes(yaw_of(-travel[keys, :, 1]))[:, None], targets)
    efforts = model.reaching(targets.reshape(-1, 3), side, handhold.hand_length)[1].reshape(len(keys), -1)
    is_own = body.shapes.joints <= body.skeleton.index["head"]
    spheres = body.shapes.spheres[is_own]
    centres = rotations.transform(gait[keys][:, body.shapes.joints[is_own]], spheres[:, :3])
    seen = rotations.transform(rotations.inverse(moves)[None, :, None], centres[:, None])
    gaps = np.min([(box.distances(seen) - spheres[:, 3]).min(axis=2) for box in part.boxes], axis=0)
    costs = (
        efforts * (stages <= schedule.release)
        + CRAMPED_COST * np.maximum(1 - gaps / EASY_GAP / body.skeleton.size, 0) ** 2
    )

    totals, steps = np.where(stages == 0, 0.0, np.inf), []
    for row in costs[1:]:
        options = np.array(
            [
                np.pad(totals, (rate, 0), constant_values=np.inf)[: len(stages)] + cost
                for rate, cost in enumerate(RATE_COSTS)
            ]
        )
        options[0, 1:-1] = np.inf
        options[0, 0], options[0, -1] = totals[0] + WAITING_COST, totals[-1]
        totals = options.min(axis=0) + row
        steps.append(options.argmin(axis=0))
    path = [len(stages) - 1]
    for taken in steps[::-1]:
        path.append(path[-1] - taken[path[-1]])
    reached = stages[path[::-1]]
    delay, finish = (round(float(knots[index])) for index in (np.flatnonzero(reached == 0)[-1], reached.argmax()))
    own = np.arange(finish - delay + 1)
    lags = gaussian_filter1d(np.interp(own + delay, knots, reached) - own, 1.5 * spacing, mode="nearest")
    lags += np.linspace(-lags[0], schedule.rest - own[-1] - lags[-1], len(own))
    clock = np.maximum.accumulate(own + lags)
    openings = np.interp(clock, np.arange(len(schedule.openings)), schedule.openings)
    openings[-1] = schedule.openings[-1]
    release = int(np.searchsorted(clock, min(schedule.release, schedule.rest - 1e-6))) + max(
        schedule.release - schedule.rest, 0
    )
    return replace(schedule, openings=openings, release=release, rest=int(own[-1])), delay
