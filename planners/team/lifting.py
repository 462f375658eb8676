"""Find one carrier's postures as it lifts or lowers a shared load on the spot."""

from dataclasses import replace

import numpy as np
from scipy.interpolate import PchipInterpolator

from ..arrays import Floats
from ..body import sampling
from ..body.body import Body
from ..body.coordinates import table
from ..body.manner import Manner
from ..body.posture_cost import PostureCost
from ..body.prop import Prop
from ..body.sampling import HandGoal
from ..body.space import BodySpace
from ..body.stance import FEET
from ..body.whole_body_ik import solve_postures
from ..errors import PlanError
from ..geometry import rotations
from ..geometry.rotations import Z, length
from ..geometry.world import Scenery
from ..locomotion.walker import PELVIS_AHEAD, measure_body
from ..manipulation.goals import find_goals, refusal_without_goals
from ..motion.timing import minimum_jerk
from ..progress import Progress
from ..props.grasp_candidates import GraspCandidates
from ..props.strain import awkwardness
from .carrier import CarrierBlocked

ELBOW_SWIVELS = np.radians([15, 28, 42, 56, 70])  # radians, tried in turn (tuned)
CARRYING_EXTENSION = 0.92  # share of its length to which a carrying arm is extended (tuned)
KNEE_CLEARANCE = 0.9  # share of the leg's length; under this height the knees would knock against the load (tuned)
LEAST_HAND_DROP = 0.2  # metres in an adult under the shoulders, above which the hands are not raised for that (tuned)
POSTURE_SLACK = np.radians(40)  # radians that the elbows stay bent, so the hands can still follow the load (tuned)
HAND_TOLERANCE = 0.004  # metres in an adult by which an upright carrier's hands may miss (tuned)
LIFTING_LAG = 0.025  # share of a lift's time by which a carrier is ahead of the team or behind it at most (tuned)
# The same for each part of a body under a full burden. The head and the back are set first, and the hips last (tuned).
LIFTING_LEADS = table({"head_nod": 0.2, "spine_lean": 0.07, "hip_lean": -0.07, "knee": 0.04, "shift_back": -0.05})
WAYPOINT_SHARES = np.linspace(0, 1, 8)  # shares of a lift at which a posture is solved (tuned)
IK_ITERATIONS = 10  # iterations of whole-body IK for each of those postures (tuned)


def comfortable_lift(body: Body, frames: Floats, wrists: Floats, base: float) -> Floats:
    """Return the metres to lift a load so that the arms are a little bent and the load is above the knees.

    `wrists` are (..., 3) points midway between the wrists, and `base` is the height of the load's underside.
    """
    skeleton = body.skeleton
    build = measure_body(body.bare, True)
    ankles = frames[FEET, :, 3].mean(axis=0)
    arm = skeleton.span("upper_arm.R", "forearm.R") + skeleton.span("forearm.R", "hand.R")
    shoulder = (skeleton.rest[skeleton.index["upper_arm.R"]] - skeleton.rest[FEET[1]])[:, 3] @ skeleton.rest[0, :, 2]
    level = ankles[2] + shoulder - wrists[..., 2]
    ahead = length((wrists - ankles)[..., :2]) - 0.5 * PELVIS_AHEAD * build.size
    hanging = level - np.sqrt(np.maximum((CARRYING_EXTENSION * arm) ** 2 - ahead**2, (0.3 * arm) ** 2))
    return np.maximum(
        hanging, np.minimum(ankles[2] + KNEE_CLEARANCE * build.leg - base, level - LEAST_HAND_DROP * build.size)
    )


def with_carrying_costs(space: BodySpace, prop: Prop, candidates: GraspCandidates) -> GraspCandidates:
    """Return the candidates with the added cost of holding each once the load is up, which lasts far longer."""
    wrists = np.mean([frames[..., 3] for frames in candidates.hands.values()], axis=0)
    rises = np.outer(comfortable_lift(space.body, space.start_frames, wrists, prop.base[2]).clip(min=0), Z)
    hands = {
        side: rotations.frame(frames[..., :3], frames[..., 3] + rises) for side, frames in candidates.hands.items()
    }
    return replace(candidates, costs=candidates.costs + 1.5 * awkwardness(space, hands))


