"""The best level of detail: an agent's own footprints, gait and upper-body avoidance along its track, verified."""

from dataclasses import dataclass, replace
from functools import partial
from math import inf
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d, minimum_filter1d

from ..arrays import Bools, Floats, index_runs
from ..body.contacts import FLESH_GIVE, PELVIS, Anchor, Contact
from ..body.kinematics import UPPER_BODY
from ..body.stance import FEET
from ..geometry.rotations import frame, length
from ..geometry.world import Scenery
from ..geometry.yaws import yaw_matrix
from ..locomotion.footprints import INITIAL_FOOTPRINTS, Footprints
from ..locomotion.gait import Gait
from ..locomotion.pelvis import PelvisBound
from ..locomotion.start import WalkStart
from ..locomotion.synthesis import (
    MAX_ANKLE_ERROR,
    MAX_WALKING_ACCELERATION,
    JointStrain,
    accelerations,
    first_leg_strain,
    replan_collision,
)
from ..locomotion.track_following import TrackFollower
from ..locomotion.upper_body_avoidance import avoid_obstacles
from ..locomotion.walker import Walker
from ..manipulation.idle_layer import with_idle_motion
from ..motion.motion import Motion
from ..motion.verify import Collision, collision_at, first_collision
from ..processes import Task
from ..progress import Progress
from ..repeatable import exp
from .body_separation import REPORTED_DEPTH, CrowdBody
from .characters import CrowdCharacter, random_style
from .cycles import WalkCycles
from .facing import SWAY_RANGE, allowed_sway, shoulder_turns
from .seats import CrowdSeat
from .tracks import Tracks
from .yield_model import foot_shifts
from .yielding import YieldingBody, upper_body_overlaps

ATTEMPTS = 3  # at one agent's footprints; tuned
MOST_FAULTS = 4  # that an attempt looks for; the rest are sought only once, to be listed; tuned
FAULT_SPACING = 0.7  # seconds after a fault from which the next is sought; tuned
EXTRA_TURN = np.radians(28)  # radians by which the shoulders turn further where the upper body has hit something; tuned
CLIP_SHARES = 1.0, 0.5  # weights of a clip's upper body, which are tried in turn; tuned
CLIP_FADE = 0.2  # seconds over which that weight is smoothed round a squeeze; tuned


@dataclass(frozen=True, eq=False)
class CrowdContext:
    """What the walks of all of a crowd's agents share."""

    characters: list[CrowdCharacter]
    clips: list[WalkCycles | None]  # for each character, its cycles from the user's clips, if it has any
    scenery: Scenery
    tracks: Tracks


@dataclass(frozen=True, eq=False)
class AgentTask:
    """What is needed to plan one agent's walk, beside the `CrowdContext`."""

    index: int  # of the agent's track
    type_index: int  # the index of its character
    scale: float  # its size over that of its character
    seed: tuple[int, ...]
    keys: range  # that are planned, counted from the crowd's first frame; they may begin before that
    shown: range  # the indices into `keys` of those that are keyed and verified
    start_seat: CrowdSeat | None = None  # on which it sits until its track moves
    goal_seat: CrowdSeat | None = None  # on which it sits down where its track ends


class SeatedSpell(NamedTuple):
    """The keys of a motion on which an agent is at a seat and takes no step."""

    keys: range
    event: int | None  # the key on which it is upright or has sat down, or None if it only sits
    supports: frozenset[str]  # the names of the obstacles that it sits on


