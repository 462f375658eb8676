"""Tell which bar of a prop, if any, is meant for the hand, and in which way."""

from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from ..arrays import Floats
from ..body.prop import Prop
from ..geometry import queries, rotations
from ..geometry.rotations import Z, length, reject, unit
from ..geometry.yaws import left_of
from ..repeatable import log
from .bars import Bar, bars_of

# All lengths are metres in an adult, and all of these were tuned on the things of the tests.
HANDIEST_WIDTHS = np.array([0.03, 0.026])  # across a bar, the greater and the lesser
WIDTH_WEIGHTS = np.array([0.5, 1.0])  # on the logarithms of the factors by which a bar differs from those
EVEN_GIRTH = 0.35  # of that cost: the sections within this of a bar's best make up its handle
WORST_GIRTH = 1.8  # of that cost: a hilt is not thinner or flatter
HAND_BREADTH = 0.08  # the length of a handle that has room for all the fingers
SHORTEST_HILT = 0.06
SHORTEST_LOOP = 0.03
LONGEST_HILT = 0.4  # a longer shaft is held near the centre of mass, and not by its middle
SHORTEST_TOOL = 0.16  # a shorter thing is taken as a whole
MOST_HILT_SHARE = 0.88  # of a prop's length; what is a bar all along, with no head, has no handle
BLADE_FLATNESS = 0.33  # the lesser width over the greater, under which a long bar is a blade
BLADE_SHARE = 0.55  # of a prop's length, over which a flat bar is a blade
BOWL_FLATNESS = 0.6  # the same ratio, under which the broadest part of a prop is its working end, as in a spoon
BOWL_SHARE = 0.75  # of a bar's greater width: it is that broadest part if nothing is further from its line
STOUT_WIDTH = 0.042  # the least width of a body that is as good to hold as its neck
LARGEST_RADIUS = 1.2  # a larger prop is not searched
MOST_MASS = 4.0  # kg in an adult that one hand holds by a hilt, a neck or a loop at the side
MOST_HANGING_MASS = 25.0  # kg in an adult that hang from one hand


class HandleKind(Enum):
    """The ways in which a bar serves as a handle."""

    TOP = auto()  # a level bar over the centre of mass, from which a bag, a case or a bucket hangs
    EAR = auto()  # an upright loop at the side, as of a mug or a jug
    HILT = auto()  # a bar in line with the rest, as of a sword, a hammer or a pan
    NECK = auto()  # the same, but upright on a stout body, as of a bottle


# Which kind wins on a prop that has several, as a kettle has a spout and a loop (tuned).
KIND_COSTS = {HandleKind.TOP: -4.0, HandleKind.EAR: -2.0, HandleKind.HILT: 0.0, HandleKind.NECK: 0.0}


@dataclass(frozen=True, eq=False)
class Handle:
    """The place on a prop that is meant for the hand, in the world."""

    kind: HandleKind
    centre: Floats
    axis: Floats  # a unit vector along it. It points up if the handle is upright, and else toward the centre of mass
    radius: float  # metres
    span: float  # metres from end to end

    @property
    def is_upright(self) -> bool:
        return bool(self.axis[2] > 0.6)

    def distances(self, points: Floats) -> Floats:
        """Return the metres from (..., 3) points to the handle, taken as an endless cylinder."""
        return length(reject(points - self.centre, self.axis)) - self.radius

    @property
    def is_the_only_hold(self) -> bool:
        """Tell whether a person would take the prop nowhere else, as by a blade or by the side of a bag."""
        return self.kind in (HandleKind.TOP, HandleKind.HILT)


def handle_of(prop: Prop, size: float) -> Handle | None:
    """Return the handle by which one hand of some size can carry a prop as it stands, or None."""
    prop = prop.alone
    if prop.solid.radius > LARGEST_RADIUS * size or prop.mass > MOST_HANGING_MASS * size**3:
        return None
    rated = [found for bar in bars_of(prop.solid, size) if (found := _rated(prop, bar, size))]
    return min(rated, key=lambda pair: pair[0])[1] if rated else None


