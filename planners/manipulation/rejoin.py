"""Plan the way from the end of our motion back into the user's own animation."""

from dataclasses import replace

import numpy as np

from ..arrays import Floats
from ..body.coordinates import FADE
from ..body.roles import SIDES
from ..body.space import BodySpace
from ..body.stance import FEET
from ..errors import PlanError
from ..geometry import rotations
from ..geometry.rotations import length
from ..motion import timing
from ..motion.motion import Motion
from ..motion.smoothing import smooth
from ..motion.verify import Collision, first_collision
from ..progress import Progress
from .movement import ROUTE_BUDGETS
from .situation import Situation, starting_space
from .trip import Trip

FURTHEST = 0.45  # metres that an adult's stance may have travelled; more would be a skate, not a blend
LONGEST = 2.6  # seconds; with more time than that, the character holds its pose first


def plan_rejoin(situation: Situation, theirs: Floats, steps: int, frame: int, seed: int, progress: Progress) -> Motion:
    """A verified motion of `steps` keys that ends with the pose and velocity of two poses, one key apart.

    A route is planned to the nearest posture in our space, and what that lacks is blended in along the way.
    `frame` is the first pose's, for messages.
    """
    progress.enter("Blending back into your keys", 0.9)
    space = starting_space(situation, progress).ending_in(theirs[0])
    travel = float(length((theirs[0, FEET, :, 3] - situation.frames[FEET, :, 3]).mean(axis=0)))
    if travel > FURTHEST * space.size:
        raise PlanError(
            "no_route",
            f"By frame {frame} the character's own keys have taken it {travel:.1f} m away, too far to blend back into "
            "them. Start where it stays in place for longer, or after its last key.",
            theirs[0, 0, :, 3],
        )
    rng, hit = np.random.default_rng(seed), None
    trip = Trip(space, situation.world.static, _nearest_valid(space, theirs[0], rng)[None], SIDES)
    moving = min(steps, round(LONGEST / situation.interval))
    shares = np.clip((np.arange(steps + 1) - (steps - moving)) / moving, 0, 1)
    for effort, budget in enumerate(ROUTE_BUDGETS[:3]):
        try:
            path = situation.router.route(trip, budget, effort > 0, rng, progress)
        except PlanError as refusal:
            if refusal.status == "cancelled":
                raise
            continue
        frames = space.frames(smooth(space, path, SIDES, effort, progress)(shares))
        motion = _blended(Motion(frames, space.body.skeleton.parents, situation.interval), theirs, shares)
        hit = first_collision(space, situation.world, motion, progress)
        rushed = moving == steps and timing.least_duration(frames, timing.HURRIED) > motion.duration
        if hit is None and not rushed:
            situation.router.keep(None, progress)
            return motion
    raise _refusal(frame, hit)


def _nearest_valid(space: BodySpace, frames: Floats, rng: np.random.Generator) -> Floats:
    coordinates = space.coordinates
    matrix = coordinates.matrix.copy()
    matrix[FADE] = 0
    nearest = np.linalg.lstsq(matrix.T, space.stance.channels_of(frames) - coordinates.offset, rcond=None)[0]
    spreads = np.linspace(0, 0.06 * space.size, 200)[:, None] / np.maximum(coordinates.levers, 0.4 * space.size)
    nearby = coordinates.clamp(nearest + spreads * rng.normal(size=spreads.shape))
    return next((q for q in nearby if space.is_valid(q)), space.start)


def _blended(motion: Motion, theirs: Floats, shares: Floats) -> Motion:
    ours, (end, after) = motion.local(), replace(motion, frames=theirs).local()
    weights = timing.minimum_jerk(shares)
    times = np.arange(len(ours)) * motion.interval
    lead_in = -timing.carried_on(times)[::-1] / motion.interval

    def difference(a: Floats, b: Floats) -> Floats:
        turn = rotations.to_vector(rotations.transposed(a[..., :3]) @ b[..., :3])
        return np.concatenate([turn, b[..., 3] - a[..., 3]], axis=-1)

    for amounts, change in ((weights, difference(ours[-1], end)), (lead_in, difference(end, after))):
        change = amounts[:, None, None] * change
        ours = rotations.frame(ours[..., :3] @ rotations.from_vector(change[..., :3]), ours[..., 3] + change[..., 3:])
    frames = Motion.from_local(ours, motion.parents, motion.interval).frames
    # Blending a leg's angles swings its foot through the floor, so the body rises by as much.
    heights = frames[:, FEET, 2, 3]
    frames[..., 2, 3] += np.maximum(np.minimum(heights[0], heights[-1]) - heights, 0).max(axis=1, keepdims=True)
    return replace(motion, frames=frames)


def _refusal(frame: int, hit: Collision | None) -> PlanError:
    cause = f": the {hit.part} would hit {hit.struck}" if hit else ""
    return PlanError(
        "no_route",
        f"Found no way back into the character's own animation at frame {frame}{cause}. "
        "Change its pose there, or end its own animation earlier.",
        hit.where if hit else None,
    )
