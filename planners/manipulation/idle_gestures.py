"""What the free hands of someone who waits do now and then: rest on a hip, clasp, scratch, or show a watch.

A gesture is fitted to the body that makes it. The palm comes in along a line until it is about to touch, and the way
there bulges out until it is clear. One that the arm cannot reach, or for which there is no room, is left out.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d, maximum_filter1d

from ..arrays import Floats, Ints
from ..body.arm_ik import Arm
from ..body.coordinates import ARM_IK, CLAVICLE, INDEX, indices, table
from ..body.kinematics import THIGHS
from ..body.sampling import PALM_DISTANCE
from ..body.skeleton import MIRRORS
from ..body.space import BodySpace
from ..geometry import rotations
from ..geometry.rotations import length, unit
from .idle_arms import TOUCH, Poser, arm_joints, wrist_moves
from .idle_signals import IdleClock, Mood

Triple = tuple[float, float, float]

GESTURE_INTERVAL = 9.0  # mean seconds in an adult between gestures; 137_28 has three in 31 s, the other takes none
EARLIEST = 1.0  # seconds in an adult before the first (tuned)
FIRST_INTERVAL = 1.5  # the factor on that interval before the first, since short waits seldom have one (tuned)
MOVE_TIMES = 0.85, 1.15  # seconds in an adult in which a hand goes to its place; 0.7 to 1.1 in 137_28
RETURN_FACTOR = 1.15  # the factor on that time for the way back (tuned)
SECOND_HAND_DELAY = 0.14  # seconds in an adult by which the second hand comes later and leaves sooner (tuned)
DISTANCES = np.arange(0, 0.27, 0.009)  # metres in an adult along a palm's line that are tried (tuned)
SWIVEL_CHANGES = np.radians([0, -22, 22])  # that are tried from a place's own swivel (tuned)
SWIVEL_COST = 0.03  # metres in an adult along the line that a radian of such a change is worth (tuned)
MOST_FITS = 2  # places along the line, with their swivels, that are tried over the whole gesture (tuned)
HELD_OUT = 0.1  # metres in an adult along the line for a hand that rests on nothing, at most (tuned)
MAX_MISS = 0.06  # metres in an adult by which the joint limits may keep a wrist from its place (tuned)
PASSING_GAP = 0.015  # metres in an adult that the arm keeps from the scenery (tuned)
MAX_OVERLAP = 0.0035  # metres in an adult by which it may brush the body (tuned)
BULGES = (0.02, 0.06, 0.14, 0.22)  # metres in an adult by which the way to the place bulges, tried in turn (tuned)
STRIDE = 3  # keys between the poses in which that way is tested (tuned)
NEARLY_THERE = 0.9  # the share of its way from which a hand counts as being at its place (tuned)
ELBOW_LEAD = 0.7  # how far the elbow is ahead of the rest of the arm, from 0 to 1 (tuned)
UNTWISTING = 0.8  # the share of its turns that the spine gives up in a gesture of both hands (tuned)
HEAD_STILLING = 0.85  # the share of its glances that a head gives up while a hand is at it (tuned)
# People fidget more the longer they wait. A hand's standard deviation about the pelvis is below 3 cm in the three takes
# of up to 12 s, and 19 cm in that of 31 s. These are seconds in an adult, and the most metres that are allowed then.
WANDER_TIMES, WANDERS = (13.0, 28.0), (0.14, 0.25)
RUB_RATE = 3.1  # strokes a second in an adult (tuned)


class HandPlace(NamedTuple):
    """Where a left hand goes, in the axes of the part that it rests on: left, back and up. All are tuned."""

    part: str  # the joint of that part
    origin: Triple  # metres in an adult from that joint to where the palm's line begins; the hips' is between the legs'
    line: Triple  # the way out of the body
    fingers: Triple
    palm: Triple
    swivel: float  # the elbow's, in degrees
    bulge: Triple  # the direction in which the way there keeps clear
    clavicle: tuple[float, float] = (0, 0)  # degrees by which the shoulder goes forward and down
    rests: bool = True  # whether the hand must touch the body


ON_HIP = HandPlace(
    "hips", (0.06, 0, 0.075), (1, -0.25, 0), (-0.2, -0.6, -0.78), (-1, 0.2, 0.1), 45, (1, 0, 0), clavicle=(0, -4)
)
ON_THIGH = HandPlace("hips", (0.1, -0.02, -0.08), (1, -0.7, 0), (0.05, -0.3, -1), (-0.8, 0.6, 0), 30, (1, -0.5, 0))
IN_FRONT = HandPlace(
    "hips", (0.025, -0.06, 0.01), (0, -1, 0), (-0.68, -0.1, -0.72), (-0.1, 1, 0), 55, (0.3, -1, 0), clavicle=(14, 2)
)
BEHIND = HandPlace(
    "hips", (0.03, 0.06, -0.01), (0, 1, 0), (-0.6, 0.15, -0.8), (0, 1, 0.1), 15, (0.8, 0.6, 0), clavicle=(-15, 0)
)
AT_SCALP = HandPlace(
    "head", (0.02, 0.01, 0.05), (1, -0.1, 0.1), (-0.2, 0.5, 0.85), (-1, 0, -0.2), 25, (0, -1, 0), clavicle=(4, -12)
)
WATCH = HandPlace(
    "hips", (0.02, -0.27, 0.32), (0, -1, 0), (-0.9, -0.4, 0.1), (0, -0.3, -0.95), 52, (0.3, -1, 0), (8, -3), rests=False
)


class Gesture(NamedTuple):
    """A place for one hand or both, and how it is used. All values are tuned."""

    place: HandPlace
    hands: int
    travel: float  # about how many metres in an adult a hand goes
    holds: tuple[float, float]  # the range of seconds in an adult for which it is held
    chance: float  # relative to the others', in a neutral mood
    by_mood: Mood  # what each trait adds to that chance
    rub: float = 0.0  # degrees by which the wrist strokes to and fro
    nod: float | None = None  # degrees at which the head is held meanwhile, or None if it goes on glancing


GESTURES = (
    Gesture(ON_HIP, 1, 0.24, (2.0, 6.0), 0.6, Mood(weary=1.5, restless=0.5)),
    Gesture(ON_HIP, 2, 0.24, (2.5, 6.0), 0.6, Mood(weary=1.5, restless=0.7)),
    Gesture(IN_FRONT, 2, 0.33, (2.0, 9.0), 1.0, Mood(weary=-0.7, restless=-0.6, wary=2.0)),
    Gesture(BEHIND, 2, 0.35, (2.0, 9.0), 0.9, Mood(weary=-0.7, restless=-0.6, wary=-0.9, lively=2.0)),
    Gesture(AT_SCALP, 1, 0.9, (0.7, 1.3), 0.5, Mood(weary=0.8, restless=0.5), rub=7, nod=8),
    Gesture(ON_THIGH, 1, 0.1, (0.6, 1.4), 0.4, Mood(restless=1.0, wary=0.5), rub=9),
    Gesture(WATCH, 1, 0.55, (0.7, 1.2), 0.25, Mood(restless=2.0, wary=-0.25), nod=32),
)


@dataclass(frozen=True)
class TimedGesture:
    """A gesture that some hands make between two times, in an adult's seconds."""

    gesture: Gesture
    sides: tuple[str, ...]
    start: float
    end: float
    moving: float  # the seconds that the way there takes

    def shares(self, clock: IdleClock) -> Floats:
        """Return how far into the gesture the hands are on each key, from 0 to 1."""
        return clock.spell(self.start, self.end, self.moving, RETURN_FACTOR * self.moving)


