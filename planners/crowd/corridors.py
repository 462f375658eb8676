"""The default router: Pettré's navigation graphs (Pettré and others, 2005).

One search from a goal serves everyone who goes there. For variety, the narrowest gate of its way is made dear, and the
search is run again. Each walker keeps to one of those routes, and to a lane of its own through every gate.
"""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_matrix

from ..arrays import Floats, Ints
from ..geometry.rotations import Z, cross, length
from ..progress import Progress
from ..repeatable import exp
from .global_planner import PARKED, CostField, CrowdState, FlowRoutes, RoutedAgents, parked_on
from .ground import CrowdGround, with_tolls
from .line_of_sight import OPEN

MOST_ROUTES, GATE_TOLL = 4, 60.0
DETOUR, SPARE = 0.5, 4.0  # the share, and the metres in an adult, by which a route may be longer than the best
GATE, WIDEST = 3.5, 6.0  # metres in an adult ahead at which a walker picks its lane, and between walls that make lanes
CHOOSINESS = 0.12  # a route that is longer by this share, and by two metres, is taken e times less often
REVIEWS = 4  # looks between two maps of what is parked


class CorridorPlanner:
    def __init__(
        self, ground: CrowdGround, streams: Sequence[FlowRoutes], party: RoutedAgents, progress: Progress
    ) -> None:
        self.ground, self.streams, self.party = ground, streams, party
        self.fields, self.matrices = list[CostField](), list[csr_matrix]()
        self.sight, self.parked, self.looks = ground, np.zeros(len(ground.points), bool), 0
        self.spans, self.chosen = np.zeros((len(party.nodes), 2), int), np.zeros(len(party.nodes), int)
        for number, stream in enumerate(streams):
            own, (fields, matrices, widths) = np.flatnonzero(party.streams == number), variety(ground, stream, progress)
            costs = np.array([field.costs[party.nodes[own]] for field in fields]).T
            likings = exp((costs[:, :1] - costs) / (CHOOSINESS * costs[:, :1] + 2 * ground.size))
            weights = (widths * likings).cumsum(axis=1)
            self.spans[own] = len(self.fields), len(fields)
            self.chosen[own] = (party.whims[own, None] * weights[:, -1:] > weights).sum(axis=1)
            self.fields, self.matrices = self.fields + fields, self.matrices + matrices

    def observe(self, moment: CrowdState) -> None:
        """The routes are sought again when something that does not yield has come to stand, or has gone."""
        self.looks += 1
        if self.looks % REVIEWS != 1:
            return
        ground, parked = self.ground, parked_on(self.ground, moment.discs)
        if (parked != self.parked).any():
            self.parked, self.sight, tolls = parked, ground.without(parked), np.where(parked, PARKED, 1.0)
            goals = [np.flatnonzero(field.costs == 0) for field in self.fields]
            self.fields = [CostField.to(with_tolls(m, tolls), own) for m, own in zip(self.matrices, goals, strict=True)]

    def aims(self, moment: CrowdState, rows: Ints) -> Floats:
        who, found = moment.who[rows], np.empty((len(rows), 3))
        fields = self.spans[who, 0] + self.chosen[who]
        for field in np.unique(fields).tolist():
            own, lanes = rows[fields == field], self.party.lanes[who[fields == field]]
            stream, places = self.streams[self.party.streams[who[fields == field][0]]], moment.places[own]
            aims = self.sight.aims(self.fields[field].onward, places, moment.nodes[own], stream.lanes(lanes))
            found[fields == field] = in_lanes(self.sight, places, aims, lanes if stream.keeps_right else None)
        return found

    def divert(self, moment: CrowdState, rows: Ints) -> None:
        who = moment.who[rows]
        self.chosen[who] = (self.chosen[who] + 1) % self.spans[who, 1]


def in_lanes(ground: CrowdGround, places: Floats, aims: Floats, lanes: Floats | None) -> Floats:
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


def variety(
    ground: CrowdGround, stream: FlowRoutes, progress: Progress
) -> tuple[list[CostField], list[csr_matrix], Floats]:
    """Fields that lead through different gates, the best first, with their links' costs and their least widths."""
    size, starts = ground.size, ground.points[stream.starts]
    start = stream.starts[length(starts - starts.mean(axis=0)).argmin()]
    field, matrices, tolls = stream.field, [stream.matrix], np.ones(len(ground.points))
    fields, widths, longest = list[CostField](), [], (1 + DETOUR) * field.costs[start] + SPARE * size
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
        field = CostField.to(matrices[-1], stream.goals)
    return fields, matrices[: len(fields)], np.array(widths)
