"""The states of the search for footprints, and which of them are worth going on from."""

from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints

# The weights of what is left, for the thirds of a beam. With 1 alone it would mark time before anything costly.
EAGERNESS = (1.0, 1.7, 7.0)


class Beam(NamedTuple):
    """Parallel arrays over states."""

    parent: Ints  # in the round before
    side: Ints  # of the foot that landed last
    along: Ints  # grains
    lane: Ints
    facing: Ints
    goal: Ints  # (n, 2): the goal's stance in which the last foot and the other stand, or -1
    station: Floats  # the point of the ground that the body is over
    yaw: Floats  # of the body
    feet: Floats  # (n, 2, 3): the last footprint, and the other foot's
    foot_yaws: Floats
    normal: Floats
    push: Floats  # the last step, in natural steps
    stands: Ints  # 1 if the feet are side by side, so that it may wait, and 2 if it has just waited
    time: Floats
    energy: Floats
    left: Floats  # about the energy that is still to be spent

    def only(self, chosen: Ints) -> "Beam":
        return Beam(*(column[chosen] for column in self))

    @classmethod
    def joined(cls, beams: "list[Beam]") -> "Beam":
        return cls(*map(np.concatenate, zip(*beams, strict=True)))


def by_promise(energy: Floats, left: Floats) -> Ints:
    """An order of states that takes turns between the cheapest in all and the cheapest that have got far."""
    orders = [np.argsort(energy + weight * left, kind="stable") for weight in EAGERNESS]
    both = np.column_stack(orders).ravel()
    return both[np.sort(np.unique(both, return_index=True)[1])]


def firsts(order: Ints, *parts: Ints) -> Ints:
    """An order, with only the first of those that are alike in some whole numbers."""
    mixers = np.random.default_rng(0).integers(1 << 62, size=len(parts))
    names = sum(part[order].astype(np.int64) * mixer for part, mixer in zip(parts, mixers, strict=True))
    return order[np.sort(np.unique(names, return_index=True)[1])]
