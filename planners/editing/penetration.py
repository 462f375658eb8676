"""Find where a motion's skin goes into the scene or into itself. Resting on something is no fault."""

from collections.abc import Iterator
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..body.body import Body
from ..body.load import Load
from ..body.stance import FEET, SOLES
from ..geometry import queries, rotations
from ..geometry.rotations import length, unit
from ..geometry.world import Scenery
from ..motion.verify import KEYS_PER_BATCH, SEAT_DEPTH, SOLE_DEPTH
from ..progress import Progress
from .motion_in_scene import PENETRATION, SELF_PENETRATION, Fault, MotionInScene
from .proximity_query import ProximityQuery

ALLOWED_DEPTH = 0.004  # metres in an adult that skin may go into anything (tuned)
BULGE = 0.008  # metres in an adult that a sphere may be from a surface while its skin is too deep in it (tuned)
RESTING_DEPTH = 0.01  # metres in an adult that a part may lie in something if it lies still (tuned)
TRUNK_RESTING_DEPTHS = {"hips": 0.025, "spine": 0.025}  # the same, for the trunk (tuned)
SUPPORTED_DEPTHS = {"hips": SEAT_DEPTH, "thigh": SEAT_DEPTH, "shin": SOLE_DEPTH}  # the same, on a level support
SELF_DEPTH = 0.018  # metres in an adult by which the spheres of two parts may overlap, since flesh gives (tuned)
ARMPIT_DEPTH = 0.045  # the same for an upper arm, which lies in the side of the chest when it hangs (tuned)
SKINLESS_DEPTH = 0.085  # the same for a rig with no skin, whose spheres are guesses (tuned)
RESTING_SPEED = 0.15  # m/s in an adult under which a part lies still (tuned)
LEVEL_NORMAL = 0.7  # the least Z of the unit normal of a level surface (tuned)
BRIDGED_KEYS = 3  # keys that may be clear in the middle of one fault (tuned)


class _Hit(NamedTuple):
    """One penetration at one moment. Its fields mean what a `Fault`'s do."""

    key: float
    joint: int
    depth: float
    where: Floats
    obstacle: str | None
    other: int = -1
    is_level: bool = False  # whether the surface that is hit is level
    prop: str | None = None


