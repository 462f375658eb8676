"""Linearise the constraints round a stack of postures, for the Gauss-Newton steps of the IK and of the smoothing.

Derivatives are forward differences of the one forward-kinematics kernel, so a new residual needs no Jacobian of its
own.
"""

from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, Ints
from ..geometry import rotations
from .collision import Proximities
from .coordinates import LEGWORK, indices
from .kinematics import ANGLES, pose
from .space import BodySpace

DIFFERENCE_STEP = 1e-6  # the step of the forward differences, in each coordinate's unit
PREFERRED_CLEARANCE = 0.04  # metres in an adult that a person likes to keep from the scenery (tuned)
MIN_CLEARANCE = 0.005  # metres in an adult: the least clearance from the scenery that is planned for (tuned)
PREFERRED_SELF_CLEARANCE = 0.015  # metres in an adult that a person likes to keep between parts of the body (tuned)
MIN_SELF_CLEARANCE = 0.003  # metres in an adult: the least clearance between parts of the body (tuned)
# Metres in an adult within which scenery is found, so that a step does not run into it unseen (tuned).
QUERY_DISTANCE = 0.055
HARD_WEIGHT = 150.0  # per metre in an adult of lost balance, or below the least clearance (tuned)
LIMIT_WEIGHT = 25.0  # per unit past a joint limit (tuned)
DIGIT_WEIGHT = 0.45  # scales a digit's preferred clearance penalty, so that all of them count as one hand (tuned)
ELLIPSE_LIMIT = 0.985  # the normalised radius at which an elliptical limit's penalty begins (tuned)
LEG_MARGIN = 0.015  # how far the cosine of each leg joint's angle keeps from its limit (tuned)
BALANCE_MARGIN = 0.012  # metres in an adult that the centre of mass keeps from the support polygon's edge (tuned)
SELF_QUERY_MARGIN = 0.01  # metres in an adult beyond the preferred clearance within which body parts are found (tuned)


def free_coordinates(space: BodySpace, with_legwork: bool = False) -> Ints:
    """Return the indices of the coordinates whose bounds let them move.

    Those of `LEGWORK` are left out unless they are asked for, since only a deep crouch has a use for them.
    """
    free = np.flatnonzero(np.ptp(space.coordinates.bounds, axis=0) > 0)
    return free if with_legwork else np.setdiff1d(free, indices(LEGWORK))


def perturbed(space: BodySpace, q: Floats, free: Ints, digits: bool = True) -> tuple[Floats, Floats]:
    """Return the postures at which to take forward differences, and their poses.

    The postures are (n, 1 + free, dimensions): each of `q` as it is, and then perturbed along each free coordinate.
    Without `digits`, the poses leave out the digits' joints, which halves the work.
    """
    offsets = DIFFERENCE_STEP * np.vstack([np.zeros(q.shape[1]), np.eye(q.shape[1])[free]])
    skeleton, linkage = space.body.skeleton, space.stance.linkage
    joints = len(skeleton.names) if digits else skeleton.without_digits.max() + 1
    used = slice(ANGLES + 3 * joints)
    channels = space.coordinates.channels(q)[:, None, used] + offsets @ space.coordinates.matrix[:, used]
    return q[:, None] + offsets, pose(linkage._replace(parents=linkage.parents[:joints]), channels)


def values_and_jacobian(values: Floats) -> tuple[Floats, Floats]:
    """Turn (n, 1 + free, m) values at `perturbed` postures into (n, m) values and their (n, m, free) Jacobian."""
    return values[:, 0], rotations.transposed(values[:, 1:] - values[:, :1]) / DIFFERENCE_STEP


@dataclass(frozen=True, eq=False)
class Barriers:
    """Linearised inequality constraints on a stack of postures: clearances, joint limits and balance.

    Each value is weighted, and should be positive. A negative one costs its square.
    """

    values: Floats  # (n, m)
    jacobian: Floats  # (n, m, free)

    def cost(self) -> Floats:
        """Return each posture's sum of the squares of its violated constraints."""
        return (np.minimum(self.values, 0) ** 2).sum(axis=1)

    def quadratic(self, step: Floats) -> tuple[Floats, Floats]:
        """Return the Hessian and the gradient of the constraints that an (n, free) step would leave violated."""
        broken = self.values + (self.jacobian @ step[..., None])[..., 0] < 0
        rows = broken.any(axis=0)
        active = rotations.transposed(self.jacobian[:, rows] * broken[:, rows, None])
        return active @ self.jacobian[:, rows], (active @ self.values[:, rows, None])[..., 0]


