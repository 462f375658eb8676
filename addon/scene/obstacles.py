"""Capture the obstacles round a character as a `World`, and read the surface of an object that the user has chosen.

`to_plan` is always the (4, 4) matrix from Blender's world into the planners' space, and a `region` is a (2, 3) box
there.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace

import bpy
import numpy as np
from bpy.types import Object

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

GEOMETRY = ("MESH", "CURVE", "SURFACE", "FONT", "META", "CURVES", "POINTCLOUD")  # the types of object that have a shape
MOVER_INFLUENCE = 3.0  # metres from the place of a refusal beyond which a mover had no part in it (tuned)

_reader = MeshReader()
_last_scenery: list[Scenery] = []  # the static scenery of the last capture, if there has been one


@dataclass(frozen=True)
class ObstacleSelection:
    """The user's choice of the objects that may count as obstacles."""

    only: Collection[Object] | None  # the objects of the obstacle collection, or None for the whole scene
    excluded: Collection[Object]
    stationary: Collection[Object] = ()  # objects that are taken to stay as they are now, whatever their keys say

    def admits(self, obj: Object) -> bool:
        """Tell whether an object is a solid obstacle, and not a soft one."""
        return self.includes(obj) and not settings.is_soft(obj)

    def includes(self, obj: Object) -> bool:
        """Tell whether an object is an obstacle, be it a solid one or a soft one."""
        return self.chooses(obj) and not settings.of(obj).ignore

    def chooses(self, obj: Object) -> bool:
        """Tell whether an object is among those that were asked for, whatever marks it has."""
        return obj not in self.excluded and (self.only is None or obj in self.only)


def has_shape(obj: Object) -> bool:
    """Tell whether an object has geometry of its own, or instances a collection."""
    return obj.type in GEOMETRY or obj.instance_type == "COLLECTION"


def parts_of(place: Object) -> list[Object]:
    """Return the objects that make up a thing: the object itself if it has a shape, and else its visible descendants.

    An armature's parts are its attachments. A bare empty has none, and neither has one with only unrendered or ignored
    objects under it.
    """
    if has_shape(place):
        return [place]
    below = skins.attachments(place) if place.type == "ARMATURE" else place.children_recursive
    shaped = [obj for obj in below if has_shape(obj) and not settings.of(obj).ignore]
    return list(filter(Visibility().is_seen, shaped)) if shaped else []


def may_change(place: Object) -> bool:
    """Tell whether a thing, or any of its parts, may change with time."""
    return any(map(AnimationDetector().may_change, [place, *parts_of(place)]))


def surface_of(place: Object, to_plan: Floats) -> Floats:
    """Return the (n, 3, 3) triangles of a thing, even a hidden one. There are none if it only marks a spot.

    Ground cover, such as grass, is left out unless the thing has nothing else.
    """
    parts = parts_of(place)
    pieces = _pieces(parts, to_plan, keeps_cover=False) or _pieces(parts, to_plan, keeps_cover=True)
    return np.concatenate([np.empty((0, 3, 3)), *(piece.triangles() for piece in pieces)])


def pieces_of(objects: Collection[Object], to_plan: Floats) -> list[Obstacle]:
    """Return the meshes that a render shows of some objects now, or failing that, those that the viewport shows."""
    return _pieces([obj for obj in objects if has_shape(obj)], to_plan, keeps_cover=True, even_hidden=False)


def _pieces(objects: list[Object], to_plan: Floats, keeps_cover: bool, even_hidden: bool = True) -> list[Obstacle]:
    """Return the meshes of those of some objects that are rendered.

    If none is, the objects that the viewport shows are read, and with `even_hidden` all that are in the view layer.
    """
    if not objects:
        return []
    visibility = Visibility()
    unrendered = (obj for obj in objects if obj.visible_get() or (even_hidden and visibility.is_in_layer(obj)))
    chosen = sorted(list(filter(visibility.is_seen, objects)) or unrendered, key=lambda obj: obj.name)
    with visibility.revealed(chosen):
        return _flattened(SolidReader(visibility, _reader, keeps_cover).read(chosen, to_plan))


def animated(selection: ObstacleSelection) -> list[Object]:
    """Return the obstacles that may change with time. No mesh is read."""
    return _animated(selection, Visibility(selection.only or ()), AnimationDetector())


def _animated(selection: ObstacleSelection, visibility: Visibility, detector: AnimationDetector) -> list[Object]:
    shaped = (obj for obj in bpy.context.scene.objects if has_shape(obj) and obj not in selection.stationary)
    return [obj for obj in shaped if detector.may_change(obj) and selection.admits(obj) and visibility.may_be_seen(obj)]


def capture_world(selection: ObstacleSelection, to_plan: Floats, region: Floats, steps: int) -> World:
    """Return the obstacles in a region, from the current frame on for `steps` more frames.

    With no steps, everything is static as it is now. The scene may be left on another frame.
    """
    visibility, detector = Visibility(selection.only or ()), AnimationDetector()
    if selection.only and not any(map(visibility.is_in_layer, selection.only)):
        raise lookup.bad(
            "The obstacle collection is not in the view layer, so nothing would be avoided. "
            "Tick it in the Outliner; you may hide it and keep it out of the render."
        )
    shaped = (obj for obj in bpy.context.scene.objects if has_shape(obj))
    seen = [obj for obj in shaped if selection.includes(obj) and visibility.is_seen(obj)]
    moving = dict.fromkeys(_animated(selection, visibility, detector) if steps else ())
    soft = dict.fromkeys(filter(settings.is_soft, seen))
    _reader.begin()
    with visibility.revealed(seen):
        reader = SolidReader(visibility, _reader)
        still = _flattened(reader.read([obj for obj in seen if obj not in moving and obj not in soft], to_plan, region))
        soft_pieces = _flattened(reader.read(soft, to_plan, region))
        world = _sample_over_time(list(moving), visibility, detector, _reader, to_plan, region, steps)
    static = _reused_scenery([*still, *world.static.obstacles], region)
    return replace(world, static=static, soft=Scenery(soft_pieces, region) if soft_pieces else None)


