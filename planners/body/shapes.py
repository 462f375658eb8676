"""Fit the spheres that stand for a character's skin in collision checks.

Medial balls are found by shrinking each until it touches the skin twice (Ma, Bae and Choi, 2012). A greedy cover
picks the few that bring every sample of the skin within the joint's *tolerance*. Each is then widened to contain its
samples. The spheres thus contain the skin, and stick out of it by little more than the tolerance.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_matrix, vstack
from scipy.spatial import cKDTree
from scipy.spatial.distance import cdist

from ..arrays import Floats, Ints
from ..geometry import rotations
from ..geometry.rotations import length
from ..progress import Progress
from .kinematics import THIGHS
from .roles import SIDES
from .skeleton import Skeleton
from .skin import Skin, SkinSamples, heaviest, sample_outside
from .stance import FEET, whole_leg

# Metres in an adult, by kind of joint. Hands must pass where real ones would; a trunk seldom needs to (tuned).
TOLERANCES = {"finger": 0.0035, "thumb": 0.0035, "hand": 0.005, "forearm": 0.008, "upper_arm": 0.01, "head": 0.011}
DEFAULT_TOLERANCE = 0.014  # metres in an adult, for all other joints (tuned)
LARGEST_BALL = 0.16  # metres in an adult: the radius from which a ball shrinks (tuned)
CANDIDATES = 140  # about how many balls the cover chooses among at a time (tuned)
MOST_BALLS = 60  # for each joint; if more are needed, as for a cape or a sword, the tolerance grows (tuned)
HUGE_PART = 0.8  # metres in an adult; a part that is longer, such as a cartoon's head, gets larger balls (tuned)
MOST_HUGE_BALLS = 160  # and this many of them (tuned)
WIDENING_RANGE = 1.35  # in tolerances: a sample this near a ball widens it, and gets no ball of its own (tuned)
SELF_WIDENING = 0.35  # the share of a ball's widening that counts between parts of the body, which are soft (tuned)
SAMPLE_SPACING = 1.3  # in tolerances, between samples of the skin (tuned)
TOLERANCE_GROWTH = 1.4  # the factor by which the tolerance grows when too many balls are needed (tuned)
MIN_WIDENING = 0.25  # in tolerances (tuned)
BALL_SLACK = 0.25  # in tolerances: how deep a sample may lie inside a medial ball (tuned)
SHRINK_ROUNDS = 12  # the most times that a ball shrinks (tuned)
MAX_FINGERTIP_DISTANCE = 0.35  # metres in an adult from its joint (tuned)
# The corners of the sole of a foot without skin, in metres in an adult from the ankle, and the toes' weight (tuned).
STAND_IN_SOLE = np.array([(x, y, -0.075, 0) for x in (-0.04, 0.04) for y in (-0.15, 0.05)])
BASE_GAIN = 0.2  # what a ball gains for each sample that it covers; one out of widening range adds 1 more (tuned)
MIN_GAIN = 1.1  # the least gain for which a ball is chosen (tuned)
OFF_AXIS_PENALTY = 0.3  # on a fingertip candidate's distance from the bone's axis, against that along it (tuned)
# A sphere of the trunk whose skin has this much weight on the arms covers an armpit. That skin folds away as the arm
# comes down, so the sphere is not tested against the body (tuned).
WEBBING_WEIGHT = 0.2
WHOLE_WEIGHT = 0.9  # the weight from which skin is one joint's wherever it lies, as a holster is a thigh's (tuned)
MAX_BEHIND = 0.07  # metres in an adult before a limb's joint, within which blended skin may count as its own (tuned)
TOUCHING_LEGS = 0.005  # metres in an adult between the lower legs at rest, under which they count as touching (tuned)
GROUNDED_SHIN = 0.02  # metres in an adult; a shin whose skin comes this near to the sole stands on the ground (tuned)
HEEL_SHARE = 0.6  # of the ankle's height: such a shin's skin below this is part of the foot (tuned)
HEEL_HEIGHT = 0.045  # metres in an adult above the sole, below which it is so even if the ankle is low (tuned)


@dataclass(frozen=True, eq=False)
class CollisionSpheres:
    """A body's collision spheres, and the skin samples with which the final motion is checked."""

    joints: Ints  # (n,): the joint that each sphere moves with
    spheres: Floats  # (n, 5): the centre in that joint's frame, the radius against scenery, and that against the body
    probe_spheres: Ints  # (samples,): the sphere from which each sample's probe starts
    probe_points: Floats  # (samples, 3), in the rest pose
    probe_weights: csr_matrix  # (samples, joints): skin weights
    fingertips: dict[str, Floats]  # by side: the point that touches a target, in `Skeleton.fingertip`'s frame
    feet: dict[str, Floats]  # by side: (n, 4) vertices in the foot's frame, each with the toes' weight
    hem: float = 0.0  # as in `Skin`


