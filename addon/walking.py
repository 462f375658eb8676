"""The requests to walk: to a goal, on given footprints, or again after the footprints were edited."""

from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from ..planners.arrays import Floats
from ..planners.body.kinematics import TOES
from ..planners.body.roles import SIDES
from ..planners.body.stance import FEET
from ..planners.errors import PlanError
from ..planners.geometry import rotations
from ..planners.geometry.rotations import length
from ..planners.locomotion.footprints import STARTING
from ..planners.locomotion.given import Given, ImpossibleSteps
from ..planners.locomotion.performance import Walk, verify_as_walked
from ..planners.locomotion.style import FASTEST, PRESETS, SLOWEST, Style
from ..planners.locomotion.walk import Wish, plan_walk
from ..planners.manipulation.situation import Situation
from ..planners.navigation.way import BeyondRegion
from . import footprints, jobs, lookup, options, places, playback, records, rigify, skins, timeline, travel, writer
from .capture import Capture, capture
from .keys import Handles, Poses
from .orders import Order, in_world_terms
from .results import Footprint, Take
from .rig import Rig, read_leeway, read_pose, read_rig

Result = TypeVar("Result")

MARGINS = (14.0, 60.0, 250.0)  # metres round an adult's way within which scenery is captured, tried in turn
GRID = 8.0  # the region snaps to this, so that a chain of walks shares one tree and one graph
FURTHEST = 2000.0  # metres
LONGEST = 900.0  # seconds
SLOW, SPARE, PATIENCE = 0.7, 5.0, 25.0  # m/s and seconds by which movers are first captured; seconds after a refusal
NO_FLOOR = "There is nothing under the character, so it walks on the level of its feet."
REPLACED = "The character's own keys after frame {} do not play in the take, since it walks away from them."
DROPPED = "The walk now ends in another way, so the motions after it have been dropped. Plan them again."


@dataclass(frozen=True)
class Manner:
    """The options that say how it walks, checked."""

    speed: float | None
    style: Style
    travel: str

    @classmethod
    def of(cls, speed: Any, style: Any, on: Any) -> "Manner":
        speed = None if speed is None else lookup.amount(speed, "speed", SLOWEST, FASTEST, "m/s")
        style = style if isinstance(style, Style) else PRESETS[lookup.choice(style, "style", PRESETS)]
        return cls(speed, style, lookup.choice(on, "travel", [name for name, *_ in options.TRAVELS]))

    def wish(self, order: Order, rig: Rig, goal: Any, **more: Any) -> Wish:
        """Toes that constraints move would not follow their keys, so they are left stiff."""
        toes = [order.armature.pose.bones[int(bone)] for bone in rig.carriers[TOES]]
        bends = rigify.is_generated(order.armature) or not any(toe.constraints for toe in toes)
        return Wish(goal, speed=self.speed, style=self.style, seed=order.seed, bends_toes=bends, **more)


def walk(
    character: Any,
    goal: Any,
    *,
    via: Any = (),
    speed: Any = None,
    arrive: Any = None,
    facing: Any = None,
    style: Any = "neutral",
    travel: Any = "auto",
    footprints: Any = None,
    seed: Any = 0,
    frame: Any = None,
    planner: Any = "auto",
    obstacles: Any = None,
    exclude: Any = (),
) -> jobs.Request[Take]:
    manner, via = Manner.of(speed, style, travel), places.places(via, "via point")
    if footprints is not None:
        if goal is not None or via or arrive is not None or facing is not None:
            raise lookup.bad(
                "Footprints say where and when it walks. Leave out the goal, `via`, `arrive` and `facing`."
            )
        order = Order.of(records.WALK, character, frame, seed, planner, obstacles, exclude)
        return (yield from _on_footprints(order, manner, footprints, None))
    if goal is None:
        raise lookup.bad("Give a goal to walk to, or `footprints` to walk on.")
    goal = places.place(goal, "goal")
    curves = [value for value in (goal, *via) if places.is_curve(value)]
    order = Order.of(
        records.WALK,
        character,
        frame,
        seed,
        planner,
        obstacles,
        [*lookup.scene_objects(exclude, "excluded object"), *curves],
    )
    for value in (goal, *via):
        if not isinstance(value, tuple) and (value == order.armature or value in skins.attachments(order.armature)):
            raise lookup.bad(
                f"'{value.name}' moves with the character, so it can never get there. Choose something else."
            )
    if facing is not None:
        is_angle = isinstance(facing, int | float | np.number) and not isinstance(facing, bool)
        facing = lookup.amount(facing, "facing", -1e3, 1e3, "radians") if is_angle else places.place(facing, "facing")
    keys = order.keys_until(arrive, LONGEST)
    with timeline.visiting(order.start, order.armature):
        rig, start = standing(order.armature)
        destination, stops = places.itinerary(goal, via, facing, rig, start)
        end = destination.about
    wish = manner.wish(order, rig, destination, via=stops, keys=keys)
    line = np.array([start, *(point for point, _ in stops), end])
    captured, planned = yield from roam(order, manner, rig, line, keys, lambda situation: _walked(situation, wish))
    return write_walk(order, manner, captured, planned)


