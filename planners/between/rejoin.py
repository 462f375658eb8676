"""Plan the blend from the end of a planned motion into the user's own animation, which may be moved to meet it.

Here `ours` is always the planned pose, and `theirs` the user's animation.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..arrays import Bools, Floats
from ..body.coordinates import START_BLEND
from ..body.crowding import with_arms_as_deep_as_in
from ..body.hanging_arms import with_hands_off_thighs
from ..body.kinematics import UPPER_BODY
from ..body.roles import SIDES
from ..body.skeleton import Skeleton
from ..body.space import BodySpace, build_space
from ..body.stance import FEET, SOLES
from ..errors import PlanError, unless_refused
from ..geometry import rotations
from ..geometry.rotations import length
from ..geometry.yaws import yaw_matrix, yaw_of_matrix
from ..manipulation.movement import SEARCH_BUDGETS
from ..manipulation.path_query import PathQuery
from ..manipulation.planning_scene import PlanningScene
from ..motion import timing
from ..motion.contact_ik import with_contacts_met
from ..motion.motion import Motion
from ..motion.smoothing import smooth
from ..motion.verify import Collision, blocked_start, first_collision
from ..progress import Progress
from .footwork import Footwork
from .in_between import footwork_in, without_collisions

MAX_STEP_DISTANCE = 0.45  # metres in an adult; animation that starts further off is moved, and not stepped to (tuned)
MAX_STEP_TURN = np.radians(50)  # radians; animation that is turned further is moved too (tuned)
MAX_BLEND_TIME = 2.6  # seconds; with more time than that, the character holds its pose first (tuned)
POSE_TOLERANCE = 2e-4  # metres in an adult, and radians, within which two poses need no blend (tuned)
MAX_STANDING_FOOT_SPEED = 0.3  # m/s in an adult; a faster foot does not stand, even if it is on the ground (tuned)
STEP_LENGTHS = 0.1, 0.3  # metres in an adult of a shuffle and of a proper step
LEAST_STEP_TIMES = 0.3, 0.385  # seconds that each of those needs in a blend (tuned)


class BlendTooShort(PlanError):
    """A refusal because the blend has too few keys for a person's pace."""


def sole_height(frames: Floats, skeleton: Skeleton) -> float:
    """Return the height of the ground that the lowest ankle or toe of some poses would stand on."""
    heights = skeleton.rest[SOLES, :, 3] @ skeleton.rest[0, :, 2]
    return float((frames[..., 2, 3][..., SOLES] - (heights - heights.min())).min())


def stance_move(ours: Floats, theirs: Motion, rise: float, size: float) -> Floats:
    """Return the (3, 4) rigid move that takes the first stance of `theirs` onto ours, and up by `rise` metres.

    If `theirs` starts in mid-stride, the foot that bears the weight goes onto ours, and the hips face as our feet do.
    """
    pose = theirs.frames[0]
    speeds = length(np.diff(theirs.frames[:2, FEET][..., 3], axis=0))[0] / theirs.interval
    is_striding = speeds.max() > MAX_STANDING_FOOT_SPEED * size
    feet, leaders = ([FEET[speeds.argmin()]], [0]) if is_striding else (FEET, FEET)
    turn = yaw_matrix(yaw_of_matrix(ours[FEET, :, :3].sum(axis=0)) - yaw_of_matrix(pose[leaders, :, :3].sum(axis=0)))
    shift = ours[feet, :, 3].mean(axis=0) - turn @ pose[feet, :, 3].mean(axis=0)
    return rotations.frame(turn, (*shift[:2], rise))


def is_a_step_away(move: Floats, theirs: Floats, size: float) -> bool:
    """Tell whether `move` shifts and turns a pose's stance so little that one step of each foot covers it."""
    stance = theirs[FEET, :, 3].mean(axis=0)
    return bool(
        length(rotations.transform(move, stance) - stance) < MAX_STEP_DISTANCE * size
        and abs(yaw_of_matrix(move)) < MAX_STEP_TURN
    )


def with_kept(ours: Floats, theirs: Motion, kept: Bools) -> Floats:
    """Return the frames of `theirs`, with the `kept` joints lying on their parents as they do in `ours`."""
    if not kept.any():
        return theirs.frames
    local = np.where(kept[:, None, None], replace(theirs, frames=ours[None]).local(), theirs.local())
    return Motion.from_local(local, theirs.parents, theirs.interval).frames


