"""Work out why no path was found for an object, so that the refusal can name the cause."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..errors import PlanError, unless_refused
from ..geometry import rotations
from ..geometry.rotations import length
from ..geometry.tree import TriangleTree, build_tree
from ..progress import Progress
from ..search.shorten import shortcut
from . import piano_mover
from .choices import CAR, STEERINGS
from .grounding import climbing_limits
from .problem import EXCLUDE_ADVICE, RigidProblem
from .space import RigidSpace

SAMPLES = 1500  # in each search that is made only to find the cause; tuned
DOOR_AREA = 4.0  # m² of a double door's face; no larger thing is suspected of shutting the way; tuned
GATE_SIDE = 1.5  # bounding radii along the side of a square gate, for an object too large for doors; tuned
FLAT_RATIO = 0.1  # height over width, under which a thing is a floor or a ceiling; tuned
LOW_SHARE = 0.25  # of the object's height: for a lower obstacle, a ramp is advised; tuned
RIDER_DISTANCE = 0.05  # bounding radii from the start within which a thing on top is taken to ride along; tuned
DETOUR_POSES = 32  # along each edge of a path, at which a detour may leave it and join it again; tuned
MOST_NAMED = 5  # obstacles in one refusal; tuned


def no_route(problem: RigidProblem, rng: np.random.Generator, progress: Progress) -> PlanError:
    """Return the refusal for a problem in which no path was found, with its likeliest cause and some advice."""
    query = problem.query
    if query.motion == CAR:
        with unless_refused():
            piano_mover.search(problem.space, problem.start, problem.goals, "auto", SAMPLES, rng, progress)
            text = f"'{query.name}' fits on the way to its goal, but no way was found with a turning radius of "
            text += f"{query.radius:.3g} m. Lower the radius, or give it more room."
            if problem.space.is_draped:
                text += " The ground may also be too rough for it."
            if query.steering in STEERINGS[2:]:
                text += " Closed Form is the steering that suits tight places."
            return PlanError("no_route", text, query.goal)
    straight = np.array([problem.start, problem.goals[0]])
    blockers = _closed_doors(problem, rng, progress) or _obstacles_on(
        problem.space, straight, _raised_obstacles(problem)
    )
    if not blockers:
        share = problem.space.free_share(*straight)
        where = (straight[0] + share * (straight[1] - straight[0]))[:3]
        cause, advice = "", "Go there in several moves."
        if share < 1 and problem.hit_name() is None:
            cause, advice = ": the ground ends on the way", "Bridge the gap, or move it freely."
        return PlanError("no_route", f"Found no way for '{query.name}' to its goal{cause}. {advice}", where)
    (first, where), *_ = blockers.items()
    names = list(dict.fromkeys(f"'{problem.scenery.obstacles[owner].name}'" for owner in blockers))
    cause = f"{names[0]} is in the way"
    if len(names) > 1:
        cause += f", and so is {' and '.join(names[1:MOST_NAMED])}"
    advice = f"Move {'them' if len(names) > 1 else 'it'}, widen the opening, {EXCLUDE_ADVICE}."
    heights = rotations.transform(query.frame, query.solid.corners)[:, 2]
    theirs = problem.scenery.obstacles[first].bounds[:, 2]
    if query.is_grounded and theirs.max() < heights.min() + LOW_SHARE * np.ptp(heights):
        advice = f"{climbing_limits(query)} Give it a ramp, {EXCLUDE_ADVICE}."
    elif (
        length(where - problem.start[:3]) < RIDER_DISTANCE * problem.space.bounding_radius
        and theirs.min() > heights.mean()
    ):
        advice = f"If it is to come along, parent it to '{query.name}'."
    return PlanError("no_route", f"Found no way for '{query.name}' to its goal: {cause}. {advice}", where)


def _raised_obstacles(problem: RigidProblem) -> Ints:
    """Return the indices of the obstacles that rise above the lower end of a move, unlike the floor under it."""
    ends = problem.space.frames(problem.space.lying(np.vstack([problem.start, problem.goals[0]])))
    bottom = rotations.transform(ends[:, None], problem.query.solid.corners - problem.query.pivot)[..., 2].min()
    return np.flatnonzero(problem.scenery.hashes_and_bounds[1][:, 1, 2] > bottom + 2 * problem.depth)


def _closed_doors(problem: RigidProblem, rng: np.random.Generator, progress: Progress) -> dict[int, Floats]:
    """Find a few things no larger than a door without which there is a path, and where that path meets each."""
    sides = np.ptp(problem.scenery.hashes_and_bounds[1], axis=1)
    largest = max(DOOR_AREA, (GATE_SIDE * problem.space.bounding_radius) ** 2)
    is_small = length(sides[:, :2]) * sides[:, 2] < largest
    is_small &= sides[:, 2] > FLAT_RATIO * length(sides[:, :2])

    small = np.intersect1d(np.flatnonzero(is_small), _raised_obstacles(problem))
    # Things that are higher than wide are most like doors, and are tried first.
    doors = small[sides[small, 2] > length(sides[small, :2])]
    if not len(small):
        return {}
    for owners in [doors, small] if 0 < len(doors) < len(small) else [small]:
        if (path := _path_without(problem.space, owners, problem.start, problem.goals, rng, progress)) is not None:
            return _unavoidable(problem, path, owners, rng, progress)
    return {}


def _unavoidable(
    problem: RigidProblem, path: Floats, small: Ints, rng: np.random.Generator, progress: Progress
) -> dict[int, Floats]:
    """Return those of some obstacles that a path passes through and cannot go round, and where it meets each."""
    blockers = _obstacles_on(problem.space, path, small)
    poses = np.vstack([np.linspace(start, end, DETOUR_POSES) for start, end in pairwise(path)])
    for owner in list(blockers)[:MOST_NAMED]:
        others = np.setdiff1d(small, owner)
        own = replace(
            problem.space, scenery=_subtree(problem.space.scenery, ~np.isin(problem.space.scenery.owners, others))
        )
        if len(blockers) > 1 and (blocked := own.blocked(poses)):
            ends = (
                poses[max(blocked[0] - DETOUR_POSES // 8, 0)],
                poses[min(blocked[-1] + 1 + DETOUR_POSES // 8, len(poses) - 1), None],
            )
            if _path_without(problem.space, others, *ends, rng, progress) is not None:
                del blockers[owner]
    return blockers


def _path_without(
    space: RigidSpace, owners: Ints, start: Floats, goals: Floats, rng: np.random.Generator, progress: Progress
) -> Floats | None:
    """Search for a short path as if some obstacles were not there. Return None if none is found."""
    cleared = replace(space, scenery=_subtree(space.scenery, ~np.isin(space.scenery.owners, owners)))
    with unless_refused():
        path = piano_mover.search(cleared, start, goals, "auto", SAMPLES, rng, progress)
        return shortcut(cleared, path, seed=rng, progress=progress)
    return None


def _obstacles_on(space: RigidSpace, path: Floats, owners: Ints) -> dict[int, Floats]:
    """Return those of some obstacles that a path passes through, in order, each with the point where it meets it."""
    found = {}
    tree = _subtree(space.scenery, np.isin(space.scenery.owners, owners))
    for start, end in pairwise(path):
        while (share := replace(space, scenery=tree).free_share(start, end)) < 1:
            triangle = space.tolerances.hit_triangle[0]  # the copy of the space writes into the same array
            if triangle < 0:
                break
            owner = int(tree.owners[triangle])
            found[owner] = (start + share * (end - start))[:3]
            tree = _subtree(tree, tree.owners != owner)
    return found


def _subtree(tree: TriangleTree, kept: Bools) -> TriangleTree:
    """Return a tree of the triangles that a mask selects."""
    return build_tree(tree.triangles[kept], tree.owners[kept])
