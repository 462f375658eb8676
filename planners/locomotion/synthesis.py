"""From footprints to a verified motion of the whole body."""

from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Bools, Floats
from ..between.replanning import CollisionReplanner
from ..body.kinematics import UPPER_BODY
from ..body.leg_ik import put_foot
from ..body.load import are_held, closed
from ..body.roles import SIDE_WORDS, SIDES
from ..body.stance import FEET, whole_leg
from ..errors import PlanError
from ..geometry import rotations
from ..geometry.rotations import length
from ..manipulation.planning_scene import PlanningScene
from ..manipulation.settling import with_feet_settled
from ..motion.motion import Motion
from ..motion.timing import minimum_jerk
from ..motion.verify import Collision, first_collision
from ..progress import Progress
from .footprints import STARTING, Footprints, with_lifts
from .gait import Gait
from .platforms import first_fall, mover_underfoot, stances
from .start import WalkStart, treading_space, with_floor
from .upper_body_avoidance import react

MOST_MENDS = 6
MISS, FOLDED = 0.012, np.radians(152)  # metres in an adult, and of a knee
JOLT, RUNNING_JOLT = 82.0, 260.0  # m/s²; captured walks have up to 81
BENDING = 0.7  # seconds


@dataclass(frozen=True, eq=False)
class JointStrain(Collision):
    """It stops a walk as a collision does, though nothing is hit."""

    fault: str

    @property
    def in_words(self) -> str:
        return f"the {self.part} {self.fault}"


@dataclass(frozen=True, eq=False)
class Walk:
    motion: Motion  # with any prelude
    travel: Floats  # (keys, 3, 4): a frame that goes along the ground under the body
    prints: Footprints  # whose times are from the end of the prelude
    speed: float  # that it was planned for
    start: WalkStart


