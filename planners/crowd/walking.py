"""The best level of detail: a person's own footprints, gait and second stage along a track, verified."""

from dataclasses import dataclass, replace
from functools import partial
from math import inf

import numpy as np
from scipy.ndimage import gaussian_filter1d, minimum_filter1d

from ..arrays import Bools, Floats, index_runs
from ..body.kinematics import UPPER_BODY
from ..body.stance import FEET
from ..geometry.rotations import frame, length
from ..geometry.world import Scenery
from ..geometry.yaws import turned
from ..locomotion.following import TrackFollower
from ..locomotion.footprints import STARTING, Footprints
from ..locomotion.gait import Gait
from ..locomotion.pelvis import PelvisBound
from ..locomotion.start import WalkStart
from ..locomotion.synthesis import JOLT, MISS, JointStrain, jolts, mended, strain_of
from ..locomotion.upper_body_avoidance import react
from ..locomotion.walker import Walker
from ..motion.motion import Motion
from ..motion.verify import Collision, collision_at, first_collision
from ..processes import Task
from ..progress import Progress
from ..repeatable import exp
from .body_separation import REPORTED, CrowdBody
from .characters import CrowdCharacter, enlivened, style_of
from .cycles import WalkCycles
from .facing import SLACK, shoulder_turns, slack_of
from .tracks import Tracks
from .yield_model import foot_shifts
from .yielding import YieldingBody, grazes

ATTEMPTS = 3
MOST_FAULTS = 4  # that an attempt looks for; the rest are sought once, to be listed
CLIP_SHARES = 1.0, 0.5  # of a clip's upper body, tried in turn
SIDLING = np.radians(28)
RECOVERY = 0.7  # seconds after a fault from which the next is sought


@dataclass(frozen=True, eq=False)
class CrowdContext:
    """What all of a crowd's people share."""

    extras: list[CrowdCharacter]
    clips: list[WalkCycles | None]  # for each of those, if it walks on the user's
    scenery: Scenery
    tracks: Tracks


@dataclass(frozen=True, eq=False)
class AgentTask:
    """One person's, in a crowd. Its keys are counted from the crowd's first frame, and may begin before that."""

    index: int  # among the tracks
    kind: int
    scale: float
    seed: tuple[int, ...]
    keys: range
    shown: range  # of the indices of those


@dataclass(frozen=True, eq=False)
class AgentMotion:
    motion: Motion
    travel: Floats
    prints: Footprints
    walker: Walker
    faults: list[Collision]  # that are left


def start_of(task: AgentTask, context: CrowdContext, rng: np.random.Generator, progress: Progress) -> WalkStart:
    """Return a person as it stands where its track begins."""
    character = context.extras[task.kind]
    (place,), (yaw,) = context.tracks.course(task.index, np.array(task.keys[:1]) * character.planning_scene.interval)
    spot, seed = frame(turned(yaw), place), int(rng.integers(1 << 30))
    return character.start(context.scenery, task.scale, spot, style_of(rng), seed, progress)


def perform(task: AgentTask, context: CrowdContext, progress: Progress) -> AgentMotion:
    """Plan a person's walk along its track, as if the others were only discs."""
    character, tree, rng = context.extras[task.kind], context.scenery.tree, np.random.default_rng(task.seed)
    places, yaws = context.tracks.course(task.index, times := np.array(task.keys) * character.planning_scene.interval)
    start = start_of(task, context, rng, progress)
    company = tree, start.walker.build.volume, context.tracks, task.index, times
    leash = PelvisBound(places, slack_of(*company))
    done = walk_along(start, leash, yaws, shoulder_turns(*company), task.shown, rng, progress)
    if clips := context.clips[task.kind]:  # but in a squeeze it keeps the arms that it has tucked in
        roomy = minimum_filter1d(leash.slack / (SLACK[1] * start.space.size), round(1 / done.motion.interval)) ** 2
        weights = gaussian_filter1d(roomy, 0.2 / done.motion.interval, mode="nearest")[: task.shown.stop]
        for share in CLIP_SHARES:
            motion = clips.above_the_legs(done.motion, done.prints, task.scale, share * weights)
            if all(0 < hit.joint < UPPER_BODY for hit in collisions(start, motion, task.shown.start, progress)):
                done = replace(done, motion=motion)
                break
    if len(hits := [hit for hit in done.faults if not isinstance(hit, JointStrain)]) >= MOST_FAULTS:
        rest = round((hits[-1].time + RECOVERY) / done.motion.interval)
        done = replace(done, faults=[*done.faults, *collisions(start, done.motion, rest, progress, inf)])
    return done


def planted_feet(done: AgentMotion) -> Bools:
    """Return (keys, 2): whether each foot is on a footprint."""
    found, prints = np.ones((len(done.motion.frames), 2), bool), done.prints
    for step in range(STARTING, len(prints)):
        found[prints.lifts[step] + 1 : prints.lands[step], prints.sides[step]] = False
    return found


def check_of(done: AgentMotion, task: AgentTask, yielding_body: YieldingBody) -> Task:
    """Return the task of verifying again the runs of keys on which a person has given way."""
    runs = index_runs(np.flatnonzero(yielding_body.is_changed))
    return partial(
        _collisions_on,
        task,
        {task.shown.start + int(run[0]): replace(done.motion, frames=yielding_body.frames[run]) for run in runs},
    )


def _collisions_on(
    task: AgentTask, runs: dict[int, Motion], context: CrowdContext, progress: Progress
) -> list[Collision]:
    """Return all the collisions of some stretches of a person's motion, which are given by their first keys."""
    start = start_of(task, context, np.random.default_rng(task.seed), progress)
    return [
        replace(hit, time=hit.time + first * motion.interval)
        for first, motion in runs.items()
        for hit in collisions(start, motion, 0, progress, inf)
    ]


