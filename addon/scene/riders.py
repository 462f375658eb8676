"""Find a prop's riders: the unattached objects that lie on it or in it, and so go wherever it is taken."""

from collections import defaultdict
from dataclasses import dataclass

import bpy
import numpy as np
from bpy.types import Object

from ...planners.arrays import Floats
from ...planners.body.prop import Prop
from ...planners.errors import PlanError
from ...planners.geometry.world import overlap, transformed_bounds
from ...planners.props.resting import ALLOWED_GAP, ALLOWED_SINKING, rests_on
from ..stored import holds, lookup
from . import obstacles, props, solids
from .rig import Rig
from .visibility import Visibility

LEAST_RISE = 0.0005  # metres by which a rider's lowest point must be above the prop's (tuned)
MOST_WIDTH_RATIO = 2.5  # times the prop's width: anything wider is a shelf or a ceiling that it nearly touches (tuned)
ALLOWED_WIDTH = 0.3  # metres: anything up to this wide may be a rider, however small the prop is (tuned)


def read_with_riders(obj: Object, rig: Rig, characters: list[Object], frame: int) -> Prop:
    """Return a prop with its riders as they are on the current frame, for some characters to take from `frame` on.

    It is refused if another character holds one of the riders after that frame.
    """
    found = lying_on(obj, rig.to_plan)
    for rider in found:
        props.require_unclaimed(rider, characters, frame)
    return props.read_prop(obj, rig, riders=found)


def lying_on(obj: Object, to_plan: Floats) -> list[Object]:
    """Return the objects that lie on or in an object on the current frame, the lowest first.

    That includes whatever lies on those, and leaves out the object's children. Each rider stands for its own children
    too. The kernels must have been loaded.
    """
    own = holds.parts(obj)
    if not (bearers := obstacles.pieces_of(own, to_plan)):
        return []
    vertices = np.vstack([piece.vertices() for piece in bearers])
    boxes = _boxes(to_plan)
    pile = np.array([vertices.min(axis=0), vertices.max(axis=0)])  # the box round the prop and the riders so far
    base = pile[0, 2]
    margin = np.array([[-ALLOWED_SINKING], [ALLOWED_SINKING]])
    found = []
    waiting = _groups_near(obj, pile, boxes)
    while touching := [group for group in waiting if overlap(group.box, pile + margin)]:
        group = min(touching, key=lambda one: (one.box[0, 2], one.root.name))
        waiting.remove(group)
        solid = props.read_solid(group.parts, np.eye(4)[:3], to_plan)
        if solid and solid.mesh.bounds[0, 2] > base + LEAST_RISE and _can_ride(group):
            # What is as high as this group, and has yet to be judged, stands beside it or on it and does not bear it.
            beside = [part for one in waiting if one.box[0, 2] > group.box[0, 2] - LEAST_RISE for part in one.parts]
            near = {one for one, box in boxes.items() if overlap(box, group.box - [[ALLOWED_GAP], [0]])}
            if rests_on(solid, bearers, obstacles.pieces_of(near - {*own, *group.parts, *beside}, to_plan)):
                found.append(group.root)
                own = own + group.parts
                bearers = bearers + obstacles.pieces_of(group.parts, to_plan)
                pile = _box_round([*pile, *group.box])
                continue
        # The group as a whole does not ride, but one of its children may.
        waiting += filter(None, (_Group.of(child, boxes) for child in group.root.children))
    return found


@dataclass(frozen=True, eq=False)
class _Group:
    """An object with its children, which may be one model or only a way of keeping several together."""

    root: Object
    parts: list[Object]
    box: Floats  # (2, 3)

    @classmethod
    def of(cls, root: Object, boxes: dict[Object, Floats]) -> "_Group | None":
        """Return the group under an object, or None if none of it is shown."""
        parts = holds.parts(root)
        corners = [corner for part in parts for corner in boxes.get(part, ())]
        return cls(root, parts, _box_round(corners)) if corners else None


def _groups_near(obj: Object, box: Floats, boxes: dict[Object, Floats]) -> list[_Group]:
    """Return the largest groups over and round an object's box that are small enough to be its riders."""
    own = holds.parts(obj)
    widest = max(MOST_WIDTH_RATIO * np.ptp(box, axis=0)[:2].max(), ALLOWED_WIDTH)
    column = box + np.array([(-widest / 2, -widest / 2, 0), (widest / 2, widest / 2, np.inf)])
    groups: list[_Group] = []
    seen = set(own)
    root: Object | None
    for root in [owner for owner, theirs in boxes.items() if overlap(theirs, column)]:
        largest = None
        while root and root not in seen and (group := _Group.of(root, boxes)):
            if obj in group.parts or np.ptp(group.box, axis=0)[:2].max() > widest:
                break
            largest, root = group, root.parent
        if largest:
            groups = [*(group for group in groups if group.root not in largest.parts), largest]
            seen.update(largest.parts)
    return groups


def _box_round(points: list[Floats]) -> Floats:
    return np.array([np.min(points, axis=0), np.max(points, axis=0)])


def _boxes(to_plan: Floats) -> dict[Object, Floats]:
    """Return the (2, 3) box in the planners' space round what each object shows."""
    visibility = Visibility()
    seen = [obj for obj in bpy.context.scene.objects if obstacles.has_shape(obj) and visibility.is_seen(obj)]
    with visibility.revealed(seen):
        shown = [(one.owner, solids.bounds(one.evaluated), one.matrix.copy()) for one in solids.shown(seen, visibility)]
    if not shown:
        return {}
    owners, bounds, matrices = zip(*shown, strict=True)
    boxes = transformed_bounds(np.array(bounds), to_plan @ solids.stacked(matrices))
    pieces = defaultdict[Object, list[Floats]](list)
    for owner, box in zip(owners, boxes, strict=True):
        pieces[owner].extend(box)
    return {owner: _box_round(corners) for owner, corners in pieces.items()}


def _can_ride(group: _Group) -> bool:
    """Tell whether a group is no part of a character, and can be keyed."""
    if any(map(lookup.armature_of, group.parts)):
        return False
    try:
        lookup.require_keyable(group.root)
    except PlanError:
        return False
    return True
