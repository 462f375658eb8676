"""Find Moving Parts, and marking, correcting and unmarking a part by hand."""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import Any, TypeVar

import bpy
import numpy as np
from bpy.types import Object
from mathutils import Vector

from ...planners.geometry import queries
from ...planners.moving_parts import recognition
from ...planners.moving_parts.choices import HINGE, KINDS
from ...planners.moving_parts.pieces import AROUND, FoundPart, ScenePieces
from ...planners.moving_parts.shapes import OrientedBox
from ...shots.option_types import Place, Thing
from .. import jobs
from ..animation import timeline
from ..results import MovingPart
from ..scene import moving_parts as reading
from ..scene import obstacles, part_hints, places, splitting
from ..stored import holds, lookup, part_marks
from ..stored.part_marks import Mounting

Result = TypeVar("Result")


def moving_parts() -> list[MovingPart]:
    """Return the scene's marked parts."""
    return [_result(obj) for obj in part_marks.marked()]


def find_moving_parts() -> jobs.Request[list[MovingPart]]:
    """Mark the parts that are recognised in the scene, and return all that are marked."""
    yield jobs.load_kernels
    if scene := part_hints.read_scene():
        settled = [obj for obj in part_marks.marked() if part_marks.of(obj).is_corrected or holds.keyed(obj)]
        kept = {one for obj in settled for one in reading.fixed_together(obj)}
        kept |= {obj for obj in scene if part_marks.has_marks(obj) and part_marks.of(obj).is_corrected}
        pieces: ScenePieces = yield lambda _: ScenePieces(list(scene.values()))
        found = yield partial(recognition.find_parts, pieces, kept=[i for i, obj in enumerate(scene) if obj in kept])
        _mark(list(scene), pieces, found)
    return moving_parts()


def mark_moving_part(
    thing: Thing,
    kind: str,
    pivot: Sequence[float] | None = None,
    axis: Sequence[float] | None = None,
    travel: float | None = None,
    other_edge: bool = False,
    other_way: bool = False,
    passage: bool | None = None,
    locked: bool | None = None,
) -> jobs.Request[MovingPart]:
    """Mark a part or correct one, as `api.mark_moving_part` describes."""
    obj, wanted = lookup.scene_object(thing, "part"), lookup.choice(kind, "kind", ("auto", *KINDS))
    point, direction = (
        None if v is None else Vector(lookup.point(v, name)) for v, name in ((pivot, "pivot"), (axis, "axis"))
    )
    if direction is not None and not direction.length:
        raise lookup.bad("The axis has no length. Give a direction, such as (0, 0, 1).")
    if travel is not None and not (isinstance(travel, int | float) and 0 < travel < math.inf):
        raise lookup.bad(f"`range` must be a positive number, not {travel!r}.")
    parts = [one for one in part_marks.meant_by(obj) if wanted in ("auto", part_marks.of(one).kind)]
    with _Undoing() as undoing:
        meant = next(iter(part_marks.meant_by(obj)), obj)
        parts = parts or (yield from _mark_object(meant, None if wanted == "auto" else wanted))
        if len(parts) > 1:
            names = ", ".join(f"'{one.name}'" for one in parts)
            undoing.keep()
            raise lookup.bad(f"'{obj.name}' has several moving parts: {names}. Choose one of those.")
        (part,), stored = parts, part_marks.of(parts[0])
        if travel is not None and stored.kind == HINGE and travel > math.pi:
            raise lookup.bad(f"A hinge's `range` is in radians and at most half a turn, so it cannot be {travel:g}.")
        _correct(part, point, direction, travel, other_edge, other_way)
    stored.is_corrected = True
    for name, value in (("is_passage", passage), ("is_locked", locked)):
        if value is not None:
            setattr(stored, name, bool(value))
    return _result(part)


def forget_moving_parts(things: Any) -> None:
    """Unmark some parts or all, and make split meshes whole. A part that is named stays fixed when parts are found."""
    named = [] if things is None else lookup.scene_objects(things, "part")
    parts = [one for obj in named for one in part_marks.meant_by(obj)] if things is not None else part_marks.marked()
    for part in parts:
        if hold := next(iter(holds.by_others(None, part)), None):
            raise lookup.bad(f"'{hold.character.name}' moves '{part.name}'. Clear that character's motion first.")
    _unmark(parts, stays_fixed=things is not None)
    for obj in filter(part_marks.has_marks, bpy.context.scene.objects) if things is None else ():
        part_marks.of(obj).property_unset("is_corrected")