def given_way(done: AgentMotion, task: AgentTask, yielding_body: YieldingBody, hits: list[Collision]) -> AgentMotion:
    """Return a performance whose shown keys are those of a yielder. `hits` are what `check_of` has found on them."""
    first, interval = task.shown.start, done.motion.interval
    frames = np.concatenate([done.motion.frames[:first], yielding_body.frames])
    is_changed = np.pad(yielding_body.is_changed, (first, 0))
    faults = [
        hit for hit in done.faults if isinstance(hit, JointStrain) or not is_changed[round(hit.time / interval)]
    ] + hits
    shifts = np.stack([foot_shifts(yielding_body.offsets, yielding_body.slopes, side) for side in range(2)], axis=1)
    ankles, walked = (own[..., 3][:, FEET] for own in (yielding_body.frames, yielding_body.walked))
    is_strained = length(ankles - walked - shifts) > MISS * yielding_body.space.size
    for joints in (np.subtract(FEET, 1), FEET):
        is_strained |= jolts(yielding_body.frames[..., 3][:, joints], interval) > JOLT
    for key, side in np.argwhere(is_strained & is_changed[first:, None]).tolist():
        faults.append(
            JointStrain((first + key) * interval, FEET[side], "leg", None, 0.0, ankles[key, side], "cannot give way")
        )
    points = done.prints.points + shifts[(done.prints.lands - first).clip(0, len(shifts) - 1), done.prints.sides]
    motion, prints = replace(done.motion, frames=frames), replace(done.prints, points=points)
    return replace(done, motion=motion, prints=prints, faults=sorted(faults, key=lambda hit: hit.time))


def walk_along(
    start: WalkStart,
    leash: PelvisBound,
    yaws: Floats,
    turns: Floats,
    shown: range,
    rng: np.random.Generator,
    progress: Progress,
) -> AgentMotion:
    """Over some keys, of which only a range is shown, and so verified. `turns` are added to the yaws.

    Where a leg is at fault its footprints are shunned, and where a shoulder is, it turns further.
    """
    planning_scene, shunned, tried = start.planning_scene, list[Floats](), list[tuple[AgentMotion, Gait]]()
    tree, times = planning_scene.world.static.tree, np.arange(len(yaws)) * planning_scene.interval
    for _ in range(ATTEMPTS):
        follower = TrackFollower(
            tree, start.walker, start.initial_stance, leash.places, yaws + turns, planning_scene.interval, shunned
        )
        prints = follower.footprints(progress)
        gait = Gait(tree, start.walker, start.initial_stance, prints, False, planning_scene.interval, progress, leash)
        own, held = react(gait, start.space, progress), np.minimum(np.arange(shown.stop), gait.keys - 1)
        frames = enlivened(own[held], planning_scene.body.skeleton, planning_scene.interval, rng)
        motion = Motion(frames, planning_scene.body.skeleton.parents, planning_scene.interval)
        strain = strain_of(gait, own)
        faults = [strain] if strain and round(strain.time / motion.interval) in shown else []
        faults += collisions(start, motion, shown.start, progress)
        tried.append((AgentMotion(motion, gait.travel()[held], prints, start.walker, faults), gait))
        of_legs = [hit for hit in faults if 0 < hit.joint < UPPER_BODY]
        grazes = [hit.time for hit in faults if hit.obstacle and hit not in of_legs]
        if not (of_legs or grazes) or len(prints) == STARTING:
            break
        for time in grazes:
            own_turn = np.interp(time, times, turns)
            turns = turns + np.copysign(SIDLING, own_turn) * exp(-(((times - time) / start.walker.tempo) ** 2))
        for hit in of_legs:
            index = min(int(np.searchsorted(prints.lands, hit.time / motion.interval)), len(prints) - 1)
            near = prints.points[max(index - 2, STARTING) : max(index, STARTING) + 1]
            shunned += list(near[np.argsort(length(near - hit.where))[: 2 if isinstance(hit, JointStrain) else 1]])
    done, gait = min(tried, key=lambda one: len(one[0].faults))
    strains: list[Collision] = [hit for hit in done.faults if isinstance(hit, JointStrain)]
    for hit in done.faults[len(strains) :] * (len(done.faults) < MOST_FAULTS):  # more are the figure's own, as gear is
        if better := mended(start, gait, done.motion, hit, 1, rng, progress):
            faults = strains + collisions(start, better, shown.start, progress)
            done = replace(done, motion=better, faults=faults) if len(faults) < len(done.faults) else done
    return done


def grazes_of(crowd_body: CrowdBody, scenery: Scenery, interval: float) -> list[Collision]:
    """Return where a body that plays cycles is in the scenery above its legs. Times are from its own first key."""
    assert crowd_body.space
    contacts = grazes(crowd_body.space, crowd_body.frames, REPORTED)
    order = np.lexsort((contacts.gap, contacts.pose))
    keys, deepest = np.unique(contacts.pose[order], return_index=True)
    return [
        collision_at(crowd_body.space, scenery, contacts, index, crowd_body.frames[key], key * interval)
        for key, index in zip(keys.tolist(), order[deepest].tolist(), strict=True)
    ]


def collisions(
    start: WalkStart, motion: Motion, first: int, progress: Progress, most: float = MOST_FAULTS
) -> list[Collision]:
    """Return the first few from a key on."""
    found: list[Collision] = []
    while first < len(motion.frames) - 1 and len(found) < most:
        rest = replace(motion, frames=motion.frames[first:])
        if not (hit := first_collision(start.space, start.planning_scene.world, rest, progress)):
            break
        found.append(replace(hit, time=hit.time + first * motion.interval))
        first += round((hit.time + RECOVERY) / motion.interval)
    return found
