"""Verify a motion: check its keys as Blender will play them, against the world as it is at each moment."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..body.collision import GAP_SLOPE, Proximities
from ..body.contacts import planted_joints
from ..body.kinematics import THIGHS, UPPER_BODY
from ..body.space import SOLE_GIVE, BodySpace
from ..body.stance import SOLES
from ..geometry import queries, rotations
from ..geometry.rotations import length
from ..geometry.world import Scenery, World, overlap
from ..progress import Progress
from .collision_report import Collision as Collision
from .motion import Motion
from .slips import first_slip

CHECK_SPACING = 0.016  # metres in an adult: the furthest that a joint moves between two checks (tuned)
LEG_SPACING_FACTOR = 2  # times that spacing for a walking leg, whose spheres are far thicker than a finger's (tuned)
MOVER_SPACING = 0.05  # metres in an adult for a mover; a trunk is thicker, so nothing passes through one unseen (tuned)
OVERLAP = 0.003  # metres in an adult that a sphere may overlap the scenery, as it is wider than the skin (tuned)
SELF_OVERLAP = 0.005  # metres in an adult that two of the body's spheres may overlap (tuned)
# Metres in an adult from where a sphere rests inside something, within which only its skin is judged (tuned).
LEAVING_DISTANCE = 0.025
BULGE = 0.02  # metres in an adult that bending may push the skin out of its spheres (tuned)
SKIN_DEPTH = 0.0025  # metres in an adult that the skin may sink into the scenery (tuned)
RESTING_DEPTH = 0.012  # metres in an adult that the skin of a start pose may be sunk (tuned)
SOLE_DEPTH = 0.03  # the same for feet and shins (tuned)
SEAT_DEPTH = 0.05  # the same for the pelvis and the thighs of a seated body (tuned)
LOAD_DEPTH = 0.035  # the same for a prop as it is picked up, since it may have been placed by eye (tuned)
WALKING_DEPTH = 0.004  # metres in an adult that the skin of a walking foot may sink (tuned)
GROUND_SLOPE = np.radians(40)  # a steeper surface is no ground for a thick shin or a low belly to sink into (tuned)
FIRST_STEP = 0.3  # metres in an adult after which a foot has left whatever it started in (tuned)
MOST_PARTS = 32  # the most parts into which the interval between two keys is divided (tuned)
KEYS_PER_BATCH = 45  # keys that are checked at once (tuned)


def blocked_start(space: BodySpace, scenery: Scenery, ignored: Sequence[int] = ()) -> Collision | None:
    """Return where the start pose is deeper in the scenery than resting on it explains, or None.

    The `ignored` joints are not checked.
    """
    body = space.body
    allowed = np.where(planted_joints(space.contacts, len(space.start_frames)), SEAT_DEPTH, RESTING_DEPTH)
    allowed[[*SOLES, *(thigh + 1 for thigh in THIGHS)]] = SOLE_DEPTH
    allowed[list(ignored)] = np.inf
    touching = body.spheres.links[
        (space.allowed_contacts.resting_gaps[0, :, 3] < BULGE * space.size) & body.spheres.is_leaf, 0
    ]
    probes = np.flatnonzero(np.isin(body.probe_joints, touching))
    allowed = space.size * allowed[body.probe_joints]
    of_loads = slice(len(body.bare.probe_joints), None)
    allowed[of_loads] = np.maximum(allowed[of_loads], LOAD_DEPTH * space.size)
    return _deepest(space, scenery, space.start_frames[None], np.zeros(1), probes, allowed)


def _deepest(
    space: BodySpace,
    scenery: Scenery,
    frames: Floats,
    times: Floats,
    probes: Ints,
    allowed: Floats,
    ground_give: float = 0.0,
) -> Collision | None:
    """Return the worst skin sample of the first pose in which any is deeper than `allowed`, or None.

    `allowed` has a depth for every probe of the body, and `probes` are the indices of those to check. A sample may be
    `ground_give` metres deeper in a surface that is level enough to stand on.
    """
    depths, hits = space.body.skin_depths(scenery.tree, frames, probes, allowed[probes].min(initial=1))
    excess = depths - allowed[probes]
    if ground_give:
        slopes = np.abs(queries.normals(scenery.tree.triangles[hits.triangle])[:, 2])
        excess[depths > 0] -= ground_give * (slopes > np.cos(GROUND_SLOPE))
    if not (excess > 0).any():
        return None
    pose = int((excess > 0).any(axis=1).argmax())
    probe, shapes = int(excess[pose].argmax()), space.body.shapes
    sphere = shapes.probe_spheres[probes[probe]]
    hit = np.count_nonzero(depths.ravel()[: pose * len(probes) + probe])
    joint = int(shapes.joints[sphere])
    name = scenery.name_of(hits.triangle[hit])
    part = space.body.part(joint, shapes.spheres[sphere, :3])
    return Collision(float(times[pose]), joint, part, name, depths[pose, probe], hits.point[hit])


def first_collision(space: BodySpace, world: World, motion: Motion, progress: Progress) -> Collision | None:
    """Return a collision of a motion that begins in the space's start pose, or None if the motion is clear.

    The static scenery and the body itself are checked first, in order of time, and then the movers. So a collision
    with a mover may come earlier than the one that is returned.
    """
    if slip := first_slip(space.body.skeleton, motion):
        return slip
    static_space = space if space.tree is world.static.tree else space.with_scenery(world.static.tree)
    for first in range(0, max(len(motion.frames) - 1, 1), KEYS_PER_BATCH):
        progress.tick()
        batch = Motion(motion.frames[first : first + KEYS_PER_BATCH + 1], motion.parents, motion.interval)
        travel = length(np.diff(batch.frames[..., 3], axis=0))
        if space.takes_steps:
            travel[:, 1:UPPER_BODY] /= LEG_SPACING_FACTOR
        parts = _parts(travel.max(initial=0) / (CHECK_SPACING * space.size))
        dense = batch.subdivided(parts)
        times = first * motion.interval + np.arange(len(dense.frames)) * dense.interval
        if found := _check_poses(static_space, world.static, dense.frames, times, parts // 2, progress):
            return found
    if not world.movers:
        return None
    # What a mover touches at the start is resting contact too, such as a lift's floor under the feet.
    resting = space.with_scenery(world.moving_at(0).tree)
    for time, frames, scenery in _encounters(space, world, motion):
        progress.tick()
        found = _check_poses(
            replace(resting, tree=scenery.tree), scenery, frames[None], np.array([time]), 1, progress, resting
        )
        if found:
            return found
    return None


def _parts(wanted: float) -> int:
    """Return the even number of parts, up to `MOST_PARTS`, into which to divide an interval."""
    return min(2 * max(1, math.ceil(wanted / 2)), MOST_PARTS)


def _encounters(space: BodySpace, world: World, motion: Motion) -> Iterator[tuple[float, Floats, Scenery]]:
    """Yield each moment at which a mover is near the body: the time, the pose, and the movers' triangles near it."""
    spheres, links, _ = space.body.spheres
    for key in range(len(motion.frames) - 1):
        pair = Motion(motion.frames[key : key + 2], motion.parents, motion.interval)
        centres = rotations.transform(pair.frames[:, links[:, 0]], spheres[:, :3])
        radii = spheres[:, 3:4] + BULGE
        region = np.array([(centres - radii).min(axis=(0, 1)), (centres + radii).max(axis=(0, 1))])
        index = world.index_of((key + 0.5) * motion.interval)[0]
        near = [mover for mover in world.movers if overlap(mover.swept_bounds(index), region)]
        if near:
            for_body = length(np.diff(pair.frames[..., 3], axis=0)).max() / CHECK_SPACING
            parts = _parts(max(for_body, *(mover.travel(index) / MOVER_SPACING for mover in near)) / space.size)
            for part, frames in enumerate(pair.subdivided(parts).frames[1:], 1):
                time = (key + part / parts) * motion.interval
                yield time, frames, world.moving_at(time, region)


