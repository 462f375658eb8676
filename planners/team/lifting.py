"""One carrier's postures as it lifts or lowers a shared load on the spot."""

from dataclasses import replace

import numpy as np
from scipy.interpolate import PchipInterpolator

from ..arrays import Floats
from ..body import sampling
from ..body.body import Body
from ..body.comfort import PostureCost
from ..body.prop import Prop
from ..body.sampling import HandGoal
from ..body.space import BodySpace
from ..body.stance import FEET
from ..body.whole_body_ik import settle
from ..errors import PlanError
from ..geometry import rotations
from ..geometry.rotations import Z, length
from ..geometry.world import Scenery
from ..locomotion.walker import OVER_THE_FEET, build_of
from ..manipulation.goals import find_goals, why_none
from ..progress import Progress
from ..props.grasp_candidates import GraspCandidates
from ..props.strain import awkwardness
from .carrier import CarrierBlocked

SWIVELS = np.radians([15, 28, 42, 56, 70])  # of the elbows, tried in turn
STRETCH = 0.92  # of an arm that carries
THIGHS = 0.9  # of a leg: under this height the knees would knock against the load
HIGHEST = 0.2  # metres in an adult under the shoulders, above which the hands are not raised for that
SLACK = np.radians(40)
NEAR = 0.004  # metres in an adult, by which an upright carrier's hands may miss
STOPS, SETTLING = np.linspace(0, 1, 8), 10  # shares of the way at which a posture is fitted, and the rounds for each


def easy_rise(body: Body, frames: Floats, wrists: Floats, base: float) -> Floats:
    """From (..., 3) points between the wrists, to where the arms are a little bent and a load is over the knees."""
    skeleton, build, ankles = body.skeleton, build_of(body.bare, True), frames[FEET, :, 3].mean(axis=0)
    arm = skeleton.span("upper_arm.R", "forearm.R") + skeleton.span("forearm.R", "hand.R")
    shoulder = (skeleton.rest[skeleton.index["upper_arm.R"]] - skeleton.rest[FEET[1]])[:, 3] @ skeleton.rest[0, :, 2]
    level = ankles[2] + shoulder - wrists[..., 2]
    ahead = length((wrists - ankles)[..., :2]) - 0.5 * OVER_THE_FEET * build.size
    hanging = level - np.sqrt(np.maximum((STRETCH * arm) ** 2 - ahead**2, (0.3 * arm) ** 2))
    return np.maximum(hanging, np.minimum(ankles[2] + THIGHS * build.leg - base, level - HIGHEST * build.size))


def when_carried(space: BodySpace, prop: Prop, offers: GraspCandidates) -> GraspCandidates:
    """With the cost of holding each once the load is up, which lasts far longer than taking it."""
    wrists = np.mean([frames[..., 3] for frames in offers.hands.values()], axis=0)
    rises = np.outer(easy_rise(space.body, space.start_frames, wrists, prop.base[2]).clip(min=0), Z)
    hands = {side: rotations.frame(frames[..., :3], frames[..., 3] + rises) for side, frames in offers.hands.items()}
    return replace(offers, costs=offers.costs + 1.5 * awkwardness(space, hands))


def refusal_of(name: str, refusal: PlanError) -> PlanError:
    """The cause of a refusal that was worded for someone alone, with advice for a team."""
    cause = str(refusal).partition(". ")[0].rstrip(".")
    advice = "Raise the load or its target onto a narrow support, make room round it, or use fewer carriers"
    return CarrierBlocked(
        name, refusal.status, f"For '{name}': {cause[0].lower()}{cause[1:]}. {advice}.", refusal.where
    )


def holding(space: BodySpace, load: Floats) -> PostureCost:
    """With the load at a frame."""
    hands = space.body.loads[0].hands(load)
    return PostureCost(space, {side: HandGoal.at(hand, space.size) for side, hand in hands.items()}, slack=SLACK)


def upright(comfort: PostureCost) -> Floats | None:
    """The posture in which only the arms work, if there is one."""
    space = comfort.space
    trunk = sampling.balanced(space, space.coordinates.clamp(sampling.AT_EASE)[None])
    options = sampling.arms_to(space, trunk.repeat(len(SWIVELS), axis=0), comfort.goals, SWIVELS, sampling.EASY_WRIST)
    return next(filter(space.is_valid, options[comfort.misses(space.frames(options))[0] < NEAR * space.size]), None)


def easiest(
    name: str, comfort: PostureCost, scenery: Scenery, what: str, rng: np.random.Generator, progress: Progress
) -> Floats:
    found = next(filter(len, (find_goals(comfort, rng, attempt, progress) for attempt in range(4))), None)
    if found is None:
        raise refusal_of(name, why_none(comfort, scenery, what, rng, progress))
    return found[0]


def straight(start: Floats, goal: Floats, shares: Floats) -> Floats:
    """(n, 3, 4) frames of a load that goes from one to another."""
    turns = rotations.from_vector(np.outer(shares, rotations.to_vector(start[:, :3].T @ goal[:, :3])))
    return rotations.frame(start[:, :3] @ turns, start[:, 3] + np.outer(shares, (goal - start)[:, 3]))


def yielding(
    space: BodySpace, posture: Floats, start: Floats, goal: Floats, shares: Floats, progress: Progress
) -> Floats:
    """Postures at some shares of the way to one, which keep the knees and the belly clear of a load going straight."""
    postures = space.start + np.outer(STOPS, posture - space.start)
    for stop, load in list(enumerate(straight(start, goal, STOPS)))[1:-1]:
        postures[stop] = settle(holding(space, load), postures[stop, None], SETTLING, progress)[0]
    return np.asarray(PchipInterpolator(STOPS, postures)(shares))
