"""Why no way was found for an object."""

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
from .grounding import climbing
from .problem import EXCLUDE, RigidProblem
from .space import RigidSpace

SAMPLES = 1500  # in which a car that could also slide must find a way, for its radius to be blamed
DOOR = 4.0  # square metres of a double door's side
DOOR_REACHES = 1.5  # along a gate, for an object that is too large for doors
POSES = 32  # along each edge of a way, at which a detour may leave it and join it again
MOST_NAMED = 5  # obstacles in one refusal


def no_route(problem: RigidProblem, rng: np.random.Generator, progress: Progress) -> PlanError:
    query = problem.move
    if query.motion == CAR:
        with unless_refused():
            piano_mover.search(problem.space, problem.start, problem.goals, "auto", SAMPLES, rng, progress)
            text = f"'{query.name}' fits on the way to its goal, but no way was found with a turning radius of "
            text += f"{query.radius:.3g} m. Lower the radius, or give it more room."
            text += " The ground may also be too rough for it." * problem.space.is_draped
            text += " Closed Form is the steering that suits tight places." * (query.steering in STEERINGS[2:])
            return PlanError("no_route", text, query.goal)
    straight = np.array([problem.start, problem.goals[0]])
    blocks = _shutting(problem, rng, progress) or _blocks(problem.space, straight, _upright(problem))
    if not blocks:
        share = problem.space.free_share(*straight)
        where = (straight[0] + share * (straight[1] - straight[0]))[:3]
        cause, advice = "", "Go there in several moves."
        if share < 1 and not problem.hit_triangle():
            cause, advice = ": the ground ends on the way", "Bridge the gap, or move it freely."
        return PlanError("no_route", f"Found no way for '{query.name}' to its goal{cause}. {advice}", where)
    (first, where), *_ = blocks.items()
    names = list(dict.fromkeys(f"'{problem.scenery.obstacles[owner].name}'" for owner in blocks))
    cause = f"{names[0]} is in the way" + f", and so is {' and '.join(names[1:MOST_NAMED])}" * (len(names) > 1)
    advice = f"Move {'them' if len(names) > 1 else 'it'}, widen the opening, {EXCLUDE}."
    heights, theirs = (
        rotations.place(query.frame, query.solid.corners)[:, 2],
        problem.scenery.obstacles[first].bounds[:, 2],
    )
    if query.is_grounded and theirs.max() < heights.min() + 0.25 * np.ptp(heights):
        advice = f"{climbing(query)} Give it a ramp, {EXCLUDE}."
    elif length(where - problem.start[:3]) < 0.05 * problem.space.fit.reach and theirs.min() > heights.mean():
        advice = f"If it is to come along, parent it to '{query.name}'."
    return PlanError("no_route", f"Found no way for '{query.name}' to its goal: {cause}. {advice}", where)


def _upright(problem: RigidProblem) -> Ints:
    """Return the numbers of the obstacles that rise above the lower end of a move, unlike the floor under it."""
    ends = problem.space.frames(problem.space.lying(np.vstack([problem.start, problem.goals[0]])))
    bottom = rotations.place(ends[:, None], problem.move.solid.corners - problem.move.pivot)[..., 2].min()
    return np.flatnonzero(problem.scenery.inventory[1][:, 1, 2] > bottom + 2 * problem.depth)


def _shutting(problem: RigidProblem, rng: np.random.Generator, progress: Progress) -> dict[int, Floats]:
    """Find a few things no larger than a door without which there is a way, and where that way meets each."""
    sides = np.ptp(problem.scenery.inventory[1], axis=1)
    is_small = length(sides[:, :2]) * sides[:, 2] < max(DOOR, (DOOR_REACHES * problem.space.fit.reach) ** 2)
    is_small &= sides[:, 2] > 0.1 * length(sides[:, :2])  # or it is a floor or a ceiling

    small = np.intersect1d(np.flatnonzero(is_small), _upright(problem))
    doors = small[sides[small, 2] > length(sides[small, :2])]  # they are tried first, as they are higher than wide
    for owners in [doors] * (0 < len(doors) < len(small)) + [small] * (len(small) > 0):
        if (path := _way_without(problem.space, owners, problem.start, problem.goals, rng, progress)) is not None:
            return _needed(problem, path, owners, rng, progress)
    return {}


def _needed(
    problem: RigidProblem, path: Floats, small: Ints, rng: np.random.Generator, progress: Progress
) -> dict[int, Floats]:
    """Return those of some obstacles that a way passes through and cannot go round, and where it meets each."""
    blocks = _blocks(problem.space, path, small)
    poses = np.vstack([np.linspace(start, end, POSES) for start, end in pairwise(path)])
    for owner in list(blocks)[:MOST_NAMED]:
        others = np.setdiff1d(small, owner)
        own = replace(
            problem.space, scenery=_only(problem.space.scenery, ~np.isin(problem.space.scenery.owners, others))
        )
        if len(blocks) > 1 and (hit := own.blocked(poses)):
            ends = poses[max(hit[0] - POSES // 8, 0)], poses[min(hit[-1] + 1 + POSES // 8, len(poses) - 1), None]
            if _way_without(problem.space, others, *ends, rng, progress) is not None:
                del blocks[owner]
    return blocks


def _way_without(
    space: RigidSpace, owners: Ints, start: Floats, goals: Floats, rng: np.random.Generator, progress: Progress
) -> Floats | None:
    """Search for a short way as if some obstacles were not there."""
    cleared = replace(space, scenery=_only(space.scenery, ~np.isin(space.scenery.owners, owners)))
    with unless_refused():
        path = piano_mover.search(cleared, start, goals, "auto", SAMPLES, rng, progress)
        return shortcut(cleared, path, seed=rng, progress=progress)
    return None


def _blocks(space: RigidSpace, path: Floats, owners: Ints) -> dict[int, Floats]:
    """Return those of some obstacles that a way passes through, in order, each with the place where it meets it."""
    found, tree = {}, _only(space.scenery, np.isin(space.scenery.owners, owners))
    for start, end in pairwise(path):
        while (share := (own := replace(space, scenery=tree)).free_share(start, end)) < 1 and own.fit.hit_triangle[
            0
        ] >= 0:
            owner = int(tree.owners[own.fit.hit_triangle[0]])
            found[owner], tree = (start + share * (end - start))[:3], _only(tree, tree.owners != owner)
    return found


def _only(tree: TriangleTree, kept: Bools) -> TriangleTree:
    return build_tree(tree.triangles[kept], tree.owners[kept])
