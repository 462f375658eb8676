"""Turn footprints into a verified motion of the whole body."""

from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Bools, Floats
from ..body.bones import with_descendants
from ..body.contacts import footfalls
from ..body.crowding import with_stiff_arms_brushing
from ..body.kinematics import UPPER_BODY
from ..body.roles import SIDE_WORDS, SIDES
from ..body.space import BodySpace
from ..body.stance import FEET
from ..body.stiff_limbs import stiffened
from ..editing.plan_fixer import PlanSetting
from ..geometry import rotations
from ..geometry.rotations import length
from ..geometry.world import World
from ..manipulation.planning_scene import PlanningScene, as_keyed, verify_in
from ..motion.motion import Motion
from ..motion.slips import first_slip
from ..motion.verify import Collision, first_collision
from ..progress import Progress
from .ending import WalkEnding
from .footprints import INITIAL_FOOTPRINTS, Footprints, with_lifts
from .gait import Gait
from .platforms import first_missing_ground, mover_underfoot, stance_times
from .start import WalkStart, walking_space, with_floor
from .upper_body_avoidance import avoid_obstacles

MAX_REPLANS = 6  # collisions in one walk that are replanned before the walk fails (tuned)
QUICK_ATTEMPTS = 2  # of the collision fixer's attempts, those that free the colliding limb alone
THOROUGH_ATTEMPTS = 4  # those that are tried once other footprints have failed at the same place (tuned)
MAX_ANKLE_ERROR = 0.012  # metres in an adult by which an ankle may miss its track (tuned)
MAX_KNEE_BEND = np.radians(152)  # radians (tuned)
MAX_WALKING_ACCELERATION = 82.0  # m/s² of a joint; captured walks have up to 81
MAX_RUNNING_ACCELERATION = 260.0  # m/s² of a joint (tuned)


@dataclass(frozen=True, eq=False)
class JointStrain(Collision):
    """A fault in which a limb cannot do what a walk asks. It stops the walk as a collision does."""

    fault: str  # the words that follow the limb's name in a message

    @property
    def in_words(self) -> str:
        return f"the {self.part} {self.fault}"


@dataclass(frozen=True, eq=False)
class Walk:
    """A verified walk, with the footprints and the start that it was made from."""

    motion: Motion  # includes any prelude
    travel: Floats  # (keys, 3, 4) frames that go along the ground under the body
    footprints: Footprints  # their keys count from the end of the prelude
    speed: float  # the m/s that the walk was planned for
    start: WalkStart


def synthesise_walk(
    start: WalkStart,
    footprints: Footprints,
    ending: WalkEnding,
    speed: float,
    keys: int | None,
    replan_legs: bool,
    progress: Progress,
) -> Walk | Collision:
    """Return the verified walk on some footprints, or the first fault that could not be removed.

    If `keys` is given, the walk is cut or its last pose is held to end on that key. A collision of an arm or of the
    trunk that the avoidance offsets leave goes to the collision fixer. With `replan_legs`, a leg's collision does
    too, and each gets more attempts.
    """
    progress.enter("Making the body", 0.7)
    planning_scene = start.planning_scene
    walker = start.walker
    space = start.space
    runs = walker.runs_at(max(speed, start.initial_stance.speed))
    footprints = with_lifts(
        footprints, walker, runs, planning_scene.interval, start.initial_stance.swinging is not None
    )
    gait = Gait(
        planning_scene.world.static.tree,
        walker,
        start.initial_stance,
        footprints,
        runs,
        planning_scene.interval,
        progress,
        ending=ending,
    )
    frames = avoid_obstacles(gait, space, progress)
    travel = gait.travel()
    held = np.minimum(np.arange((keys or 0) + 1 if keys else len(frames)), len(frames) - 1)
    motion = Motion(frames[held], planning_scene.body.skeleton.parents, planning_scene.interval)

    progress.enter("Checking", 0.8)
    if strain := first_leg_strain(gait, frames):
        return strain
    rng = np.random.default_rng(len(footprints))
    replans_left = MAX_REPLANS
    while hit := first_collision(space, planning_scene.world, motion, progress):
        is_leg = 0 < hit.joint < UPPER_BODY
        is_mover = any(mover.name == hit.obstacle for mover in planning_scene.world.movers)
        if is_mover or not replans_left or start.may_relax(hit) or (is_leg and not replan_legs):
            return hit
        progress.enter(f"Finding a way for the {hit.part}", 0.8)
        tries = THOROUGH_ATTEMPTS if replan_legs else QUICK_ATTEMPTS
        if (better := replan_collision(start, gait, motion, hit, tries, rng, progress)) is None:
            return hit
        motion = better
        replans_left = replans_left - 1
    if slip := first_slip(space.body.skeleton, replace(motion, contacts=space.contacts)):
        return slip
    if hit := first_collision_if_stiff(space, planning_scene.world, motion, progress):
        return hit  # only other footprints can keep those limbs clear
    if start.platform_stops:
        spans = stance_times(footprints, len(motion.frames), planning_scene.interval)
        hit = first_missing_ground(start.world, footprints.points, spans, space.size)
        if hit := hit or first_collision(space, start.world, motion, progress):
            return hit
        start = replace(start, planning_scene=replace(planning_scene, world=start.world))
    travel = travel[np.concatenate([np.zeros(start.prelude, int), held])]
    frames = np.concatenate([start.prelude_frames, planning_scene.eased_in(motion.frames)])
    stands = np.column_stack([foot.weights[held] > 0 for foot in gait.pelvis.feet])
    stands = np.pad(stands, ((start.prelude, 0), (0, 0)), "edge")
    contacts = footfalls(frames, stands) + space.contacts
    return Walk(replace(motion, frames=frames, contacts=contacts), travel, footprints, speed, start)


