"""Plan an idle motion on the spot: breathe, shift the weight and the feet, move the hands, and glance about or watch.

A character that stands *at ease* moves round the posture that its style gives it, whatever the details of its start.
It ends in the middle of that, with its hands down and its heels on the ground. Any other pose, such as a crouch, a
seat or a hand on something, was taken for a reason. The character then moves round that very pose, and returns to it.
"""

import math
import zlib
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..arrays import Bools, Floats, Ints, runs
from ..body import sampling
from ..body.contacts import Contact, footfalls
from ..body.coordinates import ARM, HEAD, INDEX, NAMES, START_BLEND, TRUNK, indices, table
from ..body.kinematics import LIFT, TOES
from ..body.roles import SIDES
from ..body.space import BodySpace
from ..body.stance import planted_stance
from ..errors import PlanError
from ..geometry.world import World
from ..motion.collision_report import Collision
from ..motion.contact_ik import with_contacts_met
from ..motion.held_pose import first_hit
from ..motion.motion import Motion
from ..motion.slips import first_slip
from ..motion.verify import first_collision
from ..progress import Progress
from . import idle_arms
from .idle_gaze import GazeTarget, draw_glances, head_room, looking, turning_time
from .idle_gestures import draw_gestures, with_gesture
from .idle_legs import CLOSING_TIME, Legwork, draw_legwork
from .idle_signals import IdleClock, Mood
from .idle_steps import StandingFeet
from .planning_scene import PlanningScene, starting_space

# Radians from the relaxed posture within which a character stands at ease. They span all the styles (tuned).
AT_EASE = np.radians(
    table({"knee": 26, "hip_lean": 14, "hip_tilt": 12, "spine_lean": 27, "spine_bend": 22, "heel": 22})
)
MAX_BURDEN_AT_EASE = 0.3  # the `Body.burden` above which the posture is that of bearing it (tuned)
SETTLING_TIME = 1.0  # seconds in an adult in which the idle motion takes over from the start pose (tuned)
POSED_SHARE = 0.45  # the share of the shifts of the weight that is left in a pose that is not at ease (tuned)
STIFF_SHARE = 0.6  # the share of the body's motion on feet that have no ankles (tuned)
SEATED_SWAY = 1.8  # the factor on the spine's drift in a body that has no legs to sway on (tuned)
HEAD_STEADYING = 0.5  # the share of the pelvis' turns that the neck takes out again (tuned)


class Liveliness(NamedTuple):
    """How much of the idle motion is made."""

    body: float  # the share of the motion of the trunk and the legs
    limbs: float  # the share of that of the head and the free arms
    steps: bool = False
    gestures: bool = False


# These are tried in turn, until one hits nothing (tuned).
LIVELINESS = (
    Liveliness(1.0, 1.0, steps=True, gestures=True),
    Liveliness(0.6, 1.0, gestures=True),
    Liveliness(0.3, 0.7),
    Liveliness(0.1, 0.25),
    Liveliness(0.0, 0.4),
    Liveliness(0.0, 0.0),
)
CRAMPED = 0.2  # the `Liveliness.body` below which the trunk does not turn to a target


def plan_idle(
    planning_scene: PlanningScene,
    keys: int,
    gaze_target: GazeTarget | None,
    seed: int,
    progress: Progress,
    at_leisure: bool = False,
) -> Motion:
    """Return a verified idle motion of `keys` keys. With a gaze target, the time that the head takes to turn is added.

    Unless the character is `at_leisure`, it keeps ready for a motion that has been planned already: it takes no step,
    makes no gesture, and ends in the start pose apart from where it looks.
    """
    progress.enter("Standing", 0.2)
    space, world = starting_space(planning_scene, progress), planning_scene.world
    tempo = space.size**-0.5
    turning = turning_time(space, gaze_target) * planning_scene.manner.slowness if gaze_target else 0.0
    times = np.arange(keys + round(turning / tempo / planning_scene.interval) + 1) * planning_scene.interval
    # People who stand side by side must not move as one.
    rng = np.random.default_rng([seed, zlib.crc32((space.start_frames[0, :, 3].round(2) + 0.0).tobytes())])
    clock = IdleClock(times * tempo, Mood.of(planning_scene.manner.style), rng)
    idler = Idler(planning_scene, space, clock, gaze_target, min(turning, clock.duration), at_leisure)
    hit, is_in_the_way = None, None
    for attempt, liveliness in enumerate((LIVELINESS[0], *LIVELINESS)):
        if attempt == 1 and hit and hit.obstacle:  # only a brush with its own body is worth another full draw
            continue
        progress.tick()
        motion = idler.motion(liveliness)
        progress.enter("Checking", 0.6)
        if (hit := _first_fault(space, world, motion, progress)) is None:
            return replace(motion, frames=planning_scene.eased_in(motion.frames))
        if is_in_the_way is None and any(mover.name == hit.obstacle for mover in world.movers):
            still = first_hit(space, world, progress)
            if is_in_the_way := still is not None and SETTLING_TIME < still.time <= times[-1]:
                hit = still
                break
    assert hit is not None
    raise PlanError(
        "no_route",
        f"{hit.time:.1f} s after the start {hit.in_words}. Stand somewhere else, or exclude that object.",
        hit.where,
    )


