"""Find where the poses of a stretch go into the scenery or into the body itself, by more than some tolerances.

The spheres find what is near. They alone judge the body against itself, and against the scenery the skin is traced as
well. Verification stops at the first hit that nothing excuses, and Check gathers all hits into findings.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..body.collision import GAP_SLOPE, AllowedContacts, Proximities, find_proximities
from ..body.load import Load
from ..body.stance import FEET, SOLES
from ..geometry import queries, rotations
from ..geometry.world import Scenery
from ..progress import Progress
from .stretch import MotionStretch

# Metres in an adult from where a sphere rests inside something, within which only its skin is judged (tuned).
LEAVING_DISTANCE = 0.025


class Hit(NamedTuple):
    """One penetration at one moment."""

    key: float
    pose: Floats  # (joints, 3, 4) at that moment
    joint: int
    centre: Floats  # of the sphere that it belongs to, in the joint's frame
    depth: float  # metres
    excess: float  # metres by which that is more than the scan allows
    where: Floats  # (3,), in the world
    obstacle: str | None  # the obstacle's name, or None for the body itself
    other: int = -1  # the joint that is struck, if it is the body itself
    prop: str | None = None  # the name of the load in the joint, if it is the load that hits
    is_skin: bool = False  # whether the skin was measured, and not a sphere
    is_level: bool = False  # whether the skin is in a surface that could be stood on


@dataclass(frozen=True, eq=False)
class Scan:
    """The collision tests of one stretch, with what each joint is allowed on top of the stretch's tolerances."""

    stretch: MotionStretch
    allowed_contacts: AllowedContacts  # a pair whose gap is below minus the body's size is not tested
    depths: Floats  # (joints,): metres that the skin may sink into the scenery
    ground_depths: Floats  # (joints,): the same for a level surface, which for a slender shin lies below its ankle
    by_skin_alone: Bools  # the joints whose spheres may overlap the scenery
    progress: Progress
    since: int = 0  # the first moment to test

    def self_hits(self) -> Iterator[Hit]:
        """Yield the overlaps of the body's spheres with each other, in order of time."""
        step = self.stretch.subdivisions // 2 if self.stretch.tolerances.is_coarse else 1
        for scenery, near in self._proximities:
            for index in np.flatnonzero(
                near.is_self & (near.gap < near.required_gap) & (near.pose % step == 0)
            ).tolist():
                yield self._sphere_hit(scenery, near, index, near.required_gap[index] - near.gap[index])

    def sphere_hits(self) -> Iterator[Iterator[Hit]]:
        """Yield for each scenery the overlaps of the body's spheres with it, in order of time."""
        for scenery, near in self._proximities:
            yield self._sphere_hits_in(scenery, near)

    def skin_hits(self) -> Iterator[Hit]:
        """Yield the deepest skin of each joint in each obstacle.

        The skin is tested on every half key. Between those it is tested only for what is too brief to show on either.
        """
        body, parts = self.stretch.body, self.stretch.subdivisions // 2
        for scenery, near in self._proximities:
            joints = body.spheres.links[near.node, 0]
            is_suspect = ~near.is_self & self._may_be_too_deep(joints, near.gap, near.normal)
            for joint in np.unique(joints[is_suspect]).tolist():
                self.progress.tick()
                moments = np.unique(near.pose[is_suspect & (joints == joint)])
                halves, rest = np.divmod(moments, parts)
                if rest.any():
                    seen = halves[rest == 0]
                    moments = moments[(rest == 0) | ~(np.isin(halves, seen) | np.isin(halves + 1, seen))]
                yield from self._skin_hits_of(scenery, moments, joint, None)
                if load := self._load_in(joint):
                    yield from self._skin_hits_of(scenery, moments, joint, load)
                    if self.by_skin_alone[joint]:
                        yield from self._load_crossings(scenery, moments, joint, load)

    @cached_property
    def _proximities(self) -> list[tuple[Scenery, Proximities]]:
        """Return what is near in each scenery, by the stretch's moments. The first also has the body near itself."""
        stretch, tolerances, size = self.stretch, self.stretch.tolerances, self.stretch.body.skeleton.size
        is_tested = self.allowed_contacts.pair_gaps > -size
        pairs = np.ascontiguousarray(stretch.body.spheres.pairs[is_tested])
        give = tolerances.self_overlap * size
        allowed = self.allowed_contacts._replace(pair_gaps=self.allowed_contacts.pair_gaps[is_tested] - give)
        found = []
        for moments, scenery in stretch.sceneries(stretch.moments[self.since :]):
            if scenery.obstacles or len(pairs):
                moments, spheres = moments + self.since, stretch.body.spheres._replace(pairs=pairs)
                poses = stretch.poses if len(moments) == len(stretch.poses) else stretch.poses[moments]
                near = find_proximities(spheres, allowed, scenery.tree, poses[:, None], tolerances.bulge * size, -give)
                found.append((scenery, near._replace(pose=moments[near.pose])))
                pairs = pairs[:0]
        return found

    def _load_in(self, joint: int) -> Load | None:
        """Return the load that is attached to a joint, if there is one."""
        return next((one.anchor.load for one in self.stretch.body.holds if one.anchor.joint == joint), None)

    def _sphere_hits_in(self, scenery: Scenery, near: Proximities) -> Iterator[Hit]:
        """Yield the spheres that overlap one scenery by more than they are allowed."""
        body = self.stretch.body
        overlap, size = self.stretch.tolerances.overlap * body.skeleton.size, body.skeleton.size
        excess = np.minimum(near.required_gap, 0) - near.gap - overlap
        is_hit = (excess > 0) & ~near.is_self & ~self.by_skin_alone[body.spheres.links[near.node, 0]]
        for index in np.flatnonzero(is_hit).tolist():
            # A thin finger may rest with a sphere's centre past a surface, and then seems to go deeper as it comes out.
            resting_gap = self.allowed_contacts.resting_gaps[:, near.node[index], 3].min()
            if resting_gap >= -overlap or near.required_gap[index] - resting_gap >= GAP_SLOPE * LEAVING_DISTANCE * size:
                yield self._sphere_hit(scenery, near, index, excess[index])

    def _sphere_hit(self, scenery: Scenery, near: Proximities, index: int, excess: float) -> Hit:
        """Return one of some proximities as a hit."""
        body, node, gap = self.stretch.body, near.node[index], float(near.gap[index])
        spheres, links, _ = body.spheres
        joint, moment = int(links[node, 0]), near.pose[index]
        pose, centre = self.stretch.poses[moment], spheres[node, :3]
        where = rotations.transform(pose[joint], centre) - near.normal[index] * (spheres[node, 3] + gap)
        load = self._load_in(joint) if node >= len(body.bare.spheres.links) else None
        key, prop = float(self.stretch.moments[moment]), load.name if load else None
        hit = Hit(key, pose, joint, centre, -gap, float(excess), where, None, prop=prop)
        if near.is_self[index]:
            return hit._replace(other=int(links[near.other[index], 0]))
        return hit._replace(obstacle=scenery.name_of(near.other[index]))

    def _may_be_too_deep(self, joints: Ints, gaps: Floats, normals: Floats) -> Bools:
        """Tell which spheres may have skin that is too deep, from their gaps. Only a sole sinks far by right."""
        tolerances, size = self.stretch.tolerances, self.stretch.body.skeleton.size
        is_sole = np.zeros(len(self.depths), bool)
        is_sole[SOLES] = True
        stands = is_sole[joints] & (np.abs(normals[:, 2]) > tolerances.level)
        allowed = np.where(stands, self.ground_depths[joints], self.depths[joints])
        return gaps < (tolerances.bulge + tolerances.skin_depth) * size - allowed

    def _probes_of(self, scenery: Scenery, frames: Floats, joint: int, is_load: bool) -> Ints:
        """Return the probes to trace in some poses, of a joint's own skin or else of its load's."""
        body, tolerances = self.stretch.body, self.stretch.tolerances
        shapes = body.shapes
        is_own = (shapes.joints == joint) & ((np.arange(len(shapes.joints)) >= len(body.bare.shapes.joints)) == is_load)
        if not (tolerances.is_coarse and is_own.any()):
            return np.flatnonzero(is_own[shapes.probe_spheres])
        centres = rotations.transform(frames[:, joint, None], shapes.spheres[is_own, :3])
        radii = np.tile(shapes.spheres[is_own, 3], len(frames))
        hits = queries.nearest(scenery.tree, centres, radii.max() + tolerances.bulge * body.skeleton.size)
        normals = rotations.unit(centres.reshape(-1, 3) - hits.point)
        is_near = hits.found & self._may_be_too_deep(np.full(len(radii), joint), hits.distance - radii, normals)
        is_own[is_own] = is_near.reshape(len(frames), -1).any(axis=0)
        is_digit = body.skeleton.without_digits[joint] != joint  # its probes lie closer together than they need to
        return np.flatnonzero(is_own[shapes.probe_spheres])[:: 2 if is_digit else 1]

    def _skin_hits_of(self, scenery: Scenery, moments: Ints, joint: int, load: Load | None) -> Iterator[Hit]:
        """Yield for each of some moments and each obstacle the worst skin of a joint, or of the load in it."""
        stretch, body, tree = self.stretch, self.stretch.body, scenery.tree
        frames = stretch.poses[moments]
        if not len(probes := self._probes_of(scenery, frames, joint, bool(load))):
            return
        depths, crossings = body.skin_depths(tree, frames, probes, self.depths[joint])
        if depths.max() <= self.depths[joint]:
            return
        poses, own = np.nonzero(depths)
        depths = depths[poses, own]
        is_level = np.abs(queries.normals(tree.triangles[crossings.triangle])[:, 2]) > stretch.tolerances.level
        is_ground = is_level
        if joint + 1 in FEET and joint not in body.low_joints:
            is_ground = is_level & (crossings.point[:, 2] < frames[poses, joint + 1, 2, 3])
        excess = depths - np.where(is_ground, self.ground_depths[joint], self.depths[joint])
        deep = np.flatnonzero(excess > 0)
        deep = deep[np.argsort(-excess[deep], kind="stable")]
        deep = deep[np.unique(poses[deep] * len(scenery.obstacles) + tree.owners[crossings.triangle[deep]], True)[1]]
        if not load and np.isinf(stretch.tolerances.overlap):
            depths[deep] = np.maximum(depths[deep], self._pierced_depths(scenery, frames[poses[deep]], joint))
        for i in deep.tolist():
            key, name = float(stretch.moments[moments[poses[i]]]), scenery.name_of(crossings.triangle[i])
            centre = body.shapes.spheres[body.shapes.probe_spheres[probes[own[i]]], :3]
            amounts, prop = (float(depths[i]), float(excess[i])), load.name if load else None
            yield Hit(
                key, frames[poses[i]], joint, centre, *amounts, crossings.point[i], name, -1, prop, True, is_level[i]
            )

    def _pierced_depths(self, scenery: Scenery, frames: Floats, joint: int) -> Floats:
        """Return how far the end of a bone is past a surface that it goes through, which its skin does not show."""
        children = np.flatnonzero(self.stretch.body.skeleton.parents == joint)
        if not (len(children) and len(frames)):
            return np.zeros(len(frames))
        ends = frames[:, children[-1], :, 3]
        hits = queries.first_crossing(scenery.tree, frames[:, joint, :, 3], ends)
        return np.abs((queries.normals(scenery.tree.triangles[hits.triangle]) * (ends - hits.point)).sum(axis=1))

    def _load_crossings(self, scenery: Scenery, moments: Ints, joint: int, load: Load) -> Iterator[Hit]:
        """Yield the hits of a load that goes right through a surface, which the skin of a thin load does not show.

        The depth is that of the load's shorter end.
        """
        frames = self.stretch.poses[moments]
        placed = load.frame(self.stretch.body.skeleton, frames)
        ends = rotations.transform(placed[:, None, None], load.solid.spanning_segments)
        hits = queries.first_crossing(scenery.tree, ends[:, :, 0], ends[:, :, 1])
        found = np.flatnonzero(hits.found)
        poses = found // ends.shape[1]
        normals = queries.normals(scenery.tree.triangles[hits.triangle[found]])
        corners = rotations.transform(placed[poses, None], load.solid.hull.vertices) - hits.point[found, None]
        heights = (corners * normals[:, None]).sum(axis=2)
        depths = np.minimum(heights.max(axis=1), -heights.min(axis=1))
        for pose in np.unique(poses[depths > self.depths[joint]]).tolist():
            worst = np.where(poses == pose, depths, 0).argmax()
            key, name = float(self.stretch.moments[moments[pose]]), scenery.name_of(hits.triangle[found[worst]])
            amounts, centre = (
                (float(depths[worst]), float(depths[worst] - self.depths[joint])),
                load.offsets[load.sides[0]][:, 3],
            )
            yield Hit(key, frames[pose], joint, centre, *amounts, hits.point[found[worst]], name, -1, load.name, True)
