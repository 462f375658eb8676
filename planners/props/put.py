"""Put a prop down from where the character stands: set it on its spot, open the hand, and withdraw."""

from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from ..arrays import Floats
from ..body.comfort import PostureCost
from ..body.prop import Prop
from ..body.sampling import HandGoal
from ..body.skeleton import Skeleton
from ..body.space import BodySpace
from ..errors import PlanError
from ..geometry import rotations
from ..geometry.rotations import Z
from ..geometry.world import Scenery
from ..manipulation.movement import MovementPlanner, refuse_if_far
from ..manipulation.planning_scene import PlanningScene, starting_space
from ..motion.motion import Motion
from ..progress import Progress
from . import diagnosis
from .attempt_budget import AttemptBudget
from .grasp_candidates import GraspCandidates
from .grasp_selection import DestinationPoses, hands_of, in_the_way, is_free_at, offers_to, ranked
from .grips import Grip
from .pick import LIFT
from .placements import Placements
from .strain import awkwardness
from .transfer import TRIES, PropTransfer, after, finger_keys, is_futile, landed, nearby, shaped, with_hands

ASKEW = 0.5  # the cost of leaving something angular at 45 degrees to how it stood
RELAXED_BY = 0.55  # the share of the way back in which the hand relaxes, so that no thumb sticks out at the thigh
OPENED_BEFORE = 0.5  # the share of its opening that comes before the arm moves


@dataclass(frozen=True, eq=False)
class PlaceQuery:
    prop: Prop
    grip: Grip
    placings: Placements
    seed: int = 0
    tries: int = TRIES
    effort: AttemptBudget = field(default_factory=AttemptBudget)
    was_foreseen: bool = False  # the grip was chosen for this place, so picking up again would give the same one

    def require_free(self, planning_scene: PlanningScene, progress: Progress) -> None:
        """Refuse a place at which the grip in hand leaves no room for the hand, and name one that would."""
        size, hands = planning_scene.body.skeleton.size, hands_of(planning_scene.body)
        scenery = planning_scene.world.around(self.placings.spot, size + 2 * self.prop.solid.radius).static
        if not is_free_at(self.grip, hands, DestinationPoses(scenery, self.placings)):
            feet, what = planning_scene.frames[0, :, 3], f"The place for '{self.prop.name}'"
            cause = diagnosis.shut_in(scenery, self.prop.at(self.placings.frames[0]).centre, feet, size, what)
            raise cause or self._with_advice(planning_scene, scenery, None, progress)

    def plan(self, planning_scene: PlanningScene, steps: int | None, progress: Progress) -> PropTransfer:
        """The release comes after `steps` keys, if that is given."""
        progress.enter("Choosing how to set it down", 0.15)
        planning_scene, prop, frames = nearby(planning_scene), self.prop, self.placings.frames
        space, rng, earlier = (
            starting_space(planning_scene, progress),
            np.random.default_rng(self.seed),
            len(self.effort.refusals),
        )
        refuse_if_far(space, f"the place for '{prop.name}'", self.placings.spot, prop.solid.radius)
        room = self.grip.room(hands_of(planning_scene.body), space.tree, frames)
        costs = (
            awkwardness(space, self.grip.hands(frames))
            + ASKEW * _angularity(prop) * np.sin(2 * self.placings.turns) ** 2
        )
        costs += np.where(room > 0, 0.4 * np.maximum(1 - room / (0.015 * space.size), 0), np.inf)
        for index in np.argsort(costs, kind="stable")[: np.isfinite(costs).sum()]:
            placed = prop.at(frames[index])
            with self.effort.attempt(progress) as metered:
                lowering = planning_scene, self._set_down(planning_scene, space, placed, steps, rng, metered)
                leaving = release(after(*lowering), placed, self.grip, rng, metered)
                return PropTransfer((lowering, leaving), placed, self.grip)
            if self.effort.is_spent or is_futile(self.effort.refusals[earlier:], self.tries):
                break
        refusals = self.effort.refusals[earlier:]
        raise (
            refusals[0] if refusals else self._with_advice(planning_scene, planning_scene.world.static, None, progress)
        )

    def advised(self, planning_scene: PlanningScene, refusal: PlanError, progress: Progress) -> PlanError:
        """A refusal, which also names a grip that would do better, if there is one."""
        radius = planning_scene.body.skeleton.size * 2 + 2 * self.prop.solid.radius
        return self._with_advice(
            planning_scene, planning_scene.world.around(self.placings.spot, radius).static, refusal, progress
        )

    def _set_down(
        self,
        planning_scene: PlanningScene,
        space: BodySpace,
        placed: Prop,
        steps: int | None,
        rng: np.random.Generator,
        progress: Progress,
    ) -> Motion:
        skeleton, wanted = planning_scene.body.skeleton, self.grip.hands(placed.frame)
        goals = {side: HandGoal.at(hand, space.size) for side, hand in wanted.items()}
        movement = MovementPlanner(
            planning_scene,
            f"the place for '{placed.name}'",
            steps,
            rng,
            progress,
            arriving=dict.fromkeys(wanted, LIFT * space.size * Z),
            finish=partial(landed, skeleton, hands=wanted),
        )
        return movement.run(PostureCost(space.nestling(with_hands(skeleton, space.start_frames, wanted)), goals))

    def _with_advice(
        self, planning_scene: PlanningScene, scenery: Scenery, refusal: PlanError | None, progress: Progress
    ) -> PlanError:
        prop, body, destination = self.prop, planning_scene.body.bare, DestinationPoses(scenery, self.placings)
        held, text = self.grip.in_words(prop), str(refusal)
        if refusal is None:
            hands = self.grip.hands(self.placings.frames)
            name = in_the_way(
                scenery, [GraspCandidates(np.empty(0), hands, hands, np.empty(0), np.empty(0), 0)], body.skeleton.size
            )
            text = f"With the {held}, the hand has no room to put '{prop.name}' down there"
            text += f": '{name}' is in the way." if name else "."
        empty = Scenery([]).tree
        space = starting_space(planning_scene, progress).among(empty)
        upright = prop.at(rotations.frame(prop.rest, prop.centre - prop.rest @ prop.solid.centre))
        offers = [] if self.was_foreseen else offers_to(body, upright, "auto")
        grips = ranked(space, empty, upright, offers, destination, progress) if offers else ()
        if other := next((grip for grip in grips if grip.in_words(prop) != held), None):
            text += f" A {other.in_words(prop)} would fit: pick it up again, and give that place as the destination."
        elif refusal is None:
            text += (
                " No other grip would fit either." * (not self.was_foreseen)
                + " Clear room there, or choose another place."
            )
        return PlanError(
            refusal.status if refusal else "goal_blocked", text, refusal.where if refusal else self.placings.spot
        )


