"""Find the controls of any rig, by turning and shifting each bone that an animator could pose and seeing what follows.

The probes are made on a copy of the armature in its rest pose, so the result does not depend on the pose.
"""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import bpy
import numpy as np
from bpy.types import Object, PoseBone, Scene
from mathutils import Matrix

from ...planners.arrays import Bools, Floats
from ...planners.geometry import rotations
from ..animation import switches, timeline
from ..scene import isolation
from ..scene.dependencies import Dependencies
from ..scene.rig import Rig
from ..scene.skins import REMEMBERED

TURN = np.array([0.05, 0.06, 0.04])  # radians about a bone's own axes: a probe that no hinge shares (tuned)
SHIFT = 0.02  # metres in an adult by which a probe shifts a bone (tuned)
ASIDE = np.array([0.31, 0.23, 0.17])  # added to a shift's direction, to take it out of any limb's plane (tuned)
FOLLOWS = 0.2  # the share of a probe by which a bone may differ from it and still count as following (tuned)
STIRS = 0.02  # the share of a probe's turn from which a bone counts as having turned (tuned)
AIMS = 0.7  # the share of the greatest swing from which a joint counts as aiming at a shifted bone (tuned)
RIGID = 0.02  # the share of a probe by which a bone may differ from it and count as carried along (tuned)
ROOT_DISTANCE = 0.45  # metres in an adult from the hips, beyond which a control that moves them is a root (tuned)

SwitchValues = Mapping[str, float]
"""The values of some switches, by their data paths."""


@dataclass(frozen=True, eq=False)
class Controls:
    """The bones by which a rig is posed. Bones are given by their indices."""

    joints: dict[int, int]  # for each bone to key, the joint with which it moves
    leaders: dict[int, int] = field(default_factory=dict)  # for other bones, a bone that carries them along
    stranded: frozenset[int] = frozenset()  # the bones of the body that no control turns
    poles: frozenset[int] = frozenset()  # the controls at which a knee or an elbow aims


@dataclass(frozen=True, eq=False)
class _Response:
    """What one bone's probes did to all the bones. Each array has an entry for every bone."""

    turned: Bools  # it turned as the probed bone did
    shifted: Bools  # its head went where the probed bone's did
    pulled: Bools  # its tail went there
    carried: Bools  # it kept its place relative to the probed bone
    stirred: Bools  # it turned at all, in either probe
    swings: Floats  # how far it turned when the probed bone was shifted, as a share of `TURN`
    stayed: Bools  # its head stayed in place when the probed bone was shifted


_found: dict[Hashable, Controls] = {}  # by all that they depend on, with the most recently used last


def find(
    armature: Object, rig: Rig, graph: Dependencies, skin: Mapping[int, int], states: Sequence[SwitchValues]
) -> Controls:
    """Return the controls that move a rig's body in any of some states of its switches.

    `skin` has the joint of each bone that carries skin.
    """
    bones = armature.pose.bones
    body = {bone: int(rig.joint_of_bone[bone]) for bone in rig.source_bones.tolist()}
    posable = [b for b in range(len(bones)) if _is_posable(bones[b], graph.is_free(b), b in body or b in skin)]
    wiring = tuple(
        (bone, constraint.type, tuple(sorted(map(str, graph.inputs[bone]))), _strength(constraint, graph, states[0]))
        for bone, acting in graph.constraints.items()
        for constraint in acting
    )
    settings = tuple(tuple(sorted(state.items())) for state in states)
    layout = rig.names, rig.rest.tobytes(), rig.parents.tobytes(), tuple(body.items()), tuple(skin.items())
    key = layout, tuple(posable), wiring, settings, frozenset(graph.driven)
    if key not in _found:
        copy = armature.copy()
        assert copy is not None
        try:
            with isolation.alone(copy) as scene:
                _found[key] = _search(_Prober(copy, scene, rig), graph, body, skin, posable, states)
        finally:
            bpy.data.objects.remove(copy)
    _found[key] = _found.pop(key)
    while len(_found) > REMEMBERED:
        del _found[next(iter(_found))]
    return _found[key]


def _strength(constraint: bpy.types.Constraint, graph: Dependencies, state: SwitchValues) -> tuple[float, ...]:
    """Return those of a constraint's influence and muting that neither a driver nor a state sets."""
    paths = {name: constraint.path_from_id(name) for name in ("influence", "mute")}
    return tuple(
        getattr(constraint, name) for name, path in paths.items() if path not in graph.driven and path not in state
    )