@dataclass(frozen=True, eq=False)
class AgentMotion:
    """One agent's planned walk."""

    motion: Motion
    travel: Floats  # (keys, 3, 4): the ground frame under the agent
    prints: Footprints
    walker: Walker
    faults: list[Collision]  # that planning could not remove
    rising: SeatedSpell | None = None  # before the walk
    sitting: SeatedSpell | None = None  # after the walk
    seat_refusals: tuple[str, ...] = ()  # the reason for each seat that the agent could not use

    @property
    def is_at_seat(self) -> Bools:
        """Tell for each key whether the agent sits, rises or sits down."""
        found = np.zeros(len(self.motion.frames), bool)
        for spell in filter(None, (self.rising, self.sitting)):
            found[spell.keys.start : spell.keys.stop] = True
        return found

    def seat_contacts(self, first: int, frames: Floats) -> tuple[Contact, ...]:
        """Return the contacts with the agent's seats, for some poses that replace its own from a key on."""
        found = []
        for spell in filter(None, (self.rising, self.sitting)):
            start, end = max(spell.keys.start - first, 0), min(spell.keys.stop - first, len(frames)) - 1
            for name in sorted(spell.supports) if start <= end else ():
                found.append(Contact(PELVIS, start, end, Anchor(name=name), bears_weight=True).placed_as_in(frames))
        return tuple(found)


def walk_start(task: AgentTask, context: CrowdContext, rng: np.random.Generator, progress: Progress) -> WalkStart:
    """Return the start of an agent's walk, where its track begins."""
    character = context.characters[task.type_index]
    (place,), (yaw,) = context.tracks.interpolated(
        task.index, np.array(task.keys[:1]) * character.planning_scene.interval
    )
    spot = frame(yaw_matrix(yaw), place)
    seed = int(rng.integers(1 << 30))
    return character.start(context.scenery, task.scale, spot, random_style(rng), seed, progress)


def plan_agent_walk(
    task: AgentTask,
    context: CrowdContext,
    progress: Progress,
    start: WalkStart | None = None,
    shifts: Floats | float = 0.0,
) -> AgentMotion:
    """Plan an agent's walk along its track, taking the other agents only as discs.

    It starts standing on the track, or else from a given `start`. The (keys, 3) `shifts` are added to the track.
    """
    character = context.characters[task.type_index]
    tree = context.scenery.tree
    rng = np.random.default_rng(task.seed)
    times = np.array(task.keys) * character.planning_scene.interval
    places, yaws = context.tracks.interpolated(task.index, times)
    start = start or walk_start(task, context, rng, progress)
    surroundings = tree, start.walker.measures.volume, context.tracks, task.index, times
    pelvis_bound = PelvisBound(places + shifts, allowed_sway(*surroundings))
    walk = _walk_along(start, pelvis_bound, yaws, shoulder_turns(*surroundings), task.shown, rng, progress)
    # The upper body follows the user's clips, except in a squeeze, where the arms stay tucked in.
    if clips := context.clips[task.type_index]:
        sway_shares = pelvis_bound.slack / (SWAY_RANGE[1] * start.space.size)
        roomy = minimum_filter1d(sway_shares, round(1 / walk.motion.interval)) ** 2
        weights = gaussian_filter1d(roomy, CLIP_FADE / walk.motion.interval, mode="nearest")[: task.shown.stop]
        for share in CLIP_SHARES:
            motion = clips.blend_upper_body(walk.motion, walk.prints, task.scale, share * weights)
            if all(0 < hit.joint < UPPER_BODY for hit in collisions(start, motion, task.shown.start, progress)):
                walk = replace(walk, motion=motion)
                break
    if len(hits := [hit for hit in walk.faults if not isinstance(hit, JointStrain)]) >= MOST_FAULTS:
        rest = round((hits[-1].time + FAULT_SPACING) / walk.motion.interval)
        walk = replace(walk, faults=[*walk.faults, *collisions(start, walk.motion, rest, progress, inf)])
    return walk


def planted_feet(walk: AgentMotion) -> Bools:
    """Return (keys, 2): whether each foot is on a footprint."""
    found = np.ones((len(walk.motion.frames), 2), bool)
    prints = walk.prints
    for step in range(INITIAL_FOOTPRINTS, len(prints)):
        found[prints.lifts[step] + 1 : prints.lands[step], prints.sides[step]] = False
    return found


