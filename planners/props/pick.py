"""Pick a prop up from where the character stands: reach with the hand opening, close it, and lift the prop clear."""

from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice

import numpy as np

from ..arrays import Floats
from ..body.body import Body
from ..body.posture_cost import PostureCost
from ..body.prop import Prop
from ..body.roles import SIDE_WORDS
from ..body.sampling import HandGoal
from ..body.skeleton import Skeleton
from ..body.space import BodySpace
from ..errors import Infeasible, PlanError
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
from .attempt_budget import NO_GRIP_TICKS, AttemptBudget
from .grasp_candidates import GraspCandidates
from .grasp_selection import DestinationPoses, blocking_obstacle, candidates_for, hands_of, ranked_grips
from .grips import Grip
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

LIFT_HEIGHT = 0.025  # metres in an adult by which a prop rises before it goes anywhere else (tuned)
WIDEST_SHARE = 0.62  # share of a reach after which the hand is widest (Jeannerod, 1984)
LATE_CLOSING_SHARE = 0.38  # share of the hand's closing that comes after the hand has stopped (tuned)


@dataclass(frozen=True, eq=False)
class PickQuery:
    """A request to pick up one prop, which can be planned from any stance."""

    prop: Prop
    hand: str = "auto"  # "L", "R", "both" or "auto"
    grip: int | Floats = 0  # how many usable grips to pass over, or the frame of a marker for the palm
    destination: DestinationPoses | None = None  # where the prop will go, if the grip must suit that too
    seed: int = 0
    tries: int = TRIES  # the limit on failures from one stance, as `is_futile` counts them
    budget: AttemptBudget = field(default_factory=AttemptBudget)  # shared by all the stances

    @property
    def marker(self) -> Floats | None:
        """Return the frame that the user has chosen for the palm, if there is one."""
        return None if isinstance(self.grip, int) else self.grip

    @property
    def skipped(self) -> int:
        """Return how many usable grips to pass over."""
        return self.grip if isinstance(self.grip, int) else 0

    def candidates(self, body: Body) -> list[GraspCandidates]:
        """Return the grasp candidates for the hands that may be used. Raises `Infeasible` if there are none."""
        if found := candidates_for(body, self.prop, self.hand, self.marker):
            return found
        raise diagnosis.no_grip_refusal(body, self.prop, self.hand)

    def plan(self, planning_scene: PlanningScene, steps: int | None, progress: Progress) -> PropTransfer:
        """Plan the reach and the lift from where the character stands, trying the grips in order. Raises `PlanError`.

        The grasp comes after `steps` keys, if that is given.
        """
        progress.enter("Choosing a grip", 0.15)
        prop = self.prop
        planning_scene = nearby(planning_scene, prop)
        budget = self.budget
        candidates = self.candidates(planning_scene.body)
        space = starting_space(planning_scene, progress)
        refuse_if_far(space, f"'{prop.name}'", prop.centre, prop.solid.radius)
        if planning_scene.at_rest:
            planning_scene = replace(planning_scene, frames=space.start_frames, at_rest=False)
        scenery = planning_scene.world.without([prop.name]).static
        grips = ranked_grips(
            space, scenery.tree, prop, candidates, self.destination, progress, manner=planning_scene.manner
        )
        skipped = self.skipped
        earlier = len(budget.refusals)
        rng = np.random.default_rng(self.seed)
        found = 0
        rise = LIFT_HEIGHT * space.size + diagnosis.sunk_depth(scenery, prop)[0]
        for grip in islice(grips, TRIES * (skipped + 1)):
            reach = None
            with budget.attempt(progress) as metered:
                reach = plan_grasp(planning_scene, prop, grip, steps, rng, metered)
                transfer = PropTransfer((reach, _lift(*reach, prop, grip, rise, rng, metered)), prop, grip)
                if (found := found + 1) > skipped:
                    return transfer
                continue
            if reach and (cause := diagnosis.stuck_refusal(scenery, prop, space.size)):
                raise cause
            if budget.is_spent or is_futile(budget.refusals[earlier:], self.tries + TRIES * found):
                break
        if found:
            text = f"'{prop.name}' has {found} usable grips from here. Choose a number from 0 to {found - 1}."
            raise PlanError("bad_input", text, prop.centre)
        if len(budget.refusals) == earlier:
            budget.ticks += NO_GRIP_TICKS
            budget.refusals.append(self._no_grip(space, scenery, candidates, progress))
        raise budget.refusals[earlier]

    def _no_grip(
        self, space: BodySpace, scenery: Scenery, candidates: list[GraspCandidates], progress: Progress
    ) -> PlanError:
        """Return the refusal for a prop on which no free grip was found, with the true cause."""
        prop = self.prop
        words = [SIDE_WORDS[side] for side in candidates[0].hands]
        is_either = len({tuple(some.hands) for some in candidates}) > 1
        hands = "either hand" if is_either else "both hands" if len(words) > 1 else f"the {words[0]} hand"
        if self.destination and next(ranked_grips(space, scenery.tree, prop, candidates, None, progress), None):
            text = "every grip that is free here would leave no room for the hand at the destination. Clear room there"
        elif next(ranked_grips(space, Scenery([]).tree, prop, candidates, None, progress), None):
            if diagnosis.sunk_depth(scenery, prop)[0] > 0.5 * prop.alone.height:
                return diagnosis.sunk_refusal(scenery, prop)
            name = blocking_obstacle(scenery, candidates, space.size)
            text = f"{f'{name!r} is' if name else 'its surroundings are'} in the way of each. Move it into the open"
        elif self.marker is None and diagnosis.has_grip(space.body, prop, self.hand):
            text = f"'{prop.name}' has grips, but the arm gets to none of them. Move it nearer, or to a handier height."
            return Infeasible("out_of_reach", text, prop.centre)
        elif self.marker is None:
            return diagnosis.no_grip_refusal(space.body, prop, self.hand)
        else:
            text = "at the grip's empty, thumb and fingers do not close on it"
            text += ". The fingers go along the empty's -Y, and the palm faces its -Z"
        return PlanError("goal_blocked", f"'{prop.name}' has no free grip for {hands}: {text}.", prop.centre)


