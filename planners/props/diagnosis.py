"""Find why a prop cannot be picked up or put down, where no other stance or grip would do any better."""

import numpy as np

from ..arrays import Floats
from ..body.body import Body
from ..body.prop import Prop
from ..body.roles import SIDES
from ..errors import Infeasible
from ..geometry import queries, rotations
from ..geometry.rotations import Z, unit
from ..geometry.world import Scenery
from ..motion.verify import LOAD_DEPTH
from .grasp_candidates import WIDEST_PAIR, bearings
from .grasp_selection import FLAT_HEIGHT, candidates_for, hands_of
from .grips import grips_from

SAMPLED_CANDIDATES = 12  # the cheapest of each set, which are tried to tell whether any grip exists (tuned)
# The unit directions in which an opening is sought. No arm comes steeply from below.
OPENING_DIRECTIONS = np.array([way for way in unit(np.random.default_rng(0).normal(size=(1200, 3))) if way[2] > -0.3])
ENCLOSURE_RADIUS = 1.0  # metres in an adult from a spot, within which a case or a cupboard closes round it (tuned)
HEADROOM = 0.004  # metres in an adult over a prop, within which something keeps it from being lifted (tuned)


def has_grip(body: Body, prop: Prop, hand: str) -> bool:
    """Tell whether the hands that `hand` allows would find a grip on a prop if nothing were round it."""
    hands = hands_of(body)
    best = (
        candidates.only(np.argsort(candidates.costs, kind="stable")[:SAMPLED_CANDIDATES])
        for candidates in candidates_for(body, prop, hand)
    )
    return any(next(grips_from(hands, prop, candidates), None) for candidates in best)


def no_grip_refusal(body: Body, prop: Prop, hand: str) -> Infeasible:
    """Return the refusal for a prop on which the hands find no grip. A way out that it names has been tested."""
    size = body.skeleton.size
    width = float(bearings(prop.alone)[1].min())
    is_one_hand = hand not in ("auto", "both") or bool(body.loads)
    span = hands_of(body)["R"].aperture[1]
    if hand == "both" and has_grip(body, prop, "auto"):
        text = "has no two sides for the palms. Use one hand"
    elif is_one_hand and has_grip(body.bare, prop, "both"):
        advice = f"Put down '{body.loads[0].name}', and use both hands" if body.loads else "Use both hands"
        cause = (
            f"is too large for one hand: it is {width:.2f} m across at its narrowest, and the hand spans {span:.2f} m"
        )
        text = f"{cause if width > span else 'offers no hold for one hand'}. {advice}"
    elif prop.riders and has_grip(body.bare, prop.alone, "auto"):
        text = f"has no free grip: '{prop.riders[0]}', which lies on it, is in the way. Take that off first"
    elif width > WIDEST_PAIR * size:
        text = f"is too large for two hands: it is {width:.2f} m across at its narrowest, and they span "
        text += f"{WIDEST_PAIR * size:.2f} m. Have two characters carry it together"
        if prop.alone.height < 2 * FLAT_HEIGHT * size:
            text += ", from a support that is narrower than it is"
    elif len(body.geared) == len(SIDES):
        text = "cannot be taken, as both hands have gear in them. Hide the gear in one hand"
    else:
        text = "offers no hold for one hand or for two. Give it a handle, as a child object"
    return Infeasible("goal_blocked", f"'{prop.name}' {text}.", prop.centre)


def sunk_depth(scenery: Scenery, prop: Prop) -> tuple[float, str]:
    """Return the metres by which a prop is sunk into its support, and the name of that support."""
    base = prop.base
    hit = queries.first_crossing(scenery.tree, base + prop.alone.height * Z, base)
    return (float(hit.point[0, 2] - base[2]), scenery.name_of(hit.triangle[0])) if hit.found[0] else (0.0, "")


def sunk_refusal(scenery: Scenery, prop: Prop) -> Infeasible:
    """Return the refusal for a prop that is sunk too deep into what it stands on."""
    depth, name = sunk_depth(scenery, prop)
    text = f"'{prop.name}' is sunk {100 * depth:.1f} cm into '{name}'. Raise it until it stands on top."
    return Infeasible("goal_blocked", text, prop.base + depth * Z)


def stuck_refusal(scenery: Scenery, prop: Prop, size: float) -> Infeasible | None:
    """Return the refusal for a prop that is sunk deep into the scenery or held down by it, or None if it is free."""
    depth = sunk_depth(scenery, prop)[0]
    if depth > LOAD_DEPTH * size:
        return sunk_refusal(scenery, prop)
    points = rotations.transform(prop.frame, prop.solid.points)
    points = points[points[:, 2] > prop.base[2] + depth + 2 * HEADROOM * size]
    hits = queries.first_crossing(scenery.tree, points - HEADROOM * size * Z, points + HEADROOM * size * Z)
    if not hits.found.any():
        return None
    first = hits.found.argmax()
    text = f"'{prop.name}' cannot be lifted: '{scenery.name_of(hits.triangle[first])}' holds it down, and does not "
    return Infeasible(
        "goal_blocked", f"{text}go with it. Move that away, or exclude it from the obstacles.", hits.point[first]
    )


def shut_in_refusal(scenery: Scenery, spot: Floats, feet: Floats, size: float, what: str) -> Infeasible | None:
    """Return the refusal for a spot that is walled in on every side with the character outside, or else None."""
    toward = queries.first_crossing(scenery.tree, spot, np.append(feet[:2], spot[2]))
    if not (
        toward.found[0]
        and queries.first_crossing(scenery.tree, spot, spot + ENCLOSURE_RADIUS * size * OPENING_DIRECTIONS).found.all()
    ):
        return None
    text = f"{what} is shut in behind '{scenery.name_of(toward.triangle[0])}'."
    return Infeasible("goal_blocked", f"{text} Open or move that, or exclude it from the obstacles.", toward.point[0])