def most_wander(clock: IdleClock) -> float:
    """Return the greatest standard deviation of a hand about the pelvis that suits a wait, in metres in an adult."""
    return float(np.interp(clock.duration, WANDER_TIMES, WANDERS) * (1 + clock.mood.restless + clock.mood.weary))


def draw_gestures(clock: IdleClock, free: list[str], may_look: bool) -> list[TimedGesture]:
    """Draw gestures for the hands that are `free`, each of which is over before the end."""
    rng, mood, found = clock.rng, clock.mood, list[TimedGesture]()
    chances = np.array([max(one.chance + np.dot(one.by_mood, mood), 0) for one in GESTURES])
    chances *= [one.hands <= len(free) and (may_look or one.nod is None) for one in GESTURES]
    least, most = np.array([one.holds for one in GESTURES]).T
    travels = np.array([one.travel for one in GESTURES])
    interval = GESTURE_INTERVAL * (1 + mood.wary) / (1 + 2 * mood.restless + mood.weary)
    time = EARLIEST + rng.gamma(2, FIRST_INTERVAL * interval / 2)
    while time < clock.duration:
        moving = rng.uniform(*MOVE_TIMES) * mood.patience**0.25
        both_ways = (1 + RETURN_FACTOR) * moving
        holds = np.minimum(rng.uniform(least, most) * mood.patience**0.5, clock.duration - both_ways - time)
        shares = np.clip((holds + both_ways / 3) / clock.duration, 0, 1)
        odds = chances * (holds > least / 2) * (travels * np.sqrt(shares * (1 - shares)) < most_wander(clock))
        if odds.any():
            number = rng.choice(len(GESTURES), p=odds / odds.sum())
            sides = tuple(rng.permutation(free)[: GESTURES[number].hands].tolist())
            found.append(TimedGesture(GESTURES[number], sides, time, time + holds[number] + both_ways, moving))
            chances[number] /= 4  # so that it is seldom repeated
            time = found[-1].end
        time += rng.gamma(2, interval / 2)
    return found


