"""Turn a smooth curve of postures into keys, at the pace of a person who keeps their balance."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from ..arrays import Floats
from ..body.contacts import Contact
from ..body.roles import SIDES
from ..body.space import BodySpace
from ..errors import PlanError
from ..geometry.rotations import length
from ..motion import timing
from ..motion.motion import Motion
from ..motion.smoothing import Curve
from ..progress import Progress
from .dwell import Dwell
from .planning_scene import PlanningScene
from .resting_hand import RestingHands
from .zmp_correction import zmp_corrected

MAX_MOVEMENT_TIME = 5.0  # seconds; the world is known no further ahead (tuned)
MAX_TIME_STRETCH = 1.5  # times the natural duration; with more time, the character waits first (tuned)
MAX_BALANCE_STRETCH = 1.8  # times the natural duration, up to which a movement slows to keep its balance (tuned)
BURDEN_SLOWDOWN = 0.8  # share by which a full burden lengthens a movement (tuned)


@dataclass(frozen=True, eq=False)
class Pacing:
    """How one movement is timed. The fields are those of `MovementPlanner`."""

    planning_scene: PlanningScene
    what: str
    steps: int | None
    profile: timing.SpeedProfile
    dwell: Dwell | None
    finish: Callable[[Floats], Floats] | None
    progress: Progress

    def keys(self, space: BodySpace, curve: Curve, rests: RestingHands | None = None) -> Motion:
        """Return the keys for a smooth curve, in the given or the natural time, slowed if balance needs it.

        With `rests`, the hands act apart from the body: those rest, and the busy ones alone dwell. Without, the keys
        follow the curve, and the whole body takes part in any dwell.
        """
        planning_scene = self.planning_scene
        skeleton = space.body.skeleton
        preview = space.frames(curve(self.profile.warp(np.linspace(0, 1, 41))))
        travel = length(np.diff(preview[..., 3], axis=0)).sum(axis=0)
        hands = max(travel[skeleton.index[f"hand.{side}"]] for side in SIDES)
        natural = timing.natural_duration(hands, travel[skeleton.index["head"]], space.size)
        natural *= self.profile.duration * planning_scene.manner.slowness * (1 + BURDEN_SLOWDOWN * space.body.burden)
        natural = min(max(natural, timing.least_duration(preview, timing.unhurried(space.size))), MAX_MOVEMENT_TIME)
        shortest = max(timing.least_duration(preview, timing.HURRIED), 0.4 * natural)
        at_tempo = min(max(natural / planning_scene.manner.haste, min(shortest, natural)), MAX_MOVEMENT_TIME)
        moving = steps = max(3, round(at_tempo / planning_scene.interval))
        if self.steps is not None:
            least = math.ceil(shortest / planning_scene.interval)
            if self.steps < least:
                raise PlanError(
                    "out_of_reach",
                    f"Reaching {self.what} takes at least {least} frames, and there are {self.steps}. "
                    "Arrive later, or start earlier.",
                )
            steps = self.steps
            moving = steps if steps <= MAX_TIME_STRETCH * moving else round(1.2 * moving)
        max_keys = (
            steps
            if self.steps is not None
            else max(round(min(MAX_BALANCE_STRETCH * natural, MAX_MOVEMENT_TIME) / planning_scene.interval), steps)
        )
        balanced = partial(self._balanced, space, curve, self.dwell if rests is None else None)
        frames, overhang = balanced(moving, steps)
        while overhang and moving < max_keys:
            moving = min(math.ceil(1.15 * moving), max_keys)
            slower, less = balanced(moving, max(steps, moving))
            # Slowing down does not help, so speed is not what upsets the balance.
            if less > 0.9 * overhang:
                break
            frames = slower
            overhang = less
        resting: tuple[Contact, ...] = ()
        if rests is not None:
            frames, resting = rests.laid_on(skeleton, self.dwell.of_hands(skeleton, frames) if self.dwell else frames)
        frames = self.finish(frames) if self.finish else frames
        return Motion(frames, skeleton.parents, planning_scene.interval, space.contacts + resting)

    def _balanced(
        self, space: BodySpace, curve: Curve, dwell: Dwell | None, moving: int, steps: int
    ) -> tuple[Floats, float]:
        """Return the frames of a motion of `steps` keys, and the metres by which its ZMP still leaves the feet.

        The body stands still at first, and moves during the last `moving` keys.
        """
        planning_scene = self.planning_scene
        shares = np.clip((np.arange(steps + 1) - (steps - moving)) / moving, 0, 1)
        channels = space.coordinates.channels(curve(self.profile.warp(dwell.of_body(shares) if dwell else shares)))
        channels += planning_scene.momentum(space, np.arange(steps + 1) * planning_scene.interval)
        return zmp_corrected(space, channels, planning_scene.world.static, planning_scene.interval, self.progress)