def reworded_for_team(name: str, refusal: PlanError) -> PlanError:
    """Return a refusal that was worded for a lone character with the carrier's name, and with advice for a team."""
    cause = str(refusal).partition(". ")[0].rstrip(".")
    advice = "Raise the load or its target onto a narrow support, make room round it, or use fewer carriers"
    return CarrierBlocked(
        name, refusal.status, f"For '{name}': {cause[0].lower()}{cause[1:]}. {advice}.", refusal.where
    )


def holding_cost(space: BodySpace, load: Floats, manner: Manner) -> PostureCost:
    """Return the posture cost for a carrier whose load is at a (3, 4) frame."""
    hands = space.body.loads[0].hands(load)
    goals = {side: HandGoal.at(hand, space.size) for side, hand in hands.items()}
    return PostureCost(space, goals, slack=POSTURE_SLACK, manner=manner)


def upright_posture(comfort: PostureCost) -> Floats | None:
    """Return a valid posture in which the trunk is at ease and only the arms reach, or None."""
    space = comfort.space
    trunk = sampling.balanced(space, space.coordinates.clamp(sampling.RELAXED_POSTURE + comfort.manner.bearing)[None])
    options = sampling.with_arms_solved(
        space, trunk.repeat(len(ELBOW_SWIVELS), axis=0), comfort.goals, ELBOW_SWIVELS, sampling.REACHING_WRIST
    )
    return next(
        filter(space.is_valid, options[comfort.misses(space.frames(options))[0] < HAND_TOLERANCE * space.size]), None
    )


def easiest_posture(
    name: str, comfort: PostureCost, scenery: Scenery, what: str, rng: np.random.Generator, progress: Progress
) -> Floats:
    """Return the most comfortable valid posture that is found. Raises `CarrierBlocked` if there is none."""
    found = next(filter(len, (find_goals(comfort, rng, attempt, progress) for attempt in range(4))), None)
    if found is None:
        raise reworded_for_team(name, refusal_without_goals(comfort, scenery, what, rng, progress))
    return found[0]


def straight_path(start: Floats, goal: Floats, shares: Floats) -> Floats:
    """Return the (n, 3, 4) frames of a load at some shares of the straight way from one frame to another."""
    turns = rotations.from_vector(np.outer(shares, rotations.to_vector(start[:, :3].T @ goal[:, :3])))
    return rotations.frame(start[:, :3] @ turns, start[:, 3] + np.outer(shares, (goal - start)[:, 3]))


def lifting_postures(space: BodySpace, posture: Floats, keys: int, is_up: bool, eagerness: float) -> Floats:
    """Return the postures on some keys of the way to `posture`, with each part of the body in its own time.

    What leads on the way up comes last on the way down. `eagerness` is that of `Carrier`.
    """
    times = np.linspace(0, 1, keys)[:, None]
    leads = LIFTING_LAG * eagerness + (1 if is_up else -1) * space.body.burden * LIFTING_LEADS
    shares = minimum_jerk(times + 4 * times * (1 - times) * leads)
    return space.coordinates.clamp(space.start + shares * (posture - space.start))


def yielding_postures(
    space: BodySpace, posture: Floats, ends: tuple[Floats, Floats], shares: Floats, manner: Manner, progress: Progress
) -> Floats:
    """Return postures at some shares of the way to `posture`, which keep clear of a load that moves straight.

    The load goes between the two frames of `ends`, and the knees and the belly give way to it.
    """
    postures = space.start + np.outer(WAYPOINT_SHARES, posture - space.start)
    for stop, load in list(enumerate(straight_path(*ends, WAYPOINT_SHARES)))[1:-1]:
        comfort = holding_cost(space, load, manner)
        postures[stop] = solve_postures(comfort, postures[stop, None], IK_ITERATIONS, progress)[0]
    return np.asarray(PchipInterpolator(WAYPOINT_SHARES, postures)(shares))
