"""Plan the way from the end of our motion into the user's own animation, which may have to be carried along."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..arrays import Bools, Floats
from ..body import load
from ..body.coordinates import START_BLEND
from ..body.roles import SIDES
from ..body.skeleton import Skeleton
from ..body.space import BodySpace, build_space
from ..body.stance import FEET, SOLES
from ..errors import PlanError, unless_refused
from ..geometry import rotations
from ..geometry.rotations import length
from ..geometry.yaws import turned, yaw_in
from ..manipulation.movement import ROUTE_BUDGETS
from ..manipulation.path_query import PathQuery
from ..manipulation.planning_scene import PlanningScene
from ..motion import timing
from ..motion.motion import Motion
from ..motion.smoothing import smooth
from ..motion.verify import Collision, blocked_start, first_collision
from ..progress import Progress
from .footwork import SHORTEST_STEP, Footwork
from .in_between import footwork_in

FURTHEST = 0.45  # metres in an adult: a stance that is further off is not stepped to, but carried along
WIDEST = np.radians(50)  # and so is one that is turned further
LONGEST = 2.6  # seconds; with more time than that, the character holds its pose first
SAME = 2e-4  # metres in an adult, and radians, within which two poses need no blend
GLIDING = 0.3  # m/s in an adult: a foot of the user's that is faster does not stand, even if it is on the ground
QUICKEST_STEP = 0.7  # of the time that a step is usually given


class BlendTooShort(PlanError):
    """The blend has too few keys for a person's pace."""


def sole_height(frames: Floats, skeleton: Skeleton) -> float:
    """Return the height of the ground that the lowest ankle or toe of some poses would stand on."""
    heights = skeleton.rest[SOLES, :, 3] @ skeleton.rest[0, :, 2]
    return float((frames[..., 2, 3][..., SOLES] - (heights - heights.min())).min())


def stance_move(ours: Floats, theirs: Motion, rise: float, size: float) -> Floats:
    """Return the (3, 4) move that takes the first stance of a motion to our pose's, on ground `rise` higher.

    In mid-stride, the foot that bears the weight goes onto ours, and the hips face the way that our feet do.
    """
    pose, speeds = theirs.frames[0], length(np.diff(theirs.frames[:2, FEET][..., 3], axis=0))[0] / theirs.interval
    is_striding = speeds.max() > GLIDING * size
    feet, leaders = ([FEET[speeds.argmin()]], [0]) if is_striding else (FEET, FEET)
    turn = turned(yaw_in(ours[FEET, :, :3].sum(axis=0)) - yaw_in(pose[leaders, :, :3].sum(axis=0)))
    shift = ours[feet, :, 3].mean(axis=0) - turn @ pose[feet, :, 3].mean(axis=0)
    return rotations.frame(turn, (*shift[:2], rise))


def is_a_step_away(move: Floats, theirs: Floats, size: float) -> bool:
    """Say whether the stance of a pose is so near to where a move takes it that each foot needs one step at most."""
    stance = theirs[FEET, :, 3].mean(axis=0)
    return bool(length(rotations.place(move, stance) - stance) < FURTHEST * size and abs(yaw_in(move)) < WIDEST)


def with_kept(ours: Floats, theirs: Motion, kept: Bools) -> Floats:
    """Return some poses in which the `kept` joints lie on their parents as they do in ours."""
    if not kept.any():
        return theirs.frames
    local = np.where(kept[:, None, None], replace(theirs, frames=ours[None]).local(), theirs.local())
    return Motion.from_local(local, theirs.parents, theirs.interval).frames


def is_same(ours: Floats, theirs: Floats, size: float) -> bool:
    return bool(np.abs((ours - theirs) / (1, 1, 1, size)).max() < SAME)


def plan_rejoin(
    planning_scene: PlanningScene, theirs: Floats, steps: int, is_last: bool, seed: int, progress: Progress
) -> tuple[Motion, BodySpace | None]:
    """Plan a motion of `steps` keys that ends with the pose and velocity of two poses, one key apart.

    Feet that must move take steps. Also returns the space in which it was verified. That is None if the user's own
    keys are to blame for a collision: one end is inside something, or if this `is_last` of the attempts, their movement
    already brushes something as it takes over. The last attempt may also be hurried.
    """
    progress.enter("Blending into your keys", 0.9)
    body, world = planning_scene.body, planning_scene.world
    ends = [(planning_scene.frames, world.at(0)), (theirs[0], world.at(steps * planning_scene.interval))]
    spaces = [build_space(body, planning_scene.limits, pose, scenery.tree) for pose, scenery in ends]
    is_blocked = any(blocked_start(own, scenery, SOLES) for own, (_, scenery) in zip(spaces, ends, strict=True))
    space = (spaces[0].among(world.static.tree) if world.movers else spaces[0]).ending_in(theirs[0])

    moving, hit = min(steps, round(LONGEST / planning_scene.interval)), None
    shares = np.clip((np.arange(steps + 1) - (steps - moving)) / moving, 0, 1)
    for frames in _routes(planning_scene, space, theirs[0], shares, np.random.default_rng(seed), progress):
        motion = _blended(Motion(frames, body.skeleton.parents, planning_scene.interval), theirs[0], shares)
        needed = timing.least_duration(motion.frames[-moving - 1 :], timing.unhurried(space.size))
        footwork = _on_its_feet(planning_scene, _led_into(motion, theirs))
        needed = max(needed, QUICKEST_STEP * SHORTEST_STEP * len(footwork.stepping))
        if needed > moving * planning_scene.interval and not is_last:
            raise BlendTooShort("no_route", "There is too little time to blend into the character's own keys.")
        shared = [held for held in body.loads if len(held.sides) > 1]
        motion, grounded = footwork.motion, theirs[..., 3][:, footwork.planted + footwork.stepping]
        if length(grounded[1] - grounded[0]).max(initial=0) > GLIDING * space.size * planning_scene.interval:
            motion = _led_into(motion, theirs)
        motion = replace(motion, frames=load.closed(body.skeleton, shared, motion.frames))
        if is_blocked:
            return motion, None
        # The space has the feet planted, so they are judged by their skin, and may dip as the user's own feet do.
        if (found := first_collision(space, world, motion, progress)) is None:
            return motion, space
        if hit is None:
            hit, direct = found, motion
    assert hit is not None
    if is_last and hit.time > direct.duration - timing.CARRY_ON:
        return direct, None
    raise _refusal(hit)


