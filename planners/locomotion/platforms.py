"""Ground that moves, such as a lift or a drawbridge. It can be walked on for as long as it stands still."""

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

SHORTEST = 0.6  # seconds that a halt must last, which is about one step
SMALLEST = 0.1  # square metres in an adult of level surface, which is room for both feet
STILL = 1e-6  # metres by which something that stands still may stray from one key to the next
BEARING = 0.05  # metres in an adult, above and below a footprint, within which its ground must be
UNDERFOOT = 0.22  # metres in an adult below an ankle within which the character stands on something


@dataclass(frozen=True, eq=False)
class PlatformStop:
    """Some movers, which stand still together over a time."""

    obstacles: tuple[Obstacle, ...]
    begins: float  # seconds
    ends: float  # infinite if they are not known to move again

    @property
    def names(self) -> list[str]:
        return [obstacle.name for obstacle in self.obstacles]

    def distance_from(self, points: Floats) -> float:
        """Return the least distance from any of (n, 3) points to the box round any of its obstacles."""
        return min(float(length(points - points.clip(*obstacle.bounds)).min()) for obstacle in self.obstacles)


@dataclass(frozen=True, eq=False)
class MissingGround(Collision):
    """The ground is not there when a foot needs it. That stops a walk as a collision does."""

    @property
    def in_words(self) -> str:
        return f"{self.struck} would not be under the {self.part}"


def halts(world: World, size: float) -> list[PlatformStop]:
    """Return the halts of the movers that have room to stand on, the earliest first."""
    spans: dict[tuple[float, float], list[Obstacle]] = {}
    for mover in world.movers:
        for first, last, state in _rests(mover):
            ends = np.inf if last == len(mover.states) - 1 else last * world.interval
            if ends - first * world.interval >= SHORTEST:
                spans.setdefault((first * world.interval, ends), []).append(state)
    found = (PlatformStop(tuple(spans[span]), *span) for span in sorted(spans))
    return [halt for halt in found if max(map(_level_area, halt.obstacles)) > SMALLEST * size**2]


def halted(world: World, some: Sequence[PlatformStop]) -> World:
    """Return a world in which some movers stand for ever where they halt."""
    for halt in some:
        world = world.without(halt.names).frozen(halt.obstacles)
    return world


def mover_underfoot(world: World, frames: Floats, size: float) -> str | None:
    """Return the name of the mover that a pose stands on at the start, if it stands on one."""
    if not world.movers:
        return None
    ankles = frames[FEET, :, 3]
    moving = world.moving_at(0, np.array([ankles.min(axis=0) - size, ankles.max(axis=0) + size]))
    own, still = (ground_hits(s.tree, ankles, ankles - UNDERFOOT * size * Z, size) for s in (moving, world.static))
    is_borne = own.found & (own.distance < still.distance - BEARING * size)
    return moving.name_of(own.triangle[is_borne.argmax()]) if is_borne.any() else None


def halt_underfoot(world: World, frames: Floats, size: float) -> list[PlatformStop]:
    """Return the halt of the mover that a pose stands on, if it stands on one. Refuses one that is under way."""
    if (name := mover_underfoot(world, frames, size)) is None:
        return []
    own = [halt for halt in halts(world, size) if name in halt.names]
    if own and own[0].begins == 0:
        return own[:1]
    raise PlanError(
        "start_blocked",
        f"The character stands on '{name}', which moves. It can only walk on what stands still. "
        "Start on a frame from which that stays where it is.",
        frames[FEET[0], :, 3],
    )


def stances(prints: Footprints, keys: int, interval: float) -> Floats:
    """Return (footprints, 2) seconds from and until which each is stood on, in a motion of some keys."""
    following = [prints.after(index) for index in range(len(prints))]
    lifts = [keys - 1 if index is None else prints.lifts[index] for index in following]
    return np.column_stack([prints.lands, lifts]) * interval


def is_on(halt: PlatformStop, points: Floats, size: float) -> Bools:
    """Tell which of some points of the ground lie on what halts."""
    return ground_hits(
        Scenery(halt.obstacles).tree, points + BEARING * size * Z, points - BEARING * size * Z, size
    ).found


def first_fall(world: World, points: Floats, spans: Floats, size: float) -> MissingGround | None:
    """Find the first time at which a point of the ground that a mover bears at any time has nothing under it.

    Each of the (n, 3) points is stood on over one of the (n, 2) spans of seconds.
    """
    if not world.movers:
        return None
    reach, falls = BEARING * size * Z, []
    is_firm = ground_hits(world.static.tree, points + reach, points - reach, size).found
    for point, (begins, ends) in zip(points[~is_firm], spans[~is_firm], strict=True):
        bearers = [_bearer(world, index, point, size) for index in range(len(world.movers[0].states))]
        first, last = (world.index_of(time + 1e-9)[0] for time in (begins, ends))
        name = bearers[first] or next(filter(None, bearers), None)
        if name and None in bearers[first : last + 1]:
            time = max(bearers.index(None, first) * world.interval, begins)
            falls.append(MissingGround(float(time), FEET[0], "foot", name, 0.0, point))
    return min(falls, key=lambda fall: fall.time, default=None)


def first_fall_of(world: World, body: Body, frames: Floats) -> MissingGround | None:
    """Find the first time at which a mover leaves a pose that is held with nothing under a foot."""
    soles = [body.skin(frames[None], np.flatnonzero(np.isin(body.probe_joints, whole_foot(f))))[0] for f in FEET]
    points = np.array([sole[sole[:, 2].argmin()] for sole in soles if len(sole)]).reshape(-1, 3)
    return first_fall(world, points, np.tile((0.0, world.horizon), (len(points), 1)), body.skeleton.size)


def blamed_on_a_mover(world: World, refusal: PlanError, size: float) -> PlanError:
    """Return a refusal for a lack of ground with the name of the mover that is there at some time, if one is."""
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


def _bearer(world: World, index: int, point: Floats, size: float) -> str | None:
    """Return the name of a mover that has a surface at a point, in one of the world's states."""
    ends = point + np.outer((-1, 1), BEARING * size * Z)
    box = ends + np.outer((-1, 1), (1, 1, 0)) * BEARING * size
    near = Scenery([state for mover in world.movers if (state := mover.states[index])], box)
    if not near.obstacles:
        return None
    hit = ground_hits(near.tree, ends[1], ends[0], size)
    return near.name_of(hit.triangle[0]) if hit.found[0] else None


def _rests(mover: Mover) -> Iterator[tuple[int, int, Obstacle]]:
    """Yield the first and the last index of each run of states in which a mover stays, and its state."""
    states = mover.states
    stays = [_is_same(a, b) for a, b in zip(states, [*states[1:], states[-1]], strict=True)]
    for is_still, run in groupby(range(len(states)), stays.__getitem__):
        first, *_, last = 2 * list(run)
        if is_still and last > first and (state := states[first]):
            yield first, min(last + 1, len(states) - 1), state


def _is_same(a: Obstacle | None, b: Obstacle | None) -> bool:
    if a is None or b is None or a is b:
        return a is b
    return a.mesh is b.mesh and np.abs(a.matrix - b.matrix).max() < STILL


def _level_area(obstacle: Obstacle) -> float:
    a, b, c = obstacle.triangles().swapaxes(0, 1)
    normals = cross(b - a, c - a) / 2
    return float(length(normals)[np.abs(normals[:, 2]) > 0.9 * length(normals)].sum())
