"""Make a sequence of clips fit to be keyed: planted, clear of everything, and verified as any walk is."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..body.kinematics import UPPER_BODY
from ..body.load import are_held
from ..editing.collision_fixer import ATTEMPTS, CollisionFixer
from ..editing.motion_in_scene import MotionInScene
from ..geometry.rotations import length
from ..geometry.world import World
from ..locomotion.footholds import FIRM, try_footholds
from ..locomotion.synthesis import JOLT, RUNNING_JOLT, jolts
from ..motion.motion import Motion
from ..motion.verify import Collision, first_collision
from ..progress import Progress
from .clearing import cleared
from .fitting import FittedMotion, fitted
from .graph_query import GraphQuery, GraphWalk
from .holding import with_loads
from .library import JOG, JUMP
from .planting import FootPlanter
from .reference_walk import ReferenceWalk

SHARPEST = np.radians(75)  # a second, by which clips may be bent
ABRUPT = 1.25  # times as abruptly as the clips themselves, which it may move
BENT, UNEVEN, STRAINED, LADEN = "a turn that no clip makes", "poor footing", "steps that no clip takes", "carrying"


@dataclass(frozen=True, eq=False)
class ClipSegment:
    """What takes the place of the guide's keys from one to another."""

    first: int
    last: int
    frames: Floats
    stands: Bools
    played: Ints  # the library's frames, or where it is still the guide its keys counted from -1
    sequence: GraphWalk


class SegmentFailure(NamedTuple):
    key: int  # of the guide
    frame: int  # of the library
    reason: str
    is_the_clips: bool  # and not the place's, so other clips may well do


def finished(
    guide: ReferenceWalk, errand: GraphQuery, sequence: GraphWalk, delay: int, seed: int, progress: Progress
) -> ClipSegment | SegmentFailure:
    """It begins `delay` keys later than the guide has it."""
    start, fit = guide.walk.start, fitted(errand, sequence, guide.reel, guide.grounds)
    first, last = sequence.entry - errand.margin, sequence.exit + errand.margin
    before, after = min(first, 2), min(len(guide.frames) - 1 - last, 2)  # keys that show how the guide moves there

    def failure(key: int | np.intp, reason: str, is_the_clips: bool) -> SegmentFailure:
        own = int(np.clip(key - before, 0, len(fit.keys) - 1))
        return SegmentFailure(int(np.clip(fit.keys[own], first, last)), int(fit.frames[own]), reason, is_the_clips)

    if np.abs(fit.turning).max() > SHARPEST / start.walker.tempo:
        return failure(before + np.abs(fit.turning).argmax(), BENT, False)
    keys = np.concatenate(
        [np.arange(first - before, first + 1), fit.keys[1:-1].round().astype(int), np.arange(last, last + after + 1)]
    )
    fixed = (np.arange(len(keys)) <= before) | (np.arange(len(keys)) >= len(keys) - 1 - after)
    frames, stands = guide.frames[keys], guide.reel.stands[keys] > 0.5
    stands[~fixed] = fit.reel.stands[1:-1] > 0.5
    body = start.space.body
    played = fit.reel[1:-1].frames(body.skeleton, start.initial_stance.frames)
    frames[~fixed] = with_loads(body, played, frames[~fixed], body.loads, 1.0)
    unsound = []

    def footing(sides: Ints, points: Floats, yaws: Floats) -> tuple[Floats, Floats]:
        holds = try_footholds(start.planning_scene.world.static.tree, start.walker.build, sides, points, yaws)
        unsound.append(points[holds.faults != FIRM])
        return holds.points, holds.normals

    planting = FootPlanter(start.walker.build, stands, fixed, footing, errand.interval)
    frames = cleared(planting, start.space, frames, body.loads, progress)
    if len(places := np.vstack(unsound[-2:])):
        return failure(length(frames[:, 0, :2, 3] - places[0, :2]).argmin(), UNEVEN, False)
    if not are_held(start.space.body.skeleton, start.space.body.loads, frames):
        return failure(len(frames) // 2, LADEN, True)
    frames, hit = _verified(
        guide, frames, start.planning_scene.world.after(max(first - before + delay, 0)), seed, progress
    )
    if hit:
        reason = f"room to pass '{hit.obstacle}'" if hit.obstacle else STRAINED
        return failure(int(hit.time / errand.interval), reason, not hit.obstacle)
    if (key := _most_abrupt(errand, fit, frames[before : len(frames) - after], guide)) is not None:
        return failure(before + key, STRAINED, True)
    own, played = slice(before, len(frames) - after), fit.frames.copy()
    played[: errand.margin], played[-errand.margin :] = -1 - first, -1 - last
    return ClipSegment(first, last, frames[own], stands[own], played, sequence)


def _verified(
    guide: ReferenceWalk, frames: Floats, world: World, seed: int, progress: Progress
) -> tuple[Floats, Collision | None]:
    """What the arms still touch is repaired."""
    planning_scene, space = guide.walk.start.planning_scene, guide.walk.start.space
    motion = Motion(frames, space.body.skeleton.parents, planning_scene.interval)
    clip = MotionInScene(space.body, planning_scene.limits, frames, planning_scene.interval, world)
    hit = first_collision(space, world, motion, progress)
    if hit and clip.limbs[hit.joint].startswith("arm"):
        frames, left = CollisionFixer(
            clip, seed, progress, ("arm.L", "arm.R"), gives_up=True, attempts=ATTEMPTS[:2]
        ).run()
        if not left and not np.array_equal(frames, clip.frames):
            hit = first_collision(space, world, replace(motion, frames=frames), progress)
    return frames, hit


def _most_abrupt(errand: GraphQuery, fit: FittedMotion, frames: Floats, guide: ReferenceWalk) -> int | None:
    """The key on which a leg is jolted most, if that is more than people are and than the clips were."""
    library = errand.graph.library
    runs = guide.walk.start.walker.runs_at(guide.walk.speed) or {JOG, JUMP} & {*library.behaviours[fit.frames]}
    usual = np.quantile(library.jolts[fit.frames], 0.97)
    found = jolts(frames[:, : UPPER_BODY - 2, :, 3], errand.interval).max(axis=1)
    most = max(RUNNING_JOLT if runs else JOLT, ABRUPT * usual * (usual > JOLT))
    return int(found.argmax()) if found.max() > most else None
