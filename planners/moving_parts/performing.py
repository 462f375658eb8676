"""Turn a track of stances into a verified motion of the whole body and of the part."""

from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Bools, Floats
from ..body.contacts import Anchor, Contact, footfalls
from ..body.crowding import with_stiff_arms_brushing
from ..body.kinematics import UPPER_BODY
from ..body.roles import ARM, SIDES
from ..editing.joint_checks import excess_bends
from ..editing.plan_fixer import PlanSetting
from ..geometry import rotations
from ..geometry.rotations import length, unit
from ..geometry.world import World
from ..locomotion.ending import SETTLING_TIME, WalkEnding
from ..locomotion.footprints import INITIAL_FOOTPRINTS, Footprints
from ..locomotion.gait import Gait
from ..locomotion.synthesis import (
    MAX_WALKING_ACCELERATION,
    JointStrain,
    accelerations,
    first_collision_if_stiff,
    first_leg_strain,
)
from ..locomotion.upper_body import AvoidanceOffsets
from ..locomotion.upper_body_avoidance import avoid_obstacles
from ..manipulation.idle_arms import arm_joints
from ..motion.motion import Motion
from ..motion.moved_scenery import MovedScenery
from ..motion.slips import Slip
from ..motion.timing import STRIDING
from ..motion.verify import Collision, first_collision
from ..progress import Progress
from .arm_clearing import ArmClearing
from .footwork import LeadIn
from .pacing import paced
from .part import Part
from .schedule import schedule_of, seconds_per_beat
from .stance_search import StanceTrack
from .trunk import TrunkModel, body_axes
from .upper_body import ArmWay, Phases, Tuck, UpperBodyWork

REACH_TIMES = 0.8, 1.35  # seconds in an adult that the reach takes when upright, and in the deepest crouch (tuned)
RETURN_TIMES = 0.7, 1.3  # the same for the return (tuned)
GRASP_LAGS = -0.05, 0.65  # seconds in an adult after the last step up to the part, likewise (tuned)
DEEPEST_CROUCH = 0.45  # leg lengths by which the hips then sink
MOST_BENDS = np.radians((75, 42))  # of the wrist in a hold: in all, and aside (tuned)
MAX_FIXED = 2  # ways of the arms that are given to the collision fixer, if none is clear by itself (tuned)
MAX_FIXES = 4  # collisions that it removes from one (tuned)
FIXING_ATTEMPTS = 2  # of its attempts, those that move the arm alone
LOOSE_GAP = 0.014  # metres in an adult from the part, beyond which a hand does not hold it (tuned)
RETURNED_SHARE = 0.55  # of the return, after which a walk may take over (tuned)
TOO_SHARP = "would have to move too sharply"
# The ways of the busy arm and of the free one, tried in turn (tuned).
ARM_WAYS = (
    ArmWay(0.1, 0.08, 0.0015, 0),
    ArmWay(-0.4, 0.11, 0.003, 0),
    ArmWay(0.5, 0.1, 0.003, 2),
    ArmWay(0.0, 0.15, 0.005, 5),
)
TUCKS = ((-14, -2, 20), (4, 10, 6), (-4, -4, 75), (-32, 6, 28), (14, -10, 40))


