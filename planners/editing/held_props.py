"""Follow the props that a character holds during a clip, so that they can be checked as parts of its body."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from ..arrays import Floats
from ..body.prop import Prop
from ..body.skeleton import Skeleton
from ..geometry import rotations
from ..geometry.rotations import length
from ..geometry.world import Mover, World
from .motion_in_scene import LOST_GRIP, Fault, HoldInterval, runs

# Metres in an adult.
DRIFT = 0.004  # by which a prop may stray in the hand, before its place there is taken anew
LOST = 0.02  # by which it has left the hand, as anyone would see
PALM = np.array([0, 0, 0.09])  # the point of a hand's frame at which that is measured


@dataclass(frozen=True, eq=False)
class HeldProp:
    """A prop from one key of a clip to another."""

    prop: Prop
    offsets: Mapping[str, Floats]  # by side: its frame in that hand's at the grasp
    first: int
    path: Floats  # (keys, 3, 4): its frame from that key on
    parts: Sequence[str]  # the names of the obstacles that it stands for
    is_shared: bool  # others carry it too, so this character alone cannot move it
    is_edited: bool  # the user has keyed it, so where it is may be meant

    @property
    def sides(self) -> list[str]:
        return list(self.offsets)

    @property
    def last(self) -> int:
        return self.first + len(self.path) - 1


def holdings_of(skeleton: Skeleton, frames: Floats, held: Sequence[HeldProp]) -> tuple[HoldInterval, ...]:
    """Return the stretches of some (keys, joints, 3, 4) poses over which the same props are rigidly in the hands.

    A prop has keys of its own. So where the arm has been edited and the prop has not, the stretches are short.
    """
    cuts = sorted({key for one in held for key in _cuts(skeleton, frames, one)})
    found = []
    for first, last in pairwise(cuts * (1 + (len(frames) == 1))):
        loads, is_shared = [], False
        for one in (one for one in held if one.first <= first and last <= one.last):
            hands = {side: frames[first, skeleton.index[f"hand.{side}"]] for side in one.sides}
            loads.append(one.prop.at(one.path[first - one.first]).held_by(hands))
            is_shared |= one.is_shared
        found += [HoldInterval(first, last, tuple(loads), is_shared)] * bool(loads)
    return tuple(found)


def _cuts(skeleton: Skeleton, frames: Floats, held: HeldProp) -> list[int]:
    """Return a hold's ends, and the keys on which its prop has strayed in the hand since the one before."""
    hand = frames[held.first : held.last + 1, skeleton.index[f"hand.{held.sides[0]}"]]
    corners = np.stack(np.meshgrid(*held.prop.solid.mesh.bounds.T), axis=-1).reshape(-1, 3)
    places, keys = rotations.place(rotations.chain(rotations.inverse(hand), held.path)[:, None], corners), [0]
    for key, now in enumerate(places):
        if length(now - places[keys[-1]]).max() > DRIFT * skeleton.size:
            keys.append(key)
    return [*(held.first + key for key in keys), held.last]


def _strays(skeleton: Skeleton, frames: Floats, held: HeldProp, side: str) -> Floats:
    """Return for each key of a hold the metres between a palm and the place on the prop that it took."""
    hand, palm = frames[held.first : held.last + 1, skeleton.index[f"hand.{side}"]], PALM * skeleton.size
    taken = rotations.place(held.path, rotations.place(rotations.inverse(held.offsets[side]), palm))
    return length(rotations.place(hand, palm) - taken)


def lost_grips(skeleton: Skeleton, frames: Floats, held: Sequence[HeldProp]) -> Iterator[Fault]:
    """Yield a fault for each time that a hand is away from its prop, as it is where only the arm has been edited."""
    for one, side in [(hold, side) for hold in held for side in hold.sides]:
        strays, joint = _strays(skeleton, frames, one, side), skeleton.index[f"hand.{side}"]
        for first, last in runs(strays > LOST * skeleton.size):
            worst = first + int(strays[first : last + 1].argmax())
            keys, where = (
                (one.first + first, one.first + last, one.first + worst),
                frames[one.first + worst, joint, :, 3],
            )
            yield Fault(LOST_GRIP, *keys, joint, float(strays[worst]), where, prop=one.prop.name)


def regripped(skeleton: Skeleton, frames: Floats, held: HeldProp) -> HeldProp:
    """Return a hold whose prop goes with its one hand wherever that leaves it and comes back."""
    if len(held.sides) > 1 or held.is_edited:
        return held
    (side,), path = held.sides, held.path.copy()
    strays, hand = _strays(skeleton, frames, held, side), frames[held.first :, skeleton.index[f"hand.{side}"]]
    for first, last in runs(strays > DRIFT / 4 * skeleton.size):
        if first > 0 and last < len(path) - 1 and strays[first : last + 1].max() > LOST * skeleton.size:
            path[first : last + 1] = rotations.chain(hand[first : last + 1], held.offsets[side])
    return replace(held, path=path)


def without_held(world: World, held: Sequence[HeldProp], keys: int) -> World:
    """Return the world of a clip with some keys, in which each prop is absent for as long as it is held."""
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
