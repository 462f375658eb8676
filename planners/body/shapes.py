"""Spheres that stand for a character's skin in collision checks.

Balls are grown inside the skin until they touch it twice (Ma, Bae and Choi's shrinking ball), and a greedy cover
picks the few that bring every sample within a small distance, the joint's *give*. Each is then widened to hold its
samples. The shapes thus contain the skin, and stick out of it by little more than the give.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_matrix
from scipy.spatial import cKDTree
from scipy.spatial.distance import cdist

from ..arrays import Floats, Ints
from ..geometry import rotations
from ..geometry.rotations import length
from ..progress import Progress
from .roles import SIDES
from .skeleton import Skeleton
from .skin import Skin, SkinSamples, sample_outside

# Metres in an adult. Hands must pass where real ones would; a trunk seldom needs to.
GIVES = {"finger": 0.0035, "thumb": 0.0035, "hand": 0.005, "forearm": 0.008, "upper_arm": 0.01, "head": 0.011}
GIVE = 0.014
LARGEST_BALL = 0.16
CANDIDATES = 140  # per joint
MOST_BALLS = 60  # per joint; past it the give grows, as for a cape or a sword
STRAY = 1.35  # in gives: a sample this near a ball widens it and gets none of its own
FLESH = 0.35  # the share of the give that counts between two parts of the body, which are soft


@dataclass(frozen=True, eq=False)
class CollisionSpheres:
    """Spheres in their joints' frames, and the skin samples with which the final motion is checked."""

    joints: Ints
    spheres: Floats  # (n, 5): the centre, the radius against scenery, the radius against the body
    probe_spheres: Ints  # for each sample, its sphere. A probe runs from the centre to the sample
    probe_points: Floats  # (samples, 3), at rest
    probe_weights: csr_matrix  # (samples, joints)
    fingertips: dict[str, Floats]  # by side: the point that touches a target, in `Skeleton.fingertip`'s frame
    feet: dict[str, Floats]  # by side: (n, 4) vertices in the foot's frame, and how much each follows the toes


def fit_shapes(skeleton: Skeleton, skin: Skin, progress: Progress) -> CollisionSpheres:
    """Fit a skin that is weighted by joint."""
    gives = skeleton.size * np.array([GIVES.get(name.split(".")[0], GIVE) for name in skeleton.names])
    samples = sample_outside(skin, 1.3 * gives)
    joints: list[int] = []
    spheres, probe_spheres = [], np.empty(len(samples.points), np.int64)
    for joint in np.unique(samples.joints).tolist():
        progress.tick()
        own = np.flatnonzero(samples.joints == joint)
        fitted, nearest = fit_spheres(samples, own, gives[joint], LARGEST_BALL * skeleton.size, MOST_BALLS)
        fitted[:, :3] = rotations.place(rotations.inverse(skeleton.rest[joint]), fitted[:, :3])
        probe_spheres[own] = len(joints) + nearest
        joints += [joint] * len(fitted)
        spheres.append(fitted)
    tips = {side: _fingertip(skeleton, samples, side) for side in SIDES}
    feet = {side: _foot(skeleton, skin, side) for side in SIDES}
    return CollisionSpheres(
        np.array(joints), np.vstack(spheres), probe_spheres, samples.points, samples.weights, tips, feet
    )


def fit_spheres(samples: SkinSamples, own: Ints, give: float, largest: float, most: int) -> tuple[Floats, Ints]:
    """(n, 5) spheres, as in `CollisionSpheres`, that contain some of the samples, and the sphere of each of those."""
    centres, radii = _cover(samples, own, give, largest, most)
    distances = cdist(centres, samples.points[own])
    used, nearest = np.unique((distances - radii[:, None]).argmin(axis=0), return_inverse=True)
    outer = radii[used] + 0.25 * give
    np.maximum.at(outer, nearest, distances[used[nearest], np.arange(len(own))])
    return np.column_stack([centres[used], outer, radii[used] + FLESH * (outer - radii[used])]), nearest


def _foot(skeleton: Skeleton, skin: Skin, side: str) -> Floats:
    """The vertices themselves, since it is a corner that touches the ground. A foot without skin gets a sole."""
    foot, toe = skeleton.index[f"foot.{side}"], skeleton.index[f"toe.{side}"]
    weights = skin.weights[:, [foot - 1, foot, toe]].toarray()
    local = rotations.place(rotations.inverse(skeleton.rest[foot]), skin.vertices)
    own = (weights[:, 1:].sum(axis=1) > 0.5) | ((weights.sum(axis=1) > 0.5) & (local[:, 2] < 0))
    if own.sum() < 4:
        return skeleton.size * np.array([(x, y, -0.075, 0) for x in (-0.04, 0.04) for y in (-0.15, 0.05)])
    return np.column_stack([local[own], weights[own, 2]])


def _cover(samples: SkinSamples, own: Ints, give: float, largest: float, most: int) -> tuple[Floats, Floats]:
    """The centres and radii of balls that bring some samples within the give."""
    chosen = np.empty((0, 4))
    waiting = own
    while len(waiting):
        seeds = waiting[:: max(1, len(waiting) // CANDIDATES)]
        balls = _largest_balls(samples.points[seeds], samples.inward[seeds], samples.finder, largest, 0.25 * give)
        astray = samples.are_outside(balls[:, :3]) & (balls[:, 3] > 2 * give)  # it has grown out from under a hem
        balls[astray] = np.column_stack([samples.points[seeds[astray]], np.zeros(astray.sum())])
        gaps = cdist(balls[:, :3], samples.points[waiting]) - balls[:, 3:]
        covers, best = (gaps < give).astype(np.float32), np.full(len(waiting), np.inf)
        for _ in range(most):
            gains = covers @ ((best >= give) * (0.2 + (best >= STRAY * give))).astype(np.float32)
            pick = int(gains.argmax())
            if gains[pick] < 1.1 or (best < STRAY * give).all():
                break
            chosen, best = np.vstack([chosen, balls[pick]]), np.minimum(best, gaps[pick])
        waiting = waiting[best >= STRAY * give]
        if len(chosen) > most:
            return _cover(samples, own, 1.4 * give, largest, most)
    return chosen[:, :3], chosen[:, 3]


def _largest_balls(points: Floats, inward: Floats, witnesses: cKDTree, largest: float, slack: float) -> Floats:
    """(n, 4) balls that touch the skin from inside at each point, with no witness deeper in than `slack`."""
    radii = largest * length(inward)
    active = np.flatnonzero(radii)
    for _ in range(12):
        distances, found = witnesses.query(points[active] + inward[active] * radii[active, None])
        inside = distances < radii[active] - slack
        active, chords = active[inside], witnesses.data[found[inside]] - points[active[inside]]
        if not len(active):
            break
        radii[active] = (chords * chords).sum(axis=1) / (2 * (chords * inward[active]).sum(axis=1))
    return np.column_stack([points + inward * radii[:, None], radii])


def _fingertip(skeleton: Skeleton, samples: SkinSamples, side: str) -> Floats:
    joint = skeleton.fingertip(side)
    local = rotations.place(rotations.inverse(skeleton.rest[joint]), samples.points[samples.joints == joint])
    if not len(local):
        return np.zeros(3)
    # Gear that the hand holds counts as its skin, but a sword's point is no fingertip.
    score = local[:, 2] - 0.3 * length(local[:, :2]) - 1e3 * (length(local) > 0.35 * skeleton.size)
    return local[score.argmax()]
