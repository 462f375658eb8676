"""A character as the planners know it, whatever its pose."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.sparse import csr_matrix, vstack

from ..arrays import Floats, Ints
from ..geometry import queries, rotations
from ..geometry.rotations import Z
from ..geometry.tree import TriangleTree
from .contacts import Contact, holding
from .inertia import Inertia, inertia_of, load_inertia
from .kinematics import THIGHS
from .load import Load, hold_constraints
from .roles import ARM, SIDES, in_words
from .shapes import CollisionSpheres
from .skeleton import Skeleton
from .sphere_tree import SphereTree, build_sphere_tree, load_spheres
from .stance import FEET, whole_foot

INSOLE = 0.012  # metres in an adult above the sole at which the probes of a foot start, at least (tuned)
HIP_CORE = 0.4  # the share of the way from a bone to a sphere of the hips or a thigh, at which its probes start (tuned)
SHIN_LEAN = np.radians(40)  # by which a walker's shin leans over its standing foot, at most (tuned)
LOW_BELLY = 0.15  # metres in an adult above the soles, below which a sphere nears the ground as the body bobs (tuned)
MAX_HAND_LENGTH = 0.3  # metres in an adult; not even a cartoon's hand is longer (tuned)


@dataclass(frozen=True, eq=False)
class Body:
    """A character's skeleton and collision shapes, with the loads that it holds.

    A *probe* is a segment from inside a collision sphere to one sample of the skin. The skin is inside the scenery
    where a probe crosses a surface.
    """

    skeleton: Skeleton
    shapes: CollisionSpheres  # including those of its loads
    loads: tuple[Load, ...] = ()
    origin: "Body | None" = None  # the body that this was derived from, if it has loads or other finger shapes
    geared: tuple[str, ...] = ()  # the sides of the hands that have gear in them, and so keep their fingers as they are

    @property
    def bare(self) -> "Body":
        """Return the body without loads, and with its own finger shapes."""
        return self.origin or self

    @cached_property
    def spheres(self) -> SphereTree:
        """Return the hierarchy of the body's and its loads' collision spheres."""
        if self.origin and not self.loads:
            return self.origin.spheres
        return build_sphere_tree(self.skeleton, self.bare.shapes, self.loads)

    @cached_property
    def rest_pair_gaps(self) -> Floats:
        """Return the `SphereTree.pair_gaps` of the rest pose."""
        return self.spheres.pair_gaps(self.skeleton.rest)

    @cached_property
    def holds(self) -> tuple[Contact, ...]:
        """Return the contacts of the hands with the loads."""
        return holding(self.skeleton, self.loads)

    @cached_property
    def hold_constraints(self) -> Floats:
        """Return the constraints that holding the loads imposes, as `load.hold_constraints` describes them."""
        return hold_constraints(self.skeleton, self.loads)

    @cached_property
    def inertia(self) -> Inertia:
        """Return the inertia of the body together with its loads."""
        total = self.origin.inertia if self.origin else inertia_of(self.skeleton)
        for load in self.loads:
            offsets = {self.skeleton.index[f"hand.{side}"]: offset for side, offset in load.offsets.items()}
            total += load_inertia(self.skeleton, load.solid, load.mass, offsets)
        return total

    @property
    def burden(self) -> float:
        """Return the sum of the loads' `Load.burden`, up to 1."""
        return min(sum(load.burden(self.skeleton.size) for load in self.loads), 1.0)

    @cached_property
    def belly_depth(self) -> float:
        """Return the metres by which the lower trunk stands out in front of the pelvis, in the rest pose."""
        rest, shapes = self.skeleton.rest, self.bare.shapes
        own = np.isin(shapes.joints, [0, *self.skeleton.named("spine")[:2]])
        centres = rotations.transform(rest[shapes.joints[own]], shapes.spheres[own, :3])
        return float(((rest[0, :, 3] - centres) @ rest[0, :, 1] + shapes.spheres[own, 3]).max(initial=0))

    @cached_property
    def hand_heights(self) -> dict[str, float]:
        """Return by side the metres from the soles up to the fingertips of an arm that hangs straight down."""
        skeleton, found = self.skeleton, {}
        from_foot = rotations.transform(rotations.inverse(skeleton.rest[FEET[0]]), skeleton.rest[:, :, 3])
        for side in SIDES:
            arm = [skeleton.index[f"{part}.{side}"] for part in ARM]
            points = np.vstack([skeleton.rest[arm, :, 3], self.fingertip(skeleton.rest, side)])
            shoulder = from_foot[arm[0], 2] - self.shapes.feet["L"][:, 2].min()
            found[side] = float(shoulder - rotations.distances_along(points)[-1])
        return found

    def load_in(self, side: str) -> Load | None:
        """Return the load in one hand, or None."""
        return next((load for load in self.loads if side in load.offsets), None)

    def is_free(self, side: str) -> bool:
        """Tell whether a hand holds neither a prop nor gear."""
        return side not in self.geared and self.load_in(side) is None

    def with_gear(self, fingers: Mapping[str, Floats]) -> "Body":
        """Return this bare body with gear in some hands, whose digits stay at (digit joints, 3) angles."""
        return replace(self.with_finger_shapes(fingers), origin=None, geared=tuple(fingers))

    def scaled(self, factor: float) -> "Body":
        """Return the same character at another size, without its loads."""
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

    def with_finger_shapes(self, fingers: Mapping[str, Floats]) -> "Body":
        """Return this body with other finger shapes on some sides.

        Each side has the (2, digit joints, 3) angles between which its `fingers` coordinate blends, or one set for
        both.
        """
        shapes = self.skeleton.finger_shapes.copy()
        for side, angles in fingers.items():
            shapes[:, self.skeleton.hand_joints(side)[1:]] = angles
        return replace(self, skeleton=replace(self.skeleton, finger_shapes=shapes), origin=self.bare)

    def holding(self, loads: Sequence[Load], frames: Floats) -> "Body":
        """Return this body with exactly these loads. The fingers round each keep the angles that a pose has."""
        skeleton, shapes = self.bare.skeleton, self.bare.shapes
        for load in loads:
            joint = skeleton.index[f"hand.{load.sides[0]}"]
            _, points, owners = load.solid.shapes
            spheres = load_spheres(skeleton, load)
            weights = np.zeros((len(points), len(skeleton.names)))
            weights[:, joint] = 1
            at_rest = load.frame(skeleton, skeleton.rest)
            shapes = replace(
                shapes,
                joints=np.append(shapes.joints, np.full(len(spheres), joint)),
                spheres=np.vstack([shapes.spheres, spheres]),
                probe_spheres=np.append(shapes.probe_spheres, len(shapes.spheres) + owners),
                probe_points=np.vstack([shapes.probe_points, rotations.transform(at_rest, points)]),
                probe_weights=vstack([shapes.probe_weights, csr_matrix(weights)]).tocsr(),
            )
        fingers = {side: skeleton.digit_angles(frames, side) for load in loads for side in load.sides}
        return replace(self.bare.with_finger_shapes(fingers), shapes=shapes, loads=tuple(loads)) if loads else self.bare

    @cached_property
    def probe_joints(self) -> Ints:
        """Return the joint that each probe belongs to."""
        return self.shapes.joints[self.shapes.probe_spheres]

    @cached_property
    def _probe_weights(self) -> Floats:
        """Return the skin weights as a dense array, as picking sparse rows costs more than the skinning."""
        return np.asarray(self.shapes.probe_weights.toarray())

    @cached_property
    def probe_starts(self) -> Floats:
        """Return for each sphere the point, in its joint's frame, at which its probes start.

        That is its centre, except in a thin sole. There the centres lie on the skin, and would dip into the ground
        with it. So might those of the `low_joints`, whose probes start at the joint itself. The skin of a bent hip
        shrinks from its spheres, which may then be deep in a seat, so the probes there start nearer to the bones.
        """
        starts = self.shapes.spheres[:, :3].copy()
        starts[self.shapes.joints == 0] *= HIP_CORE
        of_thighs = np.isin(self.shapes.joints, THIGHS)
        starts[of_thighs] *= np.where(starts[of_thighs] * Z > 0, 1, HIP_CORE)
        starts[np.isin(self.shapes.joints, self.low_joints)] = 0
        for foot, side in zip(FEET, SIDES, strict=True):
            for joint in whole_foot(foot):
                below = rotations.transform(
                    rotations.inverse(self.skeleton.rest[joint]), self.skeleton.rest[foot, :, 3]
                )[2]
                sole = self.shapes.feet[side][:, 2].min() + below
                own = self.shapes.joints == joint
                starts[own, 2] = np.maximum(starts[own, 2], sole + INSOLE * self.skeleton.size)
            if self.skeleton.has_toes(side):  # the foot's skin over the toes bends with them, and its spheres do not
                ball = rotations.transform(
                    rotations.inverse(self.skeleton.rest[foot]), self.skeleton.rest[whole_foot(foot)[1], :, 3]
                )
                own = self.shapes.joints == foot
                starts[own, 1] = np.maximum(starts[own, 1], ball[1] + INSOLE * self.skeleton.size)
        return starts

    @cached_property
    def thick_shins(self) -> list[int]:
        """Return the shins whose spheres dip into the ground as they lean. Only their skin is judged."""
        found, rest, shapes = [], self.skeleton.rest, self.bare.shapes
        for foot, side in zip(FEET, SIDES, strict=True):
            spheres = shapes.spheres[shapes.joints == foot - 1]
            to_foot = rotations.compose(rotations.inverse(rest[foot]), rest[foot - 1])
            _, along, up = rotations.transform(to_foot, spheres[:, :3]).T
            lowest = up * np.cos(SHIN_LEAN) - np.abs(along) * np.sin(SHIN_LEAN) - spheres[:, 3]
            if (lowest < shapes.feet[side][:, 2].min()).any():
                found.append(foot - 1)
        return found

    @cached_property
    def low_joints(self) -> list[int]:
        """Return the `thick_shins`, and the thighs or the pelvis whose spheres hang as low as a low belly's.

        In a walk only their skin is judged against the scenery.
        """
        rest, shapes = self.skeleton.rest, self.bare.shapes
        heights = rotations.transform(rotations.inverse(rest[FEET[0]]), self.bare.sphere_centres(rest))[:, 2]
        is_low = heights - shapes.spheres[:, 3] < shapes.feet["L"][:, 2].min() + LOW_BELLY * self.skeleton.size
        return [*self.thick_shins, *(joint for joint in (0, *THIGHS) if is_low[shapes.joints == joint].any())]

    def part(self, joint: int, point: Floats) -> str:
        """Return the words by which a message names the body part, prop or gear at a point of a joint's frame."""
        name = self.skeleton.names[joint]
        for load in self.loads:
            if name == f"hand.{load.sides[0]}" and (load_spheres(self.skeleton, load)[:, :3] == point).all(1).any():
                return f"prop '{load.name}'"
        is_held = name.startswith("hand") and rotations.length(point) > MAX_HAND_LENGTH * self.skeleton.size
        return f"gear in the {in_words(name)}" if is_held else in_words(name)

    def fingertip(self, frames: Floats, side: str) -> Floats:
        """Return the (..., 3) positions in the world of the fingertip that touches targets, in some poses."""
        tip = frames[..., self.skeleton.fingertip(side), :, :]
        return tip[..., :3] @ self.shapes.fingertips[side] + tip[..., 3]

    def sphere_centres(self, frames: Floats) -> Floats:
        """Return the (n, 3) centres in the world of all spheres of `shapes`, in one pose."""
        return rotations.transform(frames[self.shapes.joints], self.shapes.spheres[:, :3])

    def skin(self, frames: Floats, probes: Ints) -> Floats:
        """Return the (poses, probes, 3) positions of some skin samples, by linear blend skinning as in Blender."""
        weights = self._probe_weights[probes]
        joints = np.flatnonzero(weights.any(axis=0))
        moves = rotations.compose(frames[:, joints], rotations.inverse(self.skeleton.rest[joints]))
        points = np.column_stack([self.shapes.probe_points[probes], np.ones(len(probes))])
        shares = (weights[:, joints, None] * points[:, None]).reshape(len(probes), 4 * len(joints))
        skin = shares @ moves.transpose(1, 3, 0, 2).reshape(4 * len(joints), 3 * len(frames))
        return skin.reshape(len(probes), len(frames), 3).swapaxes(0, 1)

    def skin_depths(
        self, tree: TriangleTree, frames: Floats, probes: Ints, least: float = 0.0
    ) -> tuple[Floats, queries.Hits]:
        """Return the (poses, probes) depths in metres of some skin samples in the scenery, and the hits.

        There is one hit for each depth that is not zero, in row-major order. The probe test works on open meshes too.
        A depth under `least` may be given as zero, which spares tracing most of the probes.
        """
        shapes, skin = self.shapes, self.skin(frames, probes)
        spheres, sphere_of_probe = np.unique(shapes.probe_spheres[probes], return_inverse=True)
        centres = rotations.transform(frames[:, shapes.joints[spheres]], self.probe_starts[spheres])
        depths = np.zeros(skin.shape[:2])
        kept = np.arange(len(frames))
        if least > 0 and len(probes):  # most poses of a sole are on open, level ground
            lows = np.minimum(skin.min(axis=1), centres.min(axis=1))
            level = queries.level_in(tree, lows, np.maximum(skin.max(axis=1), centres.max(axis=1)))
            kept = np.flatnonzero(~((lows[:, 2] > level - least) & (centres[..., 2].min(axis=1) > level)))
            skin, centres = skin[kept], centres[kept]
        lengths = rotations.length(skin - centres[:, sphere_of_probe])
        free = queries.nearest(tree, centres, lengths.max(initial=0)).distance.reshape(centres.shape[:2])
        poses, near = np.nonzero(lengths - free[:, sphere_of_probe] > least)
        hits = queries.first_crossing(tree, centres[poses, sphere_of_probe[near]], skin[poses, near])
        poses = poses[hits.found]
        near = near[hits.found]
        hits = queries.Hits(*(part[hits.found] for part in hits))
        normals = queries.normals(tree.triangles[hits.triangle])
        hit_depths = np.abs((normals * (skin[poses, near] - hits.point)).sum(axis=1))
        depths[kept[poses], near] = hit_depths
        return depths, queries.Hits(*(part[hit_depths > 0] for part in hits))