def first_collision_if_stiff(space: BodySpace, world: World, motion: Motion, progress: Progress) -> Collision | None:
    """Return a collision of a walk once it is adapted to a rig without hand or foot bones. Any other rig gives None.

    The whole body is checked. If a hand has no bone, only the legs are, and against the scenery and the legs each arm
    that holds no prop.
    """
    skeleton = space.body.skeleton
    if not skeleton.stiff_joints:
        return None
    holding = [side for load in space.body.loads for side in load.sides]
    played = replace(motion, frames=stiffened(space.body.bare, motion.frames, holding, may_touch=False), contacts=())
    joints = np.arange(len(skeleton.names))
    if hit := first_collision(space.checking_only(np.isin(joints, range(1, UPPER_BODY))), world, played, progress):
        return hit
    if not set(skeleton.named("hand")) & set(skeleton.stiff_joints):
        return first_collision(space.checking_only(joints >= UPPER_BODY), world, played, progress)
    shoulders = [skeleton.index[f"upper_arm.{side}"] for side in SIDES if side not in holding]
    arms = space.checking_only(with_descendants(np.isin(joints, shoulders), skeleton.parents))
    _, links, pairs = space.body.spheres
    gaps = with_stiff_arms_brushing(arms).allowed_contacts.pair_gaps
    arms = arms.with_pair_gaps(np.where(np.isin(links[pairs[:, 1], 0], range(1, UPPER_BODY)), gaps, -space.size))
    return first_collision(arms, world, played, progress)


def replan_collision(
    start: WalkStart,
    gait: Gait,
    motion: Motion,
    hit: Collision,
    tries: int,
    rng: np.random.Generator,
    progress: Progress,
) -> Motion | None:
    """Return a gait's motion with the colliding limb on another path, or None if no smooth one is found."""
    space = start.space
    footprints = gait.footprints
    key = hit.time / motion.interval
    swings = {
        FEET[footprints.sides[i]]: (footprints.lifts[i], footprints.lands[i])
        for i in range(INITIAL_FOOTPRINTS, len(footprints))
        if footprints.lifts[i] <= key <= footprints.lands[i]
    }
    scene = start.planning_scene
    setting = PlanSetting(space, scene.world.static, scene.limits, swings, scene.path_planner.find_detour)
    found = setting.without_collision(motion, hit, tries, rng, progress)
    if found is None or _is_too_abrupt(gait, found.frames[..., 3]).any():
        return None
    return found


def accelerations(places: Floats, interval: float, time_scale: float = 1.0) -> Floats:
    """Return the size of the acceleration of (keys, n, 3) points in m/s², as a capture at 30 fps would show it.

    A giant's movements last longer by its `time_scale`, so they are measured over as many more keys.
    """
    span = max(round(max(time_scale, 1) / 30 / interval), 1)
    padded = np.pad(places, ((span, span), (0, 0), (0, 0)), mode="reflect", reflect_type="odd")
    return length(padded[2 * span :] - 2 * padded[span:-span] + padded[: -2 * span]) / (span * interval) ** 2


def _is_too_abrupt(gait: Gait, places: Floats) -> Bools:
    """Tell for each key and point whether it accelerates more than a person's joints do."""
    found = accelerations(places, gait.interval, gait.walker.time_scale)
    return found > (MAX_RUNNING_ACCELERATION if gait.runs else MAX_WALKING_ACCELERATION)


def first_leg_strain(gait: Gait, frames: Floats) -> Collision | None:
    """Find the first key on which a leg misses its footprint, folds too far or moves too sharply."""
    size = gait.walker.measures.size
    places = frames[..., 3]
    hips, knees, ankles = (places[:, np.subtract(FEET, above)] for above in (2, 1, 0))
    faults = {
        "cannot reach its footprint": length(ankles - gait.ankles) > MAX_ANKLE_ERROR * size,
        "would have to fold too far": rotations.angle_between(knees - hips, ankles - knees) > MAX_KNEE_BEND,
        "would have to move too sharply": _is_too_abrupt(gait, knees) | _is_too_abrupt(gait, ankles),
    }
    is_faulty = np.array(list(faults.values())).swapaxes(0, 1)
    if not is_faulty.any():
        return None
    key, fault, side = np.argwhere(is_faulty)[0].tolist()
    leg = f"{SIDE_WORDS[SIDES[side]]} leg"
    return JointStrain(key * gait.interval, FEET[side], leg, None, 0.0, ankles[key, side], list(faults)[fault])


def verify_keyed_walk(planning_scene: PlanningScene, planned: Floats, played: Floats, advice: str) -> None:
    """Do what `verify_as_walked` does, with each prop where it is keyed, which may be by the `planned` frames."""
    for scene, frames in as_keyed(planning_scene, planned, played):
        verify_as_walked(scene, frames, advice)


def verify_as_walked(planning_scene: PlanningScene, played: Floats, advice: str) -> None:
    """Refuse a walk whose (keys, joints, 3, 4) frames collide as the rig plays them. `advice` ends the message."""
    planning_scene = replace(planning_scene, frames=played[0], at_rest=False)
    progress = Progress()
    if not mover_underfoot(planning_scene.world, played[0], planning_scene.body.skeleton.size):
        planning_scene = replace(planning_scene, world=with_floor(planning_scene))
    space = walking_space(planning_scene, progress)
    verify_in(space, planning_scene, played, advice)
