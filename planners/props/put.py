"""Put a prop down from where the character stands: set it on its spot, open the hand, and withdraw."""

from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from ..arrays import Floats
from ..body.comfort import Comfort
from ..body.sampling import HandGoal
from ..body.skeleton import Skeleton
from ..body.space import BodySpace
from ..errors import PlanError
from ..geometry import rotations
from ..geometry.rotations import Z
from ..geometry.world import Scenery
from ..manipulation.movement import Movement, refuse_if_far
from ..manipulation.situation import Situation, starting_space
from ..motion.motion import Motion
from ..progress import Progress
from . import causes
from .choosing import Destination, hands_of, in_the_way, is_free_at, offers_to, ranked
from .effort import Effort
from .grips import Grip
from .handling import TRIES, Handling, after, finger_keys, is_futile, landed, nearby, shaped, with_hands
from .offers import Offers
from .pick import LIFT
from .places import Placings
from .prop import Prop
from .strain import awkwardness

ASKEW = 0.5  # the cost of leaving something angular at 45 degrees to how it stood
RELAXED_BY = 0.55  # the share of the way back in which the hand relaxes, so that no thumb sticks out at the thigh
OPENED_BEFORE = 0.5  # the share of its opening that comes before the arm moves


@dataclass(frozen=True, eq=False)
class Put:
    prop: Prop
    grip: Grip
    placings: Placings
    seed: int = 0
    tries: int = TRIES
    effort: Effort = field(default_factory=Effort)
    was_foreseen: bool = False  # the grip was chosen for this place, so picking up again would give the same one

    def require_free(self, situation: Situation, progress: Progress) -> None:
        """Refuse a place at which the grip in hand leaves no room for the hand, and name one that would."""
        size, hands = situation.body.skeleton.size, hands_of(situation.body)
        scenery = situation.world.around(self.placings.spot, size + 2 * self.prop.solid.radius).static
        if not is_free_at(self.grip, hands, Destination(scenery, self.placings)):
            feet, what = situation.frames[0, :, 3], f"The place for '{self.prop.name}'"
            cause = causes.shut_in(scenery, self.prop.at(self.placings.frames[0]).centre, feet, size, what)
            raise cause or self._with_advice(situation, scenery, None, progress)

    def plan(self, situation: Situation, steps: int | None, progress: Progress) -> Handling:
        """The release comes after `steps` keys, if that is given."""
        progress.enter("Choosing how to set it down", 0.15)
        situation, prop, frames = nearby(situation), self.prop, self.placings.frames
        space, rng, earlier = (
            starting_space(situation, progress),
            np.random.default_rng(self.seed),
            len(self.effort.refusals),
        )
        refuse_if_far(space, f"the place for '{prop.name}'", self.placings.spot, prop.solid.radius)
        room = self.grip.room(hands_of(situation.body), space.tree, frames)
        costs = (
            awkwardness(space, self.grip.hands(frames))
            + ASKEW * _angularity(prop) * np.sin(2 * self.placings.turns) ** 2
        )
        costs += np.where(room > 0, 0.4 * np.maximum(1 - room / (0.015 * space.size), 0), np.inf)
        for index in np.argsort(costs, kind="stable")[: np.isfinite(costs).sum()]:
            placed = prop.at(frames[index])
            with self.effort.attempt(progress) as metered:
                lowering = situation, self._set_down(situation, space, placed, steps, rng, metered)
                leaving = release(after(*lowering), placed, self.grip, rng, metered)
                return Handling((lowering, leaving), placed, self.grip)
            if self.effort.is_spent or is_futile(self.effort.refusals[earlier:], self.tries):
                break
        refusals = self.effort.refusals[earlier:]
        raise refusals[0] if refusals else self._with_advice(situation, situation.world.static, None, progress)

    def advised(self, situation: Situation, refusal: PlanError, progress: Progress) -> PlanError:
        """A refusal, which also names a grip that would do better, if there is one."""
        radius = situation.body.skeleton.size * 2 + 2 * self.prop.solid.radius
        return self._with_advice(
            situation, situation.world.around(self.placings.spot, radius).static, refusal, progress
        )

    def _set_down(
        self,
        situation: Situation,
        space: BodySpace,
        placed: Prop,
        steps: int | None,
        rng: np.random.Generator,
        progress: Progress,
    ) -> Motion:
        skeleton, wanted = situation.body.skeleton, self.grip.hands(placed.frame)
        goals = {side: HandGoal.at(hand, space.size) for side, hand in wanted.items()}
        movement = Movement(
            situation,
            f"the place for '{placed.name}'",
            steps,
            rng,
            progress,
            arriving=dict.fromkeys(wanted, LIFT * space.size * Z),
            finish=partial(landed, skeleton, hands=wanted),
        )
        return movement.run(Comfort(space.nestling(with_hands(skeleton, space.start_frames, wanted)), goals))

    def _with_advice(
        self, situation: Situation, scenery: Scenery, refusal: PlanError | None, progress: Progress
    ) -> PlanError:
        prop, body, destination = self.prop, situation.body.bare, Destination(scenery, self.placings)
        held, text = self.grip.in_words(prop), str(refusal)
        if refusal is None:
            hands = self.grip.hands(self.placings.frames)
            name = in_the_way(
                scenery, [Offers(np.empty(0), hands, hands, np.empty(0), np.empty(0), 0)], body.skeleton.size
            )
            text = f"With the {held}, the hand has no room to put '{prop.name}' down there"
            text += f": '{name}' is in the way." if name else "."
        empty = Scenery([]).tree
        space = starting_space(situation, progress).among(empty)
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
    situation: Situation, prop: Prop, grip: Grip, rng: np.random.Generator, progress: Progress
) -> tuple[Situation, Motion]:
    """From holding a prop that stands on something, to standing at ease."""
    body, skeleton = situation.body, situation.body.skeleton
    kept = [load for load in body.loads if load.sides[0] not in grip.clasps]
    situation = replace(
        situation, body=body.holding(kept, situation.frames), world=situation.world.frozen([prop.obstacle])
    )
    frames, hands, opening = situation.frames[None], hands_of(body), finger_keys(situation)
    for side, clasp in grip.clasps.items():
        frames = skeleton.with_digits(frames, side, clasp.opened[None])
    shapes = {side: np.array([hands[side].relaxed, clasp.opened]) for side, clasp in grip.clasps.items()}
    opened = replace(situation, body=situation.body.shaping(shapes), frames=frames[0])
    away = {side: hand[:, :3] @ grip.clasps[side].retreat for side, hand in grip.hands(prop.frame).items()}
    finish = partial(_opening, skeleton, grip, opening)
    movement = Movement(opened, "a relaxed stance", None, rng, progress, leaving=away, finish=finish)
    return situation, movement.run(Comfort(starting_space(opened, progress), {}))


def _opening(skeleton: Skeleton, grip: Grip, opening: int, frames: Floats) -> Floats:
    waiting = round(OPENED_BEFORE * opening)
    frames, last = frames[np.maximum(np.arange(-waiting, len(frames)), 0)], len(frames) + waiting - 1
    for side, clasp in grip.clasps.items():
        clear, relaxed = max(waiting + 0.35 * (last - waiting), opening), skeleton.digit_angles(frames[-1], side)
        shapes = [(0, clasp.closed), (opening, clasp.opened), (clear, clasp.opened)]
        shapes.append((clear + RELAXED_BY * (last - clear), relaxed))
        frames = shaped(skeleton, frames, side, shapes)
    return frames
