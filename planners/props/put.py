"""Put a prop down from where the character stands: set it on its spot, open the hand, and withdraw."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from ..arrays import Floats
from ..body.contacts import Contact
from ..body.posture_cost import PostureCost
from ..body.prop import Prop
from ..body.sampling import HandGoal
from ..body.skeleton import Skeleton
from ..body.space import BodySpace
from ..errors import PlanError
from ..geometry import rotations
from ..geometry.rotations import Z
from ..geometry.world import Scenery
from ..manipulation.dwell import Dwell
from ..manipulation.movement import MovementPlanner, refuse_if_far
from ..manipulation.planning_scene import PlanningScene, starting_space
from ..manipulation.resting_hand import still_resting
from ..motion.motion import Motion
from ..motion.timing import GOING, RETURNING
from ..progress import Progress
from . import diagnosis
from .attempt_budget import AttemptBudget
from .grasp_candidates import GraspCandidates
from .grasp_selection import DestinationPoses, blocking_obstacle, candidates_for, hands_of, is_free_at, ranked_grips
from .grips import Grip
from .pick import LIFT_HEIGHT
from .placements import Placements
from .strain import awkwardness
from .transfer import (
    TRIES,
    PropTransfer,
    finger_keys,
    is_futile,
    nearby,
    scene_after,
    with_detached_hands,
    with_exact_arrival,
    with_finger_shapes,
)

ASKEW_COST = 0.5  # cost of leaving an angular prop at 45 degrees to how it stood (tuned)
# Share of the way back in which the hand relaxes, so that no thumb sticks out at the thigh (tuned).
RELAXING_SHARE = 0.55
EARLY_OPENING_SHARE = 0.5  # share of the hand's opening that comes before the hand moves (tuned)


@dataclass(frozen=True, eq=False)
class PlaceQuery:
    """A request to put a held prop down on one spot, which can be planned from any stance."""

    prop: Prop
    grip: Grip
    placements: Placements
    seed: int = 0
    tries: int = TRIES  # the limit on failures from one stance, as `is_futile` counts them
    budget: AttemptBudget = field(default_factory=AttemptBudget)  # shared by all the stances
    was_destination: bool = False  # the grip was chosen for this place, so picking up again would give the same one

    def require_free(self, planning_scene: PlanningScene, progress: Progress) -> None:
        """Raise `PlanError` if the present grip leaves no room for the hand at the spot, naming a grip that would."""
        size = planning_scene.body.skeleton.size
        hands = hands_of(planning_scene.body)
        scenery = planning_scene.world.around(self.placements.spot, size + 2 * self.prop.solid.radius).static
        if not is_free_at(self.grip, hands, DestinationPoses(scenery, self.placements)):
            feet = planning_scene.frames[0, :, 3]
            what = f"The place for '{self.prop.name}'"
            cause = diagnosis.shut_in_refusal(scenery, self.prop.at(self.placements.frames[0]).centre, feet, size, what)
            raise cause or self._with_advice(planning_scene, scenery, None, progress)

    def plan(self, planning_scene: PlanningScene, steps: int | None, progress: Progress) -> PropTransfer:
        """Plan the lowering and the release from where the character stands, trying the easiest yaw first.

        The release comes after `steps` keys, if that is given. Raises `PlanError`.
        """
        progress.enter("Choosing how to set it down", 0.15)
        planning_scene = nearby(planning_scene)
        prop = self.prop
        frames = self.placements.frames
        space = starting_space(planning_scene, progress)
        rng = np.random.default_rng(self.seed)
        earlier = len(self.budget.refusals)
        refuse_if_far(space, f"the place for '{prop.name}'", self.placements.spot, prop.solid.radius)
        clearances = self.grip.clearance(hands_of(planning_scene.body), space.tree, frames)
        costs = (
            awkwardness(space, self.grip.hands(frames), planning_scene.manner)
            + ASKEW_COST * _angularity(prop) * np.sin(2 * self.placements.turns) ** 2
        )
        costs += np.where(clearances > 0, 0.4 * np.maximum(1 - clearances / (0.015 * space.size), 0), np.inf)
        for index in np.argsort(costs, kind="stable")[: np.isfinite(costs).sum()]:
            placed = prop.at(frames[index])
            with self.budget.attempt(progress) as metered:
                lowering = planning_scene, self._set_down(planning_scene, space, placed, steps, rng, metered)
                leaving = plan_release(
                    scene_after(*lowering), placed, self.grip, rng, metered, still_resting(lowering[1])
                )
                return PropTransfer((lowering, leaving), placed, self.grip)
            if self.budget.is_spent or is_futile(self.budget.refusals[earlier:], self.tries):
                break
        refusals = self.budget.refusals[earlier:]
        raise (
            refusals[0] if refusals else self._with_advice(planning_scene, planning_scene.world.static, None, progress)
        )

    def with_grip_advice(self, planning_scene: PlanningScene, refusal: PlanError, progress: Progress) -> PlanError:
        """Return a refusal with advice added that names a grip which would do better, if there is one."""
        radius = planning_scene.body.skeleton.size * 2 + 2 * self.prop.solid.radius
        return self._with_advice(
            planning_scene, planning_scene.world.around(self.placements.spot, radius).static, refusal, progress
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
        """Plan the movement that brings the held prop to the frame of `placed`."""
        skeleton = planning_scene.body.skeleton
        wanted = self.grip.hands(placed.frame)
        goals = {side: HandGoal.at(hand, space.size) for side, hand in wanted.items()}
        movement = MovementPlanner(
            planning_scene,
            f"the place for '{placed.name}'",
            steps,
            rng,
            progress,
            arriving=dict.fromkeys(wanted, LIFT_HEIGHT * space.size * Z),
            finish=partial(with_exact_arrival, skeleton, hands=wanted),
            profile=GOING,
        )
        return movement.run(
            PostureCost(space.with_resting_gaps_of(with_detached_hands(skeleton, space.start_frames, wanted)), goals)
        )

    def _with_advice(
        self, planning_scene: PlanningScene, scenery: Scenery, refusal: PlanError | None, progress: Progress
    ) -> PlanError:
        """Return a refusal that says whether another grip would fit. With no `refusal`, the cause is a lack of room."""
        prop = self.prop
        body = planning_scene.body.bare
        destination = DestinationPoses(scenery, self.placements)
        held = self.grip.in_words(prop)
        text = str(refusal)
        if refusal is None:
            hands = self.grip.hands(self.placements.frames)
            name = blocking_obstacle(
                scenery, [GraspCandidates(np.empty(0), hands, hands, np.empty(0), np.empty(0), 0)], body.skeleton.size
            )
            text = f"With the {held}, the hand has no room to put '{prop.name}' down there"
            text += f": '{name}' is in the way." if name else "."
        empty = Scenery([]).tree
        space = starting_space(planning_scene, progress).with_scenery(empty)
        upright = prop.at(rotations.frame(prop.rest, prop.centre - prop.rest @ prop.solid.centre))
        candidates = [] if self.was_destination else candidates_for(body, upright, "auto")
        grips = ranked_grips(space, empty, upright, candidates, destination, progress) if candidates else ()
        if other := next((grip for grip in grips if grip.in_words(prop) != held), None):
            text += f" A {other.in_words(prop)} would fit: pick it up again, and give that place as the destination."
        elif refusal is None:
            if not self.was_destination:
                text += " No other grip would fit either."
            text += " Clear room there, or choose another place."
        return PlanError(
            refusal.status if refusal else "goal_blocked", text, refusal.where if refusal else self.placements.spot
        )


def _angularity(prop: Prop) -> float:
    """Return how clearly a prop shows its yaw from above: from 0 for a round one to 1 for an angular one."""
    directions = rotations.from_vector(np.outer(np.linspace(0, np.pi, 24), Z))[:, 0]
    widths = np.ptp(prop.solid.corners @ prop.rest.T @ directions.T, axis=0)
    return float(np.clip((widths.max() / (widths.min() + 1e-9) - 1.25) / 0.15, 0, 1))


def plan_release(
    planning_scene: PlanningScene,
    prop: Prop,
    grip: Grip,
    rng: np.random.Generator,
    progress: Progress,
    resting: Sequence[Contact] = (),
) -> tuple[PlanningScene, Motion]:
    """Plan the movement from holding a prop that stands on something to standing at ease.

    Return it after its starting scene, in which the prop is scenery again. `resting` is as for `MovementPlanner`.
    """
    body = planning_scene.body
    skeleton = planning_scene.body.skeleton
    kept = [load for load in body.loads if load.sides[0] not in grip.hand_grips]
    planning_scene = replace(
        planning_scene,
        body=body.holding(kept, planning_scene.frames),
        world=planning_scene.world.with_static([prop.obstacle]),
    )
    frames = planning_scene.frames[None]
    hands = hands_of(body)
    opening = finger_keys(planning_scene)
    for side, hand_grip in grip.hand_grips.items():
        frames = skeleton.with_digits(frames, side, hand_grip.opened[None])
    shapes = {side: np.array([hands[side].relaxed, hand_grip.opened]) for side, hand_grip in grip.hand_grips.items()}
    opened = replace(planning_scene, body=planning_scene.body.with_finger_shapes(shapes), frames=frames[0])
    away = {side: hand[:, :3] @ grip.hand_grips[side].retreat for side, hand in grip.hands(prop.frame).items()}
    dwell = Dwell(tuple(away), round(EARLY_OPENING_SHARE * opening), is_at_start=True)
    finish = partial(_with_opening_fingers, skeleton, grip, opening)
    movement = MovementPlanner(
        opened,
        "a relaxed stance",
        None,
        rng,
        progress,
        leaving=away,
        finish=finish,
        profile=RETURNING,
        dwell=dwell,
        resting=resting,
    )
    return planning_scene, movement.run(PostureCost(starting_space(opened, progress), {}))


def _with_opening_fingers(skeleton: Skeleton, grip: Grip, opening: int, frames: Floats) -> Floats:
    """Return a withdrawal's frames, with the fingers first opening over `opening` keys and later relaxing."""
    waiting = round(EARLY_OPENING_SHARE * opening)
    last = len(frames) - 1
    for side, hand_grip in grip.hand_grips.items():
        clear = max(waiting + 0.35 * (last - waiting), opening)
        relaxed = skeleton.digit_angles(frames[-1], side)
        shapes = [(0, hand_grip.closed), (opening, hand_grip.opened), (clear, hand_grip.opened)]
        shapes.append((clear + RELAXING_SHARE * (last - clear), relaxed))
        frames = with_finger_shapes(skeleton, frames, side, shapes)
    return frames
