"""Offer an offset layer as a `Space`, so that the planner which the user chose can search it.

This is a configuration-time space (Shapiro, Kallmann and Faloutsos, 2007). A configuration is the share of the
stretch's time that has passed, followed by a value for each of the layer's offsets. For the upper body that value is
the joint's own angle, so an arm that has found a way round something keeps it at whatever pace it goes.
"""

from bisect import bisect_left, bisect_right
from dataclasses import replace

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..body.coordinates import ARM_IK, Coordinates
from ..body.kinematics import UPPER_BODY
from ..body.roles import SIDES
from ..body.space import BodySpace
from ..body.stance import Stance
from ..body.tucking import TUCKED, draw_in
from ..geometry.rotations import length
from ..motion.timing import minimum_jerk
from ..repeatable import power
from ..search.space import edge_lengths
from .offset_layer import OffsetLayer

LEAST_PIECES = 12  # straight pieces by which the space follows the given motion (tuned)
PIECE_TIME = 0.1  # seconds in an adult that one of them lasts at most (tuned)
NEAR_SHARE = 0.6  # share of the samples whose time is near a blocked moment (tuned)
NEAR_TIME = 0.25  # seconds in an adult: the standard deviation of those times (tuned)
LEAST_TIME_LEVER = 0.1  # metres in an adult that the whole time counts for when the body is still (tuned)
MIN_SPREAD = 0.04  # metres in an adult of the smallest standard deviation round the given motion (tuned)
MAX_SPREAD = 0.5  # metres in an adult of the largest (tuned)
LEAST_SPREAD_LEVER = 0.4  # metres in an adult; a joint that moves less skin is not turned any further for it (tuned)
TUCKED_SHARE = 0.7  # share of the samples in which the free arms are tucked in (tuned)
DUCKING_SHARE = 0.4  # share of the samples that duck, if the arms are free too (tuned)
FOCUSED_SAMPLES = 64  # samples after which a detour counts as unusual, and gets wider ones (tuned)
CLOSE_SHARE = 0.5  # share of the samples in which a travelling body holds its arms close to itself (tuned)
TRAVEL_DISTANCE = 0.4  # metres in an adult that a travelling pelvis covers in the stretch (tuned)
GLOBAL_SHARE = 0.3  # share of the wider samples in which the arms are anywhere in their range (tuned)
MIN_TUCK = 0.5  # share of a full tuck that a tucked arm has at least, until then (tuned)
TUCK_TIME_SPREAD = 1.0  # share of the time: the standard deviation of the moment whose arm is tucked in (tuned)
TUCKED_SPREAD = 0.2  # factor on the standard deviation of a tucked sample (tuned)
TWIST_SPREAD = 0.35  # radians of the standard deviation of a tucked upper arm's twist (tuned)
DRAWN_UP = {"hip_flexion": -0.9, "knee": 1.5, "ankle": -0.1}  # radians that a leg adds as it is drawn up (tuned)
EVENNESS = (1.0, 0.6, 0.3, 0.05)  # the shares of an even pace that are tried on a path, against its own (tuned)


