"""Walk on ground that moves, such as a lift or a drawbridge, for as long as it stands still."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from ..arrays import Bools, Floats
from ..body.body import Body
from ..body.stance import FEET, whole_foot
from ..errors import PlanError
from ..geometry.floors import ground_hits
from ..geometry.rotations import Z, cross, length
from ..geometry.world import Mover, Obstacle, Scenery, World
from ..motion.verify import Collision
from ..navigation.diagnosis import NoGround
from .footprints import Footprints

MIN_STOP_TIME = 0.6  # seconds that a platform must stand still, which is about one step (tuned)
MIN_PLATFORM_AREA = 0.1  # square metres in an adult of level surface, which is enough for both feet (tuned)
STILL_TOLERANCE = 1e-6  # metres by which something that stands still may stray from one key to the next (tuned)
SUPPORT_TOLERANCE = 0.05  # metres in an adult above and below a footprint, within which its ground must be (tuned)
UNDERFOOT_DEPTH = 0.22  # metres in an adult below an ankle, within which the character stands on a surface (tuned)


@dataclass(frozen=True, eq=False)
class PlatformStop:
    """A span of time over which some movers stand still together, and can be used as ground."""

    obstacles: tuple[Obstacle, ...]  # the movers as they stand then
    begins: float  # seconds from the start
    ends: float  # seconds from the start; infinite if the movers are not known to move again

    @property
    def names(self) -> list[str]:
        return [obstacle.name for obstacle in self.obstacles]

    def distance_from(self, points: Floats) -> float:
        """Return the least distance from any of (n, 3) points to the box round any of its obstacles."""
        return min(float(length(points - points.clip(*obstacle.bounds)).min()) for obstacle in self.obstacles)


@dataclass(frozen=True, eq=False)
class MissingGround(Collision):
    """A fault in which the ground is not there when a foot needs it. It stops a walk as a collision does."""

    @property
    def in_words(self) -> str:
        return f"{self.struck} would not be under the {self.part}"


def platform_stops(world: World, size: float) -> list[PlatformStop]:
    """Return the stops of the movers that are large enough to stand on, the earliest first."""
    spans: dict[tuple[float, float], list[Obstacle]] = {}
    for mover in world.movers:
        for first, last, state in _still_runs(mover):
            ends = np.inf if last == len(mover.states) - 1 else last * world.interval
            if ends - first * world.interval >= MIN_STOP_TIME:
                spans.setdefault((first * world.interval, ends), []).append(state)
    found = (PlatformStop(tuple(spans[span]), *span) for span in sorted(spans))
    return [stop for stop in found if max(map(_level_area, stop.obstacles)) > MIN_PLATFORM_AREA * size**2]


def with_platforms_stopped(world: World, stops: Sequence[PlatformStop]) -> World:
    """Return a world in which the movers of some stops stand there for ever."""
    for stop in stops:
        world = world.without(stop.names).with_static(stop.obstacles)
    return world


def mover_underfoot(world: World, frames: Floats, size: float) -> str | None:
    """Return the name of the mover that a pose stands on at the start, if it stands on one."""
    if not world.movers:
        return None
    ankles = frames[FEET, :, 3]
    moving = world.moving_at(0, np.array([ankles.min(axis=0) - size, ankles.max(axis=0) + size]))
    own, still = (
        ground_hits(s.tree, ankles, ankles - UNDERFOOT_DEPTH * size * Z, size) for s in (moving, world.static)
    )
    is_borne = own.found & (own.distance < still.distance - SUPPORT_TOLERANCE * size)
    return moving.name_of(own.triangle[is_borne.argmax()]) if is_borne.any() else None


def stop_underfoot(world: World, frames: Floats, size: float) -> list[PlatformStop]:
    """Return a list of the stop of the mover that a pose stands on, or an empty one. Refuse a mover that is moving."""
    if (name := mover_underfoot(world, frames, size)) is None:
        return []
    own = [stop for stop in platform_stops(world, size) if name in stop.names]
    if own and own[0].begins == 0:
        return own[:1]
    raise PlanError(
        "start_blocked",
        f"The character stands on '{name}', which moves. It can only walk on what stands still. "
        "Start on a frame from which that stays where it is.",
        frames[FEET[0], :, 3],
    )


def stance_times(footprints: Footprints, keys: int, interval: float) -> Floats:
    """Return the (footprints, 2) seconds from and until which each footprint is stood on.

    The motion has `keys` keys.
    """
    following = [footprints.after(index) for index in range(len(footprints))]
    lifts = [keys - 1 if index is None else footprints.lifts[index] for index in following]
    return np.column_stack([footprints.lands, lifts]) * interval


def is_on(stop: PlatformStop, points: Floats, size: float) -> Bools:
    """Tell which of (n, 3) ground points lie on the movers of a stop."""
    reach = SUPPORT_TOLERANCE * size * Z
    return ground_hits(Scenery(stop.obstacles).tree, points + reach, points - reach, size).found


def first_missing_ground(world: World, points: Floats, spans: Floats, size: float) -> MissingGround | None:
    """Find the first time at which a mover has left a point that is being stood on.

    Each of the (n, 3) points is stood on over one of the (n, 2) spans of seconds. Points on static ground, and points
    that no mover ever supports, are ignored.
    """
    if not world.movers:
        return None
    reach = SUPPORT_TOLERANCE * size * Z
    falls = []
    is_firm = ground_hits(world.static.tree, points + reach, points - reach, size).found
    for point, (begins, ends) in zip(points[~is_firm], spans[~is_firm], strict=True):
        supports = [_supporting_mover(world, index, point, size) for index in range(len(world.movers[0].states))]
        first, last = (world.index_of(time + 1e-9)[0] for time in (begins, ends))
        name = supports[first] or next(filter(None, supports), None)
        if name and None in supports[first : last + 1]:
            time = max(supports.index(None, first) * world.interval, begins)
            falls.append(MissingGround(float(time), FEET[0], "foot", name, 0.0, point))
    return min(falls, key=lambda fall: fall.time, default=None)


def first_missing_ground_in_pose(world: World, body: Body, frames: Floats) -> MissingGround | None:
    """Find the first time at which a mover leaves a held (joints, 3, 4) pose with nothing under a foot."""
    soles = [body.skin(frames[None], np.flatnonzero(np.isin(body.probe_joints, whole_foot(f))))[0] for f in FEET]
    points = np.array([sole[sole[:, 2].argmin()] for sole in soles if len(sole)]).reshape(-1, 3)
    return first_missing_ground(world, points, np.tile((0.0, world.horizon), (len(points), 1)), body.skeleton.size)


def blamed_on_a_mover(world: World, refusal: PlanError, size: float) -> PlanError:
    """Reword a `NoGround` refusal to name the mover that is at its place at some time. Return any other as it is."""
    if not isinstance(refusal, NoGround) or refusal.where is None:
        return refusal
    point = np.array(refusal.where)
    for mover in world.movers:
        for state in filter(None, mover.states[::3]):
            is_level = (
                abs(state.bounds[0, 2] - point[2]) < 0.5 * size or abs(state.bounds[1, 2] - point[2]) < 0.5 * size
            )
            if is_level and length(point - point.clip(*state.bounds)) < 0.3 * size:
                text = f"The way leads over '{mover.name}', which moves. Have it stand still there for long enough."
                return PlanError(refusal.status, text, point)
    return refusal


def _supporting_mover(world: World, index: int, point: Floats, size: float) -> str | None:
    """Return the name of a mover that has a surface at a point, in one of the world's states."""
    ends = point + np.outer((-1, 1), SUPPORT_TOLERANCE * size * Z)
    box = ends + np.outer((-1, 1), (1, 1, 0)) * SUPPORT_TOLERANCE * size
    near = Scenery([state for mover in world.movers if (state := mover.states[index])], box)
    if not near.obstacles:
        return None
    hit = ground_hits(near.tree, ends[1], ends[0], size)
    return near.name_of(hit.triangle[0]) if hit.found[0] else None


def _still_runs(mover: Mover) -> Iterator[tuple[int, int, Obstacle]]:
    """Yield the first and the last index of each run of states in which a mover stands still, and its state."""
    states = mover.states
    stays = [_is_same(a, b) for a, b in zip(states, [*states[1:], states[-1]], strict=True)]
    for is_still, run in groupby(range(len(states)), stays.__getitem__):
        indices = list(run)
        first, last = indices[0], indices[-1]
        if is_still and last > first and (state := states[first]):
            yield first, min(last + 1, len(states) - 1), state


def _is_same(a: Obstacle | None, b: Obstacle | None) -> bool:
    """Tell whether two states of a mover have the same mesh in the same place."""
    if a is None or b is None or a is b:
        return a is b
    return a.mesh is b.mesh and np.abs(a.matrix - b.matrix).max() < STILL_TOLERANCE


def _level_area(obstacle: Obstacle) -> float:
    """Return the area of an obstacle's nearly level triangles, in square metres."""
    a, b, c = obstacle.triangles().swapaxes(0, 1)
    normals = cross(b - a, c - a) / 2
    return float(length(normals)[np.abs(normals[:, 2]) > 0.9 * length(normals)].sum())
