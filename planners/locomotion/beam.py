"""The states of the beam search for footprints, and the order in which they are expanded."""

from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints

# Weights of the heuristic, each of which fills a third of the beam. With 1 alone, the search would mark time in front
# of anything costly (tuned).
HEURISTIC_WEIGHTS = (1.0, 1.7, 7.0)

# The values of `Beam.status`.
STEPPING = 0
STANDING = 1  # the feet are side by side, so the walker may wait
WAITED = 2  # the state comes from a wait, and adds no footprint


class Beam(NamedTuple):
    """A set of search states as parallel arrays. A state is the walker just after one foot has landed."""

    parent: Ints  # the index of the previous state, in the beam of the round before
    side: Ints  # the foot that landed last
    route_index: Ints  # the nearest sample of the `RouteHeuristic`
    lane: Ints  # the offset to the left of the route, in lanes
    facing: Ints  # the body's direction relative to the route, as an index into `FACING_ANGLES`
    goal: Ints  # (n, 2) index of the goal yaw in which the last foot and the other foot stand, or -1
    position: Floats  # (n, 3) point of the ground that the body is over
    yaw: Floats  # the body's direction in the world, in radians
    feet: Floats  # (n, 2, 3) footprints of the last foot and of the other foot
    foot_yaws: Floats  # (n, 2) radians, in the same order
    normal: Floats  # (n, 3) normal of the ground under the last footprint
    step_ratio: Floats  # the last step's length over the natural length; negative for a step back
    status: Ints  # `STEPPING`, `STANDING` or `WAITED`
    time: Floats  # seconds from the start to the last landing
    energy: Floats  # the cost so far; an ordinary step costs 2
    remaining: Floats  # the estimated cost to the goal, which is 0 once both feet are there

    def select(self, chosen: Ints) -> "Beam":
        """Return the states at the given indices."""
        return Beam(*(column[chosen] for column in self))

    @classmethod
    def joined(cls, beams: "list[Beam]") -> "Beam":
        """Return the states of several beams as one beam."""
        return cls(*map(np.concatenate, zip(*beams, strict=True)))


def best_first(energy: Floats, remaining: Floats) -> Ints:
    """Return state indices, best first, taking turns between the rankings that the heuristic weights give."""
    orders = [np.argsort(energy + weight * remaining, kind="stable") for weight in HEURISTIC_WEIGHTS]
    both = np.column_stack(orders).ravel()
    return both[np.sort(np.unique(both, return_index=True)[1])]


def without_duplicates(order: Ints, *columns: Ints) -> Ints:
    """Return `order` with only the first of the states that agree in all the integer `columns`."""
    mixers = np.random.default_rng(0).integers(1 << 62, size=len(columns))
    hashes = sum(column[order].astype(np.int64) * mixer for column, mixer in zip(columns, mixers, strict=True))
    return order[np.sort(np.unique(hashes, return_index=True)[1])]
