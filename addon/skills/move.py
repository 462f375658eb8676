"""The request to move an object, with all that hangs on it."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import bpy
import numpy as np

from ...planners.arrays import Floats
from ...planners.errors import PlanError
from ...planners.geometry import rotations
from ...planners.geometry.world import World
from ...planners.rigid import changing, choices
from ...planners.rigid.move import LONG, RigidMotion, plan_move
from ...planners.rigid.move_query import MoveQuery
from ...planners.rigid.parking import meeting_at_rest
from ...planners.rigid.problem import roaming
from ...planners.rigid.time_scaling import refuse_if_endless
from ...shots.steps import LONGEST_WAIT, PLANNERS
from .. import jobs
from ..animation import timeline
from ..keying import move_keys, takes
from ..results import Take
from ..scene import cargo, obstacles, props, skins, suspension
from ..scene.capture import selection_for
from ..scene.move_shapes import changing_shapes, frame_of, shape_of
from ..stored import holds, lookup, records
from .context import in_world_terms, keys_until

ENVELOPES = 2  # times that a move is planned again with room for parts that move by themselves
UPRIGHT = 1 - 1e-6
TIPPED = "'{}' ends turned as its goal is, which tips it over. To keep it as it stands, use Add Goal, or a point."
LOOK_AHEAD, PATIENCE = 3.0, 12.0  # times the least duration, and seconds more, for which movers are first captured


def move(
    obj: Any,
    goal: Any,
    *,
    motion: Any = choices.FREE,
    planner: Any = "auto",
    steering: Any = "auto",
    max_speed: Any = None,
    max_acceleration: Any = None,
    turn_radius: Any = None,
    forward: Any = "auto",
    wheels: Any = (),
    bank: Any = False,
    face_ahead: Any = True,
    arrive: Any = None,
    seed: Any = 0,
    frame: Any = None,
    obstacles: Any = None,
    exclude: Any = (),
) -> jobs.Request[Take]:
    obj, motion = lookup.movable(obj), lookup.choice(motion, "motion", choices.MOTIONS)
    start = _start_of(obj, frame)
    given = {"max_speed": max_speed, "max_acceleration": max_acceleration, "turn_radius": turn_radius}
    options: dict[str, Any] = {
        name: lookup.amount(value, name, *choices.LIMITS[name]) for name, value in given.items() if value is not None
    }
    is_vehicle = motion in (choices.DRONE, choices.CAR)
    options |= {
        "motion": motion,
        "planner": lookup.choice(planner, "planner", choices.TREES if is_vehicle else PLANNERS),
        "steering": lookup.choice(steering, "steering", choices.STEERINGS),
        "forward": lookup.choice(forward, "forward", choices.AXES),
        "bank": bool(bank),
        "face_ahead": bool(face_ahead),
        "steps": keys_until("move", start, arrive, LONGEST_WAIT),
        "seed": lookup.whole(seed, "seed", 0, 2**63 - 1),
    }
    place = lookup.scene_object(goal, "goal") if isinstance(goal, str | bpy.types.ID) else lookup.point(goal, "goal")
    rolling = list(dict.fromkeys(lookup.scene_objects(wheels, "wheel")))
    if rolling and motion != choices.CAR:
        raise lookup.bad("Only a car has wheels. Choose that motion, or name none.")
    selection = selection_for(obj, obstacles, exclude)
    yield partial(jobs.load_kernels, group="rigid")
    with timeline.visiting(start, obj):
        riders = cargo.find(obj, start, [place])
    for rider in riders:
        props.require_unclaimed(rider, [None], start)
    errand = _MoveRequest(obj, place, rolling, start, selection, options, tuple(riders))
    return (yield from errand.carry_out())


def at_rest(obj: Any, frame: int) -> MoveQuery:
    """Return the move of an object that stays where it is on a frame."""
    order = _MoveRequest(obj, (0, 0, 0), [], frame, obstacles.ObstacleSelection(None, ()), {"forward": "auto"}).order()
    return replace(order, goal=order.frame[:, 3])


def wait(obj: Any, *, seconds: float, seed: Any = 0, frame: Any = None, exclude: Any = ()) -> jobs.Request[Take]:
    """Have an object stand still for some time. It takes a seed as every step does, and has no use for it."""
    first = _start_of(obj, frame)
    return (yield from stay(obj, first, first + max(round(seconds / timeline.interval()), 1), None, exclude))


def stay(obj: Any, first: int, last: int, only: Any, exclude: Any, kind: str = "wait") -> jobs.Request[Take]:
    """Have an object stand still over some frames. `only` is a collection of obstacles that overrides the scene's."""
    errand = _MoveRequest(obj, (0, 0, 0), [], _start_of(obj, first), selection_for(obj, only, exclude), {})
    order = at_rest(obj, first)
    yield partial(jobs.load_kernels, group="rigid")
    if met := (yield partial(meeting_at_rest, order, last - first, errand.world(order, last - first))):
        raise PlanError(
            "no_route",
            f"'{met.name}' runs into '{obj.name}' after it has waited for {met.key * timeline.interval():.1f} s. "
            "Have it wait elsewhere, or exclude that object from the obstacles.",
            met.where / timeline.unit(),
        )
    with timeline.visiting(first, obj) as snapshot:
        frames = np.tile(order.frame, (last - first + 1, 1, 1))
        messages = move_keys.write(obj, kind, first, frames, order.solid.corners)
        snapshot.release(obj)
    return _take(obj, first, last, [], tuple(messages))