def _is_stepping(motion: Motion) -> Bools:
    """Tell for each interval between two keys whether a foot is off the ground."""
    middles = np.arange(len(motion.frames) - 1) + 0.5
    return np.sum([one.during(middles) for one in motion.contacts if one.joint in TOES], axis=0) < len(TOES)


def _first_fault(space: BodySpace, world: World, motion: Motion, progress: Progress) -> Collision | None:
    """Return a fault of a motion, or None. The soles' skin is slow to check, so it is left out where they rest."""
    is_stepping, stepping = _is_stepping(motion), space.with_contacts(space.body.holds)
    if world.movers or not is_stepping.any():  # a mover may come to a foot that rests
        return first_collision(stepping if is_stepping.any() else space, world, motion, progress)
    for first, last in sorted([*runs(is_stepping), *runs(~is_stepping)]):
        part = motion.part(first, last + 1)
        own = (
            stepping
            if is_stepping[first]
            else replace(space, stance=planted_stance(space.body.skeleton, part.frames[0]))
        )
        if hit := first_collision(own, world, part, progress):
            return replace(hit, time=hit.time + first * motion.interval)
    return None


def with_stance_closed(planning_scene: PlanningScene, motion: Motion, progress: Progress) -> Motion:
    """Return a motion that ends at ease, followed by the step that closes a wide stance if it has one and can."""
    world = planning_scene.world.after(len(motion.frames) - 1)
    after = replace(planning_scene, frames=motion.frames[-1], previous=None, at_rest=False, world=world)
    with suppress(PlanError):
        space = starting_space(after, progress)
        if not space.is_seated and StandingFeet(space).is_wide:
            keys = math.ceil(CLOSING_TIME * space.size**0.5 / motion.interval)
            closing = plan_idle(after, keys, None, after.manner.seed, progress, at_leisure=True)
            if _is_stepping(closing).any():
                return motion.then(closing)
    return motion


