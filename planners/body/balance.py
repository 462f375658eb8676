"""Static balance: the centre of mass, and the support polygon over which it must stay."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial import ConvexHull

from ..arrays import Floats
from ..geometry import rotations
from .contacts import PELVIS, Contact, supports, touching_part
from .inertia import HEAD_MASS, LIMB_MASSES, TRUNK_MASS
from .load import BODY_MASS, Load
from .roles import SIDES
from .shapes import CollisionSpheres
from .skeleton import Skeleton
from .stance import FEET

# The corners round the ankle, in metres in an adult, of the smallest sole that is assumed (tuned).
MIN_SOLE = np.array([(x, y) for x in (-0.035, 0.035) for y in (-0.13, 0.04)])
# Metres in an adult: the polygon is widened until the start pose's centre of mass is this far inside (tuned).
START_MARGIN = 0.015
MAX_LOAD_SHARE = 0.4  # of the body's mass: a heavier load counts as only this much (tuned)
MIN_AHEAD_OF_ANKLES = 0.02  # metres in an adult: the least for the relaxed centre of mass (tuned)
MAX_AHEAD_OF_ANKLES = 0.07  # metres in an adult: the most for it (tuned)


@dataclass(frozen=True, eq=False)
class Balance:
    """The model by which a body's static balance is judged while its feet stay planted."""

    masses: Floats  # (joints,): weights that give the centre of mass as a blend of the joints' origins
    support: Floats  # (edges, 3): the polygon in which x * e[0] + y * e[1] + e[2] <= 0 for each edge; may be empty
    middle: Floats  # (2,): where the centre of mass is when the body stands relaxed

    def centre(self, frames: Floats) -> Floats:
        """Return the (..., 2) centre of mass of some poses, seen from above."""
        joints = np.flatnonzero(self.masses)
        return np.einsum("j,...jk->...k", self.masses[joints], frames[..., :2, 3][..., joints, :])

    def overhang(self, frames: Floats) -> Floats:
        """Return the (..., edges) metres by which the centre of mass lies outside each edge of the support."""
        return self.centre(frames) @ self.support[:, :2].T + self.support[:, 2]


def build_balance(
    skeleton: Skeleton,
    shapes: CollisionSpheres,
    frames: Floats,
    contacts: Sequence[Contact],
    loads: Sequence[Load] = (),
) -> Balance:
    """Build the balance on the contacts of a start pose, which counts as balanced however it leans."""
    index, masses = skeleton.index, np.zeros(len(skeleton.names))
    masses[index["hips"]], masses[index["head"]] = TRUNK_MASS / 2, HEAD_MASS
    for side in SIDES:
        masses[index[f"upper_arm.{side}"]] += TRUNK_MASS / 4
        for share, first, second in LIMB_MASSES:
            masses[[index[f"{first}.{side}"], index[f"{second}.{side}"]]] += share / 2
    unloaded = masses.copy()
    for load in loads:  # taken to be at the wrists, and no heavier than a body can lean against
        share = min(load.mass / (BODY_MASS * skeleton.size**3), MAX_LOAD_SHARE)
        masses[[index[f"hand.{side}"] for side in load.sides]] += share / len(load.sides)
    if loads:
        masses /= masses.sum()
    centre = masses @ frames[:, :2, 3]
    bearing = supports(contacts)
    if PELVIS in bearing or not bearing:  # it cannot fall off a seat, and a walk is not balanced statically
        return Balance(masses, np.empty((0, 3)), centre)
    soles = []
    for part in (touching_part(skeleton, joint) for joint in bearing):
        kept = np.isin(shapes.joints, part)
        soles.append(rotations.transform(frames[shapes.joints[kept]], shapes.spheres[kept, :3])[:, :2])
        if part[0] in FEET:
            least = np.pad(MIN_SOLE * skeleton.size, ((0, 0), (0, 1)))
            soles.append(rotations.transform(frames[part[0]], least)[:, :2])
    support = ConvexHull(np.vstack(soles), qhull_options="QJ").equations
    margin = START_MARGIN * skeleton.size
    support[:, 2] = np.minimum(support[:, 2], -(support[:, :2] @ centre) - margin)
    ankles = frames[FEET, :2, 3].mean(axis=0)
    ahead = -frames[FEET, :2, 1].mean(axis=0) * skeleton.size
    at_rest = (unloaded @ skeleton.rest[:, :, 3] - skeleton.rest[FEET, :, 3].mean(axis=0)) @ skeleton.rest[0, :, 1]
    distance = np.clip(-at_rest / skeleton.size, MIN_AHEAD_OF_ANKLES, MAX_AHEAD_OF_ANKLES)
    return Balance(masses, support, ankles + ahead * distance)