def _start_of(obj: Any, frame: Any) -> int:
    lookup.require_keyable(obj)
    takes.require_replaceable(obj)
    start = holds.next_free_frame(obj) if frame is None else lookup.whole(frame, "frame")
    for hold in holds.by_others(None, obj):
        if hold.release > start:
            raise lookup.bad(
                f"'{hold.character.name}' has '{obj.name}' from frame {hold.grasp} on. "
                "Start after it has been put down, or clear that character's motion."
            )
    return start


def _axis(obj: Any, name: str) -> Floats:
    """What has been imported with its Y up has its Z where others have their -Y."""
    if name == "auto":
        is_y_up = obj.matrix_world.to_3x3().normalized()[2][1] > 0.9
        name = "-Z" if obj.type in ("CAMERA", "LIGHT") else "Z" if is_y_up else "-Y"
    return np.eye(3)["XYZ".index(name[-1])] * (-1 if name[0] == "-" else 1)


def _is_stand_in(goal: Any, obj: Any) -> bool:
    """A copy of the object that shows where it is to go, or anything that is not rendered."""
    is_alike = goal.type == obj.type and goal.name.rsplit(".", 1)[0] == obj.name.rsplit(".", 1)[0]
    is_alike &= np.allclose(goal.dimensions, obj.dimensions, rtol=1e-4)
    return bool(goal.hide_render or is_alike or (goal.data and goal.data == obj.data))


