"""Play one clip from where a character stands, and from the pose that the character has."""

from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Bools, Floats, Ints, runs
from ..body.contacts import PELVIS, holding
from ..body.load import Load
from ..body.space import build_space
from ..body.stance import FEET
from ..body.style import Style
from ..editing.collision_fixer import ATTEMPTS, CollisionFixer
from ..editing.motion_in_scene import MotionInScene
from ..errors import MustStandUp
from ..geometry import queries, rotations
from ..geometry.rotations import Z, length
from ..geometry.world import Scenery, World
from ..locomotion.start import WalkStart, prepare_walk
from ..manipulation.planning_scene import PlanningScene
from ..motion.contact_ik import with_contacts_met
from ..motion.motion import Motion
from ..motion.timing import minimum_jerk
from ..progress import Progress
from ..repeatable import exp, multiply, power
from .clearing import with_limbs_clear
from .contacts import RAISED_HEIGHT, GroundedClip
from .distance import HALF_WINDOW, PointCloudWindows, cloud_of
from .ground_path import GroundPath
from .holding import with_loads
from .planting import FootPlanter
from .retarget import retarget
from .retargeted_clip import RetargetedClip, blended, ground_points
from .source_clip import SourceClip

MOVING_SPEED = 0.35  # m/s in an adult from which a clip begins or ends in mid-stride (tuned)
MATCHING_DISTANCE = 0.08  # metres in an adult within which a later frame is like the clip's beginning (tuned)
LONGEST_STEP_TIME = 0.65  # seconds of the longest step that is put before a clip, or cut from it (tuned)
ACCELERATION_TIME = 0.6  # seconds in an adult in which the character gets up to the clip's speed (tuned)
FADE_TIME = 0.7  # seconds in an adult in which the character's pose fades into the clip's (tuned)
LEAD_IN_TIME = 0.7  # seconds in an adult for a step into the stance of a clip that begins at rest (tuned)
STEP_DISTANCE = 0.05  # metres in an adult that a foot must be off that stance to take such a step (tuned)
RISING_HEIGHT = 0.15  # metres in an adult above a seated pelvis, from which a clip begins on the feet (tuned)
GROUND_SEARCH_DEPTH = 0.3  # metres in an adult from a standing ankle to the ground at most, even on tiptoe (tuned)


@dataclass(frozen=True, eq=False)
class ClipPlayback:
    """One clip as the character plays it, from its start pose on."""

    start: WalkStart
    frames: Floats  # (keys, joints, 3, 4)
    stands: Bools  # (keys, 2): whether each foot is on the ground
    grounded: GroundedClip

    @property
    def ends_moving(self) -> bool:
        """Tell whether any joint is still moving on the last key."""
        speeds = length((self.frames[-1] - self.frames[-2])[..., 3])
        return bool(speeds.max() > MOVING_SPEED * self.start.walker.time_scale * self.start.planning_scene.interval)


def play(
    planning_scene: PlanningScene, source: SourceClip, mirror: bool, bends_toes: bool, seed: int, progress: Progress
) -> ClipPlayback:
    """Retarget a clip, lead into it from the character's pose, plant its feet, and keep its arms out of the body.

    The scenery is ignored, and the floor is taken to be where the feet are. Raises `UnusableClip`.
    """
    progress.enter("Fitting the clip to the character", 0.2)
    nothing = World(Scenery([]), interval=planning_scene.interval)
    start = prepare_walk(replace(planning_scene, world=nothing), Style(), seed, bends_toes, progress)
    build = start.walker.measures
    skeleton = planning_scene.body.skeleton
    grounded = retarget(source, build)
    clip = grounded.clip.mirrored(skeleton) if mirror else grounded.clip
    frames, stands = _placed_at_start(start, _with_lead_in(start, clip))
    _require_standing_for(frames, planning_scene)
    floor = float(start.initial_stance.points[:, 2].mean())

    def find_ground(sides: Ints, points: Floats, yaws: Floats) -> tuple[Floats, Floats]:
        """Set footprints on the start's level, or keep their clear height over it in a clip that climbs."""
        heights = (points[:, 2:] - floor) * (np.abs(points[:, 2:] - floor) > RAISED_HEIGHT * build.size)
        return points * (1, 1, 0) + (floor + heights * (not grounded.is_level)) * Z, np.tile(Z, (len(points), 1))

    progress.enter("Planting the feet", 0.5)
    planter = FootPlanter(build, stands, np.arange(len(frames)) == 0, find_ground, planning_scene.interval)
    body = planning_scene.body
    steadied = [load for load in planning_scene.body.loads if must_be_steadied(load)]
    frames = with_loads(body, frames, np.broadcast_to(start.initial_stance.frames, frames.shape), steadied)
    frames = with_limbs_clear(planter, start.space, frames, steadied, progress)
    frames = with_contacts_met(skeleton, frames, holding(skeleton, steadied))
    loads = tuple(load if load in steadied else replace(load, up=None) for load in body.loads)
    motion = MotionInScene(
        replace(body, loads=loads) if loads else body, planning_scene.limits, frames, planning_scene.interval, nothing
    )
    frames, _ = CollisionFixer(motion, seed, progress, ("arm.L", "arm.R"), (False, True), attempts=ATTEMPTS[:2]).run()
    return ClipPlayback(start, frames, stands, grounded)


