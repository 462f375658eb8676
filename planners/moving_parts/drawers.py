"""Recognise a drawer: a tray or a box that is housed on all sides but the one to which it slides."""

import re
from collections.abc import Collection
from itertools import product

import numpy as np

from ..arrays import Floats
from ..geometry import queries
from ..geometry.rotations import Z, cross
from ..geometry.tree import build_tree
from .articulation import Articulation
from .choices import SLIDE
from .fittings import TOUCH, fittings_of
from .pieces import FoundPart, ScenePieces, Surroundings
from .shapes import PLAY, THROUGH, OrientedBox, area_vectors, handles_on, upright_box

# All sizes are in metres, and were tuned on third-party furniture.
WIDTHS = 0.14, 1.4  # of either level side
HEIGHTS = 0.04, 0.5
HOUSING_GAP = 0.13  # from a drawer to what is over it and beside it, at most
FRONT_ROOM = 0.3  # that is free in front of it
FRONT_THICKNESS = 0.03
FRONT_OVERHANG = 0.08  # by which a front may pass its tray

BOXINESS = 0.93  # how square to its axes a drawer's surface is; a cushion's is less so (tuned)
DRAWN_SHARE = 0.68  # of its depth, by which a drawer comes out (tuned)
NAMES = re.compile(r"drawer|schublade|tiroir|caj[oó]n|cassetto", re.IGNORECASE)


def drawer_of(
    pieces: ScenePieces, body: tuple[int, ...], taken: Collection[int], is_wanted: bool = False
) -> FoundPart | None:
    """Return some pieces as a drawer, with its front and its handles, or None. One that `is_wanted` needs no handle."""
    triangles = pieces.triangles(body)
    box = upright_box(triangles)
    width, height, depth = box.sizes
    if not (HEIGHTS[0] < height < HEIGHTS[1] and WIDTHS[0] < min(width, depth) and max(width, depth) < WIDTHS[1]):
        return None
    down = queries.first_crossing(build_tree(triangles), box.at((0.1, 1.1, 0.1)), box.at((0.1, -1.1, 0.1)))
    areas = np.abs(area_vectors(triangles) @ box.axes.T)
    if not down.found[0] or areas.max(axis=1).sum() < BOXINESS * areas.sum():
        return None
    is_tray, owner = down.distance[0] > height / 2, pieces.objects[int(pieces.owners[body[0]])]
    is_whole = len(body) == len(pieces.of_object(int(pieces.owners[body[0]])))
    is_plain = is_tray or is_wanted or (is_whole and (NAMES.search(owner.name) or owner.stated))
    around = pieces.around(body)
    for out in (box.axes[2], -box.axes[2], box.axes[0], -box.axes[0]):
        tray = OrientedBox.round(triangles, np.array([cross(Z, out), Z, out]))
        if not _is_housed(tray, around):
            continue
        own = (*body, *_front_board(pieces, body, tray, taken))
        front = front_of(pieces.triangles(own), out)
        fittings = fittings_of(pieces, own, front, taken)
        own += tuple(one for one in fittings if front.offsets(pieces.bounds[one].mean(axis=0))[2] > 0)
        beyond = around.without(own)
        starts = front.at([(across, up, 1) for across, up in product((-0.6, 0, 0.6), (-0.4, 0.4))], PLAY * THROUGH)
        if np.isfinite(beyond.free(starts, out, FRONT_ROOM)).any():
            continue
        if any(handle.sign > 0 for handle in handles_on(front, pieces.triangles(own))) or is_plain:
            travel, opening = DRAWN_SHARE * float(tray.sizes[2]), _opening(tray, front, beyond)
            if opening < 0.9 * tray.sizes[2] and (_has_a_back(tray, beyond) or len(own) > len(body)):
                return FoundPart(own, Articulation(SLIDE, front.centre, out, max(travel, opening), opening), front)
    return None


def front_of(triangles: Floats, out: Floats) -> OrientedBox:
    """Return the box of a drawer's front, which is its outermost broad face toward a direction."""
    box = OrientedBox.round(triangles, np.array([cross(Z, out), Z, out]))
    offsets = (triangles @ out).mean(axis=1)
    order = np.argsort(-offsets, kind="stable")
    totals = np.abs(area_vectors(triangles) @ out)[order].cumsum()
    face = offsets[order[min(np.searchsorted(totals, 0.4 * box.sizes[0] * box.sizes[1]), len(order) - 1)]]
    return box.between(face - FRONT_THICKNESS / 2, face)


def _is_housed(tray: OrientedBox, around: Surroundings) -> bool:
    """Tell whether the rear of a tray has something close over it and on both sides."""
    sides = np.array([(-1.0, 0, 0), (1, 0, 0), (0, 1, 0)])
    starts = tray.at(0.6 * sides - 0.7 * THROUGH)
    free = around.free(starts, sides @ tray.axes, WIDTHS[1])
    return bool((free < 0.2 * np.abs(sides) @ tray.sizes + HOUSING_GAP).all())


def _has_a_back(tray: OrientedBox, around: Surroundings) -> bool:
    return bool(np.isfinite(around.free(tray.at(-0.9 * THROUGH), -tray.axes[2], float(tray.sizes[2]))))


def _front_board(pieces: ScenePieces, body: tuple[int, ...], tray: OrientedBox, taken: Collection[int]) -> list[int]:
    """Return the piece that is fixed over the front of a tray, if there is one."""
    for one in pieces.within(pieces.box(body, FRONT_OVERHANG + FRONT_THICKNESS)).tolist():
        board = OrientedBox.round(pieces.triangles([one]), tray.axes)
        covers = (board.sizes[:2] > 0.9 * tray.sizes[:2]).all() and board.sizes[2] < 2 * FRONT_THICKNESS
        is_fixed = board.bounds[0, 2] < tray.bounds[1, 2] + TOUCH and board.bounds[1, 2] > tray.bounds[1, 2]
        if covers and is_fixed and one not in body and one not in taken:
            return [one]
    return []


def _opening(tray: OrientedBox, front: OrientedBox, around: Surroundings) -> float:
    """Return the metres by which a drawer stands open: until it meets something, or is level with what is round it."""
    rim, depth = np.array([(-1.0, 0, 1), (1, 0, 1), (0, 1, 1), (0, -1, 1)]), float(tray.sizes[2])
    beside = np.array([front.at(rim, gap * rim * (1, 1, 0)) for gap in (0.008, 0.02, 0.04)])
    level = around.free(beside + FRONT_ROOM * front.axes[2], -front.axes[2], depth + FRONT_ROOM) - FRONT_ROOM
    behind = around.free(front.at(rim, -0.003 * rim * (1, 1, 0)), -front.axes[2], depth) - FRONT_THICKNESS
    rear = around.free(tray.at(-THROUGH, PLAY * THROUGH), -front.axes[2], depth) - 2 * PLAY
    opening = min(float(np.sort(level.min(axis=0))[2]), float(behind.min()), float(rear))
    return opening if FRONT_THICKNESS / 2 < opening < np.inf else 0.0
