"""Choose the bones of a rig that get keys, and the switches that are keyed with them.

Those are the controls that an animator would use. As a last resort, a bone of the body is *released*: the constraints
that act on it are keyed off, and it is keyed itself.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np
from bpy.types import Object

from ...planners.body.roles import in_words
from ...planners.editing.motion_in_scene import limbs_of
from ...planners.errors import PlanError
from ..animation import curves, switches, timeline
from ..animation.timeline import TRANSFORM
from ..scene import rigify
from ..scene.dependencies import Dependencies, split_path
from ..scene.rig import Rig
from ..stored import records, settings
from . import control_search
from .control_search import Controls
from .probes import SwitchValues

# These two stand in for a joint's index.
STILL = -1  # for a bone that stays where it is
TRAVEL = -2  # for a root bone that travels along the ground

UNPOSED = 1e-4  # the most by which an entry of an unposed bone's basis differs from the identity's (tuned)
TIPS = ("toe", "finger", "thumb")  # the beginnings of the names of the joints beyond a hand or a foot
TRUNK = ("hips", "spine", "neck", "head")  # the beginnings of the names of the joints that are in no limb


@dataclass(frozen=True, eq=False)
class KeyedBones:
    """The bones of one rig that get keys, and the joints with which all its bones are expected to move."""

    rig: Rig
    joints: dict[int, int]  # for the index of each bone to key, the joint with which it moves
    animated: frozenset[str]  # the data paths that already have curves, which need keys even if they do not change
    skin: dict[int, int]  # for each bone that carries skin, the joint with which it must move
    leaders: dict[int, int]  # for some bones without keys, the bone that constraints make them move with
    tweaks: tuple[int, ...] = ()  # the posed controls that move a limb's skin but none of its joints
    poles: frozenset[int] = frozenset()  # the controls at which a knee or an elbow aims
    in_chains: frozenset[int] = frozenset()  # the keyed bones that a solver moves, starting from their keys
    released: frozenset[int] = frozenset()
    # By data path: the value that each switch has over our frames, or None to hold the one that it starts with.
    switches: dict[str, float | None] = field(default_factory=dict)

    @classmethod
    def of(cls, armature: Object, rig: Rig) -> "KeyedBones":
        """Choose the bones to key: the rig's controls, and whatever else could take its skin off the plan.

        A control that the user has named replaces its part's bone. Refuses one that the armature lacks.
        """
        animated = frozenset(curve.data_path for curve in curves.all_curves(armature))
        graph, skin, keyed_off = Dependencies.of(armature, animated), _skin(armature, rig), _keyed_off(armature)
        controls = _controls(armature, rig, graph, skin, animated, keyed_off)
        joints = _with_loose_skin(rig, graph, skin, _with_named_controls(armature, rig, controls.joints))
        chosen = cls(rig, _with_connected_parents(armature, rig, joints), animated, skin, controls.leaders)
        chosen = chosen._holding_still(armature, graph)
        poles = frozenset(bone for bone in controls.poles if chosen.joints.get(bone) == controls.joints[bone])
        chosen = replace(chosen, poles=poles, in_chains=frozenset(filter(graph.is_in_chain, chosen.joints)))
        were_released = [
            bone
            for bone in ({*skin, *rig.source_bones.tolist()} if keyed_off else ())
            if not graph.is_free(bone) and _off_switches(armature, graph, [bone]).keys() <= keyed_off.keys()
        ]
        looped = [bone for bone in rig.source_bones.tolist() if graph.is_in_loop(armature, bone)]
        return chosen.releasing(armature, graph, [*were_released, *controls.stranded, *looped])

    def _holding_still(self, armature: Object, graph: Dependencies) -> "KeyedBones":
        """Return these bones and the tweaks, and those whose own animation would move the body off its plan."""
        rig, bones = self.rig, armature.pose.bones
        limbs = np.array([not name.startswith(TRUNK) for name in rig.humanoid.skeleton.names] + [False])
        of_joints = graph.upstream([*self.joints, *rig.source_bones.tolist()])
        of_limbs = graph.upstream(bone for bone, joint in self.skin.items() if limbs[joint])
        is_posed = np.abs(timeline.matrices(bones, "matrix_basis") - np.eye(4)).max(axis=(1, 2)) > UNPOSED
        tweaks = tuple(
            b for b in np.flatnonzero(is_posed).tolist() if b in of_limbs and not (b in of_joints or b in self.skin)
        )
        owners = {name for name, rest in map(split_path, self.animated) if rest in TRANSFORM}
        moved = [rig.index[name] for name in owners & rig.index.keys()]
        held = sorted(b for b in moved if b in of_joints or b in of_limbs or limbs[rig.joint_of_bone[b]])
        joints = {bone: self.joint_of(bone) for bone in (*held, *tweaks)} | self.joints
        return replace(self, joints=joints, tweaks=tuple(b for b in tweaks if not bones[b].bone.use_deform))

    def holding_switches(self, armature: Object, graph: Dependencies) -> "KeyedBones":
        """Return these bones with the switches held that the user has animated, and that bear on the joints."""
        moving = {curve.data_path for curve in curves.all_curves(armature)} & _switches(
            armature, self.rig, graph
        ).keys()
        return replace(self, switches=dict.fromkeys(sorted(moving)) | self.switches)

    def releasing(self, armature: Object, graph: Dependencies, bones: Iterable[int]) -> "KeyedBones":
        """Return these bones with some bones of the body released.

        A joint's bone takes those of its whole limb with it, since they may share a solver. The toes of a foot and the
        digits of a hand count as limbs of their own. Those, and a hand or a foot that no solver moves, leave the
        limb's IK as it is, since often only their rotation is at fault.
        """
        rig, wanted = self.rig, set(bones)
        skeleton, sources = rig.humanoid.skeleton, rig.source_bones
        names = [skeleton.names[joint] for joint in rig.joint_of_bone[sources]]
        limbs = np.char.add(limbs_of(skeleton), [" tip" * name.startswith(TIPS) for name in names])
        ends = {int(sources[end]) for _, middle, end in rig.limbs if sources[end] != sources[middle]}
        ends = {bone for bone in ends if not graph.is_in_chain(bone)}
        wanted |= set(sources[np.isin(limbs, limbs[np.isin(sources, list(wanted - ends))])].tolist())
        joints = self.joints | {bone: self._own_joint(bone) for bone in sorted(wanted)}
        for lowest in sorted(wanted - ends):
            for bone, parent in _connections(armature, rig, lowest):
                if parent in wanted | ends:
                    break
                above = joints[bone] if bone not in sources else max(int(skeleton.parents[joints[bone]]), 0)
                joints[parent] = self._own_joint(parent) if parent in self.skin or parent in sources else above
                wanted.add(parent)
        return replace(
            self,
            joints=_with_connected_parents(armature, rig, joints),
            poles=self.poles - wanted,
            in_chains=self.in_chains - wanted,
            released=self.released | wanted,
            switches=self.switches | _off_switches(armature, graph, sorted(wanted)),
        )

    def _own_joint(self, bone: int) -> int:
        """Return the joint that a bone belongs to, whatever it follows at present."""
        if bone in self.skin or bone in self.rig.source_bones:
            return self.skin.get(bone, int(self.rig.joint_of_bone[bone]))
        return self.joint_of(bone)

    @property
    def bones(self) -> list[int]:
        """The indices of the bones to key, in the armature's order."""
        return sorted(self.joints)

    def ancestors(self, bone: int) -> list[int]:
        """Return a bone's parent, that bone's parent, and so on up to the top."""
        return self.rig.lineages[bone][-2::-1]

    def anchor_of(self, bone: int) -> int:
        """Return the bone that a bone moves with and whose place the plan decides, or -1 if there is none."""
        for above in self.rig.lineages[bone][::-1]:
            if above in self.joints:
                return above
            if above in self.leaders:
                return self.leaders[above]
        return -1

    def joint_of(self, bone: int) -> int:
        """Return the joint with which a bone moves, or else `STILL` or `TRAVEL`."""
        anchor = self.anchor_of(bone)
        return STILL if anchor < 0 else self.joints.get(anchor, int(self.rig.joint_of_bone[anchor]))

    def paths(self, armature: Object) -> set[str]:
        """Return the data paths of all the transform properties of the bones to key."""
        return {armature.pose.bones[bone].path_from_id(name) for bone in self.joints for name in TRANSFORM}