@dataclass(frozen=True, eq=False)
class Operation:
    """The motion in which a character opens or closes a part, from where it takes over from any walk up to that."""

    lead_in: LeadIn
    part: Part
    side: str
    motion: Motion
    travel: Floats  # (keys, 3, 4) frames that go along the ground under the body
    footprints: Footprints
    openings: Floats  # (keys,)
    phases: Phases
    moved: MovedScenery

    @property
    def keys(self) -> int:
        """The number of keys, with those of the walk up to the part."""
        return self.lead_in.key + len(self.motion.frames)

    @property
    def exits(self) -> list[int]:
        """The keys on which a walk may take over, once the part is still and the hand is clear."""
        phases, prints = self.phases, self.footprints
        middles = (0.45 * prints.lifts + 0.55 * prints.lands).astype(int)[INITIAL_FOOTPRINTS:-1]
        free = phases.release + RETURNED_SHARE * (phases.done - phases.release)
        standing = round(max(phases.rest, free, prints.lands[-1] + 2))
        return [*middles[middles >= max(phases.rest, free)].tolist(), *([standing] if standing < phases.done else [])]

    def fault(self, progress: Progress, played: Floats | None = None) -> Collision | None:
        """Return a fault of the motion, or of the frames that a rig plays for it."""
        start, motion = self.lead_in.start, self.motion
        space, world = start.space, start.planning_scene.world
        if played is not None:
            contacts = (replace(one, place=None).placed_as_in(played) for one in motion.contacts if not one.anchor.load)
            motion, space = replace(motion, frames=played, contacts=tuple(contacts)), with_stiff_arms_brushing(space)
        hit = self.moved.first_collision(space, motion, progress) or first_collision(space, world, motion, progress)
        if hit or played is not None:
            return hit
        hit = first_collision_if_stiff(space, world, motion, progress)
        return hit or self.moved.first_mover_hit(self.part.swept_points, f"part '{self.part.name}'", world, space.size)


def performed(
    lead_in: LeadIn,
    world: World,
    part: Part,
    track: StanceTrack,
    pause: float | None,
    grasp: int | None,
    leisure: float,
    progress: Progress,
) -> tuple[Operation | Collision, bool]:
    """Return the verified operation on a track, or the fault that no way of the arms avoids.

    The second result tells whether that fault comes only as the hand lets go, or later.
    `world` has the part in it. With a `pause`, the character walks on afterwards, as in `schedule_of`.
    The hand takes hold on the key `grasp` if that is given, and is late enough. All takes `leisure` times as long.
    """
    start = lead_in.start
    scene, walker, model = start.planning_scene, start.walker, TrunkModel(start.walker.measures)
    beat = leisure * seconds_per_beat(walker) / scene.interval
    gait, phases, openings = _timed(lead_in, part, track, pause, grasp, beat, progress)
    footprints, release = gait.footprints, phases.release
    moved, travel = MovedScenery.of(world, part.names, part.articulation.moves_to(openings)), gait.travel()
    frames = avoid_obstacles(gait, start.space, progress, moved)
    if strain := first_leg_strain(gait, frames):
        return strain, strain.time / scene.interval > release
    work = UpperBodyWork(
        model,
        part,
        track.handhold,
        track.side,
        frames,
        travel,
        openings,
        phases,
        ArmClearing(start.space, moved, beat),
        beat,
        bool(len(track.onward)),
    )
    stands = np.column_stack([foot.weights > 0 for foot in gait.pelvis.feet])
    skeleton = scene.body.skeleton
    hand = skeleton.index[f"hand.{track.side}"]
    busy, free = (arm_joints(start.space, side) for side in sorted(SIDES, key=lambda side: side != track.side))
    ways, tucks, kept = list(ARM_WAYS), list(TUCKS), list[Tuck]()
    fixable = list[tuple[Operation, Collision]]()
    while True:
        progress.tick()
        poses, hands = work.poses(ways[0], kept)
        hold = Contact(hand, phases.grasp, phases.release, Anchor(name=part.name), hands, bears_weight=True)
        contacts = *footfalls(poses, stands), hold, *scene.body.holds
        motion = Motion(poses, skeleton.parents, scene.interval, contacts)
        operation = Operation(lead_in, part, track.side, motion, travel, footprints, openings, phases, moved)
        if (
            hit := _strain(operation, walker.time_scale) or _loose_hand(operation, work) or operation.fault(progress)
        ) is None:
            return operation, False
        fixable += [(operation, hit)] if _spell_of(operation, hit) and (busy | free)[hit.joint] else []
        if busy[hit.joint] and len(ways) > 1:
            ways.pop(0)
        elif free[hit.joint] and tucks:
            key = hit.time / scene.interval
            kept = [*(one for one in kept if abs(one.key - key) > beat), Tuck(key, *tucks.pop(0))]
        else:
            for fixed in filter(None, (_fixed(*pair, busy | free, progress) for pair in fixable[:MAX_FIXED])):
                return fixed, False
            return hit, hit.time / scene.interval > release - 0.3 * beat