def update_walk(character: Any, *, obstacles: Any = None, exclude: Any = ()) -> jobs.Request[Take]:
    armature = lookup.character(character)
    motion, steps = footprints.edited(armature)
    order = Order.of(records.WALK, armature, motion["start"], motion["seed"], "auto", obstacles, exclude)
    manner = Manner(motion["speed"], Style(**motion["style"]), motion["travel"])
    try:
        take = yield from _on_footprints(order, manner, steps, motion)
    except ImpossibleSteps as refusal:
        footprints.mark(armature, refusal.reasons)
        raise
    footprints.refresh(armature, order.start)
    return take


def standing(armature: Any) -> tuple[Rig, Floats]:
    """The rig, and about the point of the ground that it stands on."""
    rig = read_rig(armature)
    return rig, rig.frames(read_pose(armature))[FEET, :, 3].mean(axis=0)


def _walked(situation: Situation, wish: Wish) -> jobs.Request[tuple[Walk, int]]:
    planned = yield partial(plan_walk, situation, wish)
    return planned, len(planned.motion.frames)


def _on_footprints(order: Order, manner: Manner, steps: Any, before: dict[str, Any] | None) -> jobs.Request[Take]:
    steps = footprints.checked(steps, order.start)
    with timeline.visiting(order.start, order.armature):
        rig, start = standing(order.armature)
    points, angles = (np.array([getattr(step, name) for step in steps], float) for name in ("location", "angle"))
    frames, stays = (np.array([getattr(step, name) for step in steps], float) for name in ("frame", "duration"))
    sides = np.array([SIDES.index(step.side) for step in steps])
    given = Given(
        sides, rotations.place(rig.to_plan, points), places.plan_yaws(rig, angles), frames - order.start, stays
    )
    if (keys := int(np.nan_to_num(given.lands).max())) * timeline.interval() > LONGEST:
        raise lookup.bad(f"The footprints take more than {LONGEST / 60:.0f} minutes. Walk them in stages.")
    wish, line = manner.wish(order, rig, given), np.vstack([start, given.points])
    captured, planned = yield from roam(
        order, manner, rig, line, keys + round(1 / timeline.interval()), lambda situation: _walked(situation, wish)
    )
    return write_walk(order, manner, captured, planned, before=before)


def roam(
    order: Order,
    manner: Manner,
    rig: Rig,
    line: Floats,
    keys: int | None,
    plan: Callable[[Situation], jobs.Request[tuple[Result, int]]],
) -> jobs.Request[tuple[Capture, Result]]:
    """Plan something that goes along a line of points, capturing as much of the scene and its future as that takes.

    `plan` gives its result and the number of its keys.
    """
    size, interval, margins = rig.figure.skeleton.size, timeline.interval(), list(MARGINS)
    travel.checked(order.armature, Handles.of(order.armature, rig), manner.travel)
    if (distance := float(length(np.diff(line, axis=0)).sum())) > FURTHEST * size:
        raise PlanError(
            "out_of_reach",
            f"The way is {distance:,.0f} m long, and the limit is {FURTHEST * size:,.0f} m. Walk it in stages.",
        )
    known, is_patient = (
        keys or round((SPARE + distance / min(manner.speed or SLOW, 1.5 * SLOW)) / interval),
        keys is not None,
    )
    while True:
        corners = np.array([line.min(axis=0) - margins[0] * size, line.max(axis=0) + margins[0] * size]) / (GRID * size)
        region = np.array([np.floor(corners[0]), np.ceil(corners[1])]) * GRID * size
        with timeline.visiting(order.start, order.armature):
            captured = capture(order.armature, order.selection, known, region=region)
        yield jobs.load_kernels
        try:
            with in_world_terms(captured.rig):
                result, count = yield from plan((yield partial(captured.situation, router=order.router)))
        except PlanError as refusal:
            if isinstance(refusal, BeyondRegion) and len(margins) > 1:
                del margins[0]
            elif refusal.status in ("no_route", "goal_blocked") and not (is_patient or captured.world.is_timeless):
                known, is_patient = known + round(PATIENCE / interval), True  # a door may open later
            else:
                raise
        else:
            if count <= known + 1 or captured.world.is_timeless:
                return captured, result
            known = count + round(SPARE / interval)


