"""What every router is given and gives, and the default: Pettré's navigation graphs (Pettré and others, 2005).

One search from a goal serves everyone who goes there. For variety, the narrowest gate of its way is made dear, and the
search is run again. Each walker keeps to one of those routes, and to a lane of its own through every gate.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from scipy.sparse import csr_matrix
from scipy.sparse.csgraph import dijkstra

from ..arrays import Bools, Floats, Ints
from ..geometry.rotations import Z, cross, length, unit
from ..progress import Progress
from .ground import Ground, with_tolls
from .neighbours import RADIUS, VX, VY, WEIGHT
from .sight import OPEN

MOST_ROUTES, GATE_TOLL = 4, 60.0
DETOUR, SPARE = 0.5, 4.0  # the share, and the metres in an adult, by which a route may be longer than the best
WRONG_SIDE = 6.0  # what a metre costs more along a wall on the left, against a stream
GATE, WIDEST = 3.5, 6.0  # metres in an adult ahead at which a walker picks its lane, and between walls that make lanes
PARKED, REVIEWS = 30.0, 4  # what a metre costs where something stands that will not yield, and looks between two maps
CHOOSINESS = 0.12  # a route that is longer by this share, and by two metres, is taken e times less often


class Field(NamedTuple):
    """For each node: the cost from there to a goal, and the next node on the way, which is negative at the end."""

    costs: Floats
    onward: Ints

    @classmethod
    def to(cls, matrix: csr_matrix, nodes: Ints) -> "Field":
        costs, onward, _ = dijkstra(matrix, indices=nodes, return_predecessors=True, min_only=True)
        return cls(costs, onward.astype(np.int64))

    def way(self, node: int) -> Ints:
        nodes = [node]
        while self.onward[nodes[-1]] >= 0:
            nodes.append(self.onward[nodes[-1]])
        return np.array(nodes)


class Stream(NamedTuple):
    """The nodes of a flow's two areas, and the cheapest ways to the second."""

    starts: Ints
    goals: Ints
    field: Field
    matrix: csr_matrix  # the cost of each link for it
    keeps_right: bool = False

    def lanes(self, own: Floats) -> Floats:
        """For `Ground.aims`, from each walker's own."""
        return np.column_stack([0.75 + 0.2 * own if self.keeps_right else own, own])


class Moment(NamedTuple):
    """Parallel arrays over the walkers that are on the ground, and the discs of all that is there."""

    who: Ints
    places: Floats
    nodes: Ints
    discs: Floats  # those walkers first


class Router(Protocol):
    def observe(self, moment: Moment) -> None:
        """Take note of where everything is, a few times a second."""

    def aims(self, moment: Moment, rows: Ints) -> Floats:
        """The points to which some of a moment's walkers should go straight."""

    def divert(self, moment: Moment, rows: Ints) -> None:
        """Have some that are stuck try another way, if there is one."""


@dataclass(frozen=True, eq=False)
class Party:
    """Parallel arrays over the walkers, as a router knows them."""

    streams: Ints
    nodes: Ints  # on which they start
    lanes: Floats  # from 0, close round each corner, to 1, down the middle
    whims: Floats  # from 0 to 1, and the same for those who walk together


class Corridors:
    def __init__(self, ground: Ground, streams: Sequence[Stream], party: Party, progress: Progress) -> None:
        self.ground, self.streams, self.party = ground, streams, party
        self.fields, self.matrices = list[Field](), list[csr_matrix]()
        self.sight, self.parked, self.looks = ground, np.zeros(len(ground.points), bool), 0
        self.spans, self.chosen = np.zeros((len(party.nodes), 2), int), np.zeros(len(party.nodes), int)
        for number, stream in enumerate(streams):
            own, (fields, matrices, widths) = np.flatnonzero(party.streams == number), variety(ground, stream, progress)
            costs = np.array([field.costs[party.nodes[own]] for field in fields]).T
            likings = np.exp((costs[:, :1] - costs) / (CHOOSINESS * costs[:, :1] + 2 * ground.size))
            weights = (widths * likings).cumsum(axis=1)
            self.spans[own] = len(self.fields), len(fields)
            self.chosen[own] = (party.whims[own, None] * weights[:, -1:] > weights).sum(axis=1)
            self.fields, self.matrices = self.fields + fields, self.matrices + matrices

    def observe(self, moment: Moment) -> None:
        """The routes are sought again when something that does not yield has come to stand, or has gone."""
        self.looks += 1
        if self.looks % REVIEWS != 1:
            return
        ground, parked = self.ground, parked_on(self.ground, moment.discs)
        if (parked != self.parked).any():
            self.parked, self.sight, tolls = parked, ground.without(parked), np.where(parked, PARKED, 1.0)
            goals = [np.flatnonzero(field.costs == 0) for field in self.fields]
            self.fields = [Field.to(with_tolls(m, tolls), own) for m, own in zip(self.matrices, goals, strict=True)]

    def aims(self, moment: Moment, rows: Ints) -> Floats:
        who, found = moment.who[rows], np.empty((len(rows), 3))
        fields = self.spans[who, 0] + self.chosen[who]
        for field in np.unique(fields).tolist():
            own, lanes = rows[fields == field], self.party.lanes[who[fields == field]]
            stream, places = self.streams[self.party.streams[who[fields == field][0]]], moment.places[own]
            aims = self.sight.aims(self.fields[field].onward, places, moment.nodes[own], stream.lanes(lanes))
            found[fields == field] = in_lanes(self.sight, places, aims, lanes if stream.keeps_right else None)
        return found

    def divert(self, moment: Moment, rows: Ints) -> None:
        who = moment.who[rows]
        self.chosen[who] = (self.chosen[who] + 1) % self.spans[who, 1]