def plan_grasp(
    planning_scene: PlanningScene,
    prop: Prop,
    grip: Grip,
    steps: int | None,
    rng: np.random.Generator,
    progress: Progress,
) -> tuple[PlanningScene, Motion]:
    """Plan the reach that ends with the fingers closed in a grip. Return it after the scene in which it starts."""
    hands = hands_of(planning_scene.body)
    wanted = grip.hands(prop.frame)
    closing = finger_keys(planning_scene)
    shapes = {side: np.array([hands[side].relaxed, hand_grip.opened]) for side, hand_grip in grip.hand_grips.items()}
    opening = replace(planning_scene, body=planning_scene.body.with_finger_shapes(shapes))
    space = starting_space(opening, progress)
    skeleton = opening.body.skeleton
    arrived = with_detached_hands(skeleton, space.start_frames, wanted)[None]
    for side, hand_grip in grip.hand_grips.items():
        arrived = skeleton.with_digits(arrived, side, hand_grip.opened[None])
    goals = {side: HandGoal.at(hand, space.size) for side, hand in wanted.items()}
    lingering = round(LATE_CLOSING_SHARE * closing)
    movement = MovementPlanner(
        opening,
        f"the grip on '{prop.name}'",
        steps,
        rng,
        progress,
        arriving={side: wanted[side][:, :3] @ hand_grip.retreat for side, hand_grip in grip.hand_grips.items()},
        finish=partial(_with_closing_fingers, skeleton, grip, wanted, closing, lingering),
        profile=GOING,
        dwell=Dwell(tuple(wanted), lingering),
    )
    bracing = prop.held_by(wanted).burden(space.size)
    return planning_scene, movement.run(PostureCost(space.with_resting_gaps_of(arrived[0]), goals, bracing=bracing))


def _with_closing_fingers(
    skeleton: Skeleton, grip: Grip, hands: dict[str, Floats], closing: int, lingering: int, frames: Floats
) -> Floats:
    """Return a reach's frames with the fingers opening, and then closing in `closing` keys.

    The hands are at the prop for the last `lingering` keys.
    """
    frames = with_exact_arrival(skeleton, frames, hands)
    last = len(frames) - 1
    # With time to spare the arm waits before it sets out, and so does the hand.
    wrist = frames[:, skeleton.index[f"hand.{next(iter(hands))}"], :, 3]
    first = max(int((rotations.length(wrist - wrist[0]) > 1e-4).argmax()) - 2, 0)
    widest = min(first + WIDEST_SHARE * (last - lingering - first), last - closing)
    for side, hand_grip in grip.hand_grips.items():
        now = skeleton.digit_angles(frames[0], side)
        shapes = [
            (first, now),
            (widest, hand_grip.opened),
            (last - closing, hand_grip.opened),
            (last, hand_grip.closed),
        ]
        frames = with_finger_shapes(skeleton, frames, side, shapes)
    return frames


def with_prop_in_hand(planning_scene: PlanningScene, prop: Prop, sides: list[str], carriers: int = 1) -> PlanningScene:
    """Return the scene with the prop as a load of the body, and no longer a part of the scenery.

    `carriers` is the number of characters who share the prop's weight.
    """
    body, frames = planning_scene.body, planning_scene.frames
    load = prop.held_by({side: frames[body.skeleton.index[f"hand.{side}"]] for side in sides}, carriers)
    return replace(
        planning_scene, body=body.holding([*body.loads, load], frames), world=planning_scene.world.without([prop.name])
    )


def _lift(
    planning_scene: PlanningScene,
    reach: Motion,
    prop: Prop,
    grip: Grip,
    height: float,
    rng: np.random.Generator,
    progress: Progress,
) -> tuple[PlanningScene, Motion]:
    """Plan the movement that lifts a prop after a reach, to carry it. Return it after its starting scene."""
    planning_scene = with_prop_in_hand(scene_after(planning_scene, reach), prop, list(grip.hand_grips))
    rise = dict.fromkeys(grip.hand_grips, height * Z)
    movement = MovementPlanner(
        planning_scene,
        f"a posture for carrying '{prop.name}'",
        None,
        rng,
        progress,
        leaving=rise,
        profile=RETURNING,
        resting=still_resting(reach),
    )
    return planning_scene, movement.run(PostureCost(starting_space(planning_scene, progress), {}))
