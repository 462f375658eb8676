"""Turn the animator's interpolation between two poses into one that stands on its feet and hits nothing."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Bools, Floats
from ..body.bones import with_descendants
from ..body.kinematics import UPPER_BODY
from ..body.space import BodySpace
from ..body.stance import FEET, SOLES, whole_leg
from ..errors import PlanError
from ..geometry import rotations
from ..manipulation.planning_scene import PlanningScene
from ..motion import timing
from ..motion.motion import Motion
from ..motion.verify import Collision, first_collision
from ..progress import Progress
from .detour import watching
from .easing import without_jumps
from .ends import SNAGGED, resting_space
from .footwork import Footwork, plan_footwork
from .replanning import CollisionReplanner
from .soles import SoleContacts, is_under

LEAST_ROWS = 24  # intervals over which a motion is planned, however few frames it has
MENDS, MENDS_PER_SECOND = 8, 2  # after which it gives up
TRIES = 3  # ways that are planned before the time is called too short
OWN_PACE = 1.25  # an animator may be quicker than a person, and a change may then need this much more time
ANKLE = 0.16  # metres in an adult: the most that one is above what it stands on
MARGIN = 1.15  # on the time that is said to be needed, as another plan will differ a little


def parts_for(steps: int) -> int:
    """Into how many parts each frame must be cut for `plan_between`."""
    return math.ceil(LEAST_ROWS / steps)


@dataclass(frozen=True, eq=False)
class Interpolation:
    """What the animator's keys play from one pose to the other."""

    frames: Floats  # (moments, joints, 3, 4)
    carried: Floats  # (moments, 3, 4): how the character as a whole has been moved since the first
    parts: int  # moments to a frame
    first: int  # the first frame's number, for messages
    keys: Mapping[int, list[int]]  # for each foot, the moments between on which its leg is keyed


def plan_between(
    planning_scene: PlanningScene, given: Interpolation, seed: int, progress: Progress
) -> tuple[Motion, BodySpace]:
    """A verified motion with a key per frame, and the space in which it was verified.

    Joints that need no change keep their frames to the last digit.
    """
    progress.enter("Checking the two poses", 0.1)
    parts, frame, steps = given.parts, given.first, (len(given.frames) - 1) // given.parts
    played = Motion(given.frames, planning_scene.body.skeleton.parents, planning_scene.interval / parts)
    whole = resting_space(planning_scene, played, (frame, frame + steps))
    motion, jumped = without_jumps(played, whole.size)
    keys_between = {foot: [] if jumped[foot] else moments for foot, moments in given.keys.items()}
    footwork, rng, needs = (
        footwork_in(planning_scene, motion, given.carried, keys_between),
        np.random.default_rng(seed),
        [],
    )
    whole = replace(whole, allowed_contacts=whole.allowed_contacts._replace(planted=_planted(whole, footwork)))
    for _ in range(TRIES):
        mended = _cleared(planning_scene, whole, footwork, frame, rng, progress)
        needs.append(_frames_needed(motion, footwork, mended, planning_scene.interval))
        if needs[-1] <= steps:
            progress.enter("Checking", 0.85)
            keys = Motion(mended.frames[::parts], motion.parents, planning_scene.interval)
            is_same = parts == 1 or np.array_equal(mended.frames, given.frames)
            if is_same or not first_collision(whole, planning_scene.world, keys, progress):
                return keys, whole
            needs[-1] = max(2 * steps, 4)  # a straight line between so few keys cuts the corner
    needed = math.ceil(MARGIN * np.median(needs)) + 1
    raise PlanError(
        "out_of_reach",
        f"Getting from one pose to the other without a collision or a slide takes about {needed} frames, and there "
        f"are {steps}. Move the second pose to frame {frame + needed} or later.",
    )


def footwork_in(
    planning_scene: PlanningScene, motion: Motion, carried: Floats, keys: Mapping[int, list[int]]
) -> Footwork:
    """Plan the footwork on the scenery, or on what carries the character, such as a lift."""
    body, world, first = planning_scene.body, planning_scene.world, motion.frames[0]
    if not (world.movers and is_under(world.moving_at(0).tree, first, ANKLE * body.skeleton.size)):
        ground = world.static.tree if is_under(world.static.tree, first, 2 * body.skeleton.size) else None
        return plan_footwork(SoleContacts(body, motion.frames, ground), motion, keys)
    aboard = rotations.chain(rotations.inverse(carried)[:, None], motion.frames)
    footwork = plan_footwork(SoleContacts(body, aboard, None), replace(motion, frames=aboard), keys)
    changed = (footwork.motion.frames != aboard).any(axis=(0, 2, 3))[:, None, None]
    frames = np.where(changed, rotations.chain(carried[:, None], footwork.motion.frames), motion.frames)
    return replace(footwork, motion=replace(motion, frames=frames))