def _check_poses(
    space: BodySpace,
    scenery: Scenery,
    frames: Floats,
    times: Floats,
    skin_every: int,
    progress: Progress,
    at_start: BodySpace | None = None,
) -> Collision | None:
    """Return a collision of some poses with one scenery or with the body itself, or None.

    The spheres are checked in every pose. The skin is then checked in every `skin_every`-th pose, at the joints whose
    spheres come near the scenery. For movers, `at_start` is the space among them as they are at time zero.
    """
    body, size = space.body, space.size
    proximities = space.proximities(frames[:, None], BULGE, 0.0)
    overlaps = size * np.where(proximities.is_self, SELF_OVERLAP, OVERLAP)
    excess = np.minimum(proximities.required_gap, 0) - proximities.gap - overlaps
    # A thin finger may rest with a sphere's centre past a surface, and then seems to go deeper as it comes out.
    resting_gap = space.allowed_contacts.resting_gaps[:, proximities.node, 3].min(axis=0)
    is_leaving = proximities.required_gap - resting_gap < GAP_SLOPE * LEAVING_DISTANCE * size
    excess[~proximities.is_self & (resting_gap < -OVERLAP * size) & is_leaving] = 0
    if space.takes_steps:
        excess[~proximities.is_self & np.isin(body.spheres.links[proximities.node, 0], SOLES + body.low_joints)] = 0
    if (excess > 0).any():
        first = int(np.argmax(excess > 0))
        pose = proximities.pose[first]
        return collision_at(space, scenery, proximities, first, frames[pose], times[pose])

    near: Bools = np.zeros(frames.shape[:2], bool)
    near[proximities.pose[~proximities.is_self], body.spheres.links[proximities.node[~proximities.is_self], 0]] = True
    # Planted feet were not scanned, so wherever they have moved all the same, their skin is checked.
    feet = [foot for foot in SOLES if space.allowed_contacts.unchecked[foot]]
    near[:, feet] = length(frames[..., 3][:, feet] - space.start_frames[feet, :, 3]) > CHECK_SPACING * size
    near_probes = np.flatnonzero(near.sum(axis=0)[body.probe_joints])
    allowed = np.full(frames.shape[1], SKIN_DEPTH * size)
    allowed[SOLES] = size * (WALKING_DEPTH if space.takes_steps else SOLE_DEPTH)
    # A part that rests a little inside something shifts as it leaves, so any of its skin may be as deep.
    start_depths = np.zeros(frames.shape[1])
    depths = body.skin_depths((at_start or space).tree, space.resting, near_probes)[0]
    np.maximum.at(start_depths, body.probe_joints[near_probes], depths.max(axis=0))
    allowed = np.tile(allowed + start_depths, (len(frames), 1))
    if space.takes_steps and at_start is None:
        allowed[:, SOLES] = _walking_depths(space, frames, start_depths[SOLES])
    near[np.arange(len(frames)) % skin_every > 0] = False
    found = []
    for joint in np.flatnonzero(near.any(axis=0)):
        progress.tick()
        probes = np.flatnonzero(body.probe_joints == joint)
        give = (SOLE_GIVE - SKIN_DEPTH) * size * (joint in body.low_joints)
        for depth in np.unique(allowed[near[:, joint], joint]):
            poses = np.flatnonzero(near[:, joint] & (allowed[:, joint] == depth))
            limits = np.full(len(body.probe_joints), depth)
            found.append(_deepest(space, scenery, frames[poses], times[poses], probes, limits, give))
    return min(filter(None, found), key=lambda hit: (hit.time, -hit.depth), default=None)