def _routes(
    planning_scene: PlanningScene,
    space: BodySpace,
    goal: Floats,
    shares: Floats,
    rng: np.random.Generator,
    progress: Progress,
) -> Iterator[Floats]:
    """Yield frames to blend from: the start pose alone, and then routes to the posture that is nearest to the goal."""
    yield np.repeat(planning_scene.frames[None], len(shares), axis=0)
    trip = PathQuery(space, planning_scene.world.static, _nearest_valid(space, goal, rng)[None], SIDES)
    for effort, budget in enumerate(ROUTE_BUDGETS[:3]):
        with unless_refused():
            path = planning_scene.router.route(trip, budget, effort > 0, rng, progress)
            yield space.frames(smooth(space, path, SIDES, effort, progress)(shares))


def _nearest_valid(space: BodySpace, frames: Floats, rng: np.random.Generator) -> Floats:
    coordinates = space.coordinates
    matrix = coordinates.matrix.copy()
    matrix[START_BLEND] = 0
    nearest = np.linalg.lstsq(matrix.T, space.stance.channels_of(frames) - coordinates.offset, rcond=None)[0]
    spreads = np.linspace(0, 0.06 * space.size, 200)[:, None] / np.maximum(coordinates.levers, 0.4 * space.size)
    nearby = coordinates.clamp(nearest + spreads * rng.normal(size=spreads.shape))
    return next((q for q in nearby if space.is_valid(q)), space.start)


def _blended(motion: Motion, end: Floats, shares: Floats) -> Motion:
    """Return a motion with what its last pose lacks of another blended in along the way."""
    poses = replace(motion, frames=np.array([motion.frames[-1], end]))
    return _changed(motion, poses, timing.minimum_jerk(shares))


def _led_into(motion: Motion, theirs: Floats) -> Motion:
    """Return a motion changed to end with the velocity of two poses, of which the first is its own last."""
    last, times = replace(motion, frames=motion.frames[-1:]), np.arange(len(motion.frames)) * motion.interval
    ahead = _changed(last, replace(motion, frames=motion.frames[-2:]), np.ones(1)).frames[0]
    lacking = replace(motion, frames=np.array([ahead, theirs[1]]))
    return _changed(motion, lacking, -timing.carried_on(times)[::-1] / motion.interval)


def _changed(motion: Motion, poses: Motion, amounts: Floats) -> Motion:
    """Add some amounts of the change from one pose to another to each joint of a motion."""
    ours, (before, after), amounts = motion.local(), poses.local(), amounts[:, None, None]
    turns = amounts * rotations.to_vector(rotations.transposed(before[..., :3]) @ after[..., :3])
    places = ours[..., 3] + amounts * (after - before)[..., 3]
    local = rotations.frame(ours[..., :3] @ rotations.from_vector(turns), places)
    return Motion.from_local(local, motion.parents, motion.interval)


def _on_its_feet(planning_scene: PlanningScene, motion: Motion) -> Footwork:
    """Return the blend with its feet planted or stepping, or as it is if that asks too much of the legs."""
    with unless_refused():
        return footwork_in(
            planning_scene, motion, np.tile(np.eye(4)[:3], (len(motion.frames), 1, 1)), {f: [] for f in FEET}
        )
    # Blending a leg's angles swings its foot through the floor, so the body rises by as much.
    frames, heights = motion.frames.copy(), motion.frames[:, FEET, 2, 3]
    frames[..., 2, 3] += np.maximum(np.minimum(heights[0], heights[-1]) - heights, 0).max(axis=1, keepdims=True)
    return Footwork(replace(motion, frames=frames), [], [], {})


def _refusal(hit: Collision) -> PlanError:
    return PlanError(
        "no_route",
        f"Found no way into the character's own later keys: {hit.in_words}. "
        "Change its pose there, or end its own animation earlier.",
        hit.where,
    )
