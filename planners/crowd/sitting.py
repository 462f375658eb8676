"""Give an agent whose track begins or ends at a seat its whole motion: sitting, rising, walking and sitting down.

The walk follows the track like any other. For the last steps to a seat, the planner of Sit takes over in mid-stride.
"""

from dataclasses import fields, replace
from functools import partial
from itertools import product

import numpy as np

from ..arrays import Floats
from ..body.contacts import PELVIS
from ..body.manner import Manner
from ..errors import FINAL, PlanError
from ..geometry.rotations import frame, length
from ..geometry.yaws import yaw_matrix
from ..locomotion.destinations import OnPoint
from ..locomotion.footprints import INITIAL_FOOTPRINTS, Footprints
from ..locomotion.start import WalkStart, prepare_walk
from ..locomotion.track_following import MOVING_SPEED
from ..locomotion.walk_query import WalkQuery
from ..manipulation.idle import plan_idle
from ..manipulation.planning_scene import PlanningScene
from ..motion.motion import Motion
from ..progress import Progress
from ..seating.furniture import Furniture, table_distance
from ..seating.performing import SeatAction
from ..seating.seated_postures import AUTO
from ..seating.seats import Seat
from ..seating.sit import SeatSearch, sitting_down
from ..seating.stand_up import plan_stand_up
from .agents import AgentFlow
from .seats import CrowdSeat
from .steering import FLOOR_SEPARATION
from .tracks import Tracks
from .walking import AgentMotion, AgentTask, CrowdContext, SeatedSpell, plan_agent_walk, walk_start

# Lengths and times are for an adult, and are scaled with the character's size.
ON_SPOT = 0.02  # metres from a seat's spot within which a track is on it; tuned
SETTING_OUT_TIME = 0.3  # seconds before its track moves at which an agent that has risen begins its walk; tuned
JOINING_DISTANCE = 1.0  # metres of the track over which the walk joins it, from where the agent has risen; tuned
HANDOVER_DISTANCE = 1.5  # metres from the spot within which the last steps to a seat may begin; tuned
HANDOVER_GAP = 0.3  # metres that those steps keep from the edge of every other disc; tuned
WAITING_SPEED = 0.15  # m/s under which an agent waits, so that those steps must begin later; tuned
WAITING_DISTANCE = 0.4  # metres from the spot within which a slow track is only coming to rest; tuned
LEAST_WALK = 1.0  # seconds that an agent follows its track before those steps; tuned
RESTING_TIME = 1.0  # seconds after its track's arrival at which an agent stands still; tuned
MANNERS = 3  # in which an agent tries to use a seat, before it stands instead; tuned
LEAST_IDLE = 0.5  # seconds of sitting, under which the pose is only held; tuned
LONGEST_IDLE = 30.0  # seconds of sitting that are planned at a time, which bounds the memory; tuned


def seats_of(tracks: Tracks, index: int, flow: AgentFlow, size: float) -> list[CrowdSeat | None]:
    """Return the seat of a flow on whose spot a track begins, and the one on whose spot it ends. Each may be None."""
    ends = tracks.places[tracks.is_present[:, index], index][[0, -1]]
    return [
        next((seat for seat in seats if length(seat.spot - end) < ON_SPOT * size), None)
        for end, seats in zip(ends, (flow.start_seats, flow.goal_seats), strict=True)
    ]


def plan_agent_motion(task: AgentTask, context: CrowdContext, progress: Progress) -> AgentMotion:
    """Plan an agent's motion along its track, with the seats that its task has.

    If a body cannot use a seat, it stands in front of that instead, and the motion has the refusal.
    """
    if not (task.start_seat or task.goal_seat):
        return plan_agent_walk(task, context, progress)
    try:
        return _SittingAgent(task, context, progress).motion()
    except _SeatRefused as refused:
        if refused.refusal.status in FINAL:
            raise refused.refusal from None
        task = replace(task, start_seat=None) if refused.is_start else replace(task, goal_seat=None)
        motion = plan_agent_motion(task, context, progress)
        return replace(motion, seat_refusals=(str(refused.refusal), *motion.seat_refusals))


