"""Turn a score into a verified motion: rest it on the seat, move the arms, state its contacts, and check it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product

import numpy as np
from scipy.ndimage import gaussian_filter1d, maximum_filter1d

from ..arrays import Bools, Floats
from ..body.contacts import PELVIS, Anchor, Contact, fleshy_joints, footfalls
from ..body.crowding import with_stiff_arms_brushing
from ..body.kinematics import THIGHS, TOES
from ..body.roles import SIDES
from ..editing.plan_fixer import PlanSetting
from ..errors import PlanError
from ..geometry import queries, rotations
from ..geometry.rotations import Z
from ..geometry.world import World
from ..locomotion.synthesis import MAX_KNEE_BEND, JointStrain, accelerations, first_collision_if_stiff
from ..motion.contact_ik import with_contacts_met
from ..motion.motion import Motion
from ..motion.moved_scenery import HITTING, MovedScenery, with_contacts_following
from ..motion.timing import STRIDING, minimum_jerk
from ..motion.verify import Collision, first_collision
from ..progress import Progress
from .arm_moves import ArmMoves
from .arm_rests import arm_joints, sides_together
from .assembly import ON_THE_FLOOR, edge_points
from .score import Score, seconds_per_beat, through
from .task_space import BALLS, JOINTS, PLACE, TOE_TURNS, TURN, TaskSpace

LIFTING_PASSES = 3  # times that a motion is raised out of its seat (tuned)
LIFTING_TIME = 0.1  # seconds over which that is smoothed (tuned)
PASSING_SINK = 0.003  # metres in an adult by which a body in motion may sink further than at rest (tuned)
FOOT_CLEARANCE = 0.01  # metres in an adult that a leg in the air keeps above a bed (tuned)
TOUCHING = 0.012  # metres in an adult from the flesh, within which an obstacle is a part of the seat (tuned)
LEG_CLEARANCE = 0.004  # metres in an adult that it keeps from anything else (tuned)
LEG_LEVER = 1.4  # by how much further a foot goes than the part of its leg that must give way (tuned)
HOLD_EASING = 6  # keys over which a hand's last millimetres onto a chair are made up (tuned)
MAX_FIXES = 5  # collisions of an arm that are given to the collision fixer (tuned)
FIXING_ATTEMPTS = 2  # of the fixer's attempts, those that move the arm alone
TEMPO_RANGE = 0.55, 2.5  # the least and the greatest factor on a score's time, to arrive on a given key (tuned)


@dataclass(frozen=True, eq=False)
class ChairMove:
    """How a chair goes with a hand during one motion."""

    names: frozenset[str]  # of its obstacles
    shifts: Floats  # (keys, 3) in the world
    side: str  # the hand that holds it
    grasp: int
    release: int

    def in_world(self, world: World) -> MovedScenery:
        """Return the chair's obstacles with its moves."""
        moves = np.tile(np.eye(3, 4), (len(self.shifts), 1, 1))
        moves[..., 3] = self.shifts
        return MovedScenery.of(world, self.names, moves)


def _mover_hit(chair: MovedScenery, world: World, size: float) -> Collision | None:
    """Return where a chair first runs into something that moves. Its way among all else is known to be free."""
    if not world.movers:
        return None
    box = chair.scenery.tree.boxes[0].reshape(2, 3) + np.outer((-1, 1), np.full(3, HITTING * size))
    points = edge_points(chair.scenery.tree, box, size)
    return chair.first_mover_hit(points[points[:, 2] > box[0, 2] + ON_THE_FLOOR * size], "chair", world, size)


