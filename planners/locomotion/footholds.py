"""Whether a foot can stand on some places, and how it lies there."""

from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints
from ..geometry import queries, rotations
from ..geometry.floors import fill_seams
from ..geometry.rotations import Z
from ..geometry.tree import TriangleTree
from ..geometry.yaws import ahead_of, left_of
from ..repeatable import power
from .walker import SIGNS, BodyMeasures

FIRM, NO_GROUND, TOO_STEEP, OVERHANGS, BLOCKED = range(5)
FAULTS = {
    NO_GROUND: "there is no ground under it",
    TOO_STEEP: "{} is too steep there",
    OVERHANGS: "too much of it hangs over the edge of {}",
    BLOCKED: "{} is in the way of the foot",
}
ALONG = np.linspace(0, 1, 9)  # from the heel to the tip
ARCH, BALL = 4, 5  # of those: the sole must bear from the one to the other
ACROSS = np.array([-0.4, 0.0, 0.4])
STEEPEST = np.radians(38)
# Metres in an adult.
ABOVE, BELOW = 0.42, 0.3  # the height at which the ground was expected, between which it is looked for
FLUSH, BEARING, BUMP = 0.002, 0.022, 0.04
TOE_ROOM, HEEL_ROOM, ROOM = 0.018, 0.006, 0.16  # the least, and what is liked
CRAMPED, OVERHANGING, TILTED, SHIN = 0.9, 4.0, 2.0, 40.0  # in the energy of half a step


class Footholds(NamedTuple):
    points: Floats
    normals: Floats
    costs: Floats
    faults: Ints
    culprits: Ints  # a triangle, for messages