def perform(
    start: WalkStart, prints: Footprints, speed: float, keys: int | None, insists: bool, progress: Progress
) -> Walk | Collision:
    """The walk on some footprints, or a collision that is left. It lasts `keys`, if it has no steps to time it.

    What the second stage leaves of an arm's or the trunk's collisions is searched for in the body's space, and if
    it `insists`, a leg's too.
    """
    progress.enter("Making the body", 0.7)
    planning_scene, walker, space = start.planning_scene, start.walker, start.space
    runs = walker.runs_at(max(speed, start.initial_stance.speed))
    prints = with_lifts(prints, walker, runs, planning_scene.interval, start.initial_stance.swinging is not None)
    gait = Gait(
        planning_scene.world.static.tree, walker, start.initial_stance, prints, runs, planning_scene.interval, progress
    )
    frames, travel = react(gait, space, progress), gait.travel()
    held = np.minimum(np.arange((keys or 0) + 1 if keys else len(frames)), len(frames) - 1)
    motion = Motion(frames[held], planning_scene.body.skeleton.parents, planning_scene.interval)

    progress.enter("Checking", 0.8)
    if strain := strain_of(gait, frames):
        return strain
    rng, mends = np.random.default_rng(len(prints)), MOST_MENDS
    while hit := first_collision(space, planning_scene.world, motion, progress):
        is_leg, moves = (
            0 < hit.joint < UPPER_BODY,
            any(mover.name == hit.obstacle for mover in planning_scene.world.movers),
        )
        if moves or not mends or start.may_relax(hit) or (is_leg and not insists):
            return hit
        progress.enter(f"Finding a way for the {hit.part}", 0.8)
        if (better := mended(start, gait, motion, hit, 3 if insists else 1, rng, progress)) is None:
            return hit
        motion, mends = better, mends - 1
    if not are_held(space.body.skeleton, space.body.loads, motion.frames):
        hand = space.body.skeleton.index[f"hand.{space.body.loads[0].sides[0]}"]
        return JointStrain(
            motion.duration / 2, hand, "hand", None, 0.0, frames[len(frames) // 2, hand, :, 3], "would lose its hold"
        )
    if start.halts:
        spans = stances(prints, len(motion.frames), planning_scene.interval)
        hit = first_fall(start.world, prints.points, spans, space.size)
        if hit := hit or first_collision(space, start.world, motion, progress):
            return hit
        start = replace(start, planning_scene=replace(planning_scene, world=start.world))
    travel = travel[np.concatenate([np.zeros(start.prelude, int), held])]
    frames = np.concatenate([start.before, planning_scene.eased_in(motion.frames)])
    return Walk(replace(motion, frames=frames), travel, prints, speed, start)


def mended(
    start: WalkStart,
    gait: Gait,
    motion: Motion,
    hit: Collision,
    tries: int,
    rng: np.random.Generator,
    progress: Progress,
) -> Motion | None:
    """A gait's motion with the limb of a collision taken another way, if that can be done without a jolt."""
    space, prints, key = start.space, gait.prints, hit.time / motion.interval
    swings = {
        FEET[prints.sides[i]]: (prints.lifts[i], prints.lands[i])
        for i in range(STARTING, len(prints))
        if prints.lifts[i] <= key <= prints.lands[i]
    }
    mender = CollisionReplanner(
        space, start.planning_scene.world.static, swings, start.planning_scene.router, rng, progress
    )
    found = mender.mend(motion, hit, tries)
    if found is None or _is_jolted(gait, found.frames[..., 3]).any():
        return None
    return replace(found, frames=closed(space.body.skeleton, space.body.loads, found.frames))


def jolts(places: Floats, interval: float) -> Floats:
    """The accelerations of (keys, n, 3) points, as a capture at 30 fps would show them."""
    span = max(round(1 / 30 / interval), 1)
    padded = np.pad(places, ((span, span), (0, 0), (0, 0)), mode="reflect", reflect_type="odd")
    return length(padded[2 * span :] - 2 * padded[span:-span] + padded[: -2 * span]) / (span * interval) ** 2


def _is_jolted(gait: Gait, places: Floats) -> Bools:
    """Whether points accelerate more than a person's joints do."""
    return jolts(places, gait.interval) > (RUNNING_JOLT if gait.runs else JOLT)


def strain_of(gait: Gait, frames: Floats) -> Collision | None:
    """The first key on which a leg cannot do what its footprints ask: reach them, fold so far, or move so sharply."""
    size, places = gait.walker.build.size, frames[..., 3]
    hips, knees, ankles = (places[:, np.subtract(FEET, above)] for above in (2, 1, 0))
    faults = {
        "cannot reach its footprint": length(ankles - gait.ankles) > MISS * size,
        "would have to fold too far": rotations.angle_between(knees - hips, ankles - knees) > FOLDED,
        "would have to move too sharply": _is_jolted(gait, knees) | _is_jolted(gait, ankles),
    }
    is_faulty = np.array(list(faults.values())).swapaxes(0, 1)
    if not is_faulty.any():
        return None
    key, fault, side = np.argwhere(is_faulty)[0].tolist()
    leg = f"{SIDE_WORDS[SIDES[side]]} leg"
    return JointStrain(key * gait.interval, FEET[side], leg, None, 0.0, ankles[key, side], list(faults)[fault])


def bent_into(walk: Walk, key: int, pose: Floats) -> Walk:
    """A walk that ends on a key in a pose which is nearly its own, with the same feet. Raises if it then collides."""
    frames = walk.motion.frames[np.minimum(np.arange(key + 1), len(walk.motion.frames) - 1)]
    ours, theirs = (replace(walk.motion, frames=some).local() for some in (frames, pose[None]))
    weights = minimum_jerk(1 - np.arange(key, -1, -1) / min(BENDING / walk.motion.interval, key))[:, None, None]
    turns = rotations.to_vector(rotations.transposed(ours[-1, ..., :3]) @ theirs[0, ..., :3])
    ours = rotations.frame(
        ours[..., :3] @ rotations.from_vector(weights * turns), ours[..., 3] + weights * (theirs[0] - ours[-1])[..., 3]
    )
    bent = Motion.from_local(ours, walk.motion.parents, walk.motion.interval)
    for foot in FEET:
        bent.frames[:-1, whole_leg(foot)] = put_foot(bent.frames[:-1, whole_leg(foot)], frames[:-1, foot])
    verify_as_walked(walk.start.planning_scene, bent.frames[walk.start.prelude :], "")
    return replace(walk, motion=bent, travel=walk.travel[np.minimum(np.arange(key + 1), len(walk.travel) - 1)])


def verify_as_walked(planning_scene: PlanningScene, played: Floats, advice: str) -> None:
    """Refuse (keys, joints, 3, 4) frames that collide, though the plan that they stand for does not."""
    planning_scene, progress = replace(planning_scene, frames=played[0], at_rest=False), Progress()
    if not mover_underfoot(planning_scene.world, played[0], planning_scene.body.skeleton.size):
        planning_scene = replace(planning_scene, world=with_floor(planning_scene))
    space = treading_space(planning_scene, progress)
    played = with_feet_settled(played, space.start_frames, planning_scene.interval)
    motion = Motion(played, planning_scene.body.skeleton.parents, planning_scene.interval)
    if hit := first_collision(space, planning_scene.world, motion, progress):
        raise PlanError("no_route", f"As the rig plays the keys, the {hit.part} hits {hit.struck}. {advice}", hit.where)
