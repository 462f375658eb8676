"""Turn the animator's interpolation between two poses into one that stands on its feet and hits nothing."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Bools, Floats
from ..body.bones import with_descendants
from ..body.kinematics import UPPER_BODY
from ..body.space import BodySpace
from ..body.stance import FEET, SOLES, whole_leg
from ..editing.footfalls import SoleTrack, soles_of, soles_on_level
from ..editing.motion_in_scene import MotionInScene
from ..editing.plan_fixer import PLAN_ATTEMPTS, PlanSetting
from ..errors import PlanError, unless_refused
from ..geometry import rotations
from ..manipulation.planning_scene import PlanningScene
from ..motion import timing
from ..motion.motion import Motion
from ..motion.verify import Collision, first_collision
from ..progress import Progress
from .discontinuities import without_jumps
from .footwork import Footwork, plan_footwork
from .key_poses import SNAG_DEPTH, resting_space
from .rising import Rise
from .support import is_under

MIN_INTERVALS = 24  # intervals over which a motion is planned, however few frames it has (tuned)
MAX_REPLANS = 8  # collisions that are replanned before the in-between is refused (tuned)
REPLANS_PER_SECOND = 2  # more of those for each second of the motion (tuned)
MAX_ATTEMPTS = 3  # plans that are made before the time is called too short (tuned)
# An animator may be quicker than a person, and a change may be this many times quicker still (tuned).
ANIMATOR_PACE_FACTOR = 1.25
MAX_ANKLE_HEIGHT = 0.16  # metres in an adult that an ankle is above what it stands on (tuned)
VIGOURS = (1.0, 0.55)  # shares of its lean with which a rise is tried, before it is left upright (tuned)
ADVICE_MARGIN = 1.15  # factor on the time that a refusal asks for, as another plan will differ a little (tuned)


class UnavoidedCollision(PlanError):
    """A refusal because no way round a collision was found."""

    def __init__(self, message: str, hit: Collision) -> None:
        super().__init__("no_route", message, hit.where)
        self.hit = hit


def parts_for(steps: int) -> int:
    """Return the number of samples per frame that `plan_between` needs for a motion of `steps` frames."""
    return math.ceil(MIN_INTERVALS / steps)


@dataclass(frozen=True, eq=False)
class Interpolation:
    """The motion that the animator's keys play from one pose to the other."""

    frames: Floats  # (samples, joints, 3, 4)
    root_motion: Floats  # (samples, 3, 4) move of the character as a whole since the first sample
    samples_per_frame: int  # moments to a frame
    first_frame: int  # the first frame's number, for messages
    leg_keys: Mapping[int, list[int]]  # for each foot, the samples between the poses on which its leg is keyed
    is_by_hand: bool = False  # an animator keyed it, so nothing has seen to its balance


def plan_between(
    planning_scene: PlanningScene, given: Interpolation, seed: int, progress: Progress
) -> tuple[Motion, BodySpace]:
    """Return a verified motion with one key per frame, and the space in which it was verified.

    Joints that need no change keep their frames to the last digit. If a person could not make the motion in the time,
    the refusal says how many frames it needs.
    """
    progress.enter("Checking the two poses", 0.1)
    parts = given.samples_per_frame
    frame = given.first_frame
    steps = (len(given.frames) - 1) // given.samples_per_frame
    played = Motion(given.frames, planning_scene.body.skeleton.parents, planning_scene.interval / parts)
    whole = resting_space(planning_scene, played, (frame, frame + steps))
    motion, jumped = without_jumps(played, whole.size)
    keys_between = {foot: [] if jumped[foot] else moments for foot, moments in given.leg_keys.items()}
    footwork = footwork_in(planning_scene, motion, given.root_motion, keys_between)
    if given.is_by_hand and (rise := Rise.of(planning_scene, footwork, seed)):
        for vigour in VIGOURS:
            with unless_refused():
                plan = replace(rise, vigour=vigour * rise.vigour).footwork
                leaning = footwork_in(planning_scene, motion, given.root_motion, keys_between, plan)
                return _cleared(planning_scene, whole, given, motion, leaning, seed, progress)
    return _cleared(planning_scene, whole, given, motion, footwork, seed, progress)


def _cleared(
    planning_scene: PlanningScene,
    whole: BodySpace,
    given: Interpolation,
    motion: Motion,
    footwork: Footwork,
    seed: int,
    progress: Progress,
) -> tuple[Motion, BodySpace]:
    """Return what `plan_between` does, once the given `motion` has its footwork."""
    parts, frame = given.samples_per_frame, given.first_frame
    steps = (len(given.frames) - 1) // parts
    rng = np.random.default_rng(seed)
    needs = []
    whole = replace(whole, allowed_contacts=whole.allowed_contacts._replace(unchecked=_planted(whole, footwork)))
    for _ in range(MAX_ATTEMPTS):
        replanned = without_collisions(planning_scene, whole, footwork, frame, rng, progress)
        needs.append(_frames_needed(motion, footwork, replanned, planning_scene.interval))
        if needs[-1] <= steps:
            progress.enter("Checking", 0.85)
            keys = Motion(replanned.frames[::parts], motion.parents, planning_scene.interval)
            is_same = parts == 1 or np.array_equal(replanned.frames, given.frames)
            if is_same or not first_collision(whole, planning_scene.world, keys, progress):
                return footwork.stated(keys, parts), whole
            needs[-1] = max(2 * steps, 4)  # a straight line between so few keys cuts the corner
    needed = math.ceil(ADVICE_MARGIN * np.median(needs)) + 1
    raise PlanError(
        "out_of_reach",
        f"Getting from one pose to the other without a collision or a slide takes about {needed} frames, and there "
        f"are {steps}. Move the second pose to frame {frame + needed} or later.",
    )


