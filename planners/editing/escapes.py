"""Sample the escapes from a collision: offsets that clear a layer's limbs at the moments when they collide.

An escape is a row with one value for each offset of the layer, and a last value from 0 to 1. That is the share of the
motion's own swing that the escape cancels, so at 1 the limb holds a fixed posture. The search in `timed_search` lays
its nodes along the escapes.
"""

import numpy as np

from ..arrays import Floats, Ints
from ..geometry.rotations import length, unit
from ..progress import Progress
from .offset_layer import OffsetLayer
from .required_clearance import ClearanceTest

JUDGED_MOMENTS = 9  # most moments at which a sample is judged (tuned)
ROUNDS = 4  # rounds of sampling, each round the best samples so far (tuned)
ELITE = 8  # how many best samples seed the next round (tuned)
KEPT_OVERALL = 14  # escapes that are kept for suiting all the judged moments (tuned)
KEPT_PER_MOMENT = 1  # escapes that are kept for suiting one moment (tuned)
LEAST_PERTURBATION = 0.03  # metres in an adult by which a new sample differs from its seed (tuned)
LEAST_SEPARATION = 0.06  # metres in an adult between two escapes that count as distinct (tuned)
TUCKING_RADIUS = 0.5  # metres in an adult; in a wider search, half the first samples tuck the arm in (tuned)
SHORTFALL_COST = 40.0  # cost of a metre of missing clearance, against a metre of offset (tuned)
MINOR_JOINT_SCALE = 0.35  # how much a sample turns a joint that moves little skin, such as a wrist (tuned)


def escape_offsets(layer: OffsetLayer, moments: Ints, escapes: Floats) -> Floats:
    """Return the (moments, escapes, offsets) that some escapes give at some moments, within the joint limits."""
    offsets = escapes[:, :-1] - escapes[:, -1:] * (layer.angles[moments] - layer.angles.mean(axis=0))[:, None]
    return np.clip(offsets, *layer.bounds[:, moments, None])


def sample_escapes(
    clearance: ClearanceTest, tight: Ints, count: int, radius: float, rng: np.random.Generator, progress: Progress
) -> Floats:
    """Return the smallest and clearest escapes found in several rounds of `count` samples.

    `tight` numbers the layer's moments at and near the collision. A sample moves the skin by up to about `radius`
    metres in an adult.
    """
    layer, lever_arms = clearance.layer, clearance.layer.lever_arms
    moments = np.unique(tight[np.linspace(0, len(tight) - 1, JUDGED_MOMENTS + 2)[1:-1].round().astype(int)])
    scales = np.where(lever_arms > 1.05 * lever_arms.min(), 1, MINOR_JOINT_SCALE if np.ptp(lever_arms) > 0.05 else 1)

    def drawn(radii: Floats) -> Floats:
        """Return `count` offsets in random directions, which move the skin by about some radii."""
        return radii[:, None] * unit(rng.normal(size=(count, len(lever_arms))) * scales) / lever_arms

    new = np.column_stack(
        [drawn(radius * np.sqrt(rng.random(count))), rng.random(count) * (rng.random(count) < radius)]
    )
    if radius > TUCKING_RADIUS and layer.tucks.any():
        tucks = rng.uniform(layer.tucks[0], layer.tucks[1], (count // 2, len(lever_arms)))
        tucks += 0.3 * new[: count // 2, :-1] * ~layer.tucks.any(axis=0)
        new[: count // 2] = np.column_stack([tucks, np.ones(len(tucks))])
    escapes = new[:0]
    costs = np.empty((len(moments), 0))
    for number in range(ROUNDS):
        progress.tick()
        offsets = escape_offsets(layer, moments, new)
        shortfalls = clearance.shortfalls(np.repeat(moments, count), offsets.reshape(-1, len(lever_arms)))[1].reshape(
            len(moments), count
        )
        escapes = np.vstack([escapes, new])
        costs = np.hstack([costs, length(offsets * lever_arms) + SHORTFALL_COST * shortfalls / layer.motion.size])
        new = escapes[rng.choice(_best_distinct(escapes[:, :-1] * lever_arms, costs.mean(axis=0), ELITE), count)]
        new[:, :-1] += drawn(rng.uniform(LEAST_PERTURBATION, 0.5 * radius / (1 + number), count))
        new[:, -1] = np.clip(new[:, -1] + rng.normal(0, 0.15, count), 0, 1)
    points = escapes[:, :-1] * lever_arms
    best = [
        _best_distinct(points, costs.mean(axis=0), KEPT_OVERALL),
        *(_best_distinct(points, own, KEPT_PER_MOMENT) for own in costs),
    ]
    return escapes[np.unique(np.concatenate(best))]


def _best_distinct(points: Floats, costs: Floats, count: int) -> list[int]:
    """Return the indices of up to `count` cheapest points, no two of which are within `LEAST_SEPARATION`."""
    chosen = list[int]()
    left = np.argsort(costs, kind="stable")
    while len(left) and len(chosen) < count:
        chosen.append(int(left[0]))
        left = left[length(points[left] - points[left[0]]) > LEAST_SEPARATION]
    return chosen
