"""Find the controls of any rig, by probing the bones that an animator could pose and seeing what follows."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import bpy
import numpy as np
from bpy.types import Object, PoseBone

from ...planners.geometry import rotations
from ..scene import isolation
from ..scene.dependencies import Dependencies
from ..scene.rig import Rig
from ..scene.skins import REMEMBERED
from .probes import FOLLOWS, RIGID, STIRS, Prober, Response, SwitchValues

AIMS = 0.7  # the share of the greatest swing from which a joint counts as aiming at a shifted bone (tuned)
ROOT_DISTANCE = 0.45  # metres in an adult from the hips, beyond which a control that moves them is a root (tuned)
SHARED = ("spine", "neck", "clavicle", "thigh", "shin", "upper_arm", "forearm")  # joints that may share a control


@dataclass(frozen=True, eq=False)
class Controls:
    """The bones by which a rig is posed. Bones are given by their indices."""

    joints: dict[int, int]  # for each bone to key, the joint with which it moves
    leaders: dict[int, int] = field(default_factory=dict)  # for other bones, a bone that carries them along
    stranded: frozenset[int] = frozenset()  # the bones of the body that no control turns
    poles: frozenset[int] = frozenset()  # the controls at which a knee or an elbow aims


_found: dict[Hashable, Controls] = {}  # by all that they depend on, with the most recently used last


def find(
    armature: Object, rig: Rig, graph: Dependencies, skin: Mapping[int, int], states: Sequence[SwitchValues]
) -> Controls:
    """Return the controls that move a rig's body in any of some states of its switches.

    `skin` has the joint of each bone that carries skin.
    """
    bones = armature.pose.bones
    body = {bone: int(rig.joint_of_bone[bone]) for bone in rig.source_bones.tolist()}
    ranks = {b: _rank(bones[b], graph.is_free(b), b in body or b in skin) for b in range(len(bones))}
    posable = {bone: rank for bone, rank in ranks.items() if rank is not None}
    wiring = tuple(
        (bone, constraint.type, tuple(sorted(map(str, graph.inputs[bone]))), _strength(constraint, graph, states[0]))
        for bone, acting in graph.constraints.items()
        for constraint in acting
    )
    settings = tuple(tuple(sorted(state.items())) for state in states)
    layout = rig.names, rig.rest.tobytes(), rig.parents.tobytes(), tuple(body.items()), tuple(skin.items())
    key = layout, tuple(posable.items()), wiring, settings, frozenset(graph.driven)
    if key not in _found:
        copy = armature.copy()
        assert copy is not None
        try:
            with isolation.alone(copy) as scene:
                _found[key] = _search(Prober(copy, scene, rig, graph), body, skin, posable, states)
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


def _rank(bone: PoseBone, is_free: bool, is_body: bool) -> int | None:
    """Return 0 for a bone that is offered to the animator, 1 for one that could be posed too, and else None.

    A hidden bone that has no shape is a part of the mechanism.
    """
    groups = bone.bone.collections
    is_hidden = getattr(bone, "hide", bone.bone.hide)  # Blender 5 has it on the pose bone
    is_shown = not is_hidden and (not groups or any(group.is_visible_effectively for group in groups))
    if is_shown and (bone.custom_shape or is_free or not is_body):
        return 0
    return 1 if bone.custom_shape or is_shown or (is_body and is_free) else None


def _search(
    prober: Prober,
    body: Mapping[int, int],
    skin: Mapping[int, int],
    posable: Mapping[int, int],
    states: Sequence[SwitchValues],
) -> Controls:
    """Return the controls among some bones, which are given with their ranks.

    The first rank is probed first, and the second only for the joints that still lack a control. Last come the bones
    that may move any skin which has not turned yet.
    """
    rig, graph, everything = prober.rig, prober.graph, {**skin, **body}
    joints, responses = dict[int, int](), dict[int, Response]()
    stirred = np.zeros(len(rig.names), bool)
    for state in states:
        prober.switch_to(state)
        probed, found = set(responses), dict[int, int]()
        for wanted, rank in ((body, 0), (body, 1), (skin, 1)):
            served = _served(prober, found, responses) if wanted is body else set()
            lacking = [b for b, joint in wanted.items() if (joint not in served if wanted is body else not stirred[b])]
            upstream = graph.upstream(lacking) - probed
            candidates = [bone for bone, own in posable.items() if own <= rank and bone in upstream]
            for bone, response in prober.probe(candidates).items():
                probed.add(bone)
                stirred |= response.stirred
                is_handle = graph.is_free(bone) or prober.copy.pose.bones[bone].custom_shape or response.turned[bone]
                joint = _joint_led(rig, response, wanted) if is_handle else None
                if joint is not None and joint not in served and not _only_carries(prober, bone, joint, everything):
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


def _served(prober: Prober, controls: Mapping[int, int], responses: Mapping[int, Response]) -> set[int]:
    """Return the joints that some controls are enough for. `controls` has the joint of each."""
    names = prober.rig.humanoid.skeleton.names
    controls = {bone: joint for bone, joint in controls.items() if not _is_root(prober, bone, joint)}
    bent = {joint for bone in controls for joint in np.flatnonzero(responses[bone].bent).tolist()}
    return {*controls.values(), *(joint for joint in bent if names[joint].startswith(SHARED))}


def _only_carries(prober: Prober, bone: int, joint: int, body: Mapping[int, int]) -> bool:
    """Tell whether a bone that moves a joint cannot be its control, as it would take skin or the joint itself away.

    `body` has the joint of each bone of the body. A bone from the pelvis to a connected thigh is such a bone.
    """
    source = prober.copy.pose.bones[prober.rig.source_bones[joint]].bone
    is_connected = source.use_connect and prober.rig.parents[prober.rig.source_bones[joint]] == bone
    return bool(joint and (is_connected or body.get(bone, joint) != joint))


def _is_twin(prober: Prober, bone: int, other: int) -> bool:
    """Tell whether two bones begin in the same place and point the same way, as those of a second chain do."""
    apart = rotations.length((prober.rig.rest[bone] - prober.rig.rest[other])[:3].T)
    return bool(apart[3] < RIGID * prober.metre and apart[1] < FOLLOWS)


def _first_led(response: Response, wanted: Mapping[int, int]) -> int | None:
    """Return the uppermost joint that turns with a probed bone, or else goes with it, or else is pulled after it."""
    for follows in (response.turned, response.shifted, response.pulled):
        if led := [joint for bone, joint in wanted.items() if follows[bone]]:
            return min(led)
    return None


def _joint_led(rig: Rig, response: Response, wanted: Mapping[int, int]) -> int | None:
    """Return the joint that a probed bone controls, or None. `wanted` has the joints of the bones that count.

    That is one that follows it, or else one that aims at it. A limb aims at its pole with its top joint.
    """
    if (joint := _first_led(response, wanted)) is not None:
        return joint
    swings = response.swings[rig.source_bones]
    joint = int(np.argmax(swings > AIMS * swings.max()))
    pivots = next(([top, end] for top, middle, end in rig.limbs if joint in (top, middle)), [joint])
    return pivots[0] if swings[joint] > STIRS and response.stayed[rig.source_bones[pivots]].all() else None


def _is_root(prober: Prober, bone: int, joint: int) -> bool:
    """Tell whether a control moves the hips from far away, as one on the floor does."""
    own, hips = prober.rig.rest[[bone, prober.rig.source_bones[0]], :3, 3]
    return bool(joint == 0 and rotations.length(own - hips) > ROOT_DISTANCE * prober.metre)


def _outermost(prober: Prober, joints: dict[int, int], responses: Mapping[int, Response]) -> dict[int, int]:
    """Return the controls without the rig's roots, and without those that another control of their joint carries."""
    roots = {bone for bone, joint in joints.items() if _is_root(prober, bone, joint)}
    others = {bone: joint for bone, joint in joints.items() if bone not in roots}
    kept = others if 0 in others.values() else joints

    def carriers(bone: int) -> Iterable[int]:
        return (other for other, joint in kept.items() if joint == kept[bone] and responses[other].carried[bone])

    return {bone: joint for bone, joint in kept.items() if all(other == bone for other in carriers(bone))}
