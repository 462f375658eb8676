"""Grasp a prop that passes, or that is passed, and carry it for the rest of a clip."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from ..arrays import Floats
from ..body import load
from ..body.body import Body
from ..body.comfort import PostureCost
from ..body.coordinates import ARM_IK, TRUNK, indices
from ..body.prop import Prop
from ..body.sampling import AT_EASE
from ..body.space import build_space
from ..editing.motion_in_scene import IntendedContact, MotionInScene, Pin
from ..editing.offset_optimiser import JointGoal
from ..errors import PlanError
from ..geometry import rotations
from ..geometry.rotations import Z
from ..geometry.world import Mover, Scenery
from ..geometry.yaws import turned, yaw_of
from ..manipulation.goals import GOAL_ATTEMPTS, find_goals
from ..motion.timing import minimum_jerk
from ..progress import Progress
from ..props.grasp_selection import offers_to, ranked
from ..props.grips import Grip
from ..props.pick import PickQuery
from ..repeatable import power
from .interception import LEAVING, SETTLING, Interception, meetings, never_near

CLOSING = 0.4  # of the time in which the hand closes in, for the fingers to close
# Metres in an adult.
LIFT, SQUEEZE = 0.09, 0.007  # how far the prop rises at once, and how deep the closing hand's skin may be in it

LEEWAY = 0.03  # radians or metres
GRIPS, TRIES = 8, 6  # that are compared for one meeting, and that are tried in all


@dataclass(frozen=True, eq=False)
class GraspInPassing:
    frames: Floats
    key: int  # of the grasp
    prop: Prop  # where it is then
    grip: Grip
    laden: Body


def plan_catch(
    clip: MotionInScene, pick: PickQuery, path: Floats, arrive: int | None, progress: Progress
) -> GraspInPassing:
    """`path` has the prop's frame on each key. It is not in the clip's world."""
    centres, refusals, passed = rotations.place(path, pick.prop.solid.centre), list[PlanError](), 0
    for meeting, prop, grip in _options(clip, pick, path, arrive, progress):
        try:
            caught = _caught(meeting, prop, grip, path, pick.seed, progress)
        except PlanError as refusal:
            refusals.append(refusal)
            if len(refusals) == TRIES:
                break
            continue
        if not isinstance(pick.grip, int) or (passed := passed + 1) > pick.grip:
            return caught
    if passed:
        text = f"'{pick.prop.name}' has {passed} usable grips as it passes. Choose a number from 0 to {passed - 1}."
        raise PlanError("bad_input", text, pick.prop.centre)
    raise refusals[0] if refusals else never_near(clip, centres, arrive, f"'{pick.prop.name}'")


def _options(
    clip: MotionInScene, pick: PickQuery, path: Floats, arrive: int | None, progress: Progress
) -> Iterator[tuple[Interception, Prop, Grip]]:
    """The best first. Raises if it comes within reach, and yet there are none."""
    centres, body = rotations.place(path, pick.prop.solid.centre), clip.body
    choices = list(dict.fromkeys(tuple(offers.hands) for offers in pick.offers(body)))
    found = sorted(
        (cost + 2 * (len(sides) != len(choices[0])), key, sides)
        for sides in choices
        for cost, key in meetings(clip, sides, centres, arrive, clip.keys_in(SETTLING))
    )
    has_any = False
    for _, key, sides in found:
        progress.enter("Choosing a grip", 0.3)
        prop, moves = replace(pick.prop, frame=path[key]), rotations.chain(path, rotations.inverse(path[key]))
        marker = None if pick.marker is None else rotations.chain(rotations.inverse(moves[0]), pick.marker)
        offers = [some for some in offers_to(body, prop, pick.hand, marker) if tuple(some.hands) == sides]
        scenery = clip.world.around(prop.centre, 1.5 * clip.size + prop.solid.radius).at(key * clip.interval)
        space, meeting = (
            build_space(body, clip.limits, clip.frames[key], scenery.tree),
            Interception(clip, key, sides, moves, prop.centre),
        )
        grips = list(
            islice(ranked(space, scenery.tree, prop, offers, pick.destination, progress), GRIPS * bool(offers))
        )
        strains = [sum(meeting.posture(*hand)[0] for hand in grip.hands(prop.frame).items()) for grip in grips]
        has_any |= bool(grips)
        for index in np.argsort(np.add(strains, [0.5 * grip.cost for grip in grips]))[: 2 + pick.skipped]:
            yield meeting, prop, grips[index]
    if found and not has_any:
        text = f"'{pick.prop.name}' has no free grip as it passes. Move it into the open, or try the other hand."
        raise PlanError("goal_blocked", text, centres[found[0][1]])


def _caught(
    meeting: Interception, prop: Prop, grip: Grip, path: Floats, seed: int, progress: Progress
) -> GraspInPassing:
    clip, key, skeleton, what = meeting.clip, meeting.key, meeting.clip.body.skeleton, f"'{prop.name}'"
    hands, seconds, frames = grip.hands(prop.frame), meeting.seconds, clip.frames
    closing = minimum_jerk(1 + seconds / (CLOSING * meeting.together))[:, None, None]
    for side, clasp in grip.clasps.items():
        angles = clasp.opened + closing * (clasp.closed - clasp.opened)
        frames = meeting.with_digits(frames, side, angles, meeting.reaching)
    held = prop.held_by(hands)
    laden = clip.body.holding([held], frames[key])
    goals = {side: _goal(meeting, side, hands[side], grip) for side in meeting.sides}
    ways = {side: goal.frames for side, goal in goals.items()}
    frames = replace(meeting, clip=replace(clip, frames=frames)).posed(ways, _carrying(meeting, laden, progress))
    frames = meeting.met(frames, list(goals.values()), what, progress)

    def steadied(frames: Floats) -> Floats:
        return np.concatenate([frames[:key], load.closed(skeleton, [held], frames[key:], righting[key:])])

    righting = minimum_jerk((seconds - LEAVING / 2) / (SETTLING - LEAVING))
    nearing, lifted = key - clip.keys_in(meeting.together / 4), key + clip.keys_in(LEAVING / 3)
    joints = [skeleton.index[f"hand.{side}"] for side in meeting.sides]
    pins = clip.pins + tuple(Pin(joint, nearing, lifted) for joint in joints)
    squeeze = IntendedContact(
        key - meeting.nearing / 2, key + 1, np.isin(skeleton.without_digits, joints), prop.name, SQUEEZE * clip.size
    )
    gripped = replace(squeeze, first=key - 1.5, depth=np.inf)  # as deep as the grip has been found to be
    lying = Mover(prop.name, [prop.at(frame).obstacle if k <= key else None for k, frame in enumerate(path)])
    bare = replace(clip, frames=steadied(frames)[: meeting.last + 1], pins=pins, meant=(*clip.meant, squeeze, gripped))
    bare = replace(bare, world=replace(clip.world, movers=(lying, *clip.world.movers)))
    frames = np.concatenate(
        [meeting.cleared(bare, (meeting.first, key), what, seed, progress), frames[meeting.last + 1 :]]
    )
    frames = meeting.cleared(
        replace(clip, body=laden, frames=steadied(frames), pins=pins), (key, clip.last), what, seed, progress
    )
    if not load.are_held(skeleton, [held], frames[key:]):
        raise PlanError(
            "no_route", f"The hands cannot keep {what} steady after the grasp. Try another grip.", prop.centre
        )
    return GraspInPassing(frames, key, prop, grip, laden)


def _goal(meeting: Interception, side: str, hand: Floats, grip: Grip) -> JointGoal:
    """The hand closes in along the way that frees it, and then lifts the prop and brings it along."""
    seconds, size = meeting.seconds, meeting.clip.size
    before, after = np.clip(-seconds / meeting.together, 0, 1), np.clip(seconds / LEAVING, 0, 1)
    frames = np.tile(hand, (len(seconds), 1, 1))
    frames[..., 3] += meeting.drawn_back(side, hand, hand[:, :3] @ grip.clasps[side].retreat)
    frames = rotations.chain(meeting.moves, frames)
    frames[..., 3] += 0.5 * after[:, None] * meeting.drift + np.outer(after**2 * (3 - 2 * after), LIFT * size * Z)
    return JointGoal(meeting.clip.body.skeleton.index[f"hand.{side}"], frames, (1 - before) ** 2 * power(1 - after, 3))


def _carrying(meeting: Interception, laden: Body, progress: Progress) -> dict[str, Floats]:
    """Each busy arm's `ARM_IK` in a body that stands at ease with its load, if possible where the meeting ends."""
    clip, skeleton, (held,) = meeting.clip, laden.skeleton, laden.loads
    pelvis = clip.frames[meeting.last, 0]
    place = rotations.frame(turned(yaw_of(-pelvis[:, 1])), pelvis[:, 3])
    standing = rotations.chain(rotations.chain(place, rotations.inverse(skeleton.rest[0])), skeleton.rest)
    for scenery in (clip.world.static, Scenery([])):
        space = build_space(laden, clip.limits, standing, scenery.tree)
        bounds = space.coordinates.bounds.copy()
        bounds[:, indices(TRUNK)] = AT_EASE[indices(TRUNK)] + [[-LEEWAY], [LEEWAY]]  # the trunk is the clip's
        comfort = PostureCost(replace(space, coordinates=replace(space.coordinates, bounds=bounds)), {})
        for attempt in range(GOAL_ATTEMPTS // 2):
            if len(found := find_goals(comfort, np.random.default_rng(attempt), attempt, progress)):
                return {side: found[0, indices(ARM_IK, side)] for side in held.sides}
    raise PlanError("goal_blocked", f"Found no posture for carrying '{held.name}' in that grip. Try another grip.")
