"""Test whether a foot can stand at given places, and find how it lies there."""

from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints
from ..geometry import queries, rotations
from ..geometry.floors import fill_seams
from ..geometry.rotations import Z
from ..geometry.tree import TriangleTree
from ..geometry.yaws import ahead_of, left_of
from ..repeatable import power
from .walker import SIDE_SIGNS, BodyMeasures

# The values of `Footholds.faults`.
FIRM = 0
NO_GROUND = 1
TOO_STEEP = 2
OVERHANGS = 3
BLOCKED = 4
# The words for each fault, with a slot for the obstacle's name.
FAULT_MESSAGES = {
    NO_GROUND: "there is no ground under it",
    TOO_STEEP: "{} is too steep there",
    OVERHANGS: "too much of it hangs over the edge of {}",
    BLOCKED: "{} is in the way of the foot",
}
SOLE_ROWS = np.linspace(0, 1, 9)  # where the sole is sampled, as shares of the distance from heel to tip (tuned)
ARCH_ROW = 4  # the first of `SOLE_ROWS` that must be supported (tuned)
BALL_ROW = 5  # the last of `SOLE_ROWS` that must be supported (tuned)
SOLE_COLUMNS = np.array([-0.4, 0.0, 0.4])  # where each row is sampled, in foot widths from the middle (tuned)
MAX_FOOT_SLOPE = np.radians(38)  # radians (tuned)
SEARCH_ABOVE = 0.42  # metres in an adult above the expected ground, from where it is looked for (tuned)
SEARCH_BELOW = 0.3  # metres in an adult below the expected ground, down to where it is looked for (tuned)
FLAT_TOLERANCE = 0.002  # metres in an adult within which ground counts as one plane (tuned)
SUPPORT_DEPTH = 0.022  # metres in an adult under the sole within which ground supports it (tuned)
MAX_BUMP = 0.04  # metres in an adult; a higher bump blocks the foot (tuned)
MIN_TOE_CLEARANCE = 0.018  # metres in an adult in front of the toes (tuned)
MIN_HEEL_CLEARANCE = 0.006  # metres in an adult behind the heel (tuned)
PREFERRED_CLEARANCE = 0.16  # metres in an adult in front of the foot and behind it (tuned)
CRAMPED_COST = 0.9  # energy of having no clearance at one end; an ordinary step takes 2 (tuned)
OVERHANG_COST = 4.0  # energy per squared share of the sole that is unsupported (tuned)
TILT_COST = 2.0  # energy per squared sine of the ground's sideways slope (tuned)
SHIN_COST = 40.0  # energy of having no clearance in front of the shin or behind it (tuned)


class Footholds(NamedTuple):
    """The results of testing places for a foot, with one row for each."""

    points: Floats  # (n, 3) on the ground, under the ankle
    normals: Floats  # (n, 3) of the plane that the sole lies in
    costs: Floats  # the extra energy of standing there
    faults: Ints  # `FIRM`, or the reason why the foot cannot stand there
    culprits: Ints  # the triangle to blame, for messages


