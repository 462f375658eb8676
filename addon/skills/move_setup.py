"""Read an object that is to be moved, its goal and its surroundings, in the terms of the rigid planners."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from bpy.types import Object

from ...planners.arrays import Floats
from ...planners.geometry import rotations
from ...planners.geometry.world import World
from ...planners.rigid import choices
from ...planners.rigid.move_query import MoveQuery
from ...planners.rigid.problem import search_range
from ...shots.skills import MoveObject
from ..animation import timeline
from ..keying import move_keys
from ..scene import obstacles, props, skins, suspension
from ..scene.move_shapes import frame_of, shape_of
from ..scene.obstacles import ObstacleSelection
from ..stored import holds, lookup
from ..stored.lookup import ScenePlace

UPRIGHT = 1 - 1e-6  # the least cosine between an axis that counts as upright and Z
Y_UP = 0.9  # the same for the Y axis of an object that was imported with Y up (tuned)


class MoveCapture(NamedTuple):
    """The scenery round a move, in metres, and the matrix that leads there from Blender's world."""

    world: World
    to_plan: Floats


@dataclass(frozen=True, eq=False)
class MoveSetup:
    """A move with its names looked up in the scene."""

    obj: Object
    start: int
    selection: ObstacleSelection
    options: MoveObject = field(default_factory=MoveObject)
    goal: ScenePlace = (0, 0, 0)
    keys: int | None = None  # until it arrives, if that is set
    wheels: list[Object] = field(default_factory=list)
    riders: tuple[Object, ...] = ()

    def query(self) -> MoveQuery:
        """Return what the planner is asked."""
        with timeline.visiting(self.start, self.obj):
            timeline.refresh(self.start)  # a change by hand to what is keyed would not play
            return self._query()

    def capture(self, query: MoveQuery, keys: int) -> MoveCapture:
        """Capture all that the move may come near, with what moves for some keys ahead."""
        ends, radius = np.array([query.frame[:, 3], query.goal]), rotations.length(query.solid.corners).max()
        margin = 1.5 * search_range(query) + 4 * radius
        region = np.array([ends.min(axis=0), ends.max(axis=0)]) + np.array([[-1], [1]]) * margin
        outline = holds.parts(self.goal) if isinstance(self.goal, Object) and _is_stand_in(self.goal, self.obj) else ()
        selection = replace(self.selection, excluded={*self.selection.excluded, self.obj, *self._cargo, *outline})
        to_plan = timeline.to_metres()
        with timeline.visiting(self.start, self.obj):
            return MoveCapture(obstacles.capture_world(selection, to_plan, region, keys), to_plan)

    @property
    def _cargo(self) -> list[Object]:
        return [part for rider in self.riders for part in holds.parts(rider)]

    def _query(self) -> MoveQuery:
        obj, options = self.obj, self.options
        frame, solid = shape_of(obj, self._cargo)
        goal, rotation = self._goal_pose()
        forward = _axis(obj, options.forward)
        wheels = np.reshape([self._wheel(wheel, frame, forward) for wheel in self.wheels], (-1, 5))
        query = MoveQuery(
            obj.name,
            solid,
            frame,
            goal,
            rotation,
            motion=options.motion,
            planner=options.planner,
            steering=options.steering,
            max_speed=options.max_speed,
            max_acceleration=options.max_acceleration,
            turn_radius=options.turn_radius,
            forward=forward,
            wheels=wheels[:, :3],
            tyres=wheels[:, 3:],
            bank=options.bank,
            face_ahead=options.face_ahead,
            steps=self.keys,
            seed=options.seed,
            tempo=options.tempo,
        )
        if move_keys.aims_itself(obj):
            query = replace(query, rotation=None, bank=False, face_ahead=False)
        if query.motion == choices.CAR and not (query.ahead.any() and query.extent > 0):
            raise lookup.bad(f"The forward axis of '{obj.name}' points up or down. Choose the one that points ahead.")

        def hubs() -> Floats:
            return np.array([self._wheel(wheel, frame_of(obj), forward)[:3] for wheel in self.wheels])

        return suspension.as_built(query, [obj, *skins.attachments(obj), *self._cargo], self.wheels, self.start, hubs)

    def _goal_pose(self) -> tuple[Floats, Floats | None]:
        """Return the place to end in, in metres, and the rotation if the goal sets one."""
        obj, goal = self.obj, self.goal
        if isinstance(goal, tuple):
            return np.array(goal) * timeline.unit(), None
        if goal == obj or goal in skins.attachments(obj):
            raise lookup.bad(f"The goal '{goal.name}' is a part of '{obj.name}', and would move with it.")
        there = frame_of(goal)
        place, rotation = there[:, 3], there[:, :3]
        if obj.type == "CAMERA" != goal.type and rotation[2, 2] > UPRIGHT:  # or it would look at the floor
            return place, None if rotation[0, 0] > UPRIGHT else rotations.from_axes(rotation[:, 1], rotations.Z)
        return place, rotation

    def _wheel(self, wheel: Object, frame: Floats, forward: Floats) -> Floats:
        """Return a wheel's hub in the car's frame, followed by its radius and its width."""
        if wheel not in self.obj.children_recursive:
            raise lookup.bad(f"The wheel '{wheel.name}' is no child of '{self.obj.name}'. Parent it to that first.")
        if above := next((other for other in self.wheels if wheel in other.children_recursive), None):
            raise lookup.bad(f"The wheel '{wheel.name}' turns with '{above.name}' already. Name only that one.")
        lookup.require_keyable(wheel)
        if (solid := props.read_solid(holds.parts(wheel), frame, timeline.to_metres())) is None:
            raise lookup.bad(f"The wheel '{wheel.name}' has no visible faces, so its size is not known.")
        corners, up = solid.corners, np.eye(3)[np.abs(frame[2, :3]).argmax()]
        sizes = np.ptp(corners @ np.array([up / 2, rotations.cross(up, forward)]).T, axis=0)
        return np.append((corners.min(axis=0) + corners.max(axis=0)) / 2, sizes.clip(1e-6))


def at_rest(obj: Object, frame: int) -> MoveQuery:
    """Return the move of an object that stays where it is on a frame."""
    query = MoveSetup(obj, frame, ObstacleSelection(None, ())).query()
    return replace(query, goal=query.frame[:, 3])


def _axis(obj: Object, name: str) -> Floats:
    """Return an axis by its name. What was imported with its Y up has its Z ahead, where others have their -Y."""
    if name == "auto":
        is_y_up = obj.matrix_world.to_3x3().normalized()[2][1] > Y_UP
        name = "-Z" if obj.type in ("CAMERA", "LIGHT") else "Z" if is_y_up else "-Y"
    return np.eye(3)["XYZ".index(name[-1])] * (-1 if name[0] == "-" else 1)


def _is_stand_in(goal: Object, obj: Object) -> bool:
    """Tell whether a goal only shows where an object is to go: it is a copy of that, or is not rendered."""
    is_alike = goal.type == obj.type and goal.name.rsplit(".", 1)[0] == obj.name.rsplit(".", 1)[0]
    is_alike &= np.allclose(np.array(goal.dimensions), np.array(obj.dimensions), rtol=1e-4)
    return bool(goal.hide_render or is_alike or (goal.data and goal.data == obj.data))
