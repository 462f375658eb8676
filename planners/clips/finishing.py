"""Turn a graph walk into a segment that can be keyed: planted, clear of everything, and verified as any walk is."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..body.kinematics import UPPER_BODY
from ..editing.collision_fixer import ATTEMPTS, CollisionFixer
from ..editing.motion_in_scene import MotionInScene
from ..geometry.rotations import length
from ..geometry.world import World
from ..locomotion.footholds import FIRM, try_footholds
from ..locomotion.synthesis import MAX_RUNNING_ACCELERATION, MAX_WALKING_ACCELERATION, accelerations
from ..motion.motion import Motion
from ..motion.slips import Slip
from ..motion.verify import Collision, first_collision
from ..progress import Progress
from .clearing import with_limbs_clear
from .fitting import FittedMotion, fit_to_reference
from .graph_query import GraphQuery, GraphWalk
from .holding import with_loads
from .library import JOG, JUMP
from .planting import FootPlanter
from .reference_walk import ReferenceWalk

FASTEST_WARP = np.radians(75)  # radians a second in an adult by which clips may be bent (tuned)
ALLOWED_JOLT_RATIO = 1.25  # times as abruptly as the clips themselves that a leg may move (tuned)
# Why a place is left to the gait, in the words that the user reads.
SHARP_TURN = "a turn that no clip makes"
POOR_FOOTING = "poor footing"
ODD_STEPS = "steps that no clip takes"
CARRYING = "carrying"


@dataclass(frozen=True, eq=False)
class ClipSegment:
    """The finished motion from clips that replaces the reference walk's keys from `first` to `last`."""

    first: int
    last: int
    frames: Floats  # (keys, joints, 3, 4); there may be more or fewer than are replaced
    stands: Bools  # (keys, 2): whether each foot is on the ground
    played: Ints  # for each key, the library's frame, or -1 minus the reference's key where that still plays
    graph_walk: GraphWalk


class SegmentFailure(NamedTuple):
    """Where and why a graph walk could not be made into a segment."""

    key: int  # of the reference walk
    frame: int  # of the library
    reason: str
    blames_clips: bool  # the clips are at fault and not the place, so other clips may do


def finish_segment(
    reference: ReferenceWalk, query: GraphQuery, graph_walk: GraphWalk, delay: int, seed: int, progress: Progress
) -> ClipSegment | SegmentFailure:
    """Fit a graph walk to the reference walk, plant its feet, clear its limbs, and verify it.

    The segment begins `delay` keys later than the reference walk has it, because of the segments before it.
    """
    start = reference.walk.start
    fit = fit_to_reference(query, graph_walk, reference.clip, reference.grounds)
    first = graph_walk.entry - query.margin
    last = graph_walk.exit + query.margin
    # Keys outside the segment, which show how the reference moves there.
    before = min(first, 2)
    after = min(len(reference.frames) - 1 - last, 2)

    def failure(key: int | np.intp, reason: str, blames_clips: bool) -> SegmentFailure:
        """Return the failure on a key of the segment's frames, in the reference's keys and the library's frames."""
        own = int(np.clip(key - before, 0, len(fit.keys) - 1))
        return SegmentFailure(int(np.clip(fit.keys[own], first, last)), int(fit.frames[own]), reason, blames_clips)

    if np.abs(fit.turning).max() > FASTEST_WARP / start.walker.time_scale:
        return failure(before + np.abs(fit.turning).argmax(), SHARP_TURN, False)
    keys = np.concatenate(
        [np.arange(first - before, first + 1), fit.keys[1:-1].round().astype(int), np.arange(last, last + after + 1)]
    )
    fixed = (np.arange(len(keys)) <= before) | (np.arange(len(keys)) >= len(keys) - 1 - after)
    frames = reference.frames[keys]
    stands = reference.clip.stands[keys] > 0.5
    stands[~fixed] = fit.clip.stands[1:-1] > 0.5
    body = start.space.body
    played = fit.clip[1:-1].frames(body.skeleton, start.initial_stance.frames)
    frames[~fixed] = with_loads(body, played, frames[~fixed], body.loads, 1.0)
    unsound = []

    def find_ground(sides: Ints, points: Floats, yaws: Floats) -> tuple[Floats, Floats]:
        """Set footprints down on the scenery, and note those that find no firm foothold."""
        holds = try_footholds(start.planning_scene.world.static.tree, start.walker.measures, sides, points, yaws)
        unsound.append(points[holds.faults != FIRM])
        return holds.points, holds.normals

    planter = FootPlanter(start.walker.measures, stands, fixed, find_ground, query.interval)
    frames = with_limbs_clear(planter, start.space, frames, body.loads, progress)
    if len(places := np.vstack(unsound[-2:])):
        return failure(length(frames[:, 0, :2, 3] - places[0, :2]).argmin(), POOR_FOOTING, False)
    frames, hit = _verified(
        reference, frames, start.planning_scene.world.after(max(first - before + delay, 0)), seed, progress
    )
    if isinstance(hit, Slip):
        return failure(len(frames) // 2, CARRYING, True)
    if hit:
        reason = f"room to pass '{hit.obstacle}'" if hit.obstacle else ODD_STEPS
        return failure(int(hit.time / query.interval), reason, not hit.obstacle)
    if (key := _most_abrupt(query, fit, frames[before : len(frames) - after], reference)) is not None:
        return failure(before + key, ODD_STEPS, True)
    own = slice(before, len(frames) - after)
    played = fit.frames.copy()
    played[: query.margin] = -1 - first
    played[-query.margin :] = -1 - last
    return ClipSegment(first, last, frames[own], stands[own], played, graph_walk)


def _verified(
    reference: ReferenceWalk, frames: Floats, world: World, seed: int, progress: Progress
) -> tuple[Floats, Collision | None]:
    """Return the frames and their first collision, if any. A collision of an arm is repaired first if it can be."""
    planning_scene = reference.walk.start.planning_scene
    space = reference.walk.start.space
    played = Motion(frames, space.body.skeleton.parents, planning_scene.interval, space.contacts)
    motion = MotionInScene(space.body, planning_scene.limits, frames, planning_scene.interval, world)
    hit = first_collision(space, world, played, progress)
    if hit and not isinstance(hit, Slip) and motion.limbs[hit.joint].startswith("arm"):
        frames, left = CollisionFixer(
            motion, seed, progress, ("arm.L", "arm.R"), must_fix_all=True, attempts=ATTEMPTS[:2]
        ).run()
        if not left and not np.array_equal(frames, motion.frames):
            hit = first_collision(space, world, replace(played, frames=frames), progress)
    return frames, hit


def _most_abrupt(query: GraphQuery, fit: FittedMotion, frames: Floats, reference: ReferenceWalk) -> int | None:
    """Return the key on which a leg is jolted most, if that is more than in people and in the clips, or else None."""
    library = query.graph.library
    is_running = reference.walk.start.walker.runs_at(reference.walk.speed) or {JOG, JUMP} & {
        *library.behaviours[fit.frames]
    }
    usual = np.quantile(library.jolts[fit.frames], 0.97)
    found = accelerations(frames[:, : UPPER_BODY - 2, :, 3], query.interval).max(axis=1)
    most = max(
        MAX_RUNNING_ACCELERATION if is_running else MAX_WALKING_ACCELERATION,
        ALLOWED_JOLT_RATIO * usual * (usual > MAX_WALKING_ACCELERATION),
    )
    return int(found.argmax()) if found.max() > most else None
