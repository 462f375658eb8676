"""Capture where a crowd walks: its areas, the ground round them, and all that moves there."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial

import bpy
import numpy as np

from ...planners.arrays import Floats
from ...planners.crowd.agents import AgentFlow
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
from ..stored.lookup import ScenePlace
from . import keyed_characters, stored_tracks
from .keyed_characters import KeyedCharacter

REGION_GRID = 4.0  # metres in an adult, to which the corners of the captured region snap outward; tuned
MOST_FLAT_HEIGHT = 0.1  # metres in an adult: an area's mesh that is any thicker is a solid; tuned
PROBE_DEPTH = 1e4  # metres below an area within which ground is sought, which is as good as any depth
MOST_PROBES = 200  # triangles of an area's mesh under which ground is sought; tuned
LEAST_FLOORED_SHARE = 0.5  # of those probes that must find other ground, or the mesh is itself the floor; tuned

NO_FLOOR_MESSAGE = "There is nothing under the crowd's areas, so it walks on their level."
KEPT_WALKER_NAME = "an instanced walker"  # of the disc of each of a crowd's walkers that is not planned anew


@dataclass(frozen=True, eq=False)
class CrowdSite:
    """The ground on which a crowd walks, and everything that moves there without giving way."""

    ground: CrowdGround
    others: Tracks  # the unyielding discs: of keyed characters first, and then of instanced walkers and moving objects
    names: list[str]  # for each of those discs, the name of what it stands for
    keyed_characters: dict[KeyedCharacter, Tracks]  # each with its own discs
    world: World  # the captured obstacles, without the keyed characters and the areas' meshes
    has_more_scenery: bool  # whether the scenery goes on beyond the captured region, so that a wider one may help
    messages: list[str]
    flows: Sequence[AgentFlow] = ()  # the request's flows, each with the seats that its furniture offers here


def area_of(place: ScenePlace) -> Area:
    """Return the area that a place marks: the ground under a mesh, or round a point or an object with no surface."""
    if isinstance(place, tuple):
        coordinates = ", ".join(f"{value:g}" for value in place)
        return Area(f"the ground round ({coordinates})", timeline.unit() * np.array(place))
    to_metres = timeline.to_metres()
    triangles = obstacles.surface_of(place, to_metres)
    matrix = to_metres @ np.array(place.matrix_world, float)
    if not (np.isfinite(triangles).all() and np.isfinite(matrix).all()):
        raise lookup.bad(f"The area '{place.name}' has a transform or a vertex that is not a number.")
    if len(triangles):
        return Area(f"'{place.name}'", triangles.mean(axis=(0, 1)), build_tree(triangles))
    if place.type == "MESH":
        raise lookup.bad(f"The area '{place.name}' has no faces. Fill it, or use a plane.")
    return Area(f"'{place.name}'", matrix[:3, 3])


def capture_site(
    areas: dict[ScenePlace, Area],
    count: int,
    volume: BoundingVolume,
    margin: float,
    selection: ObstacleSelection,
    crowds: Collection[bpy.types.Collection],
    frames: range,
    times: Floats,
) -> jobs.Request[CrowdSite]:
    """Capture the site of `count` agents, within `margin` of an adult's metres round their areas.

    `volume` is that of the widest character. The instanced walkers of the other `crowds` become discs. `times` are
    those of the ticks, in seconds from the first of the `frames`. May leave the scene on another frame.
    """
    boxes = np.array([area.box(count, volume.size) for area in areas.values()])
    corners = np.array([boxes[:, 0].min(axis=0) - margin * volume.size, boxes[:, 1].max(axis=0) + margin * volume.size])
    grid = REGION_GRID * volume.size
    region = grid * np.array([np.floor(corners[0] / grid), np.ceil(corners[1] / grid)])
    markers = {
        place: area
        for place, area in areas.items()
        if area.tree is not None and area.furniture is None and not isinstance(place, tuple)
    }

    timeline.go_to(frames.start)
    characters = yield from keyed_characters.find_keyed_characters(selection)
    worn = (part for character in characters for part in character.parts)
    scenery_selection = replace(selection, excluded={*selection.excluded, *markers, *worn})
    to_metres = timeline.to_metres()
    rendered_markers = {
        obj: obstacles.pieces_of([obj], to_metres) for obj in markers if selection.admits(obj) and not obj.hide_render
    }
    world = obstacles.capture_world(scenery_selection, to_metres, region, len(frames))

    start = float(times[0])
    tick_frames = frames.start + times / timeline.interval()
    tracks = dict(zip(characters, keyed_characters.tracks_of(characters, start, tick_frames), strict=True))
    walkers = stored_tracks.visible_walkers(crowds, start, tick_frames)
    names = [character.armature.name for character in characters for _ in tracks[character].radii]
    names += ["another crowd"] * len(walkers.radii)

    floors = [
        piece
        for obj, pieces in rendered_markers.items()
        if _is_ground(markers[obj], world.static, volume.size)
        for piece in pieces
    ]
    scenery = world.with_static(floors).static if floors else world.static
    messages = []
    points = np.array([area.point for area in areas.values()])
    if not ground_hits(scenery.tree, points + volume.size * Z, points - PROBE_DEPTH * Z, volume.size).found.any():
        _refuse_moving_ground(world, points, volume.size)
        scenery = Scenery([*scenery.obstacles, _implied_floor(region, boxes[0, 0, 2])], region)
        messages.append(NO_FLOOR_MESSAGE)
    bounds = scenery.tree.boxes[0]
    has_more_scenery = bool((bounds[:2] < region[0, :2]).any() or (bounds[3:5] > region[1, :2]).any())

    ground = yield partial(CrowdGround.of, scenery, volume)
    discs, mover_names = yield partial(mover_discs, world, times, volume.size)
    others = Tracks.none(start, len(times)).beside(*tracks.values(), walkers, discs)
    return CrowdSite(ground, others, names + mover_names, tracks, world, has_more_scenery, messages)


def _refuse_moving_ground(world: World, points: Floats, size: float) -> None:
    """Refuse the crowd if a moving object lies under any of (n, 3) points on its first frame."""
    moving = world.moving_at(0)
    under = queries.first_crossing(moving.tree, points + MOST_FLAT_HEIGHT * size * Z, points - PROBE_DEPTH * Z)
    if under.found.any():
        text = f"The crowd would stand on '{moving.name_of(under.triangle.max())}', which moves."
        raise PlanError("start_blocked", f"{text} It can only walk on what stands still.", points[0])


def _is_ground(area: Area, scenery: Scenery, size: float) -> bool:
    """Tell whether an area's mesh is itself walked on, as a solid such as a platform is, or the only floor there."""
    assert area.tree is not None
    triangles = area.tree.triangles.reshape(-1, 3, 3)
    points = triangles[:: 1 + len(triangles) // MOST_PROBES].mean(axis=1)
    itself = queries.first_crossing(area.tree, points - MOST_FLAT_HEIGHT * size * Z, points - PROBE_DEPTH * Z)
    floor = queries.first_crossing(
        scenery.tree, points + MOST_MARKER_DEPTH * size * Z, points - 2 * MOST_MARKER_DEPTH * size * Z
    )
    return bool(itself.found.any() or floor.found.mean() < LEAST_FLOORED_SHARE)


def _implied_floor(region: Floats, height: float) -> Obstacle:
    """Return a level floor that covers a (2, 3) region, at a height in metres."""
    (x, y, _), (last_x, last_y, _) = region
    corners = np.array([(x, y, height), (last_x, y, height), (last_x, last_y, height), (x, last_y, height)])
    return Obstacle(IMPLIED_FLOOR_NAME, Mesh(corners, np.array([(0, 1, 2), (0, 2, 3)])), np.eye(4))


def camera_path(frames: Sequence[float] | Floats) -> Floats | None:
    """Return the camera's (frames, 3) positions in metres, or None with no camera. May change the scene's frame."""
    camera = bpy.context.scene.camera
    return None if camera is None else timeline.unit() * playback.path_of(camera, np.asarray(frames, float))[:, :3, 3]