def _skin(armature: Object, rig: Rig) -> dict[int, int]:
    """Return the joint of each bone that carries skin. In a Rigify rig those are DEF bones, and no body bones.

    With no mesh to go by, the joints' own bones count.
    """
    carrying = rig.skin_bones if len(rig.skin_bones) else rig.source_bones
    joints = {bone: joint for bone in carrying.tolist() if (joint := int(rig.joint_of_bone[bone])) >= 0}
    if not rigify.is_generated(armature):
        return joints
    above = rigify.parent_names(rig.names, rig.parents.tolist())
    deforming = [bone.name for bone in armature.data.bones if bone.use_deform]
    originals = {rig.index[name]: rig.index.get(rigify.original_of(name, above) or "") for name in deforming}
    return {bone: joints[original] for bone, original in originals.items() if original in joints}


def _controls(
    armature: Object, rig: Rig, graph: Dependencies, skin: dict[int, int], animated: frozenset[str], given: SwitchValues
) -> Controls:
    """Return a rig's controls, which in a plain rig are its joints' bones. `given` overrides some switches."""
    skeleton, sources = rig.humanoid.skeleton, rig.source_bones.tolist()
    own = {bone: int(rig.joint_of_bone[bone]) for bone in sources}
    by_joint = {bone: sources[joint] for bone, joint in enumerate(rig.joint_of_bone.tolist()) if joint >= 0}
    if rigify.is_generated(armature):
        originals = {joint: rig.names[bone] for joint, bone in zip(skeleton.names, sources, strict=True)}
        if named := rigify.controls(armature, originals, animated):
            joints = {rig.index[name]: skeleton.index[joint] for name, joint in named.items()}
            return Controls(joints, by_joint, poles=frozenset(rig.index[name] for name in named if rigify.POLE in name))
    if all(graph.is_free(bone) for bone in sources):
        return Controls(own)
    state = _switches(armature, rig, graph) | dict(given)
    ranges = {
        curve.data_path: values
        for curve in curves.all_curves(armature)
        if curve.data_path in state.keys() - given.keys() and len(values := curves.read_keys(curve)[:, curves.VALUE])
    }
    states = [state | {path: float(pick(values)) for path, values in ranges.items()} for pick in (np.min, np.max)]
    return control_search.find(armature, rig, graph, skin, states if states[0] != states[1] else states[:1])