def with_gesture(space: BodySpace, clock: IdleClock, q: Floats, timed: TimedGesture, poser: Poser) -> Floats:
    """Return postures in which a gesture is made, or the same postures if this body cannot make it here."""
    keys = np.flatnonzero(timed.shares(clock))
    if len(keys) < 3:
        return q
    own, gesture = q[keys], timed.gesture
    if gesture.nod is not None:
        head = indices(("head_nod", "head_turn"))
        own[:, head] += timed.shares(clock)[keys, None] * (np.radians([gesture.nod, 0]) - HEAD_STILLING * own[:, head])
    if gesture.hands > 1:  # the arms tie the shoulders to the hips, so the neck takes over the spine's turns
        untwisting = timed.shares(clock)[keys] * UNTWISTING * own[:, INDEX["spine_turn"]]
        own += np.outer(untwisting, table({"spine_turn": -1, "head_turn": 1}))
    for number, side in enumerate(timed.sides):
        delay = number * SECOND_HAND_DELAY
        shares = replace(timed, start=timed.start + delay, end=timed.end - delay).shares(clock)[keys]
        own[:, indices(CLAVICLE, side)] += np.outer(shares, np.radians(gesture.place.clavicle))
        strokes = np.radians(gesture.rub) * np.sin(2 * np.pi * RUB_RATE * clock.times[keys])
        hand = GesturingHand(space, gesture.place, side, space.coordinates.clamp(own), keys, poser)
        if (moved := hand.moved(shares, strokes)) is None:
            return q
        own = moved
    made = q.copy()
    made[keys] = own
    places = space.frames(made[:: 3 * STRIDE])[..., 3]
    hands = places[:, space.body.skeleton.named("hand")] - places[:, :1]
    return made if length(hands.std(axis=0)).max() < most_wander(clock) * min(space.size, 1) else q


