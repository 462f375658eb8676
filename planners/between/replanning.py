"""Take one collision out of a given motion, by changing as few limbs over as short a time as will do."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..body import linearise
from ..body.coordinates import ARM_IK, CLAVICLE, HEAD, LOWER_BODY, START_BLEND, TRUNK, indices, interpolate_rows, table
from ..body.kinematics import UPPER_BODY
from ..body.roles import SIDES
from ..body.space import BodySpace
from ..body.stance import FEET, whole_leg
from ..errors import PlanError
from ..geometry import rotations
from ..geometry.world import Scenery, World
from ..manipulation.path_planner import PathPlanner
from ..motion.motion import Motion
from ..motion.optimiser import Objective, optimise, spline_through
from ..motion.smoothing import TRACKING_WEIGHTS
from ..motion.timing import minimum_jerk
from ..motion.verify import Collision, first_collision
from ..progress import Progress
from ..search.space import edge_lengths
from .detour import DetourQuery, checking_only, leg_space, moved_joints, upper_space
from .footwork import with_feet_at

# Samples for each attempt; later attempts free more of the body, for longer (tuned).
DETOUR_BUDGETS = (300, 600, 1500, 4000)
DETOUR_TIME = 0.8  # seconds before and after a collision in which the first attempt may go round it (tuned)
SHALLOW_DEPTH = 0.035  # metres in an adult; the optimiser alone may undo a collision that is no deeper (tuned)
SAMPLES = 32  # postures of one span that the optimiser works on (tuned)
FIDELITY = 0.12  # extra weight that keeps every coordinate near the given motion (tuned)

# The coordinate indices of each part of the trunk.
GROUPS = {"head": indices(HEAD), "spine": indices(TRUNK[-3:]), "pelvis": indices(LOWER_BODY[:4])}
DUCKING_PARTS = tuple(GROUPS)  # the parts that are freed for a duck
ALL_PARTS = (*GROUPS, "arms", "clavicle")  # all parts but the legs
# The parts that each attempt frees when an arm is hit.
FREED_FOR_ARM = (("arm",), ("arm", "clavicle"), ("arm", "clavicle", "spine"), ALL_PARTS)
# The parts that each attempt frees when another kind of joint is hit.
FREED_BY_JOINT: dict[str, Sequence[tuple[str, ...]]] = {
    "head": (("head",), DUCKING_PARTS, ALL_PARTS, ALL_PARTS),
    "neck": (("head",), DUCKING_PARTS, ALL_PARTS, ALL_PARTS),
    "spine": (("head", "spine"), DUCKING_PARTS, ALL_PARTS, ALL_PARTS),
    "clavicle": (("head", "spine"), DUCKING_PARTS, ALL_PARTS, ALL_PARTS),
    "hips": (DUCKING_PARTS, DUCKING_PARTS, ALL_PARTS, ALL_PARTS),
}


@dataclass(frozen=True, eq=False)
class CollisionReplanner:
    """A planner that removes single collisions from a motion, by searching for a detour of the colliding limb."""

    space: BodySpace  # the whole body's space, in which the first and last poses' contacts are resting ones
    scenery: Scenery
    swings: dict[int, tuple[int, int]]  # the keys between which each foot that is not planted may move
    path_planner: PathPlanner
    rng: np.random.Generator
    progress: Progress

    def replan(self, motion: Motion, hit: Collision, attempts: int = len(DETOUR_BUDGETS)) -> Motion | None:
        """Return the motion without the collision `hit`, or None if no detour is found in `attempts` attempts."""
        key = round(hit.time / motion.interval)
        for attempt, budget in enumerate(DETOUR_BUDGETS[:attempts]):
            for span, query in self._detours(motion, hit, key, attempt):
                part = replace(motion, frames=motion.frames[span])
                checked_space = checking_only(self.space, ~query.space.allowed_contacts.unchecked)
                try:
                    for frames in self._candidates(query, part, budget, attempt):
                        candidate = replace(part, frames=frames)
                        if not first_collision(checked_space, World(self.scenery), candidate, self.progress):
                            replanned = motion.frames.copy()
                            replanned[span][1:-1] = frames[1:-1]
                            return replace(motion, frames=replanned)
                except PlanError:
                    pass
        return None

    def _detours(self, motion: Motion, hit: Collision, key: int, attempt: int) -> Iterator[tuple[slice, DetourQuery]]:
        """Yield the spans of keys and the queries of one attempt. There is none for a leg that bears weight."""
        whole = self.space
        skeleton = self.space.body.skeleton
        if not 0 < hit.joint < UPPER_BODY:
            groups, busy, tips = self._upper_groups(hit.joint, attempt)
            free = np.concatenate(groups)
            span = self._span_around(motion, moved_joints(whole, free), key, attempt)
            space = upper_space(whole, motion.frames[span], free)
            yield span, DetourQuery(space, self.scenery, space.coordinates.given[-1:], busy, groups, tips)
        for foot, (first, last) in self.swings.items():
            leg = np.isin(np.arange(len(skeleton.names)), whole_leg(foot))
            if first <= key <= last and 0 < hit.joint < UPPER_BODY and (leg[hit.joint] or hit.obstacle is None):
                span = self._span_around(motion, leg, key, attempt)
                span = slice(max(span.start, first), min(span.stop, last + 1))
                space = leg_space(whole, motion.frames[span], foot)
                yield span, DetourQuery(space, self.scenery, space.coordinates.given[-1:], (), (), [foot])

    def _upper_groups(self, joint: int, attempt: int) -> tuple[list[Ints], list[str], list[int]]:
        """Return the groups of coordinates to free for a hit joint, the sides of the freed arms, and the end joints."""
        skeleton = self.space.body.skeleton
        matrix = self.space.coordinates.matrix
        kind, *rest = skeleton.names[joint].split(".")
        freed = FREED_BY_JOINT.get(kind, FREED_FOR_ARM)[attempt]
        busy = list(SIDES) if "arms" in freed else [side for side in SIDES if side in rest and "arm" in freed]
        groups = [indices((*CLAVICLE, *ARM_IK) if "clavicle" in freed else ARM_IK, side) for side in busy]
        groups += [GROUPS[name] for name in freed if name in GROUPS]
        groups = [kept for group in groups if len(kept := group[matrix[group].any(axis=1)])]  # a rig may lack a spine
        tips = [skeleton.index[f"hand.{side}"] for side in busy]
        if kind in FREED_BY_JOINT:
            tips.append(skeleton.index["head"])
        return groups, busy, tips

    def _span_around(self, motion: Motion, joints: Bools, key: int, attempt: int) -> slice:
        """Return a span of keys round a collision, whose ends are well clear of any other collision of the `joints`."""
        space = checking_only(self.space, joints)
        last = len(motion.frames) - 1
        contacts = space.proximities(motion.frames[:, None], 0.0, 0.0)
        blocked = contacts.pose[contacts.gap < contacts.required_gap - 0.001 * space.size]
        lead = DETOUR_TIME * (1 + attempt) / motion.interval
        keys = np.union1d(blocked, [key])
        runs = np.split(keys, np.flatnonzero(np.diff(keys) > lead) + 1)
        low, high = next(run[[0, -1]] for run in runs if key in run)
        low = int(low - lead)
        high = int(high + lead) + 1
        return slice(0 if low < lead / 2 else low, 1 + (last if high > last - lead / 2 else high))

    def _candidates(self, query: DetourQuery, part: Motion, budget: int, attempt: int) -> Iterator[Floats]:
        """Yield new frames for a span: first by optimising alone if the collision is shallow, and then by a search."""
        space = query.space
        given = interpolate_rows(space.coordinates.given, np.linspace(0, 1, SAMPLES))
        if not attempt and _shortfalls(space, given).max(initial=0) < SHALLOW_DEPTH * space.size:
            yield self._optimised(query, part, given, given, 1)
        path = self.path_planner.find_path(query, budget, attempt > 0, self.rng, self.progress)
        self.path_planner.accept_last_path(None, self.progress)
        yield self._optimised(query, part, _timed(space, path), given, 1 + attempt)

    def _optimised(self, query: DetourQuery, part: Motion, samples: Floats, given: Floats, effort: int) -> Floats:
        """Optimise some postures, and return the span's frames with the departure from the `given` postures added."""
        space = query.space
        coordinates = query.space.coordinates
        steadiness = FIDELITY + (
            table(TRACKING_WEIGHTS) if query.tips[0] not in FEET else 0.1 / coordinates.lever_arms * space.size
        )
        objective = Objective(linearise.free_coordinates(space)[1:], given, steadiness, query.tips, is_given=True)
        change = spline_through(optimise(space, samples, objective, effort, self.progress) - given)
        changed = coordinates.clamp(coordinates.given + change(np.linspace(0, 1, len(part.frames))))
        # The space cannot express bones that stretch or slide, so that residual of each joint is carried over.
        residual = rotations.compose(rotations.inverse(space.frames(coordinates.given)), part.frames)
        moved = moved_joints(space)
        frames = np.where(moved[:, None, None], rotations.compose(space.frames(changed), residual), part.frames)
        return (
            with_feet_at(frames, {foot: part.frames[:, foot] for foot in FEET}, space.size, part.interval)
            if moved[0]
            else frames
        )


