"""The last word on a motion: its keys as Blender will play them, against the world as it is at each moment."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..body.collision import SLOPE, Proximities
from ..body.kinematics import THIGHS, UPPER_BODY
from ..body.space import BodySpace
from ..body.stance import SOLES
from ..geometry import rotations
from ..geometry.rotations import length
from ..geometry.world import Scenery, World, overlap
from ..progress import Progress
from .motion import Motion

# Metres in an adult.
STRIDE = 0.016  # the furthest that a joint moves between two checks
LEG_STRIDES = 2  # of those for a leg that walks, whose spheres are thicker than a finger's by more than that
MOVER_STRIDE = 0.05  # a trunk is thicker than this, so nothing passes through one unseen
OVERLAP, SELF_OVERLAP = 0.003, 0.005  # that spheres may have, as they are wider than the skin
LEAVING = 0.025  # for this far from where a sphere rests inside something, only its skin is judged
BULGE = 0.02  # how far bending may push skin out of its spheres
SKIN_DEPTH = 0.0025
RESTING_DEPTH, SOLE_DEPTH, SEAT_DEPTH = 0.012, 0.03, 0.05  # that a start pose may have
LOAD_DEPTH = 0.035  # that a prop may have as it is picked up, since it may have been placed by eye
TREAD_DEPTH = 0.004  # of the skin of a foot that walks
FIRST_STEP = 0.3  # after which a foot has left what it started in
MOST_PARTS = 32
STRETCH = 45  # keys that are checked at once


@dataclass(frozen=True, eq=False)
class Collision:
    time: float
    joint: int
    part: str  # of the body, in words
    obstacle: str | None  # None for the body itself
    depth: float
    where: Floats

    @property
    def struck(self) -> str:
        return "the body" if self.obstacle is None else f"'{self.obstacle}'"

    @property
    def in_words(self) -> str:
        return f"the {self.part} would hit {self.struck}"


def blocked_start(space: BodySpace, scenery: Scenery, ignored: Sequence[int] = ()) -> Collision | None:
    """Where the start pose is deeper in the scenery than resting on it explains, but for some joints."""
    body = space.body
    allowed = np.where(space.allowed_contacts.planted, SEAT_DEPTH, RESTING_DEPTH)
    allowed[[*SOLES, *(thigh + 1 for thigh in THIGHS)]] = SOLE_DEPTH
    allowed[list(ignored)] = np.inf
    touching = body.spheres.links[
        (space.allowed_contacts.rests[0, :, 3] < BULGE * space.size) & body.spheres.is_leaf, 0
    ]
    probes = np.flatnonzero(np.isin(body.probe_joints, touching))
    allowed = space.size * allowed[body.probe_joints]
    of_loads = slice(len(body.bare.probe_joints), None)
    allowed[of_loads] = np.maximum(allowed[of_loads], LOAD_DEPTH * space.size)
    return _deepest(space, scenery, space.start_frames[None], np.zeros(1), probes, allowed)


def _deepest(
    space: BodySpace, scenery: Scenery, frames: Floats, times: Floats, probes: Ints, allowed: Floats
) -> Collision | None:
    """In the first of some poses that has any skin sample past its allowed depth, the one that is furthest past."""
    depths, hits = space.body.skin_depths(scenery.tree, frames, probes, allowed[probes].min(initial=1))
    excess = depths - allowed[probes]
    if not (excess > 0).any():
        return None
    pose = int((excess > 0).any(axis=1).argmax())
    probe, shapes = int(excess[pose].argmax()), space.body.shapes
    sphere, hit = shapes.probe_spheres[probes[probe]], np.count_nonzero(depths.ravel()[: pose * len(probes) + probe])
    joint, name = int(shapes.joints[sphere]), scenery.name_of(hits.triangle[hit])
    part = space.body.part(joint, shapes.spheres[sphere, :3])
    return Collision(float(times[pose]), joint, part, name, depths[pose, probe], hits.point[hit])


def first_collision(space: BodySpace, world: World, motion: Motion, progress: Progress) -> Collision | None:
    """Check a motion that begins at the space's start. Spheres find what is near, and the skin has the last say."""
    still = space if space.tree is world.static.tree else space.among(world.static.tree)
    for first in range(0, max(len(motion.frames) - 1, 1), STRETCH):
        progress.tick()
        stretch = replace(motion, frames=motion.frames[first : first + STRETCH + 1])
        travel = length(np.diff(stretch.frames[..., 3], axis=0))
        travel[:, 1:UPPER_BODY] /= LEG_STRIDES if space.treads else 1
        parts = _parts(travel.max(initial=0) / (STRIDE * space.size))
        dense = stretch.subdivided(parts)
        times = first * motion.interval + np.arange(len(dense.frames)) * dense.interval
        if found := _against(still, world.static, dense.frames, times, parts // 2, progress):
            return found
    if not world.movers:
        return None
    # What a mover touches at the start is resting contact too, such as a lift's floor under the feet.
    resting = space.among(world.moving_at(0).tree)
    for time, frames, scenery in _encounters(space, world, motion):
        progress.tick()
        found = _against(
            replace(resting, tree=scenery.tree), scenery, frames[None], np.array([time]), 1, progress, resting
        )
        if found:
            return found
    return None


def _parts(wanted: float) -> int:
    return min(2 * max(1, math.ceil(wanted / 2)), MOST_PARTS)


def _encounters(space: BodySpace, world: World, motion: Motion) -> Iterator[tuple[float, Floats, Scenery]]:
    """Each moment at which a mover is near the body: the time, the pose, and the movers' triangles near it."""
    spheres, links, _ = space.body.spheres
    for key in range(len(motion.frames) - 1):
        pair = Motion(motion.frames[key : key + 2], motion.parents, motion.interval)
        centres, radii = rotations.place(pair.frames[:, links[:, 0]], spheres[:, :3]), spheres[:, 3:4] + BULGE
        region = np.array([(centres - radii).min(axis=(0, 1)), (centres + radii).max(axis=(0, 1))])
        index = world.index_of((key + 0.5) * motion.interval)[0]
        near = [mover for mover in world.movers if overlap(mover.swept_bounds(index), region)]
        if near:
            own = length(np.diff(pair.frames[..., 3], axis=0)).max() / STRIDE
            parts = _parts(max(own, *(mover.travel(index) / MOVER_STRIDE for mover in near)) / space.size)
            for part, frames in enumerate(pair.subdivided(parts).frames[1:], 1):
                time = (key + part / parts) * motion.interval
                yield time, frames, world.moving_at(time, region)


def _against(
    space: BodySpace,
    scenery: Scenery,
    frames: Floats,
    times: Floats,
    skin_every: int,
    progress: Progress,
    at_start: BodySpace | None = None,
) -> Collision | None:
    body, size = space.body, space.size
    contacts = space.contacts(frames[:, None], BULGE, 0.0)
    excess = np.minimum(contacts.ease, 0) - contacts.gap - size * np.where(contacts.is_self, SELF_OVERLAP, OVERLAP)
    # A thin finger may rest with a sphere's centre past a surface, and then seems to go deeper as it comes out.
    lay = space.allowed_contacts.rests[:, contacts.node, 3].min(axis=0)
    excess[~contacts.is_self & (lay < -OVERLAP * size) & (contacts.ease - lay < SLOPE * LEAVING * size)] = 0
    if space.treads:
        excess[~contacts.is_self & np.isin(body.spheres.links[contacts.node, 0], SOLES)] = 0
    if (excess > 0).any():
        first = int(np.argmax(excess > 0))
        return collision_at(space, scenery, contacts, first, frames[contacts.pose[first]], times[contacts.pose[first]])

    near: Bools = np.zeros(frames.shape[:2], bool)
    near[contacts.pose[~contacts.is_self], body.spheres.links[contacts.node[~contacts.is_self], 0]] = True
    # Planted feet were not scanned, so wherever they have moved all the same, their skin is checked.
    feet = [foot for foot in SOLES if space.allowed_contacts.planted[foot]]
    near[:, feet] = length(frames[..., 3][:, feet] - space.start_frames[feet, :, 3]) > STRIDE * size
    watched = np.flatnonzero(near.sum(axis=0)[body.probe_joints])
    allowed = np.full(frames.shape[1], SKIN_DEPTH * size)
    allowed[SOLES] = size * (TREAD_DEPTH if space.treads else SOLE_DEPTH)
    # A part that rests a little inside something shifts as it leaves, so any of its skin may be as deep.
    lying, depths = np.zeros(frames.shape[1]), body.skin_depths((at_start or space).tree, space.resting, watched)[0]
    np.maximum.at(lying, body.probe_joints[watched], depths.max(axis=0))
    allowed = np.tile(allowed + lying, (len(frames), 1))
    if space.treads and at_start is None:
        allowed[:, SOLES] = _tread_depths(space, frames, lying[SOLES])
    near[np.arange(len(frames)) % skin_every > 0] = False
    found = []
    for joint in np.flatnonzero(near.any(axis=0)):
        progress.tick()
        probes = np.flatnonzero(body.probe_joints == joint)
        for depth in np.unique(allowed[near[:, joint], joint]):
            poses = np.flatnonzero(near[:, joint] & (allowed[:, joint] == depth))
            limits = np.full(len(body.probe_joints), depth)
            found.append(_deepest(space, scenery, frames[poses], times[poses], probes, limits))
    return min(filter(None, found), key=lambda hit: (hit.time, -hit.depth), default=None)


def _tread_depths(space: BodySpace, frames: Floats, lying: Floats) -> Floats:
    """(poses, soles): how deep a walker's feet may be, which were so deep at the start. That counts only there."""
    size, moves = space.size, frames[:, SOLES][..., 3] - space.start_frames[SOLES, :, 3]
    depths = TREAD_DEPTH * size + lying * (length(moves) < FIRST_STEP * size)
    # A buried toe measures as shallow, and so seems to go deeper as it comes straight up.
    is_sunk = np.tile(lying.reshape(2, 2).max(axis=0) > SKIN_DEPTH * size, 2)  # the foot, or its toes
    rises = (length(moves[..., :2]) < STRIDE * size) & (moves[..., 2] > 0) & (moves[..., 2] < SOLE_DEPTH * size)
    return np.where(is_sunk & rises, np.maximum(depths, SOLE_DEPTH * size), depths)


def collision_at(
    space: BodySpace, scenery: Scenery, contacts: Proximities, index: int, frames: Floats, time: float = 0.0
) -> Collision:
    """Describe one contact of a pose."""
    spheres, links, _ = space.body.spheres
    node, gap = contacts.node[index], contacts.gap[index]
    where = rotations.place(frames[links[node, 0]], spheres[node, :3]) - contacts.normal[index] * (
        spheres[node, 3] + gap
    )
    name = None if contacts.is_self[index] else scenery.name_of(contacts.other[index])
    joint = int(links[node, 0])
    return Collision(float(time), joint, space.body.part(joint, spheres[node, :3]), name, float(-gap), where)