@dataclass(frozen=True, eq=False)
class GesturingHand:
    """One hand's part in a gesture, over the postures `q` of some keys."""

    space: BodySpace
    place: HandPlace
    side: str
    q: Floats
    keys: Ints
    poser: Poser

    def moved(self, shares: Floats, strokes: Floats) -> Floats | None:
        """Return the postures with the hand moved to its place by some shares, or None if it cannot be."""
        space, q, rows = self.space, self.q, np.arange(len(self.q))
        # The elbow bends first and straightens last, which keeps the hand near the body.
        blends = shares[:, None] + np.outer(shares * (1 - shares), table({"elbow": ELBOW_LEAD}))
        for hand, swivel in self._fits():
            hands = np.tile(hand, (len(q), 1, 1))
            for bulge in BULGES:
                placed = self._solved(rows, hands, np.full(len(q), swivel))
                placed[:, INDEX[f"wrist_side.{self.side}"]] += strokes * shares**2
                away = space.stance.heading @ unit(self.place.bulge * self._mirror) * bulge * space.size
                away = away @ wrist_moves(space, (q + placed)[len(q) // 2] / 2, self.side)
                moved = space.coordinates.clamp(q + blends * (placed - q) + np.outer(4 * shares * (1 - shares), away))
                shortfalls = self._nearness(self.poser(moved[::STRIDE], self.keys[::STRIDE]))[0].repeat(STRIDE)[
                    : len(q)
                ]
                if shortfalls.max() < MAX_OVERLAP * space.size:
                    return moved
                # The body moves under a resting hand, which then gives way along its line.
                gives, width = shortfalls * (shares > NEARLY_THERE), int((shares < NEARLY_THERE).sum() // 5) + 1
                if gives.max() > TOUCH * space.size:
                    break
                gives = gaussian_filter1d(maximum_filter1d(gives, 2 * width + 1), width / 2)
                hands[..., 3] += np.outer(gives, unit(self.place.line * self._mirror))
        return None

    @property
    def _mirror(self) -> Floats:
        return np.array([MIRRORS[self.side], 1, 1])

    @cached_property
    def _frames(self) -> Floats:
        return self.poser(self.q, self.keys)

    @cached_property
    def _part(self) -> Floats:
        """Return the (keys, 3, 4) frames of the part on which the hand rests."""
        part = self._frames[:, self.space.body.skeleton.index[self.place.part]].copy()
        if self.place.part == "hips":
            part[..., 3] = self._frames[..., 3][:, list(THIGHS)].mean(axis=1)
        return part

    def _fits(self) -> list[tuple[Floats, float]]:
        """Return the hand's frames on its part and the swivels that suit the middle key, the closest first."""
        place, size = self.place, self.space.size
        turn = rotations.from_axes(
            unit(place.fingers * self._mirror), np.cross(place.fingers, place.palm) * self._mirror
        )
        distances, swivels = (
            grid.ravel() for grid in np.meshgrid(DISTANCES, np.radians(place.swivel) + SWIVEL_CHANGES)
        )
        palms = (place.origin + np.outer(distances, unit(place.line))) * self._mirror
        hands = rotations.frame(np.tile(turn, (len(palms), 1, 1)), (palms - PALM_DISTANCE * turn[:, 2]) * size)
        middle = np.full(len(hands), len(self.q) // 2)
        poses = self.poser(self._solved(middle, hands, swivels), self.keys[middle])
        wrists = poses[:, self.space.body.skeleton.index[f"hand.{self.side}"], :, 3]
        misses = length(wrists - rotations.transform(self._part[middle], hands[..., 3])) / size
        shortfalls, gaps = self._nearness(poses)
        suits = (shortfalls <= 0) & (misses < MAX_MISS) & (gaps < TOUCH * size if place.rests else distances < HELD_OUT)
        costs = distances + misses + SWIVEL_COST * np.abs(swivels - np.radians(place.swivel))
        return [(hands[i], swivels[i]) for i in np.argsort(costs, kind="stable") if suits[i]][:MOST_FITS]

    def _solved(self, rows: Ints, hand: Floats, swivels: Floats) -> Floats:
        """Return some rows of the postures with the hand at frames on its part, as far as the limits allow."""
        space, postures = self.space, self.q[rows]
        arm = Arm.on(space.body.skeleton, space.stance.linkage, self._frames[rows], self.side)
        postures[:, indices(ARM_IK, self.side)] = arm.solve(rotations.compose(self._part[rows], hand), swivels)
        return space.coordinates.clamp(postures)

    def _nearness(self, poses: Floats) -> tuple[Floats, Floats]:
        """Return for each pose the metres by which the arm is too near to anything, and the hand's gap to the body."""
        space, joints = self.space, self.space.body.spheres.links[:, 0]
        near = space.proximities(poses[:, None], PASSING_GAP, TOUCH)
        pairs = joints[[near.node, np.where(near.is_self, near.other, near.node)]]
        of_arm = arm_joints(space, self.side)[pairs].any(axis=0)
        of_hand = np.isin(pairs, space.body.skeleton.hand_joints(self.side)).any(axis=0) & near.is_self
        required = np.where(near.is_self, np.minimum(near.required_gap, 0), near.required_gap)
        shortfalls, gaps = np.zeros(len(poses)), np.full(len(poses), np.inf)
        np.maximum.at(shortfalls, near.pose[of_arm], (required - near.gap)[of_arm])
        np.minimum.at(gaps, near.pose[of_hand], near.gap[of_hand])
        return shortfalls, gaps