def _shortfalls(space: BodySpace, samples: Floats) -> Floats:
    """Return the metres by which each contact of some postures lacks the clearance that it needs."""
    return np.maximum(linearise.shortfalls(space, space.proximities(space.frames(samples)[:, None], 0.0, 0.0)), 0)


def _timed(space: BodySpace, path: Floats) -> Floats:
    """Return evenly timed postures along a path.

    The planners treat time like any other coordinate, so a path may rush or even go back in time. It is given an even
    pace, or as much of one as keeps it clear of the rest of the body's motion.
    """
    arc_lengths = np.append(0, np.cumsum(edge_lengths(space, path) + 1e-12))
    eased = np.linspace(0, 1, 8 * SAMPLES)
    dense = np.column_stack(
        [np.interp(minimum_jerk(eased) * arc_lengths[-1], arc_lengths, column) for column in path.T]
    )
    planned = np.maximum.accumulate(1 - dense[:, START_BLEND])
    times = np.linspace(0, 1, SAMPLES)
    options = []
    for evenness in (1.0, 0.6, 0.3, 0.05):
        clock = planned + evenness * (eased - planned)
        options.append(np.column_stack([np.interp(times, clock, column) for column in dense.T]))
        options[-1][:, START_BLEND] = 1 - times
    return min(options, key=lambda samples: round(_shortfalls(space, samples).max(initial=0) / (0.008 * space.size)))
