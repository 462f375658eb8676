"""Plan to open or close a part: choose a hand, a handhold and the stances, walk up, and do it."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ..arrays import Floats
from ..body.manner import Manner
from ..body.roles import SIDE_WORDS, SIDES
from ..errors import FINAL, PlanError
from ..geometry import rotations
from ..geometry.floors import ground_hits
from ..geometry.rotations import Z, length
from ..geometry.world import World
from ..geometry.yaws import wrapped, yaw_of
from ..locomotion.destinations import OnPoint
from ..locomotion.ending import WalkEnding
from ..locomotion.start import WalkStart, prepare_walk
from ..locomotion.synthesis import JointStrain, Walk
from ..locomotion.walk import plan_walk
from ..locomotion.walk_query import WalkQuery
from ..locomotion.walker import Walker
from ..manipulation.planning_scene import PlanningScene
from ..motion.verify import Collision
from ..navigation.graph_search import BeyondRegion
from ..progress import Progress
from .floor_space import FloorSpace
from .footwork import LeadIn
from .handholds import Handhold, handholds_of
from .part import Part
from .performing import TOO_SHARP, Operation, performed
from .stance_search import Release, StanceSearch, StanceTrack
from .trunk import TrunkModel

SURROUNDINGS = 4.5  # metres in an adult round a part, within which its scenery matters (tuned)
# For a door that is passed: the degrees that it swings on by itself, those at which it rests, and a cost (tuned).
PUSHED_SWINGS = (10, 86, 0.0), (9, 76, 2.5), (7, 67, 6.0), (5, 59, 11.0)
PULLED_SWINGS = (0, 82, 0.0), (0, 73, 0.5), (0, 65, 2.0), (0, 57, 6.0)
SHORTFALLS = (1.0, 0.0), (0.88, 9.0), (0.72, 22.0)  # shares of any other opening that may do, and a cost (tuned)
LEAST_GAPS = 0.025, 0.055, 0.0, 0.09  # metres in an adult that the body keeps clear, tried in turn (tuned)
MAX_TRACKS = 11  # tracks that are tried (tuned)
PAUSES = 0.0, 0.35, None  # seconds in an adult before it walks on, tried in turn; the last does not walk on (tuned)
LEISURE = 1.35  # by how much longer everything takes once the arm has had to move too sharply (tuned)
PULLING_PAUSE = 0.05  # seconds in an adult that are added to those after a pull (tuned)
ON_THE_SPOT = 0.07, np.radians(14)  # metres in an adult and radians from a stance, which need no walk (tuned)
LEFT_HAND_COST = 1.0  # since most people would rather use the right (tuned)
DOUBT = 7  # the cost that a fault of the hand adds to its kind of handhold (tuned)
GOOD_MARGIN = 3.0  # by which a track may cost more than a handhold does, for dearer handholds to go unsearched (tuned)
STRIDE = 0.14  # leg lengths by which a foot is ahead of the body as that steps with a door (tuned)
EARLY_KEYS = 0, 6, 14  # by which a timed walk up to the part ends sooner than it should need to, in turn (tuned)
HIGHEST = 2.6  # metres in an adult of a part above its floor, at most
CROUCHING_WIDTH = 0.1  # metres in an adult by which the feet stand wider for something low (tuned)


@dataclass(frozen=True, eq=False)
class OperationQuery:
    """A request to bring a part to an opening."""

    part: Part
    opening: float
    hand: str = "auto"
    origin: Floats | None = None  # a point of the way on which the character comes, if not where it stands
    onward: Floats | None = None  # a point beyond the doorway, if it is opened in order to go there
    last_side: float = 0.0  # as in `StanceSearch`


@dataclass(frozen=True, eq=False)
class AtStance(OnPoint):
    """The stance from which a part is taken hold of."""

    widening: float = 0.0

    def ending(self, walker: Walker, manner: Manner, ground: Floats) -> WalkEnding:
        """Return an ending at ease, with the feet wider if the character is to crouch."""
        ending = WalkEnding.at_ease(manner)
        return replace(ending, widening=ending.widening + self.widening)


def plan_operation(scene: PlanningScene, query: OperationQuery, walk_query: WalkQuery, progress: Progress) -> Operation:
    """Return a verified operation, or raise a `PlanError` that names the cause.

    A part that would hit something stops short of it. The goal of `walk_query` is ignored.
    """
    progress.enter("Finding the start", 0.1)
    start = prepare_walk(scene, walk_query.style, walk_query.seed, walk_query.bends_toes, progress)
    return _Operator(scene, start, query, walk_query, progress).run()


def free_sides(scene: PlanningScene, hand: str, name: str) -> list[str]:
    """Return the hands that may work a part with some name, or refuse if none is empty."""
    body, wanted = scene.body, SIDES if hand == "auto" else (hand,)
    empty = [side for side in wanted if not body.load_in(side)]
    if not empty:
        held = " and ".join(dict.fromkeys(f"'{load.name}'" for load in body.loads if set(load.sides) & set(wanted)))
        full = "Both hands are full" if len(wanted) > 1 else f"The {SIDE_WORDS[hand]} hand is full"
        raise PlanError("no_route", f"{full}, with {held}, so none is free for '{name}'. Put something down first.")
    return [side for side in empty if body.is_free(side)] or empty


@dataclass(eq=False)
class _Operator:
    """The attempts at one operation."""

    scene: PlanningScene
    start: WalkStart
    query: OperationQuery
    walk_query: WalkQuery
    progress: Progress
    shunned: list[Floats] = field(default_factory=list)  # stances that have failed
    doubts: Counter[str] = field(default_factory=Counter)  # costs that the hand's faults add to kinds of handhold
    leisure: float = 1.0
    walks: dict[bytes, LeadIn] = field(default_factory=dict)  # by the stance that they lead to

    @property
    def part(self) -> Part:
        return self.query.part

    @property
    def size(self) -> float:
        return self.start.walker.measures.size

    @cached_property
    def world(self) -> World:
        """The world round the part, without the part."""
        world = self.start.planning_scene.world.without(self.part.names)
        return world.around(self.part.front.centre, SURROUNDINGS * self.size + self.part.lever)

    @cached_property
    def opening(self) -> float:
        """The opening that is asked for, or that at which the part would first hit something."""
        part, goal, scenery = self.part, self.query.opening, self.world.static
        free, triangle = part.free_opening(scenery.tree, goal)
        is_closing = goal < part.articulation.opening
        if triangle >= 0 and (part.is_about(free, part.articulation.opening) or (is_closing and not goal)):
            text = (
                f"'{part.name}' cannot be {'shut' if is_closing else 'opened'}: it hits '{scenery.name_of(triangle)}'."
            )
            raise PlanError("goal_blocked", f"{text} Move that away, or correct how the part moves.", part.front.centre)
        return free

    @cached_property
    def doing(self) -> str:
        return f"{'opening' if self.opening > self.part.articulation.opening else 'closing'} '{self.part.name}'"

    def run(self) -> Operation:
        refusal = None
        for track in self._tracks(free_sides(self.scene, self.query.hand, self.part.name)):
            try:
                lead_in = self._lead_in(track)
            except PlanError as error:
                if error.status in FINAL or isinstance(error, BeyondRegion):
                    raise
                refusal = refusal or error
                self.shunned += [track.points[0]] * 3
                continue
            self.progress.enter(self.doing.capitalize(), 0.7)
            if isinstance(result := self._performed(lead_in, track), Operation):
                return result if self.walk_query.keys is None else self._on_time(result, track, self.walk_query.keys)
            text = f"In {self.doing}, {result.in_words}. Make more room there."
            refusal = refusal or PlanError("no_route", text, result.where)
            self.doubts[track.handhold.kind] += DOUBT * (
                result.joint in self.scene.body.skeleton.hand_joints(track.side)
            )
            self.shunned.append(track.points[length(track.points - result.where).argmin()])
        text = f"There is no room to stand for {self.doing}, with a hand on it and the body out of its way."
        raise refusal or PlanError("no_route", f"{text} Make more room there.", self.part.front.centre)

    def _performed(self, lead_in: LeadIn, track: StanceTrack, grasp: int | None = None) -> Operation | Collision:
        """Return the operation on a track. If walking straight on is at fault, it waits, or else stays."""
        is_pulled = self.part.articulation.velocities(track.handhold.point) @ track.handhold.out > 0
        for pause in PAUSES if len(track.onward) else PAUSES[-1:]:
            pause = pause if pause is None else pause + PULLING_PAUSE * bool(is_pulled)
            result, is_late = performed(
                lead_in, self.start.planning_scene.world, self.part, track, pause, grasp, self.leisure, self.progress
            )
            if isinstance(result, JointStrain) and result.fault == TOO_SHARP and self.leisure < LEISURE:
                self.leisure = LEISURE
                return self._performed(lead_in, track, grasp)
            if not is_late:
                break
        return result

    def _on_time(self, natural: Operation, track: StanceTrack, due: int) -> Operation:
        """Return an operation like another, whose hand takes hold on a key. The walk up to it makes up the time."""
        walk, interval = natural.lead_in.walk, self.scene.interval
        spare = due - natural.lead_in.key - natural.phases.grasp
        for early in EARLY_KEYS:
            lead_in = (
                self._lead_in(track, max(len(walk.motion.frames) - 1 + spare - early, 1)) if walk else natural.lead_in
            )
            found = self._performed(lead_in, track, due - lead_in.key)
            if isinstance(found, Operation) and lead_in.key + found.phases.grasp == due:
                return found
        least = (due - spare) * interval
        text = (
            f"The hand gets to '{self.part.name}' after {least:.1f} s, and cannot do so after {due * interval:.1f} s."
        )
        raise PlanError("out_of_reach", f"{text} Arrive at another time.", self.part.front.centre)

    def _tracks(self, sides: list[str]) -> Iterator[StanceTrack]:
        """Yield the tracks to try: the best few for each gap, in the light of those that have failed.

        Only the first are chosen to save turning round, since that may put the arm in an awkward place.
        """
        search, count = self._search(), 0
        handholds = sorted(
            handholds_of(self.part, self.opening, search.floor.level, self.size), key=lambda one: one.cost
        )
        for gap in LEAST_GAPS:
            self.progress.enter("Finding where to stand", 0.3)
            search = replace(search, first_yaw=np.nan, last_yaw=np.nan) if gap == LEAST_GAPS[1] else search
            tracks = self._found(search, handholds, sides, gap, is_thorough=count > 0)
            for _ in range(min(3 if count else 2, len(tracks))):
                tracks.remove(
                    track := min(
                        tracks,
                        key=lambda one: one.cost + LEFT_HAND_COST * (one.side == "L") + self.doubts[one.handhold.kind],
                    )
                )
                yield track
                if (count := count + 1) == MAX_TRACKS:
                    return

    def _found(
        self, search: StanceSearch, handholds: list[Handhold], sides: list[str], gap: float, is_thorough: bool
    ) -> list[StanceTrack]:
        found: list[StanceTrack] = []
        for handhold in handholds:
            if found and not is_thorough and handhold.cost > found[0].handhold.cost + GOOD_MARGIN:
                break
            found += filter(None, (search.track(handhold, side, gap, self.shunned, self.progress) for side in sides))
        return found

    def _search(self) -> StanceSearch:
        part, query, stance = self.part, self.query, self.start.initial_stance
        openings = np.linspace(part.articulation.opening, self.opening, 5)
        corners = part.front.at([(-1, -1, 0), (-1, 1, 0), (1, -1, 0), (1, 1, 0)])
        swept = rotations.transform(part.articulation.moves_to(openings)[:, None], corners).reshape(-1, 3)
        centre, radius = (swept.min(axis=0) + swept.max(axis=0)) / 2, float(np.ptp(swept[:, :2], axis=0).max()) / 2
        origin = stance.position if query.origin is None else query.origin
        measures = self.start.walker.measures
        model = TrunkModel(measures, STRIDE * measures.leg * part.is_passage)
        floor = FloorSpace(self.world.static.tree, part, model, self._level(origin), centre, radius)
        is_here = stance.swinging is None and abs(stance.position[2] - floor.level) < 0.1 * self.size
        here = (stance.position, stance.yaw) if is_here and not self.walk_query.via else None
        yaw = stance.yaw if length((stance.position - centre)[:2]) < radius + self.size else np.nan
        away = float(yaw_of(query.last_side * part.shut_front.axes[2])) if query.last_side else np.nan
        return StanceSearch(floor, self._releases(), origin, here, query.onward, query.last_side, yaw, away)

    def _level(self, origin: Floats) -> float:
        """Return the height of the floor from which the part is worked."""
        front, size = self.part.shut_front, self.size
        if self.part.is_passage:
            places = front.at((0, -1, 0), np.outer((0.5, 0.3, -0.3, -0.5), (0, 0, np.sign(front.offsets(origin)[2]))))
            places = places + 0.3 * size * Z
        else:
            around = np.array([(0, 1.0), (0.7, 0.7), (-0.7, 0.7), (1, 0), (-1, 0), (0, -1)])
            outward = around @ front.axes[[0, 2 if front.is_upright else 1]]
            places = front.centre + outward * (0.55 * size + (not front.is_upright) * front.sizes[:2].max() / 2)
            places = places[:3] if front.is_upright else places
        hits = ground_hits(self.world.static.tree, places, places - HIGHEST * size * Z, size)
        if not hits.found.any():
            raise PlanError("out_of_reach", f"There is no floor in front of '{self.part.name}'.", front.centre)
        heights = hits.point[hits.found, 2]
        return float(heights[0] if self.part.is_passage else heights.min())

    def _releases(self) -> list[Release]:
        """Return the ways to finish. A part that is hard to open as far as was asked is opened less."""
        articulation, goal = self.part.articulation, self.opening
        if goal < articulation.opening:
            return [Release(goal, goal)]
        if self.query.onward is None or not articulation.is_hinge:
            found = [Release(share * goal, share * goal, cost) for share, cost in SHORTFALLS]
        else:
            swings = PULLED_SWINGS if self.part.shut_front.offsets(self.query.onward)[2] < 0 else PUSHED_SWINGS
            finals = [min(np.radians(final), goal) for _, final, _ in swings]
            found = [
                Release(final - np.radians(coast), final, cost)
                for final, (coast, _, cost) in zip(finals, swings, strict=True)
            ]
        half_way = (articulation.opening + goal) / 2
        return [release for release in found if release.opening > half_way] or [Release(goal, goal)]

    def _lead_in(self, track: StanceTrack, keys: int | None = None) -> LeadIn:
        """Return the walk up to a track's first stance, until the work takes over. It lasts `keys`, if given."""
        point, yaw, stance = track.points[0], float(wrapped(track.yaws[0])), self.start.initial_stance
        is_there = length(point - stance.position) < ON_THE_SPOT[0] * self.size and not self.walk_query.via
        is_there &= abs(wrapped(yaw - stance.yaw)) < ON_THE_SPOT[1] and stance.swinging is None
        if (key := b"" if is_there else np.r_[point, yaw, keys or 0].tobytes()) not in self.walks:
            is_low = track.handhold.point[2] - point[2] < 0.7 * self.start.walker.measures.leg
            goal = AtStance(point, yaw, f"the place for {self.doing}", CROUCHING_WIDTH * is_low)
            walk: Walk | None = None
            if not is_there:
                walk = plan_walk(self.scene, replace(self.walk_query, goal=goal, keys=keys), self.progress)
            self.walks[key] = LeadIn.of(self.start, walk, self.world, self.progress)
        return self.walks[key]
