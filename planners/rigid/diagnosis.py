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


def no_route(stage: RigidProblem, rng: np.random.Generator, progress: Progress) -> PlanError:
    move = stage.move
    if move.motion == CAR:
        with unless_refused():
            piano_mover.search(stage.space, stage.start, stage.goals, "auto", SAMPLES, rng, progress)
            text = f"'{move.name}' fits on the way to its goal, but no way was found with a turning radius of "
            text += f"{move.radius:.3g} m. Lower the radius, or give it more room."
            text += " The ground may also be too rough for it." * stage.space.is_draped
            text += " Closed Form is the steering that suits tight places." * (move.steering in STEERINGS[2:])
            return PlanError("no_route", text, move.goal)
    straight = np.array([stage.start, stage.goals[0]])
    blocks = _shutting(stage, rng, progress) or _blocks(stage.space, straight, _upright(stage))
    if not blocks:
        share = stage.space.free_share(*straight)
        where = (straight[0] + share * (straight[1] - straight[0]))[:3]
        cause, advice = "", "Go there in several moves."
        if share < 1 and not stage.struck():
            cause, advice = ": the ground ends on the way", "Bridge the gap, or move it freely."
        return PlanError("no_route", f"Found no way for '{move.name}' to its goal{cause}. {advice}", where)
    (first, where), *_ = blocks.items()
    names = list(dict.fromkeys(f"'{stage.scenery.obstacles[owner].name}'" for owner in blocks))
    cause = f"{names[0]} is in the way" + f", and so is {' and '.join(names[1:MOST_NAMED])}" * (len(names) > 1)
    advice = f"Move {'them' if len(names) > 1 else 'it'}, widen the opening, {EXCLUDE}."
    heights, theirs = rotations.place(move.frame, move.solid.corners)[:, 2], stage.scenery.obstacles[first].bounds[:, 2]
    if move.is_grounded and theirs.max() < heights.min() + 0.25 * np.ptp(heights):
        advice = f"{climbing(move)} Give it a ramp, {EXCLUDE}."
    elif length(where - stage.start[:3]) < 0.05 * stage.space.fit.reach and theirs.min() > heights.mean():
        advice = f"If it is to come along, parent it to '{move.name}'."
    return PlanError("no_route", f"Found no way for '{move.name}' to its goal: {cause}. {advice}", where)


def _upright(stage: RigidProblem) -> Ints:
    """Return the numbers of the obstacles that rise above the lower end of a move, unlike the floor under it."""
    ends = stage.space.frames(stage.space.lying(np.vstack([stage.start, stage.goals[0]])))
    bottom = rotations.place(ends[:, None], stage.move.solid.corners - stage.move.pivot)[..., 2].min()
    return np.flatnonzero(stage.scenery.inventory[1][:, 1, 2] > bottom + 2 * stage.depth)


def _shutting(stage: RigidProblem, rng: np.random.Generator, progress: Progress) -> dict[int, Floats]:
    """Find a few things no larger than a door without which there is a way, and where that way meets each."""
    sides = np.ptp(stage.scenery.inventory[1], axis=1)
    is_small = length(sides[:, :2]) * sides[:, 2] < max(DOOR, (DOOR_REACHES * stage.space.fit.reach) ** 2)
    is_small &= sides[:, 2] > 0.1 * length(sides[:, :2])  # or it is a floor or a ceiling

    small = np.intersect1d(np.flatnonzero(is_small), _upright(stage))
    doors = small[sides[small, 2] > length(sides[small, :2])]  # they are tried first, as they are higher than wide
    for owners in [doors] * (0 < len(doors) < len(small)) + [small] * (len(small) > 0):
        if (way := _way_without(stage.space, owners, stage.start, stage.goals, rng, progress)) is not None:
            return _needed(stage, way, owners, rng, progress)
    return {}


def _needed(
    stage: RigidProblem, way: Floats, small: Ints, rng: np.random.Generator, progress: Progress
) -> dict[int, Floats]:
    """Return those of some obstacles that a way passes through and cannot go round, and where it meets each."""
    blocks = _blocks(stage.space, way, small)
    poses = np.vstack([np.linspace(start, end, POSES) for start, end in pairwise(way)])
    for owner in list(blocks)[:MOST_NAMED]:
        others = np.setdiff1d(small, owner)
        own = replace(stage.space, scenery=_only(stage.space.scenery, ~np.isin(stage.space.scenery.owners, others)))
        if len(blocks) > 1 and (met := own.blocked(poses)):
            ends = poses[max(met[0] - POSES // 8, 0)], poses[min(met[-1] + 1 + POSES // 8, len(poses) - 1), None]
            if _way_without(stage.space, others, *ends, rng, progress) is not None:
                del blocks[owner]
    return blocks


def _way_without(
    space: RigidSpace, owners: Ints, start: Floats, goals: Floats, rng: np.random.Generator, progress: Progress
) -> Floats | None:
    """Search for a short way as if some obstacles were not there."""
    cleared = replace(space, scenery=_only(space.scenery, ~np.isin(space.scenery.owners, owners)))
    with unless_refused():
        way = piano_mover.search(cleared, start, goals, "auto", SAMPLES, rng, progress)
        return shortcut(cleared, way, seed=rng, progress=progress)
    return None


def _blocks(space: RigidSpace, way: Floats, owners: Ints) -> dict[int, Floats]:
    """Return those of some obstacles that a way passes through, in order, each with the place where it meets it."""
    found, tree = {}, _only(space.scenery, np.isin(space.scenery.owners, owners))
    for start, end in pairwise(way):
        while (share := (own := replace(space, scenery=tree)).free_share(start, end)) < 1 and own.fit.struck[0] >= 0:
            owner = int(tree.owners[own.fit.struck[0]])
            found[owner], tree = (start + share * (end - start))[:3], _only(tree, tree.owners != owner)
    return found


def _only(tree: TriangleTree, kept: Bools) -> TriangleTree:
    return build_tree(tree.triangles[kept], tree.owners[kept])
