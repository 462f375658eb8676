"""Apply the collision fixer to a planned motion, such as an in-between or a walk.

A plan must pass the strict check, and not only the lenient one that a repair gives the user's own animation. So its
clearances are those of its body space. Its way round an obstacle is searched by the planner that the user chose.
"""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from ..arrays import Bools, Floats, Ints, index_runs
from ..body.contacts import Contact
from ..body.limits import JointLimits
from ..body.roles import SIDES
from ..body.space import BodySpace
from ..body.stance import FEET
from ..errors import unless_refused
from ..geometry.rotations import length
from ..geometry.world import Scenery, World
from ..motion.motion import Motion
from ..motion.verify import Collision, first_collision
from ..progress import Progress
from .collision_fixer import SHALLOW_DEPTH, CollisionFixer
from .motion_in_scene import PENETRATION, SELF_PENETRATION, Fault, IntendedContact, MotionInScene
from .offset_layer import OffsetLayer
from .offset_optimiser import JointGoal, SplineSettings
from .offset_space import OffsetSpace
from .proximity_query import NearContacts, ProximityQuery
from .repair_attempt import AttemptSettings, RepairAttempt
from .required_clearance import ClearanceTest

# These are tried in turn. The samples are the planner's budget, and the radius is not used (tuned).
PLAN_ATTEMPTS = (
    AttemptSettings(scope=0, lead=0.8, samples=0, radius=0.0),
    AttemptSettings(scope=0, lead=0.8, samples=300, radius=0.0),
    AttemptSettings(scope=2, lead=1.6, samples=600, radius=0.0),
    AttemptSettings(scope=2, lead=2.4, samples=1500, radius=0.0),
    AttemptSettings(scope=3, lead=3.2, samples=2400, radius=0.0),
)
PLANNED_CLEARANCE = 0.015  # metres in an adult that a corrected limb keeps from the scenery (tuned)
PLANNED_SELF_CLEARANCE = 0.005  # the same from the body (tuned)
BLOCKED_DEPTH = 0.001  # metres in an adult that a sphere overlaps on a key which counts as blocked (tuned)
PACE_TOLERANCE = 0.008  # metres in an adult by which an even pace may overlap more than an uneven one (tuned)
DECAY_SHARE = 0.35  # of a stretch's time, in which an offset dies away by itself (tuned)
LONGEST_DECAY = 0.5  # seconds in an adult that this takes at most (tuned)
LEAST_SPANS = 14  # of the spline, however short the stretch is (tuned)
LONGEST_STEP = (
    0.1  # metres in an adult of the optimiser's first step, since a planner's path is far from the best (tuned)
)
MOST_ITERATIONS = 16  # steps of the optimiser (tuned)
LONGEST_MOVE = 0.04  # metres in an adult that a joint may move between two moments (tuned)

# A search for waypoints, given the space, its budget, whether it is a retry, a generator and the progress.
DetourSearch = Callable[[OffsetSpace, int, bool, np.random.Generator, Progress], Floats]


@dataclass(frozen=True, eq=False)
class PlanSetting:
    """What a plan is held to, and how it may change."""

    space: BodySpace  # the whole body's, among the `scenery`, with the contacts that are allowed
    scenery: Scenery
    limits: JointLimits
    swings: Mapping[int, tuple[int, int]]  # the keys between which each foot that is not planted may move
    search: DetourSearch

    def without_collision(
        self, motion: Motion, hit: Collision, attempts: int, rng: np.random.Generator, progress: Progress
    ) -> Motion | None:
        """Return a motion without the collision `hit`, or None if the first `attempts` of `PLAN_ATTEMPTS` fail.

        A leg is only moved while its foot swings. The motion's first and last keys stay as they are.
        """
        in_scene = MotionInScene(
            self.space.body, self.limits, motion.frames.copy(), motion.interval, World(self.scenery)
        )
        key, limb = round(hit.time / motion.interval), str(in_scene.limbs[hit.joint])
        limbs = [limb]
        if limb.startswith("leg"):
            swinging = [f"leg.{SIDES[FEET.index(foot)]}" for foot, (a, b) in self.swings.items() if a <= key <= b]
            limbs = [leg for leg in swinging if leg == limb or hit.obstacle is None]
        kind = SELF_PENETRATION if hit.obstacle is None else PENETRATION
        depth = _overlaps(self.space.checking_only(in_scene.limbs == limb), motion.frames).max()
        fault = Fault(kind, key, key, key, hit.joint, depth, hit.where, hit.obstacle)
        fixer = _PlanFixer(in_scene, int(rng.integers(2**31)), progress, attempts=PLAN_ATTEMPTS[:attempts], plan=self)
        is_fixed = any(fixer.fix(own, [fault]) for own in limbs)
        return replace(motion, frames=in_scene.frames) if is_fixed else None


@dataclass(eq=False, kw_only=True)
class _PlanFixer(CollisionFixer):
    """The collision fixer for a plan. Its caller finds the collisions, and judges the pace of the result."""

    plan: PlanSetting

    accepted_abruptness: ClassVar[float] = math.inf

    @property
    def _attempt(self) -> RepairAttempt:
        return _PlanAttempt(self.motion, [], self.free_ends, self.progress, self.plan)

    def _is_shallow(self, fault: Fault) -> bool:
        return fault.amount < SHALLOW_DEPTH * self.motion.size

    def _adopt(self, first: int, frames: Floats) -> None:
        self.motion.frames[first + 1 : first + len(frames) - 1] = frames[1:-1]