def relevant_proximities(space: BodySpace, frames: Floats) -> Proximities:
    """Find the proximities of (poses, moments, joints, 3, 4) frames that are close enough to affect a step."""
    return space.proximities(frames, QUERY_DISTANCE, PREFERRED_SELF_CLEARANCE + SELF_QUERY_MARGIN)


def shortfalls(space: BodySpace, proximities: Proximities) -> Floats:
    """Return the metres by which each proximity falls short of the least clearance, negative if it has more."""
    least = np.where(proximities.is_self, MIN_SELF_CLEARANCE, MIN_CLEARANCE) * space.size
    return np.minimum(least, proximities.required_gap) - proximities.gap


def build_barriers(
    space: BodySpace, postures: Floats, frames: Floats, proximities: Proximities, caution: float, firmness: float = 1.0
) -> Barriers:
    """Linearise all constraints, from the results of `perturbed` and the proximities of the unperturbed poses.

    `caution` is the weight on a metre less than the preferred clearance. `firmness` scales the weight on a metre less
    than the least clearance.
    """
    coordinates, size = space.coordinates, space.size
    ellipse_limits = np.maximum(ELLIPSE_LIMIT, coordinates.ellipse_radii(space.start))
    margins = [
        LIMIT_WEIGHT * (postures - coordinates.bounds[0]),
        LIMIT_WEIGHT * (coordinates.bounds[1] - postures),
        LIMIT_WEIGHT * (ellipse_limits - coordinates.ellipse_radii(postures)),
        LIMIT_WEIGHT * (space.leg_margins(frames) - LEG_MARGIN),
        HARD_WEIGHT / size * (-BALANCE_MARGIN * size - space.balance.overhang(frames)),
    ]
    values, jacobian = values_and_jacobian(np.concatenate(margins, axis=-1))

    spheres, links, _ = space.body.spheres
    skeleton = space.body.skeleton
    posed = space.frames(postures[:, 0])

    def normal_slopes(poses: Ints, nodes: Ints, normals: Floats) -> Floats:
        """Return how fast some spheres move along their normals with each free coordinate.

        A digit's spheres are taken to move rigidly with the hand.
        """
        joints = skeleton.without_digits[links[nodes, 0]]
        centres = rotations.transform(posed[poses, links[nodes, 0]], spheres[nodes, :3])
        points = np.ones((len(nodes), 4))
        points[:, :3] = rotations.transform(rotations.inverse(posed[poses, joints]), centres)
        along = frames[poses, :, joints].reshape(len(nodes), frames.shape[1], 12)
        heights = (along @ (normals[:, :, None] * points[:, None]).reshape(-1, 12, 1))[..., 0]
        return (heights[:, 1:] - heights[:, :1]) / DIFFERENCE_STEP

    is_self = proximities.is_self
    slopes = normal_slopes(proximities.pose, proximities.node, proximities.normal)
    slopes[is_self] -= normal_slopes(proximities.pose[is_self], proximities.other[is_self], proximities.normal[is_self])
    preferred = np.minimum(
        np.where(is_self, PREFERRED_SELF_CLEARANCE, PREFERRED_CLEARANCE) * size, proximities.required_gap
    )
    is_digit = skeleton.without_digits != np.arange(len(skeleton.names))
    soft = np.where(is_digit[links[proximities.node, 0]], DIGIT_WEIGHT * caution, caution)
    weights = np.column_stack([soft, np.full(len(soft), firmness * HARD_WEIGHT)]) / size

    # Each proximity gives its posture two constraints: one for the preferred clearance, and one for the least.
    column = np.arange(len(is_self)) - np.searchsorted(proximities.pose, proximities.pose)
    gaps = np.zeros((len(postures), column.max(initial=-1) + 1, 2))
    gradients = np.zeros((*gaps.shape, slopes.shape[1]))
    spare = np.column_stack([proximities.gap - preferred, -shortfalls(space, proximities)])
    gaps[proximities.pose, column] = weights * spare
    gradients[proximities.pose, column] = weights[..., None] * slopes[:, None]
    return Barriers(
        np.hstack([values, gaps.reshape(len(gaps), -1)]),
        np.hstack([jacobian, gradients.reshape(len(gaps), 2 * gaps.shape[1], slopes.shape[1])]),
    )
