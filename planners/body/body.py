"""A character as the planners know it, whatever its pose."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arrays import Floats, Ints
from ..geometry import queries, rotations
from ..geometry.tree import Tree
from .roles import SIDES, in_words
from .shapes import Shapes
from .skeleton import Skeleton
from .sphere_tree import SphereTree, build_sphere_tree
from .stance import FEET, whole_foot

INSOLE = 0.012  # metres in an adult
HAND_LENGTH = 0.3  # metres in an adult; not even a cartoon's hand is longer


@dataclass(frozen=True, eq=False)
class Body:
    skeleton: Skeleton
    shapes: Shapes

    @cached_property
    def spheres(self) -> SphereTree:
        return build_sphere_tree(self.skeleton, self.shapes)

    @cached_property
    def probe_joints(self) -> Ints:
        return self.shapes.joints[self.shapes.probe_spheres]

    @cached_property
    def probe_starts(self) -> Floats:
        """For each sphere. A thin sole's centres lie on its skin, and would dip into the ground with it."""
        starts = self.shapes.spheres[:, :3].copy()
        for foot, side in zip(FEET, SIDES, strict=True):
            for joint in whole_foot(foot):
                below = rotations.place(rotations.inverse(self.skeleton.rest[joint]), self.skeleton.rest[foot, :, 3])[2]
                sole, own = self.shapes.feet[side][:, 2].min() + below, self.shapes.joints == joint
                starts[own, 2] = np.maximum(starts[own, 2], sole + INSOLE * self.skeleton.size)
        return starts

    def part(self, joint: int, point: Floats) -> str:
        """As a message names it: the part of the body that has a point of a joint's frame."""
        name = self.skeleton.names[joint]
        is_held = name.startswith("hand") and rotations.length(point) > HAND_LENGTH * self.skeleton.size
        return f"gear in the {in_words(name)}" if is_held else in_words(name)

    def fingertip(self, frames: Floats, side: str) -> Floats:
        tip = frames[..., self.skeleton.fingertip(side), :, :]
        return tip[..., :3] @ self.shapes.fingertips[side] + tip[..., 3]

    def sphere_centres(self, frames: Floats) -> Floats:
        """In the world, for one pose and every sphere of `shapes`."""
        return rotations.place(frames[self.shapes.joints], self.shapes.spheres[:, :3])

    def skin(self, frames: Floats, probes: Ints) -> Floats:
        """(poses, probes, 3) places of some skin samples, by linear blending as in Blender."""
        weights = self.shapes.probe_weights[probes]
        joints = np.unique(weights.indices)
        moves = rotations.chain(frames[:, joints], rotations.inverse(self.skeleton.rest[joints]))
        points = np.column_stack([self.shapes.probe_points[probes], np.ones(len(probes))])
        shares = (weights[:, joints].toarray()[:, :, None] * points[:, None]).reshape(len(probes), 4 * len(joints))
        return shares @ moves.swapaxes(2, 3).reshape(len(frames), 4 * len(joints), 3)

    def skin_depths(self, tree: Tree, frames: Floats, probes: Ints, least: float = 0.0) -> tuple[Floats, queries.Hits]:
        """(poses, probes) depths of some skin samples in the scenery.

        The hits are those of the depths that are not zero, in order. A sample is in when the line to it from inside
        the body crosses a surface, which holds for open meshes too.
        A depth under `least` may be given as zero, which saves following most of the lines.
        """
        shapes, skin = self.shapes, self.skin(frames, probes)
        spheres, own = np.unique(shapes.probe_spheres[probes], return_inverse=True)
        centres = rotations.place(frames[:, shapes.joints[spheres]], self.probe_starts[spheres])
        lengths = rotations.length(skin - centres[:, own])
        free = queries.nearest(tree, centres, lengths.max(initial=0)).distance.reshape(centres.shape[:2])
        poses, near = np.nonzero(lengths - free[:, own] > least)
        hits = queries.first_crossing(tree, centres[poses, own[near]], skin[poses, near])
        poses, near, hits = poses[hits.found], near[hits.found], queries.Hits(*(part[hits.found] for part in hits))
        depths, normals = np.zeros(lengths.shape), queries.normals(tree.triangles[hits.triangle])
        depths[poses, near] = np.abs((normals * (skin[poses, near] - hits.point)).sum(axis=1))
        return depths, queries.Hits(*(part[depths[poses, near] > 0] for part in hits))
