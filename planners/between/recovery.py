"""Plan how a character gets from the middle of some action to a relaxed stance.

It may be lunging, crouching, kneeling, striding or in the air. A first guess carries its momentum on, lets it fall and
land if need be, and blends into the stance. The in-betweener then gives that guess footwork, and makes it hit nothing.
"""

from dataclasses import replace

import numpy as np

from ..arrays import Floats
from ..body.body import Body
from ..body.space import BodySpace, build_space
from ..body.stance import FEET, SOLES, whole_foot
from ..editing.footfalls import ON_GROUND_HEIGHT, sole_points
from ..errors import FINAL, PlanError, unless_refused
from ..geometry import rotations
from ..geometry.floors import ground_hits
from ..geometry.rotations import Z, angle_between, length
from ..geometry.yaws import wrapped, yaw_matrix, yaw_of_matrix
from ..manipulation import settling
from ..manipulation.planning_scene import MAX_STANDING_FOOT_SPEED, PlanningScene, starting_space
from ..motion.motion import Motion
from ..motion.verify import Collision, blocked_start
from ..progress import Progress
from .in_between import Interpolation, UnavoidedCollision, plan_between
from .recovery_guess import RecoveryManner, flight_time, guessed_recovery, pelvis_velocity

MAX_DROP = 1.0  # metres in an adult from which a person lands on their feet without a roll (tuned)
MAX_SUNK = 0.08  # metres in an adult by which a sole may start under the ground, as unbent toes do (tuned)
MIN_SEAT_HEIGHT = 0.15  # metres in an adult above the rest pose's soles; anything lower is the ground (tuned)
MAX_SPEED = 2.5  # m/s in an adult along the ground that one step of each foot can stop (tuned)
MAX_LEAN = np.radians(75)  # radians from upright, beyond which the pelvis is lying or tumbling (tuned)
STOPPING_TIME = 0.3  # seconds of travel by which a body stops ahead of where it is: its pendulum's time constant
STEP_COST = 0.25  # metres in an adult that the pelvis would rather travel than have both feet step (tuned)
MAX_PIVOT = np.radians(50)  # radians from the pelvis' heading, within which a standing foot keeps its own (tuned)
# These are tried in turn. A joint's momentum may press a limb into the body that it touches (tuned).
MANNERS = (RecoveryManner(1.0, 1.0), RecoveryManner(1.0, 0.0), RecoveryManner(1.5, 0.0))

# A pose within all of these simply stands.
UPRIGHT_LEAN = np.radians(20)  # radians of the line from the pelvis to the head (tuned)
HANGING_ANGLE = np.radians(50)  # radians of a forearm from straight down (tuned)
UPRIGHT_HEIGHT = 0.08  # metres in an adult between the pelvis' height and that in the rest pose (tuned)
UPRIGHT_STRIDE = 0.15  # metres in an adult by which the step from ankle to ankle differs from the rest pose's (tuned)


class NoWayUp(PlanError):
    """A refusal because of the pose itself, whatever stands round it. The message is a clause about the character."""

    def __init__(self, clause: str) -> None:
        super().__init__("start_blocked", clause)


def simply_stands(scene: PlanningScene, rest: Floats) -> bool:
    """Tell whether a character stands still with hanging arms, as upright as in its `rest` pose in the world.

    A pose of the user's that reaches under the ground does not count.
    """
    frames, skeleton = scene.frames, scene.body.skeleton
    strides = [np.diff(pose[FEET, :, 3], axis=0)[0] @ pose[0, :, :3] for pose in (frames, rest)]
    moves = length((frames - (frames if scene.previous is None else scene.previous))[FEET, :, 3])
    lean = angle_between(frames[skeleton.index["head"], :, 3] - frames[0, :, 3], Z)
    forearms = [frames[joint, :, 2] for joint in skeleton.named("forearm")]
    return bool(
        (scene.at_rest or angle_between(np.array(forearms), -Z).max() < HANGING_ANGLE)
        and lean < (MAX_LEAN if scene.at_rest else UPRIGHT_LEAN)
        and abs(frames[0, 2, 3] - rest[0, 2, 3]) < UPRIGHT_HEIGHT * skeleton.size
        and length(strides[0] - strides[1]) < UPRIGHT_STRIDE * skeleton.size
        and moves.max() <= MAX_STANDING_FOOT_SPEED * skeleton.size**0.5 * scene.interval
        and (scene.at_rest or not _is_in_the_ground(_lifted_onto_the_ground(scene), rest))
    )


