"""Capture a character and its surroundings on one frame, as frozen arrays that need no Blender data.

The planners' space is Blender's world in metres. For a squashed or mirrored character it also undoes that distortion. A
capture's `to_plan` is the matrix that leads there.
"""

from dataclasses import dataclass, field, replace

import bpy
import numpy as np
from bpy.types import Object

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
from . import gear, obstacles, posed_gear, props, skins
from .rig import Rig, evaluated, read_pose, read_rig

RANGE = 2.0  # metres in an adult round the feet, within which anything can be touched, with a margin (tuned)
GRID = 0.25  # metres in an adult to which the region snaps, so that a chain of reaches shares one tree (tuned)
GRID_OFFSET = 0.3  # grid cells by which the snapping is off centre (tuned)
CENTRE_HEIGHT = 0.8  # metres in an adult from the feet up to the middle of the region (tuned)
UNPOSED = 1e-4  # the most by which an entry of an unposed bone's matrix differs from the identity's (tuned)
SAME_POSE = 1e-5  # the most by which an entry of a pose's matrices differs when it is evaluated again (tuned)


@dataclass(frozen=True, eq=False)
class Capture:
    """A character and the obstacles round it, frozen as they were on one frame."""

    rig: Rig
    limits: JointLimits
    pose: Floats  # (bones, 4, 4), in the armature's space
    previous: Floats | None  # the pose one frame earlier, if the character is moving
    at_rest: bool  # the rig is in its rest pose, and no bone is animated or its animation has been set aside
    world: World
    interval: float  # seconds per frame
    held: tuple[tuple[Prop, list[str]], ...] = ()  # each prop that it holds, with the sides of the hands that do
    # By side: the digits' angles round gear, for a hand whose pose does not show them because it holds a prop too.
    fists: dict[str, Floats] = field(default_factory=dict)

    @property
    def to_plan(self) -> Floats:
        """The matrix that leads from Blender's world into the planners' space."""
        return self.rig.to_plan

    def body(self, progress: Progress) -> Body:
        """Return the body without its props. A hand that has gear in it keeps its fingers as they are posed."""
        skeleton, frames = self.rig.humanoid.skeleton, self.rig.frames(self.pose)
        fists = {side: self.fists.get(side, skeleton.digit_angles(frames, side)) for side in self.rig.geared}
        return gear.fitted(self.rig.humanoid.body(progress), fists)

    def planning_scene(self, progress: Progress, path_planner: PathPlanner | None = None) -> PlanningScene:
        """Return the capture as the planners take it, with the held props as loads of the body."""
        previous = None if self.previous is None else self.rig.frames(self.previous)
        body = self.body(progress)
        frames = self.rig.frames(self.pose)
        hands = {side: frames[body.skeleton.index[f"hand.{side}"]] for side in SIDES}
        body = body.holding([prop.held_by({side: hands[side] for side in sides}) for prop, sides in self.held], frames)
        return PlanningScene(
            body, self.limits, frames, previous, self.at_rest, self.world, self.interval, path_planner or PathPlanner()
        )


def selection_for(armature: Object, only: object, exclude: object) -> obstacles.ObstacleSelection:
    """Return the objects that may be obstacles to a character. Whatever moves with the character is left out.

    `only` is a collection or its name, which overrides the scene's obstacle collection. `exclude` has objects or names
    to leave out, besides those that are marked as no obstacle.
    """
    chosen = settings.of(bpy.context.scene).obstacles if only is None else lookup.collection(only)
    parts = skins.attachments(armature)
    excluded = {*lookup.scene_objects(exclude, "excluded object"), *parts}
    excluded |= skins.helpers(armature, parts) if armature.pose else set()
    return obstacles.ObstacleSelection(None if chosen is None else set(chosen.all_objects), excluded)


