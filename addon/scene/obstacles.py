"""Capture the scenery round a character as a `World`, and the surface of a thing that the user has chosen."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import bpy
import numpy as np

from ...planners.arrays import Floats
from ...planners.errors import PlanError
from ...planners.geometry import rotations
from ...planners.geometry.world import Mesh, Mover, Obstacle, Scenery, World, overlap
from ...planners.navigation.diagnosis import NoGround
from ..animation import timeline
from ..animation.movers import AnimationDetector
from ..stored import lookup, settings
from . import other_characters, skins
from .meshes import MeshReader, MeshTracker
from .solids import SolidReader
from .visibility import Visibility

GEOMETRY = ("MESH", "CURVE", "SURFACE", "FONT", "META", "CURVES", "POINTCLOUD")
AFAR = 3.0  # metres from the place of a refusal beyond which a mover had no part in it

_reader = MeshReader()
_last: list[Scenery] = []


@dataclass(frozen=True)
class ObstacleSelection:
    """Which objects the user lets count as obstacles."""

    only: Collection[Any] | None
    excluded: Collection[Any]
    at_rest: Collection[Any] = ()  # they stay as they are now, whatever their keys say

    def admits(self, obj: Any) -> bool:
        return self.includes(obj) and not settings.is_soft(obj)

    def includes(self, obj: Any) -> bool:
        """Tell whether an object is an obstacle, be it a solid one or a soft one."""
        return self.chooses(obj) and not settings.of(obj).ignore

    def chooses(self, obj: Any) -> bool:
        """Tell whether an object is among those that were asked for, whatever marks it has."""
        return obj not in self.excluded and (self.only is None or obj in self.only)


def has_shape(obj: Any) -> bool:
    return obj.type in GEOMETRY or obj.instance_type == "COLLECTION"


def parts_of(place: Any) -> list[Any]:
    """Return the objects that make up a thing: itself if it has a shape, and else what hangs on it.

    A bare empty has none, and neither has one with only guides under it.
    """
    if has_shape(place):
        return [place]
    below = skins.attachments(place) if place.type == "ARMATURE" else place.children_recursive
    shaped = [obj for obj in below if has_shape(obj) and not settings.of(obj).ignore]
    return list(filter(Visibility().is_seen, shaped)) if shaped else []


def may_change(place: Any) -> bool:
    """Tell whether a thing, or any of its parts, may change with time."""
    return any(map(AnimationDetector().may_change, [place, *parts_of(place)]))


def surface_of(place: Any, to_plan: Floats) -> Floats:
    """Return the (n, 3, 3) triangles of a thing, hidden or not. There are none for a mere spot."""
    parts = parts_of(place)
    pieces = _pieces(parts, to_plan, keeps_cover=False) or _pieces(parts, to_plan, keeps_cover=True)
    return np.concatenate([np.empty((0, 3, 3)), *(piece.triangles() for piece in pieces)])


def pieces_of(objects: Collection[Any], to_plan: Floats) -> list[Obstacle]:
    """Return what the audience sees of some objects now, or if that is nothing, what the viewport shows."""
    return _pieces([obj for obj in objects if has_shape(obj)], to_plan, keeps_cover=True, even_hidden=False)


def _pieces(objects: list[Any], to_plan: Floats, keeps_cover: bool, even_hidden: bool = True) -> list[Obstacle]:
    if not objects:
        return []
    visibility = Visibility()
    unseen = (obj for obj in objects if obj.visible_get() or (even_hidden and visibility.is_in_layer(obj)))
    chosen = sorted(list(filter(visibility.is_seen, objects)) or unseen, key=lambda obj: obj.name)
    with visibility.revealed(chosen):
        return _listed(SolidReader(visibility, _reader, keeps_cover).read(chosen, to_plan))


def restless(selection: ObstacleSelection) -> list[Any]:
    """Return the obstacles that may change with time. No mesh is read."""
    return _restless(selection, Visibility(selection.only or ()), AnimationDetector())


def _restless(selection: ObstacleSelection, visibility: Visibility, detector: AnimationDetector) -> list[Any]:
    shaped = (obj for obj in bpy.context.scene.objects if has_shape(obj) and obj not in selection.at_rest)
    return [obj for obj in shaped if detector.may_change(obj) and selection.admits(obj) and visibility.may_be_seen(obj)]


def capture_world(selection: ObstacleSelection, to_plan: Floats, region: Floats, steps: int) -> World:
    """The world from the current frame on, for some frames. May leave the scene on another frame."""
    visibility, detector = Visibility(selection.only or ()), AnimationDetector()
    if selection.only and not any(map(visibility.is_in_layer, selection.only)):
        raise lookup.bad(
            "The obstacle collection is not in the view layer, so nothing would be avoided. "
            "Tick it in the Outliner; you may hide it and keep it out of the render."
        )
    shaped = (obj for obj in bpy.context.scene.objects if has_shape(obj))
    seen = [obj for obj in shaped if selection.includes(obj) and visibility.is_seen(obj)]
    moving = dict.fromkeys(_restless(selection, visibility, detector) if steps else ())
    soft = dict.fromkeys(filter(settings.is_soft, seen))
    _reader.begin()
    with visibility.revealed(seen):
        reader = SolidReader(visibility, _reader)
        still = _listed(reader.read([obj for obj in seen if obj not in moving and obj not in soft], to_plan, region))
        yielding = _listed(reader.read(soft, to_plan, region))
        world = _followed(list(moving), visibility, detector, _reader, to_plan, region, steps)
    static = _scenery([*still, *world.static.obstacles], region)
    return replace(world, static=static, soft=Scenery(yielding, region) if yielding else None)


def capture_movers(selection: ObstacleSelection, to_plan: Floats, region: Floats, steps: int) -> World:
    """Capture only what moves, as `capture_world` does. What is kept of the last capture stays as it is."""
    visibility, detector = Visibility(selection.only or ()), AnimationDetector()
    moving = _restless(selection, visibility, detector)
    with visibility.revealed(filter(visibility.is_seen, moving)):
        world = _followed(moving, visibility, detector, MeshReader(), to_plan, region, steps)
    return replace(world, static=Scenery([], region))


def refuse_again(failed: tuple[PlanError, World] | None, world: World, to_plan: Floats) -> None:
    """Raise a refusal from an earlier world, if there is one and it would recur in a world that is known for longer.

    It would if the same things stand still in both, and no mover comes near its place or could bring ground there.
    """
    if failed is None:
        return
    refusal, before = failed
    if world.static is before.static and refusal.where is not None and not isinstance(refusal, NoGround):
        around = rotations.transform(to_plan, np.array(refusal.where)) + np.array([[-AFAR], [AFAR]])
        if not any(overlap(state.bounds, around) for mover in world.movers for state in mover.states if state):
            raise refusal


def _listed(pieces: dict[Any, list[Obstacle]]) -> list[Obstacle]:
    return [piece for own in pieces.values() for piece in own]


def _followed(
    objects: list[Any],
    visibility: Visibility,
    detector: AnimationDetector,
    meshes: MeshReader,
    to_plan: Floats,
    region: Floats,
    steps: int,
) -> World:
    """Follow some objects through time. Those that turn out to stand still are the world's static scenery."""
    frames = bpy.context.scene.frame_current + np.arange(steps + 1)
    keyed = {obj: to_plan @ detector.path_of(obj, frames) for obj in objects if detector.is_simply_keyed(obj)}
    stepped = [obj for obj in objects if obj not in keyed]
    reader, follower = SolidReader(visibility, meshes), SolidReader(visibility, MeshTracker(meshes))
    histories: dict[str, list[Obstacle | None]] = {}
    for obj, parts in reader.read(keyed, to_plan).items():
        whole, moves = _merged(parts), keyed[obj] @ np.linalg.pinv(to_plan @ np.array(obj.matrix_world, float))
        states = histories[obj.name] = []
        for move, is_new in zip(moves, [True, *(moves[1:] != moves[:-1]).any(axis=(1, 2))], strict=True):
            states.append(Obstacle(obj.name, whole.mesh, move @ whole.matrix) if is_new else states[-1])
    for obj, (now, *_) in follower.read(list(filter(other_characters.is_plainly_skinned, stepped)), to_plan).items():
        if posed := other_characters.history(obj, now, to_plan, frames):
            histories[obj.name] = list(posed)
            stepped.remove(obj)
    # Wider than the region, so that a fast mover is known on the frame before it enters.
    wider = region + np.outer([-1, 1], np.ptp(region, axis=0))
    for step, frame in enumerate(frames.tolist()):
        if not (stepped := [obj for obj in stepped if obj not in follower.immaterial]):
            break
        timeline.go_to(frame)
        with visibility.revealed(seen := list(filter(visibility.is_seen, stepped))):
            for obj, parts in follower.read(seen, to_plan, wider).items():
                states, state = histories.setdefault(obj.name, [None] * len(frames)), _merged(parts)
                states[step] = before if (before := states[step - 1]) and _same(before, state) else state

    static, movers = [], []
    for name, states in sorted(histories.items()):
        if states[0] is not None and all(state is not None and _same(states[0], state) for state in states):
            static.append(states[0])
        else:
            movers.append(Mover(name, states))
    solid = (obj for obj in objects if obj not in follower.immaterial)
    has_ended = not stepped and all(detector.last_frame(obj) <= frames[-1] for obj in solid)
    return World(Scenery(static, region), tuple(movers), timeline.interval(), has_ended)


def _merged(parts: list[Obstacle]) -> Obstacle:
    if len(parts) == 1:
        return parts[0]
    return Obstacle(parts[0].name, Mesh.joined([Mesh(part.vertices(), part.mesh.faces) for part in parts]), np.eye(4))


def _same(a: Obstacle, b: Obstacle) -> bool:
    shaped_alike = a.mesh is b.mesh or (
        np.array_equal(a.mesh.vertices, b.mesh.vertices) and np.array_equal(a.mesh.faces, b.mesh.faces)
    )
    return a.name == b.name and shaped_alike and a.matrix.tobytes() == b.matrix.tobytes()


def _scenery(obstacles: list[Obstacle], region: Floats) -> Scenery:
    """The last capture's scenery, with the tree that it has built, if nothing has changed."""
    new = Scenery(obstacles, region)
    for old in _last:
        alike = np.array_equal(old.region, region) and len(old.obstacles) == len(new.obstacles)  # type: ignore[arg-type]
        if alike and all(map(_same, old.obstacles, new.obstacles)):
            return old
    _last[:] = [new]
    return new