def try_footholds(tree: TriangleTree, build: BodyMeasures, sides: Ints, points: Floats, yaws: Floats) -> Footholds:
    """The heights of the points need only be near the ground's."""
    size, count, every = build.size, len(points), np.arange(len(points))
    heel, tip, width = (max(getattr(foot, name) for foot in build.feet) for name in ("heel", "tip", "width"))
    middle = SIGNS[sides] * (build.feet[0].bounds[:, 0].mean() - build.feet[1].bounds[:, 0].mean()) / 2
    ahead, left = ahead_of(yaws), left_of(yaws)
    along, across = np.meshgrid(ALONG * (heel + tip) - heel, ACROSS * width, indexing="ij")
    along, across = along.ravel(), across.ravel() + middle[:, None]
    grid = points[:, None] + along[:, None] * ahead[:, None] + across[..., None] * left[:, None]
    hits = queries.first_crossing(tree, tops := grid + ABOVE * size * Z, grid - BELOW * size * Z)
    levels = hits.point[:, 2].reshape(grid.shape[:2])
    is_low = levels < levels.max(axis=1, keepdims=True) - BEARING * size
    is_low[:, : 3 * ARCH] = is_low[:, 3 * (BALL + 1) :] = False  # the rest of the sole need not bear
    if is_low.any():
        fill_seams(tree, hits, tops.reshape(-1, 3), np.flatnonzero(is_low), size)
    found, ground, arch = hits.found.reshape(count, -1), hits.point.reshape(grid.shape), 3 * ARCH + 1
    culprits = hits.triangle.reshape(count, -1)[:, arch].copy()

    normals = queries.normals(tree.triangles[culprits]) if len(tree.triangles) else np.tile(Z, (count, 1))
    normals = np.where(found[:, arch, None], normals * np.where(normals[:, 2:] < 0, -1, 1), Z)
    is_steep = normals[:, 2] < np.cos(STEEPEST)
    normals[is_steep] = Z
    heights = np.where(found, ((ground - ground[:, arch, None]) * normals[:, None]).sum(axis=2), -np.inf)
    is_rough = ((np.abs(heights) < FLUSH * size).mean(axis=1) < 0.5) | (heights.max(axis=1) > FLUSH * size)
    if (is_rough := is_rough & found[:, arch]).any():
        normals[is_rough] = _fitted(ground[is_rough], np.abs(heights[is_rough]) < BUMP * size, normals[is_rough])
        heights = np.where(found, ((ground - ground[:, arch, None]) * normals[:, None]).sum(axis=2), -np.inf)
    raised = np.where(heights < BUMP * size, heights, 0).max(axis=1).clip(min=0)
    drop = ((ground[:, arch] - points) * normals).sum(axis=1) + raised
    placed = points + (found[:, arch] * drop / normals[:, 2])[:, None] * Z
    bears = (heights - raised[:, None] > -BEARING * size).reshape(count, len(ALONG), len(ACROSS))

    # Walls and risers show from the side alone.
    axes = rotations.aimed(normals, -ahead)
    forward, starts = -axes[..., 1], placed + middle[:, None] * left
    lines = starts[:, None] + width * ACROSS[[1, 0, 2], None] * left[:, None] + 0.03 * size * normals[:, None]
    lines = np.concatenate([lines, lines[:, :1] + 0.13 * size * normals[:, None]], axis=1)
    fore, aft = (
        queries.first_crossing(tree, lines, lines + sign * (reach + ROOM * size) * forward[:, None])
        for sign, reach in ((1, tip), (-1, heel))
    )
    before, behind = fore.distance.reshape(count, -1) - tip, aft.distance.reshape(count, -1) - heel
    # And the nose of an open tread shows from above alone.
    past = np.array([1.2, 3.5]) * TOE_ROOM * size
    noses = starts[:, None] + (tip + past)[:, None] * forward[:, None]
    noses = queries.first_crossing(tree, noses + ABOVE * size * Z, noses + BUMP * size * Z)
    before = np.hstack([before, np.where(noses.found.reshape(count, -1), past - 0.5 * TOE_ROOM * size, np.inf)])
    fore = fore._replace(triangle=np.hstack([fore.triangle.reshape(count, -1), noses.triangle.reshape(count, -1)]))
    radius = 0.5 * width + 0.004 * size
    balls = np.linspace(radius - heel, tip - radius, 4)[:, None] * forward[:, None] + 1.15 * radius * normals[:, None]
    balls = np.concatenate([balls, np.broadcast_to(max(0.3 * build.leg, 1.5 * radius) * Z, (count, 1, 3))], axis=1)
    near = queries.nearest(tree, starts[:, None] + balls, radius)

    faults = np.where(bears[:, ARCH : BALL + 1].sum(axis=2).min(axis=1) < 2, OVERHANGS, FIRM)
    faults[is_steep] = TOO_STEEP
    for is_hit, triangles in (
        (heights >= BUMP * size, hits.triangle),
        (before < TOE_ROOM * size, fore.triangle),
        (behind < HEEL_ROOM * size, aft.triangle),
        (near.found.reshape(count, -1), near.triangle),
    ):
        blocked = is_hit.any(axis=1)
        faults[blocked], culprits[blocked] = (
            BLOCKED,
            triangles.reshape(count, -1)[every, is_hit.argmax(axis=1)][blocked],
        )
    faults[~found[:, arch] & (faults != BLOCKED)] = NO_GROUND
    cramped = sum(power(np.clip(1 - gaps.min(axis=1) / (ROOM * size), 0, 1), 3) for gaps in (before, behind))
    costs = CRAMPED * cramped + OVERHANGING * (1 - bears.mean(axis=(1, 2))) ** 2 + 0.5 * ~bears[:, BALL + 1, 1]
    shins = starts + 0.42 * build.leg * Z  # the knee goes forward over the foot, and the calf slants back from it
    for sign, reach in ((1, 0.44 * build.leg), (-1, 0.4 * build.leg)):
        free = queries.first_crossing(tree, shins, shins + sign * reach * forward).distance / reach
        costs += SHIN * (1 - free) ** 2
    costs += TILTED * (normals * left).sum(axis=1) ** 2 + 0.3 * is_rough
    return Footholds(placed, normals, costs, faults, culprits)


def _fitted(points: Floats, counted: Floats, usual: Floats) -> Floats:
    """The normals of the planes through some of each stack of points."""
    middles = (points * counted[..., None]).sum(axis=1) / counted.sum(axis=1, keepdims=True)
    offsets = (points - middles[:, None]) * counted[..., None]
    products = rotations.transposed(offsets) @ offsets
    ridge = 1e-3 * np.trace(products, axis1=1, axis2=2)[:, None, None] + 1e-12
    right = products[:, :2, 2:] - ridge * (usual[:, :2] / usual[:, 2:])[..., None]
    slopes = np.linalg.solve(products[:, :2, :2] + ridge * np.eye(2), right)[..., 0]
    return rotations.unit(np.column_stack([-slopes, np.ones(len(points))]))
