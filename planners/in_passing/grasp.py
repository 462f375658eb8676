"""Grasp a prop that passes the character, or that the character passes, and carry it for the rest of a motion."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from ..arrays import Floats
from ..body.body import Body
from ..body.contacts import Contact, holding, shifted
from ..body.coordinates import ARM_IK, TRUNK, indices
from ..body.posture_cost import PostureCost
from ..body.prop import Prop
from ..body.sampling import RELAXED_POSTURE
from ..body.space import build_space
from ..editing.motion_in_scene import IntendedContact, MotionInScene
from ..editing.offset_optimiser import JointGoal
from ..errors import PlanError
from ..geometry import rotations
from ..geometry.rotations import Z
from ..geometry.world import Mover, Scenery
from ..geometry.yaws import yaw_matrix, yaw_of
from ..manipulation.goals import GOAL_ATTEMPTS, find_goals
from ..motion.contact_ik import with_contacts_met
from ..motion.motion import Motion
from ..motion.slips import first_slip
from ..motion.timing import minimum_jerk
from ..progress import Progress
from ..props.grasp_selection import candidates_for, ranked_grips
from ..props.grips import Grip
from ..props.pick import PickQuery
from ..repeatable import power
from .interception import LEAVE_TIME, RETURN_TIME, Interception
from .interception_time import interception_keys, never_in_reach

CLOSING_SHARE = 0.4  # share of the tracking time in which the fingers close (tuned)
LIFT_HEIGHT = 0.09  # metres in an adult by which the prop rises just after the grasp (tuned)
SQUEEZE_DEPTH = 0.007  # metres in an adult that the closing hand's skin may be in the prop (tuned)
TRUNK_LEEWAY = 0.03  # radians or metres by which the trunk may leave its ease in the carrying posture (tuned)
COMPARED_GRIPS = 8  # grips that are compared for one interception (tuned)
MOST_FAILURES = 6  # grips that may fail before the grasp is refused (tuned)


@dataclass(frozen=True, eq=False)
class GraspInPassing:
    """A motion with a grasp laid on it."""

    frames: Floats  # (keys, joints, 3, 4)
    key: int  # the key of the grasp
    prop: Prop  # the prop, where it is on that key
    grip: Grip
    loaded_body: Body  # the body with the prop as its load


def plan_grasp_in_passing(
    motion: MotionInScene, pick: PickQuery, path: Floats, arrive: int | None, progress: Progress
) -> GraspInPassing:
    """Return the motion with a grasp of a prop laid on it. Raises `PlanError` if no grip works.

    `path` has the prop's (keys, 3, 4) frames, and the prop must not be in the motion's world. `arrive` is the key of
    the grasp, or None to choose the easiest.
    """
    centres = rotations.transform(path, pick.prop.solid.centre)
    refusals = list[PlanError]()
    passed = 0
    for interception, prop, grip in _options(motion, pick, path, arrive, progress):
        try:
            planned = _grasp_with(interception, prop, grip, path, pick.seed, progress)
        except PlanError as refusal:
            refusals.append(refusal)
            if len(refusals) == MOST_FAILURES:
                break
            continue
        if not isinstance(pick.grip, int) or (passed := passed + 1) > pick.grip:
            return planned
    if passed:
        text = f"'{pick.prop.name}' has {passed} usable grips as it passes. Choose a number from 0 to {passed - 1}."
        raise PlanError("bad_input", text, pick.prop.centre)
    raise refusals[0] if refusals else never_in_reach(motion, centres, arrive, f"'{pick.prop.name}'")


def _options(
    motion: MotionInScene, pick: PickQuery, path: Floats, arrive: int | None, progress: Progress
) -> Iterator[tuple[Interception, Prop, Grip]]:
    """Yield each interception with the prop at that moment and a grip, the best first.

    Raises `PlanError` if the prop comes within reach but has no free grip.
    """
    centres = rotations.transform(path, pick.prop.solid.centre)
    body = motion.body
    choices = list(dict.fromkeys(tuple(candidates.hands) for candidates in pick.candidates(body)))
    found = sorted(
        (cost + 2 * (len(sides) != len(choices[0])), key, sides)
        for sides in choices
        for cost, key in interception_keys(motion, sides, centres, arrive, motion.keys_in(RETURN_TIME))
    )
    has_any = False
    for _, key, sides in found:
        progress.enter("Choosing a grip", 0.3)
        prop = replace(pick.prop, frame=path[key])
        moves = rotations.compose(path, rotations.inverse(path[key]))
        marker = None if pick.marker is None else rotations.compose(rotations.inverse(moves[0]), pick.marker)
        candidates = [some for some in candidates_for(body, prop, pick.hand, marker) if tuple(some.hands) == sides]
        scenery = motion.world.around(prop.centre, 1.5 * motion.size + prop.solid.radius).at(key * motion.interval)
        space = build_space(body, motion.limits, motion.frames[key], scenery.tree)
        interception = Interception(motion, key, sides, moves, prop.centre)
        grips = []
        if candidates:
            free_grips = ranked_grips(space, scenery.tree, prop, candidates, pick.destination, progress)
            grips = list(islice(free_grips, COMPARED_GRIPS))
        strains = [sum(interception.easiest_arm(*hand)[0] for hand in grip.hands(prop.frame).items()) for grip in grips]
        has_any |= bool(grips)
        for index in np.argsort(np.add(strains, [0.5 * grip.cost for grip in grips]))[: 2 + pick.skipped]:
            yield interception, prop, grips[index]
    if found and not has_any:
        text = f"'{pick.prop.name}' has no free grip as it passes. Move it into the open, or try the other hand."
        raise PlanError("goal_blocked", text, centres[found[0][1]])


def _grasp_with(
    interception: Interception, prop: Prop, grip: Grip, path: Floats, seed: int, progress: Progress
) -> GraspInPassing:
    """Plan the grasp for one interception and one grip.

    Collisions are fixed in two parts: up to the grasp with the prop as an obstacle, and after it with the prop as a
    load.
    """
    motion = interception.motion
    key = interception.key
    skeleton = interception.motion.body.skeleton
    what = f"'{prop.name}'"
    hands = grip.hands(prop.frame)
    seconds = interception.seconds
    frames = motion.frames
    closing = minimum_jerk(1 + seconds / (CLOSING_SHARE * interception.tracking_time))[:, None, None]
    for side, hand_grip in grip.hand_grips.items():
        angles = hand_grip.opened + closing * (hand_grip.closed - hand_grip.opened)
        frames = interception.with_digits(frames, side, angles, interception.reach_weights)
    held = prop.held_by(hands)
    loaded_body = motion.body.holding([held], frames[key])
    goals = {side: _hand_goal(interception, side, hands[side], grip) for side in interception.sides}
    paths = {side: goal.frames for side, goal in goals.items()}
    frames = replace(interception, motion=replace(motion, frames=frames)).roughly_posed(
        paths, _carrying_angles(interception, loaded_body, progress)
    )
    frames = interception.with_goals_met(frames, list(goals.values()), what, progress)

    holds = shifted(holding(skeleton, [held]), key)

    def with_load_held(frames: Floats) -> Floats:
        """Return the frames with the hands closed on the prop from the grasp on, as it is turned upright."""
        return with_contacts_met(skeleton, frames, holds, righting=righting)

    righting = minimum_jerk((seconds - LEAVE_TIME / 2) / (RETURN_TIME - LEAVE_TIME))
    nearing = key - motion.keys_in(interception.tracking_time / 4)
    lifted = key + motion.keys_in(LEAVE_TIME / 3)
    joints = [skeleton.index[f"hand.{side}"] for side in interception.sides]
    pins = motion.contacts + tuple(Contact(joint, nearing, lifted) for joint in joints)
    squeeze = IntendedContact(
        key - interception.tracking_keys / 2,
        key + 1,
        np.isin(skeleton.without_digits, joints),
        prop.name,
        SQUEEZE_DEPTH * motion.size,
    )
    # At the grasp, the hand may be as deep as the grip has it.
    gripped = replace(squeeze, first=key - 1.5, depth=np.inf)
    free_prop = Mover(prop.name, [prop.at(frame).obstacle if k <= key else None for k, frame in enumerate(path)])
    bare = replace(
        motion,
        frames=with_load_held(frames)[: interception.last + 1],
        contacts=pins,
        intended=(*motion.intended, squeeze, gripped),
    )
    bare = replace(bare, world=replace(motion.world, movers=(free_prop, *motion.world.movers)))
    frames = np.concatenate(
        [
            interception.without_collisions(bare, (interception.first, key), what, seed, progress),
            frames[interception.last + 1 :],
        ]
    )
    frames = interception.without_collisions(
        replace(motion, body=loaded_body, frames=with_load_held(frames), contacts=pins),
        (key, motion.last),
        what,
        seed,
        progress,
    )
    if first_slip(skeleton, Motion(frames, skeleton.parents, motion.interval, holds).part(key)):
        raise PlanError(
            "no_route", f"The hands cannot keep {what} steady after the grasp. Try another grip.", prop.centre
        )
    return GraspInPassing(frames, key, prop, grip, loaded_body)


def _hand_goal(interception: Interception, side: str, hand: Floats, grip: Grip) -> JointGoal:
    """Return the goal for a hand that closes in against its retreat, then lifts the prop and brings it along."""
    seconds = interception.seconds
    size = interception.motion.size
    before = np.clip(-seconds / interception.tracking_time, 0, 1)
    after = np.clip(seconds / LEAVE_TIME, 0, 1)
    frames = np.tile(hand, (len(seconds), 1, 1))
    frames[..., 3] += interception.approach_offsets(side, hand, hand[:, :3] @ grip.hand_grips[side].retreat)
    frames = rotations.compose(interception.moves, frames)
    frames[..., 3] += 0.5 * after[:, None] * interception.relative_travel + np.outer(
        after**2 * (3 - 2 * after), LIFT_HEIGHT * size * Z
    )
    return JointGoal(
        interception.motion.body.skeleton.index[f"hand.{side}"], frames, (1 - before) ** 2 * power(1 - after, 3)
    )


def _carrying_angles(interception: Interception, loaded_body: Body, progress: Progress) -> dict[str, Floats]:
    """Return by side the `ARM_IK` angles of an arm that carries the load while the body stands at ease.

    The posture is sought among the scenery where the interception ends, and failing that in the open.
    """
    motion = interception.motion
    skeleton = loaded_body.skeleton
    (held,) = loaded_body.loads
    pelvis = motion.frames[interception.last, 0]
    place = rotations.frame(yaw_matrix(yaw_of(-pelvis[:, 1])), pelvis[:, 3])
    standing = rotations.compose(rotations.compose(place, rotations.inverse(skeleton.rest[0])), skeleton.rest)
    for scenery in (motion.world.static, Scenery([])):
        space = build_space(loaded_body, motion.limits, standing, scenery.tree)
        bounds = space.coordinates.bounds.copy()
        # The motion poses the trunk.
        bounds[:, indices(TRUNK)] = RELAXED_POSTURE[indices(TRUNK)] + [[-TRUNK_LEEWAY], [TRUNK_LEEWAY]]
        comfort = PostureCost(replace(space, coordinates=replace(space.coordinates, bounds=bounds)), {})
        for attempt in range(GOAL_ATTEMPTS // 2):
            if len(found := find_goals(comfort, np.random.default_rng(attempt), attempt, progress)):
                return {side: found[0, indices(ARM_IK, side)] for side in held.sides}
    raise PlanError("goal_blocked", f"Found no posture for carrying '{held.name}' in that grip. Try another grip.")
