"""Put the feet, the pelvis and the upper body together into poses that begin exactly where the character is."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..arrays import Floats, Ints
from ..body.coordinates import couplings
from ..body.kinematics import ANGLES, THIGHS, TOES, UPPER_BODY, Linkage, pose
from ..body.leg_ik import hinge_terms, put_foot, swivelled
from ..body.load import closed
from ..body.stance import FEET, loosen, whole_leg
from ..geometry import rotations
from ..geometry.rotations import Z, length, transposed
from ..geometry.tree import TriangleTree
from ..geometry.yaws import ahead_of, turned
from ..motion.timing import carried_on, minimum_jerk
from ..progress import Progress
from . import sagging
from .feet import FootTrackBuilder
from .footprints import SETTLING, STARTING, Footprints
from .grounding import GroundedFoot, led_in
from .initial_stance import InitialStance
from .pelvis import PelvisBound, PelvisTrajectory, pelvis_turns
from .upper_body import AvoidanceOffsets, UpperBody
from .walker import DUCK_SINK, SIGNS, Walker

BENT = 0.7  # radians of the knees from which the legs are solved, so that they never bend backward
BLEND, BLEND_PER_METRE, LONGEST_BLEND = 0.45, 0.75, 1.1  # seconds in an adult in which the start pose fades
DUCK_SHIFT = 0.13  # legs by which the hips go back to balance a duck


@dataclass(frozen=True, eq=False)
class Gait:
    tree: TriangleTree
    walker: Walker
    initial_stance: InitialStance
    prints: Footprints
    runs: bool
    interval: float
    progress: Progress
    leash: PelvisBound | None = None

    @cached_property
    def keys(self) -> int:
        return int(self.prints.lands[-1]) + settling_keys(self.walker, self.interval) + 1

    @cached_property
    def carriage(self) -> PelvisTrajectory:
        prints, initial_stance, keys = self.prints, self.initial_stance, np.arange(self.keys)
        running = prints.running(self.walker, self.runs, self.interval)
        running[:STARTING] = running[min(STARTING, len(prints) - 1)] * self.walker.runs_at(initial_stance.speed)
        aloft = initial_stance.aloft if len(prints) > STARTING else None
        first_pitches = initial_stance.pitches[prints.sides[:STARTING]]
        falls = FootTrackBuilder(
            self.tree, self.walker, prints, running, first_pitches, aloft, self.interval, self.keys, self.progress
        )
        blended = np.interp(keys, np.append(prints.lands[1:], self.keys - 1), np.append(running[1:], 0))
        unsmoothed = PelvisTrajectory(
            self.walker, (falls.track(0), falls.track(1)), initial_stance, blended, self.interval
        )
        return replace(unsmoothed, running=unsmoothed.smoothed(blended, 0.15), leash=self.leash)

    @cached_property
    def blend(self) -> float:
        """Seconds until nothing is left of the start pose."""
        ours = self._above(self._channels(np.zeros(1, int), self._calm))[0, UPPER_BODY:, :, 3]
        theirs = rotations.place(
            rotations.inverse(self.initial_stance.frames[0]), self.initial_stance.frames[UPPER_BODY:, :, 3]
        )
        travel = float(length(ours - theirs).max()) / self.walker.build.size
        wanted = self.walker.tempo * min(BLEND + BLEND_PER_METRE * travel, LONGEST_BLEND)
        return min(wanted, float(self.carriage.times[-1]))

    def poses(self, reactions: AvoidanceOffsets, keys: Ints | None = None) -> Floats:
        """(keys, joints, 3, 4), on some keys or on all."""
        return self._posed(reactions, np.arange(self.keys) if keys is None else keys, self._unsagging)

    def _posed(self, reactions: AvoidanceOffsets, keys: Ints, lifts: Floats) -> Floats:
        duck, leg, c = reactions.duck[keys], self.walker.build.leg, self.carriage
        origins = c.path[keys] + np.outer(self._heights[keys] - DUCK_SINK * leg * duck, Z)
        origins -= (DUCK_SHIFT * leg * duck)[:, None] * ahead_of(c.heading[keys])
        (offset, rate), first = self._channel_offsets, np.zeros(1, int)
        if reactions.arms[0].any():  # the lead-in is from the pose that it has to the one that it walks in
            offset = offset + (self._channels(first, self._calm) - self._channels(first, reactions))[0]
        channels = self._channels(keys, reactions) + self._lead_in(keys, offset, rate)
        frames = rotations.chain(rotations.frame(self._turns(keys, duck), origins)[:, None], self._above(channels))
        for foot, toe, (places, bends, _), lift, sign in zip(FEET, TOES, self._feet, lifts, SIGNS, strict=True):
            wanted = places[keys]
            wanted[:, 2, 3] += lift[keys]
            frames[:, whole_leg(foot)] = swivelled(
                put_foot(frames[:, whole_leg(foot)], wanted), -sign * np.radians(reactions.knees[keys])
            )
            frames[:, toe, :, :3] = frames[:, foot, :, :3] @ bends[keys]
        if (body := self.walker.build.body).loads:
            frames = closed(body.skeleton, body.loads, frames, minimum_jerk(c.times[keys] / self.blend))
        frames[keys == 0] = self.initial_stance.frames
        return frames

    @property
    def ankles(self) -> Floats:
        """(keys, 2, 3): where they should be."""
        return np.stack([foot.frames[..., 3] for foot in self._feet], axis=1) + self._unsagging.T[..., None] * Z

    def travel(self) -> Floats:
        """(keys, 3, 4): a frame that goes along the ground under the body, without its sway."""
        c = self.carriage
        starting = 1 - minimum_jerk(c.times / (0.5 * self.walker.tempo))
        steady = c.smoothed(c.path, 0.22)
        steady += np.maximum(starting, 1 - c.settled)[:, None] * (c.path - steady)
        return rotations.frame(turned(c.heading), steady + np.outer(c.ground, Z))

    @cached_property
    def _unsagging(self) -> Floats:
        """(2, keys): how far each foot is raised, as a rolling one sags into the ground between two linear keys.

        So does a heel whose skin partly follows the shin.
        """
        build, lifts = self.walker.build, np.zeros((2, self.keys))
        played = sagging.on_moments(build, self._posed(self._calm, np.arange(self.keys), lifts), self.interval)
        for side, track in enumerate(self.carriage.feet):
            stands = np.repeat(track.weights > 0, 2)
            moments = np.flatnonzero(stands[1:] | stands[:-1])
            grounded = moments // 2 + ~stands[moments]
            ground = track.soles[grounded], track.turns[grounded, :, 2]
            heights = sagging.sole_heights(build, side, played[moments], *ground)
            # It may start sunk into the ground, and stays so until it comes out or first lifts.
            sunk = min(heights[0], 0) * (track.since[grounded] > 8) * (moments[0] == 0)
            sunk = sunk * (1 - self._feet[side].emerged[moments // 2])
            lifts[side] = sagging.lifts_for(build, self.keys, moments, sunk - heights)
        return lifts

    @cached_property
    def _upper(self) -> UpperBody:
        return UpperBody(self.carriage)

    @cached_property
    def _calm(self) -> AvoidanceOffsets:
        return AvoidanceOffsets.none(self.keys)

    @cached_property
    def _start(self) -> tuple[Linkage, Floats]:
        """The skeleton with its pelvis at the origin, and its channels on the key before the start and on that."""
        initial_stance = self.initial_stance
        stance, channels = loosen(
            self.walker.build.body.skeleton,
            np.array(
                [
                    initial_stance.frames,
                    initial_stance.frames if initial_stance.previous is None else initial_stance.previous,
                ]
            ),
        )
        mounts = stance.linkage.mounts.copy()
        mounts[0], channels[:, : ANGLES + 3] = np.eye(4)[:3], 0
        return stance.linkage._replace(mounts=mounts), channels[::-1]

    def _above(self, channels: Floats) -> Floats:
        return pose(self._start[0], channels)

    @cached_property
    def _couplings(self) -> tuple[Floats, Floats]:
        matrix, offset = couplings(self.walker.build.body.skeleton)
        offset[ANGLES + 3 * (np.array(THIGHS) + 1)] = BENT
        return matrix, offset

    def _channels(self, keys: Ints, reactions: AvoidanceOffsets) -> Floats:
        return self._upper.postures(keys, reactions) @ self._couplings[0] + self._couplings[1]

    @cached_property
    def _channel_offsets(self) -> tuple[Floats, Floats]:
        ours, (before, now) = self._channels(np.arange(2), self._calm), self._start[1]
        rates = (now - before - ours[1] + ours[0]) / self.interval
        rates[: ANGLES + 3 * UPPER_BODY] = 0
        return now - ours[0], rates

    def _lead_in(self, keys: Ints, offset: Floats, rate: Floats) -> Floats:
        """What is added so that a signal begins with another value and rate."""
        times = self.carriage.times
        return np.outer(1 - minimum_jerk(times[keys] / self.blend), offset) + np.outer(carried_on(times)[keys], rate)

    @cached_property
    def _turn_offsets(self) -> tuple[Floats, Floats]:
        ours, now = pelvis_turns(*self._upper.pelvis(np.arange(2), np.zeros(2))), self.initial_stance.frames[0, :, :3]
        before = now if self.initial_stance.previous is None else self.initial_stance.previous[0, :, :3]
        rate = rotations.to_vector(before.T @ now) - rotations.to_vector(ours[0].T @ ours[1])
        return rotations.to_vector(ours[0].T @ now), rate / self.interval

    def _turns(self, keys: Ints, duck: Floats) -> Floats:
        return pelvis_turns(*self._upper.pelvis(keys, duck)) @ rotations.from_vector(
            self._lead_in(keys, *self._turn_offsets)
        )

    @cached_property
    def _heights(self) -> Floats:
        turns, offsets = self._turns(np.arange(self.keys), self._calm.duck), self._start[0].mounts[list(THIGHS), :, 3]
        legs = self.initial_stance.frames[[whole_leg(foot) for foot in FEET]]
        return self.carriage.heights(offsets @ transposed(turns), np.column_stack(hinge_terms(legs)[:2]))

    @cached_property
    def _feet(self) -> list[GroundedFoot]:
        return [
            led_in(self.walker, self.initial_stance, self.prints, side, track, self.interval)
            for side, track in enumerate(self.carriage.feet)
        ]


def settling_keys(walker: Walker, interval: float) -> int:
    return max(round(SETTLING * walker.tempo / interval), 2)
