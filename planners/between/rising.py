"""Get up from a seat, a squat or a knee as people do, or get down, where the animator's interpolation is off balance.

The trunk leans first, until the mass is nearly over the feet. Then the pelvis rises, and stays where the mass needs it.
Getting down is the same backwards, so *phase* runs from 0 in the low pose to 1 in the high one. The timing and the
leans are those of the rises and descents in CMU's takes 143_18, 113_15, 14_31, 14_32, 13_05 and 75_19.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.ndimage import gaussian_filter1d, maximum_filter1d

from ..arrays import Floats
from ..body.arm_ik import put_hand
from ..body.balance import Balance
from ..body.contacts import PELVIS, Contact
from ..body.coordinates import couplings, table
from ..body.crouch import LEAN_SPREAD, PELVIS_SHARES, SPINE_SHARES
from ..body.kinematics import THIGHS, TOES
from ..body.manner import Manner
from ..body.roles import ARM, SIDES
from ..body.skeleton import Skeleton
from ..body.space import build_space
from ..body.stance import FEET, whole_leg
from ..editing.ducking import HEAD_SHARE, with_heel_lifted
from ..editing.dynamics_check import DIRECTIONS
from ..editing.footfalls import SoleTrack, sole_points
from ..editing.motion_in_scene import MotionInScene
from ..editing.offset_layer import OffsetLayer
from ..geometry import rotations
from ..geometry.rotations import Z, angle_between, length, reject, transposed, unit
from ..manipulation.planning_scene import PlanningScene
from ..motion.contact_ik import with_contacts_met
from ..motion.motion import Motion
from ..motion.timing import SpeedProfile, minimum_jerk
from ..repeatable import arctan2
from .footwork import Footwork, completion_of, foot_targets, interpolated, solver_between, with_feet_at

LEAST_RISE = 0.15  # metres in an adult between the pelvis' two heights, from which a motion is a rise (tuned)
FULL_TIME = 0.9  # seconds in an adult that a rise needs for its whole lean; a quicker one leans less (tuned)
LEAST_VIGOUR = 0.3  # the share of the lean under which that is not worth it (tuned)
OWN_LEAN = np.radians(15)  # more than in either pose, from which the animator has seen to the lean (tuned)
CARRIED_SHARE = 0.25  # of the height, up to which momentum may carry a mass that is still behind the heels
MAX_OVERHANG = 0.02  # metres in an adult by which the mass may then be outside the soles (tuned)
STEP_GRACE = 0.15  # seconds before a foot lands or after it leaves, in which it counts as support (tuned)
HOLDING_DRIFT = 0.04  # metres in an adult; a hand that moves less between the poses holds on to something (tuned)
KNEELING_HEIGHT = 0.13  # metres in an adult above the soles, under which a knee is on the ground (tuned)
LIFT_OFF = 0.26  # the phase at which a pelvis begins to leave its support
LEAN_PEAKS = 0.48, 0.54  # the phase at which the lean is greatest in getting up, and in getting down
ASCENT = SpeedProfile(2.6, 3.0)  # of the pelvis' height from then on
LEANING = SpeedProfile(2.6, 2.4)  # of the lean, from either end to its peak
USUAL_LEANS = np.radians([39, 52])  # the range of that peak from a seat, before the seed spreads it
PELVIS_SHARE, SPINE_SHARE = PELVIS_SHARES[0], SPINE_SHARES[0]  # the back is as straight as in a plain lean
LEAN_LEVER = 0.2  # metres in an adult that the mass moves for the sine of the lean (from the segments' masses)
SETTLING = 0.1  # the phase after that peak by which the mass is where it should be (tuned)
SHIFT_GAIN = 0.7  # metres that the pelvis shifts in one pass for each metre by which the mass is off (tuned)
LIGHT_FOOT = 0.3  # the weight on a foot that swings or is on its toes, against that on a flat one (tuned)
ON_TOES = np.radians(30)  # the pitch from which a foot is on its toes (tuned)
WEIGHT_SHIFT_TIME = 0.12  # seconds in an adult over which the weight goes from foot to foot (tuned)
EARLY_STEPS = 0.0, 0.36  # the phases between which a sitter draws the feet in (tuned)
LATE_STEPS = 0.52, 1.0  # the phases between which any other steps are taken (tuned)
DRAWN_IN = 0.08  # metres in an adult by which feet that are set before the rise may end further from the seat (tuned)
SEAT_RADIUS = 0.22  # metres in an adult round the hips, within which the seat is taken to lie (tuned)
ROCKING_GAP = 0.004  # metres in an adult that the skin gains from the seat as the pelvis rocks (tuned)
RESTING_HAND = 0.17  # metres in an adult from a thigh's bone, within which a wrist rests on it (tuned)
GLIDING_GAP = 0.012  # metres in an adult that it lifts to slide, since a thigh is not straight (tuned)
PUSH_END = 0.5  # the phase at which such a hand leaves (tuned)
PUSH_PLACE = 0.7  # the share of the thigh's length to which its wrist slides (tuned)
ELBOW_FLARE = 0.3  # radians by which the elbows swing out past the trunk, for each radian of lean (tuned)
ARM_SHARES = np.array([0.7, 0.7, 0.25])  # of its shoulder's move along each axis, that a free hand follows (tuned)


@dataclass(frozen=True, eq=False)
class Rise:
    """A motion between a low pose and a high one, which needs the trunk's help to stay on its feet."""

    balance: Balance
    manner: Manner
    low: int  # the low pose's key: 0 in getting up, and -1 in getting down
    is_seated: bool
    is_supported: bool  # a seat or a knee bears weight in the low pose
    vigour: float  # the share of the lean that there is time and room for

    @classmethod
    def of(cls, scene: PlanningScene, footwork: Footwork, seed: int) -> "Rise | None":
        """Return the rise in a motion whose feet are right already, or None if it is none or keeps its balance."""
        motion, skeleton = footwork.motion, scene.body.skeleton
        ends, size = motion.frames[[0, -1], :, :, 3], skeleton.size
        heights = ends[:, PELVIS, 2] - ends[:, TOES, 2].min(axis=1)
        holds_on = length(np.diff(ends[:, skeleton.named("hand")], axis=0)).min() < HOLDING_DRIFT * size
        if np.ptp(heights) < LEAST_RISE * size or holds_on or not footwork.planted + footwork.stepping:
            return None
        leans, vigour = _leans_of(skeleton, motion.frames), min((motion.duration / FULL_TIME) ** 2 / size, 1.0)
        if leans.max() > leans[[0, -1]].max() + OWN_LEAN or vigour < LEAST_VIGOUR:
            return None
        low = -int(heights.argmin())
        space = build_space(scene.body, scene.limits, motion.frames[low], scene.world.at(-low * motion.duration).tree)
        points = [sole_points(scene.body, motion.frames, foot) for foot in FEET]
        stands = maximum_filter1d(footwork.stands, 1 + 2 * round(STEP_GRACE / motion.interval), axis=0)
        extents = np.where(stands.T[..., None], [(own[..., :2] @ DIRECTIONS.T).max(axis=1) for own in points], -np.inf)
        overhang = (space.balance.centre(motion.frames) @ DIRECTIONS.T - extents.max(axis=0)).max(axis=1)
        is_up = motion.frames[:, PELVIS, 2, 3] > ends[low, PELVIS, 2] + CARRIED_SHARE * np.ptp(heights)
        if overhang[is_up].max(initial=0) < max(overhang[-1 - low], 0) + MAX_OVERHANG * size:
            return None
        knee = ends[low, skeleton.named("shin"), 2].min() - min(own[low, :, 2].min() for own in points)
        is_supported = space.is_seated or bool(knee < KNEELING_HEIGHT * size)
        return cls(space.balance, Manner(seed=seed), low, space.is_seated, is_supported, vigour)

    def footwork(self, soles: list[SoleTrack], motion: Motion, keys: Mapping[int, list[int]]) -> Footwork:
        """Return the motion with its lean, its balance and its footwork. The arguments are as for `plan_footwork`."""
        return _RiseMotion(self, soles, motion, keys).planned()


