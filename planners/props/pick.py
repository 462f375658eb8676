"""Pick a prop up from where the character stands: reach with the hand opening, close it, and lift the prop clear."""

from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice

import numpy as np

from ..arrays import Floats
from ..body.body import Body
from ..body.comfort import PostureCost
from ..body.prop import Prop
from ..body.roles import SIDE_WORDS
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
from .attempt_budget import NO_GRIP, AttemptBudget
from .grasp_candidates import GraspCandidates
from .grasp_selection import DestinationPoses, hands_of, in_the_way, offers_to, ranked
from .grips import Grip
from .transfer import TRIES, PropTransfer, after, finger_keys, is_futile, landed, nearby, shaped, with_hands

LIFT = 0.025  # metres in an adult by which a prop rises before it goes anywhere else
OPEN_BY = 0.62  # the share of a reach after which the hand is widest (Jeannerod, 1984)
CLOSED_AFTER = 0.4  # the share of its closing that comes after the arm has stopped


@dataclass(frozen=True, eq=False)
class PickQuery:
    prop: Prop
    hand: str = "auto"
    grip: int | Floats = 0  # how many usable grips to pass over, or the frame of a marker for the palm
    destination: DestinationPoses | None = None
    seed: int = 0
    tries: int = TRIES
    effort: AttemptBudget = field(default_factory=AttemptBudget)

    @property
    def marker(self) -> Floats | None:
        return None if isinstance(self.grip, int) else self.grip

    @property
    def skipped(self) -> int:
        return self.grip if isinstance(self.grip, int) else 0

    def offers(self, body: Body) -> list[GraspCandidates]:
        """Return the prop's offers to the hands that may be used. Raises if there are none."""
        if found := offers_to(body, self.prop, self.hand, self.marker):
            return found
        raise diagnosis.no_hold(body, self.prop, self.hand)

    def plan(self, planning_scene: PlanningScene, steps: int | None, progress: Progress) -> PropTransfer:
        """The grasp comes after `steps` keys, if that is given."""
        progress.enter("Choosing a grip", 0.15)
        prop, planning_scene, effort = self.prop, nearby(planning_scene, self.prop), self.effort
        offers, space = self.offers(planning_scene.body), starting_space(planning_scene, progress)
        refuse_if_far(space, f"'{prop.name}'", prop.centre, prop.solid.radius)
        if planning_scene.at_rest:
            planning_scene = replace(planning_scene, frames=space.start_frames, at_rest=False)
        scenery = planning_scene.world.without([prop.name]).static
        grips = ranked(space, scenery.tree, prop, offers, self.destination, progress)
        skipped, earlier, rng = self.skipped, len(effort.refusals), np.random.default_rng(self.seed)
        found, rise = 0, LIFT * space.size + diagnosis.sinking(scenery, prop)[0]
        for grip in islice(grips, TRIES * (skipped + 1)):
            reach = None
            with effort.attempt(progress) as metered:
                reach = grasp(planning_scene, prop, grip, steps, rng, metered)
                handling = PropTransfer((reach, _lift(after(*reach), prop, grip, rise, rng, metered)), prop, grip)
                if (found := found + 1) > skipped:
                    return handling
                continue
            if reach and (cause := diagnosis.stuck(scenery, prop, space.size)):
                raise cause
            if effort.is_spent or is_futile(effort.refusals[earlier:], self.tries + TRIES * found):
                break
        if found:
            text = f"'{prop.name}' has {found} usable grips from here. Choose a number from 0 to {found - 1}."
            raise PlanError("bad_input", text, prop.centre)
        if len(effort.refusals) == earlier:
            effort.ticks += NO_GRIP
            effort.refusals.append(self._no_grip(space, scenery, offers, progress))
        raise effort.refusals[earlier]

    def _no_grip(
        self, space: BodySpace, scenery: Scenery, offers: list[GraspCandidates], progress: Progress
    ) -> PlanError:
        prop, words = self.prop, [SIDE_WORDS[side] for side in offers[0].hands]
        is_either = len({tuple(some.hands) for some in offers}) > 1
        hands = "either hand" if is_either else "both hands" if len(words) > 1 else f"the {words[0]} hand"
        if self.destination and next(ranked(space, scenery.tree, prop, offers, None, progress), None):
            text = "every grip that is free here would leave no room for the hand at the destination. Clear room there"
        elif next(ranked(space, Scenery([]).tree, prop, offers, None, progress), None):
            if diagnosis.sinking(scenery, prop)[0] > 0.5 * prop.alone.height:
                return diagnosis.sunk(scenery, prop)
            name = in_the_way(scenery, offers, space.size)
            text = f"{f'{name!r} is' if name else 'its surroundings are'} in the way of each. Move it into the open"
        elif self.marker is None:
            return diagnosis.no_hold(space.body, prop, self.hand)
        else:
            text = "at the grip's empty, thumb and fingers do not close on it"
            text += ". The fingers go along the empty's -Y, and the palm faces its -Z"
        return PlanError("goal_blocked", f"'{prop.name}' has no free grip for {hands}: {text}.", prop.centre)