def _is_posable(bone: PoseBone, is_free: bool, is_body: bool) -> bool:
    """Tell whether an animator might pose a bone. A hidden bone that has no shape is a part of the mechanism."""
    groups = bone.bone.collections
    is_shown = not bone.bone.hide and (not groups or any(group.is_visible_effectively for group in groups))
    return bool(bone.custom_shape or is_shown or (is_body and is_free))


class _Prober:
    """A copy of an armature without its animation, on which bones are probed one at a time."""

    def __init__(self, copy: Object, scene: Scene, rig: Rig) -> None:
        self.copy, self.scene, self.rig = copy, scene, rig
        self.metre = rig.humanoid.skeleton.size / rig.scale  # a metre in an adult, in the armature's units
        copy.hide_viewport = False
        if copy.animation_data:
            copy.animation_data.action, copy.animation_data.use_nla = None, False
        for bone in copy.pose.bones:
            bone.matrix_basis = Matrix()
        self.rest = self.from_rest = rig.rest
        self.lengths = np.array([bone.bone.length for bone in copy.pose.bones])

    def switch_to(self, state: SwitchValues) -> None:
        """Set some switches for the probes that follow."""
        for path, value in state.items():
            switches.set_value(self.copy, path, value)
        self.copy.update_tag()
        self.rest = self._pose()
        self.from_rest = np.linalg.pinv(self.rest)

    def probe(self, bone: int) -> _Response:
        """Turn a bone, then shift it, and return what followed."""
        head, step = self.rest[bone, :3, 3], SHIFT * self.metre
        # Toward the trunk, since a straight limb cannot follow its handle outward.
        inward = rotations.unit(self.rest[self.rig.source_bones, :3, 3].mean(axis=0) - head)
        shift = step * rotations.unit(self.from_rest[bone, :3, :3] @ (inward + np.copysign(ASIDE, inward)))
        turning = self._moves(bone, rotations.frame(rotations.from_vector(TURN), np.zeros(3)))
        shifting = self._moves(bone, rotations.frame(np.eye(3), shift))
        angle, heads = float(rotations.length(TURN)), self.rest[:, :3, 3]
        turns, swings = (rotations.to_vector(rotations.nearest_rotation(m)) / angle for m in (turning, shifting))
        paths = (rotations.transform(shifting, heads) - heads) / step
        off_turn, off_path = rotations.length(turns - turns[bone]), rotations.length(paths - paths[bone])
        tails = heads + self.rest[:, :3, 1] * self.lengths[:, None]
        off_tail = rotations.length((rotations.transform(shifting, tails) - tails) / step - paths[bone])
        can_turn, can_shift = (rotations.length(own[bone]) > 0.5 for own in (turns, paths))
        return _Response(
            turned=can_turn & (off_turn < FOLLOWS),
            shifted=can_shift & (off_path < FOLLOWS),
            pulled=can_shift & (off_tail < FOLLOWS),
            carried=can_turn & (off_turn < RIGID) & (off_path < RIGID),
            stirred=np.maximum(rotations.length(swings), rotations.length(turns)) > STIRS,
            swings=rotations.length(swings),
            stayed=rotations.length(paths) < RIGID,
        )

    def _moves(self, bone: int, basis: Floats) -> Floats:
        """Return the (bones, 4, 4) moves from the rest pose that one bone's basis causes."""
        posed = self.copy.pose.bones[bone]
        posed.matrix_basis = Matrix(rotations.to_4x4(basis).tolist())
        pose = self._pose()
        posed.matrix_basis = Matrix()
        return pose @ self.from_rest

    def _pose(self) -> Floats:
        return np.nan_to_num(timeline.matrices(isolation.evaluated_in(self.scene, self.copy).pose.bones, "matrix"))