def verification_task(walk: AgentMotion, task: AgentTask, yielding_body: YieldingBody) -> Task:
    """Return the task that verifies again the runs of keys on which an agent has yielded."""
    runs = index_runs(np.flatnonzero(yielding_body.is_changed))
    motions = {}
    for run in runs:
        first, frames = task.shown.start + int(run[0]), yielding_body.frames[run]
        motions[first] = replace(walk.motion, frames=frames, contacts=walk.seat_contacts(first, frames))
    return partial(_collisions_on, task, motions)


def _collisions_on(
    task: AgentTask, runs: dict[int, Motion], context: CrowdContext, progress: Progress
) -> list[Collision]:
    """Return all the collisions in some runs of an agent's motion. `runs` maps each run's first key to its motion."""
    start = walk_start(task, context, np.random.default_rng(task.seed), progress)
    return [
        replace(hit, time=hit.time + first * motion.interval)
        for first, motion in runs.items()
        for hit in collisions(start, motion, 0, progress, inf)
    ]


def with_yielding(
    walk: AgentMotion, task: AgentTask, yielding_body: YieldingBody, hits: list[Collision]
) -> AgentMotion:
    """Return a walk whose shown keys and footprints are those of the body after it has yielded.

    `hits` are what the `verification_task` has found. A leg that yielding has strained is added to the faults.
    """
    first, interval = task.shown.start, walk.motion.interval
    frames = np.concatenate([walk.motion.frames[:first], yielding_body.frames])
    is_changed = np.pad(yielding_body.is_changed, (first, 0))
    # At a seat the arms rest on the thighs, and press into them as into any flesh.
    gives = FLESH_GIVE * yielding_body.space.size * walk.is_at_seat
    hits = [hit for hit in hits if hit.obstacle or hit.depth >= gives[round(hit.time / interval)]]
    faults = [
        hit for hit in walk.faults if isinstance(hit, JointStrain) or not is_changed[round(hit.time / interval)]
    ] + hits
    shifts = np.stack([foot_shifts(yielding_body.offsets, yielding_body.slopes, side) for side in range(2)], axis=1)
    ankles, walked = (own[..., 3][:, FEET] for own in (yielding_body.frames, yielding_body.walked))
    is_strained = length(ankles - walked - shifts) > MAX_ANKLE_ERROR * yielding_body.space.size
    for joints in (np.subtract(FEET, 1), FEET):
        is_strained |= accelerations(yielding_body.frames[..., 3][:, joints], interval) > MAX_WALKING_ACCELERATION
    for key, side in np.argwhere(is_strained & is_changed[first:, None]).tolist():
        faults.append(
            JointStrain((first + key) * interval, FEET[side], "leg", None, 0.0, ankles[key, side], "cannot give way")
        )
    points = walk.prints.points + shifts[(walk.prints.lands - first).clip(0, len(shifts) - 1), walk.prints.sides]
    motion, prints = replace(walk.motion, frames=frames), replace(walk.prints, points=points)
    return replace(walk, motion=motion, prints=prints, faults=sorted(faults, key=lambda hit: hit.time))