class _SeatRefused(Exception):
    """The refusal of the seat at the start of a track, or else of the one at its end."""

    def __init__(self, refusal: PlanError, is_start: bool) -> None:
        super().__init__()
        self.refusal, self.is_start = refusal, is_start


class _SittingAgent:
    """One agent with a seat at either end of its track, or at both. Keys are indices into its task's `keys`."""

    def __init__(self, task: AgentTask, context: CrowdContext, progress: Progress) -> None:
        self.task, self.context, self.progress = task, context, progress
        self.start = walk_start(task, context, np.random.default_rng(task.seed), progress)
        self.size, self.interval = self.start.space.size, self.start.planning_scene.interval
        self.seed = int(np.random.default_rng([*task.seed, 5]).integers(1 << 30))
        self.scene = self._scenes()[0]
        self.times = np.array(task.keys) * self.interval
        self.places = context.tracks.interpolated(task.index, self.times)[0]
        self.speeds = length(np.gradient(self.places, self.interval, axis=0)) / self.start.walker.time_scale

    def motion(self) -> AgentMotion:
        """Return the motion up to the last key that is shown."""
        task, count = self.task, self.task.shown.stop
        before, start = None, self.start
        if task.start_seat:
            try:
                before = self._rising(task.start_seat)
                if len(before.motion.frames) >= count - 1:
                    return _held_to(before, count)
                start = self._walk_start_from(before.motion.frames[-1])
            except PlanError as refusal:
                raise _SeatRefused(refusal, True) from None
        first = len(before.motion.frames) - 1 if before else 0
        cuts = self._handovers(task.goal_seat, first) if task.goal_seat else []
        walk = self._walk(start, first, cuts[-1] + 1 if cuts else count)
        walk = _joined(before, first, walk) if before else walk
        if not (task.goal_seat and cuts):
            return walk
        refusals = []
        for scene, cut in product(self._scenes(), cuts):
            try:
                return _held_to(_joined(walk, cut, self._sitting(task.goal_seat, scene, walk.motion, cut)), count)
            except PlanError as refusal:
                refusals.append(refusal)
        raise _SeatRefused(refusals[-1], False)

    def _scenes(self) -> list[PlanningScene]:
        """Return the agent's scene in each of the manners that are tried at a seat, which differ in their habits."""
        manners = (Manner(self.start.walker.style, self.seed + attempt) for attempt in range(MANNERS))
        return [replace(self.start.planning_scene, manner=manner) for manner in manners]

    def _keys_in(self, seconds: float) -> int:
        return round(seconds * self.start.walker.time_scale / self.interval)

    def _search(self, seat: CrowdSeat, scene: PlanningScene) -> SeatSearch:
        """Return the search for a way onto a seat, from the pose of a scene."""
        goal = OnPoint(seat.spot, seat.seat.yaw, seat.name)
        bends_toes = self.context.characters[self.task.type_index].bends_toes
        query = WalkQuery(goal, style=self.start.walker.style, seed=scene.manner.seed, bends_toes=bends_toes)
        return SeatSearch(scene, Furniture(seat.name, seat.seat.edge), query, self.progress)

    def _sitting_down(self, search: SeatSearch, seat: Seat, arrived: PlanningScene, keys: int | None) -> SeatAction:
        sitter = search.sitter(seat, arrived)
        return sitting_down(sitter, AUTO, table_distance(seat, sitter.task.scenery, self.size), keys, self.progress)

    def _idle(self, scene: PlanningScene, keys: int) -> Floats:
        """Return the seated pose of a scene, followed by some keys of idle motion that end in it again."""
        parts = [scene.frames[None]]
        pieces = int(np.ceil(keys * self.interval / LONGEST_IDLE))
        for number, part in enumerate(np.array_split(np.arange(keys), pieces) if keys > 0 else ()):
            if len(part) < self._keys_in(LEAST_IDLE):
                parts.append(np.repeat(parts[0], len(part), axis=0))
            else:
                parts.append(plan_idle(scene, len(part), None, self.seed + number, self.progress).frames[1:])
        return np.concatenate(parts)

    def _rising(self, seat: CrowdSeat) -> AgentMotion:
        """Return the motion that sits on a seat from the first key, and is upright just before the track moves."""
        moving = np.flatnonzero(self.speeds > MOVING_SPEED)
        sets_out = moving[0] - self._keys_in(SETTING_OUT_TIME) if len(moving) else None
        search = self._search(seat, self.scene)
        sitter = search.sitter(seat.seat)
        refusals = []
        for scene, standing in product(self._scenes(), search.stances(sitter)):
            try:
                before = replace(scene, frames=sitter.task.frames(standing[None])[0], may_settle=False)
                descent = self._sitting_down(search, seat.seat, before, None)
                seated = descent.afterwards.scene
                if sets_out is None:
                    return self._seated(self._idle(seated, self.task.shown.stop - 1), None, descent)
                rise = plan_stand_up(seated, frozenset(), None, self.progress)
                waits = int(sets_out) - len(rise.frames) + 1
                frames = np.concatenate([self._idle(seated, waits), rise.frames[1:]])
                return self._seated(frames[max(-waits, 0) :], waits + rise.events["upright"], descent)
            except PlanError as refusal:
                refusals.append(refusal)
        raise refusals[0]

    def _seated(self, frames: Floats, upright: int | None, descent: SeatAction) -> AgentMotion:
        """Return some poses at the first seat as a motion without steps. `descent` has led to the first of them."""
        stance, walker = self.start.initial_stance, self.start.walker
        prints = stance.followed_by(*(np.empty((0, *shape)) for shape in ((), (3,), (), (3,), (), ())))
        travel = np.tile(frame(yaw_matrix(stance.yaw), stance.position), (len(frames), 1, 1))
        motion = Motion(frames, self.scene.body.skeleton.parents, self.interval)
        spell = SeatedSpell(range(len(frames)), upright, _supports(descent))
        return AgentMotion(motion, travel, prints, walker, [], rising=spell)

    def _walk_start_from(self, pose: Floats) -> WalkStart:
        bends_toes = self.context.characters[self.task.type_index].bends_toes
        scene = replace(self.scene, frames=pose, may_settle=False)
        return prepare_walk(scene, self.start.walker.style, self.seed, bends_toes, self.progress)

    def _walk(self, start: WalkStart, first: int, stop: int) -> AgentMotion:
        """Return the walk along the track from one key up to another, with its keys counted from the first."""
        task = self.task
        own = replace(task, keys=task.keys[first:], shown=range(max(task.shown.start - first, 0), stop - first))
        places = self.places[first:]
        gone = np.append(0, length(np.diff(places, axis=0)).cumsum())
        shares = 1 - (gone / (JOINING_DISTANCE * self.size)).clip(max=1)
        shifts = np.outer(shares * (first > 0), (start.initial_stance.position - places[0]) * (1, 1, 0))
        return plan_agent_walk(own, self.context, self.progress, start, shifts)

    def _handovers(self, seat: CrowdSeat, first: int) -> list[int]:
        """Return the keys on which the last steps to a seat may begin, in the order in which they are tried.

        The first is the earliest from which the way is short and clear. On the last, the agent has come to rest.
        """
        tracks, count = self.context.tracks, self.task.shown.stop
        distances = length(self.places - seat.spot) / self.size
        is_held_up = (self.speeds < WAITING_SPEED) & (distances > WAITING_DISTANCE)
        near = int(np.flatnonzero((distances > HANDOVER_DISTANCE) | is_held_up).max(initial=0))
        near = max(near, first + self._keys_in(LEAST_WALK))
        arrival = max(int(np.flatnonzero(distances > ON_SPOT).max(initial=0)), near)
        others = tracks.only(np.arange(len(tracks.radii)) != self.task.index)

        def is_clear(key: int) -> bool:
            is_then = (others.times >= self.times[key]) & (others.times <= self.times[arrival])
            line = np.linspace(self.places[key], seat.spot, max(int(is_then.sum()), 1))
            offsets = others.places[is_then] - line[:, None]
            gaps = length(offsets[..., :2]) - others.radii
            is_near = gaps < np.minimum(HANDOVER_GAP * self.size, gaps[-1:] - ON_SPOT * self.size)
            return not (is_near & (np.abs(offsets[..., 2]) < FLOOR_SEPARATION * self.size)).any()

        early = next(filter(is_clear, range(near, min(arrival, count), 3)), None) if arrival < len(self.times) else None
        rest = min(arrival + self._keys_in(RESTING_TIME), count - 1)
        return [key for key in (early, rest) if key is not None and key < count - 1]

    def _sitting(self, seat: CrowdSeat, scene: PlanningScene, walk: Motion, cut: int) -> AgentMotion:
        """Return the last steps from a key of a walk, the descent, and the sitting up to the last key that is shown."""
        search = self._search(seat, replace(scene, frames=walk.frames[cut], previous=walk.frames[cut - 1]))
        action = partial(self._sitting_down, search, seat.seat)
        found = search.first_that_works(
            [seat.seat],
            lambda sitter: (partial(search.after_walking, sitter, pose, action) for pose in search.stances(sitter)),
        )
        assert found.approach
        steps = found.approach.walk
        idle = self._idle(found.action.afterwards.scene, self.task.shown.stop - cut - found.keys)
        frames = np.concatenate([steps.motion.frames, found.action.frames[found.approach.overlap + 1 :], idle[1:]])
        travel = steps.travel[np.arange(len(frames)).clip(max=len(steps.travel) - 1)]
        prints = _delayed(steps.footprints, steps.start.prelude)
        keys = range(len(steps.motion.frames) - 1, len(frames))
        spell = SeatedSpell(keys, found.offset + found.action.arrival, _supports(found.action))
        motion = Motion(frames, walk.parents, self.interval)
        return AgentMotion(motion, travel, prints, self.start.walker, [], sitting=spell)