def _search(
    prober: _Prober,
    graph: Dependencies,
    body: Mapping[int, int],
    skin: Mapping[int, int],
    posable: list[int],
    states: Sequence[SwitchValues],
) -> Controls:
    """Probe the bones that may move the joints, and then those that may move any skin which has not turned yet."""
    rig, everything = prober.rig, {**skin, **body}
    joints, responses = dict[int, int](), dict[int, _Response]()
    stirred = np.zeros(len(rig.names), bool)
    for state in states:
        prober.switch_to(state)
        probed, found = set(responses), dict[int, int]()
        for wanted in (body, skin):
            upstream = graph.upstream(bone for bone in wanted if wanted is body or not stirred[bone])
            for bone in [bone for bone in posable if bone in upstream and bone not in probed]:
                probed.add(bone)
                response = prober.probe(bone)
                stirred |= response.stirred
                is_handle = graph.is_free(bone) or prober.copy.pose.bones[bone].custom_shape or response.turned[bone]
                joint = _joint_led(rig, response, wanted) if is_handle else None
                if joint is not None and not _only_carries(prober, bone, joint, everything):
                    found[bone], responses[bone] = joint, response
        joints |= _outermost(prober, found, responses)
    # A solver starts from its chain's own pose, which decides the twist and, without a pole, the bend.
    for bone in filter(graph.is_in_chain, graph.constraints):
        twins = [
            joint for own, joint in body.items() if own == bone or (bone in posable and _is_twin(prober, bone, own))
        ]
        joints |= {bone: body.get(bone, twins[0])} if twins else {}
    leaders = dict[int, int]()
    for control in sorted(joints.keys() & responses, key=lambda control: -responses[control].carried.sum()):
        leaders |= dict.fromkeys(np.flatnonzero(responses[control].carried).tolist(), control)
    tops = [top for top, _, _ in rig.limbs]
    poles = [
        bone
        for bone in joints.keys() & responses
        if joints[bone] in tops and not graph.is_in_chain(bone) and _first_led(responses[bone], everything) is None
    ]
    return Controls(joints, leaders, frozenset(bone for bone in everything if not stirred[bone]), frozenset(poles))


def _only_carries(prober: _Prober, bone: int, joint: int, body: Mapping[int, int]) -> bool:
    """Tell whether a bone that moves a joint cannot be its control, as it would take skin or the joint itself away.

    `body` has the joint of each bone of the body. A bone from the pelvis to a connected thigh is such a bone.
    """
    source = prober.copy.pose.bones[prober.rig.source_bones[joint]].bone
    is_connected = source.use_connect and prober.rig.parents[prober.rig.source_bones[joint]] == bone
    return bool(joint and (is_connected or body.get(bone, joint) != joint))


def _is_twin(prober: _Prober, bone: int, other: int) -> bool:
    """Tell whether two bones begin in the same place and point the same way, as those of a second chain do."""
    apart = rotations.length((prober.rig.rest[bone] - prober.rig.rest[other])[:3].T)
    return bool(apart[3] < RIGID * prober.metre and apart[1] < FOLLOWS)


def _first_led(response: _Response, wanted: Mapping[int, int]) -> int | None:
    """Return the uppermost joint that turns with a probed bone, or else goes with it, or else is pulled after it."""
    for follows in (response.turned, response.shifted, response.pulled):
        if led := [joint for bone, joint in wanted.items() if follows[bone]]:
            return min(led)
    return None


def _joint_led(rig: Rig, response: _Response, wanted: Mapping[int, int]) -> int | None:
    """Return the joint that a probed bone controls, or None. `wanted` has the joints of the bones that count.

    That is one that follows it, or else one that aims at it. A limb aims at its pole with its top joint.
    """
    if (joint := _first_led(response, wanted)) is not None:
        return joint
    swings = response.swings[rig.source_bones]
    joint = int(np.argmax(swings > AIMS * swings.max()))
    pivots = next(([top, end] for top, middle, end in rig.limbs if joint in (top, middle)), [joint])
    return pivots[0] if swings[joint] > STIRS and response.stayed[rig.source_bones[pivots]].all() else None


def _outermost(prober: _Prober, joints: dict[int, int], responses: Mapping[int, _Response]) -> dict[int, int]:
    """Return the controls without the rig's roots, and without those that another control of their joint carries."""
    heads = prober.rig.rest[:, :3, 3]
    is_far = rotations.length(heads - heads[prober.rig.source_bones[0]]) > ROOT_DISTANCE * prober.metre
    at_hips = [bone for bone, joint in joints.items() if joint == 0 and not is_far[bone]]
    kept = {bone: joint for bone, joint in joints.items() if joint or not at_hips or bone in at_hips}

    def carriers(bone: int) -> Iterable[int]:
        return (other for other, joint in kept.items() if joint == kept[bone] and responses[other].carried[bone])

    return {bone: joint for bone, joint in kept.items() if all(other == bone for other in carriers(bone))}
