"""Lay the work on a part over a gait: the trunk, the glance at the handhold, the reach, the hold and the return."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d, maximum_filter1d

from ..arrays import Floats
from ..body.arm_ik import put_hand
from ..body.kinematics import UPPER_BODY
from ..body.roles import ARM, SIDES
from ..body.skeleton import MIRRORS, Skeleton
from ..geometry import rotations
from ..geometry.rotations import Z, length, transposed, unit
from ..geometry.yaws import ahead_of, left_of, wrapped, yaw_of
from ..motion.contact_ik import with_contacts_met
from ..motion.timing import minimum_jerk
from ..props.hand import HandModel
from ..repeatable import arctan2, exp
from .arm_clearing import ArmClearing
from .hand_skin import HandSkin
from .handholds import Handhold
from .holding import HandPath, Holding, changing
from .part import Part
from .trunk import TrunkModel, TrunkPoses, body_axes, with_trunk

TRUNK_SMOOTHING = 0.16  # seconds in an adult (tuned)
TRUNK_LEAD = 0.86  # share of the reach's time in which the trunk gets there, so the hand comes in straight (tuned)
LONGEST_ARM = 0.965  # share of its length beyond which the trunk leans toward the hand (tuned)
SHORTEST_ARM = 0.62  # share of its length to which it folds on the way to a handhold and back (tuned)
MOST_EXTRA_LEAN = np.radians(22)  # by which it does (tuned)
FINGER_TIME = 0.17  # seconds in an adult in which the fingers close or open (tuned)
LEAVING_TIME = 0.3  # seconds in an adult from the hold, within which the hand gives way less to other things (tuned)
DRAWING_BACK = 0.14  # metres in an adult toward the shoulder, from where the hand comes straight in (tuned)
SWERVING_TIME = 0.1  # seconds in an adult that smooth the swerve which keeps the hand in front of the part (tuned)
CHANGING_TIME = 0.38  # seconds in an adult in which the hand goes from a handle to the edge, or back (tuned)
ROUND_THE_KNEE = 0.22, 0.3  # metres out and up by which the hand swerves, for each metre that the hips sink (tuned)
FLARES = np.linspace(-0.9, 0.3, 7)  # radians by which the elbow may be turned out and up (tuned)
EASY_WRIST = np.radians(45)  # the bend that a wrist keeps within while its hand holds nothing (tuned)
FLARE_COST = 0.3  # of a squared radian of that; one of the wrist's bend costs 1 to the palm or the back (tuned)
SIDE_BEND_COST = 3.0  # of a squared radian of the wrist's bend aside (tuned)
GLANCE_LEAD = 0.45  # seconds in an adult by which the eyes are on the handhold before the reach begins (tuned)
GLANCE_SHARES = 0.6, 0.36  # of the way to the handhold by which the head turns, and nods (tuned)
MOST_GLANCE = np.radians((42, 22))  # the same at most (tuned)
HEAD_RIGHTING = 0.55  # share of the trunk's lean that the neck takes out again (tuned)
FREE_EDGE = 0.07, 0.2  # metres in an adult that an edge has come out, between which the fingers go round it (tuned)


class ArmWay(NamedTuple):
    """One way for the busy arm to do its work."""

    flare: float  # radians by which the elbow would rather be turned out and up
    standoff: float  # metres in an adult from the handhold, through which the hand comes and goes
    gap: float  # metres in an adult that the hand keeps from the part
    rank: int  # of the grip, from 0 for the best


class Tuck(NamedTuple):
    """A change to the free arm round one moment, which keeps it out of the way."""

    key: float
    forward: float  # degrees
    outward: float
    elbow: float


class Phases(NamedTuple):
    """The keys on which the work passes from one phase to the next."""

    reach: int
    grasp: int
    release: int
    rest: int  # of the part
    done: int  # the hand is back


@dataclass(frozen=True, eq=False)
class UpperBodyWork:
    """The work of one hand on a part, over the poses of a gait."""

    model: TrunkModel
    part: Part
    handhold: Handhold
    side: str
    gait: Floats  # (keys, joints, 3, 4)
    travel: Floats  # (keys, 3, 4) on the ground under it
    openings: Floats  # (keys,)
    phases: Phases
    clearing: ArmClearing
    beat: float  # keys for one second in an adult
    looks_ahead: bool  # the eyes leave the handhold once it is held, since the character is passing through

    @property
    def skeleton(self) -> Skeleton:
        return self.model.measures.body.skeleton

    @cached_property
    def skin(self) -> HandSkin:
        return HandSkin(self.model.measures.body.bare, self.side, self.part)

    @cached_property
    def _keys(self) -> np.ndarray:
        return np.arange(len(self.gait))

    @cached_property
    def _held(self) -> slice:
        return slice(self.phases.grasp, self.phases.release + 1)

    @cached_property
    def _nearest_held(self) -> np.ndarray:
        """For each key, the number within the hold of the nearest key of that."""
        return np.asarray(self._keys.clip(self.phases.grasp, self.phases.release) - self.phases.grasp)

    @cached_property
    def _shares(self) -> Floats:
        """The share of the time of the reach that has gone by, or of the return that is left. It is 1 in the hold."""
        reach, grasp, release, _, done = self.phases
        return np.interp(self._keys, (reach, grasp, release, done), (0, 1, 1, 0))

    @cached_property
    def _yaws(self) -> Floats:
        return np.unwrap(yaw_of(-self.travel[..., 1]))

    @cached_property
    def change(self) -> Floats:
        """For each key of the hold, the share of the time of a change of handhold that has gone by."""
        held = [self.handhold.at(opening) for opening in self.openings[self._held]]
        keys, middle = np.arange(len(held)), sum(one is held[0] for one in held)
        return (keys - middle) / (CHANGING_TIME * self.beat) + 0.5 if middle < len(held) else keys - np.inf

    @cached_property
    def _holdings(self) -> list[Holding]:
        """The hand on the first handhold, and on the second if it changes."""
        openings, size = self.openings[self._held], self.skeleton.size
        freedom = minimum_jerk(np.interp(openings * self.part.lever / size, FREE_EDGE, (0, 1)))
        hand, moves = HandModel(self.model.measures.body.bare, self.side), self.clearing.moved.moves[self._held]
        spans = slice(0, max(int((self.change < 0.2).sum()), 1)), slice(int((self.change < 0.5).sum()), len(openings))
        handholds = dict(zip(map(self.handhold.at, openings[[0, -1]]), spans, strict=True))
        used = spans[: len(handholds)]
        tree = self.clearing.space.tree
        return [
            Holding(hand, one, self.part.triangles, tree, moves, freedom, span)
            for one, span in zip(handholds, used, strict=True)
        ]

    @cached_property
    def _points(self) -> Floats:
        """The point at which the hand is aimed on each key of the hold."""
        first, last = self._holdings[0].points, self._holdings[-1].points
        return np.asarray(first + self.change.clip(0, 1)[:, None] * (last - first))

    @cached_property
    def _bent(self) -> Floats:
        """The gait with the trunk and the head at work, and the arms hanging from it."""
        targets = rotations.rotate(body_axes(self._yaws[self._held]), self._points - self.travel[self._held, :, 3])
        wanted = self.model.reaching(targets, self.side, self.handhold.hand_length)[0]
        smooth = (gaussian_filter1d(one[self._nearest_held], TRUNK_SMOOTHING * self.beat) for one in wanted)
        trunks = TrunkPoses(*(one * minimum_jerk(self._shares / TRUNK_LEAD) for one in smooth))
        return self._with_glance(with_trunk(self.model.measures, self.gait, self._yaws, trunks), trunks)

    def _with_glance(self, frames: Floats, trunks: TrunkPoses) -> Floats:
        """Return poses whose head turns to the handhold, and otherwise keeps about the direction that it had."""
        reach, grasp, release, _, done = self.phases
        leaves = grasp + 0.15 * self.beat if self.looks_ahead else release
        knots = max(reach - 2 * GLANCE_LEAD * self.beat, 0), max(reach, 0.5 * self.beat), leaves
        attention = minimum_jerk(np.interp(self._keys, (*knots, min(leaves + 0.7 * self.beat, done)), (0, 1, 1, 0)))
        head = self.skeleton.index["head"]
        lines = self._points[self._nearest_held] - frames[:, head, :, 3]
        bearings = wrapped(yaw_of(lines) - self._yaws)
        attention *= gaussian_filter1d(np.clip(2 + 2 * np.cos(bearings), 0, 1), 0.1 * self.beat)
        pitches = arctan2(-lines[:, 2], length(lines[:, :2])) - (1 - HEAD_RIGHTING) * trunks.leans
        wanted = np.column_stack([np.sin(bearings), pitches]) * GLANCE_SHARES
        turns, nods = (attention[:, None] * MOST_GLANCE * np.tanh(wanted / MOST_GLANCE)).T
        change = np.outer(turns - trunks.turns, Z) + (nods - HEAD_RIGHTING * trunks.leans)[:, None] * left_of(
            self._yaws
        )
        neck = [*self.skeleton.named("neck"), head]
        for joint in neck:
            frames = self.skeleton.turned(frames, joint, change / len(neck))
        return frames

    def poses(self, way: ArmWay, tucks: list[Tuck]) -> tuple[Floats, Floats]:
        """Return the (keys, joints, 3, 4) poses, and the frames that the hand should have in the hold."""
        skeleton, body = self.skeleton, self.model.measures.body
        path = self._hand_path(way)
        frames = self._within_reach(self._bent, path.frames[..., 3])
        for tuck in tucks:
            frames = self._with_tuck(frames, tuck)
        hands, flares = self._hands(frames, path, way), self._flares(frames, path.frames, way)
        hands = self._with_easy_wrist(put_hand(skeleton, frames, self.side, hands, flares))
        frames = put_hand(skeleton, frames, self.side, hands, flares)
        off_hold = np.maximum(self.phases.grasp - self._keys, self._keys - self.phases.release)
        closed = minimum_jerk(-off_hold / (FINGER_TIME * self.beat))[:, None, None]
        free, opened = skeleton.digit_angles(frames, self.side), path.opened[self._nearest_held]
        shaped = opened + closed * (path.closed[self._nearest_held] - opened)
        frames = skeleton.with_digits(
            frames, self.side, free + minimum_jerk(self._shares / 0.7)[:, None, None] * (shaped - free)
        )
        freedom = minimum_jerk(off_hold / (LEAVING_TIME * self.beat) - 0.3)
        freedom[self._held] = minimum_jerk((0.5 - np.abs(self.change - 0.5)) / 0.4)  # between two handholds
        frames = self.clearing.cleared(frames, self.side, freedom)
        wanted = np.where(
            freedom[self._held, None, None] > 0, frames[self._held, skeleton.index[f"hand.{self.side}"]], path.frames
        )
        frames = self.clearing.cleared(frames, SIDES[self.side == SIDES[0]], np.ones(len(frames)))
        for load in body.loads:
            righting = np.maximum(load.least_righting(skeleton, frames, frames[0]), minimum_jerk(self._shares))
            frames = with_contacts_met(skeleton, frames, body.holds, righting=righting)
        frames[0] = self.gait[0]
        return frames, wanted

    def _hand_path(self, way: ArmWay) -> HandPath:
        """Return the hand on its handhold, pointing about as the forearm that then results does."""
        skeleton, frames, paths = self.skeleton, self._bent[self._held], []
        upper, lower, hand = (skeleton.index[f"{part}.{self.side}"] for part in ARM)
        for holding in self._holdings:
            hands = holding.roughly(unit(holding.points - frames[:, upper, :, 3]))
            forearms = np.zeros((len(frames), 3))  # their sum over the rounds, which keeps those from swinging
            for _ in range(1 if holding.is_grip else 3):
                posed = put_hand(skeleton, frames, self.side, hands, np.full(len(frames), way.flare))[..., 3]
                forearms += gaussian_filter1d(
                    unit(posed[:, hand] - posed[:, lower]), 0.12 * self.beat, 0, mode="nearest"
                )
                path = holding.path(unit(forearms), way.gap * skeleton.size, way.rank)
                hands = path.frames
            paths.append(self.skin.nestled(path, frames, holding, way.gap * skeleton.size))
        outs = rotations.rotate(holding.moves, self.handhold.out)
        if len(paths) == 1:
            return paths[0]
        return changing(paths[0], paths[1], outs, self.change, skeleton.size * way.standoff / 0.08)

    def _flares(self, frames: Floats, hands: Floats, way: ArmWay) -> Floats:
        """Return for all keys the turn of the elbow that eases the wrist most, with the hold's hands at some frames."""
        upper, lower, hand = (self.skeleton.index[f"{part}.{self.side}"] for part in ARM)
        shoulders, elbows, wrists = put_hand(self.skeleton, frames[self._held], self.side, hands)[
            :, [upper, lower, hand], :, 3
        ]
        turns = rotations.from_vector(MIRRORS[self.side] * FLARES[:, None, None] * unit(wrists - shoulders))
        forearms = rotations.rotate(transposed(hands[..., :3]) @ turns, unit(wrists - elbows))
        costs = (
            forearms[..., 0] ** 2
            + SIDE_BEND_COST * forearms[..., 1] ** 2
            + FLARE_COST * (FLARES[:, None] - way.flare) ** 2
        )
        weights = exp(25 * (costs.min(axis=0) - costs))
        best = gaussian_filter1d(
            (FLARES @ weights / weights.sum(axis=0))[self._nearest_held], TRUNK_SMOOTHING * self.beat
        )
        return np.asarray(best * minimum_jerk(self._shares))

    def _within_reach(self, frames: Floats, wrists: Floats) -> Floats:
        """Return poses whose trunk leans toward the hold's wrists wherever the arm would be too short."""
        shoulder, span = self.skeleton.index[f"upper_arm.{self.side}"], round(0.2 * self.beat)
        for _ in range(2):
            lines = wrists - frames[self._held, shoulder, :, 3]
            levers = rotations.cross(
                frames[self._held, shoulder, :, 3] - frames[self._held, UPPER_BODY, :, 3], unit(lines)
            )
            needs = (length(lines) - LONGEST_ARM * self.model.arm) / np.maximum(
                length(levers), 0.2 * self.skeleton.size
            )
            if needs.max() <= 0:
                break
            angles = maximum_filter1d(needs.clip(0, MOST_EXTRA_LEAN / 2)[self._nearest_held], 1 + 2 * span)
            turns = gaussian_filter1d(angles[:, None] * unit(levers)[self._nearest_held], 0.6 * span + 0.1, axis=0)
            frames = self.skeleton.turned(frames, UPPER_BODY, minimum_jerk(self._shares / TRUNK_LEAD)[:, None] * turns)
        return frames

    def _hands(self, frames: Floats, path: HandPath, way: ArmWay) -> Floats:
        """Return the hand's frames on all keys: free, on the way, and on the handhold.

        On the way it is carried along with the body, and it passes the standoff so as to come in from the free side.
        """
        skeleton, shares, phases = self.skeleton, self._shares, self.phases
        hand, shoulder = (skeleton.index[f"{part}.{self.side}"] for part in ("hand", "upper_arm"))
        held, retreats = path.frames[self._nearest_held], path.retreats[self._nearest_held]
        later = self.part.articulation.moves_to(
            self.openings[phases.release :]
        )  # the hand leaves a part that swings on
        held[phases.release :] = rotations.compose(rotations.compose(later, rotations.inverse(later[0])), held[-1])
        carried = (self.gait - self.gait[self._nearest_held + phases.grasp])[:, shoulder, :, 3]
        away = minimum_jerk((1 - shares) / 0.45)[:, None]
        outs = rotations.rotate(self.clearing.moved.moves, self.handhold.out)
        back = unit(frames[:, shoulder, :, 3] - held[..., 3]) * (1, 1, 0)
        targets = held[..., 3] + skeleton.size * way.standoff * away * retreats
        targets += minimum_jerk((0.88 - shares) / 0.45)[:, None] * (
            carried + skeleton.size * (DRAWING_BACK * back + way.standoff / 2 * outs)
        )
        free = frames[:, hand]
        is_on_edge = np.array([self.handhold.at(opening).kind == "edge" for opening in self.openings[self._held]])
        is_on_edge = is_on_edge[self._nearest_held]
        may_drop = is_on_edge & self.part.is_passage & (self._keys > phases.release)  # nothing is under it
        early = minimum_jerk(np.where(may_drop, (shares - 0.25) / 0.75, shares / 0.8))[:, None]
        late = minimum_jerk(shares / 0.92)[:, None]
        places = free[..., 3] + (targets - free[..., 3]) * (late * (1, 1, 0) + early * Z)
        sunk = (self.gait - frames)[:, 0, 2, 3].max() * np.sin(np.pi * minimum_jerk(shares / 0.9))  # a thigh comes up
        places += sunk[:, None] * (ROUND_THE_KNEE[0] * MIRRORS[self.side] * left_of(self._yaws) + ROUND_THE_KNEE[1] * Z)
        fronts = np.where(is_on_edge[:, None], retreats, outs)
        room = way.standoff * skeleton.size * minimum_jerk((0.93 - shares) / 0.4)
        lacks = np.maximum(room - ((places - held[..., 3]) * fronts).sum(axis=1), 0)
        lacks = gaussian_filter1d(lacks * minimum_jerk(shares / 0.55), SWERVING_TIME * self.beat)
        places += (lacks * minimum_jerk(np.minimum(shares, 1 - shares) / 0.3))[:, None] * fronts
        lines = places - frames[:, shoulder, :, 3]
        least = np.minimum(SHORTEST_ARM * self.model.arm, length(held[..., 3] - frames[:, shoulder, :, 3]))
        unfolding = np.maximum(least / length(lines) - 1, 0)[:, None] * lines
        unfolding = gaussian_filter1d(unfolding, SWERVING_TIME * self.beat, axis=0)
        places += minimum_jerk(np.minimum(shares, 1 - shares) / 0.2)[:, None] * unfolding
        lines = places - frames[:, shoulder, :, 3]
        most = np.maximum(0.99 * self.model.arm, length(free[..., 3] - frames[:, shoulder, :, 3]))
        places += np.where(shares < 1, np.minimum(most / length(lines) - 1, 0), 0)[:, None] * lines
        turns = rotations.to_vector(transposed(free[..., :3]) @ held[..., :3])
        return rotations.frame(free[..., :3] @ rotations.from_vector(late * turns), places)

    def _with_easy_wrist(self, frames: Floats) -> Floats:
        """Return the hand's frames in some poses, turned toward the forearm on the way to the hold and back."""
        lower, hand = (self.skeleton.index[f"{part}.{self.side}"] for part in ARM[1:])
        hands, forearms = frames[:, hand], unit(frames[:, hand, :, 3] - frames[:, lower, :, 3])
        bends = rotations.angle_between(hands[..., 2], forearms)
        spare = minimum_jerk(np.minimum(self._shares, 1 - self._shares) / 0.3) * (
            bends - EASY_WRIST * np.tanh(bends / EASY_WRIST)
        )
        turns = rotations.from_vector(spare[:, None] * unit(rotations.cross(hands[..., 2], forearms)))
        return rotations.frame(turns @ hands[..., :3], hands[..., 3])

    def _with_tuck(self, frames: Floats, tuck: Tuck) -> Floats:
        """Return poses with the free arm changed round a moment."""
        side = SIDES[self.side == SIDES[0]]
        weights = minimum_jerk(1.9 - np.abs(self._keys - tuck.key) / (0.5 * self.beat))
        weights = np.radians(weights * minimum_jerk(np.minimum(self._keys, self._keys[::-1]) / (0.4 * self.beat)))[
            :, None
        ]
        left, ahead = left_of(self._yaws), ahead_of(self._yaws)
        frames = self.skeleton.turned(frames, self.skeleton.index[f"forearm.{side}"], -tuck.elbow * weights * left)
        turns = weights * (MIRRORS[side] * tuck.outward * ahead - tuck.forward * left)
        return self.skeleton.turned(frames, self.skeleton.index[f"upper_arm.{side}"], turns)
