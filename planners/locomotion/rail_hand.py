"""Lay a walker's free hand on the rail beside a stair. It rests there as a foot lands, and slides on in each step."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np
from scipy.ndimage import gaussian_filter1d

from ..arrays import Floats, runs
from ..body.arm_ik import put_hand
from ..body.contacts import Anchor, Contact
from ..body.skeleton import MIRRORS
from ..geometry import queries, rotations
from ..geometry.rotations import Z, length, transposed, unit
from ..geometry.yaws import left_of
from ..motion.motion import Motion
from ..motion.timing import minimum_jerk
from ..motion.verify import first_collision
from ..navigation.route import Route
from ..progress import Progress
from .rails import Rail, find_rails
from .synthesis import MAX_WALKING_ACCELERATION, Walk, accelerations, first_collision_if_stiff

LEADS = np.linspace(0.5, -0.1, 13)  # metres in an adult by which the hand may be ahead of the pelvis (tuned)
EASY_EXTENSION = 0.7  # share of its reach at which the arm is at ease (tuned)
EASY_LEAD = 0.3  # share of that reach by which the wrist is then at least ahead of the shoulder (tuned)
LONG_ENOUGH = 0.8  # share of the longest hold that an easier one must last (tuned)
MAX_EXTENSION = 0.97  # share of its length to which the arm is stretched (tuned)
END_MARGINS = 0.1, 0.25, 0.45  # metres in an adult that are left out at each end of a hold, tried in turn (tuned)
MIN_HOLD_TIME = 0.8  # seconds in an adult; for less, the hand is not raised (tuned)
EASE_TIME = 0.75  # seconds in an adult in which the hand comes to the rail, or leaves it (tuned)
RISING_SHARE = 0.62  # share of that time in which it rises to the top of its arch (tuned)
# Metres in an adult by which that arch goes up and toward the body, tried in turn (tuned).
ARCHES = (0.03, 0.0), (0.06, 0.0), (0.06, 0.04), (0.1, 0.03)
ARCH_GAP = 0.012  # metres in an adult that the hand keeps from the scenery at the top of the arch (tuned)
ARCH_COST = 0.02  # metres of that gap which a metre of arch must gain (tuned)
ELBOW_FLARES = np.array([-0.55, -0.15, 0.25])  # radians by which the elbow may be turned out and up (tuned)
FLARE_COST = 0.15  # radians of the wrist's bend that a radian of that must save (tuned)
RESTING_SHARE = 0.4  # share of each step for which the hand stays where it is (tuned)
FINGER_YAWS = np.radians((-5, 15, 32, 50))  # by which the fingers may point outward, to curl over the rail (tuned)
WRIST_LIFTS = np.radians((4, 11))  # of the hand off the rail, going down and going up, to ease the wrist (tuned)
YAW_COST = 0.015  # metres in an adult of height over the rail that a radian of that yaw must save (tuned)
PALM_SHIFTS = np.linspace(-0.03, 0.03, 5)  # metres in an adult to the side of the rail's top (tuned)
SHIFT_COST = 0.5  # metres of height that a metre of that shift must save (tuned)
PALM_HEIGHTS = np.linspace(0.11, 0.0, 28)  # metres in an adult over the rail, through which the hand is lowered
GRASP_STATIONS = np.array([0.2, 0.45, 0.8])  # shares of the rail at which that is tried; most of them decide
PALM_ALONG = 0.07  # metres in an adult from the wrist to the middle of the palm (tuned)
MAX_GRAZE = 0.006  # metres in an adult; whatever is further in the hand's way, such as a post, ends the hold (tuned)
SLIDING_GAP = 0.002  # metres in an adult that are left between the hand's spheres and the rail (tuned)


def with_hand_on_rails(walk: Walk, progress: Progress) -> Walk:
    """Return a walk in which a hand holds each rail that it can. Where that collides, the walk stays as it is."""
    start = walk.start
    if start.walker.runs_at(walk.speed):
        return walk
    track = Route(walk.travel[start.prelude :, :, 3], start.initial_stance.yaw, np.zeros(0, int))
    for rail in find_rails(start.planning_scene.world.static, start.walker, track):
        hold = _RailHold(walk, rail, np.pad(track.arc_lengths, (start.prelude, 0)))
        motions = (hold.motion(margin * start.space.size, progress) for margin in END_MARGINS)
        walk = replace(walk, motion=next(filter(None, motions), walk.motion))
    return walk


@dataclass(frozen=True, eq=False)
class _RailHold:
    """One hand's hold on one rail during a walk."""

    walk: Walk
    rail: Rail
    progressed: Floats  # (keys,) the arc length that the walker has come, as in `Rail.abreast`

    def motion(self, margin: float, progress: Progress) -> Motion | None:
        """Return the verified motion with the hand on the rail, but for some metres at each end. None if it fails."""
        start, motion = self.walk.start, self.walk.motion
        skeleton, time_scale = start.space.body.skeleton, start.walker.time_scale
        ease = max(round(EASE_TIME * time_scale / motion.interval), 2)
        if (found := self._longest_hold(margin, ease)) is None:
            return None
        first, last, held = found
        keys = np.arange(first - ease, last + ease + 1)
        joint = skeleton.index[f"hand.{self.rail.side}"]
        shares = np.minimum(1 + np.minimum(keys - first, last - keys) / ease, 1)
        free, hands, shoulders = (
            motion.frames[keys, joint],
            self._seated(held[keys]),
            self._shoulders[keys],
        )
        for end, key in ((keys < first, first), (keys > last, last)):
            heading = float(np.interp(self.progressed[key], self.rail.abreast, self.rail.line.yaws))
            hands[end] = self._eased(free[end], hands[end], shares[end], heading)
        lines = hands[..., 3] - shoulders
        most = np.maximum(self._reach, length(free[..., 3] - shoulders))
        hands[..., 3] = shoulders + lines * np.where(shares < 1, np.minimum(most / length(lines), 1), 1)[:, None]
        world = start.planning_scene.world.after(int(keys[0]) - start.prelude)
        contact = Contact(joint, first, last, Anchor(name=self.rail.name), hands[shares == 1])
        for posed in self._arms(motion.frames[keys], hands, minimum_jerk(shares)):
            frames = motion.frames.copy()
            frames[keys] = posed
            holding = replace(motion, frames=frames, contacts=(*motion.contacts, contact))
            part = holding.part(int(keys[0]), int(keys[-1]))
            arm = accelerations(posed[..., 3][:, joint - 2 : joint + 1], motion.interval, time_scale)
            checks = (
                check(start.space, world, part, progress) for check in (first_collision, first_collision_if_stiff)
            )
            if arm.max() < MAX_WALKING_ACCELERATION and not any(checks):
                return holding
        return None

    def _arms(self, frames: Floats, hands: Floats, weights: Floats) -> list[Floats]:
        """Return some poses with the hand at some frames, for each place of the elbow. The easiest comes first."""
        skeleton, side = self.walk.start.space.body.skeleton, self.rail.side
        options = [put_hand(skeleton, frames, side, hands, flare * weights) for flare in ELBOW_FLARES]
        forearms = np.array([option[:, skeleton.index[f"forearm.{side}"], :, 2] for option in options])
        bends = np.average(rotations.angle_between(forearms, hands[..., 2]), axis=1, weights=weights)
        return [options[index] for index in np.argsort(bends + FLARE_COST * ELBOW_FLARES, kind="stable")]

    @cached_property
    def _shoulders(self) -> Floats:
        """The (keys, 3) position of the arm's shoulder."""
        return self.walk.motion.frames[
            :, self.walk.start.space.body.skeleton.index[f"upper_arm.{self.rail.side}"], :, 3
        ]

    @cached_property
    def _reach(self) -> float:
        """The metres from the shoulder beyond which the wrist does not go."""
        skeleton = self.walk.start.space.body.skeleton
        upper, lower, hand = (f"{part}.{self.rail.side}" for part in ("upper_arm", "forearm", "hand"))
        return MAX_EXTENSION * (skeleton.span(upper, lower) + skeleton.span(lower, hand))

    @cached_property
    def _stepwise(self) -> Floats:
        """The arc length that the walker has come on each key, as if it rested and then caught up in each step."""
        keys = np.arange(len(self.progressed))
        lands = self.walk.start.prelude + self.walk.footprints.lands[1:]
        steps = np.interp(keys, lands, np.arange(len(lands)))
        steps = np.floor(steps) + minimum_jerk((steps % 1 - RESTING_SHARE) / (1 - RESTING_SHARE)) + RESTING_SHARE / 2
        return np.interp(np.interp(steps, np.arange(len(lands)), lands), keys, self.progressed)

    def _longest_hold(self, margin: float, ease: int) -> tuple[int, int, Floats] | None:
        """Return the first and the last key of the hold, and the hand's frames on all keys. None if it is too brief.

        Of the holds that are about as long as any, it is the easiest for the arm.
        """
        start, rail = self.walk.start, self.rail
        if self._grasp is None:
            return None
        keys = np.arange(len(self.progressed))
        stations = rail.line.arc_lengths
        is_barred = (
            self._gaps(rotations.compose(self._rail_frames(stations), self._grasp)) < -MAX_GRAZE * start.space.size
        )
        stops = np.append(stations[is_barred], stations[[0, -1]])
        options = []
        for lead in LEADS * start.space.size:
            along = np.interp(abreast := self._stepwise + lead, rail.abreast, rail.line.arc_lengths)
            along += abreast - abreast.clip(*rail.abreast[[0, -1]])
            hands = rotations.compose(self._rail_frames(along), self._grasp)
            holds = (along > 0) & (along < stations[-1]) & (np.abs(along[:, None] - stops).min(axis=1) > margin)
            holds &= (keys > start.prelude + ease) & (keys < keys[-1] - ease)
            holds &= length(hands[..., 3] - self._shoulders) < self._reach
            options += [(first, last, hands) for first, last in runs(holds)]
        longest = max((last - first for first, last, _ in options), default=0)
        if longest * self.walk.motion.interval < MIN_HOLD_TIME * start.walker.time_scale:
            return None
        long_enough = [option for option in options if option[1] - option[0] > LONG_ENOUGH * longest]
        first, last, hands = min(long_enough, key=lambda option: self._strain(*option))
        return int(first), int(last), hands

    def _strain(self, first: int, last: int, hands: Floats) -> float:
        """Return the metres by which a hold is off an easy extension of the arm, or not far enough in front."""
        lines = (hands[..., 3] - self._shoulders)[first : last + 1]
        ahead = -(lines * self.walk.travel[first : last + 1, :, 1]).sum(axis=1)
        behind = np.maximum(EASY_LEAD * self._reach - ahead, 0)
        return float((np.abs(length(lines) - EASY_EXTENSION * self._reach) + 2 * behind).mean())

    def _rail_frames(self, along: Floats) -> Floats:
        """Return frames on the rail's top at some of its arc lengths, with the axes of a hand that lies along it."""
        line, span = self.rail.line, PALM_ALONG * self.walk.start.space.size
        behind, ahead = (line.at(along.clip(span, line.length - span) + shift)[0] for shift in (-span, span))
        forward = unit(ahead - behind)
        x = -MIRRORS[self.rail.side] * unit(rotations.reject(np.broadcast_to(Z, forward.shape), forward))
        return rotations.frame(np.stack([x, rotations.cross(forward, x), forward], axis=-1), line.at(along)[0])

    @cached_property
    def _grasp(self) -> Floats | None:
        """The hand's frame in the rail's that lets the palm come lowest from above. None if none fits."""
        size, mirror = self.walk.start.space.size, MIRRORS[self.rail.side]
        yaws, shifts = np.array(list(product(FINGER_YAWS, PALM_SHIFTS))).T
        turns = rotations.from_vector(np.outer(-yaws, (1, 0, 0)))
        climbs = self.rail.points[-1, 2] > self.rail.points[0, 2]
        turns = turns @ rotations.from_vector(np.array([0, mirror * WRIST_LIFTS[int(climbs)], 0]))
        places = np.outer(shifts, (0, 1, 0)) - PALM_ALONG * turns[..., 2]
        places = size * (places[:, None] - np.outer(PALM_HEIGHTS, (mirror, 0, 0)))
        grasps = rotations.frame(np.repeat(turns[:, None], len(PALM_HEIGHTS), axis=1), places)
        stations = self._rail_frames(GRASP_STATIONS * self.rail.line.length)
        gaps = np.median([self._gaps(rotations.compose(at, grasps.reshape(-1, 3, 4))) for at in stations], axis=0)
        gaps = gaps.reshape(len(yaws), -1)
        lowest = np.cumprod(gaps > SLIDING_GAP * size, axis=1).sum(axis=1) - 1
        costs = np.where(
            lowest < 0, np.inf, PALM_HEIGHTS[lowest] + YAW_COST * np.abs(yaws) + SHIFT_COST * np.abs(shifts)
        )
        return grasps[costs.argmin(), lowest[costs.argmin()]] if np.isfinite(costs.min()) else None

    def _gaps(self, hands: Floats) -> Floats:
        """Return the metres between the scenery and the spheres of the hand, at some (n, 3, 4) frames."""
        start = self.walk.start
        body, pose = start.space.body, self.walk.motion.frames[-1]
        joints = body.skeleton.hand_joints(self.rail.side)
        own = np.isin(body.shapes.joints, joints)
        spheres = body.shapes.spheres[own]
        centres = rotations.transform(pose[body.shapes.joints[own]], spheres[:, :3])
        centres = rotations.transform(hands[:, None], rotations.transform(rotations.inverse(pose[joints[0]]), centres))
        within = spheres[:, 3].max(initial=0) + 10 * SLIDING_GAP * start.space.size
        distances = queries.nearest(start.planning_scene.world.static.tree, centres, within).distance
        return np.asarray(
            (np.minimum(distances.reshape(len(hands), -1), within) - spheres[:, 3]).min(axis=1, initial=1)
        )

    def _seated(self, hands: Floats) -> Floats:
        """Return the hand's frames along the rail, raised wherever the rail would graze it."""
        hands, gap = hands.copy(), SLIDING_GAP * self.walk.start.space.size
        for _ in range(3):
            lacking = np.maximum(gap - self._gaps(hands), 0)
            hands[..., 3] -= MIRRORS[self.rail.side] * 1.5 * gaussian_filter1d(lacking, 1.0)[:, None] * hands[..., 0]
        return hands

    def _eased(self, free: Floats, held: Floats, shares: Floats, heading: float) -> Floats:
        """Return frames that lead from a swinging hand's to those on the rail, as some shares go from 0 to 1.

        The hand first rises beside the body and turns, and then comes over the rail and down, in the lowest free arch.
        `heading` is the yaw of the rail there.
        """
        size = self.walk.start.space.size
        early, late = minimum_jerk(shares / RISING_SHARE)[:, None], minimum_jerk((shares - 0.35) / 0.65)[:, None]
        turns = rotations.to_vector(transposed(free[..., :3]) @ held[..., :3])
        turns = free[..., :3] @ rotations.from_vector(early * turns)
        moves = (held - free)[..., 3]
        outward = MIRRORS[self.rail.side] * left_of(np.array(heading))
        aside = outward * (moves * outward).sum(axis=1, keepdims=True)
        places = free[..., 3] + early * (moves - aside) + late * aside
        arch = minimum_jerk(np.interp(shares, (0, RISING_SHARE, 1), (0, 1, 0)))[:, None]
        options = [
            rotations.frame(turns, places + size * arch * (lift * Z - inward * outward)) for lift, inward in ARCHES
        ]
        lacking = [np.maximum(ARCH_GAP * size * arch[:, 0] - self._gaps(hands), 0).max() for hands in options]
        return options[int(np.argmin(lacking + ARCH_COST * size * length(np.array(ARCHES))))]
