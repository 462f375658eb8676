"""Find from the skin of the soles how a character stands in its rest pose.

Neither the armature's axes nor its bones say so: an armature may be tilted inside a body that stands level, and feet
may be modelled with their toes pointing down. A positive pitch raises the heel.
"""

from collections.abc import Mapping

import numpy as np

from ..arrays import Floats
from ..geometry import rotations
from ..geometry.rotations import unit
from .bones import Bones, with_descendants
from .roles import SIDES
from .skeleton import canonical_axes
from .skin import Skin

SOLE_PITCHES = np.radians(np.arange(-45, 46))  # the pitches at which a sole is sought (tuned)
CONTACT_DEPTH = 0.015  # of the foot's length: skin this near to its lowest point touches the ground (tuned)
MIN_SOLE = 0.5  # of the foot's length: how far along it a sole must touch the ground (tuned)
CLEARLY_LONGER = 3.0  # times as far as the foot touches it as modelled; a paw that stands on its toes has less (tuned)
NEARLY_LONGEST = 0.9  # of the longest contact: the sole's pitch is the mean of those that give this much (tuned)
LEVEL = np.radians(4)  # by which the soles of a standing body, and the line between its ankles, may slope (tuned)
SOLE_SHARE = 0.05  # of the lower leg's height: the skin below this is its sole (tuned)
MOST_SHIN_WEIGHT = 0.4  # the mean weight on the shin with which half a sole can still be held flat (tuned)
MOST_STOOP = np.radians(50)  # between the two directions that may be a body's up (tuned)


def sole_pitches(bones: Bones, roles: Mapping[str, int], skin: Skin, up: Floats | None) -> dict[str, float]:
    """Return by side the radians by which each sole is pitched at rest. `up` is as for `canonical_axes`.

    It is zero for a foot that stands well as it is, or that has no flat sole.
    """
    return {side: _pitch(_lower_leg(bones, roles, skin, side, up)[0]) for side in SIDES}


def stands_along(bones: Bones, roles: Mapping[str, int], skin: Skin, up: Floats) -> bool:
    """Tell whether a body stands level with some direction as its up, and does not with the one that its bones give."""
    ankles = unit(bones.heads[roles["foot.L"]] - bones.heads[roles["foot.R"]])

    def is_level(direction: Floats) -> bool:
        return abs(ankles @ direction) < np.sin(LEVEL) and not any(sole_pitches(bones, roles, skin, direction).values())

    own = canonical_axes(bones, roles, None)[:, 2]
    return bool(LEVEL < rotations.angle_between(own, up) < MOST_STOOP) and is_level(up) and not is_level(own)


def has_sole_on_shin(bones: Bones, roles: Mapping[str, int], skin: Skin, side: str) -> bool:
    """Tell whether a sole follows the shin so much, at its front and at its back, that the foot cannot hold it flat."""
    profile, on_shin = _lower_leg(bones, roles, skin, side, None)
    if not len(profile):
        return False
    along, heights = _levelled(profile, _pitch(profile))
    is_sole = heights <= heights.min() + SOLE_SHARE * np.ptp(heights)
    on_shin, along = on_shin[is_sole], along[is_sole]
    middle = (along.min() + along.max()) / 2
    return bool(min(on_shin[along <= middle].mean(), on_shin[along >= middle].mean()) > MOST_SHIN_WEIGHT)


def _lower_leg(
    bones: Bones, roles: Mapping[str, int], skin: Skin, side: str, up: Floats | None
) -> tuple[Floats, Floats]:
    """Return the vertices of a shin and its foot as (n, 2) distances back and up, and their weights on the shin."""
    chosen = (np.arange(len(bones.names)) == roles[f"{part}.{side}"] for part in ("foot", "shin"))
    groups = (with_descendants(mask, bones.parents)[: skin.weights.shape[1]] for mask in chosen)
    on_foot, on_either = (skin.weights @ group.astype(float) for group in groups)
    is_own = on_either > 0.5
    return skin.vertices[is_own] @ canonical_axes(bones, roles, up)[:, 1:], (on_either - on_foot)[is_own]


def _levelled(profile: Floats, pitches: Floats | float) -> tuple[Floats, Floats]:
    """Return the (n, ...) distances of a profile's points back along soles of some pitches, and up from those."""
    cosines, sines = np.cos(pitches), np.sin(pitches)
    return profile @ np.array([cosines, sines]), profile @ np.array([-sines, cosines])


def _pitch(profile: Floats) -> float:
    """Return the pitch of the sole in a lower leg's profile, as `sole_pitches` describes it."""
    if not len(profile):
        return 0.0
    foot_length = np.ptp(profile[profile[:, 1] <= profile[:, 1].min() + np.ptp(profile[:, 1]) / 2, 0])
    along, heights = _levelled(profile, SOLE_PITCHES)
    touches = heights <= heights.min(axis=0) + CONTACT_DEPTH * foot_length
    contacts = along.max(axis=0, where=touches, initial=-np.inf) - along.min(axis=0, where=touches, initial=np.inf)
    nearly_level = contacts[np.abs(SOLE_PITCHES) <= LEVEL].max()
    if contacts.max() <= max(MIN_SOLE * foot_length, CLEARLY_LONGER * nearly_level):
        return 0.0
    is_near = np.abs(SOLE_PITCHES - SOLE_PITCHES[contacts.argmax()]) <= LEVEL
    return float(SOLE_PITCHES[is_near & (contacts >= NEARLY_LONGEST * contacts.max())].mean())
