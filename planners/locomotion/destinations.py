"""Where a walk may end: on a point, beside a mesh, or within reach of something."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ..arrays import Bools, Floats
from ..errors import PlanError
from ..geometry import queries
from ..geometry.floors import ground_hits
from ..geometry.rotations import Z, length
from ..geometry.tree import TriangleTree
from ..geometry.world import Scenery
from ..geometry.yaws import ahead_of, left_of, wrapped, yaw_of
from ..manipulation.targets import Target
from ..navigation.diagnosis import NoGround
from ..navigation.graph import NavigationGraph
from ..navigation.graph_search import GoalPoses, Waypoint
from ..navigation.tiles import CELL
from .footholds import FAULTS, FIRM, try_footholds
from .heuristic import TURNS, brushing
from .step_clearance import trunk_room
from .walker import OVER_THE_FEET, SIGNS, BodyMeasures, Walker

# Metres in an adult.
DROP, SUNK = 2.3, 0.3  # that a goal may be above its floor, and below it
NUDGES = (0.025, 0.05)  # by which a stance may miss its point, so that both feet fit on a tread
BESIDE, FURTHEST = 0.45, 1.6  # from a mesh
TALKING = 0.95  # from another character's pelvis, which is within Hall's personal distance
FACE_TO_FACE = 1.5  # of walking that it is worth to come a radian nearer to that character's front
MOST_SPOTS = 600
ARM_ROOM = -0.02
# Metres in an adult: ahead of the ankles and above them, where knees and head pass in a crouch, and the room for each.
CROUCH, CROUCH_ROOM = np.array([(0.2, 0.5), (0.27, 0.95), (0.27, 1.1), (0.22, 1.27)]), 0.14
SQUAT, KNEES = 0.4, 0.35  # metres in an adult: the height under which it squats, and how far ahead its knees are
AT_HAND = 0.75  # the strain up to which a reach needs no step


class Destination(Protocol):
    @property
    def about(self) -> Floats:
        """A point near it."""

    def stop(self, scenery: Scenery, walker: Walker) -> Waypoint:
        """About where it is, and its name for messages."""

    def spots(self, scenery: Scenery, walker: Walker, graph: NavigationGraph) -> GoalPoses:
        """The stances in which the walk may end."""


def ground_under(tree: TriangleTree, points: Floats, size: float) -> tuple[Floats, Bools]:
    """The floor of the storey that each point is in, and whether there is one."""
    below = ground_hits(tree, points + 0.02 * size * Z, points - DROP * size * Z, size)
    above = ground_hits(tree, points + SUNK * size * Z, points + 0.02 * size * Z, size)
    # What is a little above counts, unless the point lies on a floor with something low over it.
    is_sunk = above.found & (below.distance > 0.04 * size)
    return np.where(is_sunk[:, None], above.point, below.point), is_sunk | below.found


def stop_at(scenery: Scenery, size: float, point: Floats, name: str) -> Waypoint:
    ground, found = ground_under(scenery.tree, point[None], size)
    if name and not found[0]:
        raise NoGround(
            "goal_blocked",
            f"There is no floor within {DROP * size:.1f} m under {name}. Move it over the ground.",
            point,
        )
    return Waypoint(ground[0], name)


def stance_faults(scenery: Scenery, walker: Walker, points: Floats, yaws: Floats) -> tuple[Floats, Floats, Floats]:
    """For stances on points of the ground: what is wrong with each, a triangle to blame, and how awkward it is."""
    build, sides = walker.build, np.repeat([0, 1], len(points))
    feet = np.tile(points, (2, 1)) + (SIGNS[sides] * build.widths[1])[:, None] * np.tile(left_of(yaws), (2, 1))
    holds = try_footholds(scenery.tree, build, sides, feet, np.tile(yaws, 2) + SIGNS[sides] * walker.toe_out)
    faults, culprits, heights = (column.reshape(2, -1) for column in (holds.faults, holds.culprits, holds.points[:, 2]))
    worse = faults.argmax(axis=0), np.arange(len(points))
    room = (
        trunk_room(scenery.tree, build.volume, points + OVER_THE_FEET * build.size * ahead_of(yaws), yaws) / build.size
    )
    is_cramped = room < ARM_ROOM
    is_cramped |= np.ptp(heights, axis=0) > 0.7 * build.volume.climb
    return (
        np.where(is_cramped & (faults[worse] == FIRM), -1, faults[worse]),
        culprits[worse],
        0.3 * holds.costs.reshape(2, -1).sum(axis=0) + 0.4 * brushing(room),
    )


def _standing(scenery: Scenery, walker: Walker, spots: GoalPoses) -> GoalPoses:
    if not len(spots.points):
        return spots
    faults, _, costs = stance_faults(scenery, walker, spots.points, spots.yaws)
    return GoalPoses(spots.points[faults == FIRM], spots.yaws[faults == FIRM], (spots.costs + costs)[faults == FIRM])


@dataclass(frozen=True, eq=False)
class OnPoint:
    about: Floats
    yaw: float  # not a number for whichever is natural
    name: str

    def stop(self, scenery: Scenery, walker: Walker) -> Waypoint:
        return stop_at(scenery, walker.build.size, self.about, self.name)

    def spots(self, scenery: Scenery, walker: Walker, graph: NavigationGraph) -> GoalPoses:
        size, ground = walker.build.size, self.stop(scenery, walker).point
        yaws = TURNS if np.isnan(self.yaw) else np.array([self.yaw])
        for shifts in (np.zeros((1, 3)), *(nudge * size * left_of(TURNS[::2]) for nudge in NUDGES)):
            points = np.repeat(ground + shifts, len(yaws), axis=0)
            found = _standing(scenery, walker, GoalPoses(points, np.tile(yaws, len(shifts)), np.zeros(len(points))))
            if len(found.points):
                return found._replace(yaws=np.full(len(found.yaws), self.yaw))
        faults, culprits, _ = stance_faults(scenery, walker, ground[None], yaws[:1])
        if faults[0] < 0:
            near = queries.nearest(scenery.tree, ground + walker.build.volume.levels[:, None] * Z, size)
            culprits = near.triangle[[near.distance.argmin()]]
        culprit = f"'{scenery.name_of(culprits[0])}'" if culprits[0] >= 0 else "the ground"
        cause = (
            FAULTS.get(faults[0], "{} is in the way")
            .format(culprit)
            .replace(" it", " a foot")
            .replace("the foot", "a foot")
        )
        advice = "Move it into the open" if np.isnan(self.yaw) else "Move it into the open or turn it"
        raise PlanError("goal_blocked", f"There is no room to stand at {self.name}: {cause}. {advice}.", ground)


@dataclass(frozen=True, eq=False)
class Beside:
    """On free floor near a surface, facing it unless another facing is given."""

    surface: TriangleTree
    yaw: float
    name: str
    start: Floats
    person: tuple[Floats, float] | None = None  # if it is a character: where its pelvis is, and its facing

    @property
    def about(self) -> Floats:
        return self.surface.triangles[:, :3][length(self.surface.triangles[:, :3] - self.start).argmin()]

    def stop(self, scenery: Scenery, walker: Walker) -> Waypoint:
        return Waypoint(queries.nearest(self.surface, self.start, 1e15).point[0], self.name)

    def spots(self, scenery: Scenery, walker: Walker, graph: NavigationGraph) -> GoalPoses:
        volume, box = walker.build.volume, self.surface.boxes[0].reshape(2, 3)
        low, high = box + np.array([(-FURTHEST, -FURTHEST, -DROP), (FURTHEST, FURTHEST, SUNK)]) * volume.size
        points = graph.points[((graph.points > low) & (graph.points < high)).all(axis=1)]
        heights = np.clip(box[:, 2].mean() - points[:, 2], 0.1 * volume.height, 0.6 * volume.height)
        nearest = queries.nearest(self.surface, points + np.outer(heights, Z), 1e15).point
        if self.person:  # however it holds its arms
            nearest[:] = self.person[0]
        gaps, eyes = length((nearest - points)[:, :2]), points + 0.9 * volume.height * Z
        is_hidden = (
            queries.first_crossing(scenery.tree, eyes, nearest).distance < length(nearest - eyes) - 0.3 * volume.size
        )
        # All nodes within half a cell of the right gap are as good, or one off a corner would win by chance.
        misses = np.abs(gaps - (TALKING if self.person else BESIDE) * volume.size) - 0.55 * CELL * volume.size
        costs = 12 * np.maximum(misses, 0) + 8 * volume.size * is_hidden
        if self.person:
            costs += FACE_TO_FACE * volume.size * np.abs(wrapped(yaw_of(points - nearest) - self.person[1]))
        # The cheapest all round it, since the way there is not known yet.
        kept = np.flatnonzero(gaps < FURTHEST * volume.size)
        kept = kept[np.argsort(costs[kept] + 0.05 * length(points[kept] - self.start), kind="stable")]
        kept = kept[np.sort(np.unique(np.floor(points[kept] / (0.2 * volume.size)), axis=0, return_index=True)[1])][
            :MOST_SPOTS
        ]
        yaws = yaw_of(nearest - points)[kept] if np.isnan(self.yaw) else np.full(len(kept), self.yaw)
        return _standing(scenery, walker, GoalPoses(points[kept], yaws, costs[kept]))


@dataclass(frozen=True, eq=False)
class WithinReach:
    """Where a hand gets to a target easily."""

    target: Target
    sign: float  # of the hand's side, or 0 for both
    start: Floats
    failed: Sequence[Floats] = ()  # stances from which it could not be reached after all
    short: float = 0.0  # metres by which it must stand nearer than for a fingertip
    facings: Floats | None = None  # that suit it, if not all do
    is_handled: bool = False  # whether the target is the middle of a prop, with which it will stay there a while
    depth: float = 0.0  # metres by which a prop that is held in front comes nearer than its middle

    def strain(self, build: BodyMeasures, stance: Floats, yaw: float) -> float:
        aim = self.aim(build)
        askew = self._askew(np.array([yaw_of(aim - stance)]))[0] / 0.35
        return strain_of_reaching(build, stance, yaw, aim + self.short * ahead_of(yaw_of(aim - stance))) + askew**2

    def is_at_hand(self, build: BodyMeasures, yaw: float) -> bool:
        """Whether a person who stands at the start and faces some way would reach for it from there."""
        return self.strain(build, self.start, yaw) < AT_HAND

    def _askew(self, yaws: Floats) -> Floats:
        return 0 * yaws if self.facings is None else np.abs(wrapped(yaws[:, None] - self.facings)).min(axis=1)

    @property
    def about(self) -> Floats:
        return self.target.point

    def aim(self, build: BodyMeasures) -> Floats:
        if self.target.surface is None:
            return self.target.point
        return queries.nearest(self.target.surface, self.start + build.leg * Z, 1e15).point[0]

    def stop(self, scenery: Scenery, walker: Walker) -> Waypoint:
        return Waypoint(self.aim(walker.build), f"a place within reach of {self.target.in_words}")

    def spots(self, scenery: Scenery, walker: Walker, graph: NavigationGraph) -> GoalPoses:
        build, aim = walker.build, self.aim(walker.build)
        skeleton, size, arm = build.body.skeleton, build.size, build.arm
        yaws = np.append(np.linspace(0, 2 * np.pi, 32, endpoint=False), () if self.facings is None else self.facings)
        yaws, distances = (
            a.ravel() for a in np.meshgrid(yaws, np.linspace(0.4, 1.5, 23 if self.is_handled else 12) * arm)
        )
        aside = self.sign * 0.35 * skeleton.span("upper_arm.L", "upper_arm.R") * left_of(yaws)
        points, found = ground_under(scenery.tree, aim - distances[:, None] * ahead_of(yaws) - aside, size)
        if not found.any():
            raise PlanError(
                "out_of_reach",
                f"There is no floor within {DROP * size:.1f} m under {self.target.in_words}. Move it lower.",
                aim,
            )
        shoulders = points + aside + 0.8 * build.volume.height * Z
        easy = _easy_distance(build, aim[2] - points[:, 2]) - self.short
        if self.depth:  # in a squat the knees come forward
            easy = np.where(aim[2] - points[:, 2] < SQUAT * size, np.maximum(easy, KNEES * size + self.depth), easy)
        beside = shoulders * (1, 1, 0) + np.outer(np.maximum(aim[2] + 0.05 * size, points[:, 2] + 0.2 * size), Z)
        hidden = [self._is_hidden(scenery, eyes, aim, size) for eyes in (shoulders, beside)]
        costs = 14 * np.abs(distances - easy) + size * (
            1.0 * hidden[0] + 1.5 * hidden[1] + 15 * (hidden[0] & hidden[1])
        )
        costs += 9 * size * self._askew(yaws)
        if self.is_handled:
            costs += 60 * _cramping(scenery, points, yaws, aim, size)
        if self.target.rotation is not None:  # the arm comes in along the fingers
            costs += 3 * size * (1 + ahead_of(yaws) @ self.target.rotation[:, 1])
        for stance in self.failed:
            found &= length(points - stance) > 0.15 * size
            if self.depth:  # from another side, it would most likely fail at that distance again
                costs += 3 * size * (np.abs(distances - length((aim - stance)[:2])) < 0.04 * size)
        return _standing(scenery, walker, GoalPoses(points[found], yaws[found], costs[found]))

    def _is_hidden(self, scenery: Scenery, eyes: Floats, aim: Floats, size: float) -> Bools:
        """A prop does not hide its own middle."""
        hits = queries.first_crossing(scenery.tree, eyes, aim)
        own = [
            n for n, obstacle in enumerate(scenery.obstacles) if self.is_handled and obstacle.name == self.target.name
        ]
        return (hits.distance < length(aim - eyes) - 0.04 * size) & ~np.isin(scenery.tree.owners[hits.triangle], own)


def _cramping(scenery: Scenery, stances: Floats, yaws: Floats, aim: Floats, size: float) -> Floats:
    """Metres by which things are too near to where the head and the knees pass in crouching for a point."""
    depths = np.interp((aim[2] - stances[:, 2]) / size, (0.5, 0.9), (1, 0))
    places = stances[:, None] + size * (CROUCH[:, :1] * ahead_of(yaws)[:, None] + CROUCH[:, 1:] * Z)
    distances = queries.nearest(scenery.tree, places, CROUCH_ROOM * size).distance.reshape(places.shape[:2])
    return np.asarray(depths * np.maximum(CROUCH_ROOM * size - distances, 0).max(axis=1))


def _easy_distance(build: BodyMeasures, heights: Floats) -> Floats:
    """To something at some heights. An arm is longest level with the shoulder, which a crouch brings forward."""
    rise = (heights - 0.8 * build.volume.height) / build.arm
    return build.arm * np.interp(rise, (-2, -1, -0.5, 0, 0.5, 1), (0.72, 0.65, 0.72, 0.82, 0.68, 0.4))


def strain_of_reaching(build: BodyMeasures, stance: Floats, yaw: float, aim: Floats) -> float:
    """From 0 for an easy reach, by way of 1 for one that takes a lean or a twist."""
    offset = aim - stance
    distance = float(length(offset[:2]))
    beyond = float(distance - _easy_distance(build, offset[2])) / (0.4 * build.arm)
    twist = max(abs(float(wrapped(yaw_of(offset) - yaw))) - 0.6, 0) * min(distance / (0.4 * build.arm), 1) / 0.9
    return float(max(beyond, -0.3 * beyond) ** 2 + twist**2 + 9 * (not -SUNK < offset[2] / build.size < DROP))
