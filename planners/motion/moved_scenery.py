"""Verify a motion in which the character moves a piece of the scenery, such as a chair or a door."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..arrays import Floats
from ..body.contacts import PELVIS
from ..body.space import BodySpace
from ..geometry import queries, rotations
from ..geometry.world import Scenery, World, overlap, transformed_bounds
from ..progress import Progress
from .motion import Motion
from .verify import Collision, first_collision

HITTING = 0.008  # metres in an adult from the moved thing, within which it hits something (tuned)


def with_contacts_following(motion: Motion, frames: Floats) -> Motion:
    """Return a motion with other frames, and with its contacts with the scenery wherever its joints then are."""
    kept = (one for one in motion.contacts if one.anchor.kind == "scenery")
    contacts = (replace(one, anchor=replace(one.anchor, path=None), place=None) for one in kept)
    return replace(motion, frames=frames, contacts=tuple(one.placed_as_in(frames) for one in contacts))


@dataclass(frozen=True, eq=False)
class MovedScenery:
    """Some obstacles that make one rigid move on each key of a motion."""

    scenery: Scenery  # as they stand before their moves
    moves: Floats  # (keys, 3, 4) in the world

    @classmethod
    def of(cls, world: World, names: Collection[str], moves: Floats) -> "MovedScenery":
        """Return the obstacles of a world that have some names, with their moves."""
        return cls(Scenery([one for one in world.at(0).obstacles if one.name in names]), moves)

    @cached_property
    def undoing(self) -> Floats:
        """The inverses of the moves."""
        return rotations.inverse(self.moves)

    def as_seen(self, motion: Motion) -> Motion:
        """Return a motion in the frame of the moved thing, where that stands still and the body moves the other way."""
        return with_contacts_following(motion, rotations.compose(self.undoing[:, None], motion.frames))

    def space_for(self, space: BodySpace) -> BodySpace:
        """Return a space in which the body collides with nothing but the moved thing, as that stands at first."""
        apart = space.with_pair_gaps(np.full(len(space.allowed_contacts.pair_gaps), -np.inf))
        return apart.with_scenery(self.scenery.tree)

    def first_collision(self, space: BodySpace, motion: Motion, progress: Progress) -> Collision | None:
        """Return where a body first hits the moved thing. The body is not checked against itself."""
        hit = first_collision(self.space_for(space), World(self.scenery), self.as_seen(motion), progress)
        return hit and replace(hit, where=rotations.transform(self.moves[round(hit.time / motion.interval)], hit.where))

    def first_mover_hit(self, points: Floats, what: str, world: World, size: float) -> Collision | None:
        """Return where (n, 3) points of the moved thing first run into one of a world's movers, once it has set off."""
        has_set_off = np.abs(self.moves - self.moves[0]).max(axis=(1, 2)) > 0
        box = np.array([points.min(axis=0), points.max(axis=0)]) + np.outer((-1, 1), np.full(3, HITTING * size))
        for key in np.flatnonzero(has_set_off).tolist() if world.movers else ():
            time, region = key * world.interval, transformed_bounds(box, self.moves[key])
            if any(overlap(mover.swept_bounds(world.index_of(time)[0]), region) for mover in world.movers):
                movers = world.moving_at(time, region)
                hits = queries.nearest(movers.tree, rotations.transform(self.moves[key], points), HITTING * size)
                if hits.found.any():
                    name = movers.name_of(hits.triangle[hits.found][0])
                    return Collision(time, PELVIS, what, name, 0.0, hits.point[hits.found][0])
        return None