def _rated(prop: Prop, bar: Bar, size: float) -> tuple[float, Handle] | None:
    """Return how badly a bar would serve as a handle, with that handle. Return None if it is none."""
    girths = np.abs(log(bar.widths / (HANDIEST_WIDTHS * size))) @ WIDTH_WEIGHTS
    girth = float(np.quantile(girths, 0.25))
    even = bar.only(girths < girth + EVEN_GIRTH)
    middle = even.centres.mean(axis=0)
    if even.span > LONGEST_HILT * size and np.abs(even.axes @ even.axes[0]).mean() > 0.95:
        toward = prop.solid.centre - middle
        middle = middle + unit(toward) * min(float(length(toward)), even.span / 2 - HAND_BREADTH * size)
    nearest = np.argsort(length(even.centres - middle), kind="stable")[:5]
    axes = even.axes[nearest] * np.sign(even.axes[nearest] @ even.axes[nearest[0]])[:, None]
    centre = rotations.transform(prop.frame, even.centres[nearest].mean(axis=0))
    axis = prop.frame[:, :3] @ unit(axes.mean(axis=0))
    axis *= np.copysign(1, axis[2] if abs(axis[2]) > 0.6 else axis @ (prop.centre - centre))
    widths = np.median(even.widths[nearest], axis=0)
    kind = _kind_of(prop, centre, axis, float(widths[0]), size)
    if kind is None or (kind is not HandleKind.TOP and prop.mass > MOST_MASS * size**3):
        return None
    if kind in (HandleKind.HILT, HandleKind.NECK):
        whole = float(np.ptp(rotations.rotate(prop.frame, prop.solid.corners) @ axis))
        is_blade = widths[1] < BLADE_FLATNESS * widths[0] and bar.span > BLADE_SHARE * whole
        fits = even.span > SHORTEST_HILT * size and whole > SHORTEST_TOOL * size
        girth_of_all = length(reject(rotations.transform(prop.frame, prop.solid.corners) - centre, axis)).max()
        is_bowl = widths[1] < BOWL_FLATNESS * widths[0] and girth_of_all < BOWL_SHARE * widths[0]
        is_plain_bar = even.span > MOST_HILT_SHARE * whole and girth_of_all < widths[0]
        if is_blade or is_bowl or is_plain_bar or not fits or girth > WORST_GIRTH:
            return None
    elif bar.span < SHORTEST_LOOP * size:
        return None
    cost = KIND_COSTS[kind] + girth + 2 * max(1 - even.span / (HAND_BREADTH * size), 0)
    return cost, Handle(kind, centre, axis, float(widths.mean()) / 2, even.span)


def _kind_of(prop: Prop, centre: Floats, axis: Floats, width: float, size: float) -> HandleKind | None:
    """Return what a bar is, by how it lies to the centre of mass."""
    inward = prop.centre - centre
    across = reject(inward, axis)
    if length(across) < 0.03 * size + 0.3 * abs(inward @ axis):
        return HandleKind.NECK if axis[2] > 0.6 and _is_stout(prop, size) else HandleKind.HILT
    if abs(axis[2]) < 0.35 and length(inward[:2]) < 0.03 * size - 0.35 * inward[2] and inward[2] < 0:
        return HandleKind.TOP
    # A loop faces the body across a gap, which a spout or a guard does not.
    ends = centre + np.outer([width, 2 * float(length(across))], unit(across))
    faces_body = queries.first_crossing(prop.solid.tree, *rotations.transform(rotations.inverse(prop.frame), ends))
    is_loop = faces_body.found[0] and abs(inward @ axis) < 0.7 * length(across)
    return HandleKind.EAR if is_loop and axis[2] > 0.6 else None


def _is_stout(prop: Prop, size: float) -> bool:
    """Tell whether a prop is thick and roughly round at the height of its centre of mass."""
    points = rotations.transform(prop.frame, prop.solid.points) - prop.centre
    band = points[np.argsort(np.abs(points @ Z), kind="stable")[: len(points) // 10]]
    widths = np.ptp(band @ left_of(np.linspace(0, np.pi, 12)).T, axis=0)
    return bool(widths.min() > max(STOUT_WIDTH * size, 0.5 * widths.max()))
