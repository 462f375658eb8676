"""Find offsets that free a layer where it is tightest, toward which the search then lays its nodes."""

import numpy as np

from ..arrays import Floats, Ints
from ..geometry.rotations import length, unit
from ..progress import Progress
from .offset_layer import OffsetLayer
from .required_clearance import RequiredClearance

GLANCES = 9  # tight moments at which a candidate is judged
ROUNDS, ELITE = 4, 8  # of drawing again round the best, and how many those are
KEPT, KEPT_EACH = 14, 1  # that suit all of those moments, and that suit each
# Metres in an adult.
SHORTEST, APART = 0.03, 0.06
TUCKING = 0.5  # from this reach on, half of the first draws hold an arm close to the body
STRUCK = 40.0  # the cost of each that is lacking, summed over the contacts
MINOR = 0.35  # how much a draw turns a joint that moves little skin, such as a wrist


def offsets_of(layer: OffsetLayer, moments: Ints, ways: Floats) -> Floats:
    """(moments, ways, offsets) within the limits.

    A way is an offset, and then the share of the clip's own swing that it takes out. With all of that it is a posture.
    """
    offsets = ways[:, :-1] - ways[:, -1:] * (layer.angles[moments] - layer.angles.mean(axis=0))[:, None]
    return np.clip(offsets, *layer.bounds[:, moments, None])


def ways_out(
    room: RequiredClearance, tight: Ints, count: int, reach: float, rng: np.random.Generator, progress: Progress
) -> Floats:
    """The least and clearest of some rounds of `count` draws, which stray by up to `reach` metres in an adult."""
    layer, levers = room.layer, room.layer.levers
    moments = np.unique(tight[np.linspace(0, len(tight) - 1, GLANCES + 2)[1:-1].round().astype(int)])
    scales = np.where(levers > 1.05 * levers.min(), 1, MINOR if np.ptp(levers) > 0.05 else 1)

    def drawn(radii: Floats) -> Floats:
        return radii[:, None] * unit(rng.normal(size=(count, len(levers))) * scales) / levers

    new = np.column_stack([drawn(reach * np.sqrt(rng.random(count))), rng.random(count) * (rng.random(count) < reach)])
    if reach > TUCKING and layer.tucks.any():
        tucks = rng.uniform(layer.tucks[0], layer.tucks[1], (count // 2, len(levers)))
        tucks += 0.3 * new[: count // 2, :-1] * ~layer.tucks.any(axis=0)
        new[: count // 2] = np.column_stack([tucks, np.ones(len(tucks))])
    ways, costs = new[:0], np.empty((len(moments), 0))
    for number in range(ROUNDS):
        progress.tick()
        offsets = offsets_of(layer, moments, new)
        lacks = room.lacks(np.repeat(moments, count), offsets.reshape(-1, len(levers)))[1].reshape(len(moments), count)
        ways = np.vstack([ways, new])
        costs = np.hstack([costs, length(offsets * levers) + STRUCK * lacks / layer.clip.size])
        new = ways[rng.choice(_distinct(ways[:, :-1] * levers, costs.mean(axis=0), ELITE), count)]
        new[:, :-1] += drawn(rng.uniform(SHORTEST, 0.5 * reach / (1 + number), count))
        new[:, -1] = np.clip(new[:, -1] + rng.normal(0, 0.15, count), 0, 1)
    points = ways[:, :-1] * levers
    best = [_distinct(points, costs.mean(axis=0), KEPT), *(_distinct(points, own, KEPT_EACH) for own in costs)]
    return ways[np.unique(np.concatenate(best))]


def _distinct(points: Floats, costs: Floats, count: int) -> list[int]:
    chosen, left = list[int](), np.argsort(costs, kind="stable")
    while len(left) and len(chosen) < count:
        chosen.append(int(left[0]))
        left = left[length(points[left] - points[left[0]]) > APART]
    return chosen
