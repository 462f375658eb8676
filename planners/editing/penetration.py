"""Find where a clip's skin goes into the scene or into itself. Resting on something is no fault."""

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
from ..motion.verify import SEAT_DEPTH, SOLE_DEPTH, STRETCH
from ..progress import Progress
from .motion_in_scene import PENETRATION, SELF_PENETRATION, Fault, MotionInScene
from .proximity_query import ProximityQuery

# Metres in an adult.
DEPTH = 0.004  # that skin may go into anything
BULGE = 0.008  # how far from a surface a sphere may be while its skin is that deep in it
RESTING = {"hips": 0.025, "spine": 0.025}  # how deep a part may lie still in something, if not `RESTING_DEPTH`
BORNE = {"hips": SEAT_DEPTH, "thigh": SEAT_DEPTH, "shin": SOLE_DEPTH}  # and in something level, which bears it
RESTING_DEPTH = 0.01
# By which the spheres of two parts may overlap, since flesh gives. An arm that hangs lies in the side of the chest.
SELF_DEPTH, ARMPIT_DEPTH = 0.018, 0.045
GUESSED_DEPTH = 0.085  # in a body that only stands in for a skin

STILL = 0.15  # m/s in an adult
LEVEL = 0.7  # the least height of a surface's normal
BRIDGED = 3  # keys that may be clear in the midst of one fault


class _Hit(NamedTuple):
    key: float
    joint: int
    depth: float
    where: Floats
    obstacle: str | None
    other: int = -1
    is_level: bool = False
    prop: str | None = None