@dataclass(frozen=True, eq=False)
class _PlanAttempt(RepairAttempt):
    """One attempt to remove a collision from a plan."""

    plan: PlanSetting

    def pins(
        self, limb: str, first: int, last: int, pins_resting_hands: bool, faults: Collection[Fault] = ()
    ) -> list[Contact]:
        """Return no pins, since a leg's stretch lies within its swing."""
        return []

    def _stretch(self, limb: str, faults: list[Fault], moved: Bools, lead: int) -> tuple[int, int]:
        """Return the ends of a stretch round a fault that are well clear of any collision of the `moved` joints."""
        motion, key, space = self.motion, faults[0].key, self.plan.space
        blocked = np.flatnonzero(_overlaps(space.checking_only(moved), motion.frames) > BLOCKED_DEPTH * space.size)
        run = next(run for run in index_runs(np.union1d(blocked, [key]), lead) if key in run)
        first, last = int(run[0]) - lead, int(run[-1]) + lead
        earliest, latest = self.plan.swings[FEET[SIDES.index(limb[-1])]] if limb.startswith("leg") else (0, motion.last)
        latest = min(latest, motion.last)
        return earliest if first < earliest + lead / 2 else first, latest if last > latest - lead / 2 else last

    def _moments(self, proximity: ProximityQuery, faults: list[Fault]) -> Floats:
        """Return whole keys alone if the fault is met slowly, since the `PLANNED_CLEARANCE` covers what is between."""
        first, last, key = proximity.first, proximity.last, faults[0].key
        steps = length(np.diff(self.motion.frames[max(key - 1, 0) : key + 2, faults[0].joint, :, 3], axis=0))
        is_slow = steps.max() < LONGEST_MOVE * self.motion.size and last - first > 2 * LEAST_SPANS
        return np.arange(first, last + 1.0) if is_slow else proximity.moments

    def _clearance(
        self, layer: OffsetLayer, proximity: ProximityQuery, faults: list[Fault], ignored: Sequence[IntendedContact]
    ) -> ClearanceTest:
        return _PlannedClearance(layer, self.plan.space.checking_only(layer.moved))

    def _other_faults(self, faults: list[Fault], first: int, last: int) -> list[IntendedContact]:
        return []

    def _spline(self, layer: OffsetLayer) -> SplineSettings:
        """Return a spline that spreads the change over the stretch, since a plan has no detail of its own to keep."""
        seconds = (layer.last - layer.first) * self.motion.interval / self.motion.size**0.5
        return SplineSettings(min(DECAY_SHARE * seconds, LONGEST_DECAY), LEAST_SPANS, LONGEST_STEP, MOST_ITERATIONS)

    def _search(
        self,
        clearance: ClearanceTest,
        faults: list[Fault],
        goals: list[JointGoal],
        ends: tuple[bool, bool],
        attempt: AttemptSettings,
        rng: np.random.Generator,
    ) -> Floats | None:
        layer = clearance.layer
        own, moments = self.plan.space.checking_only(layer.moved), np.arange(len(layer.keys))
        space = OffsetSpace(layer, own, _overlaps(own, layer.posed(moments, 0 * layer.angles)) > 0)
        with unless_refused():
            path = self.plan.search(space, attempt.samples, attempt.scope > 0, rng, self.progress)
            tolerance = PACE_TOLERANCE * self.motion.size
            best = math.inf, 0 * layer.angles
            for offsets in space.paced(path):
                if (overlap := round(_overlaps(own, layer.posed(moments, offsets)).max() / tolerance)) < best[0]:
                    best = overlap, offsets
                if not overlap:
                    break
            return best[1]
        return None

    def _is_clear(self, first: int, frames: Floats, moved: Bools, ignored: Sequence[IntendedContact]) -> bool:
        stretch = Motion(frames, self.motion.body.skeleton.parents, self.motion.interval)
        return not first_collision(self.plan.space.checking_only(moved), self.motion.world, stretch, self.progress)


@dataclass(frozen=True, eq=False)
class _PlannedClearance(ClearanceTest):
    """The gaps that a body space requires, which shrink toward its resting contacts."""

    space: BodySpace

    def margins(self, moments: Ints, frames: Floats, ahead: float = 0.0) -> tuple[NearContacts, Floats]:
        size, joints = self.space.size, self.space.body.spheres.links[:, 0]
        near = self.space.proximities(
            frames[:, None], PLANNED_CLEARANCE + ahead / size, PLANNED_SELF_CLEARANCE + ahead / size / 2
        )
        wanted = np.minimum(near.required_gap, size * np.where(near.is_self, PLANNED_SELF_CLEARANCE, PLANNED_CLEARANCE))
        others = np.where(near.is_self, near.other, -1)
        other_joints = np.where(near.is_self, joints[others], -1)
        names = np.full(len(others), "", object)
        contacts = NearContacts(
            near.pose, near.node, joints[near.node], others, other_joints, names, near.gap, near.normal
        )
        return contacts, near.gap - wanted


def _overlaps(space: BodySpace, frames: Floats) -> Floats:
    """Return for each pose the most metres by which any sphere is deeper in something than it may be."""
    near, most = space.proximities(frames[:, None], 0.0, 0.0), np.zeros(len(frames))
    np.maximum.at(most, near.pose, near.required_gap - near.gap)
    return most