def _angularity(prop: Prop) -> float:
    """From 0 for what is round when seen from above, to 1 for what shows how it is turned."""
    ways = rotations.from_vector(np.outer(np.linspace(0, np.pi, 24), Z))[:, 0]
    widths = np.ptp(prop.solid.corners @ prop.rest.T @ ways.T, axis=0)
    return float(np.clip((widths.max() / (widths.min() + 1e-9) - 1.25) / 0.15, 0, 1))


def release(
    planning_scene: PlanningScene, prop: Prop, grip: Grip, rng: np.random.Generator, progress: Progress
) -> tuple[PlanningScene, Motion]:
    """From holding a prop that stands on something, to standing at ease."""
    body, skeleton = planning_scene.body, planning_scene.body.skeleton
    kept = [load for load in body.loads if load.sides[0] not in grip.clasps]
    planning_scene = replace(
        planning_scene,
        body=body.holding(kept, planning_scene.frames),
        world=planning_scene.world.frozen([prop.obstacle]),
    )
    frames, hands, opening = planning_scene.frames[None], hands_of(body), finger_keys(planning_scene)
    for side, clasp in grip.clasps.items():
        frames = skeleton.with_digits(frames, side, clasp.opened[None])
    shapes = {side: np.array([hands[side].relaxed, clasp.opened]) for side, clasp in grip.clasps.items()}
    opened = replace(planning_scene, body=planning_scene.body.shaping(shapes), frames=frames[0])
    away = {side: hand[:, :3] @ grip.clasps[side].retreat for side, hand in grip.hands(prop.frame).items()}
    finish = partial(_opening, skeleton, grip, opening)
    movement = MovementPlanner(opened, "a relaxed stance", None, rng, progress, leaving=away, finish=finish)
    return planning_scene, movement.run(PostureCost(starting_space(opened, progress), {}))


def _opening(skeleton: Skeleton, grip: Grip, opening: int, frames: Floats) -> Floats:
    waiting = round(OPENED_BEFORE * opening)
    frames, last = frames[np.maximum(np.arange(-waiting, len(frames)), 0)], len(frames) + waiting - 1
    for side, clasp in grip.clasps.items():
        clear, relaxed = max(waiting + 0.35 * (last - waiting), opening), skeleton.digit_angles(frames[-1], side)
        shapes = [(0, clasp.closed), (opening, clasp.opened), (clear, clasp.opened)]
        shapes.append((clear + RELAXED_BY * (last - clear), relaxed))
        frames = shaped(skeleton, frames, side, shapes)
    return frames
