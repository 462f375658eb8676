"""Where a motion begins."""

from dataclasses import dataclass, field, replace

import numpy as np

from ..arrays import Floats
from ..body.body import Body
from ..body.comfort import Comfort
from ..body.limits import JointLimits
from ..body.roles import SIDES, in_words
from ..body.space import BodySpace, build_space
from ..body.stance import FEET
from ..errors import PlanError
from ..geometry.rotations import length
from ..geometry.world import World
from ..motion import timing
from ..motion.motion import Motion
from ..motion.verify import blocked_start, first_collision
from ..progress import Progress
from .goals import find_goals
from .routes import Router

STANDING_FOOT = 0.45  # m/s in an adult: a foot that is slower can stop within a frame and not be seen to


@dataclass(frozen=True, eq=False)
class Situation:
    """A character and its surroundings as a motion begins, in metres."""

    body: Body
    limits: JointLimits
    frames: Floats  # (joints, 3, 4)
    previous: Floats | None  # one key earlier, if it is moving
    at_rest: bool  # it has never been posed or animated, so it may start from any pose
    world: World
    interval: float  # seconds between keys
    router: Router = field(default_factory=Router)

    def momentum(self, space: BodySpace, times: Floats) -> Floats | float:
        """What the movement that is under way adds to the channels at some times, as it dies away."""
        if self.previous is None:
            return 0.0
        change = space.coordinates.channels(space.start) - space.stance.channels_of(self.previous)
        return np.outer(timing.carried_on(times), ((change + np.pi) % (2 * np.pi) - np.pi) / self.interval)


def starting_space(situation: Situation, progress: Progress) -> BodySpace:
    """The space round the pose from which the character starts. Refuses a start inside the scenery."""
    world, body = situation.world, situation.body
    _refuse_mid_stride(situation)
    now = world.at(0)
    space = build_space(body, situation.limits, situation.frames, now.tree)
    # A rest pose's arms are about to come down, but the rest of the body must be clear as it stands.
    arms = range(body.skeleton.index["head"] + 1, len(body.skeleton.names))
    if situation.at_rest and not blocked_start(space, now, arms):
        for attempt in range(3):
            relaxed = find_goals(Comfort(space, {}), np.random.default_rng(attempt), attempt, progress)
            if len(relaxed):
                space = build_space(body, situation.limits, space.frames(relaxed[0]), now.tree)
                break
    if hit := blocked_start(space, now):
        raise PlanError(
            "start_blocked",
            f"The {hit.part} starts {100 * hit.depth:.0f} cm inside {hit.struck}. "
            "Move the character clear, or exclude that object from the obstacles.",
            hit.where,
        )
    return space.among(world.static.tree) if world.movers else space


def _refuse_mid_stride(situation: Situation) -> None:
    """Feet stay where they are, so one that is travelling would stop dead, in the air as likely as not."""
    if situation.previous is not None:
        feet = situation.frames[FEET, :, 3]
        speeds = length(feet - situation.previous[FEET, :, 3]) / situation.interval
        if speeds.max() > STANDING_FOOT * situation.body.skeleton.size**0.5:
            raise PlanError(
                "start_blocked",
                f"The {in_words('foot.' + SIDES[speeds.argmax()])} is moving at {speeds.max():.1f} m/s, "
                "and this motion keeps both feet planted. Start on a frame where the character stands, or lay it over "
                "the animation with In Passing.",
                feet[speeds.argmax()],
            )


def verify_as_played(situation: Situation, planned: Floats, played: Floats, advice: str) -> None:
    """Refuse (keys, joints, 3, 4) frames that collide, though the plan that they stand for does not."""
    progress = Progress()
    space = starting_space(replace(situation, frames=played[0], at_rest=False), progress).ending_in(planned[-1])
    motion = Motion(played, situation.body.skeleton.parents, situation.interval)
    if hit := first_collision(space, situation.world, motion, progress):
        raise PlanError(
            "no_route",
            f"As the rig plays the keys, the {hit.part} hits {hit.struck}. {advice}",
            hit.where,
        )