def is_same(ours: Floats, theirs: Floats, size: float) -> bool:
    """Tell whether two poses are so alike that they need no blend."""
    return bool(np.abs((ours - theirs) / (1, 1, 1, size)).max() < POSE_TOLERANCE)


def plan_rejoin(
    planning_scene: PlanningScene, theirs: Floats, steps: int, is_last_attempt: bool, seed: int, progress: Progress
) -> tuple[Motion, BodySpace | None]:
    """Plan a motion of `steps` keys that ends in the pose `theirs[0]`, with the velocity toward `theirs[1]`.

    Feet that must move take steps. Raise `BlendTooShort` if a person would need more time, except in the last attempt.

    Also return the space in which the motion was verified. That is None if the user's own keys are to blame for a
    collision: either one end is inside something, or in the last attempt their animation brushes something as it takes
    over.
    """
    progress.enter("Blending into your keys", 0.9)
    body = planning_scene.body
    world = planning_scene.world
    ends = [(planning_scene.frames, world.at(0)), (theirs[0], world.at(steps * planning_scene.interval))]
    spaces = [build_space(body, planning_scene.limits, pose, scenery.tree) for pose, scenery in ends]
    is_blocked = any(blocked_start(own, scenery, SOLES) for own, (_, scenery) in zip(spaces, ends, strict=True))
    space = (spaces[0].with_scenery(world.static.tree) if world.movers else spaces[0]).ending_in(theirs[0])
    space = with_arms_as_deep_as_in(space, theirs[0])

    moving = min(steps, round(MAX_BLEND_TIME / planning_scene.interval))
    hit = None
    shares = np.clip((np.arange(steps + 1) - (steps - moving)) / moving, 0, 1)
    for frames in _base_motions(planning_scene, space, theirs[0], shares, np.random.default_rng(seed), progress):
        motion = _blended(Motion(frames, body.skeleton.parents, planning_scene.interval), theirs[0], shares)
        needed = timing.least_duration(motion.frames[-moving - 1 :], timing.unhurried(space.size))
        sliding = _led_into(motion, theirs)
        footwork = _with_footwork(planning_scene, sliding)
        strides = length((theirs[0] - planning_scene.frames)[footwork.stepping, :, 3]) / space.size
        needed = max(needed, np.interp(strides, STEP_LENGTHS, LEAST_STEP_TIMES).sum())
        if needed > moving * planning_scene.interval and not is_last_attempt:
            raise BlendTooShort("no_route", "There is too little time to blend into the character's own keys.")
        motion = replace(motion, frames=with_hands_off_thighs(body.skeleton, footwork.motion.frames, sliding.frames))
        grounded = theirs[..., 3][:, footwork.planted + footwork.stepping]
        if (
            length(grounded[1] - grounded[0]).max(initial=0)
            > MAX_STANDING_FOOT_SPEED * space.size * planning_scene.interval
        ):
            motion = _led_into(motion, theirs)
        motion = replace(motion, frames=with_contacts_met(body.skeleton, motion.frames, body.holds))
        if is_blocked:
            return footwork.stated(motion), None
        # The space has the feet planted, so they are judged by their skin, and may dip as the user's own feet do.
        if (found := first_collision(space, world, motion, progress)) is None:
            return footwork.stated(motion), space
        if hit is None:
            hit = found
            direct = replace(footwork, motion=motion)
    assert hit is not None
    is_theirs = hit.time > direct.motion.duration - timing.CARRY_OVER_SECONDS
    if is_last_attempt and is_theirs:
        return direct.stated(direct.motion), None
    if not is_theirs:  # a longer blend would cover more of the user's keys, so this one is mended if it can be
        with unless_refused():
            cleared = without_collisions(planning_scene, space, direct, 0, np.random.default_rng(seed), progress)
            needed = timing.least_duration(cleared.frames[:, UPPER_BODY:], timing.HURRIED)
            if is_last_attempt or needed <= cleared.duration:
                return direct.stated(cleared), space
    if is_last_attempt:
        space = with_arms_as_deep_as_in(space, theirs[0], frees_buried=True)
        if first_collision(space, world, direct.motion, progress) is None:
            return direct.stated(direct.motion), space
    raise _refusal(hit)


