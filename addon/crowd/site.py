"""Capture where a crowd walks: its areas, the ground round them, and all that moves there."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import bpy
import numpy as np

from ...planners.arrays import Floats
from ...planners.crowd.areas import MOST_MARKER_DEPTH, Area
from ...planners.crowd.ground import CrowdGround
from ...planners.crowd.movers import mover_discs
from ...planners.crowd.tracks import Tracks
from ...planners.errors import PlanError
from ...planners.geometry import queries
from ...planners.geometry.floors import ground_hits
from ...planners.geometry.rotations import Z
from ...planners.geometry.tree import build_tree
from ...planners.geometry.world import Mesh, Obstacle, Scenery, World
from ...planners.locomotion.start import IMPLIED_FLOOR_NAME
from ...planners.navigation.bounding_volume import BoundingVolume
from .. import jobs
from ..animation import timeline
from ..scene import obstacles, playback
from ..scene.obstacles import ObstacleSelection
from ..stored import lookup
from . import keyed_characters
from .keyed_characters import KeyedCharacter

NO_FLOOR = "There is nothing under the crowd's areas, so it walks on their level."
OWN_WALKER = "an instanced walker"  # the name of those in the crowd that are not planned anew
GRID, THIN = 4.0, 0.1  # metres in an adult to which the region snaps, and that a flat marker is high at most


@dataclass(frozen=True, eq=False)
class CrowdSite:
    ground: CrowdGround
    others: Tracks
    names: list[str]  # of each of those
    heroes: dict[KeyedCharacter, Tracks]  # with their discs, which are the first of those
    world: World  # whose movers have the last of those discs
    may_go_on: bool  # the scenery does, beyond what was captured
    messages: list[str]


def area_of(place: Any) -> Area:
    """An object or a point."""
    if isinstance(place, tuple):
        return Area(
            f"the ground round ({', '.join(f'{value:g}' for value in place)})", timeline.unit() * np.array(place)
        )
    to_plan = timeline.to_metres()
    triangles, matrix = obstacles.surface_of(place, to_plan), to_plan @ np.array(place.matrix_world, float)
    if not (np.isfinite(triangles).all() and np.isfinite(matrix).all()):
        raise lookup.bad(f"The area '{place.name}' has a transform or a vertex that is not a number.")
    if len(triangles):
        return Area(f"'{place.name}'", triangles.mean(axis=(0, 1)), build_tree(triangles))
    if place.type == "MESH":
        raise lookup.bad(f"The area '{place.name}' has no faces. Fill it, or use a plane.")
    return Area(f"'{place.name}'", matrix[:3, 3])


def capture_site(
    areas: dict[Any, Area],
    count: int,
    volume: BoundingVolume,
    margin: float,
    selection: ObstacleSelection,
    crowds: Collection[Any],
    frames: range,
    times: Floats,
) -> jobs.Request[CrowdSite]:
    """With the instanced walkers of some crowds. `times` are those of the ticks, from the first of the frames."""
    boxes = np.array([area.box(count, volume.size) for area in areas.values()])
    corners = np.array([boxes[:, 0].min(axis=0) - margin * volume.size, boxes[:, 1].max(axis=0) + margin * volume.size])
    grid = GRID * volume.size
    region = grid * np.array([np.floor(corners[0] / grid), np.ceil(corners[1] / grid)])
    markers = {place: area for place, area in areas.items() if area.tree is not None}
    timeline.go_to(frames.start)
    people, ticks = (yield from keyed_characters.heroes_in(selection)), frames.start + times / timeline.interval()
    apart = replace(selection, excluded={*selection.excluded, *markers, *(p for hero in people for p in hero.parts)})
    to_plan = timeline.to_metres()
    solid = {p: obstacles.pieces_of([p], to_plan) for p in markers if selection.admits(p) and not p.hide_render}
    world = obstacles.capture_world(apart, to_plan, region, len(frames))
    tracks = dict(zip(people, keyed_characters.tracks_of(people, float(times[0]), ticks), strict=True))
    walkers = keyed_characters.instanced(crowds, float(times[0]), ticks)
    names = [hero.armature.name for hero in people for _ in tracks[hero].radii] + ["another crowd"] * len(walkers.radii)

    floors = [
        p for place, pieces in solid.items() if _is_ground(markers[place], world.static, volume.size) for p in pieces
    ]
    scenery, messages = world.with_static(floors).static if floors else world.static, []
    points = np.array([area.point for area in areas.values()])
    if not ground_hits(scenery.tree, points + volume.size * Z, points - 1e4 * Z, volume.size).found.any():
        moving = world.moving_at(0)
        if (
            under := queries.first_crossing(moving.tree, points + THIN * volume.size * Z, points - 1e4 * Z)
        ).found.any():
            text = f"The crowd would stand on '{moving.name_of(under.triangle.max())}', which moves."
            raise PlanError("start_blocked", f"{text} It can only walk on what stands still.", points[0])
        scenery, messages = Scenery([*scenery.obstacles, _level(region, boxes[0, 0, 2])], region), [NO_FLOOR]
    may_go_on = bool(
        (scenery.tree.boxes[0, :2] < region[0, :2]).any() or (scenery.tree.boxes[0, 3:5] > region[1, :2]).any()
    )
    ground = yield partial(CrowdGround.of, scenery, volume)
    discs, movers = yield partial(mover_discs, world, times, volume.size)
    others = Tracks.none(float(times[0]), len(times)).beside(*tracks.values(), walkers, discs)
    return CrowdSite(ground, others, names + movers, tracks, world, may_go_on, messages)


def _is_ground(area: Area, scenery: Scenery, size: float) -> bool:
    """Whether a marker that is rendered is itself walked on: a solid, such as a platform, or the only floor there."""
    assert area.tree is not None
    triangles = area.tree.triangles.reshape(-1, 3, 3)
    points = triangles[:: 1 + len(triangles) // 200].mean(axis=1)
    is_solid = queries.first_crossing(area.tree, points - THIN * size * Z, points - 1e4 * Z).found.any()
    under = queries.first_crossing(
        scenery.tree, points + MOST_MARKER_DEPTH * size * Z, points - 2 * MOST_MARKER_DEPTH * size * Z
    ).found
    return bool(is_solid or under.mean() < 0.5)


def _level(region: Floats, height: float) -> Obstacle:
    (x, y, _), (last_x, last_y, _) = region
    corners = np.array([(x, y, height), (last_x, y, height), (last_x, last_y, height), (x, last_y, height)])
    return Obstacle(IMPLIED_FLOOR_NAME, Mesh(corners, np.array([(0, 1, 2), (0, 2, 3)])), np.eye(4))


def camera_path(frames: Sequence[float] | Floats) -> Floats | None:
    """(frames, 3) in metres, if the scene has a camera. May leave the scene on another frame."""
    camera = bpy.context.scene.camera
    return None if camera is None else timeline.unit() * playback.path_of(camera, np.asarray(frames, float))[:, :3, 3]