def _supports(action: SeatAction) -> frozenset[str]:
    """Return the names of the obstacles that an action sits on."""
    contacts = (contact for part in action.parts for contact in part.motion.contacts)
    return frozenset(contact.anchor.name for contact in contacts if contact.joint == PELVIS)


def _delayed(prints: Footprints, keys: int) -> Footprints:
    """Return footprints whose steps come some keys later."""
    delays = keys * (np.arange(len(prints)) >= INITIAL_FOOTPRINTS)
    return replace(prints, lands=prints.lands + delays, lifts=prints.lifts + delays)


def _joined(first: AgentMotion, key: int, second: AgentMotion) -> AgentMotion:
    """Return a motion up to a key, followed by another that begins with the pose of that key."""
    before, after = first.prints, _delayed(second.prints, key)
    is_kept = before.lands <= key
    is_kept[:INITIAL_FOOTPRINTS] = True
    # A step that is under way on that key is finished by the second motion.
    for step in np.flatnonzero(~is_kept & (before.lifts < key))[: int(len(after) > INITIAL_FOOTPRINTS)]:
        if before.sides[step] == after.sides[INITIAL_FOOTPRINTS]:
            after.lifts[INITIAL_FOOTPRINTS] = before.lifts[step]
    columns = ((getattr(before, column.name), getattr(after, column.name)) for column in fields(Footprints))
    prints = Footprints(*(np.concatenate([ours[is_kept], theirs[INITIAL_FOOTPRINTS:]]) for ours, theirs in columns))
    frames, time = np.concatenate([first.motion.frames[:key], second.motion.frames]), key * first.motion.interval
    faults = [hit for hit in first.faults if hit.time <= time]
    faults += [replace(hit, time=hit.time + time) for hit in second.faults]
    if (spell := second.sitting) and spell.event is not None:
        spell = SeatedSpell(range(key + spell.keys.start, key + spell.keys.stop), key + spell.event, spell.supports)
    return replace(
        first,
        motion=Motion(frames, first.motion.parents, first.motion.interval),
        travel=np.concatenate([first.travel[:key], second.travel]),
        prints=prints,
        faults=faults,
        sitting=spell,
    )


def _held_to(motion: AgentMotion, count: int) -> AgentMotion:
    """Return a motion with `count` keys, which is cut off or holds its last pose."""
    keys = np.arange(count).clip(max=len(motion.travel) - 1)
    return replace(motion, motion=replace(motion.motion, frames=motion.motion.frames[keys]), travel=motion.travel[keys])