def penetrations(motion: MotionInScene, first: int, last: int, joints: Bools, progress: Progress) -> list[Fault]:
    """Return the collisions of some joints and the props in them, on and between two keys, in order of time.

    `joints` is a mask. There is one fault for each time that a limb or a prop strikes one thing. Intended contacts are
    left out.
    """
    hits: list[_Hit] = []
    for proximity in _proximity_queries(motion, first, last, joints):
        progress.tick()
        keys = proximity.moments
        frames = motion.at(proximity.moments)
        found = list(
            _self_hits(proximity, keys[:: proximity.subdivisions // 2], frames[:: proximity.subdivisions // 2])
        )
        for poses, scenery in proximity.sceneries(keys):
            found += _scenery_hits(proximity, scenery, keys[poses], frames[poses]) if scenery.obstacles else ()
        hits += _without_intended(motion, found, proximity.first, proximity.last)

    def parties(hit: _Hit) -> tuple[str, ...]:
        """Return the limb, the obstacle, the other limb and the prop of a hit, by which hits are grouped."""
        return (
            motion.limbs[hit.joint],
            hit.obstacle or "",
            motion.limbs[hit.other] if hit.other >= 0 else "",
            hit.prop or "",
        )

    faults = []
    for _, group in groupby(sorted(hits, key=lambda hit: (parties(hit), hit.key)), parties):
        alike = list(group)
        starts = [0, *(np.flatnonzero(np.diff([hit.key for hit in alike]) > BRIDGED_KEYS + 1) + 1).tolist()]
        for run in (alike[a:b] for a, b in zip(starts, [*starts[1:], len(alike)], strict=True)):
            if not _is_resting(motion, run):
                worst = max(run, key=lambda hit: hit.depth)
                span = (int(run[0].key), int(np.ceil(run[-1].key)))
                kind = SELF_PENETRATION if worst.obstacle is None else PENETRATION
                key, joint, depth, where, obstacle, other, _, prop = worst
                faults.append(Fault(kind, *span, round(key), joint, depth, where, obstacle, other, prop))
    return sorted(faults, key=lambda fault: fault.first)


def _proximity_queries(motion: MotionInScene, first: int, last: int, joints: Bools) -> Iterator[ProximityQuery]:
    """Yield a query for each short stretch between two keys, with the loads that the body has then."""
    holds = [one for one in motion.hold_intervals if one.first <= last and one.last >= first]
    ends = {key for one in holds for key in (one.first, one.last) if first < key < last}
    for start, end in pairwise([*sorted({first, *range(first, last, KEYS_PER_BATCH), *ends}), last]):
        hold = next((one for one in holds if one.first <= start and end <= one.last), None)
        yield ProximityQuery(motion.with_loads_of(hold) if hold else motion, start, end, joints)


def _load_at(body: Body, joint: int) -> Load | None:
    """Return the load that is attached to a joint, if there is one."""
    return next((load for load in body.loads if body.skeleton.index[f"hand.{load.sides[0]}"] == joint), None)


def _self_hits(proximity: ProximityQuery, keys: Floats, frames: Floats) -> Iterator[_Hit]:
    """Yield the overlaps of the body's spheres with each other in some poses."""
    motion = proximity.motion
    depth = motion.size * (SKINLESS_DEPTH if motion.is_skinless else SELF_DEPTH)
    near = proximity.self_contacts(frames, -depth)
    spheres = motion.body.spheres.spheres
    is_armpit = np.isin(near.joint, motion.body.skeleton.named("upper_arm")) & (motion.limbs[near.other] != "head")
    near = near.only(~is_armpit | (near.gap < -ARMPIT_DEPTH * motion.size))
    places = rotations.transform(frames[near.pose, near.joint], spheres[near.node, :3])
    are_loads = near.node >= len(motion.body.bare.spheres.links)
    for pose, joint, other, gap, place, is_load in zip(
        near.pose, near.joint, near.other, near.gap, places, are_loads, strict=True
    ):
        load = _load_at(motion.body, joint) if is_load else None
        if not (load and motion.limbs[other] in [f"arm.{side}" for side in load.sides]):  # it may lie on its own arm
            yield _Hit(
                float(keys[pose]), int(joint), float(-gap), place, None, int(other), False, load.name if load else None
            )


def _scenery_hits(proximity: ProximityQuery, scenery: Scenery, keys: Floats, frames: Floats) -> Iterator[_Hit]:
    """Yield the penetrations of some poses into scenery. The spheres find what is near, and the skin decides."""
    body = proximity.motion.body
    size = proximity.motion.size
    tree = scenery.tree
    near = proximity.scenery_contacts(scenery, frames, BULGE * size)
    near = near.only(_is_suspect(near.joint, near.gap / size, near.normal))
    # Between half frames, the skin is only tested for contacts that are too brief to show on either half frame.
    halves = 2 * keys[near.pose]
    count = len(proximity.joints)
    before, after = (rounded(halves) * count + near.joint for rounded in (np.floor, np.ceil))
    seen = before[before == after]
    near = near.only((before == after) | (~np.isin(before, seen) & ~np.isin(after, seen)))
    of_loads = np.arange(len(body.shapes.joints)) >= len(body.bare.shapes.joints)
    parts: list[tuple[int, Load | None]] = [(joint, None) for joint in np.unique(near.joint).tolist()]
    parts += [(joint, load) for joint, _ in parts if (load := _load_at(body, joint))]
    for joint, load in parts:
        poses = np.unique(near.pose[near.joint == joint])
        if not len(spheres := np.flatnonzero((body.shapes.joints == joint) & (of_loads == bool(load)))):
            continue
        if load:
            yield from _load_crossings(proximity.motion, scenery, keys[poses], frames[poses], load)
        centres = rotations.transform(frames[poses, joint, None], body.shapes.spheres[spheres, :3])
        radii = np.tile(body.shapes.spheres[spheres, 3], len(poses))
        hits = queries.nearest(tree, centres, radii.max() + BULGE * size)
        is_near = _is_suspect(joint, (hits.distance - radii) / size, unit(centres.reshape(-1, 3) - hits.point))
        probes = np.flatnonzero(np.isin(body.shapes.probe_spheres, np.tile(spheres, len(poses))[is_near & hits.found]))
        if body.skeleton.without_digits[joint] != joint:  # a digit's probes lie closer together than they need to
            probes = probes[::2]
        if not len(probes):
            continue
        depths, crossings = body.skin_depths(tree, frames[poses], probes, ALLOWED_DEPTH * size)
        own = poses[np.nonzero(depths)[0]]
        depths = depths[depths > 0]
        is_level = np.abs(queries.normals(tree.triangles[crossings.triangle])[:, 2]) > LEVEL_NORMAL
        is_sole = joint in SOLES or (joint + 1 in FEET and crossings.point[:, 2] < frames[own, joint + 1, 2, 3])
        deep = np.flatnonzero(depths > size * np.where(is_level & is_sole, SOLE_DEPTH, ALLOWED_DEPTH))
        deep = deep[np.argsort(-depths[deep], kind="stable")]
        deep = deep[np.unique(own[deep] * len(scenery.obstacles) + tree.owners[crossings.triangle[deep]], True)[1]]
        if not load:
            depths[deep] = np.maximum(
                depths[deep], _pierced_depths(proximity.motion, scenery, frames[own[deep]], joint)
            )
        for i in deep.tolist():
            name = scenery.name_of(crossings.triangle[i])
            where = crossings.point[i]
            prop = load.name if load else None
            yield _Hit(float(keys[own[i]]), joint, float(depths[i]), where, name, -1, bool(is_level[i]), prop)


def _load_crossings(
    motion: MotionInScene, scenery: Scenery, keys: Floats, frames: Floats, load: Load
) -> Iterator[_Hit]:
    """Yield the hits of a load that goes right through a surface, which the skin of a thin load does not show.

    The depth is that of the load's shorter end.
    """
    skeleton = motion.body.skeleton
    placed = load.frame(motion.body.skeleton, frames)
    joint = skeleton.index[f"hand.{load.sides[0]}"]
    ends = rotations.transform(placed[:, None, None], load.solid.spanning_segments)
    hits = queries.first_crossing(scenery.tree, ends[:, :, 0], ends[:, :, 1])
    found = np.flatnonzero(hits.found)
    poses = found // ends.shape[1]
    normals = queries.normals(scenery.tree.triangles[hits.triangle[found]])
    corners = rotations.transform(placed[poses, None], load.solid.hull.vertices) - hits.point[found, None]
    heights = (corners * normals[:, None]).sum(axis=2)
    depths = np.minimum(heights.max(axis=1), -heights.min(axis=1))
    for pose in np.unique(poses[depths > ALLOWED_DEPTH * motion.size]).tolist():
        worst = np.where(poses == pose, depths, 0).argmax()
        name = scenery.name_of(hits.triangle[found[worst]])
        where = hits.point[found[worst]]
        yield _Hit(float(keys[pose]), joint, float(depths[worst]), where, name, prop=load.name)


def _is_suspect(joints: Ints | int, gaps: Floats, normals: Floats) -> Bools:
    """Tell which spheres may have skin that is too deep, from their gaps in metres in an adult.

    A sole's skin does not bulge past its spheres.
    """
    of_sole = np.where(np.abs(normals[:, 2]) > LEVEL_NORMAL, BULGE - SOLE_DEPTH, -ALLOWED_DEPTH)
    return gaps < np.where(np.isin(joints, SOLES), of_sole, BULGE)


def _pierced_depths(motion: MotionInScene, scenery: Scenery, frames: Floats, joint: int) -> Floats:
    """Return how far the end of a bone is past a surface that the bone goes through, which its skin does not show."""
    children = np.flatnonzero(motion.body.skeleton.parents == joint)
    if not (len(children) and len(frames)):
        return np.zeros(len(frames))
    ends = frames[:, children[-1], :, 3]
    hits = queries.first_crossing(scenery.tree, frames[:, joint, :, 3], ends)
    return np.abs((queries.normals(scenery.tree.triangles[hits.triangle]) * (ends - hits.point)).sum(axis=1))


def _without_intended(motion: MotionInScene, hits: list[_Hit], first: int, last: int) -> list[_Hit]:
    """Return the hits between two keys that no intended contact covers."""
    intended = [contact for contact in motion.intended if contact.first <= last and contact.last >= first]
    if not (hits and intended):
        return hits
    keys, joints, depths, _, names, others, *_ = zip(*hits, strict=True)
    columns = np.array(keys), np.array(joints), np.array(names, object), np.array(others)
    is_intended = np.any(
        [contact.covers(*columns) & (np.array(depths) <= contact.depth) for contact in intended], axis=0
    )
    return [hit for hit, flag in zip(hits, is_intended, strict=True) if not flag]


def _is_resting(motion: MotionInScene, run: list[_Hit]) -> bool:
    """Tell whether a run of hits is no deeper than flesh and cushions give, and mostly lies still on what it hits."""
    names = motion.body.skeleton.names
    depths = TRUNK_RESTING_DEPTHS | (SUPPORTED_DEPTHS if any(hit.is_level for hit in run) else {})
    if run[0].obstacle is None or any(
        hit.depth > motion.size * depths.get(names[hit.joint].split(".")[0], RESTING_DEPTH) for hit in run
    ):
        return False
    speeds = [_relative_speed(motion, hit) for hit in run[:: 1 + len(run) // 9]]
    return bool(np.median(speeds) < RESTING_SPEED * motion.size**0.5)


def _relative_speed(motion: MotionInScene, hit: _Hit) -> float:
    """Return the speed in m/s of a hit's point on the body, relative to the obstacle."""
    key = min(int(hit.key), max(motion.last - 1, 0))
    before, after = motion.frames[[key, min(key + 1, motion.last)], hit.joint]
    move = rotations.transform(rotations.compose(after, rotations.inverse(before)), hit.where) - hit.where
    for mover in (mover for mover in motion.world.movers if mover.name == hit.obstacle):
        move -= mover.shift(motion.world.index_of((key + 0.5) * motion.interval)[0], hit.where)
    return float(length(move)) / motion.interval