def _planted(space: BodySpace, footwork: Footwork) -> Bools:
    """Return the joints that are planted: feet that stay, and a seat that is never left."""
    frames, planted = footwork.motion.frames, space.allowed_contacts.planted.copy()
    planted &= np.ptp(frames[..., 3], axis=0).max(axis=1) < 0.03 * space.size
    planted[SOLES] = np.tile(np.isin(FEET, footwork.planted), 2)
    return planted


def _cleared(
    planning_scene: PlanningScene,
    whole: BodySpace,
    footwork: Footwork,
    frame: int,
    rng: np.random.Generator,
    progress: Progress,
) -> Motion:
    """Mend one collision after another. The legs come first, since arms must avoid them."""
    world, motion = planning_scene.world, footwork.motion
    joints, allowed = np.arange(motion.frames.shape[1]), int(MENDS + MENDS_PER_SECOND * motion.duration)
    for space in (watching(whole, (joints > 0) & (joints < UPPER_BODY)), whole):
        while hit := first_collision(space, planning_scene.world, motion, progress):
            progress.enter(f"Finding a way for the {hit.part}", 0.4)
            if any(mover.name == hit.obstacle for mover in world.movers):
                world = world.with_still(str(hit.obstacle), np.add(hit.time, (0, 0.1, 0.2)).tolist())
            among = whole if world.static.tree is whole.tree else whole.among(world.static.tree)
            mender = CollisionReplanner(among, world.static, footwork.swings, planning_scene.router, rng, progress)
            if not (allowed := allowed - 1) or (mended := mender.mend(motion, hit)) is None:
                raise _refusal(whole, hit, frame + round(hit.time / planning_scene.interval), footwork)
            motion = mended
    return motion


def _refusal(space: BodySpace, hit: Collision, frame: int, footwork: Footwork) -> PlanError:
    """Of the limb that is hit, a part that lies inside something in one of the poses is the likelier cause."""
    skeleton, links = space.body.skeleton, space.body.spheres.links
    is_below = (
        with_descendants(np.arange(len(skeleton.names)) == hit.joint, skeleton.parents)
        & ~space.allowed_contacts.planted
    )
    is_below[SOLES] = False
    deepest = space.allowed_contacts.rests[:, space.body.spheres.is_leaf & is_below[links[:, 0]], 3].min(
        axis=1, initial=0
    )
    advice = "No way round was found. Key a clear pose there, and in-between each half"
    if 0 < hit.joint < UPPER_BODY and not any(hit.joint in whole_leg(foot) for foot in footwork.swings):
        advice = (
            "That leg bears the weight, so it cannot be moved aside. Key a clear pose there, and in-between each half"
        )
    elif deepest.min() < -SNAGGED * space.size:
        advice = f"That limb is caught on something in the {('first', 'second')[deepest.argmin()]} pose. Pose it clear"
    return PlanError("no_route", f"The {hit.part} hits {hit.struck} on frame {frame}. {advice}.", hit.where)


def _frames_needed(given: Motion, footwork: Footwork, mended: Motion, interval: float) -> int:
    """For the joints that step or go round something to keep to a hurried person's pace, or near the animator's own."""
    changed = (footwork.motion.frames != mended.frames).any(axis=(0, 2, 3))
    changed[[foot - above for foot in footwork.stepping for above in range(3)]] = True
    is_leg = np.arange(len(changed)) < UPPER_BODY
    limbs = [
        (joints, pace)
        for joints, pace in ((is_leg, timing.STRIDING), (~is_leg, timing.HURRIED))
        if changed[joints].any()
    ]
    ours, theirs = (
        max((timing.least_duration(motion.frames[:, joints & changed], pace) for joints, pace in limbs), default=0.0)
        for motion in (mended, given)
    )
    return math.ceil(ours / interval) if ours > OWN_PACE * theirs else 0