@dataclass(frozen=True, eq=False)
class Idler:
    """One request for idle motion, from which motions of any liveliness are drawn."""

    planning_scene: PlanningScene
    space: BodySpace
    clock: IdleClock
    gaze_target: GazeTarget | None
    turning: float  # seconds in an adult that the head takes to turn to the target
    at_leisure: bool

    def motion(self, liveliness: Liveliness) -> Motion:
        """Draw a motion, which is yet to be verified."""
        space, clock, scene = self.space, self.clock, self.planning_scene
        skeleton = space.body.skeleton
        legwork = draw_legwork(clock, self._feet, liveliness.steps and self._is_at_ease)
        shares = self._shares(liveliness)

        def poser(postures: Floats, keys: Ints) -> Floats:
            return self._feet.poses(space.coordinates.channels(postures), legwork.paths[keys])

        q = self._with_arms(self._postures(legwork, shares, liveliness), shares, liveliness, poser)
        channels = space.coordinates.channels(q) + scene.momentum(space, clock.times * space.size**0.5)
        channels[:, LIFT] *= 1 - shares[:, INDEX["knee"]] * self._is_at_ease  # or it would add up from wait to wait
        held = list(self._held_hands(liveliness).values())
        frames = with_contacts_met(skeleton, self._feet.poses(channels, legwork.paths), [*space.body.holds, *held])
        motion = Motion(frames, skeleton.parents, scene.interval)
        # A hand may glide on the body. A look, or a movement that is under way, may draw it off anything.
        loose = [one for one in held if one.anchor.joint >= 0 or self.gaze_target or not liveliness.body]
        held = [one for one in held if one not in loose or not first_slip(skeleton, replace(motion, contacts=(one,)))]
        standing = footfalls(frames, legwork.stands) + space.body.holds if legwork.steps else space.contacts
        return replace(motion, contacts=(*standing, *held))

    @cached_property
    def _feet(self) -> StandingFeet:
        return StandingFeet(self.space)

    @cached_property
    def _busy_hands(self) -> dict[str, Contact]:
        scene = self.planning_scene
        previous = None if scene.previous is None else scene.previous_in(self.space)
        return idle_arms.busy_hands(self.space, previous, scene.interval)

    def _held_hands(self, liveliness: Liveliness) -> dict[str, Contact]:
        """Return the busy hands that keep their places. At first, one that is only held out may turn with a look."""
        if self.gaze_target is None or liveliness.body < 1:
            return self._busy_hands
        return {side: one for side, one in self._busy_hands.items() if one.anchor is not idle_arms.AIR}

    @cached_property
    def _is_at_ease(self) -> bool:
        space = self.space
        is_upright = (np.abs(space.start - sampling.RELAXED_POSTURE) <= AT_EASE)[AT_EASE > 0].all()
        is_tied = any(one.anchor.joint < 0 for one in self._busy_hands.values())
        is_free = not (is_tied or space.is_seated or space.body.burden > MAX_BURDEN_AT_EASE)
        return bool(self.at_leisure and is_upright and is_free)

    @cached_property
    def _free_sides(self) -> list[str]:
        """Return the sides of the arms that hang with nothing in their hands."""
        empty = [side for side in SIDES if self.space.body.is_free(side) and side not in self._busy_hands]
        return [side for side in empty if not idle_arms.is_propped(self.space, side)]

    def _shares(self, liveliness: Liveliness) -> Floats:
        """Return how far each coordinate has gone over from the start pose to the idle motion, on each key."""
        clock, body = self.clock, liveliness.body
        shares = np.full(len(NAMES), body * (STIFF_SHARE if self._feet.are_stiff else 1))
        shares[indices(HEAD)] = liveliness.limbs * head_room(self.space)
        for side in SIDES:
            shares[indices(ARM, side)] = liveliness.limbs if side in self._free_sides else 0
        seconds = min(SETTLING_TIME, clock.duration / (1 if self._is_at_ease else 2))
        over_time = clock.rise(0, seconds) if self._is_at_ease else clock.spell(0, clock.duration, seconds, seconds)
        return np.outer(over_time * (seconds / SETTLING_TIME) ** 1.5, shares)

    def _centre(self) -> Floats:
        """Return the posture round which the character moves."""
        space, manner = self.space, self.planning_scene.manner
        if not self._is_at_ease:
            return space.start + self.at_leisure * POSED_SHARE * manner.styling * (table({"knee": 1, "elbow": 1}) == 0)
        own = replace(manner, seed=int(self.clock.rng.integers(2**31)))  # neighbours with one seed must differ
        centre = sampling.RELAXED_POSTURE + own.bearing
        centre[START_BLEND] = space.start[START_BLEND]
        for side in SIDES:
            arm, fingers = indices(ARM, side), INDEX[f"fingers.{side}"]
            centre[arm], centre[fingers] = (
                (centre if side in self._free_sides else space.start)[arm],
                space.start[fingers],
            )
        return sampling.balanced(space, space.coordinates.clamp(centre[None]))[0]

    def _postures(self, legwork: Legwork, shares: Floats, liveliness: Liveliness) -> Floats:
        """Return the postures with all that the legs, the trunk and the head do."""
        space, clock, drift = self.space, self.clock, self.clock.drift(self.space.size)
        drift[:, indices(TRUNK)] *= SEATED_SWAY if space.is_seated else 1
        shifts = legwork.offsets
        if not self._is_at_ease:
            shifts = POSED_SHARE * (shifts - shifts[0]) * (table({"heel": 1}) == 0)
        offsets = drift + shifts
        offsets[:, INDEX["head_turn"]] -= HEAD_STEADYING * offsets[:, INDEX["hip_turn"]]
        if self.gaze_target is None:
            offsets += draw_glances(clock)
        q = space.coordinates.clamp(space.start + shares * (self._centre() + offsets - space.start))
        if self.gaze_target:
            q = looking(space, clock, q, self.gaze_target, self.turning, liveliness.body < CRAMPED)
            q[:, indices(HEAD)] += (shares * drift)[:, indices(HEAD)] / 2
        for side, contact in self._held_hands(liveliness).items():
            q = q if contact.anchor.joint >= 0 else idle_arms.keeping_reach(space, q, side)
        return space.coordinates.clamp(q)

    def _with_arms(self, q: Floats, shares: Floats, liveliness: Liveliness, poser: idle_arms.Poser) -> Floats:
        """Return the postures with the free arms hanging or gesturing, and held props level."""
        space, clock, skeleton = self.space, self.clock, self.space.body.skeleton
        if self._free_sides and self._is_at_ease:
            q = q + shares * idle_arms.hanging(space, clock, q, self._free_sides)
        q = space.coordinates.clamp(q + shares * sum(idle_arms.swinging(space, clock, s) for s in self._free_sides))
        shared = {side for one in space.body.loads if len(one.sides) > 1 for side in one.sides}
        if liveliness.limbs:
            loose = [side for side in SIDES if side not in self._busy_hands and side not in shared]
            opened = idle_arms.with_room_for_hips(space, clock, q, loose, poser)
            returning = clock.rise(0, clock.duration)[:, None] * (not self._is_at_ease and not self.gaze_target)
            q = opened - returning * (opened - q)[-1]
        if space.body.loads:
            kept = sampling.with_loads_held(space, q)
            q = kept - (kept[0] - q[0])
        if liveliness.gestures and self._is_at_ease:
            free = [side for side in self._free_sides if skeleton.index[f"hand.{side}"] not in skeleton.stiff_joints]
            for timed in draw_gestures(clock, free, self.gaze_target is None):
                q = with_gesture(space, clock, q, timed, poser)
        return q
