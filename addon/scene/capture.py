"""Capture a character and its surroundings on one frame, as frozen arrays."""

from dataclasses import dataclass, field, replace
from typing import Any

import bpy
import numpy as np

from ...planners.arrays import Floats
from ...planners.body.body import Body
from ...planners.body.limits import JointLimits
from ...planners.body.prop import Prop
from ...planners.body.roles import SIDES
from ...planners.body.stance import FEET
from ...planners.geometry import rotations
from ...planners.geometry.tree import build_tree
from ...planners.geometry.world import World
from ...planners.manipulation.path_planner import PathPlanner
from ...planners.manipulation.planning_scene import PlanningScene
from ...planners.manipulation.targets import Target
from ...planners.progress import Progress
from ..animation import curves, timeline
from ..stored import holds, lookup, records, settings
from . import gear, obstacles, props, skins
from .rig import Rig, evaluated, read_pose, read_rig

RANGE = 2.0  # metres round an adult's feet within which anything can be touched, with a margin
GRID = 0.25  # the region snaps to this, so that a chain of reaches shares one tree


@dataclass(frozen=True, eq=False)
class Capture:
    rig: Rig
    limits: JointLimits
    pose: Floats  # (bones, 4, 4)
    previous: Floats | None  # one frame earlier, if it is moving
    at_rest: bool
    world: World
    interval: float
    held: tuple[tuple[Prop, list[str]], ...] = ()  # each with the sides of the hands that hold it
    fists: dict[str, Floats] = field(default_factory=dict)  # by side: the digits' angles round gear, if not the pose's

    @property
    def to_plan(self) -> Floats:
        """The matrix that leads from Blender's world into the planners' space."""
        return self.rig.to_plan

    def body(self, progress: Progress) -> Body:
        """Return the body without its props. A hand that has gear in it keeps its fingers as they are posed."""
        skeleton, frames = self.rig.figure.skeleton, self.rig.frames(self.pose)
        fists = {side: self.fists.get(side, skeleton.digit_angles(frames, side)) for side in self.rig.geared}
        return gear.fitted(self.rig.figure.body(progress), fists)

    def planning_scene(self, progress: Progress, router: PathPlanner | None = None) -> PlanningScene:
        previous = None if self.previous is None else self.rig.frames(self.previous)
        body, frames = self.body(progress), self.rig.frames(self.pose)
        hands = {side: frames[body.skeleton.index[f"hand.{side}"]] for side in SIDES}
        body = body.holding([prop.held_by({side: hands[side] for side in sides}) for prop, sides in self.held], frames)
        return PlanningScene(
            body, self.limits, frames, previous, self.at_rest, self.world, self.interval, router or PathPlanner()
        )


def selection_for(armature: Any, only: Any, exclude: Any) -> obstacles.ObstacleSelection:
    """`only` is a collection that overrides the scene's. `exclude` adds to the objects marked as no obstacle."""
    chosen = settings.of(bpy.context.scene).obstacles if only is None else lookup.collection(only)
    excluded = {*lookup.scene_objects(exclude, "excluded object"), *skins.attachments(armature)}
    return obstacles.ObstacleSelection(None if chosen is None else set(chosen.all_objects), excluded)


def capture(
    armature: Any,
    selection: obstacles.ObstacleSelection,
    steps: int,
    course: Floats | None = None,
    region: Floats | None = None,
    props_are_scenery: bool = False,
) -> Capture:
    """From the current frame, with moving obstacles for some frames ahead. May leave the scene on another frame.

    The scenery is that round the character, all along a `course` of (n, joints, 3, 4) frames, or in a `region`. What
    it holds is part of its body, unless `props_are_scenery`.
    """
    frame, rig, pose = bpy.context.scene.frame_current, read_rig(armature), read_pose(armature)
    animated = curves.moves_bones(armature)
    unposed = np.allclose(timeline.matrices(armature.pose.bones, "matrix_basis"), np.eye(4), atol=1e-4)
    holding = holds.at(armature, frame)
    carried = [] if props_are_scenery else holding
    held = tuple((props.read_prop(hold.prop, rig, hold), hold.sides) for hold in carried)
    if region is None:
        region = region_round(rig, rig.frames(pose)[None] if course is None else course, [prop for prop, _ in held])
    excluded = {*selection.excluded, *(part for hold in carried for part in hold.parts)}
    selection = replace(selection, excluded=excluded, at_rest=props.at_rest(armature, frame) if course is None else ())
    world = obstacles.capture_world(selection, rig.to_plan, region, steps)
    limits, fists = settings.joint_limits(armature), gear.fists_before(holding, rig)
    captured = Capture(rig, limits, pose, None, unposed and not animated, world, timeline.interval(), held, fists)
    ends_at_rest = (
        motion.end for motion in records.motions(armature) if not motion.is_cut and motion.kind not in records.PATCHES
    )
    if animated and steps and frame not in ends_at_rest:
        timeline.refresh(frame - 1)
        previous, place = read_pose(armature), np.array(evaluated(armature).matrix_world, float)
        timeline.refresh(frame)
        if not np.array_equal(place, now := np.array(evaluated(armature).matrix_world, float)):
            previous = rotations.affine_inverse(now) @ place @ previous
        # A pose that was changed by hand and not keyed has no velocity that would mean anything.
        if np.allclose(read_pose(armature), pose, atol=1e-5) and not np.array_equal(previous, pose):
            return replace(captured, previous=previous)
    return captured


def region_round(rig: Rig, course: Floats, held: list[Prop]) -> Floats:
    """Return the box within which a body that holds some props can touch anything, along (n, joints, 3, 4) frames."""
    figure, size = rig.figure, rig.figure.skeleton.size
    radius = RANGE * size
    if figure.skin is not None:  # a long sword or a tall hat
        radius = max(radius, size + rotations.length(figure.skin.vertices - figure.skeleton.rest[0, :, 3]).max())
    grid, radius = GRID * size, radius + 2 * max((prop.solid.radius for prop in held), default=0)
    centres = np.round(course[..., 3][:, FEET].mean(axis=1) / grid + 0.3) * grid + (0, 0, 0.8 * size)
    return np.array([centres.min(axis=0) - radius - grid, centres.max(axis=0) + radius + grid])


def target_of(place: Any, rig: Rig, align: bool) -> Target:
    """An object, or a point in the world."""
    if isinstance(place, tuple):
        return Target(rotations.transform(rig.to_plan, np.array(place)))
    matrix = rig.to_plan @ np.array(place.evaluated_get(bpy.context.evaluated_depsgraph_get()).matrix_world, float)
    if not np.isfinite(matrix).all():
        raise lookup.bad(f"The transform of '{place.name}' is not a number.")
    rotation = None
    if align:
        fingers, back = -matrix[:3, 1], matrix[:3, 2]
        if not rotations.cross(fingers, back).any():
            raise lookup.bad(f"'{place.name}' is scaled to nothing, so there is no direction to align with.")
        rotation = rotations.from_axes(back, -fingers)
    triangles = obstacles.surface_of(place, rig.to_plan)
    triangles = triangles[np.isfinite(triangles).all(axis=(1, 2))]
    if not len(triangles):
        return Target(matrix[:3, 3], None, rotation, place.name)
    middle = (triangles.min(axis=(0, 1)) + triangles.max(axis=(0, 1))) / 2
    return Target(middle, build_tree(triangles), rotation, place.name)