def plan_recovery(scene: PlanningScene, rest: Floats, seed: int, progress: Progress) -> tuple[Motion, BodySpace]:
    """Return a verified motion that ends in a relaxed stance, and the space in which it was verified.

    `rest` is the (joints, 3, 4) rest pose in the world, whose soles stand for the ground if the scene has none. Raises
    `NoWayUp` if the pose is to blame, and a plain `PlanError` if the character is on or in some furniture.
    """
    progress.enter("Getting to its feet", 0.1)
    given, scene = scene, _lifted_onto_the_ground(scene)
    level = _ground_level(scene, rest)
    heights = _sole_levels(scene.body, scene.frames) - level
    _require_a_way_up(scene, rest, heights, level)
    refusal: PlanError = NoWayUp("has a pose from which no way to standing was found")
    for stance in _stances(scene, rest, heights, level, progress):
        for manner in MANNERS:
            try:
                frames = guessed_recovery(scene, stance, heights, manner)
                unmoved = np.tile(np.eye(4)[:3], (len(frames), 1, 1))
                guess = Interpolation(frames, unmoved, 1, 0, {foot: [] for foot in FEET})
                motion, space = plan_between(scene, guess, seed, progress)
                return replace(motion, frames=given.eased_in(motion.frames)), space
            except UnavoidedCollision as error:
                refusal = error if _is_with_furniture(error.hit, level, scene.body.skeleton.size) else refusal
            except PlanError as error:
                if error.status in FINAL:
                    raise
    raise refusal


def standing_move(scene: PlanningScene, rest: Floats, is_shifted: bool) -> Floats:
    """Return the (3, 4) rigid move that stands the `rest` pose upright, on the level of the ground at the start pose.

    If it `is_shifted`, it also goes to where the start pose's pelvis is.
    """
    pelvis, turn = rest[0, :, 3], rotations.shortest_arc(rest[0, :, 2], Z)
    move = rotations.frame(turn, pelvis - turn @ pelvis)
    move[:2, 3] += is_shifted * (scene.frames[0, :2, 3] - pelvis[:2])
    move[2, 3] += _ground_level(scene, rest) - _sole_levels(scene.body, rotations.compose(move, rest)).min()
    return move


def _lifted_onto_the_ground(scene: PlanningScene) -> PlanningScene:
    """Return the scene with a pose that was animated for a slightly lower floor raised onto this one."""
    frames = settling.settled(scene.body, scene.frames, scene.world.at(0).tree, settling.STRIDING)
    if frames is scene.frames or scene.previous is None:
        return replace(scene, frames=frames)
    change = rotations.compose(rotations.inverse(scene.frames), scene.previous)
    return replace(scene, frames=frames, previous=rotations.compose(frames, change))


def _is_in_the_ground(scene: PlanningScene, rest: Floats) -> bool:
    """Tell whether the start pose is blocked by the ground, and not by furniture."""
    now = scene.world.at(0)
    hit = blocked_start(build_space(scene.body, scene.limits, scene.frames, now.tree), now)
    return hit is not None and not _is_with_furniture(hit, _ground_level(scene, rest), scene.body.skeleton.size)


def _is_with_furniture(hit: Collision, level: float, size: float) -> bool:
    """Tell whether a collision is with something else than the body itself, or the ground at some level."""
    return hit.obstacle is not None and bool(abs(hit.where[2] - level) > ON_GROUND_HEIGHT * size)


def _sole_levels(body: Body, frames: Floats) -> Floats:
    """Return the height in the world of the lowest skin of each foot. An ankle stands in for a foot that has none."""
    skins = (body.skin(frames[None], np.flatnonzero(np.isin(body.probe_joints, whole_foot(foot)))) for foot in FEET)
    return np.array([skin[..., 2].min(initial=frames[foot, 2, 3]) for foot, skin in zip(FEET, skins, strict=True)])