def capture_movers(selection: ObstacleSelection, to_plan: Floats, region: Floats, steps: int) -> World:
    """Return only the moving obstacles of `capture_world`, and leave the last full capture's caches as they are."""
    visibility, detector = Visibility(selection.only or ()), AnimationDetector()
    moving = _animated(selection, visibility, detector)
    with visibility.revealed(filter(visibility.is_seen, moving)):
        world = _sample_over_time(moving, visibility, detector, MeshReader(), to_plan, region, steps)
    return replace(world, static=Scenery([], region))


def refuse_again(failed: tuple[PlanError, World] | None, world: World, to_plan: Floats) -> None:
    """Raise an earlier refusal again if it would recur in a new world, which has been captured for more frames.

    `failed` is that refusal with the world in which it arose, or None. It would recur if both worlds have the same
    static scenery, and no mover comes near its place or could bring ground there.
    """
    if failed is None:
        return
    refusal, before = failed
    if world.static is before.static and refusal.where is not None and not isinstance(refusal, NoGround):
        around = rotations.transform(to_plan, np.array(refusal.where)) + np.array(
            [[-MOVER_INFLUENCE], [MOVER_INFLUENCE]]
        )
        if not any(overlap(state.bounds, around) for mover in world.movers for state in mover.states if state):
            raise refusal


def _flattened(pieces: dict[Object, list[Obstacle]]) -> list[Obstacle]:
    return [piece for own in pieces.values() for piece in own]


def _sample_over_time(
    objects: list[Object],
    visibility: Visibility,
    detector: AnimationDetector,
    meshes: MeshReader,
    to_plan: Floats,
    region: Floats,
    steps: int,
) -> World:
    """Return a world of some animated objects. Those that turn out to stand still are its static scenery.

    Simply keyed objects and plainly skinned ones are computed from their curves. Only for the others does Blender go to
    each frame.
    """
    frames = bpy.context.scene.frame_current + np.arange(steps + 1)
    keyed = {obj: to_plan @ detector.path_of(obj, frames) for obj in objects if detector.is_simply_keyed(obj)}
    stepped = [obj for obj in objects if obj not in keyed]
    reader = SolidReader(visibility, meshes)
    follower = SolidReader(visibility, MeshTracker(meshes))
    histories: dict[str, list[Obstacle | None]] = {}  # by name: its state on each frame, or None while it is absent
    for obj, parts in reader.read(keyed, to_plan).items():
        moves = keyed[obj] @ np.linalg.pinv(to_plan @ np.array(obj.matrix_world, float))
        histories[obj.name] = _moved_states(_merged(parts), moves)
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
                states = histories.setdefault(obj.name, [None] * len(frames))
                before, state = states[step - 1], _merged(parts)
                states[step] = before if before and _is_same(before, state) else state

    static, movers = [], []
    for name, states in sorted(histories.items()):
        if states[0] is not None and all(state is not None and _is_same(states[0], state) for state in states):
            static.append(states[0])
        else:
            movers.append(Mover(name, states))
    solid = (obj for obj in objects if obj not in follower.immaterial)
    has_ended = not stepped and all(detector.last_frame(obj) <= frames[-1] for obj in solid)
    return World(Scenery(static, region), tuple(movers), timeline.interval(), has_ended)


def _moved_states(now: Obstacle, moves: Floats) -> list[Obstacle | None]:
    """Return an obstacle after each of (frames, 4, 4) moves. While it stands still, its states are one object."""
    states: list[Obstacle | None] = []
    for move, is_new in zip(moves, [True, *(moves[1:] != moves[:-1]).any(axis=(1, 2))], strict=True):
        states.append(Obstacle(now.name, now.mesh, move @ now.matrix) if is_new else states[-1])
    return states


def _merged(parts: list[Obstacle]) -> Obstacle:
    """Return the pieces of one object as a single obstacle."""
    if len(parts) == 1:
        return parts[0]
    return Obstacle(parts[0].name, Mesh.joined([Mesh(part.vertices(), part.mesh.faces) for part in parts]), np.eye(4))


def _is_same(a: Obstacle, b: Obstacle) -> bool:
    shaped_alike = a.mesh is b.mesh or (
        np.array_equal(a.mesh.vertices, b.mesh.vertices) and np.array_equal(a.mesh.faces, b.mesh.faces)
    )
    return a.name == b.name and shaped_alike and a.matrix.tobytes() == b.matrix.tobytes()


def _reused_scenery(obstacles: list[Obstacle], region: Floats) -> Scenery:
    """Return the scenery of some obstacles. If nothing has changed, that is the last capture's, with its built tree."""
    new = Scenery(obstacles, region)
    for old in _last_scenery:
        alike = np.array_equal(old.region, region) and len(old.obstacles) == len(new.obstacles)  # type: ignore[arg-type]
        if alike and all(map(_is_same, old.obstacles, new.obstacles)):
            return old
    _last_scenery[:] = [new]
    return new