def grasp(
    planning_scene: PlanningScene,
    prop: Prop,
    grip: Grip,
    steps: int | None,
    rng: np.random.Generator,
    progress: Progress,
) -> tuple[PlanningScene, Motion]:
    """The reach that ends with the fingers closed."""
    hands, wanted, closing = hands_of(planning_scene.body), grip.hands(prop.frame), finger_keys(planning_scene)
    shapes = {side: np.array([hands[side].relaxed, clasp.opened]) for side, clasp in grip.clasps.items()}
    opening = replace(planning_scene, body=planning_scene.body.shaping(shapes))
    space, skeleton = starting_space(opening, progress), opening.body.skeleton
    arrived = with_hands(skeleton, space.start_frames, wanted)[None]
    for side, clasp in grip.clasps.items():
        arrived = skeleton.with_digits(arrived, side, clasp.opened[None])
    goals = {side: HandGoal.at(hand, space.size) for side, hand in wanted.items()}
    lingering = round(CLOSED_AFTER * closing)
    movement = MovementPlanner(
        opening,
        f"the grip on '{prop.name}'",
        steps,
        rng,
        progress,
        arriving={side: wanted[side][:, :3] @ clasp.retreat for side, clasp in grip.clasps.items()},
        finish=partial(_closing, skeleton, grip, wanted, closing, lingering),
        extra=lingering,
    )
    bracing = prop.held_by(wanted).burden(space.size)
    return planning_scene, movement.run(PostureCost(space.nestling(arrived[0]), goals, bracing=bracing))


def _closing(
    skeleton: Skeleton, grip: Grip, hands: dict[str, Floats], closing: int, lingering: int, frames: Floats
) -> Floats:
    frames = landed(skeleton, frames, hands)
    frames, last = frames[np.minimum(np.arange(len(frames) + lingering), len(frames) - 1)], len(frames) + lingering - 1
    # With time to spare the arm waits before it sets out, and so does the hand.
    wrist = frames[:, skeleton.index[f"hand.{next(iter(hands))}"], :, 3]
    first = max(int((rotations.length(wrist - wrist[0]) > 1e-4).argmax()) - 2, 0)
    widest = min(first + OPEN_BY * (last - lingering - first), last - closing)
    for side, clasp in grip.clasps.items():
        now = skeleton.digit_angles(frames[0], side)
        shapes = [(first, now), (widest, clasp.opened), (last - closing, clasp.opened), (last, clasp.closed)]
        frames = shaped(skeleton, frames, side, shapes)
    return frames


def laden(planning_scene: PlanningScene, prop: Prop, sides: list[str], carriers: int = 1) -> PlanningScene:
    """The same moment, with the prop as part of the body and no longer of the scenery."""
    body, frames = planning_scene.body, planning_scene.frames
    load = prop.held_by({side: frames[body.skeleton.index[f"hand.{side}"]] for side in sides}, carriers)
    return replace(
        planning_scene, body=body.holding([*body.loads, load], frames), world=planning_scene.world.without([prop.name])
    )


def _lift(
    planning_scene: PlanningScene, prop: Prop, grip: Grip, height: float, rng: np.random.Generator, progress: Progress
) -> tuple[PlanningScene, Motion]:
    planning_scene = laden(planning_scene, prop, list(grip.clasps))
    rise = dict.fromkeys(grip.clasps, height * Z)
    movement = MovementPlanner(
        planning_scene, f"a posture for carrying '{prop.name}'", None, rng, progress, leaving=rise
    )
    return planning_scene, movement.run(PostureCost(starting_space(planning_scene, progress), {}))