@dataclass(frozen=True, eq=False)
class SeatMotion:
    """One movement at a seat, with all that is needed to verify it again as a rig plays it."""

    task: TaskSpace
    score: Score
    motion: Motion
    events: dict[str, int] = field(default_factory=dict)
    chair: ChairMove | None = None

    def fault(self, progress: Progress, played: Floats | None = None) -> Collision | None:
        """Return a fault of the motion, or of the frames that a rig plays for it.

        A chair that slides is checked in its own frame, where it stands still and the body moves the other way.
        """
        world, motion = self.task.scene.world, self.motion
        if played is not None:
            motion = with_contacts_following(motion, played)
        elif strain := self._strain():
            return strain
        if self.chair is None:
            return self._fault_in(world, motion, progress, played is not None)
        chair = self.chair.in_world(world)
        others, is_played = world.without(self.chair.names), played is not None
        return (
            self._fault_in(others, motion, progress, is_played)
            or self._fault_in(World(chair.scenery), chair.as_seen(motion), progress, is_played)
            or _mover_hit(chair, others, self.task.size)
        )

    def _strain(self) -> Collision | None:
        """Return the first key on which a joint moves more sharply, or a knee folds further, than a person's does."""
        frames, interval = self.motion.frames, self.motion.interval / min(seconds_per_beat(self.task), 1)
        places = frames[..., 3]
        spins = rotations.length(rotations.to_vector(rotations.transposed(frames[:-1, ..., :3]) @ frames[1:, ..., :3]))
        is_sharp = accelerations(places, interval) > STRIDING.acceleration * max(self.task.size, 1)
        is_sharp[1:] |= spins > STRIDING.angular_speed * interval
        bones = np.diff(places[:, np.add.outer(THIGHS, range(3))], axis=2)
        knees = np.zeros(places.shape[:2])
        knees[:, np.add(THIGHS, 1)] = rotations.angle_between(bones[:, :, 0], bones[:, :, 1])
        is_folded = knees > np.maximum(knees[0] + 0.02, MAX_KNEE_BEND)
        for fault, is_faulty in (("would have to move too sharply", is_sharp), ("would fold too far", is_folded)):
            for key, joint in np.argwhere(is_faulty)[:1].tolist():
                part = self.task.body.part(joint, 0 * Z)
                return JointStrain(key * self.motion.interval, joint, part, None, 0.0, places[key, joint], fault)
        return None

    def _fault_in(self, world: World, motion: Motion, progress: Progress, is_played: bool) -> Collision | None:
        space = with_stiff_arms_brushing(self.task.space) if is_played else self.task.space
        found = first_collision(space, world, motion, progress)
        return found if found or is_played else first_collision_if_stiff(space, world, motion, progress)


@dataclass(frozen=True, eq=False)
class SeatAction:
    """Some movements, each from the last pose of the one before. It is a `StationaryAction`."""

    parts: tuple[SeatMotion, ...]

    @cached_property
    def frames(self) -> Floats:
        """The (keys, joints, 3, 4) frames."""
        return np.concatenate([self.parts[0].motion.frames[:1], *(part.motion.frames[1:] for part in self.parts)])

    @property
    def starts(self) -> list[int]:
        """The first key of each part."""
        return np.cumsum([0, *(len(part.motion.frames) - 1 for part in self.parts[:-1])]).tolist()

    @property
    def events(self) -> dict[str, int]:
        """The keys of the parts' events. Of two with one name, the later counts."""
        timed = zip(self.starts, self.parts, strict=True)
        return {name: start + key for start, part in timed for name, key in part.events.items()}

    @property
    def arrival(self) -> int:
        """The key of the last event."""
        return max(self.events.values(), default=len(self.frames) - 1)

    @property
    def chair(self) -> ChairMove | None:
        """The move of a chair, if a part has one, over the keys of the whole action."""
        for start, part in zip(self.starts, self.parts, strict=True):
            if move := part.chair:
                shifts = move.shifts[(np.arange(len(self.frames)) - start).clip(0, len(move.shifts) - 1)]
                return ChairMove(move.names, shifts, move.side, start + move.grasp, start + move.release)
        return None

    @property
    def afterwards(self) -> TaskSpace:
        """The task space in which a further part begins, with any chair where this has left it."""
        last = self.parts[-1]
        task = last.task.going_on_from(last.motion.frames[-1], len(last.motion.frames) - 1)
        return task.with_moved(last.chair.names, last.chair.shifts[-1]) if last.chair else task

    def keys_left(self, keys: int | None) -> int | None:
        """Return how many of some keys, if any are set, remain for a further part."""
        return keys and max(keys - len(self.frames) + 1, 1)

    def then(self, part: SeatMotion) -> "SeatAction":
        return SeatAction((*self.parts, part))

    def followed_by(
        self, plan: Callable[["SeatAction", int | None], SeatMotion], keys: int | None, doing: str, progress: Progress
    ) -> "SeatAction":
        """Return this action of one part with a second, which `plan` makes from the first and its own keys.

        If `keys` is given, the last event falls on that key, and both parts change their tempo alike.
        """
        natural, (first,) = self.then(plan(self, None)), self.parts
        if keys is None:
            return natural
        _check_tempo(first.task, natural.arrival, keys, doing)
        share, chair = round(keys * natural.starts[1] / natural.arrival), first.chair.names if first.chair else None
        timed = SeatAction((performed(first.task, [first.score], doing, progress, share, chair or frozenset()),))
        return timed.then(plan(timed, timed.keys_left(keys)))

    def verify_played(self, played: Floats, advice: str) -> None:
        """Refuse the action's last frames if they collide as a rig plays them. `advice` ends the message."""
        frames = np.concatenate([self.frames[: len(self.frames) - len(played)], played])
        for start, part in zip(self.starts, self.parts, strict=True):
            if hit := part.fault(Progress(), frames[start : start + len(part.motion.frames)]):
                text = f"As the rig plays the keys, the {hit.part} hits {hit.struck}. {advice}"
                raise PlanError("no_route", text, hit.where)


