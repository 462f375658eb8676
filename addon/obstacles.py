"""Capture the scenery round a character as a `World`."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from typing import Any

import bpy
import numpy as np

from ..planners.arrays import Floats
from ..planners.errors import PlanError
from ..planners.geometry.world import Mesh, Mover, Obstacle, Scenery, World, overlap, placed_bounds
from . import others, settings, timeline
from .meshes import Follower, MeshReader, mesh_of, triangle_count
from .movers import Restlessness

MOST_TRIANGLES = 25_000_000  # near the character; each takes about 400 bytes while the tree is built
GEOMETRY = ("MESH", "CURVE", "SURFACE", "FONT", "META", "CURVES", "POINTCLOUD")

_reader = MeshReader()
_last: list[Scenery] = []


@dataclass(frozen=True)
class Selection:
    """Which objects count as obstacles."""

    only: Collection[Any] | None
    excluded: Collection[Any]
    at_rest: Collection[Any] = ()  # they stay as they are now, whatever their keys say

    def admits(self, obj: Any) -> bool:
        return obj not in self.excluded and (self.only is None or obj in self.only) and not settings.of(obj).ignore


def shown(wanted: Callable[[Any], bool]) -> Iterator[tuple[Any, Any]]:
    """Each visible mesh instance of the wanted objects, with the object that shows it. Use it at once.

    Curves, text and metaballs come as instances of the mesh that they evaluate to.
    """
    verdicts: dict[Any, bool] = {}
    for item in bpy.context.evaluated_depsgraph_get().object_instances:
        if item.object.type == "MESH" and item.show_self:
            owner = (item.parent if item.is_instance else item.object).original
            if owner not in verdicts:
                verdicts[owner] = wanted(owner)
            if verdicts[owner]:
                yield owner, item


def _obstacles(
    wanted: Callable[[Any], bool], to_plan: Floats, region: Floats | None, reader: MeshReader | Follower = _reader
) -> dict[Any, list[Obstacle]]:
    """What the wanted objects show in a region now. Meshes elsewhere are not read."""
    owners, keys, placed, facts = [], [], [], {}
    for owner, item in shown(wanted):
        key = item.object.data.as_pointer()
        if key not in facts:
            with mesh_of(item.object) as data:
                facts[key] = bounds(item), triangle_count(data)
        if facts[key][1]:
            owners.append(owner)
            keys.append(key)
            placed.append(item.matrix_world.copy())
    if not keys:
        return {}
    matrices = to_plan @ np.array(placed, float)
    near = np.arange(len(keys))
    if region is not None:
        near = np.flatnonzero(overlap(placed_bounds(np.array([facts[key][0] for key in keys]), matrices), region))
    _refuse_too_many([(owners[i].name, facts[keys[i]][1]) for i in near])

    unread, meshes = {keys[i] for i in near}, {}
    for _, item in shown({owners[i] for i in near}.__contains__):
        if (key := item.object.data.as_pointer()) in unread:
            with mesh_of(item.object) as data:
                meshes[key] = reader.mesh(data)
            unread.remove(key)
        if not unread:
            break
    found: dict[Any, list[Obstacle]] = {}
    for i in near:
        found.setdefault(owners[i], []).append(Obstacle(owners[i].name, meshes[keys[i]], matrices[i]))
    return found


def bounds(item: Any) -> Floats:
    corners = np.array(item.object.bound_box, float)
    return np.array([corners.min(axis=0), corners.max(axis=0)])


def _refuse_too_many(counts: list[tuple[str, int]]) -> None:
    if (total := sum(count for _, count in counts)) > MOST_TRIANGLES:
        weights: dict[str, int] = {}
        for name, count in counts:
            weights[name] = weights.get(name, 0) + count
        heaviest = ", ".join(
            f"'{name}' ({weights[name]:,})" for name in sorted(weights, key=weights.__getitem__)[:-4:-1]
        )
        raise PlanError(
            "out_of_budget",
            f"There are {total:,} triangles near the character, and the limit is {MOST_TRIANGLES:,}. The heaviest "
            f"objects are {heaviest}. Hide or exclude them, or give simpler stand-ins as the obstacle collection.",
        )


def surface_of(obj: Any, to_plan: Floats) -> Floats:
    """(n, 3, 3) triangles of one object, hidden or not. There are none if it has no faces."""
    parts = _obstacles(obj.__eq__, to_plan, None).get(obj, []) if obj.type in GEOMETRY else []
    if not parts and obj.type == "MESH":
        hidden = obj.evaluated_get(bpy.context.evaluated_depsgraph_get())
        if triangle_count(hidden.data):
            parts = [Obstacle(obj.name, _reader.mesh(hidden.data), to_plan @ np.array(hidden.matrix_world, float))]
    return np.concatenate([np.empty((0, 3, 3)), *(part.triangles() for part in parts)])


def pieces_of(objects: Collection[Any], to_plan: Floats) -> list[Obstacle]:
    """What some objects show now."""
    return [piece for pieces in _obstacles(objects.__contains__, to_plan, None).values() for piece in pieces]


def capture_world(selection: Selection, to_plan: Floats, region: Floats, steps: int) -> World:
    """The world from the current frame on, for some frames. May leave the scene on another frame."""
    scene, restlessness = bpy.context.scene, Restlessness()
    frames = scene.frame_current + np.arange(steps + 1)
    showing = [
        obj for obj in scene.objects if (obj.type in GEOMETRY or obj.is_instancer) and obj not in selection.at_rest
    ]
    restless = [obj for obj in showing if steps and restlessness.may_change(obj) and selection.admits(obj)]
    keyed = {obj: to_plan @ restlessness.path_of(obj, frames) for obj in restless if restlessness.is_simply_keyed(obj)}
    stepped = {obj for obj in restless if obj not in keyed}

    _reader.begin()
    still = _obstacles(lambda obj: obj not in keyed and obj not in stepped and selection.admits(obj), to_plan, region)
    histories: dict[str, list[Obstacle | None]] = {}
    for obj, parts in (_obstacles(keyed.__contains__, to_plan, None) if keyed else {}).items():
        whole, moves = _merged(parts), keyed[obj] @ np.linalg.pinv(to_plan @ np.array(obj.matrix_world, float))
        states = histories[obj.name] = []
        for move, is_new in zip(moves, [True, *(moves[1:] != moves[:-1]).any(axis=(1, 2))], strict=True):
            states.append(Obstacle(obj.name, whole.mesh, move @ whole.matrix) if is_new else states[-1])
    skinned = {obj for obj in stepped if others.is_plainly_skinned(obj)}
    for obj, (now, *_) in (
        _obstacles(skinned.__contains__, to_plan, None, Follower(_reader)) if skinned else {}
    ).items():
        if posed := others.history(obj, now, to_plan, frames):
            histories[obj.name] = list(posed)
            stepped.remove(obj)
    # Wider than the region, so that a fast mover is known on the frame before it enters.
    wider, follower = region + np.outer([-1, 1], np.ptp(region, axis=0)), Follower(_reader)
    for step, frame in enumerate(frames.tolist() if stepped else ()):
        timeline.go_to(frame)
        for obj, parts in _obstacles(stepped.__contains__, to_plan, wider, follower).items():
            histories.setdefault(obj.name, [None] * len(frames))[step] = _merged(parts)

    static, movers = [part for parts in still.values() for part in parts], []
    for name, states in sorted(histories.items()):
        if states[0] is not None and all(state is not None and _same(states[0], state) for state in states):
            static.append(states[0])
        else:
            movers.append(Mover(name, states))
    has_ended = not stepped and all(restlessness.last_frame(obj) <= frames[-1] for obj in restless)
    return World(_scenery(static, region), tuple(movers), timeline.interval(), has_ended)


def _merged(parts: list[Obstacle]) -> Obstacle:
    if len(parts) == 1:
        return parts[0]
    firsts = np.cumsum([0, *(len(part.mesh.vertices) for part in parts)])
    faces = np.vstack([part.mesh.faces + first for part, first in zip(parts, firsts, strict=False)])
    return Obstacle(parts[0].name, Mesh(np.vstack([part.vertices() for part in parts]), faces), np.eye(4))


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