def fit_shapes(skeleton: Skeleton, skin: Skin, progress: Progress) -> CollisionSpheres:
    """Fit collision spheres to a skin whose weights are by joint, as `Skin.by_joint` gives it."""
    tolerances = skeleton.size * np.array(
        [TOLERANCES.get(name.split(".")[0], DEFAULT_TOLERANCE) for name in skeleton.names]
    )
    feet = {side: _foot(skeleton, skin, side) for side in SIDES}
    trunk, arms = [0, *skeleton.named("spine")], [*skeleton.named("upper_arm"), *skeleton.named("forearm")]
    joints: list[int] = []
    spheres, probe_spheres, points, weights = [], [], [], []
    groups = _sample_groups(skeleton, skin, SAMPLE_SPACING * tolerances)
    for samples, wanted in groups:
        owners = _with_strays_on_parents(skeleton, samples, _with_heels_on_feet(skeleton, samples, feet))
        is_wanted = np.isin(owners, wanted)
        of_samples = np.empty(len(owners), np.int64)
        for joint in np.unique(owners[is_wanted]).tolist():
            progress.tick()
            own = np.flatnonzero(owners == joint)
            extent = float(np.ptp(samples.points[own], axis=0).max())
            is_huge = extent > HUGE_PART * skeleton.size
            largest, most = (extent / 2, MOST_HUGE_BALLS) if is_huge else (LARGEST_BALL * skeleton.size, MOST_BALLS)
            fitted, nearest = fit_spheres(samples, own, tolerances[joint], largest, most)
            fitted[:, :3] = rotations.transform(rotations.inverse(skeleton.rest[joint]), fitted[:, :3])
            if joint in trunk:
                arm_weights = np.ravel(samples.weights[own][:, arms].sum(axis=1))
                on_arms = np.bincount(nearest, arm_weights) / np.bincount(nearest)
                fitted[on_arms > WEBBING_WEIGHT, 4] = -skeleton.size
            of_samples[own] = len(joints) + nearest
            joints += [joint] * len(fitted)
            spheres.append(fitted)
        probe_spheres.append(of_samples[is_wanted])
        points.append(samples.points[is_wanted])
        weights.append(samples.weights[is_wanted])
    tips = {side: _fingertip(skeleton, groups[0][0], side) for side in SIDES}
    probes = np.concatenate(probe_spheres), np.vstack(points), vstack(weights).tocsr()
    return CollisionSpheres(np.array(joints), np.vstack(spheres), *probes, tips, feet, skin.hem)