def try_footholds(tree: TriangleTree, measures: BodyMeasures, sides: Ints, points: Floats, yaws: Floats) -> Footholds:
    """Set feet of the given sides and yaws down at (n, 3) points, and test each foothold.

    The points' heights need only be near the ground's.
    """
    # Cast a grid of vertical rays through each sole.
    size = measures.size
    count = len(points)
    every = np.arange(len(points))
    heel, tip, width = (max(getattr(foot, name) for foot in measures.feet) for name in ("heel", "tip", "width"))
    middle = SIDE_SIGNS[sides] * (measures.feet[0].bounds[:, 0].mean() - measures.feet[1].bounds[:, 0].mean()) / 2
    ahead = ahead_of(yaws)
    left = left_of(yaws)
    along, across = np.meshgrid(SOLE_ROWS * (heel + tip) - heel, SOLE_COLUMNS * width, indexing="ij")
    along = along.ravel()
    across = across.ravel() + middle[:, None]
    grid = points[:, None] + along[:, None] * ahead[:, None] + across[..., None] * left[:, None]
    hits = queries.first_crossing(tree, tops := grid + SEARCH_ABOVE * size * Z, grid - SEARCH_BELOW * size * Z)
    levels = hits.point[:, 2].reshape(grid.shape[:2])
    is_low = levels < levels.max(axis=1, keepdims=True) - SUPPORT_DEPTH * size
    is_low[:, : 3 * ARCH_ROW] = is_low[:, 3 * (BALL_ROW + 1) :] = False  # these rows need no support
    if is_low.any():
        fill_seams(tree, hits, tops.reshape(-1, 3), np.flatnonzero(is_low), size)
    found = hits.found.reshape(count, -1)
    ground = hits.point.reshape(grid.shape)
    arch = 3 * ARCH_ROW + 1
    culprits = hits.triangle.reshape(count, -1)[:, arch].copy()

    # Lay the sole in the plane of the triangle under its arch, or on rough ground in a fitted plane.
    normals = queries.normals(tree.triangles[culprits]) if len(tree.triangles) else np.tile(Z, (count, 1))
    normals = np.where(found[:, arch, None], normals * np.where(normals[:, 2:] < 0, -1, 1), Z)
    is_steep = normals[:, 2] < np.cos(MAX_FOOT_SLOPE)
    normals[is_steep] = Z
    heights = np.where(found, ((ground - ground[:, arch, None]) * normals[:, None]).sum(axis=2), -np.inf)
    flat_share = (np.abs(heights) < FLAT_TOLERANCE * size).mean(axis=1)
    is_rough = (flat_share < 0.5) | (heights.max(axis=1) > FLAT_TOLERANCE * size)
    if (is_rough := is_rough & found[:, arch]).any():
        normals[is_rough] = _fitted_normals(
            ground[is_rough], np.abs(heights[is_rough]) < MAX_BUMP * size, normals[is_rough]
        )
        heights = np.where(found, ((ground - ground[:, arch, None]) * normals[:, None]).sum(axis=2), -np.inf)
    raised = np.where(heights < MAX_BUMP * size, heights, 0).max(axis=1).clip(min=0)
    drop = ((ground[:, arch] - points) * normals).sum(axis=1) + raised
    placed = points + (found[:, arch] * drop / normals[:, 2])[:, None] * Z
    is_supported = (heights - raised[:, None] > -SUPPORT_DEPTH * size).reshape(count, len(SOLE_ROWS), len(SOLE_COLUMNS))

    # Vertical rays miss walls and risers, so cast level rays forward and back.
    axes = rotations.from_axes(normals, -ahead)
    forward = -axes[..., 1]
    starts = placed + middle[:, None] * left
    lines = starts[:, None] + width * SOLE_COLUMNS[[1, 0, 2], None] * left[:, None] + 0.03 * size * normals[:, None]
    lines = np.concatenate([lines, lines[:, :1] + 0.13 * size * normals[:, None]], axis=1)
    fore, aft = (
        queries.first_crossing(tree, lines, lines + sign * (reach + PREFERRED_CLEARANCE * size) * forward[:, None])
        for sign, reach in ((1, tip), (-1, heel))
    )
    before = fore.distance.reshape(count, -1) - tip
    behind = aft.distance.reshape(count, -1) - heel
    # Level rays miss the nose of an open tread, so cast vertical rays just past the toes.
    past = np.array([1.2, 3.5]) * MIN_TOE_CLEARANCE * size
    noses = starts[:, None] + (tip + past)[:, None] * forward[:, None]
    noses = queries.first_crossing(tree, noses + SEARCH_ABOVE * size * Z, noses + MAX_BUMP * size * Z)
    before = np.hstack(
        [before, np.where(noses.found.reshape(count, -1), past - 0.5 * MIN_TOE_CLEARANCE * size, np.inf)]
    )
    fore = fore._replace(triangle=np.hstack([fore.triangle.reshape(count, -1), noses.triangle.reshape(count, -1)]))

    # Spheres along the foot, and one at the shin, find whatever lies between the rays.
    radius = 0.5 * width + 0.004 * size
    spheres = np.linspace(radius - heel, tip - radius, 4)[:, None] * forward[:, None] + 1.15 * radius * normals[:, None]
    spheres = np.concatenate(
        [spheres, np.broadcast_to(max(0.3 * measures.leg, 1.5 * radius) * Z, (count, 1, 3))], axis=1
    )
    near = queries.nearest(tree, starts[:, None] + spheres, radius)

    # Of several faults, the one that is assigned last is reported.
    faults = np.where(is_supported[:, ARCH_ROW : BALL_ROW + 1].sum(axis=2).min(axis=1) < 2, OVERHANGS, FIRM)
    faults[is_steep] = TOO_STEEP
    for is_hit, triangles in (
        (heights >= MAX_BUMP * size, hits.triangle),
        (before < MIN_TOE_CLEARANCE * size, fore.triangle),
        (behind < MIN_HEEL_CLEARANCE * size, aft.triangle),
        (near.found.reshape(count, -1), near.triangle),
    ):
        blocked = is_hit.any(axis=1)
        faults[blocked] = BLOCKED
        culprits[blocked] = triangles.reshape(count, -1)[every, is_hit.argmax(axis=1)][blocked]
    faults[~found[:, arch] & (faults != BLOCKED)] = NO_GROUND
    cramped = sum(
        power(np.clip(1 - gaps.min(axis=1) / (PREFERRED_CLEARANCE * size), 0, 1), 3) for gaps in (before, behind)
    )
    costs = (
        CRAMPED_COST * cramped
        + OVERHANG_COST * (1 - is_supported.mean(axis=(1, 2))) ** 2
        + 0.5 * ~is_supported[:, BALL_ROW + 1, 1]
    )
    shins = starts + 0.42 * measures.leg * Z  # the knee goes forward over the foot, and the calf slants back from it
    for sign, reach in ((1, 0.44 * measures.leg), (-1, 0.4 * measures.leg)):
        free = queries.first_crossing(tree, shins, shins + sign * reach * forward).distance / reach
        costs += SHIN_COST * (1 - free) ** 2
    costs += TILT_COST * (normals * left).sum(axis=1) ** 2 + 0.3 * is_rough
    return Footholds(placed, normals, costs, faults, culprits)


def _fitted_normals(points: Floats, counted: Floats, prior: Floats) -> Floats:
    """Return the normal of the least-squares plane through the `counted` points of each row.

    Where those points do not fix a plane, the result tends to the `prior` normal.
    """
    middles = (points * counted[..., None]).sum(axis=1) / counted.sum(axis=1, keepdims=True)
    offsets = (points - middles[:, None]) * counted[..., None]
    products = rotations.transposed(offsets) @ offsets
    ridge = 1e-3 * np.trace(products, axis1=1, axis2=2)[:, None, None] + 1e-12
    right = products[:, :2, 2:] - ridge * (prior[:, :2] / prior[:, 2:])[..., None]
    slopes = np.linalg.solve(products[:, :2, :2] + ridge * np.eye(2), right)[..., 0]
    return rotations.unit(np.column_stack([-slopes, np.ones(len(points))]))