@dataclass(frozen=True, eq=False)
class _RiseMotion:
    """The curves of one rise over the keys of a motion."""

    rise: Rise
    soles: list[SoleTrack]
    motion: Motion
    leg_keys: Mapping[int, list[int]]

    @property
    def scene(self) -> MotionInScene:
        return self.soles[0].motion

    @cached_property
    def phases(self) -> Floats:
        """Return each key's phase. A pose that the animator holds at either end is held as long."""
        keys, completion = np.arange(len(self.motion.frames)), completion_of(self.motion.frames)
        shares = np.interp(keys, (keys[completion < 1e-4][-1], keys[completion > 1 - 1e-4][0]), (0, 1))
        return 1 - shares if self.rise.low else shares

    @cached_property
    def ascent(self) -> Floats:
        """Return the share of its height that the pelvis has gained on each key."""
        lift_off = LIFT_OFF * self.rise.is_supported
        return ASCENT.covered((self.phases - lift_off) / (1 - lift_off))

    @property
    def peak(self) -> float:
        return LEAN_PEAKS[self.rise.low] if self.rise.is_supported else LEAN_PEAKS[self.rise.low] - LIFT_OFF / 2

    def planned(self) -> Footwork:
        """Return the whole motion. The mass moves with the legs and the arms too, so it is placed in two passes."""
        given, size, low = self.motion.frames, self.scene.size, self.rise.low
        progress = 1 - self.ascent if low else self.ascent
        footwork, targets = foot_targets(self.soles, self.motion, self.leg_keys, progress, self._step_window())
        for foot, toe in zip(FEET, TOES, strict=True):
            if foot in footwork.planted + footwork.stepping:  # the toes keep time with their foot
                targets[toe] = interpolated(given[[0, -1], toe], np.zeros(3), _shares_of(targets[foot]))
        solver, centre = solver_between(len(given), size, self.motion.interval), self.rise.balance.centre
        wanted = self._wanted_centres(footwork, targets)

        frames, places = given.copy(), given[:, PELVIS, :, 3]
        above = places[-1 - low] + np.pad(wanted - wanted[-1 - low], ((0, 0), (0, 1)))
        frames[..., 3] += (places[low] + self.ascent[:, None] * (above - places[low]) - places)[:, None]
        upright = solver.solved(frames, targets)
        leans = self._leans(upright, wanted - centre(upright))
        frames = self._with_arms(frames, self._with_lean(frames, leans), leans)
        lift_off = LIFT_OFF * self.rise.is_supported
        firmness = minimum_jerk((self.phases - lift_off) / (self.peak + SETTLING - lift_off)) * self.rise.vigour
        firmness *= minimum_jerk((1 - self.phases) / (2 * SETTLING))
        for _ in range(2):
            misses = gaussian_filter1d(wanted - centre(solver.solved(frames, targets)), len(given) / 40, axis=0)
            frames[..., :2, 3] += SHIFT_GAIN * (firmness[:, None] * misses)[:, None]
        if self.rise.is_seated:
            lifts = solver.carried(np.zeros(0, int), 0, 0, least=self._sinkage(solver.solved(frames, targets)))
            frames[..., 2, 3] += lifts[:, None]
        frames[solver.fixed] = given[solver.fixed]
        frames = with_feet_at(frames, targets, size, self.motion.interval)
        for side, foot in zip(SIDES, FEET, strict=True):
            legs = frames[:, whole_leg(foot)]
            most_bent = legs[[0, -1]][angle_between(-legs[[0, -1], 1, :, 2], legs[[0, -1], 2, :, 2]).argmax()]
            frames[:, whole_leg(foot)] = with_heel_lifted(self.scene.body, side, most_bent[None], legs)
        easing = (0.95 - PUSH_END) * np.count_nonzero(self.phases % 1)
        frames = with_contacts_met(self.scene.body.skeleton, frames, self._pushing_hands(), easing=easing)
        frames[solver.fixed] = given[solver.fixed]
        return replace(footwork, motion=replace(self.motion, frames=frames))

    def _step_window(self) -> tuple[int, int]:
        """Return the keys between which the feet may step: before the weight comes on them, or near the top."""
        low, high = self.motion.frames[[self.rise.low, -1 - self.rise.low], :, :2, 3]
        before, after = (length(pose[FEET] - low[PELVIS]) for pose in (low, high))
        is_early = self.rise.is_seated and (after - before).max() < DRAWN_IN * self.scene.size
        keys = [int(np.abs(self.phases - phase).argmin()) for phase in (EARLY_STEPS if is_early else LATE_STEPS)]
        return min(keys), max(keys)

    def _wanted_centres(self, footwork: Footwork, targets: Mapping[int, Floats]) -> Floats:
        """Return the (keys, 2) places for the mass: over the feet that bear it, as it is in the high pose."""
        feet = np.stack([targets[foot] for foot in FEET], axis=1)
        is_free = [foot not in footwork.planted + footwork.stepping for foot in FEET]
        is_up = np.where(is_free, ~np.column_stack([sole.is_on_ground for sole in self.soles]), ~footwork.stands)
        lightness = np.maximum(minimum_jerk(angle_between(feet[..., 2], Z) / ON_TOES), is_up)
        weights = 1 - (1 - LIGHT_FOOT) * lightness
        centres = (feet[..., :2, 3] * weights[..., None]).sum(axis=1) / weights.sum(axis=1, keepdims=True)
        centres = gaussian_filter1d(centres, self.scene.keys_in(WEIGHT_SHIFT_TIME), axis=0, mode="nearest")
        high = -1 - self.rise.low
        return centres + self.rise.balance.centre(self.motion.frames[high]) - centres[high]

    def _leans(self, frames: Floats, misses: Floats) -> Floats:
        """Return the radians of lean to add on each key, so that at their peak they bring the mass over the feet."""
        rise, key, skeleton = self.rise, int(np.abs(self.phases - self.peak).argmin()), self.scene.body.skeleton
        own, ahead = float(_leans_of(skeleton, frames)[key]), _ahead_of(frames)[key]
        sine = np.clip(np.sin(own) + misses[key] @ ahead[:2] / (LEAN_LEVER * skeleton.size), -1, 0.99)
        peak = np.clip(arctan2(sine, np.sqrt(1 - sine**2)), USUAL_LEANS[0] * rise.is_seated, USUAL_LEANS[1])
        peak += np.radians(LEAN_SPREAD) * rise.manner.habit("lean")
        bell = LEANING.covered(np.minimum(self.phases / self.peak, (1 - self.phases) / (1 - self.peak)))
        return rise.vigour * max(float(peak) - own, 0) * bell

    def _with_lean(self, frames: Floats, leans: Floats) -> Floats:
        """Return the frames with the pelvis rocked over its hips, the spine curved and the head raised against it."""
        layer = OffsetLayer.of(replace(self.scene, frames=frames), np.arange(len(frames)), ["spine", "head"])
        bend = table({"spine_lean": SPINE_SHARE, "head_nod": HEAD_SHARE - PELVIS_SHARE - SPINE_SHARE})
        bend = bend @ couplings(self.scene.body.skeleton)[0] @ np.linalg.pinv(layer.matrix)
        bent = layer.applied(np.clip(np.outer(leans, bend), *layer.bounds))
        turns = rotations.from_vector(PELVIS_SHARE * leans[:, None] * rotations.cross(Z, _ahead_of(frames)))
        hips = frames[..., 3][:, THIGHS].mean(axis=1)
        rocked = rotations.compose(rotations.about(turns, hips)[:, None], bent)
        for leg in map(whole_leg, FEET):
            legs = frames[:, leg]
            legs[..., 3] += (rocked - frames)[:, leg[0], None, :, 3]
            rocked[:, leg] = legs
        return rocked

    def _sinkage(self, frames: Floats) -> Floats:
        """Return the metres by which the pelvis must rise on each key, for its skin and spheres to clear the seat."""
        body, low, radius = self.scene.body, self.rise.low, SEAT_RADIUS * self.scene.size
        hips, own = frames[low, THIGHS, :2, 3].mean(axis=0), np.isin(body.shapes.joints, (PELVIS, *THIGHS))
        skin = body.skin(frames, np.flatnonzero(np.isin(body.probe_joints, (PELVIS, *THIGHS))))
        level = skin[low, length(skin[low, :, :2] - hips) < radius / 2, 2].min(initial=frames[low, PELVIS, 2, 3])
        centres = rotations.transform(frames[:, body.shapes.joints[own]], body.shapes.spheres[own, :3])
        points = np.concatenate([skin, centres - body.shapes.spheres[own, 3:4] * Z], axis=1)
        sunk = np.minimum(points[low, :, 2], level) - points[..., 2]
        sunk[length(points[..., :2] - hips) > radius] = -np.inf
        return sunk.max(axis=1, initial=-np.inf) + ROCKING_GAP * self.scene.size * minimum_jerk(self.phases / LIFT_OFF)

    def _with_arms(self, upright: Floats, frames: Floats, leans: Floats) -> Floats:
        """Return leaning frames whose arms swing ahead, instead of tipping back with the chest as they were upright."""
        skeleton = self.scene.body.skeleton
        follows = 1 - np.outer(np.tanh(2 * leans), 1 - ARM_SHARES)  # fully at first, or a straight elbow would snap
        for side in SIDES:
            shoulder, forearm, hand = (skeleton.index[f"{part}.{side}"] for part in ARM)
            places = upright[:, hand, :, 3] + follows * (frames - upright)[:, shoulder, :, 3]
            wrist = transposed(frames[:, forearm, :, :3]) @ frames[:, hand, :, :3]
            for swivels in (
                ELBOW_FLARE * leans,
                None,
            ):  # the hand turns with the forearm, whose direction the first pass finds
                wanted = rotations.frame(frames[:, forearm, :, :3] @ wrist, places)
                frames = put_hand(skeleton, frames, side, wanted, swivels)
        return frames

    def _pushing_hands(self) -> list[Contact]:
        """Return a contact for each hand that rests on a thigh in the low pose. It slides to the knee, and pushes."""
        skeleton, pose = self.scene.body.skeleton, self.motion.frames[self.rise.low]
        keys, found = np.flatnonzero(self.phases <= PUSH_END), []
        for hand, thigh in zip(skeleton.named("hand"), THIGHS, strict=True):
            contact = Contact.as_posed(pose, hand, int(keys[0]), int(keys[-1]), on=thigh)
            place = rotations.compose(rotations.inverse(pose[thigh]), pose[hand])
            span, wrist = length(pose[thigh + 1, :, 3] - pose[thigh, :, 3]), place[:, 3]
            if wrist[1] < -abs(wrist[0]) and wrist[2] < span and length(wrist[:2]) < RESTING_HAND * skeleton.size:
                slides = max(PUSH_PLACE * span - wrist[2], 0) * minimum_jerk(self.phases[keys] / self.peak)
                gaps = GLIDING_GAP * skeleton.size * minimum_jerk(self.phases[keys] / LIFT_OFF * 2)
                path = wrist + np.outer(slides, Z) + np.outer(gaps, unit(wrist * (1, 1, 0)))
                found.append(replace(contact, place=rotations.frame(place[:, :3], path)))
        return found


def _ahead_of(frames: Floats) -> Floats:
    """Return the (keys, 3) level directions in which the pelvis faces."""
    return rotations.cross(unit(reject(frames[:, PELVIS, :, 0], Z)), Z)


def _leans_of(skeleton: Skeleton, frames: Floats) -> Floats:
    """Return for each key the radians by which the line from the hips to the shoulders leans forward."""
    shoulders, hips = (frames[..., 3][:, pair].mean(axis=1) for pair in (skeleton.named("upper_arm"), list(THIGHS)))
    return arctan2(((shoulders - hips) * _ahead_of(frames)).sum(axis=1), (shoulders - hips)[:, 2])


def _shares_of(frames: Floats) -> Floats:
    """Return how far some frames have turned and moved from their first to their last, from 0 to 1."""
    before, after = (length((frames - frames[end]).reshape(len(frames), -1)) for end in (0, -1))
    return before / (before + after + 1e-12)