def _spell_of(operation: Operation, hit: Collision) -> tuple[int, int] | None:
    """Return the keys before the hold or those after it, if a fault is a collision on one of them."""
    key, phases = hit.time / operation.motion.interval, operation.phases
    spells = (0, phases.grasp), (max(phases.rest, phases.release), len(operation.openings) - 1)
    return (
        None if isinstance(hit, JointStrain | Slip) else next(((a, b) for a, b in spells if a + 2 < key < b - 2), None)
    )


def _fixed(operation: Operation, hit: Collision | None, arms: Bools, progress: Progress) -> Operation | None:
    """Return an operation in which the collision fixer has led the arms round what they hit while the part is still."""
    start = operation.lead_in.start
    scene = start.planning_scene
    for _ in range(MAX_FIXES):
        if hit is None or not arms[hit.joint] or (spell := _spell_of(operation, hit)) is None:
            break
        motion, move = operation.motion, rotations.to_4x4(operation.moved.moves[spell[0]])
        scenery = scene.world.with_static(
            [replace(one, matrix=move @ one.matrix) for one in operation.moved.scenery.obstacles]
        ).static
        space = (
            start.space.with_scenery(scenery.tree).ending_in(motion.frames[spell[0]]).ending_in(motion.frames[spell[1]])
        )
        setting = PlanSetting(space, scenery, scene.limits, {}, scene.path_planner.find_detour)
        within = replace(hit, time=hit.time - spell[0] * motion.interval)
        mended = setting.without_collision(
            motion.part(*spell), within, FIXING_ATTEMPTS, np.random.default_rng(hit.joint), progress
        )
        if mended is None:
            break
        frames = np.concatenate([motion.frames[: spell[0]], mended.frames, motion.frames[spell[1] + 1 :]])
        operation = replace(operation, motion=replace(motion, frames=frames))
        if (hit := _strain(operation, start.walker.time_scale) or operation.fault(progress)) is None:
            return operation
    return None


def _timed(
    lead_in: LeadIn,
    part: Part,
    track: StanceTrack,
    pause: float | None,
    due: int | None,
    beat: float,
    progress: Progress,
) -> tuple[Gait, Phases, Floats]:
    """Return the gait for a track, the phases of the work, and the part's opening on each key."""
    start = lead_in.start
    scene, walker, model = start.planning_scene, start.walker, TrunkModel(start.walker.measures)
    schedule = schedule_of(track, part, walker.measures.size, beat, pause)
    targets = rotations.transform(part.articulation.moves_to(track.openings), track.handhold.point) - track.points
    depths = model.reaching(rotations.rotate(body_axes(track.yaws), targets), track.side, track.handhold.hand_length)[
        0
    ].sinks
    first, last = np.sqrt(depths[[0, -1]] / walker.measures.leg / DEEPEST_CROUCH).clip(max=1)
    reach, lag, back = (
        round(beat * float(np.interp(depth, (0, 1), span)))
        for depth, span in ((first, REACH_TIMES), (first, GRASP_LAGS), (last, RETURN_TIMES))
    )
    soonest = max(reach, due or 0)
    footprints, grasp = lead_in.followed_by(
        schedule, max(int(lead_in.footprints.lands[-1]) + lag, soonest), soonest, progress
    )

    bound = None

    def gait_until(key: int) -> Gait:
        settling = max((key + 1 - footprints.lands[-1]) * scene.interval / walker.time_scale, SETTLING_TIME)
        ending = WalkEnding(settling_time=float(settling))
        tree = scene.world.static.tree
        return Gait(tree, walker, start.initial_stance, footprints, False, scene.interval, progress, bound, ending)

    gait, begins = gait_until(grasp + max(schedule.release + back, schedule.rest)), grasp
    if schedule.takes_steps:
        poses, travel = gait.poses(AvoidanceOffsets.none(gait.keys))[grasp:], gait.travel()[grasp:]
        schedule, delay = paced(schedule, part, track.handhold, track.side, model, poses, travel, beat)
        begins += delay
    release, rest = begins + schedule.release, begins + schedule.rest
    grasp = begins if due is None else grasp
    phases = Phases(grasp - reach, grasp, release, rest, max(release + back, rest))
    gait = gait if phases.done < gait.keys else gait_until(phases.done)
    return gait, phases, schedule.openings[(np.arange(gait.keys) - begins).clip(0, len(schedule.openings) - 1)]


