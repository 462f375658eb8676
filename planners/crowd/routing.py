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

from ..arrays import Floats, Ints
from ..geometry.rotations import length, unit
from ..progress import Progress
from .ground import Ground, with_tolls
from .sight import OPEN

MOST_ROUTES, GATE_TOLL = 4, 60.0
DETOUR, SPARE = 0.5, 4.0  # the share, and the metres in an adult, by which a route may be longer than the best
WRONG_SIDE = 6.0  # what a metre costs more along a wall on the left, against a stream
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
        self.fields: list[Field] = []
        self.spans, self.chosen = np.zeros((len(party.nodes), 2), int), np.zeros(len(party.nodes), int)
        for number, stream in enumerate(streams):
            own, (fields, widths) = np.flatnonzero(party.streams == number), variety(ground, stream, progress)
            costs = np.array([field.costs[party.nodes[own]] for field in fields]).T
            weights = (widths * np.exp((costs[:, :1] - costs) / (CHOOSINESS * costs[:, :1] + 2 * ground.size))).cumsum(
                1
            )
            self.spans[own] = len(self.fields), len(fields)
            self.chosen[own] = (party.whims[own, None] * weights[:, -1:] > weights).sum(axis=1)
            self.fields += fields

    def observe(self, moment: Moment) -> None:
        pass

    def aims(self, moment: Moment, rows: Ints) -> Floats:
        who, found = moment.who[rows], np.empty((len(rows), 3))
        fields = self.spans[who, 0] + self.chosen[who]
        for field in np.unique(fields).tolist():
            own, lanes = rows[fields == field], self.party.lanes[who[fields == field]]
            lanes = self.streams[self.party.streams[who[fields == field][0]]].lanes(lanes)
            found[fields == field] = self.ground.aims(
                self.fields[field].onward, moment.places[own], moment.nodes[own], lanes
            )
        return found

    def divert(self, moment: Moment, rows: Ints) -> None:
        who = moment.who[rows]
        self.chosen[who] = (self.chosen[who] + 1) % self.spans[who, 1]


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


def variety(ground: Ground, stream: Stream, progress: Progress) -> tuple[list[Field], Floats]:
    """Fields that lead through different gates, the best first, and the width of each one's narrowest."""
    size, starts = ground.size, ground.points[stream.starts]
    start = stream.starts[length(starts - starts.mean(axis=0)).argmin()]
    field, tolls = stream.field, np.ones(len(ground.points))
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
        field = Field.to(with_tolls(stream.matrix, tolls), stream.goals)
    return fields, np.array(widths)