def parked_on(ground: Ground, discs: Floats) -> Bools:
    """The nodes that are taken by discs which stand, and do not yield."""
    discs = discs[(discs[:, WEIGHT] == 0) & (length(discs[:, VX : VY + 1]) < 0.1 * ground.size)]
    parked, radii = np.zeros(len(ground.points), bool), discs[:, RADIUS] + ground.terrain.bulk.half_width
    for nodes in ground.graph.finder.query_ball_point(discs[:, :3], radii):
        parked[nodes] = True
    return parked


def in_lanes(ground: Ground, places: Floats, aims: Floats, lanes: Floats | None) -> Floats:
    """Between two walls, each keeps its share of the width, so that all do not make for the middle.

    Against a stream there are `lanes`, and those who are further left than theirs go over to it.
    """
    offsets, most = aims - places, WIDEST * ground.size
    spans = length(offsets[:, :2])[:, None] + 1e-9
    ahead, left = places + offsets * np.minimum(GATE * ground.size / spans, 1), cross(Z, offsets / spans)
    there, here = (np.array([ground.reach(at, side * left, most) for side in (-1, 1)]) for at in (ahead, places))
    shares, is_between = here[0] / (here.sum(axis=0) + 1e-9), there.sum(axis=0) < most
    if lanes is None:
        is_between &= here.sum(axis=0) < most
    else:
        shares = np.minimum(np.where(here.sum(axis=0) < most, shares, 1), 0.45 * lanes)
    moved = ahead + (shares.clip(0.06, 0.94) * there.sum(axis=0) - there[0])[:, None] * left
    is_between[is_between] = ground.is_straight(places[is_between], moved[is_between])
    is_between[is_between] = ground.is_straight(moved[is_between], aims[is_between])
    return np.where(is_between[:, None] & (spans > 0.5 * GATE * ground.size), moved, aims)


def keeping_right(ground: Ground, streams: Sequence[Stream]) -> list[Stream]:
    """Where streams go opposite ways, each shuns walls on its left. So they share a door or a stair as two lanes."""
    ways, walls, found = [], ground.floor.walls, []
    for stream in streams:
        onward = np.where(stream.field.onward < 0, np.arange(len(ground.points)), stream.field.onward)
        for _ in range(3):
            onward = onward[onward]
        ways.append(unit((ground.points[onward] - ground.points) * (1, 1, 0)))
    room = (walls[..., :2] * ground.points[:, None, :2]).sum(axis=2) - walls[..., 2]
    for stream, way in zip(streams, ways, strict=True):
        is_opposed = np.any([(way * other).sum(axis=1) < 0 for other in ways], axis=0)
        if is_opposed[stream.field.way(stream.starts[len(stream.starts) // 2])].mean() > 0.2:
            aside = (way[:, None, 1] * walls[..., 0] - way[:, None, 0] * walls[..., 1]).clip(min=0)
            lack = (np.sqrt(aside) * (1 - room / (OPEN * ground.size)).clip(0, 1) ** 2).max(axis=1)
            matrix = with_tolls(stream.matrix, 1 + WRONG_SIDE * lack * is_opposed)
            stream = stream._replace(field=Field.to(matrix, stream.goals), matrix=matrix, keeps_right=True)
        found.append(stream)
    return found


def variety(ground: Ground, stream: Stream, progress: Progress) -> tuple[list[Field], list[csr_matrix], Floats]:
    """Fields that lead through different gates, the best first, with their links' costs and their least widths."""
    size, starts = ground.size, ground.points[stream.starts]
    start = stream.starts[length(starts - starts.mean(axis=0)).argmin()]
    field, matrices, tolls = stream.field, [stream.matrix], np.ones(len(ground.points))
    fields, widths, longest = list[Field](), [], (1 + DETOUR) * field.costs[start] + SPARE * size
    while len(fields) < MOST_ROUTES and field.costs[start] <= longest:
        progress.tick()
        way = field.way(start)
        inner = way[(length(ground.points[way, None] - ground.points[way[[0, -1]]]) > 1.5 * size).all(axis=1)]
        room = ground.room[inner].min(initial=OPEN * size)
        if (tolls[way] > 1).any():
            break
        fields.append(field)
        widths.append(2 * max(room, 0) + 0.5 * size)
        if room > 0.8 * OPEN * size:
            break
        gate = ground.points[inner[ground.room[inner].argmin()]]
        tolls[length(ground.points - gate) < 1.5 * room + 0.6 * size] = GATE_TOLL
        matrices.append(with_tolls(stream.matrix, tolls))
        field = Field.to(matrices[-1], stream.goals)
    return fields, matrices[: len(fields)], np.array(widths)
