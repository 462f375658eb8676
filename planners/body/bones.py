"""A rig's bones as the user made them, before any are given a role."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arrays import Bools, Floats, Ints


def lineages(parents: Ints) -> list[list[int]]:
    """Return for each bone the list of bones from its root down to itself. Parents must come before children."""
    lines: list[list[int]] = []
    for bone, parent in enumerate(parents.tolist()):
        lines.append([*(lines[parent] if parent >= 0 else []), bone])
    return lines


@dataclass(frozen=True, eq=False)
class Bones:
    """The bones of a rig in its rest pose, as arrays with one entry for each bone, parents before children.

    Tails and rolls are left out, because importers invent them.
    """

    names: tuple[str, ...]
    parents: Ints  # -1 for a root
    heads: Floats  # (n, 3): the position of each bone's joint
    areas: Floats  # the area of skin that each bone moves; all zero without a skin
    centres: Floats  # (n, 3): the centroid of that skin, or else the bone's head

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
        for bone in np.flatnonzero(self.parents >= 0)[::-1]:
            totals[self.parents[bone]] += totals[bone]
        return totals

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


def with_descendants(chosen: Bools, parents: Ints) -> Bools:
    """Return a mask over bones or joints, widened to all descendants of the chosen ones."""
    return np.array([chosen[lineage].any() for lineage in lineages(parents)])
