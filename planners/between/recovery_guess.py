"""Guess a motion from the middle of some action into a stance, with its momentum and its fall, but with no steps."""

import math
from typing import NamedTuple

import numpy as np

from ..arrays import Floats
from ..body.dynamics import GRAVITY
from ..body.leg_ik import put_foot
from ..body.stance import FEET, whole_leg
from ..editing.footfalls import ON_GROUND_HEIGHT
from ..geometry import rotations
from ..geometry.rotations import Z, angle_between, length, transposed
from ..manipulation.planning_scene import PlanningScene
from ..motion import timing
from ..motion.motion import Motion
from .footwork import with_feet_at

MIN_FLIGHT_TIME = 0.2  # seconds in which the feet can be brought under the body (tuned)
LANDING_BEND = 0.02  # metres in an adult by which the pelvis is lower than in standing as the feet land (tuned)
MIN_TIME = 1.0  # seconds in an adult, which leaves time for a step of each foot (tuned)
LANDING_SHARE = 0.5  # of the time, by which a lifted foot is down (tuned)
MAX_SWING = 0.1  # metres in an adult that a lifted foot swings on before it comes back (tuned)
GIVE_TIME = 0.3  # seconds in an adult in which the knees give (tuned)
KNEE_GIVE = 0.06  # metres in an adult by which the pelvis sinks while the feet are rearranged (tuned)
MAX_FOLLOW_THROUGH = 0.3  # radians that a joint goes on turning before it comes back (tuned)


class RecoveryManner(NamedTuple):
    """How a recovery is made."""

    slower: float  # a factor on its natural duration
    follow_through: float  # the share of the joints' momentum that is carried on


def pelvis_velocity(scene: PlanningScene) -> Floats:
    """Return the velocity with which the pelvis starts, in m/s."""
    velocity: Floats = _velocities(scene)[0]
    return velocity


def _velocities(scene: PlanningScene) -> Floats:
    before = scene.frames if scene.previous is None else scene.previous
    return (scene.frames - before)[..., 3] / scene.interval


def flight_time(scene: PlanningScene, stance: Floats, heights: Floats) -> float:
    """Return the seconds until the soles land from some heights above the ground, or 0 if one of them stands."""
    size, rising = scene.body.skeleton.size, pelvis_velocity(scene)[2]
    if heights.min() < ON_GROUND_HEIGHT * size:
        return 0.0
    fall = max(heights.min(), scene.frames[0, 2, 3] - stance[0, 2, 3] + LANDING_BEND * size)
    return float(max((rising + math.sqrt(rising**2 + 2 * GRAVITY * fall)) / GRAVITY, MIN_FLIGHT_TIME * size**0.5))


def blend_shares(keys: int) -> Floats:
    """Return for each key of a recovery how far the joints have gone from the start pose to the stance."""
    return timing.REST_TO_REST.covered(np.linspace(0, 1, keys))


