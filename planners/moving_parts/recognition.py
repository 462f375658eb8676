"""Find all the moving parts of a scene, or work out how one chosen object moves."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np

from ..geometry.rotations import length
from ..progress import Progress
from .articulation import Articulation
from .choices import HINGE, SLIDE
from .drawers import WIDTHS, drawer_of
from .leaves import DOOR_HEIGHTS, DOOR_WIDTHS, leaf_candidate
from .part import Part
from .pieces import FoundPart, ScenePieces

LEAST_TRAVEL = 0.1  # share of its usual travel; a part that is held tighter keeps that, as its frame must be at fault
SAME_AXIS = 0.95  # the cosine above which a stated axis is the one that the geometry gave (tuned)


def find_parts(pieces: ScenePieces, progress: Progress, kept: Collection[int] = ()) -> list[FoundPart]:
    """Return the parts among some pieces. The objects with the `kept` numbers are left alone."""
    found, taken = [], set(np.flatnonzero(np.isin(pieces.owners, list(kept))).tolist())
    bodies = list(_bodies(pieces))
    heights = np.array([np.ptp(pieces.box(body)[:, 2]) for body in bodies])
    # A drawer's front would pass for a flap, and the top of a cupboard for a lid, if those were looked for first.
    for is_leaf, chosen in ((False, heights > 0), (True, heights > WIDTHS[0]), (True, heights <= WIDTHS[0])):
        for body in (bodies[index] for index in np.flatnonzero(chosen)):
            progress.tick()
            if taken.isdisjoint(body) and (part := (_leaf if is_leaf else drawer_of)(pieces, body, taken)):
                found.append(_finished(pieces, part))
                taken.update(part.pieces)
    return found


def parts_with(pieces: ScenePieces, owners: Collection[int], kind: str | None, progress: Progress) -> list[FoundPart]:
    """Return the parts that some objects belong to or have in them, of a `kind` if one is given.

    If none is recognised, the objects as a whole are taken for one, provided that they are flat, a drawer, or of a
    given kind.
    """
    own = np.flatnonzero(np.isin(pieces.owners, list(owners))).tolist()
    found = [part for part in find_parts(pieces, progress) if not set(part.pieces).isdisjoint(own)]
    if found := [part for part in found if kind in (None, part.articulation.kind)]:
        return found
    body = _by_size(pieces, own)
    part = None if kind == HINGE else drawer_of(pieces, body, (), is_wanted=True)
    if not (part or kind or leaf_candidate(pieces, body, ())):
        return []
    part = part or _leaf(pieces, body, (), is_wanted=True)
    assert part is not None
    if kind and part.articulation.kind != kind:
        front = part.front
        side = np.sign(front.offsets(part.articulation.pivot)[0] + part.articulation.axis @ front.axes[0] * 1e-6) or 1
        sliding = Articulation(SLIDE, front.centre, side * front.axes[0], float(front.sizes[0]))
        hinged = Articulation(HINGE, front.at((side, 0, 1)), np.cross(-side * front.axes[0], front.axes[2]), np.pi / 2)
        part = replace(part, articulation=hinged if kind == HINGE else sliding)
    return [_finished(pieces, part)]


def _leaf(
    pieces: ScenePieces, body: tuple[int, ...], taken: Collection[int], is_wanted: bool = False
) -> FoundPart | None:
    candidate = leaf_candidate(pieces, body, taken, is_wanted)
    return candidate.recognised() if candidate else None


def _by_size(pieces: ScenePieces, some: Sequence[int]) -> tuple[int, ...]:
    return tuple(sorted(some, key=lambda one: -float(length(np.ptp(pieces.bounds[one], axis=0)))))


def _bodies(pieces: ScenePieces) -> Iterator[tuple[int, ...]]:
    """Yield the whole objects and then the single pieces that are of a size to be parts, each from the largest down."""

    def is_sized(spans: np.ndarray) -> np.ndarray:
        is_small = (spans[..., :2].max(axis=-1) < 1.2 * DOOR_WIDTHS[1]) & (spans[..., 2] < DOOR_HEIGHTS[1])
        return np.asarray(is_small & (np.sort(spans)[..., 1] > 0.7 * WIDTHS[0]))

    movable = [owner for owner, one in enumerate(pieces.objects) if one.may_move]
    wholes = [pieces.of_object(owner).tolist() for owner in movable]
    singles = np.flatnonzero(is_sized(np.ptp(pieces.bounds, axis=1)) & np.isin(pieces.owners, movable))
    yield from (_by_size(pieces, own) for own in wholes if len(own) > 1 and is_sized(np.ptp(pieces.box(own), axis=0)))
    yield from ((one,) for one in _by_size(pieces, singles.tolist()))


def _finished(pieces: ScenePieces, found: FoundPart) -> FoundPart:
    """Return a part with what the file states of it, or else with its travel cut to what its surroundings allow."""
    own, owner = found.articulation, int(pieces.owners[found.pieces[0]])
    stated = pieces.objects[owner].stated
    if stated and set(pieces.of_object(owner).tolist()) <= set(found.pieces):
        return replace(found, articulation=_merged(stated, own))
    part = Part("", frozenset(), pieces.triangles(found.pieces), own, found.front, found.is_passage)
    free = part.free_opening(pieces.around(found.pieces).tree, own.travel)[0]
    return replace(found, articulation=replace(own, travel=free)) if free > LEAST_TRAVEL * own.travel else found


def _merged(stated: Articulation, guessed: Articulation) -> Articulation:
    """Return a stated articulation, which is shut where the geometry says if its range includes that."""
    alignment = float(stated.axis @ guessed.axis)
    if stated.kind != guessed.kind or abs(alignment) < SAME_AXIS:
        return stated if np.isfinite(stated.travel) else replace(stated, travel=guessed.travel, opening=0.0)
    sign = np.sign(alignment)
    if not np.isfinite(stated.travel):
        return replace(guessed, pivot=stated.pivot, axis=sign * stated.axis)
    # The ends of the stated range, as openings of the guessed articulation.
    low, high = np.sort(guessed.opening + sign * (np.array([0, stated.travel]) - stated.opening))
    if low > LEAST_TRAVEL * stated.travel or high < LEAST_TRAVEL * stated.travel:
        return stated
    return Articulation(stated.kind, stated.pivot, sign * stated.axis, float(high), guessed.opening)
