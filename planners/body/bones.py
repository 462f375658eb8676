"""A rig's bones as the user made them, before any are given a role."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arrays import Bools, Floats, Ints


def lineages(parents: Ints) -> list[list[int]]:
    """For each bone, the bones from its root down to itself."""
    lines: list[list[int]] = []
    for bone, parent in enumerate(parents.tolist()):
        lines.append([*(lines[parent] if parent >= 0 else []), bone])
    return lines


@dataclass(frozen=True, eq=False)
class Bones:
    """Parallel arrays, parents first, in the rest pose. Tails and rolls are left out: importers invent them."""

    names: tuple[str, ...]
    parents: Ints  # -1 for a root
    heads: Floats  # (n, 3)
    areas: Floats  # how much skin each moves; all zero without a skin
    centres: Floats  # (n, 3): the middle of that skin, or the head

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
    def carried(self) -> Floats:
        """How much skin each bone moves, counting its descendants."""
        carried = self.areas.astype(float)
        for bone in np.flatnonzero(self.parents >= 0)[::-1]:
            carried[self.parents[bone]] += carried[bone]
        return carried

    def is_under(self, bone: int, ancestor: int) -> bool:
        """Whether a bone is another or descends from it."""
        return ancestor in self.lineages[bone]

    def fork(self, *bones: int) -> int:
        """The last bone that all of these are under, or -1."""
        shared = [steps[0] for steps in zip(*(self.lineages[b] for b in bones), strict=False) if len(set(steps)) == 1]
        return shared[-1] if shared else -1

    def between(self, ancestor: int, bone: int) -> list[int]:
        """The bones on the way down from an ancestor, without either end."""
        line = self.lineages[bone]
        return line[line.index(ancestor) + 1 : -1]


def with_descendants(chosen: Bools, parents: Ints) -> Bools:
    """A mask over bones or joints, widened to all that hang on those."""
    return np.array([chosen[lineage].any() for lineage in lineages(parents)])