def guessed_recovery(scene: PlanningScene, stance: Floats, heights: Floats, manner: RecoveryManner) -> Floats:
    """Return (keys, joints, 3, 4) frames from the start pose into a stance.

    `heights` are those of the two soles above the ground at the start.
    """
    skeleton, flight = scene.body.skeleton, flight_time(scene, stance, heights)
    travel = length((stance - scene.frames)[..., 3])
    natural = timing.natural_duration(travel.max(), travel[0], skeleton.size)
    seconds = flight + manner.slower * max(natural, MIN_TIME * skeleton.size**0.5)
    times = np.arange(math.ceil(seconds / scene.interval) + 1) * scene.interval

    first, last = Motion(np.array([scene.frames, stance]), skeleton.parents, scene.interval).local()
    local = _between(first, last, blend_shares(len(times)))
    local[..., :3] = local[..., :3] @ rotations.from_vector(manner.follow_through * _follow_through(scene, times))
    local[:, 0, :, 3] = _pelvis_path(scene, stance, heights, times)
    frames = Motion.from_local(local, skeleton.parents, scene.interval).frames
    if flight:
        fallen = local[:, 0, :, 3] - first[0, :, 3]
        landing = np.array([np.interp(flight, times, column) for column in fallen.T])
        under_the_pelvis = rotations.frame(stance[FEET, :, :3], stance[FEET, :, 3] - landing)
        feet = _between(scene.frames[FEET], under_the_pelvis, timing.minimum_jerk(times / flight))
        feet[..., 3] += np.where(times[:, None] < flight, fallen, landing)[:, None]
        for side, foot in enumerate(FEET):
            frames[1:-1, whole_leg(foot)] = put_foot(frames[1:-1, whole_leg(foot)], feet[1:-1, side])
    elif heights.max() >= ON_GROUND_HEIGHT * skeleton.size:
        foot, early = FEET[heights.argmax()], LANDING_SHARE * times[-1]
        places = _between(scene.frames[[foot]], stance[[foot]], timing.minimum_jerk(times / early))[:, 0]
        velocity, room = _velocities(scene)[foot] * (1, 1, 0), MAX_SWING * skeleton.size
        places[..., 3] += np.outer(timing.carry_over(times), velocity * _share_within(velocity, room, times))
        frames = with_feet_at(frames, {foot: places}, skeleton.size, scene.interval)
    return frames


def _share_within(speeds: Floats, room: Floats | float, times: Floats) -> Floats:
    """Return the share of each of some velocities that can be carried over without going further than some room."""
    return np.minimum(room / np.maximum(length(speeds) * timing.carry_over(times).max(), 1e-9), 1)


def _between(first: Floats, last: Floats, shares: Floats) -> Floats:
    """Return the (shares, n, 3, 4) frames that lie some shares of the way between two sets of n frames."""
    shares = shares[:, None, None]
    turns = rotations.from_vector(shares * rotations.to_vector(transposed(first[..., :3]) @ last[..., :3]))
    return rotations.frame(first[..., :3] @ turns, first[..., 3] + shares * (last - first)[..., 3])


def _follow_through(scene: PlanningScene, times: Floats) -> Floats:
    """Return the (times, joints, 3) rotation vectors that the joints' momentum adds as it dies away."""
    skeleton, frames = scene.body.skeleton, scene.frames
    poses = np.array([frames if scene.previous is None else scene.previous, frames])
    before, now = Motion(poses, skeleton.parents, scene.interval).local()[..., :3]
    spins, carried = rotations.to_vector(transposed(before) @ now) / scene.interval, timing.carry_over(times)
    room = np.full(len(frames), MAX_FOLLOW_THROUGH)
    for hinge in (*skeleton.named("shin"), *skeleton.named("forearm")):  # which must not go past straight
        room[hinge] = min(room[hinge], float(angle_between(frames[hinge, :, 2], frames[skeleton.parents[hinge], :, 2])))
    shares = _share_within(spins, room, times)
    added: Floats = carried[:, None, None] * shares[:, None] * spins
    return added


def _pelvis_path(scene: PlanningScene, stance: Floats, heights: Floats, times: Floats) -> Floats:
    """Return the pelvis' (times, 3) places. It falls freely until the feet land, and then the legs absorb its speed."""
    flight, velocity = flight_time(scene, stance, heights), pelvis_velocity(scene)
    falling = np.minimum(times, flight)[:, None]
    fallen = scene.frames[0, :, 3] + velocity * falling - GRAVITY / 2 * falling * falling * Z
    since = times - falling[:, 0]
    shares, rest = timing.minimum_jerk(since / since[-1]), stance[0, :, 3] - fallen[-1]
    path: Floats = fallen + np.outer(shares, rest) + np.outer(timing.carry_over(since), velocity - GRAVITY * flight * Z)
    if not flight:  # the knees straighten last, as straight legs would not reach feet that are still apart
        size = scene.body.skeleton.size
        giving = 1 - np.cos(np.pi * np.minimum(times / (GIVE_TIME * size**0.5), 1))
        path[:, 2] -= (1 - shares) * (shares * max(rest[2], 0) + KNEE_GIVE * size * giving / 2)
    return path