def _loose_hand(operation: Operation, work: UpperBodyWork) -> Collision | None:
    """Return the first key on which the part is moved without the hand on it, other than in a change of hold."""
    motion, body = operation.motion, operation.lead_in.start.planning_scene.body
    keys, hand = (
        np.arange(operation.phases.grasp, operation.phases.release + 1),
        body.skeleton.index[f"hand.{operation.side}"],
    )
    speeds = np.abs(np.gradient(operation.openings))[keys]
    gaps = length(work.skin.ways_to_touch(motion.frames[keys], operation.moved.moves[keys]))
    is_loose = (
        (speeds > speeds.max() / 3) & (np.abs(work.change - 0.5) > 0.65) & (gaps > LOOSE_GAP * body.skeleton.size)
    )
    for key in keys[is_loose][:1].tolist():
        where = motion.frames[key, hand, :, 3]
        return JointStrain(
            key * motion.interval, hand, body.part(hand, np.zeros(3)), None, 0.0, where, "would find no hold"
        )
    return None


def _strain(operation: Operation, time_scale: float) -> Collision | None:
    """Return the first key on which the upper body moves more sharply, or an arm bends further, than a person's."""
    motion, body = operation.motion, operation.lead_in.start.planning_scene.body
    frames = motion.frames[:, UPPER_BODY:]
    spins = length(rotations.to_vector(rotations.transposed(frames[:-1, ..., :3]) @ frames[1:, ..., :3]))
    haste = max(operation.lead_in.start.walker.manner.haste, 1)
    is_sharp = accelerations(frames[..., 3], motion.interval, time_scale) > MAX_WALKING_ACCELERATION * haste
    is_sharp[1:] |= spins > STRIDING.angular_speed * motion.interval * haste / min(time_scale, 1)
    is_sharp &= body.skeleton.without_digits[UPPER_BODY:] == np.arange(UPPER_BODY, len(motion.parents))
    lower, hand = (body.skeleton.index[f"{part}.{operation.side}"] for part in ARM[1:])
    held = slice(operation.phases.grasp, operation.phases.release + 1)
    forearms = unit(motion.frames[held, hand, :, 3] - motion.frames[held, lower, :, 3])
    bends = rotations.rotate(rotations.transposed(motion.frames[held, hand, :, :3]), forearms)
    is_bent = np.zeros_like(is_sharp)
    is_bent[held, hand - UPPER_BODY] = (bends[:, 2] < np.cos(MOST_BENDS[0])) | (
        np.abs(bends[:, 1]) > np.sin(MOST_BENDS[1])
    )
    limits = operation.lead_in.start.planning_scene.limits
    for joint, excess in excess_bends(body.skeleton, limits, motion.frames).items():
        if joint in (lower, hand):
            is_bent[:, joint - UPPER_BODY] |= excess > excess[0]
    for fault, is_faulty in ((TOO_SHARP, is_sharp), ("would have to bend too far", is_bent)):
        for key, joint in (np.argwhere(is_faulty)[:1] + (0, UPPER_BODY)).tolist():
            part, where = body.part(joint, np.zeros(3)), motion.frames[key, joint, :, 3]
            return JointStrain(key * motion.interval, joint, part, None, 0.0, where, fault)
    return None
