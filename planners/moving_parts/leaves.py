"""Recognise a flat piece as a door, a cupboard door or a lid, and work out how it opens.

A *leaf* is a panel that shuts an opening. Where it stands says what it could be: in a wall with floor on both sides,
or in front of a hollow. Many fixed panels stand so too, and so there must also be *evidence* that it moves. The name
counts for half of what is needed.
"""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np

from ..arrays import Floats
from ..geometry import queries, rotations
from ..geometry.rotations import Z, cross
from ..geometry.tree import build_tree
from ..geometry.world import overlap
from .articulation import Articulation
from .choices import HINGE, SLIDE
from .fittings import PanelEdge, edge_at, fittings_of, hinged_edge
from .pieces import FoundPart, SceneObject, ScenePieces, Surroundings
from .shapes import PLAY, THROUGH, OrientedBox, PanelHandle, handles_on, panel_of, wall_angle

# All sizes are in metres, and were tuned on third-party buildings and furniture.
THICKEST_LEAF = 0.11
THINNEST_DOOR = 0.02  # a thinner panel in a frame may be a fixed pane
DOOR_WIDTHS = 0.38, 1.7
DOOR_HEIGHTS = 1.55, 3.4
SMALLEST_LEAF = 0.17  # across either side
WIDEST_CUPBOARD_DOOR = 1.25
FLOOR_GAP = 0.065  # under a door, at most
PASSING_ROOM = 0.68  # that is free on both sides of a door; a wardrobe is shallower
FRAME_GAP = 0.06  # between a leaf and its frame, at most
RECESS = 0.01  # by which a frame must differ from the faces of its leaf
THICKEST_WALL = 0.6
HOLLOW_DEPTHS = 0.1, 1.1  # behind a cupboard door or under a lid
FRONT_ROOM = 0.25  # that is free in front of either
NEAR_WALL = 0.5  # from a door's edge, within which a wall at right angles decides where the hinge is
DEEPEST_CHEST = 0.68  # under a lid that has no other evidence; a kitchen's worktop is higher

ENOUGH = 2  # points of evidence
SQUARE = np.radians(0.7)  # within which a leaf is in line with its frame (tuned)
MOST_AJAR = np.radians(135)  # by which a leaf may stand open (tuned)
DOOR_SWING = np.radians(95)  # how far a door opens if nothing stops it (tuned)
CUPBOARD_SWING = np.radians(100)  # the same for a cupboard door or a lid (tuned)
FLAP_SWING = np.radians(88)  # the same for a door that is hinged at its top or its bottom (tuned)
SLIDING_SHARE = 0.88  # of its width, by which a sliding door opens (tuned)

MOVING_NAMES = re.compile(r"door|gate|hatch|flap|(?<![a-z])(lid|t[uü]e?r|porte|porta|puerta|deur)", re.IGNORECASE)
FIXED_NAMES = re.compile(r"window|wall|glass|fenster|curtain", re.IGNORECASE)
SLIDING_NAMES = re.compile(r"slid|pocket|schiebe", re.IGNORECASE)

GRID = np.array([(across, up, 0.0) for across, up in product((-0.55, 0.03, 0.55), repeat=2)])
EDGES = [PanelEdge(axis, sign) for axis, sign in product((0, 1), (-1.0, 1.0))]