def performed(
    task: TaskSpace,
    scores: Iterable[Score],
    doing: str,
    progress: Progress,
    keys: int | None = None,
    chair: frozenset[str] = frozenset(),
) -> SeatMotion:
    """Return the verified motion of the first score that gives one, or refuse with the first one's fault.

    `doing` names the movement in that message. Its last event, or else its end, falls on the key `keys` if that is
    given. `chair` has the names of the obstacles that a score moves.
    """
    faults = []
    for score in scores:
        progress.tick()
        found = _Performer(task, score, _times(task, score, keys, doing), chair).motion()
        if chair and not found.chair:
            continue
        if not isinstance(result := _mended(found, progress), Collision):
            return result
        faults.append(result)
    if not faults:
        raise PlanError("no_route", f"In {doing}, no hand finds a hold on it. Free a hand, or move it yourself.")
    raise PlanError("no_route", f"In {doing}, {faults[0].in_words}. Make more room there.", faults[0].where)


def _mended(found: SeatMotion, progress: Progress) -> SeatMotion | Collision:
    """Return a motion with its arms led round what they hit, or else the fault that is left."""
    for _ in range(MAX_FIXES):
        if (hit := found.fault(progress)) is None:
            return found
        if (fixed := _with_arm_fixed(found, hit, progress)) is None:
            return hit
        found = fixed
    return found.fault(progress) or found


def _times(task: TaskSpace, score: Score, keys: int | None, doing: str) -> Floats:
    """Return the times in a score of the keys of its motion."""
    natural = task.scene.interval / seconds_per_beat(task)
    if keys is None:
        return np.linspace(0, score.duration, max(round(score.duration / natural), 4) + 1)
    step = max(score.events.values(), default=score.duration) / keys
    _check_tempo(task, keys * step / natural, keys, doing)
    return np.minimum(step * np.arange(np.ceil(score.duration / step - 1e-9) + 1), score.duration)


def _check_tempo(task: TaskSpace, natural: float, keys: int, doing: str) -> None:
    """Refuse to do in some keys what takes a `natural` number of them, if that is too fast or too slow."""
    if not TEMPO_RANGE[0] <= keys / natural <= TEMPO_RANGE[1]:
        least, given = (count * task.scene.interval for count in (TEMPO_RANGE[0] * natural, keys))
        cause = f"takes at least {least:.1f} s" if keys < natural else "cannot be drawn out so long"
        text = f"{doing[0].upper()}{doing[1:]} {cause}, and it has {given:.1f} s. Arrive at another time."
        raise PlanError("out_of_reach", text)


def _with_arm_fixed(found: SeatMotion, hit: Collision, progress: Progress) -> SeatMotion | None:
    """Return a motion in which the collision fixer has led a colliding arm round, or None."""
    task, scene = found.task, found.task.scene
    is_mover = any(mover.name == hit.obstacle for mover in scene.world.movers)
    if found.chair or is_mover or isinstance(hit, JointStrain) or not arm_joints(task, *SIDES)[hit.joint]:
        return None
    space = task.space.with_scenery(scene.world.static.tree).ending_in(found.motion.frames[-1])
    setting = PlanSetting(space, scene.world.static, scene.limits, {}, scene.path_planner.find_detour)
    fixed = setting.without_collision(found.motion, hit, FIXING_ATTEMPTS, np.random.default_rng(hit.joint), progress)
    return replace(found, motion=fixed) if fixed else None


