"""Find why a prop cannot be picked up or put down, where no other stance or grip would do any better."""

import numpy as np

from ..arrays import Floats
from ..body.body import Body
from ..body.prop import Prop
from ..errors import Infeasible
from ..geometry import queries, rotations
from ..geometry.rotations import Z, unit
from ..geometry.world import Scenery
from ..motion.verify import LOAD_DEPTH
from .grasp_candidates import WIDEST_PAIR, bearings
from .grasp_selection import FLAT, hands_of, offers_to
from .grips import take_up

SAMPLED = 12  # of each set of offers, the cheapest, by which to tell whether a way of using the hands has any grip
# Directions in which an opening is sought. No arm comes steeply from below.
WAYS_OUT = np.array([way for way in unit(np.random.default_rng(0).normal(size=(1200, 3))) if way[2] > -0.3])
# Metres in an adult.
WALLS = 1.0  # from a spot, within which a case or a cupboard closes round it
PINNED = 0.004  # over a prop, within which something keeps it from being lifted


def has_hold(body: Body, prop: Prop, hand: str) -> bool:
    """Return whether some hands would find a grip on a prop if nothing were round it."""
    hands = hands_of(body)
    best = (offers.only(np.argsort(offers.costs, kind="stable")[:SAMPLED]) for offers in offers_to(body, prop, hand))
    return any(next(take_up(hands, prop, offers), None) for offers in best)


def no_hold(body: Body, prop: Prop, hand: str) -> Infeasible:
    """Return the refusal for a prop on which some hands find no grip. Its advice has been tried."""
    size, width = body.skeleton.size, float(bearings(prop.alone)[1].min())
    is_one_hand, span = hand not in ("auto", "both") or bool(body.loads), hands_of(body)["R"].mouth[1]
    if hand == "both" and has_hold(body, prop, "auto"):
        text = "has no two sides for the palms. Use one hand"
    elif is_one_hand and has_hold(body.bare, prop, "both"):
        advice = f"Put down '{body.loads[0].name}', and use both hands" if body.loads else "Use both hands"
        cause = (
            f"is too large for one hand: it is {width:.2f} m across at its narrowest, and the hand spans {span:.2f} m"
        )
        text = f"{cause if width > span else 'offers no hold for one hand'}. {advice}"
    elif prop.riders and has_hold(body.bare, prop.alone, "auto"):
        text = f"has no free grip: '{prop.riders[0]}', which lies on it, is in the way. Take that off first"
    elif width > WIDEST_PAIR * size:
        text = f"is too large for two hands: it is {width:.2f} m across at its narrowest, and they span "
        text += f"{WIDEST_PAIR * size:.2f} m. Have two characters carry it together"
        text += ", from a support that is narrower than it is" * (prop.alone.height < 2 * FLAT * size)
    else:
        text = "offers no hold for one hand or for two. Give it a handle, as a child object"
    return Infeasible("goal_blocked", f"'{prop.name}' {text}.", prop.centre)


def sinking(scenery: Scenery, prop: Prop) -> tuple[float, str]:
    """Return the metres by which a prop is sunk into what it stands on, and the name of that."""
    base = prop.base
    hit = queries.first_crossing(scenery.tree, base + prop.alone.height * Z, base)
    return (float(hit.point[0, 2] - base[2]), scenery.name_of(hit.triangle[0])) if hit.found[0] else (0.0, "")


def sunk(scenery: Scenery, prop: Prop) -> Infeasible:
    """Return the refusal for a prop that is sunk too deep into what it stands on."""
    depth, name = sinking(scenery, prop)
    text = f"'{prop.name}' is sunk {100 * depth:.1f} cm into '{name}'. Raise it until it stands on top."
    return Infeasible("goal_blocked", text, prop.base + depth * Z)


def stuck(scenery: Scenery, prop: Prop, size: float) -> Infeasible | None:
    """Return the refusal for a prop that is sunk deep into some scenery or is held down by it, if it is."""
    depth = sinking(scenery, prop)[0]
    if depth > LOAD_DEPTH * size:
        return sunk(scenery, prop)
    points = rotations.place(prop.frame, prop.solid.points)
    points = points[points[:, 2] > prop.base[2] + depth + 2 * PINNED * size]
    hits = queries.first_crossing(scenery.tree, points - PINNED * size * Z, points + PINNED * size * Z)
    if not hits.found.any():
        return None
    first = hits.found.argmax()
    text = f"'{prop.name}' cannot be lifted: '{scenery.name_of(hits.triangle[first])}' holds it down, and does not "
    return Infeasible(
        "goal_blocked", f"{text}go with it. Move that away, or exclude it from the obstacles.", hits.point[first]
    )


def shut_in(scenery: Scenery, spot: Floats, feet: Floats, size: float, what: str) -> Infeasible | None:
    """Return the refusal for a spot that walls close in on every side, if they do and the character is outside."""
    toward = queries.first_crossing(scenery.tree, spot, np.append(feet[:2], spot[2]))
    if not (toward.found[0] and queries.first_crossing(scenery.tree, spot, spot + WALLS * size * WAYS_OUT).found.all()):
        return None
    text = f"{what} is shut in behind '{scenery.name_of(toward.triangle[0])}'."
    return Infeasible("goal_blocked", f"{text} Open or move that, or exclude it from the obstacles.", toward.point[0])
