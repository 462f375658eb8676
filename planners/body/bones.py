"""A rig's bones as the user made them, before any are given a role."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arrays import Bools, Floats, Ints


def lineages(parents: Ints) -> list[list[int]]:
    """Return for each bone the list of bones from its root down to itself."""
    above, lines = parents.tolist(), dict[int, list[int]]({-1: []})
    for bone in range(len(above)):
        pending = [bone]
        while pending[-1] not in lines:
            pending.append(above[pending[-1]])
        for child in pending[-2::-1]:
            lines[child] = [*lines[above[child]], child]
    return [lines[bone] for bone in range(len(above))]


@dataclass(frozen=True, eq=False)
class Bones:
    """The bones of a rig in its rest pose, as arrays with one entry for each bone.

    Tails and rolls are left out, because importers invent them.
    """

    names: tuple[str, ...]
    parents: Ints  # -1 for a root
    heads: Floats  # (n, 3): the position of each bone's joint
    areas: Floats  # the area of skin that each bone moves; all zero without a skin
    centres: Floats  # (n, 3): the centroid of that skin, or else the bone's head
    tips: int = 0  # how many of the last bones the rig does not have, as `limb_ends` explains

    @cached_property
    def real(self) -> Ints:
        """Return for each bone its own index, or for a tip that of the bone which carries it."""
        count = len(self.names) - self.tips
        return np.append(np.arange(count), self.parents[count:])

    @cached_property
    def lineages(self) -> list[list[int]]:
        return lineages(self.parents)

    @cached_property
    def children(self) -> list[list[int]]:
        children: list[list[int]] = [[] for _ in self.names]
        for bone, parent in enumerate(self.parents.tolist()):
            if parent >= 0:
                children[parent].append(bone)
        return children

    @cached_property
    def subtree_areas(self) -> Floats:
        """Return the area of skin that each bone moves, counting its descendants."""
        totals = self.areas.astype(float)
        for bone in np.flatnonzero(self.areas):
            totals[self.lineages[bone][:-1]] += self.areas[bone]
        return totals

    @cached_property
    def subtree_centres(self) -> Floats:
        """Return the (n, 3) centroids of the skin that each bone moves with its descendants, or else its head."""
        moments = np.zeros_like(self.heads)
        for bone in np.flatnonzero(self.areas):
            moments[self.lineages[bone]] += self.areas[bone] * self.centres[bone]
        areas = self.subtree_areas[:, None]
        return np.where(areas > 0, moments / np.maximum(areas, 1e-300), self.heads)

    def is_under(self, bone: int, ancestor: int) -> bool:
        """Tell whether `bone` is `ancestor` or descends from it."""
        return ancestor in self.lineages[bone]

    def common_ancestor(self, *bones: int) -> int:
        """Return the deepest bone that all of these are under, or -1."""
        shared = [steps[0] for steps in zip(*(self.lineages[b] for b in bones), strict=False) if len(set(steps)) == 1]
        return shared[-1] if shared else -1

    def between(self, ancestor: int, bone: int) -> list[int]:
        """Return the bones on the way down from an ancestor to a bone, without either end."""
        line = self.lineages[bone]
        return line[line.index(ancestor) + 1 : -1]

    def path(self, first: int, second: int) -> list[int]:
        """Return the bones on the way from one bone to another, with both ends. Two roots count as joined."""
        up, down = self.lineages[first], self.lineages[second]
        shared = len(set(up) & set(down))
        return [*up[max(shared - 1, 0) :][::-1], *down[shared:]]


def with_descendants(chosen: Bools, parents: Ints) -> Bools:
    """Return a mask over bones or joints, widened to all descendants of the chosen ones."""
    return np.array([chosen[lineage].any() for lineage in lineages(parents)])
