"""The request for a flock: copies of any object, keyed as they fly after a leader."""

from dataclasses import replace
from functools import partial

import bpy
import numpy as np
from bpy.types import Object

from ...planners.arrays import Floats
from ...planners.crowd import choices
from ...planners.crowd.faults import CrowdFault
from ...planners.crowd.flocking import FlockWeights, flock_faults, simulate_flock
from ...planners.geometry import rotations
from ...planners.geometry.world import World
from ...shots import values
from ...shots.steps import MOST_SEED
from .. import jobs
from ..animation import timeline
from ..results import Finding, Flock
from ..scene import obstacles, places, playback, skins
from ..skills.context import in_world_terms
from ..stored import lookup, settings
from ..stored.lookup import ScenePlace
from . import flock_members, reporting

MOST_KEYS = 3_000_000  # members times frames; tuned
MOST_WEIGHT = 10  # times the usual strength of a steering rule; tuned
LEAST_SPEED = 0.01  # m/s; tuned
MOST_SPEED = 100  # m/s; tuned
DEFAULT_RADIUS = 0.1  # metres, of a member that has no shape; tuned
# Obstacles are captured round the leader's path, within the sum of these two margins.
SPREAD_MARGIN = 12  # radii of a member, times the cube root of the members' count; tuned
FLIGHT_MARGIN = 4  # seconds of flight; tuned


def flock(
    obj: object,
    count: int,
    leader: object,
    *,
    seconds: float,
    speed: float,
    weights: dict[str, float],
    frame: int | None,
    seed: int,
    only: object,
    exclude: object,
) -> jobs.Request[Flock]:
    """Simulate a flock and key it, from the unchecked arguments of `api.flock`.

    `weights` has the fields of `FlockWeights` by name, and `only` is the collection of obstacles, if there is one.
    """
    original = lookup.scene_object(obj, "object to copy")
    original = lookup.deformer(original) or original
    followed = places.place(leader, "leader")
    count = values.whole(count, "count", 1, choices.MOST_IN_FLOCK)
    seconds = values.amount(seconds, "seconds", choices.LEAST_SECONDS, choices.MOST_SECONDS, "seconds")
    keys = max(round(seconds / timeline.interval()), 2)
    speed = values.amount(speed, "speed", LEAST_SPEED, MOST_SPEED, "m/s")
    seed = values.whole(seed, "seed", 0, MOST_SEED)
    flock_weights = FlockWeights(
        **{name: values.amount(value, name, 0, MOST_WEIGHT, "times the usual") for name, value in weights.items()}
    )
    first = bpy.context.scene.frame_current if frame is None else values.whole(frame, "frame")
    if count * keys > MOST_KEYS:
        raise lookup.bad(
            f"That is {count * keys:,} frames of flight in all, and the limit is {MOST_KEYS:,}. Ask for less."
        )
    admitted = settings.of(bpy.context.scene).obstacles if only is None else lookup.collection(only)
    parts = list(skins.attachments(original))
    leader_objects = [] if isinstance(followed, tuple) else [followed, *skins.attachments(followed)]
    excluded = {original, *parts, *leader_objects, *lookup.scene_objects(exclude, "excluded object")}

    frames = first + np.arange(keys + 1.0)
    with timeline.visiting(first):
        radius = _bounding_radius(original, parts)
        leader_path = _leader_path(followed, frames, speed)
        if not (np.isfinite(leader_path).all() and np.isfinite(radius)):
            raise lookup.bad("The leader or the object has a transform that is not a number.")
        margin = SPREAD_MARGIN * radius * count ** (1 / 3) + FLIGHT_MARGIN * speed
        timeline.go_to(first)
        selection = obstacles.ObstacleSelection(None if admitted is None else set(admitted.all_objects), excluded)
        region = np.array([leader_path.min(axis=0) - margin, leader_path.max(axis=0) + margin])
        world = obstacles.capture_world(selection, timeline.to_metres(), region, keys)

    yield jobs.load_kernels
    with in_world_terms(timeline.to_metres()):
        paths = yield partial(simulate_flock, world, leader_path, count, radius, speed, flock_weights, seed)
        faults = yield partial(flock_faults, world, paths[..., 3], leader_path, radius, speed)
    result = flock_members.add_flock(original, parts, paths, frames, np.random.default_rng(seed))
    timeline.grow_end(result.frame_end)
    return replace(result, unresolved=tuple(reporting.merged([_finding_of(result, world, fault) for fault in faults])))


def _finding_of(result: Flock, world: World, fault: CrowdFault) -> Finding:
    """Return the finding for a member that is stuck, or that one of the world's movers hits."""
    first, last, worst = (
        result.frame_start + round(time / world.interval) for time in (fault.first, fault.last, fault.worst)
    )
    kind, other = ("stuck", None) if fault.other is None else ("penetration", world.movers[fault.other].name)
    where = tuple((fault.where / timeline.unit()).tolist())
    return Finding(kind, range(first, last + 1), "", other, fault.depth, worst, where, result.members[fault.agent].name)


def _bounding_radius(obj: Object, parts: list[Object]) -> float:
    """Return the metres from an object's origin to the furthest vertex that it or any of its parts has."""
    origin = np.array(obj.matrix_world.translation)
    radius = 0.0
    for part in (obj, *parts):
        point_sets = [piece.vertices() for piece in obstacles.pieces_of([part], np.eye(4))]
        if not point_sets and part.type == "MESH":  # a mesh that is switched off counts by its bounding box
            point_sets = [rotations.transform(np.array(part.matrix_world), np.array(part.bound_box))]
        for points in point_sets:
            radius = max(radius, timeline.unit() * float(rotations.length(points - origin).max()))
    return radius or DEFAULT_RADIUS


def _leader_path(leader: ScenePlace, frames: Floats, speed: float) -> Floats:
    """Return the (frames, 3) points in metres that a flock follows. A curve is travelled at `speed` m/s."""
    if isinstance(leader, tuple):
        return np.tile(timeline.unit() * np.array(leader), (len(frames), 1))
    if not places.is_curve(leader):
        return timeline.unit() * playback.path_of(leader, frames)[:, :3, 3]
    line, is_closed = places.line_of(leader, timeline.to_metres())
    if is_closed:
        line = np.vstack([line, line[:1]])
    distances = rotations.distances_along(line)
    travelled = (frames - frames[0]) * (timeline.interval() * speed)
    if is_closed:
        travelled %= distances[-1] + 1e-9  # which is not zero even for a curve with no length
    return np.column_stack([np.interp(travelled, distances, column) for column in line.T])
