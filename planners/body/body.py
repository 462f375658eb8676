"""A character as the planners know it, whatever its pose."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.sparse import csr_matrix, vstack

from ..arrays import Floats, Ints
from ..geometry import queries, rotations
from ..geometry.tree import TriangleTree
from .inertia import Inertia, carried, inertia_of
from .load import Load, ties
from .roles import SIDES, in_words
from .shapes import CollisionSpheres
from .skeleton import Skeleton
from .sphere_tree import SphereTree, build_sphere_tree, load_spheres
from .stance import FEET, whole_foot

INSOLE = 0.012  # metres in an adult
HAND_LENGTH = 0.3  # metres in an adult; not even a cartoon's hand is longer


@dataclass(frozen=True, eq=False)
class Body:
    skeleton: Skeleton
    shapes: CollisionSpheres  # with those of its loads
    loads: tuple[Load, ...] = ()
    origin: "Body | None" = None  # the one that it was made from, if it has loads or its fingers have other shapes
    geared: tuple[str, ...] = ()  # the sides of the hands that have gear in them, and so keep their fingers as they are

    @property
    def bare(self) -> "Body":
        return self.origin or self

    @cached_property
    def spheres(self) -> SphereTree:
        if self.origin and not self.loads:
            return self.origin.spheres
        return build_sphere_tree(self.skeleton, self.bare.shapes, self.loads)

    @cached_property
    def ties(self) -> Floats:
        return ties(self.skeleton, self.loads)

    @cached_property
    def inertia(self) -> Inertia:
        total = self.origin.inertia if self.origin else inertia_of(self.skeleton)
        for load in self.loads:
            offsets = {self.skeleton.index[f"hand.{side}"]: offset for side, offset in load.offsets.items()}
            total += carried(self.skeleton, load.solid, load.mass, offsets)
        return total

    @property
    def burden(self) -> float:
        return min(sum(load.burden(self.skeleton.size) for load in self.loads), 1.0)

    @cached_property
    def belly(self) -> float:
        """Metres by which the lower trunk stands out in front of the pelvis, at rest."""
        rest, shapes = self.skeleton.rest, self.bare.shapes
        own = np.isin(shapes.joints, [0, *self.skeleton.named("spine")[:2]])
        centres = rotations.place(rest[shapes.joints[own]], shapes.spheres[own, :3])
        return float(((rest[0, :, 3] - centres) @ rest[0, :, 1] + shapes.spheres[own, 3]).max(initial=0))

    def load_in(self, side: str) -> Load | None:
        return next((load for load in self.loads if side in load.offsets), None)

    def is_free(self, side: str) -> bool:
        """Return whether a hand holds neither a prop nor gear."""
        return side not in self.geared and self.load_in(side) is None

    def with_gear(self, fingers: Mapping[str, Floats]) -> "Body":
        """Return this bare body with gear in some hands, whose digits stay at some (digits' joints, 3) angles."""
        return replace(self.shaping(fingers), origin=None, geared=tuple(fingers))

    def scaled(self, factor: float) -> "Body":
        """The same figure at another size, without its loads."""
        skeleton, shapes = self.bare.skeleton, self.bare.shapes
        return Body(
            replace(skeleton, rest=skeleton.rest * (1, 1, 1, factor), size=factor * skeleton.size),
            replace(
                shapes,
                spheres=factor * shapes.spheres,
                probe_points=factor * shapes.probe_points,
                fingertips={side: factor * point for side, point in shapes.fingertips.items()},
                feet={side: points * (factor, factor, factor, 1) for side, points in shapes.feet.items()},
            ),
            geared=self.geared,
        )

    def shaping(self, fingers: Mapping[str, Floats]) -> "Body":
        """This body, whose `fingers` coordinates run between other (2, digits' joints, 3) angles on some sides."""
        shapes = self.skeleton.finger_shapes.copy()
        for side, angles in fingers.items():
            shapes[:, self.skeleton.hand_joints(side)[1:]] = angles
        return replace(self, skeleton=replace(self.skeleton, finger_shapes=shapes), origin=self.bare)

    def holding(self, loads: Sequence[Load], frames: Floats) -> "Body":
        """This body with just some loads, round which its fingers stay as a pose has them."""
        skeleton, shapes = self.bare.skeleton, self.bare.shapes
        for load in loads:
            joint, (_, points, owners) = skeleton.index[f"hand.{load.sides[0]}"], load.solid.shapes
            spheres, weights = load_spheres(skeleton, load), np.zeros((len(points), len(skeleton.names)))
            weights[:, joint], at_rest = 1, load.frame(skeleton, skeleton.rest)
            shapes = replace(
                shapes,
                joints=np.append(shapes.joints, np.full(len(spheres), joint)),
                spheres=np.vstack([shapes.spheres, spheres]),
                probe_spheres=np.append(shapes.probe_spheres, len(shapes.spheres) + owners),
                probe_points=np.vstack([shapes.probe_points, rotations.place(at_rest, points)]),
                probe_weights=vstack([shapes.probe_weights, csr_matrix(weights)]).tocsr(),
            )
        fingers = {side: skeleton.digit_angles(frames, side) for load in loads for side in load.sides}
        return replace(self.bare.shaping(fingers), shapes=shapes, loads=tuple(loads)) if loads else self.bare

    @cached_property
    def probe_joints(self) -> Ints:
        return self.shapes.joints[self.shapes.probe_spheres]

    @cached_property
    def _probe_weights(self) -> Floats:
        """Picking rows of the sparse table costs more than the skinning."""
        return np.asarray(self.shapes.probe_weights.toarray())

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
        for load in self.loads:
            if name == f"hand.{load.sides[0]}" and (load_spheres(self.skeleton, load)[:, :3] == point).all(1).any():
                return f"prop '{load.name}'"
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
        weights = self._probe_weights[probes]
        joints = np.flatnonzero(weights.any(axis=0))
        moves = rotations.chain(frames[:, joints], rotations.inverse(self.skeleton.rest[joints]))
        points = np.column_stack([self.shapes.probe_points[probes], np.ones(len(probes))])
        shares = (weights[:, joints, None] * points[:, None]).reshape(len(probes), 4 * len(joints))
        skin = shares @ moves.transpose(1, 3, 0, 2).reshape(4 * len(joints), 3 * len(frames))
        return skin.reshape(len(probes), len(frames), 3).swapaxes(0, 1)

    def skin_depths(
        self, tree: TriangleTree, frames: Floats, probes: Ints, least: float = 0.0
    ) -> tuple[Floats, queries.Hits]:
        """(poses, probes) depths of some skin samples in the scenery.

        The hits are those of the depths that are not zero, in order. A sample is in when the line to it from inside
        the body crosses a surface, which holds for open meshes too.
        A depth under `least` may be given as zero, which saves following most of the lines.
        """
        shapes, skin = self.shapes, self.skin(frames, probes)
        spheres, own = np.unique(shapes.probe_spheres[probes], return_inverse=True)
        centres = rotations.place(frames[:, shapes.joints[spheres]], self.probe_starts[spheres])
        depths, kept = np.zeros(skin.shape[:2]), np.arange(len(frames))
        if least > 0 and len(probes):  # most poses of a sole are on open, level ground
            lows = np.minimum(skin.min(axis=1), centres.min(axis=1))
            level = queries.level_in(tree, lows, np.maximum(skin.max(axis=1), centres.max(axis=1)))
            kept = np.flatnonzero(~((lows[:, 2] > level - least) & (centres[..., 2].min(axis=1) > level)))
            skin, centres = skin[kept], centres[kept]
        lengths = rotations.length(skin - centres[:, own])
        free = queries.nearest(tree, centres, lengths.max(initial=0)).distance.reshape(centres.shape[:2])
        poses, near = np.nonzero(lengths - free[:, own] > least)
        hits = queries.first_crossing(tree, centres[poses, own[near]], skin[poses, near])
        poses, near, hits = poses[hits.found], near[hits.found], queries.Hits(*(part[hits.found] for part in hits))
        found = np.abs((queries.normals(tree.triangles[hits.triangle]) * (skin[poses, near] - hits.point)).sum(axis=1))
        depths[kept[poses], near] = found
        return depths, queries.Hits(*(part[found > 0] for part in hits))
