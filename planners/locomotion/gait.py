"""Assemble the feet, the pelvis and the upper body into poses that begin exactly in the character's own pose."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ..arrays import Floats, Ints
from ..body.coordinates import couplings
from ..body.kinematics import ANGLES, THIGHS, TOES, UPPER_BODY, Linkage, pose
from ..body.leg_ik import hinge_terms, put_foot, swivelled
from ..body.stance import FEET, floating_stance, whole_leg
from ..geometry import rotations
from ..geometry.rotations import Z, length, transposed
from ..geometry.tree import TriangleTree
from ..geometry.yaws import ahead_of, yaw_matrix
from ..motion.contact_ik import with_contacts_met
from ..motion.timing import minimum_jerk
from ..progress import Progress
from . import sagging
from .ending import WalkEnding
from .fading import inertialised
from .feet import LONG_STANCE, FootTrackBuilder
from .foot_blend_in import GroundedFoot, blend_in_foot
from .footprints import INITIAL_FOOTPRINTS, Footprints
from .initial_stance import InitialStance
from .pelvis import PelvisBound, PelvisTrajectory, pelvis_rotations
from .upper_body import AvoidanceOffsets, UpperBody
from .walker import DUCK_SINK, SIDE_SIGNS, Walker

SEED_KNEE_BEND = 0.7  # radians of the knees from which the legs are solved, so that they never bend backward (tuned)
MIN_BLEND_TIME = 0.45  # seconds in an adult in which the start pose fades (tuned)
BLEND_TIME_PER_METRE = 0.75  # more seconds for each metre that a joint is away from the gait's pose (tuned)
MAX_BLEND_TIME = 1.1  # seconds in an adult (tuned)
SCUFF_CLEARANCE = 0.013  # metres in an adult that a foot which starts in the air stays above the ground (tuned)
DUCK_SHIFT = 0.13  # leg lengths by which the hips go back to balance a full duck (tuned)


@dataclass(frozen=True, eq=False)
class Gait:
    """The whole-body motion for some timed footprints, as a pure function of them. It is not checked for collisions."""

    tree: TriangleTree
    walker: Walker
    initial_stance: InitialStance
    footprints: Footprints
    runs: bool  # whether quick steps become a run
    interval: float  # seconds between keys
    progress: Progress
    pelvis_bound: PelvisBound | None = None
    ending: WalkEnding = field(default_factory=WalkEnding)

    @cached_property
    def keys(self) -> int:
        """The number of keys, including those in which the body settles after the last step."""
        return int(self.footprints.lands[-1]) + self.ending.settling_keys(self.walker, self.interval) + 1

    @cached_property
    def pelvis(self) -> PelvisTrajectory:
        """The pelvis' trajectory, which also holds the tracks of both feet."""
        footprints = self.footprints
        initial_stance = self.initial_stance
        keys = np.arange(self.keys)
        running = footprints.running(self.walker, self.runs, self.interval)
        starts_running = self.walker.runs_at(initial_stance.speed)
        running[:INITIAL_FOOTPRINTS] = running[min(INITIAL_FOOTPRINTS, len(footprints) - 1)] * starts_running
        swinging_foot = initial_stance.swinging_foot if len(footprints) > INITIAL_FOOTPRINTS else None
        first_pitches = initial_stance.pitches[footprints.sides[:INITIAL_FOOTPRINTS]]
        builder = FootTrackBuilder(
            self.tree,
            self.walker,
            footprints,
            running,
            first_pitches,
            swinging_foot,
            self.interval,
            self.keys,
            self.progress,
        )
        blended = np.interp(keys, np.append(footprints.lands[1:], self.keys - 1), np.append(running[1:], 0))
        unsmoothed = PelvisTrajectory(
            self.walker, (builder.track(0), builder.track(1)), initial_stance, blended, self.interval
        )
        return replace(unsmoothed, running=unsmoothed.smoothed(blended, 0.15), bound=self.pelvis_bound)

    @cached_property
    def blend_time(self) -> float:
        """The seconds until nothing is left of the start pose."""
        gait_values = self._in_pelvis_space(self._channels(np.zeros(1, int), self._no_avoidance))[0, UPPER_BODY:, :, 3]
        start_values = rotations.transform(
            rotations.inverse(self.initial_stance.frames[0]), self.initial_stance.frames[UPPER_BODY:, :, 3]
        )
        travel = float(length(gait_values - start_values).max()) / self.walker.measures.size
        wanted = self.walker.time_scale * min(MIN_BLEND_TIME + BLEND_TIME_PER_METRE * travel, MAX_BLEND_TIME)
        return min(wanted, float(self.pelvis.times[-1]))

    def poses(self, avoidance: AvoidanceOffsets, keys: Ints | None = None) -> Floats:
        """Return the (keys, joints, 3, 4) joint frames in the world with the avoidance offsets.

        They are for the given keys, or else for all.
        """
        return self._posed(avoidance, np.arange(self.keys) if keys is None else keys, self._sag_lifts)

    def _posed(self, avoidance: AvoidanceOffsets, keys: Ints, lifts: Floats) -> Floats:
        """Return the joint frames on some keys, with each foot raised by its row of the (2, all keys) `lifts`."""
        duck = avoidance.duck[keys]
        leg = self.walker.measures.leg
        pelvis = self.pelvis
        origins = pelvis.path[keys] + np.outer(self._heights[keys] - DUCK_SINK * leg * duck, Z)
        origins -= (DUCK_SHIFT * leg * duck)[:, None] * ahead_of(pelvis.heading[keys])
        offset, rate = self._channel_offsets
        first = np.zeros(1, int)
        # The start pose must fade into the pose that includes the avoidance offsets.
        if avoidance.arms[0].any():
            offset = offset + (self._channels(first, self._no_avoidance) - self._channels(first, avoidance))[0]
        channels = self._channels(keys, avoidance) + self._lead_in(keys, offset, rate)
        frames = rotations.compose(
            rotations.frame(self._pelvis_rotations(keys, duck), origins)[:, None], self._in_pelvis_space(channels)
        )
        for foot, toe, (places, bends, _), lift, sign in zip(FEET, TOES, self._feet, lifts, SIDE_SIGNS, strict=True):
            wanted = places[keys]
            wanted[:, 2, 3] += lift[keys]
            frames[:, whole_leg(foot)] = swivelled(
                put_foot(frames[:, whole_leg(foot)], wanted), -sign * np.radians(avoidance.knees[keys])
            )
            frames[:, toe, :, :3] = frames[:, foot, :, :3] @ bends[keys]
        if (body := self.walker.measures.body).loads:
            righting = minimum_jerk(pelvis.times[keys] / self.blend_time)
            for load in body.loads:
                righting = np.maximum(righting, load.least_righting(body.skeleton, frames, self.initial_stance.frames))
            frames = with_contacts_met(body.skeleton, frames, body.holds, righting=righting)
        frames[keys == 0] = self.initial_stance.frames
        return frames

    @property
    def ankles(self) -> Floats:
        """The (keys, 2, 3) positions that the ankles should have. A leg that is too short misses them."""
        return np.stack([foot.frames[..., 3] for foot in self._feet], axis=1) + self._sag_lifts.T[..., None] * Z

    def travel(self) -> Floats:
        """Return (keys, 3, 4) frames that go along the ground under the body, without its sway."""
        pelvis = self.pelvis
        starting = 1 - minimum_jerk(pelvis.times / (0.5 * self.walker.time_scale))
        steady = pelvis.smoothed(pelvis.path, 0.22)
        steady += np.maximum(starting, 1 - pelvis.fade_out)[:, None] * (pelvis.path - steady)
        return rotations.frame(yaw_matrix(pelvis.heading), steady + np.outer(pelvis.ground_height, Z))

    @cached_property
    def _sag_lifts(self) -> Floats:
        """The (2, keys) metres by which each foot is raised to stay out of the ground.

        A rolling foot sags between two linearly interpolated keys, and so does a heel whose skin partly follows the
        shin.
        """
        measures = self.walker.measures
        lifts = np.zeros((2, self.keys))
        played = sagging.on_moments(
            measures, self._posed(self._no_avoidance, np.arange(self.keys), lifts), self.interval
        )
        for side, track in enumerate(self.pelvis.feet):
            stands = np.repeat(track.weights > 0, 2)
            moments = np.flatnonzero(stands[1:] | stands[:-1])
            grounded = moments // 2 + ~stands[moments]
            ground = track.soles[grounded], track.sole_axes[grounded, :, 2]
            heights = sagging.sole_heights(measures, side, played[moments], *ground)
            # A foot may start sunk into the ground, and stays so until it comes out or first lifts.
            sunk = min(heights[0], 0) * (track.since_landing[grounded] > LONG_STANCE - 1) * (moments[0] == 0)
            sunk = sunk * (1 - self._feet[side].emerged[moments // 2])
            lifts[side] = sagging.lifts_for(measures, self.keys, moments, sunk - heights)
            if side == self.initial_stance.swinging and moments[0] > 2:
                lifts[side] = np.maximum(lifts[side], self._scuff_lifts(side, played, grounded[moments > 2][0]))
        return lifts

    def _scuff_lifts(self, side: int, played: Floats, lands: int) -> Floats:
        """Return the metres by which a foot that starts in the air is raised on each key, to keep off the ground.

        Its swing was cleared for the track, from which the foot differs until its start pose has faded.
        """
        measures, stance, moments = self.walker.measures, self.initial_stance, np.arange(2 * lands)
        ground = (np.tile(one[side], (len(moments), 1)) for one in (stance.points, stance.normals))
        heights = sagging.sole_heights(measures, side, played[moments], *ground)
        if self.pelvis.feet[side].soles[lands, 2] < stance.points[side, 2] - SCUFF_CLEARANCE * measures.size:
            return np.zeros(self.keys)
        wanted = min(heights[0], SCUFF_CLEARANCE * measures.size) * np.clip(3 - 4 * moments / len(moments), 0, 1)
        return sagging.lifts_for(measures, self.keys, moments, np.where(wanted > 0, wanted - heights, 0))

    @cached_property
    def _upper(self) -> UpperBody:
        return UpperBody(self.pelvis, self.ending)

    @cached_property
    def _no_avoidance(self) -> AvoidanceOffsets:
        return AvoidanceOffsets.none(self.keys)

    @cached_property
    def _start(self) -> tuple[Linkage, Floats]:
        """The skeleton with its pelvis at the origin, and its channels on the key before the start and on the start."""
        initial_stance = self.initial_stance
        previous = initial_stance.frames if initial_stance.previous is None else initial_stance.previous
        stance, channels = floating_stance(
            self.walker.measures.body.skeleton, np.array([initial_stance.frames, previous])
        )
        mounts = stance.linkage.mounts.copy()
        mounts[0] = np.eye(4)[:3]
        channels[:, : ANGLES + 3] = 0
        return stance.linkage._replace(mounts=mounts), channels[::-1]

    def _in_pelvis_space(self, channels: Floats) -> Floats:
        """Return the joint frames for some channels, relative to the pelvis."""
        return pose(self._start[0], channels)

    @cached_property
    def _couplings(self) -> tuple[Floats, Floats]:
        """The matrix and the offset that turn posture coordinates into channels, with the knees bent for IK."""
        matrix, offset = couplings(self.walker.measures.body.skeleton)
        offset[ANGLES + 3 * (np.array(THIGHS) + 1)] = SEED_KNEE_BEND
        return matrix, offset

    def _channels(self, keys: Ints, avoidance: AvoidanceOffsets) -> Floats:
        """Return the gait's own channels on some keys, before the start pose is blended in."""
        return self._upper.postures(keys, avoidance) @ self._couplings[0] + self._couplings[1]

    @cached_property
    def _channel_offsets(self) -> tuple[Floats, Floats]:
        """The start pose's channels minus the gait's, and the same difference of their rates."""
        gait_values = self._channels(np.arange(2), self._no_avoidance)
        before, now = self._start[1]
        rates = (now - before - gait_values[1] + gait_values[0]) / self.interval
        rates[: ANGLES + 3 * UPPER_BODY] = 0
        return now - gait_values[0], rates

    def _lead_in(self, keys: Ints, offset: Floats, rate: Floats) -> Floats:
        """Return a fading term that makes a signal begin with its value changed by `offset` and its rate by `rate`."""
        goes_on = self.initial_stance.is_stirring(self.walker.time_scale)
        return inertialised(self.pelvis.times, offset, rate, self.blend_time, goes_on)[keys]

    @cached_property
    def _rotation_offsets(self) -> tuple[Floats, Floats]:
        """The rotation vector from the gait's first pelvis to the start pose's, and the difference of their rates."""
        gait_values = pelvis_rotations(*self._upper.pelvis_angles(np.arange(2), np.zeros(2)))
        now = self.initial_stance.frames[0, :, :3]
        before = now if self.initial_stance.previous is None else self.initial_stance.previous[0, :, :3]
        rate = rotations.to_vector(before.T @ now) - rotations.to_vector(gait_values[0].T @ gait_values[1])
        return rotations.to_vector(gait_values[0].T @ now), rate / self.interval

    def _pelvis_rotations(self, keys: Ints, duck: Floats) -> Floats:
        """Return the pelvis' (keys, 3, 3) rotations in the world, blended in from the start pose."""
        lead_in = rotations.from_vector(self._lead_in(keys, *self._rotation_offsets))
        return pelvis_rotations(*self._upper.pelvis_angles(keys, duck)) @ lead_in

    @cached_property
    def _heights(self) -> Floats:
        """The pelvis' height on every key, before any ducking."""
        turns = self._pelvis_rotations(np.arange(self.keys), self._no_avoidance.duck)
        offsets = self._start[0].mounts[list(THIGHS), :, 3]
        legs = self.initial_stance.frames[[whole_leg(foot) for foot in FEET]]
        return self.pelvis.heights(offsets @ transposed(turns), np.column_stack(hinge_terms(legs)[:2]))

    @cached_property
    def _feet(self) -> list[GroundedFoot]:
        """Both feet on every key, blended in from the start pose."""
        return [
            blend_in_foot(self.walker, self.initial_stance, self.footprints, side, track, self.interval)
            for side, track in enumerate(self.pelvis.feet)
        ]
