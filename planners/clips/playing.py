"""Play a clip from where a character stands, and from the pose that it has."""

from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..body.load import Load, closed
from ..body.stance import FEET
from ..editing.collision_fixer import ATTEMPTS, CollisionFixer
from ..editing.motion_in_scene import MotionInScene, runs
from ..geometry import queries, rotations
from ..geometry.rotations import Z, length
from ..geometry.world import Scenery, World
from ..locomotion.start import WalkStart, begin
from ..locomotion.style import Style
from ..manipulation.planning_scene import PlanningScene
from ..motion.motion import Motion
from ..motion.timing import minimum_jerk
from ..progress import Progress
from ..repeatable import exp, multiply, power
from .clearing import cleared
from .contacts import RAISED, GroundedClip
from .distance import HALF, PointCloudWindows, cloud_of
from .ground_path import GroundPath
from .holding import with_loads
from .planting import FootPlanter
from .retarget import retarget
from .retargeted_clip import RetargetedClip, blended, flat
from .source_clip import SourceClip

# In an adult's metres and seconds.
UNDER_WAY, ALIKE = 0.35, 0.08  # m/s from which a clip begins in mid-stride; the distance within which a step is like it
STEP, SPEEDING, FADING = 0.65, 0.6, 0.7  # the longest step that is put before it; to get going; to take on its pose
SETTLING, ASTRAY = 0.7, 0.05  # the time of a step into its stance, by a foot that is so far off
DROP = 0.3  # from the ankle of a foot that stands, even on tiptoe


@dataclass(frozen=True, eq=False)
class ClipPlayback:
    start: WalkStart
    frames: Floats
    stands: Bools
    grounding: GroundedClip

    @property
    def ends_moving(self) -> bool:
        speeds = length((self.frames[-1] - self.frames[-2])[..., 3])
        return bool(speeds.max() > UNDER_WAY * self.start.walker.tempo * self.start.planning_scene.interval)


def play(
    planning_scene: PlanningScene, recording: SourceClip, mirror: bool, bends_toes: bool, seed: int, progress: Progress
) -> ClipPlayback:
    """It heeds nothing but the level of the feet. Raises `Unfit`."""
    progress.enter("Fitting the clip to the character", 0.2)
    nothing = World(Scenery([]), interval=planning_scene.interval)
    start = begin(replace(planning_scene, world=nothing), Style(), seed, bends_toes, progress)
    build, skeleton = start.walker.build, planning_scene.body.skeleton
    grounding = retarget(recording, build)
    reel = grounding.reel.mirrored(skeleton) if mirror else grounding.reel
    frames, stands = _from_the_start(start, _led_in(start, reel))
    floor = float(start.initial_stance.points[:, 2].mean())

    def footing(sides: Ints, points: Floats, yaws: Floats) -> tuple[Floats, Floats]:
        heights = (points[:, 2:] - floor) * (np.abs(points[:, 2:] - floor) > RAISED * build.size)
        return points * (1, 1, 0) + (floor + heights * (not grounding.is_level)) * Z, np.tile(Z, (len(points), 1))

    progress.enter("Planting the feet", 0.5)
    planting = FootPlanter(build, stands, np.arange(len(frames)) == 0, footing, planning_scene.interval)
    body, steadied = planning_scene.body, [load for load in planning_scene.body.loads if must_be_steadied(load)]
    frames = with_loads(body, frames, np.broadcast_to(start.initial_stance.frames, frames.shape), steadied)
    frames = closed(skeleton, steadied, cleared(planting, start.space, frames, steadied, progress))
    loads = tuple(load if load in steadied else replace(load, up=None) for load in body.loads)
    clip = MotionInScene(
        replace(body, loads=loads) if loads else body, planning_scene.limits, frames, planning_scene.interval, nothing
    )
    frames, _ = CollisionFixer(clip, seed, progress, ("arm.L", "arm.R"), (False, True), attempts=ATTEMPTS[:2]).run()
    return ClipPlayback(start, frames, stands, grounding)


def must_be_steadied(load: Load) -> bool:
    """Return whether a clip cannot move the arms that hold a load: two hands are on it, or things would fall off."""
    return len(load.sides) > 1 or load.has_riders


def travel_under(playing: ClipPlayback) -> Floats:
    """(keys, 3, 4): a frame that goes along the level of the feet."""
    start = playing.start
    trail = GroundPath.of(playing.frames[:, 0], start.space.size, start.planning_scene.interval)
    return trail.frames(np.full(len(trail.marks), start.initial_stance.points[:, 2].mean()))


def first_step_on_air(playing: ClipPlayback, world: World) -> int | None:
    """The key on which a foot is first put down far above the ground. A scene with no floor at the start has none."""
    keys, sides = np.nonzero(playing.stands)
    ankles = playing.frames[keys, np.take(FEET, sides), :, 3]
    has_ground = queries.first_crossing(world.static.tree, ankles, ankles - DROP * playing.start.space.size * Z).found
    return int(keys[has_ground.argmin()]) if has_ground[keys == 0].all() and not has_ground.all() else None


def _led_in(start: WalkStart, reel: RetargetedClip) -> RetargetedClip:
    """At the scene's rate, after a first step that gets up to speed, or time to take its pose."""
    skeleton, interval, tempo = start.space.body.skeleton, start.planning_scene.interval, start.walker.tempo
    speeds = GroundPath.of(reel.frames(skeleton)[:, 0], skeleton.size, reel.interval).speeds
    if speeds[0] < UNDER_WAY * tempo:
        reel, lead = reel.every(interval), round(SETTLING * tempo / interval)
        return reel[np.maximum(np.arange(-lead, len(reel)), 0)]
    reel = _with_a_step_before(start, reel) or _from_its_first_step(start, reel)
    first = min(start.initial_stance.speed / float(speeds[0]), 1.0)
    times = np.arange(round(len(reel) * reel.interval / interval + SPEEDING * tempo / interval)) * interval
    share = np.minimum(times / (SPEEDING * tempo), 1)
    keys = (times - (1 - first) * SPEEDING * tempo * (share - power(share, 3) + power(share, 4) / 2)) / reel.interval
    return reel.at(keys[keys <= len(reel) - 0.999], interval)