def _switches(armature: Object, rig: Rig, graph: Dependencies) -> dict[str, float]:
    """Return the present value of each switch that bears on the joints, and that no driver sets."""
    paths = sorted(node for node in graph.upstream(rig.source_bones.tolist()) - graph.driven if isinstance(node, str))
    return {path: value for path in paths if (value := switches.value_of(armature, path)) is not None}


def _keyed_off(armature: Object) -> dict[str, float]:
    """Return the user's own value of each switch that one of our takes keys."""
    takes = [records.active(armature), *(strip.action for _, strip in records.pushed(armature)[::-1])]
    return {path: value for take in takes if take for path, value in records.record_of(take).switches.items()}


def _off_switches(armature: Object, graph: Dependencies, bones: Iterable[int]) -> dict[str, float | None]:
    """Return the switches that turn off the constraints on some bones.

    A constraint is muted where its influence will not do: a driver overrides keys, and the iTaSC solver moves a chain
    even at no influence.
    """
    found: dict[str, float | None] = {}
    choices = ("influence", 0.0), ("mute", 1.0)
    for constraint in (constraint for bone in bones for constraint in graph.constraints.get(bone, ())):
        is_itasc = constraint.type == "IK" and armature.pose.ik_solver == "ITASC"
        for name, value in choices[::-1] if is_itasc else choices:
            if (path := constraint.path_from_id(name)) not in graph.driven:
                found[path] = value
                break
    return found


def _with_named_controls(armature: Object, rig: Rig, found: dict[int, int]) -> dict[int, int]:
    """Return the bones to key, with each control that the user has named in place of its part's bone."""
    joints, index = dict(found), rig.humanoid.skeleton.index
    for role, name in settings.named_bones(settings.of(armature).controls).items():
        if name not in rig.index:
            raise PlanError(
                "unsupported_rig",
                f"The {in_words(role)}'s control is given as '{name}', but '{armature.name}' has no such bone.",
            )
        joints.pop(int(rig.source_bones[index[role]]), None)
        joints[rig.index[name]] = index[role]
    return joints


def _with_loose_skin(rig: Rig, graph: Dependencies, skin: dict[int, int], found: dict[int, int]) -> dict[int, int]:
    """Return the bones to key, with each free bone added whose parents would not take its skin along with its joint."""
    joints = dict(found)
    for bone in sorted(skin.keys() - joints.keys()):
        mover = next((b for b in rig.lineages[bone][::-1] if b in joints or not graph.is_free(b)), None)
        if mover is None or joints.get(mover, skin.get(mover, skin[bone])) != skin[bone]:
            joints[bone] = skin[bone]
    return joints


def _with_connected_parents(armature: Object, rig: Rig, found: dict[int, int]) -> dict[int, int]:
    """Return the bones to key, with those added that must carry a connected bone, which cannot be moved alone.

    They are the parents of the hips' bones, and of any joint's bone that has another parent in the body.
    """
    joints, humanoid = dict(found), rig.humanoid
    rehung = {
        int(bone)
        for bone, above in zip(rig.body_bones, humanoid.parents, strict=False)
        if above >= 0 and rig.body_bones[above] != rig.parents[bone] and bone in found
    }
    for bone, joint in found.items():
        if joint == 0 or (joint > 0 and bone in rehung and bone == rig.source_bones[joint]):
            for _, parent in _connections(armature, rig, bone):
                if joint and parent in found:
                    break
                joints[parent] = max(int(humanoid.skeleton.parents[joint]), 0)
    return joints


def _connections(armature: Object, rig: Rig, bone: int) -> Iterator[tuple[int, int]]:
    """Yield a bone with its parent, and so on upward, for as long as each is held at its parent's tail."""
    while armature.pose.bones[bone].bone.use_connect and (parent := int(rig.parents[bone])) >= 0:
        yield bone, parent
        bone = parent