def _base_motions(
    planning_scene: PlanningScene,
    space: BodySpace,
    goal: Floats,
    shares: Floats,
    rng: np.random.Generator,
    progress: Progress,
) -> Iterator[Floats]:
    """Yield frames to blend from: first the start pose held still, and then planned paths to near the goal pose."""
    yield np.repeat(planning_scene.frames[None], len(shares), axis=0)
    query = PathQuery(space, planning_scene.world.static, _nearest_valid(space, goal, rng)[None], SIDES)
    for effort, budget in enumerate(SEARCH_BUDGETS[:3]):
        with unless_refused():
            path = planning_scene.path_planner.find_path(query, budget, effort > 0, rng, progress)
            yield space.frames(smooth(space, path, SIDES, effort, progress)(shares))


def _nearest_valid(space: BodySpace, frames: Floats, rng: np.random.Generator) -> Floats:
    """Return a valid posture close to a pose, or the space's start if none is found."""
    coordinates = space.coordinates
    matrix = coordinates.matrix.copy()
    matrix[START_BLEND] = 0
    nearest = np.linalg.lstsq(matrix.T, space.stance.channels_of(frames) - coordinates.offset, rcond=None)[0]
    spreads = np.linspace(0, 0.06 * space.size, 200)[:, None] / np.maximum(coordinates.lever_arms, 0.4 * space.size)
    nearby = coordinates.clamp(nearest + spreads * rng.normal(size=spreads.shape))
    return next((q for q in nearby if space.is_valid(q)), space.start)


def _blended(motion: Motion, end: Floats, shares: Floats) -> Motion:
    """Return a motion that ends in the pose `end`, with the difference from its own last pose blended in."""
    poses = replace(motion, frames=np.array([motion.frames[-1], end]))
    return _changed(motion, poses, timing.minimum_jerk(shares))


def _led_into(motion: Motion, theirs: Floats) -> Motion:
    """Return a motion changed to end with the velocity from `theirs[0]`, which is its last pose, to `theirs[1]`."""
    last = replace(motion, frames=motion.frames[-1:])
    times = np.arange(len(motion.frames)) * motion.interval
    ahead = _changed(last, replace(motion, frames=motion.frames[-2:]), np.ones(1)).frames[0]
    lacking = replace(motion, frames=np.array([ahead, theirs[1]]))
    return _changed(motion, lacking, -timing.carry_over(times)[::-1] / motion.interval)


def _changed(motion: Motion, poses: Motion, amounts: Floats) -> Motion:
    """Return a motion with, on each key, that key's amount of the local change between the two `poses` added."""
    ours = motion.local()
    before, after = poses.local()
    amounts = amounts[:, None, None]
    turns = amounts * rotations.to_vector(rotations.transposed(before[..., :3]) @ after[..., :3])
    places = ours[..., 3] + amounts * (after - before)[..., 3]
    local = rotations.frame(ours[..., :3] @ rotations.from_vector(turns), places)
    return Motion.from_local(local, motion.parents, motion.interval)


def _with_footwork(planning_scene: PlanningScene, motion: Motion) -> Footwork:
    """Return the blend with its feet planted or stepping, or only raised clear if that asks too much of the legs."""
    with unless_refused():
        return footwork_in(
            planning_scene, motion, np.tile(np.eye(4)[:3], (len(motion.frames), 1, 1)), {f: [] for f in FEET}
        )
    # Blending a leg's angles swings its foot through the floor, so the body rises by as much.
    frames = motion.frames.copy()
    heights = motion.frames[:, FEET, 2, 3]
    frames[..., 2, 3] += np.maximum(np.minimum(heights[0], heights[-1]) - heights, 0).max(axis=1, keepdims=True)
    return Footwork(replace(motion, frames=frames), [], [], {})


def _refusal(hit: Collision) -> PlanError:
    """Return the refusal for a blend that collides."""
    return PlanError(
        "no_route",
        f"Found no way into the character's own later keys: {hit.in_words}. "
        "Change its pose there, or end its own animation earlier.",
        hit.where,
    )