@dataclass(frozen=True, eq=False)
class _Performer:
    """One score, at the times of its keys."""

    task: TaskSpace
    score: Score
    times: Floats
    chair: frozenset[str]

    def motion(self) -> SeatMotion:
        """Return the motion, which is yet to be verified."""
        task, score = self.task, self.score
        poses = score.poses(task, self.times)
        stands = self._standing(poses)
        is_still = not np.ptp(poses[:, [PLACE, TURN]], axis=0).round(9).any()
        poses = poses if self.chair or is_still else self._lifted(poses, stands)
        poses = poses if self.chair else self._with_legs_clear(poses, stands)
        frames, holds, move = task.frames(poses), list[Contact](), None
        moved = task.with_moved(self.chair, self._shifts[-1]) if self.chair else task
        for sides in sides_together(task):
            arms = ArmMoves(task, sides, self.times, frames, poses[:, JOINTS:], self._shifts, moved)
            frames, rests = arms.through(score.arms[sides[0]])
            for spell, rest in zip(score.arms[sides[0]], rests, strict=True):
                if rest.holds_chair:
                    own = ChairMove(self.chair, self._shifts, sides[0], self._key(spell.start), self._key(spell.end))
                    holds.append(self._hold(own, frames))
                    frames, move = with_contacts_met(task.skeleton, frames, holds[-1:], easing=HOLD_EASING), own
        for load in task.body.loads:
            righting = load.least_righting(task.skeleton, frames, frames[0])
            frames = with_contacts_met(task.skeleton, frames, task.body.holds, righting=righting)
        frames[0] = task.scene.frames
        wanted = frames.copy()
        wanted[..., 3][:, TOES] = rotations.transform(task.frame, poses[:, BALLS])
        contacts = (*footfalls(wanted, stands), *self._seats(frames), *holds, *task.body.holds)
        motion = Motion(frames, task.skeleton.parents, task.scene.interval, contacts)
        return SeatMotion(task, score, motion, {name: self._key(time) for name, time in score.events.items()}, move)

    def _hold(self, move: ChairMove, frames: Floats) -> Contact:
        """Return the contact that keeps a hand on a chair as it has taken hold."""
        hand, shifts = self.task.skeleton.index[f"hand.{move.side}"], move.shifts[move.grasp : move.release + 1]
        path = rotations.frame(np.tile(np.eye(3), (len(shifts), 1, 1)), shifts - shifts[0])
        return Contact(hand, move.grasp, move.release, Anchor(path=path), frames[move.grasp, hand].copy())

    def _key(self, time: float) -> int:
        return int(np.abs(self.times - min(max(time, 0), self.times[-1])).argmin())

    @cached_property
    def _shifts(self) -> Floats:
        """Return the (keys, 3) shifts of the chair in the world."""
        if not self.score.chair:
            return np.zeros((len(self.times), 3))
        return rotations.rotate(self.task.frame, through(self.score.chair, self.times))

    def _standing(self, poses: Floats) -> Bools:
        """Tell for each key and foot whether its toes are still, and on something."""
        changes = np.abs(np.diff(poses[:, [BALLS, TOE_TURNS]], axis=0)).max(axis=(1, 3)) < 1e-9
        is_still = np.pad(changes, ((1, 0), (0, 0))) | np.pad(changes, ((0, 1), (0, 0)))
        return np.asarray(is_still & self.task.is_on_something(poses[:, BALLS]))

    def _lifted(self, poses: Floats, stands: Bools) -> Floats:
        """Return poses raised wherever the body would sink into its seat, or a leg in the air would drag over it."""
        task, poses = self.task, poses.copy()
        first, last = map(self._key, self.score.borne)
        keys = np.arange(first, last + 1)
        is_reclined = bool((rotations.from_vector(poses[:, TURN])[:, 2, 2] < 0.5).any())
        for _ in range(LIFTING_PASSES):
            frames = task.frames(poses[keys])
            frames[..., 3] -= self._shifts[keys, None]  # as a chair that slides sees them
            sinks = np.maximum(*task.seat_sinks(frames))
            sinks = np.maximum(sinks, task.back_sinks(frames)) if is_reclined else sinks
            rises = [self._smoothed(keys, sinks - PASSING_SINK * task.size, np.zeros(len(poses), bool))]
            for number, side in enumerate(SIDES if is_reclined else ()):
                sinks = task.sinks(frames, task.probes_of(f"shin.{side}", f"foot.{side}", f"toe.{side}"))
                rises.append(self._smoothed(keys, sinks + FOOT_CLEARANCE * task.size, stands[:, number]))
            if np.max(rises) < PASSING_SINK * task.size / 2:
                break
            poses[:, [PLACE, *BALLS][: len(rises)], 2] += np.transpose(rises)
        return poses

    def _with_legs_clear(self, poses: Floats, stands: Bools) -> Floats:
        """Return poses in which a foot in the air gives way wherever its leg would brush the other or the scenery."""
        task, poses, keys = self.task, poses.copy(), np.flatnonzero(~stands.all(axis=1))
        for _ in range(LIFTING_PASSES if len(keys) else 0):
            frames, shifts = task.frames(poses[keys]), np.zeros((len(poses), 2, 3))
            for side in range(2):
                overlaps = task.leg_overlaps(frames, side, LEG_CLEARANCE)
                needs = overlaps.normals * overlaps.depths.clip(min=0)[:, None]
                for axis, sign in product(range(3), (1, -1)) if needs.any() else ():
                    shifts[:, side, axis] += sign * self._smoothed(keys, sign * needs[:, axis], stands[:, side])
            if np.abs(shifts).max() < PASSING_SINK * task.size / 2:
                break
            poses[:, BALLS] += LEG_LEVER * shifts
        return poses

    def _smoothed(self, keys: Floats, needs: Floats, is_fixed: Bools) -> Floats:
        """Return a smooth rise for all keys that meets the needs of some, and is zero at both ends and where fixed."""
        rises, width = np.zeros(len(self.times)), LIFTING_TIME / self.task.scene.interval
        rises[keys] = needs
        is_fixed = is_fixed.copy()
        is_fixed[[0, -1]] = True
        # What the end poses have is theirs by right, and so is as much near them.
        for end, weights in ((0, np.linspace(2, 0, len(rises))), (-1, np.linspace(0, 2, len(rises)))):
            rises = rises - max(rises[end], 0) * weights.clip(max=1)
        rises = np.where(is_fixed, 0, rises.clip(min=0))
        smooth = gaussian_filter1d(maximum_filter1d(rises, 1 + 2 * round(width)), width * 0.7, mode="nearest")
        apart = np.abs(np.arange(len(rises))[:, None] - np.flatnonzero(is_fixed)).min(axis=1)
        return np.asarray(smooth * minimum_jerk(apart / (2 * width)))

    def _seats(self, frames: Floats) -> list[Contact]:
        """Return a contact of the pelvis with each obstacle that bears the body's flesh, at the start or the end."""
        task, (first, last) = self.task, map(self._key, self.score.borne)
        shapes, scenery = task.body.shapes, task.scenery
        own = np.isin(shapes.joints, fleshy_joints(task.skeleton))
        poses = frames[[first, (first + last) // 2, last]]
        centres = rotations.transform(poses[:, shapes.joints[own]], shapes.spheres[own, :3])
        reaches = np.tile(shapes.spheres[own, 3], len(poses)) + TOUCHING * task.size
        hits = queries.nearest(scenery.tree, centres, reaches.max())
        is_beside = np.abs((hits.point - centres.reshape(-1, 3)) @ task.frame[:, 0]) > 0.7 * hits.distance
        names = set(map(scenery.name_of, np.unique(hits.triangle[(hits.distance < reaches) & ~is_beside])))
        names -= {mover.name for mover in task.scene.world.movers if mover.states[0] and mover.last_change}
        contacts = (Contact(PELVIS, first, last, Anchor(name=name), bears_weight=True) for name in sorted(names))
        return [contact.placed_as_in(frames) for contact in contacts] if first < last else []