def with_target_marked(target: Place, frame: int, request: jobs.Request[Result]) -> jobs.Request[Result]:
    """Carry out a request on a part, which is first marked as it stands on a frame. A refusal unmarks it again."""
    obj = places.place(target, "part")
    if isinstance(obj, tuple):
        raise lookup.bad("A point cannot be opened or shut. Choose the door, the drawer or the lid.")
    with _Undoing():
        if not part_marks.meant_by(obj):
            yield from _mark_object(obj, None, frame)
        return (yield from request)


class _Undoing:
    """A block that unmarks the parts which were marked in it, if it raises."""

    def __enter__(self) -> "_Undoing":
        self._before: list[Object] | None = part_marks.marked()
        return self

    def keep(self) -> None:
        self._before = None

    def __exit__(self, error: type | None, *_: object) -> None:
        if error and self._before is not None:
            _unmark([obj for obj in part_marks.marked() if obj not in self._before], stays_fixed=False)


def _mark_object(obj: Object, kind: str | None, frame: int | None = None) -> jobs.Request[list[Object]]:
    """Work out how one object moves, as it stands on a frame, and mark it. Return the parts that it has or is in."""
    lookup.require_keyable(obj)
    yield jobs.load_kernels
    frame = bpy.context.scene.frame_current if frame is None else frame
    with timeline.visiting(frame):
        corners = obstacles.surface_of(obj, timeline.to_metres()).reshape(-1, 3)
        scene = (
            part_hints.read_scene(np.array([corners.min(0) - 2 * AROUND, corners.max(0) + 2 * AROUND]))
            if len(corners)
            else {}
        )
    if not (owners := [index for index, one in enumerate(scene) if one in obstacles.parts_of(obj)]):
        raise lookup.bad(f"'{obj.name}' is a character, or is not rendered. Choose a door, a drawer or a lid.")
    pieces = ScenePieces(list(scene.values()))
    if not (found := (yield partial(recognition.parts_with, pieces, owners, kind))):
        raise lookup.bad(
            f"'{obj.name}' looks like no door, drawer or lid. If it is one, mark it as hinged or sliding first."
        )
    with timeline.visiting(frame):
        return _mark(list(scene), pieces, found)


def _mark(objects: list[Object], pieces: ScenePieces, found: list[FoundPart]) -> list[Object]:
    """Mark the objects of some parts, splitting those that only have them as some of their faces. Return the parts."""
    unit, to_split = timeline.unit(), defaultdict[int, list[tuple[int, list[int]]]](list)
    members: list[dict[int, Object]] = [{} for _ in found]  # of each part, by the object that they come from
    for number, part in enumerate(found):
        for owner in dict.fromkeys(pieces.owners[list(part.pieces)].tolist()):
            of_owner = [one for one in part.pieces if pieces.owners[one] == owner]
            if len(of_owner) == len(pieces.of_object(owner)):
                members[number][owner] = objects[owner]
            else:
                to_split[owner].append((number, of_owner))
    for owner, wanted in to_split.items():
        rows = [
            (
                f"{objects[owner].name} {_noun(found[n])}",
                pieces.faces(own),
                Vector((found[n].articulation.pivot / unit).tolist()),
            )
            for n, own in wanted
        ]
        for (number, _), child in zip(wanted, splitting.split(objects[owner], rows), strict=True):
            members[number][owner] = child
    bpy.context.view_layer.update()
    moving, marked = [one for part in found for one in part.pieces], []
    for part, own in zip(found, members, strict=True):
        obj, articulation = own[int(pieces.owners[part.pieces[0]])], part.articulation
        fixed = pieces.around(part.pieces).without(moving).tree
        nearest = queries.nearest(fixed, articulation.pivot, AROUND).triangle[0]
        frame = objects[pieces.owners[fixed.owners[nearest]]] if nearest >= 0 else None
        scale = 1.0 if articulation.is_hinge else unit
        pivot, axis = Vector((articulation.pivot / unit).tolist()), Vector(articulation.axis.tolist())
        mounted = Mounting(
            articulation.is_hinge, pivot, axis, articulation.travel / scale, articulation.opening / scale
        )
        is_sound = frame and frame not in holds.parts(obj) and not part_marks.is_marked(frame)
        part_marks.store(
            obj, mounted, Vector(part.front.axes[2].tolist()), _tip(part.front, mounted), frame if is_sound else None
        )
        stored = part_marks.of(obj)
        stored.is_passage = part.is_passage
        stored.is_corrected = False
        for other in own.values():
            part_marks.of(other).goes_with = None if other == obj else obj
        marked.append(obj)
    return marked


