"""Follow an armature's parents, constraints and drivers, to find what can move each of its bones."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from bpy.types import Constraint, FCurve, Object, PoseBone
from bpy.utils import unescape_identifier

from ..animation.timeline import TRANSFORM

CHAIN_SOLVERS = ("IK", "SPLINE_IK")  # the constraints that move their owner's ancestors too
_BONE_PATH = re.compile(r'pose\.bones\["((?:[^"\\]|\\.)*)"\]\.?(.*)')

Node = int | str
"""A bone's index among the pose bones, or the data path of a property that is no bone's transform."""


@dataclass(frozen=True, eq=False)
class Dependencies:
    """The graph of what each bone and each driven property of one armature is computed from."""

    inputs: dict[Node, set[Node]] = field(default_factory=lambda: defaultdict(set))
    # By bone: the constraints that act on it. An IK constraint acts on a whole chain.
    constraints: dict[int, list[Constraint]] = field(default_factory=dict)
    driven: set[Node] = field(default_factory=set)  # the bones and the properties that a driver sets

    @classmethod
    def of(cls, armature: Object, animated: Iterable[str] = ()) -> "Dependencies":
        """Read an armature's graph. `animated` has the data paths that have curves, which may set constraints."""
        graph, bones = cls(), armature.pose.bones
        index = {name: bone for bone, name in enumerate(bones.keys())}
        for number, bone in enumerate(bones):
            if bone.parent:
                graph.inputs[number].add(index[bone.parent.name])
            for constraint in bone.constraints:
                targets = {index[name] for name in _leaders(armature, constraint) if name in index}
                for moved in (index[link.name] for link in _chain(bone, constraint)):
                    graph.constraints.setdefault(moved, []).append(constraint)
                    graph.inputs[moved] |= targets | {number}
        drivers = (
            [curve for curve in armature.animation_data.drivers if not curve.mute] if armature.animation_data else []
        )
        for curve in drivers:
            graph.driven.add(node := _node(curve.data_path, index))
            graph.inputs[node] |= set(_read_by(armature, curve, index))
        for path in (*animated, *(curve.data_path for curve in drivers)):
            owner, rest = split_path(path)
            if owner in index and rest.startswith("constraints"):
                graph.inputs[index[owner]].add(path)
        return graph

    def is_free(self, bone: int) -> bool:
        """Tell whether only its own channels and its parent place a bone."""
        return bone not in self.constraints and bone not in self.driven

    def is_in_chain(self, bone: int) -> bool:
        """Tell whether a solver moves a bone."""
        return any(constraint.type in CHAIN_SOLVERS for constraint in self.constraints.get(bone, ()))

    def is_in_loop(self, armature: Object, bone: int) -> bool:
        """Tell whether the target or the pole of an IK solver that moves a bone depends on that very bone.

        Blender breaks such a loop with values from the frame that it showed before, so no keys on the target play true.
        """
        solvers = (c for c in self.constraints.get(bone, ()) if c.type == "IK" and c.enabled)
        return any(bone in self.upstream(map(armature.pose.bones.find, _leaders(armature, c))) for c in solvers)

    def upstream(self, bones: Iterable[int]) -> set[Node]:
        """Return some bones, with all the bones and properties that they depend on."""
        return _reachable(self.inputs, bones)

    def downstream(self, bone: int) -> list[int]:
        """Return a bone, with all the bones that depend on it."""
        return [node for node in _reachable(self._outputs, [bone]) if isinstance(node, int)]

    @cached_property
    def _outputs(self) -> dict[Node, set[Node]]:
        outputs = defaultdict[Node, set[Node]](set)
        for node, sources in self.inputs.items():
            for source in sources:
                outputs[source].add(node)
        return outputs


def _reachable(links: dict[Node, set[Node]], starts: Iterable[Node]) -> set[Node]:
    """Return some nodes, with all those to which links lead from them."""
    found = set(starts)
    waiting = list(found)
    while waiting:
        new = links.get(waiting.pop(), set()) - found
        found |= new
        waiting += new
    return found


def split_path(path: str) -> tuple[str, str]:
    """Return the name of the bone that a data path belongs to, and the rest of the path. The name may be empty."""
    match = _BONE_PATH.fullmatch(path)
    return (unescape_identifier(match[1]), match[2]) if match else ("", path)


def _node(path: str, index: dict[str, int]) -> Node:
    """Return the bone whose transform a data path names, or else the path itself."""
    owner, rest = split_path(path)
    return index[owner] if owner in index and rest.startswith((*TRANSFORM, "matrix", "head", "tail")) else path


def _chain(bone: PoseBone, constraint: Any) -> list[PoseBone]:
    """Return the bones that a bone's constraint moves."""
    if constraint.type not in CHAIN_SOLVERS:
        return [bone]
    lineage = [bone, *bone.parent_recursive][0 if getattr(constraint, "use_tail", True) else 1 :]
    return lineage[: constraint.chain_count or None]


def _leaders(armature: Object, constraint: Any) -> Iterator[str]:
    """Yield the names of the armature's bones that a constraint reads, directly or through another object."""
    links = [(link.target, getattr(link, "subtarget", "")) for link in getattr(constraint, "targets", ())]
    links.append((getattr(constraint, "target", None), getattr(constraint, "subtarget", "")))
    links.append((getattr(constraint, "pole_target", None), getattr(constraint, "pole_subtarget", "")))
    for target, name in links:
        if target == armature:
            yield name
        elif target:  # such as an empty on a bone, or the curve of a spline IK with its hooks
            if target.parent == armature:
                yield target.parent_bone
            yield from (hook.subtarget for hook in target.modifiers if hook.type == "HOOK" and hook.object == armature)


def _read_by(armature: Object, curve: FCurve, index: dict[str, int]) -> Iterator[Node]:
    """Yield the armature's bones and properties that a driver reads."""
    for variable in curve.driver.variables:
        for target in (target for target in variable.targets if target.id == armature):
            if variable.type == "SINGLE_PROP":
                yield _node(target.data_path, index)
            elif target.bone_target in index:
                yield index[target.bone_target]