def _walk_along(
    start: WalkStart,
    pelvis_bound: PelvisBound,
    yaws: Floats,
    turns: Floats,
    shown: range,
    rng: np.random.Generator,
    progress: Progress,
) -> AgentMotion:
    """Plan a walk along the track of a pelvis bound, of which only the `shown` keys are verified.

    `turns` are added to the `yaws`. Where a leg is at fault, the next attempt avoids its footprints, and where the
    upper body hits the scenery, the shoulders turn further. The attempt with the fewest faults is then mended.
    """
    planning_scene = start.planning_scene
    avoided = list[Floats]()
    tried = list[tuple[AgentMotion, Gait]]()
    tree = planning_scene.world.static.tree
    times = np.arange(len(yaws)) * planning_scene.interval
    for _ in range(ATTEMPTS):
        follower = TrackFollower(
            tree,
            start.walker,
            start.initial_stance,
            pelvis_bound.places,
            yaws + turns,
            planning_scene.interval,
            avoided,
        )
        prints = follower.footprints(progress)
        gait = Gait(
            tree, start.walker, start.initial_stance, prints, False, planning_scene.interval, progress, pelvis_bound
        )
        own = avoid_obstacles(gait, start.space, progress)
        held = np.minimum(np.arange(shown.stop), gait.keys - 1)
        frames = with_idle_motion(own[held], planning_scene.body.skeleton, planning_scene.interval, rng)
        motion = Motion(frames, planning_scene.body.skeleton.parents, planning_scene.interval)
        strain = first_leg_strain(gait, own)
        faults = [strain] if strain and round(strain.time / motion.interval) in shown else []
        faults += collisions(start, motion, shown.start, progress)
        tried.append((AgentMotion(motion, gait.travel()[held], prints, start.walker, faults), gait))
        leg_faults = [hit for hit in faults if 0 < hit.joint < UPPER_BODY]
        upper_times = [hit.time for hit in faults if hit.obstacle and hit not in leg_faults]
        if not (leg_faults or upper_times) or len(prints) == INITIAL_FOOTPRINTS:
            break
        for time in upper_times:
            present_turn = np.interp(time, times, turns)
            turns = turns + np.copysign(EXTRA_TURN, present_turn) * exp(
                -(((times - time) / start.walker.time_scale) ** 2)
            )
        for hit in leg_faults:
            index = min(int(np.searchsorted(prints.lands, hit.time / motion.interval)), len(prints) - 1)
            near = prints.points[max(index - 2, INITIAL_FOOTPRINTS) : max(index, INITIAL_FOOTPRINTS) + 1]
            avoided += list(near[np.argsort(length(near - hit.where))[: 2 if isinstance(hit, JointStrain) else 1]])
    walk, gait = min(tried, key=lambda one: len(one[0].faults))
    strains: list[Collision] = [hit for hit in walk.faults if isinstance(hit, JointStrain)]
    if len(walk.faults) >= MOST_FAULTS:  # so many come from the character's own build or gear, and cannot be mended
        return walk
    for hit in walk.faults[len(strains) :]:
        if better := replan_collision(start, gait, walk.motion, hit, 1, rng, progress):
            faults = strains + collisions(start, better, shown.start, progress)
            walk = replace(walk, motion=better, faults=faults) if len(faults) < len(walk.faults) else walk
    return walk


def upper_body_collisions(crowd_body: CrowdBody, scenery: Scenery, interval: float) -> list[Collision]:
    """Return where a body that plays cycles is in the scenery above its legs. Times are from its own first key."""
    assert crowd_body.space
    contacts = upper_body_overlaps(crowd_body.space, crowd_body.frames, REPORTED_DEPTH)
    order = np.lexsort((contacts.gap, contacts.pose))
    keys, deepest = np.unique(contacts.pose[order], return_index=True)
    return [
        collision_at(crowd_body.space, scenery, contacts, index, crowd_body.frames[key], key * interval)
        for key, index in zip(keys.tolist(), order[deepest].tolist(), strict=True)
    ]


def collisions(
    start: WalkStart, motion: Motion, first: int, progress: Progress, most: float = MOST_FAULTS
) -> list[Collision]:
    """Return the first `most` collisions of a motion from the key `first` on."""
    found: list[Collision] = []
    while first < len(motion.frames) - 1 and len(found) < most:
        rest = motion.part(first)
        if not (hit := first_collision(start.space, start.planning_scene.world, rest, progress)):
            break
        found.append(replace(hit, time=hit.time + first * motion.interval))
        first += round((hit.time + FAULT_SPACING) / motion.interval)
    return found