def _require_standing_for(frames: Floats, scene: PlanningScene) -> None:
    """Refuse to play a clip that begins on the feet from a seat. A clip that begins seated may be played there."""
    size = scene.body.skeleton.size
    faded = min(round(FADE_TIME * size**0.5 / scene.interval), len(frames) - 1)
    is_higher = frames[faded, PELVIS, 2, 3] - scene.frames[PELVIS, 2, 3] > RISING_HEIGHT * size
    if is_higher and build_space(scene.body, scene.limits, scene.frames, scene.world.at(0).tree).is_seated:
        raise MustStandUp("start_blocked", "The character is sitting or lying.", scene.frames[PELVIS, :, 3])


def must_be_steadied(load: Load) -> bool:
    """Tell whether a clip must not move the arms that hold a load: two hands are on it, or things would fall off."""
    return len(load.sides) > 1 or load.has_riders


def travel_under(playback: ClipPlayback) -> Floats:
    """Return the (keys, 3, 4) frames that go along under the character, at the level of its feet."""
    start = playback.start
    ground_path = GroundPath.of(playback.frames[:, 0], start.space.size, start.planning_scene.interval)
    return ground_path.frames(np.full(len(ground_path.arc_lengths), start.initial_stance.points[:, 2].mean()))


def first_step_on_air(playback: ClipPlayback, world: World) -> int | None:
    """Return the key on which a foot is first put down far above the ground, or None.

    The result is also None if there is no ground at the start.
    """
    keys, sides = np.nonzero(playback.stands)
    ankles = playback.frames[keys, np.take(FEET, sides), :, 3]
    has_ground = queries.first_crossing(
        world.static.tree, ankles, ankles - GROUND_SEARCH_DEPTH * playback.start.space.size * Z
    ).found
    return int(keys[has_ground.argmin()]) if has_ground[keys == 0].all() and not has_ground.all() else None


def _with_lead_in(start: WalkStart, clip: RetargetedClip) -> RetargetedClip:
    """Return a clip at the scene's rate, with a first step that gets up to speed, or with time to take its pose."""
    skeleton = start.space.body.skeleton
    interval = start.planning_scene.interval
    tempo = start.walker.time_scale
    speeds = GroundPath.of(clip.frames(skeleton)[:, 0], skeleton.size, clip.interval).speeds
    if speeds[0] < MOVING_SPEED * tempo:
        clip = clip.resampled(interval)
        lead = round(LEAD_IN_TIME * tempo / interval)
        return clip[np.maximum(np.arange(-lead, len(clip)), 0)]
    clip = _with_a_step_before(start, clip) or _from_its_first_step(start, clip)
    first = min(start.initial_stance.speed / float(speeds[0]), 1.0)
    times = np.arange(round(len(clip) * clip.interval / interval + ACCELERATION_TIME * tempo / interval)) * interval
    share = np.minimum(times / (ACCELERATION_TIME * tempo), 1)
    keys = (
        times - (1 - first) * ACCELERATION_TIME * tempo * (share - power(share, 3) + power(share, 4) / 2)
    ) / clip.interval
    return clip.at(keys[keys <= len(clip) - 0.999], interval)


def _with_a_step_before(start: WalkStart, clip: RetargetedClip) -> RetargetedClip | None:
    """Return a clip with a step put before it, so that it begins with the feet as the character's are, or None.

    The step is taken from later in the clip, or from its mirror image.
    """
    skeleton = start.space.body.skeleton
    half = round(HALF_WINDOW / clip.interval)
    longest = round(LONGEST_STEP_TIME * (1 + (start.initial_stance.swinging is not None)) / clip.interval)
    options = []
    if len(clip) < longest + 4 * half:
        return None
    clips = [clip, clip.mirrored(skeleton)]
    frames = [one[: 6 * longest].frames(skeleton) for one in clips]
    windows = [
        PointCloudWindows.of(cloud_of(skeleton, own), one.stands, skeleton.size, clip.interval)
        for own, one in zip(frames, clips, strict=True)
    ]
    for number, others in enumerate(windows):
        distances = windows[0][half : half + 1].squared(others[longest + half : -half])[0]
        options.append((float(distances.min()), number, longest + int(distances.argmin())))
    distance, number, key = min(options)
    if distance > MATCHING_DISTANCE**2:
        return None
    before = slice(key - longest, key + 1)
    misfit = _stance_misfits(start, frames[number][before], clips[number].stands[before])
    added = longest - int((misfit - 2e-3 * np.arange(len(misfit))).argmin())
    turn, shift = windows[0][half : half + 1].aligning(windows[number][key + half : key + half + 1])
    step = clips[number][key - added :].moved(turn[0], shift[0])
    parts = [(step, 0, added + 2 * half + 1), (clip, added, added + len(clip))]
    return blended(parts, [added + half], added + len(clip), half)


