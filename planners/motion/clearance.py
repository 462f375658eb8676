"""Measure how near a motion comes to the obstacles."""

from typing import NamedTuple

import numpy as np

from ..arrays import Floats
from ..body.body import Body
from ..geometry import queries, rotations
from ..geometry.world import Scenery, World
from ..progress import Progress

RANGE = 0.5  # metres beyond which an obstacle is not measured (tuned)
# The kinds of joint whose skin is measured. Hands, shins and feet are left out.
MEASURED = ("hips", "spine", "neck", "head", "clavicle", "upper_arm", "forearm", "thigh")


class ClosestApproach(NamedTuple):
    """The moment at which a body's skin is nearest to an obstacle."""

    gap: float  # metres from the skin to the obstacle
    key: int
    joint: int
    obstacle: str


def nearest_approach(body: Body, world: World, frames: Floats, progress: Progress) -> ClosestApproach | None:
    """Return the closest approach of (keys, joints, 3, 4) poses, or None if nothing comes within `RANGE`.

    The collision spheres select the parts that may be nearest, and the skin of those is measured.
    """
    shapes, names = body.shapes, body.skeleton.names
    spheres = np.flatnonzero([names[joint].split(".")[0] in MEASURED for joint in shapes.joints])
    centres = rotations.transform(frames[:, shapes.joints[spheres]], shapes.spheres[spheres, :3])
    radii = shapes.spheres[spheres, 3]
    best: ClosestApproach | None = None

    def measure(scenery: Scenery, key: int) -> ClosestApproach | None:
        within = best.gap if best else RANGE
        gaps = queries.nearest(scenery.tree, centres[key], within + radii.max()).distance - radii
        probes = np.flatnonzero(np.isin(shapes.probe_spheres, spheres[gaps < within - 1e-9]))
        hits = (
            queries.nearest(scenery.tree, body.skin(frames[key : key + 1], probes)[0], within) if len(probes) else None
        )
        if hits is None or not hits.found.any():
            return best
        i = int(hits.distance.argmin())
        return ClosestApproach(
            float(hits.distance[i]), key, int(body.probe_joints[probes[i]]), scenery.name_of(hits.triangle[i])
        )

    for key in range(len(frames)):
        progress.tick()
        best = measure(world.static, key)
        if world.movers:
            reach = (best.gap if best else RANGE) + radii.max()
            region = np.array([centres[key].min(axis=0) - reach, centres[key].max(axis=0) + reach])
            best = measure(world.moving_at(key * world.interval, region), key)
    return best