def _noun(part: FoundPart) -> str:
    is_drawer = part.articulation.draws_out(part.front.axes[2])
    return "Drawer" if is_drawer else "Leaf" if part.front.is_upright else "Lid"


def _tip(front: OrientedBox, mounted: Mounting) -> Vector:
    """Return the middle of a leaf's free edge, or of a sliding part's front. `front` is in metres."""
    middles = front.at([(1, 0, 1), (-1, 0, 1), (0, 1, 1), (0, -1, 1)]) / timeline.unit()
    points = [Vector(middle) for middle in middles.tolist()]
    if not mounted.is_hinge:
        return (points[0] + points[1]) / 2
    return max(points, key=lambda point: (point - mounted.pivot).cross(mounted.axis).length)


def _correct(
    obj: Object, pivot: Vector | None, axis: Vector | None, travel: float | None, other_edge: bool, other_way: bool
) -> None:
    """Change how a part is mounted. It is shut in the same place as before."""
    mounted, part = part_marks.mounting(obj), reading.read(obj, timeline.to_metres())
    front = part.front
    centre, normal, stored = (
        Vector((front.centre / timeline.unit()).tolist()),
        part_marks.normal_of(obj),
        part_marks.of(obj),
    )
    before = mounted
    for mirror in [normal.cross(mounted.axis).normalized()] * other_edge + [normal] * other_way:
        offset = (mounted.pivot - centre).project(mirror) if mirror.length else Vector()
        mounted = mounted._replace(pivot=mounted.pivot - 2 * offset, axis=-mounted.axis)
    normal = -normal if other_way and (mounted.is_hinge or part.is_drawer) else normal
    mounted = mounted._replace(pivot=pivot or mounted.pivot, axis=(axis or mounted.axis).normalized())
    if mounted[:3] != before[:3]:
        if holds.keyed(obj) and abs(before.opening) > 1e-4:
            raise lookup.bad(
                f"'{obj.name}' is open on this frame. Go to one on which it is shut, and correct it there."
            )
        mounted = mounted._replace(opening=0.0)
    part_marks.store(obj, mounted._replace(travel=travel or mounted.travel), normal, _tip(front, mounted), stored.frame)


def _unmark(parts: list[Object], stays_fixed: bool) -> None:
    """Unmark some parts. A mesh is made whole once none of the parts that were split off it is marked."""
    touched = [obj for obj in bpy.context.scene.objects if part_marks.has_marks(obj)]
    for obj in touched:
        stored = part_marks.of(obj)
        if obj in parts or stored.goes_with in parts:
            for name in set(stored.bl_rna.properties.keys()) - {"rna_type", "whole", "is_split_off"}:
                stored.property_unset(name)
            stored.is_corrected = stays_fixed and obj in parts
    for obj in [obj for obj in touched if part_marks.of(obj).whole]:
        children = splitting.split_off(obj)
        if not any(part_marks.meant_by(child) for child in children):
            part_marks.of(obj).is_corrected = any(part_marks.of(child).is_corrected for child in children)
            splitting.rejoin(obj)
    bpy.context.view_layer.update()


def _result(obj: Object) -> MovingPart:
    mounted, stored = part_marks.mounting(obj), part_marks.of(obj)
    is_shown = bool(obstacles.pieces_of(reading.fixed_together(obj), np.eye(4)))
    handles = reading.read(obj, timeline.to_metres()).handles if is_shown else []
    return MovingPart(
        obj,
        stored.kind,
        mounted.pivot.to_tuple(),
        mounted.axis.to_tuple(),
        mounted.travel,
        mounted.opening,
        tuple(tuple((handle.point / timeline.unit()).tolist()) for handle in handles),
        tuple(part_marks.companions(obj)),
        stored.is_passage,
        stored.is_locked,
    )
