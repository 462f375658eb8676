"""Take one collision out of a given motion, by changing as few limbs over as short a time as will do."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..body import linearise
from ..body.coordinates import ARM_IK, CLAVICLE, HEAD, LOWER_BODY, START_BLEND, TRUNK, between_rows, indices, table
from ..body.kinematics import UPPER_BODY
from ..body.roles import SIDES
from ..body.space import BodySpace
from ..body.stance import FEET, whole_leg
from ..errors import PlanError
from ..geometry import rotations
from ..geometry.world import Scenery, World
from ..manipulation.path_planner import PathPlanner
from ..motion.motion import Motion
from ..motion.optimiser import Objective, optimise, through
from ..motion.smoothing import STEADY
from ..motion.timing import minimum_jerk
from ..motion.verify import Collision, first_collision
from ..progress import Progress
from ..search.space import edge_lengths
from .detour import DetourQuery, leg_space, moved_joints, upper_space, watching
from .footwork import on_their_feet

BUDGETS = (300, 600, 1500, 4000)  # samples, for one attempt each. Later ones free more of the body, for longer
LEAD = 0.8  # seconds before and after a collision in which the first attempt may go round it
BRUSH = 0.035  # metres in an adult; the optimiser alone may undo a collision that is no deeper
SAMPLES = 32  # of a stretch, for the optimiser
FIDELITY = 0.12  # how firmly any coordinate keeps to the given motion, beyond what it would in a reach

GROUPS = {"head": indices(HEAD), "spine": indices(TRUNK[-3:]), "pelvis": indices(LOWER_BODY[:4])}
DUCK, EVERYTHING = tuple(GROUPS), (*GROUPS, "arms", "clavicle")
# What each attempt frees, by the kind of joint that was hit.
ARM_RUNGS = (("arm",), ("arm", "clavicle"), ("arm", "clavicle", "spine"), EVERYTHING)
RUNGS: dict[str, Sequence[tuple[str, ...]]] = dict.fromkeys(("head", "neck"), (("head",), DUCK, EVERYTHING, EVERYTHING))
RUNGS |= dict.fromkeys(("spine", "clavicle"), (("head", "spine"), DUCK, EVERYTHING, EVERYTHING))
RUNGS |= {"hips": (DUCK, DUCK, EVERYTHING, EVERYTHING)}


@dataclass(frozen=True, eq=False)
class CollisionReplanner:
    whole: BodySpace  # it rests in the motion's first pose and in its last
    scenery: Scenery
    swings: dict[int, tuple[int, int]]  # the keys between which each foot that is not planted may move
    router: PathPlanner
    rng: np.random.Generator
    progress: Progress

    def mend(self, motion: Motion, hit: Collision, attempts: int = len(BUDGETS)) -> Motion | None:
        """The motion without that collision, if a way is found."""
        key = round(hit.time / motion.interval)
        for attempt, budget in enumerate(BUDGETS[:attempts]):
            for stretch, trip in self._detours(motion, hit, key, attempt):
                part = replace(motion, frames=motion.frames[stretch])
                judge = watching(self.whole, ~trip.space.allowed_contacts.planted)
                try:
                    for frames in self._candidates(trip, part, budget, attempt):
                        if not first_collision(judge, World(self.scenery), replace(part, frames=frames), self.progress):
                            mended = motion.frames.copy()
                            mended[stretch][1:-1] = frames[1:-1]
                            return replace(motion, frames=mended)
                except PlanError:
                    pass
        return None

    def _detours(self, motion: Motion, hit: Collision, key: int, attempt: int) -> Iterator[tuple[slice, DetourQuery]]:
        """The problem for one attempt. There is none for a leg that bears weight."""
        whole, skeleton = self.whole, self.whole.body.skeleton
        if not 0 < hit.joint < UPPER_BODY:
            groups, busy, tips = self._upper_groups(hit.joint, attempt)
            free = np.concatenate(groups)
            stretch = self._stretch(motion, moved_joints(whole, free), key, attempt)
            space = upper_space(whole, motion.frames[stretch], free)
            yield stretch, DetourQuery(space, self.scenery, space.coordinates.given[-1:], busy, groups, tips)
        for foot, (first, last) in self.swings.items():
            leg = np.isin(np.arange(len(skeleton.names)), whole_leg(foot))
            if first <= key <= last and 0 < hit.joint < UPPER_BODY and (leg[hit.joint] or hit.obstacle is None):
                stretch = self._stretch(motion, leg, key, attempt)
                stretch = slice(max(stretch.start, first), min(stretch.stop, last + 1))
                space = leg_space(whole, motion.frames[stretch], foot)
                yield stretch, DetourQuery(space, self.scenery, space.coordinates.given[-1:], (), (), [foot])

    def _upper_groups(self, joint: int, attempt: int) -> tuple[list[Ints], list[str], list[int]]:
        """The coordinates to free, the sides of the arms among them, and the joints that lead."""
        skeleton, matrix = self.whole.body.skeleton, self.whole.coordinates.matrix
        kind, *rest = skeleton.names[joint].split(".")
        freed = RUNGS.get(kind, ARM_RUNGS)[attempt]
        busy = list(SIDES) if "arms" in freed else [side for side in SIDES if side in rest and "arm" in freed]
        groups = [indices((*CLAVICLE, *ARM_IK) if "clavicle" in freed else ARM_IK, side) for side in busy]
        groups += [GROUPS[name] for name in freed if name in GROUPS]
        groups = [kept for group in groups if len(kept := group[matrix[group].any(axis=1)])]  # a rig may lack a spine
        tips = [skeleton.index[f"hand.{side}"] for side in busy] + [skeleton.index["head"]] * (kind in RUNGS)
        return groups, busy, tips

    def _stretch(self, motion: Motion, joints: Bools, key: int, attempt: int) -> slice:
        """Keys round a collision, which begin and end well clear of any other that those joints have."""
        space, last = watching(self.whole, joints), len(motion.frames) - 1
        contacts = space.contacts(motion.frames[:, None], 0.0, 0.0)
        blocked = contacts.pose[contacts.gap < contacts.ease - 0.001 * space.size]
        lead, keys = LEAD * (1 + attempt) / motion.interval, np.union1d(blocked, [key])
        runs = np.split(keys, np.flatnonzero(np.diff(keys) > lead) + 1)
        low, high = next(run[[0, -1]] for run in runs if key in run)
        low, high = int(low - lead), int(high + lead) + 1
        return slice(0 if low < lead / 2 else low, 1 + (last if high > last - lead / 2 else high))

    def _candidates(self, trip: DetourQuery, part: Motion, budget: int, attempt: int) -> Iterator[Floats]:
        """Frames for a stretch: by easing it out if it only brushes something, and then by way of a search."""
        space = trip.space
        given = between_rows(space.coordinates.given, np.linspace(0, 1, SAMPLES))
        if not attempt and _shortfalls(space, given).max(initial=0) < BRUSH * space.size:
            yield self._finished(trip, part, given, given, 1)
        path = self.router.route(trip, budget, attempt > 0, self.rng, self.progress)
        self.router.keep(None, self.progress)
        yield self._finished(trip, part, _timed(space, path), given, 1 + attempt)

    def _finished(self, trip: DetourQuery, part: Motion, samples: Floats, given: Floats, effort: int) -> Floats:
        """Smooth some samples, and lay their departure from the given motion over its own frames."""
        space, coordinates = trip.space, trip.space.coordinates
        steadiness = FIDELITY + (table(STEADY) if trip.tips[0] not in FEET else 0.1 / coordinates.levers * space.size)
        style = Objective(linearise.free_coordinates(space)[1:], given, steadiness, trip.tips, is_given=True)
        change = through(optimise(space, samples, style, effort, self.progress) - given)
        changed = coordinates.clamp(coordinates.given + change(np.linspace(0, 1, len(part.frames))))
        # The space holds no stretching or sliding of bones, so what it lacks of each joint's frame is carried over.
        lacking = rotations.chain(rotations.inverse(space.frames(coordinates.given)), part.frames)
        moved = moved_joints(space)
        frames = np.where(moved[:, None, None], rotations.chain(space.frames(changed), lacking), part.frames)
        return on_their_feet(frames, {foot: part.frames[:, foot] for foot in FEET}, space.size) if moved[0] else frames


def _shortfalls(space: BodySpace, samples: Floats) -> Floats:
    return np.maximum(linearise.shortfalls(space, space.contacts(space.frames(samples)[:, None], 0.0, 0.0)), 0)


def _timed(space: BodySpace, path: Floats) -> Floats:
    """Evenly timed samples of a path.

    The planners take time for a coordinate like any other, so a path may rush or even go back. It is given an even
    pace, or as much of that as keeps it clear of the rest of the body's motion.
    """
    marks = np.append(0, np.cumsum(edge_lengths(space, path) + 1e-12))
    eased = np.linspace(0, 1, 8 * SAMPLES)
    dense = np.column_stack([np.interp(minimum_jerk(eased) * marks[-1], marks, column) for column in path.T])
    planned, times, options = np.maximum.accumulate(1 - dense[:, START_BLEND]), np.linspace(0, 1, SAMPLES), []
    for evenness in (1.0, 0.6, 0.3, 0.05):
        clock = planned + evenness * (eased - planned)
        options.append(np.column_stack([np.interp(times, clock, column) for column in dense.T]))
        options[-1][:, START_BLEND] = 1 - times
    return min(options, key=lambda samples: round(_shortfalls(space, samples).max(initial=0) / (0.008 * space.size)))