def _with_a_step_before(start: WalkStart, reel: RetargetedClip) -> RetargetedClip | None:
    """Taken from later in the clip or from its mirror image, so that it begins with the feet as the character's are."""
    skeleton, half = start.space.body.skeleton, round(HALF / reel.interval)
    longest, options = round(STEP * (1 + (start.initial_stance.swinging is not None)) / reel.interval), []
    if len(reel) < longest + 4 * half:
        return None
    reels = [reel, reel.mirrored(skeleton)]
    frames = [one[: 6 * longest].frames(skeleton) for one in reels]
    windows = [
        PointCloudWindows.of(cloud_of(skeleton, own), one.stands, skeleton.size, reel.interval)
        for own, one in zip(frames, reels, strict=True)
    ]
    for number, others in enumerate(windows):
        distances = windows[0][half : half + 1].squared(others[longest + half : -half])[0]
        options.append((float(distances.min()), number, longest + int(distances.argmin())))
    distance, number, key = min(options)
    if distance > ALIKE**2:
        return None
    before = slice(key - longest, key + 1)
    misfit = _misfits(start, frames[number][before], reels[number].stands[before])
    added = longest - int((misfit - 2e-3 * np.arange(len(misfit))).argmin())
    turn, shift = windows[0][half : half + 1].aligning(windows[number][key + half : key + half + 1])
    step = reels[number][key - added :].moved(turn[0], shift[0])
    parts = [(step, 0, added + 2 * half + 1), (reel, added, added + len(reel))]
    return blended(parts, [added + half], added + len(reel), half)


def _from_its_first_step(start: WalkStart, reel: RetargetedClip) -> RetargetedClip:
    """Without the few keys before its feet are as the character's are. To set off astride would drag a foot."""
    early = reel[: min(round(STEP / reel.interval), len(reel) // 3)]
    misfit = _misfits(start, early.frames(start.space.body.skeleton), early.stands)
    return reel[int((misfit + 2e-3 * np.arange(len(misfit))).argmin()) :]


def _misfits(start: WalkStart, frames: Floats, stands: Floats) -> Floats:
    """How unlike the character's their feet are."""
    initial_stance = start.initial_stance
    misfits = np.abs(_stride(frames) - _stride(initial_stance.frames[None]))
    return misfits if initial_stance.swinging is None else misfits + stands[:, initial_stance.swinging]


def _stride(frames: Floats) -> Floats:
    """How far the left foot is ahead of the right."""
    return ((frames[:, FEET[1], :, 3] - frames[:, FEET[0], :, 3]) * frames[:, 0, :, 1]).sum(axis=1)


def _from_the_start(start: WalkStart, reel: RetargetedClip) -> tuple[Floats, Bools]:
    """Placed so that its first foot to bear weight is the character's, with the character's pose fading out of it."""
    skeleton, initial_stance, interval, tempo = (
        start.space.body.skeleton,
        start.initial_stance,
        reel.interval,
        start.walker.tempo,
    )
    frames, stands, times = (
        reel.frames(skeleton, initial_stance.frames),
        reel.stands > 0.5,
        np.arange(len(reel)) * interval,
    )
    trail, bearing = (
        GroundPath.of(frames[:, 0], skeleton.size, interval),
        int(stands.cumprod(axis=0).sum(axis=0).argmax()),
    )
    turn = exp(1j * (initial_stance.yaw - (trail.bearings if _goes_ahead(trail) else trail.facings)[0]))
    feet, theirs = initial_stance.frames[FEET, :, 3], frames[0, FEET, :, 3]
    reel = reel.moved(turn, flat(feet[bearing]) - multiply(turn, flat(theirs[bearing])))
    reel = replace(reel, places=reel.places + initial_stance.points[:, 2].mean() * Z)
    first, left = (
        RetargetedClip.of(Motion(initial_stance.frames[None], skeleton.parents, 1), stands[:1]),
        _left(times, FADING * tempo),
    )
    offsets = first.turns[0] * np.sign((first.turns[0] * reel.turns[0]).sum(axis=1))[:, None] - reel.turns[0]
    turns = rotations.unit(reel.turns + left[:, None, None] * offsets)
    places = reel.places + np.outer(left, first.places[0] - reel.places[0])
    astray = length(reel[:1].frames(skeleton, initial_stance.frames)[0, FEET[1 - bearing], :, 3] - feet[1 - bearing])
    frames = replace(reel, turns=turns, places=places).frames(skeleton, initial_stance.frames)
    frames[0], other = initial_stance.frames, stands[:, 1 - bearing]
    lifts = next(runs(~other), (len(other), 0))[0]
    if astray > ASTRAY * skeleton.size and times[lifts - 1] >= SETTLING * tempo - interval and lifts:
        other[np.abs(times / (SETTLING * tempo) - 0.5) < 0.3] = False
    stands[0] = np.arange(2) != initial_stance.swinging
    return frames, stands


def _goes_ahead(trail: GroundPath) -> bool:
    return bool(abs(trail.bearings[0] - trail.facings[0]) < 0.4)


def _left(times: Floats, seconds: float) -> Floats:
    return 1 - minimum_jerk(times / min(seconds, times[-1]))