def capture(
    armature: Object,
    selection: obstacles.ObstacleSelection,
    steps: int,
    course: Floats | None = None,
    region: Floats | None = None,
    props_are_scenery: bool = False,
    rig: Rig | None = None,
) -> Capture:
    """Capture a character on the current frame, with the obstacles that move for `steps` frames from there.

    The scenery is taken from round the character, from all along a `course` of (keys, joints, 3, 4) frames, or from a
    (2, 3) box `region`. Held props are a part of the body, unless `props_are_scenery`. A `rig` that has been read on
    this frame is not read again. The scene may be left on another frame, so call this inside `timeline.visiting`.
    """
    frame = bpy.context.scene.frame_current
    rig = posed_gear.as_posed(rig or read_rig(armature), pose := read_pose(armature))
    is_animated = curves.moves_bones(armature)
    is_unposed = np.allclose(timeline.matrices(armature.pose.bones, "matrix_basis"), np.eye(4), atol=UNPOSED)

    holding = holds.at(armature, frame)
    carried = [] if props_are_scenery else holding
    held = tuple((props.read_prop(hold.prop, rig, hold), hold.sides) for hold in carried)

    if region is None:
        region = region_round(rig, rig.frames(pose)[None] if course is None else course, [prop for prop, _ in held])
    excluded = {*selection.excluded, *(part for hold in carried for part in hold.parts)}
    stationary = props.stationary_after(armature, frame) if course is None else ()
    selection = replace(selection, excluded=excluded, stationary=stationary)
    world = obstacles.capture_world(selection, rig.to_plan, region, steps)

    limits = settings.joint_limits(armature)
    fists = gear.fists_before(holding, rig)
    record = records.record_of(take) if is_animated and (take := records.active(armature)) else None
    starts_afresh = record is not None and record.fresh_start == frame
    at_rest = (is_unposed and not is_animated) or (starts_afresh and not records.motions(armature))
    may_be_moving = is_animated and steps and not starts_afresh and not _has_come_to_rest(armature, frame)
    previous = _previous_pose(armature, frame, pose) if may_be_moving else None
    return Capture(rig, limits, pose, previous, at_rest, world, timeline.interval(), held, fists)


def _has_come_to_rest(armature: Object, frame: int) -> bool:
    """Tell whether a planned motion ends on a frame without having been cut short."""
    return any(
        motion.end == frame and not motion.is_cut and motion.kind not in records.PATCHES
        for motion in records.motions(armature)
    )


def _previous_pose(armature: Object, frame: int, pose: Floats) -> Floats | None:
    """Return the pose of the frame before, in the armature's space on `frame`, or None if it gives no velocity."""
    timeline.refresh(frame - 1)
    previous = read_pose(armature)
    world_before = np.array(evaluated(armature).matrix_world, float)
    timeline.refresh(frame)
    world_now = np.array(evaluated(armature).matrix_world, float)
    if not np.array_equal(world_before, world_now):
        previous = rotations.affine_inverse(world_now) @ world_before @ previous
    # A pose that was changed by hand and not keyed has no velocity that would mean anything.
    is_keyed = np.allclose(read_pose(armature), pose, atol=SAME_POSE)
    return previous if is_keyed and not np.array_equal(previous, pose) else None


def region_round(rig: Rig, course: Floats, held: list[Prop]) -> Floats:
    """Return the (2, 3) box in which a body with props can touch anything, along (keys, joints, 3, 4) frames."""
    humanoid, size = rig.humanoid, rig.humanoid.skeleton.size
    radius = RANGE * size
    if humanoid.skin is not None:  # a long sword or a tall hat
        radius = max(radius, size + rotations.length(humanoid.skin.vertices - humanoid.skeleton.rest[0, :, 3]).max())
    radius = radius + 2 * max((prop.solid.radius for prop in held), default=0)
    grid = GRID * size
    feet = course[..., 3][:, FEET].mean(axis=1)
    centres = np.round(feet / grid + GRID_OFFSET) * grid + (0, 0, CENTRE_HEIGHT * size)
    return np.array([centres.min(axis=0) - radius - grid, centres.max(axis=0) + radius + grid])


def target_of(place: lookup.ScenePlace, rig: Rig, align: bool) -> Target:
    """Return a place as a target in the planners' space: a point, an object's origin, or an object's surface.

    With `align`, the hand is to point its fingers along the object's -Y, with its back toward the object's Z.
    """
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