class OffsetSpace:
    """The `Space` of a layer's offsets over time, in which a configuration is valid if its pose is."""

    def __init__(self, layer: OffsetLayer, whole: BodySpace, is_blocked: Bools) -> None:
        """Make the space for a layer, with the scenery and the allowed contacts of the `whole` body's space.

        Most samples are drawn near the moments that `is_blocked` marks.
        """
        self.layer, self._drawn = layer, 0
        count = len(layer.keys)
        self._blocked = (np.flatnonzero(is_blocked) if is_blocked.any() else np.arange(count)) / (count - 1)
        self._seconds = (layer.last - layer.first) * layer.motion.interval / whole.size**0.5
        pieces = max(round(self._seconds / PIECE_TIME), LEAST_PIECES)
        knots = np.unique(np.linspace(0, count - 1, pieces + 1).round().astype(int))
        times = knots / (count - 1)
        self._knots, self._times = knots, times.tolist()
        self._given = layer.angles * layer.moved[UPPER_BODY:].any()
        self.start, self.goal = np.column_stack([(0, 1), self._given[[0, -1]]])
        # Within each piece a posture is an affine function of the configuration, but for a duck.
        width = len(self.start)
        rest = np.pad((layer.channels - self._given @ layer.matrix)[knots], ((0, 0), (0, width)))
        self._matrices = np.tile(
            np.hstack([np.pad(layer.matrix, ((1, 0), (0, 0))), np.eye(width)]), (len(knots) - 1, 1, 1)
        )
        slopes = np.diff(rest, axis=0) / np.diff(times)[:, None]
        self._matrices[:, 0] += slopes
        self._origins = rest[:-1] - times[:-1, None] * slopes
        held = layer.posed(knots, self._given[0] - self._given[knots])[..., 3]
        fastest = (length(np.diff(held, axis=0)).max(axis=1) / np.diff(times)).max()
        self._travels = length(held[-1, 0] - held[0, 0]) > TRAVEL_DISTANCE * whole.size
        self._lever_arms = np.append(LEAST_TIME_LEVER + fastest / whole.size, layer.lever_arms)
        self._body_space = self._with_channels_as_coordinates(whole)

    @property
    def groups(self) -> list[Ints]:
        """The indices of the coordinates of each group of offsets, which are worth shortening by themselves."""
        groups = np.array(self.layer.groups)
        return [1 + np.flatnonzero(groups == name) for name in dict.fromkeys(self.layer.groups)]

    @property
    def end_effectors(self) -> list[int]:
        """The joints whose traces show what a search did."""
        index = self.layer.motion.body.skeleton.index
        ends = [index["head"], *(index[f"{part}.{side}"] for part in ("hand", "foot") for side in SIDES)]
        return [joint for joint in ends if self.layer.moved[joint]]

    def frames(self, q: Floats) -> Floats:
        """Return the (..., joints, 3, 4) poses of (..., dimensions) configurations."""
        frames = self._body_space.frames(np.array([self._posture(one) for one in q.reshape(-1, q.shape[-1])]))
        return frames.reshape(*q.shape[:-1], *frames.shape[1:])

    def embed(self, configurations: Floats) -> Floats:
        return configurations * self._lever_arms

    def is_valid(self, q: Floats) -> bool:
        return self._body_space.is_valid(self._posture(q))

    def free_share(self, start: Floats, end: Floats) -> float:
        first, last = float(start[0]), float(end[0])
        crossed = self._times[bisect_right(self._times, min(first, last)) : bisect_left(self._times, max(first, last))]
        done, before, line = 0.0, self._posture(start), end - start
        for share in [*sorted((time - first) / (last - first) for time in crossed), 1.0]:
            after = self._posture(start + share * line)
            if (free := self._body_space.free_share(before, after)) < 1:
                return done + free * (share - done)
            done, before = share, after
        return 1.0

    def sample(self, rng: np.random.Generator, count: int) -> Floats:
        """Return configurations round the given motion, with legs drawn up, arms tucked in or the body ducked."""
        layer, last = self.layer, len(self._given) - 1
        times = rng.normal(rng.choice(self._blocked, count), NEAR_TIME / self._seconds)
        times = np.where(rng.random(count) < NEAR_SHARE, times, rng.random(count)).clip(0.02, 0.98)
        moments = (times * last).round().astype(int)
        given, (low, high) = self._given[moments], self._given[moments] + layer.bounds[:, moments]
        values = given + np.outer(rng.random(count), [DRAWN_UP.get(name, 0) for name in layer.names])
        spreads = MIN_SPREAD * power(MAX_SPREAD / MIN_SPREAD, rng.random(count))
        arms = np.array([np.flatnonzero(np.array(layer.names) == name) for name in ARM_IK[:4]])
        if arms.size:
            is_focused, is_tucked = self._drawn < FOCUSED_SAMPLES, rng.random(count) < TUCKED_SHARE
            # An arm is tucked in from where it is a while earlier or later, often at one of the ends.
            near = np.clip(rng.normal(times, TUCK_TIME_SPREAD), 0, 1)
            tucked = self._given[(near * last).round().astype(int)]
            shares = rng.uniform(MIN_TUCK * is_focused, 1, (count, arms.shape[1]))
            draw_in(tucked, arms, shares, rng.normal(size=shares.shape))
            tucked += shares.mean(axis=1, keepdims=True) * [TUCKED.get(name, 0) for name in layer.names]
            tucked[:, arms[2]] += rng.normal(0, TWIST_SPREAD, shares.shape)
            values[is_tucked], spreads[is_tucked] = tucked[is_tucked], TUCKED_SPREAD * spreads[is_tucked]
            is_close = np.outer(rng.random(count) < CLOSE_SHARE * self._travels, layer.tucks.any(axis=0))
            close = layer.angles.mean(axis=0) + rng.uniform(layer.tucks[0], layer.tucks[1], values.shape)
            values = np.where(is_close, close, values)
            is_anywhere = np.outer(rng.random(count) < GLOBAL_SHARE * (not is_focused), np.isin(layer.names, ARM_IK))
            values = np.where(is_anywhere, rng.uniform(low, high), values)
        values += rng.normal(size=values.shape) * spreads[:, None] / np.maximum(layer.lever_arms, LEAST_SPREAD_LEVER)
        if layer.duck:
            ducks = rng.random(count) < (DUCKING_SHARE if arms.size else 1)
            lowering = np.array(layer.groups) == "duck"
            values[:, lowering] = high[:, lowering] * ducks[:, None] * rng.random((count, lowering.sum())) ** 2
        self._drawn += count
        return np.column_stack([times, np.clip(values, low, high)])

    def paced(self, path: Floats) -> list[Floats]:
        """Return the layer's (moments, offsets) along a path at several paces, the most even first.

        The planners treat time like any other coordinate, so a path may rush or even go back in time. An even pace
        looks best, but may bring a limb up against the rest of the body's motion.
        """
        arc_lengths = np.append(0, np.cumsum(edge_lengths(self, path) + 1e-12))
        even, times = np.linspace(0, 1, 4 * len(self._given)), np.linspace(0, 1, len(self._given))
        dense = [np.interp(minimum_jerk(even) * arc_lengths[-1], arc_lengths, column) for column in path.T]
        planned = np.maximum.accumulate(dense[0])
        clocks = (planned + evenness * (even - planned) for evenness in EVENNESS)
        return [np.column_stack([np.interp(times, clock, own) for own in dense[1:]]) - self._given for clock in clocks]

    def _posture(self, q: Floats) -> Floats:
        """Return a configuration as a posture of `_body_space`, which begins with all the channels."""
        piece = bisect_right(self._times, q[0], 1, len(self._origins)) - 1
        posture = self._origins[piece] + q @ self._matrices[piece]
        if (duck := self.layer.duck) and (depth := q[1 + self.layer.names.index("duck")]):
            posture[: -len(q)] += duck.changes(self._knots[piece], depth)
        return posture

    def _with_channels_as_coordinates(self, whole: BodySpace) -> BodySpace:
        """Return a body space that checks the straight pieces of an edge, and has no limits but the legs' and loads'.

        A posture in it is the channels, followed by this space's configuration, which only sets the length of a step.
        Balance is up to whoever made the motion.
        """
        width = self.layer.channels.shape[1]
        given = np.array([self._posture(q) for q in np.column_stack([self._times, self._given[self._knots]])])
        coordinates = Coordinates(
            np.eye(given.shape[1], width),
            np.zeros(width),
            given,
            np.outer((-np.inf, np.inf), np.ones(given.shape[1])),
            np.empty((0, 2), np.int64),
            np.empty((0, 4)),
            np.append(np.zeros(width), whole.size * self._lever_arms),
        )
        balance = replace(whole.balance, support=np.empty((0, 3)))
        space = replace(whole, stance=Stance(self.layer.linkage), coordinates=coordinates, balance=balance)
        # The linkage's end poses differ a little from the motion's if that stretches its bones.
        first, last = space.frames(given[[0, -1]])
        return space.ending_in(first).ending_in(last).checking_only(self.layer.moved)