def write_walk(
    order: Order,
    manner: Manner,
    captured: Capture,
    planned: Walk,
    then: tuple[Floats, dict[str, Any], Callable[[Floats], None]] | None = None,
    before: dict[str, Any] | None = None,
) -> Take:
    """Key a walk. `then` is a motion that follows on the spot: its frames, its note, and how to verify it as played.

    `before` is the note of a walk that this one replaces. What came after that stays, if it still fits.
    """
    armature, rig, frames, path = order.armature, captured.rig, planned.motion.frames, planned.travel
    setting_out, end = order.start + planned.start.prelude, order.start + len(frames) - 1
    handles, steps = Handles.of(armature, rig), _steps(rig, planned, setting_out)
    on, foot = travel.checked(armature, handles, manner.travel), planned.start.walker.build.feet[0]
    notes: list[dict[str, Any]] = [{"kind": "relax", "start": order.start, "end": setting_out, "paths": []}][
        : planned.start.prelude
    ]
    notes.append(
        {"kind": records.WALK, "start": setting_out, "end": end, "paths": [], "seed": order.seed, "travel": on}
    )
    notes[-1] |= {
        "speed": planned.speed,
        "style": asdict(manner.style),
        "steps": [list(asdict(step).values()) for step in steps],
    }
    notes[-1]["sole"] = [round(value / timeline.unit(), 4) for value in (foot.heel, foot.tip, foot.width)]
    if then:
        frames, path = np.concatenate([frames, then[0][1:]]), np.concatenate([path, path[[-1] * (len(then[0]) - 1)]])
        notes[-1]["is_cut"] = True
        notes.append(then[1])
    poses = travel.travelling(armature, Poses(handles, frames, captured.pose, None, np.zeros(len(frames))), on, path)

    def verify(played: Floats) -> None:
        played = played if poses.carried is None else rotations.chain(poses.carried[:, None], played)
        verify_as_walked(
            planned.start.situation, played[planned.start.prelude : end - order.start + 1], playback.ADVICE
        )
        if then:
            then[2](played[end - order.start :])

    messages = [NO_FLOOR] * (not planned.start.has_floor)
    with in_world_terms(rig), timeline.visiting(order.start, armature) as snapshot:
        if before and any(motion["start"] >= before["end"] for motion in records.motions(armature)):
            poses = _resumed(armature, poses, frames[-1], end) if end == before["end"] else poses
            messages += [DROPPED] * (poses.end is None)
            timeline.refresh(order.start)
        elif writer.last_user_frame(armature, handles) > order.start:
            messages.append(REPLACED.format(order.start))
        messages += writer.write(armature, poses, order.start, notes, verify)
        snapshot.release(armature)
    return replace(order.take(notes[-1]["end"], rig, *messages), steps=steps)


def _resumed(armature: Any, poses: Poses, last: Floats, end: int) -> Poses:
    """The poses, going on into what is keyed after a frame, if they end as that begins."""
    rig = poses.handles.rig
    theirs = playback.joint_frames(armature, rig, np.array([end]))
    if not np.abs(theirs[0] - last).max() < 0.002 * rig.figure.skeleton.size:
        return poses
    return replace(
        poses, end=read_pose(armature), end_leeway=read_leeway(armature, poses.handles.bones), keeps_later=True
    )


def _steps(rig: Rig, planned: Walk, start: int) -> tuple[Footprint, ...]:
    prints = planned.prints
    points, angles = rig.to_world(prints.points).round(6), places.world_angles(rig, prints.yaws).round(6)

    def each() -> Iterable[Footprint]:
        for i in range(STARTING, len(prints)):
            following = prints.after(i)
            stay = None if following is None else int(prints.lifts[following] - prints.lands[i])
            yield Footprint(
                SIDES[prints.sides[i]], tuple(points[i].tolist()), float(angles[i]), start + int(prints.lands[i]), stay
            )

    return tuple(each())
