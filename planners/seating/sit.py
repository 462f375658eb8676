"""Plan to sit down: choose a place, walk up to it and turn, and go down as the last step ends."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import islice, product

import numpy as np

from ..arrays import Floats
from ..body.manner import Manner
from ..body.stance import FEET
from ..errors import FINAL, MustStandUp, PlanError
from ..geometry import rotations
from ..geometry.rotations import Z, length
from ..locomotion.approach import Approach, act_after_walk, on_time
from ..locomotion.destinations import OnPoint, stance_faults
from ..locomotion.ending import WalkEnding
from ..locomotion.footholds import FIRM
from ..locomotion.start import with_floor
from ..locomotion.step_clearance import trunk_clearance
from ..locomotion.synthesis import Walk
from ..locomotion.walk import plan_walk
from ..locomotion.walk_query import WalkQuery
from ..locomotion.walker import Walker, measure_body
from ..manipulation.planning_scene import PlanningScene, starting_space
from ..navigation.graph_search import BeyondRegion
from ..progress import Progress
from .arm_rests import as_given
from .furniture import TASTE, Furniture, facing_of, free_seats, seat_cost, seats_on, table_distance
from .lowering import GOING_ON, HIGH_STEPS, LOW_SEAT, SITTING_DOWN, Lowering, settled
from .performing import SeatAction, performed
from .postures import STANCE_WIDTHS, Sitter
from .score import Score
from .seated_postures import ready_pose, seated_poses
from .seats import PLACE_WIDTH, Seat
from .task_space import PLACE, TaskSpace

TURNS = np.radians([0, 45, 90, 135])  # from a place's facing, in which a walker should have room
TURNING_ROOM = 0.03  # metres in an adult round the trunk that are enough for that (tuned)
STANCE_SLACK = 0.17  # metres in an adult; nobody takes a shorter step only to set the feet side by side (tuned)
FURTHER_OUT = 0.08  # metres in an adult by which the stance is moved, once a walk to it has failed (tuned)
MAX_WALKS = 6  # to all the places together, before the request is refused (tuned)
WALKS_PER_PLACE = 4
MEAN_SPEED = 0.9  # m/s in an adult, from which the time of arrival is guessed (tuned)
HEAD_START = 0.22  # seconds in an adult before the last step lands, at which the descent may begin (tuned)
SETTLING_TIME = 0.25  # seconds in an adult after that landing, until only the descent moves the body (tuned)
FOCUS_TIME = 2.6  # seconds in an adult before it, at which the eyes have found the seat (tuned)
CHANGING_TIME = 1.0  # seconds in an adult from one seated posture to another (tuned)


@dataclass(frozen=True, eq=False)
class SeatTask:
    """An action at a seat, with the walk that leads to it if there is one."""

    action: SeatAction
    approach: Approach[SeatAction] | None = None

    @property
    def offset(self) -> int:
        """The key on which the action begins, counted from the start of any walk."""
        return self.approach.arrival - self.action.arrival if self.approach else 0

    @property
    def keys(self) -> int:
        return self.offset + len(self.action.frames)


@dataclass(frozen=True, eq=False)
class BeforeSeat(OnPoint):
    """The destination in front of a seat or behind a chair, at which the feet stand nearly side by side."""

    focus: Floats

    def ending(self, walker: Walker, manner: Manner, ground: Floats) -> WalkEnding:
        """Return an ending that leads straight on, with the eyes on the seat for as long as it is in view."""
        widening = manner.drawn("stance width", STANCE_WIDTHS)
        return WalkEnding(
            0.0, widening, 0.04, 0.0, STANCE_SLACK, settling_time=SETTLING_TIME, focus=self.focus, focus_time=FOCUS_TIME
        )


ActionPlanner = Callable[[PlanningScene, int | None], SeatAction]
"""Plans an action from the scene in which a walk ends, with its last event on some key if that is given."""


@dataclass(frozen=True, eq=False)
class SeatSearch:
    """The search for a place of some furniture that a character can walk to and use."""

    scene: PlanningScene
    furniture: Furniture
    walk_query: WalkQuery
    progress: Progress

    @classmethod
    def of(cls, scene: PlanningScene, furniture: Furniture, walk_query: WalkQuery, progress: Progress) -> "SeatSearch":
        """Return the search in a scene that has a floor. Refuse furniture that is moving."""
        progress.enter("Finding the seat", 0.05)
        if any(mover.name in furniture.names and mover.last_change for mover in scene.world.movers):
            text = f"{furniture.in_words} moves, and only what stands still can be sat on. Start on another frame."
            raise PlanError("goal_blocked", text, furniture.point)
        return cls(replace(scene, world=with_floor(scene)), furniture, walk_query, progress)

    @property
    def size(self) -> float:
        return self.scene.body.skeleton.size

    @property
    def stance(self) -> Floats:
        """The point of the ground between the feet."""
        ankle = measure_body(self.scene.body.bare, True).feet[0].ankle
        return np.asarray(self.scene.frames[FEET, :, 3].mean(axis=0) - ankle)

    def seats(self) -> list[Seat]:
        """Return all the places, in the order in which they are numbered."""
        measures, yaw = measure_body(self.scene.body.bare, True), facing_of(self.scene.frames)
        return seats_on(self.furniture, self.scene.world, measures, self.stance, yaw)

    def arrival(self, seat: Seat) -> float:
        """Return the seconds after which the character will be at a place, roughly."""
        if self.walk_query.keys:
            return self.walk_query.keys * self.scene.interval
        return 1 + float(length(seat.edge - self.stance)) / (MEAN_SPEED * self.size**0.5)

    def ranked(self, seats: list[Seat]) -> list[Seat]:
        """Return those of some places that are free, the best first."""
        world, size = self.scene.world, self.size
        seats = free_seats(seats, self.furniture, world, min(map(self.arrival, seats)), size)
        scenery = world.around(seats[0].edge, 5 * size).at(0)
        costs = [seat_cost(seat, self.furniture, world, scenery, self.stance, size) for seat in seats]
        tastes = [TASTE * size * self.scene.manner.habit(f"place {number}") for number in range(len(seats))]
        return [seats[number] for number in np.argsort(np.add(costs, tastes), kind="stable")]

    def sitter(self, seat: Seat, scene: PlanningScene | None = None) -> Sitter:
        """Return the character at a place: as it will find that on arriving, or else in the scene of its arrival."""
        is_hard, time = seat.height < LOW_SEAT * self.size, 0.0 if scene else self.arrival(seat)
        return Sitter(TaskSpace.at(scene or self.scene, seat.frame, is_hard, time), seat, self.furniture.in_words)

    def present_place(self, seats: list[Seat], within: float = PLACE_WIDTH / 2) -> Seat | None:
        """Return the place on which the character already sits, or None if it stands. Refuse if it is elsewhere.

        The place is moved to where the hips are, which may be `within` some metres in an adult to either side.
        """
        frames, size = self.scene.frames, self.size
        if not starting_space(replace(self.scene, at_rest=False), self.progress, may_stride=True).is_seated:
            return None
        for seat in seats if frames[0, 2, 2] > 0.5 else ():
            left, back, up = rotations.transform(rotations.inverse(seat.frame), frames[0, :, 3]) / size
            is_on = abs(left) < within and -0.1 < back < 0.5 and 0 < up < 0.25
            if is_on and np.cos(facing_of(frames) - seat.yaw) > 0.95:
                return replace(seat, edge=seat.edge + left * size * seat.frame[:, 0])
        raise MustStandUp("start_blocked", "The character is sitting or lying.", frames[0, :, 3])

    def stances(self, sitter: Sitter) -> list[Floats]:
        """Return the standing poses in front of a place at which a walk may end, best first. Refuse if there is none.

        The best is the nearest at which the walker has room to turn. The others are further out, and nearer in.
        """
        task, seat, size = sitter.task, sitter.seat, self.size
        walker = Walker.of(task.measures, self.walk_query.style, self.walk_query.seed)
        if not len(poses := sitter.stances()):
            raise sitter.no_legroom()
        grounds, yaws = _ground_under(task, poses), np.full(len(poses), seat.yaw)
        is_firm = stance_faults(task.scenery, walker, grounds, yaws)[0] == FIRM
        # On a stair the feet go two treads down, if they can.
        is_low = is_firm & (seat.edge[2] - grounds[:, 2] > min(seat.height - 0.03 * size, LOW_SEAT * size))
        if not len(kept := np.flatnonzero(is_low if is_low.any() else is_firm)):
            raise sitter.no_legroom()
        rooms = [
            trunk_clearance(task.scenery.tree, task.measures.volume, grounds[kept], yaws[kept] + turn) for turn in TURNS
        ]
        aheads, best = -poses[kept, PLACE, 1], int(np.min(rooms, axis=0).clip(max=TURNING_ROOM * size).argmax())
        others = (np.abs(aheads - aheads[best] - sign * FURTHER_OUT * size).argmin() for sign in (1, -1))
        return [poses[kept[number]] for number in dict.fromkeys([best, *map(int, others)])]

    def after_walking(self, sitter: Sitter, standing: Floats, plan_action: ActionPlanner) -> SeatTask:
        """Plan the walk to a standing pose at a place, and an action that begins as the walk ends."""
        seat = sitter.seat
        goal = BeforeSeat(_ground_under(sitter.task, standing), seat.yaw, sitter.name, seat.middle(self.size))
        query = replace(self.walk_query, goal=goal)

        def act_after(walk: Walk, keys: int | None = query.keys) -> Approach[SeatAction]:
            return act_after_walk(self.scene, walk, plan_action, keys, self.progress, HEAD_START)

        found = act_after(plan_walk(self.scene, replace(query, keys=None), self.progress), None)
        found = found if query.keys is None else on_time(self.scene, query, found, act_after, self.progress)
        return SeatTask(found.action, found)

    def first_that_works(
        self, seats: list[Seat], attempts: Callable[[Sitter], Iterator[Callable[[], SeatTask]]]
    ) -> SeatTask:
        """Return the first task that can be planned, of the attempts that some places offer in turn.

        The refusal is that of the first walk, or if no place got so far, that of the first place.
        """
        of_places, of_walks = list[PlanError](), list[PlanError]()
        for seat in seats:
            try:
                for attempt in islice(attempts(self.sitter(seat)), min(MAX_WALKS - len(of_walks), WALKS_PER_PLACE)):
                    try:
                        return attempt()
                    except PlanError as refusal:
                        if refusal.status in (*FINAL, "start_blocked") or isinstance(refusal, BeyondRegion):
                            raise
                        of_walks.append(refusal)
            except PlanError as refusal:
                if refusal.status in (*FINAL, "start_blocked") or isinstance(refusal, BeyondRegion):
                    raise
                of_places.append(refusal)
        raise (of_walks or of_places)[0]


def _ground_under(task: TaskSpace, standing: Floats) -> Floats:
    """Return the point of the ground between the feet of a standing pose, in the world."""
    return rotations.transform(task.frame, task.ankles(standing).mean(axis=-2) - task.measures.feet[0].ankle[2] * Z)


def sitting_down(sitter: Sitter, posture: str | None, table: float, keys: int | None, progress: Progress) -> SeatAction:
    """Plan the way from the stance that a character has in front of a place into a posture on it.

    With no posture it only sits up, and leaves its feet where they are for what follows.
    """
    task, pace = sitter.task, SITTING_DOWN if posture else GOING_ON
    progress.enter("Sitting down", 0.85)

    def scores() -> Iterator[Score]:
        stepped = sitter.stepped_back(task.given)
        for feet in [stepped] if stepped is task.given else [stepped, task.given]:
            for pose, arms in seated_poses(sitter, feet, posture, table) if posture else [ready_pose(sitter, feet)]:
                landing = sitter.landing(feet, np.linspace(pose[PLACE, 1], -0.04 * task.size, 9))
                yield from Lowering(sitter, task.given, landing, pose, as_given, arms, pace, feet).scores()

    return SeatAction((performed(task, scores(), f"sitting down on {sitter.name}", progress, keys),))


def changing_posture(sitter: Sitter, posture: str, keys: int | None, progress: Progress) -> SeatAction:
    """Plan the way from a seated pose at a place into a posture on it."""
    task = sitter.task
    standing = next(iter(sitter.stances()), task.given)

    def scores() -> Iterator[Score]:
        table = table_distance(sitter.seat, task.scenery, task.size)
        for (pose, arms), high_steps in product(seated_poses(sitter, standing, posture, table), HIGH_STEPS):
            score = replace(Score.from_pose(task.given), high_steps=high_steps)
            settled(score, sitter, 0.0, pose, arms, CHANGING_TIME)
            score.events["seated"] = score.duration
            yield score

    return SeatAction((performed(task, scores(), f"settling on {sitter.name}", progress, keys),))