def _walking_depths(space: BodySpace, frames: Floats, start_depths: Floats) -> Floats:
    """Return the (poses, soles) depths that are allowed to a walking body's feet and toes.

    A sole that starts sunk by `start_depths` may be that much deeper, but only near where it starts.
    """
    size = space.size
    moves = frames[:, SOLES][..., 3] - space.start_frames[SOLES, :, 3]
    depths = WALKING_DEPTH * size + start_depths * (length(moves) < FIRST_STEP * size)
    # A buried toe measures as shallow, and so seems to go deeper as it comes straight up.
    is_sunk = np.tile(start_depths.reshape(2, 2).max(axis=0) > SKIN_DEPTH * size, 2)  # the foot, or its toes
    rises = (length(moves[..., :2]) < CHECK_SPACING * size) & (moves[..., 2] > 0) & (moves[..., 2] < SOLE_DEPTH * size)
    return np.where(is_sunk & rises, np.maximum(depths, SOLE_DEPTH * size), depths)


def collision_at(
    space: BodySpace, scenery: Scenery, proximities: Proximities, index: int, frames: Floats, time: float = 0.0
) -> Collision:
    """Describe the proximity with some index as a `Collision`, given the (joints, 3, 4) pose that has it."""
    spheres, links, _ = space.body.spheres
    node, gap = proximities.node[index], proximities.gap[index]
    centre = rotations.transform(frames[links[node, 0]], spheres[node, :3])
    where = centre - proximities.normal[index] * (spheres[node, 3] + gap)
    name = None if proximities.is_self[index] else scenery.name_of(proximities.other[index])
    joint = int(links[node, 0])
    return Collision(float(time), joint, space.body.part(joint, spheres[node, :3]), name, float(-gap), where)
