"""Follow the props that a character holds during a motion, so that they can be checked as parts of its body."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from ..arrays import Floats, runs
from ..body.prop import Prop
from ..body.skeleton import Skeleton
from ..geometry import rotations
from ..geometry.rotations import length
from ..geometry.world import Mover, World
from .motion_in_scene import LOST_GRIP, Fault, HoldInterval

ALLOWED_DRIFT = 0.004  # metres in an adult that a prop may move in the hand within one hold interval (tuned)
LOST_DISTANCE = 0.02  # metres in an adult from which a prop has visibly left the hand (tuned)
PALM_POINT = np.array([0, 0, 0.09])  # metres in an adult, in the hand's frame: where that is measured (tuned)


@dataclass(frozen=True, eq=False)
class HeldProp:
    """A prop that a character holds from one key of a motion to another."""

    prop: Prop
    offsets: Mapping[str, Floats]  # by side: the prop's frame in that hand's frame at the grasp
    first: int  # the first key of the hold
    path: Floats  # (keys, 3, 4): the prop's frame from that key on
    parts: Sequence[str]  # the names of the obstacles that make up the prop
    is_shared: bool  # others carry it too, so this character alone cannot move it
    is_edited: bool  # the user has keyed the prop, so its path may be intended

    @property
    def sides(self) -> list[str]:
        """Return the sides of the hands that hold the prop."""
        return list(self.offsets)

    @property
    def last(self) -> int:
        """Return the last key of the hold."""
        return self.first + len(self.path) - 1


def hold_intervals_of(skeleton: Skeleton, frames: Floats, held: Sequence[HeldProp]) -> tuple[HoldInterval, ...]:
    """Return the intervals of some (keys, joints, 3, 4) poses over which the same props are rigidly in the hands.

    Where a prop moves in the hand, as it does if only one of the two has been edited, the intervals are short.
    """
    boundaries = sorted({key for one in held for key in _interval_boundaries(skeleton, frames, one)})
    found = []
    if len(frames) == 1:  # a single key is an interval from itself to itself
        boundaries *= 2
    for first, last in pairwise(boundaries):
        loads, is_shared = [], False
        for one in (one for one in held if one.first <= first and last <= one.last):
            hands = {side: frames[first, skeleton.index[f"hand.{side}"]] for side in one.sides}
            loads.append(one.prop.at(one.path[first - one.first]).held_by(hands))
            is_shared |= one.is_shared
        if loads:
            found.append(HoldInterval(first, last, tuple(loads), is_shared))
    return tuple(found)


def _interval_boundaries(skeleton: Skeleton, frames: Floats, held: HeldProp) -> list[int]:
    """Return a hold's first and last key, and each key by which its prop has drifted too far in the hand."""
    hand = frames[held.first : held.last + 1, skeleton.index[f"hand.{held.sides[0]}"]]
    corners = np.stack(np.meshgrid(*held.prop.solid.mesh.bounds.T), axis=-1).reshape(-1, 3)
    places = rotations.transform(rotations.compose(rotations.inverse(hand), held.path)[:, None], corners)
    keys = [0]
    for key, now in enumerate(places):
        if length(now - places[keys[-1]]).max() > ALLOWED_DRIFT * skeleton.size:
            keys.append(key)
    return [*(held.first + key for key in keys), held.last]


def _grip_errors(skeleton: Skeleton, frames: Floats, held: HeldProp, side: str) -> Floats:
    """Return for each key of a hold the metres between a palm and the point of the prop that it grasped."""
    hand = frames[held.first : held.last + 1, skeleton.index[f"hand.{side}"]]
    palm = PALM_POINT * skeleton.size
    taken = rotations.transform(held.path, rotations.transform(rotations.inverse(held.offsets[side]), palm))
    return length(rotations.transform(hand, palm) - taken)


def lost_grips(skeleton: Skeleton, frames: Floats, held: Sequence[HeldProp]) -> Iterator[Fault]:
    """Yield a fault for each time that a hand is away from its prop, as happens when only the arm has been edited."""
    for one, side in [(hold, side) for hold in held for side in hold.sides]:
        errors = _grip_errors(skeleton, frames, one, side)
        joint = skeleton.index[f"hand.{side}"]
        for first, last in runs(errors > LOST_DISTANCE * skeleton.size):
            worst = first + int(errors[first : last + 1].argmax())
            key = one.first + worst
            span = one.first + first, one.first + last
            where = frames[key, joint, :, 3]
            yield Fault(LOST_GRIP, *span, key, joint, float(errors[worst]), where, prop=one.prop.name)


def regripped(skeleton: Skeleton, frames: Floats, held: HeldProp) -> HeldProp:
    """Return the hold with its prop following the hand wherever the hand leaves the prop and comes back.

    A prop that is in two hands, or that the user has keyed, is left as it is.
    """
    if len(held.sides) > 1 or held.is_edited:
        return held
    (side,), path = held.sides, held.path.copy()
    errors = _grip_errors(skeleton, frames, held, side)
    hand = frames[held.first :, skeleton.index[f"hand.{side}"]]
    for first, last in runs(errors > ALLOWED_DRIFT / 4 * skeleton.size):
        if first > 0 and last < len(path) - 1 and errors[first : last + 1].max() > LOST_DISTANCE * skeleton.size:
            path[first : last + 1] = rotations.compose(hand[first : last + 1], held.offsets[side])
    return replace(held, path=path)


def without_held(world: World, held: Sequence[HeldProp], keys: int) -> World:
    """Return the world of a motion with `keys` keys, in which each prop is absent for as long as it is held."""
    absent: dict[str, np.ndarray] = {}
    for one in held:
        for name in one.parts:
            absent.setdefault(name, np.zeros(keys, bool))[one.first : one.last + 1] = True
    own = [Mover(still.name, [still] * keys) for still in world.static.obstacles if still.name in absent]
    own += [mover for mover in world.movers if mover.name in absent]
    masked = [
        Mover(mover.name, [None if absent[mover.name][key] else mover.states[key] for key in range(keys)])
        for mover in own
    ]
    rest = world.without(absent)
    return replace(rest, movers=(*rest.movers, *masked))