def _sample_groups(skeleton: Skeleton, skin: Skin, spacings: Floats) -> list[tuple[SkinSamples, list[int]]]:
    """Return sets of samples, each with the joints that are fitted to it. The first is of the whole skin.

    Lower legs that touch are sampled one at a time. Together they would hide their inner sides, and the balls of one
    would grow into the other.
    """
    joints = list(range(len(skeleton.names)))
    whole, owners = sample_outside(skin, spacings), heaviest(skin.weights)
    sideways = skin.vertices @ skeleton.rest[0, :, 0]
    legs = [whole_leg(foot) for foot in FEET]
    left, right = (sideways[np.isin(owners, leg[1:])] for leg in legs)
    if left.min(initial=np.inf) - right.max(initial=-np.inf) > TOUCHING_LEGS * skeleton.size:
        return [(whole, joints)]
    groups = [(whole, [joint for joint in joints if joint not in legs[0][1:] + legs[1][1:]])]
    for leg, other in (legs, legs[::-1]):
        groups.append((sample_outside(skin.part(~np.isin(owners, other[1:])), spacings), leg[1:]))
    return groups


def _with_heels_on_feet(skeleton: Skeleton, samples: SkinSamples, feet: dict[str, Floats]) -> Ints:
    """Return the joint of each sample, with a shin's skin that is near the sole counted as the foot's.

    Such skin stands on the ground, as only a foot's may. Its probes still move by their own weights.
    """
    owners = samples.joints.copy()
    for foot, side in zip(FEET, SIDES, strict=True):
        sole = feet[side][:, 2].min()
        heights = rotations.transform(rotations.inverse(skeleton.rest[foot]), samples.points)[:, 2] - sole
        is_shin = owners == foot - 1
        if heights[is_shin].min(initial=np.inf) < GROUNDED_SHIN * skeleton.size:
            owners[is_shin & (heights < max(-HEEL_SHARE * sole, HEEL_HEIGHT * skeleton.size))] = foot
    return owners


def _with_strays_on_parents(skeleton: Skeleton, samples: SkinSamples, owners: Ints) -> Ints:
    """Return the joint of each sample, with blended skin that lies far from its limb counted as the part's before.

    Such skin only partly follows its joint, which would swing its spheres far from it. It is a belly over short legs,
    or a long face of a coarse mesh that reaches back past an elbow, a knee or an ankle.
    """
    is_blended = samples.weights.max(axis=1).toarray().ravel() < WHOLE_WEIGHT
    origins = skeleton.rest[:, :, 3]
    for joint in (*FEET, *skeleton.named("shin"), *skeleton.named("forearm")):
        parent = skeleton.parents[joint]
        behind = (samples.points - origins[joint]) @ rotations.unit(origins[parent] - origins[joint])
        owners = np.where((owners == joint) & is_blended & (behind > MAX_BEHIND * skeleton.size), parent, owners)
    for thigh in THIGHS:
        hip, knee = origins[[thigh, thigh + 1]]
        is_far = np.minimum(length(samples.points - hip), length(samples.points - knee)) > length(knee - hip)
        owners = np.where((owners == thigh) & is_far & is_blended, 0, owners)
    return owners


def fit_spheres(samples: SkinSamples, chosen: Ints, tolerance: float, largest: float, most: int) -> tuple[Floats, Ints]:
    """Fit spheres that contain the samples with the indices `chosen`.

    Return the (n, 5) spheres, as in `CollisionSpheres` but in the samples' space, and the sphere of each sample. No
    ball starts with a radius above `largest`, and there are no more than `most`.
    """
    centres, radii = _cover(samples, chosen, tolerance, largest, most)
    distances = cdist(centres, samples.points[chosen])
    used, nearest = np.unique((distances - radii[:, None]).argmin(axis=0), return_inverse=True)
    outer = radii[used] + MIN_WIDENING * tolerance
    np.maximum.at(outer, nearest, distances[used[nearest], np.arange(len(chosen))])
    return np.column_stack([centres[used], outer, radii[used] + SELF_WIDENING * (outer - radii[used])]), nearest