@dataclass(frozen=True, eq=False)
class _MoveRequest:
    obj: Any
    place: Any  # an object, or a point
    rolling: list[Any]
    start: int
    selection: obstacles.ObstacleSelection
    options: dict[str, Any]
    riders: tuple[Any, ...] = ()

    @property
    def laden(self) -> list[Any]:
        """The riders with all their parts."""
        return [part for rider in self.riders for part in holds.parts(rider)]

    def carry_out(self) -> jobs.Request[Take]:
        obj, order = self.obj, self.order()
        for attempt in range(ENVELOPES + 1):
            moved, world = yield from self._plan(order)
            shapes = changing_shapes(obj, self.rolling, self.start, len(moved.frames))
            if (hit := (yield partial(changing.first_hit, order, moved.frames, shapes, world))) is None:
                break
            if attempt == ENVELOPES:
                text = f"A part of '{obj.name}' that moves by itself would hit '{hit.name}'"
                where = hit.where / timeline.unit()
                raise PlanError("no_route", f"{text} on frame {self.start + hit.key}. Give it more room.", where)
            order = replace(order, solid=changing.envelope(order.solid, shapes))
        with timeline.visiting(self.start, obj) as snapshot:
            corners = order.solid.corners - order.pivot
            turning = move_keys.turning(order, self.rolling, moved)
            messages = move_keys.write(obj, records.MOVE, self.start, moved.frames, corners, turning, self.riders)
            snapshot.release(obj, *self.rolling, *self.riders)
        is_tipped = moved.frames[-1, 2, 2] > UPRIGHT and abs(moved.frames[0, 2, 1]) > UPRIGHT
        messages += [TIPPED.format(obj.name)] * bool(is_tipped and getattr(self.place, "type", "") == "EMPTY")
        last, others = self.start + len(moved.frames) - 1, [*self.rolling, *self.riders]
        return _take(obj, self.start, last, others, (*moved.messages, *messages))

    def _plan(self, order: MoveQuery) -> jobs.Request[tuple[RigidMotion, World]]:
        """Plan the move, capturing as much of the future as that takes."""
        interval = timeline.interval()
        seconds = float(rotations.length(order.goal - order.frame[:, 3])) / order.speed
        refuse_if_endless(order, seconds)
        known = order.steps or round(min(LOOK_AHEAD * seconds + PATIENCE, LONGEST_WAIT) / interval)
        longest, failed = known + round(LONG / interval), None
        while True:
            world = self.world(order, known)
            obstacles.refuse_again(failed, world, timeline.to_metres())
            try:
                with in_world_terms(timeline.to_metres()):
                    moved: RigidMotion = yield partial(plan_move, order, world)
            except PlanError as refusal:
                may_pass = refusal.status in ("no_route", "goal_blocked") and not (world.is_timeless or order.steps)
                if not may_pass or known >= longest:
                    raise
                known, failed = longest, (refusal, world)
                continue
            if len(moved.frames) <= known + 1 or world.is_timeless:
                return moved, world
            known = 2 * len(moved.frames)

    def order(self) -> MoveQuery:
        with timeline.visiting(self.start, self.obj):
            timeline.refresh(self.start)  # a change by hand to what is keyed would not play
            return self._order()

    def _order(self) -> MoveQuery:
        obj, place, (frame, solid) = self.obj, self.place, shape_of(self.obj, self.laden)
        if isinstance(place, tuple):
            goal, rotation = np.array(place) * timeline.unit(), None
        elif place == obj or place in skins.attachments(obj):
            raise lookup.bad(f"The goal '{place.name}' is a part of '{obj.name}', and would move with it.")
        else:
            *_, goal = (there := frame_of(place)).T
            rotation = there[:, :3]
            if obj.type == "CAMERA" != place.type and rotation[2, 2] > UPRIGHT:  # or it would look at the floor
                rotation = None if rotation[0, 0] > UPRIGHT else rotations.aimed(rotation[:, 1], rotations.Z)
        options: dict[str, Any] = {**self.options, "forward": _axis(obj, self.options["forward"])}
        wheels = np.reshape([self._wheel(wheel, frame, options["forward"]) for wheel in self.rolling], (-1, 5))
        order = MoveQuery(obj.name, solid, frame, goal, rotation, wheels=wheels[:, :3], tyres=wheels[:, 3:], **options)
        if move_keys.aims_itself(obj):
            order = replace(order, rotation=None, bank=False, face_ahead=False)
        if order.motion == choices.CAR and not (order.ahead.any() and order.extent > 0):
            raise lookup.bad(f"The forward axis of '{obj.name}' points up or down. Choose the one that points ahead.")

        def hubs() -> Floats:
            return np.array([self._wheel(wheel, frame_of(obj), options["forward"])[:3] for wheel in self.rolling])

        parts = [obj, *skins.attachments(obj), *self.laden]
        return suspension.as_built(order, parts, self.rolling, self.start, hubs)

    def _wheel(self, wheel: Any, frame: Floats, forward: Floats) -> Floats:
        """Its hub in the car's frame, its radius and its width."""
        if wheel not in self.obj.children_recursive:
            raise lookup.bad(f"The wheel '{wheel.name}' is no child of '{self.obj.name}'. Parent it to that first.")
        if above := next((other for other in self.rolling if wheel in other.children_recursive), None):
            raise lookup.bad(f"The wheel '{wheel.name}' turns with '{above.name}' already. Name only that one.")
        lookup.require_keyable(wheel)
        if (solid := props.read_solid(holds.parts(wheel), frame, timeline.to_metres())) is None:
            raise lookup.bad(f"The wheel '{wheel.name}' has no visible faces, so its size is not known.")
        corners, up = solid.corners, np.eye(3)[np.abs(frame[2, :3]).argmax()]
        sizes = np.ptp(corners @ np.array([up / 2, rotations.cross(up, forward)]).T, axis=0)
        return np.append((corners.min(axis=0) + corners.max(axis=0)) / 2, sizes.clip(1e-6))

    def world(self, order: MoveQuery, keys: int) -> World:
        ends, reach = np.array([order.frame[:, 3], order.goal]), rotations.length(order.solid.corners).max()
        region = np.array([ends.min(axis=0), ends.max(axis=0)]) + np.array([[-1], [1]]) * (
            1.5 * roaming(order) + 4 * reach
        )
        is_ghost = not isinstance(self.place, tuple) and _is_stand_in(self.place, self.obj)
        excluded = {*self.selection.excluded, self.obj, *self.laden, *(holds.parts(self.place) if is_ghost else ())}
        with timeline.visiting(self.start, self.obj):
            return obstacles.capture_world(
                replace(self.selection, excluded=excluded), timeline.to_metres(), region, keys
            )


def _take(obj: Any, first: int, last: int, others: list[Any], messages: tuple[str, ...]) -> Take:
    jobs.tell(messages)
    actions = {own.name: records.active(holds.keyed(own)[-1]) for own in (obj, *others)}
    return Take(first, last, actions[obj.name], actions, messages=messages)