def _from_its_first_step(start: WalkStart, clip: RetargetedClip) -> RetargetedClip:
    """Return a clip without the few keys before its feet are as the character's.

    To set off astride would drag a foot.
    """
    early = clip[: min(round(LONGEST_STEP_TIME / clip.interval), len(clip) // 3)]
    misfit = _stance_misfits(start, early.frames(start.space.body.skeleton), early.stands)
    return clip[int((misfit + 2e-3 * np.arange(len(misfit))).argmin()) :]


def _stance_misfits(start: WalkStart, frames: Floats, stands: Floats) -> Floats:
    """Return for each pose how unlike its feet are to the character's at the start."""
    initial_stance = start.initial_stance
    misfits = np.abs(_stride(frames) - _stride(initial_stance.frames[None]))
    return misfits if initial_stance.swinging is None else misfits + stands[:, initial_stance.swinging]


def _stride(frames: Floats) -> Floats:
    """Return for each pose the metres by which the left foot is ahead of the right."""
    return ((frames[:, FEET[1], :, 3] - frames[:, FEET[0], :, 3]) * frames[:, 0, :, 1]).sum(axis=1)


def _placed_at_start(start: WalkStart, clip: RetargetedClip) -> tuple[Floats, Bools]:
    """Return a clip's frames and foot contacts, placed at the character, with the character's pose fading out.

    The foot that stands longest at the clip's beginning is put where the character's is.
    """
    skeleton = start.space.body.skeleton
    initial_stance = start.initial_stance
    interval = clip.interval
    tempo = start.walker.time_scale
    frames = clip.frames(skeleton, initial_stance.frames)
    stands = clip.stands > 0.5
    times = np.arange(len(clip)) * interval
    ground_path = GroundPath.of(frames[:, 0], skeleton.size, interval)
    support = int(stands.cumprod(axis=0).sum(axis=0).argmax())
    turn = exp(
        1j * (initial_stance.yaw - (ground_path.bearings if _goes_ahead(ground_path) else ground_path.facings)[0])
    )
    feet = initial_stance.frames[FEET, :, 3]
    clip_feet = frames[0, FEET, :, 3]
    clip = clip.moved(turn, ground_points(feet[support]) - multiply(turn, ground_points(clip_feet[support])))
    clip = replace(clip, places=clip.places + initial_stance.points[:, 2].mean() * Z)
    first = RetargetedClip.of(Motion(initial_stance.frames[None], skeleton.parents, 1), stands[:1])
    remaining = _fade_out(times, FADE_TIME * tempo)
    offsets = first.turns[0] * np.sign((first.turns[0] * clip.turns[0]).sum(axis=1))[:, None] - clip.turns[0]
    turns = rotations.unit(clip.turns + remaining[:, None, None] * offsets)
    places = clip.places + np.outer(remaining, first.places[0] - clip.places[0])
    astray = length(clip[:1].frames(skeleton, initial_stance.frames)[0, FEET[1 - support], :, 3] - feet[1 - support])
    frames = replace(clip, turns=turns, places=places).frames(skeleton, initial_stance.frames)
    frames[0] = initial_stance.frames
    other = stands[:, 1 - support]
    lifts = next(runs(~other), (len(other), 0))[0]
    if astray > STEP_DISTANCE * skeleton.size and times[lifts - 1] >= LEAD_IN_TIME * tempo - interval and lifts:
        other[np.abs(times / (LEAD_IN_TIME * tempo) - 0.5) < 0.3] = False
    stands[0] = np.arange(2) != initial_stance.swinging
    return frames, stands


def _goes_ahead(ground_path: GroundPath) -> bool:
    """Tell whether a path begins by going about the way that the body faces."""
    return bool(abs(ground_path.bearings[0] - ground_path.facings[0]) < 0.4)


def _fade_out(times: Floats, seconds: float) -> Floats:
    """Return weights that fall smoothly from 1 to 0 over some seconds, or by the last of the times."""
    return 1 - minimum_jerk(times / min(seconds, times[-1]))