def penetrations(clip: MotionInScene, first: int, last: int, joints: Bools, progress: Progress) -> list[Fault]:
    """Return the collisions of some joints and the props in them, on and between some keys.

    There is one for each limb or prop and what it strikes, each time.
    """
    hits: list[_Hit] = []
    for lookout in _lookouts(clip, first, last, joints):
        progress.tick()
        keys, frames = lookout.moments, clip.at(lookout.moments)
        found = list(_in_itself(lookout, keys[:: lookout.parts // 2], frames[:: lookout.parts // 2]))
        for poses, scenery in lookout.sceneries(keys):
            found += _in_scenery(lookout, scenery, keys[poses], frames[poses]) if scenery.obstacles else ()
        hits += _unmeant(clip, found, lookout.first, lookout.last)

    def parties(hit: _Hit) -> tuple[str, ...]:
        return (
            clip.limbs[hit.joint],
            hit.obstacle or "",
            clip.limbs[hit.other] if hit.other >= 0 else "",
            hit.prop or "",
        )

    faults = []
    for _, group in groupby(sorted(hits, key=lambda hit: (parties(hit), hit.key)), parties):
        alike = list(group)
        starts = [0, *(np.flatnonzero(np.diff([hit.key for hit in alike]) > BRIDGED + 1) + 1).tolist()]
        for run in (alike[a:b] for a, b in zip(starts, [*starts[1:], len(alike)], strict=True)):
            if not _is_resting(clip, run):
                worst, span = max(run, key=lambda hit: hit.depth), (int(run[0].key), int(np.ceil(run[-1].key)))
                kind = SELF_PENETRATION if worst.obstacle is None else PENETRATION
                key, joint, depth, where, obstacle, other, _, prop = worst
                faults.append(Fault(kind, *span, round(key), joint, depth, where, obstacle, other, prop))
    return sorted(faults, key=lambda fault: fault.first)


def _lookouts(clip: MotionInScene, first: int, last: int, joints: Bools) -> Iterator[ProximityQuery]:
    """Yield one for each short stretch, with the loads that the body then has."""
    holdings = [one for one in clip.holdings if one.first <= last and one.last >= first]
    ends = {key for one in holdings for key in (one.first, one.last) if first < key < last}
    for start, end in pairwise([*sorted({first, *range(first, last, STRETCH), *ends}), last]):
        holding = next((one for one in holdings if one.first <= start and end <= one.last), None)
        yield ProximityQuery(clip.laden(holding) if holding else clip, start, end, joints)


def _load_at(body: Body, joint: int) -> Load | None:
    """Return the load that rides a joint, if any."""
    return next((load for load in body.loads if body.skeleton.index[f"hand.{load.sides[0]}"] == joint), None)


def _in_itself(lookout: ProximityQuery, keys: Floats, frames: Floats) -> Iterator[_Hit]:
    clip = lookout.clip
    depth = clip.size * (GUESSED_DEPTH if clip.is_guessed else SELF_DEPTH)
    near, spheres = lookout.itself(frames, -depth), clip.body.spheres.spheres
    is_armpit = np.isin(near.joint, clip.body.skeleton.named("upper_arm")) & (clip.limbs[near.other] != "head")
    near = near.only(~is_armpit | (near.gap < -ARMPIT_DEPTH * clip.size))
    places = rotations.place(frames[near.pose, near.joint], spheres[near.node, :3])
    are_loads = near.node >= len(clip.body.bare.spheres.links)
    for pose, joint, other, gap, place, is_load in zip(
        near.pose, near.joint, near.other, near.gap, places, are_loads, strict=True
    ):
        load = _load_at(clip.body, joint) if is_load else None
        if not (load and clip.limbs[other] in [f"arm.{side}" for side in load.sides]):  # it may lie on its own arm
            yield _Hit(
                float(keys[pose]), int(joint), float(-gap), place, None, int(other), False, load.name if load else None
            )


def _in_scenery(lookout: ProximityQuery, scenery: Scenery, keys: Floats, frames: Floats) -> Iterator[_Hit]:
    """Spheres find what is near, and the skin has the last say."""
    body, size, tree = lookout.clip.body, lookout.clip.size, scenery.tree
    near = lookout.against(scenery, frames, BULGE * size)
    near = near.only(_is_suspect(near.joint, near.gap / size, near.normal))
    # Between half frames, the skin is only looked at for what strikes too briefly to be near on either of them.
    halves, count = 2 * keys[near.pose], len(lookout.joints)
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
            yield from _run_through(lookout.clip, scenery, keys[poses], frames[poses], load)
        centres = rotations.place(frames[poses, joint, None], body.shapes.spheres[spheres, :3])
        radii = np.tile(body.shapes.spheres[spheres, 3], len(poses))
        hits = queries.nearest(tree, centres, radii.max() + BULGE * size)
        is_near = _is_suspect(joint, (hits.distance - radii) / size, unit(centres.reshape(-1, 3) - hits.point))
        probes = np.flatnonzero(np.isin(body.shapes.probe_spheres, np.tile(spheres, len(poses))[is_near & hits.found]))
        probes = probes[:: 1 + (body.skeleton.without_digits[joint] != joint)]  # a digit's lie closer than `DEPTH`
        if not len(probes):
            continue
        depths, crossings = body.skin_depths(tree, frames[poses], probes, DEPTH * size)
        own, depths = poses[np.nonzero(depths)[0]], depths[depths > 0]
        is_level = np.abs(queries.normals(tree.triangles[crossings.triangle])[:, 2]) > LEVEL
        is_sole = joint in SOLES or (joint + 1 in FEET and crossings.point[:, 2] < frames[own, joint + 1, 2, 3])
        deep = np.flatnonzero(depths > size * np.where(is_level & is_sole, SOLE_DEPTH, DEPTH))
        deep = deep[np.argsort(-depths[deep], kind="stable")]
        deep = deep[np.unique(own[deep] * len(scenery.obstacles) + tree.owners[crossings.triangle[deep]], True)[1]]
        if not load:
            depths[deep] = np.maximum(depths[deep], _pierced(lookout.clip, scenery, frames[own[deep]], joint))
        for i in deep.tolist():
            name, where, prop = scenery.name_of(crossings.triangle[i]), crossings.point[i], load.name if load else None
            yield _Hit(float(keys[own[i]]), joint, float(depths[i]), where, name, -1, bool(is_level[i]), prop)


def _run_through(clip: MotionInScene, scenery: Scenery, keys: Floats, frames: Floats, load: Load) -> Iterator[_Hit]:
    """Yield where a load goes right through a surface, which the skin of a thin one does not tell.

    The depth is that of its shorter end.
    """
    skeleton, placed = clip.body.skeleton, load.frame(clip.body.skeleton, frames)
    joint, ends = skeleton.index[f"hand.{load.sides[0]}"], rotations.place(placed[:, None, None], load.solid.struts)
    hits = queries.first_crossing(scenery.tree, ends[:, :, 0], ends[:, :, 1])
    found = np.flatnonzero(hits.found)
    poses, normals = found // ends.shape[1], queries.normals(scenery.tree.triangles[hits.triangle[found]])
    corners = rotations.place(placed[poses, None], load.solid.hull.vertices) - hits.point[found, None]
    heights = (corners * normals[:, None]).sum(axis=2)
    depths = np.minimum(heights.max(axis=1), -heights.min(axis=1))
    for pose in np.unique(poses[depths > DEPTH * clip.size]).tolist():
        worst = np.where(poses == pose, depths, 0).argmax()
        name, where = scenery.name_of(hits.triangle[found[worst]]), hits.point[found[worst]]
        yield _Hit(float(keys[pose]), joint, float(depths[worst]), where, name, prop=load.name)


def _is_suspect(joints: Ints | int, gaps: Floats, normals: Floats) -> Bools:
    """Whether spheres with some gaps, in an adult's metres, may have skin that is too deep. A foot's does not bulge."""
    of_sole = np.where(np.abs(normals[:, 2]) > LEVEL, BULGE - SOLE_DEPTH, -DEPTH)
    return gaps < np.where(np.isin(joints, SOLES), of_sole, BULGE)


def _pierced(clip: MotionInScene, scenery: Scenery, frames: Floats, joint: int) -> Floats:
    """How far the end of a bone is past a surface that it goes right through, which its skin does not tell."""
    children = np.flatnonzero(clip.body.skeleton.parents == joint)
    if not (len(children) and len(frames)):
        return np.zeros(len(frames))
    ends = frames[:, children[-1], :, 3]
    hits = queries.first_crossing(scenery.tree, frames[:, joint, :, 3], ends)
    return np.abs((queries.normals(scenery.tree.triangles[hits.triangle]) * (ends - hits.point)).sum(axis=1))


def _unmeant(clip: MotionInScene, hits: list[_Hit], first: int, last: int) -> list[_Hit]:
    touches = [touch for touch in clip.meant if touch.first <= last and touch.last >= first]
    if not (hits and touches):
        return hits
    keys, joints, depths, _, names, others, *_ = zip(*hits, strict=True)
    columns = np.array(keys), np.array(joints), np.array(names, object), np.array(others)
    is_meant = np.any([touch.covers(*columns) & (np.array(depths) <= touch.depth) for touch in touches], axis=0)
    return [hit for hit, flag in zip(hits, is_meant, strict=True) if not flag]


def _is_resting(clip: MotionInScene, run: list[_Hit]) -> bool:
    """Whether it is no deeper than flesh and cushions give, and for most of the time lies still on what it hits."""
    names, depths = clip.body.skeleton.names, RESTING | (BORNE if any(hit.is_level for hit in run) else {})
    if run[0].obstacle is None or any(
        hit.depth > clip.size * depths.get(names[hit.joint].split(".")[0], RESTING_DEPTH) for hit in run
    ):
        return False
    speeds = [_speed(clip, hit) for hit in run[:: 1 + len(run) // 9]]
    return bool(np.median(speeds) < STILL * clip.size**0.5)


def _speed(clip: MotionInScene, hit: _Hit) -> float:
    key = min(int(hit.key), max(clip.last - 1, 0))
    before, after = clip.frames[[key, min(key + 1, clip.last)], hit.joint]
    move = rotations.place(rotations.chain(after, rotations.inverse(before)), hit.where) - hit.where
    for mover in (mover for mover in clip.world.movers if mover.name == hit.obstacle):
        move -= mover.shift(clip.world.index_of((key + 0.5) * clip.interval)[0], hit.where)
    return float(length(move)) / clip.interval