def _ground_level(scene: PlanningScene, rest: Floats) -> float:
    """Return the height of the ground under the pelvis, or else that of the rest pose's soles."""
    pelvis, size = scene.frames[0, :, 3], scene.body.skeleton.size
    hit = ground_hits(scene.world.at(0).tree, pelvis, pelvis - 1e3 * Z, size)
    return float(hit.point[0, 2] if hit.found[0] else _sole_levels(scene.body, rest).min())


def _require_a_way_up(scene: PlanningScene, rest: Floats, heights: Floats, level: float) -> None:
    """Refuse a pose from which two steps or a landing cannot lead to standing. `heights` are those of its soles."""
    frames, size, now = scene.frames, scene.body.skeleton.size, scene.world.at(0)
    space = build_space(scene.body, scene.limits, frames, now.tree)
    is_seated = space.is_seated
    if is_seated and level > _sole_levels(scene.body, rest).min() + MIN_SEAT_HEIGHT * size:
        raise PlanError("start_blocked", "The character is on a seat.")
    if is_seated or angle_between(frames[0, :, 2], Z) > MAX_LEAN:
        raise NoWayUp("is lying, tumbling or sitting with no seat")
    if heights.min() < -MAX_SUNK * size:
        raise NoWayUp("reaches under the ground")
    if hit := blocked_start(space, now, SOLES):
        if _is_with_furniture(hit, level, size):
            raise PlanError("start_blocked", f"The {hit.part} is inside {hit.struck}.", hit.where)
        raise NoWayUp("reaches under the ground")
    if heights.min() > MAX_DROP * size:
        raise NoWayUp("is too high above the ground to land")
    if length(pelvis_velocity(scene)[:2]) > MAX_SPEED * size**0.5:
        raise NoWayUp("moves too fast to stop")


def _stances(scene: PlanningScene, rest: Floats, heights: Floats, level: float, progress: Progress) -> list[Floats]:
    """Return the relaxed poses in which to end, the best first.

    One is where the pelvis would come to rest by itself. The others each leave a standing foot where it is.
    """
    frames, size = scene.frames, scene.body.skeleton.size
    upright, heading = _upright(scene, rest, level), float(yaw_of_matrix(frames[0]))
    ahead = STOPPING_TIME * size**0.5 + flight_time(scene, upright, heights)
    stop = frames[0, :, 3] + ahead * pelvis_velocity(scene)
    placed = [(STEP_COST * size, _placed(upright, upright[0, :, 3], stop, heading))]
    for foot in (foot for foot, height in zip(FEET, heights, strict=True) if height < ON_GROUND_HEIGHT * size):
        own = float(yaw_of_matrix(frames[foot, :, :3] @ upright[foot, :, :3].T))
        ours, theirs = sole_points(scene.body, np.array([upright, frames]), foot)
        ours, theirs = ours[theirs[:, 2].argmin()], theirs[theirs[:, 2].argmin()]
        pose = _placed(upright, ours, theirs, heading + float(np.clip(wrapped(own - heading), -MAX_PIVOT, MAX_PIVOT)))
        placed.append((float(length((pose[0, :, 3] - stop)[:2])), pose))
    stances = []
    for _, pose in sorted(placed, key=lambda pair: pair[0]):
        with unless_refused():
            standing = replace(scene, frames=pose, previous=None, at_rest=True)
            stances.append(starting_space(standing, progress).start_frames)
    return stances


def _upright(scene: PlanningScene, rest: Floats, level: float) -> Floats:
    """Return the `rest` pose, upright and facing -Y, with its soles at some level."""
    frames = rotations.compose(rotations.inverse(rest[0]), rest)
    frames[:, 2, 3] += level - _sole_levels(scene.body, frames).min()
    return frames


def _placed(pose: Floats, own: Floats, point: Floats, yaw: float) -> Floats:
    """Return a pose turned by a yaw, and moved along the ground so that its `own` point is over another."""
    turn = yaw_matrix(yaw)
    return rotations.compose(rotations.frame(turn, (point - turn @ own) * (1, 1, 0)), pose)