def footwork_in(
    planning_scene: PlanningScene,
    motion: Motion,
    root_motion: Floats,
    keys: Mapping[int, list[int]],
    plan: Callable[[list[SoleTrack], Motion, Mapping[int, list[int]]], Footwork] = plan_footwork,
) -> Footwork:
    """Plan the footwork on the scenery, or relative to what carries the character, such as a lift."""
    body = planning_scene.body
    world = planning_scene.world
    first = motion.frames[0]
    in_scene = MotionInScene(body, planning_scene.limits, motion.frames, motion.interval, world)
    if not (world.movers and is_under(world.moving_at(0).tree, first, MAX_ANKLE_HEIGHT * body.skeleton.size)):
        has_ground = is_under(world.static.tree, first, 2 * body.skeleton.size)
        return plan(soles_of(in_scene) if has_ground else soles_on_level(in_scene), motion, keys)
    relative = rotations.compose(rotations.inverse(root_motion)[:, None], motion.frames)
    footwork = plan(soles_on_level(replace(in_scene, frames=relative)), replace(motion, frames=relative), keys)
    changed = (footwork.motion.frames != relative).any(axis=(0, 2, 3))[:, None, None]
    frames = np.where(changed, rotations.compose(root_motion[:, None], footwork.motion.frames), motion.frames)
    return replace(footwork, motion=replace(motion, frames=frames))


def _planted(space: BodySpace, footwork: Footwork) -> Bools:
    """Return the joints that are planted: feet that stay, and a seat that is never left."""
    frames = footwork.motion.frames
    planted = space.allowed_contacts.unchecked.copy()
    planted &= np.ptp(frames[..., 3], axis=0).max(axis=1) < 0.03 * space.size
    planted[SOLES] = np.tile(np.isin(FEET, footwork.planted), 2)
    return planted


def without_collisions(
    planning_scene: PlanningScene,
    whole: BodySpace,
    footwork: Footwork,
    frame: int,
    rng: np.random.Generator,
    progress: Progress,
) -> Motion:
    """Replan one collision after another until none is left. The legs come first, since the arms must avoid them."""
    world = planning_scene.world
    motion = footwork.motion
    joints = np.arange(motion.frames.shape[1])
    allowed = int(MAX_REPLANS + REPLANS_PER_SECOND * motion.duration)
    for space in (whole.checking_only((joints > 0) & (joints < UPPER_BODY)), whole):
        while hit := first_collision(space, planning_scene.world, motion, progress):
            progress.enter(f"Finding a way for the {hit.part}", 0.4)
            if any(mover.name == hit.obstacle for mover in world.movers):
                world = world.with_mover_frozen(str(hit.obstacle), np.add(hit.time, (0, 0.1, 0.2)).tolist())
            among = whole if world.static.tree is whole.tree else whole.with_scenery(world.static.tree)
            search = planning_scene.path_planner.find_detour
            setting = PlanSetting(among, world.static, planning_scene.limits, footwork.swings, search)
            allowed -= 1
            replanned = setting.without_collision(motion, hit, len(PLAN_ATTEMPTS), rng, progress) if allowed else None
            if replanned is None:
                raise _refusal(whole, hit, frame + round(hit.time / planning_scene.interval), footwork)
            motion = replanned
    return motion


def _refusal(space: BodySpace, hit: Collision, frame: int, footwork: Footwork) -> PlanError:
    """Return the refusal for a collision that could not be replanned.

    If the limb lies inside something in one of the two poses, that is named as the likelier cause.
    """
    skeleton = space.body.skeleton
    links = space.body.spheres.links
    is_below = (
        with_descendants(np.arange(len(skeleton.names)) == hit.joint, skeleton.parents)
        & ~space.allowed_contacts.unchecked
    )
    is_below[SOLES] = False
    deepest = space.allowed_contacts.resting_gaps[:, space.body.spheres.is_leaf & is_below[links[:, 0]], 3].min(
        axis=1, initial=0
    )
    advice = "No way round was found. Key a clear pose there, and in-between each half"
    if 0 < hit.joint < UPPER_BODY and not any(hit.joint in whole_leg(foot) for foot in footwork.swings):
        advice = (
            "That leg bears the weight, so it cannot be moved aside. Key a clear pose there, and in-between each half"
        )
    elif deepest.min() < -SNAG_DEPTH * space.size:
        advice = f"That limb is caught on something in the {('first', 'second')[deepest.argmin()]} pose. Pose it clear"
    return UnavoidedCollision(f"The {hit.part} hits {hit.struck} on frame {frame}. {advice}.", hit)


def _frames_needed(given: Motion, footwork: Footwork, replanned: Motion, interval: float) -> int:
    """Return the frames that the changed joints need at a hurried person's pace, or 0 if near the animator's own."""
    changed = (footwork.motion.frames != replanned.frames).any(axis=(0, 2, 3))
    changed[[foot - above for foot in footwork.stepping for above in range(3)]] = True
    is_leg = np.arange(len(changed)) < UPPER_BODY
    limbs = [
        (joints, pace)
        for joints, pace in ((is_leg, timing.STRIDING), (~is_leg, timing.HURRIED))
        if changed[joints].any()
    ]
    needed, animators = (
        max((timing.least_duration(motion.frames[:, joints & changed], pace) for joints, pace in limbs), default=0.0)
        for motion in (replanned, given)
    )
    return math.ceil(needed / interval) if needed > ANIMATOR_PACE_FACTOR * animators else 0