def _foot(skeleton: Skeleton, skin: Skin, side: str) -> Floats:
    """Return a foot's entry of `CollisionSpheres.feet`. A foot without skin gets a rectangular sole.

    The skin's own vertices are used and not its samples, since it is a corner that touches the ground.
    """
    foot, toe = skeleton.index[f"foot.{side}"], skeleton.index[f"toe.{side}"]
    weights = skin.weights[:, [foot - 1, foot, toe]].toarray()
    local = rotations.transform(rotations.inverse(skeleton.rest[foot]), skin.vertices)
    is_foot = (weights[:, 1:].sum(axis=1) > 0.5) | ((weights.sum(axis=1) > 0.5) & (local[:, 2] < 0))
    if is_foot.sum() < 4:
        return skeleton.size * STAND_IN_SOLE
    return np.column_stack([local[is_foot], weights[is_foot, 2]])


def _cover(samples: SkinSamples, indices: Ints, tolerance: float, largest: float, most: int) -> tuple[Floats, Floats]:
    """Return the centres and radii of a few medial balls that bring some samples within the tolerance."""
    chosen = np.empty((0, 4))
    uncovered = indices
    while len(uncovered):
        seeds = uncovered[:: max(1, len(uncovered) // CANDIDATES)]
        balls = _largest_balls(
            samples.points[seeds], samples.inward[seeds], samples.finder, largest, BALL_SLACK * tolerance
        )
        # It has grown out from under a hem.
        has_escaped = samples.are_outside(balls[:, :3]) & (balls[:, 3] > 2 * tolerance)
        balls[has_escaped] = np.column_stack([samples.points[seeds[has_escaped]], np.zeros(has_escaped.sum())])
        gaps = cdist(balls[:, :3], samples.points[uncovered]) - balls[:, 3:]
        covers = (gaps < tolerance).astype(np.float32)
        best = np.full(len(uncovered), np.inf)
        for _ in range(most):
            gains = covers @ ((best >= tolerance) * (BASE_GAIN + (best >= WIDENING_RANGE * tolerance))).astype(
                np.float32
            )
            pick = int(gains.argmax())
            if gains[pick] < MIN_GAIN or (best < WIDENING_RANGE * tolerance).all():
                break
            chosen = np.vstack([chosen, balls[pick]])
            best = np.minimum(best, gaps[pick])
        uncovered = uncovered[best >= WIDENING_RANGE * tolerance]
        if len(chosen) > most:
            return _cover(samples, indices, TOLERANCE_GROWTH * tolerance, largest, most)
    return chosen[:, :3], chosen[:, 3]


def _largest_balls(points: Floats, inward: Floats, witnesses: cKDTree, largest: float, slack: float) -> Floats:
    """Return the (n, 4) largest balls that touch the skin from inside at some points.

    No point of `witnesses` lies deeper in a ball than `slack`.
    """
    radii = largest * length(inward)
    active = np.flatnonzero(radii)
    for _ in range(SHRINK_ROUNDS):
        distances, found = witnesses.query(points[active] + inward[active] * radii[active, None])
        inside = distances < radii[active] - slack
        active, chords = active[inside], witnesses.data[found[inside]] - points[active[inside]]
        if not len(active):
            break
        radii[active] = (chords * chords).sum(axis=1) / (2 * (chords * inward[active]).sum(axis=1))
    return np.column_stack([points + inward * radii[:, None], radii])


def _fingertip(skeleton: Skeleton, samples: SkinSamples, side: str) -> Floats:
    """Return the skin sample at the tip of the finger that leads a reach, in its joint's frame."""
    joint = skeleton.fingertip(side)
    local = rotations.transform(rotations.inverse(skeleton.rest[joint]), samples.points[samples.joints == joint])
    if not len(local):
        return np.zeros(3)
    # Gear that the hand holds counts as its skin, but a sword's point is no fingertip.
    score = (
        local[:, 2]
        - OFF_AXIS_PENALTY * length(local[:, :2])
        - 1e3 * (length(local) > MAX_FINGERTIP_DISTANCE * skeleton.size)
    )
    return local[score.argmax()]