@dataclass(frozen=True, eq=False)
class LeafCandidate:
    """Some pieces that have the shape of a panel."""

    pieces: ScenePieces
    body: tuple[int, ...]  # the pieces of the panel itself, the largest first
    panel: OrientedBox
    taken: Collection[int]  # the pieces of the parts that have been found
    is_wanted: bool = False  # the user has said that it moves, so it needs no evidence

    @property
    def owner(self) -> SceneObject:
        return self.pieces.objects[int(self.pieces.owners[self.body[0]])]

    @cached_property
    def own(self) -> tuple[int, ...]:
        """The pieces of the panel and of its fittings."""
        return *self.body, *fittings_of(self.pieces, self.body, self.panel, self.taken)

    @cached_property
    def handles(self) -> list[PanelHandle]:
        return handles_on(self.panel, self.pieces.triangles(self.own))

    @cached_property
    def hinges(self) -> PanelEdge | None:
        return hinged_edge(self.pieces, self.own, self.panel)

    @cached_property
    def around(self) -> Surroundings:
        return self.pieces.around(self.own)

    @cached_property
    def _origin_edge(self) -> PanelEdge | None:
        """The edge on which the object's origin or one of its bones lies. The middle of the sill is merely its base."""
        edges = filter(None, (edge_at(self.panel, pivot) for pivot in self.owner.pivots))
        return next((edge for edge in edges if not (self.panel.is_upright and edge[:2] == (1, -1))), None)

    @cached_property
    def _naming(self) -> int:
        """The evidence of the name, which is negative if that speaks of something fixed."""
        return 1 if MOVING_NAMES.search(self.owner.name) else -bool(FIXED_NAMES.search(self.owner.name))

    @property
    def _is_whole_object(self) -> bool:
        return set(self.pieces.of_object(int(self.pieces.owners[self.body[0]])).tolist()) <= set(self.own)

    def _evidence(self, sign: float = 0.0) -> int:
        """Return the points of evidence that it bears itself. With a `sign`, only a handle on that face counts.

        What stands on a level panel may be anything, and so is not taken for a handle.
        """
        has_handle = self.panel.is_upright and any(handle.sign * sign >= 0 for handle in self.handles)
        is_stated = self.owner.stated is not None and self._is_whole_object
        return ENOUGH * (has_handle + bool(self.hinges) + is_stated + 2 * self.is_wanted)

    def recognised(self) -> FoundPart | None:
        """Return the part that it is, or None."""
        if not (self.is_wanted or self._is_leaf_shaped()):
            return None
        for shut, edge, turn in self._shut_poses():
            if found := self._as_door(shut, edge, turn) or self._as_cover(shut, edge, turn):
                return found
        if not (self.is_wanted or (self.owner.stated and self._is_whole_object)):
            return None
        sign = max((1.0, -1.0), key=lambda sign: self._room(self.panel, sign))
        return self._hung(self.panel, self._edge(self.panel, sign), sign, 0.0, CUPBOARD_SWING)

    def _is_leaf_shaped(self) -> bool:
        """Tell whether it is closed all round and filled in, and is not a frame with a leaf in it."""
        panel = self.panel
        rim = np.array([panel.at(edge.signs, -3 * PLAY * edge.signs) for edge in EDGES])
        for points, own, least in ((rim, self.body, len(rim)), (panel.at(GRID), None, len(GRID) - 2)):
            tree, reach = build_tree(self.pieces.triangles(own or self.own)), THICKEST_LEAF * panel.axes[2]
            if queries.first_crossing(tree, points - reach, points + reach).found.sum() < least:
                return False
        tall = [one for one in self.own if np.ptp(self.pieces.bounds[one, :, 2]) > 0.9 * panel.sizes[1]]
        inner = (OrientedBox.round(self.pieces.triangles([one]), panel.axes).sizes for one in tall)
        return not any(0.35 < width / panel.sizes[0] < 0.985 and depth > THINNEST_DOOR for width, _, depth in inner)

    def _shut_poses(self) -> Iterator[tuple[OrientedBox, PanelEdge | None, float]]:
        """Yield where the leaf may be when shut, with any edge and the radians about Z by which it gets there."""
        panel = self.panel
        known = self._known_edge(0.0)
        may_be_open = panel.is_upright and (self._evidence() or self._naming > 0) and not (known and known.axis)
        if not may_be_open:
            yield panel, None, 0.0
            return
        turns = []
        for edge in [known] if known else EDGES[:2]:
            corners = self.around.triangles
            near = overlap(np.stack([corners.min(1), corners.max(1)], 1), panel.at(edge.signs) + [[-0.15], [0.15]])
            skew = wall_angle(corners[near]) - wall_angle(self.pieces.triangles(self.body)) if near.any() else 0.0
            turns += [(edge, float(turn)) for turn in skew + np.pi / 2 * np.arange(-2, 3) if abs(turn) < MOST_AJAR]
        is_square = any(abs(turn) < SQUARE for _, turn in turns)
        if is_square:
            yield panel, None, 0.0
        for edge, turn in sorted((pair for pair in turns if abs(pair[1]) > SQUARE), key=lambda pair: abs(pair[1])):
            pivot = self._pivot(panel, edge, self._opening_side(panel, edge, turn))
            yield panel.moved(rotations.about(rotations.from_vector(turn * Z), pivot)), edge, turn
        if not is_square:
            yield panel, None, 0.0

    @staticmethod
    def _opening_side(panel: OrientedBox, edge: PanelEdge, turn: float) -> float:
        """Return the sign of the face that leads as a leaf opens, if it shuts by a turn about Z."""
        return float(np.sign(turn * edge.sign * cross(Z, panel.axes[0]) @ panel.axes[2]))

    def _room(self, shut: OrientedBox, sign: float) -> float:
        """Return the metres that are free in front of most of one face."""
        free = self.around.free(shut.at(GRID + sign * THROUGH, sign * PLAY * THROUGH), sign * shut.axes[2], 1.2)
        return float(np.sort(free)[-3])

    def _as_door(self, shut: OrientedBox, edge: PanelEdge | None, turn: float) -> FoundPart | None:
        """Return it as a door that people walk through, or None."""
        width, height, thickness = shut.sizes
        if not (shut.is_upright and DOOR_WIDTHS[0] < width < DOOR_WIDTHS[1] and DOOR_HEIGHTS[0] < height):
            return None
        starts = shut.at((0, -1, 0), [(0, 0.3, out) for out in (-0.35, -0.1, 0.1, 0.35)])
        drops = self.around.free(starts, -Z, 1.0) - 0.3
        is_on_floor = np.abs(drops).min() < FLOOR_GAP
        # A door that is modelled alone has no floor. If it has evidence of its own, it needs none.
        if not (is_on_floor or (np.isinf(drops).all() and self._evidence())):
            return None
        if min(self._room(shut, 1), self._room(shut, -1)) < PASSING_ROOM:
            return None
        sides = np.array([edge.signs for edge in EDGES[:2]] + [EDGES[3].signs])  # both jambs, and the lintel
        rises = self._rises(shut, sides, FRAME_GAP / 2)
        gaps = self.around.free(shut.at(sides, -PLAY * sides), sides @ shut.axes, FRAME_GAP)
        is_bounded = np.isfinite(gaps) | (rises.max(axis=1) > -thickness - 2 * FRAME_GAP)
        if not is_bounded[:2].all() and not (is_bounded[:2].any() and self._evidence() and not turn):
            return None
        is_recessed = np.asarray(np.isfinite(rises).all(axis=1) & (np.abs(rises) > RECESS).any(axis=1))
        framing = int(is_recessed[:2].any()) + int(
            is_recessed[2] and is_recessed[:2].any() and thickness > THINNEST_DOOR
        )
        framing += int(is_recessed[2] and not framing)
        if self._evidence() + framing + self._naming + bool(self._origin_edge and not framing) < ENOUGH:
            return None
        depths = np.where(np.isfinite(rises), rises, 0).sum(axis=0)
        hangs_in_front = np.isinf(gaps[:2]).all() and np.min(rises.max(axis=0)) < -thickness
        if not (turn or self.hinges) and (hangs_in_front or SLIDING_NAMES.search(self.owner.name)):
            return replace(self._sliding(shut, 1.0 if depths[0] <= depths[1] else -1.0), is_passage=True)
        sign = self._opening_side(shut, edge, turn) if edge else self._swinging_side(shut, sides, depths)
        return replace(self._hung(shut, edge or self._edge(shut, sign), sign, turn, DOOR_SWING), is_passage=True)

    def _rises(self, shut: OrientedBox, sides: Floats, beyond: float) -> Floats:
        """Return the (sides, 2) metres by which the scenery just beyond some edges stands out of each face."""
        faces = np.array([THROUGH, -THROUGH])
        starts = shut.at(sides[:, None] + faces, beyond * sides[:, None] + THICKEST_WALL * faces)
        return THICKEST_WALL - self.around.free(starts, -faces @ shut.axes, THICKEST_WALL + 2 * THICKEST_LEAF)

    def _swinging_side(self, shut: OrientedBox, sides: Floats, depths: Floats) -> float:
        """Return the sign of the side to which a shut door opens: that of its hinges, and away from its stop.

        Without either, a door hangs flush with the face of the wall toward which it opens.
        """
        if self.hinges and self.hinges.pivot is not None and abs(offset := shut.offsets(self.hinges.pivot)[2]) > PLAY:
            return float(np.sign(offset))
        stops = (self._rises(shut, sides, -PLAY) > 0).sum(axis=0)
        preferences = stops[1] - stops[0], np.round((depths[1] - depths[0]) / RECESS / 3)
        return float(np.sign(next(filter(None, preferences), 1 if self._room(shut, 1) >= self._room(shut, -1) else -1)))

    def _as_cover(self, shut: OrientedBox, edge: PanelEdge | None, turn: float) -> FoundPart | None:
        """Return it as a cupboard door or a lid, which has a hollow behind it, or None."""
        if shut.is_upright and shut.sizes[0] > WIDEST_CUPBOARD_DOOR:
            return None
        is_named = self._naming > 0 and self._is_whole_object
        signs = (1.0, -1.0) if shut.is_upright else (float(np.sign(shut.axes[2, 2])),)
        for sign in [self._opening_side(shut, edge, turn)] if edge else signs:
            has_evidence = self._evidence(sign) or is_named
            if not (has_evidence or self._is_whole_object) or self._room(shut, sign) < FRONT_ROOM:
                continue
            if (walls := self._hollow(shut, sign)) is None:
                continue
            if not (has_evidence or (self._is_one_of_two(shut, walls) if shut.is_upright else self._fits(shut, walls))):
                continue
            if not (turn or self.hinges) and (SLIDING_NAMES.search(self.owner.name) or self._passes_another(shut)):
                return self._sliding(shut, sign)
            edge = edge or self._edge(shut, sign)
            swing = FLAP_SWING if shut.is_upright and edge.axis else CUPBOARD_SWING
            return self._hung(shut, edge, sign, turn, swing)
        return None

    def _hollow(self, shut: OrientedBox, sign: float) -> Floats | None:
        """Return the metres from behind the middle of a leaf to the walls of a hollow, by `EDGES`, or else None."""
        starts = shut.at(GRID - sign * THROUGH, -sign * PLAY * THROUGH)
        depths = self.around.free(starts, -sign * shut.axes[2], HOLLOW_DEPTHS[1])
        if not HOLLOW_DEPTHS[0] < np.sort(depths)[-3] < np.inf:
            return None
        inside = shut.at(GRID[4] - sign * THROUGH, -0.6 * sign * HOLLOW_DEPTHS[0] * THROUGH)
        walls = self.around.free(inside, np.array([edge.signs for edge in EDGES]) @ shut.axes, 2 * WIDEST_CUPBOARD_DOOR)
        return walls if np.isfinite(walls).all() else None

    def _neighbours(self, shut: OrientedBox, depth: float) -> list[OrientedBox]:
        """Return the panels of about its size and its facing that are right beside it, within some metres of depth."""
        near = self.pieces.within(self.pieces.box(self.body, 1.2 * float(shut.sizes[0])))
        tall = near[np.abs(np.ptp(self.pieces.bounds[near, :, 2], axis=1) / shut.sizes[1] - 1) < 0.03]
        boxes = (OrientedBox.round(self.pieces.triangles([one]), shut.axes) for one in np.setdiff1d(tall, self.own))
        return [
            box
            for box in boxes
            if np.abs(box.sizes[0] / shut.sizes[0] - 1) < 0.1
            and box.sizes[2] < THICKEST_LEAF
            and 0.75 < abs(shut.offsets(box.centre)[0]) / shut.sizes[0] < 1.1
            and abs(shut.offsets(box.centre)[2]) < depth
        ]

    def _is_one_of_two(self, shut: OrientedBox, walls: Floats) -> bool:
        """Tell whether it and a like leaf beside it shut one hollow together."""
        sides = (int(shut.offsets(box.centre)[0] > 0) for box in self._neighbours(shut, THICKEST_LEAF))
        return any(shut.sizes[0] < walls[side] < 1.6 * shut.sizes[0] for side in sides)

    def _passes_another(self, shut: OrientedBox) -> bool:
        """Tell whether a like leaf stands just behind it or in front of it, as on the two rails of a wardrobe."""
        offsets = (shut.offsets(box.centre) for box in self._neighbours(shut, THICKEST_LEAF) if shut.is_upright)
        return any(abs(across) < shut.sizes[0] and abs(depth) >= shut.sizes[2] for across, _, depth in offsets)

    def _fits(self, shut: OrientedBox, walls: Floats) -> bool:
        """Tell whether a level panel just covers a low box that has no door or drawer, and so is its lid."""
        is_low = np.isfinite(self.around.free(shut.at(GRID), -Z, DEEPEST_CHEST)).all()
        is_beside_parts = overlap(self.pieces.bounds[list(self.taken)], self.pieces.box(self.body, FRAME_GAP)).any()
        fits = np.abs(walls.reshape(2, 2).sum(axis=1) - shut.sizes[:2]).max() < 2.5 * FRAME_GAP
        return bool(fits and is_low and not is_beside_parts and self._naming >= 0)

    def _known_edge(self, sign: float) -> PanelEdge | None:
        """Return the edge of the hinge, if the hinges, a handle or the origin show it."""
        if self.hinges:
            return self.hinges
        handles = [handle for handle in self.handles if handle.sign * sign >= 0]
        if not handles:
            return self._origin_edge
        shares = self.panel.offsets(handles[0].point)[:2] / self.panel.sizes[:2] * 2
        axis = int(
            abs(shares[1]) > abs(shares[0]) if not self.panel.is_upright else abs(shares[0]) < 0.3 < abs(shares[1])
        )
        if abs(shares[axis]) < 0.3:
            return self._origin_edge
        edge = PanelEdge(axis, -float(np.sign(shares[axis])))
        return self._origin_edge if self._origin_edge and self._origin_edge[:2] == edge[:2] else edge

    def _edge(self, shut: OrientedBox, sign: float) -> PanelEdge:
        """Return the edge of the hinge. With nothing to show it, that is away from a twin, or else next to a wall."""
        if known := self._known_edge(sign):
            return known
        if twins := self._neighbours(shut, THICKEST_LEAF) if shut.is_upright else []:
            return PanelEdge(0, -float(np.sign(shut.offsets(twins[0].centre)[0])))
        axis = 0 if shut.is_upright else int(shut.sizes[:2].argmin())
        edges = EDGES[2 * axis : 2 * axis + 2]
        signs = np.array([edge.signs for edge in edges])
        free = self.around.free(shut.at(signs + sign * THROUGH, sign * 0.4 * THROUGH), signs @ shut.axes, 2 * NEAR_WALL)
        backward = (signs @ shut.axes)[:, 1]  # furniture is modelled facing -Y
        return edges[int(free.argmin() if np.isfinite(free).any() else backward.argmax())]

    def _pivot(self, panel: OrientedBox, edge: PanelEdge, sign: float) -> Floats:
        """Return a point of the hinge. Unless one is known, that is at the corner of the face that leads."""
        return panel.at(edge.signs + sign * THROUGH) if edge.pivot is None else edge.pivot

    def _hung(self, shut: OrientedBox, edge: PanelEdge, sign: float, turn: float, swing: float) -> FoundPart:
        """Return it as a part that is hinged at an edge, and opens toward the face with a sign."""
        axis = cross(-edge.sign * shut.axes[edge.axis], sign * shut.axes[2])
        articulation = Articulation(HINGE, self._pivot(self.panel, edge, sign), axis, max(swing, abs(turn)), abs(turn))
        return FoundPart(self.own, articulation, self.panel.facing(sign))

    def _sliding(self, shut: OrientedBox, sign: float) -> FoundPart:
        """Return it as a part that slides away from its handle, or else to the side that has more room."""
        signs = np.array([edge.signs for edge in EDGES[:2]])
        free = self.around.free(shut.at(signs, -PLAY * signs), signs @ shut.axes, float(shut.sizes[0]))
        beside = self.around.free(shut.at(2 * signs), -sign * shut.axes[2], THICKEST_LEAF)  # a wall to slide along
        known = self._known_edge(0.0) if self.handles else None
        side = (
            known.sign
            if known and not known.axis
            else EDGES[int((free.clip(max=9) - beside.clip(max=1)).argmax())].sign
        )
        articulation = Articulation(SLIDE, shut.centre, side * shut.axes[0], SLIDING_SHARE * float(shut.sizes[0]))
        return FoundPart(self.own, articulation, self.panel.facing(sign))


def leaf_candidate(
    pieces: ScenePieces, body: tuple[int, ...], taken: Collection[int], is_wanted: bool = False
) -> LeafCandidate | None:
    """Return some pieces as a candidate, or None if they have no leaf's proportions."""
    panel = panel_of(pieces.triangles(body))
    is_flat = panel.sizes[2] < THICKEST_LEAF and panel.sizes[:2].min() > max(SMALLEST_LEAF, 3 * panel.sizes[2])
    is_flat &= panel.sizes[0] < DOOR_WIDTHS[1] and panel.sizes[1] < DOOR_HEIGHTS[1]
    return LeafCandidate(pieces, body, panel, taken, is_wanted) if is_flat or is_wanted else None
